//! The frozen files, which every release must open on every system.

use serde_json::Value;

use crate::sandbox::{Sandbox, pattern, read_tree, samples};

/// A sandbox with a copy of the samples in the directory `samples`.
fn with_samples() -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, bytes) in read_tree(&samples()) {
        if let Some(bytes) = bytes {
            sandbox.write(sandbox.path("samples").join(path), bytes);
        }
    }
    sandbox
}

#[test]
fn every_sample_gives_its_plaintext_or_its_exit_code() {
    let sandbox = with_samples();
    for folder in ["samples", "samples/0.1.0", "samples/v2", "samples/parity", "samples/marks"] {
        let index: Vec<Value> =
            serde_json::from_slice(&sandbox.read(format!("{folder}/index.json"))).unwrap();
        assert!(index.len() >= 4);
        for sample in index {
            let path = |field: &str| sample[field].as_str().map(|name| format!("{folder}/{name}"));
            let file: String = path("file").unwrap();
            let secret: String = path("secret").unwrap();
            // This key needs a plugin, so `tests/cli/samples.rs` opens its sample.
            if secret.ends_with("plugin.key") {
                continue;
            }
            let option =
                if secret.ends_with("passphrase.txt") { "--passphrase-file" } else { "-k" };
            let mut line = format!("decrypt -f -o out {option} {secret} {file}");
            if let Some(key_passphrase) = path("key_passphrase") {
                line += &format!(" --key-passphrase-file {key_passphrase}");
            }
            if let Some(signer) = path("signer") {
                line += &format!(" --signer {signer}");
            }
            let code = sample["exit"].as_i64().unwrap() as i32;
            if code == 0 {
                sandbox.run(&line).ok();
                let len = sample["plaintext_size"].as_u64().unwrap() as usize;
                assert!(sandbox.read("out") == pattern(len), "{file}");
            } else {
                sandbox.refuses(&line, code, ".aegis: ");
            }
        }
    }
}

/// Windows cannot store every name and link in the archive, so this test prints its plain files.
#[test]
fn the_frozen_archive_gives_its_files() {
    let sandbox = with_samples();
    let unpack = "unpack -k samples/symmetric.key samples/archive/tree.tar.zst.aegis -c";
    sandbox.run(&format!("{unpack} tree/notes.txt")).ok().prints("notes\n");
    let large = "more than one frame\n".repeat(450_000);
    sandbox.run(&format!("{unpack} tree/large")).ok().prints(large);
}

#[test]
fn the_frozen_history_gives_each_days_files() {
    let sandbox = with_samples();
    let history = "-k samples/symmetric.key samples/history/h";
    let numbers: String = (1..=2000).map(|number| format!("{number}\n")).collect();
    sandbox.run(&format!("verify {history}")).ok();
    for (day, name, text) in [
        ("000001", "tree/notes", "first\n"),
        ("000001", "tree/folder/numbers", &numbers),
        ("000002", "tree/notes", "second\n"),
        ("000002", "tree/moved/numbers", &numbers),
    ] {
        sandbox.run(&format!("unpack {history} --at {day} -c {name}")).ok().prints(text);
    }
}
