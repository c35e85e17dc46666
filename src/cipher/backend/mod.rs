//! The back ends, and the choice of one at run time.

#![allow(unsafe_code)]

/// Defines a back end's `run`, with a row for each cipher: its state, and the vector that holds it.
///
/// One state alone waits on the latency of the AES instruction, so as many run together as the
/// registers hold. A cipher with more lanes than the vector has is split into `groups` states.
/// One loop runs `abreast` of those, for each of `frames` messages.
macro_rules! cipher_table {
    ($cpu:ty: $($cipher:ident => $state:ident on $vector:ty,
        groups: $groups:literal, abreast: $abreast:literal, frames: $frames:literal;)+) => {
        impl $cpu {
            #[inline(always)]
            pub(super) fn run(self, cipher: super::Cipher, call: super::Call<'_, '_>) {
                use crate::cipher::{driver::run, state};
                match cipher {
                    $(super::Cipher::$cipher => {
                        run::<$vector, state::$state<_>, $groups, $abreast, $frames>(self, call)
                    })+
                }
            }
        }
    };
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[macro_use]
mod register;

#[cfg(target_arch = "x86_64")]
mod aesni;
#[cfg(target_arch = "aarch64")]
mod armv8;
#[forbid(unsafe_code)]
mod bitslice;
#[cfg(target_arch = "aarch64")]
mod dit;
mod pair;
#[forbid(unsafe_code)]
mod portable;
#[cfg(target_arch = "x86_64")]
mod vaes256;
#[cfg(target_arch = "x86_64")]
mod vaes512;

use std::fmt;

use super::message::Call;
use super::variant::Cipher;

/// A back end that this CPU may or may not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BackendKind {
    Vaes512,
    Vaes256,
    AesNi,
    Armv8,
    Portable,
}

impl BackendKind {
    /// Every back end, fastest first.
    pub(crate) const ALL: [Self; 5] =
        [Self::Vaes512, Self::Vaes256, Self::AesNi, Self::Armv8, Self::Portable];

    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Vaes512 => "vaes512",
            Self::Vaes256 => "vaes256",
            Self::AesNi => "aesni",
            Self::Armv8 => "armv8",
            Self::Portable => "portable",
        }
    }
}

/// A back end that this CPU has.
#[derive(Clone, Copy)]
pub(crate) struct Backend(Proof);

#[derive(Clone, Copy)]
enum Proof {
    #[cfg(target_arch = "x86_64")]
    Vaes512(vaes512::Vaes512),
    #[cfg(target_arch = "x86_64")]
    Vaes256(vaes256::Vaes256),
    #[cfg(target_arch = "x86_64")]
    AesNi(aesni::AesNi),
    #[cfg(target_arch = "aarch64")]
    Armv8(armv8::Armv8),
    Portable,
}

impl Backend {
    pub(crate) const PORTABLE: Self = Self(Proof::Portable);

    pub(crate) fn detect(kind: BackendKind) -> Option<Self> {
        let proof = match kind {
            #[cfg(target_arch = "x86_64")]
            BackendKind::Vaes512 => Proof::Vaes512(vaes512::Vaes512::detect()?),
            #[cfg(target_arch = "x86_64")]
            BackendKind::Vaes256 => Proof::Vaes256(vaes256::Vaes256::detect()?),
            #[cfg(target_arch = "x86_64")]
            BackendKind::AesNi => Proof::AesNi(aesni::AesNi::detect()?),
            #[cfg(target_arch = "aarch64")]
            BackendKind::Armv8 => Proof::Armv8(armv8::Armv8::detect()?),
            BackendKind::Portable => Proof::Portable,
            _ => return None,
        };
        Some(Self(proof))
    }

    /// The back ends that this CPU has, fastest first.
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        BackendKind::ALL.into_iter().filter_map(Self::detect)
    }

    pub(crate) fn kind(self) -> BackendKind {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Proof::Vaes512(_) => BackendKind::Vaes512,
            #[cfg(target_arch = "x86_64")]
            Proof::Vaes256(_) => BackendKind::Vaes256,
            #[cfg(target_arch = "x86_64")]
            Proof::AesNi(_) => BackendKind::AesNi,
            #[cfg(target_arch = "aarch64")]
            Proof::Armv8(_) => BackendKind::Armv8,
            Proof::Portable => BackendKind::Portable,
        }
    }

    #[inline(always)]
    pub(super) fn run(self, cipher: Cipher, call: Call<'_, '_>) {
        #[cfg(target_arch = "aarch64")]
        let _mode = dit::DataIndependentTiming::enter();
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Proof::Vaes512(cpu) => cpu.run(cipher, call),
            #[cfg(target_arch = "x86_64")]
            Proof::Vaes256(cpu) => cpu.run(cipher, call),
            #[cfg(target_arch = "x86_64")]
            Proof::AesNi(cpu) => cpu.run(cipher, call),
            #[cfg(target_arch = "aarch64")]
            Proof::Armv8(cpu) => cpu.run(cipher, call),
            Proof::Portable => portable::Portable.run(cipher, call),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.kind().name())
    }
}
