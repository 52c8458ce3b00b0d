// Drives the report's page in headless Chromium. ONSET names the binary, and CHROMIUM a browser that is not on PATH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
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
const onset = (...args) => execFileSync(binary, args, { cwd: scratch, env: {}, stdio: "pipe", encoding: "utf8" });
onset("demo");
const DEMO = "onset-demo/report/index.html";
const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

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
  assert.deepEqual(faults, []);
  await use(page, url);
  assert.deepEqual(faults, []);
  await page.close();
}

const shown = (page) => page.locator(".card:visible .test").allTextContents();
const links = (page) => page.locator("a").evaluateAll((all) => all.map((link) => link.getAttribute("href")));

test("the first screen says what blocks, what is new and whom to ask", () =>
  visit(DEMO, {}, async (page) => {
    assert.match(await page.locator(".stream").first().innerText(), /block[^]*create sandboxes/i);
    const first = page.locator(".card > summary").first();
    assert.match(await first.innerText(), /new[^]*blocks[^]*on gcp \+ ovn since payload[^]*ovn-kubernetes#/);
    assert.ok((await first.boundingBox()).y < page.viewportSize().height);
  }));

test("filters narrow by text, variant and state", () =>
  visit(DEMO, {}, async (page) => {
    const [sandboxes, reboot, disruption] = await shown(page);
    await page.getByLabel("Filter by text").fill("ovs PORT binding");
    assert.deepEqual(await shown(page), [sandboxes]);
    assert.equal(await page.getByRole("status").innerText(), "Showing 1 of 3.");
    await page.getByRole("button", { name: "Show all" }).click();
    await page.getByLabel("Filter by variant").selectOption("platform=aws");
    assert.deepEqual(await shown(page), [reboot, disruption]);
    await page.getByRole("button", { name: "1 recovered" }).press("Space");
    assert.deepEqual(await shown(page), [disruption]);
  }));

test("every link leads somewhere, and an address opens its incident", () =>
  visit(DEMO, {}, async (page, url) => {
    for (const href of new Set(await links(page))) {
      if (href.startsWith("#")) assert.equal(await page.locator(`[id="${href.slice(1)}"]`).count(), 1, href);
      else assert.match(href, /^https?:\/\//);
    }
    await page.getByLabel("Filter by text").fill("matches nothing at all");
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
    assert.deepEqual([await page.locator("script").count(), await page.locator("img").count()], [1, 0]);
  });
});
