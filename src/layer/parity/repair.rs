//! Checking every block of a file, and writing it again as it was originally written.

use std::io::Write;

use super::block::{Block, PAYLOAD, Stripe};
use super::code;
use super::health::{ParityHealth, StripeLosses};
use super::stream::StripeReader;
use super::window::BlockWindow;
use crate::error::{Error, ParityError, Result};
use crate::source::Source;

/// This many blocks hold the longest header, even as armor.
const BLOCKS_OF_A_HEADER: usize = 256;

/// Implements [`crate::layer::repair`]. `has_plain_header` says whether some bytes start with the
/// header of a file that has no parity.
pub(in crate::layer) fn repair(
    stored: &mut dyn Source,
    mut copy: Option<&mut dyn Write>,
    threads: usize,
    has_plain_header: fn(&[u8]) -> bool,
) -> Result<Option<ParityHealth>> {
    let mut window = BlockWindow::new(stored, Vec::new());
    let Some(file) = window.identify_file(stored)? else {
        let claims_parity = window.unchecked_first_stripe().is_some();
        return if claims_parity { Err(ParityError::Lost.into()) } else { Ok(None) };
    };
    window.fill(stored, BLOCKS_OF_A_HEADER)?;
    // A file without parity may have been written over the start. Without a key, there is no way to
    // tell where that file ends or whether it is complete, so repairing could destroy it.
    let start = window.blocks().as_flattened();
    if has_plain_header(start) {
        return Err(ParityError::StartsWithOtherFile.into());
    }
    let mut stripes = StripeReader::new(window, file, threads);
    while let Some((stripe, StripeLosses { lost, overwritten, .. })) = stripes.next(stored)? {
        if let Some(len) = overwritten {
            return Err(ParityError::Overwritten(len).into());
        }
        if (1..=stripe.parity_blocks()).contains(&lost)
            && !rebuild(stripe, &mut stripes.window, threads)?
        {
            stripes.health.record(stripe, StripeLosses::of(stripe.blocks()));
            stripes.health.lost -= lost as u64;
        }
        if let Some(copy) = copy.as_mut().filter(|_| stripes.health.is_repairable()) {
            copy.write_all(stripes.window.stripe_blocks_mut(stripe)?.as_flattened())
                .map_err(Error::write)?;
        }
    }
    Ok(Some(stripes.health))
}

/// Regenerates every block of a stripe whose data has been repaired. Returns false if a valid
/// parity block changes as a result. Without a key, such a change is the only sign that the repair
/// went wrong.
fn rebuild(stripe: Stripe, window: &mut BlockWindow, threads: usize) -> Result<bool> {
    let valid = window.block_validity(stripe);
    let blocks = window.stripe_blocks_mut(stripe)?;
    let checksums = |blocks: &[Block]| -> Vec<u8> {
        let valid_blocks = blocks.iter().zip(&valid).filter(|(_, is_valid)| **is_valid);
        valid_blocks.flat_map(|(block, _)| &block[PAYLOAD.end..]).copied().collect()
    };
    let before = checksums(blocks);
    code::encode(stripe, blocks).map_err(Error::write)?;
    code::finish_blocks(stripe, blocks, threads);
    Ok(checksums(blocks) == before)
}
