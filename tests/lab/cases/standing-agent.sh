# shellcheck shell=bash
# The systemd unit: systemd's own verdict on it, and its command line within the bounds that it sets.

need_packages systemd strace
start_network
template=$REPO/deploy/systemd/stallbench-agent@.service
target="$DIR/under test"
install -d -o nobody "$target"
small_plan >plan.toml

setting() {
  sed -n "s/^$1=//p" "$template"
}

# systemd-analyze wants the program to exist.
unit=$DIR/$(systemd-escape --path --template "${template##*/}" "$target")
sed "s|/usr/bin/stallbench|$BIN|" "$template" >"$unit"
exits 0 systemd-analyze verify --man=no --recursive-errors=no "$unit"
[[ ! -s last.log ]] || fail "systemd has remarks on the unit"
exits 0 systemd-analyze security --offline=true --threshold=20 "$unit"
said 'exposure level.* OK'

install -d -o nobody -m 700 credentials
install -o nobody -m 400 <(echo "$STALLBENCH_TOKEN") credentials/token
read -ra command <<<"$(setting ExecStart)"
command=("${command[@]/\%f/$target}")
command=("${command[@]/\$\{STALLBENCH_JOIN\}/$HUB:$PORT}")
command=("${command[@]/\$\{CREDENTIALS_DIRECTORY\}/$DIR/credentials}")
command=("$BIN" "${command[@]:1}")
command=("${command[@]/\$STALLBENCH_OPTIONS/--name=n1}")

# As under ProtectSystem=strict, ReadWritePaths, ProtectProc and NoNewPrivileges.
# shellcheck disable=SC2016
spawn 1 agent unshare --mount sh -ec '
  mount --bind "$0" "$0"
  mount -o remount,bind,ro "$(findmnt -no TARGET --target "$0/..")"
  mount -t proc -o hidepid=invisible proc /proc
  exec "$@"' "$target" env -u STALLBENCH_TOKEN setpriv --no-new-privs --bounding-set -all \
  --reuid nobody --regid nogroup --clear-groups strace --daemonize --follow-forks -qq "${command[@]}"
agent=$!

serve() {
  on 0 "$BIN" run plan.toml --listen "$HUB:$PORT" --agents n1 --target "$1" --out "$2"
}
exits 0 serve "$target" first
expect_small_plan first/result.json 1 "a standing agent serves a run"
exits 0 serve "$target" second
expect_small_plan second/result.json 1 "and the next"
exits 0 "$BIN" run plan.toml --local 1 --target "$target" --out unconfined
sight='[.. | objects | .boot_id, .cache_probe, .filesystem, .engine | values]'
expect second/result.json "it sees and uses all that an unconfined agent does" \
  "$sight | length >= 4 and . == $(value unconfined/result.json "$sight")"

kill -TERM $agent
status=0
wait $agent || status=$?
((status == $(setting SuccessExitStatus))) || fail "SIGTERM gave the exit code $status"
exits "$(setting RestartPreventExitStatus)" "${command[@]/$HUB:$PORT/}"

# system_calls GROUP...: their members, with groups within them spelled out.
system_calls() {
  local member
  for member in $(systemd-analyze syscall-filter "$@" | grep -E '^ +[@_a-z]'); do
    if [[ $member == @* ]]; then system_calls "$member"; else echo "$member"; fi
  done
}
read -ra groups <<<"$(setting SystemCallFilter | tr -d '~')"
system_calls "${groups[@]}" | sort -u >denied
sed -nE 's/^(\[pid +[0-9]+\] )?([a-z0-9_]+)\(.*/\2/p' agent.log | sort -u >used
grep -qx mount denied || fail "the filter was not understood"
grep -qx flock used || fail "the trace was not understood"
[[ -z $(comm -12 denied used) ]] || fail "the unit denies calls that the agent makes: $(comm -12 denied used)"
echo "ok: none of the agent's $(wc -l <used) kinds of system call is denied"
