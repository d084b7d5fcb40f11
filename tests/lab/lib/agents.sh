# shellcheck shell=bash
# Agents in the network's nodes, and their coordinator on the hub.

PORT=7447

# start_agent NODE MOUNT [WRAPPER...]: the agent nNODE, which sees MOUNT as $DIR/shared.
start_agent() {
  mkdir -p "$DIR/shared"
  # shellcheck disable=SC2016
  spawn "$1" "n$1" unshare --mount sh -c 'mount --bind "$0" "$1" && shift && exec "$@"' \
    "$2" "$DIR/shared" "${@:3}" "$BIN" agent --join "$HUB:$PORT" --name "n$1"
}

# coordinate AGENTS ARGUMENTS-OF-RUN...
coordinate() {
  on 0 "$BIN" run "${@:2}" --listen "$HUB:$PORT" --agents "$1" --join-timeout 30s --target "$DIR/shared"
}
