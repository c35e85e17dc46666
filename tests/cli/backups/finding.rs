//! `list --changes`, `--find` and `--snapshots PATH`, and the JSON of `backup` and `prune`.

use serde_json::json;

use super::{BACKUP, json_lines, snapshots, with_history};
use crate::pty::Pty;
use crate::sandbox::Sandbox;

/// With four snapshots. `t/Budget.ODS` is in the second and third, and differs between them.
fn with_four_days() -> (Sandbox, Vec<String>) {
    let sandbox = with_history();
    for change in [
        "echo 1 > t/Budget.ODS",
        "echo 22 > t/Budget.ODS; chmod 600 t/notes; ln t/sub/large t/twin",
        "rm -r t/Budget.ODS t/empty",
    ] {
        sandbox.sh(&format!("{change}; aegis-enc {BACKUP}")).ok();
    }
    let ids = snapshots(&sandbox).iter().map(|path| path[2..34].into()).collect();
    (sandbox, ids)
}

#[test]
fn changes_are_listed_between_any_two_snapshots() {
    let (sandbox, _) = with_four_days();
    let changes = |options: &str| {
        let lines = json_lines(
            &sandbox.run(&format!("list -k k h --changes --json {options}")).ok().silently(),
        );
        lines
            .iter()
            .map(|line| {
                format!("{} {} {}", line["change"], line["path"], line["size"]).replace('"', "")
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(changes(""), ["removed t/Budget.ODS 3", "removed t/empty 0"]);
    assert_eq!(
        changes("--at 000003"),
        ["changed t/Budget.ODS 3", "changed t/notes 6", "added t/twin 300000"]
    );
    assert_eq!(
        changes("--since 000001 --exclude notes"),
        ["removed t/empty 0", "added t/twin 300000"]
    );
    assert_eq!(
        changes("--at 000001 t/sub"),
        ["added t/sub 0", "added t/sub/large 300000", "added t/sub/other 200000"]
    );
    assert!(changes("--since today").is_empty());
    sandbox.run("list -k k h --changes t/typo").exits(1).says("is in none of these snapshots");
    sandbox.refuses("list -k k h --since 000001", 2, "--changes");
}

#[test]
fn each_version_of_a_matching_path_is_found_once() {
    let (sandbox, ids) = with_four_days();
    let found = |pattern: &str| {
        let lines = json_lines(
            &sandbox.run(&format!("list -k k h --json --find '{pattern}'")).ok().silently(),
        );
        lines
            .iter()
            .map(|line| json!([line["path"], line["size"], line["first"], line["last"]]))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        found("*budget*"),
        [json!(["t/Budget.ODS", 2, ids[1], ids[1]]), json!(["t/Budget.ODS", 3, ids[2], ids[2]])]
    );
    assert_eq!(found("NOTES"), [json!(["t/notes", 6, ids[0], ids[3]])]);
    assert_eq!(found("twin"), [json!(["t/twin", 300_000, ids[2], ids[3]])]);
    assert_eq!(found("sub/").len(), 3);
    sandbox.run("list -k k h --find budget").exits(1).says("'*word*'");
}

#[test]
fn a_name_that_json_escapes_is_found_too() {
    let sandbox = with_history();
    sandbox
        .sh(&format!(
            r#"echo 1 > 't/a "b" \c'; echo 2 > t/$'x\xff'; echo 3 > t/Ärger; aegis-enc {BACKUP}"#
        ))
        .ok();
    for pattern in [r#"'*"b"*'"#, "'x*'", "ärger"] {
        assert_eq!(
            sandbox.run(&format!("list -k k h --find {pattern}")).ok().stdout().lines().count(),
            1,
            "{pattern}"
        );
    }
}

#[test]
fn a_path_shows_how_it_changed_and_where_its_last_copy_is() {
    let (sandbox, ids) = with_four_days();
    let lines = json_lines(&sandbox.run("list -k k h --snapshots --json t/Budget.ODS").ok());
    let changes: Vec<_> = lines.iter().map(|line| json!([line["id"], line["change"]])).collect();
    assert_eq!(
        changes,
        [json!([ids[1], "added"]), json!([ids[2], "changed"]), json!([ids[3], "removed"])]
    );
    for command in ["restore -c", "list"] {
        sandbox
            .run(&format!("{command} -k k h t/Budget.ODS"))
            .exits(1)
            .says(&format!("--at {} has its last copy", ids[2]));
    }
    sandbox
        .run("restore -k k h -c t/typo")
        .exits(1)
        .says("is not in this snapshot")
        .never_says("archive");
}

#[test]
fn the_tables_fit_a_terminal_and_their_ids_are_taken() {
    let (sandbox, _) = with_four_days();
    for (options, title) in [
        ("--snapshots t/Budget.ODS", "ID "),
        ("--find '*.ods'", "FIRST "),
        ("--changes", "CHANGE "),
    ] {
        let screen = Pty::run(&sandbox, &format!("list -q -k k h {options}")).exits(0);
        assert!(
            screen.starts_with(title) && screen.lines().all(|line| line.len() <= 80),
            "{screen}"
        );
        assert!(title == "CHANGE " || screen.contains("\n000002  "), "{screen}");
    }
    sandbox.run("restore -k k h --at 000002 -c t/Budget.ODS").ok().prints("1\n");
}

#[test]
fn backup_and_prune_report_in_json() {
    let sandbox = with_history();
    let report = sandbox
        .sh(&format!("rm t/link; echo more >> t/notes; touch t/a t/b; aegis-enc {BACKUP} --json"))
        .ok()
        .json();
    let id = &snapshots(&sandbox)[1][2..34];
    let fields =
        ["snapshot", "complete", "new", "changed", "gone"].map(|field| report[field].clone());
    assert_eq!(json!(fields), json!([id, true, 2, 1, 1]));
    assert!(report["added"].as_u64() > Some(0) && report["seconds"].is_number());
    let report = sandbox.run(&format!("{BACKUP} --json")).ok().json();
    assert!(report["snapshot"].is_null() && report["added"] == 0);

    let verdicts = json_lines(
        &sandbox.run("prune -k k h --json --keep-within 1y2d --keep-hourly -1 --drop 000001").ok(),
    );
    assert!(verdicts[0]["keep"] == false && verdicts[0]["reasons"] == json!([]));
    assert_eq!(
        verdicts[1],
        json!({"id": id, "keep": true, "reasons": ["newest", "within", "hourly", "oldest"]})
    );
    for bad in [
        "--keep-within 30",
        "--keep-within 1d1d",
        "--keep-within 0d",
        "--keep-last -2",
        "--drop 000007",
    ] {
        sandbox.refuses(&format!("prune -k k h {bad}"), 2, "aegis-enc: ");
    }
}
