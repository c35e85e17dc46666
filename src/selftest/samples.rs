//! The checks of the file format, on files that a separate implementation wrote.

use crate::cipher::Backend;
use crate::error::{Damage, Error, HeaderError, Result};
use crate::file::{self, OnDamage, Options, Serial, WHOLE};
use crate::format::Strictness;
use crate::key_list::parse_key_file;
use crate::keys::{Keyring, Passphrase, Recipients, SecretKey, SshPrivateKey};
use crate::source::Sequential;
use crate::stream::{Driver, Transform};

macro_rules! sample {
    ($name:literal) => {
        include_bytes!(concat!("../../tests/samples/", $name))
    };
}

/// Each of these files has two full frames and a short one.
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
const SSH_KEY: &[u8] = sample!("v2/ed25519");

pub(super) fn every_cipher_round_trips(backend: Backend) -> bool {
    let keyring = with_key(SYMMETRIC_KEY);
    CIPHER_FILES.iter().all(|file| round_trips(file, &keyring, CIPHER_PLAINTEXT_LEN, backend))
}

pub(super) fn every_slot_type_round_trips(backend: Backend) -> bool {
    let passphrase = Passphrase::parse_file(sample!("passphrase.txt")).ok();
    let samples: [(&[u8], Keyring); 6] = [
        (sample!("passphrase.aegis"), Keyring { passphrase, ..Keyring::default() }),
        (sample!("symmetric.aegis"), with_key(SYMMETRIC_KEY)),
        (sample!("x25519.aegis"), with_key(sample!("x25519.key"))),
        (sample!("pq.aegis"), with_key(sample!("pq.key"))),
        (sample!("v2/ssh-ed25519.aegis"), with_key(SSH_KEY)),
        (sample!("v2/ssh-rsa.aegis"), with_key(sample!("v2/rsa"))),
    ];
    samples.iter().all(|(file, keyring)| round_trips(file, keyring, SLOT_PLAINTEXT_LEN, backend))
}

pub(super) fn damage_is_rejected(backend: Backend) -> bool {
    let keyring = with_key(SYMMETRIC_KEY);
    let is =
        |expected: Error, file: &[u8]| decrypt(file, &keyring, backend).err() == Some(expected);
    let mut flipped = CIPHER_FILES[0].to_vec();
    flipped[6000] ^= 1;

    is(second_frame(), &flipped)
        && is(
            Damage::Truncated { frame: 1, byte: 4096 }.into(),
            sample!("last-frame-missing.aegis"),
        )
        && is(Error::Header(HeaderError::Checksum), sample!("header-damaged.aegis"))
        && is(Error::WrongSecret, sample!("other-key.aegis"))
}

pub(super) fn signatures_are_made_and_checked(backend: Backend) -> bool {
    let check = || -> Result<bool> {
        let signer = parse_key_file(SSH_KEY, SshPrivateKey::parse_required)?[0].signing_key()?;
        let mut keyring = with_key(SYMMETRIC_KEY);
        let mut recipients = Recipients::default();
        keyring.signers.keys.push(signer.public.clone());
        for key in &keyring.keys {
            recipients.add(key.0.recipient())?;
        }

        let plaintext = plaintext(CIPHER_PLAINTEXT_LEN);
        let mut own = Vec::new();
        let options = Options { signer: Some(signer), backend, ..Options::default() };
        file::create(&mut own, &recipients, &options)?
            .copy_from(&mut Sequential(&plaintext[..]), Serial)?;
        let open = |file: &[u8]| decrypt(file, &keyring, backend);
        Ok(open(&own)? == plaintext
            && open(sample!("v2/signed-ed25519.aegis"))? == plaintext
            && open(sample!("v2/forged-frame.aegis")) == Err(second_frame())
            && open(sample!("v2/forged-slots.aegis")) == Err(Error::Header(HeaderError::Signature))
            && matches!(open(sample!("v2/signed-p256.aegis")), Err(Error::OtherSigner(_)))
            && open(sample!("symmetric.aegis")) == Err(Error::Unsigned))
    };
    check() == Ok(true)
}

/// The damaged sample has lost a data block and a parity block, so both directions of the code run.
pub(super) fn parity_repairs(backend: Backend) -> bool {
    let damaged = sample!("parity/first-sector-lost.aegis");
    let mut repaired = Vec::new();
    file::repair(&mut Sequential(&damaged[..]), Some(&mut repaired), 1).is_ok()
        && repaired == sample!("parity/intact.aegis")
        && decrypt(damaged, &with_key(SYMMETRIC_KEY), backend)
            .is_ok_and(|decrypted| decrypted == plaintext(CIPHER_PLAINTEXT_LEN))
}

fn second_frame() -> Error {
    Damage::Frames { frames: 1..=1, bytes: 4096..=8191 }.into()
}

fn plaintext(len: usize) -> Vec<u8> {
    (0..251).cycle().take(len).collect()
}

/// A key that does not parse leaves the keyring empty, and so fails the check.
fn with_key(key_file: &[u8]) -> Keyring {
    let keys = parse_key_file(key_file, SecretKey::parse).unwrap_or_default();
    Keyring { keys, ..Keyring::default() }
}

/// Opens the file, and seals its plaintext to the same frames again.
fn round_trips(file: &[u8], keyring: &Keyring, plaintext_len: usize, backend: Backend) -> bool {
    let plaintext = plaintext(plaintext_len);
    let seal_again = || -> Result<Vec<u8>> {
        let header = file::open(Sequential(file), Strictness::Strict)?.header;
        let payload = header.unlock(keyring, backend)?.payload;
        let mut frames = Vec::new();
        Serial.run(&Transform::Encrypt(&payload), &mut Sequential(&plaintext[..]), &mut frames)?;
        Ok(frames)
    };
    decrypt(file, keyring, backend).is_ok_and(|decrypted| decrypted == plaintext)
        && seal_again().is_ok_and(|frames| frames.len() > plaintext_len && file.ends_with(&frames))
}

fn decrypt(file: &[u8], keyring: &Keyring, backend: Backend) -> Result<Vec<u8>> {
    let mut opened = file::open(Sequential(file), Strictness::Strict)?.unlock(keyring, backend)?;
    let mut plaintext = Vec::new();
    opened.copy_to(&mut plaintext, WHOLE, OnDamage::Stop, Serial)?;
    Ok(plaintext)
}
