//! Files of secret keys, plain or protected by a passphrase.

use std::path::PathBuf;
use std::sync::Arc;

use zeroize::Zeroizing;

use super::prompt::{Answer, KEY_PASSPHRASE_OPTIONS, Prompt};
use super::protected_ssh::ProtectedSsh;
use super::secret_reader::{PassphraseInput, SecretReader};
use crate::cli::args::KeySource;
use crate::cli::messages::OTHER_TEXT;
use crate::cli::plugin::PluginIdentity;
use crate::error::{Error, ErrorKind, KeyError, PromptError};
use crate::failure::{About, Failure, Result, SecretError};
use crate::file::{self, OnDamage, Serial, WHOLE};
use crate::format::Strictness;
use crate::key_files::{invisible_in, may_be_encrypted, paper};
use crate::key_list::parse_key_file;
use crate::keys::plugin::PluginKey;
use crate::keys::{
    Keyring, Passphrase, Recipient, SYMMETRIC, SecretKey, SshPrivateKey, VerifyingKey, decode_keys,
};
use crate::name::Name;
use crate::source::Sequential;

/// One key of a key file.
enum Entry {
    Plain(SecretKey),
    ProtectedSsh(SshPrivateKey),
    Plugin(PluginKey),
    /// The public half of an SSH key that can sign but cannot be encrypted to. Only `pubkey` uses
    /// it.
    SigningOnly(VerifyingKey),
}

impl Entry {
    fn parse(text: &str) -> Result<Self, Error> {
        match (PluginKey::identity(text), SecretKey::parse(text)) {
            (Some(plugin), _) => plugin.map(Self::Plugin),
            (_, Err(Error::Key(KeyError::Protected))) => {
                SshPrivateKey::parse_required(text).map(Self::ProtectedSsh)
            }
            (_, key) => key.map(Self::Plain),
        }
    }

    fn parse_for_public_half(text: &str) -> Result<Self, Error> {
        let signing_only = || SshPrivateKey::parse(text)?.ok()?.verifying_key().ok();
        Self::parse(text).or_else(|error| signing_only().map(Self::SigningOnly).ok_or(error))
    }
}

#[derive(Default)]
pub(crate) struct Keys {
    plain: Vec<SecretKey>,
    protected_ssh: Vec<Arc<ProtectedSsh>>,
    pub plugins: Vec<PluginKey>,
    signing_only: Vec<VerifyingKey>,
}

impl Keys {
    fn add(
        &mut self,
        entries: Vec<Entry>,
        name: &Name,
        secret_reader: &SecretReader<'_>,
    ) -> Result<()> {
        for entry in entries {
            match entry {
                Entry::Plain(key) => self.plain.push(key),
                Entry::ProtectedSsh(key) => {
                    self.protected_ssh
                        .push(ProtectedSsh::new(name, key, &secret_reader.ssh)?.into());
                }
                Entry::Plugin(key) if self.plugins.contains(&key) => {}
                Entry::Plugin(key) => self.plugins.push(key),
                Entry::SigningOnly(key) => self.signing_only.push(key),
            }
        }
        Ok(())
    }

    /// The public halves that are known without asking anyone.
    pub(crate) fn public_lines(&self) -> impl Iterator<Item = String> {
        let protected = self.protected_ssh.iter().map(|key| key.public.clone());
        let receiving = self.plain.iter().filter_map(SecretKey::public_key).chain(protected);
        receiving
            .map(|key| key.to_string())
            .chain(self.signing_only.iter().map(ToString::to_string))
    }

    /// The recipients for these keys, apart from the plugins' keys.
    pub(super) fn recipients(&self) -> impl Iterator<Item = Arc<dyn Recipient>> {
        let protected = self.protected_ssh.iter().map(|key| Arc::clone(&key.public.recipient));
        self.plain.iter().map(|key| key.0.recipient()).chain(protected)
    }

    pub(super) fn symmetric(&self) -> Vec<SecretKey> {
        let mut keys = distinct(&self.plain);
        keys.retain(|key| key.0.slot_type() == &SYMMETRIC);
        keys
    }

    pub(super) fn into_keyring(self, secret_reader: &SecretReader<'_>) -> Keyring {
        let plugin = |key| Arc::new(PluginIdentity::new(key, &secret_reader.secret_handles)) as _;
        let protected = self.protected_ssh.into_iter().map(|key| key as _);
        let delegates = protected.chain(self.plugins.into_iter().map(plugin)).collect();
        Keyring {
            keys: self.plain,
            delegates,
            kdf_limit: secret_reader.kdf_limit,
            ..Keyring::default()
        }
    }
}

/// A key that is given twice gets only one slot.
pub(super) fn distinct(keys: &[SecretKey]) -> Vec<SecretKey> {
    let mut distinct: Vec<SecretKey> = Vec::new();
    for key in keys {
        if !distinct.iter().any(|other| other.0.recipient().is_same_as(&*key.0.recipient())) {
            distinct.push(key.clone());
        }
    }
    distinct
}

#[derive(Default)]
pub(crate) struct KeyFiles {
    keys: Keys,
    protected: Vec<ProtectedKeyFile>,
}

struct ProtectedKeyFile {
    name: Name,
    ciphertext: Vec<u8>,
}

impl KeyFiles {
    pub(crate) fn read(
        keys: &[KeySource<'_>],
        secret_reader: &mut SecretReader<'_>,
    ) -> Result<Self> {
        Self::read_with(Entry::parse, keys, secret_reader)
    }

    pub(crate) fn read_for_public_halves(
        path: PathBuf,
        secret_reader: &mut SecretReader<'_>,
    ) -> Result<Self> {
        Self::read_with(Entry::parse_for_public_half, &[KeySource::File(&path)], secret_reader)
    }

    fn read_with(
        parse: fn(&str) -> Result<Entry, Error>,
        keys: &[KeySource<'_>],
        secret_reader: &mut SecretReader<'_>,
    ) -> Result<Self> {
        let mut files = Self::default();
        for key in keys {
            let (name, bytes) = match key {
                KeySource::File(path) => secret_reader.read(path)?,
                KeySource::Variable(variable) => secret_reader.read_variable(variable)?,
            };
            let mut parsed = parse_key_file(&bytes, parse);
            if parsed.as_ref().is_err_and(is_mistyped)
                && let Some(text) = decode_keys(&bytes)
            {
                parsed = parse_key_file(paper::retype(&text).about(&name)?.as_bytes(), parse);
            }
            match parsed {
                Ok(entries) => files.keys.add(entries, &name, secret_reader)?,
                Err(error) if !may_be_encrypted(&bytes) => return Err(Failure::new(&name, error)),
                Err(error) => {
                    let protected = ProtectedKeyFile::parse(&name, &bytes, error, secret_reader);
                    files.protected.push(protected.about(&name)?);
                }
            }
        }
        Ok(files)
    }

    pub(super) fn will_prompt(&self, secret_reader: &SecretReader<'_>) -> bool {
        !self.protected.is_empty()
            && !matches!(secret_reader.key_passphrase, PassphraseInput::Known(_))
    }

    /// Whether opening a file with these keys may need a person, or a plugin.
    pub(super) fn may_prompt(&self, secret_reader: &SecretReader<'_>) -> bool {
        let Keys { protected_ssh, plugins, .. } = &self.keys;
        self.will_prompt(secret_reader) || !protected_ssh.is_empty() || !plugins.is_empty()
    }

    pub(crate) fn into_keyring(mut self, secret_reader: &SecretReader<'_>) -> Result<Keyring> {
        Ok(std::mem::take(self.unlock(secret_reader)?).into_keyring(secret_reader))
    }

    /// Opens the key files that are encrypted as a whole.
    pub(crate) fn unlock(&mut self, secret_reader: &SecretReader<'_>) -> Result<&mut Keys> {
        for file in self.protected.drain(..) {
            self.keys.add(
                file.unlock(secret_reader).about(&file.name)?,
                &file.name,
                secret_reader,
            )?;
        }
        Ok(&mut self.keys)
    }
}

fn is_mistyped(error: &Error) -> bool {
    matches!(error, Error::Key(KeyError::FileLine(_, cause)) if **cause == KeyError::Mistyped.into())
}

impl ProtectedKeyFile {
    /// `plain_key_error` is why the file could not be read as plain keys.
    fn parse(
        name: &Name,
        bytes: &[u8],
        plain_key_error: Error,
        secret_reader: &SecretReader<'_>,
    ) -> Result<Self> {
        let mut locked = match file::open(Sequential(bytes), Strictness::Strict) {
            Err(Error::Foreign(_)) => return Err(plain_key_error.into()),
            locked => locked.map_err(SecretError::ProtectedKey)?,
        };
        let params = locked
            .header
            .argon2_params()
            .ok_or(Failure::general("not a key file: it is encrypted, and not to a passphrase"))?;
        params.cost.check(secret_reader.kdf_limit)?;
        // Reading the file through finds broken armor before the prompt.
        locked.frames.count_remaining().map_err(SecretError::ProtectedKey)?;
        if locked.frames.surroundings().is_some() {
            secret_reader.context.console.notice(name, OTHER_TEXT);
        }
        Ok(Self { name: name.clone(), ciphertext: bytes.into() })
    }

    fn unlock(&self, secret_reader: &SecretReader<'_>) -> Result<Vec<Entry>> {
        let unlock = |passphrase: &Passphrase| {
            let passphrase = Some(passphrase.clone());
            let kdf_limit = secret_reader.kdf_limit;
            let keyring = Keyring { passphrase, kdf_limit, ..Keyring::default() };
            file::open(Sequential(&self.ciphertext[..]), Strictness::Strict)?
                .unlock(&keyring, secret_reader.context.backend)
        };
        let passphrase = if let PassphraseInput::Known(passphrase) = &secret_reader.key_passphrase {
            passphrase.clone()
        } else {
            let prompt = Prompt::open(KEY_PASSPHRASE_OPTIONS)?;
            let label = format!("Passphrase for the key file {}", self.name);
            let is_right = |typed: &Passphrase| !matches!(unlock(typed), Err(Error::WrongSecret));
            let (Answer::Accepted(typed) | Answer::Rejected(typed)) =
                prompt.ask_until(&label, is_right)?;
            typed
        };

        let mut text = Zeroizing::new(Vec::with_capacity(self.ciphertext.len()));
        let copied = unlock(&passphrase)
            .and_then(|mut opened| opened.copy_to(&mut *text, WHOLE, OnDamage::Stop, Serial));
        match copied {
            Ok(_) => Ok(parse_key_file(&text, Entry::parse)?),
            Err(Error::WrongSecret) => {
                Err(Error::from(PromptError::WrongForKey(invisible_in(&passphrase))).into())
            }
            Err(error) if error.kind() == ErrorKind::Damaged => {
                Err(SecretError::ProtectedKey(error).into())
            }
            Err(error) => Err(error.into()),
        }
    }
}
