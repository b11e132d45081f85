// Drives the `web` example in headless Chromium. Arguments: the browser's path, the app's URL, and
// `on` or `off` for the back/forward cache.
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

const [executablePath, origin, cacheSetting] = process.argv.slice(2);
const LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1";

const clickButton = (page, name) => page.getByRole("button", { name, exact: true }).click();
const waitForText = (page, text) => page.getByText(text).first().waitFor();

async function openConsentPage(context, url = origin) {
  const page = await context.newPage();
  await page.goto(url);
  await page.getByRole("link", { name: "Sign in" }).click();
  return page;
}

async function finishSignIn(page) {
  await clickButton(page, "Continue as Maya Chen");
  await waitForText(page, "maya@example.com");
  return page;
}

const signIn = async (context, url) => finishSignIn(await openConsentPage(context, url));

async function submitMessage(page, to, text) {
  await page.getByLabel("To", { exact: true }).fill(to);
  await page.getByLabel("Message").fill(text);
  await clickButton(page, "Send");
}

// A page from the back/forward cache has no load event, which `page.goBack` waits for by default.
async function goBack(page, path) {
  for (let attempt = 0; new URL(page.url()).pathname !== path; attempt++) {
    assert.ok(attempt < 20, `Back does not reach ${path}`);
    // Chromium rejects a command while it swaps in a cached page, and the next attempt repeats it.
    await page.goBack({ waitUntil: "commit" }).catch((error) => {
      if (!error.message.includes("Not attached to an active page")) throw error;
    });
    await page.waitForTimeout(500);
  }
}

async function countHits(context, word) {
  const page = await context.newPage();
  await page.goto(`${origin}/search?words=${word}`);
  await waitForText(page, "maya@example.com");
  return page.locator("article").count();
}

const scenarios = {
  async "Back and reload after a send do not send again"(context) {
    const page = await signIn(context);
    await submitMessage(page, "Release", "markerback");
    await clickButton(page, "Allow once");
    await waitForText(page, "Sent.");
    await page.reload();
    await waitForText(page, "Sent.");
    await goBack(page, "/");
    // A page from the back/forward cache still has its text, and also its used token.
    if ((await page.getByLabel("Message").inputValue()) !== "") {
      await clickButton(page, "Send");
      await waitForText(page, "Sent.");
    }
    assert.equal(await countHits(context, "markerback"), 1);
  },

  async "a double click on Send and on Allow sends once, and says so"(context) {
    const page = await signIn(context);
    // Each POST is held, so that the second click comes before the first response.
    let postCount = 0;
    await page.route("**/messages{,/*}", async (route) => {
      if (route.request().method() !== "POST") return route.continue();
      postCount += 1;
      const response = await route.fetch({ maxRedirects: 0 });
      await new Promise((resolve) => setTimeout(resolve, 1500));
      await route.fulfill({ response });
    });
    const clickTwice = (button) => {
      button.click();
      setTimeout(() => button.click(), 100);
    };
    await page.getByLabel("To", { exact: true }).fill("Release");
    await page.getByLabel("Message").fill("markerdouble");
    await page.getByRole("button", { name: "Send" }).evaluate(clickTwice);
    await page.getByRole("button", { name: "Allow once" }).evaluate(clickTwice);
    await waitForText(page, "Sent.");
    assert.deepEqual([postCount, await countHits(context, "markerdouble")], [4, 1]);
  },

  async "a question that is open in two tabs is answered once"(context) {
    const first = await signIn(context);
    await submitMessage(first, "dana@example.com", "markertabs *as typed*");
    await waitForText(first, "A new message to Dana Levi");
    const second = await context.newPage();
    await second.goto(origin);
    await waitForText(second, "markertabs *as typed*");
    await clickButton(second, "Allow once");
    await waitForText(second, "Sent.");
    await clickButton(first, "Deny");
    await waitForText(first, "Sent.");
    assert.equal(await countHits(context, "markertabs"), 1);
  },

  async "sign-ins in two tabs both work, and one sign-out ends both"(context) {
    const tabs = [await openConsentPage(context), await openConsentPage(context)];
    await finishSignIn(tabs[0]);
    const firstCookies = await context.cookies();
    await finishSignIn(tabs[1]);
    await clickButton(tabs[1], "Sign out");
    await waitForText(tabs[1], "Sign in");
    await context.addCookies(firstCookies);
    assert.equal((await tabs[0].goto(`${origin}/search`)).status(), 401);
  },

  async "Back after a sign-out shows no results"(context) {
    const page = await signIn(context);
    await page.goto(`${origin}/search?words=rollback`);
    await waitForText(page, "Starting the rollback");
    await clickButton(page, "Sign out");
    await waitForText(page, "Sign in");
    await goBack(page, "/search");
    assert.equal(await page.evaluate(() => document.querySelectorAll("article").length), 0);
  },

  async "Back to a denied send does not send it a second time"(context) {
    const page = await signIn(context);
    await submitMessage(page, "Release", "markerdenied");
    await clickButton(page, "Deny");
    await waitForText(page, "Not sent.");
    const deniedPath = new URL(page.url()).pathname;
    await clickButton(page, "Send");
    await clickButton(page, "Allow once");
    await page.getByText("Sent.", { exact: true }).waitFor();
    await goBack(page, deniedPath);
    await page.reload();
    await clickButton(page, "Send");
    await page.getByText("Sent.", { exact: true }).waitFor();
    assert.equal(await countHits(context, "markerdenied"), 1);
  },

  async "a long name fits a phone"(context) {
    const page = await signIn(context);
    await page.setViewportSize({ width: 320, height: 600 });
    await page.goto(`${origin}/search?words=rollback`);
    await page.locator("article bdi").first().evaluate((name) => (name.textContent = "x".repeat(80)));
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  },

  async "a sign-in from 127.0.0.1 works"(context) {
    const page = await signIn(context, origin.replace("localhost", "127.0.0.1"));
    assert.equal(new URL(page.url()).origin, origin);
  },

  async "a typo in To keeps the draft"(context) {
    const page = await signIn(context);
    await submitMessage(page, "Releas", "\nline one\nline two");
    await waitForText(page, "Not sent. Did you mean Release?");
    assert.equal(await page.getByLabel("Message").inputValue(), "\nline one\nline two");
  },
};

async function runScenarios(hasCache) {
  const browser = await chromium.launch({
    executablePath,
    args: [LOOPBACK_ONLY, "--no-proxy-server"],
    ignoreDefaultArgs: hasCache ? ["--disable-back-forward-cache"] : [],
  });
  try {
    for (const [name, runScenario] of Object.entries(scenarios)) {
      const context = await browser.newContext();
      await runScenario(context);
      await context.close();
      console.log(`ok: browser, back/forward cache ${hasCache ? "on" : "off"}: ${name}`);
    }
  } finally {
    await browser.close();
  }
}

runScenarios(cacheSetting === "on").catch((error) => {
  console.error(error);
  process.exit(1);
});
