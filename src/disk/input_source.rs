//! Where an input or a secret comes from.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::local_directory::LocalDirectory;
use super::location::CanonicalPath;
use crate::name::Name;
use crate::os::{self, FileId, FileKind, FileMetadata, Stat};

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum InputSource {
    Stdin,
    /// An inherited descriptor, and the path that named it, such as /dev/fd/3.
    Descriptor(i32, PathBuf),
    Path(PathBuf),
    /// The standard output of this program, which `--exec` starts.
    Program(PathBuf),
    /// A path that led to a regular file when the inputs were listed, and must still do so.
    File {
        path: PathBuf,
        /// How many of its last names a walk found. No link is followed among those.
        depth: usize,
        id: Option<FileId>,
    },
}

impl InputSource {
    pub(crate) fn new(argument: &Path) -> Self {
        match os::descriptor_for_path(argument) {
            Some(descriptor) => Self::Descriptor(descriptor, argument.into()),
            None if argument.as_os_str() == "-" => Self::Stdin,
            None => Self::Path(argument.into()),
        }
    }

    pub(crate) fn is_stdin(&self) -> bool {
        matches!(self, Self::Stdin | Self::Descriptor(0, _))
    }

    /// Whether reading this place uses up standard input, as reading a copy made by `3<&0` does.
    pub(crate) fn drains_stdin(&self) -> bool {
        let id = |source: &Self| source.stat().ok()?.id;
        self.is_stdin()
            || matches!(self, Self::Descriptor(..))
                && id(self).is_some_and(|own| Some(own) == id(&Self::Stdin))
    }

    pub(crate) fn argument(&self) -> &Path {
        match self {
            Self::Stdin => Path::new("-"),
            Self::Descriptor(_, path)
            | Self::Path(path)
            | Self::Program(path)
            | Self::File { path, .. } => path,
        }
    }

    pub(crate) fn name(&self) -> Name {
        if *self == Self::Stdin {
            Name::Description("standard input")
        } else {
            Name::of(self.argument())
        }
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        match self {
            Self::Stdin => os::inherited_descriptor(0),
            Self::Descriptor(descriptor, _) => os::inherited_descriptor(*descriptor),
            Self::Path(path) => File::open(path),
            // Only the file's kind matters, until the program starts with a pipe of its own.
            Self::Program(_) => os::pipe().map(|(reader, _)| reader),
            Self::File { path, depth, id } => open_regular(path, *depth, *id),
        }
    }

    /// Opens a walked file by its name in `directory`. Returns `None` unless it is the file that
    /// was listed, so that [`Self::open`] deals with every other case.
    pub(super) fn open_in(&self, directory: &LocalDirectory) -> Option<(File, Stat)> {
        let Self::File { path, id, .. } = self else { return None };
        let (_, name) = os::split_last_name(path)?;
        let (file, FileMetadata { stat, .. }) = directory.handle.open_file(name).ok()?;
        let is_as_listed = stat.kind == FileKind::Regular && stat.id == *id;
        // A file can be a mount point, and so be on another file system than its directory.
        (is_as_listed && stat.device() == directory.device).then_some((file, stat))
    }

    /// The path of a file that a walk has found.
    pub(crate) fn walked_path(&self) -> Option<&Path> {
        if let Self::File { path, depth: 1.., .. } = self { Some(path) } else { None }
    }

    pub(crate) fn location(&self) -> CanonicalPath {
        match self {
            Self::Stdin | Self::Descriptor(..) => {
                self.open().ok().as_ref().and_then(CanonicalPath::of_open).unwrap_or_default()
            }
            Self::File { path, depth: 1.., .. } => CanonicalPath::as_spelled(path),
            Self::Program(_) => CanonicalPath::default(),
            _ => CanonicalPath::following_links(self.argument()),
        }
    }

    /// Opens no path, since opening a FIFO waits for its writer.
    pub(crate) fn stat(&self) -> io::Result<Stat> {
        match self {
            Self::Path(path) | Self::File { path, .. } => os::stat(path),
            _ => os::stat_file(&self.open()?),
        }
    }
}

fn open_regular(path: &Path, depth: usize, listed: Option<FileId>) -> io::Result<File> {
    let replaced =
        || io::Error::other("it was replaced by a link or special file after it was listed");
    let open = |depth| match os::open_nonblocking(path, depth)? {
        Some(file) => Ok((os::stat_file(&file)?, file)),
        None => Err(replaced()),
    };
    // This stat is compared before the file is removed or replaced, so it must not come from a cache.
    os::refresh_stat(path)?;
    let (mut stat, mut file) = open(0)?;
    if stat.id != listed && depth > 0 {
        // An editor may have saved a new version, or a link may have led us out of the tree.
        (stat, file) = open(depth)?;
    }
    if stat.kind == FileKind::Regular { Ok(file) } else { Err(replaced()) }
}
