//! Files and secrets that many tests start from.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::random::Random;
use crate::cipher::{Backend, Cipher};
use crate::fault::{Damage, Fault};
use crate::format::{ChunkSize, Header, Keyring, Layout, Payload, Strictness};
use crate::kdf::{Cost, DEFAULT_LIMIT, Stretch};
use crate::keys::{KeyKind, Passphrase, Recipient, Recipients, SecretKey};
use crate::stream::{Incoming, Outgoing, Plan, run_serial};

pub const CHUNK: usize = 4096;
/// Of every cipher but AEGIS-128.
pub const TAG: usize = 32;
pub const FRAME: usize = CHUNK + TAG;
pub const EDGE_LENS: [usize; 6] = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK];

pub fn samples_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples")
}

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(samples_dir().join(name)).unwrap()
}

/// No two chunks are alike, so one out of place shows.
pub fn plaintext(len: usize) -> Vec<u8> {
    Random(0).bytes(len)
}

pub fn layout(cipher: Cipher) -> Layout {
    Layout { cipher, chunk_size: ChunkSize::from_len(CHUNK as u64).unwrap() }
}

pub fn new_key(kind: KeyKind) -> SecretKey {
    SecretKey::random(kind).unwrap()
}

pub fn keyring(key: &SecretKey) -> Keyring {
    Keyring { keys: vec![key.clone()], ..Keyring::default() }
}

pub fn passphrase_keyring(passphrase: &Passphrase) -> Keyring {
    Keyring { passphrase: Some(passphrase.clone()), ..Keyring::default() }
}

pub fn cheaply_stretched(passphrase: &Passphrase) -> Recipient {
    let stretch = Stretch::with_fresh_salt(Cost::new(32, 1, 4).unwrap()).unwrap();
    Recipient::Passphrase(stretch, passphrase.slot_secret(&stretch, DEFAULT_LIMIT).unwrap())
}

pub fn new_header(recipients: &[Recipient], layout: Layout) -> (Header, Payload) {
    let mut set = Recipients::default();
    recipients.iter().for_each(|recipient| set.add(recipient.clone()).unwrap());
    Header::create(&set, layout, Backend::best()).unwrap()
}

/// A file, and all that went into it.
pub struct Sealed {
    pub plaintext: Vec<u8>,
    pub header: Header,
    pub payload: Payload,
    pub frames: Vec<u8>,
}

impl Sealed {
    pub fn new(recipients: &[Recipient], layout: Layout, len: usize) -> Self {
        let (header, payload) = new_header(recipients, layout);
        let (plaintext, mut frames) = (plaintext(len), Vec::new());
        run_serial(&Plan::Encrypt(&payload), &mut &plaintext[..], &mut frames).unwrap();
        Self { plaintext, header, payload, frames }
    }

    pub fn for_recipients(recipients: &[Recipient], len: usize) -> Self {
        Self::new(recipients, layout(Cipher::default()), len)
    }

    pub fn with_new_key(len: usize) -> (Self, Keyring) {
        let key = new_key(KeyKind::Symmetric);
        (Self::for_recipients(&[(&key).into()], len), keyring(&key))
    }

    pub fn file(&self) -> Vec<u8> {
        self.with_frames(&self.frames)
    }

    pub fn with_frames(&self, frames: &[u8]) -> Vec<u8> {
        [&self.header.to_bytes(), frames].concat()
    }

    pub fn armored(&self) -> String {
        let mut outgoing = Outgoing::start(Vec::new(), &self.header, true).unwrap();
        outgoing.write_all(&self.frames).unwrap();
        String::from_utf8(outgoing.finish().unwrap()).unwrap()
    }
}

/// What was released, whether or not the whole file opened.
pub fn try_open(file: impl Read, keyring: &Keyring) -> (Vec<u8>, Result<(), Fault>) {
    let mut released = Vec::new();
    let result = Incoming::open(file, Strictness::Strict).and_then(|(header, mut incoming)| {
        let payload = header.unlock(keyring, Backend::best())?.payload;
        run_serial(&Plan::decrypt_all(&payload), &mut incoming, &mut released).map(drop)
    });
    (released, result)
}

pub fn open(file: &[u8], keyring: &Keyring) -> Result<Vec<u8>, Fault> {
    let (released, result) = try_open(file, keyring);
    result.map(|()| released)
}

#[track_caller]
pub fn damage<T>(result: Result<T, Fault>) -> Damage {
    match result {
        Err(Fault::Damaged(damage)) => damage,
        Err(other) => panic!("expected damage, and got: {other}"),
        Ok(_) => panic!("expected damage, and got success"),
    }
}

pub fn bad_frames(first: usize, last: usize) -> Damage {
    let bytes = (first * CHUNK) as u64..=((last + 1) * CHUNK - 1) as u64;
    Damage::Frames { frames: first as u64..=last as u64, bytes }
}

pub fn bad_last_frame(frame: usize) -> Damage {
    Damage::LastFrame { frame: frame as u64, byte: (frame * CHUNK) as u64 }
}

/// What is wrong with frames that were cut to `len` bytes.
pub fn cut_at(len: usize) -> Damage {
    let frame = len / FRAME;
    if len % FRAME < TAG {
        Damage::Truncated { frame: frame as u64, byte: (frame * CHUNK) as u64 }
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
