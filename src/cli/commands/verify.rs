//! `aegis-enc verify`.

use std::io;

use crate::cli::args::{Outputs, VERIFY_EXAMPLES, Verify};
use crate::cli::batch::{Batch, Done, InputKind, Job, Listing, Report};
use crate::cli::context::Context;
use crate::cli::files::Content;
use crate::cli::report::{About, Failure, Result, Status};
use crate::cli::secrets::{OldSecrets, Sources};
use crate::file::{OnDamage, WHOLE};

pub(crate) fn verify(args: &Verify, context: &Context<'_>) -> Result<Status> {
    let Verify { inputs, secrets, threads } = args;
    inputs.check(Some(VERIFY_EXAMPLES))?;
    let mut sources = Sources::for_inputs(inputs, secrets, context)?;
    let old_secrets = OldSecrets::read(secrets, &mut sources)?;

    let no_outputs = &Outputs::default();
    let batch = Batch::new(inputs, no_outputs, Content::Plaintext, context);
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
        let on_damage = OnDamage::Report(&|damage| context.console.warn(name, damage));
        let outcome =
            opened.copy_to(&mut io::sink(), WHOLE, on_damage, threads.driver()).about(name)?;
        if outcome.damaged {
            return Err(Failure::new(name, Failure::NotIntact));
        }
        let report = Report::new(outcome.plaintext_len, opened.layout().cipher);
        Ok(Done::Processed(Report { outcome: "intact".into(), ..report }, None))
    });
    Ok(batch.finish("verified"))
}
