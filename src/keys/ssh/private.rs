//! An SSH private key, which shows its public half even while it is protected.

use std::sync::Arc;

use ::rsa::PrivateKey as RsaKey;
use ::rsa::pkcs1::DecodeRsaPrivateKey;
use ::rsa::pkcs8::DecodePrivateKey;
use base64ct::{Base64, Encoding};
use ssh_key::encoding::{Decode, Decoder};
use ssh_key::private::{Ed25519Keypair, KeypairData, RsaKeypair};
use ssh_key::{LineEnding, Signature};
use zeroize::Zeroizing;

use super::public::recipient;
use super::signer::{Signer, SigningKey, VerifyingKey};
use crate::error::{Error, KeyError, KeyFormat, Result};
use crate::kdf::{Secret, scrubbed};
use crate::keys::key::{Key, foreign_format_error};
use crate::keys::{
    Identity, Pair, Passphrase, PublicKey, Recipient, SecretKey, SlotType, X25519, rsa,
};

/// A way to store a private key as Base64 between two lines.
struct PemFormat {
    begin: &'static str,
    end: &'static str,
    decode: fn(&[u8]) -> Result<ssh_key::PrivateKey>,
}

const PEM_FORMATS: [PemFormat; 3] = [
    PemFormat {
        begin: "-----BEGIN OPENSSH PRIVATE KEY-----",
        end: "-----END OPENSSH PRIVATE KEY-----",
        decode: |bytes| ssh_key::PrivateKey::from_bytes(bytes).or(Err(UNDECODABLE)),
    },
    PemFormat {
        begin: "-----BEGIN RSA PRIVATE KEY-----",
        end: "-----END RSA PRIVATE KEY-----",
        decode: |bytes| from_rsa(RsaKey::from_pkcs1_der(bytes).or(Err(UNDECODABLE))?),
    },
    PemFormat {
        begin: "-----BEGIN PRIVATE KEY-----",
        end: "-----END PRIVATE KEY-----",
        decode: from_pkcs8,
    },
];
const UNDECODABLE: Error = Error::Key(KeyError::Undecodable);
const NEEDS_CONVERTING: Error = Error::Key(KeyError::InOtherFormat(KeyFormat::Pem));

fn from_rsa(key: RsaKey) -> Result<ssh_key::PrivateKey> {
    RsaKeypair::try_from(key).map(Into::into).or(Err(UNDECODABLE))
}

fn from_pkcs8(bytes: &[u8]) -> Result<ssh_key::PrivateKey> {
    if let Ok(key) = ed25519_dalek::SigningKey::from_pkcs8_der(bytes) {
        return Ok(Ed25519Keypair::from_seed(key.as_bytes()).into());
    }
    from_rsa(RsaKey::from_pkcs8_der(bytes).or(Err(NEEDS_CONVERTING))?)
}

fn format_of(text: &str) -> Option<&'static PemFormat> {
    PEM_FORMATS.iter().find(|format| text.trim_start().starts_with(format.begin))
}

/// The line that ends a private key, if `line` starts one.
pub(crate) fn end_line_for(line: &str) -> Option<&'static str> {
    format_of(line).map(|format| format.end)
}

/// The private keys that stand anywhere in `text`, whole or not.
pub(crate) fn private_blocks(text: &str) -> Vec<&str> {
    let mut blocks = Vec::new();
    for format in &PEM_FORMATS {
        for piece in text.split_inclusive(format.end) {
            blocks.extend(piece.rfind(format.begin).map(|start| &piece[start..]));
        }
    }
    blocks
}

#[derive(Clone)]
pub(crate) struct SshPrivateKey(Arc<ssh_key::PrivateKey>);

impl SshPrivateKey {
    /// `None` unless `text` starts as an SSH private key. White space in the Base64 is ignored.
    pub(crate) fn parse(text: &str) -> Option<Result<Self>> {
        let format = format_of(text)?;
        let rest = &text.trim_start()[format.begin.len()..];
        Some(match rest.split_once(format.end) {
            _ if rest.contains("\\n") => Err(KeyError::LinesEscaped.into()),
            _ if rest.contains("Proc-Type:") => Err(NEEDS_CONVERTING),
            Some((_, after)) if !after.trim().is_empty() => Err(KeyError::SurroundedByText.into()),
            Some((body, _)) => scrubbed(|| Self::decode(body, format)),
            None => Err(UNDECODABLE),
        })
    }

    /// Parses `text` where only an SSH private key will do, so that any other text is an error.
    pub(crate) fn parse_required(text: &str) -> Result<Self> {
        Self::parse(text)
            .unwrap_or_else(|| Err(foreign_format_error(text).unwrap_or(KeyError::NotSsh.into())))
    }

    fn decode(body: &str, format: &PemFormat) -> Result<Self> {
        let mut base64 = Zeroizing::new(Vec::with_capacity(body.len()));
        for word in body.split_whitespace() {
            base64.extend(word.bytes());
        }
        let bytes = Base64::decode_in_place(&mut base64).or(Err(UNDECODABLE))?;
        let key = (format.decode)(bytes)?;
        // The crate is built without this cipher, and would call every passphrase wrong.
        if key.cipher().as_str() == "3des-cbc" {
            return Err(KeyError::OldCipher.into());
        }
        Ok(Self(Arc::new(key)))
    }

    pub(crate) fn is_protected(&self) -> bool {
        self.0.is_encrypted()
    }

    pub(crate) fn unlock(&self, passphrase: &Passphrase) -> Result<Self> {
        let decrypt =
            |spelling: &str| scrubbed(|| decrypt(&self.0, spelling.as_bytes()).map(Arc::new)).ok();
        passphrase.spellings().find_map(decrypt).map(Self).ok_or(Error::WrongSecret)
    }

    pub(crate) fn public_key(&self) -> Result<PublicKey> {
        recipient(self.0.public_key())
    }

    pub(crate) fn verifying_key(&self) -> Result<VerifyingKey> {
        VerifyingKey::new(self.0.public_key())
    }

    /// Returns false if the length of the slot's parameters shows that the slot is for another key.
    pub(crate) fn may_open(&self, parameters: &[u8]) -> bool {
        let rsa_key = self.0.public_key().key_data().rsa();
        rsa_key.is_none_or(|key| key.key_size().div_ceil(8) as usize == parameters.len())
    }

    pub(crate) fn secret_key(&self) -> Result<SecretKey> {
        let public = self.public_key()?;
        let identity: Box<dyn Identity> = match self.0.key_data() {
            KeypairData::Ed25519(key) => {
                let pair = Pair::<X25519>::from(scrubbed(|| {
                    let key = ed25519_dalek::SigningKey::from_bytes(key.private.as_ref());
                    Secret::copied(&key.to_scalar_bytes())
                }));
                // Files are written for the public half, so that half must belong to this secret.
                if pair.public_key().as_ref() != Some(&public) {
                    return Err(KeyError::Mistyped.into());
                }
                Box::new(pair)
            }
            KeypairData::Rsa(key) => Box::new(scrubbed(|| rsa::Private::new(key))?),
            _ => return Err(KeyError::Protected.into()),
        };
        Ok(SecretKey(Arc::new(SshIdentity { source: self.clone(), identity, public })))
    }

    pub(crate) fn signing_key(&self) -> Result<SigningKey> {
        let public = self.verifying_key()?;
        if self.is_protected() {
            return Err(KeyError::Protected.into());
        }
        Ok(SigningKey { public, signer: Arc::new(self.clone()) })
    }
}

/// PuTTY may pad a key with a whole block, which OpenSSH takes and the crate refuses.
fn decrypt(key: &ssh_key::PrivateKey, passphrase: &[u8]) -> ssh_key::Result<ssh_key::PrivateKey> {
    match key.decrypt(passphrase) {
        Err(ssh_key::Error::Encoding(_)) if !key.cipher().has_tag() => {}
        decrypted => return decrypted,
    }
    let (secret, iv) = key.kdf().derive_key_and_iv(key.cipher(), passphrase)?;
    let mut bytes = Zeroizing::new(key.key_data().encrypted().unwrap_or_default().to_vec());
    key.cipher().decrypt(&secret, &iv, &mut bytes, None)?;
    let mut fields = Decoder::from_bytes(&bytes)?;
    let _check_numbers = u64::decode(&mut fields)?;
    let pair = KeypairData::decode(&mut fields)?;
    let decrypted = ssh_key::PrivateKey::new(pair, Vec::<u8>::decode(&mut fields)?)?;
    let is_same = decrypted.public_key().key_data() == key.public_key().key_data();
    if is_same { Ok(decrypted) } else { Err(ssh_key::Error::PublicKey) }
}

impl Signer for SshPrivateKey {
    fn sign(&self, message: &[u8]) -> Result<Signature> {
        ed25519_dalek::Signer::try_sign(&*self.0, message)
            .map_err(|_| KeyError::SigningFailed.into())
    }
}

/// An unlocked key that opens files.
struct SshIdentity {
    source: SshPrivateKey,
    identity: Box<dyn Identity>,
    public: PublicKey,
}

impl Identity for SshIdentity {
    fn slot_type(&self) -> &'static SlotType {
        self.identity.slot_type()
    }

    fn slot_secret(&self, parameters: &[u8]) -> Result<Option<Secret>> {
        self.identity.slot_secret(parameters)
    }
}

impl Key for SshIdentity {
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
