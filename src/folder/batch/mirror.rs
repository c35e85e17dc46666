//! `--update`: telling which outputs are current, and keeping them so.

use std::ffi::OsStr;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::listing::Entry;
use super::orphans::Orphans;
use crate::cipher::Backend;

use crate::disk::{Committer, Input, Target, fold};
use crate::failure::{About, DiskFault, Result};
use crate::file::{self, Layer, Locked};
use crate::folder::Sink;
use crate::format::{Header, Strictness};
use crate::kdf::Cost;
use crate::keys::{KeyId, Keyring, SecretKey};
use crate::name::Name;
use crate::os::{self, Kind, Threads};
use crate::source::{Seeking, Sequential};

/// What the outputs are to be like.
pub(crate) struct Wanted {
    pub slots: WantedSlots,
    pub is_signed: bool,
    pub layer: Layer,
    pub backend: Backend,
    pub threads: Threads,
}

/// The slots that new files will have.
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
    header: Header,
    by_marks: Freshness,
    /// The mode that the output should have, if it is current.
    mode: Option<u32>,
}

/// Headers that are not cached are read by this many threads, so that the disk has several to fetch.
const WAITING_THREADS: usize = 8;
/// Each salt costs a run of Argon2 to try the passphrase on.
const MOST_SALTS_TRIED: usize = 8;

/// An existing output, to try the secrets on.
pub(crate) struct Sample {
    pub name: Name,
    pub header: Header,
    /// How much the output is like those that are wanted, from 0 to 2. The likest is kept.
    likeness: u8,
}

/// What becomes of outputs whose input is gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Deletion {
    Never,
    /// If there are more than this, all of them stay.
    UpTo(usize),
}

pub(crate) struct Mirror {
    wanted: Wanted,
    pub(super) deletion: Deletion,
    /// Whether every output is written again, current or not.
    pub rewrites_all: bool,
    pub sample: Option<Sample>,
    /// For each Argon2 salt, one of the outputs that stay.
    pub kept_by_salt: Vec<Sample>,
    /// Whether there were too many salts to keep an output for each.
    pub has_untried_salts: bool,
    /// An output that is marked for other keys than those given.
    pub(super) for_other_keys: Option<Name>,
    /// The current outputs whose input has another mode by now, with that mode.
    modes: Vec<(Target, u32)>,
    /// The outputs and directories that are stored under another spelling, with that spelling.
    spellings: Vec<(PathBuf, PathBuf)>,
    pub(super) orphans: Orphans,
}

impl Mirror {
    pub(crate) fn new(wanted: Wanted, deletion: Deletion, rewrites_all: bool) -> Self {
        Self {
            wanted,
            deletion,
            rewrites_all,
            sample: None,
            kept_by_salt: Vec::new(),
            has_untried_salts: false,
            for_other_keys: None,
            modes: Vec::new(),
            spellings: Vec::new(),
            orphans: Orphans::default(),
        }
    }

    /// Compares an output with its input. Many threads do this at once, so it changes nothing.
    pub(super) fn inspect(&self, entry: &Entry, target: &Target) -> Option<Inspection> {
        let (path, output) =
            (target.path()?, target.existing.filter(|output| output.kind == Kind::Regular)?);
        let is_dated = entry.stat.modified.is_some_and(|time| output.is_dated(time));
        // Even an output that is out of date can show that the keys have changed.
        let has_nothing_to_show =
            self.has_best_sample() && self.wanted.slots.public_keys.is_empty();
        if self.rewrites_all || !is_dated && has_nothing_to_show {
            return None;
        }
        let mut file = open(path)?;
        let Locked { header, mut frames } =
            file::open(Seeking(&mut file), Strictness::Strict).ok()?;
        let by_marks = self.compare_marks(&header);
        let mut has_inputs_size = || {
            let frames_len = match frames.layer() {
                layer if layer != self.wanted.layer => None,
                _ if frames.health().is_some_and(|health| health.lost > 0) => None,
                Layer::Binary => output.len.checked_sub(header.bytes().len() as u64),
                _ => frames.count_rest().ok(),
            };
            frames_len.and_then(|len| header.layout.plaintext_len(len)) == Some(entry.stat.len)
        };
        let is_current = is_dated
            && by_marks != Freshness::Stale
            && self.is_as_wanted(&header)
            && self.has_symmetric_keys(&header)
            && has_inputs_size();
        let mode = is_current
            .then(|| os::mode_without_acl(entry.place.argument(), entry.stat.mode) & 0o777);
        Some(Inspection { header, by_marks, mode })
    }

    /// Takes in what [`Self::inspect`] has found. If the output is to stay, notes what must still be copied.
    pub(super) fn judge(&mut self, target: &Target, inspection: Option<Inspection>) -> Freshness {
        let (Some(path), Some(Inspection { header, by_marks, mode })) = (target.path(), inspection)
        else {
            return Freshness::Stale;
        };
        self.consider_as_sample(path, &header);
        if by_marks == Freshness::Stale {
            self.for_other_keys.get_or_insert_with(|| Name::of(path));
        }
        let Some(mode) = mode else { return Freshness::Stale };
        if target.existing.is_some_and(|output| output.mode != mode) {
            self.modes.push((target.clone(), mode));
        }
        self.note_salt(path, header);
        by_marks
    }

    fn compare_marks(&self, header: &Header) -> Freshness {
        let (mut marks, mut is_exact) = (header.marks(), true);
        let is_marked = !marks.is_empty();
        for key in &self.wanted.slots.public_keys {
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

    /// Tries each symmetric key, which costs next to nothing.
    fn has_symmetric_keys(&self, header: &Header) -> bool {
        self.wanted.slots.symmetric_keys.iter().all(|key| {
            let keyring = Keyring { keys: vec![key.clone()], ..Keyring::default() };
            file::try_keyring(header, &keyring, self.wanted.backend).is_ok()
        })
    }

    pub(super) fn threads(&self) -> usize {
        self.wanted.threads.or(WAITING_THREADS)
    }

    fn note_salt(&mut self, path: &Path, header: Header) {
        let Some(params) = header.argon2_params() else { return };
        if self.kept_by_salt.iter().any(|kept| kept.header.argon2_params() == Some(params)) {
            return;
        }
        if self.kept_by_salt.len() == MOST_SALTS_TRIED {
            self.has_untried_salts = true;
        } else {
            self.kept_by_salt.push(Sample { name: Name::of(path), header, likeness: 0 });
        }
    }

    /// Forgets the modes that were to be copied to outputs which will be written again after all.
    pub(super) fn forget_modes(&mut self, is_rewritten: impl Fn(&Target) -> bool) {
        self.modes.retain(|(target, _)| !is_rewritten(target));
    }

    fn consider_as_sample(&mut self, path: &Path, header: &Header) {
        if !self.has_best_sample() {
            let has_cost =
                header.argon2_params().map(|params| params.cost) == self.wanted.slots.cost;
            let likeness = u8::from(self.is_as_wanted(header)) + u8::from(has_cost);
            if self.sample.as_ref().is_none_or(|sample| sample.likeness < likeness) {
                self.sample =
                    Some(Sample { name: Name::of(path), header: header.clone(), likeness });
            }
        }
    }

    /// Takes the sample from the mirror's other files, if no input has an output.
    pub(super) fn sample_orphans(&mut self) {
        if self.sample.is_none() {
            let orphans = self.orphans.files.iter().map(|(path, ..)| path);
            let read = |path: &PathBuf| {
                Some((
                    path.clone(),
                    file::open(Seeking(&mut open(path)?), Strictness::Strict).ok()?.header,
                ))
            };
            if let Some((path, header)) = orphans.chain(&self.orphans.spared).find_map(read) {
                self.consider_as_sample(&path, &header);
            }
        }
    }

    fn has_best_sample(&self) -> bool {
        self.sample.as_ref().is_some_and(|sample| sample.likeness == 2)
    }

    fn is_as_wanted(&self, header: &Header) -> bool {
        let mut types: Vec<u8> =
            header.slot_types().map(|slot| slot.map_or(0, |known| known.number)).collect();
        types.sort_unstable();
        types == self.wanted.slots.types && header.layout.is_signed == self.wanted.is_signed
    }

    /// Notes a name whose input has been renamed to another case, where the mirror ignores case.
    pub(super) fn note_spelling(&mut self, target: &Target) {
        let stored = target.location.path();
        if let Some(name) = target.path().and_then(Path::file_name)
            && stored.file_name().is_some_and(|stored| is_other_spelling(name, stored))
            && target.existing.is_some()
        {
            self.spellings.push((stored.with_file_name(name), stored.into()));
        }
    }

    /// The target as it is spelled on disk, if that differs, until [`Self::touch_up`] renames it. FUSE has
    /// a cache for each spelling, so after a write through another, readers could still get the old bytes.
    pub(super) fn as_stored(&mut self, target: &Target) -> Result<Option<Target>> {
        self.note_spelling(target);
        let (path, stored) = (target.path().unwrap_or(Path::new("")), target.location.path());
        let mut names = path.iter().rev().zip(stored.iter().rev());
        let differs = names.any(|(name, stored)| is_other_spelling(name, stored));
        if differs { Target::derived(stored.into()).map(Some) } else { Ok(None) }
    }

    /// Copies the changes that need no new file.
    pub(super) fn touch_up(&self, committer: &Committer<'_>, sink: &dyn Sink) {
        for (target, mode) in &self.modes {
            let set = target.open_existing().and_then(|file| os::set_permission_bits(&file, *mode));
            sink.passes(set.map_err(DiskFault::Preserve).about(&target.name));
        }
        // Directories were noted first and from the top down, so they are renamed last.
        for (path, stored) in self.spellings.iter().rev() {
            sink.passes(committer.respell(path, stored));
        }
    }
}

type Buffered = Sequential<BufReader<File>>;

fn open(path: &Path) -> Option<Buffered> {
    // One read takes in the whole of a usual header.
    Some(Sequential(BufReader::with_capacity(2048, os::open_without_waiting(path, 0).ok()??)))
}

fn is_other_spelling(name: &OsStr, other: &OsStr) -> bool {
    name != other && fold(name) == fold(other)
}

/// The time that an output gets. Under `--update`, a time that is too recent is not trusted,
/// because an edit within the same tick of the clock would leave it as it is.
pub(super) fn time_to_preserve(input: &Input<'_>, is_update: bool) -> Option<SystemTime> {
    const LONGEST_TICK: Duration = Duration::from_secs(2);
    /// No rounding bridges this, and a restored file still has nearly its true date.
    const MISMATCH: Duration = Duration::new(5, 1);
    let time = input.stat.modified?;
    let is_too_recent = is_update && os::distance(time, input.seen) < LONGEST_TICK;
    if is_too_recent || input.was_modified() { time.checked_sub(MISMATCH) } else { Some(time) }
}
