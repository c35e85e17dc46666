//! `verify --against`, for each kind of backup.

use super::{with_history, with_tree};
use crate::sandbox::Sandbox;

#[test]
fn every_kind_of_difference_is_named_for_every_kind_of_backup() {
    let sandbox = with_history();
    sandbox
        .sh("rm t/link; aegis-enc backup -k k t --to h; aegis-enc pack -k k t -o a
        aegis-enc encrypt -qk k --recursive t --output-dir m")
        .ok();
    let backups = ["h", "a", "- < a", "--recursive m/t", "--recursive m"];
    sandbox.sh("chmod 600 t/notes; touch -d 2001-01-01 t/sub/large").ok();
    for backup in backups {
        sandbox.run(&format!("verify -k k --against t {backup}")).ok().silently().prints("");
    }
    sandbox.sh("cp -p t/notes stamp; echo NOTES > t/notes; touch -r stamp t/notes; rm t/sub/other t/nothing
        mkdir t/nothing; ln -s x t/new").ok();
    for backup in backups {
        let verify = format!("verify -k k --against t {backup}");
        sandbox
            .run(&verify)
            .exits(9)
            .prints("missing t/new\ndiffers t/notes\ndiffers t/nothing\nextra t/sub/other\n");
        let run = sandbox
            .run(&format!("{verify} --json --exclude 'n[eo][wt]*' --exclude large"))
            .exits(9);
        assert_eq!(run.json(), serde_json::json!({"path": "t/sub/other", "difference": "extra"}));
    }
}

#[test]
fn a_mirror_with_a_file_deleted_and_two_swapped_does_not_match() {
    let sandbox = with_tree();
    sandbox
        .sh("aegis-enc encrypt -qk k --recursive t --output-dir m; cd m/t; rm notes.aegis; cd sub
        mv large.aegis x; mv other.aegis large.aegis; mv x other.aegis")
        .ok();
    sandbox.run("verify -k k --recursive m/t").ok();
    sandbox
        .run("verify -k k --recursive m/t --against t")
        .exits(9)
        .prints("missing t/link\nmissing t/notes\ndiffers t/sub/large\ndiffers t/sub/other\n");
}

#[test]
fn a_link_with_another_target_differs() {
    let sandbox = with_history();
    sandbox
        .sh("ln -sf nothing t/link; aegis-enc verify -k k h --against t")
        .exits(9)
        .prints("differs t/link\n");
}

#[test]
fn one_file_is_compared_with_its_own_ciphertext_or_an_archive_of_it() {
    let sandbox = Sandbox::with_plaintext(100_000);
    sandbox.sh("aegis-enc encrypt -k k f; aegis-enc pack -k k -o one f; aegis-enc pack -k k -o two f pw").ok();
    for backup in ["f.aegis", "< f.aegis", "one"] {
        sandbox.run(&format!("verify -k k --against f {backup}")).ok().prints("");
    }
    sandbox.run("verify -k k --against f two").exits(9).prints("extra pw\n");
    sandbox.sh("cat one | aegis-enc verify -k k --against f").exits(9).says("not as an archive");
    sandbox.flip_byte("f", 99_999);
    for backup in ["f.aegis", "one"] {
        sandbox.run(&format!("verify -k k --against f {backup}")).exits(9).prints("differs f\n");
    }
}

#[test]
fn damage_and_a_wrong_key_rank_before_a_difference() {
    let sandbox = with_history();
    sandbox.write("t/new", "new");
    sandbox.run("verify -k other h --against t").exits(3).prints("");
    sandbox.flip_byte(&super::parts(&sandbox)[0], 100_000);
    sandbox.run("verify -k k h --against t").exits(4);
    sandbox.run("verify -k k h --against gone").exits(1);
}
