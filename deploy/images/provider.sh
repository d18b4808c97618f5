#!/bin/sh
# Writes the build context for one of this repository's providers, or its expander: the last
# commit, and the Dockerfile that `cargo xtask new` gives to a copy.
# Scalewright has built that file only on substitutes for its base images.
#
#   deploy/images/provider.sh digitalocean-provider | docker build -t IMAGE -
set -eu
cd "$(dirname "$0")/../.."

package=${1-}
if ! manifest=$(grep -lxF "name = \"$package\"" reference-providers/*/Cargo.toml); then
    echo "usage: $0 PACKAGE, with a package of reference-providers/" >&2
    exit 2
fi

port=8086
if [ "$package" = expander-provider ]; then
    port=7000
fi
# In a pod, a provider that cannot see its cluster refuses to start.
features=
if grep -q '^kube = \[' "$manifest"; then
    features=" --features kube"
fi
rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
dockerfile=$(sed \
    -e "s/--bin @PACKAGE@/--package $package$features/" \
    -e "s/@PACKAGE@/$package/g" \
    -e "s/@PORT@/$port/" \
    -e "s/@RUST@/$rust/" \
    xtask/src/new/templates/Dockerfile)
git archive --add-virtual-file="Dockerfile:$dockerfile" HEAD
