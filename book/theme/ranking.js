// mdBook's search weighs single words, so it takes "stock-out" for "out", and cannot see "providerID"
// inside `spec.providerID`. This puts first the sections that hold the whole phrase, as a name or a
// log line needs. The build appends it to the search library.
(() => {
    "use strict";

    const IN_PAGE_TITLE = 100;
    const IN_HEADING = 10;
    /** Beyond this, more mentions only mean a longer section. */
    const MOST_MENTIONS = 4;
    /** A term's home is the page that explains it. */
    const CONCEPT_FACTOR = 2;

    /**
     * Matches a phrase however its words are joined: providerID, provider ID or provider_id.
     * @param {string} phrase
     */
    function patternOf(phrase) {
        const words = phrase.replace(/([a-z])([A-Z])/g, "$1 $2").match(/[^\s_-]+/g);
        const escaped = words?.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
        return escaped && new RegExp(`(?<![a-z0-9])${escaped.join("[\\s_-]*")}`, "gi");
    }

    /**
     * @param {RegExp} pattern
     * @param {SearchSection} section
     * @param {string} ref The section's place in the index.
     */
    function weigh(pattern, section, ref) {
        const pageAt = (/** @type {number} */ index) => search.doc_urls[index]?.split("#")[0];
        const page = pageAt(Number(ref));
        let weight = Math.min(section.body.match(pattern)?.length ?? 0, MOST_MENTIONS);
        if (section.title.match(pattern)) {
            const opensPage = page !== pageAt(Number(ref) - 1);
            weight += opensPage ? IN_PAGE_TITLE : IN_HEADING;
        }
        return page?.startsWith("concepts/") ? weight * CONCEPT_FACTOR : weight;
    }

    const searchByWords = elasticlunr.Index.prototype.search;

    /**
     * @param {string} phrase
     * @param {object} options
     */
    elasticlunr.Index.prototype.search = function (phrase, options) {
        const byWords = searchByWords.call(this, phrase, options);
        const pattern = patternOf(phrase);
        if (!pattern) {
            return byWords;
        }
        const scores = new Map(byWords.map(({ ref, score }) => [ref, score]));
        return Object.entries(this.documentStore.docs)
            .map(([ref, doc]) => ({ ref, doc, weight: weigh(pattern, doc, ref), score: scores.get(ref) ?? 0 }))
            .filter(({ weight, score }) => weight > 0 || score > 0)
            .sort((a, b) => b.weight - a.weight || b.score - a.score);
    };
})();
