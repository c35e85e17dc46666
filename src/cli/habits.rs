//! Remarks on command lines that mean something else here than in age, gpg or gzip.

use crate::cli::args::OutputArgs;
use crate::cli::messages::Console;
use crate::disk::{InputSource, separate_stdout, starts_as_encrypted};
use crate::folder::Plan;

/// age writes a named input to standard output, so its users type `encrypt FILE > OUT`.
pub(super) fn mention_unused_stdout(plan: &Plan<'_>, args: &OutputArgs, console: &Console) {
    if args.explicit_output().is_none()
        && args.output_dir.is_none()
        && !args.dry_run
        && let Some(job) = plan.inputs.jobs.iter().find(|job| job.target.path().is_some())
        && let Some(stdout) = separate_stdout()
        && !job.target.is_in_set(&stdout)
    {
        let notice = format_args!(
            "the output goes to {}, and standard output gets nothing; -c writes there",
            job.target.name
        );
        console.notice(&job.name(), notice);
    }
}

/// A walk skips encrypted files by their names, so only the named inputs are looked at.
pub(super) fn warn_of_encrypted_inputs(plan: &Plan<'_>, console: &Console) {
    for job in &plan.inputs.jobs {
        let source = &job.input.source;
        if matches!(source, InputSource::File { depth: 0, .. }) && starts_as_encrypted(source) {
            let warning = "it is encrypted already, and is now encrypted a second time\n\
                hint: `aegis-enc decrypt` opens a file, and `aegis-enc rekey` changes its secrets";
            console.warn(&source.name(), warning);
        }
    }
}
