//! Named outputs appear whole or not at all, and never at an input's cost.

use std::os::unix::fs::FileTypeExt;

use crate::sandbox::{CHEAP, CHUNK, Sandbox, pattern};

#[test]
fn an_output_that_is_the_input_or_a_secret_is_refused_even_by_force() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.sh("aegis-enc encrypt -k k f && for it in f f.aegis k pw; do ln $it $it.hard; ln -s $it $it.soft; done").ok();
    for (command, input) in [("encrypt", "f"), ("decrypt", "f.aegis")] {
        let command = format!("{command} -f -k k --passphrase-file pw");
        for (victim, message) in
            [(input, "is an input too"), ("k", "holds a key"), ("pw", "holds a key")]
        {
            for output in
                ["-o @", "-o ./@", "-o @.hard", "-o @.soft", "-c >> @", "-o /dev/fd/3 3<> @"]
            {
                let output = output.replace('@', victim);
                sandbox.refuses(&format!("{command} {output} {input}"), 1, message);
                sandbox.refuses(&format!("{command} {output} < {input}"), 1, message);
            }
        }
    }
    sandbox.sh("cp k key.aegis; cp f key").ok();
    sandbox.refuses("encrypt -f -k key.aegis key", 1, "holds a key");
    sandbox.refuses("encrypt -f -k k f f.aegis", 1, "is an input too");
    sandbox.refuses("encrypt -f -k - -o k f < k", 1, "holds a key");
    sandbox.refuses("encrypt -k k --skip-existing -o f f", 1, "is an input too");
    sandbox.refuses("inspect f.aegis >> f.aegis", 1, "is an input too");
    sandbox.refuses("encrypt --rm -k k k", 1, "holds a key");
}

#[test]
fn a_failed_write_is_reported_and_leaves_nothing() {
    let sandbox = Sandbox::with_plaintext(3);
    sandbox.write("big", pattern(3 << 20));
    sandbox.run("encrypt -k k f big").ok();
    for (command, suffix) in [("encrypt", ""), ("decrypt", ".aegis")] {
        let full = "cannot write: No space left on device";
        sandbox.refuses(
            &format!("{command} -k k -o /dev/full f{suffix}"),
            1,
            &format!("/dev/full: {full}"),
        );
        sandbox.refuses(&format!("{command} -k k < f{suffix} > /dev/full"), 1, full);
        for output in ["-o new", "-f", "-f --rm"] {
            let script = format!("ulimit -f 2500; aegis-enc {command} -k k {output} big{suffix}");
            sandbox.sh_refuses(&script, 1, "cannot write: File too large");
        }
    }
    for command in ["inspect f.aegis", "keygen", "completions bash", "self-test --backend portable"]
    {
        sandbox.refuses(&format!("{command} > /dev/full"), 1, "No space left");
    }
}

#[test]
fn only_force_replaces_and_it_leaves_no_old_tail() {
    let sandbox = Sandbox::with_ciphertext(5);
    sandbox.write("f", pattern(3 * CHUNK));
    sandbox.refuses("decrypt -k k f.aegis", 1, "f: already exists\nhint: --force");
    sandbox.run("decrypt -k k -f f.aegis").ok();
    assert_eq!(sandbox.read("f"), pattern(5));
}

#[test]
fn an_output_that_appears_meanwhile_is_not_replaced() {
    let sandbox = Sandbox::new();
    // More than a pipe holds, so the program is past its checks when `out` appears.
    let script = "(head -c 3M /dev/zero; echo precious > out) | aegis-enc encrypt -k k -o out";
    sandbox.sh(script).exits(1).says("already exists");
    assert_eq!(sandbox.read("out"), b"precious\n");
}

#[test]
fn only_a_path_given_with_o_is_followed() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.run("decrypt -k k -o /dev/null f.aegis").ok();
    assert!(std::fs::metadata("/dev/null").unwrap().file_type().is_char_device());
    let fifo =
        "mkfifo fifo; cat fifo & aegis-enc decrypt -k k -o fifo f.aegis && wait && test -p fifo";
    sandbox.sh(fifo).ok().prints(pattern(100));
    sandbox.sh("ln -s real link && aegis-enc decrypt -k k -o link f.aegis && test -L link").ok();
    assert_eq!(sandbox.read("real"), pattern(100));

    for plant in ["ln -s other f", "ln -s nothing f", "ln -s /dev/null f", "mkfifo f", "mkdir f"] {
        sandbox.sh(&format!("rm -rf f; {plant}")).ok();
        sandbox.refuses("decrypt -k k -f f.aegis", 1, "f: is in the way");
    }
}

#[test]
fn plaintext_and_keys_are_private_and_ciphertext_follows_the_umask() {
    let sandbox = Sandbox::with_plaintext(100);
    let script = "umask 002; aegis-enc keygen -o new && aegis-enc encrypt -k k f && aegis-enc decrypt -f -k k f.aegis";
    sandbox.sh(script).ok();
    assert_eq!(["new", "f.aegis", "f"].map(|name| sandbox.mode(name)), [0o600, 0o664, 0o600]);
}

#[test]
fn paths_and_headers_are_checked_before_any_prompt() {
    // With no terminal, reaching the prompt would exit 2.
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.refuses("encrypt missing", 1, "missing: cannot open: No such file");
    sandbox.refuses("encrypt .", 1, "is a directory\nhint: --recursive");
    sandbox.refuses("encrypt f -o nowhere/out", 1, "cannot create: No such file");
    sandbox.refuses("encrypt f -o .", 1, "is a directory");
    sandbox.refuses("encrypt f --output-dir k/inside", 1, "cannot create");
    sandbox.refuses("encrypt /proc/sys/kernel/ostype", 1, "cannot create");
    sandbox.refuses("encrypt f -o k", 1, "already exists");
    sandbox.refuses("decrypt f -o out", 4, "not an aegis-enc file");
    sandbox.refuses("verify < f", 4, "not an aegis-enc file");
    sandbox.refuses("rekey -k k f", 4, "not an aegis-enc file");
    sandbox.refuses("keygen -p -o k", 1, "already exists");
}

#[test]
fn rm_removes_the_input_only_after_success() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run("encrypt -k k --rm f").ok();
    assert!(!sandbox.has("f"));
    sandbox.refuses("decrypt -k other --rm f.aegis", 3, "wrong");
    sandbox.run("decrypt -k k --rm f.aegis").ok();
    assert!(!sandbox.has("f.aegis") && sandbox.read("f") == pattern(100));
    sandbox.sh("ln -s f link; ln f hard").ok();
    sandbox.refuses("encrypt -k k --rm link", 1, "link or special file");
    sandbox
        .run(&format!("encrypt --passphrase-file pw {CHEAP} --rm f hard"))
        .ok()
        .says("f: warning: removed, but its other hard links");
}

#[test]
fn odd_names_work_and_are_escaped_in_messages() {
    let sandbox = Sandbox::new();
    for (name, shown) in
        [(r"\xff\xfe", r"\xff\xfe"), (r"a\e[31m\nb", r"a\x1b[31m\nb"), ("-x", "-x")]
    {
        let script = format!(
            "name=$'{name}'; echo hi > \"./$name\"; aegis-enc encrypt -v --rm -k k -- \"$name\" &&
            aegis-enc decrypt -k k -- \"$name.aegis\" && cat \"./$name\""
        );
        sandbox
            .sh(&script)
            .ok()
            .prints("hi\n")
            .says(&format!("aegis-enc: {shown}: "))
            .never_says("\x1b");
    }
    let [longest, fitting] = [255, 249].map(|len| "n".repeat(len));
    sandbox.write(&longest, "hi");
    sandbox.write(&fitting, "hi");
    let too_long =
        if cfg!(target_env = "musl") { "Filename too long" } else { "File name too long" };
    sandbox.refuses(&format!("encrypt -k k {longest}"), 1, too_long);
    sandbox.run(&format!("encrypt -k k {fitting}")).ok();
    sandbox.run(&format!("decrypt -k k -f -o {longest} {fitting}.aegis")).ok();
}
