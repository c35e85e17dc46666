//! The `aegis` crate, which has every cipher but AEGIS-128.

use super::{Case, Sealed};
use crate::cipher::{Cipher, TagLen};

/// The sealed message, and the AEGISMAC of its associated data.
pub fn seal_and_mac(case: &Case) -> Option<(Sealed, Vec<u8>)> {
    macro_rules! with {
        ($module:ident, $aead:ident, $mac:ident) => {
            match case.tag_len {
                TagLen::Short => with!($module, $aead, $mac, 16),
                TagLen::Long => with!($module, $aead, $mac, 32),
            }
        };
        ($module:ident, $aead:ident, $mac:ident, $tag_len:literal) => {{
            let (key, nonce) = (case.key[..].try_into(), case.nonce[..].try_into());
            let (key, nonce) = (key.unwrap(), nonce.unwrap());
            let (ciphertext, tag) = aegis::$module::$aead::<$tag_len>::new(key, nonce)
                .encrypt(&case.plaintext, &case.associated_data);
            let mut mac = aegis::$module::$mac::<$tag_len>::new_with_nonce(key, nonce);
            mac.update(&case.associated_data);
            Some((Sealed { ciphertext, tag: tag.to_vec() }, mac.finalize().to_vec()))
        }};
    }
    match case.cipher {
        Cipher::Aegis128 => None,
        Cipher::Aegis128L => with!(aegis128l, Aegis128L, Aegis128LMac),
        Cipher::Aegis128X2 => with!(aegis128x2, Aegis128X2, Aegis128X2Mac),
        Cipher::Aegis128X4 => with!(aegis128x4, Aegis128X4, Aegis128X4Mac),
        Cipher::Aegis256 => with!(aegis256, Aegis256, Aegis256Mac),
        Cipher::Aegis256X2 => with!(aegis256x2, Aegis256X2, Aegis256X2Mac),
        Cipher::Aegis256X4 => with!(aegis256x4, Aegis256X4, Aegis256X4Mac),
    }
}
