// Draws a page's diagrams in the reader's theme. Mermaid is large, so other pages never load it.
(() => {
    "use strict";

    const DARK_THEMES = ["ayu", "coal", "navy"];
    const html = document.documentElement;
    const diagrams = Array.from(document.querySelectorAll("pre.mermaid"), (element) => ({
        element,
        source: element.textContent ?? "",
    }));
    if (diagrams.length === 0) {
        return;
    }

    /** @type {string | undefined} */
    let drawnTheme;
    let drawing = Promise.resolve();

    /** @returns {Promise<void>} */
    async function draw() {
        const theme = DARK_THEMES.some((name) => html.classList.contains(name)) ? "dark" : "default";
        if (theme === drawnTheme) {
            return;
        }
        drawnTheme = theme;
        for (const { element, source } of diagrams) {
            element.removeAttribute("data-processed");
            element.textContent = source;
        }
        mermaid.initialize({ startOnLoad: false, theme });
        await mermaid.run({ nodes: diagrams.map(({ element }) => element) });
    }

    /** Mermaid cannot draw one element twice at once, so each drawing waits for the last. */
    function queueDrawing() {
        drawing = drawing.then(draw).catch(console.error);
    }

    const script = document.createElement("script");
    script.src = `${path_to_root}mermaid.min.js`;
    script.addEventListener("load", () => {
        queueDrawing();
        new MutationObserver(queueDrawing).observe(html, { attributeFilter: ["class"] });
    });
    document.head.append(script);
})();
