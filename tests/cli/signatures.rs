//! `--sign` and `--signer`, with OpenSSH's own tools on the other side.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use aegis_enc::Cipher;
use base64ct::{Base64, Encoding};
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::pty::Pty;
use crate::sandbox::{CHUNK, SMALL_CHUNKS, Sandbox, pattern};
use crate::ssh_keys::{ED25519, LEN, RSA, with_sample_keys, with_ssh_keys};

const EVERY_TYPE: [(&str, &str); 4] =
    [("ed", ED25519), ("rsa", RSA), ("p256", "-t ecdsa -b 256"), ("p384", "-t ecdsa -b 384")];
/// Where the one symmetric slot ends.
const SLOTS_END: usize = 114;

/// The fingerprint that `ssh-keygen -l` prints for the sample key `ed25519`.
const FINGERPRINT: &str = "SHA256:BtEJvPdr1/W885JaVZUAtFhxU6vDe6H+zvsWBBKPwUc";

fn derive(secret: &[u8], info: &[&[u8]]) -> [u8; 32] {
    let mut key = [0; 32];
    Hkdf::<Sha256>::new(None, secret).expand_multi_info(info, &mut key).map(|()| key).unwrap()
}

/// A signed file for the key `k`, taken apart.
struct Parts {
    start: Vec<u8>,
    file_key: [u8; 32],
    record: Vec<u8>,
    frames: Vec<u8>,
}

impl Parts {
    fn of(file: &[u8]) -> Self {
        let slot_key = derive(&[0x4b; 32], &[b"aegis-enc v1 slot", &[2], &file[18..50], &[2]]);
        let mut file_key: [u8; 32] = file[50..82].try_into().unwrap();
        Cipher::Aegis256.open(&slot_key, &[0; 32], b"", &mut file_key, &file[82..114]).unwrap();
        let len = u32::from_be_bytes(*file[SLOTS_END..].first_chunk().unwrap()) as usize;
        let (record, rest) = file[SLOTS_END + 4..].split_at(len - 32);
        let (mut record, key) = (record.to_vec(), derive(&file_key, &[b"aegis-enc v2 signer"]));
        Cipher::Aegis256.open(&key, &[0; 32], b"", &mut record, &rest[..32]).unwrap();
        Self { start: file[..SLOTS_END].into(), file_key, record, frames: rest[80..].into() }
    }

    fn with_sshsig(&self, blob: &[u8]) -> Vec<u8> {
        let (mut record, mut tag) = ([&self.record[..32], blob].concat(), [0; 32]);
        let key = derive(&self.file_key, &[b"aegis-enc v2 signer"]);
        Cipher::Aegis256.seal(&key, &[0; 32], b"", &mut record, &mut tag).unwrap();
        let mut file =
            [&self.start, &(record.len() as u32 + 32).to_be_bytes()[..], &record, &tag].concat();
        let mac =
            Hmac::<Sha256>::new_from_slice(&derive(&self.file_key, &[b"aegis-enc v1 header"]));
        file.extend(mac.unwrap().chain_update(&file).finalize().into_bytes());
        [&file, &Sha256::digest(&file)[..16], &self.frames].concat()
    }
}

#[test]
fn ssh_keygen_verifies_our_records_and_we_verify_its_signatures() {
    let others = [("p521", "-t ecdsa -b 521"), ("small", "-t rsa -b 1024")];
    let Some(sandbox) = with_ssh_keys(&[&EVERY_TYPE[..], &others].concat()) else { return };
    let resigned = |parts: &Parts, options: &str| {
        let armor = sandbox.sh(&format!("ssh-keygen -q -Y sign {options} < message")).ok().stdout();
        let base64: String = armor.lines().filter(|line| !line.starts_with('-')).collect();
        sandbox.write("theirs", parts.with_sshsig(&Base64::decode_vec(&base64).unwrap()));
    };
    for (key, _) in EVERY_TYPE {
        let parts =
            Parts::of(&sandbox.run(&format!("encrypt -c -k k --sign {key} f")).ok().output.stdout);
        sandbox.write("message", [&parts.start, &parts.record[..32]].concat());
        let base64 = Base64::encode_string(&parts.record[32..]);
        sandbox.write(
            "sig",
            format!("-----BEGIN SSH SIGNATURE-----\n{base64}\n-----END SSH SIGNATURE-----\n"),
        );
        sandbox.sh(&format!(
            "echo me $(cat {key}.pub) > allowed; ssh-keygen -Y verify -f allowed -I me -n aegis-enc -s sig < message"
        )).ok();

        resigned(&parts, &format!("-f {key} -n aegis-enc"));
        sandbox
            .run(&format!("decrypt -c -k k --signer {key}.pub theirs"))
            .ok()
            .prints(pattern(LEN));
        for (options, code) in [
            (format!("-f {key} -n git"), 4),
            (format!("-f {key} -n aegis-enc -O hashalg=sha256"), 5),
            ("-f p521 -n aegis-enc".into(), 5),
            ("-f small -n aegis-enc".into(), 5),
        ] {
            resigned(&parts, &options);
            sandbox.run("decrypt -c -k k theirs").exits(code).prints("");
        }
    }
    others.iter().for_each(|(key, _)| {
        drop(sandbox.refuses(&format!("encrypt -k k --sign {key} f"), 1, "cannot be a signer"))
    });
}

#[test]
fn only_a_required_signers_file_gives_any_output() {
    let sandbox = with_sample_keys(&[("me", "ed25519"), ("you", "p256")]);
    sandbox.sh("aegis-enc encrypt -k k --sign me f && aegis-enc encrypt -k k -o unsigned.aegis f && rm f").ok();
    let claims = sandbox.run("inspect --json f.aegis").ok().json();
    assert!(
        claims["signed"] == true && claims["version"] == 2 && claims["chunk_size"] == 512 << 10
    );
    assert_eq!(claims["plaintext_size"], LEN);
    assert_eq!(sandbox.run("inspect --json unsigned.aegis").ok().json()["signed"], false);

    sandbox.run("verify -k k f.aegis").ok().says(FINGERPRINT).says("compared with no known key");
    sandbox.run("verify -k k --signer you.pub --signer me.pub f.aegis").ok().silently();
    sandbox
        .run("verify -v -k k --signer me.pub f.aegis")
        .ok()
        .says(&format!("{FINGERPRINT} (sample)"));
    for command in [
        "decrypt",
        "decrypt -c --salvage",
        "decrypt -c --offset 5",
        "verify",
        "rekey --new-key other --drop-signature",
    ] {
        sandbox
            .refuses(&format!("{command} -k k --signer you.pub f.aegis"), 7, FINGERPRINT)
            .prints("");
        sandbox
            .refuses(&format!("{command} -k k --signer me.pub unsigned.aegis"), 7, "not signed")
            .prints("");
    }
    sandbox.refuses("decrypt -k k --signer you.pub f.aegis --exec touch ran", 7, FINGERPRINT);
    sandbox.sh("echo cert-authority $(cat me.pub) | cat - you.pub > list; head -c 500 f.aegis > cut.aegis").ok();
    sandbox.refuses("verify -k k --signer list f.aegis", 7, "warning: skipped line 1");
    sandbox.refuses("verify -k k --signer me f.aegis", 1, "a secret key");
    sandbox.refuses("verify -k k --signer me.pub missing unsigned.aegis f.aegis", 7, "2 failed");
    sandbox.refuses("verify -k k --signer me.pub unsigned.aegis cut.aegis", 4, "2 failed");
}

#[test]
fn pipes_armor_and_ranges_are_signed_too() {
    let sandbox = with_sample_keys(&[("me", "ed25519")]);
    let (open, plaintext) = ("aegis-enc decrypt -k k --signer me.pub", pattern(5 << 20));
    sandbox.write("f", &plaintext);
    for options in ["", "-a", "--chunk-size 4K", "--cipher aegis-128 -j 3"] {
        let seal = format!("aegis-enc encrypt -k k --sign me {options}");
        sandbox.sh(&format!("cat f | {seal} | tee sealed | {open}")).ok().prints(&plaintext);
        let range = sandbox.sh(&format!("{open} -c --offset 3000000 --length 600000 sealed"));
        range.ok().prints(&plaintext[3_000_000..3_600_000]);
    }
    let sparse = "head -c 9M /dev/zero | aegis-enc encrypt -k k --sign me --chunk-size 64K";
    let blocks = sandbox.sh(&format!("{sparse} | {open} --sparse -o zeros; stat -c %b zeros")).ok();
    assert!(blocks.stdout().trim().parse::<u64>().unwrap() < 100);
}

#[test]
fn a_forged_frame_never_leaves_and_salvage_zeroes_it() {
    let sandbox = Sandbox::empty();
    sandbox
        .sh(&format!(
            "cp '{}'/tests/samples/{{symmetric.key,v2/{{forged*,ed25519*}}}} .",
            env!("CARGO_MANIFEST_DIR")
        ))
        .ok();
    let (secrets, mut expected) = ("-k symmetric.key --signer ed25519.pub", pattern(8333));
    sandbox
        .sh(&format!("cat forged-frame.aegis | aegis-enc decrypt {secrets}"))
        .exits(4)
        .prints(&expected[..CHUNK]);
    sandbox
        .run(&format!("decrypt {secrets} -c --offset 5000 forged-frame.aegis"))
        .exits(4)
        .prints("");
    sandbox.refuses("verify -k symmetric.key forged-frame.aegis", 4, "bytes 4096-8191");
    sandbox.refuses(
        &format!("rekey {secrets} --new-key ed25519 --sign ed25519 forged-frame.aegis"),
        4,
        "damaged: plaintext bytes",
    );
    expected[CHUNK..2 * CHUNK].fill(0);
    sandbox
        .run(&format!("decrypt {secrets} -c --salvage forged-frame.aegis"))
        .exits(6)
        .prints(expected);

    sandbox.run(&format!("decrypt {secrets} -c --salvage forged-slots.aegis")).exits(4).prints("");
    sandbox
        .run("decrypt -k symmetric.key -c --salvage forged-slots.aegis")
        .exits(6)
        .says("by the tags alone");
}

#[test]
fn an_agent_signs_for_a_public_or_a_protected_key() {
    let Some(sandbox) =
        with_ssh_keys(&[&EVERY_TYPE[..], &[("id", ED25519), ("absent", ED25519)]].concat())
    else {
        return;
    };
    let with_agent = |script: &str| {
        sandbox.write(
            "script",
            format!("set -e -o pipefail; ssh-add -q ed rsa p256 p384 id; {script}"),
        );
        // The agent ends with the script, and would leave its socket for a while.
        sandbox.sh("ssh-agent -a \"$(mktemp -u -p \"$PWD\")\" bash script")
    };
    with_agent(
        "ssh-keygen -q -p -a 2 -N secret -f id
        for key in ed.pub rsa.pub p256.pub p384.pub id; do
            aegis-enc encrypt -c -k k --sign $key f | aegis-enc verify -k k --signer ${key%.pub}.pub
        done; ssh-keygen -q -p -P secret -N '' -f id",
    )
    .ok();
    with_agent("aegis-enc encrypt -k k --sign absent.pub f")
        .exits(1)
        .says("does not hold its private half");
    sandbox
        .sh("SSH_AUTH_SOCK= aegis-enc encrypt -k k --sign ed.pub f")
        .exits(1)
        .says("SSH_AUTH_SOCK is not set");
    assert!(!sandbox.has("f.aegis"));
}

#[test]
fn a_protected_signing_key_is_asked_for_once() {
    let sandbox = with_sample_keys(&[("id", "protected")]);
    sandbox.refuses("encrypt -k id --sign id f", 2, "--key-passphrase-file");
    sandbox.run("encrypt -R id.pub --sign id --key-passphrase-file pw f").ok();
    let pty = Pty::run(&sandbox, "rekey -k id --signer id.pub --new-key k --sign id f.aegis");
    assert_eq!(pty.answer("SSH key id: ", "open sesame").exits(0).matches("SSH key id").count(), 1);
    sandbox.run("verify -k k --signer id.pub f.aegis").ok();
}

#[test]
fn rekey_never_loses_or_lends_a_signature_unasked() {
    let sandbox = with_sample_keys(&[("me", "ed25519"), ("you", "rsa")]);
    sandbox.run(&format!("encrypt {SMALL_CHUNKS} f")).ok();
    let rekey = |options: &str| format!("rekey -k k --new-key k {options} f.aegis");
    let opens = |options: &str| {
        sandbox.run(&format!("decrypt -c -k k {options} f.aegis")).ok().prints(pattern(LEN))
    };
    sandbox.refuses(&rekey("--sign me"), 2, "--trust-unsigned");
    sandbox.refuses(&rekey("--sign me --signer me.pub"), 7, "not signed");
    sandbox.run(&rekey("--sign you --trust-unsigned")).ok();
    opens("--signer you.pub");

    sandbox.refuses(&rekey(""), 2, "--drop-signature");
    sandbox.refuses(&rekey("--sign me --trust-unsigned"), 2, "needs --signer");
    sandbox.refuses(&rekey("--sign me --trust-unsigned --signer me.pub"), 7, "none of the signers");
    sandbox.run(&rekey("--sign me --signer you.pub")).ok();
    opens("--signer me.pub");

    // A file that only the new key opens would be skipped, were it from the right signer.
    let again = "rekey -v -k other --new-key k --sign me f.aegis --signer";
    sandbox.refuses(&format!("{again} you.pub"), 7, "none of the signers");
    sandbox.refuses(&format!("{again} me.pub"), 0, "skipped").never_says("warning");

    sandbox.run(&rekey("--drop-signature")).ok().says("dropped its signature");
    opens("").silently();
    assert_eq!(sandbox.run("inspect --json f.aegis").json()["version"], 1);
}

#[test]
fn a_mirror_is_rewritten_when_its_signing_changes() {
    let sandbox = with_sample_keys(&[("me", "ed25519")]);
    sandbox.sh("mkdir tree; mv f tree; touch -d yesterday tree/f").ok();
    for (option, written) in [("", 1), ("--sign me", 1), ("--sign me", 0), ("", 1)] {
        let run = sandbox
            .run(&format!("encrypt -k k {option} --update --recursive tree --output-dir out"));
        run.ok().says(&format!(": {written} file"));
    }
}

#[test]
fn allowed_signers_files_are_judged_as_ssh_keygen_judges_them() {
    let Some(sandbox) = with_ssh_keys(&[("id", ED25519), ("spare", ED25519)]) else { return };
    sandbox
        .sh("aegis-enc encrypt -k k --sign id f && ssh-keygen -Y sign -n aegis-enc -f id f")
        .ok();
    let [key, spare] =
        ["id.pub", "spare.pub"].map(|name| String::from_utf8(sandbox.read(name)).unwrap());
    for (start, is_allowed) in [
        ("me@home", true),
        ("ssh-bot@work,me@home", true),
        ("*@home\tnamespaces=\"git,aegis-enc\"", true),
        (
            "me@home NAMESPACES=\"a*-e?c\",valid-after=\"20200101\",valid-before=\"29990101120000Z\"",
            true,
        ),
        ("me@home namespaces=\"git\"", false),
        ("me@home namespaces=\"*,!aegis*\"", false),
        ("me@home valid-before=\"202001011200\"", false),
        ("me@home valid-after=\"29990101Z\"", false),
        ("me@home valid-before=\"2999\"", false),
        ("me@home cert-authority", false),
        ("me@home novel", false),
    ] {
        sandbox.write("allowed", format!("# the team\nyou@home {spare}{start} {key}"));
        let theirs =
            sandbox.sh("ssh-keygen -Y verify -f allowed -I me@home -n aegis-enc -s f.sig < f");
        assert_eq!(theirs.output.status.success(), is_allowed, "{start}");
        let ours = sandbox.run("verify -v -k k --signer allowed f.aegis");
        if is_allowed {
            ours.ok().says("@home)")
        } else {
            ours.exits(7).says("warning: skipped line 3")
        };
    }
    for start in ["@revoked *", "cert-authority", "namespaces=\"git\""] {
        sandbox.write("allowed", format!("{start} {key}"));
        sandbox.refuses("verify -k k --signer allowed f.aegis", 1, "line 1");
    }
}

/// Passes requests on to the agent at `real`, and drops the leading zeros of its RSA signatures as
/// gpg-agent does. Counts how often there were any.
fn drop_leading_zeros(listener: &UnixListener, real: &Path, dropped: &AtomicUsize) {
    let framed = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let receive = |stream: &mut UnixStream| {
        let mut len = [0; 4];
        stream.read_exact(&mut len).unwrap();
        let mut message = vec![0; u32::from_be_bytes(len) as usize];
        stream.read_exact(&mut message).map(|()| message).unwrap()
    };
    for client in listener.incoming() {
        let (mut client, mut agent) = (client.unwrap(), UnixStream::connect(real).unwrap());
        agent.write_all(&framed(&receive(&mut client))).unwrap();
        let mut reply = receive(&mut agent);
        if let (14, [0, shorter @ ..]) = (reply[0], &reply[reply.len() - 256..]) {
            dropped.fetch_add(1, Ordering::Relaxed);
            reply =
                [&[14][..], &framed(&[framed(b"rsa-sha2-512"), framed(shorter)].concat())].concat();
        }
        client.write_all(&framed(&reply)).unwrap();
    }
}

#[test]
fn an_agent_may_drop_the_leading_zeros_of_an_rsa_signature() {
    let Some(sandbox) = with_ssh_keys(&[("rsa", RSA)]) else { return };
    let (listener, real) =
        (UnixListener::bind(sandbox.path("proxy")).unwrap(), sandbox.path("real"));
    let dropped = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&dropped);
    std::thread::spawn(move || drop_leading_zeros(&listener, &real, &counter));
    let script = "set -e; mkdir -p t; touch t/{1..100}; ssh-add -q rsa
        SSH_AUTH_SOCK=proxy aegis-enc encrypt -f --no-sync -k k --sign rsa.pub --recursive t
        aegis-enc verify -k k --signer rsa.pub --recursive t";
    sandbox.write("script", script);
    // About one signature in 200 has such a zero.
    while dropped.load(Ordering::Relaxed) == 0 {
        sandbox.sh("eval $(ssh-agent -s -a $PWD/real); trap 'kill $SSH_AGENT_PID; while test -e real; do sleep 0.01; done' EXIT; . ./script").ok();
    }
}
