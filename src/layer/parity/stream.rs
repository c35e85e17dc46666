//! Reading a file with parity in order, a whole stripe at a time.

use std::io::{self, IoSliceMut, SeekFrom};
use std::ops::Range;

use super::block::{BLOCK_LEN, FileIdentity, Stripe};
use super::health::{ParityHealth, StripeLosses};
use super::random::FileShape;
use super::window::BlockWindow;
use crate::error::{Error, ParityError, Result};
use crate::format::Strictness;
use crate::source::{self, Source};

/// Reads one stripe after another, and repairs each if possible.
pub(super) struct StripeReader {
    pub window: BlockWindow,
    /// The stripe that the window holds, or else the next.
    stripe: Stripe,
    is_loaded: bool,
    guess: Option<Stripe>,
    threads: usize,
    pub health: ParityHealth,
}

impl StripeReader {
    pub(super) fn new(window: BlockWindow, file: FileIdentity, threads: usize) -> Self {
        Self {
            window,
            stripe: Stripe::full(file, 0),
            is_loaded: false,
            guess: None,
            threads,
            health: ParityHealth::default(),
        }
    }

    /// Loads the next stripe, and returns it with its losses.
    pub(super) fn next(
        &mut self,
        stored: &mut dyn Source,
    ) -> Result<Option<(Stripe, StripeLosses)>> {
        if self.is_loaded && (self.stripe.is_last || self.window.len() == 0) {
            return Ok(None);
        }
        let full = Stripe::full(self.stripe.file, self.stripe.number + u64::from(self.is_loaded));
        self.window.move_to(full.first_block());
        // Salvage may have taken the first stripe's shape from a block whose checksum is wrong.
        self.stripe = self.guess.take().unwrap_or(full);
        self.is_loaded = false;
        let claim = |window: &BlockWindow| {
            window
                .described_stripes(0)
                .find(|claim| (claim.file, claim.number) == (full.file, full.number))
        };
        // A last stripe can be twice as long, and its only valid blocks may lie in its second half.
        for blocks in [full.blocks(), 2 * full.blocks()] {
            self.window.fill(stored, blocks)?;
            if let Some(claim) = claim(&self.window) {
                self.stripe = claim;
                break;
            }
        }
        self.window.fill(stored, self.stripe.blocks() + usize::from(self.stripe.is_last))?;
        self.health.has_appended_bytes =
            self.stripe.is_last && self.window.len() > self.stripe.blocks() * BLOCK_LEN;
        let lost = self.window.repair_stripe(self.stripe, self.threads)?;
        self.health.record(self.stripe, lost);
        self.is_loaded = true;
        Ok(Some((self.stripe, lost)))
    }
}

pub(super) struct StreamDecoder {
    stripes: StripeReader,
    strictness: Strictness,
    is_guess: bool,
    position: u64,
    /// The data that the window holds.
    ready: Range<u64>,
    /// Where the file lies in its source, and its shape, once a seek has needed them.
    shape: Option<(u64, FileShape)>,
}

impl StreamDecoder {
    pub(super) fn new(window: BlockWindow, file: FileIdentity, strictness: Strictness) -> Self {
        Self {
            stripes: StripeReader::new(window, file, 1),
            strictness,
            is_guess: false,
            position: 0,
            ready: 0..0,
            shape: None,
        }
    }

    /// Creates a decoder for salvage, when the blocks' vote has not identified the file. The first
    /// block's head is trusted instead.
    pub(super) fn with_guessed_stripe(window: BlockWindow, first: Stripe) -> Self {
        let mut decoder = Self::new(window, first.file, Strictness::Salvage);
        decoder.stripes.guess = Some(first);
        decoder.is_guess = true;
        decoder
    }

    fn shape(&mut self, stored: &mut dyn Source) -> Result<(u64, FileShape)> {
        if let Some(known) = self.shape {
            return Ok(known);
        }
        let rest = stored.extent().ok_or(Error::read(io::ErrorKind::NotSeekable))?;
        let start = rest.start.saturating_sub(self.stripes.window.end());
        let shape = FileShape::find(stored, start..rest.end, self.stripes.stripe.file)?;
        stored.jump(rest.start)?;
        self.shape = Some((start, shape));
        Ok((start, shape))
    }

    pub(super) fn read(
        &mut self,
        stored: &mut dyn Source,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Result<usize> {
        while !self.ready.contains(&self.position) {
            let Some((stripe, _)) = self.stripes.next(stored)? else {
                return match self.tolerated_damage() {
                    Some(damage) if self.strictness == Strictness::Strict => Err(damage),
                    _ => Ok(0),
                };
            };
            let start = stripe.data().start;
            self.ready = start..start + stripe.data_in(self.stripes.window.len() as u64) as u64;
        }
        let Range { start, end } = self.ready;
        let len = self.stripes.window.copy_out(
            (self.position - start) as usize..(end - start) as usize,
            buffers,
            0,
        );
        self.position += len as u64;
        Ok(len)
    }

    /// A library reader can jump only while it seeks. So this function jumps to the start of a
    /// stripe, from where everything that a repair needs can be read in order.
    pub(super) fn seek(&mut self, stored: &mut dyn Source, target: SeekFrom) -> Result<u64> {
        let (start, shape) = self.shape(stored)?;
        self.position = shape.resolve(target, self.position)?;
        let stripe = shape.stripe_at(self.position);
        if stripe.number != self.stripes.stripe.number || !self.stripes.is_loaded {
            stored.jump(start + stripe.first_block() * BLOCK_LEN as u64)?;
            self.stripes.window.move_to(stripe.first_block());
            self.stripes.window.clear();
            self.stripes.stripe = stripe;
            self.stripes.is_loaded = false;
            self.ready = 0..0;
        }
        Ok(self.position)
    }

    /// Counts what follows the last stripe, which must have been loaded.
    pub(super) fn count_appended(&self, stored: &mut dyn Source) -> Result<u64> {
        let StripeReader { window, stripe, .. } = &self.stripes;
        let in_window = window.len().saturating_sub(stripe.blocks() * BLOCK_LEN);
        Ok(in_window as u64 + source::count_to_end(stored)?)
    }

    pub(super) fn tolerated_damage(&self) -> Option<Error> {
        if self.is_guess {
            Some(ParityError::Lost.into())
        } else {
            self.stripes.health.unrepairable_damage()
        }
    }

    pub(super) fn health(&self) -> ParityHealth {
        self.stripes.health
    }
}
