//! What a walk leaves out.

use std::io::Read;
use std::path::{Component, Path};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, Glob};

use crate::folder::{Sink, WalkEvent};
use crate::os::{self, Directory, Kind};

pub(crate) const SUFFIX: &str = ".aegis";
/// These two are from the Cache Directory Tagging Specification.
pub(super) const CACHE_TAG: &str = "CACHEDIR.TAG";
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
/// One automaton for all patterns can need time and memory that grow with the square of their number.
const PATTERNS_IN_A_SET: usize = 64;

/// What a command reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InputKind {
    Plaintext,
    Ciphertext,
}

/// Readers take the suffix in any case, because FAT and some programs change the case of names.
pub(crate) fn has_suffix(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name[name.len().saturating_sub(SUFFIX.len())..].eq_ignore_ascii_case(SUFFIX.as_bytes())
}

/// Patterns as in a .gitignore file at the top of each directory that is walked.
#[derive(Clone, Default)]
pub(crate) struct Excludes {
    patterns: Vec<String>,
    sets: Vec<Gitignore>,
    leaves_out_caches: bool,
}

impl Excludes {
    pub(crate) fn new(
        patterns: Vec<String>,
        leaves_out_caches: bool,
    ) -> Result<Self, ignore::Error> {
        let mut sets = Vec::new();
        for some in patterns.chunks(PATTERNS_IN_A_SET) {
            let mut builder = GitignoreBuilder::new(".");
            for pattern in some {
                builder.add_line(None, pattern)?;
            }
            sets.push(builder.build()?);
        }
        Ok(Self { patterns, sets, leaves_out_caches })
    }

    pub(crate) fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// The last pattern that matches decides.
    fn last_match(&self, path: &Path, is_directory: bool) -> Match<&Glob> {
        let mut matches = self.sets.iter().rev().map(|set| set.matched(path, is_directory));
        matches.find(|found| !found.is_none()).unwrap_or(Match::None)
    }

    /// `path` starts below the top. An encrypted file goes by its plaintext's name first, so that
    /// one pattern serves in both directions.
    pub(crate) fn matches(&self, path: &Path, is_directory: bool, kind: InputKind) -> bool {
        if self.has_patterns() && kind == InputKind::Ciphertext && !is_directory && has_suffix(path)
        {
            let by_plaintext = self.last_match(&path.with_extension(""), false);
            if !by_plaintext.is_none() {
                return by_plaintext.is_ignore();
            }
        }
        self.last_match(path, is_directory).is_ignore()
    }

    /// Whether the patterns would have a walk pass over `path`, or over a directory on the way to it.
    /// The directory `known_good` and those above it are not tried again.
    pub(crate) fn matches_on_the_way(
        &self,
        path: &Path,
        is_directory: bool,
        kind: InputKind,
        known_good: &Path,
    ) -> bool {
        let shared = path.iter().zip(known_good).take_while(|(one, other)| one == other).count();
        let mut above = path.ancestors().take(path.iter().count() - shared).skip(1);
        !path.as_os_str().is_empty() && self.matches(path, is_directory, kind)
            || above.any(|directory| self.matches(directory, true, kind))
    }

    /// Whether all in `directory` but its tag is left out.
    pub(crate) fn is_cache(&self, directory: &Directory, kind: InputKind) -> bool {
        if !self.leaves_out_caches {
            return false;
        }
        // An encrypted tag cannot be read yet, so it goes by its name.
        if kind == InputKind::Ciphertext
            && directory.look([CACHE_TAG, SUFFIX].concat().as_ref()).is_ok()
        {
            return true;
        }
        let is_regular =
            directory.look(CACHE_TAG.as_ref()).is_ok_and(|tag| tag.stat.kind == Kind::Regular);
        let mut start = [0; CACHE_SIGNATURE.len()];
        is_regular
            && directory
                .open_file(CACHE_TAG.as_ref())
                .is_ok_and(|(mut tag, _)| tag.read_exact(&mut start).is_ok())
            && start == CACHE_SIGNATURE
    }

    /// Whether `path`, which starts below `root`, is in a cache that is left out.
    pub(crate) fn is_in_cache(&self, root: &Path, path: &Path) -> bool {
        let is_cache = |above: &Path| {
            let directory = Directory::open_path(&root.join(above));
            directory.is_ok_and(|directory| self.is_cache(&directory, InputKind::Plaintext))
        };
        self.leaves_out_caches && path.ancestors().skip(1).any(is_cache)
    }

    /// Reports the patterns that can match nothing, because they start with the name or path of one
    /// of `roots` and not below it.
    pub(crate) fn report_misdirected(&self, roots: &[&Path], sink: &dyn Sink) {
        for pattern in self.patterns.iter().filter(|pattern| !pattern.starts_with('#')) {
            let (sign, glob) =
                pattern.strip_prefix('!').map_or(("", &**pattern), |rest| ("!", rest));
            // A pattern with no slash before its end matches at any depth.
            if !glob.trim_end_matches('/').contains('/') {
                continue;
            }
            let meant = roots.iter().find_map(|root| Some((*root, below(root, glob.as_ref())?)));
            let Some((root, rest)) = meant else { continue };
            let first = Path::new(glob).components().find(|name| *name != Component::RootDir);
            let can_match = matches!(first, Some(Component::Normal(name))
                if roots.iter().any(|root| os::kind_at(&root.join(name)).is_some()));
            if !can_match {
                let slash = if glob.ends_with('/') { "/" } else { "" };
                let meant = &format!("{sign}/{}{slash}", rest.display());
                sink.on_walk(root, WalkEvent::Misdirected { pattern, meant });
            }
        }
    }
}

/// What follows in `glob`, if that starts with `root` as someone might spell it.
fn below<'a>(root: &Path, glob: &'a Path) -> Option<&'a Path> {
    let absolute = std::path::absolute(root).unwrap_or_default();
    let plain = root.strip_prefix(".").unwrap_or(root);
    let name = Path::new(absolute.file_name().unwrap_or_default());
    let mut starts = vec![absolute.clone(), root.into()];
    for spelling in [absolute.strip_prefix("/").unwrap_or(plain), plain, name] {
        if !spelling.as_os_str().is_empty() {
            starts.extend(["", "/", "."].map(|start| Path::new(start).join(spelling)));
        }
    }
    starts.push(".".into());
    starts
        .iter()
        .find_map(|start| glob.strip_prefix(start).ok())
        .filter(|rest| !rest.as_os_str().is_empty())
}
