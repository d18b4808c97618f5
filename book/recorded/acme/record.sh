#!/bin/sh
# Records the tutorial's ../acme-*.txt, in a folder that is laid out like a reader's project.
# Build first: cargo build --workspace --all-features --bins --examples
# The steps are smallest, http, retry, lab, wrong_id, guest and chart. Between them they need curl,
# kubectl, Helm, what guests need, and ports 8086 and 8091.
#
#   AUTOSCALER=/path/to/cluster-autoscaler book/recorded/acme/record.sh STEP...
set -eu

SCALEWRIGHT_REPO=$(cd "$(dirname "$0")/../../.." && pwd)
built=$SCALEWRIGHT_REPO/target/debug
recorded=$SCALEWRIGHT_REPO/book/recorded
export SCALEWRIGHT_REPO NO_COLOR=1 PATH="$built:$PATH"
project=$(mktemp -d)
servers=
trap 'stop; rm -r "$project"' EXIT
cd "$project"
cp -r "$SCALEWRIGHT_REPO/reference-providers/acme/." .
mkdir -p target/debug
ln -s "$built/acme-provider" target/debug/
ln -s "${AUTOSCALER:-/nonexistent}" cluster-autoscaler

# record NAME COMMAND
record() {
    printf '$ %s\n' "$2" >"$recorded/acme-$1.txt"
    sh -c "$2" >>"$recorded/acme-$1.txt" 2>&1
}

# await TEXT FILE
await() {
    tries=0
    until grep -qs "$1" "$2"; do
        tries=$((tries + 1))
        [ "$tries" -lt 600 ] || { echo "no '$1' in:" && cat "$2" && exit 1; }
        sleep 1
    done
}

# serve LOG READY-TEXT PROGRAM ARGUMENTS...
serve() {
    log=$1 ready=$2
    shift 2
    "$@" >>"$log" 2>&1 &
    servers="$! $servers"
    await "$ready" "$log"
}

stop() {
    for server in $servers; do
        kill "$server" && wait "$server" || :
    done
    servers=
    rm -f ./*.log
}

simulator() {
    serve simulator.log Token scalewright sim digitalocean
}

provider() {
    serve provider.log ready target/debug/acme-provider --config config.yaml --insecure
}

smallest() {
    serve provider.log ready "$built/examples/smallest" --config examples/smallest.yaml --insecure
    record check 'scalewright check --address 127.0.0.1:8086 --mutate --yes'
    cat provider.log
}

http() {
    simulator
    record validate 'target/debug/acme-provider --config config.yaml --validate'
}

retry() {
    simulator
    curl -sS -X PUT 127.0.0.1:8091/_sim/switches/lost-reply -d '{"times": 1}' >/dev/null
    record retry "$(
        cat <<'END'
curl -sS --retry 1 --retry-all-errors --oauth2-bearer dop_v1_simulator 127.0.0.1:8091/v2/droplets -o /dev/null -d '{"name": "twin", "size": "c-2", "image": "debian-13-x64"}'; curl -sS 127.0.0.1:8091/_sim/inventory | grep -o '"id":"[0-9]*","name":"twin"'
END
    )"
}

run_lab='scalewright lab --address 127.0.0.1:8086 --autoscaler ./cluster-autoscaler'

lab() {
    simulator
    provider
    curl -sS -X PUT 127.0.0.1:8091/_sim/switches/sold-out -d '{"value": "s-1vcpu-2gb"}' >/dev/null
    record lab "$run_lab --scenario grow-and-shrink -- --expander=price"
    cat provider.log
}

wrong_id() {
    simulator
    provider
    output=$recorded/acme-wrong-id.txt
    command="$run_lab -- --expander=price --max-node-provision-time=30s"
    printf '$ %s\n' "$command" >"$output"
    serve "$output" 'export KUBECONFIG' sh -c "exec $command"
    eval "$(grep 'export KUBECONFIG' "$output")"
    kubectl create deployment shop --image=localhost/pause:1
    kubectl wait deployment/shop --for=condition=Available --timeout=2m
    kubectl get nodes -o yaml | sed 's|acme://|acme:///|' | kubectl replace --force -f -
    await 'acme://[0-9]* gone' "$output"
    cat provider.log
}

guest() {
    { cat config.yaml && echo 'join: {method: kubeadm}'; } >config.join.yaml
    record guest "$run_lab --guests --simulator digitalocean --scenario grow-and-shrink --provider \
'target/debug/acme-provider --config config.join.yaml --insecure --kubeconfig \"\$LAB_KUBECONFIG\"'"
}

chart() {
    record chart "helm template demo \"\$SCALEWRIGHT_REPO/deploy/chart\" -n scalewright -f values.yaml \
| grep '^kind:' | sort -u"
}

for step; do
    "$step"
    stop
done
