//! Access lists and capabilities.

use std::os::unix::fs::MetadataExt;

use super::{has_its_tar, plain_tar};
use crate::attributes::{
    ACCESS_ACL, DEFAULT_ACL, acl, attributes, can_set_attribute, set_attribute,
};
use crate::sandbox::Sandbox;
use crate::strace::{has_strace, injecting};

/// The mode is 0660, though the group may do nothing.
const NARROW: &str = "u::rw,u:1:r,u:1234:rw,g::-,g:4321:r,m::rw,o::-";
/// The attribute `security.capability` of a program that may open raw sockets.
const CAPABILITY: [u8; 20] = [1, 0, 0, 2, 0, 0x20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
const ENTRIES: [&str; 6] = ["t", "t/d", "t/d/heir", "t/d/plain", "t/narrow", "t/ping"];

fn with_rights() -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir -p t/d; touch t/d/plain t/ping; touch -d 2020-01-01 t/narrow").ok();
    let is_possible = sandbox.can("chown 7:8 t/ping")
        && can_set_attribute(&sandbox.path("t/ping"), "security.capability", &CAPABILITY)
        && can_set_attribute(&sandbox.path("t/narrow"), ACCESS_ACL, &acl(NARROW));
    if !is_possible {
        return None;
    }
    set_attribute(&sandbox.path("t/d"), ACCESS_ACL, &acl("u::rwx,u:55:rx,g::x,m::rx,o::rx"));
    set_attribute(&sandbox.path("t/d"), DEFAULT_ACL, &acl("u::rwx,u:66:rwx,g::x,m::rwx,o::rx"));
    sandbox.sh("touch t/d/heir; aegis-enc pack --strict -k k -o a t").ok();
    Some(sandbox)
}

/// The mode, owner, ACLs and capabilities of each entry under `top`.
fn rights(sandbox: &Sandbox, top: &str) -> [String; 6] {
    ENTRIES.map(|name| {
        let path = sandbox.path(top).join(name);
        let metadata = path.metadata().unwrap();
        let owner = format!("{}:{}", metadata.uid(), metadata.gid());
        format!("{name} {:o} {owner} {:?}", metadata.mode(), attributes(&path))
    })
}

#[test]
fn they_come_back_with_the_owner_whoever_packs_and_unpacks() {
    let Some(sandbox) = with_rights() else { return };
    sandbox.write("plain.tar", plain_tar(&sandbox));
    let ours = "aegis-enc unpack --strict --same-owner -k k";
    let from = |writer: &str| format!("{writer} -cf - t | aegis-enc encrypt -k k | {ours} -");
    for restorer in [
        format!("{ours} a"),
        format!("{ours} a -C out; {ours} -f a"),
        "tar --acls --xattrs --xattrs-include='*' -xpf plain.tar".into(),
        "bsdtar -xpf plain.tar".into(),
        from("tar --acls --xattrs --xattrs-exclude='system.*'"),
        from("tar --xattrs"),
        from("bsdtar --format pax"),
    ] {
        if !has_its_tar(&sandbox, &restorer) {
            continue;
        }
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
        for name in ENTRIES {
            assert_eq!(attributes(&sandbox.path(top).join(name)), [].into(), "{top}/{name}");
        }
    }

    sandbox.run("encrypt -k k --preserve t/narrow -o kept").ok();
    set_attribute(&sandbox.path("a"), ACCESS_ACL, &acl(NARROW));
    sandbox.run("decrypt -k k --preserve a -o plain").ok();
    assert_eq!([sandbox.mode("kept"), sandbox.mode("plain")], [0o600; 2]);
    set_attribute(&sandbox.path("pw"), ACCESS_ACL, &acl("u::rw,u:65534:-,g::r,m::r,o::r"));
    sandbox.run("encrypt -k k --preserve pw").ok();
    assert_eq!(sandbox.mode("pw.aegis"), 0o600);
    for _ in 0..2 {
        sandbox.run("encrypt -k k --update t/narrow -o mirror").ok();
        assert_eq!(sandbox.mode("mirror"), 0o600);
        sandbox.sh("chmod 660 mirror").ok();
    }
}
