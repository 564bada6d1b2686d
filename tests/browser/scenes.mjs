// Scenes of the page as a whole: what a user does, and must see.

import assert from "node:assert/strict";
import { lists, look, openTab, sees } from "./steps.mjs";

export async function live(page) {
  await sees(page, ".empty", "ganger map");
  assert(!page.url().includes("token"));
  await page.evaluate(() => Object.assign(window, { isSameDocument: true }));
  console.error("saw no runs");
  await sees(page, "tr", "running");
  await page.getByRole("link", { name: "Label" }).click();
  await sees(page, ".tile", "2 of 3");
  await openTab(page, "rows");
  await sees(page, "td", "result-1.");
  await page.getByRole("searchbox").focus();
  console.error("saw two of three");
  await sees(page, "td", "result-2.");
  await sees(page, ".facts", "succeeded");
  assert(await page.evaluate(() => window.isSameDocument && document.activeElement.type === "search"));
}

export async function filters(page) {
  await page.getByRole("link", { name: "Label" }).click();
  await page.getByRole("link", { name: "1 failed" }).click();
  await lists(page, ".opener", ["55"]);
  await page.locator(".opener").click();
  await sees(page, ".detail", "flagged by the content filter");
  await sees(page, ".detail", "Label item-55.");
  await page.keyboard.press("Escape");
  await page.locator(".detail").waitFor({ state: "detached" });
  await page.getByRole("link", { name: "all 60" }).click();
  await page.getByRole("searchbox").fill("result-42");
  await lists(page, ".opener", ["42"]);

  await page.getByRole("link", { name: "runs" }).click();
  await page.locator(".runs .opener").last().click();
  await openTab(page, "activity");
  const shows = (names) => lists(page, "[data-kind=delegation] .opener", names);
  const choose = (name, value) => page.locator(`select[name=${name}]`).selectOption(value);
  await shows(["list", "broken", "read", "ask"]);
  await choose("agent", "command");
  await shows(["list", "broken"]);
  await choose("status", "failed");
  await shows(["broken"]);
  await page.reload();
  await shows(["broken"]);
  await choose("agent", "model");
  await sees(page, ".empty", "No delegation fits");
  await choose("status", "");
  await choose("role", "code_analysis");
  await shows(["read"]);
}

export async function answer(page) {
  await sees(page, "tr", "1 question for you");
  await page.locator(".opener").click();
  const field = page.getByLabel("Which one?");
  await field.fill("answer-7.");
  // What is typed outlasts an update.
  await page.waitForResponse(/api\/runs\/\w+$/);
  await page.waitForResponse(/api\/runs\/\w+$/);
  await field.press("Enter");
  await sees(page, ".facts", "succeeded");
}

export async function markup(page) {
  const isInert = async (selector) => {
    await sees(page, selector, "<script>window.ran = 1</script>");
    assert.equal(await page.locator(":is(main, aside) :is(script, img, a[href^=javascript])").count(), 0);
    assert.equal(await page.evaluate(() => window.ran), undefined);
  };
  await page.getByRole("link", { name: "<img src=x>" }).click();
  await sees(page, ".prose strong", "bold");
  await isInert(".prose");
  await openTab(page, "rows");
  await isInert("th");
  await isInert("td");
  await openTab(page, "activity");
  await isInert(".event");
  await page.locator(".opener").first().click();
  await isInert(".detail");
}

export async function tour(page) {
  await sees(page, "tr", "Add tokens");
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await sees(page, "[data-view=overview]", "Spending");
  const run = new URL(page.url()).pathname;
  const asked = new Set();
  page.on("request", (request) => asked.add(new URL(request.url()).pathname));
  const views = {
    plan: "Create src/step0.rs.",
    timeline: "Critical path",
    graph: "outline",
    activity: "contracts",
    analytics: "By phase",
    tasks: "validation",
  };
  for (const [place, [view, text]] of Object.entries(views).entries()) {
    await page.keyboard.press(String(place + 2));
    await sees(page, `[data-view=${view}]`, text);
    assert.equal(new URL(page.url()).pathname, `${run}/${view}`);
    await look(page, `plan-${view}`);
  }
  // The benchmark replays these.
  const requests = [`/api${run}`, ...Object.keys(views).map((view) => `/api${run}/${view}`)];
  assert.deepEqual([...asked].filter((path) => path.startsWith("/api")).sort(), requests.sort());

  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await background();
  await page.keyboard.press("t");
  assert.notEqual(await background(), light);
  await page.goto(new URL("/runs/nope", page.url()).href);
  await sees(page, "[role=alert]", "there is no run nope");
}
