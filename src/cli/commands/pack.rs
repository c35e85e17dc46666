//! `aegis-enc pack`.

use std::path::{Path, PathBuf};

use super::encrypt::{comparer_for_replacing, what_replacing_loses};
use crate::cli::args::Pack;
use crate::cli::context::Context;
use crate::cli::messages::{Status, Work};
use crate::cli::packing::{check_sources, secret_files};
use crate::cli::reporter::Reporter;
use crate::cli::secrets::{NewSecrets, SecretReader, holds_key};
use crate::disk::{
    CanonicalPath, Committer, ContentKind, FileSet, Output, Target, WritePolicy, print,
    redirected_files,
};
use crate::failure::{DiskError, Failure, PackError, PlanError, Result, UsageError};
use crate::folder::{KeyDetector, Packer, SUFFIX, Sink, SourceRoot, SourceScanner};
use crate::name::{Name, escape_bytes};
use crate::os::Kind;
use crate::plural::entries;
use crate::{archive, file};

pub(crate) fn pack(args: &Pack, context: &Context<'_>) -> Result<Status> {
    let excludes = args.packing.excludes(context.console)?;
    let (secrets, secret_reader) =
        NewSecrets::for_encryption(&args.packing.encryption, false, context)?;
    let roots = SourceRoot::all(&args.paths)?;
    let target = match args.output.as_deref().or(args.stdout.then_some(Path::new("-"))) {
        Some(path) => Target::given(path)?,
        None => Target::derived(default_name(&args.paths)?)?.refreshed(),
    };
    check_target(&target, &roots, &secret_reader, args)?;
    let partial =
        target.path().and_then(|path| Target::derived(path.with_added_extension("partial")).ok());

    let reporter = &Reporter::new(false, context);
    let mut own = FileSet::default();
    for output in [Some(&target), partial.as_ref()].into_iter().flatten() {
        // A plain file is not an earlier archive, and may have another name in a source.
        if let Some(stat) = &output.existing
            && (!matches!(output.holds_plain_data(), Ok(true)) || output.path().is_none())
        {
            own.insert(output.location.clone(), stat);
        }
    }
    let mut scanner = SourceScanner {
        excludes,
        stays_on_file_system: args.packing.one_file_system,
        outputs: own,
        sink: reporter,
    };
    let with_contents = check_sources(&roots, &scanner, context.console);
    if with_contents.is_empty() {
        check_replaces_nothing(&target)?;
    }
    if args.dry_run {
        let mut lines = String::new();
        for root in &roots {
            scanner.run(root, &mut |member| {
                lines += &format!("pack {}\n", escape_bytes(&member.stored));
                Ok(Ok(()))
            })?;
        }
        return print(format!("{lines}write {}\n", target.name))
            .map(|()| reporter.finish("packed"));
    }
    let chosen = secrets.ask(&secret_reader)?;
    let recipients = chosen.recipients()?;

    let policy = WritePolicy::new(ContentKind::Ciphertext, args.packing.durability(), args.force);
    let mut output = Output::open(&target, policy, None)?;
    if let Some(temporary) = output.temporary_path() {
        scanner.outputs.insert_path(temporary);
    }
    let options = args.packing.options(chosen.signer, context.backend);
    context.console.progress.start(Work::UnknownBytes);
    let write = || {
        let plaintext = file::create(&mut output, &recipients, &options)?.writer()?;
        let writer = archive::Writer::new(plaintext, args.packing.level, options.threads);
        let are_in = &|contents: &[u8]| holds_key(contents, &recipients);
        let mut packer = Packer::new(
            writer,
            &scanner,
            KeyDetector { files: secret_files(&args.packing.encryption.secrets), are_in },
        );
        roots.iter().try_for_each(|root| packer.add(root))?;
        // An archive with a file that mixes two versions must not replace a good one.
        for path in packer
            .torn
            .iter()
            .filter(|_| target.kind() == Some(Kind::Regular) && target.path().is_some())
        {
            reporter.fail(&Failure::new(&Name::of(path), DiskError::Torn));
        }
        let packed = entries(packer.entries, packer.len);
        packer.store.finish()?;
        Ok::<_, Failure>(packed)
    };
    let packed = { write }().map_err(|failure| Failure::new(&target.name, failure))?;
    for root in with_contents.into_iter().filter(|root| scanner.is_gone(root)) {
        reporter.fail(&Failure::new(&Name::of(&root.given), PackError::SourceGone));
    }

    let (mut change, mut name) = (output.finish()?, target.name.clone());
    let comparer = comparer_for_replacing(&recipients, options.signer.as_ref(), context.backend);
    let losses = what_replacing_loses(&target, &comparer);
    if let Some(change) = change.as_mut().filter(|_| reporter.has_failed()) {
        // An archive that lacks something must never replace a whole one.
        let partial = partial.ok_or_else(|| Failure::new(&name, UsageError::NoArchiveName))?;
        let partial = free_partial(partial, policy.force)?;
        change.redirect(partial.path().unwrap_or(Path::new("")), partial.replaceable(policy.force));
        name = partial.name;
    }
    Committer::new(policy.durability, context.console).commit_alone(change)?;
    if reporter.has_failed() {
        context.console.damage(&name, format_args!("wrote {packed}, but not all could be packed"));
    } else {
        for loss in losses {
            context.console.warn(&Name::of(&roots[0].given), loss);
        }
        reporter.inform(&name, format_args!("wrote {packed}"));
    }
    Ok(reporter.finish("packed"))
}

/// The work is done by now, so an archive whose `.partial` name is taken gets a numbered one.
fn free_partial(first: Target, force: bool) -> Result<Target> {
    // Nobody named this file, so --force does not speak for it unless it is an archive too.
    if first.check_existing(force).is_ok() && matches!(first.holds_plain_data(), Ok(false)) {
        return Ok(first);
    }
    let mut number = 2;
    loop {
        let next = Target::derived(
            first.path().unwrap_or(Path::new("")).with_extension(format!("partial-{number}")),
        )?;
        if next.existing.is_none() {
            return Ok(next);
        }
        number += 1;
    }
}

fn default_name(paths: &[PathBuf]) -> Result<PathBuf> {
    let [path] = paths else {
        return Err(UsageError::Needs("packing several paths", "-o PATH or -c").into());
    };
    let name =
        path.file_name().ok_or_else(|| Failure::new(&Name::of(path), UsageError::NoArchiveName))?;
    Ok(path.with_file_name(
        [name, ".tar.zst".as_ref(), SUFFIX.as_ref()].into_iter().collect::<std::ffi::OsString>(),
    ))
}

fn check_target(
    target: &Target,
    roots: &[SourceRoot],
    secret_reader: &SecretReader<'_>,
    args: &Pack,
) -> Result<()> {
    let holds_target = |root: &SourceRoot| {
        root.node.stat.kind == Kind::Directory
            && target.location.path().starts_with(CanonicalPath::behind(&root.given).path())
    };
    let redirected = redirected_files();
    for root in roots {
        if redirected.may_contain(&root.location(), &root.node.stat) {
            return Err(Failure::new(&Name::of(&root.given), PlanError::InputIsRedirected));
        }
    }
    let failure = if target.is_among(&secret_reader.files) {
        Failure::Plan(PlanError::HoldsSecret)
    } else if roots.iter().any(|root| target.may_be(root.location(), &root.node.stat)) {
        Failure::Plan(PlanError::OutputIsInput)
    } else if target.is_terminal() && !args.force && !args.dry_run {
        Failure::Usage(UsageError::BinaryToTerminal)
    } else if roots.iter().any(holds_target) && target.holds_plain_data()? {
        Failure::Pack(PackError::PlainInSource)
    } else {
        return target.check_existing(args.force);
    };
    Err(Failure::new(&target.name, failure))
}

/// Refuses to put an archive of nothing in the place of an earlier one.
fn check_replaces_nothing(target: &Target) -> Result<()> {
    let would_replace = match target.existing {
        Some(old) if old.kind == Kind::Regular => target.path().is_some() && old.len > 0,
        old => old.is_some_and(|old| old.kind == Kind::Block),
    };
    if would_replace { Err(Failure::new(&target.name, PackError::EmptySource)) } else { Ok(()) }
}
