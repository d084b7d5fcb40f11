//! Attributing reads to files when only the descriptor tables show which file is meant.

use super::super::replay::summarize;
use super::import;

/// The bytes read of each file, whose names must differ in their extensions.
fn read(trace: &str) -> String {
    let summary = summarize(trace.as_bytes(), Vec::new()).unwrap();
    assert_eq!(summary.quality.first_unreadable, None);
    let groups = summary.access_log.groups.iter();
    let mut files: Vec<_> =
        groups.map(|f| format!("{}={}", f.example, f.reading.bytes())).collect();
    files.sort();
    files.join(" ")
}

#[test]
fn threads_share_descriptors_and_processes_copy_them() {
    let trace = r#"1 open("/d/f.a", O_RDONLY) = 3
        1 clone(flags=CLONE_VM|CLONE_FS|CLONE_FILES|CLONE_THREAD) = 2
        1 fork() = 3
        2 close(3) = 0
        2 open("/d/f.b", O_RDONLY) = 3
        1 read(3, "", 1) = 1
        3 read(3, "", 2) = 2"#;
    assert_eq!(read(trace), "/d/f.a=2 /d/f.b=1");
}

#[test]
fn exec_closes_only_what_is_marked() {
    let trace = r#"open("/d/f.a", O_RDONLY|O_CLOEXEC) = 3
        close(-1) = -1 EBADF (Bad file descriptor)
        dup2(3, 4) = 4
        fcntl(3, F_DUPFD_CLOEXEC, 0) = 5
        dup(3) = 6
        fcntl(6, F_SETFD, FD_CLOEXEC) = 0
        dup(3) = 7
        close_range(7, ~0U, 0) = 0
        execve("/bin/x", ["x"], 0x7ffc /* 9 vars */) = -1 ENOENT (No such file or directory)
        read(3, "", 1) = 1
        execve("/bin/y", ["y"], 0x7ffc /* 9 vars */) = 0
        read(3, "", 2) = 2
        read(4, "", 4) = 4
        read(5, "", 8) = 8
        read(6, "", 16) = 16
        read(7, "", 32) = 32"#;
    assert_eq!(read(trace), "/d/f.a=5");
}

#[test]
fn relative_paths_start_at_the_working_folder_or_a_descriptor() {
    let trace = r#"1 chdir("/d") = 0
        1 fork() = 2
        2 chdir("sub") = 0
        2 openat(AT_FDCWD, "f.a", O_RDONLY) = 3
        2 read(3, "", 1) = 1
        1 openat(AT_FDCWD, "other", O_RDONLY|O_DIRECTORY) = 3
        1 openat(3, "../f.b", O_RDONLY) = 4
        1 read(4, "", 2) = 2
        1 fchdir(3) = 0
        1 open("f.c", O_RDONLY) = 5
        1 sendfile(1, 5, NULL, 4) = 4"#;
    assert_eq!(read(trace), "/d/f.b=2 /d/other/f.c=4 /d/sub/f.a=1");
}

#[test]
fn a_descriptor_can_be_reused_before_its_close_returns() {
    let trace = r#"1 clone3({flags=CLONE_FILES|CLONE_THREAD} => {parent_tid=[2]}, 88) = 2
        1 open("/d/f.a", O_RDONLY) = 3
        1 close(3 <unfinished ...>
        2 open("/d/f.b", O_RDONLY) = 3
        1 <... close resumed>) = 0
        2 read(3, "", 1) = 1"#;
    assert_eq!(read(trace), "/d/f.b=1");
}

#[test]
fn a_child_that_runs_before_its_fork_returns_finds_its_parent() {
    let trace = r#"1 open("/d/f.a", O_RDONLY) = 3
        2 open("/d/f.b", O_RDONLY) = 3
        1 vfork( <unfinished ...>
        2 vfork( <unfinished ...>
        4 open("/d/f.c", O_RDONLY) = 4
        2 <... vfork resumed>) = 4
        4 read(3, "", 1) = 1
        4 read(4, "", 2) = 2"#;
    assert_eq!(read(trace), "/d/f.b=1 /d/f.c=2");
}

#[test]
fn the_first_process_is_known_again_when_its_lines_get_an_id() {
    let trace = r#"open("/d/f.a", O_RDONLY) = 3
        clone(child_stack=NULL, flags=SIGCHLDstrace: Process 8 attached
         <unfinished ...>
        [pid     8] read(3, "", 1) = 1
        [pid     8] close(3) = 0
        [pid     7] <... clone resumed>, child_tidptr=0x7f) = 8
        [pid     7] read(3,  <unfinished ...>
        [pid     8] +++ exited with 0 +++
        <... read resumed>"", 2) = 2"#;
    assert_eq!(read(trace), "/d/f.a=3");
}

#[test]
fn paths_from_strace_y_need_no_open_call() {
    let trace = r#"9 read(3</d/f.a>, "", 1) = 1
        9 read(3<pipe:[5]>, "", 2) = 2
        9 read(3</d/f.b (deleted)>, "", 4) = 4"#;
    assert_eq!(read(trace), "/d/f.a=1 /d/f.b=4");
}

#[test]
fn io_that_a_trace_cannot_show_gives_warnings() {
    let trace = r#"open("/d/f.a", O_RDONLY) = 3
        read(3, "", 100000) = 100000
        mmap(NULL, 1048576, PROT_READ, MAP_SHARED, 3, 0) = 0x7f00
        io_uring_setup(8, {flags=0}) = 4
        read(9, "", 65536) = 65536
        epoch 1 done
        fork() = 7"#;
    let printed = import(trace.as_bytes(), &[]).unwrap();
    printed.says("mapped 1.00 MiB of files, such as /d/f.a").says("set up io_uring");
    printed.says("64.0 KiB went through").says("the first at line 6").says("trace it with -f");
    let refusal = |trace: &str, under| import(trace.as_bytes(), under).err().unwrap();
    assert!(refusal(&trace.replace("/d/", "d/"), &["/d"]).contains("as the job spelled it"));
    assert!(refusal(&trace.replace("O_RDONLY", "0x80000"), &[]).contains("-X raw"));
}
