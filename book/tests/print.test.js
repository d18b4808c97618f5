// The book on paper.
"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { firstPageWith, openSite, readers } = require("./support/site.js");

/** @typedef {import("./support/site.js").Page} Page */

/** A4 without print.css's margins. */
const A4 = { width: 688, height: 1000 };

test("on paper, a reader", async (t) => {
    const site = await openSite();
    t.after(site.close);
    const reader = readers(t, site);

    const wholeBook = async (/** @type {Page} */ page) => {
        await page.emulateMedia({ media: "print" });
        await page.addInitScript(() => {
            window.print = () => {
                document.body.dataset.undrawn = String(document.querySelectorAll("pre.mermaid:not(:has(svg))").length);
            };
        });
        await page.goto(site.url("print.html"));
        await page.waitForSelector("body[data-undrawn]");
        assert.equal(await page.getAttribute("body", "data-undrawn"), "0");

        const faults = await page.evaluate(() => {
            const edge = document.documentElement.clientWidth + 1;
            const blocks = [...document.querySelectorAll("main :is(table, pre, pre > code, pre svg, p)")];
            const cut = blocks.filter((it) => it.getBoundingClientRect().right > edge || it.scrollWidth > edge);
            return [...cut, ...document.querySelectorAll("details.run:not([open])")].map((it) => it.textContent?.slice(0, 80));
        });
        assert.deepEqual(faults, []);
    };
    await reader("gets the whole book, with its diagrams drawn and nothing cut off", wholeBook, { viewport: A4 });

    const fromDarkTheme = async (/** @type {Page} */ page) => {
        await page.goto(site.url(firstPageWith('<pre class="mermaid">sequenceDiagram')));
        const diagram = page.locator("pre.mermaid[data-theme=dark]:has([aria-roledescription=sequence])").first();
        const shown = () => diagram.locator("> div:visible").getAttribute("class");
        assert.equal(await shown(), "in-dark");
        await page.emulateMedia({ media: "print" });
        assert.equal(await shown(), "in-light");
        const hasOwnArrowheads = await diagram.locator(".in-light [marker-end]").evaluateAll((arrows) =>
            arrows.map((arrow) => {
                const head = document.querySelector(arrow.getAttribute("marker-end")?.slice("url(".length, -1) ?? "");
                return head?.closest("svg") === arrow.closest("svg");
            }),
        );
        assert.deepEqual([...new Set(hasOwnArrowheads)], [true]);
    };
    await reader("gets light diagrams from the dark theme", fromDarkTheme, { colorScheme: "dark" });

    await reader("gets the explorer's runs open, and finds them closed again", async (page) => {
        await page.goto(site.url("concepts/explorer.html"));
        await page.evaluate(() =>
            addEventListener("beforeprint", () => {
                document.body.dataset.closed = String(document.querySelectorAll("details:not([open])").length);
            }),
        );
        await page.pdf({ pageRanges: "1" });
        assert.equal(await page.getAttribute("body", "data-closed"), "0");
        assert.equal(await page.locator("details[open]").count(), 0);
    });
});
