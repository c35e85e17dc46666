//! Writing armor.

use std::io::{self, IoSlice, Write};

use super::{BASE64, BEGIN, END, LINE_LEN};
use crate::layer::Encoder;

const LINE_BYTES: usize = LINE_LEN / 4 * 3;
/// This much is encoded at a time, so that it is cut into lines while it is in the L1 cache.
const STEP: usize = 128 * LINE_BYTES;
/// Text is written once there is this much of it.
const MAX_TEXT: usize = 256 << 10;

pub(crate) struct ArmorEncoder {
    /// Input that has not been encoded yet. Between calls, it is less than one line's worth.
    waiting: Vec<u8>,
    text: Vec<u8>,
}

impl Default for ArmorEncoder {
    fn default() -> Self {
        Self { waiting: Vec::new(), text: [BEGIN, b"\n"].concat() }
    }
}

impl Encoder for ArmorEncoder {
    fn write(&mut self, parts: &[IoSlice<'_>], writer: &mut dyn Write) -> io::Result<usize> {
        let mut taken = 0;
        for step in parts.iter().flat_map(|part| part.chunks(STEP)) {
            self.waiting.extend_from_slice(step);
            self.encode(self.waiting.len() - self.waiting.len() % LINE_BYTES);
            taken += step.len();
            if self.text.len() >= MAX_TEXT {
                break;
            }
        }
        self.write_text(writer).map(|()| taken)
    }

    fn finish(&mut self, writer: &mut dyn Write) -> io::Result<()> {
        self.encode(self.waiting.len());
        self.text.extend([END, b"\n"].concat());
        self.write_text(writer)
    }
}

impl ArmorEncoder {
    /// Turns `len` waiting bytes into `text`.
    fn encode(&mut self, len: usize) {
        let digits = BASE64.encode_type::<Vec<u8>>(&self.waiting[..len]);
        let (lines, rest) = digits.as_chunks::<LINE_LEN>();
        for line in lines {
            self.text.extend_from_slice(line);
            self.text.push(b'\n');
        }
        if !rest.is_empty() {
            self.text.extend([rest, b"\n"].concat());
        }
        self.waiting.drain(..len);
    }

    fn write_text(&mut self, writer: &mut dyn Write) -> io::Result<()> {
        writer.write_all(self.text.drain(..).as_slice())
    }
}
