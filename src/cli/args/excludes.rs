//! Gathering the patterns of `--exclude` and `--exclude-from`.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::disk::Place;
use crate::failure::{About, DiskFault, Failure, Result, UsageFault};
use crate::folder::Excludes;
use crate::keys::{MAX_TEXT_LEN, decode_text};
use crate::name::Name;

/// The command line's patterns come last, so that they can overrule those of the files.
pub(super) fn excludes(given: &[String], files: &[PathBuf], caches: bool) -> Result<Excludes> {
    let mut patterns = Vec::new();
    for file in files {
        patterns.extend(read_patterns(file).about(&Name::of(file))?);
    }
    patterns.extend_from_slice(given);
    Excludes::new(patterns, caches)
        .map_err(|error| Failure::Usage(UsageFault::Pattern(error.into())))
}

fn read_patterns(path: &Path) -> Result<Vec<String>> {
    let (file, mut bytes) = (Place::new(path).open().map_err(DiskFault::Open)?, Vec::new());
    file.take(MAX_TEXT_LEN as u64 + 1).read_to_end(&mut bytes).map_err(DiskFault::Open)?;
    if bytes.len() > MAX_TEXT_LEN {
        return Err(UsageFault::PatternsTooLarge.into());
    }
    let text = decode_text(&bytes).ok_or(UsageFault::PatternsNotText)?;
    Ok(text.split(['\r', '\n']).filter(|line| !line.is_empty()).map(String::from).collect())
}
