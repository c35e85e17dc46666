//! An encrypted input whose header has been read.

use std::io::Write;

use super::input::Input;
use super::transfer::transfer;
use crate::cli::args::Threads;
use crate::cli::place::Place;
use crate::cli::report::{About, Failure, Progress};
use crate::fault::Fault;
use crate::format::{Header, Strictness};
use crate::stream::{Incoming, Outcome, Plan, Source};

pub(crate) struct Sealed<'a> {
    pub header: Header,
    pub incoming: Incoming<Input<'a>>,
}

impl<'a> Sealed<'a> {
    pub(crate) fn open(
        place: &Place,
        strictness: Strictness,
        progress: &'a Progress,
    ) -> Result<Self, Failure> {
        let input = Input::open(place, progress)?;
        let (header, incoming) = Incoming::open(input, strictness).about(&place.name())?;
        Ok(Self { header, incoming })
    }

    pub(crate) fn input(&self) -> &Input<'a> {
        &self.incoming.inner
    }

    pub(crate) fn run(
        &mut self,
        plan: &Plan<'_>,
        writer: &mut (dyn Write + Send),
        threads: Threads,
    ) -> Result<Outcome, Fault> {
        let is_armored = self.incoming.is_armored();
        if let Some(file) = self.input().as_file().filter(|_| !is_armored) {
            return transfer(plan, file, writer, threads);
        }
        let likely_len = self.input().likely_len();
        transfer(plan, Source::Stream { stream: &mut self.incoming, likely_len }, writer, threads)
    }
}
