//! Choosing the parent, and choosing the snapshot to read.

use super::{header, series, time};
use crate::failure::HistoryError;
use crate::history::backup::parent_choice::choose_parent;
use crate::history::index::{SnapshotIndex, Trust};
use crate::history::reader::Authorship;
use crate::history::selection::{Choice, When, choose, choose_by_name};
use crate::history::snapshot::RunId;

/// A history for a public key, apart from the snapshots that are called `secret`.
fn index(descriptions: &[&str], state_series: Option<u8>) -> SnapshotIndex {
    let mut headers = Vec::new();
    let mut unopened = Vec::new();
    for (count, description) in (1..).zip(descriptions) {
        let header = header(count, description);
        if description.contains("unopened") {
            unopened.push((header.id, HistoryError::PartUnlike.into()));
        } else {
            headers.push((
                header,
                Authorship { has_public_slot: !description.contains("secret"), signer: None },
            ));
        }
    }
    let trust = Trust {
        signers: Vec::new(),
        series: state_series.map(series),
        expects_series: state_series.is_some(),
        trusts_all: false,
    };
    let mut index = SnapshotIndex::new(headers, unopened, &trust);
    for info in &mut index.opened {
        info.is_signed = descriptions[info.header.id.count as usize - 1].contains("signed");
    }
    index
}

#[test]
fn the_parent_is_this_hosts_newest_trusted_snapshot_or_else_any_hosts() {
    let cases: &[(&[&str], Option<u8>, bool, &str)] = &[
        (&["01-01T01", "01-02T01"], Some(1), true, "2"),
        (&["01-01T01 rank=9", "01-02T01"], Some(1), true, "1"),
        (&["01-01T01", "2000-01-01T01"], Some(1), true, "2"),
        (&["01-01T01", "01-02T01 host=there"], Some(1), true, "1"),
        (&["01-01T01 host=there", "01-02T01 host=elsewhere"], Some(1), false, "2 of another host"),
        (&["01-01T01", "01-02T01 series=2"], Some(1), true, "1"),
        (&["01-01T01", "01-02T01"], None, false, "none"),
        (&["01-01T01 secret", "01-02T01"], None, false, "1"),
        (&["01-01T01", "01-02T01 unopened"], Some(1), true, "1"),
        (&["01-01T01 legacy", "01-02T01 legacy"], None, false, "2"),
        (&["01-01T01 legacy", "01-02T01 legacy"], Some(1), true, "none"),
        (&["01-01T01 legacy", "01-02T01 series=2"], None, false, "none"),
        (&["01-01T01 legacy", "01-02T01 rank=50", "01-03T01 legacy"], Some(1), true, "2"),
    ];
    for (history, state_series, is_known, expected) in cases {
        let index = index(history, *state_series);
        let chosen = choose_parent(&index, b"here", *is_known).map_or("none".into(), |choice| {
            format!(
                "{}{}",
                choice.parent.header.id.count,
                if choice.is_own_host { "" } else { " of another host" }
            )
        });
        assert_eq!(chosen, *expected, "{history:?}");
    }
}

#[test]
fn a_reader_takes_the_newest_and_never_falls_back() {
    let cases: &[(&[&str], Option<u8>, &str, &str)] = &[
        (&["01-01T01", "01-02T01"], None, "", "2"),
        (&["01-01T01", "2000-01-01T01"], None, "", "2"),
        (&["01-01T01", "2000-01-01T01"], None, "01-01T23", "1"),
        (&["01-05T01 rank=9", "01-02T01"], None, "", "1"),
        (&["01-01T01 rank=9", "01-01T01"], None, "01-01T01", "1"),
        (&["01-02T01"], None, "01-01T23", "nothing"),
        (&["01-01T01", "01-02T01 host=there"], None, "here", "1"),
        (&["01-01T01"], None, "there", "nothing"),
        // Planted snapshots.
        (&["01-01T01", "01-02T01 series=2"], None, "", "untrusted 2"),
        (&["01-01T01", "01-02T01 series=2"], Some(1), "", "untrusted 2"),
        (&["01-01T01", "01-02T01 series=2"], Some(1), "01-01T23", "1"),
        (&["01-01T01", "01-02T01 series=2"], None, "01-01T23", "untrusted 1"),
        (&["01-01T01 series=2", "01-02T01 secret"], None, "", "2"),
        (&["01-01T01 signed", "01-02T01"], None, "", "untrusted 2"),
        (&["01-01T01", "01-02T01 signed"], None, "", "2"),
        (&["01-01T01 series=2"], Some(1), "", "untrusted 1"),
        // Snapshots that do not open.
        (&["01-01T01 secret", "01-02T01 unopened"], None, "", "unopened 2"),
        (&["01-05T01 unopened", "01-02T01 secret"], None, "", "unopened 1"),
        (&["01-01T01 unopened", "01-02T01 secret"], None, "", "2"),
        (&["2099-01-01T01 unopened", "01-02T01 secret"], None, "", "2"),
        (&["01-01T01 unopened", "01-02T01"], None, "", "untrusted 2"),
        (&["01-01T01 secret", "01-02T01 unopened"], None, "01-01T23", "1"),
        // Snapshots of version 0.3.
        (&["01-01T01 legacy", "01-02T01 legacy"], None, "", "2"),
        (&["01-01T01 legacy", "01-02T01 adopts=01-01T01"], None, "01-01T23", "1"),
        (&["01-01T01 legacy", "01-02T01"], Some(1), "01-01T23", "untrusted 1"),
        (
            &["01-01T01 legacy", "01-02T01 adopts=01-01T01", "01-03T01 series=2"],
            Some(1),
            "01-01T23",
            "untrusted 1",
        ),
    ];
    for (history, state_series, wish, expected) in cases {
        let until = wish.contains('T').then(|| time(wish));
        let host = wish.ends_with("here").then_some(wish.as_bytes());
        let chosen = match choose(&index(history, *state_series), until, host, time("02-01T00")) {
            Choice::Snapshot(id) => id.count.to_string(),
            Choice::Unopened(id) => format!("unopened {}", id.count),
            Choice::Untrusted(id) => format!("untrusted {}", id.count),
            Choice::Nothing => "nothing".into(),
        };
        assert_eq!(chosen, *expected, "{history:?}, {wish:?}");
    }
}

#[test]
fn a_time_or_the_start_of_an_id_chooses_by_name() {
    let ids = [header(1, "01-01T01").id, header(2, "01-03T01").id, header(3, "2000-01-01T01").id];
    let count_at = |when| choose_by_name(&ids, Some(&when)).ok().map(|id| id.count);
    assert_eq!(count_at(When::By(time("01-02T00"))), Some(1));
    assert_eq!(count_at(When::By(time("01-03T01"))), Some(2));
    assert_eq!(count_at(When::By(time("1999-01-01T00"))), None);
    assert_eq!(count_at(When::IdStart("000002".into())), Some(2));
    assert_eq!(count_at(When::IdStart("00000".into())), None);
}

#[test]
fn a_renamed_snapshot_is_known_by_its_id() {
    const ID: &str = "000042-20261222T031500Z-9f3c1a7e";
    for name in [
        format!("{ID}.snapshot (conflicted copy).aegis"),
        format!("{ID}.snapshot.aegis").to_lowercase(),
        format!("{ID}.snapshot.aegis").to_uppercase(),
        format!("Kopie für z-9 {ID} (2).snapshot.aegis"),
    ] {
        assert_eq!(RunId::of_renamed_snapshot(&name), RunId::parse(ID), "{name}");
    }
    for name in
        [&format!("{ID}.1.tar.zst (2).aegis"), "z-.snapshot", "éééééééééz-12345678.snapshot"]
    {
        assert_eq!(RunId::of_renamed_snapshot(name), None, "{name}");
    }
}
