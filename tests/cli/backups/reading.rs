//! `list`, `unpack` and `verify` on a history.

use std::os::unix::fs::MetadataExt;

use super::{BACKUP, parts, snapshots, with_history, with_tree};
use crate::archives::{AS_A_USER, assert_same, describe, noise};
use crate::attributes::can_set_attribute;
use crate::sandbox::Sandbox;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// With a second snapshot, in which only `t/notes` has changed.
fn with_two_days() -> Sandbox {
    let sandbox = with_history();
    sandbox.write("t/notes", "day two\n");
    sandbox.run(BACKUP).ok();
    sandbox
}

#[test]
fn every_detail_comes_back() {
    let sandbox = with_tree();
    let script =
        "ln t/sub/large t/twin; cp t/sub/other t/copy; truncate -s 1G t/holes; echo end >> t/holes
        touch -d 1960-01-01 t/$'\\xff\\n'; chmod 555 t/sub";
    if can_set_attribute(&sandbox.path("t/notes"), "user.a", b"\x00\xff") {
        sandbox.sh(script).ok();
        sandbox.sh(&format!("aegis-enc {BACKUP}; mv t/twin t/z; aegis-enc {BACKUP}; aegis-enc unpack -k k h -C out")).ok().silently();
        let blocks: u64 = sandbox.path("out/t/holes").metadata().unwrap().blocks();
        assert!(blocks < 100, "the holes were filled, to {blocks} blocks");
        sandbox.run("verify -qk k h --against t").ok();
        sandbox.sh("truncate -s 9 {.,out}/t/holes; touch -r t/holes out/t/holes").ok();
        assert_same(&describe(&sandbox, "t"), &describe(&sandbox, "out/t"), "the tree");
        sandbox.sh("chmod 755 {.,out}/t/sub").ok();
    }
}

#[test]
fn at_takes_a_date_a_time_or_an_id() {
    let sandbox = with_tree();
    if !sandbox.can("type faketime") {
        return;
    }
    for (time, text) in [
        ("2026-03-01 23:30:00", "first"),
        ("2026-03-02 08:00:00", "second"),
        ("2026-03-05 08:00:00", "third"),
    ] {
        sandbox.write("t/notes", text);
        sandbox.sh(&format!("TZ=UTC NO_FAKE_STAT=1 faketime '{time}' aegis-enc {BACKUP}")).ok();
    }
    for (zone, when, text) in [
        ("UTC", "2026-03-01", "first"),
        ("UTC", "2026-03-04", "second"),
        ("UTC", "2026-03-02T07:59", "first"),
        ("EST5", "2026-03-02T07:59", "second"),
        ("UTC", "000002", "second"),
        ("UTC", "2030-01-01", "third"),
    ] {
        sandbox
            .sh(&format!("TZ={zone} aegis-enc unpack -k k h -c t/notes --at {when}"))
            .ok()
            .prints(text);
    }
    sandbox.refuses("list -k k h --at 2020-01-01", 1, "no snapshot that fits");
    sandbox.refuses("list -k k h --at 0000", 2, "several");
    sandbox.refuses("list -k k h --at someday", 2, "expected a date");
}

#[test]
fn snapshots_are_listed_and_a_path_narrows_them() {
    let sandbox = with_two_days();
    let lines =
        |path: &str| sandbox.run(&format!("list -k k h --snapshots --json {path}")).ok().stdout();
    assert_eq!(
        [lines(""), lines("t/notes"), lines("t/sub")].map(|text| text.lines().count()),
        [2, 2, 1]
    );
    let first: serde_json::Value = serde_json::from_str(&lines("t/sub")).unwrap();
    assert_eq!(
        format!("h/{}.snapshot.aegis", first["id"].as_str().unwrap()),
        snapshots(&sandbox)[0]
    );
    assert_eq!(
        (&first["files"], &first["size"], &first["complete"]),
        (&4.into(), &500_006.into(), &true.into())
    );
    assert!(first["added"].as_u64() > Some(500_000) && first["time"].is_i64());
    sandbox
        .run(&format!("unpack -k k {} -c t/notes", snapshots(&sandbox)[0]))
        .ok()
        .prints("notes\n");
}

#[test]
fn files_are_printed_in_the_order_of_the_listing() {
    let sandbox = Sandbox::new();
    let script = format!(
        "mkdir t; for name in a b c d; do echo $name > t/$name; done; aegis-enc {BACKUP}
        echo B > t/b; mv t/a t/e; aegis-enc {BACKUP}; aegis-enc unpack -k k h -c"
    );
    sandbox.sh(&script).ok().prints("B\nc\nd\na\n");
}

#[test]
fn a_lost_part_costs_only_its_files() {
    let sandbox = with_two_days();
    sandbox.sh(&format!("rm {}", parts(&sandbox)[1])).ok();
    sandbox.run("unpack -k k h -C out").exits(4).says("t/notes: lost");
    sandbox.run("unpack -k k h -C saved --salvage").exits(6).says("t/notes: lost");
    assert!(!sandbox.has("out/t/notes") && sandbox.tree("out/t/sub") == sandbox.tree("t/sub"));
    sandbox.run("verify -k k h --at 000001").ok();
    for inputs in ["h", "h/*.snapshot.aegis", "h h/000001*.snapshot.aegis", "h/*", "--recursive ."]
    {
        sandbox
            .run(&format!("verify -k k {inputs}"))
            .exits(4)
            .says("t/notes: lost")
            .says(&snapshots(&sandbox)[1]);
    }
    sandbox.sh("rm h/*.tar.zst.aegis").ok();
    sandbox.run("unpack -k k h -C none --salvage t/sub").exits(4).says("nothing could be salvaged");
}

#[test]
fn a_part_with_other_contents_under_the_same_names_gives_no_file() {
    let sandbox = with_history();
    sandbox.write("t/sub/large", noise(7, 300_000));
    sandbox
        .sh(&format!(
            "aegis-enc backup -k k t --to h2; cp h2/*.tar.zst.aegis {}",
            parts(&sandbox)[0]
        ))
        .ok();
    sandbox.run("unpack -k k h -C out").exits(4).says("t/sub/large: lost");
    assert!(!sandbox.has("out/t/sub/large") && sandbox.has("out/t/sub/other"));
    sandbox.run("verify -k k h").exits(4).says("t/sub/large: lost");
}

#[test]
fn a_part_that_cannot_be_opened_is_not_called_damaged() {
    let sandbox = with_history();
    let part = &parts(&sandbox)[0];
    if sandbox.can(&format!("chmod 0 {part}; {AS_A_USER} true")) {
        for command in ["unpack -C out", "verify", "prune --keep-last 1"] {
            sandbox
                .sh(&format!("{AS_A_USER} aegis-enc {command} -k k h"))
                .exits(1)
                .says("Permission denied")
                .never_says("hint");
        }
        sandbox.sh(&format!("chmod 600 {part}; aegis-enc rekey -k k --new-key other {part}")).ok();
        sandbox.run("unpack -k k h -C other-key").exits(3);
    }
}

#[test]
fn a_renamed_snapshot_is_damage() {
    let sandbox = with_two_days();
    let first = &snapshots(&sandbox)[0];
    sandbox.sh(&format!("mv {first} {}", first.replace("000001", "000009"))).ok();
    sandbox.refuses("unpack -k k h -C out", 4, "has been renamed");
}

#[test]
fn the_format_pages_script_restores_with_other_tools() {
    let sandbox = with_history();
    if !sandbox.can("type jq zstd tar") {
        return;
    }
    sandbox.write("t/image", noise(3, 2 << 20));
    sandbox.sh("truncate -s 5M t/image; echo end >> t/image; truncate -s 7M t/image").ok();
    sandbox
        .sh(&format!(
            "mv t/sub 't/a \\ b'; echo two | tee t/notes > t/$'A\\xff'; aegis-enc {BACKUP}; rm t/link t/A*; rmdir t/empty"
        ))
        .ok();
    let page = std::fs::read_to_string(format!("{ROOT}/docs/format.md")).unwrap();
    let script = page.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    sandbox
        .sh(&format!("set -e; key=k history=h snapshot={}\n{script}", &snapshots(&sandbox)[1][2..]))
        .ok();
    assert!(sandbox.tree("restored/t") == sandbox.tree("t"));
}
