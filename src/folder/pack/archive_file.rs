//! One run of `pack`: writing an archive, so that a bad one never replaces a good one.

use std::path::Path;

use super::packer::{KeyDetector, Packer};
use super::scanner::{Scanned, SourceScanner};
use super::source_root::SourceRoot;
use crate::archive;
use crate::disk::{
    CanonicalPath, Committer, FileSet, Output, Target, WritePolicy, redirected_files,
};
use crate::failure::{About, DiskError, Failure, PlanError, Result, UsageError};
use crate::file::{self, Options};
use crate::folder::events::Sink;
use crate::folder::walk::Excludes;
use crate::keys::Recipients;
use crate::name::Name;
use crate::os::FileKind;

/// How an archive's bytes are written.
pub(crate) struct PackSettings<'a> {
    pub recipients: &'a Recipients,
    pub options: Options,
    /// The level of zstd.
    pub level: i32,
    pub policy: WritePolicy,
    pub key_detector: KeyDetector<'a>,
}

pub(crate) struct PackSummary {
    /// The file that was written. An archive that lacks something gets a name ending in `.partial`.
    pub name: Name,
    pub entries: usize,
    pub len: u64,
}

/// An archive that is about to be written, to a target that has been checked against the sources.
pub(crate) struct ArchiveFile<'a> {
    target: &'a Target,
    /// Where the archive goes if it lacks something.
    partial: Option<Target>,
    roots: &'a [SourceRoot],
    nonempty_roots: Vec<&'a SourceRoot>,
    scanner: SourceScanner<'a>,
}

impl<'a> ArchiveFile<'a> {
    /// Refuses a target whose replacement would lose a source or a secret.
    pub(crate) fn check_target(
        target: &Target,
        roots: &[SourceRoot],
        secret_files: &FileSet,
    ) -> Result<()> {
        let redirected = redirected_files();
        for root in roots {
            if redirected.may_contain(&root.location(), &root.node.stat) {
                return Err(Failure::new(&Name::of(&root.given), PlanError::InputIsRedirected));
            }
        }
        if target.is_in_set(secret_files) {
            return Err(Failure::new(&target.name, PlanError::HoldsSecret));
        }
        if roots.iter().any(|root| target.may_be(root.location(), &root.node.stat)) {
            return Err(Failure::new(&target.name, PlanError::OutputIsInput));
        }
        let holds_target = |root: &SourceRoot| {
            root.node.stat.kind == FileKind::Directory
                && target
                    .location
                    .path()
                    .starts_with(CanonicalPath::following_links(&root.given).path())
        };
        if roots.iter().any(holds_target) && target.holds_plain_data()? {
            return Err(Failure::new(
                &target.name,
                Failure::general(
                    "is in a folder that is being packed, and is not an encrypted file",
                )
                .with_hint("write the archive to another file"),
            ));
        }
        Ok(())
    }

    pub(crate) fn new(
        target: &'a Target,
        roots: &'a [SourceRoot],
        excludes: Excludes,
        stays_on_file_system: bool,
        sink: &'a dyn Sink,
    ) -> Result<Self> {
        let partial_path = target.path().map(|path| path.with_added_extension("partial"));
        let partial = partial_path.and_then(|path| Target::derived(path).ok());
        let mut outputs = FileSet::default();
        for output in [Some(target), partial.as_ref()].into_iter().flatten() {
            // An existing output is left out of the archive, unless it is an unencrypted file. Such
            // a file is not an earlier archive, and a source may have a hard link to it.
            if let Some(stat) = &output.existing
                && (!matches!(output.holds_plain_data(), Ok(true)) || output.path().is_none())
            {
                outputs.insert(output.location.clone(), stat);
            }
        }
        let scanner =
            SourceScanner { excludes, stays_on_file_system, outputs, is_ignored: &|_| false, sink };
        let nonempty_roots = scanner.nonempty_roots(roots);
        if nonempty_roots.is_empty() && would_replace_data(target) {
            return Err(Failure::new(&target.name, Failure::general("was kept, because there is nothing to pack in its place").with_hint("is the source's disk mounted? To keep an empty archive, remove the old one first")));
        }
        Ok(Self { target, partial, roots, nonempty_roots, scanner })
    }

    /// The names that the archive would hold.
    pub(crate) fn stored_names(&self) -> Vec<Vec<u8>> {
        let mut names = Vec::new();
        for root in self.roots {
            for scanned in self.scanner.scan(root) {
                if let Scanned::Entry(entry) = scanned {
                    names.push(entry.stored);
                }
            }
        }
        names
    }

    pub(crate) fn write(mut self, settings: PackSettings<'_>) -> Result<PackSummary> {
        let sink = self.scanner.sink;
        let policy = settings.policy;
        let mut output = Output::open(self.target, policy, None)?;
        if let Some(temporary) = output.temporary_path() {
            self.scanner.outputs.insert_path(temporary);
        }
        let mut summary = self.pack_into(&mut output, settings).about(&self.target.name)?;
        for root in &self.nonempty_roots {
            if self.scanner.is_gone(root) {
                sink.fail(&root.gone_failure());
            }
        }

        let mut change = output.finish()?;
        // An archive that lacks something must never replace a whole one.
        if sink.has_failed()
            && let Some(change) = &mut change
        {
            let partial = self.partial.ok_or(UsageError::NoArchiveName).about(&summary.name)?;
            let partial = first_free_partial(partial, policy.force)?;
            let path = partial.path().unwrap_or(Path::new(""));
            change.redirect(path, partial.replaceable(policy.force));
            summary.name = partial.name;
        }
        Committer::new(policy.durability, sink).commit_alone(change)?;
        Ok(summary)
    }

    fn pack_into(
        &self,
        output: &mut Output<'_>,
        settings: PackSettings<'_>,
    ) -> Result<PackSummary> {
        let PackSettings { recipients, options, level, key_detector, .. } = settings;
        let plaintext = file::create(output, recipients, &options)?.writer()?;
        let writer = archive::Writer::new(plaintext, level, options.threads);
        let mut packer = Packer::new(writer, &self.scanner, key_detector);
        for root in self.roots {
            packer.add(root)?;
        }
        // An archive with a file that mixes two versions must not replace a good one.
        if self.target.kind() == Some(FileKind::Regular) && self.target.path().is_some() {
            for path in &packer.torn {
                self.scanner.sink.fail(&Failure::new(&Name::of(path), DiskError::Torn));
            }
        }
        packer.store.finish()?;
        Ok(PackSummary { name: self.target.name.clone(), entries: packer.entries, len: packer.len })
    }
}

fn would_replace_data(target: &Target) -> bool {
    match target.existing {
        Some(old) if old.kind == FileKind::Regular => target.path().is_some() && old.len > 0,
        Some(old) => old.kind == FileKind::Block,
        None => false,
    }
}

/// Chooses the name for an incomplete archive. The archive has already been written, so if its
/// `.partial` name is taken, a numbered name is used instead of failing.
fn first_free_partial(first: Target, force: bool) -> Result<Target> {
    // The user has not named this file, so it is replaced only if it is an encrypted file too.
    if first.check_existing(force).is_ok() && matches!(first.holds_plain_data(), Ok(false)) {
        return Ok(first);
    }
    let first_path = first.path().unwrap_or(Path::new(""));
    let mut number = 2;
    loop {
        let next = Target::derived(first_path.with_extension(format!("partial-{number}")))?;
        if next.existing.is_none() {
            return Ok(next);
        }
        number += 1;
    }
}
