//! The bodies of the fuzz targets. Each panics if a promise is broken, and otherwise says whether
//! its input was accepted, so that a test can show that valid input gets past the parser.

#[cfg(feature = "cli")]
pub mod archive;
pub mod parity;
#[cfg(feature = "cli")]
pub mod snapshot;
#[cfg(test)]
mod tests;

use std::io::{IoSliceMut, Read, Write};
use std::sync::LazyLock;

use base64ct::{Base64, Encoding as _};
use bech32::{Bech32, Fe32, Fe32IterExt, Hrp};
use encoding_rs::UTF_8;
use sha2::{Digest, Sha256};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::cipher::Backend;
use crate::error::{ErrorKind, Result};
use crate::file::{self, Layer};
use crate::format::{Header, Payload, Strictness};
use crate::key_list::parse_key_file;
use crate::keys::stanza::{self, Stanza};
use crate::keys::{Keyring, Passphrase, PublicKey, SecretKey, VerifyingKey, sshsig};
use crate::layer::LayerWriter;
use crate::size::Size;
use crate::source::{self, Sequential, Source, Span};
use crate::stream::{Driver, OnDamage, Serial, Transform, WHOLE};

/// A header that parses takes its own bytes and no more.
pub fn header(data: &[u8]) -> bool {
    let mut accepted = false;
    for bytes in [data, &with_checksum_fixed(data)] {
        let salvaged = Header::read(&mut Sequential(bytes), Strictness::Salvage);
        let mut rest = bytes;
        if let Ok(header) = Header::read(&mut Sequential(&mut rest), Strictness::Strict) {
            assert_eq!([header.bytes(), rest].concat(), bytes);
            assert_eq!(salvaged.unwrap().bytes(), header.bytes());
            accepted = true;
        }
    }
    accepted
}

/// With the samples' secrets, decryption outputs only the samples' plaintext, or the zeros that
/// salvage writes.
pub fn file(data: &[u8]) -> bool {
    let file = with_checksum_fixed(data);
    let Ok(mut file) = file::open(Sequential(&file[..]), Strictness::Salvage) else { return false };
    let Ok(unlocked) = file.header.unlock(&sample_keyring(), Backend::best()) else { return false };
    let payload = &unlocked.payload;
    let (frames, ending) = read_rest(&mut file.frames);
    let expected: Vec<u8> = (0..251).cycle().take(frames.len()).collect();

    let mut opened = Vec::new();
    let strictly = Transform::Decrypt {
        payload,
        window: WHOLE,
        on_damage: OnDamage::Stop,
        strictness: Strictness::Strict,
    };
    let whole = Serial.run(&strictly, &mut Sequential(&frames[..]), &mut opened);
    // The sample archive is the only sample with a different plaintext, and the archive target
    // covers it.
    if opened.get(8..14) == Some(b"AEGISF") {
        return false;
    }
    assert!(expected.starts_with(&opened));
    if whole.is_ok() && !payload.layout.is_signed {
        assert_eq!(run_on_file(&Transform::Encrypt(payload), &opened).unwrap(), frames);
    }

    let salvage = Transform::Decrypt {
        payload,
        window: WHOLE,
        on_damage: OnDamage::Report(&drop),
        strictness: Strictness::Salvage,
    };
    let salvaged = run_on_file(&salvage, &frames).unwrap();
    assert!(salvaged.starts_with(&opened));
    let chunk_len = payload.layout.chunk_len();
    for (chunk, expected) in salvaged.chunks(chunk_len).zip(expected.chunks(chunk_len)) {
        assert!(expected.starts_with(chunk) || chunk == vec![0; chunk_len]);
    }
    check_range(payload, &frames, &expected, whole.is_ok().then_some(opened.len()));
    ending.and(whole).is_ok()
        && unlocked.tolerated_damage.is_none()
        && file.frames.tolerated_damage().is_none()
}

/// The range comes from the last tag, which is as good as random.
fn check_range(payload: &Payload, frames: &[u8], expected: &[u8], sound_len: Option<usize>) {
    let [.., start_byte, len_byte] = *frames else { return };
    let start = 64 * usize::from(start_byte);
    let end = start + 64 * usize::from(len_byte);
    let window = start as u64..end as u64;
    let range = run_on_file(
        &Transform::Decrypt {
            payload,
            window,
            on_damage: OnDamage::Stop,
            strictness: Strictness::Strict,
        },
        frames,
    );
    match (range, sound_len) {
        (range, Some(len)) => assert_eq!(range.unwrap(), expected[start.min(len)..end.min(len)]),
        (Ok(range), None) => assert!(expected[start.min(frames.len())..].starts_with(&range)),
        (Err(error), None) => assert_eq!(error.kind(), ErrorKind::Damaged),
    }
}

/// A key that parses is written back as the same text.
pub fn key_text(data: &[u8]) -> bool {
    let mut accepted = parse_key_file(data, SecretKey::parse).is_ok()
        | parse_key_file(data, PublicKey::parse).is_ok();
    let text = String::from_utf8_lossy(data);
    if text.contains("ssh-") || text.contains("ecdsa-") || text.contains("OPENSSH") {
        return ssh_text(data) | accepted;
    }
    for text in [text.trim(), &with_bech32_checksum_fixed(text.trim()).unwrap_or_default()] {
        if let Ok(key) = PublicKey::parse(text) {
            assert!(key.to_string().eq_ignore_ascii_case(text));
            assert!(SecretKey::parse(text).is_err());
            accepted = true;
        } else if let Ok(key) = SecretKey::parse(text) {
            if !key.0.text().eq_ignore_ascii_case(text) {
                let secret = key.0.slot_secret(&[]).unwrap().unwrap();
                let hex: String = secret.bytes().iter().map(|byte| format!("{byte:02x}")).collect();
                let base64 = Base64::encode(secret.bytes(), &mut [0; 44]).unwrap().to_owned();
                assert!(hex.eq_ignore_ascii_case(text) || base64 == text);
            }
            accepted = true;
        }
    }
    accepted
}

/// An SSH key that parses is written back as text that gives the same key.
fn ssh_text(data: &[u8]) -> bool {
    for key in parse_key_file(data, SecretKey::parse).unwrap_or_default() {
        assert_eq!(SecretKey::parse(&key.0.text()).unwrap().public_key(), key.public_key());
    }
    for key in parse_key_file(data, PublicKey::parse).unwrap_or_default() {
        assert_eq!(PublicKey::parse(&key.to_string()), Ok(key));
    }
    let signers = parse_key_file(data, VerifyingKey::parse).unwrap_or_default();
    for key in &signers {
        assert_eq!(VerifyingKey::parse(&key.to_string()).as_ref(), Ok(key));
    }
    !signers.is_empty()
}

/// Stanzas that parse are written back as the same bytes.
pub fn stanzas(data: &[u8]) -> bool {
    let Some(stanzas) = Stanza::split_all(data) else { return false };
    let encode = |Stanza { words, body }: &Stanza| {
        stanza::encode(&words.iter().map(String::as_str).collect::<Vec<_>>(), body).to_vec()
    };
    assert_eq!(stanzas.iter().flat_map(encode).collect::<Vec<_>>(), data);
    true
}

/// A signature holds for at most one of two messages. A fuzzer cannot reach this parser through a
/// file, whose signer record is sealed.
pub fn signature(data: &[u8]) -> bool {
    let holds = [b"message", b"another"].map(|message| sshsig::verify(data, message).is_ok());
    assert_ne!(holds, [true; 2]);
    holds[0]
}

/// A passphrase that parses has the same bytes however it is typed or saved again.
pub fn passphrase_text(data: &[u8]) -> bool {
    let Ok(passphrase) = Passphrase::parse_file(data) else { return false };
    let text = passphrase.text();
    assert!(!text.is_empty() && is_nfc(text) && !text.contains(char::is_control));
    let saved = format!("\u{feff}{text}\r\n");
    for again in [
        Passphrase::parse(&text.nfd().collect::<String>()),
        Passphrase::parse_file(saved.as_bytes()),
        Passphrase::parse_file(
            &saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        ),
    ] {
        assert_eq!(again.unwrap().text(), text);
    }
    true
}

/// Armor that parses is written back as the same text but for white space, and how it is split
/// into reads does not matter. `data` is tried whole, and as what follows a sound header.
pub fn armor(data: &[u8]) -> bool {
    static START: LazyLock<Vec<u8>> = LazyLock::new(|| {
        // 162 bytes make whole groups of Base64. The spaces are there to fill the first read, which
        // is large.
        let header = &include_bytes!("../../tests/samples/symmetric.aegis")[..162];
        let base64 = Base64::encode(header, &mut [0; 216]).unwrap().to_owned();
        format!("-----BEGIN AEGIS ENCRYPTED FILE-----\n{base64}{:4096}\n", "").into()
    });
    let mut accepted = false;
    for text in [data, &[&START, data].concat()] {
        let (first, second) = text.split_at(text.len() - data.len() / 2);
        let unarmored = unarmor(text);
        assert_eq!(unarmor(first.chain(second)), unarmored);
        if let Ok(Some(bytes)) = unarmored {
            let mut armored = LayerWriter::new(Vec::new(), Layer::Armor, 1).unwrap();
            armored.write_all(&bytes).unwrap();
            assert_eq!(visible(&armored.finish().unwrap()), visible(text));
            accepted = true;
        }
    }
    accepted
}

/// `None` for a binary file, and for armor among other text.
fn unarmor(text: impl Read) -> Result<Option<Vec<u8>>> {
    let mut locked = file::open(Sequential(text), Strictness::Strict)?;
    let (frames, ending) = read_rest(&mut locked.frames);
    let is_bare_armor =
        locked.frames.layer() == Layer::Armor && locked.frames.surroundings().is_none();
    ending.map(|()| is_bare_armor.then(|| [locked.header.bytes(), &frames].concat()))
}

/// Reads until the end or an error, and returns the bytes together with the result.
fn read_rest(source: &mut dyn Source) -> (Vec<u8>, Result<()>) {
    let mut bytes = Vec::new();
    let mut more = [0; 512];
    loop {
        match source::fill(source, &mut [IoSliceMut::new(&mut more)], 1) {
            Ok(len @ 1..) => bytes.extend(&more[..len]),
            ending => return (bytes, ending.map(drop)),
        }
    }
}

fn visible(text: &[u8]) -> String {
    UTF_8.decode(text).0.split_whitespace().collect()
}

/// A fuzzer would never find the header's checksum by itself.
pub(crate) fn with_checksum_fixed(file: &[u8]) -> Vec<u8> {
    let mut file = file.to_vec();
    if let Some(&[.., a, b, c, d]) = file.first_chunk::<15>() {
        let slots_end = (u32::from_be_bytes([a, b, c, d]) as usize).saturating_add(15);
        let record = file.get(slots_end..).and_then(<[u8]>::first_chunk).filter(|_| file[8] == 2);
        let record_len =
            record.map_or(0, |len| (u32::from_be_bytes(*len) as usize).saturating_add(4));
        let checked_len = slots_end.saturating_add(record_len).saturating_add(32);
        if let Some((checked, rest)) = file.split_at_mut_checked(checked_len) {
            for (stored, right) in rest.iter_mut().zip(&Sha256::digest(checked)[..16]) {
                *stored = *right;
            }
        }
    }
    file
}

/// Replaces the last six characters with the right checksum, and gives lower case.
pub(crate) fn with_bech32_checksum_fixed(text: &str) -> Option<String> {
    let (prefix, data) = text.rsplit_once('1')?;
    let digits: Vec<_> = data.chars().map(|c| Fe32::from_char(c).ok()).collect::<Option<_>>()?;
    let digits = digits[..digits.len().checked_sub(6)?].iter().copied();
    Some(digits.with_checksum::<Bech32>(&Hrp::parse(prefix).ok()?).chars().collect())
}

/// The keyring is new each time, because a passphrase remembers every salt that it has met.
pub(crate) fn sample_keyring() -> Keyring {
    let key_files = [
        &include_bytes!("../../tests/samples/symmetric.key")[..],
        include_bytes!("../../tests/samples/x25519.key"),
        include_bytes!("../../tests/samples/pq.key"),
        include_bytes!("../../tests/samples/v2/ed25519"),
    ];
    Keyring {
        keys: parse_key_file(&key_files.concat(), SecretKey::parse).unwrap(),
        passphrase: Passphrase::parse_file(include_bytes!("../../tests/samples/passphrase.txt"))
            .ok(),
        kdf_limit: Size(64 << 10),
        ..Keyring::default()
    }
}

fn run_on_file(transform: &Transform<'_>, input: &[u8]) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    Serial.run(transform, &mut Span::of(&input), &mut output).map(|_| output)
}
