//! The steps that `list`, `unpack` and `verify --against` share, for an archive or a snapshot.

mod gaps;
mod reading;
mod requested;

use std::mem;
use std::path::Path;

use crate::archive::{self, Event, ReadMode, Stopped};
use crate::cli::args::{ArchiveInput, InputArgs, SnapshotArgs};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, check_stdout};
use crate::cli::histories::{OpenHistory, files_of_history, find_history};
use crate::cli::reporter::Reporter;
use crate::disk::{FileSet, Target, print};
use crate::failure::{About, Failure, PlanError, Result, Status};
use crate::folder::Sink;
use crate::format::Strictness;
use crate::history::{History, choose_by_name};
pub(crate) use reading::{Contents, Destination, OpenArchive};
pub(crate) use requested::RequestedPaths;

/// Lines are gathered into writes of about this many bytes.
const PRINT_LEN: usize = 32 << 10;

/// How a command is going to read an archive.
pub(crate) struct ReadPlan<'t> {
    pub read_mode: ReadMode,
    pub destination: Destination,
    /// Standard output, if the command writes there.
    pub stdout: Option<&'t Target>,
    pub threads: usize,
}

/// Runs `work` on the unlocked archive, or on the chosen snapshot of a history.
pub(crate) fn with_archive(
    args: &ArchiveInput,
    plan: ReadPlan<'_>,
    context: &Context<'_>,
    work: impl FnOnce(OpenArchive<'_>, &Reporter<'_>) -> Result<()>,
) -> Result<Status> {
    let ReadPlan { read_mode, destination, stdout, threads } = plan;
    let history = find_history(&args.archive, &args.snapshot)?;
    let excludes = args.excludes(context.console)?;
    let input_args = &input_of(&args.archive, history.as_ref(), &args.snapshot)?;
    let strictness =
        if read_mode == ReadMode::Salvage { Strictness::Salvage } else { Strictness::Strict };
    let setup = DecryptionSetup::new(input_args, &args.secrets, &args.trust, strictness, context)?;
    let reporter = &if history.is_some() {
        Reporter::for_history(context)
    } else {
        Reporter::new(false, context)
    };
    let mut inputs = setup.list(input_args, reporter)?;
    let mut files_in_use = setup.secret_reader.files.clone();
    if let Some(history) = &history {
        files_in_use = files_of_history(history, files_in_use);
    }
    if let Some(stdout) = stdout {
        check_stdout(stdout, &inputs, &setup.secret_reader)?;
        if stdout.is_in_set(&files_in_use) {
            return Err(Failure::new(&stdout.name, PlanError::OutputIsInput));
        } else if stdout.is_terminal() {
            context.console.progress.mute();
        } else if stdout.is_pipe() {
            context.console.progress.hide_unless_asked_for();
        }
    }
    let Some(opener) = &setup.ask(&mut inputs)? else { return Ok(reporter.finish("read")) };

    let total_len = inputs.total_len(u64::MAX).filter(|_| history.is_none());
    let job = &mut inputs.jobs[0];
    files_in_use.insert(job.input.source.location(), &job.input.stat);
    let history = history.as_ref().map(|history| {
        OpenHistory::new(history, opener, reporter, threads, args.snapshot.trust_unsigned)
    });
    let opened = Contents::open(opener, job, history.as_ref(), &args.snapshot);
    let result = opened.and_then(|(contents, name)| {
        reporter.expect_work(total_len);
        let paths = &args.paths;
        work(
            OpenArchive { paths, read_mode, destination, excludes, contents, name, files_in_use },
            reporter,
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
    let stdout = Some(&Target::stdout()?);
    let plan = ReadPlan {
        read_mode: ReadMode::List,
        destination: Destination::Stream,
        stdout,
        threads: 1,
    };
    with_archive(args, plan, context, |mut archive, reporter| {
        let mut text = String::new();
        let files_in_use = archive.files_in_use.clone();
        let read = archive.read(reporter, None, &mut |event| {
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

/// The file whose header decides what to prompt for: an archive itself, or the snapshot that the
/// names suggest.
pub(crate) fn input_of(
    argument: &Path,
    history: Option<&History>,
    args: &SnapshotArgs,
) -> Result<InputArgs> {
    let Some(history) = history else { return Ok(InputArgs::of(vec![argument.into()])) };
    let id = choose_by_name(&history.snapshots, args.at.as_ref()).about(&history.name())?;
    Ok(InputArgs::of(vec![history.snapshot_path(&id)]))
}
