//! Where the mirror of each source lies.

use std::path::PathBuf;

use crate::failure::{Result, UsageError};
use crate::folder::SourceRoot;
use crate::os;

/// The mirror of each root. A lone directory may be the top of the outputs, and hold them all.
pub(crate) fn mirrors_of(roots: &[SourceRoot], given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if let [top] = given {
        let inside = |root: &SourceRoot| {
            let absolute = root.absolute().ok()?;
            let name = absolute.file_name().filter(|name| top.file_name() != Some(name))?;
            Some(top.join(name)).filter(|mirror| {
                os::is_directory(mirror) && os::kind_at(&root.given.join(name)).is_none()
            })
        };
        if let Some(mirrors) = roots.iter().map(inside).collect() {
            return Ok(mirrors);
        }
    }
    if given.len() != roots.len() {
        return Err(UsageError::Needs("--recursive", "one --against for each mirror").into());
    }
    Ok(given.into())
}
