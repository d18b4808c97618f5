// The search box and its highlights. ranking.test.js judges the order of the results.
"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { accessibility } = require("./support/inspect.js");
const { openSite, readers, search } = require("./support/site.js");

/** @typedef {import("./support/site.js").Page} Page */

const LINE = 'I0312 09:41:07.118204 1 static_autoscaler.go:830] Scale-up timed out for node group "web" after 15m3s';

test("in the search box, a reader", async (t) => {
    const site = await openSite();
    t.after(site.close);
    const reader = readers(t, site);

    await reader("pastes a log line, lands on that message, and goes back to the results", async (page) => {
        await page.goto(site.url("download.html"));
        await search(page, LINE);
        await page.keyboard.press("Enter");
        await page.waitForSelector("main mark");
        assert.ok(page.url().includes("ship/troubleshooting.html"));
        const row = page.locator("main :is(tr, p, li, pre):has(mark)");
        assert.match(await row.innerText(), /Scale-up timed out for node group/);
        assert.ok(await row.evaluate((it) => it.getBoundingClientRect().top > 0 && it.getBoundingClientRect().top < innerHeight));

        await page.goBack();
        await page.waitForSelector("#mdbook-searchresults a");
        assert.equal(await page.inputValue("#mdbook-searchbar"), LINE);
    });

    await reader("asks a question, and sees only whole words of it highlighted", async (page) => {
        await page.goto(site.url("download.html"));
        await search(page, "how to add a label to a node");
        await page.keyboard.press("ArrowDown");
        await page.keyboard.press("Enter");
        await page.waitForSelector("main mark");
        for (const word of await page.locator("main mark").allInnerTexts()) {
            assert.match(word, /^(add|label|node)(s|ed|ing)?$/i);
        }
        await page.keyboard.press("Escape");
        assert.equal(await page.locator("main mark").count(), 0);
    });

    await reader("gets markup in an address back as text", async (page) => {
        const markup = encodeURIComponent("<img src=gone.png> node (");
        await page.goto(site.url(`index.html?highlight=${markup}`));
        await page.goto(site.url(`index.html?search=${markup}`));
        await page.waitForSelector("#mdbook-searchresults a");
        assert.match(await page.innerText("#mdbook-searchresults-header"), /<img src/);
    });

    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
        const steps = async (/** @type {Page} */ page) => {
            await page.goto(site.url("download.html?highlight=archive"));
            await page.waitForSelector("main mark");
            await search(page, "nvidia.com/gpu");
            assert.deepEqual(await accessibility(page, colorScheme, undefined, false), []);
        };
        await reader(`can read results and highlights in the ${colorScheme} theme`, steps, { colorScheme });
    }
});
