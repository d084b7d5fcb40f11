# shellcheck shell=bash
# An sshd on each node, as the hosts n1 to n4 of "$SSH_CONFIG". Node N's TMPDIR is $DIR/tmp/N, and
# nodes 3 and 4 don't see what is in $DIR/head.

start_sshd() {
  need_packages openssh-server openssh-client
  local home=$DIR/ssh node
  SSH_CONFIG=$home/config
  mkdir -p "$home" /run/sshd "$DIR/head" "$DIR"/tmp/{1,2,3,4}
  ssh-keygen -q -t ed25519 -N '' -f "$home/host"
  ssh-keygen -q -t ed25519 -N '' -f "$home/id"
  echo "* $(cat "$home/host.pub")" >"$home/known"
  for node in 1 2 3 4; do
    printf '%s\n' "Host n$node" "HostName 10.77.0.$node" >>"$SSH_CONFIG"
    printf '%s\n' 'Port 2222' "HostKey $home/host" 'PidFile none' "AuthorizedKeysFile $home/id.pub" \
      'StrictModes no' 'AuthenticationMethods publickey' 'UsePAM yes' 'AllowUsers root' \
      "SetEnv TMPDIR=$DIR/tmp/$node HOME=$home PATH=/usr/bin:/bin" >"$home/sshd$node"
    # shellcheck disable=SC2016
    spawn "$node" "sshd$node" env -i unshare --uts --mount sh -ec '
      hostname "n$0"
      if [ "$0" -gt 2 ]; then mount -t tmpfs tmpfs "$1"; fi
      exec /usr/sbin/sshd -D -e -f "$2"' "$node" "$DIR/head" "$home/sshd$node"
    disown
  done
  printf '%s\n' 'Host *' 'Port 2222' "IdentityFile $home/id" 'IdentityAgent none' \
    "UserKnownHostsFile $home/known" 'KexAlgorithms curve25519-sha256' >>"$SSH_CONFIG"
  for node in 1 2 3 4; do
    within 20 grep -qs listening "$DIR/sshd$node.log"
  done
}
