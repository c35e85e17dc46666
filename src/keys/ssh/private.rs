//! An OpenSSH private key, which shows its public half even while it is protected.

use std::sync::Arc;

use base64ct::{Base64, Encoding};
use ssh_key::private::KeypairData;
use ssh_key::{LineEnding, Signature};
use zeroize::Zeroizing;

use super::public::recipient;
use super::signer::{Signer, SigningKey, VerifyingKey};
use crate::error::{Error, Result};
use crate::kdf::{Secret, scrubbed};
use crate::keys::key::{Key, foreign};
use crate::keys::{Identity, Pair, Passphrase, PublicKey, Recipient, SecretKey, SlotType};
use crate::keys::{X25519, rsa};

pub(crate) const SSH_BEGIN: &str = "-----BEGIN OPENSSH PRIVATE KEY-----";
pub(crate) const SSH_END: &str = "-----END OPENSSH PRIVATE KEY-----";

#[derive(Clone)]
pub(crate) struct SshPrivate(Arc<ssh_key::PrivateKey>);

impl SshPrivate {
    /// `None` unless `text` starts as such a key. White space in it counts for nothing.
    pub(crate) fn parse(text: &str) -> Option<Result<Self>> {
        let rest = text.trim_start().strip_prefix(SSH_BEGIN)?;
        Some(match rest.split_once(SSH_END) {
            _ if rest.contains("\\n") => Err(Error::KeyLinesEscaped),
            Some((_, after)) if !after.trim().is_empty() => Err(Error::KeyAmongText),
            Some((body, _)) => scrubbed(|| Self::decode(body)).ok_or(Error::KeyUndecodable),
            None => Err(Error::KeyUndecodable),
        })
    }

    /// The same, where no other kind of key would do.
    pub(crate) fn parse_alone(text: &str) -> Result<Self> {
        Self::parse(text).unwrap_or_else(|| Err(foreign(text).unwrap_or(Error::NotSshKey)))
    }

    fn decode(body: &str) -> Option<Self> {
        let mut base64 = Zeroizing::new(Vec::with_capacity(body.len()));
        body.split_whitespace().for_each(|word| base64.extend(word.bytes()));
        let bytes = Base64::decode_in_place(&mut base64).ok()?;
        let key = ssh_key::PrivateKey::from_bytes(bytes).ok()?;
        // The crate is built without this cipher, and would call every passphrase wrong.
        (key.cipher().as_str() != "3des-cbc").then(|| Self(Arc::new(key)))
    }

    pub(crate) fn is_protected(&self) -> bool {
        self.0.is_encrypted()
    }

    pub(crate) fn unlock(&self, passphrase: &Passphrase) -> Result<Self> {
        let decrypt = |spelling| scrubbed(|| self.0.decrypt(spelling).map(Arc::new)).ok();
        passphrase.spellings().find_map(decrypt).map(Self).ok_or(Error::WrongSecret)
    }

    pub(crate) fn public_key(&self) -> Result<PublicKey> {
        recipient(self.0.public_key())
    }

    pub(crate) fn verifying_key(&self) -> Result<VerifyingKey> {
        VerifyingKey::new(self.0.public_key())
    }

    /// False if the slot's length alone shows that it is for another key.
    #[cfg(feature = "cli")]
    pub(crate) fn may_open(&self, parameters: &[u8]) -> bool {
        let modulus = self.0.public_key().key_data().rsa();
        modulus.is_none_or(|it| it.key_size().div_ceil(8) as usize == parameters.len())
    }

    pub(crate) fn secret_key(&self) -> Result<SecretKey> {
        let public = self.public_key()?;
        let identity: Box<dyn Identity> = match self.0.key_data() {
            KeypairData::Ed25519(key) => {
                let pair = Pair::<X25519>::from(scrubbed(|| {
                    let key = ed25519_dalek::SigningKey::from_bytes(key.private.as_ref());
                    Secret::copied(&key.to_scalar_bytes())
                }));
                // Files are written for the public half, so it must be this secret's.
                if pair.public_key().as_ref() != Some(&public) {
                    return Err(Error::KeyMistyped);
                }
                Box::new(pair)
            }
            KeypairData::Rsa(key) => Box::new(scrubbed(|| rsa::Private::new(key))?),
            _ => return Err(Error::KeyProtected),
        };
        Ok(SecretKey(Arc::new(Receiving { source: self.clone(), identity, public })))
    }

    pub(crate) fn signing_key(&self) -> Result<SigningKey> {
        let public = self.verifying_key()?;
        if self.is_protected() {
            return Err(Error::KeyProtected);
        }
        Ok(SigningKey { public, signer: Arc::new(self.clone()) })
    }
}

impl Signer for SshPrivate {
    fn sign(&self, message: &[u8]) -> Result<Signature> {
        ed25519_dalek::Signer::try_sign(&*self.0, message).map_err(|_| Error::SigningFailed)
    }
}

/// An unlocked key that opens files.
struct Receiving {
    source: SshPrivate,
    identity: Box<dyn Identity>,
    public: PublicKey,
}

impl Identity for Receiving {
    fn slot_type(&self) -> &'static SlotType {
        self.identity.slot_type()
    }

    fn slot_secret(&self, parameters: &[u8]) -> Result<Option<Secret>> {
        self.identity.slot_secret(parameters)
    }
}

impl Key for Receiving {
    fn text(&self) -> Zeroizing<String> {
        scrubbed(|| self.source.0.to_openssh(LineEnding::LF)).expect("it was read from such text")
    }

    fn public_key(&self) -> Option<PublicKey> {
        Some(self.public.clone())
    }

    fn recipient(&self) -> Arc<dyn Recipient> {
        Arc::clone(&self.public.recipient)
    }
}
