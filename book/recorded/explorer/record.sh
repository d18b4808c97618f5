#!/bin/sh
# Records NAME.json, the lab's timeline of pods.yaml on the in-memory provider with NAME.yaml.
# `scalewright` and `in-memory-provider` must be on PATH. The committed timelines came from:
#
#   ./record.sh grow-and-shrink --autoscaler ./cluster-autoscaler-1.36.1
#   ./record.sh stock-out --autoscaler ./cluster-autoscaler-1.36.1
#   ./record.sh karpenter --karpenter ./karpenter-bridge
set -eu

run=$(dirname "$0")/$1
shift
address=127.0.0.1:18486

in-memory-provider --config "$run.yaml" --listen $address --insecure &
provider=$!
trap 'kill $provider' EXIT
sleep 3

scalewright lab --address $address --scenario grow-and-shrink --timeout 5m \
    --workload "$(dirname "$0")/pods.yaml" --timeline "$run.json" "$@"
