//! `aegis-enc encrypt`.

use crate::cli::args::{ENCRYPT_EXAMPLES, Encrypt, Threads};
use crate::cli::batch::{self, Delivery, Done, Job, Report, Side, Tally};
use crate::cli::commit::Durability;
use crate::cli::context::Context;
use crate::cli::files::{Content, Input, Policy, Target, blame};
use crate::cli::report::{About, Failure, Status, Usage};
use crate::cli::secrets::{NewSecrets, Purpose, Request, Sources, check_not_own_key};
use crate::format::{Header, Layout};
use crate::keys::Recipients;
use crate::stream::{Outgoing, Plan};

pub(crate) fn encrypt(args: &Encrypt, context: &Context<'_>) -> Result<Status, Failure> {
    let Encrypt { inputs, outputs, secrets, .. } = args;
    let is_typed_on_purpose = args.armor || outputs.output.is_some();
    inputs.check(Some(ENCRYPT_EXAMPLES).filter(|_| !is_typed_on_purpose))?;
    if inputs.are_several() && outputs.given().is_some() {
        return Err(Usage::OneInputOnly("-o or -c").into());
    }
    let request = Request {
        purpose: Purpose::Encrypt,
        passphrase: secrets.passphrase(),
        key_files: &secrets.key,
        recipients: &args.recipient,
        recipient_files: &args.recipients_file,
        cost: &args.cost,
    };
    let mut sources = Sources::beside(inputs, secrets, context)?;
    let new_secrets = NewSecrets::read(&request, &mut sources)?;

    let policy = Policy {
        content: if args.armor { Content::Armor } else { Content::Ciphertext },
        durability: Durability::unless(outputs.no_sync),
        force: outputs.force,
    };
    let tally = Tally::new(inputs, context);
    let mut plan =
        batch::plan((inputs, outputs), (Side::Plaintext, policy), &sources.files, &tally)?;
    if new_secrets.will_prompt(&sources) {
        Job::check_readable(&mut plan.jobs, &tally);
    }
    let delivery = Delivery::new(outputs, policy, plan.directories, &tally);
    if !plan.jobs.is_empty() {
        let (recipients, _) = new_secrets.complete(&sources)?;
        let encryption = Encryption { args, context, recipients, delivery: &delivery };
        let runner = delivery.runner(&plan.jobs, args.threads);
        runner.run(plan.jobs, &|job, threads| encryption.run(job, threads));
    }
    delivery.finish();
    Ok(tally.finish("encrypted"))
}

struct Encryption<'a> {
    args: &'a Encrypt,
    context: &'a Context<'a>,
    recipients: Recipients,
    delivery: &'a Delivery<'a>,
}

impl Encryption<'_> {
    fn run(&self, job: &Job<'_, Target>, threads: Threads) -> Result<Done, Failure> {
        let Context { console, backend, .. } = *self.context;
        let cipher = self.args.cipher.unwrap_or_default().0;
        let layout = Layout { cipher, chunk_size: self.args.chunk_size.unwrap_or_default() };

        let mut input = Input::open(&job.entry.place, &console.progress)?;
        if self.args.outputs.rm {
            check_not_own_key(input.stat.len, &self.recipients, || input.peek_all())
                .about(&input.name)?;
        }
        let mut output = self.delivery.open(&job.target, input.likely_len())?;
        if input.is_terminal() {
            output.hold_if_terminal();
            console.notice(&input.name, "type the text, and end it with Ctrl-D");
        }
        let encrypt = || {
            let (header, payload) = Header::create(&self.recipients, layout, backend)?;
            let mut outgoing = Outgoing::start(&mut output, &header, self.args.armor)?;
            let outcome = input.run(&Plan::Encrypt(&payload), &mut outgoing, threads)?;
            outgoing.finish().map(|_| outcome.plaintext_len)
        };
        let plaintext_len = { encrypt }().map_err(|it| blame(it, &input.name, &job.target.name))?;
        if input.was_modified() {
            let warning = "warning: it changed while it was read; the output holds what was read";
            console.warn(&input.name, warning);
        }
        self.delivery.close(output, &input, Report::new(plaintext_len, cipher))
    }
}
