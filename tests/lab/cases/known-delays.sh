# shellcheck shell=bash disable=SC2016
# strace holds system calls back for known times, so every time and rate follows by arithmetic.
# The runs mostly sleep, and all go at once.

need_packages strace python3
make_volume disk
start_network
# A busy machine only ever adds time.
JQ_LIBRARY+='
  def lasts($seconds): . >= 0.98 * $seconds and . < 1.25 * $seconds + 0.02;
  def is($metric; $seconds): .workloads[0].metrics[$metric].value | lasts($seconds);
  def rate($metric; $amount; $seconds): $amount / .workloads[0].metrics[$metric].value | lasts($seconds);
  def of($metric): .workloads[0].metrics[$metric].value;'

# strace has one timer for all threads. Setting it for one call can drop the SIGALRM that was to release
# another, which is then held twice as long. So this runs strace with a SIGALRM every 5 ms.
WITH_ALARMS=(/usr/bin/python3 -c '
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
os.execvp(sys.argv[1], sys.argv[1:])')

# holding NAME 'CALL=MILLISECONDS[:when=...]...' COMMAND...: logs those calls to NAME.trace.
holding() {
  local rule call options=() calls=
  for rule in $2; do
    call=${rule%%=*} rule=${rule#*=}
    calls+=,$call
    options+=(-e "inject=$call:delay_exit=${rule%%:*}ms${rule#"${rule%%:*}"}")
  done
  "${WITH_ALARMS[@]}" strace -f --seccomp-bpf -qq -ttt -s 0 -o "$1.trace" -e "trace=${calls#,}" \
    "${options[@]}" "${@:3}"
}

# write_plan NAME KEYS
write_plan() {
  mkdir "disk/$1"{,.second}
  printf '%s\n' "target.main.path = 'disk/$1'" "target.second.path = 'disk/$1.second'" \
    "workload = [{ name = '$1', block_size = 4096, $2 }]" >"$1.toml"
}

# alone NAME DELAYS KEYS: starts a run of one workload on one agent.
runs=()
alone() {
  write_plan "$1" "$3"
  holding "$1" "$2" "$BIN" run "$1.toml" --local 1 --keep --out "$1" >"$1.log" 2>&1 &
  runs+=($!)
}

# pair NODE NAME DELAYS-OF-n1 DELAYS-OF-n2 KEYS: as `alone`, on two agents in that node.
pair() {
  local agent delays=("" "$3" "$4")
  write_plan "$2" "$5"
  spawn "$1" "$2" "$BIN" run "$2.toml" --listen "127.0.0.1:$PORT" --agents 2 --join-timeout 30s --out "$2"
  runs+=($!)
  for agent in 1 2; do
    holding "$2.n$agent" "${delays[agent]}" nsenter "--net=/run/netns/$NAMESPACE$1" \
      "$BIN" agent --join "127.0.0.1:$PORT" --name "n$agent" >"$2.n$agent.log" 2>&1 &
    runs+=($!)
  done
}

alone save 'pwrite64=200 fsync=150 /^renameat=100 pread64=100' \
  'kind = "checkpoint", bytes_per_rank = 12288, count = 2, interval = "1s", restore = true'
alone handles 'openat=20 close=40' 'kind = "checkpoint", bytes_per_rank = 4096, count = 3'
alone drained 'pwrite64=100 pread64=200' \
  'kind = "checkpoint", bytes_per_rank = 12288, count = 2, interval = "1500ms", stage_on = "second"'
alone unsynced 'pwrite64=100 fsync=600' 'kind = "checkpoint", bytes_per_rank = 8192, count = 2, fsync = false, commit = "none", interval = "200ms", serialize_rate = 40960'
alone kv 'pread64=100 pwrite64=200 fsync=100' 'kind = "kv-cache", bytes_per_token = 4096, context_tokens = 4, chunk_tokens = 1, threads_per_user = 2, hit_rate = 0.5, capacity = 32768, count = 2, fsync = true'
alone import 'getdents64=100' 'kind = "startup", ranks_per_node = 2, packages = 2, modules = 2, libraries = 0, compute = "300ms", count = 2'
alone train 'pread64=200' \
  'kind = "epoch", files = 8, subfolders = 1, sample_size = 4096, readers = 1, compute = "50ms", epochs = 2'
alone evicting 'pread64=100 /^fadvise64=100' 'kind = "epoch", files = 8, sample_size = 4096, readers = 1'
alone weights 'pread64=200' 'kind = "load", bytes = 32768, readers = 2, count = 2'
alone copy 'pread64=100 pwrite64=150' 'kind = "stage", to = "second", bytes = 16384, files = 4, copiers = 2'
alone names '/^renameat=150 unlinkat=100 mkdirat=50 getdents64=75' \
  'kind = "metadata", files_per_rank = 3, folders_per_rank = 4, ops = ["create", "list", "rename", "remove"]'
alone files 'newfstatat=50 pwrite64=100 fsync=150' \
  'kind = "metadata", files_per_rank = 3, folders_per_rank = 4, file_size = 1, fsync = true, ops = ["create", "stat"]'
# Of 1,200 calls each, 2%, 0.25% and one are slow.
alone tails 'pwrite64=100:when=50+50 pread64=300:when=390+390 fdatasync=400:when=600' \
  'kind = "stream", bytes_per_rank = 4915200, fsync_every = 1, fdatasync = true, fsync = false'
pair 1 uneven 'pwrite64=100 pread64=100' 'pwrite64=280 pread64=280' 'kind = "stream", bytes_per_rank = 28672'
pair 2 late 'openat=0' 'openat=0 clock_nanosleep=300' 'kind = "checkpoint", bytes_per_rank = 1, count = 1'
all_succeed "${runs[@]}"

expect save/result.json "a stall is three writes, an fsync, and the commit's rename and fsync" '
  is("stall_write"; 0.6) and is("stall_fsync"; 0.15) and is("stall_commit"; 0.25)
  and is("stall_mean"; 1) and is("stall_max"; 1) and of("stall_harness") < 0.1
  and (of("idle_fraction") | near(0.5; 0.12))'
expect save/result.json "write throughput counts the fsync and not the commit" '
  rate("write_throughput"; 12288; 0.75) and rate("write_rate"; 3; 0.75) and rate("fsync_rate"; 1; 0.75)
  and is("write_p50"; 0.2) and is("fsync_p50"; 0.15)'
expect save/result.json "a restore is three reads" '
  is("restore_mean"; 0.3) and is("restore_max"; 0.3) and rate("read_throughput"; 12288; 0.3) and is("read_p50"; 0.1)'
expect handles/result.json "opening and closing are in the stall" '
  is("stall_open"; 0.02) and is("stall_close"; 0.04) and is("open_p50"; 0.02) and is("close_p50"; 0.04)
  and of("open_ops") == 3 and of("close_ops") == 3'
expect drained/result.json "a drain reads and writes each block, after the stall" '
  is("stall_mean"; 0.3) and is("drain_mean"; 0.9) and is("drain_max"; 0.9) and is("time_to_safe_mean"; 1.2)
  and rate("drain_write_throughput"; 12288; 0.9) and is("drain_read_p50"; 0.2) and is("drain_write_p50"; 0.1)'
expect unsynced/result.json "without fsync, a stall is serializing, two writes, and what the interval left of the last sync" '
  is("stall_serialize"; 0.2) and is("stall_write"; 0.2) and of("stall_fsync") == 0 and is("backpressure_max"; 0.4)
  and is("stall_max"; 0.8) and is("time_to_safe_max"; 1.4) and rate("write_throughput"; 8192; 1)'
expect kv/result.json "two threads fetch or store four chunks in two turns" '
  is("fetch_p50"; 0.2) and is("fetch_max"; 0.2) and is("store_p50"; 0.6) and rate("token_rate"; 8; 0.8)'
expect import/result.json "an import lists two folders, and computes" 'is("startup_mean"; 0.7) and is("startup_max"; 0.7)'

expect train/result.json "a step of 50 ms waits 150 ms for a sample that takes 200" '
  is("sample_p50"; 0.2) and is("step_stall_p99"; 0.15) and is("step_stall_max"; 0.15)
  and is("stall_total"; 14 * 0.15) and rate("utilization"; 0.05; 0.2)'
expect train/result.json "an epoch is eight samples and the last step" '
  is("first_step_mean"; 0.2) and is("first_step_max"; 0.2) and is("epoch_mean"; 1.65) and is("epoch_max"; 1.65)
  and rate("sample_rate"; 8; 1.65) and (0.4 / (1 - of("lost_fraction")) | lasts(1.65))
  and of("epochs") == 2 and of("steps") == 16'
expect evicting/result.json "evicting is the harness's time, and in no latency" '
  (of("harness_fraction") | near(0.5; 0.15)) and is("sample_p50"; 0.1) and is("read_p50"; 0.1)'
expect weights/result.json "two readers load eight blocks in four turns" 'is("load_mean"; 0.8) and is("load_max"; 0.8)'
expect copy/result.json "two copiers move four blocks in two turns" 'is("stage_mean"; 0.5) and is("stage_max"; 0.5)'

# A listing ends with a second call, which finds nothing.
expect names/result.json "each operation on a name takes its call's time" '
  . as $result | {mkdir: 0.05, rename: 0.15, dir_rename: 0.15, remove: 0.1, rmdir: 0.1, list: 0.15} | to_entries
  | all(. as {$key, $value} | $result | is($key + "_p50"; $value) and rate($key + "_rate"; 1; $value))'
expect names/result.json "one listing sees three names" 'of("list_entries") == 3 and rate("list_entry_rate"; 3; 0.15)'
calls() {
  grep -cE "$1" names.trace
}
expect names/result.json "the counts are those of the calls" "
  [of(\"mkdir_ops\", \"dir_rename_ops\", \"rmdir_ops\", \"rename_ops\", \"remove_ops\")] == [$(calls 'mkdirat.*"folder\.'),
  $(calls 'renameat.*"folder\.'), $(calls 'unlinkat.*"folder\.'), $(calls 'renameat.*"file\.'), $(calls 'unlinkat.*"file\.')]"
expect files/result.json "a create includes its write and its fsync" '
  is("create_p50"; 0.25) and rate("create_rate"; 1; 0.25) and is("stat_p50"; 0.05) and rate("stat_rate"; 1; 0.05)
  and is("dir_stat_p50"; 0.05) and rate("dir_stat_rate"; 1; 0.05)'

expect tails/result.json "each percentile sees the slow calls that lie beyond it, and no others" '
  of("write_p50") < 0.05 and is("write_p99"; 0.1) and of("read_p99") < 0.15 and is("read_p999"; 0.3)
  and of("fsync_p999") < 0.3 and is("fsync_max"; 0.4)'

expect uneven/result.json "when n1 has moved seven blocks, n2 has moved two" '
  . as $result | all("write", "read"; . as $op | $result | rate($op + "_throughput"; 14 * 4096; 7 * 0.28)
    and (of("first_finisher_\($op)_throughput") | near(9 * 4096 / 0.7; 0.2)))'
expect uneven/result.json "each node has its own figures" '
  .workloads[0].nodes | map(.metrics) | (.[0].write_p50 | lasts(0.1)) and (.[1].write_p50 | lasts(0.28))
  and (28672 / .[0].read_throughput | lasts(0.7))'
apart=$(grep -h 'openat.*rank-0' late.n[12].trace | awk '{print $2}' | jq -s 'max - min')
expect late/result.json "a node that oversleeps opens its file $apart s late" \
  "$apart > 0.1 and (of(\"start_skew\") | near($apart; 0.2))"
