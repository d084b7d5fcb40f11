# shellcheck shell=bash
# A hub (0) and four nodes, each in a network namespace of this case's own, with no route out.

HUB=10.77.0.254
NAMESPACE=lab$$-

# on NODE COMMAND...
on() {
  nsenter "--net=/run/netns/$NAMESPACE$1" "${@:2}"
}

# spawn NODE LOG COMMAND...: in the background; $! is the command's own process.
spawn() {
  nsenter "--net=/run/netns/$NAMESPACE$1" "${@:3}" >"$DIR/$2.log" 2>&1 &
}

start_network() {
  local node
  for node in 0 1 2 3 4; do
    ip netns add "$NAMESPACE$node"
    defer remove_namespace "$NAMESPACE$node"
    on "$node" ip link set lo up
  done
  on 0 ip link add br0 up type bridge
  on 0 ip addr add "$HUB/24" dev br0
  for node in 1 2 3 4; do
    on 0 ip link add "v$node" type veth peer name eth0 netns "$NAMESPACE$node"
    on 0 ip link set "v$node" master br0 up
    on "$node" ip addr add "10.77.0.$node/24" dev eth0
    on "$node" ip link set eth0 up
  done
}

# Whatever runs in it was started by this case.
remove_namespace() {
  ip netns pids "$1" | xargs -r kill -KILL
  ip netns del "$1"
}

received_bytes() {
  on "$1" ip -s -j link show eth0 | jq '.[0].stats64.rx.bytes'
}

sent_bytes() {
  on "$1" ip -s -j link show eth0 | jq '.[0].stats64.tx.bytes'
}

# limit_link NODE RATE: in both directions. 400mbit carries 47.9 MB/s of TCP payload.
limit_link() {
  on "$1" tc qdisc replace dev eth0 root tbf rate "$2" burst 256kb latency 50ms
  on 0 tc qdisc replace dev "v$1" root tbf rate "$2" burst 256kb latency 50ms
}
