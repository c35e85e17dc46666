//! The values that options take.

use std::ffi::OsStr;
use std::path::Path;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::cipher::{BackendKind, Cipher};
use crate::format::ChunkSize;
use crate::keys::{KeyKind, PairKind};
use crate::size::Size;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PassphraseSource<'a> {
    Prompt,
    File(&'a Path),
    Variable(&'a OsStr),
}

impl<'a> PassphraseSource<'a> {
    /// The parser lets at most one of the three through.
    pub(crate) fn of(
        prompt: bool,
        file: Option<&'a Path>,
        variable: Option<&'a OsStr>,
    ) -> Option<Self> {
        file.map(Self::File).or(variable.map(Self::Variable)).or(prompt.then_some(Self::Prompt))
    }
}

/// Keeps the parser's trait off the library's public type.
#[derive(Clone, Copy, Default)]
pub(crate) struct CipherName(pub Cipher);

impl ValueEnum for CipherName {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: std::sync::LazyLock<[CipherName; 7]> =
            std::sync::LazyLock::new(|| Cipher::ALL.map(CipherName));
        &*ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.0.name()))
    }
}

impl ValueEnum for BackendKind {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

impl ValueEnum for KeyKind {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Symmetric, Self::Pair(PairKind::PostQuantum), Self::Pair(PairKind::X25519)]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Symmetric => PossibleValue::new("symmetric").help("one key for both directions"),
            Self::Pair(PairKind::PostQuantum) => {
                PossibleValue::new("pq").help("a post-quantum key pair: ML-KEM-768 and X25519")
            }
            Self::Pair(PairKind::X25519) => {
                PossibleValue::new("x25519").help("a key pair with a short public key")
            }
        })
    }
}

pub(super) fn chunk_size(text: &str) -> Result<ChunkSize, &'static str> {
    let size = text.parse().ok().and_then(|Size(len)| ChunkSize::from_len(len));
    size.ok_or("expected a power of two from 4K to 16M")
}

pub(super) fn message_size(text: &str) -> Result<usize, &'static str> {
    let size = text.parse().ok().filter(|Size(len)| (1..=1 << 30).contains(len));
    size.map(|Size(len)| len as usize).ok_or("expected a size from 1 to 1G")
}
