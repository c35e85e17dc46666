//! The rules by which a walk leaves files out.

use std::env;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, Glob};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::pattern::{Anchor, Pattern, PatternWarning};
use super::source_names::SourceNames;
use crate::archive::components;
use crate::disk::parent_of;
use crate::mutex::lock;
use crate::os::{self, Directory, FileKind};

pub(crate) const SUFFIX: &str = ".aegis";
/// These two are from the Cache Directory Tagging Specification.
pub(super) const CACHE_TAG: &str = "CACHEDIR.TAG";
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
/// One automaton for all patterns can need time and memory that grow with the square of their number.
const PATTERNS_IN_A_SET: usize = 64;

/// The kind of file that a command reads.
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
    patterns: Arc<[Pattern]>,
    /// The compiled patterns. Patterns that start at the root directory are added only by
    /// [`Self::for_source`] and [`Self::for_archive`].
    sets: Arc<[Gitignore]>,
    leaves_out_caches: bool,
    /// Whether an encrypted file goes only by its plaintext's name.
    ignores_suffix: bool,
    /// The lines that may not mean what their writer thinks.
    pub warnings: Vec<(String, PatternWarning)>,
}

fn compile<'p>(
    patterns: impl Iterator<Item = &'p Pattern>,
) -> Result<Arc<[Gitignore]>, ignore::Error> {
    let lines: Vec<String> = patterns.map(|pattern| pattern.translate().0).collect();
    let mut sets = Vec::new();
    for chunk in lines.chunks(PATTERNS_IN_A_SET) {
        let mut builder = GitignoreBuilder::new(".");
        for line in chunk {
            builder.add_line(None, line)?;
        }
        sets.push(builder.build()?);
    }
    Ok(sets.into())
}

impl Excludes {
    pub(crate) fn new(lines: &[String], leaves_out_caches: bool) -> Result<Self, ignore::Error> {
        let mut homes: Vec<PathBuf> = Vec::from_iter(env::home_dir());
        homes.extend(homes.first().and_then(|home| os::real_path(home).ok()));
        homes.dedup();
        let mut patterns = Vec::new();
        let mut warnings = Vec::new();
        for line in lines {
            let Some(pattern) = Pattern::parse(line) else { continue };
            warnings.extend(pattern.translate().1.map(|warning| (line.clone(), warning)));
            patterns.push(pattern.clone());
            let Some(rest) = pattern.below_home() else { continue };
            for home in &homes {
                patterns.push(pattern.placed_in(home, rest));
            }
            // The pattern may reach a source through a link, such as ~/Documents.
            if let Some((directory, last)) = rest.trim_end_matches('/').rsplit_once('/')
                && let Some(spelled) = homes.first().map(|home| home.join(directory))
                && let Ok(real) = os::real_path(&spelled)
                && real != spelled
            {
                patterns.push(pattern.placed_in(&real, &rest[rest.rfind(last).unwrap_or(0)..]));
            }
        }
        let sets =
            compile(patterns.iter().filter(|pattern| pattern.anchor != Anchor::FileSystemRoot))?;
        Ok(Self {
            patterns: patterns.into(),
            sets,
            leaves_out_caches,
            ignores_suffix: false,
            warnings,
        })
    }

    /// Returns the excludes for a walk of `source`. A pattern that starts with the source's name or
    /// path is also added with that prefix removed.
    pub(crate) fn for_source(&self, source: &Path) -> Self {
        if self.patterns.iter().all(|pattern| pattern.anchor == Anchor::None) {
            return self.clone();
        }
        let names = SourceNames::of(source);
        let stripped: Vec<Option<Pattern>> =
            self.patterns.iter().map(|pattern| names.strip_from(pattern)).collect();
        if stripped.iter().all(Option::is_none) {
            return self.clone();
        }
        let mut patterns: Vec<&Pattern> = Vec::new();
        for (pattern, stripped) in self.patterns.iter().zip(&stripped) {
            patterns
                .extend(Some(pattern).filter(|pattern| pattern.anchor != Anchor::FileSystemRoot));
            patterns.extend(stripped);
        }
        self.with_compiled(patterns.into_iter())
    }

    /// Whether the patterns would leave `source` out, if the directory that holds it were walked.
    pub(crate) fn matches_source(&self, source: &Path) -> bool {
        let Some(name) = source.file_name() else { return false };
        let in_parent = self.for_source(parent_of(source));
        in_parent.matches(name.as_ref(), os::is_directory(source), InputKind::Plaintext)
    }

    /// The files that a pattern starting with the source's name would leave out, if the source had
    /// no subfolder of that name. Only patterns without wildcards are followed up.
    pub(crate) fn kept_by_same_named_subfolder(&self, source: &Path) -> Vec<PathBuf> {
        let mut spared = Vec::new();
        let Some(name) = source.file_name().and_then(|name| name.to_str()) else { return spared };
        if os::kind_at(&source.join(name)).is_none() {
            return spared;
        }
        let in_source = self.for_source(source);
        for pattern in self.patterns.iter().filter(|pattern| pattern.anchor == Anchor::Relative) {
            if let Some((first, rest)) = pattern.glob.split_once('/')
                && first == name
                && !pattern.is_negated
                && os::kind_at(&source.join(&pattern.glob)).is_none()
                && let Some(kind) = os::kind_at(&source.join(rest))
                && !in_source.matches(
                    rest.as_ref(),
                    kind == FileKind::Directory,
                    InputKind::Plaintext,
                )
            {
                spared.push(source.join(rest));
            }
        }
        spared
    }

    /// An archive's names lack their leading slash, so its top stands for the root directory too.
    pub(crate) fn for_archive(&self) -> Self {
        self.with_compiled(self.patterns.iter())
    }

    /// Matches encrypted files only by their plaintext names. A mirror's source was walked with
    /// these patterns, so a pattern such as `*.aegis` meant files in the source, and not the
    /// mirror's own.
    pub(crate) fn by_plaintext_only(&self) -> Self {
        Self { ignores_suffix: true, ..self.clone() }
    }

    fn with_compiled<'p>(&self, patterns: impl Iterator<Item = &'p Pattern>) -> Self {
        let sets =
            compile(patterns).expect("only plain names were added to sound patterns, or taken off");
        Self { sets, ..self.clone() }
    }

    pub(crate) fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// The last pattern that matches decides. The patterns have their accents composed, so a name
    /// is tried in that form first.
    fn last_match(&self, path: &Path, is_directory: bool) -> Match<&Glob> {
        let last_match = |path: &Path| {
            let mut matches = self.sets.iter().rev().map(|set| set.matched(path, is_directory));
            matches.find(|found| !found.is_none()).unwrap_or(Match::None)
        };
        if !self.has_patterns() {
            return Match::None;
        }
        match path.to_str().filter(|text| !text.is_ascii() && !is_nfc(text)) {
            Some(text) => last_match(text.nfc().collect::<String>().as_ref()).or(last_match(path)),
            None => last_match(path),
        }
    }

    /// Whether `path`, which is relative to the top of the walk, is excluded. An encrypted file is
    /// matched by its plaintext's name first, so that one pattern serves for both encrypting and
    /// decrypting.
    pub(crate) fn matches(&self, path: &Path, is_directory: bool, kind: InputKind) -> bool {
        if self.has_patterns() && kind == InputKind::Ciphertext && !is_directory && has_suffix(path)
        {
            let by_plaintext = self.last_match(&path.with_extension(""), false);
            if !by_plaintext.is_none() || self.ignores_suffix {
                return by_plaintext.is_ignore();
            }
        }
        self.last_match(path, is_directory).is_ignore()
    }

    /// Whether the patterns would have a walk pass over `path`, or over a directory on the way to it.
    /// The directory `known_good` and those above it are not tried again.
    pub(crate) fn matches_path_or_ancestor(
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

    /// Returns a function that says whether a stored path, which may be a directory, is left out.
    pub(crate) fn archive_filter(&self) -> impl Fn(&[u8], bool) -> bool + Sync {
        // Entries come directory by directory, so the directories above one need trying only once.
        let last_included = Mutex::new(PathBuf::new());
        move |stored, is_directory| {
            let names =
                components(stored).map(|name| os::file_name(name).unwrap_or(OsStr::new("?")));
            let path: PathBuf = names.collect();
            let mut included = lock(&last_included);
            let is_excluded =
                self.matches_path_or_ancestor(&path, is_directory, InputKind::Plaintext, &included);
            if !is_excluded {
                *included = path.parent().unwrap_or(Path::new("")).into();
            }
            is_excluded
        }
    }

    /// Whether `directory` is a cache, of which everything but the tag file is left out.
    pub(crate) fn is_cache(&self, directory: &Directory, kind: InputKind) -> bool {
        if !self.leaves_out_caches {
            return false;
        }
        // An encrypted tag cannot be read yet, so it goes by its name.
        if kind == InputKind::Ciphertext
            && directory.metadata([CACHE_TAG, SUFFIX].concat().as_ref()).is_ok()
        {
            return true;
        }
        let is_regular = directory
            .metadata(CACHE_TAG.as_ref())
            .is_ok_and(|tag| tag.stat.kind == FileKind::Regular);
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
}
