# shellcheck shell=bash
# Guest 3 exports /srv/export with root_squash. Its clients mount that at /mnt/nfs, where the user
# bench owns the folders `bench` and `second`.

NFS_SERVER=10.77.0.13

# start_nfs LINUX...: boots the server, and a client with each kernel as guests 1 and 2.
start_nfs() {
  local client
  boot_with_disk 3 6.1
  for client in $(seq $#); do
    boot_guest "$client" "${!client}"
  done
  # shellcheck disable=SC2046
  await_guests 3 $(seq $#)
  # XFS counts a new access time as a change, so a client without a delegation would fetch a file twice.
  # By default, a server that restarts makes its clients wait for 90 s.
  guest 3 "mkfs.xfs -qK /dev/vdc
    mkdir -p /srv/export /etc/nfs.conf.d
    mount -o noatime /dev/vdc /srv/export
    install -d -o bench /srv/export/bench /srv/export/second
    echo '/srv/export 10.77.0.0/24(rw,root_squash,no_subtree_check)' >/etc/exports
    printf '%s\n' '[nfsd]' grace-time=10 lease-time=10 >/etc/nfs.conf.d/lab.conf
    systemctl start nfs-server"
}

# mount_nfs OPTIONS CLIENT...: in place of any earlier mount.
mount_nfs() {
  local client
  for client in "${@:2}"; do
    guest "$client" "mkdir -p /mnt/nfs
      if mountpoint -q /mnt/nfs; then umount /mnt/nfs; fi
      mount -t nfs -o $1 $NFS_SERVER:/srv/export /mnt/nfs"
  done
}

# The bytes that the server has read and written for its clients.
nfs_served() {
  guest 3 cat /proc/net/rpc/nfsd | awk '$1 == "io" { print $2, $3 }'
}
