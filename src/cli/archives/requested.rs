//! The paths inside an archive that the user has asked for.

use std::ffi::OsString;

use crate::archive::Selection;
use crate::name::unescape;

struct RequestedPath<'a> {
    typed: &'a [u8],
    /// The name that the path stands for, if it was pasted from `list` with escapes in it.
    unescaped: Option<Vec<u8>>,
}

pub(crate) struct RequestedPaths<'a>(Vec<RequestedPath<'a>>);

impl<'a> RequestedPaths<'a> {
    pub(crate) fn new(arguments: &'a [OsString]) -> Self {
        let mut paths = Vec::new();
        for argument in arguments {
            let unescaped = argument.to_str().and_then(unescape);
            paths.push(RequestedPath { typed: argument.as_encoded_bytes(), unescaped });
        }
        Self(paths)
    }

    pub(crate) fn spellings(&self) -> Vec<&[u8]> {
        let mut spellings = Vec::new();
        for path in &self.0 {
            spellings.push(path.typed);
            spellings.extend(path.unescaped.as_deref());
        }
        spellings
    }

    /// The paths that `selection` has not come across, in any spelling.
    pub(crate) fn not_found(&self, selection: &Selection<'_>) -> Vec<&[u8]> {
        let mut not_found = Vec::new();
        for RequestedPath { typed, unescaped } in &self.0 {
            if !selection.was_found(typed)
                && !unescaped.as_ref().is_some_and(|path| selection.was_found(path))
            {
                not_found.push(*typed);
            }
        }
        not_found
    }
}
