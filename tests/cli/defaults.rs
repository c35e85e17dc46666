//! The two variables that name default keys, and keys that are typed from paper.

use crate::pty::Pty;
use crate::sandbox::{CHEAP, Sandbox, pattern};

const KEY: &str = "export AEGIS_ENC_KEY_FILE=me.key";
const BOTH: &str = "export AEGIS_ENC_KEY_FILE=me.key AEGIS_ENC_RECIPIENTS_FILE=me.pub";

fn with_pair() -> Sandbox {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.write("t/a", "a");
    sandbox
        .sh("aegis-enc keygen -q --type x25519 -o me.key; aegis-enc pubkey me.key > me.pub")
        .ok();
    sandbox
}

#[test]
fn every_command_takes_the_defaults() {
    for variables in [KEY, BOTH] {
        let script = format!(
            "set -e; {variables}; aegis-enc encrypt f; aegis-enc decrypt -C out f.aegis; cmp f out/f; aegis-enc verify f.aegis
            aegis-enc pack t; aegis-enc list t.tar.zst.aegis > names; aegis-enc unpack t.tar.zst.aegis -C out
            aegis-enc backup t --to h; aegis-enc backup t --to h; test $(ls h | wc -l) = 2; aegis-enc prune h --keep-last 1
            aegis-enc pubkey | cmp - me.pub; true | aegis-enc pubkey | cmp - me.pub
            EDITOR='truncate -s 5' aegis-enc edit f.aegis; aegis-enc rekey -q --new-key k f.aegis; aegis-enc decrypt -k k -c f.aegis"
        );
        with_pair().sh(&script).ok().silently().prints(pattern(5));
    }
}

#[test]
fn an_option_overrides_them_and_an_empty_one_is_unset() {
    let sandbox = with_pair();
    for (option, slot) in
        [("-k k", "symmetric"), (&format!("--passphrase-file pw {CHEAP}"), "passphrase")]
    {
        let run = sandbox
            .sh(&format!("{BOTH}; aegis-enc encrypt {option} -c f | aegis-enc inspect --json"))
            .ok();
        assert_eq!(
            (run.json()["slots"].as_array().unwrap().len(), &run.json()["slots"][0]["type"]),
            (1, &slot.into())
        );
    }
    sandbox.sh_refuses(
        "AEGIS_ENC_KEY_FILE= AEGIS_ENC_RECIPIENTS_FILE= aegis-enc encrypt f",
        2,
        "terminal",
    );
    sandbox.sh("AEGIS_ENC_KEY_FILE=gone AEGIS_ENC_RECIPIENTS_FILE=me.pub aegis-enc encrypt f").ok();
    sandbox.sh_refuses(
        "AEGIS_ENC_KEY_FILE=gone aegis-enc verify f.aegis",
        1,
        "AEGIS_ENC_KEY_FILE: gone: cannot open",
    );
    let piped = format!("{KEY}; (sleep 0.3; aegis-enc keygen -q --type x25519) | aegis-enc pubkey");
    assert_ne!(sandbox.sh(&piped).ok().output.stdout, sandbox.read("me.pub"));
}

#[test]
fn a_key_in_a_variable_is_named_and_not_shown() {
    let sandbox = with_pair();
    for variable in ["AEGIS_ENC_KEY_FILE", "AEGIS_ENC_RECIPIENTS_FILE"] {
        for file in ["k", "me.key"] {
            let script = format!("{variable}=$(cat {file}) aegis-enc encrypt f");
            sandbox
                .sh_refuses(&script, 1, &format!("{variable}: it holds a key itself"))
                .never_says("4b4b")
                .never_says("SECRET");
        }
    }
}

#[test]
fn a_terminal_is_told_of_the_default_and_asked_for_what_that_cannot_open() {
    let sandbox = with_pair();
    Pty::sh(&sandbox, &format!("{BOTH}; aegis-enc encrypt f"))
        .expect("me.pub, from AEGIS_ENC_RECIPIENTS_FILE")
        .exits(0);
    assert!(
        !Pty::sh(&sandbox, &format!("{KEY}; aegis-enc verify f.aegis"))
            .exits(0)
            .contains("assphrase")
    );
    sandbox.run(&format!("encrypt --passphrase-file pw {CHEAP} -f f")).ok();
    Pty::sh(&sandbox, &format!("{KEY}; aegis-enc verify f.aegis"))
        .answer("Passphrase: ", "open sesame")
        .exits(0);
}

#[test]
fn a_key_from_paper_reads_the_same_and_one_wrong_character_is_located() {
    let sandbox = Sandbox::with_plaintext(100);
    for kind in ["symmetric", "x25519", "pq"] {
        let text = sandbox.sh(&format!("aegis-enc keygen -q --type {kind} | tee key | tail -1; aegis-enc encrypt -k key -f f")).ok().stdout();
        let (prefix, data) = text.trim().split_at(text.trim().len() - 58);
        let groups = |data: &str, len, joint| {
            Vec::from_iter(data.as_bytes().chunks(len).map(|group| str::from_utf8(group).unwrap()))
                .join(joint)
        };
        let alike = data.replace('0', "O").replace('L', "I");
        for typed in [
            groups(data, 4, " "),
            groups(&alike, 5, "-"),
            groups(&alike.to_lowercase(), 20, " \r\n "),
            format!("\n{data}"),
        ] {
            sandbox
                .write("typed", format!("# from the safe\n{prefix}{typed}\n{}\n", "0f".repeat(32)));
            sandbox.run("verify -k typed f.aegis").ok();
        }
        for place in [1, 23, 58] {
            let wrong = if &data[place - 1..place] == "Q" { "B" } else { "Q" };
            let typed = groups(&[&data[..place - 1], wrong, &data[place..]].concat(), 20, "\n");
            sandbox.write("typed", format!("{prefix}{typed}"));
            let message = format!(
                "character {place} after its prefix is wrong, on line {}",
                place.div_ceil(20)
            );
            sandbox.refuses("verify -k typed f.aegis", 1, &message).never_says(&data[30..38]);
        }
        sandbox.write("typed", format!("{prefix}BB{}", &data[2..]));
        sandbox.refuses("verify -k typed f.aegis", 1, "more than one character");
        sandbox.write("typed", format!("{prefix}{}", &data[1..]));
        sandbox.refuses("verify -k typed f.aegis", 1, "it has 57 characters");
    }
}

#[test]
fn a_key_from_paper_is_guarded_as_any_other() {
    let sandbox = with_pair();
    sandbox.sh(r"tail -1 me.key | sed -E 's/1/1\n/' | sed -E '2s/.{5}/& /g' > t/typed").ok();
    sandbox.refuses("encrypt -R me.pub --rm t/typed", 1, "locked inside itself");
    sandbox.run("pack -R me.pub t").ok().says("it opens this archive");
    let last_group =
        String::from_utf8(sandbox.read("t/typed")).unwrap().split(' ').nth(10).unwrap().to_owned();
    for script in [
        "AEGIS_ENC_KEY_FILE=$(cat t/typed) aegis-enc verify f",
        "aegis-enc verify -k \"$(cat t/typed) X\" f",
        "aegis-enc verify -k k \"$(cat t/typed)\"",
    ] {
        sandbox.sh(script).exits(1).never_says(&last_group);
    }
}
