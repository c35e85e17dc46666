//! Reading a file with parity in order, a whole stripe at a time.

use std::io::{self, IoSliceMut, SeekFrom};
use std::ops::Range;

use super::block::{BLOCK_LEN, FileTag, Stripe};
use super::health::{Health, Losses};
use super::random::Shape;
use super::window::Window;
use crate::error::{Error, ParityError, Result};
use crate::format::Strictness;
use crate::source::{self, Source};

/// One stripe after another, each mended if it can be.
pub(super) struct Stripes {
    pub window: Window,
    /// The stripe that the window holds, or else the next.
    stripe: Stripe,
    is_loaded: bool,
    guess: Option<Stripe>,
    threads: usize,
    pub health: Health,
}

impl Stripes {
    pub(super) fn new(window: Window, file: FileTag, threads: usize) -> Self {
        Self {
            window,
            stripe: Stripe::full(file, 0),
            is_loaded: false,
            guess: None,
            threads,
            health: Health::default(),
        }
    }

    /// Loads the next stripe, and returns it with what it had lost.
    pub(super) fn next(&mut self, stored: &mut dyn Source) -> Result<Option<(Stripe, Losses)>> {
        if self.is_loaded && (self.stripe.is_last || self.window.len() == 0) {
            return Ok(None);
        }
        let full = Stripe::full(self.stripe.file, self.stripe.number + u64::from(self.is_loaded));
        self.window.move_to(full.first_block());
        // Salvage may have taken the first stripe's shape from a block that is not sound.
        (self.stripe, self.is_loaded) = (self.guess.take().unwrap_or(full), false);
        let claim = |window: &Window| {
            window.claims(0).find(|claim| (claim.file, claim.number) == (full.file, full.number))
        };
        // A last stripe can be twice as long, and its only sound blocks may be far on.
        for blocks in [full.blocks(), 2 * full.blocks()] {
            self.window.fill(stored, blocks)?;
            if let Some(claim) = claim(&self.window) {
                self.stripe = claim;
                break;
            }
        }
        self.window.fill(stored, self.stripe.blocks() + usize::from(self.stripe.is_last))?;
        self.health.has_appendage =
            self.stripe.is_last && self.window.len() > self.stripe.blocks() * BLOCK_LEN;
        let lost = self.window.mend(self.stripe, self.threads)?;
        self.health.note(self.stripe, lost);
        self.is_loaded = true;
        Ok(Some((self.stripe, lost)))
    }
}

pub(super) struct StreamDecoder {
    stripes: Stripes,
    strictness: Strictness,
    is_guess: bool,
    position: u64,
    /// The data that the window holds.
    ready: Range<u64>,
    /// Where the file lies in its source, and its shape, once a seek has needed them.
    shape: Option<(u64, Shape)>,
}

impl StreamDecoder {
    pub(super) fn new(window: Window, file: FileTag, strictness: Strictness) -> Self {
        Self {
            stripes: Stripes::new(window, file, 1),
            strictness,
            is_guess: false,
            position: 0,
            ready: 0..0,
            shape: None,
        }
    }

    /// For salvage, when no file has won the vote.
    pub(super) fn guessing(window: Window, first: Stripe) -> Self {
        let mut decoder = Self::new(window, first.file, Strictness::Salvage);
        (decoder.stripes.guess, decoder.is_guess) = (Some(first), true);
        decoder
    }

    fn shape(&mut self, stored: &mut dyn Source) -> Result<(u64, Shape)> {
        if let Some(known) = self.shape {
            return Ok(known);
        }
        let rest = stored.extent().ok_or(Error::read(io::ErrorKind::NotSeekable))?;
        let start = rest.start.saturating_sub(self.stripes.window.end());
        let shape = Shape::find(stored, start..rest.end, self.stripes.stripe.file)?;
        stored.jump(rest.start).map(|()| *self.shape.insert((start, shape)))
    }

    pub(super) fn read(
        &mut self,
        stored: &mut dyn Source,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Result<usize> {
        while !self.ready.contains(&self.position) {
            let Some((stripe, _)) = self.stripes.next(stored)? else {
                return self
                    .passed_over()
                    .filter(|_| self.strictness == Strictness::Strict)
                    .map_or(Ok(0), Err);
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

    /// A reader of the library can jump only while it seeks. So this goes to the start of a stripe,
    /// from which all that mending needs can be read in order.
    pub(super) fn seek(&mut self, stored: &mut dyn Source, target: SeekFrom) -> Result<u64> {
        let (start, shape) = self.shape(stored)?;
        self.position = shape.resolve(target, self.position)?;
        let stripe = shape.stripe_at(self.position);
        if stripe.number != self.stripes.stripe.number || !self.stripes.is_loaded {
            stored.jump(start + stripe.first_block() * BLOCK_LEN as u64)?;
            self.stripes.window.move_to(stripe.first_block());
            self.stripes.window.clear();
            (self.stripes.stripe, self.stripes.is_loaded, self.ready) = (stripe, false, 0..0);
        }
        Ok(self.position)
    }

    /// Counts what follows the last stripe, which must have been loaded.
    pub(super) fn count_appended(&self, stored: &mut dyn Source) -> Result<u64> {
        let Stripes { window, stripe, .. } = &self.stripes;
        let in_window = window.len().saturating_sub(stripe.blocks() * BLOCK_LEN);
        Ok(in_window as u64 + source::count_to_end(stored)?)
    }

    pub(super) fn passed_over(&self) -> Option<Error> {
        self.is_guess
            .then_some(Error::Parity(ParityError::Lost))
            .or(self.stripes.health.beyond_repair())
    }

    pub(super) fn health(&self) -> Health {
        self.stripes.health
    }
}
