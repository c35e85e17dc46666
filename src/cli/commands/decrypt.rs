//! `aegis-enc decrypt`.

use crate::cli::args::{DECRYPT_EXAMPLES, Decrypt};
use crate::cli::batch::{Batch, Report};
use crate::cli::context::Context;
use crate::cli::files::Content;
use crate::cli::report::{Failure, OTHER_TEXT, Result, Status};
use crate::cli::secrets::{OldSecrets, Sources};
use crate::error::{Error, ErrorKind};
use crate::file::OnDamage;
use crate::format::Strictness;
use crate::source::Source;

pub(crate) fn decrypt(args: &Decrypt, context: &Context<'_>) -> Result<Status> {
    let Decrypt { inputs, outputs, secrets, .. } = args;
    check_usage(args)?;
    let mut sources = Sources::for_inputs(inputs, secrets, context)?;
    let old_secrets = OldSecrets::read(secrets, &mut sources)?;

    let mut batch = Batch::new(inputs, outputs, Content::Plaintext, context);
    batch.strictness = if args.salvage { Strictness::Salvage } else { Strictness::Strict };
    let mut jobs = batch.decide(&sources.files)?;
    let headers = old_secrets.may_prompt(&sources).then(|| batch.check_headers(&mut jobs));
    if jobs.is_empty() {
        return Ok(batch.finish("decrypted"));
    }
    let opener = old_secrets.complete("Passphrase", &headers.unwrap_or_default(), &sources)?;
    let (start, len) = (args.offset.map_or(0, |it| it.0), args.length.map_or(u64::MAX, |it| it.0));
    let end = start.saturating_add(len);

    batch.expect_work(&jobs, len);
    batch.run(jobs, args.threads, &|job, threads| {
        let name = &job.entry.place.name();
        let mut opened =
            opener.unlock(name, batch.read_header(job)?).map_err(|it| match it.cause() {
                Failure::Library(error) if args.salvage && error.kind() == ErrorKind::Damaged => {
                    Failure::new(name, Failure::BeyondSalvage(error.clone()))
                }
                _ => it,
            })?;

        let warn = |damage: Error| context.console.damage(name, damage);
        let is_header_damaged = opened.unlocked.passed_over.clone().map(warn).is_some();
        let on_damage = if args.salvage { OnDamage::Report(&warn) } else { OnDamage::Stop };
        let likely_len = opened.frames.likely_len().map(|len| len.min(end).saturating_sub(start));
        let mut output = batch.open(&job.target, likely_len)?;
        let outcome = (opened.copy_to(&mut output, start..end, on_damage, threads.driver()))
            .map_err(|error| output.blame(error, name))?;
        let is_layer_damaged = opened.frames.passed_over().map(warn).is_some();

        if outcome.damaged && outcome.zeroed_len == outcome.plaintext_len {
            return Err(Failure::new(name, Failure::NothingSalvaged));
        }

        let mut report = Report::new(outcome.plaintext_len, opened.layout().cipher);
        if outcome.damaged || is_header_damaged || is_layer_damaged {
            report.status = Status::Salvaged;
        }
        let summary = "salvaged the rest: bad frames are zeros, and a bad end is left out";
        report.notices.extend(outcome.damaged.then(|| summary.into()));
        report.notices.extend(opened.frames.surroundings().map(|_| OTHER_TEXT.into()));
        batch.close(output, &opened.frames.stored, report)
    });
    Ok(batch.finish("decrypted"))
}

fn check_usage(args: &Decrypt) -> Result<()> {
    let Decrypt { inputs, outputs, .. } = args;
    inputs.check(Some(DECRYPT_EXAMPLES).filter(|_| outputs.output.is_none()))?;
    let partial = match (args.salvage, args.offset.or(args.length)) {
        (true, _) => Some("--salvage"),
        (_, Some(_)) => Some("a range"),
        _ => None,
    };
    match (partial, outputs.given()) {
        (Some(option), _) if inputs.are_several() => Err(Failure::OneInputOnly(option)),
        // Part of a file must not be taken for the whole, under the whole's name.
        (Some(option), None) if !inputs.use_stdin() => Err(Failure::Needs(option, "-o PATH or -c")),
        (_, Some(path)) if inputs.are_several() && path != "-" => Err(Failure::OneInputOnly("-o")),
        _ => Ok(()),
    }
}
