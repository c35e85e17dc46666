//! `aegis-enc verify --against`: whether a backup of any kind matches its source.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::json;

use super::verify::verify_one;
use crate::archive::{ContentHasher, Hash, Parents};
use crate::cli::archives::{Contents, OpenArchive, input_of};
use crate::cli::args::{InputArgs, SecretArgs, Verify};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, FileOpener, check_stdout};
use crate::cli::messages::{Console, Status, add_path_to_json, json_line};
use crate::cli::reporter::{JobReport, Reporter};
use crate::disk::{FileSet, Input, InputSource, Target, print};
use crate::failure::{Failure, Result, UsageError, VerifyError};
use crate::folder::{
    Difference, Inventory, Job, JobOutcome, Plan, Sink, SourceRoot, SourceScanner, StoredEntry,
};
use crate::format::Strictness;
use crate::history::History;
use crate::mutex::lock;
use crate::name::{Name, escape_bytes};
use crate::os::{self, Kind};

pub(super) fn verify_against(
    args: &Verify,
    mut histories: Vec<History>,
    context: &Context<'_>,
) -> Result<Status> {
    if !args.inputs.recursive && args.inputs.files.len() > 1 {
        return Err(UsageError::OneInputOnly("--against without --recursive").into());
    }
    let mut roots = SourceRoot::all(&args.against)?;
    let history = histories.pop();
    warn_of_secrets_inside(&roots, &args.secrets, context.console);
    let mut inputs = args.inputs.clone();
    if inputs.recursive {
        inputs.files = mirrors_of(&roots, &inputs.files)?;
    } else if let Some(argument) = args.inputs.files.first() {
        inputs.files = input_of(argument, history.as_ref()).files;
    }
    let strictness = if inputs.recursive { Strictness::Survey } else { Strictness::Strict };
    let setup = DecryptionSetup::new(&inputs, &args.secrets, &args.trust, strictness, context)?;
    let mut given = setup.given(&inputs)?;
    given.excludes = given.excludes.by_plaintext_only();
    let reporter = &Reporter::new(false, context);
    let mut plan = Plan::read_only(&given, reporter);
    check_stdout(&Target::stdout()?, &plan, &setup.secret_reader)?;
    // A backup that lies in its own source was left out of itself.
    let mut outputs = FileSet::default();
    for path in args.inputs.files.iter().chain(history.iter().map(|history| &history.directory)) {
        outputs.insert_path(path);
    }
    let scanner = SourceScanner {
        excludes: given.excludes,
        stays_on_file_system: args.one_file_system,
        outputs,
        sink: reporter,
    };
    let (opener, mut inventory) = (setup.ask(&mut plan)?, Inventory::default());
    reporter.expect_work(None);

    let mut differences = 0;
    let mut report = |difference: Difference, path: &[u8]| {
        differences += 1;
        print(line(difference, path, args.json))
    };
    match &opener {
        _ if inputs.recursive => {
            if let Some(opener) = &opener {
                inventory = read_mirrors(args, &inputs, &roots, opener, plan, reporter);
            }
            for (mirror, root) in inputs.files.iter().zip(&roots) {
                inventory.add_folders(mirror, root, &scanner.excludes);
            }
        }
        None => return Ok(reporter.finish("compared")),
        Some(opener) => {
            let job = &mut plan.jobs[0];
            let mut recorded = Vec::new();
            inventory = match &roots[..] {
                [root] if root.node.stat.kind != Kind::Directory && history.is_none() => {
                    match compare_with_file(opener, job, root, args, reporter)? {
                        Comparison::Archive(inventory) => *inventory,
                        Comparison::Same => return Ok(conclude(0, reporter)),
                        Comparison::Other => {
                            report(Difference::Differs, &root.stored)?;
                            return Ok(conclude(1, reporter));
                        }
                    }
                }
                _ => {
                    let contents = Contents::open(opener, job, history.as_ref(), reporter)?;
                    if let Contents::Snapshot(opened, _) = &contents {
                        recorded = opened.0.head.sources.clone();
                    }
                    read_archive(contents, job, reporter)?
                }
            };
            inventory.rename_roots(&mut roots, &recorded);
        }
    }
    inventory.compare(&roots, &scanner, &mut report)?;
    Ok(conclude(differences, reporter))
}

/// A backup that matches its source invites deleting that source.
fn warn_of_secrets_inside(roots: &[SourceRoot], secrets: &SecretArgs, console: &Console) {
    for path in secrets.files() {
        let location = InputSource::new(path).location();
        if roots.iter().any(|root| location.path().starts_with(root.location().path())) {
            let warning = "it opens the backup, but lies inside the source; keep a copy elsewhere";
            console.warn(&Name::of(path), warning);
        }
    }
}

fn conclude(differences: usize, reporter: &Reporter<'_>) -> Status {
    if differences > 0 {
        reporter.fail(&VerifyError::Differs(differences).into());
    }
    if reporter.context.console.has_repaired() {
        reporter.raise_status(Status::Repairable);
    }
    let (console, status) = (reporter.context.console, reporter.finish("compared"));
    if status == Status::Done && console.is_watched {
        console.say("the backup matches");
    }
    status
}

fn line(difference: Difference, path: &[u8], is_json: bool) -> String {
    let word = match difference {
        Difference::Missing => "missing",
        Difference::Extra => "extra",
        Difference::Differs => "differs",
    };
    if !is_json {
        return format!("{word} {}\n", escape_bytes(path));
    }
    let mut object = json!({"difference": word});
    add_path_to_json(&mut object, "path", path);
    json_line(&object)
}

/// The mirror of each root. A lone directory may be what `--output-dir` named, and hold them all.
fn mirrors_of(roots: &[SourceRoot], given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if let [top] = given {
        let inside = |root: &SourceRoot| {
            let absolute = root.absolute().ok()?;
            let name = absolute.file_name().filter(|name| top.file_name() != Some(name))?;
            Some(top.join(name)).filter(|mirror| {
                os::is_directory(mirror) && os::kind_at(&root.given.join(name)).is_none()
            })
        };
        if let Some(mirrors) = roots.iter().map(inside).collect() {
            return Ok(mirrors);
        }
    }
    if given.len() != roots.len() {
        return Err(UsageError::Needs("--recursive", "one --against for each mirror").into());
    }
    Ok(given.into())
}

fn read_mirrors<'a>(
    args: &Verify,
    inputs: &InputArgs,
    roots: &[SourceRoot],
    opener: &FileOpener<'a>,
    plan: Plan<'a, ()>,
    reporter: &Reporter<'_>,
) -> Inventory {
    let inventory = Mutex::new(Inventory::default());
    reporter.run(plan, args.threads.get(), &|job, _, threads| {
        let (hash, len) = hash_of_plaintext(opener, job, threads, reporter)?;
        for (mirror, root) in inputs.files.iter().zip(roots) {
            if let Ok(relative) = job.input.source.argument().strip_prefix(mirror) {
                lock(&inventory).insert(
                    &root.stored_name_of(&relative.with_extension("")),
                    StoredEntry::File(hash),
                );
            }
        }
        Ok(JobOutcome::Processed(JobReport::new(len, None), None))
    });
    std::mem::take(&mut lock(&inventory))
}

fn read_archive(
    contents: Contents<'_>,
    job: &Job<'_, ()>,
    reporter: &Reporter<'_>,
) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    let read = OpenArchive::whole(contents, job.input.source.name()).read(
        reporter,
        Parents::Unwanted,
        &mut |event| {
            inventory.take(event);
            Ok(())
        },
    );
    read.map_err(|failure| Failure::OfArchive(failure.into()))?;
    Ok(inventory)
}

/// What an input's plaintext is to one file or disk.
enum Comparison {
    Same,
    Other,
    /// The plaintext is an archive, which may hold the file.
    Archive(Box<Inventory>),
}

fn compare_with_file<'a>(
    opener: &FileOpener<'a>,
    job: &mut Job<'a, ()>,
    root: &SourceRoot,
    args: &Verify,
    reporter: &Reporter<'_>,
) -> Result<Comparison> {
    let (hash, _) = hash_of_plaintext(opener, job, args.threads.get().for_cpus(), reporter)?;
    if hash_of_file(&root.given, reporter)? == Some(hash) {
        return Ok(Comparison::Same);
    } else if !job.input.is_regular_file() {
        let notice =
            "a pipe is read once, so it was compared as the file itself, and not as an archive";
        reporter.context.console.notice(&job.input.source.name(), notice);
        return Ok(Comparison::Other);
    }
    match read_archive(Contents::open(opener, job, None, reporter)?, job, reporter) {
        Ok(inventory) if !inventory.is_empty() => Ok(Comparison::Archive(inventory.into())),
        Err(failure) if !matches!(failure.cause(), Failure::Archive(_)) => Err(failure),
        _ => Ok(Comparison::Other),
    }
}

/// Damage that parity has repaired fails in the tally, and the contents are compared all the same.
fn hash_of_plaintext<'a>(
    opener: &FileOpener<'a>,
    job: &mut Job<'a, ()>,
    threads: usize,
    reporter: &Reporter<'_>,
) -> Result<(Hash, u64)> {
    let mut hasher = ContentHasher::default();
    match verify_one(opener, job, &mut hasher, threads) {
        Err(failure) if Status::of(&failure) == Status::Repairable => reporter.fail(&failure),
        verified => drop(verified?),
    }
    let len = hasher.end;
    Ok((hasher.finish(len), len))
}

/// Reads a file, disk or pipe to its end. Returns `None` if it has changed meanwhile.
fn hash_of_file(path: &Path, reporter: &Reporter<'_>) -> Result<Option<Hash>> {
    let mut input = Input::open(&InputSource::new(path), reporter)?;
    let mut hasher = ContentHasher::default();
    input.for_each_piece(|piece| hasher.add(hasher.end, piece))?;
    let len = hasher.end;
    Ok(input.modification().is_none().then(|| hasher.finish(len)))
}
