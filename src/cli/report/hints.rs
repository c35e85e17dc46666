//! The next step that goes with a failure.

use std::io;
use std::path::Path;

use super::failure::{Failure, PluginFault};
use super::name::{Name, escape, shell_quoted};
use super::parity::repair_hint;
use crate::cipher::Backend;
use crate::error::{Error, KeyFormat, Lookalike, Role};

const SALVAGE: &str = "`aegis-enc decrypt --salvage -o PATH` saves what is intact";
const TRY_LATER: &str = "run this again when nothing is writing to it";

/// What the options for each kind of secret are called.
struct SecretOptions {
    key: &'static str,
    recipient: &'static str,
    recipients_file: &'static str,
    passphrase_file: &'static str,
}

const PLAIN: SecretOptions = SecretOptions {
    key: "-k",
    recipient: "-r",
    recipients_file: "-R",
    passphrase_file: "--passphrase-file",
};
const NEW: SecretOptions = SecretOptions {
    key: "--new-key",
    recipient: "--new-recipient",
    recipients_file: "--new-recipients-file",
    passphrase_file: "--new-passphrase-file",
};

pub(super) fn hint(failure: &Failure) -> Option<String> {
    program_hint(failure, &PLAIN)
}

/// We do not read age's files, but age can hand one over with no plaintext on disk.
fn age_hint(name: &Name, failure: &Failure) -> Option<String> {
    let (secret, identity) = match failure {
        Failure::Library(Error::Foreign(Lookalike::Age)) => ("-R me.pub", " -i key.txt"),
        Failure::Library(Error::Foreign(Lookalike::AgePassphrase)) => ("-p", ""),
        Failure::AgeProtected => ("-p -a", ""),
        _ => return None,
    };
    let old = name.path().unwrap_or(Path::new("old.age"));
    let new = if old.extension() == Some("age".as_ref()) {
        old.with_extension("aegis")
    } else {
        old.with_added_extension("aegis")
    };
    let [old, new] = [old, &new].map(|path| shell_quoted(&escape(path.as_os_str())));
    Some(format!(
        "convert it with `aegis-enc encrypt {secret} -o {new} --exec age -d{identity} {old}`"
    ))
}

fn program_hint(failure: &Failure, options: &SecretOptions) -> Option<String> {
    use Failure::*;
    let SecretOptions { key, recipient, recipients_file, .. } = options;
    let hint = match failure {
        About(name, inner) if matches!(**inner, Start(_)) && name.to_string().contains(' ') => {
            "--exec uses no shell, so give the program and its arguments as separate words"
        }
        About(name, inner) if matches!(**inner, Repairable(_)) => &repair_hint(name),
        About(name, inner) => {
            return age_hint(name, inner).or_else(|| program_hint(inner, options));
        }
        OfNewSecret(inner) => return program_hint(inner, &NEW),
        OfArchive(inner) if matches!(inner.cause(), Exists) => {
            "--force replaces it, --skip-existing keeps it, and -C DIR unpacks elsewhere"
        }
        OfArchive(inner) if matches!(inner.cause(), InTheWay) => {
            "move it away, or unpack elsewhere with -C DIR"
        }
        OfArchive(inner) => match program_hint(inner, options)? {
            hint if hint == SALVAGE => "`aegis-enc unpack --salvage` restores what is intact",
            hint => return Some(hint),
        },
        Archive(crate::archive::Error::NotAnArchive) => "`aegis-enc decrypt` gives its contents",
        EmptySource => {
            "is the source's disk mounted? To keep an empty archive, remove the old one first"
        }
        PlainInSource => "write the archive to another file",
        PlainOutput => "move it away; --force replaces it, and writes every other output again too",
        TooManyRemovals(..) => "without --max-delete, -n lists them",
        FolderHasName(_) => {
            "one of the two is out of date; decrypt this one by itself with -o PATH, and give --delete to the mirror's next run"
        }
        LinkedFolder => "remove the link to get a real folder, or unpack elsewhere with -C DIR",
        Create(error) if error.kind() == io::ErrorKind::InvalidFilename => {
            "most file systems take 255 bytes in a name, and .aegis adds 6; shorten it, name the output with -o, or use `aegis-enc pack`"
        }
        NotInArchive => "`aegis-enc list` shows the names",
        LinkToSkipped(_) => "unpack this path alone, to get the archive's contents under it",
        LinkToOther(_) => "unpack that file along with it",
        WithInvisible(..) => "pasting from a web page or document can add those; type it again",
        Library(error) | Argument(error) => return library_hint(error, options),
        NoInput { examples } => &format!("for example\n{examples}"),
        StdinTwice => "name a file, or pass the secret as /dev/fd/3 with `3<`",
        OneInputOnly(_) => "run it once for each, or see --output-dir",
        NoSuffix | NoOutputName | NoArchiveName => "give -o PATH, or -c for standard output",
        BinaryToTerminal => "give -o PATH, redirect it, or for `encrypt` add --armor",
        NoTerminal { options: instead } => &format!("give {instead}"),
        NoKey => "give its key file with -k FILE",
        RecipientIsFile => &format!(
            "{recipients_file} takes a file of public keys, and {key} a file of secret keys"
        ),
        RecipientIsDirectory => "to walk a directory, spell out --recursive",
        UnknownBackend | MissingBackend(_) => {
            let names: Vec<_> = Backend::available().map(|one| one.kind().name()).collect();
            &format!("this CPU has {}", names.join(", "))
        }
        WrongSecret(slots) => &format!("it has slots for {slots}"),
        NoSlotForPlugin(slots) => &format!(
            "it has slots for {slots}. A plugin cannot open what was encrypted to a plain age1 or age1pq1 key, \
            even if it holds that key: open it with another secret, and encrypt with -k and the plugin's identity"
        ),
        NotIntact(_) | ImpossibleLength | BeyondRepair(_) => SALVAGE,
        NoParity => "`aegis-enc verify` checks it, and `aegis-enc rekey --parity 5` adds parity",
        InputIsDirectory => {
            "--recursive takes each file in it; `aegis-enc pack` makes one of them all"
        }
        OutputIsDirectory => "name a file with -o, or a directory with --output-dir",
        Exists => "--force replaces it, and -o PATH writes elsewhere",
        Appeared => {
            "look at what is there; inputs whose names differ only in case need different outputs"
        }
        PassphraseAsArgument => {
            "-p takes no value and asks on the terminal; a script gives --passphrase-file or --passphrase-env"
        }
        SplitMirror(_) => {
            "check what you typed; --force writes the whole mirror anew under this secret"
        }
        MirrorHoldsSource => "give an --output-dir that is apart from the source",
        KeyExists => "choose another name",
        BlockDevice => "--force writes over it",
        InTheWay => "move it away; only a path given with -o is followed",
        Collision(_) => "give them in separate runs, with different outputs",
        OutputIsInput => "write to another file",
        OwnKey => "keep the key apart from the files that it opens",
        PerhapsOwnKey => "if it is no such key, encrypt it without --rm and remove it",
        OtherSpelling(_) => "rename the input, or the old output if it is this input's",
        SetAside(_) => "both are whole; keep the one that you want",
        Changed | Overtaken | OutputGone => TRY_LATER,
        NotText => "give -o PATH, redirect it, or add --force",
        Unset => "the option takes the name of an exported variable, not its value",
        KeyAsPath => &format!("a secret key goes in a file, and a public key with {recipient}"),
        OnlyPluginKeys => {
            "see the file's comments or the plugin's manual; `encrypt -k FILE` needs no public key"
        }
        Plugin(PluginFault::Missing) => "install it, as for age",
        Agent(_) | NotInAgent => {
            "`ssh-add` gives a key to the agent; or give --sign the private key's file"
        }
        WouldLoseSignature => "give --sign KEY with --signer FILE, or --drop-signature",
        NoPublicKey => "`aegis-enc keygen --type pq` makes a key pair",
        SelfTest => "do not trust this build on this machine",
        _ => return None,
    };
    Some(hint.into())
}

fn library_hint(error: &Error, options: &SecretOptions) -> Option<String> {
    use Error::*;
    let SecretOptions { key, recipient, recipients_file, passphrase_file } = options;
    let hint = match error {
        KeyFileLine(_, inner) => return library_hint(inner, options),
        Delegate(_) => return program_hint(Failure::carried_by(error)?, options),
        KeyInOtherFormat(KeyFormat::Pem) => {
            "`ssh-keygen -p -f FILE` converts it in place, so work on a copy"
        }
        KeyOldCipher => "`ssh-keygen -p -Z aes256-ctr -f FILE` converts it in place",
        KeyInOtherFormat(KeyFormat::PemPublic) => "`ssh-keygen -i -m PKCS8 -f FILE` converts it",
        KeyInOtherFormat(KeyFormat::Rfc4716) => "`ssh-keygen -i -f FILE` converts it",
        KeyInOtherFormat(KeyFormat::Putty) => {
            "`puttygen FILE -O private-openssh-new -o NEW` converts it"
        }
        KeyUnsuited(_, Role::Recipient) => {
            "Ed25519 and RSA keys can; `ssh-keygen -t ed25519` makes one"
        }
        KeyUnsuited(_, Role::Signer) => "Ed25519, RSA, and ECDSA P-256 and P-384 keys can",
        NotSshKey => "signatures use SSH keys; `ssh-keygen -t ed25519` makes one",
        Unsigned | OtherSigner(_) => {
            "ask the sender; `ssh-keygen -l -f FILE` shows the fingerprints that you gave"
        }
        KeyIsPublic => {
            &format!("public keys go with {recipient} or {recipients_file}, and can only encrypt")
        }
        KeyIsSecret => &format!(
            "secret keys go in a file, with {key}; `aegis-enc pubkey FILE` prints a pair's public key"
        ),
        KeyIsForeign(_) => {
            "`aegis-enc keygen --type pq` makes a key pair, and `aegis-enc pubkey` prints its public key"
        }
        KeysTogether => {
            &format!("put each key on a line of its own in a file, or repeat {recipient} for each")
        }
        KeyInQuotes => "take the quotes away",
        KeyAssigned | KeyAmongText => "leave only the key; in a file, a comment starts with #",
        KeyLinesEscaped => "turn each `\\n` into a real line end, as `printf %b` does",
        KeyInComment | KeyFileFlattened => {
            "start a new line before the key; to leave a key out, put `# ` before it"
        }
        ArmorQuoted(_) => "take the quoting away, as with `sed 's/^[> ]*//'`",
        ArmorSecondBlock(_) => "put each block in a file of its own",
        ArmorTrailingText(_) | Foreign(Lookalike::LongText) => {
            "if it holds armor, cut that out, from its BEGIN line to its END line"
        }
        NotSecretKey | KeyFileNotText => {
            &format!("for a passphrase use {passphrase_file}; for 32 raw bytes, save `base64 FILE`")
        }
        NotPublicKey => "a public key starts with age1, ssh-ed25519 or ssh-rsa",
        KeyMistyped | KeyUndecodable => "copy the whole key again",
        PassphraseLines => "to use only the first, pass it through `head -n1`",
        PassphraseIsKey => &format!("a key goes in a file, with {key}"),
        PassphraseEncoding => "save or type it as UTF-8",
        OverKdfLimit { .. } => "if that cost is intended, give a higher --kdf-limit",
        TooLong => "use a larger --chunk-size",
        Shrank => TRY_LATER,
        ParityOverwritten(len) => &format!(
            "`head -c {len} FILE > new.aegis` gives that file, and --salvage reads the older one"
        ),
        ParityBehindOther => {
            "`aegis-enc decrypt --salvage` reads the file at the start; to get the older one, write zeros over the first 64 bytes of a copy, and repair that"
        }
        Foreign(Lookalike::OpenPgp) => "try `gpg --decrypt`",
        Foreign(Lookalike::OpenSsl) => "try `openssl enc -d`",
        Foreign(Lookalike::ReEncoded) => "encrypt the original again, with -o PATH or --armor",
        Foreign(Lookalike::TextMode) => "copy it again, in binary mode",
        Damaged(_) | HeaderChecksum | HeaderMac | HeaderVersion | ParityAppended => SALVAGE,
        _ => return None,
    };
    Some(hint.into())
}
