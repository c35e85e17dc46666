//! The messages about one job.

use crate::cipher::Cipher;
use crate::cli::messages::{Console, Verbosity};
use crate::disk::{Input, InputSource, Output};
use crate::failure::{Result, Status};
use crate::folder::{ClosedOutput, JobOutcome, OutputWarning, Outputs};

/// These messages wait until the job's output has been committed.
#[derive(Default)]
pub(crate) struct JobReport {
    pub plaintext_len: u64,
    /// The cipher, if any frame was opened or sealed.
    pub cipher: Option<Cipher>,
    /// The result, in words.
    pub outcome: String,
    pub status: Status,
    pub warnings: Vec<String>,
    /// The parts of the input's access rights and attributes that the output lacks.
    pub lost_access: Vec<String>,
    pub notices: Vec<String>,
    pub slots_removed: usize,
}

impl JobReport {
    pub(crate) fn new(plaintext_len: u64, cipher: impl Into<Option<Cipher>>) -> Self {
        Self { plaintext_len, cipher: cipher.into(), ..Self::default() }
    }

    /// Ends a job whose output has a name of its own.
    pub(crate) fn close(
        mut self,
        console: &Console,
        outputs: &Outputs<'_>,
        output: Output<'_>,
        input: &Input<'_>,
    ) -> Result<JobOutcome<Self>> {
        let name = &output.target.name;
        let closed = outputs.close(output, input)?;
        // Wording the outcome would be a noticeable part of the work on a small file.
        if closed.change.is_some()
            && (console.is_interactive || console.verbosity == Verbosity::Verbose)
        {
            self.outcome = match input.source {
                _ if outputs.options.removes_inputs => {
                    format!("wrote {name}, and removed the input")
                }
                InputSource::File { .. } => format!("wrote {name}, and kept the input"),
                _ => format!("wrote {name}"),
            };
        }
        Ok(self.with(closed))
    }

    /// Ends a job whose output has been closed.
    pub(crate) fn with(mut self, closed: ClosedOutput) -> JobOutcome<Self> {
        for warning in closed.warnings {
            let warning = match warning {
                OutputWarning::FilledHoles(name) => {
                    format!("{name} cannot have holes, so its zeros take up space")
                }
                OutputWarning::Unpreserved(failure) => failure.to_string(),
                OutputWarning::LostAccess(part) => {
                    self.lost_access.push(part);
                    continue;
                }
                OutputWarning::LinksRemain => "removed, but its other hard links remain".into(),
            };
            self.warnings.push(warning);
        }
        JobOutcome::Processed(self, closed.change)
    }
}
