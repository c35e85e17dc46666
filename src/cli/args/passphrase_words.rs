//! Keeping out of messages the arguments that may be secrets.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::keys::SecretKey;
use crate::name::escape;

/// The words that may be passphrases, from someone who thought that `-p` takes one.
pub(super) fn words_after_passphrase_flags() -> Vec<OsString> {
    let is_flag = |arg: &str| match arg.strip_prefix('-') {
        Some(long) if long.starts_with('-') => ["-passphrase", "-new-passphrase"].contains(&long),
        letters => letters.is_some_and(|letters| letters.ends_with('p')),
    };
    let pairs = env::args_os().zip(env::args_os().skip(1));
    pairs.filter(|(flag, _)| flag.to_str().is_some_and(is_flag)).map(|(_, next)| next).collect()
}

/// An argument as a message may repeat it.
pub(super) fn shown(argument: &OsStr) -> String {
    let is_option = argument.as_encoded_bytes().starts_with(b"-");
    let may_be_passphrase = words_after_passphrase_flags().contains(&argument.into())
        && !is_option
        && !Path::new(argument).exists();
    let is_key = argument.to_str().is_some_and(|text| SecretKey::parse(text).is_ok());
    if is_key || may_be_passphrase { "[hidden]".into() } else { escape(argument) }
}
