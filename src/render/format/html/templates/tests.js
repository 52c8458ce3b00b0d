// Looks up any test. report_page/directory.rs packs them.
const LISTED = 20;
// So few variants are all shown. Of more, only those that differ are, and only so many until the rest is unfolded.
const [FEW_VARIANTS, MOST_VARIANTS] = [4, 8];
const TONES = { regressed: "new", "chronically failing": "new", recovered: "recovered", healthy: "recovered", "too few runs": "stale" };

async function readTests(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const tests = data.tests.map(([name, release, verdict, reason, owners, lastRun, incidents, notes, table, days]) => {
    const [title, rest] = [lower(name), [owners, ...notes].join("\n")];
    return { name, release, verdict, reason, owners, lastRun, incidents, notes, days, title, rest, words: `${title}\n${lower(rest)}`, rows: data.tables[table] };
  });
  const incidents = new Map(data.incidents.flatMap(([ids, state, summary, lead]) => ids.map((id) => [id, { id: ids.at(-1), state, summary, lead }])));
  return { tests, incidents, listed: data.listed, places: data.places, days: data.days, releases: new Set(tests.map((test) => test.release)).size };
}

/** Those with this very name, then those with the words in their names, then the others that have them. */
function findTests({ tests }, text, words) {
  const groups = [[], [], []];
  for (const test of tests) {
    if (words.every((word) => test.words.includes(word))) {
      groups[test.title === text ? 0 : words.every((word) => test.title.includes(word)) ? 1 : 2].push(test);
    }
  }
  return groups.flat();
}

/** As the terminal rounds it: only none is 0%, and only all is 100%. */
function rate(runs, passes) {
  if (!runs) return "no runs";
  const value = (100 * passes) / runs;
  const near = value > 0 && value < 100 && (value < 0.95 || value > 99.05);
  const text = near && value < 0.1 ? "<0.1" : near && value > 99.9 ? ">99.9" : value.toFixed(near ? 1 : 0);
  return `${text}% (${passes}/${runs})`;
}

function sparkline(days) {
  const bars = days.map((percent, day) => {
    const bar = element("i", percent === null ? "idle" : percent < 100 ? "short" : "");
    bar.style.height = `${Math.max(percent ?? 0, 6)}%`;
    bar.title = `${count(days.length - day, "day")} before the end: ${percent === null ? "no runs" : `${percent}%`}`;
    return bar;
  });
  return Object.assign(element("span", "bars", bars), { role: "img", ariaLabel: `Pass rate on each of the last ${days.length} days` });
}

function ratesTable(directory, rows) {
  const cells = (tag, [place, ...numbers]) => element("tr", "", element(tag, "prose", place), numbers.map((text) => element(tag, "number", text)));
  const head = cells("th", ["Where", `The ${directory.days} days before`, `Last ${directory.days} days`, "Retried"]);
  const body = rows.map(([place, differs, runs, passes, , newRuns, newPasses, retries]) => {
    const row = cells("td", [directory.places[place], rate(runs, passes), rate(newRuns, newPasses), String(retries)]);
    row.className = differs ? "differs" : "";
    return row;
  });
  return element("div", "scroll", element("table", "", element("thead", "", head), element("tbody", "", body)));
}

function testDetails(directory, test) {
  const [all, ...variants] = test.rows;
  const first = variants.length <= FEW_VARIANTS ? variants : variants.filter((row) => row[1]).slice(0, MOST_VARIANTS);
  const rest = variants.slice(first.length);
  const incidents = test.incidents.map((id) => {
    const { state, summary, lead } = directory.incidents.get(id) ?? {};
    const name = document.getElementById(id) ? link({ place: id }, id) : element("code", "", `onset detect ${id}`);
    return element("li", "", name, state && ` ${state}${lead === test.name ? "" : `, led by ${lead}`}: ${summary}`);
  });
  const others = count(rest.length, first.length ? "other variant" : "variant") + (rest[0]?.[1] ? "" : ", none of which clearly fails more than the rest");
  return element(
    "div",
    "body",
    element("p", "", element("b", "", test.verdict), `: ${test.reason}.`),
    test.notes.map((note) => element("p", "", note)),
    all ? ratesTable(directory, [all, ...first]) : element("p", "dim", `It has no result in the last ${2 * directory.days} days.`),
    rest.length && element("details", "", element("summary", "", others), ratesTable(directory, rest)),
    element("h3", "", "Incidents"),
    incidents.length ? element("ul", "", incidents) : element("p", "dim", "It has had none."),
  );
}

function testCard(directory, test, words, isOpen) {
  const [, , , , , runs = 0, passes = 0] = test.rows[0] ?? [];
  const hidden = words.find((word) => !test.title.includes(word));
  const facts = [
    directory.releases > 1 && test.release,
    runs || !test.lastRun ? `${rate(runs, passes)} in the last ${directory.days} days` : `last ran on ${test.lastRun}`,
    test.incidents.length && count(test.incidents.length, "incident"),
    test.owners ? `ask ${test.owners}` : "no owner",
  ];
  const what = element(
    "span",
    "what",
    link({ test: test.name }, marked(test.name, words)),
    element("span", "dim", facts.filter(Boolean).join(" · ")),
    hidden && element("span", "matched", excerpt(test.rest, hidden, words)),
  );
  const head = element("div", "head", element("span", "status", element("span", "badge", test.verdict)), what, sparkline(test.days));
  return element("article", `match ${TONES[test.verdict] ?? "continuing"}`, head, isOpen && testDetails(directory, test));
}

/** Lists the tests that were `found`. One that is asked for by its whole name, or is the only one, is shown in full. */
function showTests(directory, found, text, words) {
  const isOpen = (test) => test.title === text || found.every((other) => other.name === test.name);
  const cards = found.slice(0, LISTED).map((test) => testCard(directory, test, words, isOpen(test)));
  document.getElementById("matches").replaceChildren(...cards);
  const status = found.length ? `${count(found.length, "test")} ${found.length === 1 ? "matches" : "match"}` : "No test in this report matches";
  document.getElementById("found").textContent = status + (found.length > LISTED ? `. These are the ${LISTED} most worrying; add a word for the others.` : ".");
}
