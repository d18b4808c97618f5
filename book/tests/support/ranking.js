// The site's search without a browser, which would take far longer over many queries.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");
const { BOOK } = require("./site.js");

/**
 * A query, and the pages that would answer it. With a fragment, only that section would.
 * @typedef {{ query: string, pages: string[] }} Case
 */

const THEME = path.join(__dirname, "../../theme/search");
const FILES = [
    path.join(BOOK, "elasticlunr.min.js"),
    path.join(BOOK, "searchindex.js"),
    path.join(THEME, "terms.js"),
    path.join(THEME, "ranking.js"),
];

const scripts = FILES.map((file) => fs.readFileSync(file, "utf8")).join(";\n");
/** @type {{ sections: SearchSection[], rank: ReturnType<typeof searchRanking.over> }} */
const { sections, rank } = vm.runInThisContext(
    `globalThis.window = globalThis; ${scripts}; ({ sections: searchSections, rank: searchRanking.over(searchSections) })`,
);

/** @param {SearchSection} section */
function addressesOf(section) {
    const page = section.page.replace(/\.html$/, "");
    return [page, `${page}#${section.id}`];
}

const addresses = new Set(sections.flatMap(addressesOf));

/**
 * The place of the first right result, counted from 1.
 * @param {Case} wanted
 */
function placeOf({ query, pages }) {
    for (const page of pages) {
        assert.ok(addresses.has(page), `the book has no ${page}; correct it in book/tests/queries`);
    }
    const index = rank(query).findIndex(({ section }) => addressesOf(section).some((it) => pages.includes(it)));
    return index < 0 ? Infinity : index + 1;
}

module.exports = { placeOf, rank, sections };
