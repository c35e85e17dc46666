//! The user's editor, and the private directory in which it gets the plaintext.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use tempfile::TempDir;

use super::program::{Program, Withheld};
use crate::cli::report::Console;
use crate::error::os_message;
use crate::failure::{About, DiskFault, Failure, ProgramFault, Result};
use crate::name::Name;
use crate::os::{self, HeldSignals, KillScope};

const POLL: Duration = Duration::from_millis(20);
/// An editor that is asked to end has this long to give the terminal back.
const GRACE: Duration = Duration::from_secs(1);

/// A directory that only we can enter, with one file in it. All of it goes when this is dropped.
pub(super) struct Scratch<'a> {
    directory: TempDir,
    pub file: PathBuf,
    is_kept: bool,
    console: &'a Console,
}

impl<'a> Scratch<'a> {
    pub(super) fn new(file_name: &OsStr, console: &'a Console) -> Result<(Self, File)> {
        let places = env::var_os("XDG_RUNTIME_DIR")
            .map(PathBuf::from)
            .into_iter()
            .chain(["/dev/shm".into()]);
        let in_memory = places
            .filter(|place| os::is_in_memory(place))
            .find_map(|place| os::private_directory(&place).ok());
        let directory = match in_memory {
            Some(directory) => directory,
            None => {
                let name = Name::of(&env::temp_dir());
                console.warn(&name, "no directory in memory was found, so the plaintext goes here, and may reach a disk");
                os::private_directory(&env::temp_dir()).map_err(DiskFault::Create).about(&name)?
            }
        };
        // cmd can expand a `%` even in a name that it has had from a variable.
        let is_misread = cfg!(windows) && file_name.as_encoded_bytes().contains(&b'%');
        let file = directory.path().join(if is_misread { "text".as_ref() } else { file_name });
        let created = File::create_new(&file).map_err(DiskFault::Create).about(&Name::of(&file))?;
        // A file system without modes is no reason to refuse, since the directory is private.
        let _ = os::set_permission_bits(&created, 0o600);
        Ok((Self { directory, file, is_kept: false, console }, created))
    }

    /// Leaves the plaintext where it is, as the last way not to lose it.
    pub(super) fn keep(&mut self) {
        self.directory.disable_cleanup(true);
        self.is_kept = true;
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if !self.is_kept
            && let Err(error) = std::fs::remove_dir_all(self.directory.path())
            && error.kind() != io::ErrorKind::NotFound
        {
            let warning = format_args!(
                "it may hold plaintext, and cannot be removed: {}",
                os_message(&error)
            );
            self.console.warn(&Name::of(self.directory.path()), warning);
        }
    }
}

/// Runs the editor on `file` until it exits, or a signal asks us to end.
pub(super) fn run_editor(file: &Path, withheld: &Withheld, signals: &HeldSignals) -> Result<()> {
    let chosen =
        ["VISUAL", "EDITOR"].into_iter().filter_map(env::var_os).find(|line| !line.is_empty());
    let line = chosen.unwrap_or(os::DEFAULT_EDITOR.into());
    let name = Name::of(line.as_ref());
    let mut command = withheld.command(os::SHELL.as_ref());
    os::give_shell_line(&mut command, &line, file);
    let status = signals.without_the_keyboard(|| {
        let mut editor = Program::start(name.clone(), command, withheld, KillScope::All)?;
        wait(&mut editor, signals)
    });
    match status.map_err(ProgramFault::Start).about(&name)? {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(Failure::new(&name, ProgramFault::Failed(status))),
        None => Err(ProgramFault::Interrupted.into()),
    }
}

/// Returns `None` if a signal has come first.
fn wait(editor: &mut Program, signals: &HeldSignals) -> io::Result<Option<ExitStatus>> {
    while !signals.has_one() {
        if let Some(status) = editor.child.try_wait()? {
            if status.success() {
                editor.release();
            }
            return Ok(Some(status));
        }
        thread::sleep(POLL);
    }
    editor.ask_to_end();
    let asked = Instant::now();
    while editor.child.try_wait()?.is_none() && asked.elapsed() < GRACE {
        thread::sleep(POLL);
    }
    Ok(None)
}
