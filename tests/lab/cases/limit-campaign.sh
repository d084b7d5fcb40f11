# shellcheck shell=bash
# Random plans on disks of known speed, with limits just beyond what that speed allows. None is met.
# CAMPAIGN_SEED fixes the plans; CAMPAIGN_RUNS says how many.
#
# A limit is what the figure would be if the disk were 10% faster and moved every byte that the figure
# counts. That is beyond the truth: unlike a cgroup's throttle, these disks hold background writeback
# too and give only 2 ms of credit, which is 2% of the shortest phase here. A figure needs only 95% of
# its bytes proven, which leaves 3%. Utilization gets 20%, since prefetching may add a tenth to it.

seed=${CAMPAIGN_SEED:-1}
runs=${CAMPAIGN_RUNS:-120}
lanes=${CAMPAIGN_LANES:-6}
speed=10000000
beyond=$((speed * 11 / 10))
KiB=1024
MiB=$((1024 * KiB))
chosen=

# pick VARIABLE CHOICE...
pick() {
  printf -v "$1" %s "${@:2 + RANDOM % ($# - 1):1}"
}

# one_in N
one_in() {
  ((RANDOM % $1 == 0))
}

# key NAME CHOICE...: gives the workload one of the choices, which is also left in `chosen`.
key() {
  pick chosen "${@:2}"
  [[ $chosen =~ ^([0-9]+|true|false|\[.*)$ ]] && echo "$1 = $chosen" || echo "$1 = \"$chosen\""
}

# at_least METRIC BYTES-FOR-EACH [UNIT]: a limit on a rate.
at_least() {
  limits+=("\"$name.$1\" = \">= $((beyond / $2 + 1))${3:-}/s\"")
}

# at_most METRIC BYTES: a limit on the time to move them.
at_most() {
  limits+=("\"$name.$1\" = \"<= $(($2 * 1000000 / beyond))us\"")
}

random_checkpoint() {
  local total
  pick total $((3 * MiB)) $((6 * MiB))
  key bytes_per_rank $((total / ranks))
  key block_size 64KiB 1MiB 4MiB
  key layout file-per-rank shared-file
  key writers 1 1 2
  key count 1 1 2
  at_most stall_mean "$total"
  at_least write_throughput 1 B
  key restore true true false
  if [[ $chosen == true ]]; then
    at_most restore_mean "$total"
    at_least read_throughput 1 B
  fi
}

random_epoch() {
  local steps batch size packed=1 percent
  pick steps 4 12 24 48
  pick batch 1 2
  pick size 32 64
  size=$((size * KiB * (ranks * batch * steps < 48 ? 8 : 1) / (ranks * batch * steps > 200 ? 4 : 1)))
  if one_in 2; then
    pick packed 2 4 "$steps"
    key pattern sequential sequential random
    key block_size 64KiB 4MiB
  fi
  key files $((ranks * batch * steps / packed))
  key samples_per_file "$packed"
  key sample_size "$size"
  key batch "$batch"
  key readers 1 2 4
  key prefetch 1 2 4
  key epochs 1 1 2
  key sync_every 1 1 4 200
  # The disk can feed the accelerators for this share of the time.
  pick percent 30 60 80
  key compute "$((ranks * batch * size * 10000 * percent / speed))us"
  limits+=("\"$name.utilization\" = \">= $((percent * 12 / 10))%\"")
  at_least sample_rate "$size"
  at_least read_throughput 1 B
}

random_stream() {
  local total block ops op
  pick total $((3 * MiB)) $((3 * MiB)) $((6 * MiB))
  pick block $((16 * KiB)) $((64 * KiB)) $((128 * KiB))
  pick ops read read write 'write read' mixed
  key ops "[\"${ops/ /\", \"}\"]"
  key block_size "$block"
  key queue_depth 1 1 4 16
  key shift true false
  key pattern sequential random
  if [[ $chosen == random && $ops != 'write read' ]]; then key with_replacement true false; fi
  key layout file-per-rank shared-file
  if [[ $chosen == shared-file && $ops == read ]] && one_in 2; then key rank_stride 0; fi
  case $((RANDOM % 4)) in
    0)
      key bytes_per_rank $((2 * block)) $((total / ranks))
      key duration 400ms
      key ramp_up 0s 200ms
      ;;
    1)
      key bytes_per_rank $((2 * block)) $((total / ranks / 2))
      key volume_per_rank $((total / ranks))
      ;;
    *) key bytes_per_rank $((total / ranks)) ;;
  esac
  if [[ $ops != read ]]; then
    key fsync true true false
    if one_in 5; then key fsync_every 4; fi
  fi
  for op in ${ops/mixed/read write}; do
    at_least "${op}_throughput" 1 B
    at_least "${op}_rate" "$block"
    # The first rank may finish within 40 ms, where the disk's credit and the errors of the agents'
    # clocks weigh more. It is allowed another 10 ms.
    [[ $ops == mixed ]] ||
      beyond=$((beyond + beyond * (speed / 100) * ranks / total)) at_least "first_finisher_${op}_throughput" 1 B
  done
}

random_metadata() {
  local size
  pick size $((64 * KiB)) $((256 * KiB))
  key file_size "$size"
  key files_per_rank $((6 * MiB / size / ranks))
  key fsync true false
  key shared_dir true false
  at_least create_rate "$size"
  at_least write_throughput 1 B
  at_least read_throughput 1 B
}

random_load() {
  local bytes
  pick bytes $((1 * MiB)) $((3 * MiB))
  key bytes "$bytes"
  key files 1 4
  key readers 1 4
  key block_size 256KiB 4MiB
  key count 1 3
  at_most load_mean $((nodes * bytes))
  at_least read_throughput 1 B
}

# One side is the slow disk, and the other a fast one that each node has for itself.
random_stage() {
  key bytes $((3 * MiB))
  key files 3 12
  key copiers 1 4
  if one_in 3; then
    key from fast
    key to main
    at_most stage_mean $((3 * MiB))
    at_least write_throughput 1 B
  else
    key to fast
    at_most stage_mean $((nodes * 3 * MiB))
    at_least read_throughput 1 B
  fi
}

# random_workload NAME KIND
random_workload() {
  local name=$1 ranks
  echo '[[workload]]'
  key name "$1"
  key kind "$2"
  key ranks_per_node 1 1 2
  ranks=$((nodes * chosen))
  key direct false false true
  key cache evict ignore
  "random_$2"
}

# random_plan NUMBER: also sets `nodes`.
random_plan() {
  local kinds=(checkpoint epoch stream metadata load stream stage epoch stream) limits=() neighbour
  RANDOM=$((seed * 100003 + $1))
  pick nodes 1 2 3 4
  echo "seed = $1"
  echo "target.fast = { path = \"$DIR/fast\", shared = false }"
  random_workload first "${kinds[$1 % ${#kinds[@]}]}"
  if one_in 5; then
    pick neighbour checkpoint stream load
    random_workload second "$neighbour"
    key alongside first
  fi
  printf '%s\n' '[limits]' "${limits[@]}"
}

# Each lane has a disk and a folder of its own, and takes the next plan that no other has taken.
lane() {
  local number nodes
  mkdir "lane$1"
  for ((number = 0; number < runs; number++)); do
    mkdir "plans/$number" 2>/dev/null || continue
    random_plan "$number" >"plans/$number/plan.toml"
    (
      DIR=$DIR/lane$1
      run_valid "plans/$number/plan.toml" --local "$nodes" --target "disk$1"
      value "$RESULT" '.limits[] | [.verdict, .code // empty] | join(" by ")' >"plans/$number/verdicts"
      never_met "plan $number of seed $seed, on $nodes agents"
    ) >"plans/$number/output" 2>&1 &
    wait $! || cat "plans/$number"/{output,plan.toml} "lane$1/last.log" | tee -a failures
  done
}

make_volume fast
chmod 777 fast
mkdir plans
for ((index = 0; index < lanes; index++)); do
  make_slow_disk "disk$index" "$speed"
done

cat >control.toml <<'PLAN'
workload = [{ name = "io", kind = "stream", bytes_per_rank = "6MiB", block_size = "1MiB", direct = true }]
limits = { "io.write_throughput" = ">= 1MB/s", "io.read_throughput" = ">= 1MB/s" }
PLAN
run_valid control.toml --local 1 --target disk0
verdict met "a disk gives $(value "$RESULT" '[.limits[].measured | round] | tojson') B/s, and meets limits below that"
expect "$RESULT" "it is no faster than it should be" "all(.limits[]; .measured < 1.01 * $speed)"

parts=()
for ((index = 0; index < lanes; index++)); do
  lane "$index" &
  parts+=($!)
done
all_succeed "${parts[@]}"

judged=$(find plans -name verdicts | wc -l)
find plans -name verdicts -exec cat {} + >tally
echo "seed $seed: $judged plans with $(wc -l <tally) limits"
for word in met missed unproven; do
  echo "$word: $(grep -c "^$word" tally)"
done
grep ^unproven tally | sort | uniq -c
((judged == runs)) || fail "$((runs - judged)) of $runs plans didn't run"
[[ ! -e failures ]] || fail "a limit was met, or lacks its reason"
(($(grep -c ^unproven tally) * 10 >= runs)) || fail "too few figures were flattered for this to test anything"
