// Adjusts mdBook's controls: two themes in place of five, and everything in reach of a keyboard.
(() => {
    "use strict";

    const SENTENCE_LENGTH = 40;
    /** One that is short enough for a line of a phone. */
    const FLAG = /^-\S{1,28}$/;

    function offerTwoThemes() {
        // mdBook's script needs the entry of the theme that is in use.
        for (const name of ["rust", "coal", "ayu"]) {
            document.querySelector(`#mdbook-theme-${name}:not(.theme-selected)`)?.parentElement?.remove();
        }
        document.getElementById("mdbook-theme-navy")?.replaceChildren("Dark");
    }

    /** The toggle is the label of a hidden checkbox, so it takes no focus by itself. */
    function makeSidebarToggleAButton() {
        const toggle = document.getElementById("mdbook-sidebar-toggle");
        toggle?.setAttribute("role", "button");
        toggle?.setAttribute("tabindex", "0");
        toggle?.addEventListener("keydown", (event) => {
            if (event.key === "Enter" || event.key === " ") {
                event.preventDefault();
                toggle.click();
            }
        });
    }

    /** Lets the arrow keys scroll a wide listing, table or diagram, where they would turn the page. */
    function makeWideBlocksScrollable() {
        const observer = new ResizeObserver((entries) => {
            for (const { target } of entries) {
                if (target.scrollWidth > target.clientWidth) {
                    target.setAttribute("tabindex", "0");
                } else {
                    target.removeAttribute("tabindex");
                }
            }
        });
        for (const block of document.querySelectorAll("pre > code, pre.mermaid, .table-wrapper")) {
            observer.observe(block);
            block.addEventListener("keydown", (event) => {
                const isSideways = event instanceof KeyboardEvent && ["ArrowLeft", "ArrowRight"].includes(event.key);
                if (isSideways && event.target === block) {
                    event.stopPropagation();
                }
            });
        }
    }

    /** The style sheet keeps these cells wide on a phone. */
    function markSentencesInTables() {
        for (const cell of document.querySelectorAll(".table-wrapper td")) {
            cell.classList.toggle("sentence", (cell.textContent ?? "").length > SENTENCE_LENGTH);
        }
    }

    /** A browser would end a line with the dashes of `--flag`. */
    function markFlags() {
        for (const code of document.querySelectorAll("main :not(pre) > code")) {
            code.classList.toggle("flag", FLAG.test(code.textContent ?? ""));
        }
    }

    document.getElementById("mdbook-searchbar")?.setAttribute("aria-label", "Search this book");
    offerTwoThemes();
    makeSidebarToggleAButton();
    markSentencesInTables();
    markFlags();
    makeWideBlocksScrollable();
})();
