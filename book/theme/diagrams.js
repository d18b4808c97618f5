// Draws a page's diagrams in the reader's theme. Mermaid is large, so other pages never load it.
(() => {
    "use strict";

    const DARK_THEMES = ["ayu", "coal", "navy"];
    /** A diagram that must shrink further than this to fit gets a button that enlarges it. */
    const LEGIBLE_SCALE = 0.7;
    /** Mermaid's own spacing makes a sequence of three participants twice as wide as a phone. */
    const SEQUENCE = { wrap: true, width: 120, actorMargin: 30, diagramMarginX: 8, mirrorActors: false };
    const html = document.documentElement;
    const diagrams = Array.from(document.querySelectorAll("pre.mermaid"), (element) => ({
        element: /** @type {HTMLElement} */ (element),
        source: element.textContent ?? "",
    }));
    if (diagrams.length === 0) {
        return;
    }

    /** @type {Set<string>} */
    const drawnThemes = new Set();

    /**
     * Adds each diagram's picture in one theme. The style sheet shows the right one.
     * @param {"light" | "dark"} theme
     */
    async function drawIn(theme) {
        if (drawnThemes.has(theme)) {
            return;
        }
        drawnThemes.add(theme);
        mermaid.initialize({
            startOnLoad: false,
            suppressErrorRendering: true,
            theme: "base",
            themeVariables: palette(theme === "dark"),
            sequence: SEQUENCE,
        });
        for (const [index, { element, source }] of diagrams.entries()) {
            try {
                const picture = document.createElement("div");
                picture.className = `in-${theme}`;
                const id = `diagram-${index}-${theme}`;
                picture.innerHTML = withOwnMarkers((await mermaid.render(id, source)).svg, id);
                element.replaceChildren(...element.children, picture);
            } catch (error) {
                console.error(error);
            }
        }
    }

    /**
     * Mermaid gives every picture's arrowheads the same IDs, and those of a hidden picture draw nothing.
     * @param {string} svg
     * @param {string} prefix
     */
    function withOwnMarkers(svg, prefix) {
        const markers = new Set(Array.from(svg.matchAll(/<marker [^>]*?\bid="([^"]+)"/g), ([, id]) => id));
        return svg.replace(/(?<=#| id=")[\w-]+/g, (id) => (markers.has(id) ? `${prefix}-${id}` : id));
    }

    /** Paper needs the light picture, and a browser that is about to print does not wait for one. */
    async function draw() {
        const theme = DARK_THEMES.some((name) => html.classList.contains(name)) ? "dark" : "light";
        await drawIn(theme);
        await drawIn("light");
        diagrams.forEach(({ element }) => element.setAttribute("data-theme", theme));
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
     * A diagram shrinks to fit, so that a phone shows all of it. Enlarged, it scrolls.
     * @param {HTMLElement} diagram
     */
    function offerToEnlarge(diagram) {
        const width = diagram.querySelector("svg")?.viewBox.baseVal.width ?? 0;
        const button = document.createElement("button");
        Object.assign(button, { type: "button", className: "enlarge", textContent: "Enlarge the diagram" });
        button.addEventListener("click", () => {
            const isEnlarged = diagram.classList.toggle("enlarged");
            button.textContent = isEnlarged ? "Fit the diagram" : "Enlarge the diagram";
            diagram.tabIndex = isEnlarged ? 0 : -1;
        });
        const offer = () => {
            button.hidden = diagram.clientWidth >= width * LEGIBLE_SCALE && !diagram.classList.contains("enlarged");
        };
        diagram.style.setProperty("--natural-width", `${width}px`);
        diagram.after(button);
        offer();
        new ResizeObserver(offer).observe(diagram);
    }

    const script = document.createElement("script");
    script.src = `${path_to_root}mermaid.min.js`;
    let drawing = new Promise((loaded, failed) => Object.assign(script, { onload: loaded, onerror: failed }))
        .then(draw)
        .then(() => diagrams.forEach(({ element }) => offerToEnlarge(element)))
        .catch(console.error);
    document.head.append(script);
    // Mermaid has one configuration, so each drawing waits for the last.
    const redraw = () => (drawing = drawing.then(draw).catch(console.error));
    new MutationObserver(redraw).observe(html, { attributeFilter: ["class"] });

    // The print page asks to be printed as soon as it has loaded.
    const printNow = print.bind(window);
    window.print = () => void drawing.then(printNow);
})();
