// Steps through the loop explorer.
"use strict";

const assert = require("node:assert/strict");
const path = require("node:path");
const { test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { accessibility, narrow, sidewaysScroll } = require("./support/inspect.js");
const { BOOK, openSite, readers, search } = require("./support/site.js");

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

/** @typedef {Record<string, Record<string, string>>} Panel The state of each thing, by its part and name. */

/**
 * Asserts that a panel shows what a call and its answer say.
 * @param {string} call
 * @param {Panel} before The panel of the step before.
 * @param {Panel} panel
 */
function expectAgreement(call, before, { target, instance }) {
    const [, method, request, answer] = call.match(/^(\w+)\((.*?)\) → (.*?)(?: \(\d+\stimes\))?$/) ?? [];
    const [group, ...rest] = request.split(", ");
    const listed = answer === "none" ? [] : answer.split(", ");
    const isLeaving = (/** @type {string} */ id) => [undefined, "deleting", "gone"].includes(instance[id]);
    if (/^NodeGroup(Increase|DecreaseTarget)Size$/.test(method)) {
        assert.equal(Number(target[group]), Number(before.target[group]) + Number(rest[0]));
    } else if (method === "NodeGroupDeleteNodes") {
        assert.equal(Number(target[group]), Number(before.target[group]) - rest.length);
        assert.ok(rest.every(isLeaving));
    } else if (method === "NodeGroupTargetSize") {
        assert.equal(target[group], answer);
    } else if (method === "NodeGroupNodes") {
        listed.forEach((entry) => assert.equal(instance[entry.split(" ")[0]], entry.split(" ")[1]));
    } else if (answer === "no group" || answer.startsWith("NotFound")) {
        assert.equal(instance[request] ?? "gone", "gone");
    } else if (method === "NodeGroupForNode" || method === "CheckDrift") {
        assert.notEqual(instance[request] ?? "gone", "gone");
    } else if (method === "Create") {
        assert.equal(instance[answer], "creating");
    } else if (method === "Delete") {
        assert.ok(isLeaving(request));
    } else if (method === "List") {
        assert.deepEqual(Object.keys(instance).filter((id) => instance[id] !== "gone"), listed);
    } else {
        // A call that is new to the recordings must be given a branch above, or a place here.
        assert.match(method, /^(Refresh|NodeGroups|.*Options|.*NodeInfo|.*GPU.*|Handshake|GetCatalog|ValidateClass)$/);
    }
}

test("in the explorer, a reader", async (t) => {
    const site = await openSite();
    t.after(site.close);
    const reader = readers(t, site);

    for (const run of RUNS) {
        await reader(`steps through ${run} by mouse, and each panel agrees with its call`, async (page) => {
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
                    const texts = (/** @type {Iterable<Element>} */ all) => Array.from(all, (it) => it.textContent);
                    const calls = texts(document.querySelectorAll("#explorer-step .line:has(code)"));
                    const factsIn = (/** @type {Element} */ part) =>
                        Array.from(part.querySelectorAll("dd:has(code)"), (fact) => texts(fact.children));
                    const parts = Array.from(document.querySelectorAll("#explorer-state > div"), (part) => [
                        part.getAttribute("data-part"),
                        Object.fromEntries(factsIn(part)),
                    ]);
                    const panel = Object.fromEntries(parts);
                    return { state, calls, panel, hasRule: document.querySelector("#explorer-step .explorer-note a") !== null };
                });
            }, steps);
            await expectStep(page, steps);
            assert.ok(new Set(seen.map(({ state }) => state)).size > 2, "the cluster does not change");
            assert.ok(seen.some(({ hasRule }) => hasRule), "no step links to a rule");
            assert.ok(seen.some(({ calls }) => calls.length > 0), "no step shows a call");
            seen.forEach(({ calls, panel }, index) => {
                for (const call of calls) {
                    const agrees = () => expectAgreement(call, seen[index - 1]?.panel, panel);
                    assert.doesNotThrow(agrees, `step ${index + 2}: ${call} beside ${JSON.stringify(panel)}`);
                }
            });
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

    await reader("keeps the step and the arrow keys through a reload, Back and a search", async (page) => {
        let step = 7;
        await page.goto(site.url(`${PAGE}#stock-out/${step}`));
        const interruptions = [
            () => page.reload(),
            () => page.goto(site.url("download.html")).then(() => page.goBack()),
            () => search(page, "Refresh").then(() => page.keyboard.press("Escape")),
        ];
        for (const interrupt of interruptions) {
            await interrupt();
            assert.equal(new URL(page.url()).hash, `#stock-out/${step}`);
            await page.keyboard.press("ArrowRight");
            await expectStep(page, ++step);
        }
    });

    const midway = async (/** @type {Page} */ page) => {
        await page.goto(site.url(`${PAGE}#stock-out/7`));
        await expectStep(page, 7);
        assert.ok(await page.isChecked("input[name=explorer-run][value=stock-out]"));
        await page.click("#explorer-next-note");
        await page.click("#scale-down > summary");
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
