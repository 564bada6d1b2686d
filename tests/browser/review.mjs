// Scenes of finding, correcting, scoring and exporting rows.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { agrees, hasFocus, lacks, lists, look, openRun, openTab, sees } from "./steps.mjs";

const ROWS = ".rows .opener";
const fourths = Array.from({ length: 10 }, (_, n) => 4 * n);
const row = (index) => `tr[data-key="${index}"]`;

async function addFilter(page, subject, test, value) {
  await page.getByText("Add a filter").click();
  await page.getByLabel("Field").selectOption(subject);
  await page.getByLabel("Test").selectOption(test);
  await page.getByLabel("Value").fill(value);
  await page.getByLabel("Value").press("Enter");
}

export async function review(page) {
  await openRun(page, "Label");
  await page.locator(".choice", { has: page.getByText("relevant", { exact: true }) }).click();
  await sees(page, ".matches", "11 rows");
  await page.locator(".chip").click();
  await sees(page, ".matches", "39 rows");
  await addFilter(page, "confidence", "max", "0.5");
  await lists(page, ROWS, [2, 3, 4]);
  await page.locator("select[name=order]").selectOption("most_confident");
  await lists(page, ROWS, [4, 3, 2], true);
  await page.locator("select[name='is.review']").selectOption("unreviewed");
  await sees(page, ".chip", "review is unreviewed");

  await page.locator("h1").click();
  await page.keyboard.press("j");
  await page.keyboard.press("c");
  await lists(page, ROWS, [3, 2], true);
  await hasFocus(page, `${row(3)} .opener`);
  await page.keyboard.press("Enter");
  await sees(page, ".detail mark", /^lasts two days$/);
  await sees(page, ".detail dt", "truth");
  await look(page, "row", ".outputs dd");
  await page.keyboard.press("c");
  await sees(page, ".detail h2", "Row 2");
  await page.keyboard.press("Escape");
  await lists(page, ROWS, [2]);
  await lacks(page, ".detail");

  await page.getByRole("link", { name: "Clear all" }).click();
  await sees(page, ".matches", "39 rows");
  await page.locator(`${row(2)} .opener`).focus();
  for (const key of ["ArrowRight", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  await page.keyboard.type("never said");
  await page.keyboard.press("Enter");
  await sees(page, ".editor", "word for word");
  for (const key of ["Escape", "h", "e", "i"]) await page.keyboard.press(key);
  await look(page, "editing", ".editor");
  await page.keyboard.press("Enter");
  await sees(page, `${row(2)} del`, /^relevant$/);
  await hasFocus(page, `${row(2)} [data-label=label]`);
  await sees(page, `${row(3)} .tag`, "confirmed");
  await look(page, "rows", `${row(0)} [data-label=label]`, `${row(0)} .confidence`);

  // With the focus on one row and the panel on another, neither is confirmed.
  await page.locator(`${row(6)} .opener`).click();
  await sees(page, ".detail h2", "Row 6");
  await page.locator(`${row(8)} [data-label=label]`).focus();
  await page.keyboard.press("c");
  await sees(page, ".detail h2", "Row 8");
  await page.keyboard.press("Escape");
  await lacks(page, ".detail");

  await addFilter(page, "input.id", "not", "2");
  await addFilter(page, "input.id", "not", "3");
  await sees(page, ".matches", "37 rows");
  await hasFocus(page, ".condition summary");
  await addFilter(page, "confidence", "max", "low");
  await sees(page, "[role=alert]", "no confidence");
  await page.locator(".chip", { hasText: "low" }).click();
  await sees(page, ".matches", "37 rows");
  await page.locator(".chip", { hasText: "is not 2" }).click();
  await sees(page, ".matches", "38 rows");
}

export async function scores(page) {
  await look(page, "runs", ".runs td.right");
  await openRun(page, "Label");
  await agrees(page, ".bars", "status");
  await agrees(page, ".tile:nth-child(2), .tile:nth-child(3) .note", "status");
  await look(page, "overview");
  await openTab(page, "analytics");
  await agrees(page, "[data-view] :is(td:nth-child(-n+4), td:last-child)", "stats");
  await look(page, "analytics", "td[data-label=Cost]");

  await openTab(page, "scores");
  await agrees(page, ".figures .tile:not(:nth-child(2)), [data-key=Labels] tbody", "score");
  await look(page, "scores", ".matrix");
  for (const [title, expected] of [
    ["irrelevant, answered as relevant", [2, 3]],
    ["relevant, answered as irrelevant", [4]],
    ["relevant, answered as relevant", fourths.filter((index) => index !== 4)],
  ]) {
    const cell = page.getByTitle(title, { exact: true });
    assert.equal(await cell.textContent(), String(expected.length));
    await cell.click();
    await lists(page, ROWS, expected);
    await page.goBack();
  }
  await page.locator(".tile", { hasText: "Wrong" }).getByRole("link").click();
  await lists(page, ROWS, [2, 3, 4]);
  const saved = page.waitForEvent("download");
  await page.getByLabel("Export as csv").click();
  assert.deepEqual(readFileSync(await (await saved).path(), "utf8").match(/item-\d+/g), ["item-2", "item-3", "item-4"]);

  await openTab(page, "compare");
  await page.getByLabel("Compare with").selectOption({ index: 1 });
  await lists(page, ROWS, [1, 3, 4]);
  await agrees(page, "[data-view] :is(h2, .tile, .verdict)", "diff");
  await look(page, "compare", "td[data-label='label in B']");
  await page.getByRole("link", { name: "broken 2" }).click();
  await lists(page, ROWS, [3, 4]);
}

export async function search(page) {
  await openRun(page, "Label", "rows");
  const searches = { relevant: fourths, école: [1, 2], привет: [3], "battery ": [4] };
  for (const [words, expected] of Object.entries(searches)) {
    await page.getByRole("searchbox").fill(words);
    await lists(page, ROWS, expected);
  }
  const { x, y, height } = await page.getByText("a battery").boundingBox();
  await page.mouse.move(x + 1, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + 300, y + height / 2);
  await page.mouse.up();
  assert.match(await page.evaluate(() => String(getSelection())), /item-4. a battery/);
  assert(!page.url().includes("row="));
}

export async function pictureAndExport(page) {
  await openRun(page, "Read", "rows");
  await page.getByLabel("Export as xlsx").click();
  await sees(page, ".toast", "Excel");
  await page.locator("td.input").first().click();
  await page.waitForFunction(() => document.querySelector(".detail img")?.naturalWidth === 300);
  await look(page, "picture", ".detail img");
}

export async function places(page) {
  const scrolled = () => page.evaluate(() => scrollY);
  await page.locator(".runs .opener").last().scrollIntoViewIfNeeded();
  const place = await scrolled();
  await page.locator(".runs .opener").last().click();
  await sees(page, ".tile", "Tasks done");
  await page.goBack();
  await page.waitForFunction((place) => place > 0 && scrollY === place, place);
  await page.getByRole("searchbox").fill("ROWS.csv");
  await sees(page, ".matches", "2 runs");
  await page.getByRole("searchbox").fill("packed");
  await lists(page, ".runs .gist", ["rows.csv"]);

  await openRun(page, "Label", "rows");
  await sees(page, ".tile", /Rows done121 of 121.*\d\d of \d\d tasks done/);
  await lists(page, ".rows .tag", ["reused"]);
  await page.getByRole("link", { name: "Next" }).click();
  await sees(page, ".pager", "51–100 of 121");
  const { y } = await page.locator(row(50)).boundingBox();
  assert(y > 0 && y < 300, `the page's first row is at ${y}`);
  await page.getByRole("link", { name: "Previous" }).click();
  await sees(page, ".pager", "1–50 of 121");
  await page.goto(`${page.url()}?status=failed`);
  await sees(page, ".segments [aria-current]", "failed 0");
}

export async function groups(page) {
  await openRun(page, "Label");
  const card = page.locator("[data-key='Answers by team']");
  await sees(page, "[data-key='Answers by team']", "covers 3 of 3 inputs");
  assert.equal(await card.locator(".prose").count(), 2);
  await look(page, "groups");
  const saved = page.waitForEvent("download");
  await page.getByLabel("Export as jsonl").click();
  assert.equal(
    readFileSync(await (await saved).path(), "utf8")
      .trim()
      .split("\n").length,
    2,
  );
  await card.getByRole("link", { name: "blue" }).click();
  await lists(page, ROWS, [1, 3]);
}
