//! Where an input or a secret is to be found.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::cli::os::{self, Stat};
use crate::cli::report::{Name, Problem};

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Place {
    Stdin,
    /// Such as /dev/fd/3.
    Descriptor(i32, PathBuf),
    Path(PathBuf),
}

impl Place {
    pub(crate) fn new(argument: &Path) -> Self {
        match os::descriptor_named(argument) {
            Some(descriptor) => Self::Descriptor(descriptor, argument.into()),
            None if argument.as_os_str() == "-" => Self::Stdin,
            None => Self::Path(argument.into()),
        }
    }

    pub(crate) fn is_stdin(&self) -> bool {
        matches!(self, Self::Stdin | Self::Descriptor(0, _))
    }

    /// Also a copy of its descriptor, as `3<&0` makes.
    pub(crate) fn drains_stdin(&self) -> bool {
        let id = |place: &Self| place.stat().ok()?.id;
        self.is_stdin()
            || matches!(self, Self::Descriptor(..))
                && id(self).is_some_and(|it| Some(it) == id(&Self::Stdin))
    }

    pub(crate) fn argument(&self) -> &Path {
        match self {
            Self::Stdin => Path::new("-"),
            Self::Descriptor(_, path) | Self::Path(path) => path,
        }
    }

    pub(crate) fn name(&self) -> Name {
        if *self == Self::Stdin { Name::fixed("standard input") } else { Name::of(self.argument()) }
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        match self {
            Self::Stdin => os::inherit(0),
            Self::Descriptor(descriptor, _) => os::inherit(*descriptor),
            Self::Path(path) => File::open(path),
        }
    }

    /// Whether this still names the file exactly as it was.
    pub(crate) fn check_unchanged(&self, was: Stat) -> Result<(), Problem> {
        let is_same = os::stat_link(self.argument()).is_ok_and(|now| now == was);
        if is_same { Ok(()) } else { Err(Problem::Changed) }
    }

    /// Opens no path, since opening a FIFO waits for its writer.
    pub(crate) fn stat(&self) -> io::Result<Stat> {
        match self {
            Self::Path(path) => os::stat(path),
            _ => os::stat_file(&self.open()?),
        }
    }
}
