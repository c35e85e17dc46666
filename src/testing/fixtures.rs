//! Files and secrets that many tests start from.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cipher::{Backend, Cipher};
use crate::error::{Damage, Error, ErrorKind};
use crate::file;
use crate::format::{ChunkSize, Header, Layout, Payload, Strictness};
use crate::kdf::{Cost, DEFAULT_LIMIT, Params};
use crate::keys::{Keyring, Passphrase, Recipient, Recipients, SecretKey, SigningKey};
use crate::layer::{Layer, LayerWriter};
use crate::source::Sequential;
use crate::stream::{Driver, OnDamage, Outcome, Serial, Transform, WHOLE};
use crate::testing::random::Random;

pub const CHUNK: usize = 4096;
/// The tag length of every cipher but AEGIS-128.
pub const TAG: usize = 32;
pub const FRAME: usize = CHUNK + TAG;
pub const EDGE_LENS: [usize; 6] = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK];

pub fn samples_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples")
}

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(samples_dir().join(name)).unwrap()
}

/// No two chunks are alike, so a test notices a chunk that is out of place.
pub fn plaintext(len: usize) -> Vec<u8> {
    Random(0).bytes(len)
}

pub fn layout(cipher: Cipher) -> Layout {
    Layout { cipher, chunk_size: ChunkSize::from_len(CHUNK as u64).unwrap(), is_signed: false }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyKind {
    Symmetric,
    X25519,
    PostQuantum,
}

impl KeyKind {
    pub fn name(self) -> &'static str {
        ["symmetric", "x25519", "pq"][self as usize]
    }
}

pub fn new_key(kind: KeyKind) -> SecretKey {
    let generate = [
        SecretKey::generate_symmetric,
        SecretKey::generate_x25519,
        SecretKey::generate_post_quantum,
    ];
    generate[kind as usize]().unwrap()
}

/// One of the samples' SSH keys.
pub fn signing_key(name: &str) -> SigningKey {
    SigningKey::from_openssh(&sample(&format!("v2/{name}")), None).unwrap()
}

pub fn decrypt_all(payload: &Payload) -> Transform<'_> {
    Transform::Decrypt {
        payload,
        window: WHOLE,
        on_damage: OnDamage::Stop,
        strictness: crate::format::Strictness::Strict,
    }
}

pub fn run_serial(
    transform: &Transform<'_>,
    reader: &mut impl Read,
    writer: &mut impl Write,
) -> Result<Outcome, Error> {
    Serial.run(transform, &mut Sequential(reader), writer)
}

pub fn keyring(key: &SecretKey) -> Keyring {
    Keyring { keys: vec![key.clone()], ..Keyring::default() }
}

pub fn passphrase_keyring(passphrase: &Passphrase) -> Keyring {
    Keyring { passphrase: Some(passphrase.clone()), ..Keyring::default() }
}

pub fn cheap_recipient(passphrase: &Passphrase) -> Arc<dyn Recipient> {
    passphrase
        .recipient(Params::with_fresh_salt(Cost::new(32, 1, 4).unwrap()).unwrap(), DEFAULT_LIMIT)
        .unwrap()
}

pub fn new_header(recipients: &[Arc<dyn Recipient>], layout: Layout) -> (Header, Payload) {
    let mut set = Recipients::default();
    recipients.iter().for_each(|recipient| set.add(recipient.clone()).unwrap());
    let signer = layout.is_signed.then(|| signing_key("ed25519"));
    Header::create(&set, signer.as_ref(), layout, Backend::best()).unwrap()
}

/// A file, and all that went into it.
pub struct Sealed {
    pub plaintext: Vec<u8>,
    pub header: Header,
    pub payload: Payload,
    pub frames: Vec<u8>,
}

impl Sealed {
    pub fn new(recipients: &[Arc<dyn Recipient>], layout: Layout, len: usize) -> Self {
        let (header, payload) = new_header(recipients, layout);
        let plaintext = plaintext(len);
        let mut frames = Vec::new();
        run_serial(&Transform::Encrypt(&payload), &mut &plaintext[..], &mut frames).unwrap();
        Self { plaintext, header, payload, frames }
    }

    pub fn for_recipients(recipients: &[Arc<dyn Recipient>], len: usize) -> Self {
        Self::new(recipients, layout(Cipher::default()), len)
    }

    pub fn with_new_key(len: usize) -> (Self, Keyring) {
        let key = new_key(KeyKind::Symmetric);
        (Self::for_recipients(&[key.0.recipient()], len), keyring(&key))
    }

    pub fn file(&self) -> Vec<u8> {
        self.with_frames(&self.frames)
    }

    pub fn with_frames(&self, frames: &[u8]) -> Vec<u8> {
        [self.header.bytes(), frames].concat()
    }

    pub fn armored(&self) -> String {
        let mut armored = LayerWriter::new(Vec::new(), Layer::Armor, 1).unwrap();
        armored.write_all(&self.file()).unwrap();
        String::from_utf8(armored.finish().unwrap()).unwrap()
    }
}

/// Returns the plaintext that was released, even if the file did not open completely, and the
/// result.
pub fn try_open(file: impl Read, keyring: &Keyring) -> (Vec<u8>, Result<(), Error>) {
    let mut released = Vec::new();
    let result = file::open(Sequential(file), Strictness::Strict)
        .and_then(|locked| locked.unlock(keyring, Backend::best()))
        .and_then(|mut opened| {
            opened.copy_to(&mut released, WHOLE, OnDamage::Stop, Serial).map(drop)
        });
    (released, result)
}

pub fn open(file: &[u8], keyring: &Keyring) -> Result<Vec<u8>, Error> {
    let (released, result) = try_open(file, keyring);
    result.map(|()| released)
}

#[track_caller]
pub fn damage<T>(result: Result<T, Error>) -> Error {
    match result {
        Err(error) if error.kind() == ErrorKind::Damaged => error,
        Err(other) => panic!("expected damage, and got: {other}"),
        Ok(_) => panic!("expected damage, and got success"),
    }
}

pub fn bad_frames(first: usize, last: usize) -> Error {
    let bytes = (first * CHUNK) as u64..=((last + 1) * CHUNK - 1) as u64;
    Damage::Frames { frames: first as u64..=last as u64, bytes }.into()
}

pub fn bad_last_frame(frame: usize) -> Error {
    Damage::LastFrame { frame: frame as u64, byte: (frame * CHUNK) as u64 }.into()
}

/// The expected error for frames that were truncated to `len` bytes.
pub fn cut_at(len: usize) -> Error {
    let frame = len / FRAME;
    if len % FRAME < TAG {
        Damage::Truncated { frame: frame as u64, byte: (frame * CHUNK) as u64 }.into()
    } else {
        bad_last_frame(frame)
    }
}

/// `text` with a byte order mark, in UTF-8 and both kinds of UTF-16.
pub fn with_byte_order_marks(text: &str) -> [Vec<u8>; 3] {
    let text = format!("\u{feff}{text}");
    let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    [text.into_bytes(), little, big]
}

/// Lines that end in LF, in every way that an editor or a shell may save them.
pub fn as_people_save(text: &str) -> Vec<Vec<u8>> {
    let mut forms = Vec::new();
    for text in [text, text.strip_suffix('\n').unwrap(), &format!("\n\n{text}\n\n")] {
        for text in [text, &text.replace('\n', "\r\n")] {
            forms.push(text.into());
            forms.extend(with_byte_order_marks(text));
        }
    }
    forms
}
