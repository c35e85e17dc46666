//! The seven ciphers by name and size.

use std::fmt;

/// A member of the AEGIS family.
///
/// [`Aegis128`](Self::Aegis128) follows the CAESAR submission, and the others RFC 10032.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cipher {
    /// AEGIS-128, which has only 16-byte tags, and no MAC.
    Aegis128,
    /// AEGIS-128L.
    Aegis128L,
    /// AEGIS-128X2.
    Aegis128X2,
    /// AEGIS-128X4.
    Aegis128X4,
    /// AEGIS-256.
    Aegis256,
    /// AEGIS-256X2.
    Aegis256X2,
    /// AEGIS-256X4, the default on every machine.
    #[default]
    Aegis256X4,
}

impl Cipher {
    pub(crate) const ALL: [Self; 7] = [
        Self::Aegis128,
        Self::Aegis128L,
        Self::Aegis128X2,
        Self::Aegis128X4,
        Self::Aegis256,
        Self::Aegis256X2,
        Self::Aegis256X4,
    ];

    /// The length in bytes of the key, and of the nonce: 16 or 32.
    pub const fn key_len(self) -> usize {
        match self {
            Self::Aegis128 | Self::Aegis128L | Self::Aegis128X2 | Self::Aegis128X4 => 16,
            Self::Aegis256 | Self::Aegis256X2 | Self::Aegis256X4 => 32,
        }
    }

    pub(crate) const fn longest_tag(self) -> TagLen {
        match self {
            Self::Aegis128 => TagLen::Short,
            _ => TagLen::Long,
        }
    }

    pub(crate) const fn has_mac(self) -> bool {
        !matches!(self, Self::Aegis128)
    }

    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Aegis128 => "aegis-128",
            Self::Aegis128L => "aegis-128l",
            Self::Aegis128X2 => "aegis-128x2",
            Self::Aegis128X4 => "aegis-128x4",
            Self::Aegis256 => "aegis-256",
            Self::Aegis256X2 => "aegis-256x2",
            Self::Aegis256X4 => "aegis-256x4",
        }
    }
}

/// The name that the command line uses, such as `aegis-256x4`.
impl fmt::Display for Cipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TagLen {
    Short,
    Long,
}

impl TagLen {
    pub(crate) const fn from_bytes(len: usize) -> Option<Self> {
        match len {
            16 => Some(Self::Short),
            32 => Some(Self::Long),
            _ => None,
        }
    }

    pub(crate) const fn bytes(self) -> usize {
        match self {
            Self::Short => 16,
            Self::Long => 32,
        }
    }
}
