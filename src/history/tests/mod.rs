//! The decisions about a history that need no files.

mod choices;
mod cutter;
mod retention;

use jiff::Timestamp;

use super::snapshot::{KeyDigest, Origin, RunId, Series, SnapshotHeader, SourcePath, Totals};

fn time(text: &str) -> Timestamp {
    format!("2027-{text}:00:00Z").parse().or_else(|_| format!("{text}:00:00Z").parse()).unwrap()
}

fn series(number: u8) -> Series {
    Series::from_hex(&format!("{number:02x}").repeat(32)).unwrap()
}

/// The header of the snapshot with this `count`. The first word of `description` is its date, and the
/// others say how it differs from a snapshot of series 1, on the host `here`, ranked by its count.
fn header(count: u64, description: &str) -> SnapshotHeader {
    let mut words = description.split(' ');
    let id = RunId { count, time: time(words.next().unwrap()), random: 0 };
    let mut origin = Origin { series: series(1), host: b"here".into() };
    let mut header = SnapshotHeader {
        id,
        is_legacy: false,
        sources: vec![SourcePath { absolute: b"/a".into(), stored: b"a".into() }],
        origin: None,
        rank: count,
        adopts: Default::default(),
        is_mass_change: false,
        totals: Totals::default(),
        keys: KeyDigest { salt: [0; 32], all: [0; 32], public_keys: Default::default() },
    };
    for word in words {
        match word.split_once('=').unwrap_or((word, "")) {
            ("series", number) => origin.series = series(number.parse().unwrap()),
            ("host", name) => origin.host = name.into(),
            ("rank", rank) => header.rank = rank.parse().unwrap(),
            ("source", path) => header.sources[0].absolute = path.into(),
            ("adopts", date) => {
                _ = header.adopts.insert(RunId { count: 1, time: time(date), random: 0 })
            }
            ("legacy", _) => header.is_legacy = true,
            ("mass", _) => header.is_mass_change = true,
            ("secret" | "signed" | "unopened" | "unreadable", _) => {}
            _ => panic!("unknown word {word}"),
        }
    }
    header.origin = (!header.is_legacy).then_some(origin);
    header
}
