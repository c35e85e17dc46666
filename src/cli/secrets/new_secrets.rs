//! The secrets that new files are written for.

use std::path::{Path, PathBuf};

use super::chosen::Chosen;
use super::defaults::default_key_file;
use super::key_file::KeyFiles;
use super::prompt::Prompt;
use super::public_keys::{Addressee, read_lists};
use super::signing::Signing;
use super::sources::{Phrase, Sources};
use super::spaces::invisible_in;
use crate::cli::args::{KdfCost, KeySource, PassphraseSource, Sealing};
use crate::cli::context::Context;
use crate::error::{Error, RecipientsError};
use crate::failure::{Failure, Result, SecretFault, UsageFault};
use crate::kdf::Cost;
use crate::key_diff::Key;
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
    fn words(self) -> (&'static str, &'static str) {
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
pub(crate) struct Request<'a> {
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
    passphrase: Phrase,
    cost: Cost,
}

impl NewSecrets {
    pub(crate) fn for_sealing<'a>(
        args: &Sealing,
        is_stdin_taken: bool,
        context: &Context<'a>,
    ) -> Result<(Self, Sources<'a>)> {
        let Sealing { secrets, sign, .. } = args;
        let request = Request {
            purpose: Purpose::Encrypt,
            passphrase: secrets.passphrase(),
            keys: secrets.keys(),
            recipients: &args.recipient,
            recipient_files: &args.recipients_file,
            cost: &args.cost,
            signing_key: sign.as_deref(),
        };
        let has_key_files = secrets.has_keys() || sign.is_some() || args.has_default_recipients;
        let mut sources = Sources::new(context, secrets.kdf_limit, is_stdin_taken)
            .with_key_passphrase(secrets.key_passphrase.source(), has_key_files)?;
        Ok((Self::read(&request, &mut sources)?, sources))
    }

    pub(crate) fn read(request: &Request<'_>, sources: &mut Sources<'_>) -> Result<Self> {
        let has_keys = !(request.keys.is_empty()
            && request.recipients.is_empty()
            && request.recipient_files.is_empty());
        let source = request.passphrase.or((!has_keys).then_some(PassphraseSource::Prompt));
        let cost = request.cost.chosen(source.is_some())?;
        if source.is_some() {
            cost.check(sources.kdf_limit)?;
        }

        let arguments = request.recipients.iter().map(|text| Addressee::from_argument(text));
        let mut addressees = arguments.collect::<Result<Vec<_>>>()?;
        addressees.extend(read_lists(request.recipient_files, Addressee::parse, sources)?);
        let (mut recipients, mut plugins) = (Recipients::default(), Vec::new());
        for addressee in addressees {
            match addressee {
                Addressee::BuiltIn(key) => {
                    recipients.add(key.recipient).map_err(UsageFault::Argument)?
                }
                Addressee::Plugin(key) => add_plugin(&mut plugins, key)?,
            }
        }

        let signing = request.signing_key.map(|path| Signing::read(path, sources)).transpose()?;
        let key_files = KeyFiles::read(&request.keys, sources)?;
        let passphrase = sources.passphrase(source)?;
        if let Phrase::Known(passphrase) = &passphrase {
            passphrase.check_stable()?;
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
    pub(crate) fn check_default_key_is_recipient(&self, sources: &mut Sources<'_>) -> Result<()> {
        let Some(path) = default_key_file()? else { return Ok(()) };
        let mut key_files = KeyFiles::read(&[KeySource::File(&path)], sources)?;
        let keys = key_files.unlock(sources)?;
        // Only a plugin can tell which public key is its identity's.
        let may_be_plugins = !keys.plugins.is_empty() && !self.plugins.is_empty();
        if may_be_plugins || keys.recipients().any(|own| self.recipients.contains(&*own)) {
            Ok(())
        } else {
            Err(Failure::new(&Name::of(&path), SecretFault::DefaultKeyLeftOut))
        }
    }

    pub(crate) fn will_prompt(&self, sources: &Sources<'_>) -> bool {
        matches!(self.passphrase, Phrase::ToAsk)
            || self.key_files.will_prompt(sources)
            || self.signing.as_ref().is_some_and(|signing| signing.will_prompt(sources))
    }

    /// The keys that a new file will have. To know, it may have to ask for a key file's passphrase.
    /// Only the symmetric keys come with their secrets, because only those are cheap to try.
    pub(crate) fn wanted_keys(&mut self, sources: &Sources<'_>) -> Result<Vec<Key>> {
        self.unlock_keys(sources)?;
        let mut keys: Vec<Key> = Vec::new();
        for key in self.key_files.unlock(sources)?.symmetric() {
            keys.push(Key::of(&*key.0.recipient(), Some(Keyring::of_key(&key))));
        }
        for recipient in self.recipients.as_slice().iter().filter(|key| key.slot_type().is_public) {
            keys.push(Key::of(&**recipient, None));
        }
        for key in &self.plugins {
            keys.push(Key { slot_type: &PLUGIN, id: Some(key.key_id()), secret: None });
        }
        if !matches!(self.passphrase, Phrase::Absent) {
            keys.push(Key { slot_type: &PASSPHRASE, id: None, secret: None });
        }
        Ok(keys)
    }

    /// The cost of the passphrase, if there is one.
    pub(crate) fn cost(&self) -> Option<Cost> {
        (!matches!(self.passphrase, Phrase::Absent)).then_some(self.cost)
    }

    fn unlock_keys(&mut self, sources: &Sources<'_>) -> Result<()> {
        let keys = self.key_files.unlock(sources)?;
        for recipient in keys.recipients() {
            self.recipients.add(recipient).map_err(UsageFault::Argument)?;
        }
        for key in &keys.plugins {
            add_plugin(&mut self.plugins, key.clone())?;
        }
        Ok(())
    }

    /// Prompts for whatever is still missing.
    pub(crate) fn ask(mut self, sources: &Sources<'_>) -> Result<Chosen> {
        self.unlock_keys(sources)?;
        let Self { purpose, recipients, key_files, plugins, signing, passphrase, cost } = self;
        let keyring = key_files.into_keyring(sources)?;
        let signer = signing.map(|signing| signing.unlock(sources)).transpose()?;
        let passphrase = match passphrase {
            Phrase::Absent => None,
            Phrase::Known(passphrase) => Some(passphrase),
            Phrase::ToAsk => {
                recipients.check_room().map_err(UsageFault::Argument)?;
                let (label, options) = purpose.words();
                Some(Prompt::open(options)?.ask_new(label)?)
            }
        };
        if let Some(invisible) = passphrase.as_ref().and_then(invisible_in) {
            let warning = format_args!("it holds {invisible}, which counts and is hard to type");
            sources.context.console.warn(&Name::Words("the new passphrase"), warning);
        }
        Ok(Chosen {
            recipients,
            plugins,
            withheld: sources.withheld.clone(),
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
        return Err(UsageFault::Argument(Error::Recipients(RecipientsError::TooMany)).into());
    }
    plugins.push(key);
    Ok(())
}
