// Ranks the book's sections for a query, which may be a name, a question or a pasted log line.
// A section scores by BM25 several times: as a whole, by its page, by its headings and by its best passage.
/* exported searchRanking */
const searchRanking = (() => {
    "use strict";

    /** BM25's two constants, at their usual values. */
    const [SATURATION, LENGTH_EFFECT] = [1.2, 0.75];
    const WEIGHTS = { pair: 0.3, section: 1, page: 2, heading: 0.8, title: 0.8, passage: 0.4, listing: 0.3, quotation: 0.6 };
    /** What Kubernetes' programs put before a message: `I0102 15:04:05.000000 1 main.go:12]`. */
    const KLOG_HEADER = /\b[IWEF]\d{4} [\d:.]+ +\d+ \S+\]/g;
    const MOST_COMPLETIONS = 10;
    /** Each further result from one page counts this much of the last, so that no page fills the list. */
    const SAME_PAGE = 0.8;
    /** For a section whose heading is the query, and for the opening of a page whose title holds the query. */
    const NAMED = 1.5;

    /** @typedef {Map<string, number>} Weights */
    /** @typedef {{ words: string[], pairs: string[] }} Quotation */
    /** @typedef {{ counts: Weights, length: number }} Bag */

    /**
     * @param {string} text
     * @returns {Bag}
     */
    function bagOf(text) {
        const words = searchTerms.words(text);
        const counts = new Map();
        for (const term of [...words, ...searchTerms.pairs(text)]) {
            counts.set(term, (counts.get(term) ?? 0) + 1);
        }
        return { counts, length: words.length };
    }

    /**
     * @param {Bag} bag
     * @param {Bag} part
     * @param {number} weight
     */
    function add(bag, part, weight) {
        bag.length += part.length * weight;
        for (const [term, count] of part.counts) {
            bag.counts.set(term, (bag.counts.get(term) ?? 0) + count * weight);
        }
    }

    /**
     * Returns the function that scores one of these bags against the others.
     * @param {Bag[]} bags
     */
    function scorerOf(bags) {
        const average = bags.reduce((sum, bag) => sum + bag.length, 0) / bags.length || 1;
        return (/** @type {Bag} */ bag, /** @type {Weights} */ query) => {
            const damping = SATURATION * (1 - LENGTH_EFFECT + (LENGTH_EFFECT * bag.length) / average);
            let score = 0;
            for (const [term, weight] of query) {
                const count = bag.counts.get(term) ?? 0;
                score += (weight * count * (SATURATION + 1)) / (count + damping);
            }
            return score;
        };
    }

    /**
     * The phrases that a passage quotes as code.
     * @param {string} text
     * @returns {Quotation[]}
     */
    function quotationsIn(text) {
        const quoted = Array.from(text.matchAll(/`([^`]+)`/g), ([, code]) => code);
        return quoted.map((code) => ({ words: searchTerms.words(code), pairs: searchTerms.pairs(code) }));
    }

    /** @param {SearchSection} section */
    function entryOf(section) {
        const passages = [
            ...section.passages.map((text) => ({ text, weight: 1, quotations: quotationsIn(text) })),
            ...section.listings.map((text) => ({ text, weight: WEIGHTS.listing, quotations: [] })),
        ].map((passage) => ({ ...passage, bag: bagOf(passage.text) }));
        const [heading, title, whole] = [section.heading, section.title, section.heading].map(bagOf);
        passages.forEach(({ bag, weight }) => add(whole, bag, weight));
        return { section, passages, heading, title, whole };
    }

    /**
     * @param {string[]} asked
     * @param {SearchSection} section
     */
    function isNamedBy(asked, { heading, title }) {
        const words = searchTerms.words(heading);
        return asked.every((word) => words.includes(word)) && (heading === title || words.length === asked.length);
    }

    /**
     * @template {{ section: SearchSection, score: number }} T
     * @param {T[]} results
     */
    function ordered(results) {
        const bestFirst = (/** @type {T} */ a, /** @type {T} */ b) => b.score - a.score;
        /** @type {Weights} */
        const factors = new Map();
        for (const result of results.sort(bestFirst)) {
            const factor = factors.get(result.section.page) ?? 1;
            result.score *= factor;
            factors.set(result.section.page, factor * SAME_PAGE);
        }
        return results.sort(bestFirst);
    }

    /**
     * Returns the function that answers a query, best result first.
     * @param {SearchSection[]} sections
     */
    function over(sections) {
        const entries = sections.map(entryOf);
        const scoreWhole = scorerOf(entries.map((entry) => entry.whole));
        /** @type {Map<string, Bag>} */
        const pages = new Map();
        for (const { section, whole } of entries) {
            const page = pages.get(section.page) ?? bagOf("");
            add(page, whole, 1);
            pages.set(section.page, page);
        }
        const scorePage = scorerOf([...pages.values()]);
        const scoreHeading = scorerOf(entries.map((entry) => entry.heading));
        const scorePassage = scorerOf(entries.flatMap((entry) => entry.passages.map(({ bag }) => bag)));
        /** @type {Weights} */
        const sectionsWith = new Map();
        for (const term of entries.flatMap((entry) => [...entry.whole.counts.keys()])) {
            sectionsWith.set(term, (sectionsWith.get(term) ?? 0) + 1);
        }

        /** @param {string} term */
        function rarity(term) {
            const count = sectionsWith.get(term) ?? 0;
            return Math.log(1 + (entries.length - count + 0.5) / (count + 0.5));
        }

        /**
         * What a word that is still being typed may become.
         * @param {string} start
         */
        function completions(start) {
            const terms = [...sectionsWith.keys()].filter((term) => term.startsWith(start));
            return terms.sort((a, b) => rarity(a) - rarity(b)).slice(0, MOST_COMPLETIONS);
        }

        /** @param {string} text */
        function weigh(text) {
            /** @type {Weights} */
            const query = new Map(searchTerms.pairs(text).map((pair) => [pair, rarity(pair) * WEIGHTS.pair]));
            const words = searchTerms.words(text);
            words.forEach((word) => query.set(word, rarity(word)));
            const last = words.at(-1);
            if (last && !sectionsWith.has(last)) {
                const terms = completions(last);
                terms.forEach((term) => query.set(term, query.get(term) ?? rarity(terms[0])));
            }
            return query;
        }

        return (/** @type {string} */ typed) => {
            const query = weigh(typed.replace(KLOG_HEADER, " "));
            const terms = new Set(query.keys());
            const asked = searchTerms.words(typed);

            /**
             * A log line has much that no page has, so this asks how much of a quoted message is in the line.
             * @param {Quotation} quotation
             */
            function scoreQuotation({ words, pairs }) {
                const share = pairs.filter((pair) => terms.has(pair)).length / (pairs.length || 1);
                return share && share * words.reduce((sum, word) => sum + (query.get(word) ?? 0), 0);
            }

            const results = entries.flatMap(({ section, passages, heading, title, whole }) => {
                const overall = scoreWhole(whole, query);
                if (overall === 0) {
                    return [];
                }
                let best = { text: "", score: 0 };
                for (const { text, bag, weight, quotations } of passages) {
                    const quoted = Math.max(0, ...quotations.map(scoreQuotation));
                    const score = WEIGHTS.passage * weight * scorePassage(bag, query) + WEIGHTS.quotation * quoted;
                    best = score > best.score ? { text, score } : best;
                }
                const score =
                    WEIGHTS.section * overall +
                    WEIGHTS.page * scorePage(pages.get(section.page) ?? whole, query) +
                    WEIGHTS.heading * scoreHeading(heading, query) +
                    WEIGHTS.title * scoreHeading(title, query) +
                    best.score;
                const factor = isNamedBy(asked, section) ? NAMED : 1;
                return [{ section, score: score * factor, terms, passage: best.text || (passages[0]?.text ?? "") }];
            });
            return ordered(results);
        };
    }

    return { over };
})();
