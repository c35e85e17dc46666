//! Public keys, from arguments and from files.

use std::path::{Path, PathBuf};

use super::sources::Sources;
use crate::cli::report::{About, Failure, Name, Result};
use crate::error::Error;
use crate::keys::plugin::PluginKey;
use crate::keys::{PublicKey, parse_key_list, parse_pasted};

/// A public key that files can be written for.
pub(super) enum Addressee {
    BuiltIn(PublicKey),
    Plugin(PluginKey),
}

impl Addressee {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        match PluginKey::recipient(text) {
            Some(plugin) => plugin.map(Self::Plugin),
            None => PublicKey::parse(text).map(Self::BuiltIn),
        }
    }

    pub(super) fn from_argument(text: &str) -> Result<Self> {
        let parsed = parse_pasted(text, Self::parse).map_err(|error| match error {
            _ if Path::new(text).is_dir() => Failure::RecipientIsDirectory,
            _ if Path::new(text).exists() => Failure::RecipientIsFile,
            error => Failure::Argument(error),
        });
        parsed.about(&Name::Words("recipient"))
    }
}

/// Reads files such as `authorized_keys`, with a warning for each key that cannot serve.
pub(super) fn read_lists<K>(
    paths: &[PathBuf],
    parse: fn(&str) -> Result<K, Error>,
    sources: &mut Sources<'_>,
) -> Result<Vec<K>> {
    let mut all = Vec::new();
    for path in paths {
        let (name, bytes) = sources.read(path)?;
        let (keys, unsuited) = parse_key_list(&bytes, parse).about(&name)?;
        for error in unsuited {
            sources.context.console.warn(&name, format_args!("skipped {error}"));
        }
        all.extend(keys);
    }
    Ok(all)
}
