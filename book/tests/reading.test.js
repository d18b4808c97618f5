// What a reader does: searches, copies, uses the keyboard, and reads from disk.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { accessibility } = require("./support/inspect.js");
const { BOOK, NARROW, bookPages, openSite, readers } = require("./support/site.js");

/** @typedef {import("./support/site.js").Page} Page */

const SEARCHES = {
    Refresh: "concepts/refresh.html",
    providerID: "concepts/identity.html",
    "stock-out": "concepts/errors.html",
    "nvidia.com/gpu": "concepts/resources.html",
    "Failed to fix node group sizes": "ship/troubleshooting.html",
    "max node group size reached": "ship/troubleshooting.html",
    "waiting on cluster sync": "ship/troubleshooting.html",
};

/**
 * Types a search, and returns the paths of its first three results.
 * @param {Page} page
 * @param {string} words
 */
async function search(page, words) {
    await page.click("#mdbook-search-toggle");
    await page.fill("#mdbook-searchbar", words);
    await page.keyboard.press("End");
    await page.waitForSelector(`#mdbook-searchresults-header:has-text("'${words}'")`);
    const links = await page.$$eval("#mdbook-searchresults a", (all) => all.map((a) => a.getAttribute("href") ?? ""));
    return links.slice(0, 3).map((link) => link.split("?")[0]);
}

/** @param {string} markup */
function firstPageWith(markup) {
    const name = bookPages().find((name) => fs.readFileSync(path.join(BOOK, name), "utf8").includes(markup));
    assert.ok(name, `no page has ${markup}`);
    return name;
}

test("a reader", async (t) => {
    const site = await openSite();
    t.after(site.close);
    const reader = readers(t, site);

    for (const [words, wanted] of Object.entries(SEARCHES)) {
        await reader(`finds ${wanted} by "${words}"`, async (page) => {
            await page.goto(site.url("download.html"));
            const found = await search(page, words);
            assert.ok(found.includes(wanted), `the first three are ${found.join(", ")}`);
        });
    }

    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
        const steps = async (/** @type {Page} */ page) => {
            await page.goto(site.url("download.html"));
            await search(page, "nvidia.com/gpu");
            assert.deepEqual(await accessibility(page, colorScheme, undefined, false), []);
        };
        await reader(`can read search results in the ${colorScheme} theme`, steps, { colorScheme });
    }

    for (const language of ["rust", "go", "proto", "yaml", "console"]) {
        await reader(`sees ${language} highlighted`, async (page) => {
            await page.goto(site.url(firstPageWith(`<code class="language-${language}"`)));
            assert.ok((await page.locator(`code.language-${language} [class^=hljs-]`).count()) > 0);
        });
    }

    const copies = async (/** @type {Page} */ page) => {
        await page.goto(site.url("tutorial/smallest.html"));
        const listing = page.locator(".listing-source + pre").first();
        await listing.locator(".clip-button").press("Enter");
        const copied = await page.evaluate(() => navigator.clipboard.readText());
        assert.equal(copied, await listing.locator("code").textContent());
    };
    await reader("copies a listing with the keyboard", copies, { permissions: ["clipboard-read", "clipboard-write"] });

    const onAPhone = async (/** @type {Page} */ page) => {
        const url = site.url("tutorial/smallest.html");
        await page.goto(url);
        await page.locator("pre > code[tabindex]").first().press("ArrowRight");
        await page.waitForFunction(() => (document.activeElement?.scrollLeft ?? 0) > 0);
        await page.press("#mdbook-sidebar-toggle", "Enter");
        await page.waitForSelector("#mdbook-sidebar a.active");
        assert.equal(page.url(), url);
    };
    await reader("scrolls a wide listing and opens the sidebar by key", onAPhone, { viewport: NARROW });

    const fromDisk = async (/** @type {Page} */ page) => {
        const folder = fs.mkdtempSync(path.join(os.tmpdir(), "a book "));
        t.after(() => fs.rmSync(folder, { recursive: true }));
        await page.goto(site.url("download.html"));
        const [download] = await Promise.all([page.waitForEvent("download"), page.click("main a[download]")]);
        execFileSync("tar", ["-xzf", await download.path(), "-C", folder]);

        await page.context().setOffline(true);
        const root = pathToFileURL(path.join(folder, "scalewright-book/"));
        await page.goto(new URL(firstPageWith('<pre class="mermaid">'), root).href);
        await page.waitForSelector("pre.mermaid[data-theme] svg");
        await search(page, "Refresh");
        await page.click(`#mdbook-searchresults a[href*="${SEARCHES.Refresh}"]`);
        await page.waitForSelector("main mark");

        await page.click("#mdbook-sidebar >> text=API documentation");
        await page.waitForSelector("a.trait:text-is('Machines')");
        await page.goto(new URL("api/scalewright/index.html?search=NodeGroups", root).href);
        await page.waitForSelector('.search-results a[href*="trait.NodeGroups.html"]');
        await page.click(".to-book");
        await page.waitForURL(new URL("index.html", root).href);
    };
    await reader("reads and searches the unpacked archive from disk, offline", fromDisk, { acceptDownloads: true });

    await t.test("is led home from a page that does not exist", async () => {
        const page = await site.newPage();
        await page.goto(site.url("concepts/gone/too.html"));
        await page.waitForSelector(`main a[href="${site.root}"]`);
    });
});
