//! Only `finish` makes a file that verifies.

use std::io::{self, Write};

use aegis_enc::ErrorKind;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{
    CHUNK, FRAME, FailsOnce, HEADER, LENS, both_ends, kind, open, plaintext, seal, seeded,
};

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn any_writes_and_flushes_make_the_same_plaintext(
        steps in vec((prop_oneof![proptest::sample::select(&LENS[..]), 0..3 * CHUNK], any::<bool>()), 0..10),
        armored: bool,
    ) {
        let (encryptor, decryptor) = both_ends();
        let data = plaintext(steps.iter().map(|(len, _)| len).sum());
        let (mut writer, mut rest) = (encryptor.armor(armored).writer(Vec::new())?, &data[..]);
        for (len, flush) in steps {
            writer.write_all(rest.split_off(..len).unwrap())?;
            if flush {
                writer.flush()?;
            }
        }
        prop_assert_eq!(open(&decryptor, &writer.finish()?), Ok(data.len()));
    }
}

#[test]
fn a_dropped_writer_never_leaves_a_file_that_verifies() {
    let (encryptor, decryptor) = both_ends();
    for (armored, flush) in [(false, false), (false, true), (true, false), (true, true)] {
        for len in LENS {
            let mut file = Vec::new();
            let mut writer = encryptor.clone().armor(armored).writer(&mut file).unwrap();
            writer.write_all(&plaintext(len)).unwrap();
            if flush {
                writer.flush().unwrap();
            }
            drop(writer);
            assert_eq!(open(&decryptor, &file), Err(ErrorKind::Damaged), "{len}");
            if flush && !armored {
                assert_eq!(file.len(), HEADER + len / CHUNK * FRAME);
            }
        }
    }
}

#[test]
fn after_a_failed_write_nothing_more_is_written() {
    let (encryptor, _) = both_ends();
    for room in [HEADER, HEADER + 1, HEADER + FRAME, HEADER + 2 * FRAME - 1] {
        let mut file = Vec::new();
        let mut writer =
            encryptor.writer(FailsOnce { inner: &mut file, room: Some(room) }).unwrap();
        writer.write_all(&plaintext(2 * CHUNK + 9)).unwrap();
        assert_eq!(writer.flush().unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert_eq!(writer.write(b"more").map_err(kind), Err(ErrorKind::Io));
        assert_eq!(writer.flush().map_err(kind), Err(ErrorKind::Io));
        assert_eq!(writer.finish().err().map(|error| error.kind()), Some(ErrorKind::Io));
        assert_eq!(file.len(), room);
    }
}

#[test]
fn a_failure_at_any_byte_is_reported() {
    let (encryptor, _) = both_ends();
    for encryptor in [encryptor.clone(), encryptor.armor(true)] {
        for room in 0..seal(&encryptor, 9).len() {
            let writer = encryptor.writer(FailsOnce { inner: io::sink(), room: Some(room) });
            let finished = writer.and_then(|mut writer| {
                writer.write_all(&plaintext(9)).unwrap();
                writer.finish()
            });
            assert_eq!(finished.err().map(|error| error.kind()), Some(ErrorKind::Io), "{room}");
        }
    }
}
