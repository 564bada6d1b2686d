// What scenes have in common.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";

const PHONE = { width: 390, height: 800 };

export const sees = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
export const lacks = (page, selector, text) => page.locator(selector, { hasText: text }).waitFor({ state: "detached" });

export async function openTab(page, name) {
  await page.locator(".tabs").getByRole("link", { name }).click();
  await page.locator(`[data-view=${name}]`).waitFor();
}

export async function openRun(page, title, view = "overview") {
  await page.locator(".runs .opener", { hasText: title }).first().click();
  await openTab(page, view);
}

/** Waits until the items of the view are exactly these, in any order unless `isOrdered`. */
export async function lists(page, selector, names, isOrdered = false) {
  const arranged = (texts) => (isOrdered ? texts : texts.toSorted());
  const wanted = arranged(names.map(String));
  const shown = async () => arranged(await page.locator(selector).allTextContents());
  for (let tries = 0; tries < 200 && String(await shown()) !== String(wanted); tries++) await page.waitForTimeout(100);
  assert.deepEqual(await shown(), wanted);
}

export const hasFocus = (page, selector) => page.locator(`${selector}:focus`).waitFor();

const figuresIn = (text) => text.match(/\$?\d[\d,]*(\.\d+)?(%|ms|s\b)?/g)?.map((each) => each.replace(/,$/, "")) ?? [];

/** Every figure in these elements must be one that the command printed. */
export async function agrees(page, selector, command) {
  await page.locator(selector).first().waitFor();
  const printed = readFileSync(`${command}.txt`, "utf8");
  const shown = figuresIn(
    (await page.locator(selector).allInnerTexts()).join(" ").replaceAll("p95", "").replaceAll("F1", ""),
  );
  assert(shown.length > 0, `${selector} has no figure`);
  const strays = shown.filter((figure) => !figuresIn(printed).includes(figure));
  assert.deepEqual(strays, [], `${selector} has ${strays}, and \`${command}\` printed:\n${printed}`);
}

/**
 * Checks that on a phone the page is no wider than the screen, and that these elements are within it.
 * With GANGER_SCREENSHOTS, it saves the page into that folder: on a laptop and a phone, light and dark.
 */
export async function look(page, name, ...selectors) {
  // In Firefox, a screenshot brings a style that the page's policy reports.
  const folder = page.context().browser().browserType().name() === "chromium" && process.env.GANGER_SCREENSHOTS;
  const laptop = page.viewportSize();
  for (const [device, size] of Object.entries({ phone: PHONE, laptop })) {
    await page.setViewportSize(size);
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    for (const selector of selectors) {
      const box = await page.locator(selector).first().boundingBox();
      assert(box?.width > 0 && box.x + box.width <= size.width, `${selector} is off the screen of a ${device}`);
    }
    for (const theme of folder ? ["dark", "light"] : []) {
      await page.evaluate((theme) => Object.assign(document.documentElement.dataset, { theme }), theme);
      const fullPage = (await page.locator(".detail").count()) === 0;
      await page.screenshot({ path: join(folder, `${name}-${device}-${theme}.png`), fullPage });
    }
  }
  await page.evaluate(() => Object.assign(document.documentElement.dataset, { theme: "system" }));
}
