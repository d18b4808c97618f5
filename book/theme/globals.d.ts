// What mdBook's page and Mermaid's script define, for the type check of the scripts here.
declare const path_to_root: string;

declare const mermaid: {
    initialize(config: { startOnLoad: boolean; theme: string; themeVariables: object }): void;
    run(options: { nodes: Element[] }): Promise<void>;
};

declare const hljs: {
    registerLanguage(name: string, grammar: () => object): void;
    C_LINE_COMMENT_MODE: object;
    C_BLOCK_COMMENT_MODE: object;
    QUOTE_STRING_MODE: object;
    NUMBER_MODE: object;
};

declare const search: { doc_urls: string[] };

interface SearchSection {
    title: string;
    body: string;
}

interface SearchIndex {
    documentStore: { docs: Record<string, SearchSection> };
    search(this: SearchIndex, phrase: string, options: object): { ref: string; score: number }[];
}

declare const elasticlunr: { Index: { prototype: SearchIndex } };
