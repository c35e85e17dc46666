//! Armor as we write it, as people save it, and as it must not be.

use std::io::{self, Read, Write};

use base64ct::{Base64, Encoding};

use crate::error::{ArmorError, Error, ForeignFormat};
use crate::layer::{Layer, LayerWriter};
use crate::testing::allocation::with_allocation_limit;
use crate::testing::devices::{FaultPlan, INJECTED_FAILURE, Pipe, Sink};
use crate::testing::fixtures::{
    CHUNK, Sealed, as_people_save, damage, open, try_open, with_byte_order_marks,
};
use crate::testing::random::Random;

const BEGIN: &str = "-----BEGIN AEGIS ENCRYPTED FILE-----";
const END: &str = "-----END AEGIS ENCRYPTED FILE-----";
/// Room for one batch of frames, and a little more.
const CONSTANT_MEMORY: usize = 600 << 10;

fn armor(file: &[u8], line_len: usize) -> String {
    let mut buffer = vec![0; Base64::encoded_len(file)];
    Base64::encode(file, &mut buffer).unwrap();
    let lines: Vec<_> = buffer.chunks(line_len).map(|line| str::from_utf8(line).unwrap()).collect();
    format!("{BEGIN}\n{}\n{END}\n", lines.join("\n"))
}

#[test]
fn it_is_written_as_specified_however_the_writes_are_split() {
    let mut random = Random(1);
    for len in (0..48).chain([CHUNK, (1 << 20) + 5]) {
        let (sealed, keyring) = Sealed::with_new_key(len);
        let expected = armor(&sealed.file(), 64);
        assert!(sealed.armored() == expected, "{len}");
        assert!(open(expected.as_bytes(), &keyring).unwrap() == sealed.plaintext, "{len}");

        let sink = Sink::new(FaultPlan::flaky(len as u64));
        let mut armored = LayerWriter::new(sink, Layer::Armor, 1).unwrap();
        for piece in sealed.file().chunks(random.within(1..100)) {
            armored.write_all(piece).unwrap();
        }
        assert!(armored.finish().unwrap().written == expected.as_bytes(), "{len}");
    }
}

#[test]
fn it_is_read_however_it_was_saved_and_however_the_reads_are_split() {
    for len in [0, 1, 2, 2 * CHUNK] {
        let (sealed, keyring) = Sealed::with_new_key(len);
        let plain = sealed.armored();
        let indented: String = plain.lines().map(|line| format!(" \t{line} \t\n")).collect();
        let wrapped =
            [1, 3, 63, 65, 76, usize::MAX].map(|line_len| armor(&sealed.file(), line_len));
        let far_down = "\n".repeat(4090) + &plain;
        for text in
            wrapped.iter().chain([&plain, &indented, &plain.replace('\n', "\n\n"), &far_down])
        {
            for (seed, saved) in (0..).zip(as_people_save(text)) {
                let (released, result) =
                    try_open(Pipe::new(&saved, FaultPlan::flaky(seed)), &keyring);
                result.unwrap();
                assert_eq!(released, sealed.plaintext);
            }
        }
    }
}

#[test]
fn a_line_of_megabytes_is_read_in_constant_memory() {
    let (sealed, keyring) = Sealed::with_new_key(2 << 20);
    let text = armor(&sealed.file(), usize::MAX);
    let decryptor = crate::Decryptor::new().key(&keyring.keys[0]);
    let mut opened = vec![0; 2 << 20];
    with_allocation_limit(CONSTANT_MEMORY, || decryptor.decrypt(text.as_bytes(), &mut opened[..]))
        .unwrap();
    assert!(opened == sealed.plaintext);
}

#[test]
fn endless_white_space_is_refused_wherever_it_starts() {
    let (sealed, keyring) = Sealed::with_new_key(9);
    let text = sealed.armored();
    for (start, space) in [(0, b'\n'), (BEGIN.len() + 30, b' '), (text.len(), b'\r')] {
        // The input is finite, so that a fault here fails the test instead of hanging it.
        let mut spaces = io::repeat(space).take(32 << 20);
        let input = text.as_bytes()[..start].chain(&mut spaces);
        // Until a header is found, the first 16 MiB are kept, to be searched for parity.
        let most = if start == text.len() { CONSTANT_MEMORY } else { 32 << 20 };
        let (_, result) = with_allocation_limit(most, || try_open(input, &keyring));
        assert!(matches!(damage(result), Error::Armor(ArmorError::EndlessSpace(_))));
        assert!(spaces.limit() > 0);
    }
}

#[test]
fn bad_base64_is_refused_with_its_line_and_character() {
    // 196 bytes make four whole lines, and a fifth of two groups with padding.
    let (sealed, keyring) = Sealed::with_new_key(2);
    let text = sealed.armored();
    let lines: Vec<&str> = text.lines().collect();
    let third = lines[2];
    let last = lines[5];
    assert_eq!((lines.len(), last.len(), &last[6..]), (7, 8, "=="));
    for (line, replacement, expected) in [
        (1, format!("> {BEGIN}\n> "), Error::Armor(ArmorError::Quoted(2))),
        (1, format!("{BEGIN}\nComment: hello"), Error::Armor(ArmorError::NotBase64(2, ':'))),
        (3, format!("{}_", &third[..63]), Error::Armor(ArmorError::NotBase64(3, '_'))),
        (3, format!("{}-", &third[..63]), Error::Armor(ArmorError::NotBase64(3, '-'))),
        (3, format!("{}\u{141}", &third[..63]), Error::Armor(ArmorError::NotBase64(3, '\u{141}'))),
        (3, format!("{}AA==\nZ", &third[..60]), Error::Armor(ArmorError::NotBase64(4, 'Z'))),
        (6, format!("{}B==", &last[..5]), Error::Armor(ArmorError::NotBase64(6, 'B'))),
        (6, format!("{}=A", &last[..6]), Error::Armor(ArmorError::NotBase64(6, 'A'))),
        (6, format!("{}===", &last[..5]), Error::Armor(ArmorError::NotBase64(6, '='))),
        (6, format!("{last}="), Error::Armor(ArmorError::NotBase64(6, '='))),
        (6, format!("{}A", &last[..5]), Error::Armor(ArmorError::NotBase64(6, 'A'))),
        (7, "-----END AGE ENCRYPTED FILE-----".into(), Error::Armor(ArmorError::BadEnd(7))),
        (7, String::new(), Error::Armor(ArmorError::Cut(7))),
        (7, format!("{END}\n{}", "x".repeat(65_540)), Error::Armor(ArmorError::TrailingText(8))),
        (7, format!("{END}\n{text}"), Error::Armor(ArmorError::SecondBlock(8))),
    ] {
        let mut lines = lines.clone();
        lines[line - 1] = &replacement;
        for saved in with_byte_order_marks(&lines.join("\r\n")) {
            let (released, result) = try_open(&saved[..], &keyring);
            assert_eq!((damage(result), released.len()), (expected.clone(), 0), "{replacement}");
        }
    }
}

#[test]
fn any_white_space_and_text_around_it_are_passed_over() {
    let (sealed, keyring) = Sealed::with_new_key(CHUNK + 2);
    let text = sealed.armored();
    let most = "x".repeat(65_535);
    let spaces = [" ", "", "\r", "\u{a0}", "\u{2028}", "\u{3000}\n"];
    let reflowed =
        spaces.into_iter().flat_map(|it| [text.replace('\n', it), text.replace(' ', it)]);
    let mails = [format!("Dear Zoë,\n-----\n{text}\n-- \nBob"), format!("{most}\n{text}{most}\n")];
    for (seed, text) in (0..).zip(reflowed.chain(mails)) {
        for saved in with_byte_order_marks(&text) {
            let (released, result) = try_open(Pipe::new(&saved, FaultPlan::flaky(seed)), &keyring);
            assert_eq!((result, released), (Ok(()), sealed.plaintext.clone()), "case {seed}");
        }
    }
    let too_far = format!("{most}{}{text}", &most[..100]);
    assert_eq!(damage(open(too_far.as_bytes(), &keyring)), Error::Foreign(ForeignFormat::LongText));
}

#[test]
fn every_truncation_and_every_changed_character_is_damage() {
    for len in 0..3 {
        let (sealed, keyring) = Sealed::with_new_key(len);
        let text = sealed.armored().trim_end().as_bytes().to_vec();
        for position in 0..text.len() {
            damage(open(&text[..position], &keyring));
            for other in b"AB=- \0\xff".iter().filter(|other| **other != text[position]) {
                let mut changed = text.clone();
                changed[position] = *other;
                // One space in place of another changes nothing.
                let is_same = other.is_ascii_whitespace() && text[position].is_ascii_whitespace();
                if !is_same {
                    damage(open(&changed, &keyring));
                }
            }
        }
    }
}

#[test]
fn frames_before_a_flaw_are_released() {
    let (sealed, keyring) = Sealed::with_new_key(2 * CHUNK + 500);
    let mut text = sealed.armored().into_bytes();
    let position = text.len() - 200;
    text[position] = b'!';
    let line = text[..position].split(|byte| *byte == b'\n').count();
    let (released, result) = try_open(&text[..], &keyring);
    assert_eq!(damage(result), Error::Armor(ArmorError::NotBase64(line as u64, '!')));
    assert_eq!(released, sealed.plaintext[..2 * CHUNK]);
}

#[test]
fn a_read_error_anywhere_is_neither_damage_nor_the_end() {
    let (sealed, keyring) = Sealed::with_new_key(CHUNK);
    for file in [sealed.file(), sealed.armored().into_bytes()] {
        for position in 0..=file.len() {
            let (released, result) =
                try_open(Pipe::new(&file, FaultPlan::failing_at(position)), &keyring);
            assert!(matches!(result, Err(Error::Read(error)) if error.kind() == INJECTED_FAILURE));
            assert!(sealed.plaintext.starts_with(&released));
        }
    }
}
