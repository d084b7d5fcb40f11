# shellcheck shell=bash
# Do imported plans do what ior and mdtest do? The tools' system calls are counted with strace,
# and compared with the plans' results. As root: tests/lab/run bench/imports.sh

for tool in ior mdtest mpirun; do
  command -v "$tool" >/dev/null || fail "$tool is not on PATH"
done
need_packages strace
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1

# The successful calls on the tools' own files and folders, under the names of our metrics.
count_calls() {
  cat trace.* | awk -v tool="$1" '
    !/\/(testFile[.0-9]*|(file|dir)\.mdtest[-.0-9X]*)[">]/ || / = -1 / { next }
    { call = $0; sub(/\(.*/, "", call); kind = /\/dir\.mdtest/ ? "dir_" : "" }
    call ~ /^p?(read|write)/ { op = call ~ /read/ ? "read" : "write"; n[op "_ops"]++; n[op "_bytes"] += $NF }
    call == "fsync" { n["fsync_ops"]++ }
    tool == "ior" { next }
    call ~ /^open/ { n[/O_CREAT/ ? "create_ops" : "open_ops"]++ }
    call ~ /stat/ { n[kind "stat_ops"]++ }
    call ~ /^rename/ { n[kind "rename_ops"]++ }
    call ~ /^mkdir/ { n["mkdir_ops"]++ }
    call ~ /^(unlink|rmdir)/ { n[kind ? "rmdir_ops" : "remove_ops"]++ }
    END { for (name in n) printf "%s %d\n", name, n[name] }' | sort
}

# count_metrics PATTERN: the result's counts whose names match, over all workloads.
count_metrics() {
  jq -r --arg wanted "$1" '[.workloads[].metrics | to_entries[] | select(.key | test($wanted))]
    | group_by(.key)[] | "\(.[0].key) \(map(.value.value) | add)"' out/result.json | sort
}

# same RANKS TOOL FLAGS...: checks that the tool and its imported plan do the same operations.
# If $BEFORE is set, the tool first runs with that extra flag, to make the files that it will read.
same() {
  local command=(mpirun -np "$@") wanted='^((read|write)_(ops|bytes)|fsync_ops)$'
  [[ $2 == ior ]] || wanted='^((read|write)_bytes|.*_ops)(?<!close_ops)$'
  rm -rf data out trace.*
  mkdir data
  if [[ -n ${BEFORE:-} ]]; then exits 0 "${command[@]}" "$BEFORE"; fi
  exits 0 mpirun -np "$1" strace -ff -y -s 0 -e trace=%file,%desc -o trace "${@:2}"
  count_calls "$2" >theirs
  [[ -s theirs ]] || fail "no calls were seen: ${command[*]}"
  "$BIN" import "$2" -- "${command[@]}" >plan.toml 2>import.log || fail "refused: ${command[*]}"
  exits 0 "$BIN" run plan.toml --local 1 --out out
  count_metrics "$wanted" | diff theirs - || fail "the counts differ: ${command[*]}"
  echo "ok: ${command[*]}: $(paste -sd, theirs)"
}

printf '%s\n' 'IOR START' 'testFile=data/testFile' 'transferSize=64k # small' RUN \
  'filePerProc=1, fsync=1' 'blockSize=2m' RUN RUN 'writeFile=1' 'IOR STOP' >script.ior
file=(-o data/testFile)
same 1 ior
same 2 ior -F "${file[@]}"
same 4 ior -wWreC -t47008 -b=47008 -s 5 "${file[@]}"
same 3 ior -wrzF -O blockSize=1m,transferSize=64k "${file[@]}"
same 2 ior -w -e -t 1MB -b 4MiB -s 3 "${file[@]}"
same 2 ior -a POSIX -vvFCe --posix.odirect -t 512k -b 2m -s 2 "${file[@]}"
same 3 ior -w -R -G 27 -Q 2 -C -g -l random -t 4k -b 64k -s 7 "${file[@]}"
same 4 ior -N 2 -FZ -t 128K -b 1M "${file[@]}"
same 3 ior -z -t 16k -b 256k -s 4 "${file[@]}"
same 2 ior -F -t 8k -b 1g -O stoneWallingWearOutIterations=37 "${file[@]}"
same 2 ior -wrk -D 300 -O stoneWallingWearOut=1 -O stoneWallingStatusFile=state -s 9 "${file[@]}"
same 2 ior -f script.ior
BEFORE=-w same 2 ior -r -k -F -t 32k -b 1m "${file[@]}"

same 1 mdtest -n 50
same 2 mdtest -n 20 -z 2 -b 2 -uy -w 3k -e 1k -d data
same 3 mdtest -F -I 4 -z 2 -b 3 -d data
same 2 mdtest -DuL -I 5 -z 2 -b 2 -d data
same 2 mdtest -FL -n 100 -z 3 -b 2 -y -d data
same 2 mdtest -F -n 1k -z 4 -CTr -d data
same 3 mdtest -n 40 -t -w 3901 -e 3901 -P -G=-17 -N 1 -F -X -CTEr -W 300 -x state -d data
same 2 mdtest -F -n 60 -I 20 -d data
same 2 mdtest -F -n 10 -w 4096 -d data
same 1 mdtest -F -n 2 -w 6m -e 6m --posix.odirect -d data
same 4 mdtest -n 12 -f 2 -l 2 -CUr -d data
BEFORE=-C same 2 mdtest -F -n 30 -w 100 -e 100 -TE -d data
