// Makes "← The book", in the API documentation and on a source page, lead to where the reader left.
(() => {
    "use strict";

    const script = /** @type {HTMLScriptElement} */ (document.currentScript);
    const root = new URL("../..", script.src).href;
    /** Another book may share this host. */
    const KEY = `left ${root}`;

    /** @param {string} url */
    function isPageOfBook(url) {
        return url.startsWith(root) && !/^(api|source)\//.test(url.slice(root.length));
    }

    /** @param {Event} event */
    function noteWhereTheReaderLeaves({ target }) {
        if (!(target instanceof Element && target.closest("a"))) {
            return;
        }
        const isAbove = (/** @type {Element} */ heading) =>
            target.closest("main") && heading.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING;
        const heading = [...document.querySelectorAll("main :is(h2, h3, h4)[id]")].filter(isAbove).at(-1);
        sessionStorage.setItem(KEY, location.href.split(/[?#]/)[0] + (heading ? `#${heading.id}` : ""));
    }

    /** @param {HTMLAnchorElement} link */
    function leadBack(link) {
        // A new tab starts with nothing stored, and a page from disk has no referrer.
        const [referrer] = document.referrer.split("?");
        if (isPageOfBook(referrer) && !sessionStorage.getItem(KEY)?.startsWith(referrer)) {
            sessionStorage.setItem(KEY, referrer);
        }
        const left = sessionStorage.getItem(KEY);
        if (left && isPageOfBook(left)) {
            link.href = left;
        }
    }

    const link = document.querySelector("a.to-book");
    if (link instanceof HTMLAnchorElement) {
        leadBack(link);
    } else {
        document.addEventListener("click", noteWhereTheReaderLeaves);
    }
})();
