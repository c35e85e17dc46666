//! `aegis-enc repair`.

use crate::cli::args::{REPAIR_EXAMPLES, Repair};
use crate::cli::context::Context;
use crate::cli::report::{Console, Status};
use crate::cli::tally::{Report, Tally};
use crate::disk::{Durability, FileSet, Input, Place, Target};
use crate::error::{Error, ParityError};
use crate::failure::{About, DiskFault, Failure, Findings, Result, UsageFault, Verdict};
use crate::file::{self, Health};
use crate::folder::{Done, Job, Outputs, Plan};
use crate::format::Strictness;

pub(crate) fn repair(args: &Repair, context: &Context<'_>) -> Result<Status> {
    args.inputs.check(Some(REPAIR_EXAMPLES))?;
    if !args.check && args.inputs.use_stdin() {
        return Err(UsageFault::Conflict("repair", "standard input, except with --check").into());
    }
    let (console, threads) = (context.console, args.threads.get());
    let tally = Tally::new(args.inputs.are_several(), context);
    let given = args.inputs.given(&FileSet::default(), context.console)?;
    if args.check {
        let plan = Plan::read_only(&given, &tally);
        tally.run(plan, threads, &|job, _, threads| check(&job.entry.place, threads, console));
        return Ok(tally.finish("intact"));
    }
    let plan = Plan::in_place(&given, Durability::unless(args.no_sync), &tally)?;
    tally.run(plan, threads, &|job, outputs, threads| mend(job, outputs, threads, console));
    Ok(tally.finish("intact or repaired"))
}

fn check(place: &Place, threads: usize, console: &Console) -> Result<Done<Report>> {
    let (input, health) = examine(place, threads, console)?;
    if health.lost > 0 {
        return Err(Failure::new(&input.name, Verdict::Repairable(Findings(health))));
    }
    Ok(intact(&input, health))
}

fn mend(
    job: &Job<'_, Target>,
    outputs: &Outputs<'_>,
    threads: usize,
    console: &Console,
) -> Result<Done<Report>> {
    // Most files are intact, so a first reading writes nothing.
    let (mut input, health) = examine(&job.entry.place, threads, console)?;
    if health.lost == 0 {
        return Ok(intact(&input, health));
    }
    let name = &job.entry.place.name();
    let mut output = outputs.open(&job.target, Some(input.stat.len))?;
    input.restart().about(name)?;
    let health = file::repair(&mut input, Some(&mut output), threads).about(name)?;
    let health = repairable(health.ok_or(DiskFault::Changed).about(name)?).about(name)?;

    let mut report = Report::new(input.stat.len, None);
    report
        .notices
        .push(format!("{}; repaired, and now exactly as it was written", Findings(health)));
    if input.stat.links > 1 {
        report.warnings.push("its other hard links keep the damage".into());
    }
    Ok(report.with(outputs.replace(output, &input, true)?))
}

fn intact(input: &Input<'_>, health: Health) -> Done<Report> {
    let outcome = Findings(health).to_string();
    Done::Processed(Report { outcome, ..Report::new(input.stat.len, None) }, None)
}

/// Reads every block, and fails unless the file is intact or can be made so.
fn examine<'a>(place: &Place, threads: usize, console: &'a Console) -> Result<(Input<'a>, Health)> {
    let mut input = Input::open(place, console)?;
    match file::repair(&mut input, None, threads).about(&place.name())? {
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
    if health.is_repairable() { Ok(health) } else { Err(Verdict::on_parity(health).into()) }
}
