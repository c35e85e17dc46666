//! The fuzz target for the parity layer.

use twox_hash::XxHash3_64;

use super::read_rest;
use crate::error::{Error, ParityError};
use crate::file;
use crate::format::Strictness;
use crate::layer::repair;
use crate::source::{Sequential, Source, Span};

/// Whatever its blocks claim, a file yields no more bytes than it stores. The output of `repair` is
/// intact, and reads the same from a file and from a pipe. `data` is tried as it is, and with right
/// checksums.
pub fn parity(data: &[u8]) -> bool {
    let mut mended = data.to_vec();
    fix_checksums(&mut mended);
    [data, &mended].map(is_repaired).contains(&true)
}

fn is_repaired(stored: &[u8]) -> bool {
    let from_file = contents(Span::of(&stored));
    let from_pipe = contents(Sequential(stored));
    for frames in [from_file, from_pipe].into_iter().flatten() {
        assert!(frames.len() <= stored.len());
    }
    let mut copy = Vec::new();
    let health = match repair(&mut Sequential(stored), Some(&mut copy), 1) {
        Err(Error::Parity(ParityError::Lost)) => None,
        other => other.unwrap(),
    };
    if !health.is_some_and(|health| health.is_repairable()) {
        return false;
    }
    let health_of_copy = repair(&mut Span::of(&&copy[..]), None, 1).unwrap();
    assert_eq!(health_of_copy.map(|health| health.lost), Some(0));
    assert_eq!(contents(Span::of(&&copy[..])), contents(Sequential(&copy[..])));
    true
}

/// The frames, as far as they can be read.
fn contents(stored: impl Source) -> Option<Vec<u8>> {
    file::open(stored, Strictness::ListDamage)
        .ok()
        .map(|mut locked| read_rest(&mut locked.frames).0)
}

pub(crate) fn fix_checksums(stored: &mut [u8]) {
    for block in stored.as_chunks_mut::<4096>().0 {
        let (checked, checksum) = block.split_at_mut(4088);
        checksum.copy_from_slice(&XxHash3_64::oneshot(checked).to_be_bytes());
    }
}
