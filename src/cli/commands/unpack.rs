//! `aegis-enc unpack`.

use crate::archive::{Parents, ReadMode};
use crate::cli::archives::{OpenArchive, print_entries, with_archive};
use crate::cli::args::Unpack;
use crate::cli::context::Context;
use crate::cli::reporter::Reporter;
use crate::disk::{ContentKind, Durability, FileSet, Output, Target, WritePolicy};
use crate::failure::{About, DiskError, Result, Status, UsageError};
use crate::folder::{ContentPrinter, OnExisting, RestoreOptions, Restorer, relay};
use crate::history::History;
use crate::name::Name;
use crate::os;
use crate::plural::{count, entries};

pub(crate) fn unpack(args: &Unpack, context: &Context<'_>) -> Result<Status> {
    if args.same_owner && !os::is_root() {
        return Err(UsageError::Needs("--same-owner", "root").into());
    }
    let read_mode = if args.salvage { ReadMode::Salvage } else { ReadMode::Unpack };
    let is_history = History::find(&args.input.archive, args.input.at.as_ref())?.is_some();
    if args.stdout {
        return print_contents(args, read_mode, context);
    } else if args.dry_run && args.salvage {
        return Err(UsageError::Conflict("--dry-run", "--salvage").into());
    }
    // An archive may come from a stranger, or from a USB stick where everything has mode 777. So by
    // default the umask decides whether others may write.
    const WRITE_FOR_OTHERS: u32 = 0o002;
    let keeps_modes = args.preserve || is_history || os::is_root();
    let mode_mask = if keeps_modes { 0 } else { os::umask() & WRITE_FOR_OTHERS };
    if args.dry_run {
        return print_entries(&args.input, context, |entry, files_in_use| {
            let path = options(args, mode_mask, files_in_use).planned_path(entry)?;
            Ok(path.map(|path| format!("write {}\n", Name::of(&path))).unwrap_or_default())
        });
    }
    // An earlier run may have left the directory read-only, and a second run makes it writable again.
    let is_second_run = args.force || args.skip_existing;
    if let Some(directory) = &args.output_dir
        && !(is_second_run && os::is_directory(directory))
    {
        os::check_nearest_writable(directory)
            .map_err(DiskError::Create)
            .about(&Name::of(directory))?;
    }
    with_archive(&args.input, read_mode, None, context, |archive, reporter| {
        let options = options(args, mode_mask, &archive.files_in_use);
        restore_tree(archive, options, args.threads.get().for_cpus(), reporter)
    })
}

fn options(args: &Unpack, mode_mask: u32, files_in_use: &FileSet) -> RestoreOptions {
    let on_existing = if args.force {
        OnExisting::Replace
    } else if args.skip_existing {
        OnExisting::Keep
    } else {
        OnExisting::Refuse
    };
    RestoreOptions {
        mode_mask,
        directory: args.output_dir.clone().unwrap_or_default(),
        on_existing,
        same_owner: args.same_owner,
        durability: Durability::unless(args.no_sync),
        files_in_use: files_in_use.clone(),
    }
}

fn restore_tree(
    archive: OpenArchive<'_>,
    options: RestoreOptions,
    threads: usize,
    reporter: &Reporter<'_>,
) -> Result<()> {
    let console = reporter.context.console;
    let name = archive.name.clone();
    let mut restorer = Restorer::new(options, threads, reporter)?;
    let read =
        relay(threads, |visit| archive.read(reporter, Parents::Wanted, visit), &mut |event| {
            restorer.handle(event)
        });
    let summary = restorer.finish(read.is_ok());
    console.progress.finish();
    if summary.leftovers > 0 {
        let files = count(summary.leftovers, "temporary file");
        console.notice(&name, format_args!("removed what an interrupted run had left: {files}"));
    }
    let mut text = format!("unpacked {}", entries(summary.entries, summary.len));
    if summary.skipped > 0 {
        text += &format!(", and skipped {} that were there", summary.skipped);
    }
    reporter.inform(&name, text);
    read
}

fn print_contents(args: &Unpack, read_mode: ReadMode, context: &Context<'_>) -> Result<Status> {
    let policy =
        WritePolicy::new(ContentKind::Plaintext, Durability::unless(args.no_sync), args.force);
    let target = Target::stdout()?;
    target.check_existing(args.force)?;
    with_archive(&args.input, read_mode, Some(&target), context, |archive, reporter| {
        let output = Output::open(&target, policy, None)?;
        let mut printer = ContentPrinter::new(output, archive.name.clone(), reporter);
        archive.read(reporter, Parents::Unwanted, &mut |event| printer.handle(event))?;
        printer.finish()
    })
}
