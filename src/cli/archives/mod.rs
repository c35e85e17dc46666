//! The steps that `list`, `unpack` and `verify --against` share, for an archive or a snapshot.

mod reading;
mod requested;

use std::mem;
use std::path::Path;

use crate::archive::{self, Event, Parents, ReadMode, Stopped};
use crate::cli::args::{ArchiveInput, InputArgs};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, check_stdout};
use crate::cli::reporter::Reporter;
use crate::disk::{CanonicalPath, FileSet, Target, print};
use crate::failure::{Failure, Result, Status};
use crate::folder::Sink;
use crate::format::Strictness;
use crate::history::History;
use crate::os;
use reading::Destination;
pub(crate) use reading::{Contents, OpenArchive};
pub(crate) use requested::RequestedPaths;

/// Lines are gathered into writes of about this many bytes.
const PRINT_LEN: usize = 32 << 10;

/// Runs `work` on the unlocked archive. `stdout` is given if `work` writes there.
pub(crate) fn with_archive(
    args: &ArchiveInput,
    read_mode: ReadMode,
    stdout: Option<&Target>,
    context: &Context<'_>,
    work: impl FnOnce(OpenArchive<'_>, &Reporter<'_>) -> Result<()>,
) -> Result<Status> {
    let history = History::find(&args.archive, args.at.as_ref())?;
    let excludes = args.excludes(context.console)?;
    let input_args = &input_of(&args.archive, history.as_ref());
    let strictness =
        if read_mode == ReadMode::Salvage { Strictness::Salvage } else { Strictness::Strict };
    let setup = DecryptionSetup::new(input_args, &args.secrets, &args.trust, strictness, context)?;
    let reporter = Reporter::new(false, context);
    let mut inputs = setup.list(input_args, &reporter)?;
    if let Some(stdout) = stdout {
        check_stdout(stdout, &inputs, &setup.secret_reader)?;
        if stdout.is_terminal() {
            context.console.progress.mute();
        } else if stdout.is_pipe() {
            context.console.progress.hide_unless_asked_for();
        }
    }
    let Some(opener) = setup.ask(&mut inputs)? else { return Ok(reporter.finish("read")) };

    let total_len = inputs.total_len(u64::MAX).filter(|_| history.is_none());
    let job = &mut inputs.jobs[0];
    let mut files_in_use = opener.secret_reader.files.clone();
    files_in_use.insert(job.input.source.location(), &job.input.stat);
    for path in history.iter().flat_map(History::files) {
        if let Ok(stat) = os::stat(&path) {
            files_in_use.insert(CanonicalPath::of(&path), &stat);
        }
    }
    let name = job.name();
    let destination = if stdout.is_some() { Destination::Stdout } else { Destination::Folder };
    let result = Contents::open(&opener, job, history.as_ref(), &reporter).and_then(|contents| {
        reporter.expect_work(total_len);
        let paths = &args.paths;
        work(
            OpenArchive { paths, read_mode, destination, excludes, contents, name, files_in_use },
            &reporter,
        )
    });
    reporter.report_if_failed(result.map_err(|failure| Failure::OfArchive(failure.into())));
    Ok(reporter.finish("read"))
}

/// Prints the text that `line` makes of each entry. `line` is also given the files in use.
pub(crate) fn print_entries(
    args: &ArchiveInput,
    context: &Context<'_>,
    mut line: impl FnMut(&archive::Entry, &FileSet) -> Result<String>,
) -> Result<Status> {
    with_archive(args, ReadMode::List, Some(&Target::stdout()?), context, |archive, reporter| {
        let mut text = String::new();
        let files_in_use = archive.files_in_use.clone();
        let read = archive.read(reporter, Parents::Unwanted, &mut |event| {
            if let Event::Start(entry) = event {
                match line(&entry, &files_in_use) {
                    Ok(line) => text += &line,
                    Err(failure) => reporter.fail(&Failure::OfArchive(failure.into())),
                }
            }
            if text.len() >= PRINT_LEN && !reporter.report_if_failed(print(mem::take(&mut text))) {
                return Err(Stopped);
            }
            Ok(())
        });
        print(text).and(read)
    })
}

/// The file to open first: an archive itself, or the newest of the snapshots that were asked for.
pub(crate) fn input_of(argument: &Path, history: Option<&History>) -> InputArgs {
    let newest = history.and_then(|history| history.snapshot_paths().next_back());
    InputArgs::of(vec![newest.unwrap_or(argument.into())])
}
