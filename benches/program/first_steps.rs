//! The things that a new user tries first: a folder of real files, a passphrase, and each kind of key.

use crate::workshop::{Contender, PUT_OUT_ASIDE, Workshop};
use crate::{print_head, print_row};

fn print_beside_peer(label: &str, seconds: &[f64]) {
    let [ours, peer] = seconds else { panic!("two contenders were timed") };
    print_row(label, [format!("{ours:.3}"), format!("{peer:.3}"), format!("{:.1}", peer / ours)]);
}

/// A tree of the system's C headers and Go's sources.
pub fn folder(workshop: &Workshop) {
    let facts = workshop.sh(
        "mkdir tree; cp -r /usr/include tree; cp -r $(go env GOROOT)/src/ tree/go; find tree -type l -delete
        sleep 3; aegis-enc encrypt -q -k key --update --recursive tree -C sealed; rsync -a tree copy; sync -f .
        echo -n $(find tree -type f | wc -l) files, $(du -sm --apparent-size tree | cut -f1) MiB",
    );
    print_head(&format!("Seconds for {facts}"), &["aegis-enc", "the peer", "times the peer"]);
    let race = |label: &str, rounds: usize, tidy: &str, ours: String, peer: String| {
        print_beside_peer(label, &workshop.race(rounds, tidy, [ours, peer].map(Contender::Script)));
    };
    let in_memory = format!("/dev/shm/aegis-enc-bench-{}", std::process::id());
    let clear = format!("rm -rf {in_memory}");
    let copy = format!("cp -r tree {in_memory}");
    // Some virtual machines give idle memory back to the host, and are slow to regain it.
    let warm = format!("{PUT_OUT_ASIDE}; {clear}; head -c 600M /dev/zero > {in_memory}; {clear}");
    for (verb, input) in [("encrypt", "tree"), ("decrypt", "sealed/tree")] {
        let ours = format!("aegis-enc {verb} -q -k key --recursive {input}");
        let label = format!("{verb} to tmpfs, beside `cp -r`");
        race(&label, 9, &clear, format!("{ours} --no-sync -C {in_memory}"), copy.clone());
        let label = format!("{verb} to disk, beside `cp -r` and `sync`");
        race(&label, 7, &warm, format!("{ours} -C out"), "cp -r tree out; sync -f out".into());
    }
    let verify = "aegis-enc verify -q -k key --recursive sealed";
    race("verify, beside `cp -r` to tmpfs", 9, &clear, verify.into(), copy);
    for option in ["", " --delete"] {
        let ours =
            format!("aegis-enc encrypt -q -k key --update{option} --recursive tree -C sealed");
        let label = format!("`--update{option}` with nothing to do, beside `rsync -a{option}`");
        race(&label, 9, "", ours, format!("rsync -a{option} tree copy"));
    }
    workshop.sh(&format!("{clear}; rm -rf tree sealed copy out used-*"));
}

/// The default cost, beside the reference implementation at the same cost.
pub fn passphrase(workshop: &Workshop) {
    workshop.sh(
        "echo 'open sesame' > phrase; aegis-enc encrypt -q --passphrase-file phrase key -o small",
    );
    print_head("Seconds", &["aegis-enc", "`argon2`", "times the peer"]);
    for (verb, input) in [("encrypt", "key"), ("decrypt", "small")] {
        let ours = format!("aegis-enc {verb} --passphrase-file phrase < {input} > /dev/null");
        let peer = "argon2 saltsaltsaltsalt -id -t 3 -m 18 -p 4 < phrase".into();
        let seconds = workshop.race(9, "", [ours, peer].map(Contender::Script));
        print_beside_peer(&format!("{verb} a small file"), &seconds);
    }
    workshop.sh("rm phrase small");
}

/// Each kind of public key beside age with the same key. The size matters only to the first kind.
pub fn keys(workshop: &Workshop) {
    workshop.sh("aegis-enc keygen -q --type pq -o pq; aegis-enc pubkey pq > pq.pub
        ssh-keygen -q -N '' -t ed25519 -f ed25519; ssh-keygen -q -N '' -t rsa -f rsa");
    let sizes = [("1K", 51), ("10M", 15), ("1G", 3)];
    print_head("Times as fast as age", &["1 KiB", "10 MiB", "1 GiB"]);
    for (size, _) in sizes {
        workshop.sh(&format!("head -c {size} /dev/urandom > {size}"));
    }
    for key in ["pair", "pq", "ed25519", "rsa"] {
        let sizes = &sizes[..if key == "pair" { 3 } else { 2 }];
        let fill = |script: &str, size: &str| script.replace("KEY", key).replace("IN", size);
        for (size, _) in sizes {
            workshop.sh(&fill(
                "aegis-enc encrypt -qf -R KEY.pub IN; age -R KEY.pub -o IN.age IN",
                size,
            ));
        }
        for (label, ours, peer) in [
            (
                "encrypt a file",
                "aegis-enc encrypt -R KEY.pub IN -o out",
                "age -R KEY.pub -o out IN; sync out",
            ),
            (
                "decrypt a file",
                "aegis-enc decrypt -k KEY IN.aegis -o out",
                "age -d -i KEY -o out IN.age; sync out",
            ),
            (
                "encrypt a pipe",
                "cat IN | aegis-enc encrypt -R KEY.pub | wc -c",
                "cat IN | age -R KEY.pub | wc -c",
            ),
            (
                "decrypt a pipe",
                "cat IN.aegis | aegis-enc decrypt -k KEY | wc -c",
                "cat IN.age | age -d -i KEY | wc -c",
            ),
            (
                "rekey",
                "aegis-enc rekey -q -k KEY --same-secrets IN.aegis",
                "age -d -i KEY IN.age | age -R KEY.pub -o out; sync out",
            ),
        ] {
            let mut cells = Vec::new();
            for (size, rounds) in sizes {
                let scripts = [ours, peer].map(|script| Contender::Script(fill(script, size)));
                let seconds = workshop.race(*rounds, "rm -f out", scripts);
                cells.push(format!("{:.1}", seconds[1] / seconds[0]));
            }
            cells.resize(3, String::new());
            print_row(&format!("{}: {label}", key.replace("pair", "x25519")), cells);
        }
    }
    workshop.sh("rm -f 1K* 10M* 1G* pq* ed25519* rsa* out");
}
