//! What Windows makes of a path: wildcards, devices, and the files behind the rest.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{self, Path, PathBuf};

use glob::MatchOptions;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_TYPE_DISK, FILE_TYPE_PIPE,
};

use super::{console, raw};
use crate::os::stat::{FileId, Kind, Stat};

/// The shells here leave `*` and `?` to the program. No name can hold them, so none is misread.
pub(crate) fn expand_wildcards(paths: &mut Vec<PathBuf>) {
    let expand = |path: &PathBuf| {
        let has_wildcard = |text: &&str| text.trim_start_matches(r"\\?\").contains(['*', '?']);
        let pattern = path.to_str().filter(has_wildcard)?.replace('[', "[[]");
        let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        // A folder that cannot be read stays in the list, so that it is reported.
        let found = glob::glob_with(&pattern, options).ok()?;
        let found: Vec<_> =
            found.map(|entry| entry.unwrap_or_else(|error| error.path().into())).collect();
        (!found.is_empty()).then_some(found)
    };
    *paths =
        paths.iter().flat_map(|path| expand(path).unwrap_or_else(|| vec![path.clone()])).collect();
}

/// Whether a file's name stands for a device that is not a disk, as CON and NUL do.
pub(super) fn is_character_device(name: &str) -> bool {
    let name = name.to_uppercase();
    let port = name.strip_prefix("COM").or(name.strip_prefix("LPT"));
    ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&&*name)
        || port.is_some_and(|number| {
            number.chars().count() == 1 && number.chars().all(char::is_numeric)
        })
}

const fn device(kind: Kind, id: Option<FileId>) -> Stat {
    Stat { kind, id, len: 0, links: 1, mode: 0o600, modified: None, changed: (0, 0) }
}

/// The names after `\\` in the full form of `path`, in upper case.
fn network_names(path: &Path) -> Option<Vec<String>> {
    let full = path::absolute(path).ok()?.to_string_lossy().to_uppercase();
    Some(full.strip_prefix(r"\\")?.split('\\').map(String::from).collect())
}

/// A pipe or device is told by its name alone. Opening a pipe to look would use up its connection.
fn device_named(path: &Path) -> Option<Stat> {
    let names = network_names(path)?;
    let is_local = ["?", "."].contains(&&*names[0]);
    match &names[1..] {
        [first, _, ..] if first == "PIPE" => Some(device(Kind::Fifo, None)),
        [name] if is_local && is_character_device(name) => Some(device(Kind::Other, None)),
        // Any other device may hold data, as PhysicalDrive0 and C: do.
        [name] if is_local => {
            let number = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
            Some(device(Kind::Block, Some(FileId(u64::MAX, number))))
        }
        _ => None,
    }
}

pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    if device_named(path).is_some() { path::absolute(path) } else { fs::canonicalize(path) }
}

pub(crate) fn open_character_device(path: &Path) -> io::Result<File> {
    match network_names(path).as_deref() {
        Some([_, name]) if name == "CON" || name == "CONOUT$" => console::open("CONOUT$"),
        _ => File::options().write(true).open(path),
    }
}

/// Asks for no access, and so works on a file that another program has to itself.
fn open_to_look(path: &Path, flags: u32) -> io::Result<File> {
    File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS | flags).open(path)
}

pub(crate) fn open_directory(path: &Path) -> io::Result<File> {
    open_to_look(path, 0)
}

pub(crate) fn stat(path: &Path) -> io::Result<Stat> {
    device_named(path).map_or_else(|| stat_file(&open_to_look(path, 0)?), Ok)
}

pub(crate) fn stat_link(path: &Path) -> io::Result<Stat> {
    let look = || stat_file(&open_to_look(path, FILE_FLAG_OPEN_REPARSE_POINT)?);
    device_named(path).map_or_else(look, Ok)
}

pub(crate) fn stat_file(file: &File) -> io::Result<Stat> {
    const TICKS_IN_SECOND: i64 = 10_000_000;
    let found = match raw::file_type(file) {
        FILE_TYPE_DISK => raw::information(file),
        FILE_TYPE_PIPE => return Ok(device(Kind::Fifo, None)),
        _ => return Ok(device(Kind::Other, None)),
    };
    // A whole disk is the one thing of its type that has no such information.
    let Ok(found) = found else { return Ok(device(Kind::Block, None)) };
    let (metadata, changed) = (file.metadata()?, raw::change_time(file));
    let index = u64::from(found.nFileIndexHigh) << 32 | u64::from(found.nFileIndexLow);
    let kind = if metadata.is_symlink() {
        Kind::Symlink
    } else if metadata.is_dir() {
        Kind::Directory
    } else {
        Kind::Regular
    };
    Ok(Stat {
        kind,
        id: Some(FileId(found.dwVolumeSerialNumber.into(), index)),
        len: metadata.len(),
        links: found.nNumberOfLinks.into(),
        mode: if metadata.permissions().readonly() { 0o400 } else { 0o600 },
        modified: metadata.modified().ok(),
        changed: (changed / TICKS_IN_SECOND, changed % TICKS_IN_SECOND * 100),
    })
}
