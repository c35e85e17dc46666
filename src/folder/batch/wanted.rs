//! `--update`: whether an output is current, going by its input and by what is wanted.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use super::listing::Entry;
use crate::cipher::Backend;
use crate::disk::Target;
use crate::file::{self, Layer, Locked};
use crate::format::{Header, Strictness};
use crate::kdf::Cost;
use crate::keys::{KeyId, Keyring, SecretKey};
use crate::os::{self, Kind, Threads};
use crate::source::{Seeking, Sequential};

/// What the outputs are to be like.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub slots: WantedSlots,
    pub is_signed: bool,
    pub layer: Layer,
    pub backend: Backend,
    pub threads: Threads,
}

/// The slots that new files will have.
#[derive(Clone)]
pub(crate) struct WantedSlots {
    /// The numbers of the slots' types, sorted.
    pub types: Vec<u8>,
    /// The keys that can be marked.
    pub public_keys: Vec<KeyId>,
    pub symmetric_keys: Vec<SecretKey>,
    /// The cost of the passphrase, if there is one.
    pub cost: Option<Cost>,
}

/// How an output compares with its input, and with what is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Freshness {
    Current,
    /// The output is current as far as can be seen, but has no marks to show whom it is for.
    Unchecked,
    Stale,
}

/// What an existing output has shown.
pub(super) struct Inspection {
    pub header: Header,
    pub by_marks: Freshness,
    /// The mode that the output should have, if it is current.
    pub mode: Option<u32>,
}

impl Wanted {
    /// Compares each output with its input. One that has no sound header gives `None`.
    pub(super) fn inspect(&self, pairs: &[(&Entry, &Target)]) -> Vec<Option<Inspection>> {
        let mut inspections: Vec<Option<Inspection>> =
            pairs.iter().map(|(entry, target)| self.inspect_without_keys(entry, target)).collect();
        // A symmetric key leaves no mark, but is cheap to try.
        for key in &self.slots.symmetric_keys {
            let keyring = Keyring { keys: vec![key.clone()], ..Keyring::default() };
            let current: Vec<&mut Inspection> =
                inspections.iter_mut().flatten().filter(|found| found.mode.is_some()).collect();
            let headers: Vec<&Header> = current.iter().map(|found| &found.header).collect();
            let verdicts = file::try_keyring_on_each(&headers, &keyring, self.backend);
            for (found, is_under_key) in current.into_iter().zip(verdicts) {
                if !is_under_key {
                    found.mode = None;
                }
            }
        }
        inspections
    }

    /// An output that is out of date is read too, since it can show that the keys have changed.
    fn inspect_without_keys(&self, entry: &Entry, target: &Target) -> Option<Inspection> {
        let output = target.existing.filter(|output| output.kind == Kind::Regular)?;
        let mut file = open(target.path()?)?;
        let Locked { header, mut frames } =
            file::open(Seeking(&mut file), Strictness::Strict).ok()?;
        let by_marks = self.compare_marks(&header);
        let mut has_inputs_size = || {
            let frames_len = match frames.layer() {
                layer if layer != self.layer => None,
                _ if frames.health().is_some_and(|health| health.lost > 0) => None,
                Layer::Binary => output.len.checked_sub(header.bytes().len() as u64),
                _ => frames.count_rest().ok(),
            };
            frames_len.and_then(|len| header.layout.plaintext_len(len)) == Some(entry.stat.len)
        };
        let is_current = entry.stat.modified.is_some_and(|time| output.is_dated(time))
            && by_marks != Freshness::Stale
            && self.has_form_of(&header)
            && has_inputs_size();
        let mode = is_current
            .then(|| os::mode_without_acl(entry.place.argument(), entry.stat.mode) & 0o777);
        Some(Inspection { header, by_marks, mode })
    }

    fn compare_marks(&self, header: &Header) -> Freshness {
        let (mut marks, mut is_exact) = (header.marks(), true);
        let is_marked = !marks.is_empty();
        for key in &self.slots.public_keys {
            match marks.iter().position(|mark| mark.is_for(key)) {
                Some(index) => _ = marks.remove(index),
                None => is_exact = false,
            }
        }
        if is_exact && marks.is_empty() {
            Freshness::Current
        } else if is_marked {
            Freshness::Stale
        } else {
            Freshness::Unchecked
        }
    }

    /// Whether `header` has the types of slot that are wanted, and a signature just if one is.
    pub(super) fn has_form_of(&self, header: &Header) -> bool {
        let mut types: Vec<u8> =
            header.slot_types().map(|slot| slot.map_or(0, |known| known.number)).collect();
        types.sort_unstable();
        types == self.slots.types && header.layout.is_signed == self.is_signed
    }
}

pub(super) fn header_at(path: &Path) -> Option<Header> {
    Some(file::open(Seeking(&mut open(path)?), Strictness::Strict).ok()?.header)
}

fn open(path: &Path) -> Option<Sequential<BufReader<File>>> {
    // One read takes in the whole of a usual header.
    Some(Sequential(BufReader::with_capacity(1024, os::open_without_waiting(path, 0).ok()??)))
}
