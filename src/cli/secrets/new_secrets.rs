//! The secrets that new files are written for.

use std::path::{Path, PathBuf};

use super::defaults::default_key_file;
use super::encryption_keys::EncryptionKeys;
use super::key_file::KeyFiles;
use super::prompt::{Prompt, prepare_argon2};
use super::public_keys::{ParsedRecipient, read_lists};
use super::secret_reader::{PassphraseInput, SecretReader};
use super::signing::Signing;
use crate::cli::args::{EncryptionArgs, KdfCost, KeySource, PassphraseSource};
use crate::cli::context::Context;
use crate::error::{Error, RecipientsError};
use crate::failure::{Failure, Result, UsageError};
use crate::kdf::Cost;
use crate::key_diff::Key;
use crate::key_files::invisible_in;
use crate::keys::plugin::{PLUGIN, PluginKey};
use crate::keys::{Keyring, MAX_SLOTS, PASSPHRASE, Recipients};
use crate::name::Name;

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Encrypt,
    Rekey,
    ProtectKey,
}

impl Purpose {
    /// The prompt, and the options that replace it.
    fn prompt_and_options(self) -> (&'static str, &'static str) {
        match self {
            Self::Encrypt => {
                ("Passphrase", "--passphrase-file, --passphrase-env, --key or --recipient")
            }
            Self::Rekey => (
                "New passphrase",
                "--new-passphrase-file, --new-passphrase-env, --new-key or --new-recipient",
            ),
            Self::ProtectKey => {
                ("Passphrase for the new key", "--passphrase-file or --passphrase-env")
            }
        }
    }
}

/// The options that name new secrets. With none of them, a passphrase is asked for.
pub(crate) struct NewSecretArgs<'a> {
    pub purpose: Purpose,
    pub passphrase: Option<PassphraseSource<'a>>,
    pub keys: Vec<KeySource<'a>>,
    pub recipients: &'a [String],
    pub recipient_files: &'a [PathBuf],
    pub cost: &'a KdfCost,
    pub signing_key: Option<&'a Path>,
}

/// The secrets as the options give them, before any prompt.
pub(crate) struct NewSecrets {
    purpose: Purpose,
    recipients: Recipients,
    key_files: KeyFiles,
    plugins: Vec<PluginKey>,
    signing: Option<Signing>,
    passphrase: PassphraseInput,
    cost: Cost,
}

impl NewSecrets {
    pub(crate) fn for_encryption<'a>(
        args: &EncryptionArgs,
        is_stdin_taken: bool,
        context: &Context<'a>,
    ) -> Result<(Self, SecretReader<'a>)> {
        let EncryptionArgs { secrets, sign, .. } = args;
        let request = NewSecretArgs {
            purpose: Purpose::Encrypt,
            passphrase: secrets.passphrase(),
            keys: secrets.keys(),
            recipients: &args.recipient,
            recipient_files: &args.recipients_file,
            cost: &args.cost,
            signing_key: sign.as_deref(),
        };
        let has_key_files = secrets.has_keys() || sign.is_some() || args.has_default_recipients;
        let mut secret_reader = SecretReader::new(context, secrets.kdf_limit, is_stdin_taken)
            .with_key_passphrase(secrets.key_passphrase.source(), has_key_files)?;
        Ok((Self::read(&request, &mut secret_reader)?, secret_reader))
    }

    pub(crate) fn read(
        request: &NewSecretArgs<'_>,
        secret_reader: &mut SecretReader<'_>,
    ) -> Result<Self> {
        let has_keys = !(request.keys.is_empty()
            && request.recipients.is_empty()
            && request.recipient_files.is_empty());
        let source = request.passphrase.or((!has_keys).then_some(PassphraseSource::Prompt));
        let cost = request.cost.chosen(source.is_some())?;
        if source.is_some() {
            cost.check(secret_reader.kdf_limit)?;
        }

        let arguments = request.recipients.iter().map(|text| ParsedRecipient::from_argument(text));
        let mut parsed_recipients = arguments.collect::<Result<Vec<_>>>()?;
        parsed_recipients.extend(read_lists(
            request.recipient_files,
            ParsedRecipient::parse,
            secret_reader,
        )?);
        let mut recipients = Recipients::default();
        let mut plugins = Vec::new();
        for parsed in parsed_recipients {
            match parsed {
                ParsedRecipient::BuiltIn(key) => {
                    recipients.add(key.recipient).map_err(UsageError::Argument)?
                }
                ParsedRecipient::Plugin(key) => add_plugin(&mut plugins, key)?,
            }
        }

        let signing =
            request.signing_key.map(|path| Signing::read(path, secret_reader)).transpose()?;
        let key_files = KeyFiles::read(&request.keys, secret_reader)?;
        let passphrase = secret_reader.passphrase(source)?;
        if let PassphraseInput::Known(passphrase) = &passphrase {
            passphrase.check_code_points_assigned()?;
        }
        Ok(Self {
            purpose: request.purpose,
            recipients,
            key_files,
            plugins,
            signing,
            passphrase,
            cost,
        })
    }

    /// Refuses recipients that would leave the owner of the default key unable to read a file.
    pub(crate) fn check_default_key_is_recipient(
        &self,
        secret_reader: &mut SecretReader<'_>,
    ) -> Result<()> {
        let Some(path) = default_key_file()? else { return Ok(()) };
        let mut key_files = KeyFiles::read(&[KeySource::File(&path)], secret_reader)?;
        let keys = key_files.unlock(secret_reader)?;
        // Only a plugin can tell which public key is its identity's.
        let may_be_plugins = !keys.plugins.is_empty() && !self.plugins.is_empty();
        if may_be_plugins || keys.recipients().any(|own| self.recipients.contains(&*own)) {
            Ok(())
        } else {
            Err(Failure::new(&Name::of(&path), Failure::general("this default key is not among the default recipients, so --rm would lock you out").with_hint("add your public key to the file of AEGIS_ENC_RECIPIENTS_FILE, or give that file with -R if only they are to read it")))
        }
    }

    pub(crate) fn will_prompt(&self, secret_reader: &SecretReader<'_>) -> bool {
        matches!(self.passphrase, PassphraseInput::ToAsk)
            || self.key_files.will_prompt(secret_reader)
            || self.signing.as_ref().is_some_and(|signing| signing.will_prompt(secret_reader))
    }

    /// The keys that a new file will have. Listing them may prompt for a key file's passphrase.
    /// Only the symmetric keys come with their secrets, because only those are cheap to try.
    pub(crate) fn wanted_keys(&mut self, secret_reader: &SecretReader<'_>) -> Result<Vec<Key>> {
        self.unlock_keys(secret_reader)?;
        let mut keys: Vec<Key> = Vec::new();
        for key in self.key_files.unlock(secret_reader)?.symmetric() {
            keys.push(Key::of(&*key.0.recipient(), Some(Keyring::from_key(&key))));
        }
        for recipient in self.recipients.as_slice().iter().filter(|key| key.slot_type().is_public) {
            keys.push(Key::of(&**recipient, None));
        }
        for key in &self.plugins {
            keys.push(Key { slot_type: &PLUGIN, id: Some(key.key_id()), secret: None });
        }
        if !matches!(self.passphrase, PassphraseInput::Absent) {
            keys.push(Key { slot_type: &PASSPHRASE, id: None, secret: None });
        }
        Ok(keys)
    }

    /// The cost of the passphrase, if there is one.
    pub(crate) fn cost(&self) -> Option<Cost> {
        (!matches!(self.passphrase, PassphraseInput::Absent)).then_some(self.cost)
    }

    fn unlock_keys(&mut self, secret_reader: &SecretReader<'_>) -> Result<()> {
        let keys = self.key_files.unlock(secret_reader)?;
        for recipient in keys.recipients() {
            self.recipients.add(recipient).map_err(UsageError::Argument)?;
        }
        for key in &keys.plugins {
            add_plugin(&mut self.plugins, key.clone())?;
        }
        Ok(())
    }

    /// Prompts for whatever is still missing.
    pub(crate) fn ask(mut self, secret_reader: &SecretReader<'_>) -> Result<EncryptionKeys> {
        self.unlock_keys(secret_reader)?;
        let Self { purpose, recipients, key_files, plugins, signing, passphrase, cost } = self;
        let keyring = key_files.into_keyring(secret_reader)?;
        let signer = signing.map(|signing| signing.unlock(secret_reader)).transpose()?;
        let passphrase = match passphrase {
            PassphraseInput::Absent => None,
            PassphraseInput::Known(passphrase) => Some(passphrase),
            PassphraseInput::ToAsk => {
                recipients.check_not_full().map_err(UsageError::Argument)?;
                let (label, options) = purpose.prompt_and_options();
                let prompt = Prompt::open(options)?;
                prepare_argon2(cost);
                Some(prompt.ask_new(label)?)
            }
        };
        if let Some(invisible) = passphrase.as_ref().and_then(invisible_in) {
            let warning = format_args!("it holds {invisible}, which counts and is hard to type");
            secret_reader.context.console.warn(&Name::Description("the new passphrase"), warning);
        }
        Ok(EncryptionKeys {
            recipients,
            plugins,
            secret_handles: secret_reader.secret_handles.clone(),
            signer,
            keyring: Keyring { passphrase, ..keyring },
            cost,
            shared_params: None,
        })
    }
}

fn add_plugin(plugins: &mut Vec<PluginKey>, key: PluginKey) -> Result<()> {
    if plugins.contains(&key) {
        return Ok(());
    }
    if plugins.len() == MAX_SLOTS {
        return Err(UsageError::Argument(Error::Recipients(RecipientsError::TooMany)).into());
    }
    plugins.push(key);
    Ok(())
}
