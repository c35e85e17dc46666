//! Public keys, from arguments and from files.

use std::path::{Path, PathBuf};

use super::secret_reader::SecretReader;
use crate::cli::plugin;
use crate::error::Error;
use crate::failure::{About, Result, UsageError};
use crate::key_list::{parse_key_list, parse_pasted};
use crate::keys::plugin::PluginKey;
use crate::keys::{KeyId, PublicKey, decode_keys};
use crate::name::Name;

/// A public key that files can be written for.
pub(super) enum ParsedRecipient {
    BuiltIn(PublicKey),
    Plugin(PluginKey),
}

impl ParsedRecipient {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        match PluginKey::recipient(text) {
            Some(key) => key.and_then(|key| plugin::check(&key).map(|()| Self::Plugin(key))),
            None => PublicKey::parse(text).map(Self::BuiltIn),
        }
    }

    pub(super) fn from_argument(text: &str) -> Result<Self> {
        let parsed = parse_pasted(text, Self::parse).map_err(|error| match error {
            _ if Path::new(text).is_dir() => UsageError::RecipientIsDirectory,
            _ if Path::new(text).exists() => UsageError::RecipientIsFile,
            error => UsageError::Argument(error),
        });
        parsed.about(&Name::Description("recipient"))
    }
}

/// Reads files such as `authorized_keys`, with a warning for each key that cannot serve.
pub(super) fn read_lists<K>(
    paths: &[PathBuf],
    parse: fn(&str) -> Result<K, Error>,
    secret_reader: &mut SecretReader<'_>,
) -> Result<Vec<K>> {
    let mut all = Vec::new();
    for path in paths {
        let (name, bytes) = secret_reader.read(path)?;
        all.extend(parse_list(&name, &bytes, parse, secret_reader)?);
    }
    Ok(all)
}

fn parse_list<K>(
    name: &Name,
    bytes: &[u8],
    parse: fn(&str) -> Result<K, Error>,
    secret_reader: &SecretReader<'_>,
) -> Result<Vec<K>> {
    let (keys, unsuited) = parse_key_list(bytes, parse).about(name)?;
    for error in unsuited {
        secret_reader.context.console.warn(name, format_args!("skipped {error}"));
    }
    Ok(keys)
}

/// A public key from a recipients file, with the comment that names it.
pub(crate) struct NamedKey {
    pub id: KeyId,
    pub text: String,
    /// The comment after the key, or else the one on the line before.
    pub comment: Option<String>,
}

/// Returns each key once, in the order of the files.
pub(crate) fn read_named(
    paths: &[PathBuf],
    secret_reader: &mut SecretReader<'_>,
) -> Result<Vec<NamedKey>> {
    let mut named: Vec<NamedKey> = Vec::new();
    for path in paths {
        let (name, bytes) = secret_reader.read(path)?;
        parse_list(&name, &bytes, ParsedRecipient::parse, secret_reader)?;
        let text = decode_keys(&bytes).unwrap_or_default();
        let mut heading = None;
        for line in text.lines().flat_map(|line| line.split('\r')) {
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.starts_with('#') {
                heading = Some(line.trim_start_matches('#').trim());
            } else if let Some(key) = NamedKey::parse(line, heading.take())
                && named.iter().all(|known| known.id != key.id)
            {
                named.push(key);
            }
        }
    }
    Ok(named)
}

impl NamedKey {
    fn parse(line: &str, heading: Option<&str>) -> Option<Self> {
        // An SSH key's line may hold a `#` of its own, so the whole line is tried first.
        let (key, remark) = match ParsedRecipient::parse(line) {
            Ok(key) => (key, ""),
            Err(_) => {
                let (key, remark) = line.split_once('#')?;
                (ParsedRecipient::parse(key.trim()).ok()?, remark.trim())
            }
        };
        let (id, text) = match key {
            ParsedRecipient::BuiltIn(key) => (key.recipient.key_id()?, key.to_string()),
            ParsedRecipient::Plugin(key) => (key.key_id(), key.text.to_string()),
        };
        let comments = [text.splitn(3, ' ').nth(2), Some(remark), heading];
        let comment =
            comments.into_iter().flatten().find(|comment| !comment.is_empty()).map(String::from);
        Some(Self { id, text, comment })
    }
}
