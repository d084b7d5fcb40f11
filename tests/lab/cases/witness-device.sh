# shellcheck shell=bash
# On a throttled device, an ordinary user's witness sees the bytes that each kind of workload counts.

make_volume disk
make_volume nvme
chmod 777 disk nvme
throttle disk 200000000
via "${SLOW[@]}"

cat >plan.toml <<'PLAN'
target.nvme = { path = "nvme", shared = false }
workload = [
  { name = "save", kind = "checkpoint", bytes_per_rank = "12MiB", count = 2, restore = true },
  { name = "one-file", kind = "checkpoint", bytes_per_rank = "12MiB", count = 1, layout = "shared-file", writers = 2 },
  { name = "async", kind = "checkpoint", bytes_per_rank = "12MiB", count = 1, stage_on = "nvme" },
  { name = "train", kind = "epoch", files = 96, sample_size = "256KiB", epochs = 2 },
  { name = "blocks", kind = "stream", bytes_per_rank = "16MiB", block_size = "1MiB" },
  { name = "queued", kind = "stream", bytes_per_rank = "8MiB", block_size = "64KiB", pattern = "random", queue_depth = 8 },
  { name = "ramped", kind = "stream", ops = ["read"], bytes_per_rank = "8MiB", block_size = "64KiB", pattern = "random", ramp_up = "300ms", duration = "1500ms" },
  { name = "files", kind = "metadata", files_per_rank = 12, file_size = "1MiB", fsync = true },
  { name = "weights", kind = "load", bytes = "24MiB", files = 3, count = 2 },
  { name = "copy", kind = "stage", bytes = "24MiB", files = 6, to = "nvme" },
]
PLAN

# Prints WORKLOAD, METRIC and witnessed over counted bytes, for all bytes that a result counts.
# shellcheck disable=SC2016
ratios='.workloads[] | .name as $name | .metrics as $all
  | (["read_bytes", "witnessed_read_bytes"], ["write_bytes", "witnessed_write_bytes"],
     ["drain_write_bytes", "drain_witnessed_write_bytes"]) as [$counted, $seen]
  | select($all[$counted].value > 0)
  | {$name, $counted, ratio: (($all[$seen].value // 0) / $all[$counted].value)}'

# are_witnessed WHAT JQ-FILTER-OF-RATIOS
are_witnessed() {
  value "$RESULT" "[$ratios | $2]" >ratios.json
  jq -r '"witnessed over counted: " + (map("\(.name).\(.counted) \(.ratio * 1000 | round / 1000)") | join(", "))' ratios.json
  expect ratios.json "$1" 'length >= 14 and all(.[]; .ratio | near(1; 0.03))'
  expect "$RESULT" "the witness is named" 'all(.workloads[]; .witness | test("process_io|block_device"))'
}

for direct in false true; do
  run_valid plan.toml --target disk --local 1 --set "*.direct=$direct"
  are_witnessed "one agent, direct = $direct" .
done

run_valid plan.toml --target disk --local 3 --set '*.direct=true'
are_witnessed "three agents on one device count it once" .

# The three share a page cache, so what all of them read is fetched once.
run_valid plan.toml --target disk --local 3
are_witnessed "three agents with one page cache" 'select(.counted != "read_bytes" or (.name | IN("weights", "copy") | not))'
expect "$RESULT" "a load that three agents share is witnessed once" '
  m("weights"; "witnessed_read_bytes") / m("weights"; "read_bytes") | near(1 / 3; 0.03)'
