// Turns text into the terms that a search compares. The stemmer is the one that mdBook ships.
/* exported searchTerms */
const searchTerms = (() => {
    "use strict";

    const WORD = /[\p{L}\p{N}]+(?:['’]\p{L}+)?/gu;
    /** The joints of `providerID` and `GPULabel`. */
    const JOINT = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
    /** These count only beside another word, as in "not ready". */
    const COMMON = new Set(
        `a about after all am an and any are as at be been but by can could did do does for from had has have how i if in
        into is it its me my no not of on or our should so than that the their them then there these they this to too was
        we were what when where which while who why will with would you your cant didnt doesnt dont isnt wont`.split(/\s+/),
    );

    /**
     * A book has few different words, and each of them many times.
     * @template T
     * @param {(word: string) => T} compute
     */
    function remembered(compute) {
        /** @type {Map<string, T>} */
        const known = new Map();
        return (/** @type {string} */ word) => known.get(word) ?? /** @type {T} */ (known.set(word, compute(word)).get(word));
    }

    const stem = remembered((word) => elasticlunr.stemmer(word));
    const split = remembered((word) => word.split(JOINT).map((part) => part.toLowerCase().replace(/['’]s$|['’]/, "")));

    /**
     * The text's words in lower case, with each name split at its joints.
     * @param {string} text
     */
    function parts(text) {
        return (text.match(WORD) ?? []).flatMap(split);
    }

    /**
     * The stems of the words that mean something by themselves.
     * @param {string} text
     */
    function words(text) {
        const meaningful = parts(text).filter((part) => !COMMON.has(part));
        return meaningful.map(stem);
    }

    /**
     * Neighbours, written as one word. So a phrase counts for more than its words, and "stockout"
     * is "stock-out". A pair may also skip a number, which differs in each copy of a log line.
     * @param {string} text
     */
    function pairs(text) {
        const found = [];
        let [last, lastWord] = ["", ""];
        for (const part of parts(text)) {
            const isNumber = /^\d/.test(part);
            for (const before of isNumber || last === lastWord ? [last] : [last, lastWord]) {
                if (before && !(COMMON.has(before) && COMMON.has(part))) {
                    found.push(before + stem(part));
                }
            }
            [last, lastWord] = [part, isNumber ? lastWord : part];
        }
        return found;
    }

    /**
     * The whole words of a text that hold one of the terms, as the text spells them.
     * @param {string} text
     * @param {Set<string>} terms
     */
    function spellings(text, terms) {
        const all = text.match(WORD) ?? [];
        const isHalf = (/** @type {string} */ first, /** @type {string} */ second) =>
            terms.has(first.toLowerCase() + stem(second.toLowerCase())) && words(first).length > 0;
        return all.filter((word, index) => {
            const own = words(word);
            const isWhole = own.length > 0 && own.every((term) => terms.has(term));
            const isJoined = own.length > 0 && (isHalf(word, all[index + 1] ?? "") || isHalf(all[index - 1] ?? "", word));
            return isWhole || isJoined;
        });
    }

    return { pairs, spellings, words };
})();
