// Everything that is checked on every page. Each fault is a line that starts with its kind.
"use strict";

const fs = require("node:fs");
const zlib = require("node:zlib");
const axe = require("axe-core");
const { NARROW, watchForErrors } = require("./site.js");

/** @typedef {import("./site.js").Page} Page */
/** @typedef {import("./site.js").Site} Site */

const WEIGHT_LIMIT = 300 * 1024;

/** Axe is most of the run's time, so the second look repeats only the rules that it can change. */
const RULES_OF_COLOUR_AND_WIDTH = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"];

/**
 * Visits a page: light and wide, then dark and narrow.
 * @param {Site} site
 * @param {Page} page
 * @param {string} name
 * @param {{ skipAxe?: boolean, withSidebar?: boolean }} [options]
 * @returns {Promise<{ faults: string[], weight: number, hasDiagram: boolean }>}
 */
async function inspect(site, page, name, { skipAxe = false, withSidebar = false } = {}) {
    const faults = watchForErrors(page);
    /** @type {Set<string>} */
    const requests = new Set();
    page.on("request", (request) => requests.add(request.url()));
    /**
     * @param {string} view
     * @param {string[]} [rules]
     */
    const runAxe = (view, rules) => (skipAxe ? [] : accessibility(page, view, rules, withSidebar));

    await page.goto(site.url(name));
    await page.addStyleTag({ content: "* { transition: none !important }" });
    const hasDiagram = await page.evaluate(() => document.querySelector("pre.mermaid") !== null);
    faults.push(...(await diagrams(page, "light", requests)), ...(await runAxe("light")));
    faults.push(...(await listings(page)), ...(await deadLinks(site, page)));

    await page.emulateMedia({ colorScheme: "dark" });
    await narrow(page);
    faults.push(...(await diagrams(page, "dark", requests)), ...(await sidewaysScroll(page)));
    faults.push(...(await runAxe("dark and narrow", RULES_OF_COLOUR_AND_WIDTH)));

    const urls = [...requests].map((url) => new URL(url));
    const weight = weigh(site, urls);
    if (weight >= WEIGHT_LIMIT && !hasDiagram) {
        faults.push(`weight: ${Math.round(weight / 1024)} KiB compressed`);
    }
    faults.push(...urls.flatMap((url) => needless(site, url, hasDiagram)));
    return { faults, weight, hasDiagram };
}

/**
 * Waits until the page's observers have seen the last change.
 * @param {Page} page
 */
async function settle(page) {
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

/**
 * Shows the page as a phone does, which starts with the sidebar closed.
 * @param {Page} page
 */
async function narrow(page) {
    await page.evaluate(() => {
        if (document.querySelector("#mdbook-sidebar-toggle-anchor:checked")) {
            document.getElementById("mdbook-sidebar-toggle")?.click();
        }
    });
    await page.setViewportSize(NARROW);
    await settle(page);
}

/**
 * @param {Page} page
 * @param {"light" | "dark"} theme
 * @param {Set<string>} requests
 */
async function diagrams(page, theme, requests) {
    if ([...requests].some((url) => url.endsWith("/mermaid.min.js"))) {
        await page.waitForFunction((name) => !document.querySelector(`pre.mermaid:not([data-theme=${name}])`), theme);
        await settle(page);
    }
    return page.evaluate(
        (theme) =>
            Array.from(document.querySelectorAll("pre.mermaid, code.language-mermaid")).flatMap((diagram, index) => {
                // Mermaid answers a syntax error with a picture too.
                if (!diagram.querySelector('svg[aria-roledescription]:not([aria-roledescription="error"])')) {
                    return [`diagram: number ${index + 1} is not drawn in the ${theme} theme`];
                }
                // It reads a label such as "1. Refresh" as a list, and draws this in its place.
                const isGarbled = diagram.textContent?.includes("Unsupported markdown");
                return isGarbled ? [`diagram: number ${index + 1} has a label that Mermaid takes for Markdown`] : [];
            }),
        theme,
    );
}

/**
 * @param {Page} page
 * @param {string} view
 * @param {string[] | undefined} rules
 * @param {boolean} withSidebar
 */
async function accessibility(page, view, rules, withSidebar) {
    if (!(await page.evaluate(() => "axe" in window))) {
        await page.evaluate(fs.readFileSync(require.resolve("axe-core/axe.min.js"), "utf8"));
    }
    /** @type {axe.RunOptions} */
    const options = { resultTypes: ["violations"], preload: false, runOnly: rules };
    const exclude = withSidebar ? [] : ["#mdbook-sidebar"];
    const violations = await page.evaluate(
        async ({ exclude, options }) => (await axe.run({ exclude }, options)).violations,
        { exclude, options },
    );
    return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .map(({ id, nodes }) => `axe, ${view}: ${id} (${nodes.length}) ${nodes[0].html} ${nodes[0].failureSummary}`);
}

/**
 * mdBook's frame hides or scrolls what overflows, so the window alone would never tell.
 * Only a listing may scroll.
 * @param {Page} page
 */
function sidewaysScroll(page) {
    const boxes = "html, body, #mdbook-body-container, #mdbook-content, main, .table-wrapper, pre.mermaid";
    return page.$$eval(boxes, (all) =>
        all
            .filter((box) => box.checkVisibility() && box.scrollWidth > box.clientWidth + 1)
            .map((box) => {
                const name = box.id || box.className || box.localName;
                return `sideways: ${name} needs ${box.scrollWidth} px of ${box.clientWidth}`;
            }),
    );
}

/** @param {Page} page */
function listings(page) {
    return page.evaluate(() =>
        Array.from(document.querySelectorAll("#mdbook-content pre > code[class*=language-]")).flatMap((code) => {
            const isSource = code.matches(".language-rust, .language-go, .language-proto, .language-yaml");
            const source = code.parentElement?.previousElementSibling?.querySelector(".listing-source > a[href]");
            const faults = [
                isSource && !source?.textContent && "no file name or source link",
                !code.parentElement?.querySelector(".clip-button") && "no copy button",
                code.closest(".playground") && "a playground button",
            ];
            return faults.filter(Boolean).map((fault) => `listing: ${fault}: ${code.textContent?.slice(0, 60)}`);
        }),
    );
}

/**
 * `book --check` reads the Markdown. This also sees links to the API, and those that scripts add.
 * @param {Site} site
 * @param {Page} page
 */
async function deadLinks(site, page) {
    const links = await page.evaluate(() => Array.from(document.links, (link) => link.href));
    return [...new Set(links)]
        .map((link) => new URL(link))
        .filter((url) => url.origin === site.root.origin && !site.fileAt(url.pathname))
        .map((url) => `link: ${url.pathname} does not exist`);
}

/**
 * @param {Site} site
 * @param {URL} url
 * @param {boolean} hasDiagram
 */
function needless(site, url, hasDiagram) {
    if (url.origin !== site.root.origin && url.protocol !== "data:") {
        return [`other host: ${url}`];
    }
    const isEarly = url.pathname.endsWith("/searchindex.js") || (url.pathname.endsWith("/mermaid.min.js") && !hasDiagram);
    return isEarly ? [`needless: ${url.pathname}`] : [];
}

/** @type {Map<string, number>} */
const compressedSizes = new Map();

/**
 * The gzipped size of all that a page loaded.
 * @param {Site} site
 * @param {URL[]} urls
 */
function weigh(site, urls) {
    let total = 0;
    for (const file of urls.flatMap((url) => site.fileAt(url.pathname) ?? [])) {
        const size = compressedSizes.get(file) ?? zlib.gzipSync(fs.readFileSync(file)).length;
        compressedSizes.set(file, size);
        total += size;
    }
    return total;
}

module.exports = { accessibility, inspect, narrow, sidewaysScroll };
