//! `aegis-enc verify --against`: whether a backup of any kind matches its source.

use std::path::Path;
use std::sync::Mutex;

use serde_json::json;

use super::file::verify_file;
use crate::archive::{ContentHasher, Hash};
use crate::cli::archives::{Contents, OpenArchive, input_of};
use crate::cli::args::{InputArgs, SecretArgs, Verify};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, FileOpener, check_stdout};
use crate::cli::histories::{OpenHistory, find_history};
use crate::cli::messages::{Console, add_path_to_json, json_line};
use crate::cli::reporter::{JobReport, Reporter};
use crate::disk::{CanonicalPath, FileSet, Input, InputSource, Target, print};
use crate::failure::{Failure, Result, Status, UsageError, VerifyError};
use crate::folder::{
    Difference, Inputs, Inventory, Job, Sink, SourceRoot, SourceScanner, StoredEntry, WalkEntry,
    WalkEvent,
};
use crate::format::Strictness;
use crate::history::{History, OwnFiles, is_state};
use crate::mirror::mirrors_of;
use crate::mutex::lock;
use crate::name::{Name, escape_bytes};
use crate::os::{self, FileKind, Threads};

pub(super) fn verify_against(args: &Verify, context: &Context<'_>) -> Result<Status> {
    let is_mirror = args.inputs.recursive;
    let history = match &args.inputs.files[..] {
        [path]
            if !is_mirror && (!os::is_directory(path) || History::at_directory(path).is_some()) =>
        {
            find_history(path, &args.snapshot)?
        }
        _ => None,
    };
    let mut roots = SourceRoot::all(&args.against)?;
    let files = backup_files(args, &roots, history.as_ref())?;
    warn_of_secrets_inside(&roots, &args.secrets, context.console);
    let strictness = if is_mirror { Strictness::ListDamage } else { Strictness::Strict };
    let setup = DecryptionSetup::new(&files, &args.secrets, &args.trust, strictness, context)?;
    let mut spec = setup.input_spec(&files)?;
    spec.excludes = spec.excludes.by_plaintext_only();
    let reporter = &Reporter::new(false, context);
    let mut inputs = Inputs::list(&spec, reporter);
    check_stdout(&Target::stdout()?, &inputs, &setup.secret_reader)?;
    let own_files = history.as_ref().map(|history| OwnFiles::new(&history.directory, None));
    let is_ignored =
        |entry: &WalkEntry| own_files.as_ref().is_some_and(|own| own.is_ignored(entry));
    let scanner = SourceScanner {
        excludes: spec.excludes,
        stays_on_file_system: args.one_file_system,
        outputs: if history.is_some() { FileSet::default() } else { backup_file_set(args) },
        is_ignored: &is_ignored,
        sink: reporter,
    };
    let opener = setup.ask(&mut inputs)?;
    reporter.expect_work(None);

    let threads = args.threads.get();
    let comparison = if is_mirror {
        let mut inventory =
            read_mirrors(&files, &roots, opener.as_ref(), inputs, threads, reporter);
        for (mirror, root) in files.files.iter().zip(&roots) {
            inventory.add_folders(mirror, root, &scanner.excludes);
        }
        Comparison::Tree(inventory.into())
    } else if let Some(opener) = &opener {
        let trusts_all = args.snapshot.trust_unsigned;
        let history = history.as_ref().map(|history| {
            OpenHistory::new(history, opener, reporter, threads.for_cpus(), trusts_all)
        });
        read_single(args, opener, &mut inputs.jobs[0], history.as_ref(), &mut roots, reporter)?
    } else {
        return Ok(reporter.finish("compared"));
    };
    if let Some(history) = &history {
        warn_of_history_inside(&roots, history, reporter);
    }
    // Version 0.3 left a history's directory out of its snapshots altogether.
    let may_be_missing = |entry: &WalkEntry| {
        is_state(entry) || own_files.as_ref().is_some_and(|own| own.is_history(entry))
    };
    let differences = print_differences(comparison, &roots, &scanner, &may_be_missing, args.json)?;
    Ok(conclude(differences, reporter))
}

/// The mirror of each root, or the one archive, snapshot or file.
fn backup_files(
    args: &Verify,
    roots: &[SourceRoot],
    history: Option<&History>,
) -> Result<InputArgs> {
    let mut files = args.inputs.clone();
    match &args.inputs.files[..] {
        arguments if files.recursive => files.files = mirrors_of(roots, arguments)?,
        [] => {}
        [argument] => files.files = input_of(argument, history, &args.snapshot)?.files,
        _ => return Err(UsageError::OneInputOnly("--against without --recursive").into()),
    }
    Ok(files)
}

/// The backup's own files. If they lie inside the source, they were left out of the backup.
fn backup_file_set(args: &Verify) -> FileSet {
    let mut files = FileSet::default();
    for path in &args.inputs.files {
        files.insert_path(path);
    }
    files
}

/// Returns the number of differences.
fn print_differences(
    comparison: Comparison,
    roots: &[SourceRoot],
    scanner: &SourceScanner<'_>,
    may_be_missing: &dyn Fn(&WalkEntry) -> bool,
    is_json: bool,
) -> Result<usize> {
    let mut differences = 0;
    let mut report = |difference: Difference, path: &[u8]| {
        differences += 1;
        print(line(difference, path, is_json))
    };
    match comparison {
        Comparison::SameFile => {}
        Comparison::OtherFile => report(Difference::Differs, &roots[0].stored)?,
        Comparison::Tree(inventory) => {
            inventory.compare(roots, scanner, may_be_missing, &mut report)?
        }
    }
    Ok(differences)
}

/// A user may delete a source once its backup matches, and would then lose any secret that lies
/// inside it.
fn warn_of_secrets_inside(roots: &[SourceRoot], secrets: &SecretArgs, console: &Console) {
    for path in secrets.files() {
        let location = InputSource::new(path).location();
        if roots.iter().any(|root| location.path().starts_with(root.location().path())) {
            let warning = "it opens the backup, but lies inside the source; keep a copy elsewhere";
            console.warn(&Name::of(path), warning);
        }
    }
}

fn warn_of_history_inside(roots: &[SourceRoot], history: &History, reporter: &Reporter<'_>) {
    let location = CanonicalPath::following_links(&history.directory);
    if roots
        .iter()
        .any(|root| location.path().starts_with(CanonicalPath::following_links(&root.given).path()))
    {
        reporter.on_walk(&history.directory, WalkEvent::IsTheBackup);
    }
}

fn conclude(differences: usize, reporter: &Reporter<'_>) -> Status {
    if differences > 0 {
        reporter.fail(&VerifyError::Differs(differences).into());
    }
    if reporter.context.console.has_repaired() {
        reporter.raise_status(Status::Repairable);
    }
    let console = reporter.context.console;
    let status = reporter.finish("compared");
    if status == Status::Done && console.is_interactive {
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

fn read_mirrors<'a>(
    mirrors: &InputArgs,
    roots: &[SourceRoot],
    opener: Option<&FileOpener<'a>>,
    inputs: Inputs<'a>,
    threads: Threads,
    reporter: &Reporter<'_>,
) -> Inventory {
    let Some(opener) = opener else { return Inventory::default() };
    let inventory = Mutex::new(Inventory::default());
    reporter.read_all(inputs, threads, &|job, threads| {
        let (hash, len) = hash_of_plaintext(opener, job, threads, reporter)?;
        for (mirror, root) in mirrors.files.iter().zip(roots) {
            if let Ok(relative) = job.input.source.argument().strip_prefix(mirror) {
                let name = root.stored_name_of(&relative.with_extension(""));
                lock(&inventory).insert(&name, StoredEntry::File(hash));
            }
        }
        Ok(JobReport::new(len, None))
    });
    std::mem::take(&mut lock(&inventory))
}

/// Reads a backup that is not a mirror, and gives `roots` the names that it has for them.
fn read_single<'a>(
    args: &Verify,
    opener: &FileOpener<'a>,
    job: &mut Job<'a>,
    history: Option<&OpenHistory<'_>>,
    roots: &mut [SourceRoot],
    reporter: &Reporter<'_>,
) -> Result<Comparison> {
    let mut recorded = Vec::new();
    let comparison = match &*roots {
        [root] if root.node.stat.kind != FileKind::Directory && history.is_none() => {
            compare_with_file(args, opener, job, root, reporter)?
        }
        _ => {
            let (contents, name) = Contents::open(opener, job, history, &args.snapshot)?;
            if let Contents::Snapshot(opened, _) = &contents {
                recorded = opened.snapshot.header.sources.clone();
            }
            Comparison::Tree(read_archive(contents, name, reporter)?.into())
        }
    };
    if let Comparison::Tree(inventory) = &comparison {
        inventory.rename_roots(roots, &recorded);
    }
    Ok(comparison)
}

fn read_archive(contents: Contents<'_>, name: Name, reporter: &Reporter<'_>) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    let read = OpenArchive::for_comparison(contents, name).read(reporter, None, &mut |event| {
        inventory.take(event);
        Ok(())
    });
    read.map_err(|failure| Failure::OfArchive(failure.into()))?;
    Ok(inventory)
}

/// The result of reading a backup.
enum Comparison {
    /// The source is one file or disk, and the plaintext is the same.
    SameFile,
    OtherFile,
    /// The backup holds a tree, which is still to be compared.
    Tree(Box<Inventory>),
}

fn compare_with_file<'a>(
    args: &Verify,
    opener: &FileOpener<'a>,
    job: &mut Job<'a>,
    root: &SourceRoot,
    reporter: &Reporter<'_>,
) -> Result<Comparison> {
    let (hash, _) = hash_of_plaintext(opener, job, args.threads.get().for_cpus(), reporter)?;
    if hash_of_file(&root.given, reporter)? == Some(hash) {
        return Ok(Comparison::SameFile);
    } else if !job.input.is_regular_file() {
        let notice =
            "a pipe is read once, so it was compared as the file itself, and not as an archive";
        reporter.context.console.notice(&job.name(), notice);
        return Ok(Comparison::OtherFile);
    }
    let (contents, name) = Contents::open(opener, job, None, &args.snapshot)?;
    match read_archive(contents, name, reporter) {
        Ok(inventory) if !inventory.is_empty() => Ok(Comparison::Tree(inventory.into())),
        Err(failure) if !matches!(failure.cause(), Failure::Archive(_)) => Err(failure),
        _ => Ok(Comparison::OtherFile),
    }
}

/// Damage that parity has repaired is reported as a failure, but the contents are still compared.
fn hash_of_plaintext<'a>(
    opener: &FileOpener<'a>,
    job: &mut Job<'a>,
    threads: usize,
    reporter: &Reporter<'_>,
) -> Result<(Hash, u64)> {
    let mut hasher = ContentHasher::default();
    match verify_file(opener, job, &mut hasher, threads) {
        Err(failure) if failure.status() == Status::Repairable => reporter.fail(&failure),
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
