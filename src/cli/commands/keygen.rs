//! `aegis-enc keygen`.

use std::io::Write;
use std::path::Path;

use zeroize::Zeroizing;

use crate::cli::args::{KeyType, Keygen, PassphraseSource};
use crate::cli::context::Context;
use crate::cli::messages::{Console, Verbosity, path_for_shell, write_stderr};
use crate::cli::secrets::{NewSecretArgs, NewSecrets, Purpose, SecretReader};
use crate::disk::{Committer, ContentKind, Durability, Output, Target, TargetKind, WritePolicy};
use crate::error::Error;
use crate::failure::{About, Failure, PlanError, Result, SecretError, Status, UsageError};
use crate::file::{self, Layer, Options, Serial};
use crate::kdf::Secret;
use crate::keys::{Pair, PostQuantum, PublicKey, Recipients, SecretKey, Symmetric, X25519};
use crate::os::{self, FileKind};
use crate::source::Sequential;

pub(crate) fn keygen(args: &Keygen, context: &Context<'_>) -> Result<Status> {
    let mut secret_reader = SecretReader::new(context, args.kdf_limit, false);
    let protection = read_protection(args, &mut secret_reader)?;
    let target = checked_target(args, &secret_reader)?;
    let recipients = match protection {
        Some(secrets) => Some(secrets.ask(&secret_reader)?.recipients()?),
        None => None,
    };

    let (text, public_key) = generate(args.kind)?;
    write_key_file(&text, &target, recipients, context)?;

    report_key_file(&target, context.console);
    if let Some(key) = public_key
        && context.console.verbosity != Verbosity::Quiet
    {
        report_public_key(&key, args, &target, context.console);
    }
    Ok(Status::Done)
}

/// Reads the passphrase that is to protect the key file, if the options ask for one.
fn read_protection(
    args: &Keygen,
    secret_reader: &mut SecretReader<'_>,
) -> Result<Option<NewSecrets>> {
    let file = args.passphrase_file.as_deref();
    let variable = args.passphrase_env.as_deref();
    let command = args.passphrase_command.as_deref().map(PassphraseSource::Command);
    let passphrase = command.or(PassphraseSource::of(args.passphrase, file, variable));
    args.cost.chosen(passphrase.is_some())?;
    if passphrase.is_some() && args.kind == KeyType::Passphrase {
        return Err(
            UsageError::Conflict("--type passphrase", "a passphrase that protects it").into()
        );
    }
    if passphrase.is_none() {
        return Ok(None);
    }
    let request = NewSecretArgs {
        purpose: Purpose::ProtectKey,
        passphrase,
        keys: Vec::new(),
        recipients: &[],
        recipient_files: &[],
        cost: &args.cost,
        signing_key: None,
    };
    NewSecrets::read(&request, secret_reader).map(Some)
}

fn checked_target(args: &Keygen, secret_reader: &SecretReader<'_>) -> Result<Target> {
    let target = Target::explicit(args.output.as_deref().unwrap_or(Path::new("-")))?;
    if let Some(stat) = target.existing
        && (matches!(target.route, TargetKind::File(_)) || stat.kind == FileKind::Block)
    {
        return Err(Failure::new(&target.name, SecretError::KeyExists));
    }
    if target.is_in_set(&secret_reader.files) {
        return Err(Failure::new(&target.name, PlanError::HoldsSecret));
    }
    target.check_existing(false)?;
    Ok(target)
}

/// Returns the text of a new key file, and the public key if the secret has one.
fn generate(kind: KeyType) -> Result<(Zeroizing<String>, Option<PublicKey>)> {
    let key = match kind {
        KeyType::Symmetric => Some(SecretKey::random::<Symmetric>()?),
        KeyType::Pq => Some(SecretKey::random::<Pair<PostQuantum>>()?),
        KeyType::X25519 => Some(SecretKey::random::<Pair<X25519>>()?),
        KeyType::Passphrase => None,
    };
    let public_key = key.as_ref().and_then(SecretKey::public_key);
    let comment =
        public_key.as_ref().map(|key| format!("# public key: {key}\n")).unwrap_or_default();
    let secret = key.map_or_else(random_words, |key| Ok(key.0.text()))?;
    let text = Zeroizing::new([&comment, secret.as_str(), "\n"].concat());

    Ok((text, public_key))
}

/// Writes `text` to `target`, encrypted if there are `recipients`.
fn write_key_file(
    text: &str,
    target: &Target,
    recipients: Option<Recipients>,
    context: &Context<'_>,
) -> Result<()> {
    let policy = WritePolicy::new(ContentKind::Plaintext, Durability::Synced, false);
    let mut output = Output::open(target, policy, None)?;
    match recipients {
        Some(recipients) => {
            // With armor, a key file is always text that can be printed or pasted.
            let options =
                Options { layer: Layer::Armor, backend: context.backend, ..Options::default() };
            file::create(&mut output, &recipients, &options).and_then(|created| {
                created.copy_from(&mut Sequential(text.as_bytes()), Serial).map(drop)
            })
        }
        None => output.write_all(text.as_bytes()).map_err(Error::write),
    }
    .about(&target.name)?;
    Committer::new(policy.durability, context.console).commit_alone(output.finish()?)
}

fn report_key_file(target: &Target, console: &Console) {
    let written = target.path().map_or(target.existing, |path| os::stat(path).ok());
    if written.is_some_and(|stat| stat.kind == FileKind::Regular && stat.mode & 0o044 != 0) {
        let cause = match target.path() {
            Some(_) => "its file system has no modes, so keep the key elsewhere",
            None => "-o FILE makes a private one",
        };
        console.warn(&target.name, format_args!("others can read this file; {cause}"));
    }
    if console.is_interactive && target.path().is_some() {
        console.notice(
            &target.name,
            "wrote a new secret; back it up: without this key you cannot decrypt your files",
        );
    }
}

fn report_public_key(key: &PublicKey, args: &Keygen, target: &Target, console: &Console) {
    // A post-quantum key would fill the screen. A script that reads this still gets all of it.
    if console.is_interactive && key.to_string().len() > 200 {
        let file = match &args.output {
            Some(path) if target.path().is_some() => path_for_shell(path),
            _ => "FILE".into(),
        };
        write_stderr(&format!("Its public key is long; `aegis-enc pubkey {file}` prints it.\n"));
    } else {
        write_stderr(&format!("Public key: {key}\n"));
    }
}

/// The English word list of BIP 39, by Marek Palatinus, Pavol Rusnak, Aaron Voisine and Sean Bowe.
const WORDS: &str = include_str!("bip-39-english.txt");

/// Eight of the list's 2,048 words, which is 88 bits.
fn random_words() -> Result<Zeroizing<String>, Error> {
    let list: Vec<&str> = WORDS.lines().collect();
    let random = Secret::random()?;
    // The string is allocated at its full size, because growing it would leave a copy in memory.
    let mut words = Zeroizing::new(String::with_capacity(80));
    for pair in &random.bytes().as_chunks().0[..8] {
        // 2,048 divides 65,536, so every word is equally likely.
        words.extend([list[usize::from(u16::from_le_bytes(*pair)) % list.len()], " "]);
    }
    words.pop();
    Ok(words)
}
