// Makes the page show what its address says, and the address follow what the reader does.
const all = (selector) => [...document.querySelectorAll(selector)];
const [text, variant, narrowed, unknown, tests, leftOut] = ["text", "variant", "narrowed", "unknown", "tests", "left-out"].map((id) => document.getElementById(id));
const states = all("button[data-state]");
const cards = all(".card").map((node) => {
  const parts = [...node.querySelectorAll(".body :is(pre, dd, li, td.prose)")].map((part) => part.textContent);
  const [head, rest] = [lower(node.firstElementChild.textContent), [...parts, node.dataset.names].join("\n")];
  return { node, head, rest, words: `${head}\n${lower(rest)}`, matched: node.querySelector(".matched") };
});
let directory = null;
let shown = readAddress("");

function filterCards(choices, words, found) {
  const byTest = new Map(found.toReversed().flatMap((test) => test.incidents.map((id) => [id, test.name])));
  const has = (list, value) => !value || list.split("\n").includes(value);
  const fits = (facets) =>
    has(facets.variants, choices.variant) &&
    has(facets.components, choices.component) &&
    has(facets.release, choices.release) &&
    (!choices.state || choices.state.split(",").includes(facets.state));
  for (const { node, head, rest, words: own, matched } of cards) {
    const hasWords = !choices.test && words.every((word) => own.includes(word));
    node.hidden = !((hasWords || byTest.has(node.id)) && fits(node.dataset));
    const unseen = !node.hidden && words.find((word) => !head.includes(word));
    matched.hidden = !unseen;
    if (unseen) matched.replaceChildren("Matched: ", ...excerpt(hasWords ? rest : byTest.get(node.id), unseen, words));
  }
  states.forEach((button) => (button.ariaPressed = String(choices.state.split(",").includes(button.dataset.state))));
  if (!cards.length) return;
  variant.value = choices.variant;
  const asked = [choices.release, choices.component, choices.variant].filter(Boolean).join(", ");
  narrowed.hidden = !CHOICES.some((key) => choices[key]);
  const others = (directory?.listed ?? []).slice(cards.length);
  const isFound = ([{ id }, test]) => byTest.has(id) || (!choices.test && words.every((word) => lower(`${id} ${test}`).includes(word)));
  const named = others.filter((other) => fits(other[0]) && isFound(other));
  const row = ([{ id, state }, test]) => element("li", "", element("code", "", `onset detect ${id}`), ` ${state}: ${test}, ${directory.incidents.get(id)?.summary ?? ""}`);
  const more = named.length > LISTED && element("li", "dim", `… and ${named.length - LISTED} more. A search or a filter narrows them.`);
  leftOut.replaceChildren(...named.slice(0, LISTED).map(row), more || "");
  leftOut.hidden = !named.length;
  const visible = cards.filter((card) => !card.node.hidden).length + named.length;
  narrowed.firstChild.textContent = `Showing ${visible} of ${count(cards.length + others.length, "incident")}${asked && ` (${asked})`}.`;
}

/** What to say of an address whose place the page lacks. */
function missing(id) {
  const known = directory?.incidents.get(id);
  if (known) return `This page leaves out incident ${id} (${known.state}: ${known.summary}). See onset detect ${known.id}.`;
  return `There is no incident ${id} in this report. It may be of another lake, or newer; onset detect --all lists all that there are.`;
}

function show(choices) {
  const typed = lower(choices.q.trim());
  // A pytest node id has a path where the test's name has a module.
  const words = typed.split(/\.py::/.test(typed) ? /\.py::|::|[\s/]+/ : /\s+/).filter(Boolean);
  if (text.value !== choices.q) text.value = choices.q;
  tests.hidden = !typed && !choices.test;
  let found = [];
  if (directory && !tests.hidden) {
    found = choices.test ? directory.tests.filter((test) => test.name === choices.test) : findTests(directory, typed, words);
    if (choices.test && !found.length) found = findTests(directory, "", [lower(choices.test)]);
    showTests(directory, found, typed, words);
  }
  filterCards(choices, words, found);
  const place = document.getElementById(choices.place);
  unknown.hidden = !choices.place || Boolean(place);
  unknown.textContent = unknown.hidden ? "" : missing(choices.place);
  shown = choices;
  return place;
}

/** Shows the address as after a link or Back: its incident opens, the one before closes, and it comes into view. */
function arrive() {
  const left = document.getElementById(shown.place)?.closest(".card");
  const place = show(readAddress());
  const visible = cards.map((card) => card.node).filter((node) => !node.hidden);
  const card = place?.closest(".card") ?? (shown.component && visible.length === 1 ? visible[0] : null);
  if (left && left !== card) left.open = false;
  if (card) {
    Object.assign(card, { hidden: false, open: true });
    card.firstElementChild.focus({ preventScroll: true });
  }
  (place?.closest(".card") ?? place ?? (unknown.hidden && !shown.test ? null : text))?.scrollIntoView();
}

/** Changes some choices. Further letters of one search replace its address, so that Back undoes the search. */
function choose(change) {
  const choices = { ...shown, ...change };
  const isTyping = "q" in change && shown.q && change.q;
  if (!show(choices)?.closest(".card:not([hidden])") && choices.place) show({ ...choices, place: "" });
  try {
    history[isTyping ? "replaceState" : "pushState"](null, "", addressOf(shown));
  } catch {
    // A browser may limit how often the address changes. The next change puts it right.
  }
}

async function copy(button) {
  const area = button.nextElementSibling;
  area.select();
  try {
    await navigator.clipboard.writeText(area.value);
    button.textContent = "Copied";
  } catch {
    // Pages served over plain HTTP have no clipboard API.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected: copy it by hand";
  }
  setTimeout(() => (button.textContent = "Copy"), 3000);
}

text.addEventListener("input", () => choose({ q: text.value, test: "", place: "" }));
variant?.addEventListener("change", () => choose({ variant: variant.value }));
document.getElementById("clear")?.addEventListener("click", () => choose(readAddress("")));
for (const button of states) {
  button.addEventListener("click", () => {
    const pressed = states.filter((each) => (each.ariaPressed === "true") !== (each === button));
    choose({ state: pressed.map((each) => each.dataset.state).join(",") });
  });
}
for (const button of all("[data-copy]")) button.addEventListener("click", () => copy(button));
for (const { node } of cards) {
  node.firstElementChild.addEventListener("click", (event) => {
    // The click has yet to open or close it.
    if (!event.target.closest("a") && (!node.open || shown.place === node.id)) choose({ place: node.open ? "" : node.id });
  });
}
document.addEventListener("click", (event) => {
  // A link to the present address does not change it.
  if (event.target.closest('a[href^="#"]')?.hash === location.hash) arrive();
});
addEventListener("hashchange", arrive);
arrive();
readTests(tests.dataset.tests).then((read) => {
  directory = read;
  tests.dataset.tests = "";
  if (shown.test) arrive();
  else show(shown);
});
