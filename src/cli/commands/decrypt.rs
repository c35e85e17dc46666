//! `aegis-enc decrypt`.

use std::io;
use std::ops::Range;

use crate::api::ReadOptions;
use crate::cli::archive_detector::{ArchiveDetector, of_archive_if};
use crate::cli::args::{DECRYPT_EXAMPLES, Decrypt};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, FileOpener, report_reading};
use crate::cli::exec::{Consumer, check_program};
use crate::cli::habits::mention_unused_stdout;
use crate::cli::messages::Verbosity;
use crate::cli::reporter::{JobReport, Reporter};
use crate::disk::{ContentKind, Target, WritePolicy};
use crate::error::Error;
use crate::failure::{About, Failure, Result, Status, UsageError, VerifyError};
use crate::file::{self, OnDamage};
use crate::folder::{InputSpec, Inputs, Job, JobOutcome, Outputs, Planner};
use crate::format::Strictness;

pub(crate) fn decrypt(args: &Decrypt, context: &Context<'_>) -> Result<Status> {
    let Decrypt { inputs, outputs, .. } = args;
    check_usage(args)?;
    let strictness = if args.salvage { Strictness::Salvage } else { Strictness::Strict };
    let setup = DecryptionSetup::new(inputs, &args.secrets, &args.trust, strictness, context)?;
    let reporter = Reporter::new(inputs.are_several(), context);
    let spec = inputs.spec_for(outputs, &setup.secret_reader.files, context.console)?;
    let threads = args.threads.get();

    if !args.exec.is_empty() {
        return decrypt_to_program(args, setup, &spec, &reporter);
    }

    let policy = WritePolicy { is_sparse: args.sparse, ..outputs.policy(ContentKind::Plaintext) };
    let mut plan = Planner::plan_all(
        &spec,
        outputs.destination(),
        outputs.batch_options(),
        policy,
        &reporter,
    )?;
    if outputs.dry_run {
        return reporter.dry_run(&plan, &[], "decrypted");
    }
    if !inputs.recursive {
        mention_unused_stdout(&plan, outputs, context.console);
    }
    if plan.inputs.jobs.iter().any(|job| job.target.is_pipe()) {
        context.console.progress.hide_unless_asked_for();
    }
    if let Some(opener) = setup.ask(&mut plan.inputs)? {
        reporter
            .expect_work(plan.inputs.total_len(args.length.map_or(u64::MAX, |length| length.0)));
        reporter
            .write_all(plan, threads, &|job, outputs, threads| {
                to_output(args, &opener, job, outputs, threads)
            })
            .finish();
    } else {
        plan.outputs.finish();
    }
    Ok(reporter.finish("decrypted"))
}

/// `decrypt --exec`, which writes no files.
fn decrypt_to_program<'a>(
    args: &Decrypt,
    setup: DecryptionSetup<'a>,
    spec: &InputSpec,
    reporter: &'a Reporter<'a>,
) -> Result<Status> {
    let mut inputs = Inputs::list(spec, reporter);
    if let Some(opener) = setup.ask(&mut inputs)? {
        // A file is read twice: once to verify it, and once for the program.
        reporter.expect_work(inputs.total_len(u64::MAX).map(|len| len.saturating_mul(2)));
        reporter.read_all(inputs, args.threads.get(), &|job, threads| {
            to_program(args, &opener, job, threads)
        });
    }
    Ok(reporter.finish("decrypted"))
}

/// The range of the plaintext that `--offset` and `--length` select.
fn window(args: &Decrypt) -> Range<u64> {
    let start = args.offset.map_or(0, |offset| offset.0);
    start..args.length.map_or(u64::MAX, |length| start.saturating_add(length.0))
}

fn to_output<'a>(
    args: &Decrypt,
    opener: &FileOpener<'a>,
    job: &mut Job<'a, Target>,
    outputs: &Outputs<'_>,
    threads: usize,
) -> Result<JobOutcome<JobReport>> {
    let console = opener.console();
    let name = &job.name();
    let mut opened = opener.open(job)?;
    let window = window(args);
    let likely_len =
        opened.likely_len().map(|len| len.min(window.end).saturating_sub(window.start));
    let mut output = outputs.open(job, likely_len)?;

    let inform = |damage: Error| console.damage(name, damage);
    let on_damage = if args.salvage { OnDamage::Report(&inform) } else { OnDamage::Stop };
    let mut detector = ArchiveDetector::new(&mut output);
    let read = ReadOptions { window, on_damage, threads }.copy(&mut opened, &mut detector);
    let is_archive = detector.is_archive;
    let read = read.map_err(|error| {
        console.report_repairs(name, opened.report().parity);
        of_archive_if(is_archive, output.blame(error, name))
    })?;
    if outputs.options.removes_inputs && read.file.has_other_text {
        return Err(Failure::new(
            name,
            Failure::general(
                "has other text around its armor, which --rm would delete, so it was kept",
            )
            .with_hint("decrypt it without --rm"),
        ));
    }
    let mut report = JobReport::new(read.plaintext_len(), opened.layout().cipher);
    report.status = report_reading(console, name, &read.file);
    if read.outcome.damaged {
        if read.outcome.zeroed_len == read.plaintext_len() {
            return Err(Failure::new(name, VerifyError::NothingSalvaged));
        }
        report.status = Status::Salvaged;
        report.notices.push(
            "salvaged the rest: damaged bytes are zeros, and a damaged end is left out".into(),
        );
    }
    // A user who pipes the output on, or decrypts many files, needs no hint that an output is an
    // archive.
    let is_piped_or_batch = job.target.path().is_none() || args.inputs.are_several();
    if is_archive && read.outcome.damaged {
        report.notices.push("it is an archive, and `aegis-enc unpack --salvage` gets more files out of it than tar can".into());
    } else if is_archive
        && !is_piped_or_batch
        && (console.is_interactive || console.verbosity == Verbosity::Verbose)
    {
        report.notices.push("it is an archive, whose files `aegis-enc unpack` restores".into());
    }
    report.close(console, outputs, output, opened.stored())
}

fn to_program<'a>(
    args: &Decrypt,
    opener: &FileOpener<'a>,
    job: &mut Job<'a>,
    threads: usize,
) -> Result<JobReport> {
    let name = &job.name();
    let mut opened = opener.open(job)?;
    let reading = ReadOptions { window: window(args), on_damage: OnDamage::Stop, threads };
    if opened.stored().is_seekable() {
        // The whole file is checked before the program starts. The second reading uses the same
        // descriptor, so replacing the file in between has no effect.
        reading.copy(&mut opened, &mut io::sink()).map(drop).about(name)?;
        let mut input = opened.into_stored();
        input.restart().about(name)?;
        let locked = file::open(input, Strictness::Strict).about(name)?;
        opened = opener.keys.decryptor.unlock(locked).about(name)?;
    }

    let mut consumer = Consumer::start(&args.exec, &opener.secret_reader)?;
    let read = match reading.copy(&mut opened, &mut consumer) {
        Err(Error::Write(_)) => return Err(consumer.stopped_reading()),
        read => read.about(name)?,
    };
    let status = report_reading(opener.console(), name, &read.file);
    consumer.finish()?;
    Ok(JobReport { status, ..JobReport::new(read.plaintext_len(), opened.layout().cipher) })
}

fn check_usage(args: &Decrypt) -> Result<()> {
    let Decrypt { inputs, outputs, .. } = args;
    inputs.check(Some(DECRYPT_EXAMPLES).filter(|_| outputs.output.is_none()))?;
    check_program(&args.exec)?;
    let partial = match (args.salvage, args.offset.or(args.length)) {
        (true, _) => Some("--salvage"),
        (_, Some(_)) => Some("a range"),
        _ => None,
    };
    match (partial, outputs.explicit_output()) {
        _ if !args.exec.is_empty() && inputs.are_several() => {
            Err(Failure::Usage(UsageError::OneInputOnly("--exec")))
        }
        _ if !args.exec.is_empty() => Ok(()),
        (Some(option), _) if inputs.are_several() => {
            Err(Failure::Usage(UsageError::OneInputOnly(option)))
        }
        // A partial plaintext must not get the default name, where it would be mistaken for the
        // whole file.
        (Some(option), None) if !inputs.use_stdin() => {
            Err(Failure::Usage(UsageError::Needs(option, "-o PATH or -c")))
        }
        (_, Some(path)) if inputs.are_several() && path != "-" => {
            Err(Failure::Usage(UsageError::OneInputOnly("-o")))
        }
        _ => Ok(()),
    }
}
