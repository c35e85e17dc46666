//! Keys as text, and files of them. No error repeats the text that caused it.

use std::fmt;
use std::ops::RangeInclusive;

use base64ct::{Base64, Encoding as _};
use bech32::primitives::decode::CheckedHrpstring;
use bech32::{Bech32, Checksum, Hrp};
use thiserror::Error;
use zeroize::Zeroizing;

use super::key::{KeyKind, PublicKey, SecretKey};
use super::pair::PairKind::{self, PostQuantum, X25519};
use super::text;
use crate::kdf::{Secret, scrubbed};

const SECRET_KINDS: [KeyKind; 3] =
    [KeyKind::Symmetric, KeyKind::Pair(X25519), KeyKind::Pair(PostQuantum)];

/// The prefix without Bech32's separator.
const fn secret_prefix(kind: KeyKind) -> &'static str {
    match kind {
        KeyKind::Symmetric => "AEGIS-SECRET-KEY-",
        KeyKind::Pair(X25519) => "AGE-SECRET-KEY-",
        KeyKind::Pair(PostQuantum) => "AGE-SECRET-KEY-PQ-",
    }
}

const fn public_prefix(kind: PairKind) -> &'static str {
    match kind {
        X25519 => "age",
        PostQuantum => "age1pq",
    }
}

/// BIP 173's checksum, with no limit on the length.
enum LongBech32 {}

impl Checksum for LongBech32 {
    type MidstateRepr = u32;
    type CorrectionField = <Bech32 as Checksum>::CorrectionField;
    const ROOT_GENERATOR: Self::CorrectionField = Bech32::ROOT_GENERATOR;
    const ROOT_EXPONENTS: RangeInclusive<usize> = Bech32::ROOT_EXPONENTS;
    const CODE_LENGTH: usize = usize::MAX;
    const CHECKSUM_LENGTH: usize = Bech32::CHECKSUM_LENGTH;
    const GENERATOR_SH: [u32; 5] = Bech32::GENERATOR_SH;
    const TARGET_RESIDUE: u32 = Bech32::TARGET_RESIDUE;
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum KeyError {
    #[error("the key is mistyped or incomplete")]
    Mistyped,
    #[error("that is a public key, and a secret key is needed")]
    Public,
    #[error("that is a secret key, and a public key is needed")]
    Secret,
    #[error("that is an SSH key, which aegis-enc cannot use")]
    Ssh,
    #[error("that is a PGP key, which aegis-enc cannot use")]
    Pgp,
    #[error("that is a key for an age plugin, which aegis-enc cannot use")]
    Plugin,
    #[error("the public key is invalid: a low-order point, or not in canonical form")]
    Unsound,
    #[error("not a secret key")]
    NotSecretKey,
    #[error("not a public key")]
    NotPublicKey,
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum KeyFileError {
    #[error("not a key file: it is not text in UTF-8 or UTF-16")]
    NotText,
    #[error("it holds no key")]
    Empty,
    #[error("line {0}: {1}")]
    Line(usize, KeyError),
}

/// What a line claims to be.
enum Claim {
    Secret(KeyKind),
    Public(PairKind),
    Foreign(KeyError),
    Nothing,
}

fn claim(text: &str) -> Claim {
    let starts = |prefix: &str| {
        text.as_bytes()
            .get(..prefix.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
    };
    // Longest prefix first.
    if let Some(kind) = SECRET_KINDS.into_iter().rev().find(|kind| starts(secret_prefix(*kind))) {
        Claim::Secret(kind)
    } else if starts("age1pq1") {
        Claim::Public(PostQuantum)
    } else if starts("age1") {
        match CheckedHrpstring::new::<LongBech32>(text) {
            Ok(valid) if valid.hrp().len() > public_prefix(X25519).len() => {
                Claim::Foreign(KeyError::Plugin)
            }
            _ => Claim::Public(X25519),
        }
    } else if starts("AGE-PLUGIN-") {
        Claim::Foreign(KeyError::Plugin)
    } else if starts("-----BEGIN PGP") {
        Claim::Foreign(KeyError::Pgp)
    } else if [
        "ssh-",
        "ecdsa-sha2-",
        "sk-ssh-",
        "sk-ecdsa-",
        "-----BEGIN OPENSSH",
        "-----BEGIN RSA",
        "PuTTY-",
    ]
    .into_iter()
    .any(starts)
    {
        Claim::Foreign(KeyError::Ssh)
    } else {
        Claim::Nothing
    }
}

fn decode_bech32(text: &str, prefix: &str, bytes: &mut [u8]) -> Result<(), KeyError> {
    let valid = CheckedHrpstring::new::<LongBech32>(text).map_err(|_| KeyError::Mistyped)?;
    if valid.hrp() != Hrp::parse_unchecked(prefix)
        || valid.byte_iter().len() != bytes.len()
        || valid.validate_segwit_padding().is_err()
    {
        return Err(KeyError::Mistyped);
    }
    bytes.iter_mut().zip(valid.byte_iter()).for_each(|(byte, decoded)| *byte = decoded);
    Ok(())
}

/// 64 hex digits, or Base64.
fn decode_bare(text: &str, bytes: &mut [u8; 32]) -> Option<()> {
    if text.len() != 64 {
        return Base64::decode(text, bytes).ok().filter(|decoded| decoded.len() == 32).map(drop);
    }
    for (byte, [high, low]) in bytes.iter_mut().zip(text.as_bytes().as_chunks().0) {
        *byte = (char::from(*high).to_digit(16)? << 4 | char::from(*low).to_digit(16)?) as u8;
    }
    Some(())
}

impl SecretKey {
    pub(crate) fn parse(text: &str) -> Result<Self, KeyError> {
        let mut secret = Secret::zeroed();
        let bytes = secret.bytes_mut();
        let kind = scrubbed(|| match claim(text) {
            Claim::Secret(kind) => decode_bech32(text, secret_prefix(kind), bytes).map(|()| kind),
            Claim::Public(_) => Err(KeyError::Public),
            Claim::Foreign(error) => Err(error),
            Claim::Nothing => {
                decode_bare(text, bytes).map(|()| KeyKind::Symmetric).ok_or(KeyError::NotSecretKey)
            }
        })?;
        Ok(Self { kind, secret })
    }

    pub(crate) fn text(&self) -> Zeroizing<String> {
        let mut text = Zeroizing::new(String::with_capacity(128));
        let prefix = Hrp::parse_unchecked(secret_prefix(self.kind));
        scrubbed(|| {
            bech32::encode_upper_to_fmt::<LongBech32, String>(
                &mut text,
                prefix,
                self.secret.bytes(),
            )
        })
        .expect("a string takes any length");
        text
    }
}

impl PublicKey {
    pub(crate) fn parse(text: &str) -> Result<Self, KeyError> {
        let kind = match claim(text) {
            Claim::Public(kind) => kind,
            Claim::Secret(_) => return Err(KeyError::Secret),
            Claim::Foreign(error) => return Err(error),
            Claim::Nothing if SecretKey::parse(text).is_ok() => return Err(KeyError::Secret),
            Claim::Nothing => return Err(KeyError::NotPublicKey),
        };
        let mut bytes = vec![0; kind.public_len()];
        decode_bech32(text, public_prefix(kind), &mut bytes)?;
        if kind.is_sound(&bytes) { Ok(Self { kind, bytes }) } else { Err(KeyError::Unsound) }
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = Hrp::parse_unchecked(public_prefix(self.kind));
        bech32::encode_lower_to_fmt::<LongBech32, _>(f, prefix, &self.bytes).map_err(|_| fmt::Error)
    }
}

pub(super) fn is_bech32_key(text: &str) -> bool {
    matches!(claim(text), Claim::Secret(_) | Claim::Public(_))
        && CheckedHrpstring::new::<LongBech32>(text).is_ok()
}

/// One key a line, each read by `parse`.
pub(crate) fn parse_key_file<K>(
    bytes: &[u8],
    parse: fn(&str) -> Result<K, KeyError>,
) -> Result<Vec<K>, KeyFileError> {
    let text = text::decode(bytes).ok_or(KeyFileError::NotText)?;
    let mut keys = Vec::new();
    // A lone CR ends a line too, or a comment would swallow the keys after it.
    for (index, line) in text.lines().flat_map(|line| line.split('\r')).enumerate() {
        // Files that were joined may have a byte order mark on any line.
        let line = line.trim_start_matches('\u{feff}');
        let key = line.split_once('#').map_or(line, |(key, _comment)| key).trim();
        if !key.is_empty() {
            keys.push(parse(key).map_err(|error| KeyFileError::Line(index + 1, error))?);
        }
    }
    if keys.is_empty() { Err(KeyFileError::Empty) } else { Ok(keys) }
}

/// The secret keys that stand anywhere in a text, whatever else it holds.
pub(crate) fn secret_keys_in(bytes: &[u8]) -> Vec<SecretKey> {
    let Some(text) = text::decode(bytes) else { return Vec::new() };
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '-');
    let keys = words.filter(|word| word.len() > 64 && matches!(claim(word), Claim::Secret(_)));
    keys.filter_map(|word| SecretKey::parse(word).ok()).collect()
}

/// Whether an argument that should name a file is rather a key, or the contents of a key file.
pub(crate) fn is_key_text(argument: &str) -> bool {
    let is_key = |word| SecretKey::parse(word).is_ok() || PublicKey::parse(word).is_ok();
    argument.split_whitespace().any(is_key) || hide_secret_keys(argument) != argument
}

/// For messages that quote an argument, which may be a secret key given by mistake.
pub(crate) fn hide_secret_keys(message: &str) -> String {
    let in_word: fn(char) -> bool = |it| it.is_ascii_alphanumeric() || "-._+".contains(it);
    // A message has a name's line ends escaped, so a key of many lines fills the rest of one.
    let in_line: fn(char) -> bool = |it| it != '\n';
    let marks = [
        ("-secret-key-", in_word),
        ("age-plugin-", in_word),
        ("private key-----", in_line),
        ("private key block-----", in_line),
        ("putty-user-key-file-", in_line),
    ];
    marks.into_iter().fold(message.into(), |message, (mark, is_in_key)| {
        let (lower, mut hidden, mut shown) = (message.to_ascii_lowercase(), String::new(), 0);
        for start in lower.match_indices(mark).map(|(at, _)| at + mark.len()) {
            let end = message.len() - message[start..].trim_start_matches(is_in_key).len();
            // A shorter word is part of an ordinary name.
            if start >= shown && end - start > 20 {
                hidden.extend([&message[shown..start], "[hidden]"]);
                shown = end;
            }
        }
        hidden + &message[shown..]
    })
}
