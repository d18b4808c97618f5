// Draws a page's diagrams in the reader's theme. Mermaid is large, so other pages never load it.
(() => {
    "use strict";

    const DARK_THEMES = ["ayu", "coal", "navy"];
    const SMALLEST_SCALE = 0.65;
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
        const theme = DARK_THEMES.some((name) => html.classList.contains(name)) ? "dark" : "light";
        if (theme === drawnTheme) {
            return;
        }
        drawnTheme = theme;
        for (const { element, source } of diagrams) {
            element.removeAttribute("data-processed");
            element.textContent = source;
        }
        try {
            mermaid.initialize({ startOnLoad: false, theme: "base", themeVariables: palette(theme === "dark") });
            await mermaid.run({ nodes: diagrams.map(({ element }) => element) });
        } finally {
            for (const { element } of diagrams) {
                keepLegible(element);
                element.setAttribute("data-theme", theme);
            }
        }
    }

    /**
     * The colours of colours.css. Mermaid computes shades from them, so it cannot take variables.
     * @param {boolean} darkMode
     */
    function palette(darkMode) {
        const [background, text, line, box, border, group, rule, note] = darkMode
            ? ["#14171f", "#d8dce5", "#a0a8b8", "#22324d", "#5f8fcb", "#1c202b", "#373f51", "#3a3522"]
            : ["#ffffff", "#1c2128", "#555e6b", "#e6effb", "#5b8ccb", "#f5f7f9", "#d5dae1", "#fff6d6"];
        return {
            darkMode,
            background,
            fontFamily: getComputedStyle(html).fontFamily,
            textColor: text,
            lineColor: line,
            primaryColor: box,
            primaryTextColor: text,
            primaryBorderColor: border,
            secondaryColor: group,
            tertiaryColor: group,
            tertiaryTextColor: text,
            tertiaryBorderColor: rule,
            edgeLabelBackground: background,
            noteBkgColor: note,
            noteTextColor: text,
            noteBorderColor: rule,
        };
    }

    /**
     * A diagram shrinks to fit, but only so far. After that it scrolls.
     * @param {Element} diagram
     */
    function keepLegible(diagram) {
        const picture = diagram.querySelector("svg");
        picture?.style.setProperty("min-width", `${picture.viewBox.baseVal.width * SMALLEST_SCALE}px`);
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
