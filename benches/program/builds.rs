//! The static program that `packaging/release` builds, beside the default build.

use crate::workshop::{Contender, PUT_OUT_ASIDE, Workshop};
use crate::{print_head, print_row};

pub const STATIC_PROGRAM: &str =
    concat!(env!("CARGO_TARGET_TMPDIR"), "/../x86_64-unknown-linux-musl/release/aegis-enc");

pub fn builds(workshop: &Workshop) {
    workshop.sh("head -c 1G /dev/urandom > plain; aegis-enc encrypt -k key -o sealed plain
        aegis-enc encrypt -k key -a -o armored plain
        aegis-enc encrypt -k key --parity 5 -o healing plain
        aegis-enc pack -q -k key -o archive /usr/include
        aegis-enc encrypt -q -k key --update --output-dir mirror --recursive /usr/include; sync -f .");
    print_head("Seconds", &["default", "static", "ratio"]);
    for (label, arguments) in [
        ("encrypt 1 GiB", "encrypt < plain"),
        ("decrypt it", "decrypt < sealed"),
        ("write armor", "encrypt -a < plain"),
        ("read armor", "decrypt < armored"),
        ("write 5% parity", "encrypt --parity 5 < plain"),
        ("read it", "decrypt < healing"),
        ("pack /usr/include", "pack -c /usr/include"),
        ("unpack it", "unpack --no-sync -C out archive"),
        ("encrypt each file in it", "encrypt --no-sync --output-dir out --recursive /usr/include"),
        (
            "update its mirror, with nothing to do",
            "encrypt --update --output-dir mirror --recursive /usr/include",
        ),
    ] {
        let script = |program| format!("'{program}' {arguments} -q -k key > /dev/null");
        let scripts = ["aegis-enc", STATIC_PROGRAM].map(script).map(Contender::Script);
        let seconds = workshop.race(9, PUT_OUT_ASIDE, scripts);
        let cells = [seconds[0], seconds[1]].map(|it| format!("{it:.3}"));
        print_row(label, cells.into_iter().chain([format!("{:.2}", seconds[1] / seconds[0])]));
    }
    workshop.sh("rm -rf plain sealed armored healing archive mirror out used-*");
}
