//! Mirrors: trees of encrypted files that are kept up to date with their sources.
//!
//! [`Mirror::plan`] finds the outputs that are out of date, and returns a plain list of jobs for
//! them. After those jobs, [`Mirror::tidy`] removes the outputs whose input is gone.

mod events;
mod layout;
mod orphans;
mod output_spec;
mod plan;
mod prefetcher;
mod samples;
#[cfg(test)]
mod tests;

pub(crate) use events::{MirrorEvent, MirrorSink};
pub(crate) use layout::mirrors_of;
pub(crate) use output_spec::OutputSpec;
pub(crate) use plan::{Deletion, Mirror, MirrorSettings};
