//! Signed files against a fellow recipient, who has the file key and works from the specification.

use std::sync::Mutex;

use ed25519_dalek::Signer;
use hkdf::Hkdf;
use sha2::Sha256;

use super::forge::{Forgery, SYMMETRIC, UNKNOWN, hkdf};
use crate::cipher::{Backend, Cipher};
use crate::error::{Error, ErrorKind, HeaderError, Unsupported};
use crate::file::{self, OnDamage, Serial, WHOLE};
use crate::format::{Layout, Strictness};
use crate::keys::{Keyring, SecretKey, sshsig};
use crate::source::{Sequential, Span};
use crate::testing::fixtures::{
    CHUNK, KeyKind, Sealed, bad_frames, damage, keyring, layout, new_key, signing_key, try_open,
};

const LEN: usize = 3 * CHUNK + 100;
const FRAME: usize = CHUNK + 64 + 32;

struct Fellow {
    plaintext: Vec<u8>,
    file: Vec<u8>,
    forgery: Forgery,
    key: SecretKey,
    file_key: [u8; 32],
    /// The keyring of a reader who requires the true signer.
    reader: Keyring,
}

impl Fellow {
    fn new() -> Self {
        let key = new_key(KeyKind::Symmetric);
        let signed = Layout { is_signed: true, ..layout(Cipher::default()) };
        let sealed = Sealed::new(&[key.0.recipient()], signed, LEN);
        let file = sealed.file();
        let mut reader = keyring(&key);
        reader.signers.keys.push(signing_key("ed25519").verifying_key());
        let forgery = Forgery::of(&file);
        let file_key = forgery.file_key(0, &key);
        Self { plaintext: sealed.plaintext, file, forgery, key, file_key, reader }
    }

    fn key_and_nonce(&self, index: usize) -> ([u8; 32], [u8; 32]) {
        let info = [&b"aegis-enc v2 payload"[..], &[self.forgery.cipher, self.forgery.exponent]];
        let mut derived = [0; 64];
        Hkdf::<Sha256>::new(None, &self.file_key).expand(&info.concat(), &mut derived).unwrap();
        derived[63] ^= index as u8;
        (derived[..32].try_into().unwrap(), derived[32..].try_into().unwrap())
    }

    /// Each frame's chunk and signature.
    fn bodies(&self) -> Vec<Vec<u8>> {
        let open = |(index, frame): (usize, &[u8])| {
            let (key, nonce) = self.key_and_nonce(index);
            let (body, tag) = frame.split_at(frame.len() - 32);
            let mut body = body.to_vec();
            Cipher::default().open(&key, &nonce, &[], &mut body, tag).unwrap();
            body
        };
        self.forgery.frames.chunks(FRAME).enumerate().map(open).collect()
    }

    /// The file with other bodies, each under a right tag.
    fn with_bodies(&self, change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Vec<u8> {
        let mut bodies = self.bodies();
        change(&mut bodies);
        let seal = |(index, mut body): (usize, Vec<u8>)| {
            let (key, nonce) = self.key_and_nonce(index);
            let mut tag = [0; 32];
            Cipher::default().seal(&key, &nonce, &[], &mut body, &mut tag).unwrap();
            [&body[..], &tag].concat()
        };
        self.forgery
            .changed(|it| it.frames = bodies.into_iter().enumerate().flat_map(seal).collect())
    }

    /// The file with another header, under a right MAC.
    fn with_header(&self, change: impl FnOnce(&mut Forgery)) -> Vec<u8> {
        self.forgery.changed(|it| {
            change(it);
            it.renew_mac(self.file_key);
        })
    }

    fn with_record(&self, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let key = hkdf(&self.file_key, &[b"aegis-enc v2 signer"]);
        let mut record = self.forgery.record.clone().unwrap();
        let mut tag = record.split_off(record.len() - 32);
        Cipher::Aegis256.open(&key, &[0; 32], &[], &mut record, &tag).unwrap();
        change(&mut record);
        Cipher::Aegis256.seal(&key, &[0; 32], &[], &mut record, &mut tag).unwrap();
        self.with_header(|it| it.record = Some([record, tag].concat()))
    }

    /// Checks that no way of reading `file` releases a forged byte. Returns the result of reading
    /// the file in the ordinary way.
    #[track_caller]
    fn refusal(&self, file: &[u8], sound_frames: usize) -> Error {
        let (released, result) = try_open(file, &self.reader);
        assert!(released == self.plaintext[..sound_frames * CHUNK]);
        for start in (0..LEN).step_by(CHUNK) {
            for on_damage in [OnDamage::Stop, OnDamage::Report(&drop)] {
                let mut range = Vec::new();
                let locked = file::open(Span::of(&file), Strictness::Salvage);
                let _ = locked.and_then(|it| it.unlock(&self.reader, Backend::best())).and_then(
                    |mut it| it.copy_to(&mut range, start as u64..u64::MAX, on_damage, Serial),
                );
                let mut true_chunks = self.plaintext[start..].chunks(CHUNK);
                for chunk in range.chunks(CHUNK) {
                    assert!(true_chunks.next() == Some(chunk) || chunk == [0; CHUNK]);
                }
            }
        }
        result.unwrap_err()
    }
}

fn signed_message(index: u64, chunk: &[u8]) -> Vec<u8> {
    [&b"aegis-enc v2 frame"[..], &index.to_be_bytes(), blake3::hash(chunk).as_bytes()].concat()
}

#[test]
fn the_forger_can_rebuild_the_true_file() {
    let fellow = Fellow::new();
    assert_eq!(fellow.with_bodies(|_| ()), fellow.file);
    assert_eq!(fellow.with_record(|_| ()), fellow.file);
    assert_eq!(try_open(&fellow.file[..], &fellow.reader), (fellow.plaintext, Ok(())));
}

#[test]
fn changed_swapped_dropped_and_added_frames_are_refused() {
    let fellow = Fellow::new();
    type Change = fn(&mut Vec<Vec<u8>>);
    let changes: [(usize, Change); 9] = [
        (0, |bodies| bodies[0][0] ^= 1),
        (1, |bodies| bodies[1][CHUNK] ^= 1),
        (3, |bodies| bodies[3][99] ^= 1),
        (1, |bodies| bodies.swap(1, 2)),
        (1, |bodies| drop(bodies.remove(1))),
        (2, |bodies| bodies.insert(2, bodies[1].clone())),
        (3, |bodies| drop(bodies[3].splice(100..100, [7; 10]))),
        (3, |bodies| drop(bodies[3].drain(50..100))),
        (3, |bodies| bodies.push(bodies[3].clone())),
    ];
    for (sound_frames, change) in changes {
        damage::<()>(Err(fellow.refusal(&fellow.with_bodies(change), sound_frames)));
    }
}

#[test]
fn a_shortened_file_is_refused() {
    let fellow = Fellow::new();
    // The last frame is missing, too short to be one, or empty under some other frame's signature.
    for last_len in [None, Some(0), Some(63), Some(64)] {
        let file = fellow.with_bodies(|bodies| {
            let last = last_len.map(|len| bodies[2][CHUNK + 64 - len..].to_vec());
            bodies.truncate(2);
            bodies.extend(last);
        });
        damage::<()>(Err(fellow.refusal(&file, 2)));
    }
}

#[test]
fn frames_signed_by_another_frame_key_are_refused() {
    let fellow = Fellow::new();
    let own = ed25519_dalek::SigningKey::from_bytes(&[9; 32]);
    let file = fellow.with_bodies(|bodies| {
        bodies[1] =
            [&[1; CHUNK][..], &own.sign(&signed_message(1, &[1; CHUNK])).to_bytes()].concat();
    });
    assert_eq!(fellow.refusal(&file, 1), bad_frames(1, 1));
    let file = fellow.with_record(|it| it[..32].copy_from_slice(own.verifying_key().as_bytes()));
    assert_eq!(fellow.refusal(&file, 0), Error::Header(HeaderError::Signature));
}

#[test]
fn new_slots_or_another_layout_under_the_old_record_are_refused() {
    let fellow = Fellow::new();
    let stranger = new_key(KeyKind::Symmetric);
    let add_slot = |number| {
        fellow.with_header(|it| {
            it.slots.push((number, Vec::new()));
            it.wrap(0, &fellow.key, fellow.file_key);
            it.wrap(1, &stranger, fellow.file_key);
        })
    };
    let relaid =
        [fellow.with_header(|it| it.exponent += 1), fellow.with_header(|it| it.cipher = 33)];
    for file in [SYMMETRIC, UNKNOWN].map(add_slot).into_iter().chain(relaid) {
        assert_eq!(fellow.refusal(&file, 0), Error::Header(HeaderError::Signature));
    }
}

#[test]
fn a_stripped_or_replaced_signature_is_noticed_only_where_a_signer_is_required() {
    let fellow = Fellow::new();
    let other = signing_key("p256");
    let stripped = fellow.with_header(|header| {
        header.version = 1;
        header.record = None;
    });
    assert_eq!(fellow.refusal(&stripped, 0), Error::Unsigned);

    let replaced = fellow.with_record(|record| {
        record.truncate(32);
        let message = [&fellow.forgery.before_record()[..], record].concat();
        record.extend(sshsig::sign(&other, &message).unwrap());
    });
    assert_eq!(fellow.refusal(&replaced, 0), Error::OtherSigner(other.public.fingerprint()));
    assert_eq!(try_open(&replaced[..], &keyring(&fellow.key)), (fellow.plaintext, Ok(())));
}

#[test]
fn a_frame_key_of_small_order_is_refused_even_if_its_signer_vouches_for_it() {
    let fellow = Fellow::new();
    let file = fellow.with_record(|record| {
        *record = [&[1][..], &[0; 31]].concat();
        let message = [&fellow.forgery.before_record()[..], record].concat();
        record.extend(sshsig::sign(&signing_key("ed25519"), &message).unwrap());
    });
    assert_eq!(fellow.refusal(&file, 0), Error::Header(HeaderError::Signature));
}

#[test]
fn a_signature_with_the_group_order_added_is_refused() {
    const ORDER: [u128; 2] = [0x14def9dea2f79cd65812631a5cf5d3ed, 1 << 124];
    let add_order = |signed: &mut Vec<u8>| {
        let at = signed.len() - 32;
        let mut carry = false;
        for (half, order) in signed[at..].as_chunks_mut().0.iter_mut().zip(ORDER) {
            let sum;
            (sum, carry) = u128::from_le_bytes(*half).overflowing_add(order + u128::from(carry));
            *half = sum.to_le_bytes();
        }
    };
    let fellow = Fellow::new();
    assert_eq!(
        fellow.refusal(&fellow.with_bodies(|it| add_order(&mut it[2])), 2),
        bad_frames(2, 2)
    );
    assert_eq!(
        fellow.refusal(&fellow.with_record(add_order), 0),
        Error::Header(HeaderError::Signature)
    );
}

#[test]
fn every_change_or_cut_of_the_record_is_refused() {
    let fellow = Fellow::new();
    for at in 0..fellow.forgery.record.as_ref().unwrap().len() - 32 {
        for file in [fellow.with_record(|it| it[at] ^= 1), fellow.with_record(|it| it.truncate(at))]
        {
            let (released, result) = try_open(&file[..], &keyring(&fellow.key));
            assert!(released.is_empty());
            assert!(
                matches!(
                    result,
                    Err(Error::Header(HeaderError::Signature)
                        | Error::Unsupported(Unsupported::Signature))
                ),
                "{at}"
            );
        }
    }
    assert_eq!(
        fellow.refusal(&fellow.with_record(|it| it.push(0)), 0),
        Error::Header(HeaderError::Signature)
    );
    let huge = fellow.with_header(|it| it.record = Some(vec![0; (1 << 14) + 1]));
    assert_eq!(fellow.refusal(&huge, 0), Error::Header(HeaderError::RecordTooLong));
}

#[test]
fn any_damaged_byte_of_the_header_is_damage() {
    let fellow = Fellow::new();
    for at in 0..fellow.file.len() - fellow.forgery.frames.len() {
        for flip in [1, 3, 0x80] {
            let mut file = fellow.file.clone();
            file[at] ^= flip;
            let (released, result) = try_open(&file[..], &fellow.reader);
            assert_eq!(
                (released.len(), result.unwrap_err().kind()),
                (0, ErrorKind::Damaged),
                "{at}"
            );
        }
    }
    let newer = fellow.with_header(|it| it.version = 3);
    assert_eq!(fellow.refusal(&newer, 0), Error::Unsupported(Unsupported::Version(3)));
}

#[test]
fn salvage_mends_a_signed_header_and_goes_past_its_record_unless_a_signer_is_required() {
    let fellow = Fellow::new();
    let in_record = fellow.forgery.before_record().len() + 50;
    for at in [0, 8, 9, 10, in_record] {
        let mut file = fellow.file.clone();
        file[at] ^= 0x40;
        let salvage = |keyring: &Keyring| {
            let mut released = Vec::new();
            let reports = Mutex::new(0);
            let mut opened = file::open(Sequential(&file[..]), Strictness::Salvage)?
                .unlock(keyring, Backend::best())?;
            let report = |_| *reports.lock().unwrap() += 1;
            opened.copy_to(&mut released, WHOLE, OnDamage::Report(&report), Serial)?;
            assert!(released == fellow.plaintext && opened.report().header_damage.is_some());
            assert_eq!(reports.into_inner().unwrap(), 0);
            Ok(opened.report().signer.is_some())
        };
        assert_eq!(salvage(&keyring(&fellow.key)), Ok(at != in_record));
        let expected =
            if at == in_record { Err(Error::Header(HeaderError::Signature)) } else { Ok(true) };
        assert_eq!(salvage(&fellow.reader), expected);
    }
}
