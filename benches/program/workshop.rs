//! A scratch directory in which commands take turns at being timed.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, iter};

use tempfile::TempDir;

use crate::common::median;

/// Puts `out` aside. It is not deleted, because ext4 searches past each freshly deleted inode when
/// it makes a file.
pub const PUT_OUT_ASIDE: &str =
    "if test -e out; then mv out $(mktemp -u used-XXXXXX); fi; sync -f .";

pub enum Contender {
    Script(String),
    /// A command and its input, with no shell, whose start would take longer than the work.
    Filter(&'static str, &'static str),
}

pub struct Workshop(TempDir);

impl Workshop {
    /// Under `target`, since /tmp may be in memory.
    pub fn new() -> Self {
        Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    fn command(&self, program: &str) -> Command {
        let ours = Path::new(env!("CARGO_BIN_EXE_aegis-enc")).parent().unwrap().to_owned();
        let path = env::var_os("PATH").unwrap();
        let directories: Vec<_> = iter::once(ours).chain(env::split_paths(&path)).collect();
        let found = directories.iter().map(|it| it.join(program)).find(|it| it.is_file());
        let mut command = Command::new(found.unwrap_or_else(|| program.into()));
        command.current_dir(&self.0).env("PATH", env::join_paths(directories).unwrap());
        command.env("XDG_STATE_HOME", self.0.path().join("state"));
        command
    }

    pub fn sh(&self, script: &str) -> String {
        let output = self.command("bash").args(["-eo", "pipefail", "-c", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The most memory that a simple command takes.
    pub fn peak_mib(&self, command: &str) -> f64 {
        let kib = self.sh(&format!("/usr/bin/time -f %M -o peak {command}; cat peak"));
        kib.trim().parse::<f64>().unwrap() / 1024.0
    }

    pub fn has_program(&self, name: &str) -> bool {
        let found = !self.sh(&format!("type -p {name} || true")).is_empty();
        if !found {
            println!("{name} is not installed, and is left out.");
        }
        found
    }

    /// Each contender's median seconds. `tidy` runs, untimed, before every turn.
    pub fn race(
        &self,
        rounds: usize,
        tidy: &str,
        contenders: impl IntoIterator<Item = Contender>,
    ) -> Vec<f64> {
        let mut all: Vec<_> = contenders.into_iter().map(|it| (it, Vec::new())).collect();
        for round in 0..rounds {
            // Each round starts one further on, so that no periodic stall hits the same contender.
            for turn in round..round + all.len() {
                let index = turn % all.len();
                let (contender, seconds) = &mut all[index];
                self.sh(tidy);
                seconds.push(self.time(contender));
            }
        }
        all.into_iter().map(|(_, seconds)| median(seconds)).collect()
    }

    fn time(&self, contender: &Contender) -> f64 {
        let started = Instant::now();
        match contender {
            Contender::Script(script) => drop(self.sh(script)),
            Contender::Filter(line, input) => {
                let mut words = line.split(' ');
                let mut command = self.command(words.next().unwrap());
                let input = File::open(self.0.path().join(input)).unwrap();
                assert!(
                    command
                        .args(words)
                        .stdin(input)
                        .stdout(Stdio::null())
                        .status()
                        .unwrap()
                        .success()
                );
            }
        }
        started.elapsed().as_secs_f64()
    }
}
