// `node play.mjs BROWSER SCENE ADDRESS` plays one scene in `chromium` or `firefox-esr`. tests/suite/browser calls it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";

const [program, name, address] = process.argv.slice(2);
const files = await Promise.all(["scenes", "figures", "review", "work"].map((file) => import(`./${file}.mjs`)));
const scene = files.find((file) => name in file)[name];

// Unlike `import`, `require` looks in NODE_PATH, where .ci/browser puts it.
const { chromium, firefox } = createRequire(import.meta.url)("playwright-core");
const executablePath = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, program))
  .find(existsSync);
assert(executablePath, `there is no ${program} on PATH; .ci/browser installs it`);

const browser = await (program === "chromium"
  ? chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] })
  : firefox.launch({ executablePath, channel: "moz-firefox" }));
try {
  // Debian's Firefox cannot emulate media features.
  const own = { colorScheme: null, contrast: null, forcedColors: null, reducedMotion: null };
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 }, ...own });
  page.setDefaultTimeout(7_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  // The browser reports here whatever the page's policy blocked, and any file that failed to load. A refusal is the
  // scene's to judge.
  page.on("console", (message) => {
    const isRefusal = /\/api\/|stale/.test(message.location().url) && /status of 4\d\d/.test(message.text());
    if (message.type() === "error" && !isRefusal) faults.push(message.text());
  });
  await page.goto(address);
  await scene(page).catch(async (error) => {
    console.error(`Error at ${page.url()}, which showed:\n${await page.locator("body").innerText()}`, faults);
    throw error;
  });
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
