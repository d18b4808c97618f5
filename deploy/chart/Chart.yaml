apiVersion: v2
name: scalewright
description: A node-autoscaling provider, with Cluster Autoscaler or the Karpenter bridge
type: application
version: 0.2.0
# The autoscaler's sidecar is an init container that keeps running.
kubeVersion: ">=1.29.0-0"
