//! The Windows program under Wine. `.ci/wine` prepares Wine and runs these.

use std::env;
use std::os::unix::fs::PermissionsExt;

use crate::archives::hostile::{FILE, HARD_LINK, SYMLINK, with_entries};
use crate::pty::Pty;
use crate::sandbox::{CHEAP, Sandbox, pattern, wait_until};
use crate::ssh_keys::add_sample_key;

/// Gives `script` the function `win`, which runs our Windows program, and `beside`, which runs a
/// line of it under tests/windows/neighbour.c.
fn wine(script: &str) -> String {
    let program = env::var("AEGIS_TEST_WINDOWS_PROGRAM").expect("run .ci/wine");
    format!(
        r#"export LC_ALL=C.UTF-8; EXE='Z:{}'
        win() {{ wine "$EXE" "$@"; }}
        beside() {{ wine neighbour "$1" "$2" "\"$EXE\" $3"; }}
        {script}"#,
        program.replace('/', r"\")
    )
}

#[track_caller]
fn works(sandbox: &Sandbox, script: &str) -> crate::sandbox::Run {
    sandbox.sh(&wine(&format!("set -e; {script}"))).ok()
}

/// Wine takes the terminal over only at the first read, and would not understand an earlier Enter.
fn type_at(pty: Pty, prompt: &str, keys: &str) -> Pty {
    let mut pty = pty.expect(prompt);
    wait_until("Wine to read the terminal", || !pty.echoes());
    pty.press(keys);
    pty
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn every_command_works_and_agrees_with_linux() {
    let sandbox = Sandbox::with_plaintext(5 << 20);
    sandbox.write("tree/sub/café", pattern(1000));
    add_sample_key(&sandbox, "id", "ed25519");
    works(
        &sandbox,
        &format!(
            r"win self-test; win completions powershell > /dev/null; win bench --cipher aegis-128l --size 64
            win keygen --type pq -o pair; win pubkey pair > pub
            win encrypt -R pub --sign id --parity 5 f; aegis-enc decrypt -k pair -c f.aegis | cmp - f
            printf rot | dd of=f.aegis conv=notrunc status=none
            win verify -k pair f.aegis && exit 1 || test $? = 8
            win repair f.aegis; win verify -k pair --signer id.pub f.aegis; win inspect f.aegis
            win rekey -k pair --new-passphrase-file pw {CHEAP} --drop-signature f.aegis
            win decrypt --passphrase-file pw --offset 1M -c f.aegis | cmp - <(tail -c 4M f)
            cat f | win encrypt -k k -a | aegis-enc decrypt -k k | cmp - f
            win encrypt -k k -o dump --exec neighbour cat < f
            win decrypt -k k dump --exec neighbour cat | cmp - f
            win encrypt -k k -f -o dump --exec cmd /c exit 3 && exit 1; aegis-enc decrypt -k k -c dump | cmp - f
            touch -d 1969-01-01 tree/sub/café; ln tree/sub/café tree/link
            win pack -k k 'tree\sub' 'tree\link' -o packed; win list -k k packed | grep -x tree/sub/café
            aegis-enc unpack -k k packed -C linux; win unpack -k k packed -C 'deep\windows'
            for copy in linux deep/windows; do
                diff -r tree $copy/tree; test $(stat -c %h.%Y $copy/tree/link) = $(stat -c %h.%Y tree/link)
            done
            EDITOR='echo one>' win edit -k k 'my 100%PATH%.aegis'; AEGIS_ENC_KEY_FILE=k EDITOR='echo two>>' win edit 'my 100%PATH%.aegis'
            test $(aegis-enc decrypt -k k -c my*.aegis | tr -dc a-z) = onetwo; win rekey -k k --same-secrets --parity 5 my*.aegis
            win backup -k k tree --to h; echo two > tree/new; win backup -k k tree --to h; win prune -k k h --keep-last 1
            win verify -k k h --against tree; aegis-enc verify -k k h --against tree; win restore -k k h -C day; diff -r tree day/tree; rm tree/new
            mirror='encrypt -k k --recursive --update --delete tree --output-dir cloud'
            win $mirror; rm tree/link; win $mirror; test ! -e cloud/tree/link.aegis; win $mirror -n | cmp - /dev/null
            win decrypt -k k --recursive --rm 'cloud\.' --output-dir back; diff -r tree back/tree"
        ),
    );
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn keys_inputs_and_disks_are_not_written_over() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.sh("touch -d 1960-01-01 k f; ln k twin; ln f link").ok();
    for (line, message) in [
        ("win encrypt -k k f -o k --force", "would be lost"),
        ("win encrypt -k k f -o K --force", "would be lost"),
        ("win encrypt -k k f -o twin --force", "would be lost"),
        ("win encrypt -k k f -o link --force", "input"),
        // Wine has no such disk, so nothing could be written even if the guard failed.
        (r"win encrypt -k k f -o '\\.\PhysicalDrive99'", "--force"),
        (r"win encrypt -k k f -o '\\?\PhysicalDrive99'", "--force"),
    ] {
        sandbox.sh_refuses(&wine(line), 1, message);
    }
    works(&sandbox, "win encrypt -k k -o NUL f; win encrypt -k k --rm f").says("hard links");
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn wildcards_name_inputs_and_nothing_else() {
    let sandbox = Sandbox::new();
    for name in ["a[1].txt", "B.TXT", "c.tmp", "d/e.tmp", "d/f.txt"] {
        sandbox.write(name, name);
    }
    let written = works(&sandbox, r"win encrypt -k k -n '*.txt' 'd\?.txt' | sort");
    written.prints("write B.TXT.aegis\nwrite a[1].txt.aegis\nwrite d\\f.txt.aegis\n");
    works(&sandbox, "win encrypt -k k 'a[1]*'; test -e 'a[1].txt.aegis'");
    works(&sandbox, "win pack -k k --exclude '*.tmp' -c d | win list -k k -")
        .prints("d/\nd/f.txt\n");
    sandbox.sh_refuses(&wine("win encrypt -k k '*.none'"), 1, "*.none");
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn named_pipes_carry_data_and_keys() {
    works(
        &Sandbox::with_plaintext(300_000),
        r#"p='\\.\pipe\aegis'$$
        beside serve $p "encrypt -k k -o sealed $p" < f
        beside drain $p "decrypt -k k -o $p sealed" | cmp - f
        beside serve $p "verify -k $p sealed" < k"#,
    );
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn an_open_file_is_replaced_if_its_reader_allows_that() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.write("out", "old");
    sandbox.sh_refuses(&wine("beside hold out 'encrypt -k k -f -o out f'"), 1, "out: ");
    let before = sandbox.tree("");
    works(&sandbox, "beside share out 'encrypt -k k -f -o out f'; aegis-enc verify -k k out");
    assert!(before.keys().eq(sandbox.tree("").keys()));
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn of_runs_at_the_same_moment_one_wins_and_no_input_is_lost() {
    works(
        &Sandbox::new(),
        "for round in 1 2 3 4 5; do
            rm -f out in*
            for i in 1 2 3 4; do echo $i > in$i; win encrypt -q -k k --rm -o out in$i & done; wait
            test $({ cat in*; aegis-enc decrypt -k k -c out; } | sort | tr -d '\\n') = 1234
        done; test -z \"$(find . -name '*tmp*')\"",
    );
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn long_paths_and_read_only_files_work() {
    let (sandbox, folder) = (Sandbox::new(), vec!["folder".repeat(10); 5].join("/"));
    sandbox.write(format!("{folder}/f"), "text");
    sandbox.sh(&format!("chmod 444 {folder}/f")).ok();
    works(
        &sandbox,
        &format!(
            "f={folder}/f; win encrypt -k k --preserve --rm $f; win rekey -k k --new-key other $f.aegis
            win decrypt -k other $f.aegis; win decrypt -k other -f $f.aegis
            win pack -k k -o all {folder}; win unpack -k k -C copy all; win unpack -k k -f -C copy all"
        ),
    );
    for (name, is_read_only) in [("f", false), ("f.aegis", true)] {
        for top in [".", "copy"] {
            let mode = sandbox
                .path(format!("{top}/{folder}/{name}"))
                .metadata()
                .unwrap()
                .permissions()
                .mode();
            assert_eq!(mode & 0o222 == 0, is_read_only, "{top} {name}");
        }
    }
    assert_eq!(
        (sandbox.read(&format!("{folder}/f")), sandbox.tree(&folder).len()),
        (b"text".into(), 2)
    );
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn unpack_refuses_names_that_windows_would_misread() {
    let names = [
        "C:/x",
        "C:x",
        r"..\outside\precious",
        r"a\b",
        "good:stream",
        "CON",
        "d/nul.txt",
        "COM1",
        "LPT²",
        "CONOUT$",
        "good.",
        "good ",
        ".. /outside/precious",
        "../outside/precious",
    ];
    let mut entries: Vec<_> = names.iter().map(|name| (FILE, *name, "bad")).collect();
    entries.extend([
        (SYMLINK, "link", "../outside"),
        (HARD_LINK, "hard", r"..\outside\precious"),
        (FILE, "good", "good"),
    ]);
    let sandbox = with_entries(&entries);
    let run = sandbox.sh(&wine("win unpack -k k -f -C in a")).exits(1).stderr();
    names.iter().for_each(|name| assert!(run.contains(&format!("{name}: ")), "{name} in {run}"));
    assert!(sandbox.tree("in").into_iter().eq([("good".into(), Some(b"good".into()))]));
    assert_eq!(sandbox.read("outside/precious"), b"precious");
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn the_console_takes_and_shows_unicode_and_no_ciphertext() {
    let sandbox = Sandbox::new();
    sandbox.write("accents", "un café très fort\n");
    // Otherwise Linux takes Ctrl-Z for itself.
    let script = format!("stty susp undef; win encrypt {CHEAP} -o typed");
    let mut pty = Pty::sh(&sandbox, &wine(&script));
    for (prompt, keys) in [
        ("Passphrase:", "un café très fort\r"),
        ("Confirm", "un café très fort\r"),
        ("Ctrl-Z", "déjà\r\x1a\r"),
    ] {
        pty = type_at(pty, prompt, keys);
    }
    assert!(!pty.exits(0).contains("fort"));
    sandbox.run("decrypt --passphrase-file accents -c typed").ok().prints("déjà\r\n");
    for output in ["-c", "-o CON"] {
        let line = format!("win decrypt --passphrase-file accents {output} typed");
        Pty::sh(&sandbox, &wine(&line)).expect("déjà").exits(0);
        let line = format!("win encrypt -k k {output} accents");
        Pty::sh(&sandbox, &wine(&line)).expect("terminal").exits(2);
    }
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn ctrl_c_restores_echo_and_neither_it_nor_a_closed_window_leaves_a_file() {
    let sandbox = Sandbox::with_ciphertext(3 << 20);
    sandbox.sh("mkfifo slow").ok();
    let before = sandbox.tree("");
    for (line, cue) in [("encrypt pw", "Passphrase:"), ("encrypt -k k -o typed", "Ctrl-Z")] {
        let pty = Pty::sh(&sandbox, &wine(&format!("trap : INT; beside watch - '{line}'")));
        type_at(pty, cue, "half\x03").expect("echo=on").exits(130);
    }
    for (is_closed, runner) in [(false, "watch -"), (true, "close closing")] {
        let script = format!(
            "trap : INT; (head -c 1M f.aegis; exec sleep 100) > slow &
            status=0; beside {runner} 'decrypt -k k -o out' < slow || status=$?
            kill $! || true; rm -f closing; exit $status"
        );
        let mut pty = Pty::sh(&sandbox, &wine(&script));
        wait_until("some plaintext", || {
            sandbox.tree("").iter().any(|(name, bytes)| {
                !before.contains_key(name) && bytes.as_ref().is_some_and(|it| !it.is_empty())
            })
        });
        if is_closed {
            sandbox.write("closing", "");
        } else {
            pty.press("\x03");
        }
        pty.exits(130);
        assert!(sandbox.tree("") == before);
    }
}

#[test]
#[ignore = "needs Wine: run .ci/wine"]
fn the_agent_is_the_pipe_that_the_variable_names_even_while_that_is_busy() {
    let sandbox = Sandbox::with_plaintext(100);
    add_sample_key(&sandbox, "id", "ed25519");
    // This is an agent's answer that it holds no keys.
    sandbox.write("answer", b"\0\0\0\x05\x0c\0\0\0\0");
    let sign = "encrypt -k k --sign id.pub f";
    for manner in ["serve", "busy"] {
        let script = format!(
            r"export SSH_AUTH_SOCK='\\.\pipe\agent'$$; beside {manner} $SSH_AUTH_SOCK '{sign}' < answer"
        );
        sandbox.sh_refuses(&wine(&script), 1, "does not hold its private half");
    }
    sandbox.sh_refuses(
        &wine(&format!("SSH_AUTH_SOCK=answer win {sign}")),
        1,
        "cannot use ssh-agent",
    );
}
