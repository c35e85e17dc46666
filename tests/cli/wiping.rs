//! The program's memory, dumped by gdb as it exits, holds no secret.

use crate::sandbox::{CHEAP, Sandbox};

const PASSPHRASE: &str = "zq7 vexing jumbo fjord wombat 9x, quartz sphinx";
const PLAINTEXT: &str = "a plaintext line that nothing else contains\n";
const KEY: &[u8; 32] = b"Kq3vZ8mW1xTb6RyJ0pLc5HdN9sFg2AeU";

/// Which of the secrets are in memory at the first `system_call`.
fn secrets_at(sandbox: &Sandbox, system_call: &str, arguments: &str) -> Vec<&'static str> {
    let gdb = format!("gdb -nx -batch -ex 'catch syscall {system_call}' -ex run -ex 'gcore core'");
    sandbox.sh(&format!("rm -f core; {gdb} --args aegis-enc {arguments}")).ok();
    let core = sandbox.read("core");
    // The ELF notes hold the registers, which are not ours to wipe.
    let field = |at: usize| u64::from_le_bytes(core[at..at + 8].try_into().unwrap()) as usize;
    let (notes_start, notes_len) = (field(field(32) + 8), field(field(32) + 32));
    let memory = [&core[..notes_start], &core[notes_start + notes_len..]].concat();
    let memory = String::from_utf8_lossy(&memory);

    let key_text = String::from_utf8(sandbox.read("key")).unwrap();
    let key = str::from_utf8(KEY).unwrap();
    // Their ends, since the allocator overwrites the start of a freed block.
    let secrets = [
        ("passphrase", PASSPHRASE),
        ("key", key),
        ("key text", &key_text),
        ("plaintext", PLAINTEXT),
    ];
    let is_there = |secret: &str| memory.contains(&secret[secret.len() - 16..]);
    secrets.into_iter().filter(|(_, secret)| is_there(secret)).map(|(name, _)| name).collect()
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
    sandbox.write("f", PLAINTEXT.repeat(1000));
    let encrypt = format!("encrypt -f -k key --passphrase-file pw {CHEAP} f");
    assert_eq!(secrets_at(&sandbox, "exit_group", &encrypt), [""; 0]);
    for secret in ["-k key", "--passphrase-file pw"] {
        assert_eq!(
            secrets_at(&sandbox, "exit_group", &format!("decrypt -f {secret} f.aegis")),
            [""; 0]
        );
    }
    let midway = secrets_at(&sandbox, "writev", "decrypt -f -k key --passphrase-file pw f.aegis");
    assert_eq!(midway, ["passphrase", "key", "plaintext"], "the search must be able to find them");
}
