//! The secret that the snapshots of one series share, and all that is derived from it.

use std::fmt;
use std::hash::{Hash as HashTrait, Hasher};
use std::sync::Arc;

use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::archive::{ContentHasher, Hash};
use crate::error::Result;
use crate::kdf;

/// The keyed hash by which a snapshot names a file's contents, or a piece.
pub(crate) type Digest = [u8; 16];

const HASH_CONTEXT: &str = "aegis-enc 2027-01 history hash";
const CUTTER_CONTEXT: &str = "aegis-enc 2027-01 history cutter";

/// Someone who has only a history's public key cannot learn its series. So a snapshot with the same
/// series as ours was not planted by such a person.
#[derive(Clone)]
pub(crate) struct Series(Arc<Secrets>);

struct Secrets {
    series: Zeroizing<[u8; 32]>,
    hash_key: Zeroizing<[u8; 32]>,
}

impl Series {
    pub(crate) fn random() -> Result<Self> {
        let mut bytes = Zeroizing::new([0; 32]);
        kdf::fill_random(&mut *bytes)?;
        Ok(Self::new(bytes))
    }

    fn new(series: Zeroizing<[u8; 32]>) -> Self {
        let hash_key = Zeroizing::new(blake3::derive_key(HASH_CONTEXT, &*series));
        Self(Arc::new(Secrets { series, hash_key }))
    }

    pub(crate) fn from_hex(digits: &str) -> Option<Self> {
        let mut bytes = Zeroizing::new([0; 32]);
        let len = base16ct::lower::decode(digits, &mut *bytes).ok()?.len();
        (len == bytes.len()).then(|| Self::new(bytes))
    }

    pub(crate) fn to_hex(&self) -> Zeroizing<String> {
        Zeroizing::new(base16ct::lower::encode_string(&*self.0.series))
    }

    /// The digest of contents whose plain hash is `hash`.
    pub(crate) fn digest(&self, hash: &Hash) -> Digest {
        let keyed = blake3::keyed_hash(&self.0.hash_key, hash);
        *keyed.as_bytes().first_chunk().expect("a hash is longer than a digest")
    }

    pub(crate) fn digest_of_bytes(&self, bytes: &[u8]) -> Digest {
        let mut hasher = ContentHasher::default();
        hasher.add(0, bytes);
        self.digest(&hasher.finish(bytes.len() as u64))
    }

    /// The table of the gear hash that cuts files into pieces.
    pub(crate) fn cutter_table(&self) -> Zeroizing<gearhash::Table> {
        let mut stream =
            blake3::Hasher::new_derive_key(CUTTER_CONTEXT).update(&*self.0.series).finalize_xof();
        Zeroizing::new(std::array::from_fn(|_| {
            let mut bytes = [0; 8];
            stream.fill(&mut bytes);
            u64::from_le_bytes(bytes)
        }))
    }
}

impl PartialEq for Series {
    fn eq(&self, other: &Self) -> bool {
        self.0.series.ct_eq(&*other.0.series).into()
    }
}

impl Eq for Series {}

impl HashTrait for Series {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.series.hash(state);
    }
}

impl fmt::Debug for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Series").finish_non_exhaustive()
    }
}
