//! `aegis-enc pack`.

use std::path::{Path, PathBuf};

use crate::archive;
use crate::cli::args::{Inputs, Outputs, Pack, PassphraseSource};
use crate::cli::batch::{Patterns, SUFFIX, Tally};
use crate::cli::commit::Committer;
use crate::cli::context::Context;
use crate::cli::files::{Content, Output, Policy, Target, print};
use crate::cli::os::FileId;
use crate::cli::place::Place;
use crate::cli::report::{Failure, Name, Result, Status, Work, entries, escape_bytes};
use crate::cli::secrets::{NewSecrets, Sources};
use crate::cli::tree::{Packer, Root, Walk};
use crate::file::{self, Layer, Options};

pub(crate) fn pack(args: &Pack, context: &Context<'_>) -> Result<Status> {
    let Pack { output, stdout, force, no_sync, .. } = args;
    let outputs = Outputs {
        output: output.clone(),
        stdout: *stdout,
        force: *force,
        no_sync: *no_sync,
        ..Outputs::default()
    };
    let patterns = Patterns::new(&args.exclude)?;
    let (secrets, sources) = NewSecrets::for_sealing(&args.sealing, false, context)?;
    let roots = Root::all(&args.paths)?;
    let target = match outputs.given() {
        Some(path) => Target::given(path)?,
        None => Target::derived(default_name(&args.paths)?)?.refreshed(),
    };
    check_target(&target, &roots, &sources, args)?;
    let partial =
        target.path().and_then(|it| Target::derived(it.with_added_extension("partial")).ok());

    let tally = &Tally::new(&Inputs::one(&args.paths[0]), context);
    let own =
        [Some(&target), partial.as_ref()].into_iter().filter_map(|it| it?.existing?.id).collect();
    let mut walk =
        Walk { patterns, stays_on_file_system: args.one_file_system, outputs: own, tally };
    if args.dry_run {
        let mut lines = String::new();
        for root in &roots {
            walk.names(root, |name| lines += &format!("pack {}\n", escape_bytes(name)))?;
        }
        return print(format!("{lines}write {}\n", target.name)).map(|()| tally.finish("packed"));
    }
    let chosen = secrets.ask(&sources)?;
    let recipients = chosen.recipients()?;

    let policy = Policy::new(Content::Ciphertext, &outputs);
    let mut output = Output::open(&target, policy, None)?;
    walk.outputs.extend(output.file_id());
    let (layer, threads) =
        (args.parity.map_or(Layer::Binary, Layer::Parity), args.threads.for_cpus());
    let options = Options {
        signer: chosen.signer,
        layer,
        threads,
        backend: context.backend,
        ..Options::default()
    };
    context.console.progress.start(Work::UnknownBytes);
    let write = || {
        let plaintext = file::create(&mut output, &recipients, &options)?.writer()?;
        let writer = archive::Writer::new(plaintext, args.level, threads);
        let mut packer = Packer::new(writer, &walk, &recipients, secret_files(args));
        roots.iter().try_for_each(|root| packer.add(root))?;
        let packed = entries(packer.entries, packer.len);
        packer.finish().map(|_| packed)
    };
    let packed = { write }().map_err(|failure| Failure::new(&target.name, failure))?;

    let (mut change, mut name) = (output.finish()?, target.name.clone());
    if let Some(change) = change.as_mut().filter(|_| tally.has_failed()) {
        // An archive that lacks something must never replace a whole one.
        let partial = partial.ok_or_else(|| Failure::new(&name, Failure::NoArchiveName))?;
        partial.check_existing(policy.force)?;
        change.redirect(partial.path().unwrap_or(Path::new("")), partial.replaceable(policy.force));
        name = partial.name;
    }
    Committer::new(policy.durability, context.console).commit_alone(change)?;
    match tally.has_failed() {
        true => context
            .console
            .damage(&name, format_args!("wrote {packed}, but not all could be packed")),
        false => tally.tell(&name, format_args!("wrote {packed}")),
    }
    Ok(tally.finish("packed"))
}

fn default_name(paths: &[PathBuf]) -> Result<PathBuf> {
    let [path] = paths else {
        return Err(Failure::Needs("packing several paths", "-o PATH or -c"));
    };
    let name =
        path.file_name().ok_or_else(|| Failure::new(&Name::of(path), Failure::NoArchiveName))?;
    Ok(path.with_file_name(
        [name, ".tar.zst".as_ref(), SUFFIX.as_ref()].into_iter().collect::<std::ffi::OsString>(),
    ))
}

fn check_target(target: &Target, roots: &[Root], sources: &Sources<'_>, args: &Pack) -> Result<()> {
    let failure = match () {
        () if target.is_among(&sources.files) => Failure::HoldsSecret,
        () if roots.iter().any(|root| target.is_file(&root.node.stat)) => Failure::OutputIsInput,
        () if target.is_terminal() && !args.force && !args.dry_run => Failure::BinaryToTerminal,
        () => return target.check_existing(args.force),
    };
    Err(Failure::new(&target.name, failure))
}

/// The files that open the archive. Public keys and the signing key do not.
fn secret_files(args: &Pack) -> Vec<FileId> {
    let secrets = &args.sealing.secrets;
    let passphrase = if let Some(PassphraseSource::File(path)) = secrets.passphrase() {
        Some(path)
    } else {
        None
    };
    let paths = secrets.key.iter().map(PathBuf::as_path).chain(passphrase);
    paths.filter_map(|path| Place::new(path).stat().ok()?.id).collect()
}
