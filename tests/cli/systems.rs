//! The habits of other systems, imitated by tests/cli/mock-fs.py and by injected faults.

use std::process::Command;

use rustix::fs::{XattrFlags, setxattr};

use crate::sandbox::{Sandbox, pattern};
use crate::strace::{injecting, with_strace};

/// A sandbox that shows its directory `lower` at `m`, with one habit of another file system.
struct Mock(Sandbox);

impl Mock {
    fn mount(habit: &str) -> Option<Self> {
        let sandbox = Sandbox::new();
        let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mock-fs.py");
        let script =
            format!("type fusermount; mkdir lower m; /usr/bin/python3 {server:?} {habit} lower m");
        sandbox.can(&script).then(|| Self(sandbox))
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        Command::new("fusermount").arg("-uz").arg(self.0.path("m")).status().unwrap();
    }
}

const REKEY_WHILE_OPEN: &str =
    "exec 3< m/f.aegis; aegis-enc rekey -k k --new-key other m/f.aegis 3<&-";

#[test]
fn a_file_takes_the_name_that_a_failed_rename_has_freed() {
    let Some(Mock(sandbox)) = &Mock::mount("cifs") else { return };
    sandbox.sh("echo only | aegis-enc encrypt -k k -o m/f.aegis").ok();
    sandbox.sh(REKEY_WHILE_OPEN).ok();
    sandbox.run("decrypt -k other -c lower/f.aegis").ok().prints("only\n");
    assert_eq!(sandbox.tree("lower").len(), 1);
}

#[test]
fn the_only_copy_is_kept_and_named_if_it_cannot_be_renamed_at_all() {
    let Some(Mock(sandbox)) = &Mock::mount("stuck") else { return };
    sandbox.sh("echo only | aegis-enc encrypt -k k -o lower/f.aegis").ok();
    let run = sandbox.sh(REKEY_WHILE_OPEN).exits(1);
    let (kept, _) = sandbox.tree("lower").pop_first().unwrap();
    run.says(&format!(
        "the old file is gone, and the new one is kept beside it as {}",
        kept.display()
    ));
    sandbox.run(&format!("decrypt -k other -c lower/{}", kept.display())).ok().prints("only\n");
}

#[test]
fn a_file_is_closed_before_it_is_replaced() {
    let Some(sandbox) = with_strace(100_000) else { return };
    for command in ["rekey -k k --same-secrets", "edit -k k", "repair"] {
        sandbox.run("encrypt -k k -f --parity 5 f").ok();
        sandbox.flip_byte("f.aegis", 9000);
        let trace = "strace -f -y -e quiet=all -o calls -e trace=openat,close,/^rename";
        sandbox.sh(&format!("EDITOR='echo more >>' {trace} aegis-enc {command} f.aegis")).ok();
        let calls = String::from_utf8(sandbox.read("calls")).unwrap();
        let (_, after_rename) = calls.rsplit_once("rename").unwrap();
        assert!(!after_rename.contains("f.aegis>(deleted)"), "{command}: {after_rename}");
        assert!(!after_rename.contains("f.aegis (deleted)"), "{command}: {after_rename}");
    }
}

#[test]
fn no_file_is_left_out_for_having_the_number_of_an_output() {
    let Some(Mock(sandbox)) = &Mock::mount("same-id") else { return };
    sandbox.write("m/t/sub/f", "only\n");
    sandbox.sh("cp k m/k; mkdir m/h m/mirror").ok();
    for (write, restore) in [
        ("pack -f m/t -o m/a", "unpack lower/a -C out"),
        ("backup m/t --to m/h", "restore lower/h -C out"),
        ("encrypt -f --recursive m/t -C m/mirror", "decrypt --recursive lower/mirror/t -C out/m"),
    ] {
        // The second run finds the first one's output.
        for _ in 0..2 {
            sandbox.run(&format!("{write} --strict -k m/k")).ok();
        }
        sandbox.sh(&format!("rm -rf out; aegis-enc {restore} -k k")).ok();
        assert_eq!(sandbox.read("out/m/t/sub/f"), b"only\n", "{write}");
    }
    sandbox.write("m/t/new", "new\n");
    sandbox.run("verify -k k m/a --against m/t").exits(9).prints("missing m/t/new\n");
    sandbox.refuses("encrypt -k k -f m/t/new -o m/t/new", 1, "is an input too");
}

#[test]
fn a_history_that_a_bind_mount_shows_inside_its_source_is_left_out() {
    let Some(sandbox) = Sandbox::on("ext4", 16) else { return };
    sandbox.write("t/f", "text");
    let backup = "aegis-enc backup -k k t --to view";
    let script = format!(
        "mkdir t/h view; mount --bind t/h view; trap 'umount view' EXIT; {backup}; {backup}"
    );
    sandbox.sh(&script).ok();
    sandbox.run("list -k k t/h").ok().prints("t/\nt/f\nt/h/\n");
}

#[test]
fn names_that_only_full_case_folding_joins_do_not_replace_each_other() {
    let Some(Mock(sandbox)) = &Mock::mount("fold") else { return };
    sandbox.write("s/Masse", "mass\n");
    sandbox.write("s/Maße", "measures\n");
    sandbox.run("pack -k k s -o a").ok();
    sandbox.run("unpack -f -k k a -C m").exits(1).says("Maße");
    assert_eq!(sandbox.read("lower/s/Masse"), b"mass\n");

    sandbox.run("encrypt -k k s/Masse -C m").ok();
    sandbox.refuses("encrypt -k k -f s/Maße -C m", 1, "treats as the same name");

    // A file system that keeps the two apart takes both.
    sandbox.run("unpack -f -k k a -C apart").ok();
    assert!(sandbox.tree("apart/s") == sandbox.tree("s"));
}

#[test]
fn a_false_hole_does_not_pass_the_comparison_with_the_source() {
    let Some(sandbox) = with_strace(1 << 20) else { return };
    sandbox.sh("mkdir s; mv f s; truncate -s 9M s/f").ok();
    let lying = format!("{} -P {:?}", injecting("lseek:error=ENXIO"), sandbox.path("s/f"));
    sandbox.sh(&format!("{lying} aegis-enc pack -k k s -o a")).ok();
    sandbox
        .sh(&format!("{lying} aegis-enc verify -k k a --against s"))
        .exits(9)
        .prints("differs s/f\n");
}

#[test]
fn rm_keeps_an_input_that_gave_fewer_bytes_than_it_has() {
    let Some(sandbox) = with_strace(1000) else { return };
    let ending_early = format!("{} -P {:?}", injecting("readv:retval=0"), sandbox.path("f"));
    let script = format!("{ending_early} aegis-enc encrypt -k k --rm f");
    sandbox.sh_refuses(&script, 1, "reading it gave 0 bytes, but its size is 1000");
    assert_eq!(sandbox.read("f"), pattern(1000));
}

#[test]
fn an_attribute_that_is_left_out_gets_one_warning_for_all_files() {
    let Some(sandbox) = Sandbox::on("ext4", 16) else { return };
    for file in ["t/a", "t/b", "t/c"] {
        sandbox.write(file, file);
        for name in ["trusted.one", "trusted.two"] {
            setxattr(sandbox.path(file), name, b"value", XattrFlags::empty()).unwrap();
        }
    }
    let warnings = sandbox.run("pack -k k t").ok().says("trusted.one").says("trusted.two").stderr();
    assert_eq!(warnings.lines().count(), 2, "{warnings}");
    let all = sandbox.run("pack -k k -v -f t").ok().stderr();
    assert_eq!(all.matches("left out its attribute").count(), 6, "{all}");
}
