//! The secrets that new files are written for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::key_file::{KeyFiles, distinct_symmetric};
use super::prompt::Prompt;
use super::public_keys::{Addressee, read_lists};
use super::signing::Signing;
use super::sources::{Phrase, Sources};
use super::spaces::invisible_in;
use crate::cipher::Backend;
use crate::cli::args::{KdfCost, PassphraseSource, Sealing};
use crate::cli::context::Context;
use crate::cli::plugin;
use crate::cli::program::Withheld;
use crate::error::{Error, RecipientsError};
use crate::failure::{Result, UsageFault};
use crate::file;
use crate::folder::WantedSlots;
use crate::format::Header;
use crate::kdf::{Cost, Params};
use crate::keys::plugin::{PLUGIN, PluginKey};
use crate::keys::{Keyring, MAX_SLOTS, PASSPHRASE, Recipients, SYMMETRIC, SecretKey, SigningKey};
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
    pub key_files: &'a [PathBuf],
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
            key_files: &secrets.key,
            recipients: &args.recipient,
            recipient_files: &args.recipients_file,
            cost: &args.cost,
            signing_key: sign.as_deref(),
        };
        let has_key_files = !secrets.key.is_empty() || sign.is_some();
        let mut sources = Sources::new(context, secrets.kdf_limit, is_stdin_taken)
            .with_key_passphrase(secrets.key_passphrase.source(), has_key_files)?;
        Ok((Self::read(&request, &mut sources)?, sources))
    }

    pub(crate) fn read(request: &Request<'_>, sources: &mut Sources<'_>) -> Result<Self> {
        let has_keys = !(request.key_files.is_empty()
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
        let key_files = KeyFiles::read(request.key_files, sources)?;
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

    pub(crate) fn will_prompt(&self, sources: &Sources<'_>) -> bool {
        matches!(self.passphrase, Phrase::ToAsk)
            || self.key_files.will_prompt(sources)
            || self.signing.as_ref().is_some_and(|signing| signing.will_prompt(sources))
    }

    /// What a new file's slots will be. To know, it may have to ask for a key file's passphrase.
    pub(crate) fn wanted_slots(&mut self, sources: &Sources<'_>) -> Result<WantedSlots> {
        self.unlock_keys(sources)?;
        let (has_passphrase, keys) =
            (!matches!(self.passphrase, Phrase::Absent), self.recipients.as_slice());
        let mut types: Vec<u8> = keys.iter().map(|key| key.slot_type().number).collect();
        types.extend(self.plugins.iter().map(|_| PLUGIN.number));
        types.extend(has_passphrase.then_some(PASSPHRASE.number));
        types.sort_unstable();
        let built_in = keys.iter().filter_map(|key| key.key_id());
        Ok(WantedSlots {
            types,
            public_keys: built_in
                .chain(self.plugins.iter().filter_map(PluginKey::key_id))
                .collect(),
            symmetric_keys: self.key_files.unlock(sources)?.symmetric(),
            cost: has_passphrase.then_some(self.cost),
        })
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
        let keyring = std::mem::take(self.key_files.unlock(sources)?).into_keyring(sources);
        let Self { purpose, recipients, plugins, signing, passphrase, cost, .. } = self;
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

/// The new secrets, once every prompt has been answered.
pub(crate) struct Chosen {
    /// All but the plugins' keys and the passphrase, on which no work has been done yet.
    recipients: Recipients,
    plugins: Vec<PluginKey>,
    withheld: Withheld,
    pub signer: Option<SigningKey>,
    /// Those of the secrets that can also open a file.
    pub keyring: Keyring,
    cost: Cost,
    /// A mirror's Argon2 salt, which its new files share.
    shared_params: Option<Params>,
}

impl Chosen {
    /// Runs each plugin, and Argon2 if there is a passphrase.
    pub(crate) fn recipients(&self) -> Result<Recipients> {
        let mut recipients = self.recipients.clone();
        for key in &self.plugins {
            recipients
                .add(Arc::new(plugin::wrap(key, &self.withheld)?))
                .map_err(UsageFault::Argument)?;
        }
        if let Some(passphrase) = &self.keyring.passphrase {
            let params =
                self.shared_params.map_or_else(|| Params::with_fresh_salt(self.cost), Ok)?;
            recipients
                .add(passphrase.recipient(params, self.keyring.kdf_limit)?)
                .map_err(UsageFault::Argument)?;
        }
        Ok(recipients)
    }

    /// Tries the secrets on an existing output, and names the kind of one that does not fit. One
    /// that it has no slot for is only being added, provided that another opens it.
    ///
    /// If the passphrase fits at the same cost, new files will share that output's salt, so that
    /// one run of Argon2 opens them all.
    pub(crate) fn try_on(&mut self, header: &Header, backend: Backend) -> Option<&'static str> {
        let Keyring { keys, passphrase, .. } = &self.keyring;
        // No key is unlocked, and no token touched, only to be tried.
        let opens = |keyring| match file::try_keyring(
            header,
            &Keyring { delegates: Vec::new(), ..keyring },
            backend,
        ) {
            Err(Error::WrongSecret) => Some(false),
            // Damage or a high cost says nothing about the secret.
            tried => tried.ok().map(|_| true),
        };
        let (mut by_key, mut by_passphrase) = (None, None);
        if !keys.is_empty() {
            by_key = opens(Keyring { passphrase: None, ..self.keyring.clone() });
        }
        if passphrase.is_some() {
            by_passphrase = opens(Keyring { keys: Vec::new(), ..self.keyring.clone() });
        }
        let has_slot_for =
            |key: &SecretKey| header.slot_types().any(|slot| slot == Some(key.0.slot_type()));
        let params = header.argon2_params();
        let fitting =
            params.filter(|params| by_passphrase == Some(true) && params.cost == self.cost);
        self.shared_params = self.shared_params.or(fitting);
        // A symmetric key that does not open it has been swapped in, if a slot of its type is left over.
        let symmetric = distinct_symmetric(keys);
        let opening = symmetric
            .iter()
            .filter(|key| {
                opens(Keyring { keys: vec![(*key).clone()], ..Keyring::default() }) != Some(false)
            })
            .count();
        let symmetric_slots = header.slot_types().filter(|slot| *slot == Some(&SYMMETRIC)).count();
        let is_swapped = opening < symmetric.len() && opening < symmetric_slots;
        if by_passphrase == Some(false) && (params.is_some() || by_key != Some(true)) {
            Some("passphrase")
        } else if is_swapped
            || by_key == Some(false)
                && (keys.iter().any(has_slot_for) || by_passphrase != Some(true))
        {
            Some("key")
        } else {
            None
        }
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
