//! Passphrases from files and the environment.

use crate::sandbox::{CHEAP, Sandbox, pattern};

#[test]
fn every_way_of_giving_a_passphrase_gives_the_same_key() {
    let mut sandbox = Sandbox::with_plaintext(100);
    sandbox.set_variable("P", "caf\u{e9}");
    sandbox.run(&format!("encrypt --passphrase-env P {CHEAP} f")).ok();
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        "\u{feff}caf\u{e9}\r\n".encode_utf16().flat_map(bytes).collect()
    };
    let files: [Vec<u8>; 5] = [
        "caf\u{e9}".into(),
        "cafe\u{301}\n".into(),
        "\u{feff}\r\ncaf\u{e9}\r\n\r\n".into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in files {
        sandbox.write("pw", bytes);
        let decrypt = "decrypt -c f.aegis --passphrase-file";
        for run in [
            sandbox.run(&format!("{decrypt} pw")),
            sandbox.redirect(&format!("{decrypt} -"), "pw"),
            sandbox.pipe(&format!("{decrypt} -"), sandbox.read("pw")),
        ] {
            run.ok().silently().prints(pattern(100));
        }
    }
}

#[test]
fn an_unusable_file_is_refused_with_its_cause_and_not_shown() {
    let mut sandbox = Sandbox::with_plaintext(100);
    let key = sandbox.run("keygen").stdout();
    for (bytes, message) in [
        (&b"\n\n"[..], "is empty"),
        (b"hunter2\nurl: example\n", "head -n1"),
        (b"hunter2\x1b\n", "control character"),
        (b"hunter2\xe9\n", "not UTF-8"),
        (key.as_bytes(), "that is a key"),
        (&b"hunter2".repeat(150_000), "at most 1 MiB"),
    ] {
        sandbox.write("pw", bytes);
        sandbox
            .refuses("encrypt --passphrase-file pw f", 1, message)
            .says("pw: ")
            .never_says("hunter2");
    }
    sandbox
        .refuses("encrypt --passphrase-env hunter2 f", 1, "no environment variable")
        .never_says("hunter2");
    sandbox.refuses("encrypt --passphrase=hunter2 f", 2, "--passphrase").never_says("hunter2");
    sandbox.set_variable("P", "");
    sandbox.refuses("encrypt --passphrase-env P f", 1, "is empty");
}

#[test]
fn outer_spaces_count_and_get_a_warning() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.write("spaced", "open sesame \n");
    sandbox
        .run(&format!("encrypt --passphrase-file spaced {CHEAP} f"))
        .ok()
        .says("spaced: warning");
    sandbox.refuses("verify --passphrase-file pw f.aegis", 3, "wrong passphrase");
    for (text, is_noticed) in [(" a", true), ("a\u{a0}", true), ("a b", false)] {
        sandbox.write("spaced", text);
        let said = sandbox.run("verify --passphrase-file spaced f.aegis").stderr();
        assert_eq!(said.contains("starts or ends with a space"), is_noticed, "{text:?}");
    }
}
