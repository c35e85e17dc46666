//! Keys, passphrases and armor as people paste them.

use std::collections::BTreeSet;

use aegis_enc::{Encryptor, Passphrase};

use crate::pty::Pty;
use crate::sandbox::{CHEAP, Sandbox, pattern};

#[test]
fn a_team_file_that_would_leave_someone_out_is_refused() {
    let sandbox = Sandbox::with_plaintext(100);
    let script = "for it in x y; do aegis-enc keygen --type x25519 -o $it; done
        printf '%s # one' $(aegis-enc pubkey x) > team; aegis-enc pubkey y | tee y.pub >> team";
    sandbox.sh(script).ok();
    sandbox.refuses("encrypt -R team f", 1, "team: line 1: a key has run on");
    sandbox.refuses("encrypt -r \"$(cat y.pub y.pub)\" f", 2, "several keys").says("repeat -r");
    sandbox.refuses("encrypt -r \"'$(cat y.pub)'\" f", 2, "in quotes");
    sandbox
        .refuses("encrypt -k <(echo $(cat x)) f", 1, "line ends may have been lost")
        .never_says("SECRET");
    sandbox.refuses("encrypt -r='-----BEGIN PGP PUBLIC KEY BLOCK-----' f", 2, "keygen --type pq");
}

#[test]
fn armor_in_a_mail_is_read_and_rekey_keeps_the_mail() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.sh("aegis-enc encrypt -k k -a f; (echo Hello,; cat f.aegis; echo Bob) > mail").ok();
    sandbox.sh("echo $(cat f.aegis) | aegis-enc decrypt -k k").ok().silently().prints(pattern(100));
    for command in ["decrypt -k k -c", "verify -k k", "inspect"] {
        sandbox.run(&format!("{command} --strict mail")).ok().says("the text around the armor");
    }
    sandbox.run("rekey -k k --new-key other mail").ok();
    let mail = String::from_utf8(sandbox.read("mail")).unwrap();
    assert!(mail.starts_with("Hello,\n-----BEGIN") && mail.ends_with("FILE-----\nBob\n"), "{mail}");
    sandbox.run("decrypt -q -k other -c mail").ok().silently().prints(pattern(100));
    for command in ["decrypt", "verify"] {
        let script = format!("aegis-enc {command} -k other < <(sed 's/^/> /' mail)");
        sandbox.sh_refuses(&script, 4, "quoted with '>' at line 3").says("sed");
    }
}

#[test]
fn a_variable_is_read_as_a_file_is() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} f")).ok();
    let verify =
        |value| sandbox.sh(&format!("P=$'{value}' aegis-enc verify --passphrase-env P f.aegis"));
    for value in [r"open sesame\n", r"open sesame\r\n", r"\xef\xbb\xbfopen sesame"] {
        verify(value).ok().silently();
    }
    verify(r"open\nsesame").exits(1).says("several lines");

    // This is what the first release made of a variable with a byte order mark.
    let with_mark = Passphrase::new("\u{feff}open sesame").unwrap();
    let (encryptor, mut file) =
        (Encryptor::new().passphrase_with_cost(&with_mark, 32 << 10, 1), Vec::new());
    encryptor.unwrap().encrypt(&b"old"[..], &mut file).unwrap();
    sandbox.write("f.aegis", file);
    verify(r"\xef\xbb\xbfopen sesame").ok();
}

#[test]
fn invisible_spaces_in_a_passphrase_are_named() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} f k")).ok();
    for (pasted, name) in
        [("open\u{a0}sesame", "no-break space"), ("open \u{200b}sesame", "zero-width space")]
    {
        sandbox.write("pasted", pasted);
        sandbox.refuses("verify --passphrase-file pasted f.aegis", 3, name).never_says("sesame");
        sandbox.refuses("verify -k k.aegis --key-passphrase-file pasted f.aegis", 3, name);
        sandbox.run(&format!("encrypt -q --passphrase-file pasted {CHEAP} -c f")).ok().says(name);
        Pty::run(&sandbox, "verify f.aegis").answer("Passphrase: ", pasted).expect(name);
    }
}

#[test]
fn a_passphrase_given_to_p_is_never_repeated() {
    let sandbox = Sandbox::with_plaintext(100);
    for arguments in ["encrypt -p", "encrypt -ap", "verify --passphrase", "rekey --new-passphrase"]
    {
        sandbox.refuses(&format!("{arguments} hunter2"), 1, "takes no value").never_says("hunter2");
    }
    for arguments in ["keygen -p hunter2", "-e -p hunter2 f"] {
        sandbox.refuses(arguments, 2, "hint").never_says("hunter2");
    }
}

#[test]
fn another_programs_file_is_named_whatever_it_is_called() {
    let sandbox = Sandbox::new();
    sandbox.write("old.age", "age-encryption.org/v1\n-> X25519 abc\n");
    sandbox.refuses("decrypt old.age", 4, "an age file");
}

#[test]
fn keygen_makes_a_passphrase_and_a_short_one_points_to_it() {
    let sandbox = Sandbox::with_plaintext(100);
    let made =
        sandbox.sh("for _ in {1..20}; do aegis-enc keygen --type passphrase; done").ok().stdout();
    assert!(made.lines().count() == 20 && made.lines().all(|line| line.split(' ').count() == 8));
    assert!(made.split_whitespace().collect::<BTreeSet<_>>().len() > 120);
    sandbox.run("keygen --type passphrase -o words").ok();
    assert_eq!(sandbox.mode("words"), 0o600);
    sandbox.run(&format!("encrypt --passphrase-file words {CHEAP} f")).ok().silently();

    for (typed, is_short) in [("élevenchars", true), ("twelve chars", false)] {
        let pty = Pty::run(&sandbox, &format!("encrypt -f {CHEAP} f")).answer("Passphrase", typed);
        let shown = pty.answer("Confirm", typed).exits(0);
        assert_eq!(shown.contains("keygen --type passphrase"), is_short);
    }
}
