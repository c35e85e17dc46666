//! age's stanza: a line of words, and a body in Base64. The plugin protocol consists of stanzas,
//! and a plugin's slot stores them.

use base64ct::{Base64Unpadded, Encoding};
use zeroize::Zeroizing;

const ARROW: &[u8] = b"-> ";
/// The length of a full line of the body. The first shorter line ends the body.
const LINE_LEN: usize = 64;
const LINE_BYTES: usize = LINE_LEN / 4 * 3;

pub(crate) struct Stanza {
    /// A stanza has at least one word.
    pub words: Vec<String>,
    pub body: Zeroizing<Vec<u8>>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum StanzaError {
    Incomplete,
    Malformed,
}

impl Stanza {
    /// Takes one stanza from the start of `bytes`, which are left unchanged after an error.
    pub(crate) fn split_off(bytes: &mut &[u8]) -> Result<Self, StanzaError> {
        let cut_short =
            if ARROW.starts_with(bytes) { StanzaError::Incomplete } else { StanzaError::Malformed };
        let rest = bytes.strip_prefix(ARROW).ok_or(cut_short)?;
        let mut lines = rest.split_inclusive(|byte| *byte == b'\n');
        let mut next_line = || lines.next().and_then(|line| line.strip_suffix(b"\n"));

        let first = next_line().ok_or(StanzaError::Incomplete)?;
        let mut words = Vec::new();
        for word in first.split(|byte| *byte == b' ') {
            if word.is_empty() || !word.iter().all(u8::is_ascii_graphic) {
                return Err(StanzaError::Malformed);
            }
            words.push(String::from_utf8_lossy(word).into());
        }

        let mut encoded: Vec<&[u8]> = Vec::new();
        while encoded.last().is_none_or(|line| line.len() == LINE_LEN) {
            encoded.push(next_line().ok_or(StanzaError::Incomplete)?);
        }
        let mut body = Zeroizing::new(vec![0; encoded.len() * LINE_BYTES]);
        let mut len = 0;
        for line in &encoded {
            // A line that is too long overflows this slice, and so fails to decode.
            let decoded = Base64Unpadded::decode(line, &mut body[len..len + LINE_BYTES]);
            len += decoded.map_err(|_| StanzaError::Malformed)?.len();
        }
        body.truncate(len);
        *bytes = &rest[[first].iter().chain(&encoded).map(|line| line.len() + 1).sum()..];
        Ok(Self { words, body })
    }

    /// `None` unless `bytes` are one or more stanzas, and nothing else.
    pub(crate) fn split_all(mut bytes: &[u8]) -> Option<Vec<Self>> {
        let mut stanzas = Vec::new();
        while stanzas.is_empty() || !bytes.is_empty() {
            stanzas.push(Self::split_off(&mut bytes).ok()?);
        }
        Some(stanzas)
    }
}

pub(crate) fn encode(words: &[&str], body: &[u8]) -> Zeroizing<Vec<u8>> {
    // The buffer is allocated at its full size, because growing it would leave a copy behind.
    let room = words.iter().map(|word| word.len() + 1).sum::<usize>() + 2 * body.len() + 8;
    let mut bytes = Zeroizing::new(Vec::with_capacity(room));
    bytes.extend(b"->");
    for word in words {
        bytes.extend(b" ".iter().chain(word.as_bytes()));
    }
    bytes.push(b'\n');
    let (full, last) = body.as_chunks::<LINE_BYTES>();
    let mut line = Zeroizing::new([0; LINE_LEN]);
    for piece in full.iter().map(|piece| &piece[..]).chain([last]) {
        bytes.extend(Base64Unpadded::encode(piece, &mut *line).expect("it fits").bytes());
        bytes.push(b'\n');
    }
    bytes
}
