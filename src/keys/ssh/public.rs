//! Which types of public key can receive or sign files, and how they become recipients.

use std::sync::Arc;

use ssh_key::public::KeyData;

use crate::error::{Error, KeyError, Result, Role};
use crate::keys::pair::x25519_recipient;
use crate::keys::{PublicKey, rsa};

pub(super) fn check_type(key_type: &str, role: Role) -> Result<()> {
    let what = match (key_type, role) {
        ("ssh-ed25519" | "ssh-rsa", _) => return Ok(()),
        ("ecdsa-sha2-nistp256" | "ecdsa-sha2-nistp384", Role::Signer) => return Ok(()),
        ("ecdsa-sha2-nistp521", Role::Signer) => "an ECDSA P-521 key",
        _ if key_type.contains("-cert-") => "an SSH certificate",
        _ if key_type.starts_with("sk-") => "a FIDO (sk-) key",
        _ if key_type.starts_with("ecdsa-") => "an ECDSA key",
        _ => "an SSH key of an old or unknown type",
    };
    Err(Error::Key(KeyError::UnsuitableType(what, role)))
}

/// Refuses a point that is invalid, of small order or not in its one canonical form.
pub(crate) fn strict_ed25519(bytes: &[u8; 32]) -> Option<ed25519_dalek::VerifyingKey> {
    let key = ed25519_dalek::VerifyingKey::from_bytes(bytes).ok()?;
    (!key.is_weak() && key.to_edwards().compress().as_bytes() == bytes).then_some(key)
}

pub(super) fn recipient(key: &ssh_key::PublicKey) -> Result<PublicKey> {
    check_type(key.algorithm().as_str(), Role::Recipient)?;
    let recipient = match key.key_data() {
        KeyData::Ed25519(point) => {
            let point = strict_ed25519(point.as_ref()).ok_or(KeyError::InvalidPublicKey)?;
            x25519_recipient(point.to_montgomery().to_bytes())
        }
        other => Arc::new(rsa::Public::new(other.rsa().ok_or(KeyError::Mistyped)?)?),
    };
    Ok(PublicKey { text: to_line(key)?, recipient })
}

/// A comment that could break the line, or steer a terminal, is left out.
pub(super) fn to_line(key: &ssh_key::PublicKey) -> Result<String> {
    let comment = key.comment().as_str().ok().filter(|text| !text.contains(char::is_control));
    let shown = ssh_key::PublicKey::new(key.key_data().clone(), comment.unwrap_or_default());
    shown.to_openssh().map_err(|_| Error::Key(KeyError::Mistyped))
}
