//! One input of a batch, and the description that the inputs are found from.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use crate::disk::{DirectoryNames, FileSet, InputSource};
use crate::folder::walk::Excludes;
use crate::os::Stat;

/// Describes which files a batch is to read.
pub(crate) struct InputSpec {
    pub sources: Vec<InputSource>,
    /// Whether a directory stands for the files in it.
    pub is_recursive: bool,
    pub excludes: Excludes,
    /// The files of the secrets in use, which no walk takes and no output replaces.
    pub secret_files: FileSet,
    /// The arguments that no message may repeat, unless they name a file.
    pub possible_passphrases: Vec<OsString>,
    /// An input that was probably meant as the output, if it does not exist.
    pub possible_output: Option<PathBuf>,
}

impl InputSpec {
    pub(super) fn are_several(&self) -> bool {
        self.sources.len() > 1 || self.is_recursive
    }
}

/// An input, as it was when it was listed.
pub(crate) struct InputFile {
    pub source: InputSource,
    pub stat: Stat,
    pub directory: Arc<InputDirectory>,
}

impl InputFile {
    /// Whether the input can be opened again, and is then read from its start.
    pub(crate) fn is_regular_file(&self) -> bool {
        matches!(self.source, InputSource::File { .. })
    }
}

/// The directory that an input is in.
pub(crate) struct InputDirectory {
    /// The directory's path in the tree of outputs.
    pub(super) relative: PathBuf,
    /// The latest change time, if any, that may show a rename of this directory or of one above it.
    pub renamed_at: Option<(i64, i64)>,
    /// The names in the directory that the outputs of these inputs go to.
    pub(super) output_names: OnceLock<DirectoryNames>,
}

impl InputDirectory {
    pub(super) fn top(relative: &Path) -> Self {
        Self { relative: relative.into(), renamed_at: None, output_names: OnceLock::new() }
    }

    pub(super) fn child(&self, name: &Path, stat: &Stat) -> Self {
        // Adding or removing a file sets both of a directory's times, and a rename sets only one.
        let changed: Option<SystemTime> = stat.change_time();
        let own_rename = (changed != stat.modified).then_some(stat.changed);
        Self {
            relative: self.relative.join(name),
            renamed_at: self.renamed_at.max(own_rename),
            output_names: OnceLock::new(),
        }
    }
}
