//! `aegis-enc encrypt`.

use crate::cli::args::{ENCRYPT_EXAMPLES, Encrypt};
use crate::cli::context::Context;
use crate::cli::exec::Producer;
use crate::cli::report::Status;
use crate::cli::secrets::{Chosen, NewSecrets, check_not_own_key};
use crate::disk::{Content, Input, Target};
use crate::failure::{About, Failure, Result, SecretFault, Slots, UsageFault};
use crate::file::{self, Layer, Options};
use crate::folder::{Batch, Deletion, Mirror, Report, Wanted};
use crate::keys::Recipients;
use crate::name::Name;
use crate::os::END_OF_INPUT;
use crate::plural::count;
use crate::source::Source;

pub(crate) fn encrypt(args: &Encrypt, context: &Context<'_>) -> Result<Status> {
    let Encrypt { inputs, outputs, sealing, .. } = args;
    let is_typed_on_purpose = args.armor || outputs.output.is_some();
    inputs.check(Some(ENCRYPT_EXAMPLES).filter(|_| !is_typed_on_purpose))?;
    if inputs.are_several() && outputs.given().is_some() {
        return Err(UsageFault::OneInputOnly("-o or -c").into());
    }
    let (mut new_secrets, sources) = NewSecrets::for_sealing(sealing, inputs.use_stdin(), context)?;

    let (content, layer) = match args.armor {
        true => (Content::Armor, Layer::Armor),
        false => (Content::Ciphertext, args.parity.map_or(Layer::Binary, Layer::Parity)),
    };
    let mut batch = Batch::new(inputs, outputs, content, context);
    if args.update {
        let slots = new_secrets.wanted_slots(&sources)?;
        batch.mirror = Some(Mirror::new(
            Wanted { slots, is_signed: sealing.sign.is_some(), layer, backend: context.backend },
            if args.delete {
                Deletion::UpTo(args.max_delete.unwrap_or(usize::MAX))
            } else {
                Deletion::Never
            },
        ));
        batch.policy.force = true;
    }
    let mut jobs = batch.decide(&sources.files)?;
    let will_prompt = new_secrets.will_prompt(&sources);
    if will_prompt {
        batch.check_readable(&mut jobs);
    }
    // Nobody is asked for a passphrase that would only be tried.
    let is_needed = !jobs.is_empty() && !outputs.dry_run;
    let mut chosen = (is_needed || !will_prompt).then(|| new_secrets.ask(&sources)).transpose()?;
    chosen.iter_mut().try_for_each(|chosen| try_on_old_outputs(chosen, &batch, context))?;
    let (mut recipients, signer) = match chosen {
        _ if outputs.dry_run => return batch.dry_run(&jobs, "encrypted"),
        Some(chosen) if is_needed => (chosen.recipients()?, chosen.signer),
        _ => return Ok(batch.finish("encrypted")),
    };
    // A mirror shows its names anyway, and its next run must see whom each output is for.
    recipients.are_marked = args.update;

    let (cipher, chunk_size) = (args.cipher.unwrap_or_default(), args.chunk_size);
    let (console, backend) = (context.console, context.backend);
    batch.run(jobs, args.threads, &|job, threads| {
        let options = &Options {
            cipher,
            chunk_size,
            signer: signer.clone(),
            layer,
            backend,
            threads: threads.for_cpus(),
        };
        let (place, name) = (&job.entry.place, &job.entry.place.name());
        let report = |len| {
            let is_empty_stream = len == 0 && !job.entry.is_regular_file();
            let warnings = what_replacing_loses(&job.target, &recipients, is_empty_stream);
            Report { warnings, ..Report::new(len, cipher) }
        };
        if !args.exec.is_empty() {
            // The program may have things of its own to say on the terminal.
            console.progress.mute();
            let mut output = batch.open(&job.target, None)?;
            let mut producer = Producer::start(&args.exec, place, &sources, &console.progress)?;
            let len = file::create(&mut output, &recipients, options)
                .and_then(|created| created.copy_from(&mut producer, threads.driver()))
                .map_err(|error| {
                    producer.failure.take().unwrap_or_else(|| output.blame(error, name))
                })?;
            return batch.close(output, &producer.input, report(len));
        }

        let mut input = Input::open(place, &console.progress)?;
        if outputs.rm {
            check_not_own_key(input.stat.len, &recipients, || input.read_whole()).about(name)?;
        }
        let mut output = batch.open(&job.target, input.likely_len())?;
        if input.is_terminal() {
            output.hold_if_terminal();
            console.notice(name, format_args!("type the text, and end it with {END_OF_INPUT}"));
        }
        let len = file::create(&mut output, &recipients, options)
            .and_then(|created| created.copy_from(&mut input, threads.driver()))
            .map_err(|error| output.blame(error, name))?;
        if input.was_modified() {
            console.warn(name, "it changed while it was read; the output holds what was read");
        }
        batch.close(output, &input, report(len))
    });
    Ok(batch.finish("encrypted"))
}

/// A mistyped secret would leave the files of a mirror, or of a resumed batch, under two.
fn try_on_old_outputs(chosen: &mut Chosen, batch: &Batch<'_>, context: &Context<'_>) -> Result<()> {
    if let Some(mirror) = batch.mirror.as_ref().filter(|_| !batch.outputs.force) {
        for sample in mirror.sample.iter().chain(&mirror.kept_by_salt) {
            if let Some(secret) = chosen.try_on(&sample.header, context.backend) {
                return Err(Failure::new(&sample.name, SecretFault::SplitMirror(secret)));
            }
        }
        if mirror.has_untried_salts {
            let notice = "it was tried on only some outputs, since they have many salts; one run with --force gives them one";
            context.console.notice(&Name::Words("the passphrase"), notice);
        }
    }
    let Some(kept) = &batch.kept_output else { return Ok(()) };
    let warning = match kept.peek() {
        Some(Ok(old)) => chosen.try_on(&old.header, context.backend).map(|secret| {
            format!("the {secret} given does not open this output, which was skipped")
        }),
        Some(Err(failure)) => {
            Some(format!("it was skipped, but cannot be opened: {}", failure.cause()))
        }
        None => None,
    };
    warning.iter().for_each(|warning| context.console.warn(&kept.name, warning));
    Ok(())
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
        let empty_frame = old.header.layout.overhead() as u64;
        held_nothing = is_empty && old.frames.count_rest() == Ok(empty_frame);
    }
    if is_empty && !held_nothing {
        warnings.push(format!("it was empty, and has replaced {name}, which was not"));
    }
    warnings
}
