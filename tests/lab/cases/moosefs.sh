# shellcheck shell=bash
# Four agents with their own MooseFS mounts and clocks minutes apart.

start_network
start_moosefs
cat >plan.toml <<'PLAN'
[[workload]]
name = "save"
kind = "checkpoint"
ranks_per_node = 2
bytes_per_rank = 16_000_001
count = 2
restore = true
verify = true

[[workload]]
name = "train"
kind = "epoch"
ranks_per_node = 2
files = 256
sample_size = "256KiB"
sample_stdev = "64KiB"
batch = 4
compute = "20ms"
epochs = 2
verify = true

[[workload]]
name = "weights"
kind = "load"
bytes = 20_000_001
files = 3
verify = true
PLAN

for node in 1 2 3 4; do
  before[node]=$(received_bytes "$node")
  start_agent "$node" "$DIR/mfs/$node" unshare --time --fork --monotonic $((node * 300))
done
exits 0 coordinate 4 plan.toml --out out --keep
result=out/result.json

size_of() {
  find "$DIR/mfs/3" -type f -name "$1" -printf '%s\n' | jq -s add
}
expect $result "written and restored bytes are the files' sizes" \
  "m(\"save\"; \"write_bytes\") == $(size_of 'rank-*') and m(\"save\"; \"read_bytes\") == $(size_of 'rank-*')"
expect $result "two epochs read the dataset twice" "m(\"train\"; \"read_bytes\") == 2 * $(size_of 'sample-*')"
expect $result "every node loaded the weights" "m(\"weights\"; \"read_bytes\") == 4 * $(size_of 'weights-*')"
expect $result "the reads were cold" '[.workloads[].cache.state] == ["cold", "cold", "cold"]'
# Each node also reads back a quarter of the dataset and of the weights.
read_back=$((($(size_of 'sample-*') + $(size_of 'weights-*')) / 4))
for node in 1 2 3 4; do
  crossed=$(($(received_bytes "$node") - before[node]))
  read_bytes=$(value $result "[.workloads[].nodes[] | select(.name == \"n$node\") | .metrics.read_bytes] | add")
  expect $result "n$node read ${read_bytes%.*} bytes and received $crossed" \
    "$crossed >= $read_bytes and $crossed < 1.15 * $read_bytes + $read_back"
  expect $result "n$node's clock offset is $((node * 300)) s within its bound" \
    ".nodes[$node - 1] | (.clock_offset - $node * 300 | fabs) <= .clock_error and .clock_error < 0.05"
done
expect $result "they started together: $(value $result 'm("save"; "start_skew")') s apart" \
  'm("save"; "start_skew") < 0.25 and m("save"; "stall_max") < 30'

exits 0 "$BIN" clean "$DIR/mfs/2"
is_empty "$DIR/mfs/2" || fail "clean left something"

# Even with direct I/O, the client serves a short loop from its own buffers.
cat >loop.toml <<'PLAN'
[[workload]]
name = "loop"
kind = "stream"
ops = ["read"]
pattern = "random"
bytes_per_rank = "64MiB"
queue_depth = 4
duration = "700ms"
direct = true

[limits]
"loop.read_throughput" = ">= 1MB/s"
"loop.read_p50" = "<= 60s"
PLAN
start_agent 1 "$DIR/mfs/1"
received=$(received_bytes 1)
exits 0 coordinate 1 loop.toml --out long-loop
expect long-loop/result.json "a loop that may pass a limit reads no more than the network carries" \
  "m(\"loop\"; \"read_bytes\") <= 1.02 * $(($(received_bytes 1) - received))"
start_agent 1 "$DIR/mfs/1"
exits 1 coordinate 1 loop.toml --out short-loop --set loop.bytes_per_rank=4MiB
expect short-loop/result.json "a short one proves no latency, and only the throughput that crossed the network" '
  limit("loop.read_p50").verdict == "unproven" and (limit("loop.read_throughput") | .proven < .measured / 2)'
said "so short a loop"
said "region has only 1 block"

# Direct I/O doesn't keep the client from buffering writes or from reading ahead.
cat >daemon.toml <<'PLAN'
workload = [
  { name = "paced", kind = "stream", ops = ["write"], block_size = "64KiB", bytes_per_rank = "1MiB", throughput_limit = "1MB/s", direct = true },
  { name = "synced", kind = "stream", ops = ["write"], block_size = "64KiB", bytes_per_rank = "1MiB", fsync_every = 1, direct = true },
  { name = "in-order", kind = "stream", ops = ["read"], block_size = "4KiB", bytes_per_rank = "1MiB", direct = true },
  { name = "random", kind = "stream", ops = ["read"], block_size = "64KiB", bytes_per_rank = "4MiB", pattern = "random", direct = true },
]

[limits]
"paced.write_max" = "<= 60s"
"synced.fsync_max" = "<= 60s"
"in-order.read_p50" = "<= 60s"
"in-order.read_rate" = ">= 1/s"
"random.read_p50" = "<= 60s"
PLAN
start_agent 1 "$DIR/mfs/1"
exits 1 coordinate 1 daemon.toml --out daemon
expect daemon/result.json "what the client may have answered is unproven, and the remedies pass" '
  limit("paced.write_max").code == "absorbed_writes"
  and limit("in-order.read_p50").code == "merged_transfers"
  and limit("in-order.read_rate").code == "merged_transfers"
  and limit("synced.fsync_max").passed and limit("random.read_p50").passed'

# The wall clock of one agent jumps by years while it runs; another's starts in 1971.
need_packages faketime
echo '+0' >wall-clock
fake=(env "LD_PRELOAD=$(dpkg -L libfaketime | grep libfaketimeMT.so.1)" FAKETIME_DONT_FAKE_MONOTONIC=1)
# Nothing can be preloaded into a static binary.
need_dynamic_binary
BIN=$DYNAMIC start_agent 1 "$DIR/mfs/1" "${fake[@]}" "FAKETIME_TIMESTAMP_FILE=$DIR/wall-clock" FAKETIME_NO_CACHE=1
BIN=$DYNAMIC start_agent 2 "$DIR/mfs/2" "${fake[@]}" 'FAKETIME=@1971-01-01 00:00:00'
cat >paced.toml <<'PLAN'
[[workload]]
name = "paced"
kind = "stream"
ops = ["write"]
bytes_per_rank = "15MB"
block_size = "100kB"
throughput_limit = "10MB/s"
PLAN
(sleep 2 && echo '+3y' >wall-clock) &
exits 0 coordinate 2 paced.toml --out stepped
expect stepped/result.json "a stepping wall clock changes no figure" \
  '(m("paced"; "write_throughput") | near(10e6; 0.15)) and m("paced"; "write_max") < 2'
