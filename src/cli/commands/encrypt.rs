//! `aegis-enc encrypt`.

use crate::cli::args::{ENCRYPT_EXAMPLES, Encrypt};
use crate::cli::batch::{Batch, Report};
use crate::cli::context::Context;
use crate::cli::files::{Content, Input, Target};
use crate::cli::report::{About, Failure, Result, Slots, Status, count};
use crate::cli::secrets::{Chosen, NewSecrets, Purpose, Request, Sources, check_not_own_key};
use crate::file::{self, Layer, Options};
use crate::format::Layout;
use crate::keys::Recipients;
use crate::source::Source;

pub(crate) fn encrypt(args: &Encrypt, context: &Context<'_>) -> Result<Status> {
    let Encrypt { inputs, outputs, secrets, .. } = args;
    let is_typed_on_purpose = args.armor || outputs.output.is_some();
    inputs.check(Some(ENCRYPT_EXAMPLES).filter(|_| !is_typed_on_purpose))?;
    if inputs.are_several() && outputs.given().is_some() {
        return Err(Failure::OneInputOnly("-o or -c"));
    }
    let request = Request {
        purpose: Purpose::Encrypt,
        passphrase: secrets.passphrase(),
        key_files: &secrets.key,
        recipients: &args.recipient,
        recipient_files: &args.recipients_file,
        cost: &args.cost,
    };
    let mut sources = Sources::for_inputs(inputs, secrets, context)?;
    let new_secrets = NewSecrets::read(&request, &mut sources)?;

    let content = if args.armor { Content::Armor } else { Content::Ciphertext };
    let mut batch = Batch::new(inputs, outputs, content, context);
    let mut jobs = batch.decide(&sources.files)?;
    if new_secrets.will_prompt(&sources) {
        batch.check_readable(&mut jobs);
    }
    if jobs.is_empty() && new_secrets.will_prompt(&sources) {
        return Ok(batch.finish("encrypted"));
    }
    let chosen = new_secrets.ask(&sources)?;
    if let Some(kept) = &batch.kept_output {
        warn_unless_it_opens(kept, &chosen, context);
    }
    if jobs.is_empty() {
        return Ok(batch.finish("encrypted"));
    }
    let recipients = chosen.recipients()?;
    let (cipher, chunk_size) =
        (args.cipher.unwrap_or_default(), args.chunk_size.unwrap_or_default());
    let (layout, Context { console, backend, .. }) = (Layout { cipher, chunk_size }, *context);
    let layer = if args.armor { Layer::Armor } else { Layer::Binary };

    batch.run(jobs, args.threads, &|job, threads| {
        let mut input = Input::open(&job.entry.place, &console.progress)?;
        if outputs.rm {
            check_not_own_key(input.stat.len, &recipients, || input.read_whole())
                .about(&input.name)?;
        }
        let mut output = batch.open(&job.target, input.likely_len())?;
        if input.is_terminal() {
            output.hold_if_terminal();
            console.notice(&input.name, "type the text, and end it with Ctrl-D");
        }
        let len = file::create(&mut output, &recipients, Options { layout, layer, backend })
            .and_then(|created| created.copy_from(&mut input, threads.driver()))
            .map_err(|error| output.blame(error, &input.name))?;
        if input.was_modified() {
            let warning = "it changed while it was read; the output holds what was read";
            console.warn(&input.name, warning);
        }
        let mut report = Report::new(len, cipher);
        let is_empty_stream = len == 0 && !job.entry.is_regular_file();
        report.warnings = what_replacing_loses(&job.target, &recipients, is_empty_stream);
        batch.close(output, &input, report)
    });
    Ok(batch.finish("encrypted"))
}

/// A batch that is resumed with a mistyped secret would leave its files under two.
fn warn_unless_it_opens(kept: &Target, chosen: &Chosen, context: &Context<'_>) {
    let warning = match kept.peek() {
        Some(Ok(old)) => chosen.misfit(&old.header, context.backend).map(|secret| {
            format!("the {secret} given does not open this output, which was skipped; others may differ too")
        }),
        Some(Err(failure)) => Some(format!("this output was skipped, but cannot be opened: {}", failure.cause())),
        None => None,
    };
    warning.iter().for_each(|warning| context.console.warn(&kept.name, warning));
}

/// The warnings for an old output that may have been worth more than the new one.
fn what_replacing_loses(target: &Target, recipients: &Recipients, is_empty: bool) -> Vec<String> {
    let (name, mut warnings) = (&target.name, Vec::new());
    let Some(old) = target.peek() else { return warnings };
    let mut held_nothing = target.existing.is_some_and(|stat| stat.len == 0);
    if let Ok(mut old) = old {
        let (before, now) = (Slots::of(old.header.slot_types()), recipients.as_slice().len());
        if before.total() > now {
            warnings.push(format!(
                "{name} now has fewer slots: {}, where it had {before}",
                count(now, "slot")
            ));
        }
        let tag_len = old.header.layout.tag_len() as u64;
        held_nothing = is_empty && old.frames.count_rest() == Ok(tag_len);
    }
    if is_empty && !held_nothing {
        warnings.push(format!("it was empty, and has replaced {name}, which was not"));
    }
    warnings
}
