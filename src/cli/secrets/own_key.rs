//! Keeping a secret key from being encrypted to its own public key, with no other copy left.

use std::sync::Arc;

use zeroize::Zeroizing;

use super::key_file::may_be_encrypted;
use crate::error::{Error, Lookalike};
use crate::failure::{Failure, Result, SecretFault};
use crate::file;
use crate::format::Strictness;
use crate::keys::plugin::{PLUGIN, PluginKey};
use crate::keys::{
    MAX_TEXT_LEN, Recipient, Recipients, SecretKey, SshPrivate, decode_keys, private_blocks,
};
use crate::source::Sequential;

/// Refuses contents of `len` bytes that are, or may be, the secret half of one of `recipients`.
/// `read` is called only if that is possible.
pub(crate) fn check_not_own_key(
    len: u64,
    recipients: &Recipients,
    read: impl FnOnce() -> Result<Zeroizing<Vec<u8>>, Error>,
) -> Result<()> {
    if len > MAX_TEXT_LEN as u64 || !recipients.as_slice().iter().any(|it| it.slot_type().is_public)
    {
        return Ok(());
    }
    let contents = read()?;
    let text = decode_keys(&contents).unwrap_or_default();
    // Only a plugin could say whether one of its identities is the recipient's.
    let has_plugin = recipients.as_slice().iter().any(|it| it.slot_type() == &PLUGIN);
    let is_identity = |word| PluginKey::identity(word).is_some_and(|it| it.is_ok());
    if own_keys_in(&text, recipients).iter().any(|it| it.slot_type().is_public) {
        Err(Failure::Secret(SecretFault::OwnKey))
    } else if is_protected(&contents) || has_plugin && text.split_whitespace().any(is_identity) {
        Err(Failure::Secret(SecretFault::PerhapsOwnKey))
    } else {
        Ok(())
    }
}

/// Those of `recipients` whose secret key `text` holds.
pub(crate) fn own_keys_in(text: &str, recipients: &Recipients) -> Vec<Arc<dyn Recipient>> {
    // The key may stand among other text, as in a note or a script.
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '-');
    let keys = words.filter(|it| it.len() > 64).filter_map(|it| SecretKey::parse(it).ok());
    let blocks = private_blocks(text).into_iter();
    let ssh_keys =
        blocks.filter_map(|it| Some(SshPrivate::parse(it)?.ok()?.public_key().ok()?.recipient));
    keys.map(|key| key.0.recipient())
        .chain(ssh_keys)
        .filter(|it| recipients.contains(&**it))
        .collect()
}

/// A key under a passphrase or a symmetric key cannot be told from any other small file under one.
fn is_protected(contents: &[u8]) -> bool {
    Lookalike::of_age(contents) == Some(Lookalike::AgePassphrase)
        || may_be_encrypted(contents)
            && file::open(Sequential(contents), Strictness::Survey)
                .is_ok_and(|locked| locked.header.slot_types().flatten().any(|it| !it.is_public))
}
