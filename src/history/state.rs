//! The state: the private file in which a writer remembers a history between runs.
//!
//! The file has a magic line, a line of JSON, and then any number of records. Each record is a line
//! of JSON and the plaintext of a snapshot. One record is a copy of the last snapshot, for a machine
//! that cannot decrypt the history. Each of the others lists one part of an unfinished run.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::snapshot::{Origin, Series};
use crate::disk::{Committer, ContentKind, Durability, Observer, Output, Target, WritePolicy};
use crate::error::Error;
use crate::failure::{About, DiskError, Failure, Result};
use crate::folder::WalkEntry;
use crate::name::Name;
use crate::os::{self, Directory, FileKind};

const MAGIC: &[u8] = b"aegis-enc state 2\n";
/// A state of version 0.3 has a line of checksums after this, and then the last snapshot.
const LEGACY_MAGIC: &[u8] = b"aegis-enc state 1\n";

#[derive(Default)]
pub(super) struct State {
    pub origin: Option<Origin>,
    /// The history's absolute path, once a snapshot is known to be there.
    pub directory: Option<String>,
    pub last_snapshot: Option<Record>,
    pub unfinished_parts: Vec<Record>,
    /// Whether a file is there, and yet says nothing of any history.
    pub is_unreadable: bool,
    /// Whether the file has the current format and no torn end, so that records can be added to it.
    pub is_tidy: bool,
    /// The length of the file without the unfinished parts.
    pub settled_len: u64,
}

/// The plaintext of a snapshot.
pub(super) struct Record {
    /// For the last snapshot, this has the hash of its whole file, in hex by the file's name. Version
    /// 0.3 also has the checksum of each part's header here.
    pub checksums: BTreeMap<String, String>,
    pub listing: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct FirstLine<'a> {
    series: &'a str,
    /// The host's name, in hex.
    host: &'a str,
    directory: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RecordKind {
    LastSnapshot,
    UnfinishedPart,
}

#[derive(Serialize, Deserialize)]
struct RecordLine {
    kind: RecordKind,
    checksums: BTreeMap<String, String>,
    length: u64,
}

impl State {
    /// A file that is missing, or is no state, gives an empty state. A damaged one gives what is
    /// left of it.
    pub(super) fn read(path: &Path) -> Result<Self> {
        let mut state = Self::default();
        let read =
            open(path).and_then(|file| file.map_or(Ok(()), |mut file| state.read_from(&mut file)));
        read.map_err(DiskError::Open).about(&Name::of(path))?;
        Ok(state)
    }

    fn read_from(&mut self, file: &mut BufReader<File>) -> io::Result<()> {
        self.is_unreadable = true;
        let magic = read_magic(file)?;
        if magic == LEGACY_MAGIC
            && let Ok(checksums) = serde_json::from_slice(&read_line(file)?)
        {
            let mut listing = Vec::new();
            file.read_to_end(&mut listing)?;
            self.last_snapshot = Some(Record { checksums, listing });
            self.is_unreadable = false;
        }
        if magic != MAGIC {
            return Ok(());
        }
        let Some((origin, directory)) = parse_first_line(&read_line(file)?) else { return Ok(()) };
        self.is_unreadable = false;
        self.origin = Some(origin);
        self.directory = directory;
        self.settled_len = file.stream_position()?;
        while !file.fill_buf()?.is_empty() {
            let Ok(line) = serde_json::from_slice::<RecordLine>(&read_line(file)?) else {
                return Ok(());
            };
            let mut record = Record { checksums: line.checksums, listing: Vec::new() };
            if file.take(line.length).read_to_end(&mut record.listing)? as u64 != line.length {
                return Ok(());
            }
            if line.kind == RecordKind::LastSnapshot {
                self.last_snapshot = Some(record);
                self.settled_len = file.stream_position()?;
            } else {
                self.unfinished_parts.push(record);
            }
        }
        self.is_tidy = true;
        Ok(())
    }

    /// Replaces the file at `path` with this state, which must have an origin.
    pub(super) fn write(
        &mut self,
        path: &Path,
        durability: Durability,
        observer: &dyn Observer,
    ) -> Result<()> {
        let origin = self.origin.as_ref().expect("a state is written only once it has an origin");
        let first_line = json_line(&FirstLine {
            series: &origin.series.to_hex(),
            host: &base16ct::lower::encode_string(&origin.host),
            directory: self.directory.clone(),
        });
        let target = Target::explicit(path)?;
        let mut output = Output::open(
            &target,
            WritePolicy::new(ContentKind::Plaintext, durability, true),
            None,
        )?;
        let mut write = || -> io::Result<()> {
            output.write_all(MAGIC)?;
            output.write_all(&first_line)?;
            self.settled_len = (MAGIC.len() + first_line.len()) as u64;
            if let Some(record) = &self.last_snapshot {
                self.settled_len += record.write(RecordKind::LastSnapshot, &mut output)?;
            }
            for record in &self.unfinished_parts {
                record.write(RecordKind::UnfinishedPart, &mut output)?;
            }
            Ok(())
        };
        write().map_err(Error::write).about(&target.name)?;
        Committer::new(durability, observer).commit_alone(output.finish()?)
    }
}

impl Record {
    /// Returns the number of bytes written.
    fn write(&self, kind: RecordKind, output: &mut impl Write) -> io::Result<u64> {
        let length = self.listing.len() as u64;
        let line = json_line(&RecordLine { kind, checksums: self.checksums.clone(), length });
        output.write_all(&line)?;
        output.write_all(&self.listing)?;
        Ok(line.len() as u64 + length)
    }
}

/// Adds a finished part to the state at `path`. The record is not synced, because losing it only
/// makes the next run store the part's contents again.
pub(super) fn append_part(path: &Path, listing: Vec<u8>) -> io::Result<()> {
    let record = Record { checksums: BTreeMap::new(), listing };
    record
        .write(RecordKind::UnfinishedPart, &mut OpenOptions::new().append(true).open(path)?)
        .map(drop)
}

/// Removes the unfinished parts from the state at `path`.
pub(super) fn forget_parts(path: &Path, settled_len: u64) -> io::Result<()> {
    if os::stat(path)?.len > settled_len {
        OpenOptions::new().write(true).open(path)?.set_len(settled_len)?;
    }
    Ok(())
}

/// If the file at `path` is not a state, renames it and returns the new name. A badly damaged state
/// looks like a file that the user named by mistake, so neither is overwritten.
pub(super) fn set_other_file_aside(path: &Path) -> Result<Option<PathBuf>> {
    let name = Name::of(path);
    let start =
        open(path).and_then(|file| file.map_or(Ok(Vec::new()), |mut file| read_magic(&mut file)));
    let start = start.map_err(DiskError::Open).about(&name)?;
    if MAGIC.starts_with(&start) || LEGACY_MAGIC.starts_with(&start) {
        return Ok(None);
    }
    let aside =
        path.with_added_extension(format!("old-{:08x}", getrandom::u32().map_err(Error::Random)?));
    Directory::default().rename(path, &aside).map_err(DiskError::Rename).about(&name)?;
    Ok(Some(aside))
}

/// Whether a file is a state, which a backup leaves out if it is the run's own.
pub(crate) fn is_state(entry: &WalkEntry) -> bool {
    let start = || read_magic(&mut entry.parent.open_file(&entry.name)?.0);
    entry.node.stat.kind == FileKind::Regular
        && start().is_ok_and(|start| start == MAGIC || start == LEGACY_MAGIC)
}

/// The directory that holds the default states.
pub(super) fn default_directory() -> Option<PathBuf> {
    Some(os::state_home()?.join("aegis-enc"))
}

/// The absolute path by which a state knows a history. Links are not followed, because the path must
/// be the same when the history's disk is absent.
pub(super) fn absolute_name(history: &Path) -> Result<String> {
    let absolute =
        std::path::absolute(history).map_err(DiskError::Open).about(&Name::of(history))?;
    let mut path = PathBuf::new();
    for component in absolute.components() {
        if component == Component::ParentDir {
            path.pop();
        } else {
            path.push(component);
        }
    }
    Ok(crate::name::escape(path.as_os_str()))
}

/// The path of a history's default state, which need not exist yet.
pub(super) fn default_path(history: &Path) -> Result<PathBuf> {
    let directory = default_directory().ok_or(Failure::general("there is no home directory"))?;
    // Under sudo, root may still have the user's home directory, and must leave nothing there.
    let (own_uid, _) = os::own_ids();
    for path in directory.ancestors() {
        let Ok(node) = Directory::default().metadata(&path.join(".")) else { continue };
        if node.uid == own_uid || node.uid == 0 && path != directory {
            break;
        }
        return Err(Failure::new(&Name::of(path), Failure::general("another user owns it")));
    }
    let hash = blake3::hash(absolute_name(history)?.as_bytes());
    Ok(directory.join(format!("{}.state", &hash.to_hex()[..32])))
}

/// The series in a history's default state, if this user has one, and whether a snapshot of that
/// series is known to have been written.
pub(super) fn default_series(history: &Path) -> Option<(Series, bool)> {
    let mut file = open(&default_path(history).ok()?).ok()??;
    if read_magic(&mut file).ok()? != MAGIC {
        return None;
    }
    let (origin, directory) = parse_first_line(&read_line(&mut file).ok()?)?;
    Some((origin.series, directory.is_some()))
}

/// Returns `None` if there is no such file.
fn open(path: &Path) -> io::Result<Option<BufReader<File>>> {
    match os::open_nonblocking(path, 0) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => Ok(file?.map(BufReader::new)),
    }
}

fn read_magic(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.take(MAGIC.len() as u64).read_to_end(&mut start).map(|_| start)
}

fn read_line(file: &mut impl BufRead) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut line = Zeroizing::new(Vec::new());
    file.read_until(b'\n', &mut line).map(|_| line)
}

fn parse_first_line(line: &[u8]) -> Option<(Origin, Option<String>)> {
    let FirstLine { series, host, directory } =
        serde_json::from_slice(line.strip_suffix(b"\n")?).ok()?;
    let host = base16ct::lower::decode_vec(host).ok()?;
    Some((Origin { series: Series::from_hex(series)?, host }, directory))
}

fn json_line(fields: &impl Serialize) -> Zeroizing<Vec<u8>> {
    let mut line =
        Zeroizing::new(serde_json::to_vec(fields).expect("the fields are strings and numbers"));
    line.push(b'\n');
    line
}
