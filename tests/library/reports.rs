//! Threads, a header's facts, and what a report says.

use std::error::Error as _;
use std::{fs, thread};

use aegis_enc::{Facts, Passphrase, SigningKey};

use super::*;

/// Helpers start only after the first 2 MiB.
const LONG: usize = 12 << 20;

/// Discards what it is given, and notes which threads gave it.
#[derive(Default)]
struct Writers(std::collections::HashSet<thread::ThreadId>);

impl Write for Writers {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.insert(thread::current().id());
        thread::yield_now();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn any_number_of_threads_gives_the_same_plaintext() {
    let (encryptor, decryptor) = both_ends();
    for (len, threads) in [(0, 4), (CHUNK, 0), (LONG, 1), (LONG + 1, 4)] {
        let (expected, mut file, mut opened) = (plaintext(len), Vec::new(), Vec::new());
        let sealed = encryptor.encrypt_with_threads(&expected[..], &mut file, threads).unwrap();
        let report = decryptor.decrypt_with_threads(&file[..], &mut opened, threads).unwrap();
        assert!(opened == expected && report.is_intact() && report.signer().is_none());
        assert_eq!([sealed, report.plaintext_len()], [len as u64; 2]);
    }
}

#[test]
fn threads_share_the_work_only_if_they_are_asked_for() {
    let (encryptor, _) = both_ends();
    for threads in [1, 3] {
        let mut writers = Writers::default();
        encryptor
            .encrypt_with_threads(io::repeat(7).take(64 << 20), &mut writers, threads)
            .unwrap();
        assert_eq!(writers.0.len() > 1, threads > 1);
    }
}

#[test]
fn threads_release_nothing_after_damage() {
    let (encryptor, decryptor) = both_ends();
    let (mut file, mut opened) = (seal(&encryptor, LONG), Vec::new());
    file[HEADER + 2000 * FRAME] ^= 1;
    let error = decryptor.decrypt_with_threads(&file[..], &mut opened, 4).unwrap_err();
    assert_eq!(error.damaged_range(), Some(2000 * CHUNK as u64..2001 * CHUNK as u64));
    assert!(opened == plaintext(2000 * CHUNK));
}

#[test]
fn a_survey_lists_every_damaged_range() {
    let (encryptor, decryptor) = both_ends();
    let mut file = seal(&encryptor, 9 * CHUNK);
    for frame in [1, 2, 5] {
        file[HEADER + frame * FRAME] ^= 1;
    }
    let report = decryptor.survey(&file[..HEADER + 8 * FRAME], 2).unwrap();
    let ranges: Vec<_> = report.damage().iter().filter_map(Error::damaged_range).collect();
    assert_eq!(ranges, [4096..12_288, 20_480..24_576, 32_768..u64::MAX]);
    assert!(!report.is_intact());
    assert_eq!(both_ends().1.survey(&file[..], 1).unwrap_err().kind(), ErrorKind::WrongSecret);
}

#[test]
fn a_report_names_the_signer_and_counts_repairs() {
    let (encryptor, decryptor) = both_ends();
    let author =
        SigningKey::from_openssh(&fs::read("tests/samples/v2/ed25519").unwrap(), None).unwrap();
    let mut file = seal(&encryptor.sign(&author).parity(10).unwrap(), 600_000);
    assert!(decryptor.survey(&file[..], 1).unwrap().is_intact());

    file[3 * 4096..5 * 4096].fill(0);
    let report = decryptor.decrypt_with_threads(&file[..], io::sink(), 2).unwrap();
    assert_eq!(report.signer(), Some(&author.verifying_key()));
    assert_eq!(
        (report.repaired_len(), report.damage().len(), report.is_intact()),
        (8192, 0, false)
    );

    file[3 * 4096..100 * 4096].fill(0);
    let report = decryptor.survey(&file[..], 1).unwrap();
    assert!(report.repaired_len() == 0 && !report.damage().is_empty());
}

#[test]
fn facts_need_no_secret() {
    let passphrase = Passphrase::new("open sesame").unwrap();
    let encryptor = both_ends().0.passphrase_with_cost(&passphrase, 64 << 10, 2).unwrap();
    let file = seal(&encryptor.cipher(Cipher::Aegis128L).armor(true), 10);
    let facts = Facts::read(&file[..]).unwrap();
    assert_eq!(
        (facts.version(), facts.cipher(), facts.chunk_size()),
        (1, Cipher::Aegis128L, CHUNK)
    );
    assert_eq!((facts.is_armored(), facts.is_signed(), facts.parity()), (true, false, None));
    assert_eq!(facts.slots(), ["symmetric", "passphrase"]);
    assert_eq!(facts.passphrase_cost(), Some((64 << 10, 2)));
    assert_eq!(Facts::read(&b"plain text"[..]).unwrap_err().kind(), ErrorKind::Damaged);
}

#[test]
fn the_source_of_an_error_is_the_io_error() {
    let (encryptor, decryptor) = both_ends();
    let error = encryptor.encrypt(&b"too long"[..], &mut [0; 8][..]).unwrap_err();
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::WriteZero));
    assert!(decryptor.decrypt(&b"plain text"[..], io::sink()).unwrap_err().source().is_none());
}
