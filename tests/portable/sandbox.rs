//! A scratch directory to run the program in.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, str};

use tempfile::TempDir;

/// The smallest chunk size.
pub const CHUNK: usize = 4096;
/// The options that write chunks of the smallest size with the key `k`.
pub const SMALL_CHUNKS: &str = "-k k --chunk-size 4K --no-sync";
/// The length of one such chunk with its tag.
pub const FRAME: usize = CHUNK + 32;
/// The length of a header with one symmetric slot.
pub const HEADER: usize = 162;
/// An Argon2 cost that takes no time.
pub const CHEAP: &str = "--kdf-memory 32K --kdf-passes 1";
/// Only a program that hangs takes this long.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Every path under a directory, with the bytes of a regular file and `None` for anything else.
pub type Tree = BTreeMap<PathBuf, Option<Vec<u8>>>;

/// Byte `i` is `i mod 251`, as in the samples, so that no two chunks are alike.
pub fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

/// The directory of the frozen samples.
pub fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join("samples")
}

pub fn read_tree(root: &Path) -> Tree {
    let mut tree = Tree::new();
    let mut directories: Vec<PathBuf> = vec![root.to_owned()];
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
            let path = entry.path();
            let file_type = entry.file_type().unwrap();
            let bytes: Option<Vec<u8>> = file_type.is_file().then(|| fs::read(&path).unwrap());
            tree.insert(path.strip_prefix(root).unwrap().to_owned(), bytes);
            if file_type.is_dir() {
                directories.push(path);
            }
        }
    }
    tree
}

/// The program that cargo has built, unless `AEGIS_TEST_PROGRAM` names another, such as a release.
fn program() -> PathBuf {
    let built = OsString::from(env!("CARGO_BIN_EXE_aegis-enc"));
    // Under Wine the path has no drive letter, and the sandbox is on another drive.
    path::absolute(env::var_os("AEGIS_TEST_PROGRAM").unwrap_or(built)).unwrap()
}

/// Splits a command line at its spaces, except for those between single quotes.
fn split_arguments(line: &str) -> Vec<&str> {
    let mut arguments: Vec<&str> = Vec::new();
    for (index, part) in line.split('\'').enumerate() {
        let is_quoted = index % 2 == 1;
        if is_quoted {
            arguments.push(part);
        } else {
            arguments.extend(part.split_whitespace());
        }
    }
    arguments
}

/// A new sandbox holds the symmetric keys `k` and `other`, and the passphrase file `pw`.
pub struct Sandbox {
    scratch: TempDir,
    variables: BTreeMap<String, String>,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { scratch: TempDir::new().unwrap(), variables: BTreeMap::new() };
        sandbox.write("k", "4b".repeat(32));
        sandbox.write("other", "0f".repeat(32));
        sandbox.write("pw", "open sesame\n");
        sandbox
    }

    /// A sandbox with the file `f`, of `len` bytes.
    pub fn with_plaintext(len: usize) -> Self {
        let sandbox = Self::new();
        sandbox.write("f", pattern(len));
        sandbox
    }

    /// A sandbox with `f.aegis` in small chunks, and no `f`.
    pub fn with_ciphertext(len: usize) -> Self {
        let sandbox = Self::with_plaintext(len);
        sandbox.run(&format!("encrypt {SMALL_CHUNKS} f")).ok();
        sandbox.remove("f");
        sandbox
    }

    /// Sets an environment variable for all later runs.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join("work").join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    pub fn flip_byte(&self, name: impl AsRef<Path>, offset: usize) {
        let mut bytes = self.read(&name);
        bytes[offset] ^= 1;
        self.write(name, bytes);
    }

    pub fn tree(&self, name: &str) -> Tree {
        read_tree(&self.path(name))
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(program());
        command.args(split_arguments(line)).current_dir(self.path(""));
        // The tester's own keys, agent and state must neither change a result nor be changed.
        for (name, _) in env::vars_os() {
            if name.to_string_lossy().to_uppercase().starts_with("AEGIS_ENC_") {
                command.env_remove(name);
            }
        }
        let state = self.scratch.path().join("state");
        command.env("XDG_STATE_HOME", &state).env("LOCALAPPDATA", &state);
        command.env_remove("SSH_AUTH_SOCK").envs(&self.variables);
        command
    }

    /// Runs the program with the arguments in `line`, and with nothing on standard input.
    pub fn run(&self, line: &str) -> Run {
        self.pipe(line, [])
    }

    /// Runs the program with `input` in a pipe on standard input.
    pub fn pipe(&self, line: &str, input: impl AsRef<[u8]>) -> Run {
        let mut command = assert_cmd::Command::from_std(self.command(line));
        let output = command.write_stdin(input.as_ref()).timeout(TIMEOUT).output().unwrap();
        Run { line: line.into(), output }
    }

    /// Runs the program with the file `name` as standard input, which can seek as a pipe cannot.
    pub fn redirect(&self, line: &str, name: &str) -> Run {
        let input = File::open(self.path(name)).unwrap();
        Run { line: line.into(), output: self.command(line).stdin(input).output().unwrap() }
    }

    /// Runs the program with `input` in a pipe, and with the new file `name` as standard output.
    pub fn pipe_to_file(&self, line: &str, input: &[u8], name: &str) -> Run {
        let file = File::create(self.path(name)).unwrap();
        let mut command = self.command(line);
        command.stdin(Stdio::piped()).stdout(file).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        Run { line: line.into(), output: child.wait_with_output().unwrap() }
    }

    /// Checks the exit code and the message, and that no file has changed.
    #[track_caller]
    pub fn refuses(&self, line: &str, code: i32, message: &str) -> Run {
        self.changes_nothing(|| self.run(line)).exits(code).says(message)
    }

    #[track_caller]
    pub fn changes_nothing(&self, action: impl FnOnce() -> Run) -> Run {
        let before = self.tree("");
        let run = action();
        let after = self.tree("");
        assert!(before == after, "`{}` changed files, leaving {:?}", run.line, after.keys());
        run
    }
}

/// A run of the program that has ended. Each check returns the run, so that checks can be chained.
pub struct Run {
    line: String,
    output: Output,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.output.status.code(), Some(code), "`{}`: {}", self.line, self.stderr());
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, message: &str) -> Self {
        assert!(self.stderr().contains(message), "`{}` said: {}", self.line, self.stderr());
        self
    }

    #[track_caller]
    pub fn never_says(self, message: &str) -> Self {
        assert!(!self.stderr().contains(message), "`{}` said: {}", self.line, self.stderr());
        self
    }

    /// Standard output is always a pipe of its own here, so the notice about that does not count.
    #[track_caller]
    pub fn silently(self) -> Self {
        let stderr = self.stderr();
        let is_expected = |line: &str| line.ends_with("-c writes there");
        assert!(stderr.lines().all(is_expected), "`{}` said: {stderr}", self.line);
        self
    }

    #[track_caller]
    pub fn prints(self, expected: impl AsRef<[u8]>) -> Self {
        let expected: &[u8] = expected.as_ref();
        assert!(
            self.bytes() == expected,
            "`{}` printed {} bytes, which are not the {} expected",
            self.line,
            self.bytes().len(),
            expected.len()
        );
        self
    }

    /// The bytes on standard output.
    pub fn bytes(&self) -> &[u8] {
        &self.output.stdout
    }

    pub fn stdout(&self) -> String {
        str::from_utf8(self.bytes()).unwrap().into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.output.stderr).into()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(self.bytes()).unwrap()
    }
}
