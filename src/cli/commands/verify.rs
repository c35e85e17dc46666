//! `aegis-enc verify`.

use std::io;

use crate::cli::args::{Outputs, VERIFY_EXAMPLES, Verify};
use crate::cli::batch::{Batch, Done, InputKind, Job, Listing, Report};
use crate::cli::context::Context;
use crate::cli::files::Content;
use crate::cli::report::{About, Failure, OTHER_TEXT, Result, Status};
use crate::cli::secrets::{OldSecrets, Sources};
use crate::file::{OnDamage, WHOLE};
use crate::format::Strictness;

pub(crate) fn verify(args: &Verify, context: &Context<'_>) -> Result<Status> {
    let Verify { inputs, secrets, threads } = args;
    inputs.check(Some(VERIFY_EXAMPLES))?;
    let mut sources = Sources::for_inputs(inputs, secrets, context)?;
    let old_secrets = OldSecrets::read(secrets, &mut sources)?;

    let no_outputs = &Outputs::default();
    let mut batch = Batch::new(inputs, no_outputs, Content::Plaintext, context);
    batch.strictness = Strictness::Survey;
    let entries = Listing::new(inputs, InputKind::Ciphertext, &sources.files, &batch.tally).entries;
    let mut jobs: Vec<_> = entries.into_iter().map(|entry| Job::new(entry, ())).collect();
    let headers = old_secrets.may_prompt(&sources).then(|| batch.check_headers(&mut jobs));
    if jobs.is_empty() {
        return Ok(batch.finish("verified"));
    }
    let opener = old_secrets.complete("Passphrase", &headers.unwrap_or_default(), &sources)?;

    batch.run(jobs, *threads, &|job, threads| {
        let name = &job.entry.place.name();
        let mut opened = opener.unlock(name, batch.read_header(job)?)?;
        let report = |damage| context.console.damage(name, damage);
        let on_damage = OnDamage::Report(&report);
        let outcome =
            opened.copy_to(&mut io::sink(), WHOLE, on_damage, threads.driver()).about(name)?;
        if opened.frames.passed_over().map(report).is_some() || outcome.damaged {
            return Err(Failure::new(name, Failure::NotIntact));
        }
        let mut report = Report::new(outcome.plaintext_len, opened.layout().cipher);
        report.notices.extend(opened.frames.surroundings().map(|_| OTHER_TEXT.into()));
        Ok(Done::Processed(Report { outcome: "intact".into(), ..report }, None))
    });
    Ok(batch.finish("verified"))
}
