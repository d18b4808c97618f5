"use strict";

const js = require("@eslint/js");

module.exports = [
    js.configs.recommended,
    {
        languageOptions: { sourceType: "script" },
        rules: {
            // The type check knows which names exist.
            "no-undef": "off",
            curly: "error",
            eqeqeq: "error",
            "no-var": "error",
            "prefer-const": "error",
        },
    },
];
