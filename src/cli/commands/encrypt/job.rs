//! Encrypting one input, so that a bad output never replaces a good one.

use crate::api::Encryptor;
use crate::cipher::Backend;
use crate::cli::args::Encrypt;
use crate::cli::exec::Producer;
use crate::cli::reporter::JobReport;
use crate::cli::secrets::SecretReader;
use crate::disk::{HashingReader, Input, Output, Target};
use crate::error::Error;
use crate::failure::{About, DiskError, Failure, Result, SlotSummary};
use crate::folder::{Job, JobOutcome, Outputs};
use crate::key_diff::{Key, KeyComparer, SignerDiff};
use crate::key_files::{check_holds_no_key, check_not_own_key};
use crate::keys::{Keyring, Recipients, SigningKey};
use crate::os::{END_OF_INPUT_KEY, FileKind, Modification};
use crate::plural::count;
use crate::source::Source;

const GREW: &str = "it changed while it was read; the output holds what was read";

pub(super) struct Encryption<'a> {
    pub args: &'a Encrypt,
    pub secret_reader: &'a SecretReader<'a>,
    pub recipients: Recipients,
    pub comparer: KeyComparer,
    pub encryptor: Encryptor,
}

impl Encryption<'_> {
    pub(super) fn run(
        &self,
        job: &Job<'_, Target>,
        outputs: &Outputs<'_>,
        threads: usize,
    ) -> Result<JobOutcome<JobReport>> {
        if self.secret_reader.has_secret_without_path() {
            if outputs.options.removes_inputs {
                check_holds_no_key(&job.input.source, job.input.stat.len, &self.recipients)?;
            }
            if let Some((old, len)) = job.target.existing_file() {
                check_holds_no_key(&old, len, &self.recipients)?;
            }
        }
        if self.args.exec.is_empty() {
            self.of_input(job, outputs, threads)
        } else {
            self.of_program(job, outputs, threads)
        }
    }

    fn of_input(
        &self,
        job: &Job<'_, Target>,
        outputs: &Outputs<'_>,
        threads: usize,
    ) -> Result<JobOutcome<JobReport>> {
        let console = self.secret_reader.context.console;
        let name = &job.name();
        let mut input = job.open(console)?;
        if outputs.options.removes_inputs {
            check_not_own_key(input.stat.len, &self.recipients, || input.read_whole())
                .about(name)?;
        }
        let mut output = outputs.open(job, input.likely_len())?;
        if input.is_terminal() {
            console.notice(name, format_args!("type the text, and end it with {END_OF_INPUT_KEY}"));
            input.read_typed_plaintext().about(name)?;
        }
        let first_bytes = if job.target.path().is_none() { input.first_bytes() } else { None };
        let copied = self.encryptor.copy(&mut input, &mut output, threads);
        let mut modification = input.modification();
        // A stream cannot be written again, so only a file's start can show that it did more than grow.
        if modification.is_some()
            && let Some(before) = first_bytes
            && !input.first_bytes().is_some_and(|now| now.starts_with(&before))
        {
            modification = Some(Modification::Rewritten);
        }
        if let Some(modification) = modification
            && job.target.path().is_some()
            && matches!(copied, Ok(_) | Err(Error::Shrank))
        {
            drop(output);
            return self.read_again(job, input, modification, outputs, threads);
        }

        let len = copied.map_err(|error| output.blame(error, name))?;
        match modification {
            // Bytes that have gone to a pipe or a device cannot be taken back.
            Some(Modification::Rewritten) => return Err(Failure::new(name, DiskError::Torn)),
            Some(Modification::Grew | Modification::Attributes) => console.warn(name, GREW),
            None => {}
        }
        self.close(job, len, outputs, output, &input)
    }

    /// Encrypts an input that has changed during its first reading, which may have given a mixture
    /// of two versions.
    ///
    /// A file that is longer now may have been rewritten too, and only a hash can show that it was
    /// not. Hashing every input would be slow, so only this second reading is hashed.
    fn read_again(
        &self,
        job: &Job<'_, Target>,
        mut input: Input<'_>,
        first_modification: Modification,
        outputs: &Outputs<'_>,
        threads: usize,
    ) -> Result<JobOutcome<JobReport>> {
        let console = self.secret_reader.context.console;
        let name = &job.name();
        let first_stat = input.stat;
        input.restart_as_it_is_now().about(name)?;
        let mut output = outputs.open(job, input.likely_len())?;
        let mut hashing = HashingReader::new(&mut input);
        let copied = self.encryptor.copy(&mut hashing, &mut output, threads);
        let len = copied.map_err(|error| output.blame(error, name))?;
        let hash = hashing.hash();

        let was_rewritten = first_modification == Modification::Rewritten;
        let is_one_version = match input.modification() {
            None => true,
            Some(Modification::Rewritten) => false,
            // A file that was emptied and is growing again is still being rewritten.
            Some(Modification::Grew) if was_rewritten => false,
            Some(_) => input.hash_again(len).about(name)? == hash,
        };
        // A file that has just been emptied is about to be written again.
        if !is_one_version || len == 0 && has_contents(&job.target) {
            return Err(Failure::new(name, DiskError::KeepsChanging));
        } else if was_rewritten {
            console.notice(name, "it was rewritten while it was read, so it was read again");
        } else {
            console.warn(name, GREW);
        }

        let mut done = self.close(job, len, outputs, output, &input)?;
        // `--rm` keeps an input that has changed at any time during the run.
        if let JobOutcome::Processed(_, Some(change)) = &mut done
            && let Some(original) = &mut change.removes
        {
            original.stat = first_stat;
        }
        Ok(done)
    }

    fn of_program(
        &self,
        job: &Job<'_, Target>,
        outputs: &Outputs<'_>,
        threads: usize,
    ) -> Result<JobOutcome<JobReport>> {
        let source = &job.input.source;
        let mut output = outputs.open(job, None)?;
        let mut producer = Producer::start(&self.args.exec, source, self.secret_reader)?;
        match self.encryptor.copy(&mut producer, &mut output, threads) {
            Ok(len) => self.close(job, len, outputs, output, &producer.input),
            Err(error) => {
                Err(producer.failure.take().unwrap_or_else(|| output.blame(error, &source.name())))
            }
        }
    }

    /// Ends a job whose input has given `len` bytes.
    fn close(
        &self,
        job: &Job<'_, Target>,
        len: u64,
        outputs: &Outputs<'_>,
        output: Output<'_>,
        input: &Input<'_>,
    ) -> Result<JobOutcome<JobReport>> {
        let size = input.stat.len;
        if outputs.options.removes_inputs && len != size && input.modification().is_none() {
            return Err(Failure::new(&input.name, DiskError::WrongLength { read: len, size }));
        }
        // A program that fails before its first byte looks like an empty stream.
        if len == 0 && !job.input.is_regular_file() && has_contents(&job.target) {
            return Err(Failure::new(&job.target.name, Failure::general("was kept, because the input was empty").with_hint("did the program that writes the input fail? If you mean to store nothing, remove the old file first")));
        }
        let warnings = replacement_warnings(&job.target, &self.comparer);
        let report =
            JobReport { warnings, ..JobReport::new(len, self.args.cipher.unwrap_or_default()) };
        report.close(self.secret_reader.context.console, outputs, output, input)
    }
}

/// Whether the file to be replaced is more than an empty file, or an empty file's ciphertext.
fn has_contents(target: &Target) -> bool {
    let has_bytes = target.existing.is_some_and(|old| old.kind == FileKind::Regular && old.len > 0);
    match target.peek() {
        Some(Ok(mut old)) => {
            let empty_frame_len = old.header.layout.overhead() as u64;
            old.frames.count_remaining() != Ok(empty_frame_len)
                || old.frames.surroundings().is_some()
        }
        Some(Err(_)) => has_bytes,
        None => false,
    }
}

/// Compares the outputs that a run replaces with its own. No secret is tried for a mere warning.
pub(in crate::cli::commands) fn comparer_for_replacing(
    recipients: &Recipients,
    signer: Option<&SigningKey>,
    backend: Backend,
) -> KeyComparer {
    let keys = recipients.as_slice().iter().map(|key| Key::of(&**key, None));
    let signer = signer.map(|key| key.public.clone());
    KeyComparer::new(keys.collect(), backend).with_signer(signer, Keyring::default())
}

/// The warnings for an old output that more people could open or trust than the new one.
pub(in crate::cli::commands) fn replacement_warnings(
    target: &Target,
    comparer: &KeyComparer,
) -> Vec<String> {
    let name = &target.name;
    let mut warnings = Vec::new();
    let Some(Ok(old)) = target.peek() else { return warnings };
    let diff = comparer.compare(&old.header);
    if diff.lost.total() > diff.added.total() {
        let before = SlotSummary::of(old.header.slot_types());
        let now = count(before.total() - diff.lost.total() + diff.added.total(), "key");
        warnings.push(format!("{name} now has fewer keys: {now}, where it had {before}"));
    }
    if diff.signer == SignerDiff::Lost {
        warnings.push(format!("{name} was signed, and no longer is"));
    }
    warnings
}
