//! `aegis-enc decrypt`.

use std::io;
use std::ops::Range;

use crate::api::Reading;
use crate::cli::args::{DECRYPT_EXAMPLES, Decrypt};
use crate::cli::context::Context;
use crate::cli::exec::{Consumer, check_program};
use crate::cli::habits::mention_unused_stdout;
use crate::cli::opening::{Opening, Unlocker, tell_of_reading};
use crate::cli::report::{Status, Verbosity};
use crate::cli::sniffer::{Sniffer, of_archive_if};
use crate::cli::tally::{Report, Tally};
use crate::disk::{Content, Policy, Target};
use crate::error::Error;
use crate::failure::{About, DiskFault, Failure, Result, UsageFault, Verdict};
use crate::file::{self, OnDamage};
use crate::folder::{Done, Job, Mode, Outputs, Plan};
use crate::format::Strictness;

pub(crate) fn decrypt(args: &Decrypt, context: &Context<'_>) -> Result<Status> {
    let Decrypt { inputs, outputs, .. } = args;
    check_usage(args)?;
    let strictness = if args.salvage { Strictness::Salvage } else { Strictness::Strict };
    let opening = Opening::new(inputs, &args.secrets, &args.trust, strictness, context)?;
    let tally = Tally::new(inputs.are_several(), context);
    let given = inputs.given_for(outputs, &opening.sources.files, context.console)?;

    if !args.exec.is_empty() {
        let mut plan = Plan::read_only(&given, &tally);
        if let Some(unlocker) = opening.ask(&mut plan)? {
            // A file is read twice: once to verify it, and once for the program.
            tally.expect_work(plan.total_len(u64::MAX).map(|len| 2 * len));
            tally.run(plan, args.threads.get(), &|job, _, threads| {
                to_program(args, &unlocker, job, threads)
            });
        }
        return Ok(tally.finish("decrypted"));
    }

    let policy = Policy { is_sparse: args.sparse, ..outputs.policy(Content::Plaintext) };
    let mode = Mode::Derive(outputs.derivation());
    let mut plan = Plan::to_outputs(&given, outputs.destination(), mode, policy, &tally)?;
    if outputs.dry_run {
        return tally.dry_run(&plan, "decrypted");
    }
    if !inputs.recursive {
        mention_unused_stdout(&plan, outputs, context.console);
    }
    if plan.jobs.iter().any(|job| job.target.is_pipe()) {
        context.console.progress.hide_unless_asked_for();
    }
    let Some(unlocker) = opening.ask(&mut plan)? else {
        return Ok(tally.finish_idle(plan, "decrypted"));
    };
    tally.expect_work(plan.total_len(args.length.map_or(u64::MAX, |length| length.0)));
    tally.run(plan, args.threads.get(), &|job, outputs, threads| {
        to_output(args, &unlocker, job, outputs, threads)
    });
    Ok(tally.finish("decrypted"))
}

/// The plaintext that is wanted.
fn window(args: &Decrypt) -> Range<u64> {
    let start = args.offset.map_or(0, |offset| offset.0);
    start..args.length.map_or(u64::MAX, |length| start.saturating_add(length.0))
}

fn to_output<'a>(
    args: &Decrypt,
    unlocker: &Unlocker<'a>,
    job: &mut Job<'a, Target>,
    outputs: &Outputs<'_>,
    threads: usize,
) -> Result<Done<Report>> {
    let (console, name) = (unlocker.sources.context.console, &job.entry.place.name());
    let (mut opened, window) = (unlocker.open(job)?, window(args));
    let likely_len =
        opened.likely_len().map(|len| len.min(window.end).saturating_sub(window.start));
    let mut output = outputs.open(&job.target, likely_len)?;

    let tell = |damage: Error| console.damage(name, damage);
    let on_damage = if args.salvage { OnDamage::Report(&tell) } else { OnDamage::Stop };
    let mut sniffer = Sniffer::new(&mut output);
    let read = Reading { window, on_damage, threads }.copy(&mut opened, &mut sniffer);
    let is_archive = sniffer.is_archive;
    let read = read.map_err(|error| {
        console.tell_of_repairs(name, opened.report().parity);
        of_archive_if(is_archive, output.blame(error, name))
    })?;
    if outputs.mode.removes_inputs() && read.file.has_other_text {
        return Err(Failure::new(name, DiskFault::TextAroundArmor));
    }
    let mut report = Report::new(read.plaintext_len(), opened.layout().cipher);
    report.status = tell_of_reading(console, name, &read.file);
    if read.outcome.damaged {
        if read.outcome.zeroed_len == read.plaintext_len() {
            return Err(Failure::new(name, Verdict::NothingSalvaged));
        }
        report.status = Status::Salvaged;
        report.notices.push(
            "salvaged the rest: damaged bytes are zeros, and a damaged end is left out".into(),
        );
    }
    // A script that pipes an archive on, or fills a folder with them, knows what it has.
    let is_meant = job.target.path().is_none() || args.inputs.are_several();
    if is_archive && read.outcome.damaged {
        report.notices.push("it is an archive, and `aegis-enc unpack --salvage` gets more files out of it than tar can".into());
    } else if is_archive
        && !is_meant
        && (console.is_watched || console.verbosity == Verbosity::Verbose)
    {
        report.notices.push("it is an archive, whose files `aegis-enc unpack` restores".into());
    }
    report.close(outputs, output, opened.stored())
}

fn to_program<'a>(
    args: &Decrypt,
    unlocker: &Unlocker<'a>,
    job: &mut Job<'a, ()>,
    threads: usize,
) -> Result<Done<Report>> {
    let (name, mut opened) = (&job.entry.place.name(), unlocker.open(job)?);
    let reading = Reading { window: window(args), on_damage: OnDamage::Stop, threads };
    if opened.stored().can_rewind() {
        // The whole file is checked before the program starts. The same descriptor is then read
        // again, so a file that replaces this one is not.
        reading.copy(&mut opened, &mut io::sink()).map(drop).about(name)?;
        let mut input = opened.into_stored();
        input.restart().about(name)?;
        let locked = file::open(input, Strictness::Strict).about(name)?;
        opened = unlocker.opener.decryptor.unlock(locked).about(name)?;
    }

    let mut consumer = Consumer::start(&args.exec, &unlocker.sources)?;
    let read = match reading.copy(&mut opened, &mut consumer) {
        Err(Error::Write(_)) => return Err(consumer.stopped_reading()),
        read => read.about(name)?,
    };
    let status = tell_of_reading(unlocker.sources.context.console, name, &read.file);
    consumer.finish()?;
    Ok(Done::Processed(
        Report { status, ..Report::new(read.plaintext_len(), opened.layout().cipher) },
        None,
    ))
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
    match (partial, outputs.given()) {
        _ if !args.exec.is_empty() && inputs.are_several() => {
            Err(Failure::Usage(UsageFault::OneInputOnly("--exec")))
        }
        _ if !args.exec.is_empty() => Ok(()),
        (Some(option), _) if inputs.are_several() => {
            Err(Failure::Usage(UsageFault::OneInputOnly(option)))
        }
        // Part of a file must not be taken for the whole, under the whole's name.
        (Some(option), None) if !inputs.use_stdin() => {
            Err(Failure::Usage(UsageFault::Needs(option, "-o PATH or -c")))
        }
        (_, Some(path)) if inputs.are_several() && path != "-" => {
            Err(Failure::Usage(UsageFault::OneInputOnly("-o")))
        }
        _ => Ok(()),
    }
}
