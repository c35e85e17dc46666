//! Headers taken apart and put together by the specification alone, as a forger would.

use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::cipher::Cipher;
use crate::keys::SecretKey;

pub const PASSPHRASE: u8 = 1;
pub const SYMMETRIC: u8 = 2;
pub const X25519: u8 = 3;
pub const POST_QUANTUM: u8 = 4;
pub const UNKNOWN: u8 = 200;

type Key = [u8; 32];

#[derive(Clone)]
pub struct Forgery {
    pub version: u8,
    pub cipher: u8,
    pub exponent: u8,
    /// The type and the body of each slot.
    pub slots: Vec<(u8, Vec<u8>)>,
    /// Bytes that follow the last slot, but are counted in the length of the slots.
    pub stray_bytes: Vec<u8>,
    /// The sealed signer record.
    pub record: Option<Vec<u8>>,
    mac: Vec<u8>,
    pub frames: Vec<u8>,
}

pub fn hkdf(secret: &Key, info: &[&[u8]]) -> Key {
    let mut key = [0; 32];
    Hkdf::<Sha256>::new(None, secret).expand(&info.concat(), &mut key).unwrap();
    key
}

impl Forgery {
    pub fn of(file: &[u8]) -> Self {
        let slots_len = u32::from_be_bytes(file[11..15].try_into().unwrap());
        let (mut unread, mut after) = file[15..].split_at(slots_len as usize);
        let mut slots = Vec::new();
        while let [kind, high, low, rest @ ..] = unread {
            let body;
            (body, unread) = rest.split_at(u16::from_be_bytes([*high, *low]).into());
            slots.push((*kind, body.to_vec()));
        }
        let version = file[8];
        let cipher = file[9];
        let exponent = file[10];
        let record = (version == 2).then(|| {
            let record;
            let len = u32::from_be_bytes(after[..4].try_into().unwrap());
            (record, after) = after[4..].split_at(len as usize);
            record.to_vec()
        });
        let mac = after[..32].to_vec();
        let frames = after[48..].to_vec();
        Self { version, cipher, exponent, slots, stray_bytes: Vec::new(), record, mac, frames }
    }

    /// The changed file, with a checksum that holds.
    pub fn changed(&self, change: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut copy = self.clone();
        change(&mut copy);
        let checked = [copy.before_mac(), copy.mac].concat();
        [&checked, &Sha256::digest(&checked)[..16], &copy.frames].concat()
    }

    /// Unwraps the file key, as anyone who holds the key of a symmetric slot can.
    pub fn file_key(&self, slot: usize, key: &SecretKey) -> Key {
        let body = &self.slots[slot].1;
        let slot_key = self.slot_key(key, &body[..32]);
        let tag = &body[64..];
        let mut file_key: Key = body[32..64].try_into().unwrap();
        Cipher::Aegis256.open(&slot_key, &[0; 32], &[], &mut file_key, tag).unwrap();
        file_key
    }

    /// Seals a symmetric slot again, for the slot types that the changed header has.
    pub fn wrap(&mut self, slot: usize, key: &SecretKey, mut file_key: Key) {
        let salt = [slot as u8; 32];
        let mut tag = [0; 32];
        let slot_key = self.slot_key(key, &salt);
        Cipher::Aegis256.seal(&slot_key, &[0; 32], &[], &mut file_key, &mut tag).unwrap();
        self.slots[slot].1 = [salt, file_key, tag].concat();
    }

    pub fn renew_mac(&mut self, file_key: Key) {
        let mac = Hmac::<Sha256>::new_from_slice(&hkdf(&file_key, &[b"aegis-enc v1 header"]));
        self.mac = mac.unwrap().chain_update(self.before_mac()).finalize().into_bytes().to_vec();
    }

    fn slot_key(&self, key: &SecretKey, salt: &[u8]) -> Key {
        let types: Vec<u8> = self.slots.iter().map(|(kind, _)| *kind).collect();
        let secret = key.0.slot_secret(&[]).unwrap().unwrap();
        hkdf(secret.bytes(), &[b"aegis-enc v1 slot", &[SYMMETRIC], salt, &types])
    }

    fn before_mac(&self) -> Vec<u8> {
        let with_length = |it: &Vec<u8>| [&(it.len() as u32).to_be_bytes(), &it[..]].concat();
        [self.before_record(), self.record.as_ref().map(with_length).unwrap_or_default()].concat()
    }

    pub fn before_record(&self) -> Vec<u8> {
        let mut slots = Vec::new();
        for (kind, body) in &self.slots {
            slots.extend([&[*kind][..], &(body.len() as u16).to_be_bytes(), body].concat());
        }
        slots.extend(&self.stray_bytes);
        let fields = [self.version, self.cipher, self.exponent];
        [&b"\x89AEGIS\r\n"[..], &fields, &(slots.len() as u32).to_be_bytes(), &slots].concat()
    }
}
