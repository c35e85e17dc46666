//! One run of the editor, and saving all the text that it leaves.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use crate::cli::decryption::report_reading;
use crate::cli::editor::{EditDirectory, is_swap_file, run_editor};
use crate::cli::reporter::Reporter;
use crate::cli::secrets::SecretReader;
use crate::disk::{
    Committer, ContentKind, Durability, Existing, Input, InputSource, NoObserver, Output, Target,
    WritePolicy, parent_of,
};
use crate::error::Error;
use crate::failure::{About, DiskError, EditError, Failure, ProgramError, Result, Status};
use crate::file::{self, OnDamage, Options, Serial, UnlockedFile, WHOLE};
use crate::folder::Sink;
use crate::keys::Recipients;
use crate::name::Name;
use crate::os::{self, DeferredSignals, FileKind};

/// An editor that exits sooner than this has probably opened a window and returned without waiting
/// for it.
const MIN_EDITING_TIME: Duration = Duration::from_secs(1);

/// Everything has been checked and asked for, and the plaintext can be given to the editor.
pub(super) struct Session<'a> {
    pub target: &'a Target,
    pub old: Option<UnlockedFile<Input<'a>>>,
    pub recipients: Recipients,
    pub options: Options,
    pub secret_reader: &'a SecretReader<'a>,
    pub reporter: &'a Reporter<'a>,
}

impl Session<'_> {
    /// A signal takes effect only once the edit is safe, and the plaintext is gone.
    pub(super) fn run(mut self) -> Result<Status> {
        let reporter = self.reporter;
        // The main thread only waits, because a signal such as SIGABRT stops the thread that gets it.
        thread::scope(|scope| {
            let work = scope.spawn(|| {
                let signals = os::defer_signals();
                reporter.report_if_failed(self.edit(&signals));
            });
            work.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        });
        Ok(reporter.finish("edited"))
    }

    fn edit(&mut self, signals: &DeferredSignals) -> Result<()> {
        let console = self.secret_reader.context.console;
        let name = &self.target.name;
        let (mut edit_directory, file) =
            EditDirectory::new(plain_name(self.target.path().unwrap_or(Path::new(""))), console)?;
        if let Some(old) = &mut self.old {
            old.copy_to(&mut UntilSignal(file, signals), WHOLE, OnDamage::Stop, Serial)
                .about(name)?;
            report_reading(console, name, &old.report());
        } else {
            drop(file);
        }
        let before = hash_of(&edit_directory.file)?;
        let started = Instant::now();
        let edited = run_editor(&edit_directory.file, &self.secret_reader.secret_handles, signals);
        let returned_at_once = started.elapsed() < MIN_EDITING_TIME;
        let after = hash_of(&edit_directory.file).ok();
        let format = OutputFormat::of(self.old.as_ref());

        let mut other_files = edit_directory.other_files(edited.is_ok(), after != Some(before));
        other_files.retain(|path| {
            hash_of(path).ok().is_none_or(|hash| hash != before && Some(hash) != after)
        });
        let outcome = if !os::stat(&edit_directory.file)
            .is_ok_and(|stat| stat.kind == FileKind::Regular)
        {
            edited.and(Err(Failure::new(
                name,
                Failure::general(
                    "the editor has left no regular file under this name, so nothing was saved",
                ),
            )))
        } else if after != Some(before) {
            self.save_or_rescue(edited, &mut edit_directory, &format, signals);
            Ok(())
        } else if returned_at_once && other_files.is_empty() {
            edited.and(Err(Failure::new(name, EditError::ReturnedAtOnce)))
        } else {
            let is_new = self.old.is_none();
            let notice = if is_new { "not made, since nothing was written" } else { "unchanged" };
            edited.map(|()| console.notice(name, notice))
        };
        self.reporter.report_if_failed(outcome);
        for path in other_files {
            let other_name = Name::of(path.file_name().unwrap_or_default().as_ref());
            self.reporter.fail(&Failure::new(
                name,
                Failure::general(format!("the editor has left text in another file, {other_name}")),
            ));
            self.rescue(&path, &mut edit_directory, &OutputFormat::bare(format.content));
        }
        Ok(())
    }

    fn save_or_rescue(
        &mut self,
        edited: Result<()>,
        edit_directory: &mut EditDirectory<'_>,
        format: &OutputFormat,
        signals: &DeferredSignals,
    ) {
        let may_save = edited.and_then(|()| {
            if signals.has_pending_signal() {
                Err(ProgramError::Interrupted.into())
            } else {
                Ok(())
            }
        });
        let replaced = self.old.take().map(UnlockedFile::into_stored);
        match may_save.and_then(|()| self.save(&edit_directory.file, self.target, format, replaced))
        {
            Ok(()) => self.reporter.inform(&self.target.name, "saved"),
            Err(failure) => {
                self.reporter.fail(&failure);
                self.rescue(&edit_directory.file.clone(), edit_directory, format);
            }
        }
    }

    fn save(
        &self,
        plaintext: &Path,
        target: &Target,
        format: &OutputFormat,
        replaced: Option<Input<'_>>,
    ) -> Result<()> {
        let console = self.secret_reader.context.console;
        let mut input = open_regular(plaintext)?;
        let mut output = Output::open(
            target,
            WritePolicy::new(format.content, Durability::Synced, false),
            None,
        )?;
        let mut write = || {
            output.write_all(format.text_before.as_bytes()).map_err(Error::write)?;
            file::create(&mut output, &self.recipients, &self.options)?
                .copy_from(&mut input, Serial)?;
            output.write_all(format.text_after.as_bytes()).map_err(Error::write)
        };
        write().about(&target.name)?;
        if let Some(old) = &replaced {
            for part in output.copy_access(&old.file)? {
                console.warn(&target.name, format_args!("{part} could not be kept"));
            }
            if old.stat.links > 1 {
                console.warn(&target.name, "its other hard links keep the old text");
            }
        }
        let mut change = output.finish()?;
        // The old file is closed here, because some file systems cannot replace an open one.
        if let (Some(change), Some(old)) = (&mut change, replaced) {
            change.existing = Existing::Input(old.stat);
        }
        Committer::new(Durability::Synced, console).commit_alone(change).map_err(|failure| {
            match failure.cause() {
                Failure::Disk(DiskError::Changed | DiskError::Appeared) => Failure::new(
                    &target.name,
                    Failure::general("was written by something else while you were editing it"),
                ),
                _ => failure,
            }
        })
    }

    /// Keeps changed text under another name: beside the file, or else wherever that can be done.
    fn rescue(
        &self,
        plaintext: &Path,
        edit_directory: &mut EditDirectory<'_>,
        format: &OutputFormat,
    ) {
        let console = self.secret_reader.context.console;
        let path = self.target.path().unwrap_or(Path::new(""));
        let suffix = format!("edited-{:08x}.aegis", getrandom::u32().unwrap_or(std::process::id()));
        let own_name = plaintext.file_name().unwrap_or_default().to_string_lossy();
        // A swap file's name starts with a dot, which would hide the copy.
        let visible_name = format!("{}.{suffix}", own_name.trim_start_matches('.'));
        let mut candidates = vec![path.with_file_name(visible_name), parent_of(path).join(&suffix)];
        for directory in env::home_dir().into_iter().chain([env::temp_dir()]) {
            candidates.push(directory.join(&suffix));
        }
        let hint = if plaintext != edit_directory.file && is_swap_file(&own_name) {
            "\nhint: it is a swap file; decrypt it into a directory in memory, and open it as your editor recovers one, such as with `vim -r`"
        } else {
            ""
        };
        let outcome =
            if plaintext == edit_directory.file { "not saved; your text" } else { "that text" };
        for candidate in candidates {
            if let Ok(target) = Target::derived(candidate)
                && self.save(plaintext, &target, format, None).is_ok()
            {
                let message = format!("{outcome} is kept, encrypted, in {}{hint}", target.name);
                return console.damage(&self.target.name, message);
            }
        }
        let message = format!("{outcome} is left, NOT encrypted, in {}", Name::of(plaintext));
        console.damage(&self.target.name, message);
        edit_directory.keep();
    }
}

/// How the edited text is written, which depends on the file that it came from.
struct OutputFormat {
    content: ContentKind,
    /// The text that stood around the old file's armor.
    text_before: String,
    text_after: String,
}

impl OutputFormat {
    fn bare(content: ContentKind) -> Self {
        Self { content, text_before: String::new(), text_after: String::new() }
    }

    fn of(old: Option<&UnlockedFile<Input<'_>>>) -> Self {
        let content =
            if old.is_some() { ContentKind::Replacement } else { ContentKind::Ciphertext };
        let (before, after) = old.map_or(("", ""), UnlockedFile::text_around);
        Self { content, text_before: before.into(), text_after: after.into() }
    }
}

/// The name without our suffix, so that the editor knows the kind of text.
fn plain_name(path: &Path) -> &OsStr {
    let has_suffix =
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("aegis"));
    let name = if has_suffix { path.file_stem() } else { path.file_name() };
    name.filter(|name| *name != "." && *name != "..").unwrap_or("text".as_ref())
}

fn hash_of(path: &Path) -> Result<blake3::Hash> {
    open_regular(path)?.hash()
}

/// Does not wait if a FIFO has taken the file's place.
fn open_regular(path: &Path) -> Result<Input<'static>> {
    Input::open(&InputSource::File { path: path.into(), depth: 0, id: None }, &NoObserver)
}

/// A file whose writes fail once a signal has arrived, so that decrypting a large file can be
/// interrupted.
struct UntilSignal<'a>(File, &'a DeferredSignals);

impl Write for UntilSignal<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.1.has_pending_signal() {
            return Err(io::Error::other(ProgramError::Interrupted));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
