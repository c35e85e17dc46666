//! Histories: `backup`, `prune`, reading them, and `verify --against`.

mod against;
mod days;
mod finding;
mod frozen;
mod gaps;
mod mistakes;
mod pieces;
mod pruning;
mod reading;
mod refusals;
mod restoring;
mod trust;
mod writing;

use std::fs;

use crate::archives::noise;
use crate::sandbox::{Run, Sandbox};

const BACKUP: &str = "backup -k k t --to h";

/// With the folder `t`, and one snapshot of it in `h`.
fn with_history() -> Sandbox {
    let sandbox = with_tree();
    sandbox.run(BACKUP).ok().silently();
    sandbox
}

fn with_tree() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t/notes", "notes\n");
    sandbox.write("t/sub/large", noise(1, 300_000));
    sandbox.write("t/sub/other", noise(2, 200_000));
    sandbox.sh("ln -s notes t/link; mkdir t/empty; touch t/nothing").ok();
    sandbox
}

/// A command prefix that sets the clock, as `faketime -f` takes it. Files keep their real times.
fn with_clock(setting: &str) -> String {
    format!("TZ=UTC NO_FAKE_STAT=1 faketime -f '{setting}'")
}

/// Each line of a run's standard output, as JSON.
fn json_lines(run: &Run) -> Vec<serde_json::Value> {
    run.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The bytes that the files of `h` take.
fn history_len(sandbox: &Sandbox) -> u64 {
    files(sandbox, ".aegis").iter().map(|path| sandbox.path(path).metadata().unwrap().len()).sum()
}

/// Makes the key pair `me.key` and `me.pub`.
fn add_key_pair(sandbox: &Sandbox) {
    sandbox
        .sh("aegis-enc keygen -q --type x25519 -o me.key && aegis-enc pubkey me.key > me.pub")
        .ok();
}

/// The paths in `h` that end so, oldest first.
fn files(sandbox: &Sandbox, suffix: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path("h")).into_iter().flatten();
    let mut paths: Vec<String> =
        entries.map(|entry| format!("h/{}", entry.unwrap().file_name().display())).collect();
    paths.retain(|path| path.ends_with(suffix));
    paths.sort();
    paths
}

fn snapshots(sandbox: &Sandbox) -> Vec<String> {
    files(sandbox, ".snapshot.aegis")
}

fn parts(sandbox: &Sandbox) -> Vec<String> {
    files(sandbox, ".tar.zst.aegis")
}

/// The names that the newest part holds, one on each line.
fn newest_part_holds(sandbox: &Sandbox, key: &str) -> String {
    sandbox.run(&format!("list -k {key} {}", parts(sandbox).last().unwrap())).ok().stdout()
}

/// Requires that the newest snapshot gives `t` as it is now.
#[track_caller]
fn assert_restores(sandbox: &Sandbox, key: &str) {
    sandbox.sh(&format!("rm -rf out; aegis-enc restore -k {key} h -C out")).ok().silently();
    assert!(sandbox.tree("out/t") == sandbox.tree("t"));
}
