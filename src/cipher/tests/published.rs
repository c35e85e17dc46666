//! The answers in the papers, in RFC 10032 and in the self-test's table.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::model::{self, Edition, STANDARD};
use super::{Case, Sealed, assert_product_gives, tag_lens};
use crate::cipher::{Backend, Cipher, TagLen};
use crate::selftest::answers::{Answers, unhex};
use crate::selftest::ciphers::{FRAME_COUNT, frame};

fn case(cipher: Cipher, tag_len: TagLen, fields: [&[u8]; 4]) -> Case {
    let [key, nonce, associated_data, plaintext] = fields.map(Vec::from);
    Case { cipher, tag_len, key, nonce, associated_data, plaintext }
}

#[test]
fn paper_vectors_as_printed_and_as_standard() {
    let vectors: Vec<Value> =
        serde_json::from_str(include_str!("../../../tests/paper-vectors.json")).unwrap();
    assert_eq!(vectors.len(), 16);
    let bytes = |field: &Value| unhex(field.as_str().unwrap()).unwrap();
    let sealed = |v: &Value| Sealed { ciphertext: bytes(&v["ciphertext"]), tag: bytes(&v["tag"]) };
    for vector in vectors {
        let cipher = Cipher::ALL.into_iter().find(|cipher| vector["cipher"] == cipher.name());
        let fields = ["key", "nonce", "ad", "plaintext"].map(|name| bytes(&vector[name]));
        let case = case(cipher.unwrap(), TagLen::Short, fields.each_ref().map(Vec::as_slice));
        let number = |name: &str| vector["edition"][name].as_u64().map(|number| number as usize);
        let edition = Edition {
            final_updates: number("final_updates").unwrap_or(STANDARD.final_updates),
            degree_in_context: vector["edition"]["degree_in_context"] != false,
            tag_blocks: number("tag_blocks").unwrap_or(STANDARD.tag_blocks),
        };
        assert_eq!(model::seal(&case, edition), sealed(&vector["printed"]), "{vector}");
        assert_eq!(model::seal(&case, STANDARD), sealed(&vector["standard"]), "{vector}");
        assert_product_gives(&[case], &[sealed(&vector["standard"])]);
    }
}

#[test]
fn the_model_gives_the_tables_sealed_messages() {
    let mut count = 0;
    for cipher in Cipher::ALL {
        for [key, nonce, associated, plaintext, ciphertext, short, long] in
            Answers::BUILT_IN.rows("seal", cipher.name()).unwrap()
        {
            for (&tag_len, tag) in tag_lens(cipher).iter().zip([short, long]) {
                let case = case(cipher, tag_len, [&key, &nonce, &associated, &plaintext]);
                let expected = Sealed { ciphertext: ciphertext.clone(), tag };
                assert_eq!(model::seal(&case, STANDARD), expected, "{case:?}");
            }
            count += 1;
        }
    }
    assert_eq!(count, 4 + 18, "the paper's for AEGIS-128, and the RFC's");
}

#[test]
fn the_model_gives_the_tables_macs() {
    for cipher in Cipher::ALL.into_iter().filter(|cipher| cipher.has_mac()) {
        let rows = Answers::BUILT_IN.rows("mac", cipher.name()).unwrap();
        let [key, nonce, data, short, long] = &rows[0];
        for (tag_len, tag) in [(TagLen::Short, short), (TagLen::Long, long)] {
            assert_eq!(
                model::mac(&case(cipher, tag_len, [key, nonce, data, &[]])),
                *tag,
                "{cipher}"
            );
        }
    }
}

#[test]
fn the_model_gives_the_tables_frames() {
    for cipher in Cipher::ALL {
        let mut hash = Sha256::new();
        for (key, nonce, plaintext) in (0..FRAME_COUNT).map(|index| frame(cipher, index)) {
            let case = case(cipher, cipher.longest_tag(), [&key, &nonce, &[], &plaintext]);
            let Sealed { ciphertext, tag } = model::seal(&case, STANDARD);
            hash.update([ciphertext, tag].concat());
        }
        let rows = Answers::BUILT_IN.rows("frames", cipher.name());
        assert_eq!(rows, Some(vec![[hash.finalize().to_vec()]]), "{cipher}");
    }
}

#[test]
fn every_back_end_passes_the_self_test() {
    for backend in Backend::available() {
        let checks = crate::selftest::run(&[backend]);
        assert!(checks.iter().filter(|check| check.backend.kind() == backend.kind()).count() >= 30);
        for check in checks {
            assert!(check.ok, "{} on {backend}", check.name);
        }
    }
}
