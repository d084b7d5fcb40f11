# shellcheck shell=bash
# One fault at a random moment, run after run: no hang, no panic, no damaged run that passes, and no
# saved figure that is wrong.
# CAMPAIGN_SEED fixes the faults, their victims and their moments; CAMPAIGN_RUNS says how many.

seed=${CAMPAIGN_SEED:-1}
runs=${CAMPAIGN_RUNS:-48}
lanes=${CAMPAIGN_LANES:-8}
faults=(kill-agent stop-agent pause-agent cut-off freeze fill kill-coordinator interrupt-coordinator
  terminate-coordinator pause-coordinator block-terminal fill-out)
options=(--node-timeout 3s --stall-timeout 2s --join-timeout 8s)
# shellcheck disable=SC2034
AGENT_PATIENCE=8s

cat >plan.toml <<'PLAN'
[[workload]]
name = "save"
kind = "checkpoint"
bytes_per_rank = 300_001
block_size = "64KiB"
count = 3
restore = true
verify = true

[[workload]]
name = "train"
kind = "epoch"
files = 48
sample_size = 10_000
batch = 4
compute = "10ms"
readers = 2
epochs = 2
verify = true

[[workload]]
name = "names"
kind = "metadata"
files_per_rank = 40
file_size = 100

[[workload]]
name = "flow"
kind = "stream"
ops = ["write", "read"]
bytes_per_rank = "512KiB"
block_size = "64KiB"
verify = true

[[workload]]
name = "weights"
kind = "load"
bytes = 700_000
files = 2
readers = 2
verify = true
PLAN
whole='[.workloads[].complete] == [true, true, true, true, true] and .problems == []'
# However the run ended, a finished workload has the plan's counts, and another has no more than those.
# Its time series adds up to its bytes.
# shellcheck disable=SC2016
sound='{
    save: {write_bytes: 2700009, read_bytes: 2700009, write_ops: 45, read_ops: 45},
    train: {samples: 96, read_bytes: 960000},
    names: {create_ops: 120, stat_ops: 120, rename_ops: 120, remove_ops: 120},
    flow: {write_bytes: 1572864, read_bytes: 1572864, write_ops: 24, read_ops: 24},
    weights: {read_bytes: 2100000}
  } as $planned | all(.workloads[]; . as $w
    | all($planned[.name] | to_entries[]; ($w.metrics[.key].value // 0) as $saved
      | if $w.complete then $saved == .value else $saved <= .value end)
    and all("read_bytes", "write_bytes";
      ($w.repeats[0].series[.] | add // 0) == ($w.metrics[.].value // 0)))'

milliseconds_taken() {
  value "$RESULT" '.run.duration * 1000 | floor'
}

pause() {
  kill -STOP "$1" && sleep "$((RANDOM % 4)).$((RANDOM % 10))" && kill -CONT "$1"
}

has_final_result() {
  ! jq -e 'any(.problems[]; .kind == "not_ended")' "$RESULT" >/dev/null
}

# The run must get to its end while its output is a full pipe that nobody reads.
block_terminal() {
  kill -STOP "$TERMINAL" || return
  yes '' | dd of="$DIR/$SITE.terminal" oflag=nonblock conv=nocreat || true
  within 90 has_final_result
  kill -CONT "$TERMINAL"
}

# inject FAULT NODE
inject() {
  case $1 in
    kill-agent) kill -KILL "${AGENTS[$2]}" ;;
    stop-agent) kill -STOP "${AGENTS[$2]}" ;;
    pause-agent) pause "${AGENTS[$2]}" ;;
    cut-off) cut_off "$2" ;;
    freeze) freeze "$SITE" ;;
    fill) fallocate -l 1G "$DIR/$SITE/filler" || cat /dev/zero >>"$DIR/$SITE/filler" ;;
    kill-coordinator) kill -KILL "$COORDINATOR" ;;
    interrupt-coordinator) kill -INT "$COORDINATOR" ;;
    terminate-coordinator) kill -TERM "$COORDINATOR" ;;
    pause-coordinator) pause "$COORDINATOR" ;;
    block-terminal) block_terminal ;;
    fill-out) cat /dev/zero >"$DIR/$SITE.results/filler" ;;
  esac
}

# judge FAULT NODE CODE
judge() {
  local verdict='.status == "invalid" and .problems != []' folder
  [[ $1 != fill-out ]] || RESULT=$(sed -n 's/^saved in //p' "$DIR/$SITE.log")/result.json
  ! grep -l panicked "$DIR/$SITE".*log || fail "$trial: a panic"
  case $1:$3 in
    *:0) verdict=".status == \"passed\" and $whole" ;;
    kill-coordinator:137) verdict="($verdict) or (.status == \"passed\" and $whole)" ;;
    interrupt-coordinator:130 | terminate-coordinator:130) verdict='.status == "interrupted"' ;;
    pause-coordinator:3) verdict+=' and all(.problems[]; .message | test("down|died") | not)' ;;
    *-agent:3 | cut-off:3) verdict+=" and any(.problems[]; .node == \"n$2\" or (.message | test(\"missing.*n$2\")))" ;;
    freeze:3) verdict+=' and any(.problems[]; .message | test("stalled"))' ;;
    fill:3) verdict+=' and any(.problems[]; .message | test("No space|are free"))' ;;
    *) fail "$trial: exit $3" ;;
  esac
  jq -e "$JQ_LIBRARY $verdict" "$RESULT" >/dev/null || fail "$trial: exit $3 with $(jq -c .problems "$RESULT")"
  jq -e "$sound" "$RESULT" >/dev/null || fail "$trial: a saved figure is wrong"
  "$BIN" report "$RESULT" --format text >/dev/null || fail "$trial: the result doesn't open"
  # A coordinator that is killed in preflight has had no chance to list its folder.
  for folder in "$DIR/$SITE"/stallbench-*; do
    [[ ! -e $folder || $3 == 137 ]] || grep -qF "\"$folder\"" <(jq .leftovers "$RESULT") ||
      fail "$trial: $folder is left, but not listed"
  done
}

# A lane starts with a run without a fault, and spreads its faults over the last whole run's length.
lane() {
  local number span fault node code agent
  SITE=lane$1
  # shellcheck disable=SC2034
  OUT=$DIR/$SITE.results/out
  export TMPDIR=$DIR/$SITE.spare
  mkdir "$TMPDIR"
  start_trial plan.toml "$DIR/$SITE" --node-timeout 60s
  ends_with 0 "$COORDINATOR"
  span=$(milliseconds_taken)
  for agent in "${AGENTS[@]}"; do reap "$agent"; done
  for ((number = $1; number < runs; number += lanes)); do
    RANDOM=$((seed * 100003 + number))
    fault=${faults[(number + number / lanes) % ${#faults[@]}]} node=$((1 + RANDOM % 3))
    local moment=$((RANDOM % 1000 * span / 1000))
    trial="run $number of seed $seed ($fault, n$node, at $moment ms)"
    start_trial plan.toml "$DIR/$SITE" "${options[@]}"
    within 60 test -e "$RESULT"
    sleep "${moment}e-3"
    # The victim may have ended already, and filling ends in an error.
    inject "$fault" "$node" 2>/dev/null || true
    reap "$COORDINATOR"
    code=$STATUS
    [[ $fault != freeze ]] || thaw "$SITE"
    kill -CONT "${AGENTS[node]}" 2>/dev/null || true
    for agent in "${AGENTS[@]}"; do reap "$agent"; done
    heal
    judge "$fault" "$node" "$code"
    [[ $code != 0 || $fault == pause-* ]] || span=$(milliseconds_taken)
    rm -f "$DIR/$SITE/filler" "$DIR/$SITE.results/filler"
    mv "$DIR/$SITE"/stallbench-* "$DIR/$SITE/left/" 2>/dev/null || true
    echo "$fault exit $code" >>tally
  done
  "$BIN" clean "$DIR/$SITE/left" >"$DIR/$SITE.clean.log" 2>&1
  is_empty "$DIR/$SITE/left" || fail "clean left $(ls -AR "$DIR/$SITE/left")"
}

# Small, so that it fills at once.
make_small_volume() {
  truncate -s 128M "$DIR/images/$1"
  mkfs.ext4 -q -m 0 -b 4096 "$DIR/images/$1"
  mkdir "$DIR/$1"
  mount -o loop "$DIR/images/$1" "$DIR/$1"
  defer umount --lazy "$DIR/$1"
  defer thaw "$1"
  mkdir "$DIR/$1/left"
}

make_tmpfs images size=2g
parts=()
for ((index = 0; index < lanes; index++)); do
  make_site "lane$index"
  make_small_volume "lane$index"
  make_tmpfs "lane$index.results" size=4m
done
for ((index = 0; index < lanes; index++)); do
  lane "$index" 2> >(grep -v ' Killed ' >&2) &
  parts+=($!)
done
all_succeed "${parts[@]}"
sort tally | uniq -c
(($(wc -l <tally) == runs)) || fail "not every run was judged"
(($(grep -vc 'exit 0' tally) * 4 >= runs)) || fail "most faults came too late to matter"
