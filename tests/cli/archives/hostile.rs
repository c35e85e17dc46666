//! Archives made to write outside their directory.

use tar::{EntryType, Header};

use crate::sandbox::{Run, Sandbox};
use crate::strace::{Paused, has_strace};

pub const FILE: u8 = b'0';
pub const HARD_LINK: u8 = b'1';
pub const SYMLINK: u8 = b'2';
const DIRECTORY: u8 = b'5';

/// Each entry is a type, a name, and a file's contents or a link's target.
type Entries<'a> = &'a [(u8, &'a str, &'a str)];

/// With the archive `a`, the empty destination `in`, and `outside/precious`.
pub fn with_entries(entries: Entries<'_>) -> Sandbox {
    let (sandbox, mut tar) = (Sandbox::new(), tar::Builder::new(Vec::new()));
    for (flag, name, text) in entries {
        let absolute = |it: &str| it.replace("$OUT", sandbox.path("outside").to_str().unwrap());
        let (name, text, mut header) = (absolute(name), absolute(text), Header::new_ustar());
        let contents = if *flag == FILE { text.as_bytes() } else { b"" };
        tar.append_pax_extensions([("path", name.as_bytes()), ("linkpath", text.as_bytes())])
            .unwrap();
        header.set_entry_type(EntryType::new(*flag));
        header.set_size(contents.len() as u64);
        header.set_mode(0o6777);
        tar.append_data(&mut header, "x", contents).unwrap();
    }
    sandbox.write("tar", tar.into_inner().unwrap());
    sandbox.write("outside/precious", "precious");
    sandbox.sh("mkdir in; aegis-enc encrypt -k k -o a tar").ok();
    sandbox
}

/// Unpacks, and checks that no file outside has changed in any way.
#[track_caller]
fn unpack(sandbox: &Sandbox, options: &str) -> Run {
    let outside =
        || sandbox.sh("find . -path ./in -prune -o -printf '%p %m %n %s %T@\\n'").ok().stdout();
    let (before, run) = (outside(), sandbox.run(&format!("unpack -k k -C in {options} a")));
    assert_eq!(before, outside());
    run
}

#[test]
fn no_name_or_link_leads_out() {
    let cases: [(Entries<'_>, &str); 10] = [
        (&[(FILE, "../outside/precious", "x")], "could lead out"),
        (&[(DIRECTORY, "d", ""), (FILE, "d/../../outside/new", "x")], "could lead out"),
        (&[(DIRECTORY, "..", "")], "could lead out"),
        (&[(FILE, "nul\0byte", "x"), (FILE, ".", "x")], "could lead out"),
        (&[(SYMLINK, "l", "$OUT"), (FILE, "l/precious", "x")], "in/l is a link"),
        (
            &[(SYMLINK, "l", ".."), (DIRECTORY, "l/outside", ""), (SYMLINK, "l/new", "x")],
            "in/l is a link",
        ),
        (&[(HARD_LINK, "h", "../outside/precious")], "has not restored"),
        (&[(HARD_LINK, "h", "$OUT/precious")], "has not restored"),
        (&[(SYMLINK, "l", "$OUT"), (HARD_LINK, "h", "l/precious")], "has not restored"),
        (&[(DIRECTORY, "d", ""), (SYMLINK, "d", "$OUT"), (FILE, "d/precious", "x")], "in the way"),
    ];
    for (entries, message) in cases {
        for options in ["", "--force"] {
            let sandbox = with_entries(&[entries, &[(FILE, "last", "fine")]].concat());
            unpack(&sandbox, options).exits(1).says(message);
            assert_eq!((sandbox.read("in/last"), sandbox.mode("in/last")), (b"fine".into(), 0o777));
        }
    }
}

#[test]
fn an_absolute_name_lands_inside_and_no_device_is_made() {
    let sandbox =
        with_entries(&[(FILE, "$OUT/precious", "x"), (b'3', "device", ""), (b'6', "fifo", "")]);
    unpack(&sandbox, "--force").ok().says("a leading /").says("device: warning: left out");
    assert_eq!(sandbox.read(&format!("in{}", sandbox.path("outside/precious").display())), b"x");
    assert!(!sandbox.has("in/device") && !sandbox.has("in/fifo"));
}

#[test]
fn a_repeated_name_replaces_the_earlier_entry_and_not_what_that_leads_to() {
    let sandbox = with_entries(&[
        (SYMLINK, "f", "$OUT/precious"),
        (HARD_LINK, "h", "f"),
        (FILE, "f", "first"),
        (HARD_LINK, "g", "f"),
        (HARD_LINK, "g", "g"),
        (FILE, "./f", "second"),
        (FILE, "h", "third"),
        (SYMLINK, "d", "$OUT"),
        (DIRECTORY, "d", ""),
        (FILE, "d/precious", "fourth"),
    ]);
    unpack(&sandbox, "").ok().says("two entries have this name");
    let read = ["g", "f", "h", "d/precious"]
        .map(|name| String::from_utf8(sandbox.read(&format!("in/{name}"))).unwrap());
    assert_eq!(read, ["first", "second", "third", "fourth"]);
}

#[test]
fn links_planted_on_disk_are_never_followed() {
    let sandbox = with_entries(&[
        (FILE, "d/precious", "x"),
        (FILE, "soft", "x"),
        (FILE, "hard", "x"),
        (HARD_LINK, "h", "old"),
    ]);
    sandbox.sh("ln -s ../outside in/d; ln -s ../outside/precious in/soft; cp k in/old; ln in/old in/hard").ok();
    unpack(&sandbox, "")
        .exits(1)
        .says("in/d is a link")
        .says("soft: already exists")
        .says("has not restored");
    unpack(&sandbox, "--force").exits(1).says("in/d is a link").says("has not restored");
    assert_eq!([sandbox.read("in/soft"), sandbox.read("in/hard")], [b"x"; 2]);
    assert_eq!(sandbox.read("in/old"), sandbox.read("k"));
}

#[test]
fn a_directory_swapped_for_a_link_during_the_run_is_not_followed() {
    for nth in 1..=3 {
        let entries = [
            (DIRECTORY, "d", ""),
            (FILE, "d/one", "x"),
            (FILE, "d/e/two", "x"),
            (FILE, "top", "x"),
            (FILE, "d/precious", "x"),
        ];
        let Some(sandbox) = Some(with_entries(&entries)).filter(has_strace) else { return };
        let outside = (sandbox.tree("outside"), sandbox.mode("outside"));
        let paused = Paused::after(&sandbox, "writev", nth, "unpack -j 1 -f -k k -C in a").unwrap();
        sandbox.sh("mv in/d in/moved; ln -s ../outside in/d").ok();
        paused.resume().exits(1).says("in/d is a link");
        assert!((sandbox.tree("outside"), sandbox.mode("outside")) == outside);
    }
}

#[test]
fn neither_the_archive_nor_its_key_is_replaced() {
    let sandbox = with_entries(&[(FILE, "k", "x"), (FILE, "a", "x"), (DIRECTORY, "k", "")]);
    sandbox.refuses("unpack -k k -f a", 1, "would be lost");
}
