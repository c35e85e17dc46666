//! Rekeying one file.

use zeroize::Zeroizing;

use crate::cli::args::Rekey;
use crate::cli::context::Context;
use crate::cli::decryption::FileOpener;
use crate::cli::reporter::JobReport;
use crate::cli::secrets::{SameSecrets, check_may_replace_signature};
use crate::disk::{Input, Target};
use crate::error::{Error, ErrorKind};
use crate::failure::{
    About, Failure, ParityFindings, Result, SecretError, SlotSummary, UsageError,
};
use crate::file::{self, Layer, OnDamage, Options, Parallel, Serial, UnlockedFile, WHOLE};
use crate::folder::{Job, JobOutcome, Outputs, SkipReason};
use crate::format::{Header, Strictness};
use crate::key_diff::{KeyComparer, KeyDiff};
use crate::key_files::check_not_own_key;
use crate::keys::{Keyring, Recipients, SigningKey};
use crate::name::Name;
use crate::plural::count;
use crate::source::Sequential;

/// The secrets that the new files are written for.
pub(super) enum NewKeys {
    New {
        recipients: Recipients,
        /// The new secrets that can also decrypt, which public keys cannot.
        keyring: Keyring,
        comparer: Box<KeyComparer>,
    },
    Same(Box<SameSecrets>),
}

pub(super) struct Rekeying<'a> {
    pub args: &'a Rekey,
    pub context: &'a Context<'a>,
    pub opener: FileOpener<'a>,
    pub new_keys: NewKeys,
    pub signer: Option<SigningKey>,
}

impl<'a> Rekeying<'a> {
    /// Whether a new secret opens a file that the old secrets do not. The file must still pass
    /// `--signer`.
    fn is_rekeyed(&self, name: &Name, header: &Header) -> Result<bool> {
        let NewKeys::New { keyring, comparer, .. } = &self.new_keys else { return Ok(false) };
        let Context { console, backend, .. } = self.context;
        let signer = match file::check_keyring(header, keyring, *backend) {
            Ok(signer) => signer,
            Err(error) if matches!(error.kind(), ErrorKind::WrongSecret | ErrorKind::KdfLimit) => {
                return Ok(false);
            }
            Err(error) => return Err(error.into()),
        };
        if comparer.compare(header).has_other_keys() {
            let slots = SlotSummary::of(header.slot_types());
            let warning = "skipped, but its keys are not just the new ones";
            console.warn(name, format_args!("{warning}: it has {slots}"));
        }
        if signer.as_ref() != self.signer.as_ref().map(|key| &key.public) {
            console.warn(name, "skipped, but it is not signed as the new files are");
        }
        Ok(true)
    }

    fn recipients_for(&self, header: &Header, input: &Input<'_>) -> Result<Recipients> {
        let mut recipients = match &self.new_keys {
            NewKeys::New { recipients, keyring, .. } => {
                if keyring.keys.is_empty() && keyring.passphrase.is_none() {
                    check_not_own_key(input.stat.len, recipients, || self.plaintext_of(input))?;
                }
                recipients.clone()
            }
            NewKeys::Same(same) => match same.match_with(header)? {
                (_, lost) if lost.total() > 0 => {
                    return Err(Failure::usage(format!(
                        "some of its secrets were not given: it is also for {lost}"
                    ))
                    .with_hint(
                        "give them all, or name the whole new set with the --new-* options",
                    ));
                }
                (kept, _) => kept,
            },
        };
        recipients.are_marked = !header.marks().is_empty();
        Ok(recipients)
    }

    pub(super) fn run(
        &self,
        job: &mut Job<'a, Target>,
        outputs: &Outputs<'_>,
        threads: usize,
    ) -> Result<JobOutcome<JobReport>> {
        let name = &job.name();
        let locked = self.opener.read_header(job)?;
        let header = locked.header.clone();
        let layer = match (locked.frames.layer(), self.args.parity) {
            (Layer::Armor, Some(Layer::Parity(_))) => {
                return Err(Failure::new(name, UsageError::Conflict("--parity", "armor")));
            }
            (old @ Layer::Armor, _) | (old, None) => old,
            (_, Some(new)) => new,
        };
        let mut opened = match self.opener.unlock(locked) {
            Err(failure)
                if lacks_secret(&failure) && self.is_rekeyed(name, &header).about(name)? =>
            {
                return Ok(JobOutcome::Skipped(SkipReason::AlreadyRekeyed));
            }
            opened => opened?,
        };
        if header.layout.is_signed {
            check_may_replace_signature(
                self.signer.is_some(),
                &self.args.trust,
                &self.args.resigning,
            )
            .about(name)?;
        }
        let recipients = self.recipients_for(&header, opened.stored()).about(name)?;
        let mut output = outputs.open(job, opened.likely_len())?;
        let signer = self.signer.clone();
        let backend = self.context.backend;
        let options = Options { signer, layer, backend, threads, ..Options::default() };
        let len = opened
            .rekey(&mut output, &recipients, &options, Parallel(layer.threads_for_frames(threads)))
            .about(name)?;
        let report = self.report(&header, &opened, &recipients, len);
        Ok(report.with(outputs.replace(output, opened.stored(), self.args.preserve)?))
    }

    /// The plaintext of a file that is small enough to be a key file.
    fn plaintext_of(&self, input: &Input<'_>) -> Result<Zeroizing<Vec<u8>>, Error> {
        let ciphertext = input.read_whole()?;
        let mut plaintext = Zeroizing::new(Vec::with_capacity(ciphertext.len()));
        let locked = file::open(Sequential(&ciphertext[..]), Strictness::Strict)?;
        let mut opened = self.opener.keys.decryptor.unlock(locked)?;
        opened.copy_to(&mut *plaintext, WHOLE, OnDamage::Stop, Serial)?;
        Ok(plaintext)
    }

    fn report(
        &self,
        header: &Header,
        opened: &UnlockedFile<Input<'_>>,
        recipients: &Recipients,
        plaintext_len: u64,
    ) -> JobReport {
        let read = opened.report();
        let mut report = JobReport::new(plaintext_len, header.layout.cipher);
        if let Some(health) = read.parity_losses() {
            report
                .warnings
                .push(format!("{}; the new file has none of that damage", ParityFindings(health)));
        }
        if read.has_other_text {
            report.notices.push("kept the text around the armor as it was".into());
        }
        if opened.stored().stat.links > 1 {
            report.warnings.push("its other hard links keep the old secrets".into());
        }
        match (header.layout.is_signed, &self.signer) {
            (true, None) => report.notices.push("dropped its signature".into()),
            (false, Some(_)) => {
                report.notices.push("it had no signature, and now has yours".into())
            }
            _ => {}
        }
        let NewKeys::New { comparer, .. } = &self.new_keys else {
            report.outcome = "written again, for the same secrets".into();
            return report;
        };
        let diff = comparer.compare(header);
        report.slots_removed = diff.lost.total();
        // Among many files, only those that fewer secrets now open get a line of their own.
        if !self.args.inputs.are_several() || diff.lost.total() > diff.added.total() {
            report.notices.push(describe(&diff, recipients));
        }
        report
    }
}

fn describe(diff: &KeyDiff, recipients: &Recipients) -> String {
    let mut text = String::new();
    for (verb, slots) in [("removed", &diff.lost), ("added", &diff.added), ("kept", &diff.kept)] {
        if !slots.is_empty() {
            text += &format!("{verb} {} ({slots}); ", count(slots.total(), "key"));
        }
    }
    if !diff.unknown.is_empty() {
        text += &format!("cannot tell whether it has kept or replaced {}; ", diff.unknown);
    }
    let now = SlotSummary::of(recipients.as_slice().iter().map(|key| Some(key.slot_type())));
    format!("{text}it now has {now}")
}

/// Whether `failure` says only that none of the old secrets fits.
fn lacks_secret(failure: &Failure) -> bool {
    matches!(
        failure.cause(),
        Failure::Secret(
            SecretError::Wrong(..) | SecretError::NoSlotForPlugin(_) | SecretError::NeedsPassphrase
        ) | Failure::Usage(UsageError::NoKey)
    )
}
