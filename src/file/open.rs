//! Reading an encrypted file.

use std::io::Write;
use std::ops::Range;

use super::create::{Options, create};
use crate::cipher::Backend;
use crate::error::{Error, Result};
use crate::format::{Header, Layout, Payload, Strictness};
use crate::keys::{Keyring, Recipients, SlotType, VerifyingKey};
use crate::layer::{LayerReader, LayerWriter, ParityHealth};
use crate::source::Source;
use crate::stream::{Driver, FrameReader, OnDamage, Outcome, Transform, WHOLE};

/// Takes off the outer layer, and reads the header.
pub(crate) fn open<S: Source>(source: S, strictness: Strictness) -> Result<LockedFile<S>> {
    LayerReader::open(source, strictness).map(|(frames, header)| LockedFile { header, frames })
}

/// A file whose header has been read. Nothing in the file has been authenticated yet.
pub(crate) struct LockedFile<S> {
    pub header: Header,
    pub frames: LayerReader<S>,
}

impl<S: Source> LockedFile<S> {
    pub(crate) fn unlock(self, keyring: &Keyring, backend: Backend) -> Result<UnlockedFile<S>> {
        let unlocked = self.header.unlock(keyring, backend)?;
        let initial_report = ReadReport {
            signer: unlocked.signer,
            opened_by: unlocked.opened_by,
            header_damage: unlocked.tolerated_damage,
            layer_damage: None,
            parity: None,
            has_other_text: false,
        };
        Ok(UnlockedFile {
            payload: unlocked.payload,
            frames: self.frames,
            strictness: self.header.strictness,
            initial_report,
        })
    }
}

/// A file's signer, the type of the slot that opened it, and the damage that reading has tolerated
/// so far. Damaged frames are reported through `OnDamage` instead.
#[derive(Clone)]
pub(crate) struct ReadReport {
    pub signer: Option<VerifyingKey>,
    pub opened_by: &'static SlotType,
    pub header_damage: Option<Error>,
    /// The first damage that lost no frame: damage to the armor or parity, or appended bytes.
    pub layer_damage: Option<Error>,
    /// The state of the parity blocks, if the file has parity.
    pub parity: Option<ParityHealth>,
    /// Whether the armor has text around it, which is not authenticated.
    pub has_other_text: bool,
}

impl ReadReport {
    /// The state of the parity blocks, if any block was lost.
    pub(crate) fn parity_losses(&self) -> Option<ParityHealth> {
        self.parity.filter(|health| health.lost > 0)
    }
    fn with_layer_status<S: Source>(&self, frames: &LayerReader<S>) -> Self {
        Self {
            layer_damage: self.layer_damage.clone().or_else(|| frames.tolerated_damage()),
            parity: frames.health(),
            has_other_text: frames.surroundings().is_some(),
            ..self.clone()
        }
    }
}

/// A file whose header has been checked.
pub(crate) struct UnlockedFile<S> {
    payload: Payload,
    frames: LayerReader<S>,
    strictness: Strictness,
    initial_report: ReadReport,
}

impl<S: Source> UnlockedFile<S> {
    /// Writes the plaintext that lies in `window`. Only verified bytes are written, apart from the
    /// zeros that stand for damage that was reported.
    pub(crate) fn copy_to<W: Write>(
        &mut self,
        sink: &mut W,
        window: Range<u64>,
        on_damage: OnDamage<'_>,
        driver: impl Driver<LayerReader<S>, W>,
    ) -> Result<Outcome> {
        let is_whole = window == WHOLE;
        let strictness = self.strictness;
        let transform =
            Transform::Decrypt { payload: &self.payload, window, on_damage, strictness };
        let read_before = self.frames.read_len;
        let outcome = driver.run(&transform, &mut self.frames, sink)?;
        let mut appended_len = None;
        if let Some(true_end) = outcome.appended_at {
            let frames_len = self.frames.read_len - read_before + self.frames.count_remaining()?;
            appended_len = Some(frames_len.saturating_sub(true_end));
        } else if is_whole {
            self.frames.check_unread_parity()?;
            if strictness == Strictness::Salvage {
                appended_len = self.frames.count_bytes_after_parity()?;
            }
        }
        self.initial_report.layer_damage = appended_len.map(Error::Appended);
        sink.flush().map_err(Error::write)?;
        Ok(outcome)
    }

    pub(crate) fn report(&self) -> ReadReport {
        self.initial_report.with_layer_status(&self.frames)
    }

    pub(crate) fn layout(&self) -> Layout {
        self.payload.layout
    }

    /// An estimate of the length of the frames that have not been read yet.
    pub(crate) fn likely_len(&self) -> Option<u64> {
        self.frames.likely_len()
    }

    /// The underlying source, with its armor or parity still on.
    pub(crate) fn stored(&self) -> &S {
        &self.frames.stored
    }

    pub(crate) fn into_stored(self) -> S {
        self.frames.stored
    }

    pub(crate) fn reader(self) -> Result<Reader<S>> {
        let frames = FrameReader::new(self.frames, self.payload, self.strictness)?;
        Ok(Reader { frames, initial_report: self.initial_report })
    }

    /// The text before and after the armor, as far as it has been read. The line break that follows
    /// the END line is left out.
    pub(crate) fn text_around(&self) -> (&str, &str) {
        let Some(text) = self.frames.surroundings() else { return ("", "") };
        let after = &text.after;
        (&text.before, after.strip_prefix("\r\n").or(after.strip_prefix('\n')).unwrap_or(after))
    }

    /// Writes a file with the same plaintext, cipher, chunk size and surrounding text, for other
    /// recipients. Returns the plaintext's length. Each frame is opened and sealed again in one
    /// buffer. The surrounding text would corrupt a binary file, so if the input is armored,
    /// `options` must ask for armor too.
    pub(crate) fn rekey<W: Write>(
        &mut self,
        mut sink: W,
        recipients: &Recipients,
        options: &Options,
        driver: impl Driver<LayerReader<S>, LayerWriter<W>>,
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
        self.frames.check_unread_parity()?;
        new.frames.finish()?.write_all(self.text_around().1.as_bytes()).map_err(Error::write)?;
        Ok(outcome.plaintext_len)
    }
}

/// Gives verified plaintext piece by piece.
pub(crate) struct Reader<S> {
    pub frames: FrameReader<LayerReader<S>>,
    initial_report: ReadReport,
}

impl<S: Source> Reader<S> {
    pub(crate) fn report(&self) -> ReadReport {
        let layer_damage = self.frames.appended_len.map(Error::Appended);
        ReadReport { layer_damage, ..self.initial_report.clone() }
            .with_layer_status(self.frames.source())
    }
}

/// Checks that `keyring` unlocks a file with this header, and returns the file's signer, if any.
pub(crate) fn check_keyring(
    header: &Header,
    keyring: &Keyring,
    backend: Backend,
) -> Result<Option<VerifyingKey>> {
    header.unlock(keyring, backend).map(|unlocked| unlocked.signer)
}
