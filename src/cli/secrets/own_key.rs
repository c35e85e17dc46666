//! Keeping a secret key from being encrypted to its own public key, with no other copy left.

use zeroize::Zeroizing;

use crate::cli::report::Problem;
use crate::fault::Fault;
use crate::format::Strictness;
use crate::keys::{MAX_TEXT_LEN, Recipient, Recipients, SecretKey, secret_keys_in};
use crate::stream::Incoming;

/// How a file starts that age has encrypted to a passphrase, in binary and in armor.
const AGE_PROTECTED: [&[u8]; 2] =
    [b"age-encryption.org/v1\n-> scrypt ", b"YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IHNjcnlwd"];

/// Refuses contents of `len` bytes that are, or may be, the secret half of one of `recipients`.
/// `read` is called only if that is possible.
pub(crate) fn check_not_own_key(
    len: u64,
    recipients: &Recipients,
    read: impl FnOnce() -> Result<Zeroizing<Vec<u8>>, Fault>,
) -> Result<(), Problem> {
    let public_keys = || {
        recipients.as_slice().iter().filter_map(|it| match it {
            Recipient::Public(key) => Some(key),
            _ => None,
        })
    };
    if len > MAX_TEXT_LEN as u64 || public_keys().next().is_none() {
        return Ok(());
    }
    let contents = read()?;
    let mut own_keys =
        secret_keys_in(&contents).into_iter().filter_map(|it| SecretKey::public_key(&it));
    if own_keys.any(|own| public_keys().any(|key| *key == own)) {
        Err(Problem::OwnKey)
    } else if is_protected(&contents) {
        Err(Problem::PerhapsOwnKey)
    } else {
        Ok(())
    }
}

/// Without its passphrase, a protected key cannot be told from any other small file that has one.
fn is_protected(contents: &[u8]) -> bool {
    let start = &contents[..contents.len().min(128)];
    AGE_PROTECTED.iter().any(|mark| start.windows(mark.len()).any(|it| it == *mark))
        || Incoming::open(contents, Strictness::Salvage)
            .is_ok_and(|(header, _)| header.stretch().is_some())
}
