//! `aegis-enc decrypt`.

use std::ops::Range;

use crate::cli::args::{DECRYPT_EXAMPLES, Decrypt, Threads};
use crate::cli::batch::{self, Delivery, Done, Job, Report, Runner, Side, Tally};
use crate::cli::commit::Durability;
use crate::cli::context::Context;
use crate::cli::files::{Content, Policy, Target, blame};
use crate::cli::report::{Console, Failure, Problem, Status, Usage};
use crate::cli::secrets::{OldSecrets, Opener, Sources};
use crate::fault::{Damage, Fault};
use crate::format::Strictness;
use crate::stream::{OnDamage, Plan};

pub(crate) fn decrypt(args: &Decrypt, context: &Context<'_>) -> Result<Status, Failure> {
    let Decrypt { inputs, outputs, secrets, .. } = args;
    check_usage(args)?;
    let mut sources = Sources::beside(inputs, secrets, context)?;
    let old_secrets = OldSecrets::read(secrets, &mut sources)?;

    let durability = Durability::unless(outputs.no_sync);
    let policy = Policy { content: Content::Plaintext, durability, force: outputs.force };
    let tally = Tally::new(inputs, context);
    let plan = batch::plan((inputs, outputs), (Side::Ciphertext, policy), &sources.files, &tally)?;
    let delivery = Delivery::new(outputs, policy, plan.directories, &tally);
    let mut jobs = plan.jobs;
    let runner = delivery.runner(&jobs, args.threads);

    let strictness = if args.salvage { Strictness::Salvage } else { Strictness::Strict };
    let headers = match old_secrets.may_prompt(&sources) {
        true => Job::check_headers(&mut jobs, strictness, runner.schedule, &tally),
        false => Vec::new(),
    };
    if !jobs.is_empty() {
        let opener = old_secrets.complete("Passphrase", &headers, &sources)?;
        let start = args.offset.map_or(0, |offset| offset.0);
        let len = args.length.map_or(u64::MAX, |length| length.0);
        let decryption = Decryption {
            console: context.console,
            opener,
            strictness,
            window: start..start.saturating_add(len),
            delivery: &delivery,
        };
        Runner { most_read: len, ..runner }.run(jobs, &|job, threads| decryption.run(job, threads));
    }
    delivery.finish();
    Ok(tally.finish("decrypted"))
}

fn check_usage(args: &Decrypt) -> Result<(), Usage> {
    let Decrypt { inputs, outputs, .. } = args;
    inputs.check(Some(DECRYPT_EXAMPLES).filter(|_| outputs.output.is_none()))?;
    let partial = match (args.salvage, args.offset.or(args.length)) {
        (true, _) => Some("--salvage"),
        (_, Some(_)) => Some("a range"),
        _ => None,
    };
    match (partial, outputs.given()) {
        (Some(option), _) if inputs.are_several() => Err(Usage::OneInputOnly(option)),
        // Part of a file must not be taken for the whole, under the whole's name.
        (Some(option), None) if !inputs.use_stdin() => Err(Usage::Needs(option, "-o PATH or -c")),
        (_, Some(path)) if inputs.are_several() && path != "-" => Err(Usage::OneInputOnly("-o")),
        _ => Ok(()),
    }
}

struct Decryption<'a> {
    console: &'a Console,
    opener: Opener<'a>,
    strictness: Strictness,
    window: Range<u64>,
    delivery: &'a Delivery<'a>,
}

impl<'a> Decryption<'a> {
    fn run(&self, job: &mut Job<'a, Target>, threads: Threads) -> Result<Done, Failure> {
        let name = &job.entry.place.name();
        let mut sealed = job.open_sealed(self.strictness, &self.console.progress)?;
        let unlocked = self.opener.unlock(name, &sealed.header).map_err(|failure| {
            match (failure.problem, self.strictness) {
                (Problem::Fault(Fault::Damaged(damage)), Strictness::Salvage) => {
                    Failure::new(name, Problem::BeyondSalvage(damage))
                }
                (problem, _) => Failure::new(name, problem),
            }
        })?;

        let report = |damage: Damage| self.console.warn(name, damage);
        unlocked.flaw.map(Damage::Header).into_iter().for_each(report);
        let on_damage = match self.strictness {
            Strictness::Strict => OnDamage::Stop,
            Strictness::Salvage => OnDamage::Report(&report),
        };
        let Range { start, end } = self.window;
        let likely_len = sealed.input().likely_len().map(|len| len.min(end).saturating_sub(start));
        let mut output = self.delivery.open(&job.target, likely_len)?;
        let plan = Plan::Decrypt { payload: &unlocked.payload, window: start..end, on_damage };
        let decrypted = sealed.run(&plan, &mut output, threads);
        let decrypted = decrypted.map_err(|fault| blame(fault, name, &job.target.name))?;

        let armor_damage = sealed.incoming.passed_over();
        armor_damage.iter().cloned().for_each(report);

        let mut report = Report::new(decrypted.plaintext_len, sealed.header.layout.cipher);
        if decrypted.damaged || unlocked.flaw.is_some() || armor_damage.is_some() {
            report.status = Status::Salvaged;
        }
        let summary = "salvaged the rest: bad frames are zeros, and a bad end is left out";
        report.notice = decrypted.damaged.then(|| summary.into());
        self.delivery.close(output, sealed.input(), report)
    }
}
