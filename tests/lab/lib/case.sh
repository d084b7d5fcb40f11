# shellcheck shell=bash
# The life of a case, and its assertions.

begin_case() {
  DIR=$(mktemp -d /tmp/lab.XXXXXX)
  chmod 755 "$DIR"
  # A copy that ordinary users can run, wherever the checkout is.
  install -m 755 "$BIN" "$DIR/stallbench"
  BIN=$DIR/stallbench
  STALLBENCH_TOKEN=$("$BIN" token)
  export STALLBENCH_TOKEN
  UNDO=()
  trap end_case EXIT
  trap 'fail "interrupted or timed out during: $BASH_COMMAND"' INT TERM
  set -E
  trap 'FAILED_COMMAND="${BASH_SOURCE##*/}:$LINENO: $BASH_COMMAND"' ERR
  cd "$DIR" || exit 1
}

# defer COMMAND...: runs when the case ends, last first.
defer() {
  UNDO+=("$(printf '%q ' "$@")")
}

end_case() {
  local status=$? index
  set +e
  cd / || exit 1
  if ((status != 0)); then
    [[ -z ${FAILED_COMMAND:-} ]] || log_failure "exit $status from $FAILED_COMMAND"
    tail -n 25 "$DIR"/*.log 2>/dev/null
  fi
  for ((index = ${#UNDO[@]} - 1; index >= 0; index--)); do
    eval "${UNDO[index]}" 2>/dev/null
  done
  rm -rf --one-file-system "$DIR"
  exit "$status"
}

# The runner repeats $FAILURE_LOG at its end, for logs that are cut short.
log_failure() {
  echo "FAIL: $*" | tee -a "${FAILURE_LOG:-/dev/null}" >&2
}

fail() {
  log_failure "$@"
  exit 1
}

# expect FILE WHAT JQ-CONDITION. `m("WORKLOAD"; "METRIC")` is a metric's value, `limit("NAME")`
# a judged limit, and `near(WANTED; SHARE)` compares a number.
expect() {
  jq -e "$JQ_LIBRARY $3" "$1" >/dev/null || fail "$2: $3"$'\n'"$(metrics_named "$1" "$3")"
  echo "ok: $2"
}

# metrics_named FILE TEXT: each workload's values of the metrics that TEXT mentions.
metrics_named() {
  jq -c --arg text "$2" '.workloads?[]?
    | {(.name): (.metrics // {} | with_entries(select(.key | inside($text))) | map_values(.value))}' "$1"
}

# shellcheck disable=SC2016
JQ_LIBRARY='
  def w($name): .workloads[] | select(.name == $name);
  def m($name; $metric): w($name) | .metrics[$metric].value;
  def limit($name): first(.limits[] | select(.name == $name)) // error("no limit \($name)");
  def near($wanted; $share): (. / $wanted - 1 | fabs) <= $share;'

# value FILE JQ-EXPRESSION
value() {
  jq -r "$JQ_LIBRARY $2" "$1"
}

# exits CODE COMMAND...: its output goes to $DIR/last.log.
exits() {
  local status=0
  "${@:2}" >"$DIR/last.log" 2>&1 || status=$?
  ((status == $1)) || fail "exit $status instead of $1: ${*:2}"
}

# said PATTERN: the last command's output has it.
said() {
  grep -qE -- "$1" "$DIR/last.log" || fail "the output lacks: $1"
  echo "ok: it says $1"
}

# within SECONDS COMMAND...: retries until it succeeds.
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "not within $1 s: ${*:2}"
    sleep 0.05
  done
}

is_empty() {
  [[ -z $(ls -A "$1") ]]
}
