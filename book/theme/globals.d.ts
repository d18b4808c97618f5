// What mdBook's page and Mermaid's script define, for the type check of the scripts here.
declare const path_to_root: string;

declare let playground_text: (block: Element, hidden: boolean) => string;

declare const mermaid: {
    initialize(config: object): void;
    render(id: string, source: string): Promise<{ svg: string }>;
};

declare const hljs: {
    registerLanguage(name: string, grammar: () => object): void;
    C_LINE_COMMENT_MODE: object;
    C_BLOCK_COMMENT_MODE: object;
    QUOTE_STRING_MODE: object;
    NUMBER_MODE: object;
};

declare const elasticlunr: { stemmer(word: string): string };

declare class Mark {
    constructor(within: Element);
    markRegExp(pattern: RegExp, options: { element: string }): void;
    unmark(): void;
}

/** As xtask/src/book/search.rs writes it. */
interface SearchSection {
    page: string;
    title: string;
    id: string;
    heading: string;
    passages: string[];
    listings: string[];
}

declare const searchSections: SearchSection[];
