// mdBook's highlighter has no grammar for `proto` blocks. The build appends this one to it.
hljs.registerLanguage("proto", () => ({
    keywords: {
        keyword: "syntax package import option optional repeated oneof map reserved returns stream",
        built_in: "bool bytes double float int32 int64 sint32 sint64 uint32 uint64 string",
        literal: "true false",
    },
    contains: [
        hljs.C_LINE_COMMENT_MODE,
        hljs.C_BLOCK_COMMENT_MODE,
        hljs.QUOTE_STRING_MODE,
        hljs.NUMBER_MODE,
        {
            // The lookahead leaves alone a field that is called `message`.
            begin: /\b(?:message|enum|service|rpc)\s+(?=\w)/,
            end: /(?=[{(])/,
            keywords: "message enum service rpc",
            contains: [{ className: "title", begin: /\w+/ }],
        },
    ],
}));
