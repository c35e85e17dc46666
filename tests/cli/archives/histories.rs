//! Seeded trees that change while they are packed, and unpacks that are killed and run again.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use proptest::prelude::Rng;
use proptest::test_runner::TestRng;

use super::other_tars::grow_tree;
use super::{assert_same, describe, seeded};
use crate::attributes::{ACCESS_ACL, DEFAULT_ACL, acl, can_set_attribute, set_attribute};
use crate::sandbox::Sandbox;
use crate::strace::{Paused, has_strace, injecting};

const AS_NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups ./aegis-enc";
const SOME_ACL: &str = "u::rw,u:77:rw,g::r,m::rw,o::r";

/// Each call at which a run is ended, and about how often a whole run makes it.
const CALLS: [(&str, u32); 8] = [
    ("mkdirat", 12),
    ("writev", 60),
    ("fchmod", 60),
    ("utimensat", 70),
    ("fsetxattr", 12),
    ("linkat", 45),
    ("symlinkat", 6),
    ("?renameat,renameat2", 20),
];

/// Set PROPTEST_CASES, up to 255, for a longer search.
fn seeds() -> std::ops::Range<u8> {
    0..std::env::var("PROPTEST_CASES").map_or(4, |cases| cases.parse().unwrap_or(u8::MAX))
}

fn pick<'a, T>(random: &mut TestRng, choices: &'a [T]) -> &'a T {
    &choices[random.next_u32() as usize % choices.len()]
}

fn every_detail(sandbox: &Sandbox, top: &str) -> String {
    format!("{:o}\n{}", sandbox.mode(top), describe(sandbox, &format!("{top}/t")))
}

/// Gives ACLs to some of the entries of `t`, chosen by the numbers that end their names.
fn add_acls(sandbox: &Sandbox) {
    for name in sandbox.tree("t").into_keys() {
        let path = sandbox.path("t").join(&name);
        let metadata = path.symlink_metadata().unwrap();
        let name = name.to_string_lossy();
        if name.ends_with(['1', '3']) && !metadata.is_symlink() {
            set_attribute(&path, ACCESS_ACL, &acl(SOME_ACL));
            // Setting an ACL changes the mode, and the test needs the tree's variety of modes.
            fs::set_permissions(&path, metadata.permissions()).unwrap();
        }
        if name.ends_with(['0', '2', '4', '6', '8']) && metadata.is_dir() {
            set_attribute(&path, DEFAULT_ACL, &acl("u::rwx,g::rx,g:88:rx,m::rx,o::-"));
        }
    }
}

#[test]
fn an_unpack_that_is_cut_short_and_run_again_gives_what_an_unbroken_one_does() {
    for seed in seeds() {
        let sandbox = Sandbox::new();
        if !has_strace(&sandbox)
            || !sandbox.can("test $UID = 0")
            || !can_set_attribute(&sandbox.path("pw"), ACCESS_ACL, &acl(SOME_ACL))
            || !can_set_attribute(&sandbox.path("pw"), "user.a", b"b")
        {
            return;
        }
        grow_tree(&sandbox, seed, false);
        add_acls(&sandbox);
        let share = "cp $(type -p aegis-enc) .; chmod 777 .; chmod 644 k a";
        sandbox.sh(&format!("aegis-enc pack -k k -o a t; {share}")).ok();

        let mut random = seeded(seed);
        for (who, unpack) in [
            ("root", "aegis-enc unpack --same-owner".into()),
            ("nobody", format!("{AS_NOBODY} unpack")),
        ] {
            let unpack = format!("{unpack} -k k -j 1 a");
            sandbox.sh(&format!("{unpack} -C whole-{who}")).ok();
            let wanted = every_detail(&sandbox, &format!("whole-{who}"));
            for option in ["--force", "--skip-existing"] {
                let (top, mut history) = (format!("{who}{option}"), Vec::new());
                for attempt in 0..4 {
                    let (call, count) = pick(&mut random, &CALLS);
                    let ends: &[_] = if *call == "writev" {
                        &["error=ENOSPC"]
                    } else {
                        &["signal=KILL", "signal=INT"]
                    };
                    let fault = format!(
                        "{call}:{}:when={}",
                        pick(&mut random, ends),
                        1 + random.next_u32() % count
                    );
                    let option = if attempt == 0 {
                        ""
                    } else {
                        *pick(&mut random, &["--force", "--skip-existing"])
                    };
                    sandbox
                        .sh(&format!("{} {unpack} {option} -C {top} || true", injecting(&fault)));
                    history.push(format!("{option} {fault}"));
                }
                sandbox
                    .sh(&format!("{unpack} {option} -C {top}"))
                    .ok()
                    .never_says("skipped")
                    .never_says("interrupted run left");
                assert_same(
                    &wanted,
                    &every_detail(&sandbox, &top),
                    &format!("seed {seed}, {top}, {history:?}"),
                );
            }
        }
    }
}

/// The contents of each file under `top`. No two files have the same, unless they are hard links.
fn contents(sandbox: &Sandbox, top: &str) -> BTreeSet<Vec<u8>> {
    sandbox.tree(top).into_values().flatten().collect()
}

/// Moves, removes, links or makes something. `name` is new.
fn disturb(sandbox: &Sandbox, random: &mut TestRng, name: &str) {
    let all: Vec<PathBuf> =
        sandbox.tree("t").into_keys().map(|path| sandbox.path("t").join(path)).collect();
    let folders: Vec<PathBuf> =
        all.iter().filter(|path| path.is_dir()).cloned().chain([sandbox.path("t")]).collect();
    let (subject, new) = (pick(random, &all), pick(random, &folders).join(name));
    match random.next_u32() % 6 {
        0..3 if !new.starts_with(subject) => fs::rename(subject, new).unwrap(),
        3 if subject.is_file() => fs::remove_file(subject).unwrap(),
        4 if subject.is_file() => fs::hard_link(subject, new).unwrap(),
        _ => fs::write(new, name).unwrap(),
    }
}

#[test]
fn a_file_that_is_in_the_tree_throughout_is_in_the_archive_wherever_it_is_moved() {
    for seed in
        seeds().flat_map(|seed| (0..8).map(move |round| seed.wrapping_mul(8).wrapping_add(round)))
    {
        let Some(sandbox) = Some(Sandbox::new()).filter(has_strace) else { return };
        let mut random = seeded(seed);
        for number in 0..40 {
            let folders =
                (0..random.next_u32() % 4).map(|_| *pick(&mut random, &["b/", "m/", "x/"]));
            sandbox.write(
                format!("t/{}{number}", folders.collect::<String>()),
                format!("file {number}"),
            );
        }
        let before = contents(&sandbox, "t");
        let nth = 1 + random.next_u32() as usize % 40;
        let paused = Paused::after(&sandbox, "/^preadv", nth, "pack -k k -j 1 -o a t").unwrap();
        for number in 0..6 {
            let name = format!("{}-new-{number}", pick(&mut random, &["0", "n", "z"]));
            disturb(&sandbox, &mut random, &name);
        }
        paused.resume().ok();
        sandbox.run("unpack -k k a -C out").ok().silently();

        let (after, restored) = (contents(&sandbox, "t"), contents(&sandbox, "out/t"));
        assert!(before.intersection(&after).all(|kept| restored.contains(kept)), "seed {seed}");
        let (tree, restored) = (sandbox.tree("t"), sandbox.tree("out/t"));
        for (path, bytes) in &tree {
            assert_eq!(restored.get(path), Some(bytes), "seed {seed}: {path:?}");
        }
    }
}
