//! `aegis-enc verify`.

mod against;
mod file;

use std::collections::HashSet;
use std::io;

use crate::cli::args::{InputArgs, VERIFY_EXAMPLES, Verify};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, check_stdout};
use crate::cli::histories::{open_snapshots, snapshot_files};
use crate::cli::reporter::{ReportStyle, Reporter};
use crate::disk::Target;
use crate::failure::{Result, Status, UsageError};
use crate::folder::Inputs;
use crate::format::Strictness;
use crate::history::{History, snapshot_id};
use against::verify_against;
use file::verify_file;

pub(crate) fn verify(args: &Verify, context: &Context<'_>) -> Result<Status> {
    args.inputs.check(Some(VERIFY_EXAMPLES))?;
    let histories = histories_among(args)?;
    if !args.against.is_empty() {
        verify_against(args, histories, context)
    } else if histories.is_empty() {
        verify_files(args, context)
    } else {
        verify_histories(args, &histories, context)
    }
}

fn verify_files(args: &Verify, context: &Context<'_>) -> Result<Status> {
    let style = ReportStyle { is_batch: args.inputs.are_several(), prints_json: args.json };
    let reporter = Reporter::with_style(style, context);
    let (setup, mut inputs) = list_inputs(args, &args.inputs, Strictness::ListDamage, &reporter)?;
    if let Some(job) =
        inputs.jobs.iter().find(|job| snapshot_id(job.input.source.argument()).is_some())
    {
        let warning = "snapshots are checked only as files here, and not against their parts\n\
            hint: give the history's directory alone, without --recursive";
        context.console.warn(&job.name(), warning);
    }
    if let Some(opener) = setup.ask(&mut inputs)? {
        reporter.read_all(inputs, args.threads.get(), &|job, threads| {
            verify_file(&opener, job, &mut io::sink(), threads)
        });
    }
    Ok(reporter.finish("verified"))
}

fn verify_histories(args: &Verify, histories: &[History], context: &Context<'_>) -> Result<Status> {
    let mut files = args.inputs.clone();
    files.files = snapshot_files(histories).files;
    let reporter =
        &Reporter::with_style(ReportStyle { is_batch: true, prints_json: args.json }, context);
    let (setup, mut inputs) = list_inputs(args, &files, Strictness::Strict, reporter)?;
    let Some(opener) = setup.ask(&mut inputs)? else { return Ok(reporter.finish("verified")) };
    reporter.expect_work(None);
    for history in histories {
        let own_files: HashSet<_> = history.snapshot_paths().collect();
        let jobs =
            inputs.jobs.extract_if(.., |job| own_files.contains(job.input.source.argument()));
        history.check(open_snapshots(&opener, jobs, reporter), &opener.keys.decryptor, reporter);
    }
    Ok(reporter.finish("verified"))
}

fn list_inputs<'a>(
    args: &Verify,
    files: &InputArgs,
    strictness: Strictness,
    reporter: &'a Reporter<'a>,
) -> Result<(DecryptionSetup<'a>, Inputs<'a>)> {
    let setup =
        DecryptionSetup::new(files, &args.secrets, &args.trust, strictness, &reporter.context)?;
    let inputs = setup.list(files, reporter)?;
    if args.json {
        check_stdout(&Target::stdout()?, &inputs, &setup.secret_reader)?;
    }
    Ok((setup, inputs))
}

/// The inputs as histories, if that is what they all are. Otherwise each is checked as a file.
fn histories_among(Verify { inputs, at, .. }: &Verify) -> Result<Vec<History>> {
    let mut histories: Vec<History> = Vec::new();
    for path in inputs.files.iter().filter(|_| !inputs.recursive) {
        match History::find(path, at.as_ref()) {
            Ok(Some(history)) => history.merge_into(&mut histories),
            Err(failure) if at.is_some() => return Err(failure),
            Ok(None) | Err(_) => {
                histories.clear();
                break;
            }
        }
    }
    if histories.is_empty() && at.is_some() {
        return Err(UsageError::Needs("--at", "a history's directory").into());
    }
    Ok(histories)
}
