//! `aegis-enc encrypt`.

use crate::api::Encryptor;
use crate::cli::args::{ENCRYPT_EXAMPLES, Encrypt};
use crate::cli::context::Context;
use crate::cli::exec::Producer;
use crate::cli::report::Status;
use crate::cli::secrets::{Chosen, NewSecrets, Sources, check_not_own_key};
use crate::cli::tally::{Report, Tally};
use crate::disk::{Content, Input, Target};
use crate::failure::{About, DiskFault, Failure, Result, SecretFault, Slots, UsageFault};
use crate::file::{Layer, Options};
use crate::folder::{Deletion, Done, Job, Mirror, Mode, Outputs, Plan, Wanted};
use crate::keys::Recipients;
use crate::name::Name;
use crate::os::END_OF_INPUT;
use crate::plural::count;
use crate::source::Source;

pub(crate) fn encrypt(args: &Encrypt, context: &Context<'_>) -> Result<Status> {
    let Encrypt { inputs, outputs, sealing, .. } = args;
    // Input from a terminal is taken for a mistake, unless `--armor` or `-o` shows that it is meant.
    let is_typed_on_purpose = args.armor || outputs.output.is_some();
    inputs.check(Some(ENCRYPT_EXAMPLES).filter(|_| !is_typed_on_purpose))?;
    if inputs.are_several() && outputs.given().is_some() {
        return Err(UsageFault::OneInputOnly("-o or -c").into());
    }
    let (mut new_secrets, sources) = NewSecrets::for_sealing(sealing, inputs.use_stdin(), context)?;

    let layer =
        if args.armor { Layer::Armor } else { args.parity.map_or(Layer::Binary, Layer::Parity) };
    let mut policy = outputs.policy(if args.armor { Content::Armor } else { Content::Ciphertext });
    // A mirror replaces its outputs without being told to.
    policy.force |= args.update;
    let mode = if args.update {
        let slots = new_secrets.wanted_slots(&sources)?;
        let wanted = Wanted {
            slots,
            is_signed: sealing.sign.is_some(),
            layer,
            backend: context.backend,
            threads: args.threads.get(),
        };
        let most_removed = args.max_delete.unwrap_or(usize::MAX);
        let deletion = if args.delete { Deletion::UpTo(most_removed) } else { Deletion::Never };
        Mode::Mirror(Mirror::new(wanted, deletion, outputs.force).into())
    } else {
        Mode::Derive(outputs.derivation())
    };
    let (tally, given) = (Tally::new(inputs.are_several(), context), inputs.given(&sources.files)?);
    let mut plan = Plan::to_outputs(&given, outputs.destination(), mode, policy, &tally)?;

    let will_prompt = new_secrets.will_prompt(&sources);
    if will_prompt {
        plan.check_readable();
    }
    let will_write = !plan.jobs.is_empty() && !outputs.dry_run;
    // A run that writes nothing still tries its secrets on the old outputs, unless that needs a prompt.
    let mut chosen = None;
    if will_write || !will_prompt {
        let mut secrets = new_secrets.ask(&sources)?;
        try_on_old_outputs(&mut secrets, &plan.outputs, context)?;
        chosen = Some(secrets);
    }
    if outputs.dry_run {
        return tally.dry_run(&plan, "encrypted");
    }
    let Some(chosen) = chosen.filter(|_| will_write) else {
        return Ok(tally.finish_idle(plan, "encrypted"));
    };

    let mut recipients = chosen.recipients()?;
    // A mirror shows its names anyway, and its next run must see whom each output is for.
    recipients.are_marked = args.update;
    let options = Options {
        cipher: args.cipher.unwrap_or_default(),
        chunk_size: args.chunk_size,
        signer: chosen.signer,
        layer,
        backend: context.backend,
        ..Options::default()
    };
    let encryptor = Encryptor::with_options(recipients.clone(), options);
    let work = Encryption { args, sources: &sources, recipients, encryptor };
    tally.run(plan, args.threads.get(), &|job, outputs, threads| {
        if args.exec.is_empty() {
            work.of_input(job, outputs, threads)
        } else {
            work.of_program(job, outputs, threads)
        }
    });
    Ok(tally.finish("encrypted"))
}

struct Encryption<'a> {
    args: &'a Encrypt,
    sources: &'a Sources<'a>,
    recipients: Recipients,
    encryptor: Encryptor,
}

impl Encryption<'_> {
    fn of_input(
        &self,
        job: &Job<'_, Target>,
        outputs: &Outputs<'_>,
        threads: usize,
    ) -> Result<Done<Report>> {
        let (console, name) = (self.sources.context.console, &job.entry.place.name());
        let mut input = Input::open(&job.entry.place, console)?;
        if outputs.mode.removes_inputs() {
            check_not_own_key(input.stat.len, &self.recipients, || input.read_whole())
                .about(name)?;
        }
        let mut output = outputs.open(&job.target, input.likely_len())?;
        if input.is_terminal() {
            output.hold_if_terminal();
            console.notice(name, format_args!("type the text, and end it with {END_OF_INPUT}"));
        }
        let copied = self.encryptor.copy(&mut input, &mut output, threads);
        let len = copied.map_err(|error| output.blame(error, name))?;
        if input.was_modified() {
            console.warn(name, "it changed while it was read; the output holds what was read");
        } else if outputs.mode.removes_inputs() && len != input.stat.len {
            return Err(Failure::new(
                name,
                DiskFault::WrongLength { read: len, size: input.stat.len },
            ));
        }
        self.report(job, len).close(outputs, output, &input)
    }

    fn of_program(
        &self,
        job: &Job<'_, Target>,
        outputs: &Outputs<'_>,
        threads: usize,
    ) -> Result<Done<Report>> {
        // The program may have things of its own to say on the terminal.
        self.sources.context.console.progress.mute();
        let (place, mut output) = (&job.entry.place, outputs.open(&job.target, None)?);
        let mut producer = Producer::start(&self.args.exec, place, self.sources)?;
        match self.encryptor.copy(&mut producer, &mut output, threads) {
            Ok(len) => self.report(job, len).close(outputs, output, &producer.input),
            Err(error) => {
                Err(producer.failure.take().unwrap_or_else(|| output.blame(error, &place.name())))
            }
        }
    }

    fn report(&self, job: &Job<'_, Target>, len: u64) -> Report {
        let is_empty_stream = len == 0 && !job.entry.is_regular_file();
        let warnings = what_replacing_loses(
            &job.target,
            &self.recipients,
            self.args.sealing.sign.is_some(),
            is_empty_stream,
        );
        Report { warnings, ..Report::new(len, self.args.cipher.unwrap_or_default()) }
    }
}

/// Tries the new secrets on old outputs, so that a typo cannot leave files under two different
/// secrets. A mismatch fails a mirror, and only warns in a resumed batch.
fn try_on_old_outputs(
    chosen: &mut Chosen,
    outputs: &Outputs<'_>,
    context: &Context<'_>,
) -> Result<()> {
    if let Some(mirror) = outputs.mode.mirror()
        && !mirror.rewrites_all
    {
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
    let Some(kept) = &outputs.kept else { return Ok(()) };
    let warning = match kept.peek() {
        Some(Ok(old)) => chosen.try_on(&old.header, context.backend).map(|secret| {
            format!("the {secret} given does not open this output, which was skipped")
        }),
        Some(Err(failure)) => {
            Some(format!("it was skipped, but cannot be opened: {}", failure.cause()))
        }
        None => None,
    };
    if let Some(warning) = warning {
        context.console.warn(&kept.name, warning);
    }
    Ok(())
}

/// The warnings for an old output that may have been worth more than the new one.
pub(super) fn what_replacing_loses(
    target: &Target,
    recipients: &Recipients,
    is_signed: bool,
    is_empty: bool,
) -> Vec<String> {
    let (name, mut warnings) = (&target.name, Vec::new());
    let Some(old) = target.peek() else { return warnings };
    let mut held_nothing = target.existing.is_some_and(|stat| stat.len == 0);
    if let Ok(mut old) = old {
        let (before, now) = (Slots::of(old.header.slot_types()), recipients.as_slice().len());
        if before.total() > now {
            warnings.push(format!(
                "{name} now has fewer keys: {}, where it had {before}",
                count(now, "key")
            ));
        }
        if old.header.layout.is_signed && !is_signed {
            warnings.push(format!("{name} was signed, and no longer is"));
        }
        let empty_frame = old.header.layout.overhead() as u64;
        held_nothing = is_empty && old.frames.count_rest() == Ok(empty_frame);
    }
    if is_empty && !held_nothing {
        warnings.push(format!("it was empty, and has replaced {name}, which was not"));
    }
    warnings
}
