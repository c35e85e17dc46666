//! `--delete`, which removes the outputs whose input is gone.

use crate::mirrors::{MIRROR, UPDATE, changed_by, with_mirror};
use crate::strace::{Paused, has_strace};

#[test]
fn delete_removes_only_its_own_orphans() {
    let sandbox = with_mirror();
    let foreign = "mkdir m/u m/t/empty m/t/dir.aegis; cp k m/u/x.aegis; cp k m/top.aegis; \
        cp k m/t/d/notes; ln -s ../u m/t/link; ln -s ../top.aegis m/t/link.aegis";
    sandbox.sh(&format!("{foreign}; rm -r t/b.log t/d")).ok();
    let changed = changed_by(&sandbox, &format!("{MIRROR} --exclude '*.log'"));
    assert_eq!(changed, ["t/d/c.aegis", "t/d/e", "t/d/e/f.aegis"]);
    assert_eq!(changed_by(&sandbox, &format!("{UPDATE} -k k")), [""; 0]);
    assert_eq!(changed_by(&sandbox, MIRROR), ["t/b.log.aegis"]);

    // A secret in use, and the output of what has become a link.
    sandbox.sh("cp k m/t/key.aegis; mv t/a t/z; ln -s z t/a").ok();
    let changed = changed_by(&sandbox, &format!("{UPDATE} --delete -k m/t/key.aegis"));
    assert_eq!(changed, ["t/z.aegis"]);
}

#[test]
fn delete_holds_back_when_in_doubt() {
    let sandbox = with_mirror();
    sandbox.sh("rm t/a").ok();
    sandbox.refuses(&format!("{MIRROR} missing"), 1, "--delete removes nothing");
    sandbox.sh("rm -r t/*").ok();
    sandbox.refuses(MIRROR, 0, "warning");
    sandbox.sh("mkdir t/d").ok();
    sandbox.refuses(MIRROR, 0, "warning");
    sandbox.sh("rm -r t").ok();
    sandbox.refuses(MIRROR, 1, "No such file");

    sandbox.sh("mkdir t; cp k t/a; cp m/t/a.aegis t/only-copy.aegis; ln -s . here").ok();
    for top in [".", "here", "t", "here/t/"] {
        let arguments = format!("encrypt -k k --recursive --update --delete t --output-dir {top}");
        sandbox.refuses(&arguments, 2, "is a source");
    }
    for options in ["--update --recursive", "--update --output-dir m", "--recursive --output-dir m"]
    {
        sandbox.refuses(&format!("encrypt -k k --delete t {options}"), 2, "");
    }
    sandbox.refuses(&format!("{UPDATE} -k k --rm"), 2, "--rm");
}

#[test]
fn delete_spares_what_another_run_has_just_written() {
    let sandbox = with_mirror();
    if has_strace(&sandbox) {
        sandbox.sh("mv t/a away; echo edit >> t/b.log").ok();
        let paused = Paused::after(&sandbox, "fsync", 1, &format!("{MIRROR} -j 1")).unwrap();
        sandbox.sh(&format!("echo back > t/a; aegis-enc {UPDATE} -k k --exclude b.log")).ok();
        paused.resume().ok();
        sandbox.run("decrypt -k k -c m/t/a.aegis").ok().prints("back\n");
    }
}

#[test]
fn delete_minds_encrypted_names_and_links_that_lead_nowhere() {
    let sandbox = with_mirror();
    sandbox.sh("mv t/d unplugged; ln -s ../disk t/d; aegis-enc encrypt -k k --rm t/a").ok();
    sandbox.refuses(&format!("{MIRROR} --exclude a.aegis"), 0, "");
    sandbox.run(MIRROR).ok().never_says("removed").says("skipped t/a.aegis");
    assert!(sandbox.has("m/t/d/e/f.aegis") && sandbox.has("m/t/a.aegis"));
}

#[test]
fn delete_removes_nothing_past_its_limit_or_for_a_source_of_clutter() {
    let sandbox = with_mirror();
    sandbox.sh("rm -r t/d").ok();
    for option in ["", "-n"] {
        sandbox
            .refuses(&format!("{MIRROR} --max-delete 1 {option}"), 1, "it would remove 2")
            .prints("");
    }
    sandbox.run(&format!("{MIRROR} --max-delete 2")).ok().says("2 removed");
    sandbox.sh("rm t/*; mkdir t/.Trashes; touch t/.DS_Store t/.Trashes/x").ok();
    sandbox
        .run(MIRROR)
        .ok()
        .says("warning: it holds only what systems leave")
        .never_says("removed");
    assert!(sandbox.has("m/t/a.aegis"));
}
