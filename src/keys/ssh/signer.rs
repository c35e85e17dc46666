//! The keys that sign files, and those that a reader trusts.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use ssh_key::public::KeyData;
use ssh_key::{HashAlg, Signature};

use super::public::{check_type, strict_ed25519, to_line};
use crate::error::{Error, KeyError, Result, Role};
use crate::keys::rsa;

/// A private key, or an agent that holds one.
pub(crate) trait Signer: Send + Sync + UnwindSafe + RefUnwindSafe {
    fn sign(&self, message: &[u8]) -> Result<Signature>;
}

/// An OpenSSH private key that signs files: Ed25519, ECDSA P-256 or P-384, or RSA. The key is
/// wiped when its last clone is dropped, and `Debug` shows only its public half.
#[derive(Clone)]
pub struct SigningKey {
    pub(crate) public: VerifyingKey,
    pub(crate) signer: Arc<dyn Signer>,
}

/// The public half of a [`SigningKey`]. `Display` and `FromStr` use OpenSSH's line.
#[derive(Clone)]
pub struct VerifyingKey {
    pub(crate) data: KeyData,
    line: String,
}

impl VerifyingKey {
    pub(super) fn new(key: &ssh_key::PublicKey) -> Result<Self> {
        check_type(key.algorithm().as_str(), Role::Signer)?;
        match key.key_data() {
            KeyData::Ed25519(point) => {
                _ = strict_ed25519(point.as_ref()).ok_or(KeyError::InvalidPublicKey)?
            }
            KeyData::Rsa(key) => rsa::check_size(key, Role::Signer)?,
            _ => {}
        }
        Ok(Self { data: key.key_data().clone(), line: to_line(key)? })
    }

    /// The key's SHA-256 fingerprint, as `ssh-keygen -l` shows it.
    pub fn fingerprint(&self) -> String {
        self.data.fingerprint(HashAlg::Sha256).to_string()
    }

    pub(crate) fn comment(&self) -> Option<&str> {
        self.line.splitn(3, ' ').nth(2)
    }
}

/// Who must have signed a file. If there are no keys, any signer is accepted, and so is an unsigned
/// file.
#[derive(Clone, Default)]
pub(crate) struct Signers {
    pub keys: Vec<VerifyingKey>,
    pub allows_unsigned: bool,
}

impl Signers {
    pub(crate) fn requires_signature(&self) -> bool {
        !self.keys.is_empty() && !self.allows_unsigned
    }

    pub(crate) fn check(&self, signer: &VerifyingKey) -> Result<()> {
        let is_accepted = self.keys.is_empty() || self.keys.contains(signer);
        if is_accepted { Ok(()) } else { Err(Error::OtherSigner(signer.fingerprint())) }
    }
}

/// Keys that differ only in their comments are equal.
impl PartialEq for VerifyingKey {
    fn eq(&self, other: &Self) -> bool {
        self.data == other.data
    }
}

impl Eq for VerifyingKey {}

impl fmt::Display for VerifyingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line)
    }
}

impl fmt::Debug for VerifyingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VerifyingKey({})", self.fingerprint())
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SigningKey").field("public", &self.public).finish_non_exhaustive()
    }
}
