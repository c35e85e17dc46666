//! Files of keys.

use super::text;
use crate::error::{Error, Result};

/// Reads one key from each line with `parse`.
pub(crate) fn parse_key_file<K>(bytes: &[u8], parse: fn(&str) -> Result<K>) -> Result<Vec<K>> {
    let text = text::decode(bytes).ok_or(Error::KeyFileNotText)?;
    let mut keys = Vec::new();
    // A lone CR ends a line too, or a comment would swallow the keys after it.
    for (index, line) in text.lines().flat_map(|line| line.split('\r')).enumerate() {
        // Files that were joined may have a byte order mark on any line.
        let line = line.trim_start_matches('\u{feff}');
        let key = line.split_once('#').map_or(line, |(key, _comment)| key).trim();
        if !key.is_empty() {
            keys.push(parse(key).map_err(|error| Error::KeyFileLine(index + 1, error.into()))?);
        }
    }
    if keys.is_empty() { Err(Error::KeyFileEmpty) } else { Ok(keys) }
}
