//! Reading an encrypted file.

use std::io::Write;
use std::ops::Range;

use super::create::{Options, create};
use crate::cipher::Backend;
use crate::error::{Error, Result};
use crate::format::{Header, Strictness, Unlocked};
use crate::keys::{Keyring, Recipients};
use crate::layer::{Peeled, Wrapped};
use crate::source::Source;
use crate::stream::{Driver, FrameReader, OnDamage, Outcome, Transform, WHOLE};

pub(crate) type Reader<S> = FrameReader<Peeled<S>>;

/// Takes off the outer layer, and reads the header.
pub(crate) fn open<S: Source>(source: S, strictness: Strictness) -> Result<Locked<S>> {
    Peeled::open(source, strictness).map(|(frames, header)| Locked { header, frames })
}

/// A file of which nothing is authentic yet.
pub(crate) struct Locked<S> {
    pub header: Header,
    pub frames: Peeled<S>,
}

impl<S: Source> Locked<S> {
    pub(crate) fn unlock(self, keyring: &Keyring, backend: Backend) -> Result<Opened<S>> {
        Ok(Opened {
            unlocked: self.header.unlock(keyring, backend)?,
            frames: self.frames,
            strictness: self.header.strictness,
        })
    }
}

/// A file whose header has been checked.
pub(crate) struct Opened<S> {
    pub unlocked: Unlocked,
    pub frames: Peeled<S>,
    strictness: Strictness,
}

impl<S: Source> Opened<S> {
    /// Writes the plaintext that lies in `window`. Only verified bytes are written, apart from the
    /// zeros that stand for damage that was reported.
    pub(crate) fn copy_to<W: Write>(
        &mut self,
        sink: &mut W,
        window: Range<u64>,
        on_damage: OnDamage<'_>,
        driver: impl Driver<Peeled<S>, W>,
    ) -> Result<Outcome> {
        let is_whole = window == WHOLE;
        let transform = Transform::Decrypt { payload: &self.unlocked.payload, window, on_damage };
        let outcome = driver.run(&transform, &mut self.frames, sink)?;
        if is_whole {
            self.frames.check_unread()?;
        }
        sink.flush().map_err(Error::write).map(|()| outcome)
    }

    pub(crate) fn layout(&self) -> crate::format::Layout {
        self.unlocked.payload.layout
    }

    pub(crate) fn reader(self) -> Result<Reader<S>> {
        FrameReader::new(self.frames, self.unlocked.payload, self.strictness)
    }

    /// Writes a file with the same plaintext, cipher, chunk size and surrounding text, for
    /// other recipients. Returns the plaintext's length. Each frame is opened and sealed again in one
    /// buffer.
    pub(crate) fn rekey<W: Write>(
        &mut self,
        mut sink: W,
        recipients: &Recipients,
        options: &Options,
        driver: impl Driver<Peeled<S>, Wrapped<W>>,
    ) -> Result<u64> {
        let old = &self.unlocked.payload;
        let options = &Options {
            cipher: old.layout.cipher,
            chunk_size: Some(old.layout.chunk_size),
            ..options.clone()
        };
        let before = self.frames.surroundings().unwrap_or_default().before;
        sink.write_all(before.as_bytes()).map_err(Error::write)?;
        let mut new = create(sink, recipients, options)?;
        let transform = Transform::Rekey { old, new: &new.payload };
        let outcome = driver.run(&transform, &mut self.frames, &mut new.frames)?;
        self.frames.check_unread()?;
        // The END line has been written with its line end.
        let after = self.frames.surroundings().unwrap_or_default().after;
        let after = after.strip_prefix("\r\n").or(after.strip_prefix('\n')).unwrap_or(&after);
        new.frames.finish()?.write_all(after.as_bytes()).map_err(Error::write)?;
        Ok(outcome.plaintext_len)
    }
}

/// Says whether `keyring` would unlock a file with this header, and who has signed that.
pub(crate) fn try_keyring(
    header: &Header,
    keyring: &Keyring,
    backend: Backend,
) -> Result<Option<crate::keys::VerifyingKey>> {
    header.unlock(keyring, backend).map(|unlocked| unlocked.signer)
}
