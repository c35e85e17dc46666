//! Every kind of secret with every way of storing files, at empty, small and large sizes.
//!
//! Starting a process is slow under Wine, so most runs take a whole tree of files.

use std::fs::{self, File};
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::sandbox::{CHEAP, Sandbox, Tree, samples};

const MIB: usize = 1 << 20;

/// The program reads a file differently above 1 MiB, and an archive's frames hold 4 MiB.
const FILES: [(&str, usize); 5] = [
    ("empty", 0),
    ("one byte", 1),
    ("folder/café.txt", 1000),
    ("folder/medium", MIB + 1),
    ("large", 4 * MIB + 1),
];

/// Bytes that do not compress, so that an archive of them is as large as its files.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut state: u64 = 1;
    let next_byte = |_| {
        // These are the constants of Knuth's linear congruential generator.
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 56) as u8
    };
    (0..6 * MIB).map(next_byte).collect()
});

/// The options that give one secret to each kind of command.
struct Secret {
    encrypt: String,
    decrypt: String,
    /// The options that make this the new secret of `rekey`.
    rekey: String,
    /// Whether `encrypt` gives only a public key, which cannot read what it has written.
    is_public: bool,
}

impl Secret {
    fn passphrase(source: &str) -> Self {
        Self {
            encrypt: format!("--passphrase-{source} {CHEAP}"),
            decrypt: format!("--passphrase-{source}"),
            rekey: format!("--new-passphrase-{source} {CHEAP}"),
            is_public: false,
        }
    }

    fn secret_key(name: &str) -> Self {
        Self {
            encrypt: format!("-k {name}"),
            decrypt: format!("-k {name}"),
            rekey: format!("--new-key {name}"),
            is_public: false,
        }
    }

    fn public_key_file(name: &str) -> Self {
        Self {
            encrypt: format!("-R {name}.pub"),
            decrypt: format!("-k {name}"),
            rekey: format!("--new-recipients-file {name}.pub"),
            is_public: true,
        }
    }

    fn public_key_argument(name: &str) -> Self {
        let key = public_key(name);
        Self {
            encrypt: format!("-r '{}'", key.trim()),
            decrypt: format!("-k {name}"),
            rekey: format!("--new-recipient '{}'", key.trim()),
            is_public: true,
        }
    }
}

/// Each key pair's name in the sandbox, and its secret and public files relative to the samples.
const KEY_PAIRS: [(&str, &str, &str); 4] = [
    ("x25519", "x25519.key", "../public-keys/x25519.txt"),
    ("pq", "pq.key", "../public-keys/pq.txt"),
    ("ssh-ed25519", "v2/ed25519", "v2/ed25519.pub"),
    ("ssh-rsa", "v2/rsa", "v2/rsa.pub"),
];

fn public_key(name: &str) -> String {
    let (_, _, public_file) = KEY_PAIRS.iter().find(|(known, _, _)| *known == name).unwrap();
    fs::read_to_string(samples().join(public_file)).unwrap()
}

fn every_secret() -> Vec<Secret> {
    let mut secrets: Vec<Secret> = vec![
        Secret::passphrase("file pw"),
        Secret::passphrase("env PASSPHRASE"),
        Secret::secret_key("k"),
    ];
    for (name, _, _) in KEY_PAIRS {
        secrets.push(Secret::secret_key(name));
        secrets.push(Secret::public_key_file(name));
    }
    secrets
}

/// A sandbox with every secret, and with [`FILES`] in the directory `tree`.
fn with_tree() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_variable("PASSPHRASE", "un café très fort");
    for (name, secret_file, _) in KEY_PAIRS {
        sandbox.write(name, fs::read(samples().join(secret_file)).unwrap());
        sandbox.write(format!("{name}.pub"), public_key(name));
    }
    let mut start: usize = 0;
    for (name, len) in FILES {
        write_old_file(&sandbox, &format!("tree/{name}"), &NOISE[start..start + len]);
        start += len;
    }
    sandbox
}

/// A mirror always writes a file again if it is under two seconds old, so this one is dated 2020.
fn write_old_file(sandbox: &Sandbox, name: &str, bytes: &[u8]) {
    sandbox.write(name, bytes);
    let file = File::options().write(true).open(sandbox.path(name)).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_600_000_000)).unwrap();
}

/// Changes one file of the tree, adds one and removes one.
fn change_tree(sandbox: &Sandbox) {
    write_old_file(sandbox, "tree/folder/café.txt", b"changed");
    write_old_file(sandbox, "tree/added", b"added");
    sandbox.remove("tree/one byte");
}

/// Shows sizes on failure, since the bytes themselves would fill the screen.
#[track_caller]
fn assert_same(actual: &Tree, expected: &Tree, secret: &Secret) {
    fn sizes(tree: &Tree) -> Vec<(&Path, Option<usize>)> {
        tree.iter().map(|(path, bytes)| (path.as_path(), bytes.as_ref().map(Vec::len))).collect()
    }
    assert_eq!(sizes(actual), sizes(expected), "with {}", secret.encrypt);
    assert!(actual == expected, "the bytes differ with {}", secret.encrypt);
}

/// Encrypts the tree into `sealed/tree`.
#[track_caller]
fn encrypt_tree(sandbox: &Sandbox, options: &str) {
    sandbox.run(&format!("encrypt {options} --no-sync --recursive tree -C sealed")).ok();
}

/// Decrypts `sealed/tree`, and compares the result with the tree.
#[track_caller]
fn assert_tree_decrypts(sandbox: &Sandbox, secret: &Secret, options: &str) {
    let decrypt = format!("decrypt {} {options} --no-sync", secret.decrypt);
    sandbox.run(&format!("{decrypt} --recursive sealed/tree -C restored")).ok();
    assert_same(&sandbox.tree("restored/tree"), &sandbox.tree("tree"), secret);
    fs::remove_dir_all(sandbox.path("restored")).unwrap();
}

fn assert_rm_round_trip(secret: &Secret) {
    let sandbox = with_tree();
    let original = sandbox.tree("tree");
    sandbox.run(&format!("encrypt {} --rm --recursive tree", secret.encrypt)).ok();
    for (name, _) in FILES {
        assert!(!sandbox.path("tree").join(name).exists(), "{name} with {}", secret.encrypt);
    }
    sandbox.run(&format!("decrypt {} --rm --recursive tree", secret.decrypt)).ok();
    assert_same(&sandbox.tree("tree"), &original, secret);
}

fn assert_rekey_round_trip(secret: &Secret) {
    let sandbox = with_tree();
    let rekey = "rekey --no-sync --recursive sealed";
    encrypt_tree(&sandbox, "-k other");
    sandbox.run(&format!("{rekey} -k other {}", secret.rekey)).ok().says("5 files rekeyed");
    assert_tree_decrypts(&sandbox, secret, "");

    sandbox.run(&format!("{rekey} {} --new-key other", secret.decrypt)).ok();
    assert_tree_decrypts(&sandbox, &Secret::secret_key("other"), "");
    sandbox.run(&format!("verify {} --recursive sealed", secret.decrypt)).exits(3);
}

#[test]
fn rm_removes_only_what_can_be_decrypted_again() {
    for secret in every_secret() {
        assert_rm_round_trip(&secret);
    }
}

#[test]
fn rekey_moves_files_to_a_secret_and_away_from_it() {
    for secret in every_secret() {
        assert_rekey_round_trip(&secret);
    }
}

#[test]
fn a_public_key_may_be_an_argument() {
    for (name, _, _) in KEY_PAIRS {
        let secret = Secret::public_key_argument(name);
        assert_rm_round_trip(&secret);
        assert_rekey_round_trip(&secret);
    }
}

#[test]
fn pipes_carry_every_byte() {
    let sandbox = with_tree();
    for secret in every_secret() {
        for len in [0, 1000, 4 * MIB + 1] {
            let sealed = sandbox.pipe(&format!("encrypt {}", secret.encrypt), &NOISE[..len]).ok();
            let opened = sandbox.pipe(&format!("decrypt {}", secret.decrypt), sealed.bytes());
            opened.ok().prints(&NOISE[..len]);
        }
    }
}

#[test]
fn armor_is_text_and_decrypts() {
    for secret in every_secret() {
        let sandbox = with_tree();
        encrypt_tree(&sandbox, &format!("{} --armor", secret.encrypt));
        for (name, _) in FILES {
            let text = sandbox.read(format!("sealed/tree/{name}.aegis"));
            assert!(text.starts_with(b"-----BEGIN AEGIS ENCRYPTED FILE-----") && text.is_ascii());
        }
        assert_tree_decrypts(&sandbox, &secret, "");
    }
}

#[test]
fn parity_repairs_a_damaged_header() {
    for secret in every_secret() {
        let sandbox = with_tree();
        encrypt_tree(&sandbox, &format!("{} --parity 5", secret.encrypt));
        let intact = sandbox.tree("sealed");
        for (name, _) in FILES {
            sandbox.flip_byte(format!("sealed/tree/{name}.aegis"), 100);
        }
        sandbox.run(&format!("verify {} --recursive sealed", secret.decrypt)).exits(8);
        assert_tree_decrypts(&sandbox, &secret, "");
        sandbox.run("repair --recursive sealed").ok();
        assert_same(&sandbox.tree("sealed"), &intact, &secret);
    }
}

#[test]
fn signed_files_open_only_for_their_signer() {
    let signers: [(&str, &str); 2] = [("ssh-ed25519", "ssh-rsa"), ("ssh-rsa", "ssh-ed25519")];
    // Signing does not depend on the secret, so the two signing keys take turns.
    for (secret, (signer, stranger)) in every_secret().iter().zip(signers.iter().cycle()) {
        let sandbox = with_tree();
        encrypt_tree(&sandbox, &format!("{} --sign {signer}", secret.encrypt));
        assert_tree_decrypts(&sandbox, secret, &format!("--signer {signer}.pub"));
        let decrypt = format!("decrypt {} --signer {stranger}.pub", secret.decrypt);
        sandbox.run(&format!("{decrypt} -c sealed/tree/large.aegis")).exits(7).prints("");
    }
}

#[test]
fn an_archive_restores_the_tree_or_one_file() {
    for secret in every_secret() {
        let sandbox = with_tree();
        fs::create_dir(sandbox.path("tree/nothing")).unwrap();
        sandbox.run(&format!("pack {} --no-sync tree", secret.encrypt)).ok();

        let archive = format!("{} tree.tar.zst.aegis", secret.decrypt);
        sandbox.run(&format!("list {archive}")).ok().prints(
            "tree/\ntree/empty\ntree/folder/\ntree/folder/café.txt\ntree/folder/medium\n\
             tree/large\ntree/nothing/\ntree/one byte\n",
        );
        sandbox.run(&format!("unpack {archive} --no-sync -C restored")).ok();
        assert_same(&sandbox.tree("restored/tree"), &sandbox.tree("tree"), &secret);
        let last_file = sandbox.run(&format!("unpack {archive} -c 'tree/one byte'"));
        last_file.ok().prints(sandbox.read("tree/one byte"));
    }
}

#[test]
fn an_empty_or_small_archive_restores_too() {
    let sandbox = with_tree();
    for secret in every_secret() {
        for name in ["tree/empty", "tree/folder/café.txt"] {
            sandbox.run(&format!("pack {} --no-sync -f -o archive {name}", secret.encrypt)).ok();
            let unpacked = sandbox.run(&format!("unpack {} -c archive", secret.decrypt));
            unpacked.ok().prints(sandbox.read(name));
        }
    }
}

#[test]
fn a_mirror_follows_its_source_and_keeps_unchanged_files() {
    for secret in every_secret() {
        let sandbox = with_tree();
        let options = format!("{} --update --delete", secret.encrypt);
        encrypt_tree(&sandbox, &options);
        let first = sandbox.tree("sealed/tree");

        change_tree(&sandbox);
        encrypt_tree(&sandbox, &options);
        let second = sandbox.tree("sealed/tree");
        for name in ["empty.aegis", "folder/medium.aegis", "large.aegis"].map(Path::new) {
            assert!(first[name] == second[name], "{name:?} was rewritten with {}", secret.encrypt);
        }
        assert_tree_decrypts(&sandbox, &secret, "");
    }
}

#[test]
fn a_history_restores_each_day_and_survives_pruning() {
    for secret in every_secret() {
        let sandbox = with_tree();
        let state = if secret.is_public { "--state state" } else { "" };
        let backup = format!("backup {} {state} tree --to history", secret.encrypt);
        let history = format!("{} history", secret.decrypt);
        let first_day = sandbox.tree("tree");
        sandbox.run(&backup).ok();
        change_tree(&sandbox);
        sandbox.run(&backup).ok();

        let stored: usize = sandbox.tree("history").values().flatten().map(Vec::len).sum();
        assert!(stored < 6 * MIB, "unchanged files were stored again with {}", secret.encrypt);
        sandbox.run(&format!("restore {history} --no-sync --at 000001 -C first")).ok();
        assert_same(&sandbox.tree("first/tree"), &first_day, &secret);

        sandbox.run(&format!("prune {history} --keep-last 1")).ok();
        let names: Vec<String> =
            sandbox.tree("history").keys().map(|path| path.display().to_string()).collect();
        assert_eq!(names.iter().filter(|name| name.ends_with(".snapshot.aegis")).count(), 1);
        sandbox.run(&format!("verify {history} --against tree")).ok().prints("");
        sandbox.run(&format!("restore {history} --no-sync -C second")).ok();
        assert_same(&sandbox.tree("second/tree"), &sandbox.tree("tree"), &secret);
    }
}

#[test]
fn new_keys_of_every_type_work() {
    let sandbox = Sandbox::with_plaintext(1000);
    for key_type in ["symmetric", "x25519", "pq"] {
        sandbox.run(&format!("keygen --type {key_type} -o {key_type}")).ok();
        let recipient: String = match key_type {
            "symmetric" => "-k symmetric".into(),
            _ => format!("-r {}", sandbox.run(&format!("pubkey {key_type}")).ok().stdout()),
        };
        sandbox.run(&format!("encrypt {recipient} -f f")).ok();
        let claims: Value = sandbox.run("inspect --json f.aegis").ok().json();
        assert_eq!(claims["plaintext_size"], 1000);
        sandbox.run(&format!("decrypt -k {key_type} -c f.aegis")).ok().prints(sandbox.read("f"));
    }
}
