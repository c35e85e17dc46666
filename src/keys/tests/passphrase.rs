//! Every way of entering a passphrase gives the same bytes, or a refusal with its cause.

use super::{public_texts, secret_texts};
use crate::error::{Error, PassphraseError};
use crate::kdf::{Cost, DEFAULT_LIMIT, Params};
use crate::keys::{MAX_TEXT_LEN, Passphrase};
use crate::size::Size;
use crate::testing::fixtures::{as_people_save, with_byte_order_marks};

fn typed(text: &str) -> Result<Vec<u8>, Error> {
    Passphrase::parse(text).map(|passphrase| passphrase.text().into())
}

fn saved(file: impl AsRef<[u8]>) -> Result<Vec<u8>, Error> {
    Passphrase::parse_file(file.as_ref()).map(|passphrase| passphrase.text().into())
}

#[test]
fn typed_or_saved_in_any_form_it_is_utf8_in_nfc() {
    for (text, normal) in [
        ("caf\u{e9}", "caf\u{e9}"),
        ("cafe\u{301}", "caf\u{e9}"),
        ("\u{1112}\u{1161}\u{11ab} \u{212b}", "\u{d55c} \u{c5}"),
        // NFKC would change these.
        ("\u{fb01} \u{b2} \u{ff21}", "\u{fb01} \u{b2} \u{ff21}"),
        ("\u{1f511} outside the BMP", "\u{1f511} outside the BMP"),
        ("# no comment", "# no comment"),
        ("  spaces  count ", "  spaces  count "),
    ] {
        assert_eq!(typed(text).unwrap(), normal.as_bytes());
        for file in as_people_save(&format!("{text}\n")) {
            assert_eq!(saved(file).unwrap(), normal.as_bytes());
        }
    }
}

#[test]
fn blank_lines_may_hold_white_space() {
    assert_eq!(saved(" \n\t\r\nword\r\r\n  \n").unwrap(), b"word");
}

#[test]
fn nothing_is_refused() {
    assert_eq!(typed(""), Err(Error::Passphrase(PassphraseError::Empty)));
    for file in as_people_save("\n") {
        assert_eq!(saved(file), Err(Error::Passphrase(PassphraseError::Empty)));
    }
}

#[test]
fn several_lines_are_refused() {
    for file in [as_people_save("word\nuser: me\n"), as_people_save("a\n\na\n")].concat() {
        assert_eq!(saved(file), Err(Error::Passphrase(PassphraseError::Lines)));
    }
}

#[test]
fn control_characters_are_refused() {
    for control in ['\t', '\r', '\x08', '\x1b', '\x7f', '\u{85}'] {
        let text = format!("one{control}two");
        assert_eq!(typed(&text), Err(Error::Passphrase(PassphraseError::Control)));
        assert_eq!(saved(text), Err(Error::Passphrase(PassphraseError::Control)));
    }
    assert_eq!(typed("word\n"), Err(Error::Passphrase(PassphraseError::Control)));
    assert_eq!(typed("word\0"), Err(Error::Passphrase(PassphraseError::Control)));
}

#[test]
fn other_encodings_are_refused() {
    for (name, file) in [
        ("Latin-1", &b"caf\xe9\n"[..]),
        ("UTF-16 with no mark", b"a\0b\0"),
        ("UTF-16 cut short", b"\xff\xfea\0b"),
        ("half a surrogate pair", b"\xff\xfe\x3d\xd8a\0"),
        ("UTF-32LE", b"\xff\xfe\0\0a\0\0\0"),
        ("UTF-32BE", b"\0\0\xfe\xff\0\0\0a"),
    ] {
        assert_eq!(saved(file), Err(Error::Passphrase(PassphraseError::Encoding)), "{name}");
    }
}

#[test]
fn a_key_is_refused_and_a_phrase_that_starts_like_one_is_not() {
    for key in secret_texts().iter().map(|(_, text)| text.as_str()).chain(public_texts()) {
        assert_eq!(typed(key), Err(Error::Passphrase(PassphraseError::IsKey)));
        for file in as_people_save(&format!("# a comment\n {key}\n")) {
            assert_eq!(saved(file), Err(Error::Passphrase(PassphraseError::IsKey)));
        }
    }
    assert_eq!(typed("age18 at last").unwrap(), b"age18 at last");
}

#[test]
fn the_largest_file_is_read_even_if_it_grows_when_decoded() {
    let text = "\u{4e00}".repeat(MAX_TEXT_LEN / 2 - 1);
    let [_, utf16, _] = with_byte_order_marks(&text);
    assert_eq!(utf16.len(), 1 << 20);
    assert!(saved(utf16).unwrap() == text.as_bytes());
    assert_eq!(typed(&text.repeat(2)).err(), Some(Error::Passphrase(PassphraseError::TooLong)));
}

#[test]
fn an_unassigned_code_point_can_be_read_but_not_written() {
    let stable = |text| Passphrase::parse(text).unwrap().check_code_points_assigned();
    for text in ["a\u{378}", "\u{50000}"] {
        assert_eq!(stable(text), Err(Error::Passphrase(PassphraseError::Unassigned)));
    }
    for text in ["Zoë \u{1f511}", "\u{f8ff}", "\u{10fffd}"] {
        assert_eq!(stable(text), Ok(()));
    }
}

#[test]
fn debug_does_not_depend_on_the_passphrase() {
    let shown = |text| format!("{:#?}", Passphrase::parse(text).unwrap());
    assert_eq!(shown("one"), shown("another"));
}

#[test]
fn a_remembered_derivation_is_only_used_for_its_own_parameters() {
    let passphrase = Passphrase::parse("word").unwrap();
    let params = |memory, passes, lanes, salt| Params {
        cost: Cost::new(memory, passes, lanes).unwrap(),
        salt: [salt; 16],
    };
    let first = params(32, 1, 4, 0);
    let others = [(64, 1, 4, 0), (32, 2, 4, 0), (32, 1, 2, 0), (32, 1, 4, 1)];
    for params in [first].into_iter().chain(others.map(|(m, p, l, s)| params(m, p, l, s))) {
        let remembered = passphrase.derive(&params, DEFAULT_LIMIT).unwrap();
        assert_eq!(remembered.bytes(), params.run(b"word", DEFAULT_LIMIT).unwrap().bytes());
    }
    assert!(matches!(passphrase.derive(&first, Size(1)), Err(Error::OverKdfLimit { .. })));
}
