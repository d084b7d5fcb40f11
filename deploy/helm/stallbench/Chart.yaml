apiVersion: v2
name: stallbench
description: "A distributed storage benchmark for AI clusters: how long will the GPUs wait?"
type: application
version: 0.2.0
appVersion: 0.2.0
# For backoffLimitPerIndex.
kubeVersion: ">= 1.29.0-0"
