# shellcheck shell=bash
# Every kind of workload on GlusterFS, whose clients serve stale names and sizes for a while.

start_network
start_glusterfs --attribute-timeout=2 --entry-timeout=2 --negative-timeout=2
for node in 1 2; do
  start_agent "$node" "$DIR/gluster/$node/bench"
done

cat >plan.toml <<'PLAN'
[[workload]]
name = "save"
kind = "checkpoint"
layout = "shared-file"
ranks_per_node = 2
bytes_per_rank = 3_000_001
count = 3
retain = 1
restore = true
verify = true

[[workload]]
name = "train"
kind = "epoch"
files = 64
sample_size = 50_001
epochs = 2
direct = true
verify = true

[[workload]]
name = "io"
kind = "stream"
layout = "shared-file"
segments = 10
bytes_per_rank = 470_080
block_size = 47_008
verify = true

[[workload]]
name = "md"
kind = "metadata"
depth = 1
fanout = 2
files_per_rank = 30
folders_per_rank = 5
file_size = 3901
shared_dir = true
verify = true

[[workload]]
name = "weights"
kind = "load"
bytes = 9_000_001
block_size = "1MiB"
verify = true
PLAN
exits 0 coordinate 2 plan.toml --out out
expect out/result.json "every byte was read back and verified" \
  '[.workloads[].metrics.read_bytes.value] == [36000012, 6400128, 940160, 234060, 18000002]'
expect out/result.json "no wait for attributes was measured" 'm("save"; "restore_max") < 1.5'
is_empty "$DIR/gluster/brick/bench" || fail "the run left its files"
