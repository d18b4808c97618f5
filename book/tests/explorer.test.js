// Steps through the loop explorer.
"use strict";

const assert = require("node:assert/strict");
const path = require("node:path");
const { test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { accessibility, narrow, sidewaysScroll } = require("./support/inspect.js");
const { BOOK, openSite, readers } = require("./support/site.js");

/** @typedef {import("./support/site.js").Page} Page */

const PAGE = "concepts/explorer.html";
const RUNS = ["scale-from-zero", "stock-out", "scale-down", "karpenter-launch"];

/**
 * @param {Page} page
 * @param {number} step
 */
async function expectStep(page, step) {
    assert.match(await page.innerText("#explorer-count"), new RegExp(`^Step ${step} of`));
}

test("in the explorer, a reader", async (t) => {
    const site = await openSite();
    t.after(site.close);
    const reader = readers(t, site);

    for (const run of RUNS) {
        await reader(`steps through ${run} by mouse, and sees the cluster change`, async (page) => {
            await page.goto(site.url(PAGE));
            const label = await page.$eval(`input[name=explorer-run][value=${run}]`, (input) =>
                input instanceof HTMLInputElement ? input.labels?.[0].innerText : undefined,
            );
            await page.locator("#explorer label", { hasText: label }).click();
            await expectStep(page, 1);
            const first = await page.innerText("#explorer-step");
            await page.click("#explorer-next");
            await expectStep(page, 2);
            assert.notEqual(await page.innerText("#explorer-step"), first);
            await page.click("#explorer-back");
            assert.equal(await page.innerText("#explorer-step"), first);

            const steps = await page.locator(`#${run} tbody tr`).count();
            // Clicked from inside the page, which is several times faster than the mouse.
            const seen = await page.evaluate((steps) => {
                return Array.from({ length: steps - 1 }, () => {
                    document.getElementById("explorer-next")?.click();
                    const state = document.getElementById("explorer-state")?.textContent;
                    return { state, hasRule: document.querySelector("#explorer-step .explorer-note a") !== null };
                });
            }, steps);
            await expectStep(page, steps);
            assert.ok(new Set(seen.map(({ state }) => state)).size > 2, "the cluster does not change");
            assert.ok(seen.some(({ hasRule }) => hasRule), "no step links to a rule");
        });
    }

    await reader("steps by keyboard from disk, without turning the page", async (page) => {
        await page.goto(pathToFileURL(path.join(BOOK, PAGE)).href);
        await page.press("#explorer-next", "Enter");
        await expectStep(page, 2);
        await page.keyboard.press("ArrowRight");
        await expectStep(page, 3);
        await page.keyboard.press("ArrowLeft");
        await expectStep(page, 2);
        assert.ok(new URL(page.url()).pathname.endsWith(PAGE));
    });

    const midway = async (/** @type {Page} */ page) => {
        await page.goto(site.url(`${PAGE}#stock-out/7`));
        await expectStep(page, 7);
        assert.ok(await page.isChecked("input[name=explorer-run][value=stock-out]"));
        await page.click("#explorer-next-note");
        await narrow(page);
        assert.deepEqual([...(await accessibility(page, "dark", undefined, false)), ...(await sidewaysScroll(page))], []);
    };
    await reader("follows a link to a step, and can read it on a dark phone", midway, { colorScheme: "dark" });

    const withoutScripts = async (/** @type {Page} */ page) => {
        await page.goto(site.url(PAGE));
        assert.ok(!(await page.isVisible("#explorer-next")));
        for (const run of RUNS) {
            if ((await page.getAttribute(`#${run}`, "open")) === null) {
                await page.press(`#${run} > summary`, "Enter");
            }
            assert.ok((await page.locator(`#${run} tbody tr:visible`).count()) > 2, run);
        }
    };
    await reader("gets a table of each run with scripts off", withoutScripts, { javaScriptEnabled: false });
});
