// Drives the report's page in headless Chromium. ONSET names the binary, and CHROMIUM a browser that is not on PATH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const binary = resolve(process.env.ONSET ?? "target/debug/onset");
const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
assert.ok(executablePath, "install chromium, or name a browser in CHROMIUM");

const scratch = mkdtempSync(join(tmpdir(), "onset-browser-"));
const onset = (...args) => execFileSync(binary, args, { cwd: scratch, env: {}, stdio: "pipe", encoding: "utf8", maxBuffer: 1 << 28 });
onset("demo");
const DEMO = "onset-demo/report/index.html";
const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

const loaded = (page) => page.locator('#tests[data-tests=""]').waitFor({ state: "attached" });

/** Runs `use` on a page, which must log nothing, open no dialog and ask for no other file. */
async function visit(file, options, use) {
  const url = pathToFileURL(join(scratch, file)).href;
  const page = await browser.newPage({ offline: true, ...options });
  const faults = [];
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url().split("#")[0] === url || faults.push(request.url()));
  await page.goto(url);
  await loaded(page);
  assert.deepEqual(faults, []);
  await use(page, url);
  assert.deepEqual(faults, []);
  await page.close();
}

const shown = (page) => page.locator(".card:visible .test").allTextContents();
const search = (page) => page.getByRole("searchbox");
const status = (page) => page.locator("#narrowed [role=status]").innerText();
const opened = (page) => page.locator(".card[open]").evaluateAll((all) => all.map((card) => card.id));
const reportOf = (file) => JSON.parse(readFileSync(join(scratch, file.replace("index.html", "report.json"))));
const links = (page) => page.locator("a").evaluateAll((all) => all.map((link) => link.getAttribute("href")));

test("the first screen says what blocks, what is new and whom to ask", () =>
  visit(DEMO, {}, async (page) => {
    assert.match(await page.locator(".stream").first().innerText(), /block[^]*create sandboxes/i);
    const first = page.locator(".card > summary").first();
    assert.match(await first.innerText(), /new[^]*1a2424[^]*blocks[^]*on gcp \+ ovn since payload[^]*runs lost[^]*(ask|no owner)[^]*ovn-kubernetes#/);
    assert.ok((await first.boundingBox()).y < page.viewportSize().height);
  }));

test("filters narrow by text, variant and state", () =>
  visit(DEMO, {}, async (page) => {
    const [sandboxes, reboot, disruption] = await shown(page);
    await search(page).fill("ovs PORT binding");
    assert.deepEqual(await shown(page), [sandboxes]);
    assert.equal(await status(page), "Showing 1 of 3 incidents.");
    assert.match(await page.locator(".card:visible .matched").innerText(), /OVS port binding/);
    await page.getByRole("button", { name: "Show all" }).click();
    await page.getByLabel("Filter by variant").selectOption("platform=aws");
    assert.deepEqual(await shown(page), [reboot, disruption]);
    await page.getByRole("button", { name: "1 recovered" }).press("Space");
    assert.deepEqual(await shown(page), [disruption]);
  }));

test("every link leads somewhere, and an address opens its incident", () =>
  visit(DEMO, {}, async (page, url) => {
    for (const href of new Set(await links(page))) {
      const place = href.slice(1).split("?")[0];
      if (href.startsWith("#")) assert.ok(!place || (await page.locator(`[id="${place}"]`).count()) === 1, href);
      else assert.match(href, /^https?:\/\//);
    }
    await search(page).fill("matches nothing at all");
    await page.locator(".stream a").first().click();
    await page.locator(".card[open] .plot polyline.s1").waitFor();

    const last = await page.locator(".card").last().getAttribute("id");
    await page.goto(`${url}#${last}`);
    await page.reload();
    assert.equal(await page.locator(".card[open]").getAttribute("id"), last);
  }));

test("a readiness cell leads to its incidents", () =>
  visit(DEMO, {}, async (page) => {
    const [sandboxes] = await shown(page);
    await page.getByRole("link", { name: "sig-network on platform=gcp" }).click();
    await page.locator(".card[open]").waitFor();
    assert.deepEqual(await shown(page), [sandboxes]);
  }));

test("part of any test's name gives what `onset test` says, at an address of its own", () =>
  visit(DEMO, {}, async (page) => {
    const names = JSON.parse(onset("--lake", "onset-demo/lake", "test", "sig-", "--format", "json")).matches.map((it) => it.test);
    const verdicts = new Set();
    for (const name of [...names.slice(0, 4), names.at(-1)]) {
      const [standing] = JSON.parse(onset("--lake", "onset-demo/lake", "test", name, "--format", "json")).releases;
      verdicts.add(standing.verdict);
      await search(page).fill(name.slice(1).toUpperCase());
      await page.locator(".match .head a").filter({ hasText: name }).first().click();
      await page.waitForURL(/#\?test=/);
      await page.reload();
      const match = page.locator(".match").first();
      const text = await match.innerText();
      assert.ok(text.includes(`${standing.verdict.replaceAll("-", " ")}: ${standing.reason}`), text);
      const { previous, current } = standing.variants[0];
      const row = await match.locator("tbody tr").first().innerText();
      assert.match(row, new RegExp(`\\(${previous.passes}/${previous.runs}\\)[^]*\\(${current.passes}/${current.runs}\\)`));
      assert.match(text, /ask |no owner/);
      assert.equal(await match.locator(".bars i").count(), 14);
      assert.equal(await match.locator("li").count(), standing.incidents.length);
    }
    assert.ok(verdicts.has("healthy") && verdicts.has("regressed"), [...verdicts].join());
    await search(page).fill("sandboxes by adding");
    assert.match(await page.locator(".match .differs").first().innerText(), /network=ovn platform=gcp|gcp-ovn/);
    assert.deepEqual(await page.locator(".match mark").allTextContents(), ["sandboxes", "by", "adding"]);
  }));

test("the address follows the reader, Back undoes each step, and an unknown id says so", () =>
  visit(DEMO, {}, async (page, url) => {
    const everything = await shown(page);
    await page.getByLabel("Filter by variant").selectOption("platform=aws");
    const onAws = await shown(page);
    await page.locator(".card:visible .test").first().click();
    const [id] = await opened(page);
    assert.equal(page.url(), `${url}#${id}?variant=platform%3Daws`);
    await search(page).pressSequentially("zzz");
    assert.deepEqual([await shown(page), page.url()], [[], `${url}#?q=zzz&variant=platform%3Daws`]);
    await page.goBack();
    await page.locator(".card[open]:visible").waitFor();
    assert.deepEqual([await shown(page), await opened(page), await search(page).inputValue()], [onAws, [id], ""]);
    await page.goBack();
    await page.locator(".card[open]").waitFor({ state: "detached" });
    await page.goBack();
    await page.locator("#narrowed").waitFor({ state: "hidden" });
    assert.deepEqual(await shown(page), everything);
    await page.goto(`${url}#abcdef`);
    assert.match(await page.getByRole("alert").innerText(), /no incident abcdef/);
  }));

/** Each column's heading must show just the incidents that its cells count, and their cards must say so too. */
async function checkColumns(page, file) {
  const [{ columns, rows }] = reportOf(file).grids;
  for (const [place, { dimension, value }] of [...columns.entries()].slice(1)) {
    const variant = `${dimension}=${value}`;
    await page.locator(`.readiness thead a[href*="${new URLSearchParams({ variant })}&"]`).click();
    await page.getByText(`(${variant}).`).waitFor();
    const visible = await page.locator(".card:visible").evaluateAll((all) => all.map((card) => card.id));
    assert.deepEqual(visible.sort(), [...new Set(rows.flatMap((row) => row.cells[place].incidents))].sort(), variant);
    const said = await page.locator(".card:not(.recovered, .withdrawn)").evaluateAll((all, [dimension, value]) =>
      all.map((card) => {
        const table = [...card.querySelectorAll(".pair table")].find((it) => it.rows[0].cells[0].textContent === dimension);
        const finding = [...(table?.rows ?? [])].find((row) => row.cells[0].textContent === value)?.cells[3].textContent;
        const isListed = [...card.querySelectorAll(".affects .tag")].some((tag) => tag.textContent === `${dimension}=${value}`);
        return [card.id, isListed, finding ? /affected|seen/.test(finding) : isListed];
      }), [dimension, value]);
    for (const [id, ...says] of said) assert.deepEqual(says, Array(2).fill(visible.includes(id)), `${id} on ${variant}`);
  }
  return columns.length;
}

test("the filter, the grid and the cards agree in every column", () =>
  visit(DEMO, {}, async (page) => assert.ok((await checkColumns(page, DEMO)) > 10)));

test("jobs that no variant tells apart are the columns", () => {
  const rows = ["build", "lint", "unit"].flatMap((job) =>
    Array.from({ length: 120 }, (_, row) => {
      const [run, name] = [row >> 1, row % 2 ? "cart.pays" : "mail.sends"];
      const status = job === "unit" && name === "cart.pays" && run >= 50 ? "fail" : "pass";
      return { job, run_id: String(run), started_at: new Date(Date.UTC(2024, 0, 1, run * 6)).toISOString(), test: name, status };
    }),
  );
  writeFileSync(join(scratch, "plain.json"), JSON.stringify(rows));
  onset("--lake", "plain", "ingest", "plain.json");
  onset("--lake", "plain", "report", "--out", "plain-report");
  const file = "plain-report/index.html";
  assert.deepEqual(reportOf(file).grids[0].rows[0].cells.map((cell) => cell.state), ["regressed", "healthy", "healthy", "regressed"]);
  return visit(file, {}, async (page) => assert.equal(await checkColumns(page, file), 4));
});

const RECORDED = resolve("../../../shared/data/testgrid/4.9.tar.xz");
test("they also agree on recorded history, where any test is found", { skip: !existsSync(RECORDED) }, () => {
  onset("--lake", "recorded", "ingest", RECORDED);
  onset("--lake", "recorded", "report", "--out", "recorded-report");
  const file = "recorded-report/index.html";
  return visit(file, {}, async (page) => {
    assert.ok((await checkColumns(page, file)) > 10);
    const { watching, flakes } = reportOf(file);
    for (const [name, says] of [[watching[0].tests[0].name, /Watching: /], [flakes[0].test, /flaky/]]) {
      await search(page).fill(name);
      assert.match(await page.locator(".match").first().innerText(), says);
    }
  });
});

test("a watched drop gets no green tick, and the search finds its sign and a flake's message", () => {
  const results = { "cart.pays": (run) => run >= 58, "cart.lists": () => false, "mail.sends": (run) => run % 9 === 4 };
  const rows = Array.from({ length: 61 }, (_, run) =>
    Object.entries(results).map(([name, fails]) => ({
      job: "unit",
      run_id: String(run),
      // The last three failures come within an hour, which is too little for an incident.
      started_at: new Date(Date.UTC(2024, 0, 1, Math.min(run, 58) * 6, run > 58 ? run - 50 : 0)).toISOString(),
      test: name,
      status: fails(run) ? "fail" : "pass",
      message: fails(run) ? `${name.length} connection reset` : "",
    })),
  );
  writeFileSync(join(scratch, "weak.json"), JSON.stringify(rows.flat()));
  onset("--lake", "weak", "ingest", "weak.json");
  onset("--lake", "weak", "report", "--out", "weak-report");
  return visit("weak-report/index.html", {}, async (page) => {
    await page.getByRole("link", { name: "cart on unit: 1 watched sign" }).click();
    assert.match(await page.locator(".match").innerText(), /cart.pays[^]*Watching: 100% → 0%/);
    await search(page).fill("connection reset");
    const [flaky, watched] = await page.locator(".match .head").allInnerTexts();
    assert.match(flaky, /flaky[^]*mail.sends[^]*flakes with: .*connection reset/);
    assert.match(watched, /worth watching[^]*cart.pays[^]*connection reset/);
  });
});

test("incidents that get no card are still counted, filtered and named", () => {
  const rows = Array.from({ length: 200 }, (_, job) =>
    Array.from({ length: 30 }, (_, run) => `job ${job},${run},${new Date(Date.UTC(2024, 0, 1, run * 6)).toISOString()},part${job}.works,${run < 20 + (job % 5) ? "pass" : "fail"}`),
  );
  writeFileSync(join(scratch, "many.csv"), ["job,run_id,started_at,test,status", ...rows.flat()].join("\n"));
  onset("--lake", "many", "ingest", "many.csv");
  onset("--lake", "many", "report", "--out", "many-report");
  return visit("many-report/index.html", {}, async (page, url) => {
    const { incidents } = reportOf("many-report/index.html");
    const last = incidents.at(-1);
    await page.getByRole("button", { name: `${incidents.length} new` }).waitFor();
    await search(page).fill(last.tests[0].name);
    assert.equal(await status(page), `Showing 1 of ${incidents.length} incidents.`);
    assert.match(await page.locator("#left-out").innerText(), new RegExp(`onset detect ${last.id}`));
    await page.goto(`${url}#${last.id.toUpperCase()}`);
    assert.match(await page.getByRole("alert").innerText(), /leaves out incident/);
  });
});

test("the keyboard opens an incident and copies its bug", () =>
  visit(DEMO, { permissions: ["clipboard-read", "clipboard-write"] }, async (page) => {
    await page.locator(".card > summary").first().press("Enter");
    await page.getByRole("button", { name: "Copy" }).press("Enter");
    await page.getByRole("button", { name: "Copied" }).waitFor();
    assert.match(await page.evaluate(() => navigator.clipboard.readText()), /create sandboxes[^]*\nSuspects/);
  }));

test("a dark phone gets a dark page no wider than itself", () =>
  visit(DEMO, { colorScheme: "dark", viewport: { width: 360, height: 740 } }, async (page) => {
    await page.locator("details").evaluateAll((all) => all.forEach((each) => (each.open = true)));
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    const names = page.locator(".card td:not(.fixed, .number), .card .pair td:first-child");
    const widths = await names.evaluateAll((all) => all.map((cell) => cell.offsetWidth));
    assert.ok(Math.min(...widths) >= 70, "names are squeezed");
    const cells = await page.locator(".readiness tbody td").evaluateAll((all) => all.map((cell) => cell.offsetWidth));
    assert.ok(Math.min(...cells) >= 24 && Math.max(...cells) <= 60, `cells are up to ${Math.max(...cells)} px wide`);
    await search(page).fill("sandboxes by adding");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    const colour = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.ok(colour.match(/\d+/g).every((channel) => channel < 64), colour);
  }));

test("markup and script links in the input stay text", () => {
  const markup = `<script>alert(1)</script></textarea>"'><img src=x onerror=alert(2)>`;
  const rows = Array.from({ length: 160 }, (_, run) => {
    const broken = run % 2 === 0;
    const failed = broken && run >= 100;
    return ["steady", markup].map((name) => ({
      job: broken ? markup : "plain",
      variant_platform: broken ? markup : "plain",
      run_id: String(run),
      started_at: new Date(Date.UTC(2024, 0, 1, run * 2)).toISOString(),
      test: name,
      status: failed && name === markup ? "fail" : "pass",
      message: markup,
      payload: `${markup}${run >> 3}`,
      url: "javascript:alert(3)",
    }));
  });
  writeFileSync(join(scratch, "results.json"), JSON.stringify(rows.flat()));
  onset("ingest", "results.json");
  const [incident] = JSON.parse(onset("detect", "--format", "json")).incidents;
  onset("triage", incident.id, "--bug", "javascript:alert(4)", "--note", markup);
  onset("report");
  return visit("onset-report/index.html", {}, async (page) => {
    assert.deepEqual(await shown(page), [markup]);
    await page.locator(".card .test").click();
    assert.equal(await page.locator(".card pre").innerText(), markup);
    assert.ok((await page.locator("textarea").inputValue()).startsWith(markup));
    await page.getByText("javascript:alert(4)", { exact: true }).click();
    assert.deepEqual((await links(page)).filter((href) => !href.startsWith("#")), []);
    await search(page).fill("<script>alert(1)");
    assert.equal(await page.locator(".match .head a").innerText(), markup);
    assert.ok((await page.locator(".match td").allTextContents()).includes(`platform=${markup}`));
    assert.deepEqual([await page.locator("script").count(), await page.locator("img").count()], [1, 0]);
  });
});
