# shellcheck shell=bash
# On MooseFS and MinIO, an ordinary user's witness agrees with what the node's link has counted.

need_minio "$HUB"
start_network
start_moosefs
start_minio
chmod 777 mfs/1
via on 1

# Nothing in it is written or read untimed.
cat >both.toml <<'PLAN'
workload = [
  { name = "save", kind = "checkpoint", bytes_per_rank = "24MiB", count = 1, restore = true },
  { name = "blocks", kind = "stream", bytes_per_rank = "24MiB" },
]
PLAN
cat >reads.toml <<'PLAN'
workload = [
  { name = "train", kind = "epoch", files = 64, sample_size = "1MiB" },
  { name = "weights", kind = "load", bytes = "32MiB", files = 2, nodes = 1 },
]
PLAN
echo 'workload = [{ kind = "stream", bytes_per_rank = "4KiB" }]' >nothing.toml

# count_link ARGUMENTS-OF-RUN...: sets `crossed` to what node 1 received and sent during the run.
declare -A crossed preflight
count_link() {
  local received sent
  received=$(received_bytes 1) sent=$(sent_bytes 1)
  run_valid "$@"
  crossed=([read]=$(($(received_bytes 1) - received)) [write]=$(($(sent_bytes 1) - sent)))
}

# agrees WHAT read|write
agrees() {
  local link=$((crossed[$2] - preflight[$2])) seen="([.workloads[].metrics.witnessed_$2_bytes.value] | add // 0)"
  expect "$RESULT" "$1: of $link bytes on the link, $(value "$RESULT" "$seen") are witnessed as $2" "$seen | near($link; 0.03)"
  matches_count "$@"
}

# matches_count WHAT read|write: headers and acknowledgements cross the link too.
matches_count() {
  local ratios="[.workloads[].metrics | (.witnessed_$2_bytes.value // 0) / .$2_bytes.value]"
  expect "$RESULT" "$1: witnessed over counted $2 is $(value "$RESULT" "$ratios | map(. * 1000 | round / 1000) | tojson")" \
    "all(.workloads[]; .witness // \"\" | test(\"network\")) and ($ratios | all(. > 0.97 and . < 1.06))"
}

# Two agents share the node's counters.
for target in mfs/1 s3://bench/runs; do
  count_link nothing.toml --local 2 --target "$target"
  preflight=([read]=${crossed[read]} [write]=${crossed[write]})
  # Preflight moves one block of each size, which must be small beside the plan.
  count_link both.toml --local 2 --target "$target" --set '*.block_size=256KiB'
  agrees "$target" read
  agrees "$target" write
  count_link reads.toml --local 2 --target "$target"
  matches_count "$target" read
done

run_on mfs/1 mfs/2 -- both.toml
matches_count "two nodes" read
matches_count "two nodes" write

# Loopback counts every byte as both sent and received.
via on 0
run_valid both.toml --local 2 --target s3://bench/runs
matches_count loopback read
matches_count loopback write

# Node 2 uses the mount of node 1, as a pod uses its host's. It sees none of the daemon's traffic.
via on 2
printf '[limits]\n"train.read_throughput" = ">= 1MB/s"\n' >limits.toml
run_valid reads.toml --local 1 --target mfs/1 --limits limits.toml
verdict unproven "a daemon in another network namespace"
expect "$RESULT" "its cold reads are not called cached, and the remedy names the namespace" \
  'w("train").cache.state == "unknown" and (.limits[0].remedy | test("network namespace"))'

# With two targets, only the bytes that used that mount are put down to its daemon.
make_volume disk
chmod 777 disk
cat >tiers.toml <<'PLAN'
workload = [
  { name = "fetch", kind = "stage", from = "main", to = "disk", bytes = "16MiB", files = 4 },
  { name = "publish", kind = "stage", from = "disk", to = "main", bytes = "16MiB", files = 4 },
  { name = "save", kind = "checkpoint", stage_on = "disk", bytes_per_rank = "16MiB", count = 1 },
]
PLAN
run_valid tiers.toml --local 1 --target mfs/1 --target disk=disk
expect "$RESULT" "a copy from that mount is not called cached either" \
  '[w("fetch", "publish").cache.state] == ["unknown", "cold"]'
expect "$RESULT" "the namespace is named for each direction that used the mount" '
  [.warnings[] | select(.message | test("network namespace")) | [.workload, .code]]
    == [["fetch", "unwitnessed_reads"], ["publish", "unwitnessed_writes"], ["save", "unwitnessed_drain"]]'
