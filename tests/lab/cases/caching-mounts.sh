# shellcheck shell=bash
# rclone and s3fs answer from a cache on the client's disk, where no probe sees it. Their bucket is
# behind a link of 24 MB/s.

need_packages fuse3 rclone s3fs
need_minio "$HUB"
start_network
start_minio
make_volume caches
limit_link 1 200mbit
via on 1

# mount_bucket NAME COMMAND...: COMMAND mounts it at $DIR/NAME, on node 1.
mount_bucket() {
  mkdir "$1" "caches/$1"
  s3 PUT "/$1/" --data ''
  spawn 1 "$1" env -u HTTP_PROXY -u http_proxy -u ALL_PROXY -u all_proxy "HOME=$DIR" "${@:2}"
  disown
  defer umount --lazy "$DIR/$1"
  within 60 mountpoint -q "$1"
}

# mount_rclone NAME CACHE-MODE. It uploads a file 5 s after its close by default; a longer wait keeps
# that out of a run on a busy host.
mount_rclone() {
  mount_bucket "$1" rclone mount ":s3:bench/$1" "$DIR/$1" --config /dev/null --s3-provider Minio \
    --s3-endpoint "$AWS_ENDPOINT_URL" --s3-access-key-id "$AWS_ACCESS_KEY_ID" \
    --s3-secret-access-key "$AWS_SECRET_ACCESS_KEY" --allow-other --uid "$(id -u nobody)" \
    --cache-dir "$DIR/caches/$1" --vfs-cache-mode "$2" --vfs-write-back 1h
}

# mount_s3fs NAME OPTIONS [FOLDER-IN-THE-BUCKET]
mount_s3fs() {
  mount_bucket "$1" "AWSACCESSKEYID=$AWS_ACCESS_KEY_ID" "AWSSECRETACCESSKEY=$AWS_SECRET_ACCESS_KEY" \
    s3fs "bench:/${3:-$1}" "$DIR/$1" -f -o "url=$AWS_ENDPOINT_URL,use_path_request_style,allow_other,mp_umask=0,$2"
}

cat >writes.toml <<'PLAN'
workload = [
  { name = "save", kind = "checkpoint", bytes_per_rank = "24MiB", count = 1 },
  { name = "direct", kind = "stream", ops = ["write"], bytes_per_rank = "24MiB", direct = true },
]

[limits]
"save.stall_max" = "<= 60s"
"save.write_throughput" = ">= 30MB/s"
"direct.write_throughput" = ">= 30MB/s"
PLAN
cat >reads.toml <<'PLAN'
workload = [
  { name = "buffered", kind = "load", bytes = "24MiB" },
  { name = "direct", kind = "stream", ops = ["read"], bytes_per_rank = "24MiB", direct = true },
]

[limits]
"buffered.load_max" = "<= 60s"
"buffered.read_throughput" = ">= 30MB/s"
"direct.read_p50" = "<= 60s"
"direct.read_throughput" = ">= 30MB/s"
PLAN

mount_rclone rclone-writes writes
before=$(sent_bytes 1)
run_valid writes.toml --local 1 --target rclone-writes
expect "$RESULT" "the writes stayed on the node" "$(sent_bytes 1) - $before < m(\"save\"; \"write_bytes\") / 10"
verdict unproven "a checkpoint that rclone has yet to upload" save.stall_max
never_met "writes faster than the link" save.write_throughput direct.write_throughput
accepting_meets save.stall_max

mount_rclone rclone-full full
run_valid writes.toml --local 1 --target rclone-full --only direct --set direct.verify=true --keep
said 'partly verified'
exits 3 on 1 "$BIN" verify "$RESULT" --local 1
said 'not seen to leave the clients'
mount_s3fs s3fs-cached "use_cache=$DIR/caches/s3fs-cached"
for mount in rclone-full s3fs-cached; do
  before=$(received_bytes 1)
  run_valid reads.toml --local 1 --target "$mount"
  expect "$RESULT" "$mount fetched less than it gave" \
    "$(received_bytes 1) - $before < ([.workloads[].metrics.read_bytes.value] | add) / 2"
  verdict unproven "reads from the cache of $mount" buffered.load_max direct.read_p50
  never_met "reads faster than the link" buffered.read_throughput direct.read_throughput
done

# Without its cache, s3fs uploads in fsync and fetches at each open.
mount_s3fs s3fs "tmpdir=$DIR/caches/s3fs"
run_valid writes.toml --local 1 --target s3fs
verdict met "a checkpoint that s3fs uploaded" save.stall_max
verdict missed "writes at the link's speed" save.write_throughput direct.write_throughput
run_valid reads.toml --local 1 --target s3fs
verdict met "reads that s3fs fetched" buffered.load_max
verdict missed "reads at the link's speed" buffered.read_throughput direct.read_throughput

# Two mounts of one folder each upload whole files, so a file that both write loses a part.
mount_s3fs twin "tmpdir=$DIR/caches/twin" s3fs
echo 'workload = [{ name = "weights", kind = "load", bytes = "24MiB", verify = true }]' >load.toml
run_on s3fs twin -- load.toml
expect "$RESULT" "two nodes load intact weights through s3fs" 'm("weights"; "read_bytes") == 2 * 24 * 1048576'
one_workload checkpoint 'bytes_per_rank = "1MiB", layout = "shared-file"'
refused 'several writers.*file-per-rank' --local 2 --target s3fs
one_workload checkpoint 'bytes_per_rank = "8MiB", writers = 2'
refused 'several writers.*writers = 1' --local 1 --target s3fs
one_workload stream 'bytes_per_rank = "4MiB", layout = "shared-file"'
refused 'several writers.*file-per-rank' --local 2 --target rclone-full
