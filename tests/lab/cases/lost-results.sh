# shellcheck shell=bash
# The result survives a killed coordinator and an --out that fails, and a hung request is noticed.

cat >plan.toml <<'PLAN'
[[workload]]
name = "flow"
kind = "stream"
ops = ["write"]
bytes_per_rank = "1GiB"
block_size = "16KiB"
throughput_limit = "1MiB/s"
duration = "3s"

[limits]
"flow.write_bytes" = ">= 1MiB"
PLAN
make_volume disk

# start NAME OPTIONS-OF-RUN...: with --out below $DIR/NAME. It returns once the stream writes.
start() {
  SITE=$1
  mkdir "$DIR/disk/$1" "$DIR/$1.spare"
  TMPDIR=$DIR/$1.spare "${PREFIX[@]}" "$BIN" run plan.toml --local 1 --target "$DIR/disk/$1" \
    --out "$DIR/$1/out" "${@:2}" >"$DIR/$1.log" 2>&1 &
  RUN=$!
  within 60 holds "$DIR/disk/$1" '*/flow/*'
}
PREFIX=()

passes_elsewhere() {
  ends_with 0 "$RUN"
  logged '^PASSED' || fail "$SITE: the verdict is not the exit code's"
  logged "can't write to .*$1" || fail "$SITE: the cause is not named"
  local folder
  folder=$(sed -n 's/^saved in //p' "$DIR/$SITE.log")
  [[ $folder == "$DIR/$SITE.spare/"* && -s $folder/report.html ]] || fail "$SITE: saved in $folder"
  expect "$folder/result.json" "$SITE: the whole result is in the named folder" \
    '.status == "passed" and w("flow").complete'
}

full() {
  start full
  cat /dev/zero >"$DIR/full/filler" 2>/dev/null || true
  passes_elsewhere 'No space'
}

read_only() {
  start read-only
  within 10 mount -o remount,ro "$DIR/read-only"
  passes_elsewhere 'Read-only'
}

hung() {
  start hung --set flow.duration=6s
  freeze hung
  within 90 logged '^saved in'
  thaw hung
  passes_elsewhere "didn't answer"
  expect "$DIR"/hung.spare/*/result.json "a hung --out holds up nothing" \
    'w("flow").observations.coordinator_pause // 0 | . < 5'
}

nowhere() {
  # Of the folders that can take a result, only --out is writable here, until it fills up.
  # shellcheck disable=SC2016
  PREFIX=(unshare --mount sh -ec 'for folder in /var/tmp /tmp; do
    mount --rbind $folder $folder; mount -o remount,bind,ro $folder; done; exec "$@"' sh)
  start nowhere
  cat /dev/zero >"$DIR/nowhere/filler" 2>/dev/null || true
  ends_with 3 "$RUN"
  logged '^INVALID' || fail "the verdict is not the exit code's"
  ! logged '^PASSED|^saved in' || fail "a result that is nowhere passed"
  echo "ok: a result that can't be saved is invalid, in words and in the exit code"
}

# The saved bytes tell how many seconds of the paced stream are missing.
killed() {
  start killed --set flow.duration=10m
  sleep 14
  kill -KILL "$RUN"
  local written
  written=$(find "$DIR/disk/killed" -path '*/flow/*' -type f -printf '%s')
  reap "$RUN"
  "$BIN" report "$DIR/killed/out" >"$DIR/killed.report"
  expect "$DIR/killed/out/result.json" "at most 10 s are missing after SIGKILL" "
    [m(\"flow\"; \"write_bytes\"), 16384 * m(\"flow\"; \"write_ops\")]
    | all(. > 0 and ($written - .) / 1048576 <= 10)"
}

# Every hundredth read hangs. At 20 a second, the others go on well past the stall timeout.
hung_request() {
  cat >queue.toml <<'PLAN'
[[workload]]
name = "queue"
kind = "stream"
ops = ["read"]
bytes_per_rank = "64KiB"
block_size = "4KiB"
queue_depth = 8
throughput_limit = "80KiB/s"
duration = "20s"
direct = true
PLAN
  exits 3 "$BIN" run queue.toml --local 1 --target "$DIR/hanging" --stall-timeout 2s --out queue
  expect queue/result.json "one hung request among many is a stall, and is in the tail" '
    any(.problems[]; .message | test("stalled in read")) and m("queue"; "read_max") > 2'
}

# Preflight removes this file when its workers have ended.
hung_removal() {
  "$BIN" run plan.toml --local 1 --target "$DIR/removing" --stall-timeout 2s --out removal >removal.log 2>&1 || true
  expect removal/result.json "a hang outside any worker is a stall too" \
    '.status == "invalid" and (.problems[0].message | test("^stalled in remove"))'
}

# The run ends while its second checkpoint hangs. Resuming it on healthy storage erases nothing.
resumed() {
  cat >save.toml <<'PLAN'
workload = [{ name = "save", kind = "checkpoint", bytes_per_rank = "64KiB", count = 2, restore = true, interval = "1s" }]
limits = { "save.stall_max" = "<= 5s", "save.restore_max" = "<= 5s" }
PLAN
  "$BIN" run save.toml --local 1 --target "$DIR/saving" --stall-timeout 7s --out hung-save >hung-save.log 2>&1 || true
  "$BIN" run --resume hung-save --local 1 --out resumed --set save.count=1 "${UNWITNESSED[@]}" >resumed.log 2>&1 || true
  expect resumed/result.json "a hang before the interruption still fails its limits" '.status == "failed"
    and (limit("save.stall_max") | .verdict == "missed" and .measured > 6)
    and (limit("save.restore_max") | .verdict == "unproven" and (.reason | test("had hung")))'
}

for name in full read-only nowhere; do
  make_tmpfs "$name" size=1m
done
make_volume hung
mkdir "$DIR/disk/source"
mount_quirkfs hanging "$DIR/disk/source" slow_every=100,slow_ms=6000,only=queue
mkdir "$DIR/disk/saves"
mount_quirkfs saving "$DIR/disk/saves" slow_every=1,slow_ms=30000,only=checkpoint-000001
mkdir "$DIR/disk/removals"
mount_quirkfs removing "$DIR/disk/removals" removal_ms=6000,only=/.transfers-
parts=()
for part in full read_only hung nowhere killed hung_request hung_removal resumed; do
  "$part" &
  parts+=($!)
done
all_succeed "${parts[@]}"
