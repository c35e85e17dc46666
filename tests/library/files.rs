//! Whole files: round trips, and each kind of error.

use std::io::{self, BufWriter};

use aegis_enc::{Decryptor, Encryptor, Error, ErrorKind, Passphrase, PublicKey, SecretKey};

use crate::{CHUNK, CIPHERS, FailsOnce, HEADER, LENS, both_ends, open, plaintext, seal};

fn with_cheap(passphrase: &Passphrase) -> Result<Encryptor, Error> {
    Encryptor::new().passphrase_with_cost(passphrase, 64 << 10, 1)
}

#[test]
fn every_cipher_round_trips_binary_and_armored() {
    let (encryptor, decryptor) = both_ends();
    for (cipher, number) in CIPHERS.into_iter().zip([1, 32, 34, 35, 33, 36, 37]) {
        let encryptor = encryptor.clone().cipher(cipher);
        for len in LENS {
            let (binary, text) = (seal(&encryptor, len), seal(&encryptor.clone().armor(true), len));
            assert_eq!(binary[8..11], [1, number, 12]);
            assert!(text.is_ascii());
            assert_eq!([open(&decryptor, &binary), open(&decryptor, &text)], [Ok(len); 2]);
        }
    }
}

#[test]
fn the_defaults_are_the_documented_ones() {
    let passphrase = Passphrase::new("word").unwrap();
    let file = seal(&Encryptor::new().passphrase(&passphrase).unwrap(), 0);
    let (cipher_and_chunk_exponent, memory_passes_and_lanes) = (&file[9..11], &file[18..24]);
    assert_eq!(cipher_and_chunk_exponent, [37, 16]);
    assert_eq!(memory_passes_and_lanes, [0, 4, 0, 0, 3, 4]);
}

#[test]
fn each_kind_of_secret_works_after_being_written_down() {
    for pair in [SecretKey::generate_x25519, SecretKey::generate_post_quantum] {
        let (pair, symmetric) = (pair().unwrap(), SecretKey::generate_symmetric().unwrap());
        let public: PublicKey = pair.public_key().unwrap().to_string().parse().unwrap();
        let encryptor = with_cheap(&Passphrase::new("caf\u{e9}").unwrap()).unwrap();
        let file = seal(&encryptor.public_key(&public).unwrap().key(&symmetric).unwrap(), 9);

        let key_file = format!("{}\n{}\n", *pair.expose_text(), *symmetric.expose_text());
        let keys: [_; 2] =
            SecretKey::from_key_file(key_file.as_bytes()).unwrap().try_into().unwrap();
        for key in keys {
            assert_eq!(open(&Decryptor::new().key(&key), &file), Ok(9));
        }
        let decomposed = Passphrase::new("cafe\u{301}").unwrap();
        assert_eq!(open(&Decryptor::new().passphrase(&decomposed), &file), Ok(9));
    }
}

#[test]
fn one_encryptor_never_repeats_a_key_stream() {
    let (encryptor, _) = both_ends();
    assert_ne!(seal(&encryptor, 32)[HEADER..][..32], seal(&encryptor, 32)[HEADER..][..32]);
}

#[test]
fn each_refusal_of_a_file_has_its_kind() {
    let passphrase = Passphrase::new("word").unwrap();
    let file = seal(&with_cheap(&passphrase).unwrap(), 9);
    let decryptor = Decryptor::new().passphrase(&passphrase);
    let wrong = Decryptor::new().passphrase(&Passphrase::new("Word").unwrap());
    for wrong in [wrong, Decryptor::new(), both_ends().1] {
        assert_eq!(open(&wrong, &file), Err(ErrorKind::WrongSecret));
    }
    assert_eq!(open(&decryptor.clone().kdf_limit(64 << 10), &file), Ok(9));
    assert_eq!(open(&decryptor.clone().kdf_limit(63 << 10), &file), Err(ErrorKind::KdfLimit));
    assert_eq!(open(&decryptor, b"\x89AEGIS\r\n\x03"), Err(ErrorKind::Unsupported));
    for damaged in [&file[..file.len() - 1], &file[..50], &file[1..], b""] {
        assert_eq!(open(&decryptor, damaged), Err(ErrorKind::Damaged));
    }
}

#[test]
fn unusable_arguments_are_invalid_input() {
    let word = Passphrase::new("word").unwrap();
    let x25519 = Encryptor::new().key(&SecretKey::generate_x25519().unwrap()).unwrap();
    let mut output = Vec::new();
    let errors = [
        Encryptor::new().encrypt(io::empty(), &mut output).err(),
        Encryptor::new().writer(&mut output).err(),
        Encryptor::new().chunk_size(0).err(),
        Encryptor::new().chunk_size(5000).err(),
        Encryptor::new().chunk_size(32 << 20).err(),
        Encryptor::new().passphrase_with_cost(&word, 31 << 10, 1).err(),
        Encryptor::new().passphrase_with_cost(&word, 32 << 10, 0).err(),
        Encryptor::new().passphrase_with_cost(&word, u64::MAX, 1).err(),
        with_cheap(&word).unwrap().passphrase_with_cost(&word, 32 << 10, 1).err(),
        with_cheap(&Passphrase::new("\u{378}").unwrap()).err(),
        x25519.key(&SecretKey::generate_post_quantum().unwrap()).err(),
        Passphrase::new("").err(),
        "age1".parse::<PublicKey>().err(),
        "word".parse::<SecretKey>().err(),
        SecretKey::from_key_file(b"# nothing").err(),
    ];
    for (index, error) in errors.into_iter().enumerate() {
        assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::InvalidInput), "{index}");
    }
    assert_eq!(output, b"");
    let too_costly = Encryptor::new().passphrase_with_cost(&word, 3 << 30, 1);
    assert_eq!(too_costly.unwrap_err().kind(), ErrorKind::KdfLimit);
}

#[test]
fn after_a_read_error_the_output_reads_as_truncated() {
    let (encryptor, decryptor) = both_ends();
    for encryptor in [encryptor.clone(), encryptor.armor(true)] {
        for len in LENS {
            let (input, mut file) =
                (FailsOnce { inner: &plaintext(len)[..], room: Some(len) }, Vec::new());
            let error = encryptor.encrypt(input, &mut file).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Io);
            assert_eq!(io::Error::from(error).kind(), io::ErrorKind::TimedOut);
            assert_eq!(open(&decryptor, &file), Err(ErrorKind::Damaged));
        }
    }
}

#[test]
fn a_failure_that_shows_only_on_flushing_is_reported() {
    let (encryptor, decryptor) = both_ends();
    let output = || BufWriter::with_capacity(CHUNK, FailsOnce { inner: io::sink(), room: Some(0) });
    let errors = [
        encryptor.encrypt(&b"abc"[..], output()).err(),
        encryptor.writer(output()).unwrap().finish().err(),
        decryptor.decrypt(&seal(&encryptor, 3)[..], output()).err(),
    ];
    assert_eq!(errors.map(|error| error.map(|error| error.kind())), [Some(ErrorKind::Io); 3]);
}

#[test]
fn debug_does_not_depend_on_secrets_or_data() {
    let shown = |text: &str| {
        let ((encryptor, decryptor), passphrase) = (both_ends(), Passphrase::new(text).unwrap());
        let encryptor = encryptor.passphrase_with_cost(&passphrase, 32 << 10, 1).unwrap();
        let (decryptor, file) = (decryptor.passphrase(&passphrase), seal(&encryptor, text.len()));
        let (reader, writer) = (decryptor.reader(&file[..]), encryptor.writer(Vec::new()));
        format!("{encryptor:?} {decryptor:?} {reader:?} {writer:?}")
    };
    assert_eq!(shown("one"), shown("another"));
}

#[test]
fn everything_can_cross_threads() {
    fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Encryptor, Decryptor, Error, Passphrase, SecretKey, PublicKey)>();
    fn survives_unwinding<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    survives_unwinding::<(Encryptor, Decryptor, SecretKey, PublicKey, aegis_enc::Writer<io::Sink>)>(
    );
    is_shareable::<(aegis_enc::Reader<io::Empty>, aegis_enc::Writer<io::Sink>)>();
}

#[test]
fn a_key_parses_from_the_whole_text_of_its_file() {
    let key = aegis_enc::SecretKey::generate_x25519().unwrap();
    let (secret, public) = (key.expose_text(), key.public_key().unwrap());
    for text in [format!("{}\n", *secret), format!("# public key: {public}\r\n{}\r\n", *secret)] {
        assert_eq!(text.parse::<aegis_enc::SecretKey>().unwrap().public_key(), key.public_key());
    }
    assert_eq!(format!("{public}\n").parse::<aegis_enc::PublicKey>().unwrap(), public);
    assert!(format!("{public}\n{public}\n").parse::<aegis_enc::PublicKey>().is_err());
}
