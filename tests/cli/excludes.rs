//! An exclude is obeyed, however its path is spelled, and leaves out no more than was meant.

use crate::sandbox::Sandbox;

/// The files that `pack` takes from `source`, from below its name. The sandbox is the home directory.
fn packed(sandbox: &Sandbox, source: &str, patterns: &str) -> Vec<String> {
    sandbox.write(
        "patterns",
        patterns.replace("ROOT", sandbox.path("").to_str().unwrap().trim_end_matches('/')),
    );
    let script = format!(
        "HOME=$PWD aegis-enc pack -k k -fo a --exclude-from patterns {source}; aegis-enc list -k k a"
    );
    let names = sandbox.sh(&script).ok().stdout();
    let files = names.lines().filter(|name| !name.ends_with('/'));
    files.map(|name| name.split_once("work/").unwrap().1.into()).collect()
}

#[test]
fn a_pattern_may_start_with_the_home_the_name_or_the_path_of_its_source() {
    let sandbox = Sandbox::new();
    for name in ["keep", "private/secret", "sub/private/keep"] {
        sandbox.write(format!("data/work/{name}"), name);
    }
    sandbox.sh("ln -s data link").ok();
    for source in ["data/work", "$PWD/data/work/", "link/work"] {
        for start in [
            "~/data/work",
            "$HOME/data/work",
            ".",
            "work",
            "./work",
            "ROOT/data/work",
            "ROOT/*/work",
            "**/work",
        ] {
            let kept = packed(&sandbox, source, &format!("{start}/private"));
            assert_eq!(kept, ["keep", "sub/private/keep"], "{start} in {source}");
        }
        for itself in ["work", "work/", "~/data/work/", "ROOT/data/work", "~/data", "~/private"] {
            assert_eq!(packed(&sandbox, source, itself).len(), 3, "{itself} in {source}");
        }
    }
    sandbox.write("data/work/work/private/inner", "");
    let kept = packed(&sandbox, "data/work", "work/private");
    assert_eq!(kept, ["keep", "private/secret", "sub/private/keep"]);
}

#[test]
fn a_mirror_and_its_proof_read_patterns_alike() {
    let sandbox = Sandbox::new();
    for name in ["keep", "gone", "private/secret", "own.aegis"] {
        sandbox.write(format!("work/{name}"), name);
    }
    let excludes = "--exclude $PWD/work/private --exclude '*.aegis'";
    let mirror =
        format!("aegis-enc encrypt -k k --recursive --update --delete work -C m {excludes}");
    sandbox.sh(&format!("{mirror}; rm work/gone; {mirror}; ls m/work")).ok().prints("keep.aegis\n");
    sandbox.run(&format!("verify -k k --recursive m --against work {excludes}")).ok();
}

#[test]
fn accents_match_however_they_are_composed() {
    let spellings = ["R\u{e9}union", "Re\u{301}union"];
    for (stored, typed) in [(spellings[0], spellings[1]), (spellings[1], spellings[0])] {
        let sandbox = Sandbox::new();
        sandbox.write(format!("work/{stored}/secret"), "minutes");
        sandbox.write("work/keep", "");
        assert_eq!(packed(&sandbox, "work", &format!("{typed}/")), ["keep"]);
        sandbox.sh("aegis-enc pack -k k -fo a work; aegis-enc backup -k k work --to h").ok();
        for backup in ["a", "h"] {
            sandbox.run(&format!("unpack -k k -c {backup} work/{typed}")).ok().prints("minutes");
        }
    }
}

#[test]
fn braces_and_brackets_are_read_as_git_reads_them() {
    // Each pattern comes with a name that it matches, and one that it does not.
    for (pattern, left_out, kept) in [
        ("{77-AB}", "{77-AB}", "77-AB"),
        ("a}", "a}", "a"),
        (r"x[\]]", "x]", r"x\]"),
        ("x[b-d-y]", "x-", "xm"),
        ("x[z-a]", "xz", "xm"),
        ("x[!a]y", "xby", "x/y"),
        (r"x[\!^]", "x!", "xa"),
        ("x[[:digit:]_]", "x7", "xd"),
        ("x[]-]", "x]", "xa"),
    ] {
        let sandbox = Sandbox::new();
        for name in [left_out, kept] {
            sandbox.write(format!("work/{name}"), "");
        }
        assert_eq!(packed(&sandbox, "work", pattern), [kept], "{pattern}");
    }
    let sandbox = Sandbox::new();
    sandbox
        .run("pack -k k pw --exclude '*.{a,b}' --exclude 'log['")
        .ok()
        .says("braces")
        .says("never closed");
}

#[test]
fn a_list_is_taken_as_notepad_saves_it() {
    let sandbox = Sandbox::new();
    sandbox.write("work/café", "");
    let text = "\u{feff}# mine\r\ncafé\r\n";
    let wide = |to_bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to_bytes).collect();
    let ansi_comment = [b"# caf\xe9\r\n", "café\r\n".as_bytes()].concat();
    for list in [text.into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes), ansi_comment] {
        sandbox.write("list", list);
        let listed = sandbox.run("pack -k k -n --exclude-from list work").ok().stdout();
        assert!(!listed.contains("caf"), "{listed}");
    }
    sandbox.write("list", b"# mine\r\ncaf\xe9\r\n");
    sandbox.refuses("pack -k k --exclude-from list work", 2, "line 2");
}

#[test]
fn a_pattern_may_lead_through_a_link_or_a_dot() {
    let sandbox = Sandbox::new();
    sandbox.write("work/keep", "");
    sandbox.write("work/private/secret", "");
    sandbox.sh("ln -s work link").ok();
    for pattern in ["~/link/private", "~/link/priv*/", "~/work/./private", "work/private/."] {
        assert_eq!(packed(&sandbox, "work", pattern), ["keep"], "{pattern}");
    }
}

#[test]
fn a_pattern_that_cannot_leave_out_what_it_names_gets_a_warning() {
    let sandbox = Sandbox::new();
    for name in ["work/keep", "work/secret", "work/work/code"] {
        sandbox.write(name, "");
    }
    for command in ["pack -k k -n -c", "encrypt -k k -n --recursive -C m"] {
        let globbed = sandbox.run(&format!("{command} work/* --exclude secret")).ok();
        globbed.says("work/secret: warning: a pattern matches it");
        let ambiguous = sandbox.run(&format!("{command} work --exclude ./work/secret")).ok();
        ambiguous.says("work/secret: warning: it is not left out");
        sandbox.run(&format!("{command} work --exclude /secret")).ok().never_says("warning");
    }
}
