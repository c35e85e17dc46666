//! Key pairs: agreement with age, and points that would give the secret away.

use bech32::{Bech32, ByteIterExt, Fe32, Fe32IterExt, Hrp};

use super::{public_texts, secret_texts};
use crate::error::{Error, KeyError};
use crate::keys::{PublicKey, SecretKey};

/// The points of order 1, 2, 4 and 8 on Curve25519 and its twist, and the two that also have an
/// unreduced form.
const LOW_ORDER: [&str; 7] = [
    "0000000000000000000000000000000000000000000000000000000000000000",
    "0100000000000000000000000000000000000000000000000000000000000000",
    "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800",
    "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157",
    "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
    "edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
    "eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
];

/// X25519 ignores the top bit, so each point comes with that bit set and clear.
fn low_order_points() -> impl Iterator<Item = [u8; 32]> {
    LOW_ORDER.into_iter().flat_map(|hex| {
        let byte = |at: usize| u8::from_str_radix(&hex[2 * at..][..2], 16).unwrap();
        [0, 0x80].map(|top| std::array::from_fn(|at| byte(at) | if at == 31 { top } else { 0 }))
    })
}

/// In both kinds of key and of `enc`, the X25519 half comes last.
fn set_point(bytes: &mut [u8], point: [u8; 32]) {
    *bytes.last_chunk_mut().unwrap() = point;
}

/// Reads a public key whose bytes were changed, under a checksum that holds.
fn parse_changed(text: &str, change: impl FnOnce(&mut [u8])) -> Result<PublicKey, Error> {
    let (prefix, data) = text[..text.len() - 6].rsplit_once('1').unwrap();
    let digits = data.chars().map(|digit| Fe32::from_char(digit).unwrap());
    let mut bytes: Vec<u8> = digits.fes_to_bytes().collect();
    change(&mut bytes);
    let prefix = Hrp::parse(prefix).unwrap();
    let digits = bytes.into_iter().bytes_to_fes().with_checksum::<Bech32>(&prefix);
    PublicKey::parse(&digits.chars().collect::<String>())
}

#[test]
fn public_halves_are_the_ones_that_age_derives() {
    let derived = secret_texts()
        .map(|(_, text)| SecretKey::parse(&text).unwrap().public_key().map(|key| key.to_string()));
    let [x25519, post_quantum] = public_texts().map(|text| Some(text.to_owned()));
    assert_eq!(derived, [None, x25519, post_quantum]);
}

#[test]
fn a_public_key_of_low_order_is_refused() {
    for text in public_texts() {
        for point in low_order_points() {
            assert_eq!(
                parse_changed(text, |key| set_point(key, point)),
                Err(Error::Key(KeyError::InvalidPublicKey))
            );
        }
    }
}

#[test]
fn a_public_key_that_is_not_reduced_is_refused() {
    let mut nine = [0; 32];
    nine[0] = 9;
    let mut nine_plus_prime = [0xff; 32];
    nine_plus_prime[0] = 0xed + 9;
    nine_plus_prime[31] = 0x7f;
    for text in public_texts() {
        assert!(parse_changed(text, |key| set_point(key, nine)).is_ok());
        let unreduced = parse_changed(text, |key| set_point(key, nine_plus_prime));
        assert_eq!(unreduced, Err(Error::Key(KeyError::InvalidPublicKey)));
        let top_bit = parse_changed(text, |key| *key.last_mut().unwrap() |= 0x80);
        assert_eq!(top_bit, Err(Error::Key(KeyError::InvalidPublicKey)));
    }
    let large_coefficient = parse_changed(public_texts()[1], |key| key[..2].fill(0xff));
    assert_eq!(large_coefficient, Err(Error::Key(KeyError::InvalidPublicKey)));
}

#[test]
fn a_slot_with_a_point_of_low_order_gives_no_secret() {
    for (_, text) in &secret_texts()[1..] {
        let key = SecretKey::parse(text).unwrap();
        let (mut encapsulated, secret) = key.0.recipient().new_slot().unwrap();
        assert_eq!(key.0.slot_secret(&encapsulated).unwrap().unwrap().bytes(), secret.bytes());
        for point in low_order_points() {
            set_point(&mut encapsulated, point);
            assert!(key.0.slot_secret(&encapsulated).unwrap().is_none());
        }
    }
}

#[test]
fn each_slot_for_a_public_key_has_a_fresh_secret() {
    for text in public_texts() {
        let recipient = PublicKey::parse(text).unwrap().recipient;
        let [first, second] = [(); 2].map(|()| recipient.new_slot().unwrap().1);
        assert_ne!(first.bytes(), second.bytes());
    }
}
