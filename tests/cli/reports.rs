//! `inspect`, `self-test`, `bench` and `completions`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::pty::Pty;
use crate::sandbox::{CHEAP, CHUNK, FRAME, HEADER, Sandbox};

fn distinct(objects: &Value, fields: &[&str]) -> BTreeSet<String> {
    let values = |object: &Value| fields.iter().map(|field| object[field].to_string()).collect();
    objects.as_array().unwrap().iter().map(values).collect()
}

#[test]
fn inspect_needs_no_secret_and_vouches_for_nothing() {
    let sandbox = Sandbox::with_plaintext(70_000);
    let script = format!(
        "aegis-enc keygen --type x25519 -o x && aegis-enc encrypt -k x -k k --passphrase-file pw {CHEAP} f"
    );
    sandbox.sh(&script).ok();
    let mut expected = json!({
        "file": "f.aegis", "version": 1, "cipher": "aegis-256x4", "chunk_size": 65536,
        "armored": false, "signed": false, "parity": null, "plaintext_size": 70_000, "authenticated": false,
        "slots": [
            {"type": "x25519"},
            {"type": "symmetric"},
            {"type": "passphrase", "kdf_memory": 32768, "kdf_passes": 1, "kdf_lanes": 4},
        ],
    });
    assert_eq!(sandbox.run("inspect --json f.aegis").ok().json(), expected);
    expected["file"] = "-".into();
    assert_eq!(sandbox.sh("cat f.aegis | aegis-enc inspect --json").ok().json(), expected);
    let text = sandbox.run("inspect f.aegis").ok().stdout();
    assert!(text.contains("70000 bytes") && text.contains("None of this is authenticated"));
}

#[test]
fn inspect_notices_an_impossible_length() {
    let sandbox = Sandbox::with_ciphertext(2 * CHUNK);
    sandbox.write("f.aegis", &sandbox.read("f.aegis")[..HEADER + FRAME]);
    let claims = sandbox.refuses("inspect --json f.aegis", 4, "truncated").json();
    assert_eq!(claims["plaintext_size"], Value::Null);
}

#[test]
fn self_test_covers_the_back_ends_that_can_be_chosen() {
    let sandbox = Sandbox::new();
    let report = sandbox.run("self-test --json").ok().json();
    assert_eq!(report["ok"], true);
    assert_eq!(distinct(&report["checks"], &["ok"]), ["true".into()].into());
    let tested = distinct(&report["checks"], &["backend"]);
    for backend in ["portable", "aesni", "vaes256", "vaes512", "armv8"] {
        let run = sandbox.run(&format!("encrypt -v -k k --backend {backend} -c pw"));
        run.exits(if tested.contains(&format!("{backend:?}")) { 0 } else { 2 }).says(backend);
    }
}

#[test]
fn bench_times_every_operation_at_each_size_asked_for() {
    let report =
        Sandbox::new().run("bench --json --cipher aegis-128l --size 100 --size 2k").ok().json();
    let results = &report["results"];
    let operations = ["seal", "open", "mac", "seal-frames", "open-frames"];
    let expected = operations
        .iter()
        .flat_map(|it| [100, 2048].map(|size| format!("\"aegis-128l\"{it:?}{size}1")));
    assert_eq!(distinct(results, &["cipher", "operation", "size", "threads"]), expected.collect());
    assert!(
        results
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["bytes_per_second"].is_u64() && it["backend"].is_string())
    );
    assert!(report["cpu"].is_string());
}

#[test]
fn bench_shows_its_tables() {
    let text = Sandbox::new().run("bench --all --cipher aegis-256x4").ok().silently().stdout();
    for part in ["Back end: ", "█", "64 B", "AEGISMAC", "1 thread", "Argon2id with 256 MiB"] {
        assert!(text.contains(part), "no {part} in {text}");
    }
    assert!(text.lines().nth(3).unwrap().starts_with("Your files"), "{text}");
    assert!(text.contains("aegis-256x4*") && text.ends_with("* The default cipher.\n"), "{text}");
}

#[test]
fn the_bare_program_and_bench_fit_a_screen() {
    let sandbox = Sandbox::new();
    let overview = sandbox.run("").exits(2).stderr();
    let commands: Vec<&str> = overview.lines().filter(|line| line.starts_with("  ")).collect();
    assert!(commands[0].contains("encrypt") && commands[1].contains("decrypt"), "{overview}");
    for command in crate::docs::commands(&sandbox) {
        assert!(overview.contains(&format!(" {command}")), "{overview}");
    }
    // Eight threads are the most that `bench` tries by itself.
    for text in [overview, sandbox.run("bench -j 8").ok().stdout()] {
        assert!(text.lines().count() < 24, "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    }
}

#[test]
fn bench_times_a_directory_and_leaves_it_empty() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir disk").ok();
    let report = sandbox.run("bench --json --dir disk").ok().silently().json();
    for work in ["copy", "encrypt", "decrypt"] {
        assert!(report["disk"][format!("{work}_bytes_per_second")].as_u64() > Some(0), "{report}");
    }
    sandbox.sh("timeout -s KILL 0.3 aegis-enc bench --dir disk || true; rmdir disk").ok();
    sandbox.refuses("bench --dir disk", 1, "disk: ");
}

#[test]
fn each_shell_completes_the_options_of_a_command() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("completions powershell").ok().stdout().contains("skip-existing"));
    let in_bash = "source <(aegis-enc completions bash); COMP_WORDS=(aegis-enc self-test --js)
        COMP_CWORD=2; _aegis__enc aegis-enc --js self-test; echo ${COMPREPLY[*]}";
    sandbox.sh(in_bash).ok().prints("--json\n");
    if sandbox.can("type fish") {
        let in_fish = "HOME=$PWD fish -c 'aegis-enc completions fish | source
            complete -C \"aegis-enc encrypt --pari\"' | cut -f1";
        sandbox.sh(in_fish).ok().prints("--parity\n");
    }
    if sandbox.can("type zsh") {
        let setup = "autoload -U compinit; compinit -uD; source <(aegis-enc completions zsh)";
        sandbox.write(".zshrc", format!("{setup}; PS1='ready> '"));
        let mut pty = Pty::sh(&sandbox, "ZDOTDIR=$PWD exec zsh -di").expect("ready> ");
        pty.press("aegis-enc encrypt --pari\t");
        pty.expect("--pari").expect("ty");
    }
}
