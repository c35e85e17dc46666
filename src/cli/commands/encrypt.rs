//! `aegis-enc encrypt`.

use crate::cli::args::{ENCRYPT_EXAMPLES, Encrypt};
use crate::cli::batch::{Batch, Report};
use crate::cli::context::Context;
use crate::cli::files::{Content, Input};
use crate::cli::report::{About, Failure, Result, Status};
use crate::cli::secrets::{NewSecrets, Purpose, Request, Sources, check_not_own_key};
use crate::file::{self, Layer, Options};
use crate::format::Layout;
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
    if jobs.is_empty() {
        return Ok(batch.finish("encrypted"));
    }
    let (recipients, _) = new_secrets.complete(&sources)?;
    let (cipher, chunk_size) =
        (args.cipher.unwrap_or_default(), args.chunk_size.unwrap_or_default());
    let (layout, Context { console, backend, .. }) = (Layout { cipher, chunk_size }, *context);
    let layer = if args.armor { Layer::Armor } else { Layer::Binary };

    batch.run(jobs, args.threads, &|job, threads| {
        let mut input = Input::open(&job.entry.place, &console.progress)?;
        if outputs.rm {
            check_not_own_key(input.stat.len, &recipients, || input.peek_all())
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
            let warning = "warning: it changed while it was read; the output holds what was read";
            console.warn(&input.name, warning);
        }
        batch.close(output, &input, Report::new(len, cipher))
    });
    Ok(batch.finish("encrypted"))
}
