//! Files of keys.

use super::{public_texts, secret_texts};
use crate::error::{Error, KeyError};
use crate::key_list::parse_key_file;
use crate::keys::{PublicKey, SecretKey};
use crate::testing::fixtures::{as_people_save, with_byte_order_marks};
use crate::testing::random::Random;

fn secret_keys(file: impl AsRef<[u8]>) -> Result<Vec<String>, Error> {
    let keys = parse_key_file(file.as_ref(), SecretKey::parse)?;
    Ok(keys.iter().map(|key| key.0.text().to_string()).collect())
}

#[test]
fn secret_keys_are_read_however_they_were_saved() {
    let [a, b, c] = secret_texts().map(|(_, text)| text);
    let text = format!("# Zoë's keys\n{a}\n\n \t{b} \t\n  # {a}\n{c} # the laptop\n");
    assert_eq!(secret_keys(text.replace('\n', "\r")).unwrap(), [&*a, &b, &c]);
    for saved in as_people_save(&text) {
        assert_eq!(secret_keys(saved).unwrap(), [&*a, &b, &c]);
    }
}

#[test]
fn public_keys_are_read_however_they_were_saved() {
    let [a, b] = public_texts();
    for saved in as_people_save(&format!("# friends\n{a}\n  {b}  \n")) {
        let keys = parse_key_file(&saved, PublicKey::parse).unwrap();
        assert_eq!(keys.iter().map(PublicKey::to_string).collect::<Vec<_>>(), [a, b]);
    }
}

#[test]
fn files_with_byte_order_marks_can_be_joined() {
    let [a, b, _] = secret_texts().map(|(_, text)| text);
    let [first, second] = [&a, &b].map(|key| with_byte_order_marks(&format!("{key}\r\n")));
    for (first, second) in first.into_iter().zip(second) {
        assert_eq!(secret_keys([first, second].concat()).unwrap(), [&*a, &b]);
    }
}

#[test]
fn one_bad_line_refuses_the_file_and_is_named() {
    let [key, ..] = secret_texts().map(|(_, text)| text);
    for (line, expected) in [
        (&key[..40], Error::Key(KeyError::Mistyped)),
        (&format!("{key} {key}"), Error::Key(KeyError::SeveralKeys)),
        (public_texts()[0], Error::Key(KeyError::IsPublic)),
        ("hunter2", Error::Key(KeyError::NotSecret)),
    ] {
        for saved in with_byte_order_marks(&format!("# one\r\n\r\n{key}\r\n{line}\r\n{key}")) {
            assert_eq!(
                secret_keys(saved),
                Err(Error::Key(KeyError::FileLine(4, expected.clone().into())))
            );
        }
    }
}

#[test]
fn a_file_with_no_key_is_refused() {
    for text in ["", "\n", "\u{feff}", " \r\n# only a comment\n"] {
        assert_eq!(secret_keys(text), Err(Error::Key(KeyError::FileEmpty)));
    }
}

#[test]
fn raw_bytes_and_other_encodings_are_refused() {
    let [key, ..] = secret_texts().map(|(_, text)| text);
    let [_, utf16, _] = with_byte_order_marks(&key);
    for bytes in [&Random(1).bytes(32)[..], &[0; 32], &utf16[2..]] {
        assert_eq!(secret_keys(bytes), Err(Error::Key(KeyError::FileNotText)));
    }
    assert!(secret_keys(&utf16[..utf16.len() - 1]).is_err());
}

#[test]
fn a_key_that_a_comment_has_swallowed_is_refused() {
    let read =
        |text: String| parse_key_file(text.as_bytes(), PublicKey::parse).map(|keys| keys.len());
    for key in public_texts() {
        for swallowed in [
            format!("{key} # one{key}"),
            format!("# Bob (laptop){key} # two"),
            format!("# public key: {key}{key}"),
            format!("# 2021{key}"),
            format!("{key} # one {key} # two"),
        ] {
            let expected =
                Error::Key(KeyError::FileLine(2, Error::Key(KeyError::InComment).into()));
            assert_eq!(read(format!("{key}\n{swallowed}\n")), Err(expected));
        }
        for on_purpose in [
            "#@",
            "##@",
            "# @ # Bob",
            "# public key: @",
            "# public key:@",
            "# was (@)",
            "# old: @ # Bob",
        ] {
            assert_eq!(
                read(format!("{key} # replaces {key}\n{}\n", on_purpose.replace('@', key))),
                Ok(1)
            );
        }
    }
}

#[test]
fn whatever_pasting_adds_to_a_key_is_named() {
    let [a, b, _] = secret_texts().map(|(_, text)| text);
    for key in [&a, &b, &"4b".repeat(32), "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="] {
        for (pasted, cause) in [
            ("\"@\"", Error::Key(KeyError::InQuotes)),
            ("\u{201c}@\u{201d}", Error::Key(KeyError::InQuotes)),
            ("KEY=@", Error::Key(KeyError::ShellAssignment)),
            ("export KEY='@'", Error::Key(KeyError::ShellAssignment)),
            ("@,@", Error::Key(KeyError::SeveralKeys)),
            ("@\\n", Error::Key(KeyError::LinesEscaped)),
            ("my key: @", Error::Key(KeyError::SurroundedByText)),
        ] {
            let expected = Error::Key(KeyError::FileLine(1, cause.into()));
            assert_eq!(secret_keys(pasted.replace('@', key)), Err(expected), "{pasted}");
        }
    }
    let file = format!("# public key: {}\n{b}\n", public_texts()[0]);
    assert_eq!(secret_keys(file.replace('\n', " ")), Err(Error::Key(KeyError::FileFlattened)));
    for escaped in ["\\n", "\\r\\n"] {
        let expected = Error::Key(KeyError::FileLine(1, Error::Key(KeyError::LinesEscaped).into()));
        assert_eq!(secret_keys(file.replace('\n', escaped)), Err(expected));
    }
}
