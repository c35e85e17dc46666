//! SSHSIG, the signature that `ssh-keygen -Y sign` makes.

use ed25519_dalek::Verifier;
use ssh_key::encoding::{self, Decode, Decoder, Encode};
use ssh_key::public::KeyData;
use ssh_key::{Algorithm, HashAlg, SshSig};

use super::public::strict_ed25519;
use super::signer::{SigningKey, VerifyingKey};
use crate::error::{Error, HeaderError, KeyError, Result, Unsupported};

pub(crate) const NAMESPACE: &str = "aegis-enc";
const HASH: HashAlg = HashAlg::Sha512;

fn signed_data(message: &[u8]) -> Vec<u8> {
    SshSig::signed_data(NAMESPACE, HASH, message).expect("the namespace is not empty")
}

/// A faulty signature can reveal an RSA key, and an agent may return anything, so the signature is
/// verified before it is returned.
pub(crate) fn sign(key: &SigningKey, message: &[u8]) -> Result<Vec<u8>> {
    let signature = key.signer.sign(&signed_data(message))?;
    let sshsig = SshSig::new(key.public.data.clone(), NAMESPACE, HASH, signature).ok();
    let blob = sshsig.and_then(|sshsig| sshsig.encode_vec().ok());
    blob.filter(|blob| verify(blob, message).is_ok()).ok_or(Error::Key(KeyError::SigningFailed))
}

/// Returns the key that has signed `message`.
pub(crate) fn verify(blob: &[u8], message: &[u8]) -> Result<VerifyingKey> {
    let sshsig = decode(blob).map_err(|error| match error {
        ssh_key::Error::AlgorithmUnknown | ssh_key::Error::Encoding(encoding::Error::Label(_)) => {
            Error::Unsupported(Unsupported::Signature)
        }
        _ => Error::Header(HeaderError::Signature),
    })?;
    let signer = match VerifyingKey::new(&sshsig.public_key().clone().into()) {
        Err(Error::Key(KeyError::UnsuitableType(..))) => return Err(Unsupported::Signature.into()),
        signer => signer.map_err(|_| HeaderError::Signature)?,
    };
    // RSA with no hash named is RSA with SHA-1.
    if sshsig.hash_alg() != HASH || sshsig.algorithm() == (Algorithm::Rsa { hash: None }) {
        return Err(Unsupported::Signature.into());
    }
    let data = signed_data(message);
    let signature = sshsig.signature();
    let is_valid = match &signer.data {
        // The crate's own check of Ed25519 is not strict.
        KeyData::Ed25519(point) => strict_ed25519(point.as_ref())
            .zip(signature.try_into().ok().filter(|_| signature.algorithm() == Algorithm::Ed25519))
            .is_some_and(|(key, signature)| key.verify_strict(&data, &signature).is_ok()),
        other => other.verify(&data, signature).is_ok(),
    };
    let is_ours = sshsig.version() == SshSig::VERSION
        && sshsig.namespace() == NAMESPACE
        && sshsig.reserved().is_empty();
    if is_valid && is_ours { Ok(signer) } else { Err(Error::Header(HeaderError::Signature)) }
}

fn decode(blob: &[u8]) -> ssh_key::Result<SshSig> {
    let mut decoder = Decoder::from_bytes(blob)?;
    let sshsig = SshSig::decode(&mut decoder)?;
    Ok(decoder.finish(sshsig)?)
}
