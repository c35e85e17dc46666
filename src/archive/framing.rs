//! Our four kinds of skippable frame, which zstd passes over.
//!
//! Each frame states its own offset. An archive inside the archive may be stored uncompressed, but
//! its frames then state the wrong offsets, and so are never mistaken for ours.

/// zstd writes a skippable frame's magic number and length in little-endian order.
const MAGIC: [u8; 4] = 0x184d_2a5a_u32.to_le_bytes();
const TAG: &[u8; 5] = b"AEGIS";
const MARKER: u8 = b'F';
const INDEX_BLOCK: u8 = b'I';
const PADDING: u8 = b'P';
const TRAILER: u8 = b'T';
const NO_ENTRY: u64 = u64::MAX;

/// The magic number and the length.
pub(super) const SKIPPABLE_HEADER_LEN: usize = 8;
/// The magic number, the length, the tag, the kind and the offset.
pub(super) const HEADER_LEN: usize = SKIPPABLE_HEADER_LEN + TAG.len() + 1 + 8;
pub(super) const MARKER_LEN: usize = HEADER_LEN + 24;
pub(super) const TRAILER_LEN: usize = HEADER_LEN + 8;

/// Whether a plaintext that starts with these bytes is an archive that we wrote.
pub(crate) fn has_archive_magic(start: &[u8]) -> bool {
    start.starts_with(&MAGIC)
        && start.get(SKIPPABLE_HEADER_LEN..).is_some_and(|rest| rest.starts_with(TAG))
}

/// A marker stands before each zstd frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Marker {
    pub offset: u64,
    pub tar_offset: u64,
    /// The tar offset of the first entry that starts in the frame.
    pub first_entry: Option<u64>,
    /// The length of the zstd frame that follows.
    pub len: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Frame {
    Marker(Marker),
    /// An index block, whose header is followed by this many bytes of zstd.
    IndexBlock(usize),
    /// A header that is followed by this many zeros. A reader passes over it as it does a foreign frame.
    Padding(usize),
    Trailer {
        index_offset: u64,
    },
}

impl Frame {
    /// Parses the frame at the start of `bytes`, which lie at `offset` in the plaintext. Returns
    /// `None` if the frame is not ours, or if `bytes` do not hold all of its fixed fields.
    pub(super) fn parse(bytes: &[u8], offset: u64) -> Option<Self> {
        if !bytes.starts_with(&MAGIC) {
            return None;
        }
        let len = skippable_len(bytes)? as usize;
        let (&kind, fields) = bytes[SKIPPABLE_HEADER_LEN..].strip_prefix(TAG)?.split_first()?;
        let field = |index: usize| fields.as_chunks().0.get(index).copied().map(u64::from_be_bytes);
        if field(0)? != offset {
            return None;
        }
        match (kind, len) {
            (MARKER, MARKER_LEN) => {
                let first_entry = Some(field(2)?).filter(|offset| *offset != NO_ENTRY);
                Some(Self::Marker(Marker {
                    offset,
                    tar_offset: field(1)?,
                    first_entry,
                    len: field(3)?,
                }))
            }
            (INDEX_BLOCK, HEADER_LEN..) => Some(Self::IndexBlock(len - HEADER_LEN)),
            (TRAILER, TRAILER_LEN) => Some(Self::Trailer { index_offset: field(1)? }),
            _ => None,
        }
    }

    /// Serialises the frame. For an index block or padding, the caller appends the contents.
    pub(super) fn to_bytes(self, offset: u64) -> Vec<u8> {
        let (kind, len, fields) = match self {
            Self::Marker(Marker { tar_offset, first_entry, len, .. }) => {
                (MARKER, MARKER_LEN, vec![tar_offset, first_entry.unwrap_or(NO_ENTRY), len])
            }
            Self::IndexBlock(len) => (INDEX_BLOCK, HEADER_LEN + len, Vec::new()),
            Self::Padding(len) => (PADDING, HEADER_LEN + len, Vec::new()),
            Self::Trailer { index_offset } => (TRAILER, TRAILER_LEN, vec![index_offset]),
        };
        let len = ((len - SKIPPABLE_HEADER_LEN) as u32).to_le_bytes();
        let mut bytes = [&MAGIC[..], &len, TAG, &[kind], &offset.to_be_bytes()].concat();
        for field in fields {
            bytes.extend(field.to_be_bytes());
        }
        bytes
    }
}

/// The total length of the skippable frame at the start of `bytes`, whether or not the frame is
/// ours.
pub(super) fn skippable_len(bytes: &[u8]) -> Option<u64> {
    let &[0x50..=0x5f, 0x2a, 0x4d, 0x18, a, b, c, d, ..] = bytes else { return None };
    Some(u64::from(u32::from_le_bytes([a, b, c, d])) + SKIPPABLE_HEADER_LEN as u64)
}

/// The first whole marker in `bytes`, which lie at `offset`.
pub(super) fn find_marker(bytes: &[u8], offset: u64) -> Option<Marker> {
    for at in memchr::memmem::find_iter(bytes, &MAGIC) {
        if let Some(Frame::Marker(marker)) = Frame::parse(&bytes[at..], offset + at as u64) {
            return Some(marker);
        }
    }
    None
}
