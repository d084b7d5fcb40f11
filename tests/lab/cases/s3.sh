# shellcheck shell=bash
# Every workload against a real MinIO, which is then interrupted, restarted and made to speak TLS.

need_minio
start_network
start_minio
mkdir nvme
s3 PUT /runs/theirs --data mine

# run CODE PLAN OUT OPTIONS...
run() {
  exits "$1" on 0 "$BIN" run "$2" --local 2 --target s3://bench/runs --out "$3" "${@:4}"
  cp last.log "$3/output"
}

both_have_a_part() {
  (($(find minio/.minio.sys/multipart -name part.1 2>/dev/null | wc -l) >= 2))
}

# start_uploading OUT OPTIONS...: runs slow.toml until each rank has sent a part. MinIO never lists an
# upload whose first request was cut off, so no earlier fault could be cleaned up.
start_uploading() {
  spawn 0 "$1" "$BIN" run slow.toml --local 2 --target s3://bench/runs --out "$@"
  coordinator=$!
  within 30 both_have_a_part
}

is_tidy() {
  [[ $(objects) == 'runs/theirs 4 0' ]] || fail "$1: the bucket holds $(objects | head -n 3)"
  ! has_open_uploads || fail "$1: an upload is still open"
  echo "ok: $1 leaves no object and no upload"
}

cat >all.toml <<'END'
target.nvme = { path = "nvme", shared = false }
workload = [
  { name = "save", kind = "checkpoint", bytes_per_rank = 17_000_001, writers = 2, count = 2, retain = 1, restore = true, verify = true },
  { name = "async", kind = "checkpoint", bytes_per_rank = "9MiB", count = 1, stage_on = "nvme", restore = true, verify = true },
  { name = "train", kind = "epoch", files = 1100, sample_size = 3000, verify = true },
  { name = "blocks", kind = "stream", bytes_per_rank = "22MiB", files_per_rank = 2, block_size = "1MiB", queue_depth = 2, verify = true },
  { name = "weights", kind = "load", bytes = "27MiB", files = 3, verify = true },
  { name = "fetch", kind = "stage", to = "nvme", bytes = "2MiB", files = 4, verify = true },
  { name = "archive", kind = "stage", from = "nvme", to = "main", bytes = "18MiB", files = 2, verify = true },
]
END
run 0 all.toml kept --keep
has_objects 2 '/save/checkpoint-000001/rank-0000[01] 17000001 3$'
has_objects 3 '/save/'
has_objects 2 '/async/checkpoint-000000/rank-0000[01] 9437184 2$'
has_objects 1 '/async/checkpoint-000000/manifest.json '
has_objects 1100 '^runs/stallbench-dataset-.*/sample-[0-9]+ 3000 0$'
has_objects 4 '/blocks/rank-[01].* 11534336 3$'
has_objects 3 '/weights/weights-0000[012] 9437184 2$'
has_objects 2 '/archive/.*/sample-[01] 9437184 2$'
[[ $(find nvme -path '*/fetch/*' -size 524288c | wc -l) == 8 ]] || fail "the nodes lack their copies"
s3 GET "/$(objects | grep -o '.*/save/.*/manifest.json')" >manifest.json
expect manifest.json "the manifest names the files" '.files == {"rank-00000": 17000001, "rank-00001": 17000001}'
expect kept/result.json "all bytes are counted" 'm("save"; "write_bytes") == 68000004 and
  m("save"; "read_bytes") == 68000004 and m("weights"; "read_bytes") == 54 * 1048576'
expect kept/result.json "a sample is one request, met by no cache" 'm("train"; "requests") == 1100 and
  m("train"; "retries") == 0 and m("train"; "cached_fraction") == 0'
expect kept/result.json "the first byte comes before the last" 'm("blocks"; "first_byte_p50") > 0 and
  m("blocks"; "first_byte_p50") < m("blocks"; "read_p50") and m("blocks"; "read_ops") == 44'

exits 0 on 0 "$BIN" clean s3://bench/runs --keep-datasets
has_objects 1103 .
echo 'workload = [{ name = "train", kind = "epoch", files = 1100, sample_size = 3000, verify = true }]' >train.toml
run 0 train.toml again
expect again/result.json "the kept dataset is read again" 'w("train").reused_dataset'
exits 0 on 0 "$BIN" clean s3://bench/runs
is_tidy clean

# Each pass is an upload, and the one that time cuts short is aborted.
echo 'workload = [{ kind = "stream", bytes_per_rank = "12MiB", queue_depth = 2, duration = "1s", verify = true }]' >loop.toml
run 0 loop.toml looped
is_tidy "a stream that loops"

echo 'workload = [{ name = "slow", kind = "stream", bytes_per_rank = "24MiB", throughput_limit = "12MiB/s", verify = true }]' >slow.toml
start_uploading restarted
kill_minio
# A part is due every 0.7 s, and MinIO can restart faster than that.
sleep 2
start_minio
SITE=restarted ends_with 0 "$coordinator"
expect restarted/result.json "a restart costs retries, and no data" 'm("slow"; "retries") > 0 and
  m("slow"; "write_bytes") == 48 * 1048576 and m("slow"; "read_bytes") == 48 * 1048576'
is_tidy "a restart"

endless=(--set slow.bytes_per_rank=10GiB)
start_uploading interrupted "${endless[@]}"
kill -INT "$coordinator"
SITE=interrupted ends_with 130 "$coordinator"
is_tidy SIGINT

start_uploading killed "${endless[@]}"
pgrep --parent "$coordinator" | xargs kill -KILL
SITE=killed ends_with 3 "$coordinator"
has_open_uploads || fail "killed agents can't have aborted their uploads"
exits 0 on 0 "$BIN" clean s3://bench/runs
is_tidy "clean, after a kill,"

AWS_SECRET_ACCESS_KEY=not$AWS_SECRET_ACCESS_KEY run 3 slow.toml wrong-key
said 'SignatureDoesNotMatch.*check AWS_ACCESS_KEY_ID'
exits 2 on 0 "$BIN" clean s3://absent
said 'create the bucket'

small=(--set slow.throughput_limit= --set slow.bytes_per_rank=9MiB)
mkdir -p home/.aws
printf '[profile lab]\nendpoint_url = http://localhost:19321\ns3 =\n  addressing_style = virtual\n' >home/.aws/config
printf '[lab]\naws_access_key_id = %s\naws_secret_access_key = %s\n' "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY" >home/.aws/credentials
HOME=$DIR/home AWS_PROFILE=lab AWS_ENDPOINT_URL='' AWS_ACCESS_KEY_ID='' AWS_SECRET_ACCESS_KEY='' run 0 slow.toml profile "${small[@]}"
is_tidy "a run by a profile, with virtual-hosted URLs,"

kill_minio
run 3 slow.toml down
said 'Connection refused'
certify_minio 127.0.0.1
start_minio
run 3 slow.toml untrusted
said AWS_CA_BUNDLE
# As an editor on Windows saves it.
sed '1s/^/\xef\xbb\xbf/; s/$/\r/' certs/public.crt >ca.pem
AWS_CA_BUNDLE=$DIR/ca.pem run 0 slow.toml tls "${small[@]}"
is_tidy "a run over TLS"

! grep -rlF -e "$AWS_SECRET_ACCESS_KEY" -e "$AWS_ACCESS_KEY_ID" -e 127.0.0.1:19321 \
  --exclude-dir minio --exclude-dir home --exclude minio.log --exclude stallbench . || fail "these show a credential or the endpoint"
echo "ok: no output shows a credential or the endpoint"
