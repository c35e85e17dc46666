//! Any change to a file is damage, found in its place, with only a correct prefix released.

use crate::cipher::Cipher;
use crate::error::{Error, ForeignFormat, HeaderError};
use crate::keys::Keyring;
use crate::testing::fixtures::{
    CHUNK, FRAME, KeyKind, Sealed, TAG, bad_frames, bad_last_frame, cut_at, damage, keyring,
    layout, new_key, open, try_open, with_byte_order_marks,
};

/// The damage, and how many bytes were released before it.
#[track_caller]
fn refusal(file: &[u8], original: &Sealed, keyring: &Keyring) -> (Error, usize) {
    let (released, result) = try_open(file, keyring);
    assert!(original.plaintext.starts_with(&released));
    (damage(result), released.len())
}

#[test]
fn every_value_of_every_byte_but_the_right_one_is_damage() {
    let (sealed, keyring) = Sealed::with_new_key(3);
    let file = sealed.file();
    assert_eq!(open(&file, &keyring).unwrap(), sealed.plaintext);
    for position in 0..file.len() {
        for difference in 1..=255 {
            let mut changed = file.clone();
            changed[position] ^= difference;
            assert_eq!(refusal(&changed, &sealed, &keyring).1, 0, "byte {position}");
        }
    }
}

#[test]
fn a_change_to_any_byte_of_a_frame_names_that_frame() {
    let (sealed, keyring) = Sealed::with_new_key(2 * CHUNK + 9);
    for position in 0..sealed.frames.len() {
        let mut frames = sealed.frames.clone();
        frames[position] ^= 1 << (position % 8);
        let frame = position / FRAME;
        let expected = if frame < 2 { bad_frames(frame, frame) } else { bad_last_frame(frame) };
        let refusal = refusal(&sealed.with_frames(&frames), &sealed, &keyring);
        assert_eq!(refusal, (expected, frame * CHUNK), "byte {position}");
    }
}

#[test]
fn every_cipher_checks_every_byte_of_its_tags() {
    let key = new_key(KeyKind::Symmetric);
    for cipher in Cipher::ALL {
        let layout = layout(cipher);
        let sealed = Sealed::new(&[key.0.recipient()], layout, CHUNK);
        // The second frame is empty, so all that follows the first chunk is tags.
        assert_eq!(sealed.frames.len(), CHUNK + if cipher == Cipher::Aegis128 { 32 } else { 64 });
        for position in CHUNK..sealed.frames.len() {
            let mut frames = sealed.frames.clone();
            frames[position] ^= 0x80;
            let (_, released) = refusal(&sealed.with_frames(&frames), &sealed, &keyring(&key));
            assert_eq!(released, position / layout.frame_len() * CHUNK, "{cipher}, {position}");
        }
    }
}

#[test]
fn every_truncation_is_damage() {
    for plaintext_len in [CHUNK, CHUNK + 40] {
        let (sealed, keyring) = Sealed::with_new_key(plaintext_len);
        let file = sealed.file();
        for len in 0..file.len() {
            let expected = match len.checked_sub(sealed.header.bytes().len()) {
                None if len == 0 => (Error::Foreign(ForeignFormat::Empty), 0),
                None => (Error::Header(HeaderError::Cut), 0),
                Some(frames_len) => (cut_at(frames_len), frames_len / FRAME * CHUNK),
            };
            assert_eq!(refusal(&file[..len], &sealed, &keyring), expected, "cut to {len}");
        }
    }
}

#[test]
fn frames_swapped_repeated_or_left_out_are_damage() {
    let (sealed, keyring) = Sealed::with_new_key(3 * CHUNK + 9);
    let frames: Vec<&[u8]> = sealed.frames.chunks(FRAME).collect();
    for (order, sound_frames, expected) in [
        (&[1, 0, 2, 3][..], 0, bad_frames(0, 0)),
        (&[0, 2, 1, 3], 1, bad_frames(1, 1)),
        (&[0, 0, 2, 3], 1, bad_frames(1, 1)),
        (&[0, 1, 2, 2, 3], 3, bad_frames(3, 3)),
        (&[0, 2, 3], 1, bad_frames(1, 1)),
        (&[0, 1, 3], 2, bad_last_frame(2)),
        (&[3], 0, bad_last_frame(0)),
        (&[0, 1, 2, 3, 3], 3, bad_last_frame(3)),
    ] {
        let rearranged: Vec<u8> = order.iter().flat_map(|index| frames[*index]).copied().collect();
        let refusal = refusal(&sealed.with_frames(&rearranged), &sealed, &keyring);
        assert_eq!(refusal, (expected, sound_frames * CHUNK), "{order:?}");
    }
}

#[test]
fn a_frame_of_another_file_with_the_same_key_and_plaintext_is_damage() {
    let key = new_key(KeyKind::Symmetric);
    let [ours, theirs] =
        [(); 2].map(|()| Sealed::for_recipients(&[key.0.recipient()], 2 * CHUNK + 9));
    for (index, expected) in [(0, bad_frames(0, 0)), (1, bad_frames(1, 1)), (2, bad_last_frame(2))]
    {
        let mut frames: Vec<&[u8]> = ours.frames.chunks(FRAME).collect();
        frames[index] = theirs.frames.chunks(FRAME).nth(index).unwrap();
        let refusal = refusal(&ours.with_frames(&frames.concat()), &ours, &keyring(&key));
        assert_eq!(refusal, (expected, index * CHUNK));
    }
}

#[test]
fn appended_bytes_and_joined_files_are_damage() {
    for len in [0, 9, CHUNK - 1, CHUNK, CHUNK + 9] {
        let (sealed, keyring) = Sealed::with_new_key(len);
        let to_fill_the_frame = CHUNK - len % CHUNK;
        let zeros = [1, TAG, to_fill_the_frame, to_fill_the_frame + TAG, FRAME].map(|n| vec![0; n]);
        for extra in zeros.into_iter().chain([b"\n".to_vec(), sealed.frames.clone(), sealed.file()])
        {
            let (_, released) = refusal(&[sealed.file(), extra].concat(), &sealed, &keyring);
            assert_eq!(released, len / CHUNK * CHUNK);
        }
    }
}

#[test]
fn other_kinds_of_file_and_common_accidents_are_named() {
    let (sealed, keyring) = Sealed::with_new_key(9);
    let file = sealed.file();
    let as_text = String::from_utf8_lossy(&file);
    let [_, powershell, _] = with_byte_order_marks(&as_text);
    let seven_bit: Vec<u8> = file.iter().map(|byte| byte & 0x7f).collect();
    for (bytes, expected) in [
        (&b"age-encryption.org/v1\n-> X25519 "[..], ForeignFormat::Age),
        (b"-----BEGIN AGE ENCRYPTED FILE-----\n", ForeignFormat::Age),
        (b"Salted__12345678", ForeignFormat::OpenSsl),
        (b"U2FsdGVkX18xMjM0", ForeignFormat::OpenSsl),
        (b"-----BEGIN PGP MESSAGE-----\n", ForeignFormat::OpenPgp),
        (b"\x8c\x0d\x04\x09\x03\x02 by passphrase", ForeignFormat::OpenPgp),
        (b"\x85\x01\x0c\x03 by public key", ForeignFormat::OpenPgp),
        (&powershell, ForeignFormat::ReEncoded),
        (as_text.as_bytes(), ForeignFormat::ReEncoded),
        (&[b"?", &file[1..]].concat(), ForeignFormat::ReEncoded),
        (&[&file[..6], &file[7..]].concat(), ForeignFormat::TextMode),
        (&[&file[..7], &file[6..]].concat(), ForeignFormat::TextMode),
        (&seven_bit, ForeignFormat::TextMode),
        (b"AEGIS\nis the title of this note\n", ForeignFormat::Unknown),
    ] {
        let start = bytes[..12].escape_ascii();
        assert_eq!(damage(open(bytes, &keyring)), Error::Foreign(expected), "{start}");
    }
}
