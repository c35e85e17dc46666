//! Files for the keys that `ssh-keygen` makes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::pty::Pty;
use crate::sandbox::{CHEAP, Sandbox, pattern};

pub const LEN: usize = 10_000;

/// Copies an SSH key of `tests/samples/v2` to `name` and `name.pub`. The comment of each is
/// `sample`, and the key `protected` has the passphrase that is in `pw`.
pub fn add_sample_key(sandbox: &Sandbox, name: &str, sample: &str) {
    let source = format!("{}/tests/samples/v2/{sample}", env!("CARGO_MANIFEST_DIR"));
    sandbox.write(name, fs::read(&source).unwrap());
    sandbox.write(format!("{name}.pub"), fs::read(format!("{source}.pub")).unwrap());
    fs::set_permissions(sandbox.path(name), Permissions::from_mode(0o600)).unwrap();
}

/// With the plaintext `f`, and a key for each of `keys`: its name, and the sample that it copies.
pub fn with_sample_keys(keys: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_plaintext(LEN);
    for (name, sample) in keys {
        add_sample_key(&sandbox, name, sample);
    }
    sandbox
}

/// For the tests of OpenSSH's own tools and formats. The others use [`with_sample_keys`].
///
/// With the plaintext `f`, and a key for each of `keys`: its name, and options for `ssh-keygen`.
pub fn with_ssh_keys(keys: &[(&str, &str)]) -> Option<Sandbox> {
    let sandbox = Sandbox::with_plaintext(LEN);
    sandbox.can("type ssh-keygen ssh-agent").then(|| {
        for (name, options) in keys {
            sandbox.sh(&format!("ssh-keygen -q -N '' -C {name}@home {options} -f {name}")).ok();
        }
        sandbox
    })
}

pub const ED25519: &str = "-t ed25519";
pub const RSA: &str = "-t rsa -b 2048";

#[test]
fn ed25519_and_rsa_keys_serve_wherever_a_key_is_taken() {
    let keys = [("ed", ED25519), ("rsa", RSA), ("odd", "-t rsa -b 2056")];
    let Some(sandbox) = with_ssh_keys(&keys) else { return };
    for (key, slot) in [("ed", "x25519"), ("rsa", "rsa"), ("odd", "rsa")] {
        sandbox.run(&format!("pubkey {key}")).ok().prints(sandbox.read(&format!("{key}.pub")));
        for option in
            [format!("r \"$(cat {key}.pub)\""), format!("R {key}.pub"), format!("k {key}")]
        {
            sandbox.run(&format!("encrypt -f -{option} f")).ok().silently();
            sandbox
                .run(&format!("decrypt -c -k {key} f.aegis"))
                .ok()
                .silently()
                .prints(pattern(LEN));
        }
        let claims = sandbox.run("inspect --json f.aegis").ok().json();
        assert_eq!((&claims["slots"][0]["type"], &claims["version"]), (&slot.into(), &1.into()));
        sandbox.run(&format!("verify -k k -k {key} f.aegis")).ok().says("proves no sender");
    }
    sandbox.refuses("verify -k rsa -k ed f.aegis", 3, "it is encrypted to 1 RSA key");
    sandbox.run("rekey -k odd --new-recipients-file rsa.pub --new-key ed f.aegis").ok();
    sandbox.sh("aegis-enc verify -k rsa f.aegis && aegis-enc verify -k ed f.aegis").ok();
    sandbox.sh("aegis-enc keygen -q --type pq -o pq").ok();
    sandbox.refuses("encrypt -f -k pq -R rsa.pub f", 2, "post-quantum");
}

#[test]
fn authorized_keys_are_taken_with_a_warning_for_each_that_cannot_receive() {
    let keys = [("ed", ED25519), ("rsa", RSA), ("ec", "-t ecdsa"), ("small", "-t rsa -b 1024")];
    let Some(sandbox) = with_ssh_keys(&keys) else { return };
    let script = r#"ssh-keygen -q -s rsa -I id ed.pub
        { cat ec.pub small.pub ed-cert.pub; echo "cert-authority $(cat rsa.pub)"; } > useless
        { cat useless; echo "command=\"a # b\",no-pty $(cat ed.pub)"; } > authorized_keys"#;
    sandbox.sh(script).ok();
    let run = sandbox.run("encrypt -R authorized_keys f").ok().says("line 1: that is an ECDSA key");
    assert_eq!(run.stderr().matches("warning: skipped").count(), 4);
    sandbox.run("verify -k ed f.aegis").ok();
    sandbox.refuses("verify -k rsa f.aegis", 3, "1 X25519 key");
    sandbox.refuses("encrypt -f -R useless f", 1, "cannot receive");
    for key in ["ec", "small", "ed-cert"] {
        sandbox.refuses(&format!("encrypt -f -r \"$(cat {key}.pub)\" f"), 2, "cannot receive");
    }
    sandbox.run("pubkey ec").ok().prints(sandbox.read("ec.pub"));
    sandbox.sh("ssh-keygen -q -t ed25519 -Z 3des-cbc -a 2 -N secret -f old").ok();
    sandbox.refuses("verify -k old f.aegis", 1, "cipher is one that we lack");
    sandbox.refuses("verify -k ec f.aegis", 1, "an ECDSA key, which cannot receive");
}

#[test]
fn the_hint_for_a_key_in_another_format_converts_it() {
    let Some(sandbox) = with_ssh_keys(&[("pem", "-t rsa -b 2048 -m PEM")]) else { return };
    if !sandbox.can("type puttygen") {
        return;
    }
    sandbox
        .sh("puttygen pem -o ppk; ssh-keygen -e -f pem > rfc; ssh-keygen -e -m PKCS8 -f pem > spki")
        .ok();
    sandbox.run("encrypt -R pem.pub f").ok();
    // An unprotected one would be taken as it is.
    sandbox.sh("ssh-keygen -q -p -m PEM -N secret -f pem").ok();
    for (option, file, converted) in
        [("k", "ppk", "NEW"), ("k", "pem", "pem"), ("R", "rfc", "out"), ("R", "spki", "out")]
    {
        let refusal =
            sandbox.refuses(&format!("encrypt -c -{option} {file} f"), 1, "OpenSSH's is needed");
        let command = refusal.stderr().split('`').nth(1).unwrap().replace("FILE", file);
        let command = command.replace("ssh-keygen -p", "ssh-keygen -p -P secret -N ''");
        sandbox.sh(&format!("{command} > out")).ok();
        sandbox
            .sh(&format!("aegis-enc encrypt -c -{option} {converted} f | aegis-enc verify -k NEW"))
            .ok();
    }
}

#[test]
fn a_protected_key_is_unlocked_only_when_a_file_needs_it() {
    let sandbox = with_sample_keys(&[("id", "protected"), ("ed", "ed25519")]);
    sandbox.run("pubkey id").ok();
    sandbox.sh("mkdir tree; cp f tree/a; cp f tree/b; touch -d yesterday tree/*").ok();
    for _ in 0..2 {
        sandbox.run("encrypt -k id --update --recursive tree --output-dir out").ok();
    }
    sandbox.run(&format!("encrypt -k id -k ed --passphrase-file pw {CHEAP} f")).ok();
    sandbox.run("verify -k id -k ed f.aegis").ok();
    sandbox.run("verify -k id --passphrase-file pw f.aegis").ok();
    sandbox.sh("aegis-enc encrypt -c -k k f | aegis-enc verify -k id").exits(3);

    sandbox.refuses("verify -k id f.aegis", 2, "give --key-passphrase-file");
    sandbox.refuses("verify -k id --key-passphrase-file k f.aegis", 3, "id: wrong passphrase");
    sandbox.run("decrypt -c -k id --key-passphrase-file pw f.aegis").ok().prints(pattern(LEN));
    let pty = Pty::run(&sandbox, "verify -k id --recursive out").answer("SSH key id: ", "wrong");
    let shown = pty.answer("SSH key id: ", "open sesame").exits(0);
    assert!(shown.matches("SSH key id").count() == 2 && !shown.contains("sesame"));
}

#[test]
fn a_keys_passphrase_is_tried_as_it_was_given() {
    let Some(sandbox) = with_ssh_keys(&[("id", "-t ed25519 -a 2 -N 'cafe\u{301} noir'")]) else {
        return;
    };
    sandbox.write("decomposed", "cafe\u{301} noir\n");
    sandbox.sh("aegis-enc encrypt -c -k id f | aegis-enc verify -k id --key-passphrase-file decomposed").ok();
}

#[test]
fn a_key_is_not_locked_inside_itself() {
    let sandbox = with_sample_keys(&[("id", "protected"), ("rsa", "rsa")]);
    sandbox.refuses("encrypt --rm -R id.pub id", 1, "locked inside itself");
    sandbox.refuses("encrypt --rm -R rsa.pub rsa", 1, "locked inside itself");
    sandbox.refuses("encrypt -f -k k --sign rsa -o rsa f", 1, "would be lost");
    sandbox.run("encrypt --rm -R id.pub rsa").ok();
}

#[test]
fn unprotected_pem_and_pkcs8_rsa_keys_are_taken_as_they_are() {
    let keys = [
        ("pem", "-t rsa -b 2048 -m PEM"),
        ("pkcs8", "-t rsa -b 2048 -m PKCS8"),
        ("ec", "-t ecdsa -m PKCS8"),
    ];
    let Some(sandbox) = with_ssh_keys(&keys) else { return };
    for key in ["pem", "pkcs8"] {
        sandbox
            .sh(&format!(
                "sed 's/$/\\r/' {key} > crlf; aegis-enc encrypt -f -R {key}.pub --sign {key} f"
            ))
            .ok();
        sandbox
            .run(&format!("decrypt -c -k crlf --signer {key}.pub f.aegis"))
            .ok()
            .prints(pattern(LEN));
        sandbox.refuses(&format!("encrypt --rm -R {key}.pub {key}"), 1, "locked inside itself");
        sandbox.refuses(&format!("encrypt -R {key} f"), 1, "a secret key");
    }
    sandbox.refuses("verify -k ec f.aegis", 1, "ssh-keygen -p");
}

#[test]
fn a_3des_key_gets_the_command_that_converts_it() {
    let Some(sandbox) = with_ssh_keys(&[("old", "-t ed25519 -Z 3des-cbc -a 2 -N 'open sesame'")])
    else {
        return;
    };
    let hint = sandbox.refuses("pubkey old", 1, "3DES").stderr();
    let command =
        hint.split('`').nth(1).unwrap().replace("FILE", "old -P 'open sesame' -N 'open sesame'");
    let round_trip =
        "aegis-enc encrypt -c -R old.pub f | aegis-enc verify -k old --key-passphrase-file pw";
    sandbox.sh(&format!("{command} && {round_trip}")).ok();
}

#[test]
fn puttys_protected_exports_open_however_they_are_padded() {
    let Some(sandbox) =
        with_ssh_keys(&[("id", ED25519)]).filter(|sandbox| sandbox.can("type puttygen"))
    else {
        return;
    };
    sandbox.run("encrypt -R id.pub f").ok();
    // Of these 16 lengths, one fills its last block exactly.
    let script = "set -e; for len in {1..16}; do
        puttygen id -C $(printf %0${len}d 0) -P --new-passphrase pw -O private-openssh-new -o export
        aegis-enc verify -k export --key-passphrase-file pw f.aegis; done";
    sandbox.sh(script).ok();
    sandbox
        .sh("echo wrong > no; aegis-enc verify -k export --key-passphrase-file no f.aegis")
        .exits(3);
}

#[test]
fn a_comment_in_latin_1_does_not_spoil_a_list() {
    let sandbox = with_sample_keys(&[("id", "ed25519")]);
    let key = String::from_utf8(sandbox.read("id.pub")).unwrap().replace("sample\n", "");
    sandbox.write("list", [b"# Ren\xe9e\n", key.as_bytes(), b"ren\xe9e@home\n"].concat());
    sandbox.sh("aegis-enc encrypt --update -R list --sign id f && aegis-enc verify -k id --signer list f.aegis").ok();
    assert!(sandbox.run("inspect -R list f.aegis").ok().stdout().contains("ren\u{fffd}e@home"));
}
