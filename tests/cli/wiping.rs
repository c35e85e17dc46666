//! The program's memory, dumped by gdb as it exits, holds no secret.

use aegis_enc::Cipher;
use hkdf::Hkdf;
use memchr::memmem;
use sha2::Sha256;

use crate::sandbox::{CHEAP, Sandbox};

const PASSPHRASE: &str = "zq7 vexing jumbo fjord wombat 9x, quartz sphinx";
const PLAINTEXT: &str = "a plaintext line that nothing else contains\n";
const KEY: &[u8; 32] = b"Kq3vZ8mW1xTb6RyJ0pLc5HdN9sFg2AeU";

/// The file key of `f.aegis`, and its frames' key. Its first slot is for `KEY`.
fn keys_of_file(sandbox: &Sandbox) -> [[u8; 32]; 2] {
    let derive = |secret: &[u8], info: &[&[u8]]| {
        let mut key = [0; 32];
        Hkdf::<Sha256>::new(None, secret).expand_multi_info(info, &mut key).map(|()| key).unwrap()
    };
    let file = sandbox.read("f.aegis");
    let (salt, sealed_key, tag) = (&file[18..50], &file[50..82], &file[82..114]);
    let has_one_slot = file[11..15] == 99_u32.to_be_bytes();
    let slot_types: &[u8] = if has_one_slot { &[2] } else { &[2, 1] };
    let slot_key = derive(KEY, &[b"aegis-enc v1 slot", &[2], salt, slot_types]);
    let mut file_key: [u8; 32] = sealed_key.try_into().unwrap();
    Cipher::Aegis256.open(&slot_key, &[0; 32], b"", &mut file_key, tag).unwrap();
    [file_key, derive(&file_key, &[b"aegis-enc v1 payload", &file[9..11]])]
}

/// Which of the secrets are in memory at the first `system_call`.
fn secrets_at(sandbox: &Sandbox, system_call: &str, arguments: &str) -> Vec<&'static str> {
    // `rekey` must wipe the keys of the file that it replaces, too.
    let earlier_keys = sandbox.has("f.aegis").then(|| keys_of_file(sandbox));
    let gdb = format!("gdb -nx -batch -ex 'catch syscall {system_call}' -ex run -ex 'gcore core'");
    sandbox.sh(&format!("rm -f core; {gdb} --args aegis-enc {arguments} -j 3")).ok();
    let core = sandbox.read("core");
    // The ELF notes hold the registers, which are not ours to wipe.
    let field = |at: usize| u64::from_le_bytes(core[at..at + 8].try_into().unwrap()) as usize;
    let (notes_start, notes_len) = (field(field(32) + 8), field(field(32) + 32));
    let memory = [&core[..notes_start], &core[notes_start + notes_len..]].concat();

    let key_text = sandbox.read("key");
    let keys_of_files = [Some(keys_of_file(sandbox)), earlier_keys];
    let mut secrets = vec![
        ("passphrase", PASSPHRASE.as_bytes()),
        ("key", KEY),
        ("key text", &key_text),
        ("plaintext", PLAINTEXT.as_bytes()),
    ];
    for (index, name) in ["file key", "payload key"].into_iter().enumerate() {
        secrets.extend(keys_of_files.iter().flatten().map(|keys| (name, &keys[index][..])));
    }
    // Their ends, since the allocator overwrites the start of a freed block.
    let is_there = |secret: &[u8]| memmem::find(&memory, &secret[secret.len() - 16..]).is_some();
    let mut found: Vec<_> =
        secrets.into_iter().filter(|(_, it)| is_there(it)).map(|(name, _)| name).collect();
    found.dedup();
    found
}

#[test]
fn keys_passphrases_and_plaintext_are_gone_at_exit() {
    let sandbox = Sandbox::empty();
    // Only root may read a process that has made itself undumpable.
    if !sandbox.can("test $UID = 0 && gdb -nx -batch -ex starti -ex 'gcore core' true") {
        return;
    }
    sandbox.write("key", KEY.map(|byte| format!("{byte:02x}")).concat());
    sandbox.write("pw", PASSPHRASE);
    // This is long enough to start the other threads.
    sandbox.write("f", PLAINTEXT.repeat(200_000));
    let encrypt = format!("encrypt -f -k key --passphrase-file pw {CHEAP} f");
    assert_eq!(secrets_at(&sandbox, "exit_group", &encrypt), [""; 0]);
    for secret in ["-k key", "--passphrase-file pw"] {
        assert_eq!(
            secrets_at(&sandbox, "exit_group", &format!("decrypt -f {secret} f.aegis")),
            [""; 0]
        );
    }
    let rekey = format!("rekey -k key --new-key key --new-passphrase-file pw {CHEAP} f.aegis");
    assert_eq!(secrets_at(&sandbox, "exit_group", &rekey), [""; 0]);

    // The search must be able to find them. The file key is gone before the first frame is read.
    let midway =
        secrets_at(&sandbox, "clone clone3", "decrypt -f -k key --passphrase-file pw f.aegis");
    assert_eq!(midway, ["passphrase", "key", "plaintext", "payload key"]);

    // A short file under a symmetric key alone has the least of its buffer and stack wiped.
    sandbox.write("f", PLAINTEXT.repeat(3));
    for command in ["encrypt -f -k key f", "decrypt -f -k key f.aegis"] {
        assert_eq!(secrets_at(&sandbox, "exit_group", command), [""; 0], "{command}");
    }
}
