//! A restore exposes nothing, and copes with a tight or slow disk.

use crate::sandbox::{Sandbox, pattern};
use crate::strace::has_strace;

#[test]
fn a_private_directory_narrows_the_one_that_it_is_restored_over() {
    let sandbox = Sandbox::new();
    let make = "mkdir -p t/private t/group t/open; cp pw t/private; chmod 700 t/private; chmod 750 t/group
        chmod 755 t/open; aegis-enc pack -k k t -o a; mkdir -p out/t; mkdir -m 775 out/t/{private,group,open}";
    sandbox.sh(make).ok();
    sandbox.run("unpack -k k --strict a -C out").ok();
    let modes = ["private", "group", "open"].map(|name| sandbox.mode(&format!("out/t/{name}")));
    assert_eq!(modes, [0o700, 0o770, 0o775]);

    sandbox
        .sh("mkdir -m 1777 shared; cd t/private; aegis-enc pack -k ../../k . -fo ../../dot")
        .ok();
    sandbox.run("unpack -k k dot -C shared").ok().says("others can enter it here");
    assert_eq!(sandbox.mode("shared"), 0o1777);
}

#[test]
fn the_umask_takes_write_permission_for_others_from_an_archive() {
    let sandbox = Sandbox::new();
    let make = "mkdir t; cp pw t; chmod 777 . t t/pw; chmod 644 k; umask 022
        aegis-enc pack -k k t -o a; aegis-enc backup -k k t --to h; cp $(type -p aegis-enc) program";
    sandbox.sh(make).ok();
    let is_root = rustix::process::geteuid().is_root();
    let as_user = if is_root { "setpriv --reuid 65534 --regid 65534 --clear-groups" } else { "" };
    for (arguments, mode) in [("a", 0o775), ("a --preserve", 0o777), ("h", 0o777)] {
        let script =
            format!("rm -rf out; umask 022; {as_user} ./program unpack -k k {arguments} -C out");
        sandbox.sh(&script).ok();
        assert_eq!([sandbox.mode("out/t"), sandbox.mode("out/t/pw")], [mode; 2], "{arguments}");
    }
}

#[test]
fn force_finishes_on_a_nearly_full_disk() {
    let Some(sandbox) = Sandbox::on("ext4", 48) else { return };
    for number in 0..300 {
        sandbox.write(format!("t/{number}"), pattern(100_000 + number));
    }
    let original = sandbox.tree("t");
    sandbox
        .sh("aegis-enc pack -k k t -o a; truncate -s 99000 t/*; aegis-enc unpack -k k -f a")
        .ok();
    assert!(sandbox.tree("t") == original);
}

#[test]
fn hard_links_share_their_syncs() {
    let Some(sandbox) = Sandbox::on("ext4", 64).filter(has_strace) else { return };
    let make = "mkdir -p t/a; for n in $(seq 200); do echo $n > t/a/$n; ln t/a/$n t/a/$n.twin; done
        cp -al t/a t/b; aegis-enc pack -k k t -o a; aegis-enc backup -k k t --to h";
    sandbox.sh(make).ok();
    for command in ["unpack a -C one", "restore h -C two", "encrypt --recursive --update t -C m"] {
        sandbox.sh(&format!("strace -fo calls -e trace=/sync aegis-enc {command} -k k")).ok();
        let calls = String::from_utf8(sandbox.read("calls")).unwrap();
        assert!(calls.matches('(').count() < 60, "{command}: {calls}");
    }
    sandbox.sh("diff -r t one/t; diff -r t two/t; find one two -type f ! -links 4").ok().prints("");
}

#[test]
fn small_files_are_synced_side_by_side_where_groups_cannot_be() {
    let Some(sandbox) = Sandbox::on("overlay", 64).filter(has_strace) else { return };
    let unpack =
        "strace -fo calls -e trace=fsync -e inject=fsync:delay_enter=5000 aegis-enc unpack";
    sandbox
        .sh(&format!(
            "mkdir t; touch t/{{1..100}}; aegis-enc pack -k k t -o a; {unpack} -k k a -C out"
        ))
        .ok();
    // strace splits the line of a call during which another thread makes one.
    let calls = String::from_utf8(sandbox.read("calls")).unwrap();
    assert!(calls.matches("unfinished").count() > 50, "{calls}");
}

#[test]
fn a_directory_of_another_group_does_not_get_the_rights_of_the_archives() {
    let sandbox = Sandbox::new();
    if sandbox.can("test $UID = 0") {
        sandbox.sh("mkdir -m 750 t; cp pw t; chgrp 1 t; aegis-enc pack -k k t -o a; mkdir -p out/t; chgrp 2 out/t").ok();
        sandbox.run("unpack -k k --same-owner a -C out").ok();
        assert_eq!(sandbox.mode("out/t"), 0o700);
    }
}
