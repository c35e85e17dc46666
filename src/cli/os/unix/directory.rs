//! An open directory. Working in one cannot be led elsewhere by a link that appears on its path.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{
    self, AtFlags, CWD, FileType, Gid, Mode, OFlags, RenameFlags, Timespec, Timestamps, Uid,
};
use rustix::io::Errno;

use crate::archive::Time;
use crate::cli::os::stat::{FileId, Kind, Node, Stat, system_time};

/// No method follows a link at the last name of its path. The default is the working directory.
#[derive(Clone, Default)]
pub(crate) struct Directory(Option<Arc<File>>);

/// One name of an archive's path, unless this system would take it for something else.
pub(crate) fn file_name(name: &[u8]) -> Option<&OsStr> {
    (name != b".." && !name.contains(&0)).then(|| OsStr::from_bytes(name))
}

impl AsFd for Directory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_ref().map_or(CWD, |file| file.as_fd())
    }
}

impl Directory {
    fn open(&self, path: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = || fs::openat(self, path, flags, Mode::from_raw_mode(mode as _));
        Ok(rustix::io::retry_on_intr(open)?.into())
    }

    /// A link fails as `NotADirectory`.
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
        self.0.clone().map_or_else(|| File::open(".").map(Arc::new), Ok)
    }

    pub(crate) fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(self)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            names.extend((name != "." && name != "..").then(|| name.into()));
        }
        Ok(names)
    }

    pub(crate) fn look(&self, path: &Path) -> io::Result<Node> {
        Ok(describe(fs::statat(self, path, AtFlags::SYMLINK_NOFOLLOW)?))
    }

    /// It does not wait if a FIFO has taken the file's place.
    pub(crate) fn open_file(&self, path: &Path) -> io::Result<(File, Node)> {
        let file = self.open(path, OFlags::RDONLY | OFlags::NONBLOCK, 0)?;
        let node = describe(fs::fstat(&file)?);
        Ok((file, node))
    }

    pub(crate) fn read_link(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(fs::readlinkat(self, path, Vec::new())?.into_bytes())
    }

    pub(crate) fn create_file(&self, path: &Path, mode: u32) -> io::Result<File> {
        self.open(path, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, mode)
    }

    pub(crate) fn create_directory(&self, path: &Path, mode: u32) -> io::Result<()> {
        Ok(fs::mkdirat(self, path, Mode::from_raw_mode(mode as _))?)
    }

    pub(crate) fn create_symlink(
        &self,
        path: &Path,
        target: &[u8],
        time: Time,
        owner: Option<(u32, u32)>,
    ) -> io::Result<()> {
        fs::symlinkat(target, self, path)?;
        if let Some((uid, gid)) = owner {
            let (uid, gid) = (Uid::from_raw_unchecked(uid), Gid::from_raw_unchecked(gid));
            fs::chownat(self, path, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW)?;
        }
        let time = Timespec { tv_sec: time.seconds, tv_nsec: time.nanoseconds.into() };
        // A link serves as well without its date.
        let times = Timestamps { last_access: time, last_modification: time };
        let _ = fs::utimensat(self, path, &times, AtFlags::SYMLINK_NOFOLLOW);
        Ok(())
    }

    pub(crate) fn hard_link(&self, from: &Path, directory: &Self, to: &Path) -> io::Result<()> {
        Ok(fs::linkat(self, from, directory, to, AtFlags::empty())?)
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        Ok(fs::renameat(self, from, self, to)?)
    }

    /// Many file systems lack this, and answer with some other error than `AlreadyExists`.
    pub(crate) fn rename_without_replacing(&self, from: &Path, to: &Path) -> io::Result<()> {
        Ok(fs::renameat_with(self, from, self, to, RenameFlags::NOREPLACE)?)
    }

    pub(crate) fn remove_file(&self, path: &Path) -> io::Result<()> {
        Ok(fs::unlinkat(self, path, AtFlags::empty())?)
    }

    pub(crate) fn is_working(&self) -> bool {
        self.0.is_none()
    }
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn describe(raw: fs::Stat) -> Node {
    let kind = match FileType::from_raw_mode(raw.st_mode) {
        FileType::RegularFile => Kind::Regular,
        FileType::Directory => Kind::Directory,
        FileType::Symlink => Kind::Symlink,
        FileType::Fifo => Kind::Fifo,
        FileType::BlockDevice => Kind::Block,
        _ => Kind::Other,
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
    Node { stat, modified, uid: raw.st_uid, gid: raw.st_gid, may_have_holes }
}
