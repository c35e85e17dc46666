//! `aegis-enc verify`.

use std::io;
use std::sync::Mutex;

use crate::cli::args::{Outputs, VERIFY_EXAMPLES, Verify};
use crate::cli::context::Context;
use crate::cli::report::{OTHER_TEXT, Status};
use crate::cli::secrets::{OldSecrets, Sources};
use crate::disk::{Content, Target};
use crate::error::Error;
use crate::failure::{About, Failure, Findings, PlanFault, Result, Verdict};
use crate::file::{OnDamage, WHOLE};
use crate::folder::{Batch, Done, Report};
use crate::format::Strictness;
use crate::mutex::lock;

pub(crate) fn verify(args: &Verify, context: &Context<'_>) -> Result<Status> {
    let Verify { inputs, secrets, trust, threads, json } = args;
    inputs.check(Some(VERIFY_EXAMPLES))?;
    let mut sources = Sources::for_inputs(inputs, secrets, context)?;
    let old_secrets = OldSecrets::read(secrets, trust, &mut sources)?;

    let no_outputs = &Outputs::default();
    let mut batch = Batch::new(inputs, no_outputs, Content::Plaintext, context);
    batch.strictness = Strictness::Survey;
    batch.tally.prints_json = *json;
    let mut jobs = batch.list(&sources.files)?;
    let stdout = json.then(Target::stdout).transpose()?;
    if let Some(stdout) = stdout.filter(|it| {
        it.is_among(&sources.files) || jobs.iter().any(|job| it.is_file(&job.entry.stat))
    }) {
        return Err(Failure::new(&stdout.name, PlanFault::OutputIsInput));
    }
    let headers = old_secrets.may_prompt(&sources).then(|| batch.check_headers(&mut jobs));
    if jobs.is_empty() {
        return Ok(batch.finish("verified"));
    }
    let opener = old_secrets.complete("Passphrase", &headers.unwrap_or_default(), &sources)?;

    batch.run(jobs, *threads, &|job, threads| {
        let name = &job.entry.place.name();
        let mut opened = opener.unlock(name, batch.read_header(job)?)?;
        let ranges = Mutex::new(Vec::new());
        let report = |damage: Error| {
            context.console.damage(name, &damage);
            if let (Error::Damaged(range), true) = (damage, json) {
                lock(&ranges).push(range);
            }
        };
        let on_damage = OnDamage::Report(&report);
        let outcome =
            opened.copy_to(&mut io::sink(), WHOLE, on_damage, threads.driver()).about(name)?;
        let health = opened.frames.health().filter(|it| it.lost > 0);
        if opened.frames.passed_over().map(report).is_some() || outcome.damaged {
            context.console.tell_of_repairs(name, health);
            return Err(Failure::new(name, Verdict::NotIntact(lock(&ranges).clone())));
        } else if let Some(health) = health {
            let failure =
                if health.is_repairable() { Verdict::Repairable } else { Verdict::BeyondRepair };
            return Err(Failure::new(name, failure(Findings(health))));
        }
        let mut report = Report::new(outcome.plaintext_len, opened.layout().cipher);
        report.notices.extend(opened.frames.surroundings().map(|_| OTHER_TEXT.into()));
        Ok(Done::Processed(Report { outcome: "intact".into(), ..report }, None))
    });
    Ok(batch.finish("verified"))
}
