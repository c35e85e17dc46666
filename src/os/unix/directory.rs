//! An open directory. Operations go through its descriptor, so a symlink that later appears on the
//! directory's path cannot redirect them.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{
    self, Access, AtFlags, CWD, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid,
};
use rustix::io::Errno;

use crate::os::stat::{FileId, FileKind, FileMetadata, Stat, Time, system_time};

/// The longest path that a system call takes.
const MAX_PATH_LEN: usize = libc::PATH_MAX as usize - 1;

/// No method follows a link at the last name of its path, and each takes a path of any length.
/// The default is the working directory.
#[derive(Clone, Default)]
pub(crate) struct Directory(Option<Arc<File>>);

/// Converts one component of an archive's path to a file name. Returns `None` for `..`, and for a
/// name that contains a zero byte.
pub(crate) fn file_name(name: &[u8]) -> Option<&OsStr> {
    (name != b".." && !name.contains(&0)).then(|| OsStr::from_bytes(name))
}

pub(super) fn is_too_long(path: &Path) -> bool {
    path.as_os_str().len() > MAX_PATH_LEN
}

impl AsFd for Directory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_ref().map_or(CWD, |file| file.as_fd())
    }
}

impl Directory {
    /// Opens leading directories of `path` until the rest is short enough for a system call.
    /// Returns the last directory that was opened, and the rest of the path.
    pub(crate) fn reach<'p>(&self, mut path: &'p Path) -> io::Result<(Self, &'p Path)> {
        let mut directory = self.clone();
        while is_too_long(path) {
            let bytes = path.as_os_str().as_bytes();
            let Some(slash @ 1..) = memchr::memrchr(b'/', &bytes[..MAX_PATH_LEN]) else { break };
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let next = fs::openat(&directory, &bytes[..slash], flags, Mode::empty())?;
            directory = Self(Some(Arc::new(next.into())));
            let rest = match bytes[slash..].iter().position(|byte| *byte != b'/') {
                Some(slash_count) => &bytes[slash + slash_count..],
                None => b".",
            };
            path = OsStr::from_bytes(rest).as_ref();
        }
        Ok((directory, path))
    }

    /// Unlike the other methods, this follows a link unless `flags` forbid that.
    pub(crate) fn open_with(&self, path: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
        let (directory, path) = self.reach(path)?;
        let open = || {
            fs::openat(&directory, path, flags | OFlags::CLOEXEC, Mode::from_raw_mode(mode as _))
        };
        Ok(rustix::io::retry_on_intr(open)?.into())
    }

    fn open(&self, path: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
        self.open_with(path, flags | OFlags::NOFOLLOW | OFlags::NOCTTY, mode)
    }

    /// Opens the directory at `path`. A symlink there fails with `NotADirectory`.
    pub(crate) fn enter(&self, path: &Path) -> io::Result<Self> {
        match self.open(path, OFlags::RDONLY | OFlags::DIRECTORY, 0) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => {
                Err(Errno::NOTDIR.into())
            }
            file => Ok(Self(Some(Arc::new(file?)))),
        }
    }

    /// The directory itself, for its attributes, mode and time.
    pub(crate) fn file(&self) -> io::Result<Arc<File>> {
        match &self.0 {
            Some(file) => Ok(Arc::clone(file)),
            None => File::open(".").map(Arc::new),
        }
    }

    pub(crate) fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(self)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                names.push(name.into());
            }
        }
        Ok(names)
    }

    pub(crate) fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata_with(path, AtFlags::SYMLINK_NOFOLLOW)
    }

    pub(super) fn metadata_with(&self, path: &Path, flags: AtFlags) -> io::Result<FileMetadata> {
        let (directory, path) = self.reach(path)?;
        Ok(node_from_stat(fs::statat(directory, path, flags)?))
    }

    /// Whether we may list the directory at `path`, and make files in it.
    pub(crate) fn has_full_access(&self, path: &Path) -> bool {
        let access = Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK;
        self.reach(path).is_ok_and(|(directory, path)| {
            fs::accessat(directory, path, access, AtFlags::EACCESS) != Err(Errno::ACCESS)
        })
    }

    /// Opens a file to read, and does not wait if a FIFO has taken the file's place.
    pub(crate) fn open_file(&self, path: &Path) -> io::Result<(File, FileMetadata)> {
        let file = self.open_nonblocking(path)?;
        let node = node_from_stat(fs::fstat(&file)?);
        Ok((file, node))
    }

    /// Like [`Self::open_file`], without the metadata.
    pub(crate) fn open_nonblocking(&self, path: &Path) -> io::Result<File> {
        self.open(path, OFlags::RDONLY | OFlags::NONBLOCK, 0)
    }

    pub(crate) fn read_link(&self, path: &Path) -> io::Result<Vec<u8>> {
        let (directory, path) = self.reach(path)?;
        Ok(fs::readlinkat(directory, path, Vec::new())?.into_bytes())
    }

    pub(crate) fn create_file(&self, path: &Path, mode: u32) -> io::Result<File> {
        self.open(path, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, mode)
    }

    pub(crate) fn create_directory(&self, path: &Path, mode: u32) -> io::Result<()> {
        let (directory, path) = self.reach(path)?;
        Ok(fs::mkdirat(directory, path, Mode::from_raw_mode(mode as _))?)
    }

    pub(crate) fn create_symlink(&self, path: &Path, target: &[u8]) -> io::Result<()> {
        let (directory, path) = self.reach(path)?;
        Ok(fs::symlinkat(target, directory, path)?)
    }

    pub(crate) fn set_link_owner(&self, path: &Path, uid: u32, gid: u32) -> io::Result<()> {
        let (directory, path) = self.reach(path)?;
        let uid = Uid::from_raw_unchecked(uid);
        let gid = Gid::from_raw_unchecked(gid);
        Ok(fs::chownat(directory, path, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub(crate) fn set_link_time(&self, path: &Path, time: Time) -> io::Result<()> {
        let (directory, path) = self.reach(path)?;
        let time = Timespec { tv_sec: time.seconds, tv_nsec: time.nanoseconds.into() };
        let times = Timestamps { last_access: time, last_modification: time };
        Ok(fs::utimensat(directory, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Sets the mode by path, for a file or directory that we may lack permission to open.
    pub(crate) fn set_mode_at(&self, path: &Path, mode: u32) -> io::Result<()> {
        let (directory, path) = self.reach(path)?;
        super::raw::set_mode_without_following(directory.as_fd(), path, mode)
    }

    pub(crate) fn hard_link(&self, from: &Path, directory: &Self, to: &Path) -> io::Result<()> {
        let (from_directory, from) = self.reach(from)?;
        let (to_directory, to) = directory.reach(to)?;
        Ok(fs::linkat(from_directory, from, to_directory, to, AtFlags::empty())?)
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from_directory, from) = self.reach(from)?;
        let (to_directory, to) = self.reach(to)?;
        Ok(fs::renameat(from_directory, from, to_directory, to)?)
    }

    /// Many file systems do not support this call, and then fail with an error other than
    /// `AlreadyExists`.
    #[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
    pub(crate) fn rename_without_replacing(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from_directory, from) = self.reach(from)?;
        let (to_directory, to) = self.reach(to)?;
        Ok(fs::renameat_with(from_directory, from, to_directory, to, fs::RenameFlags::NOREPLACE)?)
    }

    #[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
    pub(crate) fn rename_without_replacing(&self, _from: &Path, _to: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn remove_file(&self, path: &Path) -> io::Result<()> {
        let (directory, path) = self.reach(path)?;
        Ok(fs::unlinkat(directory, path, AtFlags::empty())?)
    }

    pub(crate) fn remove_directory(&self, path: &Path) -> io::Result<()> {
        let (directory, path) = self.reach(path)?;
        Ok(fs::unlinkat(directory, path, AtFlags::REMOVEDIR)?)
    }

    pub(crate) fn is_working_directory(&self) -> bool {
        self.0.is_none()
    }
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn node_from_stat(raw: fs::Stat) -> FileMetadata {
    let kind = match FileType::from_raw_mode(raw.st_mode) {
        FileType::RegularFile => FileKind::Regular,
        FileType::Directory => FileKind::Directory,
        FileType::Symlink => FileKind::Symlink,
        FileType::Fifo => FileKind::Fifo,
        FileType::BlockDevice => FileKind::Block,
        _ => FileKind::Other,
    };
    let modified = Time { seconds: raw.st_mtime as i64, nanoseconds: raw.st_mtime_nsec as u32 };
    let stat = Stat {
        kind,
        id: Some(FileId(raw.st_dev as u64, raw.st_ino as u64)),
        len: raw.st_size as u64,
        links: raw.st_nlink as u64,
        mode: raw.st_mode as u32 & 0o7777,
        modified: system_time(modified),
        changed: (raw.st_ctime as i64, raw.st_ctime_nsec as i64),
    };
    let may_have_holes = (raw.st_blocks as u64).saturating_mul(512) < stat.len;
    FileMetadata {
        stat,
        mode: stat.mode,
        modified,
        uid: raw.st_uid,
        gid: raw.st_gid,
        may_have_holes,
        is_socket: FileType::from_raw_mode(raw.st_mode) == FileType::Socket,
    }
}
