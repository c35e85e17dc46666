//! The fuzz target for snapshots.

use crate::history::snapshot::{
    Item, Origin, Piece, Series, Snapshot, SnapshotHeader, SnapshotWriter,
};

/// A snapshot that parses is the same once it has been written again, and each file's pieces add up to
/// its size. `data` is tried as zstd, and as the lines themselves.
pub fn snapshot(data: &[u8]) -> bool {
    let series = Series::from_hex(&"07".repeat(32)).unwrap();
    let filtered = Snapshot::parse_lines(data, &series, Some(&mut |path, _| path.len() % 2 == 0));
    let Ok(snapshot) = Snapshot::parse(data, &series, None)
        .or_else(|_| Snapshot::parse_lines(data, &series, None))
    else {
        return false;
    };
    if let Ok(filtered) = filtered {
        let wanted = snapshot.items.iter().filter(|item| item.path.len() % 2 == 0);
        assert!(filtered.items.len() == wanted.clone().count());
        assert!(
            filtered
                .items
                .iter()
                .zip(wanted)
                .all(|(one, other)| one.path == other.path && one.restores_as(other))
        );
    }

    let mut writer = SnapshotWriter::new().unwrap();
    for item in &snapshot.items {
        if let Some(list) = item.file().and(Item::piece_list(item)) {
            assert_eq!(list.pieces(&snapshot.pieces).map(Piece::len).sum::<u64>(), item.size);
        }
        writer.add(item, &snapshot.pieces, &snapshot.parts).unwrap();
    }
    // Version 1 is written again as version 2.
    let origin = snapshot
        .header
        .origin
        .clone()
        .or(Some(Origin { series: series.clone(), host: Vec::new() }));
    let header = SnapshotHeader { origin, is_legacy: false, ..snapshot.header.clone() };
    let written = writer.finish(&header, &snapshot.parts).unwrap();
    assert_eq!(SnapshotHeader::parse(&written[..]).as_ref(), Ok(&header));
    assert_eq!(Snapshot::parse(&written[..], &series, None), Ok(Snapshot { header, ..snapshot }));
    true
}
