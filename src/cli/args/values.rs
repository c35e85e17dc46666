//! The values that options take.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cipher::{BackendKind, Cipher};
use crate::failure::Result;
use crate::file::{Layer, ParityPercent};
use crate::format::ChunkSize;
use crate::size::Size;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PassphraseSource<'a> {
    Prompt,
    File(&'a Path),
    Variable(&'a OsStr),
    /// A line for the shell, which prints the passphrase.
    Command(&'a OsStr),
}

/// Where the text of some secret keys is.
#[derive(Clone, Copy)]
pub(crate) enum KeySource<'a> {
    File(&'a Path),
    Variable(&'a OsStr),
}

impl<'a> KeySource<'a> {
    pub(crate) fn files(paths: &'a [PathBuf]) -> Vec<Self> {
        paths.iter().map(|path| Self::File(path)).collect()
    }
}

impl<'a> PassphraseSource<'a> {
    /// The parser lets at most one of the three options through.
    pub(crate) fn of(
        prompt: bool,
        file: Option<&'a Path>,
        variable: Option<&'a OsStr>,
    ) -> Option<Self> {
        file.map(Self::File).or(variable.map(Self::Variable)).or(prompt.then_some(Self::Prompt))
    }
}

/// Takes one of `values` by its name. The option must set `ignore_case`.
fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    values: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.map(name)).try_map(move |typed| {
        values
            .into_iter()
            .find(|value| name(*value).eq_ignore_ascii_case(&typed))
            .ok_or("unknown name")
    })
}

pub(super) fn cipher() -> impl TypedValueParser<Value = Cipher> {
    one_of(Cipher::ALL, Cipher::name)
}

pub(super) fn backend() -> impl TypedValueParser<Value = BackendKind> {
    one_of(BackendKind::ALL, BackendKind::name)
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum KeyType {
    /// one key for both directions
    Symmetric,
    /// a post-quantum key pair: ML-KEM-768 and X25519
    Pq,
    /// a key pair with a short public key
    X25519,
    /// a passphrase of eight random words
    Passphrase,
}

pub(super) fn chunk_size(text: &str) -> Result<ChunkSize, &'static str> {
    let size = text.parse().ok().and_then(|Size(len)| ChunkSize::from_len(len));
    size.ok_or("expected a power of two from 4K to 16M")
}

pub(super) fn percent(text: &str) -> Result<ParityPercent, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.and_then(ParityPercent::new).ok_or("expected a whole percentage from 1 to 50")
}

/// The layer that `rekey --parity` asks for.
pub(super) fn percent_or_none(text: &str) -> Result<Layer, &'static str> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(Layer::Binary);
    }
    percent(text).map(Layer::Parity).or(Err("expected a whole percentage from 1 to 50, or none"))
}

pub(super) fn message_size(text: &str) -> Result<usize, &'static str> {
    let size = text.parse().ok().filter(|Size(len)| (1..=1 << 30).contains(len));
    size.map(|Size(len)| len as usize).ok_or("expected a size from 1 to 1G")
}
