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

    /** @type {Map<string, string>} */
    const stems = new Map();

    /** @param {string} word */
    function stem(word) {
        const known = stems.get(word) ?? elasticlunr.stemmer(word);
        stems.set(word, known);
        return known;
    }

    /**
     * The text's words in lower case, with each name split at its joints.
     * @param {string} text
     */
    function parts(text) {
        const split = (text.match(WORD) ?? []).flatMap((word) => word.split(JOINT));
        return split.map((part) => part.toLowerCase().replace(/['’]s$|['’]/, ""));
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
                    found.push(stem(before + part));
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
        const isHalf = (/** @type {string} */ first, /** @type {string} */ second) => {
            const pair = stem(parts(`${first} ${second}`).join(""));
            return terms.has(pair) && !COMMON.has(first.toLowerCase());
        };
        return all.filter((word, index) => {
            const own = words(word);
            const isWhole = own.length > 0 && own.every((term) => terms.has(term));
            const isJoined = own.length > 0 && (isHalf(word, all[index + 1] ?? "") || isHalf(all[index - 1] ?? "", word));
            return isWhole || isJoined;
        });
    }

    return { pairs, parts, spellings, words };
})();
