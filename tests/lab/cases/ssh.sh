# shellcheck shell=bash
# --hosts against real sshds, from a hub with several interfaces.

start_network
add_dead_interface
# Before the sshds, which don't see later mounts.
make_tmpfs full size=64k
make_tmpfs noexec noexec
start_sshd
write_launch_plans
ln "$BIN" head/stallbench
RUN=("$DIR/head/stallbench" run --target shared --ssh "ssh -F $SSH_CONFIG")

no_copy_is_left() {
  is_empty tmp/3 && is_empty tmp/4
}

# Its agent tries for 30 s, so it runs beside the rest.
spawn 0 astray "${RUN[@]}" brief.toml --out astray --hosts n1 --advertise 10.66.0.254
astray=$!

on 0 ip addr add fd77::fe/64 dev br0 nodad
on 4 ip addr add fd77::4/64 dev eth0 nodad
printf '\xef\xbb\xbf# rack 1\r\nn[1-2] slots=8\r\n\r\nroot@10.77.0.3\r\n[fd77::4]:8\r\n' >hosts
exits 0 on 0 "${RUN[@]}" brief.toml --out four --hostfile hosts --ssh-fanout 2
expect four/result.json "each agent is named after its entry, and runs there" \
  '[.nodes[] | [.name, .hostname]] == [["n1", "n1"], ["n2", "n2"], ["10.77.0.3", "n3"], ["fd77::4", "n4"]]'
expect four/result.json "each dialled back the way that ssh came" \
  '[.nodes[].address] == ["10.77.0.1", "10.77.0.2", "10.77.0.3", "fd77::4"]'
expect four/result.json "all wrote" 'm("save"; "write_bytes") == 4 * 65536'
no_copy_is_left || fail "a copy of the binary is left"

exits 3 on 0 "${RUN[@]}" brief.toml --out broken --hosts '10.77.0.9,n2,nobody@n3'
said '10.77.0.9: ssh ended .*No route to host; check that it is up'
said 'n3: ssh ended .*Permission denied \(publickey\); ssh must log in'
expect broken/result.json "only the broken hosts are blamed" '[.problems[].node] == ["10.77.0.9", "n3"]'

exits 3 on 0 "${RUN[@]}" brief.toml --out absent --hosts n2,n3 --remote-binary "$DIR/head/stallbench"
expect absent/result.json "a given path is never copied" \
  '.problems | length == 1 and .[0].node == "n3" and (.[0].message | test("not found.*--remote-binary"))'

for folder in full noexec; do
  # shellcheck disable=SC2016
  echo 'for last; do :; done; exec ssh -F "$1" n3 "export TMPDIR=$2; $last"' >ssh-with-tmpdir
  exits 3 on 0 head/stallbench run brief.toml --target shared --out "$folder.out" --hosts n3 \
    --ssh "sh ssh-with-tmpdir $SSH_CONFIG $DIR/$folder"
  said 'n3: .*(No space left|Permission denied).*--remote-binary'
  is_empty "$folder" || fail "a failed copy is left"
done

spawn 0 stopped "${RUN[@]}" long.toml --out stopped --hosts n2,n3
coordinator=$!
within 60 is_writing
kill -TERM "$coordinator"
exits 130 wait "$coordinator"
is_empty shared || fail "the interrupted run left data"
within 20 no_copy_is_left

spawn 0 long "${RUN[@]}" long.toml --out long --hosts 'n[2-4]' --advertise "$HUB:7500"
coordinator=$!
within 60 is_writing
no_token_is_visible
[[ $(readlink "/proc/$(agents_on 2)/exe") == "$DIR/head/stallbench" ]] || fail "n2 doesn't use the binary it has"
cmp "$BIN" tmp/3/*/stallbench || fail "n3 doesn't have a copy"
(($(on 0 ss -Htn state established 'sport = 7500' | wc -l) == 3)) || fail "the port isn't the advertised one"
# The ssh clients go too, as when the machine's out-of-memory killer takes a whole session.
mapfile -t clients < <(pgrep --parent "$coordinator")
kill -KILL "$coordinator" "${clients[0]}"
wait "$coordinator" 2>/dev/null || true
within 20 no_copy_is_left
exits 3 wait "$astray"
within 20 no_agent_is_left
echo "ok: a killed coordinator leaves no agent and no copy"
expect astray/result.json "an agent that can't dial back says so" \
  '.problems[0] | .node == "n1" and (.message | test("reach the coordinator at 10.66.0.254.*--advertise"))'
