//! A pseudo-terminal that, unlike the usual crates, leaves echo on for the program to turn off.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use memchr::memmem;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::sandbox::{Sandbox, wait_until};

pub struct Pty {
    master: File,
    /// Kept open, so that its settings outlive the program.
    slave: File,
    child: Child,
    shown: Vec<u8>,
    /// How much of `shown` has been expected already.
    seen: usize,
}

impl Pty {
    pub fn run(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::sh(sandbox, &format!("exec aegis-enc {arguments}"))
    }

    pub fn sh(sandbox: &Sandbox, script: &str) -> Self {
        let master =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let name = ptsname(&master, Vec::new()).unwrap();
        let slave = File::from(rustix::fs::open(name, flags, Mode::empty()).unwrap());
        tcsetwinsize(&slave, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();

        let mut command = sandbox.command(&["--ctty"], script);
        let copy = || slave.try_clone().unwrap();
        let child =
            command.env("TERM", "xterm").stdin(copy()).stdout(copy()).stderr(copy()).spawn();
        Self { master: master.into(), slave, child: child.unwrap(), shown: Vec::new(), seen: 0 }
    }

    fn read_available(&mut self) {
        let _would_block = self.master.read_to_end(&mut self.shown);
        // Wine's console hides and shows the cursor around each letter.
        for noise in [b"\x1b[?25l", b"\x1b[?25h"] {
            while let Some(start) = memmem::find(&self.shown[self.seen..], noise) {
                self.shown.drain(self.seen + start..self.seen + start + noise.len());
            }
        }
    }

    pub fn has_shown(&mut self, text: &str) -> bool {
        self.read_available();
        let found = memmem::find(&self.shown[self.seen..], text.as_bytes());
        found.inspect(|start| self.seen += start + text.len()).is_some()
    }

    #[track_caller]
    pub fn expect(mut self, text: &str) -> Self {
        let mut found = false;
        wait_until(text, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            found = self.has_shown(text);
            found || has_ended
        });
        assert!(found, "no {text:?} in {:?}", String::from_utf8_lossy(&self.shown));
        self
    }

    pub fn press(&mut self, keys: impl AsRef<[u8]>) {
        self.master.write_all(keys.as_ref()).unwrap();
    }

    #[track_caller]
    pub fn answer(self, prompt: &str, line: &str) -> Self {
        let mut pty = self.expect(prompt);
        pty.press(format!("{line}\n"));
        pty
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn echoes(&self) -> bool {
        tcgetattr(&self.slave).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
    }

    /// Checks the status as a shell shows it, and that echo is on. Returns all that was shown.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        wait_until("the program's end", || {
            self.read_available();
            self.child.try_wait().unwrap().is_some()
        });
        self.read_available();
        let (status, shown) = (self.child.wait().unwrap(), String::from_utf8_lossy(&self.shown));
        assert_eq!(status.code().or(status.signal().map(|it| 128 + it)), Some(code), "{shown:?}");
        assert!(self.echoes(), "echo was left off");
        shown.into()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
