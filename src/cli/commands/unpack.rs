//! `aegis-enc unpack` and `aegis-enc restore`, which differ only in their help.

use crate::archive::{EntryKind, Event, ReadMode, Stopped};
use crate::cli::archives::{
    Destination, OpenArchive, ReadPlan, RequestedPaths, print_entries, with_archive,
};
use crate::cli::args::Unpack;
use crate::cli::context::Context;
use crate::cli::exec::{Consumer, check_program};
use crate::cli::histories::find_history;
use crate::cli::reporter::Reporter;
use crate::disk::{ContentKind, Durability, FileSet, Output, Target, WritePolicy};
use crate::failure::{About, DiskError, Failure, Result, Status, UsageError};
use crate::folder::{
    ContentPrinter, OnExisting, Ownership, RestoreOptions, Restorer, Sink, relay, write_after_hole,
};
use crate::name::Name;
use crate::os;
use crate::plural::{count, entries};

pub(crate) fn unpack(args: &Unpack, context: &Context<'_>) -> Result<Status> {
    if args.same_owner && !os::is_root() {
        return Err(UsageError::Needs("--same-owner", "root").into());
    }
    let is_history = find_history(&args.input.archive, &args.input.snapshot)?.is_some();
    let read_mode = if args.salvage { ReadMode::Salvage } else { ReadMode::Unpack };
    let plan = ReadPlan {
        read_mode,
        destination: Destination::Stream,
        stdout: None,
        threads: args.threads.get().for_cpus(),
    };
    if args.stdout {
        return print_contents(args, plan, context);
    } else if !args.exec.is_empty() {
        if !is_history {
            return Err(UsageError::Needs("--exec", "a history").into());
        }
        check_program(&args.exec)?;
        return with_archive(&args.input, plan, context, |archive, reporter| {
            feed_program(args, archive, reporter)
        });
    } else if args.dry_run && args.salvage {
        return Err(UsageError::Conflict("--dry-run", "--salvage").into());
    }

    let mut options = options(args, is_history);
    if args.dry_run {
        let mut complete_options = None;
        return print_entries(&args.input, context, |entry, files_in_use| {
            let options = complete_options.get_or_insert_with(|| RestoreOptions {
                files_in_use: files_in_use.clone(),
                ..options.clone()
            });
            Ok(options
                .planned_path(entry)?
                .map(|path| format!("write {}\n", Name::of(&path)))
                .unwrap_or_default())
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
    let threads = plan.threads;
    with_archive(
        &args.input,
        ReadPlan { destination: Destination::Folder, ..plan },
        context,
        |archive, reporter| {
            options.files_in_use = archive.files_in_use.clone();
            restore_tree(archive, &options, threads, reporter)
        },
    )
}

/// The options of a restore, before the files that it reads are known.
fn options(args: &Unpack, is_history: bool) -> RestoreOptions {
    // An archive may come from a stranger, or from a USB stick where everything has mode 777. So by
    // default the umask decides whether others may write.
    const WRITE_FOR_OTHERS: u32 = 0o002;
    let keeps_modes = args.preserve || is_history || os::is_root();
    let ownership = if args.same_owner {
        Ownership::StoredWithPrivileges
    } else if is_history && os::is_root() && !args.no_same_owner {
        Ownership::Stored
    } else {
        Ownership::Restorer
    };
    let on_existing = if args.force {
        OnExisting::Replace
    } else if args.skip_existing {
        OnExisting::Keep
    } else {
        OnExisting::Refuse
    };
    RestoreOptions {
        mode_mask: if keeps_modes { 0 } else { os::umask() & WRITE_FOR_OTHERS },
        directory: args.output_dir.clone().unwrap_or_default(),
        on_existing,
        is_own_backup: is_history,
        ownership,
        strip_components: args.strip_components,
        durability: Durability::unless(args.no_sync),
        files_in_use: FileSet::default(),
    }
}

fn restore_tree(
    mut archive: OpenArchive<'_>,
    options: &RestoreOptions,
    threads: usize,
    reporter: &Reporter<'_>,
) -> Result<()> {
    let console = reporter.context.console;
    let name = archive.name.clone();
    let mut restorer = Restorer::new(options.clone(), threads, reporter)?;
    let open_existing = |entry: &_| options.open_existing(entry);
    let open_existing = options.reverts_existing().then_some(&open_existing as _);
    let read = relay(threads, |visit| archive.read(reporter, open_existing, visit), &mut |event| {
        restorer.handle(event)
    });
    let summary = restorer.finish(read.is_ok());
    console.progress.finish();
    if summary.leftovers > 0 {
        let files = count(summary.leftovers, "temporary file");
        console.notice(&name, format_args!("removed what an interrupted run had left: {files}"));
    }
    if summary.unprivileged > 0 {
        let number = summary.unprivileged;
        console.warn(&name, format_args!("left out the set-id bits or capabilities of {number} of its entries; give --same-owner to restore them"));
    }
    if summary.stripped_away > 0 && summary.entries + summary.skipped == 0 {
        let failure =
            Failure::general("nothing was written, because --strip-components leaves no name");
        return read.and(Err(Failure::new(&name, failure)));
    } else if summary.stripped_away > 0 {
        let files = count(summary.stripped_away, "file");
        console.warn(
            &name,
            format_args!("left out {files} with no name left after --strip-components"),
        );
    }
    let verb = if options.is_own_backup { "restored" } else { "unpacked" };
    let mut text = format!("{verb} {}", entries(summary.entries, summary.len));
    if summary.skipped > 0 {
        text += &format!(", and skipped {} that were there", summary.skipped);
    }
    reporter.inform(&name, text);
    read
}

fn print_contents(args: &Unpack, plan: ReadPlan<'_>, context: &Context<'_>) -> Result<Status> {
    let policy =
        WritePolicy::new(ContentKind::Plaintext, Durability::unless(args.no_sync), args.force);
    let target = Target::stdout()?;
    target.check_existing(args.force)?;
    with_archive(
        &args.input,
        ReadPlan { stdout: Some(&target), ..plan },
        context,
        |mut archive, reporter| {
            let output = Output::open(&target, policy, None)?;
            let requested = RequestedPaths::new(&args.input.paths);
            let mut printer =
                ContentPrinter::new(output, archive.name.clone(), &requested.spellings(), reporter);
            archive.read(reporter, None, &mut |event| printer.handle(event))?;
            printer.finish()
        },
    )
}

/// Checks the one file that is asked for, and only then starts the program.
fn feed_program(
    args: &Unpack,
    mut archive: OpenArchive<'_>,
    reporter: &Reporter<'_>,
) -> Result<()> {
    let mut sizes = Vec::new();
    archive.read(reporter, None, &mut |event| {
        if let Event::Start(entry) = event
            && entry.kind == EntryKind::File
        {
            sizes.push(entry.size);
        }
        Ok(())
    })?;
    let Some(history) = archive.history().filter(|_| !reporter.has_failed()) else { return Ok(()) };
    let [size] = sizes[..] else {
        return Err(UsageError::Needs("--exec", "the path of one file").into());
    };

    let mut consumer = Consumer::start(&args.exec, &history.opener.secret_reader)?;
    let mut written = 0;
    let mut is_refused = false;
    archive.read(reporter, None, &mut |event| {
        if let Event::Data(offset, bytes) = event {
            is_refused = write_after_hole(&mut consumer, &mut written, offset, bytes).is_err();
        }
        if is_refused { Err(Stopped) } else { Ok(()) }
    })?;
    if reporter.has_failed() {
        // Dropping the program kills it, so that it cannot take a short input for the whole.
        Ok(())
    } else if is_refused || write_after_hole(&mut consumer, &mut written, size, &[]).is_err() {
        Err(consumer.stopped_reading())
    } else {
        consumer.finish()
    }
}
