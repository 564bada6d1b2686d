// `node play.mjs SCENE ADDRESS` plays one scene in headless Chromium. tests/suite/browser.rs calls it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import { answer, filters, live, markup, tour } from "./scenes.mjs";

// Unlike `import`, `require` looks in NODE_PATH, where .ci/browser puts it.
const { chromium } = createRequire(import.meta.url)("playwright-core");

const [scene, address] = process.argv.slice(2);
const executablePath = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
assert(executablePath, "there is no chromium on PATH; .ci/browser installs it");

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  // The browser reports here whatever the page's policy blocked, and any file that failed to load.
  page.on("console", (message) => {
    if (message.type() === "error" && !message.location().url.includes("/nope")) faults.push(message.text());
  });
  await page.goto(address);
  await { answer, filters, live, markup, tour }[scene](page);
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
