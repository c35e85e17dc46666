//! The key of `--sign`.

use std::path::Path;
use std::sync::Arc;

use super::secret_reader::{PassphraseInput, SecretReader};
use crate::cli::args::{ResigningArgs, TrustArgs};
use crate::error::{Error, KeyError};
use crate::failure::{About, Failure, Result, UsageError};
use crate::key_files::AgentKey;
use crate::key_list::parse_key_file;
use crate::keys::{SigningKey, SshPrivateKey, VerifyingKey};
use crate::name::Name;

pub(crate) enum Signing {
    Ready(SigningKey),
    Protected(Name, SshPrivateKey),
}

impl Signing {
    pub(crate) fn read(path: &Path, secret_reader: &mut SecretReader<'_>) -> Result<Self> {
        let (name, bytes) = secret_reader.read(path)?;
        let keys = parse_key_file(&bytes, parse_either_half).about(&name)?;
        let [(public, private)] =
            keys.try_into().or(Err(Error::Key(KeyError::SeveralKeys))).about(&name)?;
        let from_agent = || -> Result<Self> {
            let signer = Arc::new(AgentKey::find(&public)?);
            Ok(Self::Ready(SigningKey { public: public.clone(), signer }))
        };
        match private {
            None => from_agent().about(&name),
            Some(key) if !key.is_protected() => key.signing_key().map(Self::Ready).about(&name),
            Some(key) => from_agent().or(Ok(Self::Protected(name, key))),
        }
    }

    pub(crate) fn will_prompt(&self, secret_reader: &SecretReader<'_>) -> bool {
        matches!(self, Self::Protected(..))
            && !matches!(secret_reader.key_passphrase, PassphraseInput::Known(_))
    }

    pub(crate) fn unlock(self, secret_reader: &SecretReader<'_>) -> Result<SigningKey> {
        match self {
            Self::Ready(key) => Ok(key),
            Self::Protected(name, key) => {
                secret_reader.ssh.unlock(&name, &key)?.signing_key().about(&name)
            }
        }
    }
}

/// A signed file loses its signature only on request. The file is signed anew only if `--signer`
/// vouches for its old signature.
pub(crate) fn check_may_replace_signature(
    will_sign: bool,
    trust: &TrustArgs,
    resigning: &ResigningArgs,
) -> Result<()> {
    if !will_sign && !resigning.drop_signature {
        Err(Failure::usage("it is signed, and a new file cannot keep that signature")
            .with_hint("give --sign KEY with --signer FILE, or --drop-signature"))
    } else if will_sign && trust.signer.is_empty() {
        Err(UsageError::Needs("signing a file that is already signed", "--signer FILE").into())
    } else {
        Ok(())
    }
}

fn parse_either_half(text: &str) -> Result<(VerifyingKey, Option<SshPrivateKey>), Error> {
    let private = SshPrivateKey::parse(text).transpose()?;
    let public =
        private.as_ref().map_or_else(|| VerifyingKey::parse(text), SshPrivateKey::verifying_key);
    Ok((public?, private))
}
