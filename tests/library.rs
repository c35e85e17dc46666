//! The library as its users see it.

#[path = "library/ciphers.rs"]
mod ciphers;
#[path = "library/files.rs"]
mod files;
#[path = "library/reader.rs"]
mod reader;
#[path = "library/reports.rs"]
mod reports;
#[path = "library/writer.rs"]
mod writer;

use std::io::{self, Read, Write};

use aegis_enc::{Cipher, Decryptor, Encryptor, Error, ErrorKind, SecretKey};
use proptest::prelude::ProptestConfig;
use proptest::test_runner::RngSeed;

const CHUNK: usize = 4096;
const FRAME: usize = CHUNK + 32;
/// With one symmetric slot.
const HEADER: usize = 162;
/// The last is more than a `Writer` holds back.
const LENS: [usize; 7] = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK, 600_000];
const CIPHERS: [Cipher; 7] = {
    use Cipher::*;
    [Aegis128, Aegis128L, Aegis128X2, Aegis128X4, Aegis256, Aegis256X2, Aegis256X4]
};

fn plaintext(len: usize) -> Vec<u8> {
    (0..251).cycle().take(len).collect()
}

fn both_ends() -> (Encryptor, Decryptor) {
    let key = SecretKey::generate_symmetric().unwrap();
    (Encryptor::new().key(&key).unwrap().chunk_size(CHUNK).unwrap(), Decryptor::new().key(&key))
}

fn seal(encryptor: &Encryptor, len: usize) -> Vec<u8> {
    let mut file = Vec::new();
    assert_eq!(encryptor.encrypt(&plaintext(len)[..], &mut file).unwrap(), len as u64);
    file
}

/// The length of the plaintext. `decrypt` and a `Reader` must agree, and give only right bytes.
fn open(decryptor: &Decryptor, file: &[u8]) -> Result<usize, ErrorKind> {
    let (mut whole, mut pulled) = (Vec::new(), Vec::new());
    let result = decryptor.decrypt(file, &mut whole).map(|len| len as usize).map_err(|e| e.kind());
    let reader = decryptor.reader(file).map_err(|error| error.kind());
    assert_eq!(reader.and_then(|mut reader| reader.read_to_end(&mut pulled).map_err(kind)), result);
    assert!(whole == pulled && whole == plaintext(whole.len()));
    result
}

fn kind(error: io::Error) -> ErrorKind {
    error.downcast::<Error>().unwrap().kind()
}

/// Fails once, when `room` bytes have passed.
struct FailsOnce<T> {
    inner: T,
    room: Option<usize>,
}

impl<T> FailsOnce<T> {
    fn pass(
        &mut self,
        len: usize,
        call: impl FnOnce(&mut T, usize) -> io::Result<usize>,
    ) -> io::Result<usize> {
        if self.room.take_if(|room| *room == 0).is_some() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let len = call(&mut self.inner, self.room.unwrap_or(len).min(len))?;
        self.room = self.room.map(|room| room - len);
        Ok(len)
    }
}

impl<R: Read> Read for FailsOnce<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.pass(buffer.len(), |inner, len| inner.read(&mut buffer[..len]))
    }
}

impl<W: Write> Write for FailsOnce<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pass(bytes.len(), |inner, len| inner.write(&bytes[..len]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}
