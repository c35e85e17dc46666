//! Making keys, and files for several of them.

use crate::sandbox::{CHEAP, Sandbox, pattern};

fn with_pairs() -> Sandbox {
    let sandbox = Sandbox::with_plaintext(100);
    let script = "for kind in pq x25519; do
        aegis-enc keygen --type $kind -o $kind && aegis-enc pubkey $kind > $kind.pub || exit
    done";
    sandbox.sh(script).ok();
    sandbox
}

#[test]
fn keygen_makes_fresh_keys_and_never_overwrites() {
    let sandbox = Sandbox::new();
    let [first, second] = [(); 2].map(|()| sandbox.run("keygen").ok().silently().stdout());
    assert!(first.starts_with("AEGIS-SECRET-KEY-1") && first != second);
    let made = sandbox.run("keygen --type x25519 -o new").ok();
    let public = sandbox.run("pubkey < new").ok().stdout();
    made.says(&public).never_says("SECRET").prints("");
    sandbox.refuses("keygen -o new", 1, "already exists");
    sandbox.refuses("pubkey k", 1, "no public half");
    sandbox.refuses("pubkey new >> new", 1, "holds a key");
}

#[test]
fn any_one_secret_opens_the_file() {
    let sandbox = with_pairs();
    for kind in ["pq", "x25519"] {
        for recipient in
            [format!("-R {kind}.pub"), format!("-r $(cat {kind}.pub)"), format!("-i {kind}")]
        {
            sandbox
                .run(&format!("encrypt -f {recipient} -k k --passphrase-file pw {CHEAP} f"))
                .ok();
            for secret in [&format!("--identity {kind}"), "-k other -k k", "--passphrase-file pw"] {
                let arguments = format!("decrypt -c {secret} f.aegis");
                sandbox.run(&arguments).ok().silently().prints(pattern(100));
            }
            sandbox.refuses("verify -k other f.aegis", 3, "wrong passphrase or key");
        }
    }
}

#[test]
fn a_key_pair_standing_in_for_a_shared_secret_is_pointed_out() {
    let sandbox = with_pairs();
    sandbox.run("encrypt -R pq.pub f").ok();
    for shared in ["-k k", "--passphrase-file pw"] {
        sandbox.run(&format!("verify -k pq {shared} f.aegis")).ok().says("proves no sender");
    }
    sandbox.refuses("verify f.aegis", 2, "no key was given");
}

#[test]
fn a_file_takes_256_secrets_and_one_kind_of_pair() {
    let sandbox = with_pairs();
    sandbox.write("many", (0..256).map(|number| format!("{number:064x}\n")).collect::<String>());
    sandbox.sh("aegis-enc encrypt -k many f && tail -n1 many | aegis-enc verify -k - f.aegis").ok();
    sandbox.refuses("encrypt -k many -k k -o out f", 2, "at most 256");
    sandbox.refuses("encrypt -k pq -R x25519.pub -o out f", 2, "cannot share a file");
}

#[test]
fn the_wrong_kind_of_key_is_named_and_never_printed() {
    let sandbox = with_pairs();
    sandbox.sh("aegis-enc keygen -o symmetric; echo 'ssh-ed25519 AAAAC3Nz me' > ssh; printf '%32s' | tr ' ' '\\377' > raw").ok();
    for file in ["symmetric", "x25519", "pq", "k"] {
        let key = sandbox.sh(&format!("tail -n1 {file}")).stdout();
        let key = key.trim();
        for (arguments, code, message) in [
            (format!("-r {key} f"), 2, "that is a secret key"),
            (format!("-R {file} f"), 1, "that is a secret key"),
            (format!("-k {key} f"), 1, "in place of a file's name"),
            (format!("--cipher {key} f"), 2, "--cipher"),
        ] {
            sandbox
                .refuses(&format!("encrypt {arguments}"), code, message)
                .never_says(&key[key.len() - 20..]);
        }
    }
    let zero_point = "age1qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq5cu47z";
    sandbox.refuses(&format!("encrypt -r {zero_point} f"), 2, "low-order");
    sandbox.refuses("encrypt -r $(cut -c-61 x25519.pub) f", 2, "mistyped");
    sandbox.refuses("encrypt -r x25519.pub f", 2, "-R takes a file");
    sandbox.refuses("encrypt -k x25519.pub f", 1, "line 1: that is a public key");
    sandbox.refuses("encrypt -R ssh f", 1, "mistyped or incomplete");
    sandbox.refuses("encrypt -k raw f", 1, "base64 FILE");
    sandbox.refuses("encrypt -k pw f", 1, "--passphrase-file").never_says("sesame");
}

#[test]
fn protected_key_files() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("keygen --type pq --passphrase-file pw {CHEAP} -o safe")).ok();
    assert!(!String::from_utf8(sandbox.read("safe")).unwrap().contains("SECRET"));
    sandbox.sh("P='open sesame' aegis-enc pubkey --key-passphrase-env P safe | aegis-enc encrypt -R - f").ok();
    sandbox.run("decrypt -k safe --key-passphrase-file pw -c f.aegis").ok().prints(pattern(100));
    sandbox.refuses("verify -k safe f.aegis", 2, "--key-passphrase-file");
    sandbox.refuses("verify -k safe --key-passphrase-file k f.aegis", 3, "safe: wrong passphrase");

    // Any key file that aegis-enc has encrypted is a protected one.
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} k")).ok();
    let encrypt = "encrypt -k k.aegis --key-passphrase-file pw -c f";
    sandbox.sh(&format!("aegis-enc {encrypt} | aegis-enc decrypt -k k")).ok().prints(pattern(100));
    sandbox.flip_byte("k.aegis", sandbox.read("k.aegis").len() - 1);
    sandbox.refuses(encrypt, 1, "k.aegis: not a usable key file");
}

#[test]
fn keys_are_ages_own() {
    let sandbox = with_pairs();
    for (option, ours) in [("", "x25519"), ("-pq", "pq")] {
        if sandbox.can(&format!("age-keygen {option} -o age{option}")) {
            let public = sandbox.sh(&format!("age-keygen -y age{option}")).ok().stdout();
            sandbox.run(&format!("pubkey age{option}")).ok().prints(&public);
            let script = format!(
                "aegis-enc encrypt -c f -r {} | aegis-enc decrypt -i age{option}",
                public.trim()
            );
            sandbox.sh(&script).ok().prints(pattern(100));
            sandbox.sh(&format!("age-keygen -y {ours} | cmp - {ours}.pub")).ok();
        }
    }
}

#[test]
fn rm_does_not_lock_a_key_inside_itself() {
    let sandbox = with_pairs();
    sandbox.run("encrypt -R pq.pub --rm --recursive .").exits(1).says("./pq: holds the secret key");
    sandbox.run("decrypt -k pq -c f.aegis").ok().prints(pattern(100));
}

#[test]
fn whatever_may_be_the_recipients_secret_key_is_kept() {
    let sandbox = with_pairs();
    sandbox.write("t/notes", [b"my key: ", &sandbox.read("pq")[..], &[b'.'; 50_000]].concat());
    sandbox.write("t/by-age", "age-encryption.org/v1\n-> scrypt c2FsdA 18\n");
    for options in ["-o t/binary", "-a -o t/armored"] {
        sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} {options} pq")).ok();
    }
    sandbox.run("encrypt -k k -o t/under-key pq").ok();
    sandbox
        .refuses("encrypt -R pq.pub --rm --recursive t", 1, "t/notes: holds the secret key")
        .says("t/armored: may be the protected key")
        .says("5 failed");
    let rekey = "rekey --passphrase-file pw --new-recipients-file pq.pub t/armored";
    sandbox.refuses(rekey, 1, "would be locked inside itself");
    sandbox.run("encrypt -k k --rm --recursive t").ok();
}

#[test]
fn no_kind_of_secret_key_given_as_a_path_is_printed() {
    let sandbox = with_pairs();
    let body = "QQ7XK2M9PLW4ZR8TV3NC6HD5JF0GSYUEA";
    let pem =
        format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{body}\n-----END OPENSSH PRIVATE KEY-----");
    for secret in [format!("AGE-PLUGIN-PQ-1{body}"), format!("AGE-SECRET-KEY-1{body}"), pem] {
        sandbox.write("secret", secret);
        for arguments in
            ["--key=@ f", "-k k -- @", "--passphrase-file=@ f", "-k k --cipher=@ f", "-k k @"]
        {
            let run =
                sandbox.run(&format!("encrypt {}", arguments.replace('@', "\"$(cat secret)\"")));
            assert!(!run.never_says(body).output.status.success());
        }
    }
    sandbox
        .refuses("encrypt -k \"# mine\n$(cat k) \" f", 1, "in place of a file")
        .never_says("4b4b");
}

#[test]
fn a_key_redirected_to_a_public_file_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.sh("umask 022; aegis-enc keygen > open").ok().says("others can read");
    sandbox.sh("umask 077; aegis-enc keygen > private").ok().silently();
}

#[test]
fn only_secret_keys_are_hidden_in_messages_that_quote_them() {
    let sandbox = with_pairs();
    for kind in ["symmetric", "x25519", "pq"] {
        let key = sandbox.sh(&format!("aegis-enc keygen --type {kind} | tail -n1")).stdout();
        for text in [key.trim(), &key.trim().to_lowercase(), &key[..key.len() - 9]] {
            let prefix = &text[..text.to_lowercase().find("key-").unwrap() + 4];
            let shown = format!("é {prefix}[hidden], {prefix}[hidden]: cannot open");
            sandbox.refuses(&format!("inspect 'é {text}, {text}'"), 1, &shown);
        }
    }
    for name in ["my-secret-key-2024.txt", sandbox.sh("cat x25519.pub").stdout().trim()] {
        sandbox.refuses(&format!("inspect {name}"), 1, name);
    }
}
