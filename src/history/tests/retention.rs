//! Deciding what `prune` keeps.

use jiff::Span;
use jiff::tz::TimeZone;

use super::{header, time};
use crate::history::path_set::PathSet;
use crate::history::retention::{Retention, SnapshotSummary};

fn kept(retention: Retention, descriptions: &[&str]) -> String {
    let mut summaries = Vec::new();
    for (count, description) in (1..).zip(descriptions) {
        let paths = description.split(' ').filter_map(|word| word.strip_prefix("unreadable="));
        summaries.push(SnapshotSummary {
            header: header(count, description),
            unreadable: PathSet::new(paths.map(str::as_bytes)),
        });
    }
    let kept = retention.decide(&summaries, time("01-10T00"), &TimeZone::UTC);
    let verdicts: Vec<String> =
        kept.iter().map(|(id, reasons)| format!("{} {reasons:?}", id.count)).collect();
    verdicts.join(", ")
}

#[test]
fn each_rule_keeps_the_latest_of_its_periods() {
    let history = ["2026-11-30T01", "2026-12-31T01", "01-04T01", "01-05T01", "01-05T02"];
    let none = Retention::default();
    for (retention, expected) in [
        (Retention { last: 2, ..none }, "4 {Last}, 5 {Newest, Last}"),
        (Retention { hourly: 2, ..none }, "4 {Hourly}, 5 {Newest, Hourly}"),
        (Retention { daily: 2, ..none }, "3 {Daily}, 5 {Newest, Daily}"),
        (Retention { weekly: 2, ..none }, "2 {Weekly}, 5 {Newest, Weekly}"),
        (Retention { monthly: 3, ..none }, "1 {Monthly}, 2 {Monthly}, 5 {Newest, Monthly}"),
        (Retention { yearly: usize::MAX, ..none }, "1 {Oldest}, 2 {Yearly}, 5 {Newest, Yearly}"),
        (
            Retention { within: Some(Span::new().days(2)), ..none },
            "3 {Within}, 4 {Within}, 5 {Newest, Within}",
        ),
    ] {
        assert_eq!(kept(retention, &history), expected);
    }
}

#[test]
fn no_mistake_costs_the_last_good_snapshot() {
    let cases: &[(&[&str], &str)] = &[
        // Other groups.
        (&["01-01T01", "01-02T01", "01-03T01 source=/b"], "2 {Newest, Daily}, 3 {Newest, Daily}"),
        (&["01-01T01", "01-02T01 host=there"], "1 {Newest, Daily}, 2 {Newest, Daily}"),
        (
            &["01-01T01", "01-02T01 series=2", "01-03T01 series=2"],
            "1 {Newest, Daily}, 3 {Newest, Daily}",
        ),
        // Wrong clocks, and merged copies.
        (&["01-01T01", "2030-01-01T01", "01-03T01"], "2 {Future}, 3 {Newest, Daily}"),
        (&["01-01T01", "2000-01-01T01"], "1 {Daily}, 2 {Newest}"),
        (&["01-05T01 rank=9", "01-02T01"], "1 {Newest, Daily}"),
        // Unreadable paths.
        (
            &["01-01T01", "01-02T01", "01-03T01 unreadable=a", "01-04T01 unreadable=a/b"],
            "2 {LastGoodCopy}, 4 {Newest, Daily}",
        ),
        (
            &["01-01T01", "01-02T01 unreadable=a/b", "01-03T01 unreadable=a"],
            "1 {LastGoodCopy}, 2 {LastGoodCopy}, 3 {Newest, Daily}",
        ),
        (
            &["01-01T01", "01-02T01 unreadable=ab", "01-03T01 unreadable=a"],
            "2 {LastGoodCopy}, 3 {Newest, Daily}",
        ),
        (
            &["01-01T01", "01-02T01 unreadable=.", "01-03T01 unreadable=a"],
            "1 {LastGoodCopy}, 3 {Newest, Daily}",
        ),
        (&["01-01T01 unreadable=a", "01-02T01 unreadable=a"], "2 {Newest, Daily}"),
        (&["01-01T01", "01-02T01 unreadable=a", "01-03T01"], "3 {Newest, Daily}"),
        // Mass changes.
        (
            &["01-01T01", "01-02T01", "01-03T01 mass", "01-04T01 mass", "01-05T01"],
            "2 {BeforeMassChange}, 3 {MassChange}, 5 {Newest, Daily}",
        ),
        (&["2025-12-01T01", "2025-12-02T01 mass", "01-05T01"], "3 {Newest, Daily}"),
        (
            &["01-01T01", "2000-01-01T01 mass", "01-05T01"],
            "1 {BeforeMassChange}, 2 {MassChange}, 3 {Newest, Daily}",
        ),
        (
            &["01-01T01", "01-02T01 unreadable=a", "01-03T01 mass", "01-05T01"],
            "1 {LastGoodCopy}, 2 {BeforeMassChange}, 3 {MassChange}, 4 {Newest, Daily}",
        ),
    ];
    for (history, expected) in cases {
        assert_eq!(
            kept(Retention { daily: 1, ..Retention::default() }, history),
            *expected,
            "{history:?}"
        );
    }
}
