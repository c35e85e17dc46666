//! `aegis-enc verify`.

use std::io;

use crate::api::Reading;
use crate::cli::args::{VERIFY_EXAMPLES, Verify};
use crate::cli::context::Context;
use crate::cli::opening::{Opening, Unlocker, check_stdout, tell_of_reading};
use crate::cli::report::Status;
use crate::cli::tally::{Report, Style, Tally};
use crate::disk::Target;
use crate::error::Error;
use crate::failure::{About, Failure, Findings, Result, Verdict};
use crate::file::{OnDamage, WHOLE};
use crate::folder::{Done, Job, Plan};
use crate::format::Strictness;

pub(crate) fn verify(args: &Verify, context: &Context<'_>) -> Result<Status> {
    let Verify { inputs, secrets, trust, threads, json } = args;
    inputs.check(Some(VERIFY_EXAMPLES))?;
    let opening = Opening::new(inputs, secrets, trust, Strictness::Survey, context)?;
    let tally =
        Tally::with_style(Style { is_batch: inputs.are_several(), prints_json: *json }, context);
    let mut plan = Plan::read_only(&opening.given(inputs)?, &tally);
    if *json {
        check_stdout(&Target::stdout()?, &plan, &opening.sources)?;
    }
    if let Some(unlocker) = opening.ask(&mut plan)? {
        tally.run(plan, threads.get(), &|job, _, threads| verify_one(&unlocker, job, threads));
    }
    Ok(tally.finish("verified"))
}

fn verify_one<'a>(
    unlocker: &Unlocker<'a>,
    job: &mut Job<'a, ()>,
    threads: usize,
) -> Result<Done<Report>> {
    let (console, name) = (unlocker.sources.context.console, &job.entry.place.name());
    let mut opened = unlocker.open(job)?;
    let tell = |damage: Error| console.damage(name, damage);
    let reading = Reading { window: WHOLE, on_damage: OnDamage::Report(&tell), threads };
    let read = reading.copy(&mut opened, &mut io::sink()).about(name)?;

    if read.damage().is_empty()
        && let Some(health) = read.file.losses()
    {
        let verdict =
            if health.is_repairable() { Verdict::Repairable } else { Verdict::BeyondRepair };
        return Err(Failure::new(name, verdict(Findings(health))));
    }
    tell_of_reading(console, name, &read.file);
    if !read.is_intact() {
        let ranges = read.damage().iter().filter_map(|damage| damage.damaged_range());
        return Err(Failure::new(name, Verdict::NotIntact(ranges.collect())));
    }
    let report = Report::new(read.plaintext_len(), opened.layout().cipher);
    Ok(Done::Processed(Report { outcome: "intact".into(), ..report }, None))
}
