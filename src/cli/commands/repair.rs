//! `aegis-enc repair`.

use crate::cli::args::{REPAIR_EXAMPLES, Repair};
use crate::cli::context::Context;
use crate::cli::histories::lock_and_expand;
use crate::cli::messages::Console;
use crate::cli::reporter::{JobReport, Reporter};
use crate::disk::{Durability, FileSet, Input, InputSource, Target};
use crate::error::{Error, ParityError};
use crate::failure::{
    About, DiskError, Failure, ParityFindings, Result, Status, UsageError, VerifyError,
};
use crate::file::{self, ParityHealth};
use crate::folder::{Inputs, Job, JobOutcome, Outputs, Plan};
use crate::format::Strictness;

pub(crate) fn repair(args: &Repair, context: &Context<'_>) -> Result<Status> {
    args.inputs.check(Some(REPAIR_EXAMPLES))?;
    if !args.check && args.inputs.use_stdin() {
        return Err(UsageError::Conflict("repair", "standard input, except with --check").into());
    }
    let console = context.console;
    let threads = args.threads.get();
    let (inputs, _locks) = lock_and_expand(&args.inputs, args.check)?;
    let reporter = Reporter::new(inputs.are_several(), context);
    let spec = inputs.spec(&FileSet::default(), console)?;
    if args.check {
        let inputs = Inputs::list(&spec, &reporter);
        reporter
            .read_all(inputs, threads, &|job, threads| check(&job.input.source, threads, console));
        return Ok(reporter.finish("intact"));
    }
    let plan = Plan::in_place(&spec, Durability::unless(args.no_sync), &reporter)?;
    reporter
        .write_all(plan, threads, &|job, outputs, threads| {
            repair_file(job, outputs, threads, console)
        })
        .finish();
    Ok(reporter.finish("intact or repaired"))
}

fn check(source: &InputSource, threads: usize, console: &Console) -> Result<JobReport> {
    let (input, health) = examine(source, threads, console)?;
    if health.lost > 0 {
        return Err(Failure::new(&input.name, VerifyError::Repairable(ParityFindings(health))));
    }
    Ok(intact(&input, health))
}

fn repair_file(
    job: &Job<'_, Target>,
    outputs: &Outputs<'_>,
    threads: usize,
    console: &Console,
) -> Result<JobOutcome<JobReport>> {
    // Most files are intact, so a first reading writes nothing.
    let (mut input, health) = examine(&job.input.source, threads, console)?;
    if health.lost == 0 {
        return Ok(JobOutcome::Processed(intact(&input, health), None));
    }
    let name = &job.name();
    let mut output = outputs.open(job, Some(input.stat.len))?;
    input.restart().about(name)?;
    let health = file::repair(&mut input, Some(&mut output), threads).about(name)?;
    let health = repairable(health.ok_or(DiskError::Changed).about(name)?).about(name)?;

    let mut report = JobReport::new(input.stat.len, None);
    report
        .notices
        .push(format!("{}; repaired, and now exactly as it was written", ParityFindings(health)));
    if input.stat.links > 1 {
        report.warnings.push("its other hard links keep the damage".into());
    }
    Ok(report.with(outputs.replace(output, &input, true)?))
}

fn intact(input: &Input<'_>, health: ParityHealth) -> JobReport {
    let outcome = ParityFindings(health).to_string();
    JobReport { outcome, ..JobReport::new(input.stat.len, None) }
}

/// Reads every block, and fails unless the file is intact or can be made so.
fn examine<'a>(
    source: &InputSource,
    threads: usize,
    console: &'a Console,
) -> Result<(Input<'a>, ParityHealth)> {
    let mut input = Input::open(source, console)?;
    match file::repair(&mut input, None, threads).about(&source.name())? {
        Some(health) => Ok((input, repairable(health).about(&source.name())?)),
        None => Err(Failure::new(&source.name(), why_no_parity(input))),
    }
}

/// Explains why no parity was found. The header shows whether the file never had any, has lost all
/// of it, or is not in our format.
fn why_no_parity(mut input: Input<'_>) -> Failure {
    match input.restart().map(|()| file::open(input, Strictness::Strict)) {
        Ok(Err(
            error @ (Error::Foreign(_) | Error::Parity(ParityError::Lost) | Error::Read(_)),
        )) => error.into(),
        _ => Failure::general("it has no parity").with_hint("`aegis-enc verify` checks it, and `aegis-enc rekey --same-secrets --parity 5` adds parity; both need its secrets"),
    }
}

fn repairable(health: ParityHealth) -> Result<ParityHealth> {
    if health.is_repairable() { Ok(health) } else { Err(VerifyError::on_parity(health).into()) }
}
