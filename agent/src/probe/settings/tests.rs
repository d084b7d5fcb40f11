use super::*;

/// The settings as one line, on a node whose `/sys` has these files.
fn settings(mount: [&str; 2], files: &[(&str, &str)], mountstats: &str) -> String {
    let sys = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::create_dir_all(sys.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(sys.path().join(name), format!("{text}\n")).unwrap();
    }
    let [filesystem, source] = mount.map(String::from);
    let (mount_point, device) = ("/mnt".into(), rustix::fs::makedev(259, 1));
    let facts = TargetFacts { filesystem, source, mount_point, device, ..Default::default() };
    let found = collect(sys.path(), mountstats, &facts, 4 << 20);
    Vec::from_iter(found.iter().map(|(name, value)| format!("{name}={value}"))).join("; ")
}

#[test]
fn nfs_shows_its_connections_its_layout_and_its_read_ahead() {
    let mountstats = "\
device s:/x mounted on /mnt with fstype nfs4 statvers=1.1
\topts:\trw,vers=4.1,rsize=262144,acregmin=3,acregmax=60,acdirmin=30,acdirmax=60,hard,nconnect=2
\timpl_id:\tname='',domain='',date='0,0'
\tnfsv4:\tbm0=0xfdffbfff,acl=0x3,sessions,pnfs=LAYOUT_BLOCK_VOLUME,lease_time=10,lease_expired=0
\txprt:\ttcp 832 0 1 0 0 25 25 0 25 0 2 0 0
\txprt:\ttcp 833 0 1 0 0 12 12 0 12 0 2 0 0
device s:/y mounted on /other with fstype nfs statvers=1.1
\txprt:\trdma 0 0 1 0 0 12 12 0 12 0
";
    assert_eq!(
        settings(["nfs4", "s:/x"], &[("class/bdi/259:1/read_ahead_kb", "128")], mountstats),
        "acdirmax=60; acdirmin=30; acregmax=60; acregmin=3; connections=2; lease_time=10; \
         pnfs=LAYOUT_BLOCK_VOLUME; read_ahead_kb=128; transport=tcp"
    );
}

#[test]
fn lustre_counts_each_target_once_and_shows_values_that_differ() {
    let files = [
        ("fs/lustre/llite/lab-ffff01/hybrid_io", "1"),
        ("fs/lustre/mdc/lab-MDT0000-mdc-ffff01/max_rpcs_in_flight", "8"),
        ("fs/lustre/osc/lab-OST0000-osc-ffff01/max_rpcs_in_flight", "8"),
        ("fs/lustre/osc/lab-OST0000-osc-ffff02/max_rpcs_in_flight", "8"),
        ("fs/lustre/osc/lab-OST0001-osc-ffff01/max_rpcs_in_flight", "32"),
        ("fs/lustre/osc/lab-OST0001-osc-ffff01/ost_conn_uuid", "10.0.0.3@o2ib"),
        ("fs/lustre/osc/lab-OST0002-osc-MDT0000/max_rpcs_in_flight", "5"),
        ("fs/lustre/osc/other-OST0000-osc-ffff03/max_rpcs_in_flight", "7"),
    ];
    assert_eq!(
        settings(["lustre", "10.0.0.1@o2ib:10.0.0.2@o2ib:/lab/project"], &files, ""),
        "llite.hybrid_io=1; mdc.max_rpcs_in_flight=8; mdts=1; network=o2ib; object_servers=1; \
         osc.max_rpcs_in_flight=32, 8; osts=2"
    );
}

#[test]
fn a_volume_on_nvme_over_fabrics_shows_every_path_without_the_hosts_own_address() {
    let files = [
        ("dev/block/259:1/queue/scheduler", "[none] mq-deadline"),
        ("dev/block/259:1/slaves/nvme0n1/queue/scheduler", "[kyber] none"),
        ("dev/block/259:1/slaves/nvme0n1/device/iopolicy", "round-robin"),
        ("dev/block/259:1/slaves/nvme0n1/device/nvme0n1/size", "8"),
        ("dev/block/259:1/slaves/nvme0n1/device/nvme0/transport", "tcp"),
        (
            "dev/block/259:1/slaves/nvme0n1/device/nvme0/address",
            "traddr=a,trsvcid=4420,src_addr=me",
        ),
        ("dev/block/259:1/slaves/nvme0n1/device/nvme1/transport", "tcp"),
    ];
    assert_eq!(
        settings(["xfs", "/dev/mapper/volume"], &files, ""),
        "nvme.address=traddr=a trsvcid=4420; nvme.iopolicy=round-robin; nvme.paths=2; \
         nvme.transport=tcp; scheduler=none"
    );
}

#[test]
fn gpfs_shows_its_block_size_even_if_it_is_named_like_a_device() {
    let files = [("dev/block/259:1/queue/rotational", "1")];
    assert_eq!(settings(["gpfs", "/dev/scratch"], &files, ""), "block_size=4194304");
}

#[test]
fn btrfs_does_not_pass_its_disks_read_ahead_off_as_its_own() {
    let files =
        [("dev/block/259:1/queue/read_ahead_kb", "128"), ("dev/block/259:1/queue/rotational", "1")];
    assert_eq!(settings(["ext4", "/dev/disk0"], &files, ""), "read_ahead_kb=128; rotational=1");
    assert_eq!(settings(["btrfs", "/dev/disk0"], &files, ""), "rotational=1");
}
