//! A scratch directory to run the program in.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;

/// The smallest chunk size, and the options that write it with the key `k`.
pub const CHUNK: usize = 4096;
pub const SMALL_CHUNKS: &str = "-k k --chunk-size 4K --no-sync";
pub const FRAME: usize = CHUNK + 32;
/// The length of a header with one symmetric slot.
pub const HEADER: usize = 162;
/// An Argon2 cost that takes no time.
pub const CHEAP: &str = "--kdf-memory 32K --kdf-passes 1";
/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// How root mounts each file system that the tests run on, from an image file or a folder.
pub const FILE_SYSTEMS: [(&str, &str); 8] = [
    ("tmpfs", "mount -t tmpfs -o size=$size tmpfs root"),
    ("ext4", "mkfs.ext4 -m 0 image && mount -o loop image root && rmdir root/lost+found"),
    // The smallest XFS has 300 MiB.
    ("xfs", "truncate -s '>300M' image && mkfs.xfs image && mount -o loop image root"),
    ("btrfs", "mkfs.btrfs image && mount -o loop,compress=zstd image root"),
    ("overlay", "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root"),
    ("bindfs", "bindfs lower root"),
    ("exfat", "mkfs.exfat image && mount -t exfat-fuse -o loop image root"),
    ("fat", "mkfs.vfat -F 32 image && fusefat -o rw+ image root"),
];

/// Byte `i` is `i mod 251`, as in the samples, so that no two chunks are alike.
pub fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

/// Says that the test is skipped, past the test harness, which would hide the message.
/// `.ci/tests` reads these lines, and runs the tests again where no skip is allowed.
pub fn skip(why: &str) {
    let is_forbidden = env::var_os("AEGIS_TEST_FORBID_SKIPS").is_some();
    assert!(!is_forbidden, "AEGIS_TEST_FORBID_SKIPS is set, and {why}");
    let test = thread::current();
    let line = format!("SKIPPED {}: {why}\n", test.name().unwrap_or_default());
    io::stderr().write_all(line.as_bytes()).unwrap();
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// A sandbox starts with the symmetric keys `k` and `other`, and the passphrase file `pw`.
pub struct Sandbox {
    scratch: TempDir,
    /// The scratch directory, or a file system mounted in it.
    root: PathBuf,
    /// The default states lie apart, so that they do not count as changes to the sandbox.
    pub state_home: TempDir,
}

impl Sandbox {
    pub fn empty() -> Self {
        match env::var("AEGIS_TEST_FILE_SYSTEM") {
            Ok(name) => Self::mount(&name, 4000).unwrap(),
            Err(_) => Self::unmounted(),
        }
    }

    fn unmounted() -> Self {
        let scratch = TempDir::new().unwrap();
        Self { root: scratch.path().into(), scratch, state_home: TempDir::new().unwrap() }
    }

    fn mount(name: &str, mib: u32) -> Option<Self> {
        let (_, script) = FILE_SYSTEMS.iter().find(|(known, _)| *known == name).unwrap();
        let mut sandbox = Self::unmounted();
        let prepare = format!("mkdir root lower upper work; size={mib}M; truncate -s $size image");
        // A FUSE server must not keep our pipes open.
        let script = format!("{prepare}; ({script}) &> log || cat log >&2; mountpoint root");
        sandbox.can(&script).then(|| {
            sandbox.root.push("root");
            sandbox
        })
    }

    /// On a new file system of about this size. `None` if it cannot be mounted here.
    pub fn on(file_system: &str, mib: u32) -> Option<Self> {
        Self::mount(file_system, mib).map(Self::with_secrets)
    }

    /// Stops an ext4 or XFS image as a power cut would: what is not on its disk now never gets there.
    #[allow(unsafe_code, reason = "no crate that we use wraps this call")]
    pub fn cut_power(&self) {
        const SHUTDOWN: u32 = 0x8004_587d;
        const FLUSH_NOTHING: u32 = 2;
        let device = |path: &Path| path.metadata().unwrap().dev();
        assert_ne!(device(&self.root), device(self.scratch.path()), "only an image may be stopped");
        let root = fs::File::open(&self.root).unwrap();
        // SAFETY: the descriptor is open, and the call reads one `u32` through the pointer.
        let result = unsafe { libc::ioctl(root.as_raw_fd(), SHUTDOWN as _, &FLUSH_NOTHING) };
        assert_eq!(result, 0, "{}", io::Error::last_os_error());
    }

    /// Mounts the image again after [`Self::cut_power`], which replays its journal.
    pub fn restore_power(&self) {
        // Another test's child holds a copy of our descriptors until it has started its program.
        wait_until("the image to be unmounted", || {
            Command::new("umount").arg(&self.root).output().unwrap().status.success()
        });
        let mut mount = Command::new("mount");
        mount.args(["-o", "loop", "image", "root"]).current_dir(&self.scratch);
        assert!(mount.status().unwrap().success());
    }

    pub fn new() -> Self {
        Self::empty().with_secrets()
    }

    fn with_secrets(self) -> Self {
        self.write("k", "4b".repeat(32));
        self.write("other", "0f".repeat(32));
        self.write("pw", "open sesame\n");
        self
    }

    /// With `f`, of `len` bytes.
    pub fn with_plaintext(len: usize) -> Self {
        let sandbox = Self::new();
        sandbox.write("f", pattern(len));
        sandbox
    }

    /// With `f.aegis` in small chunks, and no `f`.
    pub fn with_ciphertext(len: usize) -> Self {
        let sandbox = Self::with_plaintext(len);
        sandbox.sh(&format!("aegis-enc encrypt {SMALL_CHUNKS} f && rm f")).ok();
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    pub fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().permissions().mode() & 0o7777
    }

    pub fn flip_byte(&self, name: &str, offset: usize) {
        let mut bytes = self.read(name);
        bytes[offset] ^= 1;
        self.write(name, bytes);
    }

    /// Everything under `name`: each regular file with its bytes, and all else with `None`.
    pub fn tree(&self, name: &str) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let (root, mut tree) = (self.path(name), BTreeMap::new());
        let mut directories = vec![root.clone()];
        while let Some(directory) = directories.pop() {
            for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
                let (path, kind) = (entry.path(), entry.file_type().unwrap());
                let bytes = kind.is_file().then(|| fs::read(&path).unwrap());
                tree.insert(path.strip_prefix(&root).unwrap().to_owned(), bytes);
                directories.extend(kind.is_dir().then_some(path));
            }
        }
        tree
    }

    /// bash, in a session of its own so that it never has the tester's terminal.
    ///
    /// The script ends at its first failing command. bash makes exceptions for `! command` and
    /// for the left side of `&&`, so those check something only as a script's last command.
    pub fn command(&self, setsid_options: &[&str], script: &str) -> Command {
        let directory = Path::new(env!("CARGO_BIN_EXE_aegis-enc")).parent().unwrap();
        let mut command = Command::new("setsid");
        command
            .args(setsid_options)
            // A test run in the background inherits an ignored SIGINT.
            .args(["env", "--default-signal"])
            .args(["bash", "-e", "-O", "inherit_errexit", "-o", "pipefail", "-c", script])
            .current_dir(&self.root)
            .env("PATH", format!("{}:{}", directory.display(), env::var("PATH").unwrap()))
            .env("LC_ALL", "C")
            .env("XDG_STATE_HOME", self.state_home.path())
            .env_remove("SSH_AUTH_SOCK")
            .env_remove("AEGIS_ENC_KEY_FILE")
            .env_remove("AEGIS_ENC_RECIPIENTS_FILE")
            .env_remove("VISUAL")
            .env_remove("AEGIS_ENC_BACKEND");
        command
    }

    pub fn sh(&self, script: &str) -> Run {
        let mut command = assert_cmd::Command::from_std(self.command(&[], script));
        Run { script: script.into(), output: command.timeout(PATIENCE).output().unwrap() }
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.sh(&format!("exec aegis-enc {arguments}"))
    }

    /// Checks the exit code and message, and that nothing in the sandbox changed.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, code: i32, message: &str) -> Run {
        self.sh_refuses(&format!("exec aegis-enc {arguments}"), code, message)
    }

    #[track_caller]
    pub fn sh_refuses(&self, script: &str, code: i32, message: &str) -> Run {
        let before = self.tree("");
        let run = self.sh(script).exits(code).says(message);
        let after = self.tree("");
        assert!(before == after, "`{script}` changed files, leaving {:?}", after.keys());
        run
    }

    /// Whether `script` succeeds. If not, says that the test is skipped.
    pub fn can(&self, script: &str) -> bool {
        let run = self.sh(script);
        let works = run.output.status.success();
        if !works {
            skip(&format!("`{script}` fails here: {}", run.stderr()));
        }
        works
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if self.root != self.scratch.path() {
            Command::new("umount").arg("--lazy").arg(&self.root).status().unwrap();
        }
    }
}

pub struct Run {
    pub script: String,
    pub output: Output,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.output.status.code(), Some(code), "`{}`: {}", self.script, self.stderr());
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, message: &str) -> Self {
        assert!(self.stderr().contains(message), "`{}` said: {}", self.script, self.stderr());
        self
    }

    #[track_caller]
    pub fn never_says(self, message: &str) -> Self {
        assert!(!self.stderr().contains(message), "`{}` said: {}", self.script, self.stderr());
        self
    }

    /// Standard output is always a pipe of its own here, so the notice about that does not count.
    #[track_caller]
    pub fn silently(self) -> Self {
        let stderr = self.stderr();
        let is_expected = |line: &str| line.ends_with("-c writes there");
        assert!(stderr.lines().all(is_expected), "`{}` said: {stderr}", self.script);
        self
    }

    #[track_caller]
    pub fn prints(self, bytes: impl AsRef<[u8]>) -> Self {
        let (got, wanted) = (&self.output.stdout, bytes.as_ref());
        assert!(
            got == wanted,
            "`{}` printed {} bytes for {}",
            self.script,
            got.len(),
            wanted.len()
        );
        self
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.output.stderr).into()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.output.stdout).into()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.output.stdout).unwrap()
    }
}

/// The other tests rely on this, since they check only a script's exit code.
#[test]
fn a_script_fails_wherever_one_of_its_commands_does() {
    let sandbox = Sandbox::empty();
    for script in ["false; true", "false | true", "(false; true)", "text=$(false; true)"] {
        sandbox.sh(script).exits(1);
    }
}
