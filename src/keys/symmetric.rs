//! A symmetric key, which is itself the slot's secret.

use std::sync::Arc;

use base64ct::{Base64, Encoding};
use zeroize::Zeroizing;

use super::bech32_text::{decode_secret, encode_secret, starts_with};
use super::key::{Key, PublicKey, SecretKey};
use super::{Identity, Recipient, SlotType, expect_len};
use crate::error::Result;
use crate::kdf::{Secret, scrubbed};

const PREFIX: &str = "AEGIS-SECRET-KEY-";

pub(crate) static SYMMETRIC: SlotType = SlotType {
    number: 2,
    name: "symmetric",
    noun: "symmetric key",
    is_public: false,
    check_parameters: |parameters| expect_len(parameters, 0),
    parse_secret: |text| Some(parse(text)?.map(SecretKey::new::<Symmetric>)),
    parse_public: |_| None,
};

/// Takes Bech32, 64 hex digits, or 32 bytes in Base64.
fn parse(text: &str) -> Option<Result<Secret>> {
    if starts_with(text, PREFIX) {
        return Some(decode_secret(text, PREFIX));
    }
    let mut secret = Secret::zeroed();
    let len = scrubbed(|| match text.len() {
        64 => base16ct::mixed::decode(text, secret.bytes_mut()).ok().map(<[u8]>::len),
        _ => Base64::decode(text, secret.bytes_mut()).ok().map(<[u8]>::len),
    });
    (len? == 32).then_some(Ok(secret))
}

#[derive(Clone)]
pub(crate) struct Symmetric(Secret);

impl From<Secret> for Symmetric {
    fn from(secret: Secret) -> Self {
        Self(secret)
    }
}

impl Recipient for Symmetric {
    fn slot_type(&self) -> &'static SlotType {
        &SYMMETRIC
    }

    fn new_slot(&self) -> Result<(Vec<u8>, Secret)> {
        Ok((Vec::new(), self.0.clone()))
    }

    fn identifier(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl Identity for Symmetric {
    fn slot_type(&self) -> &'static SlotType {
        &SYMMETRIC
    }

    fn slot_secret(&self, _parameters: &[u8]) -> Result<Option<Secret>> {
        Ok(Some(self.0.clone()))
    }
}

impl Key for Symmetric {
    fn text(&self) -> Zeroizing<String> {
        encode_secret(PREFIX, &self.0)
    }

    fn public_key(&self) -> Option<PublicKey> {
        None
    }

    fn recipient(&self) -> Arc<dyn Recipient> {
        Arc::new(self.clone())
    }
}
