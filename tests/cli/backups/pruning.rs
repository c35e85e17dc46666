//! `prune`.

use super::{BACKUP, assert_restores, parts, snapshots, with_clock, with_history, with_tree};
use crate::sandbox::Sandbox;

/// With a snapshot at noon of each of these days.
fn with_days(days: &[&str]) -> Option<Sandbox> {
    let sandbox = Some(with_tree()).filter(|sandbox| sandbox.can("type faketime"))?;
    for (number, day) in days.iter().enumerate() {
        sandbox.write("t/notes", number.to_string());
        sandbox
            .sh(&format!("TZ=UTC NO_FAKE_STAT=1 faketime '{day} 12:00:00' aegis-enc {BACKUP}"))
            .ok();
    }
    Some(sandbox)
}

/// The counts of the snapshots that these rules would keep.
fn kept(sandbox: &Sandbox, rules: &str) -> Vec<usize> {
    let removed = sandbox.sh(&format!("TZ=UTC aegis-enc prune -n -k k h {rules}")).ok().stdout();
    let stays = snapshots(sandbox).into_iter().filter(|path| !removed.contains(path));
    stays.map(|path| path[2..8].parse().unwrap()).collect()
}

/// The expected counts are what `restic forget` 0.18 keeps of snapshots with these dates.
#[test]
fn the_rules_mean_what_they_do_in_restic() {
    let days = [
        "2023-05-01",
        "2023-12-31",
        "2024-01-01",
        "2024-01-31",
        "2024-02-04",
        "2024-02-05",
        "2024-02-05",
        "2024-02-07",
    ];
    let Some(sandbox) = with_days(&days) else { return };
    for (rules, wanted) in [
        ("--keep-last 3", &[6, 7, 8][..]),
        ("--keep-daily 3", &[5, 7, 8]),
        ("--keep-weekly 4", &[2, 3, 5, 8]),
        ("--keep-monthly 2", &[4, 8]),
        ("--keep-yearly 2", &[2, 8]),
        ("--keep-yearly 3", &[1, 2, 8]),
        ("--keep-last 1 --keep-daily 2 --keep-monthly 3", &[2, 4, 7, 8]),
    ] {
        assert_eq!(kept(&sandbox, rules), wanted, "{rules}");
    }
    sandbox.run("prune -k k h --keep-yearly 2").ok().silently();
    assert_eq!((snapshots(&sandbox).len(), parts(&sandbox).len()), (2, 3));
    sandbox.run("verify -k k h").ok();
    assert_restores(&sandbox, "k");
}

#[test]
fn a_future_date_and_other_sources_use_up_no_place() {
    let Some(sandbox) = with_days(&["2024-01-01", "2024-01-02", "2099-01-01", "2024-01-03"]) else {
        return;
    };
    sandbox.run("backup -k k t pw --to h").ok();
    assert_eq!(kept(&sandbox, "--keep-last 2"), [2, 3, 4, 5]);
}

#[test]
fn an_unnamed_part_goes_after_a_week_and_no_foreign_file_ever() {
    let Some(sandbox) = with_days(&["2024-01-01", "2024-01-02"]) else { return };
    let orphan = parts(&sandbox)[1].clone();
    let prune_at = |clock: &str| {
        sandbox.sh(&format!("{} aegis-enc prune -k k h --keep-last 1", with_clock(clock))).ok();
        sandbox.has(&orphan)
    };
    sandbox
        .sh(&format!("rm {}; touch -d 2001-01-01 h/old.aegis {orphan}", snapshots(&sandbox)[1]))
        .ok();
    assert!(prune_at("+8d"), "an unfinished run may still resume with it");
    sandbox.sh(&format!("echo later > t/notes; aegis-enc {BACKUP}")).ok();
    assert!(prune_at("+6d"), "a sync tool may have just brought it");
    assert!(!prune_at("+8d") && sandbox.has("h/old.aegis"));
}

#[test]
fn nothing_is_removed_from_a_history_that_is_not_whole() {
    let sandbox = with_history();
    sandbox.sh(&format!("for day in 2 3; do echo $day > t/notes; aegis-enc {BACKUP}; done")).ok();
    sandbox.refuses("prune -k k h", 2, "--keep");
    sandbox.refuses("prune -k k h --keep-last 0", 2, "above 0");
    sandbox.refuses("prune -k other h --keep-last 1", 3, "nothing was removed");
    sandbox.flip_byte(&snapshots(&sandbox)[0], 200);
    sandbox.refuses("prune -k k h --keep-last 1", 4, "prune --drop ID");
    sandbox.sh(&format!("aegis-enc prune -k k h --drop 000001; rm {}", parts(&sandbox)[2])).ok();
    sandbox.refuses("prune -k k h --keep-last 1", 4, "lacks the part").says("prune --drop ID");
    sandbox.sh("aegis-enc prune -k k h --keep-last 1 --drop 000003; aegis-enc verify -k k h").ok();
    assert_eq!(snapshots(&sandbox).len(), 1);
}
