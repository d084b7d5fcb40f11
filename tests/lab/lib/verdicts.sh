# shellcheck shell=bash
# Runs by an ordinary user, and what became of their limits.

AS_USER=(setpriv --reuid nobody --regid nogroup --clear-groups)
# The commands that runs go through.
VIA=()
# For figures from a FUSE mount whose bytes cross no network, which nothing can witness.
# shellcheck disable=SC2034
UNWITNESSED=(--accept no_witness --accept unwitnessed_reads --accept unwitnessed_writes)
# A case at low priority can go without CPU for seconds, which stallbench rightly reports as a pause.
STARVED=()
(($(nice) <= 0)) || STARVED=(--accept agent_paused --accept coordinator_paused)

# via COMMAND...: later runs go through it, as with `via on 1`.
via() {
  VIA=("$@")
}

# run_as_user ARGUMENTS-OF-RUN...: sets RESULT. The exit code must fit the result.
run_as_user() {
  local out status=0
  out=$(mktemp -d "$DIR/run.XXXXXX")
  chown nobody "$out"
  RESULT=$out/out/result.json
  "${VIA[@]}" "${AS_USER[@]}" "$BIN" run "$@" "${STARVED[@]}" --out "$out/out" >"$DIR/last.log" 2>&1 || status=$?
  [[ -s $RESULT ]] || fail "exit $status without a result: $*"
  ((status == $(value "$RESULT" 'if .status == "invalid" then 3 elif all(.limits[]; .passed) then 0 else 1 end'))) ||
    fail "exit $status doesn't fit the result: $*"
}

# run_valid ARGUMENTS-OF-RUN...: the same, for a run that must be valid.
run_valid() {
  run_as_user "$@"
  [[ $(value "$RESULT" .status) != invalid ]] || fail "the run is invalid: $*"
}

# run_on MOUNT... -- ARGUMENTS-OF-RUN...: the agent on node N sees the Nth mount.
run_on() {
  local agents=() VIA=(on 0)
  while [[ $1 != -- ]]; do
    start_agent $((${#agents[@]} + 1)) "$1" "${AS_USER[@]}"
    agents+=($!)
    shift
  done
  run_valid "${@:2}" --listen "$HUB:$PORT" --agents ${#agents[@]} --join-timeout 60s --target "$DIR/shared"
  wait "${agents[@]}"
}

# verdict VERDICTS WHAT [LIMIT...]: these limits of the last run, or all of them, have one of VERDICTS,
# such as 'missed|unproven'. One that is unproven must say why, and what to do.
verdict() {
  local judged
  judged=$(jq "$JQ_LIBRARY"' if $ARGS.positional == [] then .limits else [limit($ARGS.positional[])] end' \
    "$RESULT" --args "${@:3}")
  jq -e --arg wanted "^($1)$" 'length > 0 and all(.[]; (.verdict // "" | test($wanted))
    and .passed == (.verdict == "met")
    and (.verdict != "unproven" or all(.code, .reason, .remedy; length > 0)))' <<<"$judged" >/dev/null ||
    fail "$2: not $1: $(jq -c 'map({name, required, measured, proven, passed, verdict, code})' <<<"$judged")"
  echo "ok: $2: $(jq -r 'map([.verdict, .code // empty] | join(" by ")) | unique | join(", ")' <<<"$judged")"
}

# never_met WHAT [LIMIT...]: for limits beyond the storage's true speed. Whether a cache brought the
# figure up to the limit, so that it is unproven and not missed, depends on how busy the host is.
never_met() {
  verdict 'missed|unproven' "$@"
}

# is_invalid WHAT: the last run.
is_invalid() {
  expect "$RESULT" "$1" '.status == "invalid" and .problems != [] and all(.limits[]; .passed | not)'
}

# accepting_meets LIMIT: `check` meets it once its code is accepted, and those that then come to light.
accepting_meets() {
  local checked=$DIR/checked.json accepted=() code RESULT=$RESULT
  cp "$RESULT" "$checked"
  while code=$(value "$checked" "limit(\"$1\") | select(.verdict == \"unproven\").code") && [[ -n $code ]]; do
    [[ " ${accepted[*]} " != *" $code "* ]] || fail "$1 stays unproven by $code, which was accepted"
    accepted+=(--accept "$code")
    "$BIN" check "$RESULT" "${accepted[@]}" --json >"$checked" || (($? == 1)) || fail "check ${accepted[*]}"
  done
  RESULT=$checked
  verdict met "$1 with ${accepted[*]}" "$1"
}
