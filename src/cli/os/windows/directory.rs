//! A directory that is held open. While it is, Windows lets nobody rename or remove it or any
//! above it, so its path cannot be led elsewhere.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::archive::Time;
use crate::cli::os::stat::{Kind, Node, Stat};

const SHARE_READ_AND_WRITE: u32 = 0x3;
const WRITE_ATTRIBUTES: u32 = 0x100;
const BACKUP_SEMANTICS: u32 = 0x0200_0000;
const OPEN_REPARSE_POINT: u32 = 0x0020_0000;

/// The default is the working directory.
#[derive(Clone, Default)]
pub(crate) struct Directory(Option<Arc<(PathBuf, File)>>);

/// One name of an archive's path, unless Windows would take it for a path, a drive, a stream, a
/// device or another name.
pub(crate) fn file_name(name: &[u8]) -> Option<&OsStr> {
    let name = str::from_utf8(name).ok()?;
    let stem = name.split('.').next()?.trim_end_matches(' ').to_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_device = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&&*stem)
        || port.is_some_and(|it| it.chars().count() == 1 && it.chars().all(char::is_numeric));
    let has_sign = name.contains(|it| it < ' ' || r#"\:*?"<>|"#.contains(it));
    (!is_device && !has_sign && !name.ends_with(['.', ' '])).then(|| name.as_ref())
}

impl Directory {
    fn join(&self, path: &Path) -> PathBuf {
        self.0.as_ref().map_or_else(|| path.into(), |held| held.0.join(path))
    }

    /// A link fails as `NotADirectory`.
    pub(crate) fn enter(&self, path: &Path) -> io::Result<Self> {
        let (path, mut options) = (self.join(path), File::options());
        options.read(true).share_mode(SHARE_READ_AND_WRITE);
        let file = options.custom_flags(BACKUP_SEMANTICS | OPEN_REPARSE_POINT).open(&path)?;
        match file.metadata()?.is_dir() {
            true => Ok(Self(Some(Arc::new((path, file))))),
            false => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    /// The directory itself, for its time.
    pub(crate) fn file(&self) -> io::Result<Arc<File>> {
        let open = |access| {
            let mut options = File::options();
            options.access_mode(access).custom_flags(BACKUP_SEMANTICS).open(self.join(".".as_ref()))
        };
        open(WRITE_ATTRIBUTES).or_else(|_| open(0)).map(Arc::new)
    }

    pub(crate) fn names(&self) -> io::Result<Vec<OsString>> {
        fs::read_dir(self.join(".".as_ref()))?.map(|entry| Ok(entry?.file_name())).collect()
    }

    pub(crate) fn look(&self, path: &Path) -> io::Result<Node> {
        super::stat_link(&self.join(path)).map(describe)
    }

    pub(crate) fn open_file(&self, path: &Path) -> io::Result<(File, Node)> {
        let file = File::open(self.join(path))?;
        super::stat_file(&file).map(|stat| (file, describe(stat)))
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

    /// Merely looking at a link to a share would send the user's credentials there, so none is made.
    pub(crate) fn create_symlink(
        &self,
        _path: &Path,
        _target: &[u8],
        _time: Time,
        _owner: Option<(u32, u32)>,
    ) -> io::Result<()> {
        Err(io::Error::other("symbolic links are not unpacked on Windows"))
    }

    pub(crate) fn hard_link(&self, from: &Path, directory: &Self, to: &Path) -> io::Result<()> {
        fs::hard_link(self.join(from), directory.join(to))
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(self.join(from), self.join(to))
    }

    pub(crate) fn rename_without_replacing(&self, _from: &Path, _to: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(self.join(path))
    }

    pub(crate) fn is_working(&self) -> bool {
        self.0.is_none()
    }
}

fn describe(mut stat: Stat) -> Node {
    let since = stat.modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let since = since.unwrap_or_default();
    let modified =
        Time { seconds: since.as_secs().cast_signed(), nanoseconds: since.subsec_nanos() };
    stat.mode = if stat.kind == Kind::Regular { 0o644 } else { 0o755 };
    Node { stat, modified, uid: 0, gid: 0, may_have_holes: false }
}
