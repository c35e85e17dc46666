//! Reading a file with parity at any offset. A whole stripe is read only if it has damage.

use std::collections::BTreeSet;
use std::io::{self, IoSliceMut, SeekFrom};
use std::ops::Range;
use std::sync::Mutex;

use super::block::{BLOCK_LEN, FULL_LEN, FileIdentity, PAYLOAD_LEN, Stripe};
use super::health::{ParityHealth, StripeLosses};
use super::window::BlockWindow;
use crate::error::{Error, ParityError, Result};
use crate::format::Strictness;
use crate::mutex::lock;
use crate::source::{DecodedView, Source};

/// This many blocks stay in a core's cache between their check and their copy.
const BLOCKS_AT_A_TIME: usize = 32;

/// The size of a file, as its last valid block describes it.
#[derive(Clone, Copy)]
pub(super) struct FileShape {
    /// The last stripe of which anything is known.
    last: Stripe,
    /// The number of bytes stored from the start of `last` to the end of the file.
    stored_len: u64,
}

impl FileShape {
    pub(super) fn find(
        stored: &mut dyn Source,
        extent: Range<u64>,
        file: FileIdentity,
    ) -> Result<Self> {
        let len = extent.end.saturating_sub(extent.start);
        let mut window = BlockWindow::within(extent);
        let mut first = len / BLOCK_LEN as u64;
        let mut step = 1;
        let mut last = None;
        while first > 0 && last.is_none() {
            first = first.saturating_sub(step as u64);
            window.move_to(first);
            window.fill(stored, step)?;
            last = window.described_stripes(0).rfind(|claim| claim.file == file);
            step = BLOCKS_AT_A_TIME;
        }
        let last = last.ok_or(ParityError::Lost)?;
        Ok(Self { last, stored_len: len - last.first_block() * BLOCK_LEN as u64 })
    }

    /// The length of the data that is present.
    fn len(self) -> u64 {
        self.last.data().start + self.last.data_in(self.stored_len) as u64
    }

    /// How many bytes are stored after the last known stripe.
    fn appended_len(self) -> u64 {
        self.stored_len.saturating_sub((self.last.blocks() * BLOCK_LEN) as u64)
    }

    pub(super) fn stripe_at(self, offset: u64) -> Stripe {
        match offset / FULL_LEN as u64 {
            number if number < self.last.number => Stripe::full(self.last.file, number),
            _ => self.last,
        }
    }

    pub(super) fn resolve(self, target: SeekFrom, position: u64) -> Result<u64> {
        let resolved = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(distance) => position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.len().checked_add_signed(distance),
        };
        resolved.ok_or(Error::read(io::ErrorKind::InvalidInput))
    }
}

pub(super) struct RandomAccessDecoder {
    extent: Range<u64>,
    shape: FileShape,
    strictness: Strictness,
    position: u64,
    repairs: Mutex<RepairCache>,
}

#[derive(Default)]
struct RepairCache {
    /// The latest stripes that had damage. Two are kept, since threads cross from one to the next at
    /// different moments.
    stripes: Vec<(u64, BlockWindow)>,
    /// The numbers of the stripes whose losses `health` has counted.
    counted: BTreeSet<u64>,
    health: ParityHealth,
}

impl RepairCache {
    fn count(&mut self, stripe: Stripe, losses: StripeLosses) {
        if losses.lost > 0 && self.counted.insert(stripe.number) {
            self.health.record(stripe, losses);
        }
    }
}

impl RandomAccessDecoder {
    pub(super) fn new(
        stored: &mut dyn Source,
        extent: Range<u64>,
        file: FileIdentity,
        strictness: Strictness,
    ) -> Result<Self> {
        let shape = FileShape::find(stored, extent.clone(), file)?;
        let mut repairs = RepairCache::default();
        repairs.health.has_appended_bytes = shape.last.is_last && shape.appended_len() > 0;
        if !shape.last.is_last {
            let next = Stripe::full(file, shape.last.number + 1);
            repairs.count(next, StripeLosses::of(next.blocks()));
        }
        Ok(Self { extent, shape, strictness, position: 0, repairs: repairs.into() })
    }

    pub(super) fn appended_len(&self) -> u64 {
        self.shape.appended_len()
    }

    /// `data` counts from the start of `stripe`.
    fn read_repaired(
        &self,
        stored: &mut dyn Source,
        stripe: Stripe,
        data: Range<usize>,
        buffers: &mut [IoSliceMut<'_>],
        skipped: usize,
    ) -> Result<usize> {
        let repairs = &mut *lock(&self.repairs);
        if let Some((_, window)) =
            repairs.stripes.iter().find(|(number, _)| *number == stripe.number)
        {
            return Ok(window.copy_out(data, buffers, skipped));
        }
        // The last stripe may need the memory of two, so no other stripe is kept beside it.
        let keeps = |number: u64| !stripe.is_last && number + 1 == stripe.number;
        repairs.stripes.retain(|(number, _)| keeps(*number));
        let mut window = BlockWindow::within(self.extent.clone());
        window.move_to(stripe.first_block());
        window.fill(stored, stripe.blocks())?;
        repairs.count(stripe, window.repair_stripe(stripe, 1)?);
        if window.len() < stripe.blocks() * BLOCK_LEN
            && stripe.data_in(window.len() as u64) < data.end
        {
            return Err(Error::Shrank);
        }
        let len = window.copy_out(data, buffers, skipped);
        repairs.stripes.push((stripe.number, window));
        Ok(len)
    }
}

impl DecodedView for RandomAccessDecoder {
    fn read_at(
        &self,
        stored: &mut dyn Source,
        buffers: &mut [IoSliceMut<'_>],
        offset: u64,
    ) -> Result<usize> {
        let wanted: usize = buffers.iter().map(|buffer| buffer.len()).sum();
        if offset >= self.shape.len() {
            return match self.tolerated_damage() {
                Some(damage) if self.strictness == Strictness::Strict => Err(damage),
                _ => Ok(0),
            };
        }
        let stripe = self.shape.stripe_at(offset);
        let mut window = BlockWindow::within(self.extent.clone());
        let within = |offset: u64| (offset.min(stripe.data().end) - stripe.data().start) as usize;
        let start = within(offset);
        let end = within(self.shape.len().min(offset + wanted as u64));
        let mut next = start;
        while next < end {
            let first = next / PAYLOAD_LEN;
            let blocks = first..end.div_ceil(PAYLOAD_LEN).min(first + BLOCKS_AT_A_TIME);
            // A failing disk is slow to give up on a bad sector, so a stripe with known damage is
            // not read again.
            let is_known_bad =
                lock(&self.repairs).stripes.iter().any(|(number, _)| *number == stripe.number);
            window.move_to(stripe.first_block() + first as u64);
            let is_valid = !is_known_bad
                && window.fill(stored, blocks.len())?
                && blocks
                    .clone()
                    .zip(window.blocks())
                    .all(|(index, block)| stripe.is_valid_block(index, block));
            let skipped = first * PAYLOAD_LEN;
            next += if is_valid {
                let data = next - skipped..end.min(blocks.end * PAYLOAD_LEN) - skipped;
                window.copy_out(data, buffers, next - start)
            } else {
                self.read_repaired(stored, stripe, next..end, buffers, next - start)?
            };
        }
        Ok(end - start)
    }
}

impl RandomAccessDecoder {
    pub(super) fn read(
        &mut self,
        stored: &mut dyn Source,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Result<usize> {
        let len = self.read_at(stored, buffers, self.position)?;
        self.position += len as u64;
        Ok(len)
    }

    pub(super) fn seek(&mut self, target: SeekFrom) -> Result<u64> {
        self.position = self.shape.resolve(target, self.position)?;
        Ok(self.position)
    }

    /// The data that has not been read yet.
    pub(super) fn rest(&self) -> Range<u64> {
        self.position.min(self.shape.len())..self.shape.len()
    }

    pub(super) fn tolerated_damage(&self) -> Option<Error> {
        lock(&self.repairs).health.unrepairable_damage()
    }

    pub(super) fn check_unread_parity(&mut self, stored: &mut dyn Source) -> Result<()> {
        let repairs = &mut *lock(&self.repairs);
        let mut window = BlockWindow::within(self.extent.clone());
        for number in 0..=self.shape.last.number {
            if repairs.counted.contains(&number) {
                continue;
            }
            let stripe = self.shape.stripe_at(number * FULL_LEN as u64);
            window.move_to(stripe.first_block() + stripe.data_blocks() as u64);
            window.fill(stored, stripe.parity_blocks())?;
            let mut lost = stripe.parity_blocks();
            for (index, block) in (stripe.data_blocks()..stripe.blocks()).zip(window.blocks()) {
                if stripe.is_valid_block(index, block) {
                    lost -= 1;
                } else if stripe.is_contradicted_by(index, block) {
                    return Err(ParityError::Contradiction.into());
                }
            }
            repairs.count(stripe, StripeLosses::of(lost));
        }
        Ok(())
    }

    pub(super) fn health(&self) -> ParityHealth {
        let FileShape { last, stored_len } = self.shape;
        let repairs = lock(&self.repairs);
        // Truncation shows in the file's length, even if the last stripe has not been read.
        let mut health = repairs.health;
        let cut_off = (last.blocks() as u64).saturating_sub(stored_len / BLOCK_LEN as u64);
        if cut_off > 0 && !repairs.counted.contains(&last.number) {
            health.record(last, StripeLosses::of(cut_off as usize));
        }
        health
    }
}
