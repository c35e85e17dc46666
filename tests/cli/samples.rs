//! The frozen files, which every release must open.

use std::fs;
use std::path::Path;

use crate::sandbox::{Sandbox, pattern};

#[test]
fn every_sample_gives_its_plaintext_or_its_exit_code() {
    let sandbox = Sandbox::empty();
    for folder in
        ["tests/samples", "tests/samples/0.1.0", "tests/samples/v2", "tests/samples/parity"]
    {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let index: Vec<serde_json::Value> =
            serde_json::from_slice(&fs::read(folder.join("index.json")).unwrap()).unwrap();
        assert!(index.len() > 5);
        for sample in index {
            let path = |field: &str| folder.join(sample[field].as_str().unwrap());
            let (file, secret) = (path("file"), path("secret"));
            let option =
                if secret.ends_with("passphrase.txt") { "--passphrase-file" } else { "-k" };
            let mut arguments = format!("decrypt -f -o out {option} {secret:?} {file:?}");
            if sample["key_passphrase"].is_string() {
                arguments += &format!(" --key-passphrase-file {:?}", path("key_passphrase"));
            }
            if sample["signer"].is_string() {
                arguments += &format!(" --signer {:?}", path("signer"));
            }
            if secret.ends_with("plugin.key") && !sandbox.can("type age-plugin-pq") {
                continue;
            }
            match sample["exit"].as_i64().unwrap() {
                0 => {
                    sandbox.run(&arguments).ok();
                    let len = sample["plaintext_size"].as_u64().unwrap() as usize;
                    assert!(sandbox.read("out") == pattern(len), "{file:?}");
                }
                code => drop(sandbox.refuses(&arguments, code as i32, ".aegis: ")),
            }
        }
    }
}
