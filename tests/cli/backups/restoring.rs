//! Restoring a snapshot over existing files, as root, and under shorter names.

use std::os::unix::fs::MetadataExt;

use super::{BACKUP, with_clock, with_history, with_tree};
use crate::archives::{AS_A_USER, assert_same, describe, noise};

#[test]
fn force_rewrites_only_the_files_whose_contents_differ() {
    let sandbox = with_tree();
    sandbox.write("t/image", noise(3, 3 << 20));
    sandbox.write("t/same-size", noise(4, 3 << 20));
    sandbox.run(BACKUP).ok();
    let wanted = describe(&sandbox, "t");
    let contents = sandbox.tree("t");
    sandbox.flip_byte("t/same-size", 2 << 20);
    sandbox.sh("ln t/sub/other outside; chmod 600 t/image t/sub/large outside; touch t/image; chmod 700 t/sub; chmod 777 t/empty
        rm t/notes; mkdir t/notes").ok();
    let inodes =
        || ["t/image", "t/sub/large"].map(|path| sandbox.path(path).metadata().unwrap().ino());
    let before = inodes();
    sandbox.run("restore -k k h --force -n").ok();
    sandbox.run("restore -k k h --force").ok().silently();
    assert_same(&wanted, &describe(&sandbox, "t"), "the tree");
    assert!(
        sandbox.tree("t") == contents && inodes() == before && sandbox.mode("outside") == 0o600
    );

    sandbox.sh("rm t/notes; mkdir t/notes; echo mine > t/notes/kept").ok();
    sandbox.run("restore -k k h --force").exits(1);
    assert_eq!(sandbox.read("t/notes/kept"), b"mine\n");
}

#[test]
fn root_restores_owners_but_no_privileges_unless_asked() {
    let sandbox = with_tree();
    if !sandbox.can("chown -R 4321:4321 t; chmod 4755 t/notes; chmod 2755 t/sub") {
        return;
    }
    sandbox.run(BACKUP).ok();
    let restore = |options: &str| {
        let run = sandbox
            .sh(&format!(
                "aegis-enc restore -k k h {options} -C out; stat -c '%u %a' out/t/notes out/t/sub"
            ))
            .ok();
        (run.stdout(), run.stderr().contains("set-id bits or capabilities of 2 of its entries"))
    };
    assert_eq!(restore("--no-same-owner"), ("0 755\n0 755\n".into(), false));
    assert_eq!(restore("--force"), ("4321 755\n4321 755\n".into(), true));
    assert_eq!(restore("--force --same-owner"), ("4321 4755\n4321 2755\n".into(), false));
    // A file that is right already loses nothing, and one that is not gains nothing.
    assert_eq!(restore("--force"), ("4321 4755\n4321 2755\n".into(), false));
    sandbox.sh("chown 0 out/t/notes; chmod 4755 out/t/notes").ok();
    assert_eq!(restore("--force").0, "4321 755\n4321 2755\n");

    if sandbox.can("setcap cap_net_raw+ep t/sub/large") {
        let script = format!(
            "aegis-enc {BACKUP}; touch t/sub/large; aegis-enc restore -k k h -f; getcap t/sub/large"
        );
        assert!(sandbox.sh(&script).ok().silently().stdout().contains("cap_net_raw"));
    }
}

#[test]
fn leading_names_are_stripped_as_in_tar() {
    let sandbox = with_history();
    sandbox
        .sh(&format!("ln t/sub/large t/sub/twin; aegis-enc {BACKUP}; aegis-enc pack -k k t -o a"))
        .ok();
    for backup in ["h", "a"] {
        sandbox
            .run(&format!("restore -k k {backup} --strip-components 1 -C one-{backup}"))
            .ok()
            .silently();
        assert!(sandbox.tree(&format!("one-{backup}")) == sandbox.tree("t"));
        sandbox
            .run(&format!("restore -k k {backup} --strip-components 2 -C two-{backup}"))
            .ok()
            .says("left out 3 files");
        assert!(sandbox.tree(&format!("two-{backup}")) == sandbox.tree("t/sub"));
        sandbox.refuses(
            &format!("restore -k k {backup} --strip-components 3"),
            1,
            "leaves no name",
        );
    }
    sandbox.run("restore -k k h t/sub/large --strip-components 2 -n").ok().prints("write large\n");
}

#[test]
fn force_opens_a_directory_that_its_owner_cannot_enter() {
    let sandbox = with_history();
    if sandbox.can(&format!("{AS_A_USER} true")) {
        let stored_mode = sandbox.mode("t/sub");
        sandbox
            .sh(&format!("chmod 600 t/sub; {AS_A_USER} aegis-enc restore -k k h -f"))
            .ok()
            .silently();
        assert_eq!(sandbox.mode("t/sub"), stored_mode);
    }
}

#[test]
fn a_time_that_the_clock_skipped_takes_the_snapshot_before_it() {
    let sandbox = with_tree();
    if sandbox.can("type faketime") {
        for time in ["06:50", "07:10"] {
            let clock = with_clock(&format!("@2026-03-08 {time}:00"));
            sandbox.sh(&format!("echo {time} > t/notes; {clock} aegis-enc {BACKUP}")).ok();
        }
        let restore =
            "TZ=EST5EDT,M3.2.0,M11.1.0 aegis-enc restore -k k h -c t/notes --at 2026-03-08T02:15";
        sandbox.sh(restore).ok().prints("06:50\n");
    }
}
