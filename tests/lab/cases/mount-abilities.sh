# shellcheck shell=bash
# shellcheck disable=SC2016
# Preflight learns what a mount can do. It adapts the plan, or refuses it with a remedy that works.

# Direct I/O on sectors of 4 KiB.
make_device large
losetup --sector-size 4096 "$DEVICE"
mkfs.ext4 -q -b 4096 "$DEVICE"
mkdir large
mount "$DEVICE" large
defer umount --lazy "$DIR/large"
chmod 777 large
for keys in 'block_size = 512' 'block_size = 6144' 'block_size = 6144, queue_depth = 4'; do
  one_workload stream "bytes_per_rank = 100_000, direct = true, verify = true, $keys"
  refused 'needs multiples of 4,096 bytes.*`block_size`' --target large
done
run_valid plan.toml --target large --set w.block_size=8192
expect "$RESULT" "whole sectors work, and the disk is disclosed" '.nodes[0].targets.main
  | .capabilities.direct_alignment == 4096 and .settings.logical_block_size == "4096"'
mkdir large/corpus
head -c 80000 /dev/urandom | split --bytes 10000 - large/corpus/
one_workload epoch 'dataset = "large/corpus", block_size = 512, direct = true'
refused 'needs multiples of 4,096 bytes'

make_volume disk
mkdir -m 777 disk/{flat,once,garbled,late,rclone}

# A mount that garbles direct writes passes the buffered trial, and only the plan's own way shows it.
mount_quirkfs garbled disk/garbled garbles_direct
one_workload stream 'ops = ["write"], bytes_per_rank = "1MiB", block_size = "64KiB", direct = true'
refused 'direct transfers of 64.* KiB failed.*offset 4096.*`direct = false`' --target garbled
refused 'through io_uring failed' --target garbled --set w.queue_depth=4
run_valid plan.toml --target garbled --set w.direct=false
refused 'only Lustre takes them' --target garbled --set target.main.stripe_count=-1

# No folder can be renamed, and the count of inodes is made up.
mount_quirkfs flat disk/flat folder_rename=24,inodes=3
one_workload checkpoint 'bytes_per_rank = 100_000, count = 3, restore = true, verify = true, direct = true'
refused "can't rename a folder.*commit = .marker" --target flat --set w.commit=rename
run_valid plan.toml --local 2 --target flat --keep
expect "$RESULT" "a checkpoint is committed by a marker, and the result says so" \
  '.plan.workload[0].commit == "marker" and any(.warnings[]; .code == "marker_commit")'
saved=$(cd disk/flat/stallbench-*/w && stat -c '%n %s' -- */rank-* | xargs)
[[ $saved == "$(echo checkpoint-00000{1,2}/rank-0000{0,1}\ 100000)" ]] || fail "on disk: $saved"
expect disk/flat/stallbench-*/w/checkpoint-000002/manifest.json "the marker lists the files" \
  '.files == { "rank-00000": 100000, "rank-00001": 100000 }'
rm -r disk/flat/*
one_workload metadata 'files_per_rank = 5, folders_per_rank = 2'
refused "can't rename a folder.*without .rename" --target flat

one_workload epoch 'files = 40, sample_size = 5000, keep_dataset = true, verify = true'
for reused in false true; do
  run_valid plan.toml --local 2 --target flat
  expect "$RESULT" "a dataset is kept without a rename; reused: $reused" "w(\"w\").reused_dataset == $reused"
done
rm -r disk/flat/*
run_as_user plan.toml --target flat --set w.files=100_000 --set w.timeout=1s
is_invalid "the generating is cut short"
is_empty disk/flat || fail "half a dataset is left"

# Each file is written once, from start to end.
mount_quirkfs once disk/once writes_once,folder_rename=38
while IFS='|' read -r kind keys cause; do
  one_workload "$kind" "block_size = \"64KiB\", $keys"
  if [[ $cause ]]; then refused "$cause" --local 2 --target once; else run_valid plan.toml --local 2 --target once; fi
done <<'PLANS'
stream|bytes_per_rank = "1MiB", ops = ["mixed"]|can't rewrite a file.*; set `ops = .*`$
stream|bytes_per_rank = "1MiB", ops = ["read", "write"]|can't rewrite a file.*; set `ops = .*`$
stream|bytes_per_rank = "1MiB", prepare = "fill"|can't rewrite a file[^;]*; leave out `prepare`$
stream|bytes_per_rank = "1MiB", duration = "1s"|can't rewrite a file.*`duration`
stream|bytes_per_rank = "1MiB", pattern = "random"|can't write a file out of order.*sequential
stream|bytes_per_rank = "1MiB", layout = "shared-file"|file-per-rank
checkpoint|bytes_per_rank = "1MiB", writers = 2|writers = 1
checkpoint|bytes_per_rank = "1MiB", restore = true, verify = true|
stream|bytes_per_rank = "1MiB", verify = true|
load|bytes = "1MiB", files = 3, verify = true|
PLANS

# rclone without its cache is such a mount, and says that no inode is free.
need_packages rclone
mkdir rclone
rclone mount disk/rclone rclone --config /dev/null --allow-other --uid "$(id -u nobody)" 2>rclone.log &
defer umount --lazy "$DIR/rclone"
within 60 mountpoint -q rclone
run_valid plan.toml --local 2 --target rclone
one_workload stream 'bytes_per_rank = "1MiB", ops = ["write", "write"]'
refused "can't rewrite a file" --target rclone

# Nodes that divide the weights in different ways would leave parts of them unwritten.
start_network
start_agent 1 disk/once
start_agent 2 once
one_workload load 'bytes = "1MiB"'
exits 3 coordinate 2 plan.toml --out unlike
said "n2: .*can't let several threads write one file, although that of n1 can"

# Each of two mounts shows the other's files late.
for node in 1 2; do mount_quirkfs "late$node" disk/late "name_ms=${NAME_MS:-1500}"; done
cat >late.toml <<'PLAN'
workload = [{ name = "train", kind = "epoch", files = 8, subfolders = 2, sample_size = 5000, verify = true }]
PLAN
run_on late1 late2 -- late.toml
expect "$RESULT" "an epoch waits until the other node's files appear" 'm("train"; "samples") == 8'
is_empty disk/late || fail "files are left"
