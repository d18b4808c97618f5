// Turns the tables of concepts/explorer.md into runs to step through. The tables are its only data.
(() => {
    "use strict";

    /** @typedef {{ part: string, name: string, state: string }} Fact */
    /** @typedef {{ time: string, what: Element, effect: Element, changes: Fact[], why?: Element }} Step */
    /** @typedef {{ id: string, title: string, intro: Element, steps: Step[] }} Run */

    const GONE = "gone";
    /** The kinds of thing that a step can change, with their headings. */
    const PARTS = { target: "Target", claim: "NodeClaims", instance: "Instances", node: "Nodes", pod: "Pods" };
    /** @type {Record<string, number | undefined>} */
    const ARROWS = { ArrowLeft: -1, ArrowRight: 1 };

    /**
     * @param {ParentNode} parent
     * @param {string} selector
     * @returns {HTMLElement}
     */
    function find(parent, selector) {
        const found = parent.querySelector(selector);
        if (!(found instanceof HTMLElement)) {
            throw new Error(`the explorer's page has no ${selector}`);
        }
        return found;
    }

    /**
     * @param {string} tag
     * @param {string} className
     * @param {(Node | string)[]} children
     */
    function make(tag, className, ...children) {
        const element = document.createElement(tag);
        element.className = className;
        element.append(...children);
        return element;
    }

    /** @param {Element} element */
    function copyContents(element) {
        return [...element.cloneNode(true).childNodes];
    }

    /**
     * @param {Element} row
     * @returns {Step}
     */
    function readStep(row) {
        const [time, what, effect, why] = row.children;
        return {
            time: time.textContent ?? "",
            what,
            effect,
            changes: [...effect.querySelectorAll(".change")].map((change) => ({
                part: change.getAttribute("data-part") ?? "",
                name: find(change, "code").textContent ?? "",
                state: find(change, "samp").textContent ?? "",
            })),
            why: why.textContent?.trim() ? why : undefined,
        };
    }

    /**
     * @param {Element} details
     * @returns {Run}
     */
    function readRun(details) {
        return {
            id: details.id,
            title: find(details, "summary").textContent ?? "",
            intro: find(details, "p"),
            steps: [...details.querySelectorAll("tbody tr")].map(readStep),
        };
    }

    /**
     * The latest fact about each thing. What has just gone stays for one step, to be seen going.
     * @param {Step[]} steps
     * @param {number} position
     */
    function factsAt(steps, position) {
        const told = steps.slice(0, position + 1).flatMap((step) => step.changes);
        const latest = new Map(told.map((fact) => [`${fact.part} ${fact.name}`, fact]));
        return [...latest.values()].filter((fact) => fact.state !== GONE || steps[position].changes.includes(fact));
    }

    /** @param {Step} step */
    function drawStep({ time, what, effect, why }) {
        // The state is not announced, so its changes are. To the eye, under a call, they would repeat the answer.
        const isCall = what.querySelector("code") !== null;
        const drawn = [
            make("div", "", make("span", "explorer-time", time), " ", ...copyContents(what)),
            make("div", isCall ? "explorer-spoken" : "", ...copyContents(effect)),
        ];
        if (why) {
            drawn.push(make("p", "explorer-note", ...copyContents(why)));
        }
        return drawn;
    }

    /**
     * @param {Step[]} steps
     * @param {number} position
     */
    function drawState(steps, position) {
        const facts = factsAt(steps, position);
        const used = new Set(steps.flatMap((step) => step.changes).map((fact) => fact.part));

        /** @param {Fact} fact */
        function drawFact(fact) {
            const item = make("dd", "", make("code", "", fact.name), " ", make("b", "", fact.state));
            item.dataset.state = fact.state.split(" ")[0];
            item.classList.toggle("changed", position > 0 && steps[position].changes.includes(fact));
            return item;
        }

        return Object.entries(PARTS)
            .filter(([part]) => used.has(part))
            .map(([part, heading]) => {
                const items = facts.filter((fact) => fact.part === part).map(drawFact);
                const shown = items.length > 0 ? items : [make("dd", "none", part === "instance" ? "none listed" : "none")];
                const group = make("div", "", make("dt", "", heading), ...shown);
                group.dataset.part = part;
                return group;
            });
    }

    // Other pages have no explorer, and the print page shows the tables.
    if (!document.querySelector("section#explorer") || location.pathname.match(/\/print(\.html)?$/)) {
        return;
    }
    const root = find(document, "#explorer");
    const slider = /** @type {HTMLInputElement} */ (find(root, "#explorer-position"));
    const tables = [...document.querySelectorAll("details.run")];
    const runs = tables.map(readRun);
    let run = runs[0];
    let position = 0;

    /**
     * Where each button leads. One that leads to the current step is unavailable.
     * @type {Record<string, () => number>}
     */
    const BUTTONS = {
        "#explorer-back": () => Math.max(position - 1, 0),
        "#explorer-next": () => Math.min(position + 1, run.steps.length - 1),
        "#explorer-next-note": () => {
            const next = run.steps.findIndex((step, index) => index > position && step.why);
            return next < 0 ? position : next;
        },
    };

    /**
     * @param {Run} nextRun
     * @param {number} nextPosition
     */
    function show(nextRun, nextPosition) {
        run = nextRun;
        position = Math.max(0, Math.min(nextPosition, run.steps.length - 1));
        const count = `Step ${position + 1} of ${run.steps.length}`;

        /** @type {HTMLInputElement} */ (find(root, `input[value="${run.id}"]`)).checked = true;
        slider.max = String(run.steps.length);
        slider.value = String(position + 1);
        for (const [selector, destination] of Object.entries(BUTTONS)) {
            // `disabled` would drop the keyboard's focus, and the next arrow key would turn the page.
            find(root, selector).setAttribute("aria-disabled", String(destination() === position));
        }
        find(root, "#explorer-intro").replaceChildren(...copyContents(run.intro));
        find(root, "#explorer-count").textContent = count;
        find(root, "#explorer-step").replaceChildren(
            make("span", "explorer-spoken", `${count}. `),
            ...drawStep(run.steps[position]),
        );
        find(root, "#explorer-state").replaceChildren(...drawState(run.steps, position));
    }

    /**
     * @param {number} nextPosition
     * @param {Run} [nextRun]
     */
    function go(nextPosition, nextRun = run) {
        const hadFocus = root.contains(document.activeElement);
        show(nextRun, nextPosition);
        // The focus may have been on a link of the step before.
        if (hadFocus && !root.contains(document.activeElement)) {
            root.focus({ preventScroll: true });
        }
        history.replaceState(null, "", `#${run.id}/${position + 1}`);
    }

    /** Opens an address such as `#stock-out` or `#stock-out/7`. */
    function followAddress() {
        const [id, step] = location.hash.slice(1).split("/");
        const named = runs.find((each) => each.id === id);
        if (named) {
            show(named, (Number.parseInt(step, 10) || 1) - 1);
            root.scrollIntoView();
        }
    }

    /** @param {Run} choice */
    function drawChoice(choice) {
        const radio = document.createElement("input");
        Object.assign(radio, { type: "radio", name: "explorer-run", value: choice.id });
        radio.addEventListener("change", () => go(0, choice));
        return make("label", "", radio, choice.title);
    }

    /** After a reload, Back or a search, the focus is elsewhere, but the address still names the step. */
    function isInUse() {
        const { top, bottom } = root.getBoundingClientRect();
        const isBeingRead = location.hash.startsWith(`#${run.id}`) && top < innerHeight && bottom > 0;
        return isBeingRead || root.contains(document.activeElement);
    }

    /** @param {KeyboardEvent} event */
    function stepByArrow(event) {
        const move = ARROWS[event.key];
        if (!move || !isInUse() || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) {
            return;
        }
        // Otherwise mdBook turns the page.
        event.stopPropagation();
        // The slider, the choice of run and the search box have their own use for these keys.
        if (!(event.target instanceof HTMLInputElement)) {
            event.preventDefault();
            go(position + move);
        }
    }

    find(root, "fieldset").append(...runs.map(drawChoice));
    for (const [selector, destination] of Object.entries(BUTTONS)) {
        find(root, selector).addEventListener("click", () => go(destination()));
    }
    slider.addEventListener("input", () => go(slider.valueAsNumber - 1));
    addEventListener("keydown", stepByArrow, { capture: true });
    addEventListener("hashchange", followAddress);
    // By then the browser has done its own scrolling, to the table that has the run's id.
    addEventListener("load", followAddress);

    for (const table of tables) {
        table.removeAttribute("open");
    }
    show(run, 0);
    root.hidden = false;
})();
