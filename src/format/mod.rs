//! The file format: bytes to values and back. See docs/format.md.

mod header;
mod mark;
mod payload;
mod signature;
mod slot;
#[cfg(test)]
mod tests;
mod unlock;

pub(crate) use header::{Header, MAGIC, Strictness, USUAL_HEADER_LEN};
pub(crate) use mark::Mark;
pub(crate) use payload::{ChunkSize, Layout, Payload, Tag};
