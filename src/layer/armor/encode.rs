//! Writing armor.

use std::io::{self, IoSlice, Write};

use base64ct::{Base64, Encoding};

use super::{BEGIN, END};
use crate::layer::Encoder;

/// What makes a line of 64 characters.
const LINE_BYTES: usize = 48;
const MAX_WRITE: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct ArmorEncoder {
    begun: bool,
    /// Less than a line, between calls.
    waiting: Vec<u8>,
    base64: Vec<u8>,
    text: Vec<u8>,
}

impl Encoder for ArmorEncoder {
    fn write(&mut self, parts: &[IoSlice<'_>], writer: &mut dyn Write) -> io::Result<usize> {
        let Some(bytes) = parts.iter().find(|part| !part.is_empty()) else { return Ok(0) };
        let bytes = &bytes[..bytes.len().min(MAX_WRITE)];
        self.waiting.extend_from_slice(bytes);
        self.encode(self.waiting.len() - self.waiting.len() % LINE_BYTES);
        writer.write_all(&self.text).map(|()| bytes.len())
    }

    fn finish(&mut self, writer: &mut dyn Write) -> io::Result<()> {
        self.encode(self.waiting.len());
        self.text.extend([END, b"\n"].concat());
        writer.write_all(&self.text)
    }
}

impl ArmorEncoder {
    /// Turns `len` waiting bytes into `text`.
    fn encode(&mut self, len: usize) {
        self.text.clear();
        if !std::mem::replace(&mut self.begun, true) {
            self.text.extend([BEGIN, b"\n"].concat());
        }
        self.base64.resize(len.div_ceil(3) * 4, 0);
        Base64::encode(&self.waiting[..len], &mut self.base64).expect("there is room");
        for line in self.base64.chunks(LINE_BYTES / 3 * 4) {
            self.text.extend_from_slice(line);
            self.text.push(b'\n');
        }
        self.waiting.drain(..len);
    }
}
