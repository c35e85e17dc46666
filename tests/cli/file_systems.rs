//! File systems other than the one that holds /tmp. Mounting them needs root.

use rustix::process::{Pid, Signal, kill_process};

use crate::attributes::{
    ACCESS_ACL, DEFAULT_ACL, acl, attributes, can_set_attribute, set_attribute,
};
use crate::sandbox::{FILE_SYSTEMS, Sandbox, pattern};
use crate::signals::start_fed;

#[test]
fn files_are_made_replaced_and_removed_on_every_file_system() {
    for (name, _) in FILE_SYSTEMS {
        let Some(sandbox) = Sandbox::on(name, 300) else { continue };
        (0..70).for_each(|number| {
            sandbox.write(format!("t/{}/{number}", number % 3), pattern(number))
        });
        sandbox.write("t/large", pattern(5 << 20));
        let original = sandbox.tree("t");
        // fusefat breaks when it is used by several threads.
        let options = if name == "fat" { "--recursive t -j 1" } else { "--recursive t" };
        for command in
            ["encrypt", "encrypt -f --rm", "rekey --new-key other", "decrypt -k other --rm"]
        {
            sandbox.run(&format!("{command} -k k {options}")).ok().says("71 files");
        }
        assert!(sandbox.tree("t") == original, "{name}");
        sandbox
            .sh("aegis-enc encrypt -k k pw && aegis-enc rekey -k k --new-key other pw.aegis")
            .ok();
        sandbox.refuses("encrypt -k k pw", 1, "already exists");
        sandbox.refuses("decrypt -k k -f pw.aegis", 3, "wrong");
    }
}

#[test]
fn names_that_differ_only_in_case_never_share_an_output() {
    let Some(disk) = Sandbox::on("exfat", 16) else { return };
    let source = Sandbox::new();
    for (round, [one, other]) in [["a", "A"], ["d/x", "D/x"], ["é", "É"]].into_iter().enumerate()
    {
        let (tree, output) = (format!("s{round}"), disk.path("o"));
        source.write(format!("{tree}/{one}"), "one");
        source.write(format!("{tree}/{other}"), "two");
        let encrypt = format!("encrypt -k k --recursive {tree} --output-dir {output:?}");
        source
            .run(&format!("{encrypt} -f --rm"))
            .exits(1)
            .says("1 file encrypted")
            .never_says("--force");
        for option in ["-f --rm", "--skip-existing"] {
            source.refuses(&format!("{encrypt} {option}"), 1, "treats as the same name");
        }
        source.write(format!("{tree}/{other}"), "two");
        source.refuses(&format!("{encrypt} -f --rm"), 1, "the output of two inputs");
    }
}

#[test]
fn another_spelling_does_not_get_at_a_key_or_an_input() {
    for name in ["exfat", "fat"] {
        let Some(sandbox) = Sandbox::on(name, 40) else { continue };
        sandbox.sh("mkdir d; cp k d/my.key; cp pw d/f").ok();
        for (arguments, message) in [
            ("-k d/my.key -o d/MY.KEY d/f", "holds a key"),
            ("-k D/my.key -o d/my.key d/f", "holds a key"),
            ("-k - -o d/MY.KEY d/f < d/my.key", "holds a key"),
            ("-k d/my.key -c d/f >> d/MY.KEY", "holds a key"),
            ("-k d/my.key --rm d/My.Key", "holds a key"),
            ("-k k -o D/F d/f", "is an input too"),
        ] {
            sandbox.refuses(&format!("encrypt -f {arguments}"), 1, message);
        }
        sandbox.run("encrypt -k D/MY.KEY --rm --recursive d").ok().says("1 skipped");
        // This is the same input, so its output may be replaced.
        sandbox.sh("cp pw d/f; aegis-enc encrypt -k k -f d/F").ok();
    }
}

#[test]
fn no_signal_that_can_be_caught_leaves_a_temporary_file() {
    let Some(sandbox) = Sandbox::on("bindfs", 16) else { return };
    sandbox.write("f", pattern(2 << 20));
    sandbox.run("encrypt -k k --rm f").ok();
    let (before, most) = (sandbox.tree(""), &sandbox.read("f.aegis")[..3 << 19]);
    let names = "HUP INT QUIT ILL TRAP ABRT BUS FPE USR1 SEGV USR2 ALRM TERM STKFLT XCPU VTALRM \
        PROF IO PWR SYS RTMAX";
    // musl keeps the shell's RTMIN for itself, and lets no program catch it.
    for signal in names.split(' ').chain([libc::SIGRTMIN().to_string().as_str()]) {
        let script = "exec aegis-enc decrypt -k k -o out";
        let mut child = start_fed(&sandbox, script, most);
        let _still_open = child.stdin.take();
        assert_eq!(sandbox.tree("").len(), before.len() + 1);
        sandbox.sh(&format!("kill -{signal} {}", child.id())).ok();
        assert_eq!(child.wait().unwrap().code(), None);
        assert!(sandbox.tree("") == before, "{signal}");
    }
}

#[test]
fn a_later_run_names_what_sigkill_has_left() {
    let Some(sandbox) = Sandbox::on("bindfs", 16) else { return };
    sandbox.sh("mkdir d; cp pw d").ok();
    let mut child = start_fed(&sandbox, "exec aegis-enc encrypt -k k -o d/out", &pattern(2 << 20));
    let _still_open = child.stdin.take();
    // While its writer lives, it is no leftover, and no input either.
    sandbox.run("encrypt -k k --recursive d").ok().says("1 file encrypted").never_says("warning");
    kill_process(Pid::from_child(&child), Signal::KILL).unwrap();
    child.wait().unwrap();
    for arguments in ["encrypt -o d/out pw", "verify --recursive d", "encrypt -f --recursive d"] {
        let said = sandbox.run(&format!("{arguments} -q -k k")).ok().says("d/.aegis-tmp-").stderr();
        assert_eq!(said.matches("an interrupted run left this").count(), 1);
    }
}

#[test]
fn btrfs_still_compresses_plaintext() {
    let Some(sandbox) = Sandbox::on("btrfs", 300) else { return };
    let script = "head -c 40M /dev/zero | tr '\\0' x | aegis-enc encrypt -k k -o f.aegis
        used() { sync -f .; df -k --output=used . | tail -n1; }
        before=$(used); aegis-enc decrypt -k k f.aegis && echo $(($(used) - before))";
    let kib: i64 = sandbox.sh(script).ok().stdout().trim().parse().unwrap();
    assert!(kib < 10 << 10, "{kib} KiB");
}

#[test]
fn a_pipe_holds_no_more_of_the_disk_than_it_has_written() {
    let Some(sandbox) = Sandbox::on("ext4", 100) else { return };
    let used = || -> u64 {
        sandbox.sh("df -m --output=used . | tail -n1").stdout().trim().parse().unwrap()
    };
    let before = used();
    let child = start_fed(&sandbox, "exec aegis-enc encrypt -k k -o out", &pattern(34 << 20));
    assert!(used() - before <= 36);
    assert!(child.wait_with_output().unwrap().status.success());
}

#[test]
fn rekey_keeps_access_lists_and_attributes_and_inherits_none() {
    let sandbox = Sandbox::new();
    sandbox.sh("aegis-enc encrypt -k k pw other; chmod 640 other.aegis").ok();
    let file = sandbox.path("pw.aegis");
    if can_set_attribute(&file, ACCESS_ACL, &acl("u::rw,u:1234:rw,g::-,m::rw,o::-"))
        && can_set_attribute(&file, "user.note", b"kept")
    {
        set_attribute(&sandbox.path(""), DEFAULT_ACL, &acl("u::rwx,u:4321:rw,g::-,m::rw,o::-"));
        let show = || {
            ["pw.aegis", "other.aegis"]
                .map(|name| (sandbox.mode(name), attributes(&sandbox.path(name))))
        };
        let before = show();
        sandbox.run("rekey -k k --new-key other pw.aegis other.aegis").ok().never_says("warning");
        assert_eq!(show(), before);
    }
}

/// Starts a script's `$as_nobody`, with a copy of the program that any user may run.
const NOBODY: &str = "cp $(type -p aegis-enc) .; chmod -R a+rwX .
    as_nobody='setpriv --reuid 65534 --regid 65534 --clear-groups ./aegis-enc'";

#[test]
fn a_group_that_cannot_be_kept_gains_nothing() {
    let Some(sandbox) = Sandbox::on("tmpfs", 400) else { return };
    let script = format!(
        "aegis-enc encrypt -k k pw; {NOBODY}; chown 65534:0 pw.aegis; chmod 660 pw.aegis
        $as_nobody rekey -k k --new-key other pw.aegis"
    );
    sandbox.sh(&script).ok().says("warning: its group could not be kept");
    assert_eq!(sandbox.mode("pw.aegis"), 0o600);
}

#[test]
fn replacing_needs_no_absolute_path() {
    let Some(sandbox) = Sandbox::on("tmpfs", 400) else { return };
    let replace = "$as_nobody encrypt -k k pw && $as_nobody encrypt -k k -f --rm pw &&
        $as_nobody rekey -k k --new-key other pw.aegis";
    let unsearchable = "mkdir -p closed/open; chmod 700 closed; cd closed/open";
    let too_deep = "name=$(printf %0200d 0); for _ in {1..25}; do mkdir $name; cd $name; done";
    for enter in [unsearchable, too_deep] {
        sandbox
            .sh(&format!("top=$PWD; {enter}; cp $top/{{k,other,pw}} .; {NOBODY}; {replace}"))
            .ok();
    }
}
