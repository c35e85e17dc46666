//! The frozen files, which every release must treat as their index says.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::cipher::Cipher;
use crate::error::{Error, ErrorKind};
use crate::format::{Header, Strictness};
use crate::key_list::parse_key_file;
use crate::keys::{Keyring, Passphrase, SecretKey, VerifyingKey};
use crate::source::Sequential;
use crate::testing::fixtures::{open, passphrase_keyring, sample, samples_dir, try_open};

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path())
}

/// Each version of the format adds a folder of samples. Archives and histories do not contain the
/// plaintext pattern, so other tests cover them.
fn folders() -> impl Iterator<Item = PathBuf> {
    const OTHERS: [&str; 4] = ["archive", "history", "history-0.3", "history-v2"];
    entries(&samples_dir())
        .filter(|path| path.is_dir() && !OTHERS.iter().any(|name| path.ends_with(name)))
        .chain([samples_dir()])
}

fn index(folder: &Path) -> Vec<Value> {
    serde_json::from_slice(&fs::read(folder.join("index.json")).unwrap()).unwrap()
}

fn path_of(field: &str, entry: &Value, folder: &Path) -> PathBuf {
    folder.join(entry[field].as_str().unwrap())
}

fn read_secret(field: &str, entry: &Value, folder: &Path) -> Keyring {
    let path = path_of(field, entry, folder);
    let mut bytes = fs::read(&path).unwrap();
    if field == "secret" && entry["key_passphrase"].is_string() {
        let (text, result) = try_open(&bytes[..], &read_secret("key_passphrase", entry, folder));
        bytes = result.map(|()| text).unwrap();
    }
    if path.extension() != Some("txt".as_ref()) {
        let keys = parse_key_file(&bytes, SecretKey::parse).unwrap();
        let signer = entry["signer"].as_str().map(|name| fs::read(folder.join(name)).unwrap());
        let mut keyring = Keyring { keys, ..Keyring::default() };
        keyring
            .signers
            .keys
            .extend(signer.iter().flat_map(|it| parse_key_file(it, VerifyingKey::parse).unwrap()));
        keyring
    } else {
        passphrase_keyring(&Passphrase::parse_file(&bytes).unwrap())
    }
}

fn exit_code(result: &Result<(), Error>) -> u64 {
    match result.as_ref().map_err(Error::kind) {
        Ok(()) => 0,
        Err(ErrorKind::WrongSecret) => 3,
        Err(ErrorKind::Damaged) => 4,
        Err(ErrorKind::Unsupported | ErrorKind::KdfLimit) => 5,
        Err(_) => 1,
    }
}

#[test]
fn each_sample_ends_as_its_index_says() {
    for folder in folders() {
        // Only the program runs plugins.
        for entry in index(&folder).into_iter().filter(|it| it["secret"] != "plugin.key") {
            let file = fs::read(path_of("file", &entry, &folder)).unwrap();
            let keyring = read_secret("secret", &entry, &folder);
            let (released, result) = try_open(&file[..], &keyring);
            assert_eq!(entry["exit"], exit_code(&result), "{entry}: {result:?}");
            assert!(released.iter().copied().eq((0..251).cycle().take(released.len())), "{entry}");
            if result.is_ok() {
                assert_eq!(entry["plaintext_size"], released.len(), "{entry}");
            }
        }
    }
}

#[test]
fn no_sample_is_missing_from_its_index() {
    for folder in folders() {
        let listed: BTreeSet<_> =
            index(&folder).iter().map(|entry| path_of("file", entry, &folder)).collect();
        let present = entries(&folder).filter(|path| path.extension() == Some("aegis".as_ref()));
        assert_eq!(listed, present.collect());
    }
}

#[test]
fn each_cipher_has_its_sample_and_the_header_keeps_its_bytes() {
    for cipher in Cipher::ALL {
        let file = sample(&format!("{cipher}.aegis"));
        let mut frames = &file[..];
        let header = Header::read(&mut Sequential(&mut frames), Strictness::Strict).unwrap();
        assert_eq!(header.layout.cipher, cipher);
        assert_eq!(header.layout.plaintext_len(frames.len() as u64), Some(8333));
        assert_eq!([header.bytes(), frames].concat(), file);
    }
}

#[test]
fn a_sample_opens_with_its_own_kind_of_secret_only() {
    let secrets = ["passphrase.txt", "symmetric.key", "x25519.key", "pq.key"];
    for name in ["passphrase", "symmetric", "x25519", "pq"] {
        for secret in secrets.iter().filter(|secret| !secret.starts_with(name)) {
            let keyring = read_secret("secret", &json!({"secret": secret}), &samples_dir());
            let result = open(&sample(&format!("{name}.aegis")), &keyring);
            assert!(matches!(result, Err(Error::WrongSecret)), "{name} with {secret}");
        }
    }
}
