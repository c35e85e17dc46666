//! What can be wrong with keys and passphrases.

use super::Error;

/// Why some text is no key that can be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum KeyError {
    #[error("the key is mistyped or incomplete")]
    Mistyped,
    #[error("that is a public key, and a secret key is needed")]
    IsPublic,
    #[error("that is a secret key, and a public key is needed")]
    IsSecret,
    #[error("that is {0}, which aegis-enc cannot use")]
    IsForeign(&'static str),
    #[error("that is {0}, which cannot {1}")]
    Unsuited(&'static str, Role),
    #[error("that is a key in {0} format, and OpenSSH's is needed")]
    InOtherFormat(KeyFormat),
    #[error("that is a key for an age plugin, which only the aegis-enc program can run")]
    NeedsPlugin,
    #[error("the SSH key is protected, and no passphrase was given for it")]
    Protected,
    #[error("the SSH key is damaged or incomplete, or its type or cipher is one that we lack")]
    Undecodable,
    #[error("the SSH key is protected by 3DES, and that cipher is one that we lack")]
    OldCipher,
    #[error("the public key is invalid: a low-order point, or not in canonical form")]
    Unsound,
    #[error("there are several keys where one belongs")]
    Together,
    #[error("the key is in quotes")]
    InQuotes,
    #[error("the key follows `NAME=`, as in a shell script")]
    Assigned,
    #[error("there is other text beside the key")]
    AmongText,
    #[error("its line ends are written out as `\\n`")]
    LinesEscaped,
    #[error("a key has run on to the text of a comment, and would be left out")]
    InComment,
    #[error("it holds no key outside its comments; its line ends may have been lost")]
    FileFlattened,
    #[error("not a key file: it is not text in UTF-8 or UTF-16")]
    FileNotText,
    #[error("it holds no key")]
    FileEmpty,
    #[error("line {0}: {1}")]
    FileLine(usize, Box<Error>),
    #[error("not an SSH key")]
    NotSsh,
    #[error("not a secret key")]
    NotSecret,
    #[error("not a public key")]
    NotPublic,
    #[error("the signing key gave a signature that does not hold")]
    SigningFailed,
}

/// Why some text cannot be a passphrase.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PassphraseError {
    #[error("the passphrase is empty")]
    Empty,
    #[error("the passphrase is longer than 1 MiB")]
    TooLong,
    #[error("it has several lines, and a passphrase is one")]
    Lines,
    #[error("the passphrase contains a control character")]
    Control,
    #[error("the passphrase is not UTF-8, or UTF-16 with a byte order mark")]
    Encoding,
    #[error("that is a key, not a passphrase")]
    IsKey,
    #[error("the passphrase has a code point that Unicode has not assigned, and may yet redefine")]
    Unassigned,
}

/// Why some secrets cannot share one file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum RecipientsError {
    #[error("a file can have at most 256 secrets")]
    TooMany,
    #[error("a file can have only one passphrase")]
    SecondPassphrase,
    #[error("post-quantum keys cannot share a file with public keys that are not")]
    MixedKeys,
    #[error("a plugin has labelled its key as one that cannot share a file with these others")]
    MixedLabels,
    #[error("these keys would take more than a header's 512 KiB")]
    SlotsTooLong,
}

/// What a key is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Role {
    #[error("receive files")]
    Recipient,
    #[error("be a signer")]
    Signer,
}

/// The ways to store an SSH key that another tool must convert.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum KeyFormat {
    /// A private key that is protected, or of another type than RSA or Ed25519.
    #[error("PEM")]
    Pem,
    #[error("PEM")]
    PemPublic,
    #[error("PuTTY's")]
    Putty,
    #[error("RFC 4716's")]
    Rfc4716,
}
