//! `aegis-enc decrypt`.

use std::ops::Range;

use crate::cli::args::{DECRYPT_EXAMPLES, Decrypt, Threads};
use crate::cli::batch::{self, Delivery, Done, Job, Side, Tally};
use crate::cli::context::Context;
use crate::cli::files::{Content, Durability, Policy, Target, blame};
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
    let delivery = Delivery::new((inputs, outputs), policy, plan.directories);
    let (mut jobs, schedule) = (plan.jobs, delivery.schedule());

    let strictness = if args.salvage { Strictness::Salvage } else { Strictness::Strict };
    let headers = match old_secrets.may_prompt(&sources) {
        true => Job::check_headers(&mut jobs, strictness, schedule, &tally),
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
        let work = |job, threads| decryption.run(job, threads);
        batch::run(jobs, (schedule, args.threads), len, &tally, work);
    }
    delivery.finish(&tally);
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
    delivery: &'a Delivery,
}

impl<'a> Decryption<'a> {
    fn run(&self, mut job: Job<'a, Target>, threads: Threads) -> Result<Done, Failure> {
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

        let outcome = self.delivery.commit(output, sealed.input(), self.console)?;
        let is_whole = !decrypted.damaged && unlocked.flaw.is_none() && armor_damage.is_none();
        if decrypted.damaged {
            let summary = "salvaged the rest: bad frames are zeros, and a bad end is left out";
            self.console.notice(name, summary);
        }
        Ok(Done::Processed {
            plaintext_len: decrypted.plaintext_len,
            cipher: sealed.header.layout.cipher,
            outcome,
            status: if is_whole { Status::Done } else { Status::Salvaged },
        })
    }
}
