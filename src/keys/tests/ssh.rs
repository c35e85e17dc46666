//! OpenSSH's keys as text, and their slots.

use base64ct::{Base64, Encoding};

use crate::error::{Error, KeyError, KeyFormat, Role};
use crate::key_list::{parse_key_file, parse_key_list};
use crate::keys::{PublicKey, SecretKey, VerifyingKey};
use crate::testing::fixtures::{Sealed, as_people_save, keyring, open, sample};

fn text(name: &str) -> String {
    String::from_utf8(sample(&format!("v2/{name}"))).unwrap()
}

fn public(name: &str) -> PublicKey {
    PublicKey::parse(&text(&format!("{name}.pub"))).unwrap()
}

fn cause<K>(file: &str, parse: fn(&str) -> Result<K, Error>) -> Error {
    match parse_key_file(file.as_bytes(), parse) {
        Err(Error::Key(KeyError::FileLine(_, cause))) => *cause,
        Err(other) => other,
        Ok(_) => panic!("this was accepted: {file}"),
    }
}

#[test]
fn a_private_key_is_the_same_however_it_was_saved_or_pasted() {
    for name in ["ed25519", "rsa"] {
        let clean = text(name);
        let indented: String = clean.lines().map(|line| format!("  {line}\t\n")).collect();
        let pasted = [indented, clean.replace('\n', " "), format!("# mine\n{clean}")];
        for saved in as_people_save(&clean).into_iter().chain(pasted.map(String::into_bytes)) {
            let keys = parse_key_file(&saved, SecretKey::parse).unwrap();
            assert_eq!(keys.len(), 1);
            assert_eq!(
                keys[0].public_key().unwrap().to_string(),
                text(&format!("{name}.pub")).trim()
            );
            assert_eq!(*keys[0].0.text(), clean);
        }
    }
    let joined = [text("rsa"), "4b".repeat(32), text("ed25519")].join("\n");
    assert_eq!(parse_key_file(joined.as_bytes(), SecretKey::parse).unwrap().len(), 3);
}

#[test]
fn a_private_key_that_cannot_serve_says_why() {
    let clean = text("ed25519");
    for (file, expected) in [
        (clean.replace('\n', "\\n"), Error::Key(KeyError::LinesEscaped)),
        (clean[..200].into(), Error::Key(KeyError::Undecodable)),
        (format!("KEY=\"{clean}\""), Error::Key(KeyError::ShellAssignment)),
        (format!("\"{clean}\""), Error::Key(KeyError::InQuotes)),
        (text("protected"), Error::Key(KeyError::Protected)),
        (text("p256"), Error::Key(KeyError::UnsuitableType("an ECDSA key", Role::Recipient))),
        (text("ed25519.pub"), Error::Key(KeyError::IsPublic)),
        (
            "-----BEGIN EC PRIVATE KEY-----\nAA".into(),
            Error::Key(KeyError::InOtherFormat(KeyFormat::Pem)),
        ),
    ] {
        assert_eq!(cause(&file, SecretKey::parse), expected, "{file}");
    }
    assert_eq!(cause(&clean, PublicKey::parse), Error::Key(KeyError::IsSecret));
    assert_eq!(cause(&clean, VerifyingKey::parse), Error::Key(KeyError::IsSecret));
}

#[test]
fn options_and_comments_do_not_change_a_public_key() {
    let bare = text("ed25519.pub").replace(" sample\n", "");
    for line in [
        format!("{bare}\n"),
        format!("{bare} Zoë's key # 2, \"old\" = yes\n"),
        format!("\t{}\n", bare.replace(' ', "\t ")),
        format!("restrict {bare}\n"),
        format!("no-pty,command=\"echo \\\"a # b\\\", ssh-rsa c\",from=\"10.0.0.1\" {bare} me\n"),
        format!("# {}{bare}\n", text("rsa.pub")),
    ] {
        for saved in as_people_save(&line) {
            assert_eq!(
                parse_key_file(&saved, PublicKey::parse),
                Ok(vec![public("ed25519")]),
                "{line}"
            );
        }
    }
}

#[test]
fn no_public_key_is_lost_in_anothers_line() {
    let ssh = text("ed25519.pub");
    let rsa = text("rsa.pub");
    let ssh = ssh.trim();
    let age = super::public_texts()[0];
    for (file, expected) in [
        (format!("{ssh}{rsa}"), Error::Key(KeyError::SeveralKeys)),
        (format!("{ssh} {rsa}"), Error::Key(KeyError::SeveralKeys)),
        (format!("{ssh} {age}"), Error::Key(KeyError::SeveralKeys)),
        (format!("{age} {ssh}"), Error::Key(KeyError::SurroundedByText)),
        (format!("{ssh}{age}"), Error::Key(KeyError::InComment)),
        (format!("{ssh}\n# Bob{rsa}"), Error::Key(KeyError::InComment)),
        (format!("{ssh}\\n{rsa}"), Error::Key(KeyError::LinesEscaped)),
        (format!("revoked {ssh}"), Error::Key(KeyError::SurroundedByText)),
        (format!("'{ssh}'"), Error::Key(KeyError::InQuotes)),
        (format!("{}\n{}", &rsa[..70], &rsa[70..]), Error::Key(KeyError::Mistyped)),
    ] {
        assert_eq!(cause(&file, PublicKey::parse), expected, "{file}");
    }
}

#[test]
fn a_list_passes_over_what_cannot_serve_while_one_key_is_left() {
    let unsuited = format!(
        "{}cert-authority {}sk-ssh-ed25519@openssh.com AAAA\nssh-rsa-cert-v01@openssh.com AAAA\n",
        text("p256.pub"),
        text("rsa.pub")
    );
    let list = unsuited.clone() + &text("ed25519.pub");
    let (keys, skipped) = parse_key_list(list.as_bytes(), PublicKey::parse).unwrap();
    assert_eq!((keys, skipped.len()), (vec![public("ed25519")], 4));
    let (keys, skipped) = parse_key_list(list.as_bytes(), VerifyingKey::parse).unwrap();
    assert_eq!((keys.len(), skipped.len()), (2, 3));
    assert!(parse_key_list(unsuited.as_bytes(), PublicKey::parse).is_err());
}

#[test]
fn a_point_that_is_invalid_of_small_order_or_not_canonical_is_refused() {
    let number = |low: u8, middle: u8, high: u8| [&[low][..], &[middle; 30], &[high]].concat();
    // These are y = 2, which is on no point; y = 0, 1 and -1; and y = 3 with the prime added.
    for point in [
        number(2, 0, 0),
        number(0, 0, 0),
        number(1, 0, 0),
        number(0xec, 0xff, 0x7f),
        number(0xf0, 0xff, 0x7f),
    ] {
        let blob = [&b"\0\0\0\x0bssh-ed25519\0\0\0\x20"[..], &point].concat();
        let line = format!("ssh-ed25519 {}", Base64::encode_string(&blob));
        assert!(PublicKey::parse(&line).is_err() && VerifyingKey::parse(&line).is_err(), "{line}");
    }
}

#[test]
fn each_key_opens_its_own_slot_and_every_failure_is_alike() {
    let keys = ["ed25519", "rsa"].map(|name| SecretKey::parse(&text(name)).unwrap());
    for (index, (name, slot)) in [("ed25519", "x25519"), ("rsa", "rsa")].into_iter().enumerate() {
        let sealed = Sealed::for_recipients(&[public(name).recipient], 10);
        assert_eq!(sealed.header.slot_types().next().flatten().unwrap().name, slot);
        assert_eq!(open(&sealed.file(), &keyring(&keys[index])), Ok(sealed.plaintext.clone()));
        assert_eq!(open(&sealed.file(), &keyring(&keys[1 - index])), Err(Error::WrongSecret));
    }
    // If bad padding gave a fixed secret, an attacker could make a slot that opens exactly when the
    // padding is bad.
    for parameters in [vec![1; 256], vec![0xff; 256], vec![1; 384]] {
        let secret = || *keys[1].0.slot_secret(&parameters).unwrap().unwrap().bytes();
        assert_ne!(secret(), secret());
    }
}
