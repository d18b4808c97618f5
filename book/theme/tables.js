// Shows a table that does not fit as one card for each row, so that no column is off the screen.
(() => {
    "use strict";

    const SENTENCE_LENGTH = 40;

    /** @param {HTMLTableElement} table */
    function describeCells(table) {
        const headings = Array.from(table.tHead?.rows[0].cells ?? [], (cell) => cell.textContent?.trim() ?? "");
        for (const cell of table.querySelectorAll("td")) {
            cell.dataset.heading = headings[cell.cellIndex];
            // The style sheet keeps these cells wide.
            cell.classList.toggle("sentence", (cell.textContent ?? "").length > SENTENCE_LENGTH);
        }
    }

    /** @param {Element[]} wrappers */
    function fit(wrappers) {
        wrappers.forEach((wrapper) => wrapper.classList.remove("cards"));
        const tooWide = wrappers.filter((wrapper) => wrapper.scrollWidth > wrapper.clientWidth);
        tooWide.forEach((wrapper) => wrapper.classList.add("cards"));
    }

    const wrappers = [...document.querySelectorAll("main .table-wrapper")];
    document.querySelectorAll("table").forEach(describeCells);
    // At once, so that the browser scrolls to a fragment after the tables have their height.
    fit(wrappers);

    const widths = new Map(wrappers.map((wrapper) => [wrapper, wrapper.clientWidth]));
    const observer = new ResizeObserver(() => {
        const resized = wrappers.filter((wrapper) => widths.get(wrapper) !== wrapper.clientWidth);
        resized.forEach((wrapper) => widths.set(wrapper, wrapper.clientWidth));
        // An observer may not resize what it observes.
        requestAnimationFrame(() => fit(resized));
    });
    wrappers.forEach((wrapper) => observer.observe(wrapper));
})();
