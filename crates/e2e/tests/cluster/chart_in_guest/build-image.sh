#!/bin/bash
# Builds a recipe with buildah, on stand-ins for its base images, so that no registry is called.
#
#   build-image.sh RECIPE CONTEXT TAG ARCHIVE CACHE
set -euo pipefail
recipe=$1 context=$2 tag=$3 archive=$4 cache=$5

scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
mkdir -p "$cache"
build_flags=(--isolation chroot --pull-never)
lent=()

# In namespaces of its own, it has no network, and no other program sees its mounts.
buildah() {
    local as_root=()
    [ "$EUID" = 0 ] || as_root=(command buildah unshare)
    "${as_root[@]}" unshare --mount --net buildah \
        --storage-driver vfs --root "$scratch/storage" --runroot "$scratch/run" "$@"
}

# Each of the following fills the folder $root, and prints more lines for the stand-in's recipe.

system_tools() {
    ln -s usr/bin usr/lib usr/lib64 "$root"
    mkdir -m 1777 "$root/tmp"
    lent+=(--volume /usr:/usr:ro --volume "$cache:/cache")
    [ ! -d /etc/alternatives ] || lent+=(--volume /etc/alternatives:/etc/alternatives:ro)
}

# An optimized build would take far longer than the rest of the test.
rust_compiler() {
    system_tools
    lent+=(--volume "$(rustc --print sysroot):/opt/rust:ro")
    lent+=(--volume "${CARGO_HOME:-$HOME/.cargo}:/opt/cargo:ro")
    echo "ENV PATH=/opt/rust/bin:/usr/bin CARGO_HOME=/opt/cargo CARGO_NET_OFFLINE=true"
    echo "ENV CARGO_BUILD_BUILD_DIR=/cache/cargo"
    printf 'ENV CARGO_PROFILE_RELEASE_%s\n' OPT_LEVEL=0 LTO=off CODEGEN_UNITS=16 STRIP=symbols
}

go_compiler() {
    system_tools
    go -C "$context" mod download
    lent+=(--volume "$(go -C "$context" env GOROOT):/opt/go:ro")
    lent+=(--volume "$(go env GOMODCACHE):/opt/modules:ro")
    echo "ENV PATH=/opt/go/bin:/usr/bin GOMODCACHE=/opt/modules GOPROXY=off GOCACHE=/cache/go"
    echo "ENV GOFLAGS=\"'-gcflags=all=-N -l -dwarf=false' -ldflags=-s\""
}

# Only what the distroless `cc` image has, so that a program which needs more does not start.
c_libraries() {
    local library
    for library in libc.so.6 libm.so.6 libgcc_s.so.1; do
        cp --dereference --parents "$(realpath -s "$(cc -print-file-name=$library)")" "$root"
    done
    cp --dereference --parents /lib64/ld-linux-x86-64.so.2 "$root"
}

for base in $(awk '$1 == "FROM" { print $2 }' "$recipe"); do
    root=$(mktemp -d -p "$scratch")
    {
        printf 'FROM scratch\nCOPY . /\n'
        case $base in
            rust:*) rust_compiler ;;
            golang:*) go_compiler ;;
            gcr.io/distroless/cc-*) c_libraries ;;
            gcr.io/distroless/static-*) mkdir "$root/etc" ;;
            *) echo "there is no stand-in for $base" >&2 && exit 1 ;;
        esac
    } >"$scratch/stand-in"
    buildah build "${build_flags[@]}" --file "$scratch/stand-in" --tag "$base" "$root"
done

buildah build "${build_flags[@]}" "${lent[@]}" --file "$recipe" --tag "$tag" "$context"
rm -f "$archive"
buildah push "$tag" "docker-archive:$archive:$tag"
