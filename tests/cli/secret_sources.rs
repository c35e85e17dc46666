//! Secrets from a variable, a password manager and OpenSSL.

use crate::pty::Pty;
use crate::sandbox::{CHEAP, Sandbox, pattern};

#[test]
fn a_key_may_be_in_a_variable_that_no_program_inherits() {
    let sandbox = Sandbox::with_plaintext(100);
    let export = "aegis-enc keygen --type x25519 -o me; export KEY=$(cat me)";
    let dump = r#"sh -c 'test -z "$KEY"; cat f'"#.replace(';', " &&");
    let round_trip = format!(
        "{export}; aegis-enc encrypt --key-env KEY -o out --exec {dump}
        aegis-enc verify -k me out; aegis-enc decrypt --key-env KEY -c out"
    );
    sandbox.sh(&round_trip).ok().prints(pattern(100));
    sandbox.refuses("encrypt --key-env UNSET f", 1, "no environment variable");
    sandbox.sh_refuses("KEY= aegis-enc encrypt --key-env KEY f", 1, "holds no key");
}

#[test]
fn a_passphrase_command_must_succeed_and_gets_none_of_the_data() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt {CHEAP} --passphrase-command 'cat - pw' -o out < f")).ok();
    sandbox.run("decrypt --passphrase-file pw -c out").ok().prints(pattern(100));
    for (command, message) in
        [("echo hunter2; false", "failed"), ("true hunter2", "empty"), ("yes hunter2", "too large")]
    {
        let run =
            sandbox.refuses(&format!("encrypt --passphrase-command '{command}' f"), 1, message);
        run.never_says("hunter2").prints("");
    }
}

#[test]
fn the_passphrase_is_asked_for_if_the_key_opens_only_some_files_of_one_salt() {
    let sandbox = Sandbox::new();
    let backup = format!("aegis-enc backup --passphrase-file pw {CHEAP} s --to h");
    let days = format!("mkdir s; echo 1 > s/a; {backup} -k k; echo 2 > s/b; {backup} --start-over");
    sandbox.sh(&days).ok();
    Pty::run(&sandbox, "verify -p -k k h").answer("Passphrase: ", "open sesame").exits(0);
}

#[test]
fn an_ed25519_key_in_pkcs8_is_taken() {
    let sandbox = Sandbox::with_plaintext(100);
    // This is the DER prefix of RFC 8410, and then a seed of zeros.
    let base64 = format!("MC4CAQAwBQYDK2VwBCIEIA{}", "A".repeat(42));
    sandbox
        .write("id", format!("-----BEGIN PRIVATE KEY-----\n{base64}\n-----END PRIVATE KEY-----\n"));
    sandbox.sh("aegis-enc pubkey id > id.pub; aegis-enc encrypt -R id.pub --sign id f").ok();
    sandbox.run("decrypt -k id --signer id.pub -c f.aegis").ok().prints(pattern(100));
}
