//! Renaming a file, even if another program has it or its target open.

use std::path::Path;
use std::time::Duration;
use std::{fs, io, thread};

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};

use super::directory::{Directory, while_writable};
use super::raw;
use crate::os::undo::with_undo_list;

impl Directory {
    pub(crate) fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let from = self.join(from);
        let to = self.join(to);
        match while_writable(&to, || retry_while_in_use(|| fs::rename(&from, &to))) {
            Err(error) if is_in_use(&error) => replace_in_two_steps(&from, &to),
            renamed => renamed,
        }
    }

    pub(crate) fn rename_without_replacing(&self, from: &Path, to: &Path) -> io::Result<()> {
        let from = self.join(from);
        let to = self.join(to);
        retry_while_in_use(|| raw::rename_to_new(&from, &to))
    }
}

fn is_in_use(error: &io::Error) -> bool {
    let code = error.raw_os_error().map(i32::cast_unsigned);
    matches!(code, Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
}

/// Retries `change`, because virus scanners and indexers hold each new file open for a moment.
fn retry_while_in_use(change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    for doublings in 0..10 {
        match change() {
            Err(error) if is_in_use(&error) => thread::sleep(Duration::from_millis(1 << doublings)),
            result => return result,
        }
    }
    change()
}

/// Only NTFS can replace an open file in one step. On other file systems the old file can still be
/// moved aside, if its readers allow that. If we are killed between the steps, the old file
/// survives under its `replaced-` name.
fn replace_in_two_steps(from: &Path, to: &Path) -> io::Result<()> {
    let aside = to.with_file_name(format!("replaced-{:016x}", getrandom::u64()?));
    with_undo_list(|_| {
        if fs::symlink_metadata(to)?.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        fs::rename(to, &aside)?;
        fs::rename(from, to).inspect_err(|_| _ = fs::rename(&aside, to))?;
        Directory::default().remove_file(&aside)
    })
}
