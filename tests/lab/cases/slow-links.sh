# shellcheck shell=bash
# MooseFS behind links of 12 MB/s: what its clients absorb passes no limit, and what crosses does.

start_network
start_moosefs
make_volume disk
chmod 777 mfs/1 disk
for node in 1 2 3 4; do limit_link "$node" 100mbit; done
via on 1

# The client takes direct writes into its own buffers, and sends them during the fsync.
cat >direct.toml <<'PLAN'
workload = [{ name = "io", kind = "stream", ops = ["write"], bytes_per_rank = "5MiB", block_size = "16KiB", direct = true }]

[limits]
"io.write_p99" = "<= 60s"
"io.first_finisher_write_throughput" = ">= 18MB/s"
"io.write_throughput" = ">= 1MB/s"
PLAN
# When the first node ends, the second has had all its writes acknowledged and sent a quarter.
limit_link 2 25mbit
run_on mfs/{1,2} -- direct.toml
limit_link 2 100mbit
verdict unproven "the latency of direct writes that the client buffers" io.write_p99
never_met "the first finisher's rate, on links of 15 MB/s together" io.first_finisher_write_throughput
verdict met "their throughput, which includes the fsync" io.write_throughput
accepting_meets io.write_p99
exits 1 on 1 "$BIN" run direct.toml --local 1 --target mfs/1 --versus disk --repeat 2 --out versus
expect versus/comparison.json "nor does that latency take part in a comparison, as their throughput does" '
  [.metrics[] | select(.metric == "write_p99").verdict] == ["withheld"]
  and [.metrics[] | select(.metric == "write_throughput").verdict | IN("b", "inconclusive")] == [true]'

# As ceph-fuse does, each client keeps what it has read. Each writes one file, since two writers of
# one chunk can wait 30 s for its lock.
for node in 1 2; do
  mount_quirkfs "caching$node" "mfs/$node" caches
done
cat >load.toml <<'PLAN'
workload = [{ name = "weights", kind = "load", bytes = "8MiB", files = 2, count = 10 }]
limits = { "weights.load_mean" = "<= 60s", "weights.read_throughput" = ">= 28MB/s" }
PLAN
before=$(($(received_bytes 1) + $(received_bytes 2)))
run_on caching1 caching2 -- load.toml
expect "$RESULT" "most loads crossed no link" \
  "$(received_bytes 1) + $(received_bytes 2) - $before < m(\"weights\"; \"read_bytes\") / 2"
verdict unproven "loads from a cache in the filesystem's client" weights.load_mean
never_met "their throughput" weights.read_throughput

# As on NFS with all_squash, the run's own files seem to be another user's.
mount_quirkfs squashed mfs/1 owner=4242
cat >train.toml <<'PLAN'
workload = [{ name = "train", kind = "epoch", files = 8, sample_size = "1MiB" }]
limits = { "train.sample_rate" = ">= 1/s", "train.read_throughput" = ">= 1MB/s" }
PLAN
run_valid train.toml --local 1 --target squashed
verdict met "reads of files that are shown as another user's"
expect "$RESULT" "the cache probe works on them" 'w("train").cache.state == "cold" and m("train"; "cached_fraction") < 0.05'

# The client sends a file when it is closed.
cat >small-files.toml <<'PLAN'
workload = [{ name = "md", kind = "metadata", files_per_rank = 100, file_size = "32KiB", ops = ["create", "remove"] }]
limits = { "md.create_rate" = ">= 1/s" }
PLAN
before=$(sent_bytes 1)
run_valid small-files.toml --local 1 --target mfs/1
expect "$RESULT" "small files crossed the link without an fsync" "$(sent_bytes 1) - $before >= m(\"md\"; \"write_bytes\")"
verdict met "their rate"
expect "$RESULT" "no warning says that they stayed in RAM" 'all(.warnings[]; .code != "unsynced_writes")'

cat >fleet.toml <<'PLAN'
workload = [
  { name = "together", kind = "stream", ops = ["read"], bytes_per_rank = "4MiB", block_size = "1MiB" },
  { name = "alone", kind = "stream", ops = ["read"], bytes_per_rank = "4MiB", block_size = "1MiB", one_at_a_time = true },
]
PLAN
# sized VERDICT WHAT OPTIONS...: the last run, for 32 nodes that need far more than it gave.
sized() {
  "$BIN" size "$RESULT" --gpus 256 --read-per-gpu 10MB/s --gpu-hour-price 2 --json "${@:3}" >size.json
  expect size.json "$2" ".needs[0].verdict == \"$1\" and (.idle.monthly_cost > 0) == (\"$1\" == \"short\")"
}
grep -v alone fleet.toml >together.toml
for node in 1 2 3 4; do limit_link "$node" 50mbit; done
run_on mfs/{1,2,3,4} -- together.toml
sized unproven "four nodes can't show that 32 would be short"
# A read on a shaped link can stall for half a second, which would make a brief round look like contention.
run_on mfs/{1,2,3,4} -- fleet.toml --set together.bytes_per_rank=40MiB
sized unproven "nor if each is as slow alone, behind its own link"
for node in 1 2 3 4; do limit_link "$node" 1gbit; done
on 0 tc qdisc replace dev br0 root tbf rate 100mbit burst 256kb latency 50ms
run_on mfs/{1,2,3,4} -- fleet.toml
sized short "they can if a node alone is faster than its share of the server's link"
