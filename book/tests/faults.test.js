// Proves that each check can fail, by planting its fault in a real page of the book.
"use strict";

const assert = require("node:assert/strict");
const crypto = require("node:crypto");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { test } = require("node:test");
const { inspect } = require("./support/inspect.js");
const { BOOK, openSite, serve } = require("./support/site.js");

/** @typedef {[name: string, markup: string, report: RegExp]} Fault */

/** @type {Fault[]} */
const OF_DIAGRAMS = [
    ["a broken diagram", '<pre class="mermaid">flowchart LR\n a --</pre>', /^diagram: number 1 is not drawn/],
    ["a lost label", '<pre class="mermaid">flowchart LR\n a["1. Step"]</pre>', /^diagram: number 2 has a label/],
];

/**
 * @param {URL} otherHost
 * @returns {Fault[]}
 */
function ofOtherPages(otherHost) {
    const noise = crypto.randomBytes(300 * 1024).toString("base64");
    return [
        ["a logged error", '<script>console.error("planted")</script>', /^console: planted/],
        ["an exception", '<script>throw new Error("thrown")</script>', /^console: thrown/],
        ["an unknown language", '<pre><code class="language-none-such">a</code></pre>', /^console: .*none-such/],
        ["a missing file", '<img alt="" src="gone.png">', /^request: .*gone.png got 404/],
        ["a path from the host's root", '<img alt="" src="/favicon.svg">', /^request: .*favicon.svg got 404/],
        ["another host", `<img alt="" width="9" src="${otherHost}favicon.svg">`, /^other host/],
        ["an image without a text", '<img width="9" src="favicon.svg">', /^axe, light: image-alt/],
        ["pale text", '<p style="color: #ccc">Pale</p>', /^axe, light: color-contrast.*Pale/],
        ["dark text on the dark theme", '<p style="color: #222">Dim</p>', /^axe, dark.*color-contrast.*Dim/],
        [
            "a box that a keyboard cannot scroll",
            '<div style="overflow: auto"><p style="width: 500px; text-align: end">Wide</p></div>',
            /^axe, dark and narrow: scrollable-region-focusable/,
        ],
        ["a box too wide for a phone", '<div style="width: 500px">Wide</div>', /^sideways: (?!table)/],
        ["a table that scrolls", '<div class="table-wrapper"><p style="width: 500px">Wide</p></div>', /^sideways: table/],
        ["a heavy page", `<!-- ${noise} -->`, /^weight/],
        ["a listing without a source", '<pre><code class="language-go">a</code></pre>', /^listing: no file name/],
        ["a dead link", '<a href="api/gone.html">Gone</a>', /^link: .*gone.html/],
    ];
}

/**
 * These are heavy, so they would hide a weight check that misses the page's own size.
 * @type {Fault[]}
 */
const OF_LOADING = [
    ["Mermaid without a diagram", '<script src="mermaid.min.js"></script>', /^needless: .*mermaid/],
    ["an early index", '<script>search = {}</script><script src="searchindex.js"></script>', /^needless: .*searchindex/],
];

test("a planted fault is found", async (t) => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "book-faults-"));
    t.after(() => fs.rmSync(folder, { recursive: true }));
    for (const name of fs.readdirSync(BOOK)) {
        fs.symlinkSync(path.join(BOOK, name), path.join(folder, name));
    }
    const site = await openSite(folder);
    t.after(site.close);
    // Another port is another origin, so the test need not leave this machine.
    const otherHost = await serve(BOOK);
    t.after(otherHost.close);

    const frame = fs.readFileSync(path.join(BOOK, "download.html"), "utf8");
    for (const [index, faults] of [OF_DIAGRAMS, ofOtherPages(otherHost.root), OF_LOADING].entries()) {
        const page = `faults-${index}.html`;
        const planted = faults.map(([, markup]) => markup).join("\n");
        fs.writeFileSync(path.join(folder, page), frame.replace("</main>", `${planted}</main>`));
        const found = (await site.withTab((tab) => inspect(site, tab, page))).faults;
        for (const [name, , report] of faults) {
            await t.test(name, () => {
                const isReported = found.some((fault) => report.test(fault));
                assert.ok(isReported, `expected ${report} among:\n${found.join("\n")}`);
            });
        }
    }
});
