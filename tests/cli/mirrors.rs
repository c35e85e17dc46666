//! `--update`, and the options that go with it.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::sandbox::{CHEAP, CHUNK, FRAME, HEADER, Sandbox, pattern};
use crate::strace::{Paused, has_strace};

pub const UPDATE: &str = "encrypt --recursive --update t --output-dir m";
pub const MIRROR: &str = "encrypt -k k --recursive --update --delete t --output-dir m";
const AGE: &str = "find t -type f -exec touch -d '2020-02-02 02:02:03.123456789' {} +";

fn with_tree() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["t/a", "t/b.log", "t/d/c", "t/d/e/f"] {
        sandbox.write(name, name);
    }
    sandbox.sh(AGE).ok();
    sandbox
}

pub fn with_mirror() -> Sandbox {
    let sandbox = with_tree();
    sandbox.run(MIRROR).ok().says("4 files encrypted");
    sandbox
}

/// The files of the mirror that the run writes or removes.
pub fn changed_by(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let before = sandbox.tree("m");
    sandbox.run(arguments).ok();
    let after = sandbox.tree("m");
    let paths = before.keys().chain(after.keys().filter(|it| !before.contains_key(*it)));
    paths
        .filter(|it| before.get(*it) != after.get(*it))
        .map(|it| it.display().to_string())
        .collect()
}

#[test]
fn preserve_copies_the_time_and_mode_but_no_set_id_bit() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.sh("chmod 6754 f; touch -d @1000000000.123456789 f").ok();
    let shown = |name| sandbox.sh(&format!("stat -c '%a %.9Y' {name}")).stdout();
    sandbox.run("encrypt -k k --preserve f").ok();
    sandbox.run("rekey -k k --new-key other --preserve f.aegis").ok();
    sandbox.run("decrypt -k other --preserve f.aegis -o g").ok();
    assert_eq!([shown("f.aegis"), shown("g")], ["754 1000000000.123456789\n"; 2]);
    sandbox.run("decrypt -k other f.aegis -o h").ok();
    sandbox.run("rekey -k other --new-key k f.aegis").ok();
    assert!(sandbox.mode("h") == 0o600 && !shown("h f.aegis").contains("1000000000"));
    sandbox.refuses("encrypt -k k --preserve -c f", 2, "--preserve");
    sandbox.sh_refuses("cat f | aegis-enc encrypt -k k --preserve -o out", 2, "--preserve");
}

#[test]
fn update_writes_only_what_does_not_match() {
    let (sandbox, none) = (with_mirror(), [""; 0]);
    assert_eq!(changed_by(&sandbox, MIRROR), none);
    for edit in [
        "echo more >> t/a",
        "touch -d '2020-02-02 02:02:03.123456788' t/a",
        "touch -d 2001-01-01 t/a",
        "cp -p m/t/a.aegis x; truncate -s -1 m/t/a.aegis; touch -r x m/t/a.aegis",
        "truncate -s 20 m/t/a.aegis; touch -r t/a m/t/a.aegis",
        ": > m/t/a.aegis; touch -r t/a m/t/a.aegis",
    ] {
        let age_if_recent = AGE.replace("-type f", "-type f -mmin -1");
        sandbox.sh(&format!("{edit}; {age_if_recent}")).ok();
        assert_eq!(changed_by(&sandbox, MIRROR), ["t/a.aegis"], "{edit}");
        assert_eq!(changed_by(&sandbox, MIRROR), none, "{edit}");
    }
    sandbox.sh("chmod 700 t/a").ok();
    assert_eq!(changed_by(&sandbox, MIRROR), none);
    assert_eq!(sandbox.mode("m/t/a.aegis"), 0o700);
    for (option, count) in [("-f", 4), ("-a", 4), ("-a", 0), ("-k other", 4), ("-k other", 0)] {
        assert_eq!(changed_by(&sandbox, &format!("{MIRROR} {option}")).len(), count, "{option}");
    }
    sandbox.run("encrypt -k k --update t/a -o one").ok();
    sandbox.refuses("encrypt -k k --update t/a -o one", 0, "");
}

#[test]
fn a_recent_input_is_written_again() {
    let sandbox = with_mirror();
    let before = sandbox.read("m/t/a.aegis");
    // The second edit falls in the same tick of the clock as the first.
    let edit = |text| format!("echo {text} > t/a; touch -d @$now t/a; aegis-enc {MIRROR}");
    sandbox.sh(&format!("now=$(($(date +%s) + 1)); {}; {}", edit("one"), edit("two"))).ok();
    assert_ne!(sandbox.read("m/t/a.aegis"), before);
    sandbox.run("decrypt -k k -c m/t/a.aegis").ok().prints("two\n");
}

#[test]
fn a_typing_slip_never_splits_a_mirror() {
    let sandbox = with_tree();
    let with = |file| format!("{UPDATE} --delete --passphrase-file {file} {CHEAP}");
    sandbox.write("slip", "open sesam");
    sandbox.run(&with("pw")).ok();
    for change in ["echo new > t/new", "echo edit >> t/a", "mv t/* .; echo only > t/only"] {
        sandbox.sh(change).ok();
        sandbox.refuses(&with("slip"), 3, "does not open this existing output");
    }
    sandbox.refuses(&format!("{} --exclude '*' --exclude '!only'", with("slip")), 3, "open");
    sandbox.refuses(&format!("{UPDATE} -k k"), 3, "--force");
    sandbox.run(&format!("{} -f", with("slip"))).ok();
    sandbox.run("verify --passphrase-file slip --recursive m").ok();

    let sandbox = with_mirror();
    sandbox.write("t/new", "");
    sandbox.refuses(&format!("{UPDATE} -k other"), 3, "key");
}

#[test]
fn new_files_share_the_mirrors_salt_at_the_same_cost() {
    let sandbox = with_tree();
    let update = format!("{UPDATE} --passphrase-file pw --kdf-memory 32K");
    for (name, passes) in [("one", 1), ("two", 1)] {
        sandbox.sh(&format!("touch -d 2020-01-01 t/{name}")).ok();
        sandbox.run(&format!("{update} --kdf-passes {passes}")).ok();
    }
    let salt = |name| sandbox.read(&format!("m/t/{name}.aegis"))[24..40].to_vec();
    let first_salt = salt("a");
    assert_eq!(salt("two"), first_salt);
    sandbox.run(&format!("{update} --kdf-passes 2")).ok().says("0 skipped");
    assert!(salt("two") == salt("a") && salt("a") != first_salt);
    // A cost that is not given again is no reason to write anything.
    sandbox.refuses(&format!("{UPDATE} --passphrase-file pw"), 0, "0 files encrypted");
    sandbox.run("verify --passphrase-file pw --recursive m").ok();
}

#[test]
fn exclude_takes_gitignore_patterns_in_every_walk() {
    let sandbox = with_mirror();
    for (patterns, count) in [
        ("--exclude '*.log'", 3),
        ("--exclude d/", 2),
        ("--exclude /c", 4),
        ("--exclude /d/c", 3),
        ("--exclude '**/e/**'", 3),
        ("--exclude '?' --exclude '!a'", 2),
    ] {
        let listed = |command: &str| {
            sandbox.run(&format!("{command} --recursive {patterns}")).ok().stdout().lines().count()
        };
        for command in [
            "encrypt -k k -n t",
            "decrypt -k k -n m/t",
            "verify -k k --json m/t",
            "inspect --json m/t",
        ] {
            assert_eq!(listed(command), count, "{command} {patterns}");
        }
    }
    let rekey = "rekey -k k --new-key other --recursive m --exclude d --exclude '*.log.aegis'";
    assert_eq!(changed_by(&sandbox, rekey), ["t/a.aegis"]);
    sandbox.refuses("encrypt -k k --recursive t --exclude 'a\\'", 2, "--exclude");
}

#[test]
fn a_dry_run_lists_and_changes_nothing() {
    let sandbox = with_mirror();
    sandbox.sh("rm t/a; mkdir t/n; echo > t/n/new; chmod 700 t/b.log").ok();
    let mode = sandbox.mode("m/t/b.log.aegis");
    let listed = "write m/t/n/new.aegis\nremove m/t/a.aegis\n";
    assert_eq!(sandbox.refuses(&format!("{MIRROR} -n"), 0, "1 removed").stdout(), listed);
    assert_eq!(sandbox.mode("m/t/b.log.aegis"), mode);
    // A dry run asks for no passphrase.
    sandbox
        .refuses("encrypt -n --rm t/b.log", 0, "")
        .prints("write t/b.log.aegis\nremove t/b.log\n");
    sandbox
        .refuses("decrypt --dry-run m/t/a.aegis --output-dir new", 0, "")
        .prints("write new/a\n");
    sandbox.refuses("encrypt -n t/b.log -o k", 1, "already exists");
}

#[test]
fn sparse_leaves_holes_and_the_same_bytes() {
    let sandbox = Sandbox::new();
    let zeros = vec![0; 8 << 20];
    for parts in [vec![&zeros[..]], vec![&zeros, b"x"], vec![b"x", &zeros, b"y", &zeros[1..]]] {
        sandbox.write("f", parts.concat());
        sandbox
            .sh("aegis-enc encrypt -k k -f f; aegis-enc decrypt -k k -f --sparse f.aegis -o g")
            .ok();
        assert!(sandbox.read("g") == parts.concat());
        assert!(sandbox.path("g").metadata().unwrap().blocks() < 1024);
    }
    sandbox.refuses("decrypt -k k --sparse -c f.aegis", 2, "--sparse");
    for name in ["exfat", "fat"] {
        let Some(disk) = Sandbox::on(name, 300) else { continue };
        let plaintext = [&zeros[..1 << 20], &pattern(5000), &zeros[..1 << 20]].concat();
        disk.write("f", &plaintext);
        disk.sh("aegis-enc encrypt -k k --rm f && aegis-enc decrypt -k k --sparse f.aegis").ok();
        assert!(disk.read("f") == plaintext, "{name}");
    }
}

#[test]
fn verify_prints_a_line_of_json_for_every_file() {
    let sandbox = Sandbox::with_ciphertext(5 * CHUNK + 9);
    sandbox.sh("cp f.aegis bad; aegis-enc encrypt -k other pw").ok();
    sandbox.flip_byte("bad", HEADER + 2 * FRAME);
    let run = sandbox.run("verify -k k --json -j 1 missing f.aegis bad pw.aegis k").exits(4);
    let fields = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        json!([line["file"], line["ok"], line["damaged"]])
    };
    assert_eq!(
        run.stdout().lines().map(fields).collect::<Vec<_>>(),
        [
            json!(["missing", false, []]),
            json!(["f.aegis", true, []]),
            json!(["bad", false, [{"offset": 2 * CHUNK, "length": CHUNK}]]),
            json!(["pw.aegis", false, []]),
            json!(["k", false, []]),
        ]
    );
}

#[test]
fn a_directory_that_became_a_file_restores_despite_what_lies_in_it() {
    let sandbox = with_mirror();
    sandbox.sh("touch m/t/d/e/.DS_Store; rm -r t/d; echo file > t/d").ok();
    sandbox.run(MIRROR).ok().says("2 removed");
    sandbox.run("decrypt -k k --recursive m/t --output-dir back").ok();
    assert!(sandbox.tree("back/t") == sandbox.tree("t") && sandbox.has("m/t/d/e/.DS_Store"));
}

#[test]
fn a_source_that_ignores_case_leaves_no_old_spelling_in_its_mirror() {
    let (Some(disk), home) = (Sandbox::on("exfat", 16), Sandbox::new()) else { return };
    ["t/a", "t/d/b"].iter().for_each(|name| disk.write(name, name));
    let mirror = MIRROR.replace(" t ", &format!(" {:?} ", disk.path("t")));
    home.run(&mirror).ok();
    disk.sh("mv t/a t/x; mv t/x t/A; mv t/d t/x; mv t/x t/D").ok();
    home.run(&mirror).ok().says("2 removed");
    home.sh("find m/t -mindepth 1 | sort").ok().prints("m/t/A.aegis\nm/t/D\nm/t/D/b.aegis\n");
}

#[test]
fn a_large_mirror_is_read_ahead_without_waiting_for_a_fifo() {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("mkdir t; touch t/{{1..300}}; {AGE}; aegis-enc {MIRROR} --no-sync")).ok();
    sandbox.refuses(MIRROR, 0, "300 skipped");
    sandbox.sh("rm m/t/7.aegis; mkfifo m/t/7.aegis; touch -r t/7 m/t/7.aegis").ok();
    sandbox.refuses(MIRROR, 1, "299 skipped");
}

#[test]
fn update_replaces_only_what_is_encrypted() {
    let sandbox = with_mirror();
    sandbox.sh("echo precious > doc; echo precious > m/t/a.aegis").ok();
    sandbox.refuses("encrypt -k k --update t/a -o doc", 1, "is not an encrypted file");
    sandbox.refuses(MIRROR, 1, "m/t/a.aegis: already exists, and is not");
    sandbox.run("encrypt -k k --update -f t/a -o doc").ok();
}

#[test]
fn a_file_and_a_folder_of_one_name_cost_a_restore_only_that_file() {
    for (change, clash) in
        [("rm t/a; mkdir t/a; echo new > t/a/y", "a"), ("rm -r t/d; echo new > t/d", "d")]
    {
        let sandbox = with_mirror();
        sandbox.sh(change).ok();
        sandbox
            .run(&format!("{UPDATE} -k k"))
            .ok()
            .says(&format!("m/t/{clash}.aegis: warning: a restore"));
        let restore = "decrypt -k k --recursive m/t --output-dir";
        sandbox
            .run(&format!("{restore} back"))
            .exits(1)
            .says("needs the same name")
            .says("1 failed");
        assert!(sandbox.has("back/t/b.log") && sandbox.has("back/t/d/e/f"));
        sandbox.run(MIRROR).ok().never_says("warning");
        sandbox.run(&format!("{restore} tidy")).ok();
        assert!(sandbox.tree("tidy/t") == sandbox.tree("t"));
    }
}

#[test]
fn folders_that_a_mirror_merges_get_a_warning() {
    let (Some(disk), home) = (Sandbox::on("exfat", 16), Sandbox::new()) else { return };
    home.sh("mkdir -p t/D t/d/x; echo 1 > t/D/x; echo 2 > t/d/x/y").ok();
    let mirror =
        format!("encrypt -k k --recursive --update --delete t --output-dir {:?}", disk.path("m"));
    home.run(&mirror)
        .ok()
        .says("t/d: warning: this file system takes it for")
        .says("cannot give both");
    home.run(MIRROR).ok().never_says("warning");
}

#[test]
fn what_a_mirror_cannot_hold_is_named() {
    let sandbox = with_mirror();
    sandbox.write("t/d/old.aegis", "only copy");
    sandbox.run(MIRROR).ok().says("warning: skipped t/d/old.aegis");
    for folder in ["t", "t/new"] {
        sandbox
            .sh(&format!("rm -f t/0*; mkdir -p {folder}; touch {folder}/$(printf %0250d 0)"))
            .ok();
        sandbox.run(MIRROR).exits(1).says("hint: most file systems take 255 bytes");
    }
}

#[test]
fn paths_of_any_length_are_mirrored_tidied_and_restored() {
    let sandbox = Sandbox::new();
    let script = format!(
        "set -e; top=$PWD; name=$(printf %0200d 0)
        down() {{ cd $top/$1; for _ in {{1..45}}; do mkdir -p $name; cd $name; done; }}
        run() {{ (cd $top; aegis-enc \"$@\" --strict); }}
        mkdir t; down t; mkdir d; echo old > f; echo gone > d/g; run {MIRROR}
        echo new > f; touch -d 2020-01-01 f; rm -r d; run {MIRROR}; chmod 604 f; run {MIRROR}
        run rekey -k k --new-key other --preserve --recursive m; run verify -k other --recursive m
        run decrypt -k other --preserve --rm --recursive m/t --output-dir back
        down back/t; ls; stat -c %a f; cat f; down m/t; ls"
    );
    sandbox.sh(&script).ok().says("1 removed").prints("f\n604\nnew\n");
}

#[test]
fn a_file_that_is_moved_during_the_walk_is_mirrored_under_its_new_name() {
    for name in ["t/d/new", "t/d/c"] {
        let Some(sandbox) = Some(with_mirror()).filter(has_strace) else { return };
        sandbox.sh(&format!("mkdir t/z; cp -p t/a t/z/late; aegis-enc {MIRROR}")).ok();
        let paused = Paused::at_file(&sandbox, "getdents64", "t/d/e", MIRROR).unwrap();
        sandbox.sh(&format!("mv t/z/late {name}")).ok();
        paused.resume().ok().says("1 removed");
        sandbox.run(&format!("decrypt -k k -c m/{name}.aegis")).ok().prints("t/a");
    }
}

#[test]
fn a_folder_with_fixed_times_that_is_renamed_into_place_is_written_again() {
    let sandbox = Sandbox::new();
    sandbox.write("t/live/f", "v1");
    sandbox.write("t/next/f", "v2");
    sandbox.sh(&format!("touch -d 2020-01-01 t/*/f; aegis-enc {MIRROR}")).ok();
    sandbox.sh(&format!("sleep 0.05; rm -r t/live; mv t/next t/live; aegis-enc {MIRROR}")).ok();
    sandbox.run("decrypt -k k -c m/t/live/f.aegis").ok().prints("v2");
    assert!(changed_by(&sandbox, MIRROR).is_empty());
}
