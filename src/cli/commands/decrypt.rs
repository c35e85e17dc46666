//! `aegis-enc decrypt`.

use std::io;
use std::ops::Range;

use crate::cli::args::{DECRYPT_EXAMPLES, Decrypt};
use crate::cli::context::Context;
use crate::cli::exec::Consumer;
use crate::cli::report::{OTHER_TEXT, Status};
use crate::cli::secrets::{OldSecrets, Sources};
use crate::disk::Content;
use crate::error::{Error, ErrorKind, HeaderError};
use crate::failure::{About, Failure, Result, UsageFault, Verdict};
use crate::file::{self, OnDamage};
use crate::folder::{Batch, Done, Report};
use crate::format::Strictness;
use crate::source::Source;

pub(crate) fn decrypt(args: &Decrypt, context: &Context<'_>) -> Result<Status> {
    let Decrypt { inputs, outputs, secrets, .. } = args;
    check_usage(args)?;
    let mut sources = Sources::for_inputs(inputs, secrets, context)?;
    let old_secrets = OldSecrets::read(secrets, &args.trust, &mut sources)?;

    let mut batch = Batch::new(inputs, outputs, Content::Plaintext, context);
    batch.strictness = if args.salvage { Strictness::Salvage } else { Strictness::Strict };
    batch.policy.is_sparse = args.sparse;
    let (start, len) = (args.offset.map_or(0, |it| it.0), args.length.map_or(u64::MAX, |it| it.0));
    let end = start.saturating_add(len);
    if !args.exec.is_empty() {
        return feed_program(args, batch, old_secrets, &sources, start..end);
    }
    let mut jobs = batch.decide(&sources.files)?;
    if outputs.dry_run {
        return batch.dry_run(&jobs, "decrypted");
    }
    let headers = old_secrets.may_prompt(&sources).then(|| batch.check_headers(&mut jobs));
    if jobs.is_empty() {
        return Ok(batch.finish("decrypted"));
    }
    let opener = old_secrets.complete("Passphrase", &headers.unwrap_or_default(), &sources)?;

    batch.expect_work(&jobs, len);
    batch.run(jobs, args.threads, &|job, threads| {
        let name = &job.entry.place.name();
        let mut opened =
            opener.unlock(name, batch.read_header(job)?).map_err(|it| match it.cause() {
                Failure::Library(error)
                    if args.salvage
                        && error.kind() == ErrorKind::Damaged
                        && *error != Error::Header(HeaderError::Signature) =>
                {
                    Failure::new(name, Verdict::BeyondSalvage(error.clone()))
                }
                _ => it,
            })?;

        let warn = |damage: Error| context.console.damage(name, damage);
        let is_header_damaged = opened.unlocked.passed_over.clone().map(warn).is_some();
        let on_damage = if args.salvage { OnDamage::Report(&warn) } else { OnDamage::Stop };
        let likely_len = opened.frames.likely_len().map(|len| len.min(end).saturating_sub(start));
        let mut output = batch.open(&job.target, likely_len)?;
        let copied = opened.copy_to(&mut output, start..end, on_damage, threads.driver());
        context.console.tell_of_repairs(name, opened.frames.health());
        let outcome = copied.map_err(|error| output.blame(error, name))?;
        let is_layer_damaged = opened.frames.passed_over().map(warn).is_some();

        if outcome.damaged && outcome.zeroed_len == outcome.plaintext_len {
            return Err(Failure::new(name, Verdict::NothingSalvaged));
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

fn feed_program(
    args: &Decrypt,
    batch: Batch<'_>,
    secrets: OldSecrets,
    sources: &Sources<'_>,
    window: Range<u64>,
) -> Result<Status> {
    let mut jobs = batch.list(&sources.files)?;
    let headers = secrets.may_prompt(sources).then(|| batch.check_headers(&mut jobs));
    if jobs.is_empty() {
        return Ok(batch.finish("decrypted"));
    }
    let opener = secrets.complete("Passphrase", &headers.unwrap_or_default(), sources)?;
    // The program may have things of its own to say on the terminal.
    sources.context.console.progress.mute();

    batch.run(jobs, args.threads, &|job, threads| {
        let name = &job.entry.place.name();
        let mut opened = opener.unlock(name, batch.read_header(job)?)?;
        if opened.frames.stored.can_rewind() {
            // The same descriptor is read again, so a file that replaces this one is not.
            let verify_and_reopen = || {
                opened.copy_to(
                    &mut io::sink(),
                    window.clone(),
                    OnDamage::Stop,
                    threads.driver(),
                )?;
                let mut input = opened.frames.stored;
                input.restart()?;
                file::open(input, Strictness::Strict)?
                    .unlock(&opener.keyring, sources.context.backend)
            };
            opened = { verify_and_reopen }().about(name)?;
        }
        let mut consumer = Consumer::start(&args.exec, sources)?;
        let outcome =
            match opened.copy_to(&mut consumer, window.clone(), OnDamage::Stop, threads.driver()) {
                Err(Error::Write(_)) => return Err(consumer.stopped_reading()),
                copied => copied.about(name)?,
            };
        sources.context.console.tell_of_repairs(name, opened.frames.health());
        consumer.finish()?;
        let mut report = Report::new(outcome.plaintext_len, opened.layout().cipher);
        report.notices.extend(opened.frames.surroundings().map(|_| OTHER_TEXT.into()));
        Ok(Done::Processed(report, None))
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
