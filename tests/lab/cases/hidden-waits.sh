# shellcheck shell=bash
# Storage that makes its clients wait for known times. No way of measuring may lose those waits.

start_network
make_volume disk
chmod 777 disk

# 200 transfers are due each second. The last third of them fall into a hang that outlasts the phase.
cat >paced.toml <<'PLAN'
[[workload]]
name = "paced"
kind = "stream"
ops = ["write"]
bytes_per_rank = "12MiB"
block_size = "16KiB"
throughput_limit = "3200KiB/s"
duration = "3s"
direct = true
PLAN
# hangs OP TRANSFER QUEUE-DEPTH
hangs() {
  mount_quirkfs "hanging-$1" disk "hang_at=$2,hang_ms=2000,only=/paced/"
  printf '[limits]\n"paced.%s_p99" = "<= 500ms"\n' "$1" >limits.toml
  run_valid paced.toml --local 1 --target "hanging-$1" --limits limits.toml "${UNWITNESSED[@]}" \
    --set "paced.ops=$1" --set "paced.queue_depth=$3"
  expect "$RESULT" "overdue ${1}s count at depth $3: p99 is $(value "$RESULT" "m(\"paced\"; \"$1_p99\")") s" \
    "m(\"paced\"; \"$1_p99\") > 0.8"
  verdict missed "a paced stream that hangs until after its end"
}
hangs write 400 1
# Preparing the file takes up to 768 writes, which the mount counts too.
sed -i 's/12MiB/1MiB/' paced.toml
hangs read 440 2

mount_quirkfs jittery disk slow_every=100,slow_ms=40,only=/tail/
cat >tail.toml <<'PLAN'
workload = [{ name = "tail", kind = "stream", ops = ["read"], pattern = "random", bytes_per_rank = "200KiB", block_size = "4KiB", direct = true }]
limits = { "tail.read_p999" = "<= 30ms", "tail.read_p99" = "<= 60s", "tail.read_p50" = "<= 60s" }
PLAN
run_valid tail.toml --local 1 --target jittery "${UNWITNESSED[@]}"
never_met "p99.9 of 50 reads, where one in 100 is slow" tail.read_p999
verdict unproven "their p99" tail.read_p99
verdict met "their median" tail.read_p50
run_valid tail.toml --local 1 --target jittery "${UNWITNESSED[@]}" --set tail.volume_per_rank=12000KiB
verdict missed "p99.9 of 3,000 reads" tail.read_p999
verdict met "their p99" tail.read_p99
run_valid tail.toml --local 1 --target jittery
verdict unproven "any read on a mount that nothing witnesses" tail.read_p50

# 19 of the 400 reads hold a step up for 100 ms. In lockstep all nodes wait for each, which leaves 1 s
# of compute in 2.9 s. A node that waits only for its own has about 67%.
mount_quirkfs stalling disk slow_every=21,slow_ms=110,only=/sample-
cat >train.toml <<'PLAN'
[[workload]]
name = "train"
kind = "epoch"
files = 400
sample_size = "4KiB"
compute = "10ms"
readers = 1
prefetch = 1
direct = true
keep_dataset = true

[limits]
"train.utilization" = ">= 50%"
PLAN
run_valid train.toml --local 4 --target disk --set train.compute=1ms
run_valid train.toml --local 4 --target stalling "${UNWITNESSED[@]}"
verdict missed "utilization in lockstep is $(value "$RESULT" 'm("train"; "utilization")')"
run_valid train.toml --local 4 --target stalling "${UNWITNESSED[@]}" --set train.sync_every=200
never_met "without the barrier it is $(value "$RESULT" 'm("train"; "utilization")')"

# A look-up takes 5 ms unless the client remembers it, so two ranks manage 400 a second at best.
for node in 1 2; do
  mount_quirkfs "client$node" disk lookup_ms=5
done
cat >names.toml <<'PLAN'
workload = [{ name = "md", kind = "metadata", files_per_rank = 60, ops = ["create", "stat", "read"] }]
limits = { "md.stat_rate" = ">= 1/s", "md.open_rate" = ">= 1/s" }
PLAN
run_on client1 client2 -- names.toml "${UNWITNESSED[@]}"
expect "$RESULT" "on two mounts, no client remembers what it looks up: $(value "$RESULT" '[m("md"; "stat_rate", "open_rate") | round] | tojson') a second" \
  '[m("md"; "stat_rate", "open_rate")] | length == 2 and all(. <= 400)'
verdict met "look-ups on two mounts"
run_on client1 client1 -- names.toml "${UNWITNESSED[@]}"
verdict unproven "look-ups on the mount that made the files"
