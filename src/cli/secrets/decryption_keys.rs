//! The secrets that open existing files.

use std::mem;
use std::sync::{Arc, Mutex};

use super::key_file::KeyFiles;
use super::prompt::{Answer, Prompt, prepare_argon2};
use super::public_keys::read_lists;
use super::secret_reader::{PassphraseInput, SecretReader};
use crate::api::Decryptor;
use crate::cli::args::{SecretArgs, TrustArgs};
use crate::cli::context::Context;
use crate::cli::messages::Verbosity;
use crate::disk::{Input, InputSource};
use crate::error::Error;
use crate::failure::{About, Failure, Result, SecretError, SlotSummary, UsageError};
use crate::file::{self, LockedFile, ReadReport, UnlockedFile};
use crate::format::Header;
use crate::key_files::{invisible_in, parse_signer};
use crate::keys::plugin::{PLUGIN, PluginKey};
use crate::keys::{
    Keyring, POST_QUANTUM_PAIR, Passphrase, Recipient, Signers, VerifyingKey, X25519_PAIR,
};
use crate::mutex::lock;
use crate::name::{Name, escape};
use crate::source::Source;

/// Trying a passphrase on one salt is slow, so a typed passphrase is rejected after it has failed
/// on this many.
const SALTS_TO_TRY: usize = 4;

/// The secrets as the options give them, before any prompt.
pub(crate) struct OldSecrets {
    key_files: KeyFiles,
    passphrase: PassphraseInput,
    no_secret_given: bool,
    /// Whether the passphrase is asked for only because the default key may not fit.
    is_default: bool,
    pub signers: Signers,
    /// Whether a file's passphrase is asked for even if a key opens it, so that it can be kept.
    pub wants_all: bool,
}

impl OldSecrets {
    pub(crate) fn read(
        args: &SecretArgs,
        trust: &TrustArgs,
        secret_reader: &mut SecretReader<'_>,
    ) -> Result<Self> {
        let no_secret_given = !args.are_given();
        let key_files = KeyFiles::read(&args.keys(), secret_reader)?;
        let passphrase = if no_secret_given || args.is_default {
            PassphraseInput::ToAsk
        } else {
            secret_reader.passphrase(args.passphrase())?
        };
        let keys = read_lists(&trust.signer, parse_signer, secret_reader)?;
        Ok(Self {
            key_files,
            passphrase,
            no_secret_given,
            is_default: args.is_default,
            signers: Signers { keys, allows_unsigned: false },
            wants_all: false,
        })
    }

    pub(crate) fn may_prompt(&self, secret_reader: &SecretReader<'_>) -> bool {
        matches!(self.passphrase, PassphraseInput::ToAsk)
            || self.key_files.may_prompt(secret_reader)
    }

    /// Asks for a passphrase only if one of `headers` needs it, and tries it on them.
    pub(crate) fn complete<'a>(
        mut self,
        label: &str,
        headers: &[Header],
        secret_reader: &SecretReader<'a>,
    ) -> Result<DecryptionKeys<'a>> {
        let keys = mem::take(self.key_files.unlock(secret_reader)?);
        let key_recipients = keys.recipients().collect();
        let plugins = keys.plugins.clone();
        let keyring = keys.into_keyring(secret_reader);
        let mut keys = DecryptionKeys {
            key_recipients,
            plugins,
            context: secret_reader.context,
            decryptor: Decryptor {
                keyring: Keyring { signers: self.signers, ..keyring },
                backend: Some(secret_reader.context.backend),
            },
            reported_signers: Mutex::default(),
            takes_passphrase: !matches!(self.passphrase, PassphraseInput::Absent)
                && !self.is_default,
            no_secret_given: self.no_secret_given,
            was_rejected: false,
        };
        match self.passphrase {
            PassphraseInput::Absent => {}
            PassphraseInput::Known(passphrase) => {
                keys.decryptor.keyring.passphrase = Some(passphrase)
            }
            PassphraseInput::ToAsk => keys.ask(label, headers, self.wants_all)?,
        }
        Ok(keys)
    }
}

pub(crate) struct DecryptionKeys<'a> {
    pub(super) context: Context<'a>,
    pub decryptor: Decryptor,
    /// The recipients to encrypt to, so that the same keys open the new file.
    pub(super) key_recipients: Vec<Arc<dyn Recipient>>,
    pub(super) plugins: Vec<PluginKey>,
    /// The required signers that the user has been told of.
    reported_signers: Mutex<Vec<VerifyingKey>>,
    takes_passphrase: bool,
    no_secret_given: bool,
    /// Whether every passphrase typed was wrong.
    pub was_rejected: bool,
}

impl DecryptionKeys<'_> {
    fn ask(&mut self, label: &str, headers: &[Header], wants_all: bool) -> Result<()> {
        let backend = self.context.backend;
        let needs_passphrase = |header: &&Header| {
            header
                .argon2_params()
                .is_some_and(|params| params.cost.check(self.decryptor.keyring.kdf_limit).is_ok())
                && (wants_all
                    || matches!(
                        file::check_keyring(header, &self.decryptor.keyring, backend),
                        Err(Error::WrongSecret | Error::Delegate(..))
                    ))
        };
        // Files can share a salt and differ in their keys, so a salt counts only where no key fits.
        let mut locked: Vec<&Header> = Vec::new();
        for header in headers {
            let has_new_salt =
                locked.iter().all(|other| other.argon2_params() != header.argon2_params());
            if locked.len() < SALTS_TO_TRY && has_new_salt && needs_passphrase(&header) {
                locked.push(header);
            }
        }
        if locked.is_empty() {
            return Ok(());
        }
        let is_right = |typed: &Passphrase| {
            let passphrase = Some(typed.clone());
            let kdf_limit = self.decryptor.keyring.kdf_limit;
            let keyring = Keyring { passphrase, kdf_limit, ..Keyring::default() };
            let is_wrong = |header: &&Header| {
                file::check_keyring(header, &keyring, backend) == Err(Error::WrongSecret)
            };
            !locked.iter().all(is_wrong)
        };
        let prompt = Prompt::open("--passphrase-file, --passphrase-env or --key")?;
        if let Some(params) = locked[0].argon2_params() {
            prepare_argon2(params.cost);
        }
        let answer = prompt.ask_until(label, is_right)?;
        self.was_rejected = matches!(answer, Answer::Rejected(_));
        let (Answer::Accepted(typed) | Answer::Rejected(typed)) = answer;
        self.decryptor.keyring.passphrase = Some(typed);
        Ok(())
    }

    pub(crate) fn unlock<S: Source>(
        &self,
        name: &Name,
        locked: LockedFile<S>,
    ) -> Result<UnlockedFile<S>> {
        let header = locked.header.clone();
        let opened = self.decryptor.unlock(locked).map_err(|error| match error {
            Error::WrongSecret => self.why_locked(&header),
            error => error.into(),
        });
        let opened = opened.about(name)?;
        self.report_sender(name, &opened.report());
        if opened.layout().is_signed && opened.report().signer.is_none() {
            self.context
                .console
                .damage(name, "going on by the tags alone, since no signature can be checked");
        }
        Ok(opened)
    }

    /// Whether a file may open, as far as that can be told without a prompt, a token or Argon2.
    pub(crate) fn may_open(&self, header: &Header) -> bool {
        let keyring = &self.decryptor.keyring;
        header.argon2_params().is_some()
            || !keyring.delegates.is_empty()
            || file::check_keyring(header, keyring, self.context.backend) != Err(Error::WrongSecret)
    }

    pub(crate) fn report_sender(&self, name: &Name, report: &ReadReport) {
        let console = self.context.console;
        let signer = report.signer.as_ref();
        let known = self.decryptor.keyring.signers.keys.iter().find(|key| Some(*key) == signer);
        if let Some(key) = known {
            let mut named = lock(&self.reported_signers);
            // A person who watches a batch is told of each signer once.
            if console.verbosity == Verbosity::Verbose
                || console.is_interactive && !named.contains(key)
            {
                let comment = key.comment().map(|text| format!(" ({})", escape(text.as_ref())));
                let fingerprint = key.fingerprint();
                let comment = comment.unwrap_or_default();
                console.notice(name, format_args!("signed by {fingerprint}{comment}"));
                named.retain(|other| other != key);
                named.push(key.clone());
            }
            return;
        }
        if let Some(fingerprint) = signer.map(VerifyingKey::fingerprint) {
            let caveat = "which was compared with no known key; --signer FILE does that";
            console.notice(name, format_args!("signed by {fingerprint}, {caveat}"));
        }
        let has_shared_secret = self.takes_passphrase
            || self.decryptor.keyring.keys.iter().any(|key| !key.0.slot_type().is_public);
        if has_shared_secret && report.opened_by.is_public {
            let notice =
                "a key pair opened it, which proves no sender: anyone could have written it";
            console.notice(name, notice);
        }
    }

    /// If `failure` only says that no secret opens a file, this adds what the file would need.
    pub(crate) fn explain(&self, failure: Failure) -> Failure {
        if let Failure::Library(Error::WrongSecret) = failure.cause()
            && let Some(name) = failure.subject()
            && let Some(Ok(locked)) = name.path().map(|path| Input::peek(&InputSource::new(path)))
        {
            return Failure::new(name, self.why_locked(&locked.header));
        }
        failure
    }

    fn why_locked(&self, header: &Header) -> Failure {
        let cost = header
            .argon2_params()
            .map(|params| params.cost.check(self.decryptor.keyring.kdf_limit));
        match cost {
            // The cost is over the limit, so we did not ask for the passphrase.
            Some(Err(over_limit)) if self.takes_passphrase => over_limit.into(),
            None if self.no_secret_given && self.decryptor.keyring.passphrase.is_none() => {
                Failure::Usage(UsageError::NoKey)
            }
            _ => {
                let tried = cost.as_ref().and(self.decryptor.keyring.passphrase.as_ref());
                let has_plugin =
                    self.decryptor.keyring.delegates.iter().any(|key| key.slot_type() == &PLUGIN);
                let has_age_slot = header
                    .slot_types()
                    .flatten()
                    .any(|slot| [&X25519_PAIR, &POST_QUANTUM_PAIR].contains(&slot));
                let slots = SlotSummary::of(header.slot_types());
                let invisible = tried.and_then(invisible_in);
                let has_only_passphrase_slot = matches!(cost, Some(Ok(_))) && slots.total() == 1;
                if has_only_passphrase_slot && tried.is_none() {
                    SecretError::NeedsPassphrase.into()
                } else if has_plugin && has_age_slot && invisible.is_none() {
                    SecretError::NoSlotForPlugin(slots).into()
                } else {
                    SecretError::Wrong(slots, invisible).into()
                }
            }
        }
    }
}
