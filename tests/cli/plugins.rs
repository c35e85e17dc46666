//! age plugins: a real one, and one that misbehaves as it is told.

use bech32::{Bech32, Hrp};

use crate::processes::wait_for_death;
use crate::pty::Pty;
use crate::sandbox::{CHEAP, Sandbox, pattern};

const MOCK: &str = "export PATH=$PWD/bin:$PATH LOG=$PWD/log";

/// With `f`, the mock's key files `id` and `id.pub`, and `f.aegis` for those and for `k`.
fn with_mock() -> Sandbox {
    let sandbox = Sandbox::with_plaintext(100);
    let key = |prefix| bech32::encode::<Bech32>(Hrp::parse(prefix).unwrap(), &[7; 32]).unwrap();
    sandbox.write("id", key("age-plugin-mock-").to_uppercase());
    sandbox.write("id.pub", key("age1mock"));
    sandbox.write("bin/age-plugin-mock", include_str!("mock-plugin.sh"));
    sandbox.sh(&format!("chmod +x bin/*; {}", in_mood("", "encrypt -R id.pub -k k f"))).ok();
    sandbox
}

fn in_mood(mood: &str, arguments: &str) -> String {
    format!("{MOCK} MOOD='{mood}'; exec aegis-enc {arguments}")
}

fn runs(sandbox: &Sandbox) -> String {
    sandbox.sh("cat log; rm log").stdout()
}

#[test]
fn a_real_plugin_opens_its_own_slot_among_others() {
    let sandbox = Sandbox::with_plaintext(100);
    if !sandbox.can("type age-plugin-pq") {
        return;
    }
    let keygen = "for key in a b c; do
        aegis-enc keygen -q --type pq -o $key.pq; age-plugin-pq -identity -o $key $key.pq
    done; aegis-enc keygen -q --type x25519 -o classic";
    sandbox.sh(keygen).ok();
    sandbox.run("encrypt -k a -k b -k c.pq f").ok().silently();
    let slots = sandbox.run("inspect --json f.aegis").ok().json()["slots"].to_string();
    assert_eq!(slots, r#"[{"type":"pq"},{"type":"plugin"},{"type":"plugin"}]"#);
    for keys in ["-k a", "-k b", "-k c -k b", "-k c.pq"] {
        sandbox.run(&format!("decrypt -c {keys} f.aegis")).ok().silently().prints(pattern(100));
    }
    sandbox.refuses("verify -k c f.aegis", 3, "2 plugin keys").says("even if it holds that key");
    sandbox.run("verify -k k -k a f.aegis").ok().says("proves no sender");
    sandbox.refuses("encrypt -f -k a -k classic f", 2, "post-quantum");
    sandbox.refuses("pubkey a", 1, "only the plugin can tell");
    sandbox.run("rekey -k a --new-key c f.aegis").ok();
    sandbox.run("rekey -v -k a --new-key c f.aegis").ok().says("skipped");
}

#[test]
fn a_tree_of_a_thousand_files_runs_a_plugin_once() {
    let sandbox = with_mock();
    sandbox
        .sh("rm log; mkdir tree; seq 1000 | split -l 1 -a 3 - tree/; touch -d yesterday tree/*")
        .ok();
    let mirror = "encrypt -j 4 --no-sync -k id --update --recursive tree --output-dir sealed";
    for arguments in [&format!("{mirror} -n"), mirror, mirror] {
        sandbox.sh(&in_mood("", arguments)).ok();
    }
    assert_eq!(runs(&sandbox), "--age-plugin=recipient-v1\n");
    sandbox
        .sh(&in_mood("", "decrypt -j 4 --no-sync -k id --recursive sealed/tree --output-dir out"))
        .ok();
    assert_eq!(runs(&sandbox), "--age-plugin=identity-v1\n");
    assert!(sandbox.tree("out/tree") == sandbox.tree("tree"));
    sandbox.sh(&in_mood("exit 9", "verify -k id --recursive sealed")).exits(1).says("1000 failed");
    assert_eq!(runs(&sandbox).lines().count(), 1);
}

#[test]
fn a_plugin_that_reports_any_error_is_not_run_again() {
    let sandbox = with_mock();
    for name in ["a", "b", "c"] {
        sandbox.sh(&in_mood("", &format!("encrypt -k id -o {name}.aegis f"))).ok();
    }
    let second = bech32::encode::<Bech32>(Hrp::parse("age-plugin-mock-").unwrap(), &[8; 32]);
    sandbox.write("id2", second.unwrap().to_uppercase());
    for error in ["identity 0", "stanza 0 0", "internal"] {
        runs(&sandbox);
        let mood = format!("send \"error {error}\" no; exit");
        sandbox.sh(&in_mood(&mood, "verify -k id -k id2 [abc].aegis")).exits(1).says("3 failed");
        assert_eq!(runs(&sandbox).lines().count(), 1);
    }
    let mood = r#"send "error stanza 0 0" no; send request-secret PIN; echo $reply >> $LOG; exit"#;
    assert!(!Pty::sh(&sandbox, &in_mood(mood, "verify -k id a.aegis")).exits(1).contains("PIN"));
    assert!(runs(&sandbox).ends_with("fail\n"));
}

#[test]
fn a_header_cannot_send_a_plugin_stanzas_without_end() {
    let sandbox = with_mock();
    let many = "for _ in {1..512}; do send \"recipient-stanza 0 grease\"; done";
    sandbox.sh(&in_mood(many, "encrypt -k id -o a.aegis f")).ok();
    runs(&sandbox);
    let run = sandbox.sh(&in_mood("", "verify -k id a.aegis f.aegis")).exits(1);
    run.says("over 512 stanzas").says("1 file verified");
    assert_eq!(runs(&sandbox).lines().count(), 1);
}

#[test]
fn tagged_keys_need_no_plugin_to_write_and_open_with_ages_own() {
    let sandbox = Sandbox::with_plaintext(100);
    if !sandbox.can("type age-plugin-tagtest") {
        return;
    }
    let encode = |prefix, bytes: &[u8]| {
        bech32::encode::<Bech32>(Hrp::parse(prefix).unwrap(), bytes).unwrap()
    };
    sandbox.write("token", encode("age-plugin-tagtest-", &[]).to_uppercase());
    let keys: Vec<&str> = include_str!("tag-keys.txt").lines().skip(1).collect();
    for key in &keys {
        sandbox
            .sh(&format!("program=$(type -p aegis-enc); PATH= $program encrypt -f -r {key} f"))
            .ok()
            .silently();
        sandbox.run("decrypt -k token -c f.aegis").ok().prints(pattern(100));
    }
    sandbox.sh("aegis-enc keygen -q --type pq -o pq").ok();
    sandbox.run(&format!("encrypt -f -k pq -r {} f", keys[1])).ok();
    sandbox.refuses(&format!("encrypt -f -k pq -r {} f", keys[0]), 2, "post-quantum");
    sandbox.refuses(&format!("encrypt -f -r {} f", encode("age1tag", &[2; 32])), 2, "mistyped");
    sandbox.refuses(&format!("encrypt -f -r {} f", encode("age1tag", &[0xff; 33])), 2, "invalid");
}

#[test]
fn a_plugin_that_dies_or_babbles_fails_unless_another_secret_opens_the_file() {
    let sandbox = with_mock();
    sandbox.sh(&in_mood("", &format!("encrypt -f -R id.pub --passphrase-file pw {CHEAP} f"))).ok();
    for (mood, message) in [
        ("echo no token >&2; exit 3", "ended before it was done, with exit status: 3: no token"),
        ("kill -9 $$", "SIGKILL"),
        ("exit 0", "ended before it was done"),
        ("exec >&-; sleep 100", "ended before it was done"),
        ("yes", "text that is no stanza"),
        ("printf -- \"-> \"; tr \"\\0\" a < /dev/zero", "over 128 KiB"),
        ("while :; do printf -- \"-> grease\\n\\n\"; done", "over 1,000 commands"),
        (
            "send \"error internal\" \"$(printf \"bad \\e[2J card\")\"; exit",
            "failed: bad \\x1b[2J card",
        ),
        ("send \"file-key 0\" short; send \"recipient-stanza 1 x\"", "malformed or repeated"),
        ("send \"file-key 7\" 0123456789abcdef; send labels; send labels", "malformed or repeated"),
    ] {
        for arguments in ["encrypt -R id.pub -o new f", "decrypt -k id -o new f.aegis"] {
            sandbox.sh(&in_mood(mood, arguments)).exits(1).says("age-plugin-mock: ").says(message);
            assert!(!sandbox.has("new"));
        }
        sandbox.sh(&in_mood(mood, "verify -k id --passphrase-file pw f.aegis")).ok();
    }
    let endless = "while :; do send \"recipient-stanza 0 $(printf %0999d 0)\"; done";
    sandbox
        .sh(&in_mood(endless, "encrypt -c -R id.pub f"))
        .exits(1)
        .says("more than a header can hold");
    sandbox.sh(&in_mood("bodies=()", "encrypt -c -R id.pub f")).exits(1).says("no stanza");
    sandbox.sh(&in_mood("bodies=()", "verify -k id f.aegis")).exits(3);
    sandbox.sh(&in_mood("send \"labels x\"", "encrypt -c -R id.pub -k id f")).ok();
    let mixed = in_mood("send \"labels x\"", "encrypt -c -R id.pub -k pair f");
    sandbox
        .sh(&format!("aegis-enc keygen -q --type x25519 -o pair; {mixed}"))
        .exits(2)
        .says("labelled");
}

#[test]
fn only_a_key_chooses_a_program_and_only_from_an_absolute_directory() {
    let sandbox = with_mock();
    runs(&sandbox);
    sandbox.sh(&in_mood("", "verify -k id -k k f.aegis")).ok();
    sandbox.sh(&in_mood("", "verify -k other f.aegis")).exits(3);
    let relative = "cp bin/* .; LOG=log PATH=bin:.::$PATH aegis-enc verify -k id f.aegis";
    sandbox.sh(relative).exits(1).says("age-plugin-mock: this plugin is needed");
    assert!(!sandbox.has("log"));
    sandbox.refuses("encrypt -c -r $(cat id) f", 2, "a secret key");
    sandbox.refuses("verify -k id.pub f.aegis", 1, "a public key");
    sandbox.sh(&in_mood("", "encrypt --rm -R id.pub id")).exits(1).says("left alone");
}

#[test]
fn a_plugin_gets_no_secret_of_ours_and_unknown_commands_are_unsupported() {
    let sandbox = with_mock();
    let mood = "send novel; test $reply = unsupported -a -z \"$PW\" -a ! -e /dev/fd/5 || exit";
    let arguments = format!("encrypt -c -R id.pub -k /dev/fd/5 --passphrase-env PW {CHEAP} f 5< k");
    sandbox.sh(&format!("export PW=secret; {}", in_mood(mood, &arguments))).ok();
}

#[test]
fn a_plugin_talks_through_the_terminal() {
    let sandbox = with_mock();
    let mood = r#"send msg "insert it"; send "confirm b2s c2tpcA" "ready?"; test "$reply" = "ok yes" || exit
        send request-public serial; test "$answer" = 4711 || exit
        send request-secret PIN:; test "$answer" = 9z9z || { send "error internal" "bad PIN"; exit; }"#;
    for (pin, code) in [("9z9z", 0), ("0z0z", 1)] {
        let pty =
            Pty::sh(&sandbox, &in_mood(mood, "decrypt -k id < f.aegis > out")).expect("insert it");
        let pty = pty.answer("ready? [y: ok, n: skip] ", "y").answer("serial: ", "4711");
        let shown = pty.answer("age-plugin-mock: PIN: ", pin).exits(code);
        assert!(shown.contains("4711") && !shown.contains(pin));
        assert_eq!(sandbox.read("out") == pattern(100), code == 0);
    }
    let mood =
        r#"send request-secret PIN; test $reply = fail && send "error internal" "no PIN"; exit"#;
    sandbox.sh(&in_mood(mood, "verify -k id f.aegis")).exits(2).says("no terminal");
}

#[test]
fn ctrl_c_ends_a_plugin_that_hangs_and_so_does_our_end_one_that_lingers() {
    let sandbox = with_mock();
    let mood = "trap \"\" INT; echo $$ > pid; sleep 1000";
    let mut pty = Pty::sh(&sandbox, &in_mood(mood, "decrypt -k id -o out f.aegis"))
        .expect("waiting for age-plugin-mock");
    pty.press("\x03");
    pty.exits(130);
    wait_for_death(&sandbox);
    assert!(!sandbox.has("out"));

    sandbox.sh(&in_mood("echo $$ > pid; trap \"sleep 1000\" EXIT", "verify -k id f.aegis")).ok();
    wait_for_death(&sandbox);
}

#[test]
fn a_history_opens_one_snapshot_with_a_plugin_and_none_in_a_dry_run() {
    let sandbox = with_mock();
    sandbox.write("t/notes", "first");
    let count_runs = |arguments: &str| {
        sandbox.write("log", "");
        sandbox.sh(&in_mood("", arguments)).ok();
        runs(&sandbox).lines().count()
    };
    for night in ["second", "third", "fourth"] {
        count_runs("backup -k id t --to h");
        sandbox.write("t/notes", night);
    }
    assert_eq!(count_runs("backup -k id t --to h -n"), 0);
    // One run reads the parent, and one wraps the new files' keys.
    assert_eq!(count_runs("backup -k id t --to h"), 2);
    assert_eq!(count_runs("list -k id h"), 1);
    sandbox.sh(&in_mood("", "restore -k id h -c t/notes")).ok().prints("fourth");
    assert_eq!(sandbox.sh("ls h/*.tar.zst.aegis | wc -l").ok().stdout(), "4\n");
}
