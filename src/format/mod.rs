//! The file format: bytes to values and back. See docs/format.md.

mod header;
mod lookalike;
mod payload;
mod slot;
mod unlock;

pub(crate) use header::{Header, MAGIC, Strictness, VERSION};
pub(crate) use lookalike::lookalike;
pub(crate) use payload::{ChunkSize, Layout, MAX_FRAMES, Payload};
pub(crate) use slot::SlotKind;
pub(crate) use unlock::{Keyring, Unlocked};
