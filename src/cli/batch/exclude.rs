//! `--exclude`.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::listing::{InputKind, has_suffix};
use crate::cli::report::{Failure, Result};

/// Patterns as in a .gitignore file at the top of each directory that is walked.
pub(crate) struct Patterns(Gitignore);

impl Default for Patterns {
    fn default() -> Self {
        Self(Gitignore::empty())
    }
}

impl Patterns {
    pub(crate) fn new(patterns: &[String]) -> Result<Self> {
        let mut builder = GitignoreBuilder::new(".");
        let added = patterns.iter().try_for_each(|it| builder.add_line(None, it).map(drop));
        added.and_then(|()| builder.build()).map(Self).map_err(|it| Failure::Pattern(it.into()))
    }

    /// `path` starts below the top. An encrypted file goes by its plaintext's name first, so that
    /// one pattern serves in both directions.
    pub(crate) fn exclude(&self, path: &Path, is_directory: bool, kind: InputKind) -> bool {
        let is_encrypted = !self.0.is_empty()
            && kind == InputKind::Ciphertext
            && !is_directory
            && has_suffix(path);
        let by_plaintext = is_encrypted.then(|| self.0.matched(path.with_extension(""), false));
        by_plaintext
            .filter(|it| !it.is_none())
            .unwrap_or_else(|| self.0.matched(path, is_directory))
            .is_ignore()
    }

    /// Whether a walk would pass over `path`, or over a directory on the way to it.
    pub(crate) fn exclude_on_the_way(
        &self,
        path: &Path,
        is_directory: bool,
        kind: InputKind,
    ) -> bool {
        let mut steps = path.ancestors().filter(|it| !it.as_os_str().is_empty());
        steps.any(|step| self.exclude(step, is_directory || step != path, kind))
    }
}
