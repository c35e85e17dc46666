//! `aegis-enc repair`.

use crate::cli::args::{Outputs, REPAIR_EXAMPLES, Repair, Threads};
use crate::cli::context::Context;
use crate::cli::report::Status;
use crate::disk::{Content, FileSet, Input, Place};
use crate::error::{Error, ParityError};
use crate::failure::{About, DiskFault, Failure, Findings, Result, UsageFault, Verdict};
use crate::file::{self, Health};
use crate::folder::{Batch, Done, Report};
use crate::format::Strictness;

pub(crate) fn repair(args: &Repair, context: &Context<'_>) -> Result<Status> {
    args.inputs.check(Some(REPAIR_EXAMPLES))?;
    let outputs = &Outputs { force: true, no_sync: args.no_sync, ..Outputs::default() };
    let mut batch = Batch::new(&args.inputs, outputs, Content::Replacement, context);
    let intact = |input: &Input<'_>, health| {
        let outcome = Findings(health).to_string();
        Ok(Done::Processed(Report { outcome, ..Report::new(input.stat.len, None) }, None))
    };
    if args.check {
        batch.run(batch.list(&FileSet::default())?, args.threads, &|job, threads| match examine(
            &job.entry.place,
            threads,
            context,
        )? {
            (input, health @ Health { lost: 0, .. }) => intact(&input, health),
            (input, health) => {
                Err(Failure::new(&input.name, Verdict::Repairable(Findings(health))))
            }
        });
        return Ok(batch.finish("intact"));
    } else if args.inputs.use_stdin() {
        return Err(UsageFault::Conflict("repair", "standard input, except with --check").into());
    }

    let jobs = batch.decide_in_place(&FileSet::default())?;
    batch.run(jobs, args.threads, &|job, threads| {
        // Most files are intact, so a first reading writes nothing.
        let (mut input, health) = examine(&job.entry.place, threads, context)?;
        if health.lost == 0 {
            return intact(&input, health);
        }
        let (name, mut output) =
            (input.name.clone(), batch.open(&job.target, Some(input.stat.len))?);
        input.restart().about(&name)?;
        let health =
            file::repair(&mut input, Some(&mut output), threads.for_cpus()).about(&name)?;
        let health = repairable(health.ok_or(DiskFault::Changed).about(&name)?).about(&name)?;
        let mut report = Report::new(input.stat.len, None);
        report
            .notices
            .push(format!("{}; repaired, and now exactly as it was written", Findings(health)));
        report
            .warnings
            .extend((input.stat.links > 1).then(|| "its other hard links keep the damage".into()));
        batch.replace(output, &input, true, report)
    });
    Ok(batch.finish("intact or repaired"))
}

/// Reads every block. It fails unless the file is intact or can be made so.
fn examine<'a>(
    place: &Place,
    threads: Threads,
    context: &Context<'a>,
) -> Result<(Input<'a>, Health)> {
    let mut input = Input::open(place, &context.console.progress)?;
    match file::repair(&mut input, None, threads.for_cpus()).about(&place.name())? {
        Some(health) => Ok((input, repairable(health).about(&place.name())?)),
        None => Err(Failure::new(&place.name(), why_no_parity(input))),
    }
}

/// The header tells a file without parity from one that is not ours, or has lost all of it.
fn why_no_parity(mut input: Input<'_>) -> Failure {
    match input.restart().map(|()| file::open(input, Strictness::Strict)) {
        Ok(Err(
            error @ (Error::Foreign(_) | Error::Parity(ParityError::Lost) | Error::Read(_)),
        )) => error.into(),
        _ => Failure::Verdict(Verdict::NoParity),
    }
}

fn repairable(health: Health) -> Result<Health> {
    if health.is_repairable() {
        Ok(health)
    } else {
        Err(Failure::Verdict(Verdict::BeyondRepair(Findings(health))))
    }
}
