//! Errors in keys and passphrases.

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

/// The purpose for which a key was given.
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
