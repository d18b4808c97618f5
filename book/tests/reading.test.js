// What a reader does: copies, follows links, uses the keyboard and a phone, and reads from disk.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { NARROW, firstPageWith, isRedirect, openSite, read, readers, search } = require("./support/site.js");

/** @typedef {import("./support/site.js").Page} Page */

const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

test("a reader", async (t) => {
    const site = await openSite();
    t.after(site.close);
    const reader = readers(t, site);

    for (const language of ["rust", "go", "proto", "yaml", "console"]) {
        await reader(`sees ${language} highlighted`, async (page) => {
            await page.goto(site.url(firstPageWith(`<code class="language-${language}"`)));
            assert.ok((await page.locator(`code.language-${language} [class^=hljs-]`).count()) > 0);
        });
    }

    const copies = async (/** @type {Page} */ page) => {
        await page.goto(site.url(firstPageWith('class="listing-source"')));
        const listing = page.locator(".listing-source + pre").first();
        await listing.locator(".clip-button").press("Enter");
        const copied = await page.evaluate(() => navigator.clipboard.readText());
        assert.equal(copied, await listing.locator("code").textContent());
    };
    await reader("copies a listing with the keyboard", copies, CLIPBOARD);

    const copiesCommands = async (/** @type {Page} */ page) => {
        await page.goto(site.url(firstPageWith('<code class="language-console">$ ')));
        const transcript = page.locator("pre:has(> code.language-console)").first();
        await transcript.locator("code").evaluate((code) => {
            code.textContent = "$ one \\\n  --flag\nit costs $ 5\n$ two\ndone\n";
        });
        await transcript.locator(".clip-button").click();
        assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "one \\\n  --flag\ntwo");
    };
    await reader("copies a transcript's commands without prompts or output", copiesCommands, CLIPBOARD);

    await reader("follows a type to the API, goes further, and returns to the same section", async (page) => {
        const from = site.url("concepts/interfaces.html");
        await page.goto(from);
        await page.locator('main h2 ~ p a[href*="api/scalewright/trait.Machines.html"]').first().click();
        await page.click(".sidebar-crate h2 a");
        await page.waitForURL("**/scalewright/index.html");
        await page.click(".to-book");
        await page.waitForURL(`${from}#*`);
    });

    await reader("reaches every page that was ever published", async (page) => {
        const names = fs.readFileSync(path.join(__dirname, "published-pages.txt"), "utf8").trim().split("\n");
        for (const name of names.filter(isRedirect)) {
            const target = new URL(read(name).match(/id="moved" href="([^"]+)"/)?.[1] ?? "", site.url(name));
            assert.ok(target.origin !== site.root.origin || site.fileAt(target.pathname), `${name} leads to ${target}`);
        }
        await page.goto(site.url("concepts/loop.html#the-timers"), { waitUntil: "commit" });
        await page.waitForURL(site.url("start/primer.html#the-timers"));
    });

    const wideDiagram = async (/** @type {Page} */ page) => {
        await page.goto(site.url(firstPageWith('<pre class="mermaid">sequenceDiagram')));
        const diagram = page.locator("pre.mermaid:has([aria-roledescription=sequence])").first();
        const scrolls = () => diagram.evaluate((it) => it.scrollWidth > it.clientWidth);
        assert.equal(await scrolls(), false);
        await diagram.locator("+ .enlarge").click();
        assert.equal(await scrolls(), true);
    };
    const viewport = { width: 240, height: 500 };
    await reader("sees all of a diagram on a small phone, and enlarges it", wideDiagram, { viewport });

    const onAPhone = async (/** @type {Page} */ page) => {
        const url = site.url(firstPageWith('<code class="language-rust"'));
        await page.goto(url);
        // On a busy machine, a key that comes just after the page has loaded may scroll nothing.
        const listing = page.locator("pre > code[tabindex]").first();
        for (let presses = 0; (await listing.evaluate((it) => it.scrollLeft)) === 0; presses++) {
            assert.ok(presses < 100, "the arrow key does not scroll the listing");
            await listing.press("ArrowRight", { delay: 100 });
        }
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
        await page.click('#mdbook-searchresults a[href*="concepts/refresh.html?highlight"]');
        await page.waitForSelector("main mark");

        await page.click("#mdbook-sidebar >> text=API documentation");
        await page.waitForSelector("a.trait:text-is('Machines')");
        await page.goto(new URL("api/scalewright/index.html?search=NodeGroups", root).href);
        await page.waitForSelector('.search-results a[href*="trait.NodeGroups.html"]');
        await page.click(".to-book");
        await page.waitForURL(new URL("concepts/refresh.html", root).href);
    };
    await reader("reads and searches the unpacked archive from disk, offline", fromDisk, { acceptDownloads: true });

    await t.test("is led home from a page that does not exist", async () => {
        const page = await site.newPage();
        await page.goto(site.url("concepts/gone/too.html"));
        await page.waitForSelector(`main a[href="${site.root}"]`);
    });
});
