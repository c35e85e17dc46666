//! Mistakes in the arguments exit 2, and change nothing.

use std::fs;

use crate::sandbox::Sandbox;

#[test]
fn an_option_that_is_ruled_out_is_never_ignored() {
    let sandbox = Sandbox::with_ciphertext(100);
    for copy in ["g.aegis", ".aegis", "...aegis"] {
        sandbox.write(copy, sandbox.read("f.aegis"));
    }
    fs::create_dir(sandbox.path("d")).unwrap();
    // A hint quotes an argument as the system's shell needs it.
    let quoted = if cfg!(windows) { "\"a b\"" } else { "'a b'" };
    for (arguments, message) in [
        ("encrypt -k k -o out pw other", "one input"),
        ("encrypt -k k -c pw other", "one input"),
        ("encrypt -k k -c --recursive d", "one input"),
        ("encrypt -k k -c -o out pw", "cannot be used with"),
        ("encrypt -k k -o out --output-dir d pw", "cannot be used with"),
        ("encrypt -k k --recursive", "FILE"),
        ("encrypt -k k --rm -c pw", "--rm"),
        ("encrypt -k k --rm --no-sync pw", "--rm"),
        ("encrypt -k k --skip-existing -f pw", "--skip-existing"),
        ("encrypt -k k --skip-existing -c pw", "--skip-existing"),
        ("encrypt -k k --kdf-passes 2 pw", "needs a passphrase"),
        ("encrypt -p --passphrase-file pw k", "cannot be used with"),
        ("encrypt --passphrase-file pw --key-passphrase-file pw k", "needs --key"),
        ("encrypt --passphrase-file pw --kdf-memory 1K k", "at least 32 KiB"),
        ("encrypt --passphrase-file pw --kdf-passes 0 k", "--kdf-passes"),
        ("encrypt -k k --chunk-size 5K pw", "power of two"),
        ("encrypt -k k --chunk-size 32M pw", "power of two"),
        ("encrypt -k k --cipher aes pw", "aegis-256x4"),
        ("encrypt -k k -j 0 pw", "--threads"),
        ("encrypt -r d", "--recursive"),
        ("-q encrypt -v -k k pw", "--quiet"),
        ("decrypt -k k pw", "NAME.aegis"),
        ("decrypt -k k .aegis", "NAME.aegis"),
        ("decrypt -k k ...aegis", "NAME.aegis"),
        ("decrypt -k k -o out f.aegis g.aegis", "one input"),
        ("decrypt -k k --offset 1 f.aegis", "-o PATH or -c"),
        ("decrypt -k k --salvage f.aegis", "-o PATH or -c"),
        ("decrypt -k k --salvage -c f.aegis g.aegis", "one input"),
        ("decrypt -k k --length 1 -c f.aegis g.aegis", "one input"),
        ("decrypt -k k --rm --length 1 -o out f.aegis", "--rm"),
        ("decrypt -k k --rm --salvage -o out f.aegis", "--rm"),
        ("decrypt -k k --offset 1.5G -c f.aegis", "whole number"),
        ("decrypt -k k --cipher aegis-128 f.aegis", "--cipher"),
        ("keygen --kdf-passes 2", "needs a passphrase"),
        ("pw", "did you mean `aegis-enc encrypt pw`"),
        ("f.aegis", "did you mean `aegis-enc decrypt f.aegis`"),
        ("verify -r d", "--recursive"),
        ("f.aegis -k k", "did you mean `aegis-enc decrypt f.aegis -k k`"),
        ("-d -i k f.aegis", "did you mean `aegis-enc decrypt -i k f.aegis`"),
        (
            "-e -R me.pub -o 'a b' pw",
            &format!("did you mean `aegis-enc encrypt -R me.pub -o {quoted} pw`"),
        ),
        ("d -k k", "did you mean `aegis-enc encrypt --recursive d -k k`"),
        ("--batch -e pw", "`aegis-enc encrypt --help` lists"),
        ("keygen --type passphrase -p", "cannot be used with"),
        ("", "Examples:"),
    ] {
        sandbox.refuses(arguments, 2, message).prints("");
    }
}

#[test]
fn an_unknown_back_end_is_refused() {
    let mut sandbox = Sandbox::new();
    sandbox.set_variable("AEGIS_ENC_BACKEND", "fast");
    sandbox.refuses("self-test", 2, "this CPU has");
}
