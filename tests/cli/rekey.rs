//! `rekey` with modes, links and limits. Its other tests are in `tests/portable`.

use crate::sandbox::{CHUNK, Sandbox, pattern};
use crate::strace::{has_strace, injecting};

#[test]
fn the_mode_is_kept() {
    let sandbox = Sandbox::with_ciphertext(3 << 20);
    sandbox.sh("chmod 640 f.aegis").ok();
    sandbox.run("rekey -k k --new-key other f.aegis").ok();
    assert_eq!(sandbox.mode("f.aegis"), 0o640);
    sandbox.run("decrypt -k other -c f.aegis").ok().prints(pattern(3 << 20));
}

#[test]
fn a_failed_write_or_a_symbolic_link_leaves_the_old_file() {
    let sandbox = Sandbox::with_ciphertext(3 * CHUNK);
    let rekey = "rekey -k k --new-key other";
    sandbox.sh_refuses(&format!("ulimit -f 5; aegis-enc {rekey} f.aegis"), 1, "File too large");
    sandbox.sh("ln -s f.aegis link").ok();
    sandbox.refuses(&format!("{rekey} link"), 1, "link or special file");
}

#[test]
fn hard_links_keep_the_old_secrets_and_it_says_so() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox
        .sh("ln f.aegis link && aegis-enc rekey -q -k k --new-key other f.aegis")
        .ok()
        .says("hard links");
    sandbox.run("verify -k k link").ok();
    let help = sandbox.run("rekey -h").ok().stdout();
    assert!(help.contains("hard links keep the old secrets") && help.contains("vouches"));
}

#[test]
fn a_file_whose_acl_cannot_be_read_is_rekeyed_and_made_private() {
    let sandbox = Sandbox::with_ciphertext(100);
    if has_strace(&sandbox) {
        let strace = injecting("flistxattr:error=EIO");
        let script =
            format!("chmod 644 f.aegis; {strace} aegis-enc rekey -k k --new-key other f.aegis");
        sandbox.sh(&script).ok().says("its ACL and attributes");
        assert_eq!(sandbox.mode("f.aegis"), 0o600);
    }
}
