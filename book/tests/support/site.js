// A folder served on loopback under a sub-path, and a browser to read it with.
"use strict";

const assert = require("node:assert/strict");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");
const { chromium } = require("playwright-core");

const BOOK = path.join(__dirname, "../../../target/book");
const SUB_PATH = "/some/sub-path/";
const WIDE = { width: 1280, height: 800 };
const NARROW = { width: 375, height: 700 };
/** Only a broken page waits this long. */
const PATIENCE_MS = 60_000;

/** @type {Record<string, string>} */
const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml" };

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {Awaited<ReturnType<typeof openSite>>} Site */

/** @param {string} folder */
async function serve(folder) {
    /**
     * The file that a path on the server stands for, if there is one.
     * @param {string} pathname
     */
    function fileAt(pathname) {
        const name = decodeURIComponent(pathname.slice(SUB_PATH.length));
        const file = path.join(folder, name, pathname.endsWith("/") ? "index.html" : "");
        const isInside = pathname.startsWith(SUB_PATH) && file.startsWith(folder + path.sep);
        return isInside && fs.existsSync(file) && fs.statSync(file).isFile() ? file : undefined;
    }

    const server = http.createServer((request, response) => {
        // A tab that waits for its next test asks for this by itself, and the answer may reach that test.
        if (request.url === "/favicon.ico") {
            response.writeHead(204).end();
            return;
        }
        const file = fileAt(new URL(request.url ?? "", "http://127.0.0.1").pathname);
        const sent = file ?? path.join(folder, "404.html");
        response.writeHead(file ? 200 : 404, {
            "content-type": TYPES[path.extname(sent)] ?? "application/octet-stream",
        });
        response.end(fs.readFileSync(sent));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
    return {
        root: new URL(`http://127.0.0.1:${port}${SUB_PATH}`),
        fileAt,
        close() {
            server.close();
            server.closeAllConnections();
        },
    };
}

async function openSite(folder = BOOK) {
    const browser = await chromium.launch({
        executablePath: process.env.CHROMIUM,
        args: [
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-gpu",
            "--no-proxy-server",
            // A request to any other host is recorded, and goes nowhere.
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ],
    });
    const server = await serve(folder);
    const url = (/** @type {string} */ name) => new URL(name, server.root).href;

    /**
     * A tab with nothing cached or stored.
     * @param {import("playwright-core").BrowserContextOptions} [options]
     */
    async function newPage(options) {
        const page = await browser.newPage({ viewport: WIDE, colorScheme: "light", ...options });
        page.setDefaultTimeout(PATIENCE_MS);
        return page;
    }

    /** @type {Page[]} */
    const idleTabs = [];
    return {
        root: server.root,
        fileAt: server.fileAt,
        url,
        newPage,
        /**
         * Lends a wide, light tab. It has been used before, since a new one costs more than a visit.
         * @template T
         * @param {(page: Page) => Promise<T>} visit
         */
        async withTab(visit) {
            const page = idleTabs.pop() ?? (await newPage());
            const result = await visit(page);
            page.removeAllListeners();
            await page.goto(url("favicon.svg"));
            await page.evaluate(() => localStorage.clear());
            await page.setViewportSize(WIDE);
            await page.emulateMedia({ colorScheme: "light" });
            idleTabs.push(page);
            return result;
        },
        async close() {
            server.close();
            await browser.close();
        },
    };
}

/**
 * The names of the HTML files in a folder of the site, at any depth.
 * @param {string} [folder]
 * @returns {string[]}
 */
function htmlFiles(folder = "") {
    return fs.readdirSync(path.join(BOOK, folder), { withFileTypes: true }).flatMap((entry) => {
        const name = path.posix.join(folder, entry.name);
        return entry.isDirectory() ? htmlFiles(name) : [name].filter((file) => file.endsWith(".html"));
    });
}

/**
 * Every page of the book, and one of its sources if it holds them, since those are all alike.
 * toc.html is no page, but the sidebar of a reader without scripts. print.html has a test of its own.
 */
function bookPages() {
    const isPage = (/** @type {string} */ name) => !/^(api\/|toc\.html|print\.html)/.test(name) && !isRedirect(name);
    const files = htmlFiles().filter(isPage);
    const sample = files.find((name) => name.startsWith("source/") && name.endsWith(".rs.html"));
    return files.filter((name) => !name.startsWith("source/") || name === sample);
}

/** @param {string} name */
function read(name) {
    return fs.readFileSync(path.join(BOOK, name), "utf8");
}

/** @param {string} name */
function isRedirect(name) {
    return read(name).includes('<a id="moved"');
}

/** @param {string} markup */
function firstPageWith(markup) {
    const name = bookPages().find((name) => read(name).includes(markup));
    assert.ok(name, `no page has ${markup}`);
    return name;
}

/**
 * Puts words in the search box as a mouse would paste them, without a key, and waits for the results.
 * @param {Page} page
 * @param {string} words
 */
async function search(page, words) {
    await page.click("#mdbook-search-toggle");
    await page.fill("#mdbook-searchbar", words);
    await page.waitForSelector("#mdbook-searchresults a");
}

/**
 * Collects the errors of a page's scripts and requests, from now on.
 * @param {Page} page
 */
function watchForErrors(page) {
    /** @type {string[]} */
    const errors = [];
    page.on("pageerror", (error) => errors.push(`console: ${error.message}`));
    page.on("console", (message) => {
        // A block in a language that the highlighter lacks is only a warning to it.
        if (message.type() === "error" || message.text().includes("Could not find the language")) {
            errors.push(`console: ${message.text()}`);
        }
    });
    page.on("requestfailed", (request) => {
        // Leaving a page aborts what it was still loading.
        if (request.failure()?.errorText !== "net::ERR_ABORTED") {
            errors.push(`request: ${request.url()} failed`);
        }
    });
    page.on("response", (response) => {
        if (response.status() >= 400) {
            errors.push(`request: ${response.url()} got ${response.status()}`);
        }
    });
    return errors;
}

/**
 * Returns a function that runs a subtest in a tab, which must see no error. Options get it a new tab.
 * @param {import("node:test").TestContext} parent
 * @param {Site} site
 */
function readers(parent, site) {
    /**
     * @param {string} name
     * @param {(page: Page) => Promise<void>} steps
     * @param {import("playwright-core").BrowserContextOptions} [options]
     */
    return (name, steps, options) =>
        parent.test(name, async (t) => {
            const visit = async (/** @type {Page} */ page) => {
                const errors = watchForErrors(page);
                await steps(page);
                assert.deepEqual(errors, []);
            };
            if (!options) {
                return site.withTab(visit);
            }
            const page = await site.newPage(options);
            t.after(() => page.close());
            return visit(page);
        });
}

module.exports = { BOOK, NARROW, bookPages, firstPageWith, isRedirect, openSite, read, readers, search, serve, watchForErrors };
