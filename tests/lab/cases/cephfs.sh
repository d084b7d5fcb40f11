# shellcheck shell=bash
# CephFS through the kernel's client and through ceph-fuse. No guest runs Linux 6.1, whose client at times
# ignores the revocation of a capability, which hangs the other guest's open (Ceph's issue 61782).

start_network
boot_guest 1 6.12
boot_guest 2 6.12
start_cephfs
await_guests 1 2

for number in 1 2; do
  guest "$number" "mkdir /mnt/ceph; mount -t ceph -o name=admin $HUB:6789:/ /mnt/ceph"
done
guest 1 install -d -m 777 /mnt/ceph/{bench,second}
use_storage g1,g2 /mnt/ceph cephfs_served
verify_every_kind "the kernel's client"
measure_growth run_every_kind
expect "$RESULT" "no read met the page cache" 'all(.workloads[].cache.state; IN("cold", "bypassed"))'
verdict met "the kernel's client"
grew_alike "the kernel's client" write served_write 0.03
grew_alike "the kernel's client" witnessed_write served_write 0.03
# This client fetches a varying share of the blocks twice, in preflight too. So the server reads more than we do.
expect growth.json "ours, witnessed and served reads: $(value growth.json '[.read, .witnessed_read, .served_read] | @csv')" \
  'all((.witnessed_read, .served_read) / .read; . > 0.9 and . < 1.5)'

# Each agent has a ceph-fuse of its own at /mnt.
for node in 1 2; do
  # shellcheck disable=SC2016
  ceph_command "$node" sh -ec 'ceph-fuse --admin-socket "" /mnt && exec "$@"' sh "${AS_USER[@]}" \
    "$BIN" agent --stay --root /mnt --join "$HUB:$PORT" --name "n$node" >"n$node.log" 2>&1 &
  disown
done
via on 0
# shellcheck disable=SC2034
RUN_ON_STORAGE=(run_as_user --listen "$HUB:$PORT" --agents 2 --target /mnt/bench --target second=/mnt/second)
verify_every_kind ceph-fuse
measure_growth run_every_kind
grew_alike ceph-fuse write served_write 0.03
grew_alike ceph-fuse witnessed_write served_write 0.03
# It answers some reads from its own memory, so ours are more than the server's.
grew_alike ceph-fuse witnessed_read served_read 0.03

cat >again.toml <<'PLAN'
workload = [{ name = "weights", kind = "load", bytes = "8MiB", count = 10 }]
limits = { "weights.load_max" = "<= 1h" }
PLAN
read -r before _ < <(cephfs_served)
run_valid again.toml --listen "$HUB:$PORT" --agents 2 --target /mnt/bench
read -r after _ < <(cephfs_served)
expect "$RESULT" "of 160 MiB loaded, no more is proven than the $((after - before)) bytes served" "
  m(\"weights\"; \"read_bytes\") == 160 * 1048576
  and m(\"weights\"; \"proven_read_fraction\") * 160 * 1048576 < 1.05 * $((after - before))"
verdict unproven "loads from ceph-fuse's memory"
