//! Reading an encrypted file.

use std::io::Write;
use std::ops::Range;

use super::create::{Options, create};
use crate::cipher::Backend;
use crate::error::{Error, Result};
use crate::format::{Header, Layout, Payload, Strictness};
use crate::keys::{Keyring, Recipients, SlotType, VerifyingKey};
use crate::layer::{Health, Unwrapped, Wrapped};
use crate::source::Source;
use crate::stream::{Driver, FrameReader, OnDamage, Outcome, Transform, WHOLE};

/// Takes off the outer layer, and reads the header.
pub(crate) fn open<S: Source>(source: S, strictness: Strictness) -> Result<Locked<S>> {
    Unwrapped::open(source, strictness).map(|(frames, header)| Locked { header, frames })
}

/// A file of which nothing is authentic yet.
pub(crate) struct Locked<S> {
    pub header: Header,
    pub frames: Unwrapped<S>,
}

impl<S: Source> Locked<S> {
    pub(crate) fn unlock(self, keyring: &Keyring, backend: Backend) -> Result<Opened<S>> {
        let unlocked = self.header.unlock(keyring, backend)?;
        let at_start = ReadReport {
            signer: unlocked.signer,
            opened_by: unlocked.opened_by,
            header_damage: unlocked.passed_over,
            layer_damage: None,
            parity: None,
            has_other_text: false,
        };
        Ok(Opened {
            payload: unlocked.payload,
            frames: self.frames,
            strictness: self.header.strictness,
            at_start,
        })
    }
}

/// A file's signer, the kind of slot that opened it, and the faults that reading has passed over so
/// far. Damaged frames go to `OnDamage` instead.
#[derive(Clone)]
pub(crate) struct ReadReport {
    pub signer: Option<VerifyingKey>,
    pub opened_by: &'static SlotType,
    pub header_damage: Option<Error>,
    /// The first damage that cost no frame: to the armor or parity, or by appended bytes.
    pub layer_damage: Option<Error>,
    /// What parity has found, if the file has parity.
    pub parity: Option<Health>,
    /// Whether the armor has text around it, which is not authenticated.
    pub has_other_text: bool,
}

impl ReadReport {
    /// What parity has found, if some block was lost.
    pub(crate) fn losses(&self) -> Option<Health> {
        self.parity.filter(|health| health.lost > 0)
    }
    fn with_findings_of<S: Source>(&self, frames: &Unwrapped<S>) -> Self {
        Self {
            layer_damage: self.layer_damage.clone().or_else(|| frames.passed_over()),
            parity: frames.health(),
            has_other_text: frames.surroundings().is_some(),
            ..self.clone()
        }
    }
}

/// A file whose header has been checked.
pub(crate) struct Opened<S> {
    payload: Payload,
    frames: Unwrapped<S>,
    strictness: Strictness,
    at_start: ReadReport,
}

impl<S: Source> Opened<S> {
    /// Writes the plaintext that lies in `window`. Only verified bytes are written, apart from the
    /// zeros that stand for damage that was reported.
    pub(crate) fn copy_to<W: Write>(
        &mut self,
        sink: &mut W,
        window: Range<u64>,
        on_damage: OnDamage<'_>,
        driver: impl Driver<Unwrapped<S>, W>,
    ) -> Result<Outcome> {
        let is_whole = window == WHOLE;
        let strictness = self.strictness;
        let transform =
            Transform::Decrypt { payload: &self.payload, window, on_damage, strictness };
        let read_before = self.frames.read_len;
        let outcome = driver.run(&transform, &mut self.frames, sink)?;
        let mut appended_len = None;
        if let Some(true_end) = outcome.appended_at {
            let frames_len = self.frames.read_len - read_before + self.frames.count_rest()?;
            appended_len = Some(frames_len.saturating_sub(true_end));
        } else if is_whole {
            self.frames.check_unread()?;
            if strictness == Strictness::Salvage {
                appended_len = self.frames.count_after_parity()?;
            }
        }
        self.at_start.layer_damage = appended_len.map(Error::Appended);
        sink.flush().map_err(Error::write).map(|()| outcome)
    }

    pub(crate) fn report(&self) -> ReadReport {
        self.at_start.with_findings_of(&self.frames)
    }

    pub(crate) fn layout(&self) -> Layout {
        self.payload.layout
    }

    /// A guess at the length of the frames that are left.
    pub(crate) fn likely_len(&self) -> Option<u64> {
        self.frames.likely_len()
    }

    /// The file as it is stored.
    pub(crate) fn stored(&self) -> &S {
        &self.frames.stored
    }

    pub(crate) fn into_stored(self) -> S {
        self.frames.stored
    }

    pub(crate) fn reader(self) -> Result<Reader<S>> {
        let frames = FrameReader::new(self.frames, self.payload, self.strictness)?;
        Ok(Reader { frames, at_start: self.at_start })
    }

    /// The text before and after armor, as far as it has been read, and without the END line's own end.
    pub(crate) fn text_around(&self) -> (&str, &str) {
        let Some(text) = self.frames.surroundings() else { return ("", "") };
        let after = &text.after;
        (&text.before, after.strip_prefix("\r\n").or(after.strip_prefix('\n')).unwrap_or(after))
    }

    /// Writes a file with the same plaintext, cipher, chunk size and surrounding text, for
    /// other recipients. Returns the plaintext's length. Each frame is opened and sealed again in one
    /// buffer. If the file is armored, `options` must keep it so, or the text would spoil the output.
    pub(crate) fn rekey<W: Write>(
        &mut self,
        mut sink: W,
        recipients: &Recipients,
        options: &Options,
        driver: impl Driver<Unwrapped<S>, Wrapped<W>>,
    ) -> Result<u64> {
        let old = &self.payload;
        let options = &Options {
            cipher: old.layout.cipher,
            chunk_size: Some(old.layout.chunk_size),
            ..options.clone()
        };
        sink.write_all(self.text_around().0.as_bytes()).map_err(Error::write)?;
        let mut new = create(sink, recipients, options)?;
        let transform = Transform::Rekey { old, new: &new.payload };
        let outcome = driver.run(&transform, &mut self.frames, &mut new.frames)?;
        self.frames.check_unread()?;
        new.frames.finish()?.write_all(self.text_around().1.as_bytes()).map_err(Error::write)?;
        Ok(outcome.plaintext_len)
    }
}

/// Gives verified plaintext piece by piece.
pub(crate) struct Reader<S> {
    pub frames: FrameReader<Unwrapped<S>>,
    at_start: ReadReport,
}

impl<S: Source> Reader<S> {
    pub(crate) fn report(&self) -> ReadReport {
        let layer_damage = self.frames.appended_len.map(Error::Appended);
        ReadReport { layer_damage, ..self.at_start.clone() }.with_findings_of(self.frames.source())
    }
}

/// Says whether `keyring` would unlock a file with this header, and who has signed that.
pub(crate) fn try_keyring(
    header: &Header,
    keyring: &Keyring,
    backend: Backend,
) -> Result<Option<VerifyingKey>> {
    header.unlock(keyring, backend).map(|unlocked| unlocked.signer)
}

/// Says which of many headers are authentic under `keyring`. It does not look at their signers.
pub(crate) fn try_keyring_on_each(
    headers: &[&Header],
    keyring: &Keyring,
    backend: Backend,
) -> Vec<Result<()>> {
    Header::which_are_under(headers, keyring, backend)
}
