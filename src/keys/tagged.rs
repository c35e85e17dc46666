//! The stanzas of age's tagged recipients, `age1tag1` and `age1tagpq1` (C2SP `age`).
//!
//! A token's plugin opens these stanzas. No plugin writes them, since age does that itself.

use base64ct::{Base64Unpadded, Encoding};
use hkdf::Hkdf;
use hpke::aead::ChaCha20Poly1305;
use hpke::kdf::HkdfSha256;
use hpke::kem::{DhP256HkdfSha256, MlKem768P256};
use hpke::{Deserializable, Kem, OpModeS, Serializable};
use p256::elliptic_curve::sec1::ToSec1Point;
use sha2::{Digest, Sha256};

use super::plugin::PluginKey;
use super::{POST_QUANTUM_LABEL, stanza};
use crate::error::{KeyError, Result};
use crate::kdf::scrubbed;

const COMPRESSED_POINT_LEN: usize = 33;
const ML_KEM_KEY_LEN: usize = 1184;

pub(crate) struct TaggedKey {
    kem_key: KemKey,
    /// The P-256 point as the key's text has it, which the tag is made from.
    point: Vec<u8>,
}

enum KemKey {
    Classic(Box<<DhP256HkdfSha256 as Kem>::PublicKey>),
    PostQuantum(Box<<MlKem768P256 as Kem>::PublicKey>),
}

impl TaggedKey {
    /// Returns `None` for a key that is not a tagged recipient.
    pub(crate) fn parse(key: &PluginKey) -> Result<Option<Self>> {
        if key.is_identity {
            Ok(None)
        } else if key.plugin == "tag" {
            let mut point = vec![0; COMPRESSED_POINT_LEN];
            key.decode(&mut point)?;
            let public =
                p256::PublicKey::from_sec1_bytes(&point).or(Err(KeyError::InvalidPublicKey))?;
            let whole = public.to_sec1_point(false);
            let kem_key =
                Deserializable::from_bytes(whole.as_bytes()).or(Err(KeyError::InvalidPublicKey))?;
            Ok(Some(Self { kem_key: KemKey::Classic(Box::new(kem_key)), point }))
        } else if key.plugin == "tagpq" {
            let mut bytes = vec![0; <MlKem768P256 as Kem>::PublicKey::size()];
            key.decode(&mut bytes)?;
            let kem_key = Deserializable::from_bytes(&bytes).or(Err(KeyError::InvalidPublicKey))?;
            let point = bytes.split_off(ML_KEM_KEY_LEN);
            Ok(Some(Self { kem_key: KemKey::PostQuantum(Box::new(kem_key)), point }))
        } else {
            Ok(None)
        }
    }

    /// Returns the stanza that wraps `seed`, and the key's labels.
    pub(crate) fn wrap(&self, seed: &[u8]) -> Result<(Vec<u8>, Vec<String>)> {
        Ok(match &self.kem_key {
            KemKey::Classic(key) => {
                (self.stanza::<DhP256HkdfSha256>(key, "p256tag", seed)?, Vec::new())
            }
            KemKey::PostQuantum(key) => (
                self.stanza::<MlKem768P256>(key, "mlkem768p256tag", seed)?,
                vec![POST_QUANTUM_LABEL.into()],
            ),
        })
    }

    fn stanza<K: Kem>(
        &self,
        key: &K::PublicKey,
        stanza_type: &str,
        seed: &[u8],
    ) -> Result<Vec<u8>> {
        let label = format!("age-encryption.org/{stanza_type}");
        let sealed = scrubbed(|| {
            hpke::single_shot_seal::<ChaCha20Poly1305, HkdfSha256, K>(
                &OpModeS::Base,
                key,
                label.as_bytes(),
                seed,
                &[],
            )
        });
        let (enc, body) = sealed.or(Err(KeyError::InvalidPublicKey))?;
        let enc = enc.to_bytes();
        // The tag lets a plugin find its own stanza without asking for a PIN or a touch.
        let tagged = [&enc[..], &Sha256::digest(&self.point)[..4]].concat();
        let (tag, _) = Hkdf::<Sha256>::extract(Some(label.as_bytes()), &tagged);
        let [tag, enc] = [&tag[..4], &enc[..]].map(Base64Unpadded::encode_string);
        Ok(stanza::encode(&[stanza_type, &tag, &enc], &body).to_vec())
    }
}
