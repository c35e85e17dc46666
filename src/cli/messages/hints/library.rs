//! The hints for the library's errors, which concern keys and the contents of files.

use super::{HintContext, INVISIBLE, SecretOptions, TRY_LATER};
use crate::error::{
    AgentError, ArmorError, Error, ForeignFormat, HeaderError, KeyError, KeyFormat, ParityError,
    PassphraseError, PluginError, PromptError, Role,
};
use crate::os;

pub(super) fn library_hint(error: &Error, context: HintContext) -> Option<String> {
    use Error::*;
    let key = context.options.key;
    let hint = match error {
        Key(error) => return key_hint(error, context),
        Delegate(_, cause) => return library_hint(cause, context),
        Passphrase(PassphraseError::Lines) => "to use only the first, pass it through `head -n1`",
        Passphrase(PassphraseError::IsKey) => &format!("a key goes in a file, with {key}"),
        Passphrase(PassphraseError::Encoding) => "save or type it as UTF-8",
        Armor(ArmorError::Quoted(_)) => "take the quoting away, as with `sed 's/^[> ]*//'`",
        Armor(ArmorError::SecondBlock(_)) => "put each block in a file of its own",
        Armor(ArmorError::TrailingText(_)) => {
            "if it holds armor, cut that out, from its BEGIN line to its END line"
        }
        Parity(ParityError::Overwritten(len)) => &format!(
            "`head -c {len} FILE > new.aegis` gives that file, and --salvage reads the older one"
        ),
        Parity(ParityError::StartsWithOtherFile) => {
            "`aegis-enc decrypt --salvage` reads the file at the start; to get the older one, write zeros over the first 64 bytes of a copy, and repair that"
        }
        Parity(ParityError::Appended) => context.salvage(),
        Header(HeaderError::Checksum | HeaderError::Mac | HeaderError::Version) => {
            context.salvage()
        }
        Unsigned | OtherSigner(_) => {
            "ask the sender; `ssh-keygen -l -f FILE` shows the fingerprints that you gave"
        }
        Foreign(ForeignFormat::LongText) => {
            "if it holds armor, cut that out, from its BEGIN line to its END line"
        }
        OverKdfLimit { .. } => "if that cost is intended, give a higher --kdf-limit",
        TooLong => "use a larger --chunk-size",
        Shrank => TRY_LATER,
        Foreign(ForeignFormat::OpenPgp) => "try `gpg --decrypt`",
        Foreign(ForeignFormat::OpenSsl) => "try `openssl enc -d`",
        Foreign(ForeignFormat::ReEncoded) => "encrypt the original again, with -o PATH or --armor",
        Foreign(ForeignFormat::TextMode) => "copy it again, in binary mode",
        Damaged(_) => context.salvage(),
        Prompt(PromptError::NoTerminal { options }) => &format!("give {options}"),
        Prompt(PromptError::Mismatch) if os::is_in_pipeline() => {
            "if another program in the pipeline asked at the same time, it may have taken a line; --exec starts a program after the prompts"
        }
        Prompt(PromptError::WrongForKey(Some(_))) => INVISIBLE,
        Plugin(PluginError::Missing) => "install it, as for age",
        Agent(AgentError::Unreachable(_) | AgentError::LacksKey) => {
            "`ssh-add` gives a key to the agent; or give --sign the private key's file"
        }
        _ => return None,
    };
    Some(hint.into())
}

fn key_hint(error: &KeyError, context: HintContext) -> Option<String> {
    use KeyError::*;
    let SecretOptions { key, recipient, recipients_file, passphrase_file } = context.options;
    let hint = match error {
        FileLine(_, inner) => return library_hint(inner, context),
        InOtherFormat(KeyFormat::Pem) => {
            "`ssh-keygen -p -f FILE` converts it in place, so work on a copy"
        }
        OldCipher => "`ssh-keygen -p -Z aes256-ctr -f FILE` converts it in place",
        InOtherFormat(KeyFormat::PemPublic) => "`ssh-keygen -i -m PKCS8 -f FILE` converts it",
        InOtherFormat(KeyFormat::Rfc4716) => "`ssh-keygen -i -f FILE` converts it",
        InOtherFormat(KeyFormat::Putty) => {
            "`puttygen FILE -O private-openssh-new -o NEW` converts it"
        }
        UnsuitableType(_, Role::Recipient) => {
            "Ed25519 and RSA keys can; `ssh-keygen -t ed25519` makes one"
        }
        UnsuitableType(_, Role::Signer) => "Ed25519, RSA, and ECDSA P-256 and P-384 keys can",
        NotSsh => "signatures use SSH keys; `ssh-keygen -t ed25519` makes one",
        IsPublic => {
            &format!("public keys go with {recipient} or {recipients_file}, and can only encrypt")
        }
        IsSecret => &format!(
            "secret keys go in a file, with {key}; `aegis-enc pubkey FILE` prints a pair's public key"
        ),
        IsForeign(_) => {
            "`aegis-enc keygen --type pq` makes a key pair, and `aegis-enc pubkey` prints its public key"
        }
        SeveralKeys => {
            &format!("put each key on a line of its own in a file, or repeat {recipient} for each")
        }
        InQuotes => "take the quotes away",
        ShellAssignment | SurroundedByText => {
            "leave only the key; in a file, a comment starts with #"
        }
        LinesEscaped => "turn each `\\n` into a real line end, as `printf %b` does",
        InComment | FileFlattened => {
            "start a new line before the key; to leave a key out, put `# ` before it"
        }
        NotSecret | FileNotText => {
            &format!("for a passphrase use {passphrase_file}; for 32 raw bytes, save `base64 FILE`")
        }
        NotPublic => "a public key starts with age1, ssh-ed25519 or ssh-rsa",
        Mistyped | Undecodable => "copy the whole key again",
        _ => return None,
    };
    Some(hint.into())
}
