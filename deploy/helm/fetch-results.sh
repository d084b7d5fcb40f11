#!/usr/bin/env bash
# Copies the results of a Helm release's runs out of the cluster, one folder a run.
set -euo pipefail

refuse() {
  echo "error: $*" >&2
  exit 2
}

(($# >= 2)) || refuse "usage: $0 RELEASE NEW-FOLDER [OPTIONS-OF-KUBECTL...]"
release=$1 folder=$2
kubectl=(kubectl "${@:3}")
[[ ! -e $folder ]] || refuse "$folder already exists and is never overwritten; name a new folder"

reader=$("${kubectl[@]}" get deployment --output name --selector \
  "app.kubernetes.io/name=stallbench,app.kubernetes.io/component=results,app.kubernetes.io/instance=$release")
[[ -n $reader ]] || refuse "there is no release $release of stallbench here; check --namespace and \`helm list\`"

archive=$(mktemp)
trap 'rm -f "$archive"; "${kubectl[@]}" scale "$reader" --replicas 0 >&2' EXIT
"${kubectl[@]}" scale "$reader" --replicas 1 >&2
"${kubectl[@]}" rollout status "$reader" --timeout 5m >&2

# The claim may hold other things, even the data under test. Our folders bear their pods' names.
name=${reader#*/}
# shellcheck disable=SC2016
"${kubectl[@]}" exec "$reader" -- \
  sh -c 'cd /results && tar -cf - "$0"-[0-9]*-coordinator-*' "${name%-results}" >"$archive" ||
  refuse "nothing was copied; if no run has saved a result yet, its coordinator's log says why"
mkdir -p -- "$folder"
tar --extract --no-same-owner --file "$archive" --directory "$folder"
printf '%s\n' "$folder"/*
