// Scenes of numbers, totals and budgets.

import { agrees, lists, look, openRun, openTab, sees } from "./steps.mjs";

const LONG = "1234567890123456789";

export async function numbers(page) {
  await openRun(page, "Rate");
  await sees(page, "[data-key=rate]", "sum0.01mean0.0025min0.001max0.004");
  await agrees(page, ".numbers", "status");
  await openTab(page, "rows");
  await lists(page, "th", ["Row", "rate", "code", "id", "2024", "2023", "text"], true);
  await lists(page, "tr[data-key='0'] .short", ["0.001", LONG, LONG, "late", "early", "item-0."], true);
  await page.getByRole("link", { name: "runs" }).click();
  await page.locator(".runs .opener").last().click();
  await sees(page, "[data-key=Result]", LONG);
}

export async function nested(page) {
  await page.locator(".runs .opener").last().click();
  await sees(page, "[data-key='Nested runs']", "failed");
  await page.getByRole("link", { name: "a nested run failed" }).click();
  await lists(page, ".delegation [data-kind=run] .badge", ["succeeded", "failed"], true);
  await lists(page, "[data-kind=delegation] .tag", ["boss", "nested run failed", "codex", "codex"], true);
  await page.locator("[data-kind=delegation]").first().locator("[data-status=partial]").waitFor();
  await look(page, "nested", ".event .tag", "[data-kind=run] > :last-child");
  await page.locator("[data-kind=delegation] .opener").last().click();
  await sees(page, ".detail", "it broke");
  await page.keyboard.press("Escape");
  await openTab(page, "analytics");
  await sees(page, "p", "3 attempts, 1 with an error, 1,100 tokens");
  await agrees(page, "[data-key='By agent'] :is(td:nth-child(-n+4), td:last-child)", "stats");
}

export async function budget(page) {
  await sees(page, ".runs", "is unconfirmed");
  await openRun(page, "Label");
  await sees(page, ".tile .warn", "is unconfirmed");
  await agrees(page, ".tile:nth-child(2)", "status");
  const total = page.getByLabel("A higher total");
  await total.fill("0.01");
  await total.press("Enter");
  await sees(page, "[role=alert]", "$0.010 would not raise the budget");
  await sees(page, ".tile", "of $0.040");
  await look(page, "budget");
  await total.fill("5");
  await total.press("Enter");
  await sees(page, ".facts", "succeeded");
}
