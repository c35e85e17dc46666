//! `unpack` over what is there already, on file systems that lack something, and of odd tars.

use super::hostile::{FILE, with_entries};
use super::{AS_A_USER, assert_same, describe, noise, with_archive};
use crate::attributes::{attributes, can_set_attribute};
use crate::sandbox::Sandbox;
use crate::strace::{has_strace, injecting};

#[test]
fn skip_existing_keeps_what_is_there_and_says_if_that_differs() {
    let sandbox = with_archive();
    sandbox.sh("aegis-enc unpack -k k a -C out; rm out/t/sub/twin out/t/link").ok();
    sandbox
        .run("unpack -n --skip-existing -k k a -C out")
        .ok()
        .prints("write out/t/link\nwrite out/t/sub/twin\n");
    sandbox.run("unpack --skip-existing -k k a -C out").ok().silently();
    assert_same(&describe(&sandbox, "t"), &describe(&sandbox, "out/t"), "resumed");

    sandbox.sh("rm out/t/notes.txt out/t/sub/twin; echo mine > out/t/notes.txt").ok();
    let run = sandbox.run("unpack --skip-existing -k k a -C out").exits(1);
    run.says("notes.txt: warning: skipped, though").says("unpack this path alone");
    sandbox.run("unpack --skip-existing -k k a -C out t/sub/twin").ok();
    assert_eq!(sandbox.read("out/t/sub/twin"), b"notes\n");
    assert_eq!(sandbox.read("out/t/notes.txt"), b"mine\n");
    sandbox.refuses("unpack --skip-existing --force -k k a", 2, "--force");
}

#[test]
fn the_parents_of_one_file_get_their_details() {
    let sandbox = with_archive();
    if !sandbox.can("chown 12:34 t t/sub")
        || !can_set_attribute(&sandbox.path("t/sub"), "user.note", b"kept")
    {
        return;
    }
    let contents_first =
        "find t -depth | tar --xattrs --no-recursion -T - -c | aegis-enc encrypt -k k -o late";
    sandbox.sh(&format!("chmod 2751 t/sub; aegis-enc pack -k k -f -o a t; {contents_first}")).ok();
    let show = |top: &str| {
        let details = sandbox.sh(&format!("cd {top}; stat -c '%a %u:%g %y' t t/sub")).ok().stdout();
        (details, attributes(&sandbox.path(top).join("t/sub")))
    };
    for (top, input) in [("file", "a"), ("pipe", "- < <(cat a)"), ("contents-first", "late")] {
        sandbox
            .run(&format!("unpack -k k --same-owner -C {top} {input} t/sub/run"))
            .ok()
            .silently();
        assert_eq!(show(top), show("."), "{top}");
        assert_eq!((sandbox.tree(top).len(), sandbox.mode(top)), (3, 0o700));
    }
    sandbox.run("unpack -k k -C none a t/sub/absent").exits(1);
    assert!(sandbox.tree("none").is_empty());
}

#[test]
fn damage_to_a_parent_does_not_cost_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("t/a", noise(1, 5 << 20));
    sandbox.write("t/z", "last");
    sandbox.run("pack -k k -o a t").ok();
    sandbox.flip_byte("a", 1000);
    sandbox.run("unpack -k k -C out a t/z").ok().says("warning: it is damaged where the folder t");
    assert_eq!(sandbox.read("out/t/z"), b"last");
}

#[test]
fn what_a_killed_run_leaves_is_named_or_removed() {
    let Some(sandbox) = Some(with_archive()).filter(has_strace) else { return };
    let kill = injecting("/^rename:signal=KILL");
    sandbox
        .sh(&format!(
            "aegis-enc unpack -k k a -C out; {kill} aegis-enc unpack -f -k k a -C out; exit $?"
        ))
        .exits(137);
    sandbox.run("unpack -k k a -C out").exits(1).says("an interrupted run left this");
    sandbox.write("out/t/.aegis-tmp-of-mine", "");
    let rerun = sandbox.run("unpack -f -k k a -C out").ok();
    rerun.says("removed what an interrupted run").says("of-mine: warning");
    sandbox.sh("rm out/t/.aegis-tmp-of-mine").ok();
    assert!(sandbox.tree("out/t") == sandbox.tree("t"));
}

#[test]
fn a_rerun_enters_the_directories_that_it_has_closed_and_no_others() {
    let sandbox = with_archive();
    // Only root can pack a directory of mode 0.
    if !sandbox.can(&format!("test $UID = 0; {AS_A_USER} true")) {
        return;
    }
    let unpack = format!("{AS_A_USER} aegis-enc unpack -k k a -C out");
    sandbox
        .sh(&format!(
            "chmod 0 t/sub; chmod 555 t; (cd t; aegis-enc pack -k ../k -f -o ../a .); {unpack}"
        ))
        .ok();
    for option in ["--force", "--skip-existing"] {
        sandbox.sh(&format!("rm out/sub/run; {unpack} {option}")).ok().silently();
        assert_same(&describe(&sandbox, "t"), &describe(&sandbox, "out"), option);
    }
    sandbox.sh(&format!("chmod 500 out/sub; {unpack} -f")).exits(1).says("Permission denied");
    assert_eq!(sandbox.mode("out/sub"), 0o500);
}

#[test]
fn no_spelling_replaces_another_where_case_is_ignored() {
    let (source, Some(disk)) = (Sandbox::new(), Sandbox::on("exfat", 16)) else { return };
    source.sh("mkdir -p c/D c/d; echo 1 > c/D/x; echo 2 > c/d/x; echo 3 > c/d/y; aegis-enc pack -k k -o a c").ok();
    for (index, prepare) in
        ["true", "mkdir -p c/d; echo 1 > c/d/X", "mkdir -p c/D"].iter().enumerate()
    {
        for option in ["--force", "--skip-existing"] {
            let top = format!("{index}{option}");
            disk.sh(&format!("mkdir {top}; cd {top}; {prepare}")).ok();
            for _ in 0..2 {
                let run =
                    disk.run(&format!("unpack -k k {option} -C {top} {:?}", source.path("a")));
                run.exits(1)
                    .says("c/d/x: already exists")
                    .says("c/d: warning: this file system takes it");
                assert_eq!(
                    [disk.read(&format!("{top}/c/D/x")), disk.read(&format!("{top}/c/d/y"))],
                    [b"1\n", b"3\n"]
                );
            }
        }
    }
    // Where case matters, both spellings are there to be replaced.
    source.run("unpack -k k -f a").ok().silently();
}

#[test]
fn one_of_two_hard_linked_snapshots_comes_back_whole() {
    let sandbox = Sandbox::new();
    // The names of the two snapshots come to over 8 MiB.
    let script = "set -e; name=$(printf %0200d 0); deep=$name/$name/$name; mkdir -p s/0/$deep
        (cd s/0/$deep; seq -f $name%g 5500 | xargs touch); cp -al s/0 s/1; aegis-enc pack -k k -o a s
        aegis-enc unpack -k k --no-sync a -C out s/1; find out -type f | wc -l";
    sandbox.sh(script).ok().silently().prints("5500\n");
}

#[test]
fn a_link_to_a_folder_is_not_replaced_by_a_folder() {
    let sandbox = with_archive();
    sandbox.sh("mkdir -p out/t disk; ln -s ../../disk out/t/sub; ln -s nowhere out/t/empty").ok();
    sandbox
        .run("unpack -k k -f a -C out")
        .exits(1)
        .says("out/t/sub: is a symbolic link to a folder");
    assert!(sandbox.path("out/t/sub").is_symlink() && sandbox.path("out/t/empty").is_dir());
    assert!(sandbox.tree("disk").is_empty());
}

#[test]
fn a_file_is_kept_whatever_of_its_details_cannot_be_set() {
    let Some(sandbox) = Some(with_archive()).filter(has_strace) else { return };
    let prepare = "truncate -s 1M t/holes; echo x >> t/holes; truncate -s 2M t/holes
        chown 12:34 t/sub/run && chmod 6770 t/sub/run && aegis-enc pack -k k -f -o a t";
    if !sandbox.can(prepare) {
        return;
    }
    for (fault, message) in [
        ("utimensat:error=EPERM", "cannot set its time"),
        ("fchmod:error=EPERM", "cannot set its mode"),
        ("lseek:error=ESPIPE", "makes no holes"),
        ("writev:error=ESPIPE:when=1", "makes no holes"),
        ("fchown,fchownat:error=EPERM", "cannot set its owner"),
    ] {
        // strace counts each thread's calls apart, and only a write after a hole can be refused.
        let threads = if fault.contains("when=") { 1 } else { 2 };
        let unpack = format!(
            "rm -rf out; cat a | {} aegis-enc unpack -k k -j {threads} --same-owner - -C out",
            injecting(fault)
        );
        sandbox.sh(&unpack).ok().says(message);
        assert!(sandbox.tree("out/t") == sandbox.tree("t"), "{fault}");
    }
    // The file is root's now, so neither its set-id bits nor its group's rights may stay.
    assert_eq!(sandbox.mode("out/t/sub/run"), 0o700);
    let preserve =
        format!("{} aegis-enc encrypt -k k --preserve pw", injecting("utimensat:error=EPERM"));
    sandbox
        .sh(&format!("{preserve} && aegis-enc verify -k k pw.aegis"))
        .ok()
        .says("warning: pw.aegis: cannot set");
}

#[test]
fn every_output_gets_its_name_where_no_link_may_be_made() {
    let Some(sandbox) = Some(with_archive()).filter(has_strace) else { return };
    sandbox.sh("rm t/sub/twin; echo x > t/holes; truncate -s 1G t/holes; aegis-enc pack -k k -f -o a t").ok();
    let run = |arguments: &str| {
        sandbox.sh(&format!("{} aegis-enc {arguments}", injecting("linkat:error=EACCES"))).ok()
    };
    for option in ["", "--force"] {
        run(&format!("unpack -k k a -C out {option}")).silently();
        sandbox.sh("test $(du -k out/t/holes | cut -f1) -lt 1000").ok();
        assert_same(&describe(&sandbox, "t"), &describe(&sandbox, "out/t"), option);
    }
    for arguments in [
        "keygen -o new",
        "encrypt -k k --rm pw",
        "rekey -k k --new-key new pw.aegis",
        "decrypt -k new pw.aegis",
    ] {
        run(arguments);
    }
    assert_eq!((sandbox.read("pw"), sandbox.mode("pw")), (b"open sesame\n".into(), 0o600));
    sandbox.sh("find . -name '*aegis-tmp*'").ok().prints("");
}

#[test]
fn salvage_reports_what_follows_the_encrypted_file() {
    let sandbox = with_archive();
    let parity = "aegis-enc pack -k k --parity 5 -c t; echo more";
    let armor = "tar c t | aegis-enc encrypt -k k -a; aegis-enc encrypt -k k -a -c pw";
    for writer in [parity, armor] {
        sandbox.sh(&format!("({writer}) | cat > bad")).ok();
        for input in ["bad", "- < <(cat bad)"] {
            sandbox.run(&format!("unpack -k k -f -C out {input}")).exits(4);
            sandbox
                .sh(&format!("rm -r out; aegis-enc unpack -k k --salvage -C out {input}"))
                .exits(6);
            assert!(sandbox.tree("out/t") == sandbox.tree("t"));
        }
    }
}

#[test]
fn zeros_are_no_archive_and_odd_tars_are_read_as_gnu_tar_reads_them() {
    let sandbox = with_entries(&[(FILE, "é", "one"), (FILE, "second", "two")]);
    let tar = sandbox.read("tar");
    let unpack = |bytes: &[u8]| {
        sandbox.write("odd", bytes);
        sandbox.sh("aegis-enc encrypt -k k -c odd | aegis-enc unpack -k k -c -")
    };
    let names =
        || sandbox.sh("aegis-enc encrypt -k k -c odd | aegis-enc list -k k -").ok().stdout();
    unpack(&[&[0; 1024][..], b"a superblock"].concat()).exits(4).says("other than a tar");
    unpack(&[0; 10240]).ok().says("warning: it holds only zeros");

    // Each entry is a pax header, its records, a header and a block of data.
    unpack(&tar[..8 * 512]).ok().says("warning: its tar has no end mark").prints("onetwo");
    for cut in [2 * 512, 3 * 512, 4 * 512 + 100] {
        unpack(&tar[..cut]).exits(4).says("cut short");
    }
    let mut second = tar::Builder::new(Vec::new());
    second.append_pax_extensions([("uid", &b"1"[..])]).unwrap();
    unpack(&[&tar[..2 * 512], second.get_ref(), &tar[2 * 512..]].concat()).ok();
    assert_eq!(names(), "x\nsecond\n");

    let mut signed = tar[2 * 512..].to_vec();
    signed[..2].copy_from_slice("é".as_bytes());
    signed[148..156].fill(b' ');
    let sum: i32 = signed[..512].iter().map(|byte| i32::from(byte.cast_signed())).sum();
    signed[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    unpack(&signed).ok().silently();
    assert_eq!(names(), "é\nsecond\n");
}
