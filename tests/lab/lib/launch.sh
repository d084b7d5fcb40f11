# shellcheck shell=bash
# What the launchers' cases share.

# $DIR/brief.toml ends at once, and $DIR/long.toml only when something stops it.
write_launch_plans() {
  mkdir "$DIR/shared"
  printf '%s\n' '[[workload]]' 'name = "save"' 'kind = "checkpoint"' 'bytes_per_rank = "64KiB"' |
    tee "$DIR/brief.toml" >"$DIR/long.toml"
  echo 'count = 1' >>"$DIR/brief.toml"
  printf '%s\n' 'count = 1000' 'interval = "500ms"' >>"$DIR/long.toml"
}

# Gives the hub addresses that sort before $HUB, and that nodes can route to but never reach.
add_dead_interface() {
  local node
  on 0 ip link add dead0 up type bridge
  on 0 ip addr add 10.66.0.254/24 dev dead0
  for node in 1 2 3 4; do
    on "$node" ip route add 10.66.0.0/24 dev eth0
    on "$node" ip neighbour add 10.66.0.254 lladdr 02:00:00:00:00:01 dev eth0
  done
}

# agents_on NODE...: their process ids.
agents_on() {
  local node pid
  for node; do
    for pid in $(ip netns pids "$NAMESPACE$node"); do
      if [[ $(readlink "/proc/$pid/exe") == */stallbench ]]; then echo "$pid"; fi
    done
  done
}

no_agent_is_left() {
  [[ -z $(agents_on 1 2 3 4) ]]
}

is_writing() {
  compgen -G "$DIR/shared/*/*/checkpoint-*" >/dev/null
}

# A launcher makes a token of its own, so look for anything of that form.
no_token_is_visible() {
  local node pid seen=0
  for node in 0 1 2 3 4; do
    for pid in $(ip netns pids "$NAMESPACE$node"); do
      if grep -qsaE '[0-9a-f]{64}' "/proc/$pid/cmdline"; then
        fail "a token is in the arguments of $(cat "/proc/$pid/comm")"
      fi
      seen=$((seen + 1))
    done
  done
  for pid in $(agents_on 1 2 3 4); do
    if grep -qa STALLBENCH_TOKEN "/proc/$pid/environ"; then fail "an agent's environment has a token"; fi
  done
  echo "ok: no token in the arguments of $seen processes"
}
