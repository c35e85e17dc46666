//! The user's editor, and the private directory in which it gets the plaintext.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use tempfile::TempDir;

use crate::cli::messages::Console;
use crate::error::os_message;
use crate::failure::{About, DiskError, EditError, Failure, ProgramError, Result};
use crate::folder::is_clutter;
use crate::name::Name;
use crate::os::{self, DeferredSignals, FileKind, KillScope};
use crate::program::{Program, SecretHandles};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// An editor that is asked to end has this long to give the terminal back.
const GRACE: Duration = Duration::from_secs(1);

/// A private directory with one file in it. Dropping this removes the directory and its contents.
pub(super) struct EditDirectory<'a> {
    directory: TempDir,
    pub file: PathBuf,
    is_kept: bool,
    console: &'a Console,
}

/// Creates a private directory in the first of the usual temporary directories that is in memory
/// and writable.
fn directory_in_memory() -> Option<TempDir> {
    let mut candidates: Vec<PathBuf> =
        Vec::from_iter(env::var_os("XDG_RUNTIME_DIR").map(Into::into));
    candidates.extend(["/dev/shm".into(), env::temp_dir()]);
    candidates.retain(|candidate| os::is_on_memory_file_system(candidate));
    candidates.iter().find_map(|candidate| os::create_private_temp_dir(candidate).ok())
}

/// Fails on Linux if no directory in memory is found, because Linux can always provide one.
pub(super) fn check_memory_directory() -> Result<()> {
    if cfg!(target_os = "linux") && directory_in_memory().is_none() {
        return Err(EditError::NoMemoryDirectory.into());
    }
    Ok(())
}

impl<'a> EditDirectory<'a> {
    pub(super) fn new(file_name: &OsStr, console: &'a Console) -> Result<(Self, File)> {
        let directory = match directory_in_memory() {
            Some(directory) => directory,
            None if cfg!(target_os = "linux") => return Err(EditError::NoMemoryDirectory.into()),
            None => {
                let name = Name::of(&env::temp_dir());
                console.warn(&name, "no directory in memory was found, so the plaintext goes here, and may reach a disk");
                os::create_private_temp_dir(&env::temp_dir())
                    .map_err(DiskError::Create)
                    .about(&name)?
            }
        };
        // cmd.exe expands `%` even in a name that comes from a variable, so such a name is not
        // used.
        let is_misread = cfg!(windows) && file_name.as_encoded_bytes().contains(&b'%');
        let file = directory.path().join(if is_misread { "text".as_ref() } else { file_name });
        let created = File::create_new(&file).map_err(DiskError::Create).about(&Name::of(&file))?;
        // A file system without modes is no reason to refuse, since the directory is private.
        let _ = os::set_permission_bits(&created, 0o600);
        Ok((Self { directory, file, is_kept: false, console }, created))
    }

    /// The other files that the editor has left, which may hold text that is nowhere else.
    ///
    /// Once the file itself has been saved, a backup named `*~` holds only older text. So does a swap
    /// file, if the editor has ended well.
    pub(super) fn other_files(&self, has_editor_succeeded: bool, was_saved: bool) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let mut directories = vec![self.directory.path().to_owned()];
        while let Some(directory) = directories.pop() {
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                let path = entry.path();
                let name = entry.file_name().to_string_lossy().into_owned();
                let is_outdated =
                    was_saved && name.ends_with('~') || has_editor_succeeded && is_swap_file(&name);
                match os::stat_link(&path) {
                    Ok(stat) if stat.kind == FileKind::Directory => directories.push(path),
                    _ if path == self.file || is_outdated || is_clutter(name.as_ref()) => {}
                    Ok(stat) if stat.kind == FileKind::Regular && stat.len > 0 => files.push(path),
                    _ => {}
                }
            }
        }
        files.sort();
        files
    }

    /// Leaves the plaintext in place, as a last resort when it cannot be saved.
    pub(super) fn keep(&mut self) {
        self.directory.disable_cleanup(true);
        self.is_kept = true;
    }
}

/// vim's swap files end in .swp, .swo and so on, and Emacs puts its own between number signs.
pub(super) fn is_swap_file(name: &str) -> bool {
    let is_vims = name.rsplit_once(".sw").is_some_and(|(_, letter)| letter.len() == 1);
    is_vims || name.ends_with(".kate-swp") || name.starts_with('#') && name.ends_with('#')
}

impl Drop for EditDirectory<'_> {
    fn drop(&mut self) {
        if !self.is_kept
            && let Err(error) = fs::remove_dir_all(self.directory.path())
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
pub(super) fn run_editor(
    file: &Path,
    secret_handles: &SecretHandles,
    signals: &DeferredSignals,
) -> Result<()> {
    let chosen =
        ["VISUAL", "EDITOR"].into_iter().filter_map(env::var_os).find(|line| !line.is_empty());
    let line = chosen.unwrap_or(os::DEFAULT_EDITOR.into());
    let name = Name::of(line.as_ref());
    let mut command = secret_handles.command(os::SHELL.as_ref());
    os::set_editor_command(&mut command, &with_private_options(line), file);
    let status = signals.ignoring_keyboard_signals(|| {
        let mut editor = Program::start(name.clone(), command, secret_handles, KillScope::All)?;
        wait(&mut editor, signals)
    });
    match status.map_err(ProgramError::Start).about(&name)? {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(Failure::new(&name, ProgramError::Failed(status))),
        None => Err(ProgramError::Interrupted.into()),
    }
}

/// Adds options that keep vim and neovim from copying text to their history, undo, backup and swap
/// files on disk.
///
/// `-n` keeps them from making a swap file at the start. The `-c` commands run after the user's own
/// settings, and put the swap file beside the plaintext. The autocommand overrides any of the
/// user's autocommands.
fn with_private_options(line: OsString) -> OsString {
    const OPTIONS: &str = " -i NONE -n -c \"set nobackup nowritebackup directory=. updatecount=200\" \
        -c \"silent! set noundofile viminfo=\" \
        -c \"autocmd BufWritePre,VimLeavePre * silent! set nobackup nowritebackup noundofile viminfo=\"";
    let Some(text) = line.to_str() else { return line };
    let mut end = 0;
    let mut previous = "";
    // The editor may follow other programs, as in `nice vim` or `xterm -e vim`.
    while end < text.trim_end().len() {
        let rest = text[end..].trim_start();
        let word = match rest.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                rest[1..].find(quote).map_or(rest, |len| &rest[..len + 2])
            }
            _ => rest.split_whitespace().next().unwrap_or_default(),
        };
        end = text.len() - rest.len() + word.len();
        let is_options_value =
            previous.starts_with("--") && previous.len() > 2 && !previous.contains('=');
        let program = Path::new(word.trim_matches(['"', '\'']));
        // In `sh editor`, the second word is a script here, and not a program on the PATH.
        let is_script = !previous.is_empty() && program.is_relative() && program.exists();
        if !is_options_value && !is_script && !word.contains('=') && is_vim(program) {
            return [&text[..end], OPTIONS, &text[end..]].concat().into();
        }
        previous = word;
    }
    line
}

/// `vi` and `editor` are often links to vim.
fn is_vim(program: &Path) -> bool {
    let has_vims_name = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.split(['.', '-']).next().unwrap_or_default();
        ["vim", "nvim", "gvim", "mvim", "rvim", "vimx"].contains(&stem)
    };
    let search_path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&search_path).map(|directory| directory.join(program));
    has_vims_name(program)
        || candidates
            .find(|path| os::is_executable(path))
            .is_some_and(|path| os::real_path(&path).is_ok_and(|real| has_vims_name(&real)))
}

/// Returns `None` if a signal has come first.
fn wait(editor: &mut Program, signals: &DeferredSignals) -> io::Result<Option<ExitStatus>> {
    while !signals.has_pending_signal() {
        if let Some(status) = editor.child.try_wait()? {
            if status.success() {
                editor.release();
            }
            return Ok(Some(status));
        }
        thread::sleep(POLL_INTERVAL);
    }
    editor.terminate();
    let requested = Instant::now();
    while editor.child.try_wait()?.is_none() && requested.elapsed() < GRACE {
        thread::sleep(POLL_INTERVAL);
    }
    Ok(None)
}
