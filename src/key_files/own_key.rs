//! Keeping a secret key from being encrypted to its own public key, with no other copy left.

use std::sync::Arc;

use zeroize::Zeroizing;

use super::paper;
use crate::disk::{Input, InputSource, NoObserver};
use crate::error::{Error, ForeignFormat};
use crate::failure::{Failure, PlanError, Result, SecretError};
use crate::file;
use crate::format::{MAGIC, Strictness};
use crate::keys::plugin::{PLUGIN, PluginKey};
use crate::keys::{
    MAX_TEXT_LEN, Recipient, Recipients, SecretKey, SshPrivateKey, decode_keys, decode_text,
    private_blocks,
};
use crate::source::Sequential;

/// A key file is smaller than this.
pub(crate) const MAX_KEY_FILE_LEN: u64 = 32 << 10;

/// Refuses contents of `len` bytes that are, or may be, the secret half of one of `recipients`.
/// `read` is called only if that is possible.
pub(crate) fn check_not_own_key(
    len: u64,
    recipients: &Recipients,
    read: impl FnOnce() -> Result<Zeroizing<Vec<u8>>, Error>,
) -> Result<()> {
    let is_public = |recipient: &Arc<dyn Recipient>| recipient.slot_type().is_public;
    if len > MAX_TEXT_LEN as u64 || !recipients.as_slice().iter().any(is_public) {
        return Ok(());
    }
    let contents = read()?;
    let text = decode_keys(&contents).unwrap_or_default();
    // Only a plugin could say whether one of its identities is the recipient's.
    let has_plugin = recipients.as_slice().iter().any(|recipient| recipient.slot_type() == &PLUGIN);
    let is_identity = |word| PluginKey::identity(word).is_some_and(|key| key.is_ok());
    if own_keys_in(&text, recipients).iter().any(is_public) {
        Err(Failure::general(
            "holds the secret key that its output would need, and would be locked inside itself",
        )
        .with_hint("keep the key apart from the files that it opens"))
    } else if is_protected(&contents) || has_plugin && text.split_whitespace().any(is_identity) {
        Err(SecretError::PerhapsOwnKey.into())
    } else {
        Ok(())
    }
}

/// Refuses to remove or replace `source` if it holds the secret key of one of `recipients`.
///
/// A key that came through a variable or a pipe has no file that could be guarded by its name.
pub(crate) fn check_holds_no_key(
    source: &InputSource,
    len: u64,
    recipients: &Recipients,
) -> Result<()> {
    if len <= MAX_KEY_FILE_LEN
        && let Ok(input) = Input::open(source, &NoObserver)
        && let Ok(contents) = input.read_whole()
        && decode_keys(&contents).is_some_and(|text| !own_keys_in(&text, recipients).is_empty())
    {
        return Err(Failure::new(&source.name(), PlanError::HoldsSecret));
    }
    Ok(())
}

/// The recipients whose secret key appears in `text`.
fn own_keys_in(text: &str, recipients: &Recipients) -> Vec<Arc<dyn Recipient>> {
    // The key may stand among other text, as in a note or a script.
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    let keys = words.filter(|word| word.len() >= 64).filter_map(|word| SecretKey::parse(word).ok());
    let blocks = private_blocks(text).into_iter();
    let ssh_keys = blocks
        .filter_map(|block| Some(SshPrivateKey::parse(block)?.ok()?.public_key().ok()?.recipient));
    keys.chain(paper::keys_in(text))
        .map(|key| key.0.recipient())
        .chain(ssh_keys)
        .filter(|recipient| recipients.contains(&**recipient))
        .collect()
}

/// Whether `contents` are encrypted with a passphrase or a symmetric key. Such a file may be a
/// protected key, and there is no way to tell without decrypting it.
fn is_protected(contents: &[u8]) -> bool {
    ForeignFormat::detect_age(contents) == Some(ForeignFormat::AgePassphrase)
        || may_be_encrypted(contents)
            && file::open(Sequential(contents), Strictness::ListDamage).is_ok_and(|locked| {
                locked.header.slot_types().flatten().any(|slot| !slot.is_public)
            })
}

/// Whether `contents` hold the secret key of one of `recipients`.
pub(crate) fn holds_key(contents: &[u8], recipients: &Recipients) -> bool {
    [&b"-SECRET-KEY-"[..], b" PRIVATE KEY-----"]
        .iter()
        .any(|mark| memchr::memmem::find(contents, mark).is_some())
        && decode_keys(contents).is_some_and(|text| !own_keys_in(&text, recipients).is_empty())
}

/// Whether `bytes` look like an encrypted file. Opening a file leaves copies of its start in
/// memory, so callers check this first, and never open a plain secret.
pub(crate) fn may_be_encrypted(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
        || decode_text(bytes).is_some_and(|text| {
            text.contains("-----BEGIN")
                && text.contains("AEGIS")
                && private_blocks(&text).is_empty()
        })
}
