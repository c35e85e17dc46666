//! Moving frames. Every command and adapter takes the same three steps on a [`batch::Batch`]:
//! a [`feed::Feed`] fills it, a [`Plan`] opens or seals it, and an [`outlet::Outlet`] writes it.

mod armor;
mod batch;
mod envelope;
mod feed;
mod outlet;
mod pipeline;
mod plan;
mod reader;
mod source;
mod turn;
mod writer;

pub(crate) use batch::frames_in_batch;
pub(crate) use envelope::{Incoming, Outgoing};
pub(crate) use outlet::Outcome;
pub(crate) use pipeline::{run, run_serial};
pub(crate) use plan::{OnDamage, Plan};
pub(crate) use reader::FrameReader;
pub(crate) use source::{ReadAt, Source, Stream};
pub(crate) use writer::FrameWriter;
