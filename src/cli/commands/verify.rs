//! `aegis-enc verify`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use super::against::verify_against;
use super::snapshots::verify_histories;
use crate::api::ReadOptions;
use crate::cli::archive_detector::{ArchiveDetector, of_archive_if};
use crate::cli::args::{VERIFY_EXAMPLES, Verify};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, FileOpener, check_stdout, report_reading};
use crate::cli::histories::{find_history, snapshot_id};
use crate::cli::messages::Status;
use crate::cli::reporter::{JobReport, ReportStyle, Reporter};
use crate::disk::Target;
use crate::error::Error;
use crate::failure::{About, Failure, Result, UsageError, VerifyError};
use crate::file::{OnDamage, WHOLE};
use crate::folder::{Job, JobOutcome, Plan};
use crate::format::Strictness;
use crate::history::History;

pub(crate) fn verify(args: &Verify, context: &Context<'_>) -> Result<Status> {
    let Verify { inputs, secrets, trust, threads, json, .. } = args;
    inputs.check(Some(VERIFY_EXAMPLES))?;
    let histories = histories_among(args)?;
    if !args.against.is_empty() {
        return verify_against(args, histories, context);
    } else if !histories.is_empty() {
        return verify_histories(args, &histories, context);
    }
    let setup = DecryptionSetup::new(inputs, secrets, trust, Strictness::Survey, context)?;
    let reporter = Reporter::with_style(
        ReportStyle { is_batch: inputs.are_several(), prints_json: *json },
        context,
    );
    let mut plan = Plan::read_only(&setup.given(inputs)?, &reporter);
    if *json {
        check_stdout(&Target::stdout()?, &plan, &setup.secret_reader)?;
    }
    if let Some(job) =
        plan.jobs.iter().find(|job| snapshot_id(job.input.source.argument()).is_some())
    {
        let warning = "snapshots are checked only as files here, and not against their parts\nhint: give the history's directory alone, without --recursive";
        context.console.warn(&job.input.source.name(), warning);
    }
    if let Some(opener) = setup.ask(&mut plan)? {
        reporter.run(plan, threads.get(), &|job, _, threads| {
            verify_one(&opener, job, &mut io::sink(), threads)
        });
    }
    Ok(reporter.finish("verified"))
}

/// The inputs as histories, if that is what they all are. Otherwise each is checked as a file.
fn histories_among(Verify { inputs, at, .. }: &Verify) -> Result<Vec<History>> {
    let mut histories: Vec<History> = Vec::new();
    for path in &inputs.files {
        let found = match find_history(path, at.as_ref()) {
            _ if inputs.recursive => None,
            Err(failure) if at.is_some() => return Err(failure),
            found => found.ok().flatten(),
        };
        let Some(history) = found else {
            histories.clear();
            break;
        };
        // Snapshots of one history share parts, which are read once.
        match histories.iter_mut().find(|known| known.directory == history.directory) {
            Some(known) => {
                known.snapshots = Vec::from_iter(BTreeSet::from_iter(
                    known.snapshots.iter().copied().chain(history.snapshots),
                ))
            }
            None => histories.push(history),
        }
    }
    if histories.is_empty() && at.is_some() {
        return Err(UsageError::Needs("--at", "a history's directory").into());
    }
    Ok(histories)
}

/// Checks one file, and gives its plaintext to `output`.
pub(super) fn verify_one<'a>(
    opener: &FileOpener<'a>,
    job: &mut Job<'a, ()>,
    output: &mut (impl Write + Send),
    threads: usize,
) -> Result<JobOutcome<JobReport>> {
    let (console, name) = (opener.secret_reader.context.console, &job.input.source.name());
    let mut opened = opener.open(job)?;
    let inform = |damage: Error| console.damage(name, damage);
    let reading = ReadOptions { window: WHOLE, on_damage: OnDamage::Report(&inform), threads };
    let mut output = ArchiveDetector::new(output);
    let read = reading.copy(&mut opened, &mut output).about(name)?;
    let fail = |verdict| Err(of_archive_if(output.is_archive, Failure::new(name, verdict)));

    if read.damage().is_empty()
        && let Some(health) = read.file.losses()
    {
        return fail(VerifyError::on_parity(health));
    }
    report_reading(console, name, &read.file);
    if !read.is_intact() {
        let ranges = read.damage().iter().filter_map(|damage| damage.damaged_range());
        return fail(VerifyError::NotIntact(ranges.collect()));
    }
    let report = JobReport::new(read.plaintext_len(), opened.layout().cipher);
    Ok(JobOutcome::Processed(JobReport { outcome: "intact".into(), ..report }, None))
}
