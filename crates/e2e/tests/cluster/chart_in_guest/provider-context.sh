#!/bin/bash
# Fills a folder as deploy/images/provider.sh would, but from the working tree, where the chart is.
#
#   provider-context.sh PACKAGE FOLDER, from the repository's root
set -euo pipefail
git ls-files -z --cached --others --exclude-standard |
    tar --create --null --ignore-failed-read --files-from - |
    tar --extract --directory "$2"
deploy/images/provider.sh "$1" | tar --extract --directory "$2" Dockerfile
