//! The raw ciphers.

use aegis_enc::{Cipher, ErrorKind};

use crate::{CIPHERS, plaintext};

fn tag_lens(cipher: Cipher) -> &'static [usize] {
    if cipher == Cipher::Aegis128 { &[16] } else { &[16, 32] }
}

/// Each of `parts` in turn, with its last bit flipped.
fn each_changed<const N: usize>(parts: &[Vec<u8>; N]) -> impl Iterator<Item = [Vec<u8>; N]> {
    (0..N).map(|index| {
        let mut parts = parts.clone();
        *parts[index].last_mut().unwrap() ^= 1;
        parts
    })
}

#[test]
fn the_arguments_mean_what_they_do_in_libaegis() {
    let (key, nonce) = ([1; 32], [2; 32]);
    let (mut data, mut tag) = (plaintext(99), [0; 32]);
    let expected = aegis::aegis256::Aegis256::<32>::new(&key, &nonce).encrypt(&data, b"context");
    Cipher::Aegis256.seal(&key, &nonce, b"context", &mut data, &mut tag).unwrap();
    assert_eq!((data, tag), expected);
}

#[test]
fn a_message_opens_unless_any_part_changed_and_then_it_is_zeroed() {
    for cipher in CIPHERS {
        for &tag_len in tag_lens(cipher) {
            let (key, nonce) = (vec![1; cipher.key_len()], vec![2; cipher.key_len()]);
            let (context, mut data, mut tag) =
                (b"context".to_vec(), plaintext(299), vec![0; tag_len]);
            cipher.seal(&key, &nonce, &context, &mut data, &mut tag).unwrap();
            let open = |[key, nonce, context, mut data, tag]: [Vec<u8>; 5]| {
                let result = cipher.open(&key, &nonce, &context, &mut data, &tag);
                (result.map_err(|error| error.kind()), data)
            };
            let parts = [key, nonce, context, data, tag];
            for changed in each_changed(&parts) {
                assert_eq!(open(changed), (Err(ErrorKind::Damaged), vec![0; 299]), "{cipher}");
            }
            assert_eq!(open(parts), (Ok(()), plaintext(299)), "{cipher}");
        }
    }
}

#[test]
fn a_mac_verifies_unless_any_part_changed() {
    for cipher in CIPHERS.into_iter().filter(|cipher| *cipher != Cipher::Aegis128) {
        for &tag_len in tag_lens(cipher) {
            let (key, nonce) = (vec![1; cipher.key_len()], vec![2; cipher.key_len()]);
            let (data, mut tag) = (plaintext(299), vec![0; tag_len]);
            cipher.mac(&key, &nonce, &data, &mut tag).unwrap();
            let verify = |[key, nonce, data, tag]: [Vec<u8>; 4]| {
                cipher.verify_mac(&key, &nonce, &data, &tag).map_err(|error| error.kind())
            };
            let parts = [key, nonce, data, tag];
            for changed in each_changed(&parts) {
                assert_eq!(verify(changed), Err(ErrorKind::Damaged), "{cipher}");
            }
            assert_eq!(verify(parts), Ok(()), "{cipher}");
        }
    }
}

#[test]
fn a_wrong_length_is_invalid_input_and_leaves_the_data_alone() {
    for cipher in CIPHERS {
        let right = cipher.key_len();
        for len in 0..=64 {
            for lens in [[len, right, 16], [right, len, 16], [right, right, len]] {
                if lens[..2] == [right; 2] && tag_lens(cipher).contains(&lens[2]) {
                    continue;
                }
                let ([key, nonce, mut tag], mut data) = (lens.map(|len| vec![0; len]), [7; 9]);
                for result in [
                    cipher.seal(&key, &nonce, &[], &mut data, &mut tag),
                    cipher.open(&key, &nonce, &[], &mut data, &tag),
                    cipher.mac(&key, &nonce, &data, &mut tag),
                    cipher.verify_mac(&key, &nonce, &data, &tag),
                ] {
                    assert_eq!(result.unwrap_err().kind(), ErrorKind::InvalidInput, "{lens:?}");
                }
                assert_eq!(data, [7; 9]);
            }
        }
    }
}

#[test]
fn aegis_128_has_no_mac() {
    let error = Cipher::Aegis128.mac(&[0; 16], &[0; 16], &[], &mut [0; 16]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}
