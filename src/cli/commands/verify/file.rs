//! Checking one encrypted file.

use std::io::Write;

use crate::api::ReadOptions;
use crate::cli::archive_detector::{ArchiveDetector, of_archive_if};
use crate::cli::decryption::{FileOpener, report_reading};
use crate::cli::reporter::JobReport;
use crate::error::Error;
use crate::failure::{About, Failure, Result, VerifyError};
use crate::file::{OnDamage, WHOLE};
use crate::folder::Job;

/// Checks one file, and gives its plaintext to `output`.
pub(super) fn verify_file<'a>(
    opener: &FileOpener<'a>,
    job: &mut Job<'a>,
    output: &mut (impl Write + Send),
    threads: usize,
) -> Result<JobReport> {
    let console = opener.console();
    let name = &job.name();
    let mut opened = opener.open(job)?;
    let report_damage = |damage: Error| console.damage(name, damage);
    let options =
        ReadOptions { window: WHOLE, on_damage: OnDamage::Report(&report_damage), threads };
    let mut output = ArchiveDetector::new(output);
    let read = options.copy(&mut opened, &mut output).about(name)?;
    let fail = |error| Err(of_archive_if(output.is_archive, Failure::new(name, error)));

    if read.damage().is_empty()
        && let Some(health) = read.file.parity_losses()
    {
        return fail(VerifyError::on_parity(health));
    }
    report_reading(console, name, &read.file);
    if !read.is_intact() {
        let ranges = read.damage().iter().filter_map(|damage| damage.damaged_range());
        return fail(VerifyError::NotIntact(ranges.collect()));
    }
    let report = JobReport::new(read.plaintext_len(), opened.layout().cipher);
    Ok(JobReport { outcome: "intact".into(), ..report })
}
