//! `--update`: what a run learns of a mirror's outputs, and does to those that stay.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::orphans::Orphans;
use super::wanted::{Inspection, OutputSpec, header_at};
use crate::disk::{Committer, Input, Target, fold};
use crate::failure::{About, DiskError, Result};
use crate::folder::Sink;
use crate::format::Header;
use crate::name::Name;
use crate::os;

/// Each salt costs a run of Argon2 to try the passphrase on.
const MAX_SALTS_TRIED: usize = 8;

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
    pub(super) wanted: OutputSpec,
    pub(super) deletion: Deletion,
    /// Whether every output is written again, current or not.
    pub rewrites_all: bool,
    pub sample: Option<Sample>,
    /// For each Argon2 salt, one of the outputs that stay.
    pub kept_by_salt: Vec<Sample>,
    /// Whether there were too many salts to keep an output for each.
    pub has_untried_salts: bool,
    /// An output that is not known to have the keys, the signer and the cost that are wanted.
    pub(super) for_other_keys: Option<Name>,
    /// The current outputs whose input has another mode by now, with that mode.
    modes: Vec<(Target, u32)>,
    /// The outputs and directories that are stored under another spelling, with that spelling.
    spellings: Vec<(PathBuf, PathBuf)>,
    pub(super) orphans: Orphans,
}

impl Mirror {
    pub(crate) fn new(wanted: OutputSpec, deletion: Deletion, rewrites_all: bool) -> Self {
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

    /// Says whether an output is current, and if so notes what must still be copied to it.
    pub(super) fn keeps(&mut self, target: &Target, inspection: Option<Inspection>) -> bool {
        let (Some(path), Some(inspection)) = (target.path(), inspection) else { return false };
        let Inspection { header, has_wanted_keys, mode } = inspection;
        self.consider_as_sample(path, &header, has_wanted_keys);
        if !has_wanted_keys {
            self.for_other_keys.get_or_insert_with(|| Name::of(path));
        }
        let Some(mode) = mode else { return false };
        if target.existing.is_some_and(|output| output.mode != mode) {
            self.modes.push((target.clone(), mode));
        }
        self.note_salt(path, header);
        true
    }

    fn note_salt(&mut self, path: &Path, header: Header) {
        let Some(params) = header.argon2_params() else { return };
        if self.kept_by_salt.iter().any(|kept| kept.header.argon2_params() == Some(params)) {
            return;
        }
        if self.kept_by_salt.len() == MAX_SALTS_TRIED {
            self.has_untried_salts = true;
        } else {
            self.kept_by_salt.push(Sample { name: Name::of(path), header, likeness: 0 });
        }
    }

    fn consider_as_sample(&mut self, path: &Path, header: &Header, has_wanted_keys: bool) {
        if !self.has_best_sample() {
            let likeness = u8::from(has_wanted_keys) + u8::from(self.wanted.has_cost_of(header));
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
            let read = |path: &PathBuf| Some((path.clone(), header_at(path)?));
            if let Some((path, header)) = orphans.chain(&self.orphans.spared).find_map(read) {
                self.consider_as_sample(&path, &header, false);
            }
        }
    }

    fn has_best_sample(&self) -> bool {
        self.sample.as_ref().is_some_and(|sample| sample.likeness == 2)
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
        let (path, stored) = (target.path().unwrap_or(Path::new("")), target.location.path());
        // Nearly every output is spelled as it is stored, which its bytes show soonest.
        if stored.as_os_str().as_encoded_bytes().ends_with(path.as_os_str().as_encoded_bytes()) {
            return Ok(None);
        }
        self.note_spelling(target);
        let mut names = path.iter().rev().zip(stored.iter().rev());
        let differs = names.any(|(name, stored)| is_other_spelling(name, stored));
        if differs { Target::derived(stored.into()).map(Some) } else { Ok(None) }
    }

    /// Copies the changes that need no new file.
    pub(super) fn touch_up(&self, committer: &Committer<'_>, sink: &dyn Sink) {
        for (target, mode) in &self.modes {
            let set = target.open_existing().and_then(|file| os::set_permission_bits(&file, *mode));
            sink.report_if_failed(set.map_err(DiskError::Preserve).about(&target.name));
        }
        // Directories were noted first and from the top down, so they are renamed last.
        for (path, stored) in self.spellings.iter().rev() {
            sink.report_if_failed(committer.respell(path, stored));
        }
    }
}

fn is_other_spelling(name: &OsStr, other: &OsStr) -> bool {
    name != other && fold(name) == fold(other)
}

/// The time that an output gets. Under `--update`, a time that is too recent is not trusted,
/// because an edit within the same tick of the clock would leave it as it is.
pub(super) fn time_to_preserve(input: &Input<'_>, is_update: bool) -> Option<SystemTime> {
    const COARSEST_TICK: Duration = Duration::from_secs(2);
    /// No rounding bridges this, and a restored file still has nearly its true date.
    const MISMATCH: Duration = Duration::new(5, 1);
    let time = input.stat.modified?;
    let is_too_recent = is_update && os::distance(time, input.seen) < COARSEST_TICK;
    if is_too_recent || input.modification().is_some() {
        time.checked_sub(MISMATCH)
    } else {
        Some(time)
    }
}
