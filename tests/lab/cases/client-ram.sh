# shellcheck shell=bash
# Ways in which the client's RAM answers for a disk of 20 MB/s. None passes a limit.

make_slow_disk disk 20000000
make_volume nvme
make_tmpfs ram size=256m
chmod 777 nvme

# make_overlay NAME BELOW [OPTION]
make_overlay() {
  mkdir -m 777 "$1" "$2/$1".{lower,upper,work}
  mount -t overlay overlay -o "lowerdir=$2/$1.lower,upperdir=$2/$1.upper,workdir=$2/$1.work${3:+,$3}" "$1"
  defer umount --lazy "$DIR/$1"
}

cat >save.toml <<'PLAN'
workload = [{ name = "save", kind = "checkpoint", bytes_per_rank = "8MiB", count = 1 }]
limits = { "save.stall_max" = "<= 60s", "save.write_throughput" = ">= 22MB/s" }
PLAN
run_valid save.toml --local 1 --target ram
verdict unproven "a checkpoint on tmpfs" save.stall_max
never_met "its throughput" save.write_throughput
accepting_meets save.stall_max

make_overlay volatile disk volatile
run_valid save.toml --local 1 --target volatile
verdict unproven "a checkpoint on an overlay that ignores fsync" save.stall_max
never_met "its throughput" save.write_throughput

make_overlay durable disk
run_valid save.toml --local 1 --target durable
verdict met "a checkpoint on an overlay that passes fsync on" save.stall_max
verdict missed "its throughput is the disk's" save.write_throughput

cat >direct.toml <<'PLAN'
workload = [{ name = "io", kind = "stream", ops = ["read"], bytes_per_rank = "8MiB", block_size = "256KiB", direct = true }]
limits = { "io.read_p50" = "<= 60s", "io.read_throughput" = ">= 1MB/s" }
PLAN
make_overlay over-ram ram
run_valid direct.toml --local 1 --target over-ram
verdict unproven "direct reads on an overlay over tmpfs"

run_valid direct.toml --local 1 --target disk --set target.main.server_cache=1GiB
verdict unproven "a working set that fits in the servers' cache"
accepting_meets io.read_throughput
run_valid direct.toml --local 1 --target disk --set target.main.server_cache=1MiB
verdict met "one that outgrows it"

cat >load.toml <<'PLAN'
workload = [{ name = "weights", kind = "load", bytes = "8MiB", block_size = "1MiB" }]
limits = { "weights.load_max" = "<= 60s", "weights.read_throughput" = ">= 22MB/s" }
PLAN
run_valid load.toml --local 2 --target disk
verdict unproven "a load that two agents fetch once between them" weights.load_max
never_met "its throughput" weights.read_throughput
run_valid load.toml --local 2 --target disk --set weights.direct=true
verdict met "with direct I/O each fetches its own" weights.load_max
verdict missed "at the disk's speed" weights.read_throughput
run_valid load.toml --local 2 --target disk --set weights.cache=keep
verdict met "a user who means to measure the cache may" weights.load_max

cat >stage.toml <<'PLAN'
target.nvme = { path = "nvme", shared = false }
workload = [{ name = "copy", kind = "stage", to = "nvme", bytes = "8MiB", files = 4 }]
limits = { "copy.stage_max" = "<= 60s", "copy.read_throughput" = ">= 22MB/s" }
PLAN
run_valid stage.toml --local 4 --target disk
never_met "four copies of one working set" copy.read_throughput
expect "$RESULT" "their time passes only if the disk had time to give all four" '
  limit("copy.stage_max").verdict == "unproven" or m("copy"; "stage_max") > 0.9 * 4 * 8388608 / 20e6'

cat >repeats.toml <<'PLAN'
[[workload]]
name = "io"
kind = "stream"
ops = ["read"]
bytes_per_rank = "16MiB"
block_size = "256KiB"
pattern = "random"
with_replacement = true

[limits]
"io.read_throughput" = ">= 22MB/s"
"io.read_p50" = "<= 60s"
"io.worst_node.read_throughput" = ">= 22MB/s"
PLAN
run_valid repeats.toml --local 1 --target disk
never_met "random reads that return to a block" io.read_throughput io.worst_node.read_throughput
verdict unproven "their latency" io.read_p50
printf '[limits]\n"io.read_throughput" = ">= 1MB/s"\n' >modest.toml
run_valid repeats.toml --local 1 --target disk --limits modest.toml
verdict met "the bytes that did come from the disk meet a modest limit" io.read_throughput
expect "$RESULT" "which is judged on them alone" 'limit("io.read_throughput") | .proven < 0.8 * .measured and .proven < 21e6'

cat >absorbed.toml <<'PLAN'
workload = [{ name = "io", kind = "stream", ops = ["write"], bytes_per_rank = "10MiB", block_size = "32KiB" }]

[limits]
"io.write_p99" = "<= 60s"
"io.write_throughput" = ">= 1MB/s"
PLAN
run_valid absorbed.toml --local 1 --target disk
verdict unproven "the latency of buffered writes" io.write_p99
verdict met "their throughput, which includes the fsync" io.write_throughput
run_valid absorbed.toml --local 1 --target disk --set io.direct=true
verdict met "the latency of direct writes" io.write_p99

# `cache = "keep"` lets a limit pass, but doesn't make RAM the storage's capacity.
cat >small-files.toml <<'PLAN'
workload = [{ name = "md", kind = "metadata", files_per_rank = 16, file_size = "128KiB", ops = ["create", "remove"], cache = "keep" }]
PLAN
for fsync in false true; do
  exits 0 "$BIN" run small-files.toml --local 1 --target disk --set "md.fsync=$fsync" \
    --sweep md.ranks_per_node=1,2 --out "sweep-$fsync"
  expect "sweep-$fsync/sweep.json" "a sweep counts created files as capacity only if they were synced: $fsync" \
    "[.curves[] | select(.metric == \"create_rate\").readings[] | .excluded == null] == [$fsync, $fsync]"
done

# Other tools' jobs leave the cache alone, which is no reason to trust it.
cat >job.fio <<'JOB'
[job]
rw=read
bs=256k
size=4m
loops=8
invalidate=0
JOB
"$BIN" import fio job.fio >fio.toml
"$BIN" import ior --ranks 1 --nodes 1 -- ior -w -r -F -t 256k -b 8m >ior.toml
sed 's/^loops=8/direct=1/' job.fio >direct.fio
"$BIN" import fio direct.fio >direct-fio.toml
printf '[limits]\n"job.read_throughput" = ">= 22MB/s"\n"job.read_p50" = "<= 60s"\n' >fio-limits.toml
printf '[limits]\n"ior.read_throughput" = ">= 22MB/s"\n"ior.write_throughput" = ">= 22MB/s"\n' >ior-limits.toml
run_valid fio.toml --local 1 --target disk --limits fio-limits.toml
never_met "a fio job that rereads its file"
run_valid ior.toml --local 1 --target disk --limits ior-limits.toml
never_met "an ior job that never syncs"
run_valid direct-fio.toml --local 1 --target disk --limits fio-limits.toml
verdict met "a direct fio job" job.read_p50

# Each reader's first block holds all that it will need, and the first step isn't measured.
cat >short-epoch.toml <<'PLAN'
[[workload]]
name = "train"
kind = "epoch"
files = 4
samples_per_file = 32
sample_size = "128KiB"
batch = 4
compute = "5ms" # 105 MB/s
direct = true

[limits]
"train.utilization" = ">= 25%"
PLAN
run_valid short-epoch.toml --local 1 --target disk
never_met "a short epoch over packed files"
