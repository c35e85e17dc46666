//! What the commands that write files do before and after each output.

use std::path::Path;

use super::Batch;
use super::mirror::time_to_preserve;
use super::tally::{Done, Report};
use crate::disk::{Content, Existing, Input, Original, Output, Place, Target, parent_of};
use crate::failure::Result;
use crate::os;

impl Batch<'_> {
    pub(super) fn create_directory(&self, path: &Path) -> Result<()> {
        self.committer.create_directory(path, self.policy.content.directory_mode())
    }

    pub(super) fn preserves(&self) -> bool {
        self.outputs.preserve || self.mirror.is_some()
    }

    pub(crate) fn open<'t>(&self, target: &'t Target, len: Option<u64>) -> Result<Output<'t>> {
        if let Some(path) = target.path().filter(|_| !self.directories.is_empty()) {
            self.create_directory(parent_of(path))?;
        }
        Output::open(target, self.policy, len)
    }

    /// Ends an output that takes the place of its input, and gets that one's owner and mode.
    pub(crate) fn replace(
        &self,
        output: Output<'_>,
        input: &Input<'_>,
        keeps_time: bool,
        mut report: Report,
    ) -> Result<Done> {
        for lost in output.copy_access(&input.file)? {
            report.warnings.push(format!("{lost} could not be kept"));
        }
        let mut change = output.finish()?.map(Box::new);
        if let Some(change) = &mut change {
            change.existing = Existing::Input(input.stat);
            let preserved = change.preserve(input.stat.modified.filter(|_| keeps_time), None);
            report.warnings.extend(preserved.err().map(|failure| failure.cause().to_string()));
        }
        Ok(Done::Processed(report, change))
    }

    /// Ends an output of `encrypt` or `decrypt`, and says what is to become of its input.
    pub(crate) fn close(
        &self,
        output: Output<'_>,
        input: &Input<'_>,
        mut report: Report,
    ) -> Result<Done> {
        let name = &output.target.name;
        let Some(mut change) = output.finish()? else { return Ok(Done::Processed(report, None)) };
        if change.has_filled_holes() {
            report.warnings.push(format!("{name} cannot have holes, so its zeros take up space"));
        }
        if self.preserves() {
            let mode = os::mode_without_acl(input.place.argument(), input.stat.mode);
            let preserved =
                change.preserve(time_to_preserve(input, self.mirror.is_some()), Some(mode));
            report.warnings.extend(preserved.err().map(|failure| failure.to_string()));
        }
        let is_stream = !matches!(input.place, Place::File { .. });
        let is_encrypted = self.policy.content != Content::Plaintext;
        change.is_only_copy = is_stream && is_encrypted && self.policy.force;
        report.outcome = if self.outputs.rm {
            let (path, stat) = (input.place.argument().into(), input.stat);
            change.removes = Some(Original { path, stat });
            if stat.links > 1 {
                report.warnings.push("removed, but its other hard links remain".into());
            }
            format!("wrote {name}, and removed the input")
        } else if is_stream {
            format!("wrote {name}")
        } else {
            format!("wrote {name}, and kept the input")
        };
        Ok(Done::Processed(report, Some(change.into())))
    }
}
