// Runs the search box of mdBook's page, and highlights the passage that a result leads to.
(() => {
    "use strict";

    const MOST_RESULTS = 20;
    const TEASER_WORDS = 40;
    /** How many words a teaser shows before its first match. */
    const TEASER_LEAD = 8;
    const HEADINGS = "h1, h2, h3, h4, h5, h6";
    const PASSAGES = "p, li, tr, dd, pre:not(.mermaid)";

    const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(`mdbook-${id}`));
    const box = /** @type {HTMLInputElement} */ (part("searchbar"));
    const [panel, toggle, list] = ["search-wrapper", "search-toggle", "searchresults"].map(part);
    const isOpen = () => !panel.classList.contains("hidden");

    /** @type {ReturnType<typeof searchRanking.over> | undefined} */
    let rank;
    /** @type {HTMLScriptElement | undefined} */
    let index;
    /** @type {Element | null} */
    let focusedBefore = null;

    function loadIndex() {
        index = document.createElement("script");
        index.src = `${path_to_root}searchindex.js`;
        index.addEventListener("load", () => {
            rank = searchRanking.over(searchSections);
            part("searchbar-outer").classList.remove("searching");
            showResults();
        });
        index.addEventListener("error", () => {
            index = undefined;
            part("searchbar-outer").classList.remove("searching");
            showStatus("The search index did not load. Close the search and open it to try again.");
        });
        part("searchbar-outer").classList.add("searching");
        document.head.append(index);
    }

    /** @param {boolean} open */
    function setOpen(open) {
        if (open && !isOpen()) {
            focusedBefore = document.activeElement;
        }
        if (!open && isOpen() && focusedBefore instanceof HTMLElement) {
            focusedBefore.focus({ preventScroll: true });
        }
        panel.classList.toggle("hidden", !open);
        toggle.setAttribute("aria-expanded", String(open));
        if (open) {
            scrollTo(0, 0);
            box.focus();
            box.select();
        }
        if (open && !index) {
            loadIndex();
        }
    }

    /** Keeps the query in the address, so that Back returns to the results. The fragment stays. */
    function remember() {
        const url = new URL(location.href);
        const query = isOpen() ? box.value.trim() : "";
        url.search = query && `search=${encodeURIComponent(query)}`;
        history.replaceState(null, "", url);
    }

    /** @param {string} status */
    function showStatus(status) {
        part("searchresults-header").textContent = status;
        part("searchresults-outer").classList.toggle("hidden", !status);
    }

    function showResults() {
        if (!rank) {
            return;
        }
        const query = box.value.trim();
        const results = rank(query).slice(0, MOST_RESULTS);
        list.replaceChildren(...results.map(drawResult));
        showStatus(query && `${results.length > 0 ? "Best matches" : "No matches"} for '${query}'`);
    }

    /** @param {{ section: SearchSection, passage: string, terms: Set<string> }} result */
    function drawResult({ section, passage, terms }) {
        const matches = [...new Set(searchTerms.spellings(passage, terms))];
        const link = document.createElement("a");
        const highlight = matches.length > 0 ? `?highlight=${encodeURIComponent(matches.join(" "))}` : "";
        link.href = `${path_to_root}${section.page}${highlight}#${section.id}`;
        link.textContent = [...new Set([section.title, section.heading])].join(" » ");

        const words = passage.replaceAll("`", "").trim().split(/\s+/);
        const first = words.findIndex((word) => word.includes(matches[0]));
        const start = Math.max(0, Math.min(first - TEASER_LEAD, words.length - TEASER_WORDS));
        const shown = words.slice(start, start + TEASER_WORDS).join(" ");
        const teaser = document.createElement("span");
        teaser.className = "teaser";
        teaser.textContent = `${start > 0 ? "… " : ""}${shown}${start + TEASER_WORDS < words.length ? " …" : ""}`;
        mark(teaser, matches, "em");

        const item = document.createElement("li");
        item.append(link, teaser);
        return item;
    }

    /**
     * Matches any of these words, and never a part of a longer one.
     * @param {string[]} words
     */
    function patternOf(words) {
        const plain = words.map((word) => word.replace(/[^\p{L}\p{N}'’]/gu, "")).filter(Boolean);
        return new RegExp(`(?<![\\p{L}\\p{N}])(?:${plain.join("|") || "(?!)"})(?![\\p{L}\\p{N}])`, "gu");
    }

    /**
     * @param {Element} block
     * @param {string[]} words
     * @param {string} element
     */
    function mark(block, words, element) {
        new Mark(block).markRegExp(patternOf(words), { element });
    }

    /**
     * The paragraphs, rows and listings from the heading that the address names to the next one.
     * @returns {Element[]}
     */
    function passagesOfSection() {
        const blocks = [...document.querySelectorAll(`main :is(${HEADINGS}, ${PASSAGES})`)];
        const id = decodeURIComponent(location.hash.slice(1));
        const after = blocks.slice(id ? blocks.findIndex((block) => block.id === id) + 1 : 1);
        const end = after.findIndex((block) => block.matches(HEADINGS));
        return end < 0 ? after : after.slice(0, end);
    }

    /**
     * Marks the words in the one passage that has most of them, which may be far down a table.
     * @param {string[]} words
     */
    function highlight(words) {
        const pattern = patternOf(words);
        const textOf = (/** @type {Element} */ block) => Array.from(block.childNodes, (node) => node.textContent).join(" ");
        const score = (/** @type {Element} */ block) => new Set(textOf(block).match(pattern)).size;
        const [best] = passagesOfSection().sort((a, b) => score(b) - score(a));
        if (!best) {
            return;
        }
        mark(best, words, "mark");
        best.closest("details")?.setAttribute("open", "");
        if (best.getBoundingClientRect().bottom > innerHeight) {
            best.scrollIntoView({ block: "center" });
        }
    }

    /** @param {KeyboardEvent} event */
    function onKey(event) {
        if (event.altKey || event.ctrlKey || event.metaKey || event.isComposing) {
            return;
        }
        const stops = [box, ...list.querySelectorAll("a")];
        const position = stops.findIndex((stop) => stop === event.target);
        if (event.key === "Escape") {
            new Mark(part("content")).unmark();
            setOpen(false);
            remember();
        } else if (["s", "/"].includes(event.key) && event.target !== box) {
            event.preventDefault();
            setOpen(true);
        } else if (["ArrowDown", "ArrowUp"].includes(event.key) && position >= 0) {
            event.preventDefault();
            stops[position + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
        }
    }

    part("searchresults-header").setAttribute("role", "status");
    box.setAttribute("aria-label", "Search this book");
    box.setAttribute("aria-describedby", "mdbook-searchresults-header");
    box.placeholder = "Search for a name, a question or a log line";
    box.addEventListener("input", () => {
        showResults();
        remember();
    });
    box.form?.addEventListener("submit", (event) => {
        event.preventDefault();
        list.querySelector("a")?.click();
    });
    toggle.addEventListener("click", () => {
        setOpen(!isOpen());
        remember();
    });
    document.addEventListener("keydown", onKey);

    // A frame later, the browser and the page's other scripts have done their own scrolling.
    addEventListener("load", () =>
        requestAnimationFrame(() => {
            const parameters = new URLSearchParams(location.search);
            const [query, words] = [parameters.get("search"), parameters.get("highlight")];
            if (query) {
                box.value = query;
                setOpen(true);
            } else if (words) {
                highlight(words.split(" "));
            }
        }),
    );
})();
