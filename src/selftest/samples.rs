//! The checks of the file format, on files that a separate implementation wrote.

use crate::cipher::Backend;
use crate::fault::{Damage, Fault, HeaderFlaw};
use crate::format::{Keyring, Payload, Strictness};
use crate::keys::{Passphrase, SecretKey, parse_key_file};
use crate::stream::{Incoming, Plan, run_serial};

macro_rules! sample {
    ($name:literal) => {
        include_bytes!(concat!("../../tests/samples/", $name))
    };
}

/// Two full frames and a short one each.
static CIPHER_FILES: [&[u8]; 7] = [
    sample!("aegis-128.aegis"),
    sample!("aegis-128l.aegis"),
    sample!("aegis-128x2.aegis"),
    sample!("aegis-128x4.aegis"),
    sample!("aegis-256.aegis"),
    sample!("aegis-256x2.aegis"),
    sample!("aegis-256x4.aegis"),
];
const CIPHER_PLAINTEXT_LEN: usize = 8333;
const SLOT_PLAINTEXT_LEN: usize = 100;
const SYMMETRIC_KEY: &[u8] = sample!("symmetric.key");

pub(super) fn every_cipher_round_trips(backend: Backend) -> bool {
    let keyring = with_key(SYMMETRIC_KEY);
    CIPHER_FILES.iter().all(|file| round_trips(file, &keyring, CIPHER_PLAINTEXT_LEN, backend))
}

pub(super) fn every_slot_type_round_trips(backend: Backend) -> bool {
    let passphrase = Passphrase::parse_file(sample!("passphrase.txt")).ok();
    let samples: [(&[u8], Keyring); 4] = [
        (sample!("passphrase.aegis"), Keyring { passphrase, ..Keyring::default() }),
        (sample!("symmetric.aegis"), with_key(SYMMETRIC_KEY)),
        (sample!("x25519.aegis"), with_key(sample!("x25519.key"))),
        (sample!("pq.aegis"), with_key(sample!("pq.key"))),
    ];
    samples.iter().all(|(file, keyring)| round_trips(file, keyring, SLOT_PLAINTEXT_LEN, backend))
}

pub(super) fn damage_is_rejected(backend: Backend) -> bool {
    let keyring = with_key(SYMMETRIC_KEY);
    let open = |file: &[u8]| {
        unlock(file, &keyring, backend)
            .and_then(|(payload, frames)| process(&Plan::decrypt_all(&payload), frames))
    };
    let is = |expected, file: &[u8]| matches!(open(file), Err(Fault::Damaged(d)) if d == expected);
    let mut flipped = CIPHER_FILES[0].to_vec();
    flipped[6000] ^= 1;

    is(Damage::Frames { frames: 1..=1, bytes: 4096..=8191 }, &flipped)
        && is(Damage::Truncated { frame: 1, byte: 4096 }, sample!("last-frame-missing.aegis"))
        && is(Damage::Header(HeaderFlaw::Checksum), sample!("header-damaged.aegis"))
        && matches!(open(sample!("other-key.aegis")), Err(Fault::WrongSecret))
}

/// A key that does not parse leaves the keyring empty, and so fails the check.
fn with_key(key_file: &[u8]) -> Keyring {
    let keys = parse_key_file(key_file, SecretKey::parse).unwrap_or_default();
    Keyring { keys, ..Keyring::default() }
}

/// Opens the file, and seals its plaintext to the same frames again.
fn round_trips(file: &[u8], keyring: &Keyring, plaintext_len: usize, backend: Backend) -> bool {
    let plaintext: Vec<u8> = (0..251).cycle().take(plaintext_len).collect();
    unlock(file, keyring, backend).is_ok_and(|(payload, frames)| {
        process(&Plan::decrypt_all(&payload), frames).is_ok_and(|opened| opened == plaintext)
            && process(&Plan::Encrypt(&payload), &plaintext).is_ok_and(|sealed| sealed == frames)
    })
}

fn unlock<'a>(
    file: &'a [u8],
    keyring: &Keyring,
    backend: Backend,
) -> Result<(Payload, &'a [u8]), Fault> {
    let (header, incoming) = Incoming::open(file, Strictness::Strict)?;
    Ok((header.unlock(keyring, backend)?.payload, incoming.inner))
}

fn process(plan: &Plan<'_>, mut input: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut output = Vec::new();
    run_serial(plan, &mut input, &mut output).map(|_| output)
}
