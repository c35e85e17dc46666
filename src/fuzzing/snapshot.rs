//! The fuzz target for snapshots.

use crate::history::snapshot::{Snapshot, SnapshotWriter};

/// A snapshot that parses is the same once it has been written again. `data` is tried as zstd,
/// and as the lines themselves.
pub fn snapshot(data: &[u8]) -> bool {
    let Ok(snapshot) = Snapshot::parse(data).or_else(|_| Snapshot::parse_lines(data)) else {
        return false;
    };
    let mut writer = SnapshotWriter::new(&snapshot.head).unwrap();
    for item in &snapshot.items {
        assert_eq!(item.stored_at().is_some(), item.size > 0);
        writer.add(item).unwrap();
    }
    assert_eq!(Snapshot::parse(&writer.finish(&snapshot.parts).unwrap()), Ok(snapshot));
    true
}
