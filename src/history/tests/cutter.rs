//! Where files are cut.

use std::collections::HashSet;

use super::series;
use crate::history::backup::cutter::Cutter;
use crate::testing::random::Random;

/// Cuts `data`, of which the cutter is shown `step` more bytes at a time.
fn pieces(data: &[u8], series_number: u8, step: usize) -> Vec<&[u8]> {
    let mut cutter = Cutter::new(&series(series_number));
    let mut pieces = Vec::new();
    let mut start = 0;
    for end in (0..data.len()).step_by(step).chain([data.len()]) {
        while let Some(len) = cutter.next_cut(&data[start..end]) {
            pieces.push(&data[start..start + len]);
            start += len;
        }
    }
    pieces
}

#[test]
fn cuts_depend_on_the_contents_and_the_series_alone() {
    let data = Random(5).bytes(16 << 20);
    let whole = pieces(&data, 1, data.len());
    assert!((48..80).contains(&whole.len()), "{} pieces", whole.len());
    assert!(whole.iter().all(|piece| (128 << 10..=1 << 20).contains(&piece.len())));
    for step in [1000, 4096, 128 << 10, 3_000_001] {
        assert!(pieces(&data, 1, step) == whole, "in steps of {step}");
    }
    let known: HashSet<&[u8]> = whole.into_iter().collect();
    let new_count =
        |pieces: Vec<&[u8]>| pieces.iter().filter(|piece| !known.contains(*piece)).count();
    let edited = [&data[..5_000_000], b"inserted", &data[5_000_000..]].concat();
    assert_eq!(new_count(pieces(&edited, 1, 4096)), 1);
    assert!(new_count(pieces(&data, 2, 4096)) > 40);
    assert!(pieces(&vec![0; 4 << 20], 1, 4096).iter().all(|piece| piece.len() == 1 << 20));
}
