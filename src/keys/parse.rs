//! Parsing the text of a key of any type. No error repeats the text that caused it.

use super::key::{PublicKey, SecretKey, foreign_format_error};
use super::{SLOT_TYPES, ssh};
use crate::error::{Error, KeyError, Result};

impl SecretKey {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        parse_secret(text).unwrap_or_else(|| Err(wrong_kind_error(text, KeyError::NotSecret)))
    }
}

impl PublicKey {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        parse_public(text).unwrap_or_else(|| Err(wrong_kind_error(text, KeyError::NotPublic)))
    }
}

fn parse_secret(text: &str) -> Option<Result<SecretKey>> {
    let by_ssh = ssh::SshPrivateKey::parse(text).map(|key| key?.secret_key());
    by_ssh.or_else(|| SLOT_TYPES.iter().find_map(|slot_type| (slot_type.parse_secret)(text)))
}

fn parse_public(text: &str) -> Option<Result<PublicKey>> {
    let by_ssh = ssh::parse_recipient(text);
    by_ssh.or_else(|| SLOT_TYPES.iter().find_map(|slot_type| (slot_type.parse_public)(text)))
}

/// Returns the error for `text` that is not the kind of key that was wanted. The error names the
/// kind that `text` is, if that is known.
fn wrong_kind_error(text: &str, otherwise: KeyError) -> Error {
    if parse_secret(text).is_some() {
        KeyError::IsSecret.into()
    } else if parse_public(text).is_some() {
        KeyError::IsPublic.into()
    } else {
        foreign_format_error(text).unwrap_or(otherwise.into())
    }
}
