// Visits every page of the book, and one of each kind of the API's.
"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { inspect } = require("./support/inspect.js");
const { bookPages, openSite } = require("./support/site.js");

const API_PAGES = ["index.html", "trait.Machines.html"].map((name) => `api/scalewright/${name}`);

test("no page has a fault", { concurrency: 2 }, async (t) => {
    const site = await openSite();
    t.after(site.close);
    const wanted = process.env.PAGES ?? "";
    const pages = [...bookPages(), ...API_PAGES].filter((name) => name.startsWith(wanted));
    assert.ok(pages.length > 0, "there is no page to visit");

    let heaviest = { name: "", weight: 0 };
    const visits = pages.map((name) =>
        t.test(name, async () => {
            // Rustdoc's markup is not ours to mend, and the sidebar is the same on every page.
            const options = { skipAxe: API_PAGES.includes(name), withSidebar: name === "index.html" };
            const { faults, weight, hasDiagram } = await site.withTab((tab) => inspect(site, tab, name, options));
            if (!hasDiagram && weight > heaviest.weight) {
                heaviest = { name, weight };
            }
            assert.ok(faults.length === 0, faults.join("\n"));
        }),
    );
    await Promise.all(visits);
    t.diagnostic(`The heaviest page without a diagram is ${heaviest.name}: ${Math.round(heaviest.weight / 1024)} KiB.`);
});
