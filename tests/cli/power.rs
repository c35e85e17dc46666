//! Power cuts, on images of ext4 and XFS. Mounting them needs root.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::sandbox::{Sandbox, pattern};
use crate::strace::{Paused, has_strace};

const FILE_SYSTEMS: [&str; 2] = ["ext4", "xfs"];
/// The calls that change a name or wait for the disk.
const CALLS: [&str; 5] = ["fsync", "syncfs", "linkat", "renameat,renameat2", "unlinkat"];
/// A few files are synced one by one, and this many in groups.
const FILES_IN_A_GROUP: usize = 70;

type Tree = BTreeMap<PathBuf, Option<Vec<u8>>>;

/// The work that a run has been asked to do. All of its files are in the directory `w`.
struct Trial {
    /// A script that turns the plain files of `w/s` into the state before the run.
    prepare: &'static str,
    arguments: &'static str,
    /// A script that gathers in `got` every version of the files that can still be had.
    recover: &'static str,
    /// A script that gathers in `got` only what the run has promised by exiting 0.
    promised: &'static str,
}

fn prepare(sandbox: &Sandbox, trial: &Trial, files: usize) -> Tree {
    sandbox.sh("rm -rf w got").ok();
    for number in 0..files {
        sandbox.write(format!("w/s/{number}"), pattern(3000 + number));
    }
    sandbox.write("w/s/large", pattern(5 << 20));
    let original = sandbox.tree("w/s");
    sandbox.sh(&format!("set -e; {}; sync -f .", trial.prepare)).ok();
    original
}

/// Another program's sync commits the journal, and so all our names, but none of our contents.
fn sync_a_bystander(sandbox: &Sandbox) {
    sandbox.write("bystander", "x");
    fs::File::open(sandbox.path("bystander")).unwrap().sync_all().unwrap();
}

fn survives(trial: &Trial) {
    for name in FILE_SYSTEMS {
        let Some(sandbox) = Sandbox::on(name, 100).filter(has_strace) else { continue };
        let threads = if trial.arguments.starts_with("prune") { "" } else { "-j 1" };
        let arguments = format!("{} {threads}", trial.arguments);
        let mut cuts = 0;
        for (files, nths) in [(2, &[1, 2, 3][..]), (FILES_IN_A_GROUP, &[1, 40])] {
            for call in CALLS {
                for &nth in nths {
                    let original = prepare(&sandbox, trial, files);
                    let Some(paused) = Paused::after(&sandbox, call, nth, &arguments) else {
                        break;
                    };
                    sync_a_bystander(&sandbox);
                    sandbox.cut_power();
                    drop(paused);
                    sandbox.restore_power();
                    sandbox.sh(&format!("set -e; mkdir got; {}", trial.recover)).ok();
                    assert!(sandbox.tree("got") == original, "{name}, {files} files, {call} {nth}");
                    cuts += 1;
                }
            }
            let original = prepare(&sandbox, trial, files);
            sandbox.run(trial.arguments).ok();
            sandbox.cut_power();
            sandbox.restore_power();
            sandbox.sh(&format!("set -e; {}", trial.promised)).ok();
            assert!(sandbox.tree("got") == original, "{name}, {files} files, after exit 0");
        }
        assert!(cuts >= 6, "only {cuts} runs were cut short");
    }
}

#[test]
fn rm_leaves_every_file_in_one_form_or_the_other() {
    survives(&Trial {
        prepare: "true",
        arguments: "encrypt -k k --rm --recursive w/s",
        recover: "aegis-enc decrypt -k k --recursive w/s/. --output-dir got
            find w/s -type f ! -name '*.aegis' -exec cp -t got {} +",
        promised: "aegis-enc decrypt -k k --recursive w/s/. --output-dir got",
    });
}

#[test]
fn rekey_leaves_every_file_under_one_key_or_the_other() {
    survives(&Trial {
        prepare: "aegis-enc encrypt -k k --rm --recursive w/s",
        arguments: "rekey -k k --new-key other --recursive w/s",
        recover: "aegis-enc decrypt -k k -k other --recursive w/s/. --output-dir got",
        promised: "aegis-enc decrypt -k other --recursive w/s/. --output-dir got",
    });
}

#[test]
fn pack_leaves_the_old_archive_or_the_new() {
    survives(&Trial {
        prepare: "cd w/s; aegis-enc pack -k ../../other -o ../archive .; cd ../..",
        arguments: "pack -k k -f -o w/archive w/s",
        recover: "aegis-enc unpack -k other w/archive -C got ||
            { aegis-enc unpack -k k w/archive -C w/new; mv w/new/w/s/* got; }",
        promised: "aegis-enc unpack -k k w/archive -C w/new; mv w/new/w/s got",
    });
}

#[test]
fn a_mirror_keeps_every_file_under_its_old_name_or_its_new() {
    survives(&Trial {
        // Every output is then out of date, and one input has been renamed.
        prepare: "mv w/s/0 w/s/renamed; touch -d 2001-01-01 w/s/*
            aegis-enc encrypt -k k --recursive --update w/s --output-dir w/m
            mv w/s/renamed w/s/0; touch -d 2002-01-01 w/s/*",
        arguments: "encrypt -k k --recursive --update --delete w/s --output-dir w/m",
        recover: "aegis-enc decrypt -k k --recursive w/m/s/. --output-dir got
            if test -e got/renamed; then mv got/renamed got/0; fi",
        promised: "aegis-enc decrypt -k k --recursive w/m/s/. --output-dir got",
    });
}

#[test]
fn backup_leaves_the_old_snapshot_or_a_whole_new_one() {
    survives(&Trial {
        // The large file's middle is edited, so that the new snapshot needs old pieces and new ones.
        prepare: "cp w/s/large w/edited; echo edit | dd of=w/s/large bs=1M seek=2 conv=notrunc
            aegis-enc backup -k k w/s --to w/h --state w/state; cp w/edited w/s/large; echo old > w/old",
        arguments: "backup -k k w/s w/old --to w/h --state w/state",
        recover: "aegis-enc verify -k k w/h; aegis-enc backup -k k w/s w/old --to w/h --state w/state
            aegis-enc unpack -k k w/h -C w/new; mv w/new/w/s/* got",
        promised: "aegis-enc unpack -k k w/h --at 000002 -C w/new; mv w/new/w/s got",
    });
}

#[test]
fn prune_leaves_no_snapshot_without_its_parts() {
    survives(&Trial {
        prepare: "for day in 1 2 3; do aegis-enc backup -k k --full w/s --to w/h --state w/state; done",
        arguments: "prune -k k w/h --keep-last 1",
        recover: "aegis-enc verify -k k w/h; aegis-enc unpack -k k w/h -C w/new; mv w/new/w/s/* got",
        promised: "test $(ls w/h | wc -l) = 3; aegis-enc unpack -k k w/h -C w/new; mv w/new/w/s got",
    });
}

/// This shows that the cut is real, so that the other tests can fail.
#[test]
fn without_a_sync_the_data_is_lost() {
    for name in FILE_SYSTEMS {
        let Some(sandbox) = Sandbox::on(name, 100) else { continue };
        sandbox.write("f", pattern(300_000));
        sandbox.sh("sync -f . && aegis-enc encrypt -k k --no-sync f && rm f").ok();
        sync_a_bystander(&sandbox);
        sandbox.cut_power();
        sandbox.restore_power();
        assert!(!sandbox.has("f"), "{name}");
        assert!(!sandbox.run("verify -k k f.aegis").output.status.success(), "{name}");
    }
}
