//! Access lists and capabilities.

use crate::sandbox::Sandbox;
use crate::strace::{has_strace, injecting};

/// The mode is 0660, though the group may do nothing.
const NARROW: &str = "u::rw,u:1234:rw,u:daemon:r,g::-,g:4321:r,m::rw,o::-";
const CAPABILITY: &str = "0x0100000200200000000000000000000000000000";

fn with_rights() -> Option<Sandbox> {
    let script = format!(
        "set -e; type tar bsdtar zstd; mkdir -p t/d; touch t/d/plain t/narrow t/ping; chown 7:8 t/ping
        setfacl --set {NARROW} t/narrow; setfacl -m u:55:rx,g::x,d:u:66:rwx t/d; touch t/d/heir
        setfattr -n security.capability -v {CAPABILITY} t/ping; touch -d 2020-01-01 t/narrow
        aegis-enc pack --strict -k k -o a t"
    );
    Sandbox::on("ext4", 16).filter(|sandbox| sandbox.can(&script))
}

fn rights(sandbox: &Sandbox, top: &str) -> String {
    let script = format!(
        "cd {top}; find t | sort | xargs getfacl -n; getfattr -e hex -n security.capability t/ping"
    );
    sandbox.sh(&script).ok().stdout()
}

#[test]
fn they_come_back_with_the_owner_whoever_packs_and_unpacks() {
    let Some(sandbox) = with_rights() else { return };
    let (plain, ours) =
        ("aegis-enc decrypt -k k -c a | zstd -d", "aegis-enc unpack --strict --same-owner -k k");
    let from = |writer: &str| format!("{writer} -cf - t | aegis-enc encrypt -k k | {ours} -");
    for restorer in [
        format!("{ours} a"),
        format!("{ours} a -C out; {ours} -f a"),
        format!("{plain} | tar --acls --xattrs --xattrs-include='*' -xp"),
        format!("{plain} | bsdtar -xpf -"),
        from("tar --acls --xattrs --xattrs-exclude='system.*'"),
        from("tar --xattrs"),
        from("bsdtar --format pax"),
    ] {
        sandbox.sh(&format!("rm -rf out; mkdir out; {restorer} -C out")).ok();
        assert_eq!(rights(&sandbox, "out"), rights(&sandbox, "."), "{restorer}");
    }
}

#[test]
fn wherever_a_list_is_dropped_the_group_gets_only_what_it_had() {
    let Some(sandbox) = with_rights().filter(has_strace) else { return };
    sandbox.run("unpack -k k a -C user").ok().says("--same-owner restores them");
    let refused = injecting("fsetxattr:error=EOPNOTSUPP");
    sandbox
        .sh(&format!("{refused} aegis-enc unpack -k k --same-owner a -C bare"))
        .ok()
        .says("cannot set its ACL");
    for top in ["user", "bare"] {
        assert_eq!(
            [sandbox.mode(&format!("{top}/t/narrow")), sandbox.mode(&format!("{top}/t/d"))],
            [0o600, 0o715]
        );
        sandbox.sh(&format!("getfattr -R -m - {top}")).ok().prints("");
    }

    sandbox.run("encrypt -k k --preserve t/narrow -o kept").ok();
    sandbox
        .sh(&format!("setfacl --set {NARROW} a; aegis-enc decrypt -k k --preserve a -o plain"))
        .ok();
    assert_eq!([sandbox.mode("kept"), sandbox.mode("plain")], [0o600; 2]);
    sandbox.sh("chmod 644 pw; setfacl -m u:65534:- pw; aegis-enc encrypt -k k --preserve pw").ok();
    assert_eq!(sandbox.mode("pw.aegis"), 0o640);
    for _ in 0..2 {
        sandbox.run("encrypt -k k --update t/narrow -o mirror").ok();
        assert_eq!(sandbox.mode("mirror"), 0o600);
        sandbox.sh("chmod 660 mirror").ok();
    }
}
