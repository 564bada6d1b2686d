// Scenes of questions, graphs, plans, builds and steering.

import assert from "node:assert/strict";
import { hasFocus, lacks, lists, look, openRun, openTab, sees } from "./steps.mjs";

const isWhole = (locator) => locator.evaluate((element) => element.scrollWidth <= element.clientWidth);

export async function questions(page) {
  await openRun(page, "Label", "activity");
  await sees(page, ".question p", "and that is its end");
  assert.equal(await page.locator("[data-view] [data-status=failed]").count(), 0);
  await look(page, "questions");
  // A person's double click is slow enough for the second question to have moved up.
  await page.getByRole("button", { name: "Answer" }).first().hover();
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await lacks(page, ".question[data-key=q1]");
    if (clickCount === 1) await hasFocus(page, "[data-key=q2] input");
  }
  await page.reload();
  await sees(page, ".question[data-key=q2]", "Which one?");
  console.error("one is open");
  await sees(page, ".notice", "No question is open");
  await openTab(page, "overview");
  await sees(page, "[data-key=Questions]", "answer-2.");
}

export async function boxes(page) {
  await openRun(page, "", "graph");
  const box = page.locator(".node[data-status=skipped]", { hasText: "70 tasks: 1 skipped" });
  assert(await isWhole(box.locator("strong")));
  await look(page, "boxes");
  await box.click();
  await sees(page, ".matches", "70 tasks");
  await page.getByRole("link", { name: "skipped 1" }).click();
  await lists(page, ".opener", ["a-rather-long-name-for-a-step-7"]);
  await page.getByRole("link", { name: "1 failed" }).click();
  await lists(page, ".opener", ["broken"]);
}

export async function editedPlan(page) {
  await openRun(page, "Add tokens", "plan");
  await sees(page, "[data-key='Questions and decisions']", /Which algorithm.*HS256.*Decided/);
  await sees(page, "[data-key=Subtasks] .aside", "not validated yet");
  await page.locator(".node", { hasText: "ST-002" }).click();
  await sees(page, ".spec", "Create src/step1.rs.");
  const { y } = await page.locator(".spec").boundingBox();
  assert(y >= 0 && y < 500, `the spec is at ${y}`);
  console.error("saw the spec");
  await sees(page, ".spec", "Mind the clock.");
}

export async function failedBuild(page) {
  await openRun(page, "");
  await sees(page, "[data-key=farewell] .bad", "wrong words");
  assert.doesNotMatch(await page.locator("main").innerText(), /[0-9a-f]{40}/);
  await look(page, "build", "[data-key=farewell] .bad", "[data-key=greeting] [data-label=Cost]");
  await openTab(page, "plan");
  await sees(page, "[data-key=Subtasks] .aside", "1 succeeded · 1 failed · 1 skipped");
  await sees(page, "[data-key=Coverage] .badge", "not all built");
  await sees(page, ".node[data-status=failed]", "wrong words");
  await look(page, "built-plan");
  await page.getByRole("link", { name: "Diff and steering" }).click();
  await sees(page, "[data-key='Changes, not merged'] ins", "+bye");
}

export async function steering(page) {
  page.on("dialog", (dialog) => dialog.accept());
  await openRun(page, "", "tasks");
  const open = async (name) => {
    await page.keyboard.press("Escape");
    await page.getByRole("link", { name, exact: true }).click();
    await sees(page, ".detail h2", new RegExp(`^${name}$`));
  };
  await open("b");
  await sees(page, "[data-key='Changes, not merged'] ins", "+begun");
  await look(page, "steering", ".steering button");
  await page.getByRole("button", { name: "Stop this task" }).click();
  await sees(page, ".detail", "its work is kept");

  await open("c");
  await page.getByLabel("Agent", { exact: true }).fill("nobody");
  await page.keyboard.press("Enter");
  await sees(page, ".detail [role=alert]", "nobody");
  await page.getByLabel("Agent", { exact: true }).fill("other");
  await page.keyboard.press("Enter");
  await sees(page, "[data-key='Changes, merged'] ins", "+finished by other");

  await open("a");
  await page.getByLabel("A message for a").fill("Add a line");
  await page.keyboard.press("Enter");
  await sees(page, "[data-key='Changes, merged'] ins", "+told");
}

export async function access(page) {
  await openRun(page, "Label");
  await page.getByRole("button", { name: "Resume" }).click();
  await sees(page, "[role=alert]", /where ganger ui was started, there is no key .* ACME_KEY/);
  await look(page, "no-key");
  await page.context().clearCookies();
  await page.goto(new URL("/?token=stale", page.url()).href);
  await sees(page, "h1", "The dashboard cannot open");
  await sees(page, "code", "ganger ui");
}
