//! `aegis-enc verify`.

use std::io;

use crate::cli::args::{Threads, VERIFY_EXAMPLES, Verify};
use crate::cli::batch::{Done, Job, Listing, Report, Runner, Schedule, Side, Tally};
use crate::cli::commit::{Committer, Durability};
use crate::cli::context::Context;
use crate::cli::report::{About, Console, Failure, Problem, Status};
use crate::cli::secrets::{OldSecrets, Opener, Sources};
use crate::format::Strictness;
use crate::stream::{OnDamage, Plan};

pub(crate) fn verify(args: &Verify, context: &Context<'_>) -> Result<Status, Failure> {
    let Verify { inputs, secrets, threads } = args;
    inputs.check(Some(VERIFY_EXAMPLES))?;
    let mut sources = Sources::beside(inputs, secrets, context)?;
    let old_secrets = OldSecrets::read(secrets, &mut sources)?;

    let tally = Tally::new(inputs, context);
    let entries = Listing::new(inputs, Side::Ciphertext, &sources.files, &tally).entries;
    let mut jobs: Vec<_> = entries.into_iter().map(|entry| Job::new(entry, ())).collect();
    let schedule = Schedule::Unsynced;
    let headers = match old_secrets.may_prompt(&sources) {
        true => Job::check_headers(&mut jobs, Strictness::Strict, schedule, &tally),
        false => Vec::new(),
    };
    if !jobs.is_empty() {
        let opener = old_secrets.complete("Passphrase", &headers, &sources)?;
        let committer = &Committer::new(Durability::Unsynced, context.console);
        let runner =
            Runner { schedule, threads: *threads, most_read: u64::MAX, committer, tally: &tally };
        runner.run(jobs, &|job, threads| verify_one(job, &opener, context.console, threads));
    }
    Ok(tally.finish("verified"))
}

fn verify_one<'a>(
    job: &mut Job<'a, ()>,
    opener: &Opener<'_>,
    console: &'a Console,
    threads: Threads,
) -> Result<Done, Failure> {
    let name = &job.entry.place.name();
    let mut sealed = job.open_sealed(Strictness::Strict, &console.progress)?;
    let payload = &opener.unlock(name, &sealed.header)?.payload;
    let on_damage = OnDamage::Report(&|damage| console.warn(name, damage));
    let plan = Plan::Decrypt { payload, window: 0..u64::MAX, on_damage };
    let checked = sealed.run(&plan, &mut io::sink(), threads).about(name)?;
    if checked.damaged {
        return Err(Failure::new(name, Problem::NotIntact));
    }
    let report = Report::new(checked.plaintext_len, payload.layout.cipher);
    Ok(Done::Processed(Report { outcome: "intact".into(), ..report }, None))
}
