//! How Windows interprets a path: as a wildcard pattern, a device or a file.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{self, Path, PathBuf};

use glob::MatchOptions;
use twox_hash::XxHash3_64;
use windows_sys::Win32::Foundation::{
    ERROR_INVALID_FUNCTION, ERROR_INVALID_HANDLE, ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ATTRIBUTE_REPARSE_POINT, FILE_FLAG_BACKUP_SEMANTICS,
    FILE_FLAG_OPEN_REPARSE_POINT, FILE_TYPE_DISK, FILE_TYPE_PIPE,
};

use super::raw;
use crate::os::stat::{FileId, FileKind, Stat};

/// The reparse tags of things that look like regular files, and cannot be opened.
const SPECIAL_FILE_TAGS: [u32; 5] = [
    0x8000_001b, // An app alias, as under WindowsApps.
    0x8000_0023, // A Unix socket.
    0x8000_0024, // WSL's FIFO.
    0x8000_0025, // WSL's character device.
    0x8000_0026, // WSL's block device.
];

/// Windows shells leave `*` and `?` for the program to expand. No file name can contain those
/// characters, so no real name is mistaken for a pattern.
pub(crate) fn expand_wildcards(paths: &mut Vec<PathBuf>) {
    for path in std::mem::take(paths) {
        let matches = wildcard_matches(&path);
        if matches.is_empty() {
            paths.push(path);
        } else {
            paths.extend(matches);
        }
    }
}

/// Returns nothing if `path` has no wildcard.
fn wildcard_matches(path: &Path) -> Vec<PathBuf> {
    let Some(text) = path.to_str() else { return Vec::new() };
    if !text.trim_start_matches(r"\\?\").contains(['*', '?']) {
        return Vec::new();
    }
    let pattern = text.replace('[', "[[]");
    let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    let Ok(entries) = glob::glob_with(&pattern, options) else { return Vec::new() };
    // A folder that cannot be read stays in the list, so that it is reported.
    entries.map(|entry| entry.unwrap_or_else(|error| error.path().into())).collect()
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

const fn device_stat(kind: FileKind, id: Option<FileId>) -> Stat {
    Stat { kind, id, len: 0, links: 1, mode: 0o600, modified: None, changed: (0, 0) }
}

/// The names after `\\` in the full form of `path`, in upper case.
fn unc_components(path: &Path) -> Option<Vec<String>> {
    let full = path::absolute(path).ok()?.to_string_lossy().to_uppercase();
    Some(full.strip_prefix(r"\\")?.split('\\').map(String::from).collect())
}

/// Recognises a pipe or device by its name alone, because opening a pipe to inspect it would use up
/// its connection.
fn device_named(path: &Path) -> Option<Stat> {
    let names = unc_components(path)?;
    let is_local = ["?", "."].contains(&&*names[0]);
    match &names[1..] {
        [first, _, ..] if first == "PIPE" => Some(device_stat(FileKind::Fifo, None)),
        [name] if is_local && is_character_device(name) => Some(device_stat(FileKind::Other, None)),
        // Any other device may hold data, as PhysicalDrive0 and C: do.
        [name] if is_local => {
            let number = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
            Some(device_stat(FileKind::Block, Some(FileId(u64::MAX, number))))
        }
        _ => None,
    }
}

pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    if device_named(path).is_some() { path::absolute(path) } else { fs::canonicalize(path) }
}

pub(crate) fn open_character_device(path: &Path) -> io::Result<File> {
    match unc_components(path).as_deref() {
        Some([_, name]) if name == "CON" || name == "CONOUT$" => raw::open_console("CONOUT$"),
        _ => File::options().write(true).open(path),
    }
}

/// Asks for no access rights, and so works on a file that another program has opened exclusively.
fn open_for_metadata(path: &Path, flags: u32) -> io::Result<File> {
    File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS | flags).open(path)
}

pub(crate) fn open_directory(path: &Path) -> io::Result<File> {
    open_for_metadata(path, 0)
}

pub(crate) fn stat(path: &Path) -> io::Result<Stat> {
    match device_named(path) {
        Some(stat) => Ok(stat),
        None => stat_file(&open_for_metadata(path, 0)?),
    }
}

pub(crate) fn stat_link(path: &Path) -> io::Result<Stat> {
    match device_named(path) {
        Some(stat) => Ok(stat),
        None => stat_file(&open_for_metadata(path, FILE_FLAG_OPEN_REPARSE_POINT)?),
    }
}

pub(crate) fn stat_file(file: &File) -> io::Result<Stat> {
    match raw::file_type(file)? {
        FILE_TYPE_DISK => {}
        FILE_TYPE_PIPE => return Ok(device_stat(FileKind::Fifo, None)),
        _ => return Ok(device_stat(FileKind::Other, None)),
    }
    let found = match raw::information(file) {
        Ok(found) => found,
        // A whole disk is the only `FILE_TYPE_DISK` handle that has no file information.
        Err(error) if is_unsupported(&error) => return Ok(device_stat(FileKind::Block, None)),
        // Wine has no information on a file that a Unix shell has redirected, so that is a stream.
        Err(error) if error.raw_os_error() == Some(ERROR_INVALID_HANDLE.cast_signed()) => {
            return Ok(device_stat(FileKind::Other, None));
        }
        Err(error) => return Err(error),
    };
    let metadata = file.metadata()?;
    let is_reparse_point = found.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT != 0;
    let kind = if metadata.is_symlink() {
        FileKind::Symlink
    } else if metadata.is_dir() {
        FileKind::Directory
    } else if is_reparse_point && SPECIAL_FILE_TAGS.contains(&raw::reparse_tag(file)?) {
        FileKind::Other
    } else {
        FileKind::Regular
    };
    Ok(Stat {
        kind,
        id: file_id(file, &found),
        len: metadata.len(),
        links: found.nNumberOfLinks.into(),
        mode: if metadata.permissions().readonly() { 0o400 } else { 0o600 },
        modified: metadata.modified().ok(),
        changed: raw::change_time(file).map_or((0, 0), unix_time),
    })
}

fn is_unsupported(error: &io::Error) -> bool {
    let code = error.raw_os_error().map(i32::cast_unsigned);
    matches!(code, Some(ERROR_INVALID_FUNCTION | ERROR_INVALID_PARAMETER | ERROR_NOT_SUPPORTED))
}

/// WebDAV and some Remote Desktop shares give every file the ID zero, which means "unknown".
fn file_id(file: &File, found: &BY_HANDLE_FILE_INFORMATION) -> Option<FileId> {
    let short = u64::from(found.nFileIndexHigh) << 32 | u64::from(found.nFileIndexLow);
    // The 64-bit ID is not unique on ReFS, so the 128-bit ID is preferred. On NTFS the two are
    // equal.
    let long = raw::long_id(file).filter(|long| *long != 0).unwrap_or(short.into());
    let number = u64::try_from(long).unwrap_or_else(|_| XxHash3_64::oneshot(&long.to_le_bytes()));
    let is_known = number != 0 && number != u64::MAX;
    is_known.then_some(FileId(found.dwVolumeSerialNumber.into(), number))
}

/// Turns ticks of 100 ns since 1601 into seconds and nanoseconds since 1970.
fn unix_time(ticks: i64) -> (i64, i64) {
    const TICKS_IN_SECOND: i64 = 10_000_000;
    const SECONDS_BEFORE_1970: i64 = 11_644_473_600;
    (ticks / TICKS_IN_SECOND - SECONDS_BEFORE_1970, ticks % TICKS_IN_SECOND * 100)
}
