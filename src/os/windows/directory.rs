//! A directory that is held open. Windows lets nobody rename or remove an open directory or its
//! ancestors, so the directory's path cannot be redirected.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_READ, FILE_SHARE_WRITE,
    FILE_WRITE_ATTRIBUTES,
};

use super::paths::{is_character_device, stat_file, stat_link};
use crate::os::stat::{FileKind, FileMetadata, Stat, Time, time_between};

/// The default is the working directory.
#[derive(Clone, Default)]
pub(crate) struct Directory(Option<Arc<(PathBuf, File)>>);

/// Converts one component of an archive's path to a file name. Returns `None` if Windows would take
/// the component for a path, a drive, a stream, a device or a different name.
pub(crate) fn file_name(name: &[u8]) -> Option<&OsStr> {
    let name = str::from_utf8(name).ok()?;
    let is_device = is_character_device(name.split('.').next()?.trim_end_matches(' '));
    let has_reserved_character =
        name.contains(|letter| letter < ' ' || r#"\:*?"<>|"#.contains(letter));
    (!is_device && !has_reserved_character && !name.ends_with(['.', ' '])).then(|| name.as_ref())
}

impl Directory {
    pub(super) fn join(&self, path: &Path) -> PathBuf {
        match self.0.as_deref() {
            Some((own_path, _)) => own_path.join(path),
            None => path.into(),
        }
    }

    /// Opens the directory at `path`. A link there fails with `NotADirectory`, unless the path ends
    /// in `\.`.
    pub(crate) fn enter(&self, path: &Path) -> io::Result<Self> {
        let follows = path.as_os_str().as_encoded_bytes().ends_with(br"\.");
        let link_flag = if follows { 0 } else { FILE_FLAG_OPEN_REPARSE_POINT };
        let path = self.join(path);
        let mut options = File::options();
        options.read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE);
        let file = options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS | link_flag).open(&path)?;
        if !file.metadata()?.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        Ok(Self(Some(Arc::new((path, file)))))
    }

    /// A handle to the directory itself, for setting its time.
    pub(crate) fn file(&self) -> io::Result<Arc<File>> {
        let open = |access| {
            let mut options = File::options();
            options
                .access_mode(access)
                .custom_flags(FILE_FLAG_BACKUP_SEMANTICS)
                .open(self.join(".".as_ref()))
        };
        open(FILE_WRITE_ATTRIBUTES).or_else(|_| open(0)).map(Arc::new)
    }

    pub(crate) fn names(&self) -> io::Result<Vec<OsString>> {
        fs::read_dir(self.join(".".as_ref()))?.map(|entry| Ok(entry?.file_name())).collect()
    }

    pub(crate) fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        stat_link(&self.join(path)).map(node_from_stat)
    }

    pub(crate) fn open_file(&self, path: &Path) -> io::Result<(File, FileMetadata)> {
        let file = File::open(self.join(path))?;
        stat_file(&file).map(|stat| (file, node_from_stat(stat)))
    }

    /// Like [`Self::open_file`], without the metadata.
    pub(crate) fn open_nonblocking(&self, path: &Path) -> io::Result<File> {
        self.open_file(path).map(|(file, _)| file)
    }

    pub(crate) fn read_link(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(fs::read_link(self.join(path))?.to_string_lossy().replace('\\', "/").into())
    }

    pub(crate) fn create_file(&self, path: &Path, _mode: u32) -> io::Result<File> {
        File::create_new(self.join(path))
    }

    pub(crate) fn create_directory(&self, path: &Path, _mode: u32) -> io::Result<()> {
        fs::create_dir(self.join(path))
    }

    /// Merely looking at a link to a share would send the user's credentials there, so none is
    /// made.
    pub(crate) fn create_symlink(&self, _path: &Path, _target: &[u8]) -> io::Result<()> {
        Err(io::Error::other("symbolic links are not unpacked on Windows"))
    }

    pub(crate) fn set_link_owner(&self, _path: &Path, _uid: u32, _gid: u32) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn set_link_time(&self, _path: &Path, _time: Time) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// A directory has no mode on Windows.
    pub(crate) fn set_mode_at(&self, _path: &Path, _mode: u32) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn has_full_access(&self, _path: &Path) -> bool {
        true
    }

    pub(crate) fn remove_directory(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(self.join(path))
    }

    pub(crate) fn hard_link(&self, from: &Path, directory: &Self, to: &Path) -> io::Result<()> {
        fs::hard_link(self.join(from), directory.join(to))
    }

    pub(crate) fn remove_file(&self, path: &Path) -> io::Result<()> {
        let path = self.join(path);
        fs::remove_file(&path).or_else(|_| while_writable(&path, || fs::remove_file(&path)))
    }

    pub(crate) fn is_working_directory(&self) -> bool {
        self.0.is_none()
    }
}

/// A read-only file can be neither replaced nor removed, so its read-only flag is cleared before
/// `change`. The flag is set again if `change` fails.
pub(super) fn while_writable(
    path: &Path,
    change: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let old = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file);
    let Some(before) = old.map(|file| file.permissions()).filter(fs::Permissions::readonly) else {
        return change();
    };
    let mut writable = before.clone();
    #[allow(clippy::permissions_set_readonly_false, reason = "the lint is about Unix")]
    writable.set_readonly(false);
    fs::set_permissions(path, writable)?;
    change().inspect_err(|_| _ = fs::set_permissions(path, before))
}

fn node_from_stat(stat: Stat) -> FileMetadata {
    let time = stat.modified.unwrap_or(SystemTime::UNIX_EPOCH);
    let sign = if time < SystemTime::UNIX_EPOCH { -1 } else { 1 };
    let total = sign * time_between(time, SystemTime::UNIX_EPOCH).as_nanos().cast_signed();
    let seconds = total.div_euclid(1_000_000_000);
    let nanoseconds = total.rem_euclid(1_000_000_000);
    let modified = Time { seconds: seconds as i64, nanoseconds: nanoseconds as u32 };
    let mode = if stat.kind == FileKind::Regular { stat.mode | 0o044 } else { 0o755 };
    FileMetadata { stat, mode, modified, uid: 0, gid: 0, may_have_holes: false, is_socket: false }
}
