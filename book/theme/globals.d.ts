// What mdBook's page and Mermaid's script define, for the type check of the scripts here.
declare const path_to_root: string;

declare const mermaid: {
    initialize(config: { startOnLoad: boolean; theme: string }): void;
    run(options: { nodes: Element[] }): Promise<void>;
};
