//! Writing an encrypted file.

use std::io::Write;

use crate::cipher::{Backend, Cipher};
use crate::error::{Error, Result};
use crate::format::{ChunkSize, Header, Layout, Payload};
use crate::keys::{Recipients, SigningKey};
use crate::layer::{Layer, LayerWriter};
use crate::stream::{Driver, FrameWriter, Transform};

#[derive(Clone)]
pub(crate) struct Options {
    pub cipher: Cipher,
    /// The default depends on whether there is a signer.
    pub chunk_size: Option<ChunkSize>,
    pub signer: Option<SigningKey>,
    pub layer: Layer,
    pub backend: Backend,
    /// How many threads the work may use.
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            cipher: Cipher::default(),
            chunk_size: None,
            signer: None,
            layer: Layer::Binary,
            backend: Backend::best(),
            threads: 1,
        }
    }
}

/// Writes a header with a fresh file key to `sink`.
pub(crate) fn create<W: Write>(
    sink: W,
    recipients: &Recipients,
    options: &Options,
) -> Result<NewEncryptedFile<W>> {
    let signer = options.signer.as_ref();
    let is_signed = options.signer.is_some();
    let chunk_size = options.chunk_size.unwrap_or(ChunkSize::default_for(is_signed));
    let layout = Layout { cipher: options.cipher, chunk_size, is_signed };
    let (header, payload) = Header::create(recipients, signer, layout, options.backend)?;
    let mut frames = LayerWriter::new(sink, options.layer, options.threads)?;
    frames.write_all(header.bytes()).map_err(Error::write)?;
    Ok(NewEncryptedFile { payload, frames })
}

/// A file that has its header and no frames. Every method consumes the value, so no frame can be
/// sealed twice.
pub(crate) struct NewEncryptedFile<W> {
    pub(super) payload: Payload,
    pub(super) frames: LayerWriter<W>,
}

impl<W: Write> NewEncryptedFile<W> {
    /// Encrypts all of `source`, ends the file, and returns the plaintext's length. After an
    /// error, the file reads as truncated.
    pub(crate) fn copy_from<S>(
        mut self,
        source: &mut S,
        driver: impl Driver<S, LayerWriter<W>>,
    ) -> Result<u64> {
        let outcome = driver.run(&Transform::Encrypt(&self.payload), source, &mut self.frames)?;
        self.frames.finish()?;
        Ok(outcome.plaintext_len)
    }

    pub(crate) fn writer(self) -> Result<Writer<W>> {
        FrameWriter::new(self.frames, self.payload).map(|frames| Writer { frames })
    }
}

/// Takes plaintext piece by piece. The file reads as truncated until it is finished.
pub(crate) struct Writer<W> {
    pub frames: FrameWriter<LayerWriter<W>>,
}

impl<W: Write> Writer<W> {
    pub(crate) fn finish(self) -> Result<W> {
        self.frames.finish()?.finish()
    }
}
