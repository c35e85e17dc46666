//! `aegis-enc unpack`.

use std::collections::HashSet;
use std::io::{self, Read, Write};

use crate::archive::{EntryKind, Event, Parents, Purpose, Stopped, components};
use crate::cli::archives::OpenArchive;
use crate::cli::args::Unpack;
use crate::cli::context::Context;
use crate::cli::histories::find_history;
use crate::cli::messages::Status;
use crate::disk::{ContentKind, Durability, FileSet, Output, Target, WritePolicy};
use crate::error::Error;
use crate::failure::{DiskError, Failure, RestoreError, Result, UsageError};
use crate::folder::{OnExisting, RestoreOptions, Restorer, Sink, relay};
use crate::name::Name;
use crate::os;
use crate::plural::{count, entries};

pub(crate) fn unpack(args: &Unpack, context: &Context<'_>) -> Result<Status> {
    if args.same_owner && !os::is_root() {
        return Err(UsageError::Needs("--same-owner", "root").into());
    }
    let purpose = if args.salvage { Purpose::Salvage } else { Purpose::Unpack };
    let on_existing = if args.force {
        OnExisting::Replace
    } else if args.skip_existing {
        OnExisting::Keep
    } else {
        OnExisting::Refuse
    };
    // An archive may be a stranger's, or come from a stick where everything has mode 777.
    const WRITE_FOR_OTHERS: u32 = 0o002;
    let is_history = find_history(&args.input.archive, args.input.at.as_ref())?.is_some();
    let keeps_modes = args.preserve || is_history || os::is_root();
    let withheld_bits = if keeps_modes { 0 } else { os::umask() & WRITE_FOR_OTHERS };
    let options = |files_in_use: &FileSet| RestoreOptions {
        withheld_bits,
        directory: args.output_dir.clone().unwrap_or_default(),
        on_existing,
        same_owner: args.same_owner,
        durability: Durability::unless(args.no_sync),
        files_in_use: files_in_use.clone(),
    };
    if args.stdout {
        return print_contents(args, purpose, context);
    } else if args.dry_run && args.salvage {
        return Err(UsageError::Conflict("--dry-run", "--salvage").into());
    } else if args.dry_run {
        return OpenArchive::print_lines(&args.input, context, |entry, files_in_use| {
            let path = options(files_in_use).planned_path(entry)?;
            Ok(path.map(|path| format!("write {}\n", Name::of(&path))).unwrap_or_default())
        });
    }
    // An earlier run may have left the directory read-only, and a rerun opens it again.
    if let Some(directory) = &args.output_dir
        && (on_existing == OnExisting::Refuse || !os::is_directory(directory))
    {
        os::check_nearest_writable(directory)
            .map_err(|error| Failure::new(&Name::of(directory), DiskError::Create(error)))?;
    }
    OpenArchive::with(&args.input, purpose, None, context, |archive, reporter| {
        let (name, mut restorer) = (
            archive.name.clone(),
            Restorer::new(options(&archive.files_in_use), args.threads.get().for_cpus(), reporter)?,
        );
        let read = relay(
            args.threads.get().for_cpus(),
            |visit| archive.read(reporter, Parents::Wanted, visit),
            &mut |event| restorer.handle(event),
        );
        let restored = restorer.finish(read.is_ok());
        context.console.progress.finish();
        if restored.leftovers > 0 {
            let files = count(restored.leftovers, "temporary file");
            context
                .console
                .notice(&name, format_args!("removed what an interrupted run had left: {files}"));
        }
        let skipped = match restored.skipped {
            0 => String::new(),
            number => format!(", and skipped {number} that were there"),
        };
        reporter.inform(
            &name,
            format_args!("unpacked {}{skipped}", entries(restored.entries, restored.len)),
        );
        read
    })
}

fn print_contents(args: &Unpack, purpose: Purpose, context: &Context<'_>) -> Result<Status> {
    let policy =
        WritePolicy::new(ContentKind::Plaintext, Durability::unless(args.no_sync), args.force);
    let target = Target::stdout()?;
    target.check_existing(args.force)?;
    OpenArchive::with(&args.input, purpose, Some(&target), context, |archive, reporter| {
        let mut output = Output::open(&target, policy, None)?;
        let (name, mut size, mut written) = (archive.name.clone(), 0, 0);
        let mut printed = HashSet::new();
        archive.read(reporter, Parents::Unwanted, &mut |event| {
            let (offset, bytes): (u64, &[u8]) = match event {
                Event::Start(entry) => {
                    // As in tar, a file is printed once, under the first of its names.
                    let key = |path| {
                        *blake3::hash(&components(path).collect::<Vec<_>>().join(&b'/')).as_bytes()
                    };
                    if entry.kind == EntryKind::HardLink && !printed.contains(&key(&entry.link)) {
                        reporter.fail(&Failure::new(
                            &Name::stored(&entry.path),
                            Failure::Restore(RestoreError::LinkToOther(Name::stored(&entry.link))),
                        ));
                    }
                    printed.insert(key(&entry.path));
                    (size, written) = (entry.size, 0);
                    return Ok(());
                }
                Event::Data(offset, bytes) => (offset, bytes),
                Event::End => (size, &[]),
                _ => return Ok(()),
            };
            let hole = io::copy(&mut io::repeat(0).take(offset - written), &mut output);
            let result = hole.and_then(|_| output.write_all(bytes));
            written = offset + bytes.len() as u64;
            let result = result.map_err(|error| output.blame(Error::write(error), &name));
            if reporter.report_if_failed(result) { Ok(()) } else { Err(Stopped) }
        })?;
        output.finish().map(drop)
    })
}
