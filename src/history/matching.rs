//! Comparing a file on disk with contents that a history has.

use super::snapshot::{Contents, Piece, Series};
use crate::archive::ContentHasher;
use crate::folder::SourceFile;

/// Whether `file` has these contents of `size` bytes. `table` holds the pieces that they refer to.
/// Reading stops at the first piece that differs.
pub(super) fn has_contents(
    file: &mut SourceFile<'_>,
    contents: &Contents,
    size: u64,
    table: &[Piece],
    series: &Series,
) -> bool {
    if file.len != size {
        return false;
    }
    let is_same = match contents {
        Contents::Empty => true,
        Contents::Whole(whole) => series.digest(&file.hash()) == whole.digest,
        Contents::Pieces(list) => {
            let extents = file.extents();
            let mut start = 0;
            list.pieces(table).all(|piece| {
                let hash = file.hash_range(&extents, start..start + piece.len());
                start += piece.len();
                match piece {
                    Piece::Stored(stored) => series.digest(&hash) == stored.digest,
                    Piece::Hole(_) => hash == ContentHasher::default().finish(piece.len()),
                }
            })
        }
    };
    is_same && file.failure.is_none()
}
