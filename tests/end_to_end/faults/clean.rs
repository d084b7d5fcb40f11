//! `stallbench clean`

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use rustix::process::Signal;

use super::{SHORT, await_flow, endless, start_pair};
use crate::support::Scratch;

#[test]
fn a_live_run_is_spared_even_while_suspended() {
    let scratch = endless();
    let (_run, [n1, _n2]) = start_pair(&scratch, "--node-timeout 5m");
    await_flow(&scratch);
    scratch.stallbench("clean data").exits(0).says("still alive");
    n1.signal(Signal::STOP);
    scratch.stallbench("clean data").exits(0).says("still alive");
    assert!(!scratch.files().is_empty());
}

#[test]
fn only_our_folders_go_and_no_link_is_followed() {
    let scratch = Scratch::with_plan(SHORT);
    let kept = || PathBuf::from(scratch.run("--local 1 --keep")["leftovers"][0].as_str().unwrap());
    let [plain, renamed, linked] = [kept(), kept(), kept()];
    scratch.write("mine/thesis", "years of work");
    symlink(scratch.path("mine"), plain.join("folder-link")).unwrap();
    symlink(scratch.path("mine/thesis"), plain.join("file-link")).unwrap();
    std::fs::rename(renamed, scratch.path("data/stallbench-saved")).unwrap();
    std::fs::rename(&linked, scratch.path("mine/moved")).unwrap();
    symlink(scratch.path("mine/moved"), &linked).unwrap();
    scratch.write("data/stallbench-20260101-120000-0123abcd/notes", "mine");
    std::fs::create_dir(scratch.path("data/stallbench-empty")).unwrap();
    // What a kill leaves between making a folder and marking it.
    let husk = scratch.path("data/stallbench-20260101-120000-ffffffff");
    std::fs::create_dir(&husk).unwrap();

    let mine = || crate::support::files_below(&scratch.path("mine"));
    let (before, mine_before) = (scratch.files(), mine());
    scratch.stallbench("clean data --dry-run").exits(0).says("would remove");
    assert_eq!(scratch.files(), before);
    scratch.stallbench("clean data").exits(0).says("not marked");
    assert!(!plain.exists() && !husk.exists() && scratch.path("data/stallbench-empty").exists());
    let others: Vec<_> = before.into_iter().filter(|(path, _)| !path.starts_with(&plain)).collect();
    assert_eq!((scratch.files(), mine()), (others, mine_before));
}
