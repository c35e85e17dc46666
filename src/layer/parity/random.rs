//! Reading a file with parity at any offset. Only damage makes it read a whole stripe.

use std::collections::BTreeSet;
use std::io::{self, IoSliceMut, SeekFrom};
use std::ops::Range;
use std::sync::Mutex;

use super::block::{BLOCK_LEN, FULL_LEN, FileTag, PAYLOAD_LEN, Stripe};
use super::health::{Health, Losses};
use super::window::Window;
use crate::error::{Error, ParityError, Result};
use crate::format::Strictness;
use crate::mutex::lock;
use crate::source::{Source, View};

/// This many blocks stay in a core's cache between their check and their copy.
const BLOCKS_AT_A_TIME: usize = 32;

/// What a file's last sound block says of the whole.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The last stripe of which anything is known.
    last: Stripe,
    /// The bytes that are stored from its start on.
    stored_len: u64,
}

impl Shape {
    pub(super) fn find(stored: &mut dyn Source, extent: Range<u64>, file: FileTag) -> Result<Self> {
        let (len, mut window) = (extent.end.saturating_sub(extent.start), Window::within(extent));
        let (mut first, mut step, mut last) = (len / BLOCK_LEN as u64, 1, None);
        while first > 0 && last.is_none() {
            first = first.saturating_sub(step as u64);
            window.move_to(first);
            window.fill(stored, step)?;
            (last, step) = (window.claims(0).rfind(|claim| claim.file == file), BLOCKS_AT_A_TIME);
        }
        let last = last.ok_or(ParityError::Lost)?;
        Ok(Self { last, stored_len: len - last.first_block() * BLOCK_LEN as u64 })
    }

    /// The length of the data, as far as it is there.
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

pub(super) struct RandomDecoder {
    extent: Range<u64>,
    shape: Shape,
    strictness: Strictness,
    position: u64,
    mended: Mutex<Mended>,
}

#[derive(Default)]
struct Mended {
    /// The latest stripes that had damage. Two are kept, since threads cross from one to the next at
    /// different moments.
    stripes: Vec<(u64, Window)>,
    /// The numbers of the stripes whose losses `health` has counted.
    counted: BTreeSet<u64>,
    health: Health,
}

impl Mended {
    fn count(&mut self, stripe: Stripe, losses: Losses) {
        if losses.lost > 0 && self.counted.insert(stripe.number) {
            self.health.note(stripe, losses);
        }
    }
}

impl RandomDecoder {
    pub(super) fn new(
        stored: &mut dyn Source,
        extent: Range<u64>,
        file: FileTag,
        strictness: Strictness,
    ) -> Result<Self> {
        let (shape, mut mended) = (Shape::find(stored, extent.clone(), file)?, Mended::default());
        mended.health.has_appendage = shape.last.is_last && shape.appended_len() > 0;
        if !shape.last.is_last {
            let next = Stripe::full(file, shape.last.number + 1);
            mended.count(next, Losses::of(next.blocks()));
        }
        Ok(Self { extent, shape, strictness, position: 0, mended: mended.into() })
    }

    pub(super) fn appended_len(&self) -> u64 {
        self.shape.appended_len()
    }

    /// `data` counts from the start of `stripe`.
    fn read_mended(
        &self,
        stored: &mut dyn Source,
        stripe: Stripe,
        data: Range<usize>,
        buffers: &mut [IoSliceMut<'_>],
        skipped: usize,
    ) -> Result<usize> {
        let mended = &mut *lock(&self.mended);
        if let Some((_, window)) =
            mended.stripes.iter().find(|(number, _)| *number == stripe.number)
        {
            return Ok(window.copy_out(data, buffers, skipped));
        }
        // A last stripe may take the memory of two.
        let keeps = |number: u64| !stripe.is_last && number + 1 == stripe.number;
        mended.stripes.retain(|(number, _)| keeps(*number));
        let mut window = Window::within(self.extent.clone());
        window.move_to(stripe.first_block());
        window.fill(stored, stripe.blocks())?;
        mended.count(stripe, window.mend(stripe, 1)?);
        if window.len() < stripe.blocks() * BLOCK_LEN
            && stripe.data_in(window.len() as u64) < data.end
        {
            return Err(Error::Shrank);
        }
        let len = window.copy_out(data, buffers, skipped);
        mended.stripes.push((stripe.number, window));
        Ok(len)
    }
}

impl View for RandomDecoder {
    fn read_at(
        &self,
        stored: &mut dyn Source,
        buffers: &mut [IoSliceMut<'_>],
        offset: u64,
    ) -> Result<usize> {
        let wanted: usize = buffers.iter().map(|buffer| buffer.len()).sum();
        if offset >= self.shape.len() {
            return self
                .passed_over()
                .filter(|_| self.strictness == Strictness::Strict)
                .map_or(Ok(0), Err);
        }
        let (stripe, mut window) =
            (self.shape.stripe_at(offset), Window::within(self.extent.clone()));
        let within = |offset: u64| (offset.min(stripe.data().end) - stripe.data().start) as usize;
        let (start, end) = (within(offset), within(self.shape.len().min(offset + wanted as u64)));
        let mut next = start;
        while next < end {
            let first = next / PAYLOAD_LEN;
            let blocks = first..end.div_ceil(PAYLOAD_LEN).min(first + BLOCKS_AT_A_TIME);
            // A failing disk is slow to give up on a sector, so it is not asked twice.
            let is_known_bad =
                lock(&self.mended).stripes.iter().any(|(number, _)| *number == stripe.number);
            window.move_to(stripe.first_block() + first as u64);
            let is_sound = !is_known_bad
                && window.fill(stored, blocks.len())?
                && blocks
                    .clone()
                    .zip(window.blocks())
                    .all(|(index, block)| stripe.holds(index, block));
            let skipped = first * PAYLOAD_LEN;
            next += if is_sound {
                let data = next - skipped..end.min(blocks.end * PAYLOAD_LEN) - skipped;
                window.copy_out(data, buffers, next - start)
            } else {
                self.read_mended(stored, stripe, next..end, buffers, next - start)?
            };
        }
        Ok(end - start)
    }
}

impl RandomDecoder {
    pub(super) fn read(
        &mut self,
        stored: &mut dyn Source,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Result<usize> {
        self.read_at(stored, buffers, self.position).inspect(|len| self.position += *len as u64)
    }

    pub(super) fn seek(&mut self, target: SeekFrom) -> Result<u64> {
        self.shape.resolve(target, self.position).inspect(|position| self.position = *position)
    }

    /// The data that has not been read yet.
    pub(super) fn rest(&self) -> Range<u64> {
        self.position.min(self.shape.len())..self.shape.len()
    }

    pub(super) fn passed_over(&self) -> Option<Error> {
        lock(&self.mended).health.beyond_repair()
    }

    pub(super) fn check_unread(&mut self, stored: &mut dyn Source) -> Result<()> {
        let (mended, mut window) = (&mut *lock(&self.mended), Window::within(self.extent.clone()));
        for number in 0..=self.shape.last.number {
            if mended.counted.contains(&number) {
                continue;
            }
            let stripe = self.shape.stripe_at(number * FULL_LEN as u64);
            window.move_to(stripe.first_block() + stripe.data_blocks() as u64);
            window.fill(stored, stripe.parity_blocks())?;
            let mut lost = stripe.parity_blocks();
            for (index, block) in (stripe.data_blocks()..stripe.blocks()).zip(window.blocks()) {
                if stripe.holds(index, block) {
                    lost -= 1;
                } else if stripe.is_contradicted_by(index, block) {
                    return Err(ParityError::Contradiction.into());
                }
            }
            mended.count(stripe, Losses::of(lost));
        }
        Ok(())
    }

    pub(super) fn health(&self) -> Health {
        let (Shape { last, stored_len }, mended) = (self.shape, lock(&self.mended));
        // A cut shows without any reading.
        let (mut health, cut_off) =
            (mended.health, (last.blocks() as u64).saturating_sub(stored_len / BLOCK_LEN as u64));
        if cut_off > 0 && !mended.counted.contains(&last.number) {
            health.note(last, Losses::of(cut_off as usize));
        }
        health
    }
}
