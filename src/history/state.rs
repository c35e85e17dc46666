//! The state file: a local copy of the last snapshot, for a machine that cannot decrypt the
//! history.
//!
//! The file has a magic line, a line of JSON and the snapshot's plaintext. The state is only a
//! cache, so a version of this program that cannot read it makes a full backup.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::directory::History;
use super::snapshot::RunId;
use crate::disk::{
    Committer, ContentKind, Durability, NoObserver, Observer, Output, Target, WritePolicy,
};
use crate::error::Error;
use crate::failure::{About, DiskError, Result};
use crate::folder::WalkEntry;
use crate::os::{Directory, FileKind};

const MAGIC: &[u8] = b"aegis-enc state 1\n";

pub(crate) struct State {
    /// The checksum of each part's header, and the hash of the snapshot's whole file, by name.
    pub checksums: BTreeMap<String, String>,
    pub plaintext: Vec<u8>,
}

impl State {
    /// Returns `None` if the file is missing, or is not a state.
    pub(crate) fn read(target: &Target) -> Result<Option<Self>> {
        if !Self::is_at(target)? {
            return Ok(None);
        }
        let mut bytes = read_start(target, u64::MAX)?;
        let Some(line) = bytes.split_inclusive(|byte| *byte == b'\n').nth(1) else {
            return Ok(None);
        };
        let Ok(checksums) = serde_json::from_slice(line) else { return Ok(None) };
        bytes.drain(..MAGIC.len() + line.len());
        Ok(Some(Self { checksums, plaintext: bytes }))
    }

    /// Whether the history still has the very snapshot that this state was written for, undamaged.
    pub(crate) fn matches_snapshot(&self, history: &History, id: &RunId) -> bool {
        let hash = Self::hash_of(&history.snapshot_path(id));
        hash.is_ok_and(|hash| self.checksums.get(&id.snapshot_name()) == Some(&hash))
    }

    pub(super) fn hash_of(snapshot: &Path) -> Result<String> {
        Ok(History::open(snapshot, &NoObserver)?.hash()?.to_string())
    }

    pub(crate) fn is_at(target: &Target) -> Result<bool> {
        Ok(read_start(target, MAGIC.len() as u64)? == MAGIC)
    }

    /// If the file at `target` is not a state file, renames it and returns the new name. A badly
    /// damaged state looks like a file that the user named by mistake, so neither is overwritten.
    pub(crate) fn set_other_file_aside(target: &Target) -> Result<Option<PathBuf>> {
        let Some(path) = target.path() else { return Ok(None) };
        if MAGIC.starts_with(&read_start(target, MAGIC.len() as u64)?) {
            return Ok(None);
        }
        let aside = path
            .with_added_extension(format!("old-{:08x}", getrandom::u32().map_err(Error::Random)?));
        Directory::default().rename(path, &aside).map_err(DiskError::Rename).about(&target.name)?;
        Ok(Some(aside))
    }

    pub(crate) fn write(
        &self,
        target: &Target,
        durability: Durability,
        observer: &dyn Observer,
    ) -> Result<()> {
        let mut output =
            Output::open(target, WritePolicy::new(ContentKind::Plaintext, durability, true), None)?;
        let checksums = format!("{}\n", serde_json::json!(self.checksums));
        for bytes in [MAGIC, checksums.as_bytes(), &self.plaintext] {
            output.write_all(bytes).map_err(Error::write).about(&target.name)?;
        }
        Committer::new(durability, observer).commit_alone(output.finish()?)
    }
}

/// Whether a file is a state file. A backup leaves its state out on purpose, because it is only a
/// cache.
pub(crate) fn is_state(entry: &WalkEntry) -> bool {
    let mut start = [0; MAGIC.len()];
    entry.node.stat.kind == FileKind::Regular
        && entry
            .parent
            .open_file(&entry.name)
            .is_ok_and(|(mut file, _)| file.read_exact(&mut start).is_ok())
        && start == MAGIC
}

/// A missing file reads as an empty one.
fn read_start(target: &Target, max_len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if target.existing.is_some() {
        let read =
            target.open_existing().and_then(|file| file.take(max_len).read_to_end(&mut bytes));
        read.map_err(DiskError::Open).about(&target.name)?;
    }
    Ok(bytes)
}
