//! Gathering the patterns of `--exclude` and `--exclude-from`.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::cli::messages::Console;
use crate::disk::InputSource;
use crate::failure::{About, DiskError, Failure, Result, UsageError};
use crate::folder::{Excludes, PatternWarning};
use crate::keys::MAX_TEXT_LEN;
use crate::name::Name;

/// The command line's patterns come last, so that they can overrule those of the files.
pub(super) fn excludes(
    arguments: &[String],
    files: &[PathBuf],
    caches: bool,
    console: &Console,
) -> Result<Excludes> {
    let mut patterns = Vec::new();
    for file in files {
        patterns.extend(read_patterns(file).about(&Name::of(file))?);
    }
    patterns.extend_from_slice(arguments);
    let excludes =
        Excludes::new(&patterns, caches).map_err(|error| UsageError::Pattern(error.into()))?;
    for (pattern, warning) in &excludes.warnings {
        let warning = match warning {
            PatternWarning::Braces => {
                "braces are plain characters, as in git, so write a pattern for each name"
            }
            PatternWarning::UnclosedBracket => {
                "its [ is never closed, so it is taken as a plain character"
            }
        };
        console.warn(&Name::of(pattern.as_ref()), warning);
    }
    Ok(excludes)
}

/// Warns where a pattern may have been meant to leave out something that it does not.
pub(super) fn warn_of_spared_files(excludes: &Excludes, sources: &[PathBuf], console: &Console) {
    if !excludes.has_patterns() {
        return;
    }
    for source in sources {
        // A shell's `*` makes a source of each entry, including those that were to be left out.
        if sources.len() > 1 && excludes.matches_source(source) {
            let warning = "a pattern matches it, but a source that is named is never left out\n\
                hint: name the folder that holds it";
            console.warn(&Name::of(source), warning);
        }
        for path in excludes.kept_by_same_named_subfolder(source) {
            let warning = "it is not left out, because its pattern is taken to mean the subfolder with the source's name\n\
                hint: start the pattern with / in place of the source's name";
            console.warn(&Name::of(&path), warning);
        }
    }
}

fn read_patterns(path: &Path) -> Result<Vec<String>> {
    let file = InputSource::new(path).open().map_err(DiskError::Open)?;
    let mut bytes = Vec::new();
    file.take(MAX_TEXT_LEN as u64 + 1).read_to_end(&mut bytes).map_err(DiskError::Open)?;
    if bytes.len() > MAX_TEXT_LEN {
        return Err(Failure::usage("too large for a file of patterns, which has at most 1 MiB"));
    }
    // A byte order mark overrides the encoding, so this reads UTF-16 too.
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    let mut patterns = Vec::new();
    for (index, line) in text.lines().flat_map(|line| line.split('\r')).enumerate() {
        // Files that were joined may have a byte order mark on any line.
        let line = line.trim_start_matches('\u{feff}');
        // A pattern with a character that cannot be read would match nothing, and so leak.
        if line.contains('\0') || !line.starts_with('#') && line.contains('\u{fffd}') {
            return Err(Failure::usage(format!(
                "line {}: a file of patterns must be UTF-8, or UTF-16 with a byte order mark",
                index + 1
            ))
            .with_hint("save it as UTF-8"));
        }
        patterns.push(line.into());
    }
    Ok(patterns)
}
