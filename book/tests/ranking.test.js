// Whether a search puts the right section among its first three results.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const { placeOf, rank, sections } = require("./support/ranking.js");

/** @typedef {import("./support/ranking.js").Case} Case */

/** The share of each kind that must be found. It leaves room for pages to be reworded. */
const FLOORS = { names: 0.8, lines: 0.9, questions: 0.6 };

/**
 * @param {import("node:test").TestContext} t
 * @param {Case[]} cases
 * @param {number} floor
 */
function expectFound(t, cases, floor) {
    const places = cases.map(placeOf);
    const within = (/** @type {number} */ last) => places.filter((place) => place <= last).length;
    t.diagnostic(`of ${cases.length}, ${within(1)} come first and ${within(3)} in the first three`);
    const missed = cases.flatMap(({ query }, index) => (places[index] > 3 ? [`${places[index]}: ${query}`] : []));
    assert.ok(cases.length > 0 && within(3) >= floor * cases.length, `missed:\n${missed.join("\n")}`);
}

const folder = path.join(__dirname, "queries");
for (const file of fs.readdirSync(folder)) {
    const queries = JSON.parse(fs.readFileSync(path.join(folder, file), "utf8"));
    for (const [kind, floor] of Object.entries(FLOORS)) {
        test(`search finds the ${kind} of ${file}`, (t) => expectFound(t, queries[kind], floor));
    }
}

test("search finds each message of the troubleshooting page with other names and numbers in it", (t) => {
    const page = "ship/troubleshooting";
    const cases = sections
        .filter((section) => section.page === `${page}.html`)
        .flatMap(({ id, passages }) =>
            passages.flatMap((passage) => {
                const message = passage.match(/^`([^`]+)`$/)?.[1].replace(/\bweb\b/g, '"pool-b7"').replace(/\b\d+\b/g, "17");
                const query = `W0312 09:41:07.118204       1 run.go:512] ${message} (attempt 4)`;
                return message ? [{ query, pages: [`${page}#${id}`] }] : [];
            }),
        );
    expectFound(t, cases, FLOORS.lines);
});

test("search finds nothing for a query without a word of the book", () => {
    for (const query of ["", "  ", "([*\\", "qzxqzx", "to the"]) {
        assert.deepEqual(rank(query), [], query);
    }
});
