//! The decisions about a history that need no files.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::retention::{Retention, SnapshotSummary};
use super::selection::{When, choose};
use super::snapshot::RunId;

fn time(text: &str) -> Timestamp {
    format!("{text}:00:00Z").parse().unwrap()
}

/// One ID for each of `times`, counted from 1.
fn ids(times: &[&str]) -> Vec<RunId> {
    (1..).zip(times).map(|(count, text)| RunId { count, time: time(text), random: 0 }).collect()
}

fn summary(id: RunId, source: &str, is_complete: bool) -> SnapshotSummary {
    SnapshotSummary { id, sources: [source.into()].into(), is_complete, parts: Vec::new() }
}

fn kept(retention: Retention, summaries: &[SnapshotSummary]) -> String {
    let kept = retention.decide(summaries, time("2027-01-10T00"), &TimeZone::UTC);
    kept.iter()
        .map(|(id, reasons)| format!("{} {reasons:?}", id.count))
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn each_rule_keeps_the_newest_of_its_periods() {
    let times =
        ["2026-11-30T01", "2026-12-31T01", "2027-01-04T01", "2027-01-05T01", "2027-01-05T02"];
    let summaries: Vec<_> = ids(&times).into_iter().map(|id| summary(id, "/a", true)).collect();
    let none = Retention::default();
    for (retention, expected) in [
        (Retention { last: 2, ..none }, "4 {Last}, 5 {Newest, Last}"),
        (Retention { daily: 2, ..none }, "3 {Daily}, 5 {Newest, Daily}"),
        (Retention { weekly: 2, ..none }, "2 {Weekly}, 5 {Newest, Weekly}"),
        (Retention { monthly: 3, ..none }, "1 {Monthly}, 2 {Monthly}, 5 {Newest, Monthly}"),
        (Retention { yearly: 3, ..none }, "1 {Oldest}, 2 {Yearly}, 5 {Newest, Yearly}"),
    ] {
        assert_eq!(kept(retention, &summaries), expected);
    }
}

#[test]
fn no_snapshot_displaces_one_of_another_group_or_is_lost_to_a_wrong_clock() {
    let ids =
        ids(&["2027-01-01T01", "2027-01-02T01", "2030-01-01T01", "2027-01-04T01", "2027-01-05T01"]);
    let groups = [("/b", true), ("/a", true), ("/a", true), ("/a", true), ("/a", false)];
    let summaries: Vec<_> = ids
        .into_iter()
        .zip(groups)
        .map(|(id, (source, is_complete))| summary(id, source, is_complete))
        .collect();
    let expected = "1 {Newest, Last}, 3 {Future}, 4 {Newest, Last}, 5 {Newest, Last}";
    assert_eq!(kept(Retention { last: 1, ..Retention::default() }, &summaries), expected);
}

#[test]
fn a_time_or_the_start_of_an_id_chooses_one_snapshot() {
    let ids = ids(&["2027-01-01T01", "2027-01-03T01"]);
    let count_at = |when| choose(&ids, &when).ok().map(|id| id.count);
    assert_eq!(count_at(When::By(time("2027-01-02T00"))), Some(1));
    assert_eq!(count_at(When::By(time("2027-01-03T01"))), Some(2));
    assert_eq!(count_at(When::By(time("2026-01-01T00"))), None);
    assert_eq!(count_at(When::IdStart("000002".into())), Some(2));
    assert_eq!(count_at(When::IdStart("00000".into())), None);
}
