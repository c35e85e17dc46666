//! Writing to a descriptor, device or FIFO: in order, at its own offset.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::sync::Arc;

use crate::error::Error;
use crate::failure::{About, Result};
use crate::name::Name;
use crate::os;

/// From here on, a stream is worth a larger pipe.
pub(super) const LONG_STREAM: u64 = 1 << 20;

pub(crate) struct StreamWriter {
    pub file: Arc<File>,
    written: u64,
}

impl StreamWriter {
    pub(crate) fn new(file: Arc<File>) -> Self {
        Self { file, written: 0 }
    }
}

impl Write for StreamWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let len = loop {
            match os::write(&self.file, parts) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    os::wait_writable(&*self.file);
                }
                result => break result?,
            }
        };
        let written = self.written..self.written + len as u64;
        if written.contains(&LONG_STREAM) {
            os::enlarge_pipe(&self.file);
        }
        self.written = written.end;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes a report to standard output.
pub(crate) fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let print =
        || StreamWriter::new(Arc::new(os::inherited_descriptor(1)?)).write_all(text.as_ref());
    print().map_err(Error::write).about(&Name::Description("standard output"))
}
