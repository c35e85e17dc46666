//! The histories that releases have written.

use super::{history_len, parts, snapshots};
use crate::archives::{assert_same, describe};
use crate::attributes::can_set_attribute;
use crate::samples::run_sample_script;
use crate::sandbox::{CHEAP, Sandbox};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");
const TREE: &str = "/proc/self/cwd/tree";

#[test]
fn a_history_of_0_3_is_read_continued_and_pruned() {
    let key = format!("-k '{SAMPLES}/symmetric.key'");
    let passphrase = format!("--passphrase-file '{SAMPLES}/passphrase.txt'");
    let pair = format!("-k '{SAMPLES}/x25519.key'");
    for (sample, writing, reading) in [
        ("key", key.clone(), &key),
        ("passphrase", format!("{passphrase} {CHEAP}"), &passphrase),
        ("public", "-R public --state state".into(), &pair),
        ("public", pair.clone(), &pair),
    ] {
        let sandbox = Sandbox::empty();
        run_sample_script(&sandbox, "history-0.3/tree.sh");
        sandbox
            .sh(&format!(
                "cp -r '{SAMPLES}/history-0.3/{sample}' h; cp '{SAMPLES}/history-0.3/state' .
            aegis-enc pubkey '{SAMPLES}/x25519.key' > public"
            ))
            .ok();
        let read = |command: &str| sandbox.run(&format!("{command} {reading} h")).ok();
        let backup = || sandbox.run(&format!("backup {writing} {TREE} --to h")).ok().silently();
        read(&format!("verify --at 000001 --against {TREE}"));
        read("restore --at 000001 --strip-components 4 -C first").silently();
        assert!(sandbox.tree("first") == sandbox.tree("tree"), "{writing}");
        assert!(read("restore -c").stdout().starts_with("second day\n1\n2\n"));

        sandbox.sh("echo 'second day' > tree/notes; mv tree/sub tree/moved").ok();
        backup();
        assert_eq!((parts(&sandbox).len(), snapshots(&sandbox).len()), (2, 3), "{writing}");
        let table = read("list --snapshots").stdout();
        assert!(table.lines().count() == 3 && !table.contains("series"), "{table}");
        assert_eq!(read("list --changes --at 000002").stdout().lines().count(), 1);

        sandbox.sh("echo more >> tree/moved/large").ok();
        let before = history_len(&sandbox);
        backup();
        assert!(history_len(&sandbox) > before);
        backup();
        read("verify");
        read("prune --keep-last 1").silently();
        assert_eq!(snapshots(&sandbox).len(), 1);
        read(&format!("verify --against {TREE}"));
    }
}

#[test]
fn the_frozen_histories_give_each_days_tree() {
    for sample in ["history-v2", "history"] {
        let sandbox = Sandbox::new();
        let history = format!("-k '{SAMPLES}/symmetric.key' '{SAMPLES}/{sample}/h'");
        sandbox.run(&format!("verify {history}")).ok();
        for day in 1..=2 {
            run_sample_script(&sandbox, &format!("{sample}/day{day}.sh"));
            let notes = sandbox.path("tree/notes");
            if (sample, day) == ("history", 1)
                && !can_set_attribute(&notes, "user.colour", b"\x00\xff")
            {
                return;
            }
            sandbox.run(&format!("unpack {history} --at 00000{day} -C {day}")).ok().silently();
            let restored = describe(&sandbox, &format!("{day}/tree"));
            assert_same(&describe(&sandbox, "tree"), &restored, sample);
        }
    }
}
