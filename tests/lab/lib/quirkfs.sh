# shellcheck shell=bash
# Storage that caches, hangs, lies or has an exact speed. ../fuse/quirkfs.c lists the options.

# mount_quirkfs NAME SOURCE OPTIONS: at $DIR/NAME.
mount_quirkfs() {
  if [[ ! -x $DIR/quirkfs ]]; then
    need_packages fuse3 gcc libc6-dev libfuse3-dev
    gcc -O1 -Wall -Wextra -Werror -I/usr/include/fuse3 -o "$DIR/quirkfs" "$LAB/fuse/quirkfs.c" -lfuse3
  fi
  mkdir "$DIR/$1"
  "$DIR/quirkfs" -o "source=$2,allow_other,$3" "$DIR/$1"
  # The daemon ends with its mount.
  defer umount --lazy "$DIR/$1"
}

# make_slow_disk NAME BYTES-A-SECOND: ext4 at $DIR/NAME that anybody may write to, on a device whose
# reads and writes together never exceed that speed. The cgroup of `throttle` lets 0.2 s of traffic
# through after a rest, and all background writeback. This gives 2 ms, and holds for everybody.
make_slow_disk() {
  make_tmpfs "$1.ram" size=1g
  truncate -s 1g "$DIR/$1.ram/image"
  mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 "$DIR/$1.ram/image"
  mount_quirkfs "$1.slow" "$DIR/$1.ram" "speed=$2"
  mkdir "$DIR/$1"
  mount -o loop "$DIR/$1.slow/image" "$DIR/$1"
  defer umount --lazy "$DIR/$1"
  # Read-ahead differs between kernels, and megabytes of it take a slow disk long.
  blockdev --setra 256 "$(findmnt -nro SOURCE "$DIR/$1")"
  chmod 777 "$DIR/$1"
}
