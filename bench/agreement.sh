# shellcheck shell=bash
# Do stallbench, fio, ior and mdtest give the same figures for the same job?
# As root: tests/lab/run bench/agreement.sh

ROUNDS=${ROUNDS:-3}
need_packages fio
start_network
start_moosefs
make_volume disk
throttle disk 100000000

# beside FIGURE TOOL...: the median of each tool's samples, and ours over it.
beside() {
  local tool ours theirs median='sort | .[length / 2 | floor]'
  ours=$(jq -s "$median" "$1.ours")
  printf '%s: %.1f' "$1" "$ours"
  for tool in "${@:2}"; do
    if [[ -s $1.$tool ]]; then
      theirs=$(jq -s "$median" "$1.$tool")
      printf '; %s %.1f (ours x%.3f)' "$tool" "$theirs" "$(jq -n "$ours / $theirs")"
    else
      printf '; %s is not on PATH' "$tool"
    fi
  done
  echo
}

# bandwidth NAME FOLDER MIB WRAPPER...: one rank, direct, 1 MiB transfers, with an fsync; in MB/s.
bandwidth() {
  local name=$1 folder=$2 mib=$3 round op
  printf '%s\n' '[[workload]]' 'kind = "stream"' "bytes_per_rank = '${mib}MiB'" 'block_size = "1MiB"' 'direct = true' >stream.toml
  for ((round = 0; round < ROUNDS; round++)); do
    exits 0 "${@:4}" "$BIN" run stream.toml --local 1 --target "$folder" --out "$name-$round"
    for op in write read; do
      value "$name-$round/result.json" "m(\"stream\"; \"${op}_throughput\") / 1e6" >>"$name-$op.ours"
      "${@:4}" fio --name=job --filename="$folder/fio" --rw="$op" --bs=1m --size="${mib}m" --direct=1 --end_fsync=1 \
        --refill_buffers=1 --fallocate=none --output-format=json | jq ".jobs[0].$op.bw_bytes / 1e6" >>"$name-$op.fio"
    done
    rm "$folder/fio"
    command -v ior >/dev/null || continue
    exits 0 "${@:4}" ior -w -r -e -F --posix.odirect -t 1m -b "${mib}m" -o "$folder/ior"
    for op in write read; do
      awk -v op="$op" '$1 == op { print $2 * 1.048576; exit }' last.log >>"$name-$op.ior"
    done
  done
  beside "$name-write" fio ior
  beside "$name-read" fio ior
}

# One rank in a folder of its own; in operations a second.
metadata() {
  local round pair
  printf '%s\n' '[[workload]]' 'kind = "metadata"' 'files_per_rank = 5000' 'ops = ["create", "stat", "read", "remove"]' >metadata.toml
  for ((round = 0; round < ROUNDS + 2; round++)); do
    exits 0 on 1 "$BIN" run metadata.toml --local 1 --target "$DIR/mfs/1" --out "metadata-$round"
    if command -v mdtest >/dev/null; then exits 0 on 1 mdtest -F -u -n 5000 -d "$DIR/mfs/1/mdtest"; fi
    for pair in create:creation stat:stat open:read remove:removal; do
      value "metadata-$round/result.json" "m(\"metadata\"; \"${pair%:*}_rate\")" >>"moosefs-${pair%:*}.ours"
      awk -v op="${pair#*:}" '$1 == "File" && $2 == op { print $3; exit }' last.log >>"moosefs-${pair%:*}.mdtest"
    done
  done
  for pair in create stat open remove; do beside "moosefs-$pair" mdtest; done
}

metadata
bandwidth device "$DIR/disk" 300 on 0 "${SLOW[@]}"
limit_link 1 400mbit
bandwidth moosefs "$DIR/mfs/1" 128 on 1
