//! Every back end, the model and libaegis give the same bytes.

use super::model::{self, STANDARD};
use super::{Case, Sealed, assert_product_gives, libaegis, tag_lens};
use crate::cipher::{Aead, Backend, Cipher, Message, TagLen, padded};
use crate::testing::random::Random;

fn variants() -> impl Iterator<Item = (Cipher, TagLen)> {
    Cipher::ALL
        .into_iter()
        .flat_map(|cipher| tag_lens(cipher).iter().map(move |len| (cipher, *len)))
}

/// One batch, from the lengths of each message's associated data and plaintext.
fn assert_agreement(
    (cipher, tag_len): (Cipher, TagLen),
    lens: &[(usize, usize)],
    random: &mut Random,
) {
    let key = random.bytes(cipher.key_len());
    let case = |&(associated_len, len): &(usize, usize)| Case {
        cipher,
        tag_len,
        key: key.clone(),
        nonce: random.bytes(cipher.key_len()),
        associated_data: random.bytes(associated_len),
        plaintext: random.bytes(len),
    };
    let cases: Vec<Case> = lens.iter().map(case).collect();
    let expected: Vec<Sealed> = cases.iter().map(|case| model::seal(case, STANDARD)).collect();
    assert_product_gives(&cases, &expected);

    for (case, expected) in cases.iter().zip(&expected) {
        let Some((sealed, mac)) = libaegis::seal_and_mac(case) else { continue };
        let context = format!("{cipher}, {tag_len:?} tag, lengths {lens:?}");
        assert!(sealed == *expected, "libaegis against the model: {context}");
        assert_eq!(mac, model::mac(case), "libaegis's MAC against the model: {context}");
        for backend in Backend::available() {
            let aead = Aead::new(cipher, backend, &key, tag_len);
            let ours = aead.mac(padded(&case.nonce), &case.associated_data);
            assert_eq!(ours, padded(&mac), "MAC on {backend}: {context}");
        }
    }
}

#[test]
fn each_length_to_past_three_updates() {
    let mut random = Random(1);
    for variant in variants() {
        let end = 3 * model::rate(variant.0) + 2;
        for len in 0..end {
            // The first two can be interleaved, and the last runs alone.
            let lens = [(0, len), (random.within(0..end), len), (len, 0)];
            assert_agreement(variant, &lens, &mut random);
            assert_agreement(variant, &[(len, len)], &mut random);
        }
    }
}

#[test]
fn lengths_around_a_tile() {
    let mut random = Random(2);
    for variant in variants() {
        let rate = model::rate(variant.0);
        for len in [4095, 4096, 4097, 4096 + rate, 8192 - rate, 8192, 8193] {
            assert_agreement(variant, &[(len, len), (0, len), (1, len)], &mut random);
        }
    }
}

#[test]
fn random_larger_lengths() {
    let mut random = Random(3);
    for variant in variants() {
        for _ in 0..6 {
            let lens = (random.within(0..20_000), random.within(0..70_000));
            assert_agreement(variant, &[lens], &mut random);
        }
    }
}

#[test]
fn batches_of_equal_and_mixed_lengths() {
    let mut random = Random(4);
    for variant in variants() {
        for count in 1..10 {
            let choices = [random.within(0..6000), random.within(0..300), 0];
            for choices in [&choices[..1], &choices] {
                let lens: Vec<_> =
                    (0..count).map(|_| (random.within(0..200), random.pick(choices))).collect();
                assert_agreement(variant, &lens, &mut random);
            }
        }
    }
}

#[test]
fn any_changed_tag_bit_erases_that_message_alone() {
    for (cipher, tag_len) in variants() {
        for backend in Backend::available() {
            let aead = Aead::new(cipher, backend, &[1; 32][..cipher.key_len()], tag_len);
            for bit in 0..8 * tag_len.bytes() {
                let mut buffers = [[0xa5; 150]; 3];
                let mut messages = buffers.each_mut().map(|data| Message::new([0; 32], data));
                aead.seal(&mut messages);
                messages[bit % 3].tag[bit / 8] ^= 1 << (bit % 8);
                aead.open(&mut messages);
                for (index, message) in messages.iter().enumerate() {
                    let expected = if index == bit % 3 { (false, 0) } else { (true, 0xa5) };
                    assert_eq!(message.is_authentic(), expected.0, "{cipher} on {backend}");
                    assert_eq!(message.data, [expected.1; 150], "{cipher} on {backend}");
                }
            }
        }
    }
}
