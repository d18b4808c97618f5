// Adjusts mdBook's controls: two themes in place of five, everything in reach of a keyboard,
// and a copy button that leaves out a transcript's prompts and output.
(() => {
    "use strict";

    const LONG_NAME = /\S{20}/;
    /** A command in a transcript, with the lines that continue it. */
    const COMMAND = /^\$ ((?:.*\\\n)*.*)/gm;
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

    /** Lets the arrow keys scroll a wide listing or diagram, where they would turn the page. */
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
        for (const block of document.querySelectorAll("pre > code, pre.mermaid")) {
            observer.observe(block);
            block.addEventListener("keydown", (event) => {
                const isSideways = event instanceof KeyboardEvent && ["ArrowLeft", "ArrowRight"].includes(event.key);
                if (isSideways && event.target === block) {
                    event.stopPropagation();
                }
            });
        }
    }

    /** A browser would end a line with the dashes of `--flag`, and never break a long name. */
    function classifyCode() {
        for (const code of document.querySelectorAll("main :not(pre) > code")) {
            code.classList.toggle("flag", FLAG.test(code.textContent ?? ""));
            code.classList.toggle("long", LONG_NAME.test(code.textContent ?? ""));
        }
    }

    /** @param {Element} block */
    function commandsIn(block) {
        const transcript = block.querySelector("code.language-console")?.textContent ?? "";
        return Array.from(transcript.matchAll(COMMAND), ([, command]) => command).join("\n");
    }

    /** mdBook's copy button asks this global function for its text. */
    function copyCommandsOnly() {
        const wholeText = playground_text;
        playground_text = (block, hidden) => commandsIn(block) || wholeText(block, hidden);
        for (const block of [...document.querySelectorAll("pre")].filter(commandsIn)) {
            for (const attribute of ["title", "aria-label"]) {
                block.querySelector(".clip-button")?.setAttribute(attribute, "Copy the command");
            }
        }
    }

    function openEverythingForPrinting() {
        addEventListener("beforeprint", () => {
            const closed = document.querySelectorAll("details:not([open])");
            closed.forEach((details) => details.setAttribute("open", ""));
            const close = () => closed.forEach((details) => details.removeAttribute("open"));
            addEventListener("afterprint", close, { once: true });
        });
    }

    offerTwoThemes();
    makeSidebarToggleAButton();
    classifyCode();
    makeWideBlocksScrollable();
    copyCommandsOnly();
    openEverythingForPrinting();
})();
