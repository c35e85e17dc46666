//! Checking every block of a file, and writing it again as it first was.

use std::io::Write;

use super::block::{Block, PAYLOAD, Stripe};
use super::code;
use super::health::{Health, Losses};
use super::stream::Stripes;
use super::window::Window;
use crate::error::{Error, ParityError, Result};
use crate::layer::unwrapped::starts_without_parity;
use crate::source::{Sequential, Source};

/// This many blocks hold the longest header, even as armor.
const BLOCKS_OF_A_HEADER: usize = 256;

/// `None` if `stored` has no parity. What `copy` is given is whole only if the result is repairable.
pub(crate) fn repair(
    stored: &mut dyn Source,
    mut copy: Option<&mut dyn Write>,
    threads: usize,
) -> Result<Option<Health>> {
    let mut window = Window::new(stored, Vec::new());
    let Some(file) = window.elect(stored)? else {
        return window.first_word().map_or(Ok(None), |_| Err(Error::Parity(ParityError::Lost)));
    };
    window.fill(stored, BLOCKS_OF_A_HEADER)?;
    // Without a key, nothing shows where a file that has no parity ends, or that it is not whole.
    let start = window.blocks().as_flattened();
    if starts_without_parity(Sequential(start)) {
        return Err(ParityError::BehindOther.into());
    }
    let mut stripes = Stripes::new(window, file, threads);
    while let Some((stripe, Losses { lost, overwritten, .. })) = stripes.next(stored)? {
        if let Some(len) = overwritten {
            return Err(ParityError::Overwritten(len).into());
        }
        if (1..=stripe.parity_blocks()).contains(&lost)
            && !rebuild(stripe, &mut stripes.window, threads)?
        {
            stripes.health.note(stripe, Losses::of(stripe.blocks()));
            stripes.health.lost -= lost as u64;
        }
        if let Some(copy) = copy.as_mut().filter(|_| stripes.health.is_repairable()) {
            copy.write_all(stripes.window.whole(stripe)?.as_flattened()).map_err(Error::write)?;
        }
    }
    Ok(Some(stripes.health))
}

/// Makes every block of a stripe whose data has been mended. False if a sound parity block then
/// changes, since with no key that is the only sign that the mending went wrong.
fn rebuild(stripe: Stripe, window: &mut Window, threads: usize) -> Result<bool> {
    let sound = window.soundness(stripe);
    let blocks = window.whole(stripe)?;
    let checksums = |blocks: &[Block]| -> Vec<u8> {
        let sound_blocks = blocks.iter().zip(&sound).filter(|(_, is_sound)| **is_sound);
        sound_blocks.flat_map(|(block, _)| &block[PAYLOAD.end..]).copied().collect()
    };
    let before = checksums(blocks);
    code::encode(stripe, blocks).map_err(Error::write)?;
    code::stamp(stripe, blocks, threads);
    Ok(checksums(blocks) == before)
}
