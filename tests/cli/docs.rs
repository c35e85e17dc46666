//! The manual names only options that exist, and the examples in the docs run.

use std::collections::BTreeSet;
use std::fs;

use crate::pty::Pty;
use crate::sandbox::{Sandbox, pattern, wait_until};
use crate::ssh_keys::add_sample_key;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

/// All that the parser knows, as the completions list them.
pub fn commands(sandbox: &Sandbox) -> Vec<String> {
    let script = sandbox.run("completions bash").ok().stdout();
    let names =
        script.lines().filter_map(|it| it.trim().strip_prefix("aegis__enc,")?.strip_suffix(')'));
    let commands: Vec<String> = names.filter(|name| *name != "help").map(Into::into).collect();
    assert!(commands.len() >= 14, "{script}");
    commands
}

#[test]
fn every_option_that_the_manual_names_exists() {
    let sandbox = Sandbox::empty();
    let mut help = String::new();
    for command in commands(&sandbox) {
        help += &sandbox.run(&format!("{command} --help")).ok().stdout();
    }
    // `--wait` is an editor's.
    help += "--version --wait";
    let known = long_options(&help);
    for page in fs::read_dir(format!("{ROOT}/man")).unwrap() {
        let text = fs::read_to_string(page.unwrap().path()).unwrap();
        let text = text.replace(r"\-", "-").replace(r"\fB", " ");
        let unknown: Vec<&str> = long_options(&text).difference(&known).copied().collect();
        assert!(unknown.is_empty(), "{unknown:?}");
    }
}

fn long_options(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| word.starts_with("--") && !word.starts_with("---")).collect()
}

#[test]
fn the_manual_is_clean_under_mandoc() {
    let sandbox = Sandbox::empty();
    if sandbox.can("type mandoc") {
        sandbox.sh(&format!("mandoc -Tlint -Wwarning '{ROOT}'/man/*")).ok().prints("");
    }
}

/// Runs a page's `sh` blocks in order on a terminal, typing one passphrase at every prompt.
/// Blocks marked `bash` install the program or need a network.
fn run_examples(page: &str, sandbox: &Sandbox) {
    let text = read(page);
    let blocks: Vec<&str> =
        text.split("```sh\n").skip(1).map(|it| it.split("```").next().unwrap()).collect();
    assert!(!blocks.is_empty());
    let mut pty = Pty::sh(
        sandbox,
        &format!(
            "set -e; trap 'touch \"$HOME/done\"' EXIT; clone='{ROOT}' HOME=$PWD PATH=$PWD/bin:$PATH\n{}",
            blocks.concat()
        ),
    );
    wait_until("the examples to end", || {
        if pty.has_shown("assphrase: ") || pty.has_shown(".key: ") {
            pty.press("open sesame\n");
        }
        sandbox.has("done")
    });
    pty.exits(0);
}

#[test]
fn the_readmes_examples_run() {
    let sandbox = Sandbox::empty();
    for name in ["report.pdf", "work/notes"] {
        sandbox.write(name, pattern(100_000));
    }
    sandbox.write("bin/pg_dump", "#!/bin/sh\necho \"rows of $1\"");
    add_sample_key(&sandbox, "theirs", "rsa");
    add_sample_key(&sandbox, ".ssh/id_ed25519", "ed25519");
    sandbox.sh("chmod +x bin/*; cp .ssh/*.pub yours.pub").ok();
    run_examples("README.md", &sandbox);
    for name in ["copy.pdf", "old/work/notes", "received.pdf"] {
        assert!(sandbox.read(name) == pattern(100_000), "{name}");
    }
    sandbox.run("decrypt -k backup.key -c shop.sql.aegis").ok().prints("rows of shop\n");
}

#[test]
fn the_recipes_run() {
    let sandbox = Sandbox::empty();
    if sandbox.can(
        "type zstd age age-keygen git ssh-keygen jq rclone fusermount3 rg sudo; test -w /dev/fuse",
    ) {
        for name in ["disk.img", "report.pdf", "work/notes", "photos/2026/cat.jpg"] {
            sandbox.write(name, pattern(3 << 20));
        }
        sandbox.write("bin/pg_dump", "#!/bin/sh\necho \"rows of $1\"");
        sandbox.write("bin/psql", "#!/bin/sh\ncat >> loaded");
        sandbox.sh("chmod +x bin/*").ok();
        run_examples("docs/recipes.md", &sandbox);
        assert_eq!(sandbox.read("loaded"), b"rows of shop\nrows of shop\n");
        assert_eq!(sandbox.read("matches"), b"letters/may.aegis:the budget is 40\n".repeat(2));
        assert_eq!(sandbox.read("from-ci"), b"token\n");
        assert_eq!(sandbox.read("log-so-far").len() % 4096, 0);
        assert!(sandbox.read("log-so-far").starts_with(b"1\n2\n"));
        assert!(sandbox.tree("new-home/photos") == sandbox.tree("photos"));
        let names =
            "for part in drive/history/*.tar.*; do aegis-enc list -k backup.key $part; done";
        assert!(!sandbox.sh(names).ok().stdout().contains("password"));
        for history in
            ["drive/history", "offsite/history", "cloud-store/history", "nightly-history"]
        {
            sandbox.run(&format!("verify -k backup.key {history}")).ok();
        }
        assert!(sandbox.tree("restored/work") == sandbox.tree("work"));
        assert!(sandbox.tree("restored/photos") == sandbox.tree("photos"));
        let diff = sandbox.sh("AEGIS_ENC_KEY_FILE=$PWD/backup.key git -C vault diff").ok().stdout();
        assert!(diff.ends_with("-PORT=80\n+PORT=443\n"), "{diff}");
        assert_eq!(sandbox.read("vault/greeting"), b"hello on port 443\n");
        assert!(!sandbox.has("trip") && sandbox.tree("from-stick/work") == sandbox.tree("work"));
        sandbox
            .sh("cmp sparse.img images/sparse.img && test $(stat -c %s sparse.img.*) -lt 4000000")
            .ok();
        let family = Pty::sh(&sandbox, "cd usb; HOME=$PWD; eval $(cut -d: -f2 README.txt)");
        family.answer("Passphrase: ", "open sesame").exits(0);
        assert!(sandbox.tree("usb/restored/photos") == sandbox.tree("photos"));
    }
}
