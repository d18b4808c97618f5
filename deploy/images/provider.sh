#!/bin/sh
# Writes the build context for one of this repository's providers, or its expander: the last
# commit, and the Dockerfile that `cargo xtask new` gives to a copy.
# Scalewright has not built that file with a container engine.
#
#   deploy/images/provider.sh digitalocean-provider | docker build -t IMAGE -
set -eu
cd "$(dirname "$0")/../.."

package=${1-}
if ! grep -qxF "name = \"$package\"" reference-providers/*/Cargo.toml; then
    echo "usage: $0 PACKAGE, with a package of reference-providers/" >&2
    exit 2
fi

port=8086
if [ "$package" = expander-provider ]; then
    port=7000
fi
rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
dockerfile=$(sed \
    -e "s/--bin @PACKAGE@/--package $package/" \
    -e "s/@PACKAGE@/$package/g" \
    -e "s/@PORT@/$port/" \
    -e "s/@RUST@/$rust/" \
    xtask/src/new/templates/Dockerfile)
git archive --add-virtual-file="Dockerfile:$dockerfile" HEAD
