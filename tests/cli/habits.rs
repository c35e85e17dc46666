//! The habits that people bring from age, gpg and gzip cost no data.

use crate::sandbox::{CHUNK, SMALL_CHUNKS, Sandbox, pattern};
use crate::ssh_keys::add_sample_key;
use crate::strace::{Paused, with_strace};

#[test]
fn an_empty_stream_replaces_nothing_that_held_something() {
    let sandbox = Sandbox::with_ciphertext(100);
    for old in ["f.aegis", "pw"] {
        for input in ["< /dev/null", "<(true)", "--exec true"] {
            sandbox.refuses(&format!("encrypt -k k -f -o {old} {input}"), 1, "input was empty");
        }
    }
    for armor in ["-a", "", ""] {
        sandbox.run(&format!("encrypt -k k -f -o new {armor} --strict < /dev/null")).ok();
    }
    sandbox.sh(": > f; aegis-enc encrypt -k k -f f; aegis-enc decrypt -k k -c f.aegis").prints("");
}

#[test]
fn an_input_that_the_shell_has_emptied_replaces_nothing() {
    let sandbox = Sandbox::with_ciphertext(100);
    let good = sandbox.read("f.aegis");
    for line in ["encrypt -f f > f", "encrypt -f f 2> f", "pack -f -o f.aegis f > f"] {
        sandbox.run(&format!("{line} -k k")).exits(1);
        assert_eq!(sandbox.read("f.aegis"), good, "{line}");
    }
    sandbox.sh("mkdir t; aegis-enc encrypt -k k --recursive t > t/log 2>&1").ok();
}

#[test]
fn nothing_is_appended_to_an_encrypted_file() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.sh("aegis-enc pack -k k pw -o a; (echo notes; aegis-enc encrypt -k k -ac pw) > n").ok();
    for file in ["f.aegis", "n"] {
        for command in ["encrypt -k k -fc pw", "pack -k k -c pw", "unpack -k k -c a", "keygen"] {
            sandbox.refuses(&format!("{command} >> {file}"), 1, "would no longer open");
        }
    }
}

#[test]
fn a_rewritten_input_is_read_again_and_fails_if_it_changes_again() {
    let Some(sandbox) = with_strace(3 << 20) else { return };
    sandbox.run("encrypt -k k f").ok();
    let pause = |arguments: &str| Paused::at_file(&sandbox, "preadv", "f", arguments).unwrap();
    for new in [vec![1; 3 << 20], vec![2; 2 << 20], vec![3; 4 << 20]] {
        let paused = pause("encrypt -j1 -k k -f f");
        sandbox.write("f", &new);
        paused.resume().ok();
        sandbox.run("decrypt -k k -c f.aegis").ok().prints(new);
    }
    let paused = pause("encrypt -j1 -k k -c f");
    sandbox.write("f", vec![4; 4 << 20]);
    paused.resume().exits(1).says("may mix two versions");

    let good = sandbox.read("f.aegis");
    let slowly = "strace -fo /dev/null -P $PWD/f -e inject=preadv,readv:delay_exit=30000";
    let rewriter =
        "while :; do echo $RANDOM | dd of=f conv=notrunc status=none; $more; sleep 0.1; done &";
    for more in [":", "truncate -s +1 f"] {
        let script = format!(
            "more='{more}'; {rewriter} trap 'kill $!' EXIT; {slowly} aegis-enc encrypt -k k -f f"
        );
        sandbox.sh(&script).exits(1).says("again during a second reading");
        assert!(sandbox.read("f.aegis") == good);
    }
    let logger = "while :; do echo line >> f; sleep 0.1; done & trap 'kill $!' EXIT";
    sandbox.sh(&format!("{logger}; {slowly} aegis-enc encrypt -k k -f f")).ok().says("warning");
    let stored = sandbox.run("decrypt -k k -c f.aegis").ok().output.stdout;
    assert!(stored.len() > 4 << 20 && sandbox.read("f").starts_with(&stored));
}

#[test]
fn rm_keeps_a_file_that_is_open_for_writing_or_has_notes() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.sh("(aegis-enc encrypt -k k -ac pw; echo notes) > n.aegis; cp pw log").ok();
    sandbox.refuses("decrypt -k k --rm n.aegis", 1, "other text around its armor");
    sandbox.refuses("encrypt -k k --rm log 3>> log", 1, "open for writing");
    sandbox.refuses("decrypt -k k --rm f.aegis 3>> f.aegis", 1, "open for writing");
    sandbox.run("encrypt -k k --rm log 3< log").ok();
}

#[test]
fn rm_does_not_lock_the_default_key_out() {
    let sandbox = Sandbox::with_plaintext(100);
    let keys = "for key in me you; do aegis-enc keygen --type x25519 -o $key; done";
    sandbox.sh(&format!("{keys}; aegis-enc pubkey you > team")).ok();
    let encrypt = "AEGIS_ENC_KEY_FILE=me AEGIS_ENC_RECIPIENTS_FILE=team aegis-enc encrypt --rm f";
    sandbox.sh_refuses(encrypt, 1, "would lock you out");
    sandbox.sh(&format!("aegis-enc pubkey me >> team; {encrypt}")).ok();
}

#[test]
fn salvage_gets_a_whole_file_from_before_appended_bytes() {
    let sandbox = Sandbox::new();
    add_sample_key(&sandbox, "signer", "ed25519");
    for options in ["", "--cipher aegis-128x4", "--cipher aegis-128 --sign signer", "--parity 5"] {
        for (len, appended) in
            [(0, 1), (77, 31), (CHUNK - 1, 2), (2 * CHUNK, 9000), (3 << 20 | 128, 2 << 20)]
        {
            sandbox.write("f", pattern(len));
            let encrypt = format!("aegis-enc encrypt {SMALL_CHUNKS} {options} -c f");
            sandbox.sh(&format!("({encrypt}; head -c {appended} /dev/zero) | cat > long")).ok();
            for input in ["-c long", "< <(cat long)"] {
                let run = sandbox.run(&format!("decrypt -k k --salvage {input}")).exits(6);
                run.says(&format!("the {appended} byte")).prints(pattern(len));
            }
        }
    }
    sandbox.sh("aegis-enc pack -k k pw -o a; head -c 200000 /dev/zero >> a").ok();
    sandbox.run("unpack -k k --salvage -c a").exits(6).says("200000 bytes").prints("open sesame\n");
}

#[test]
fn a_command_line_that_means_something_else_here_gets_a_word() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run("encrypt -k k f > out").ok().says("-c writes there");
    sandbox.run("decrypt -k k -f f.aegis").ok().says("-c writes there");
    sandbox.sh("aegis-enc encrypt -k k -f f > log 2>&1; cat log").ok().prints("");
    sandbox.run("encrypt -k k -f f > /dev/null").ok().never_says("-c");
    sandbox.run("encrypt -k k --strict f.aegis").exits(1).says("encrypted already");
    sandbox.run("encrypt -k k -f f out.aegis").exits(1).says("-o PATH names the output");
    sandbox.refuses("encrypt -r .", 2, "--recursive");
}

#[test]
fn odd_names_survive_hints_and_json() {
    let sandbox = Sandbox::with_plaintext(100_000);
    for name in ["-x", r"$'a\nb'", r"$'caf\xe9'", r#""it's \$x""#, r"$'a\\n\t\''"] {
        let damage = format!("printf XXXX | dd of=./{name} bs=1 seek=9000 conv=notrunc");
        sandbox.sh(&format!("aegis-enc encrypt -k k --parity 5 f -o ./{name}; {damage}")).ok();
        let said = sandbox.run(&format!("verify -k k -- {name}")).exits(8).stderr();
        sandbox.sh(said.split('`').nth(1).unwrap()).ok();
        sandbox.run(&format!("verify -k k -- {name}")).ok();
    }
    for command in ["verify -k k", "inspect"] {
        let object = sandbox.run(&format!(r"{command} --json $'caf\xe9'")).ok().json();
        assert_eq!(object["file_hex"], "636166e9");
    }
    for name in ["aws-secret-key-production-backup.txt", "age-plugin-yubikey-identity-backup"] {
        sandbox.refuses(&format!("verify -k k {name}"), 1, name);
    }
}

#[test]
fn an_output_that_is_a_mounted_file_is_called_so() {
    let Some(sandbox) = Sandbox::on("tmpfs", 16) else { return };
    let mount = "touch host inner; mount --bind host inner; trap 'umount inner' EXIT";
    let run = sandbox.sh(&format!("{mount}; aegis-enc encrypt -k k -f pw -o inner"));
    run.exits(1).says("mount point").says("-c");
}

#[test]
fn exec_reaps_orphans_and_spares_a_service() {
    let sandbox = Sandbox::new();
    let stopping = "(sleep 600 > /dev/null & echo $! > pid); echo data; kill $(cat pid)
        while kill -0 $(cat pid); do sleep 0.01; done";
    sandbox.write("stopping", stopping);
    sandbox.run("encrypt -k k -o out --exec sh stopping").ok();

    let restarting = "echo data; setsid sleep 600 > /dev/null 2>&1 & echo $! > pid
        setsid sleep 600 2> /dev/null & exit 1";
    sandbox.write("restarting", restarting);
    sandbox.run("encrypt -k k -o failed --exec sh restarting").exits(1);
    sandbox.sh("grep 'State:.[RS]' /proc/$(cat pid)/status; kill $(cat pid)").ok();
    // With no terminal, a prompt would give status 2.
    sandbox.refuses("encrypt -o failed --exec no-such-program", 1, "no-such-program");
}

#[test]
fn a_key_that_came_without_its_path_is_neither_removed_nor_replaced() {
    let sandbox = Sandbox::with_plaintext(100);
    for line in [
        "K=$(cat k) aegis-enc encrypt --key-env K --rm k",
        "K=$(cat k) aegis-enc encrypt --key-env K -f -o k f",
        "aegis-enc encrypt -k <(cat k) --rm k",
        "aegis-enc encrypt --kdf-memory 32K --passphrase-command 'cat pw' --rm pw",
    ] {
        sandbox.sh_refuses(line, 1, "would be lost");
    }
}

#[test]
fn a_stream_fails_if_its_input_is_rewritten_to_a_longer_one() {
    let sandbox = Sandbox::with_plaintext(4 << 20);
    let reader = "{ head -c 1 > /dev/null; head -c 5M /dev/zero 1<> f; cat > /dev/null; }";
    sandbox.sh(&format!("aegis-enc encrypt -k k -j 1 -c f | {reader}")).exits(1).says("may mix");
}

#[test]
fn a_walked_file_that_the_shell_has_emptied_keeps_its_old_output() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir t; echo good > t/f; aegis-enc encrypt -k k --recursive t -C m").ok();
    for option in ["-f", "--update --delete"] {
        sandbox
            .run(&format!("encrypt -k k {option} --recursive t -C m > t/f"))
            .ok()
            .says("is kept");
        sandbox.run("decrypt -k k -c m/t/f.aegis").ok().prints("good\n");
    }
}
