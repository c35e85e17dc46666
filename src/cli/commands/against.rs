//! `aegis-enc verify --against`: whether a backup of any kind matches its source.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::json;

use super::verify::verify_one;
use crate::archive::Parents;
use crate::archive::snapshot::{ContentHasher, Hash};
use crate::cli::archives::{Contents, OpenArchive, input_of};
use crate::cli::args::{Inputs, Secrets, Verify};
use crate::cli::context::Context;
use crate::cli::opening::{Opening, Unlocker, check_stdout};
use crate::cli::report::{Console, Status, add_path_to_json, json_line};
use crate::cli::tally::{Report, Tally};
use crate::disk::{FileSet, Input, Place, Target, print};
use crate::failure::{Failure, Result, UsageFault, Verdict};
use crate::folder::history::History;
use crate::folder::{Difference, Done, Held, Inventory, Job, Plan, Root, Sink, Survey};
use crate::format::Strictness;
use crate::mutex::lock;
use crate::name::{Name, escape_bytes};
use crate::os::{self, Kind};

pub(super) fn verify_against(
    args: &Verify,
    mut histories: Vec<History>,
    context: &Context<'_>,
) -> Result<Status> {
    if !args.inputs.recursive && args.inputs.files.len() > 1 {
        return Err(UsageFault::OneInputOnly("--against without --recursive").into());
    }
    let mut roots = Root::all(&args.against)?;
    let history = histories.pop();
    warn_of_secrets_inside(&roots, &args.secrets, context.console);
    let mut inputs = args.inputs.clone();
    if inputs.recursive {
        inputs.files = mirrors_of(&roots, &inputs.files)?;
    } else if let Some(argument) = args.inputs.files.first() {
        inputs.files = input_of(argument, history.as_ref()).files;
    }
    let strictness = if inputs.recursive { Strictness::Survey } else { Strictness::Strict };
    let opening = Opening::new(&inputs, &args.secrets, &args.trust, strictness, context)?;
    let mut given = opening.given(&inputs)?;
    given.excludes = given.excludes.by_plaintext_only();
    let tally = &Tally::new(false, context);
    let mut plan = Plan::read_only(&given, tally);
    check_stdout(&Target::stdout()?, &plan, &opening.sources)?;
    // A backup that lies in its own source was left out of itself.
    let mut outputs = FileSet::default();
    for path in args.inputs.files.iter().chain(history.iter().map(|history| &history.directory)) {
        outputs.insert_path(path);
    }
    let survey = Survey {
        excludes: given.excludes,
        stays_on_file_system: args.one_file_system,
        outputs,
        sink: tally,
    };
    let (unlocker, mut inventory) = (opening.ask(&mut plan)?, Inventory::default());
    tally.expect_work(None);

    let mut differences = 0;
    let mut report = |difference: Difference, path: &[u8]| {
        differences += 1;
        print(line(difference, path, args.json))
    };
    match &unlocker {
        _ if inputs.recursive => {
            if let Some(unlocker) = &unlocker {
                inventory = read_mirrors(args, &inputs, &roots, unlocker, plan, tally);
            }
            for (mirror, root) in inputs.files.iter().zip(&roots) {
                inventory.add_folders(mirror, root, &survey.excludes);
            }
        }
        None => return Ok(tally.finish("compared")),
        Some(unlocker) => {
            let job = &mut plan.jobs[0];
            let mut recorded = Vec::new();
            inventory = match &roots[..] {
                [root] if root.node.stat.kind != Kind::Directory && history.is_none() => {
                    match compare_with_file(unlocker, job, root, args, tally)? {
                        Likeness::Archive(inventory) => *inventory,
                        Likeness::Same => return Ok(conclude(0, tally)),
                        Likeness::Other => {
                            report(Difference::Differs, &root.stored)?;
                            return Ok(conclude(1, tally));
                        }
                    }
                }
                _ => {
                    let contents = Contents::open(unlocker, job, history.as_ref(), tally)?;
                    if let Contents::Snapshot(opened, _) = &contents {
                        recorded = opened.0.head.sources.clone();
                    }
                    read_archive(contents, job, tally)?
                }
            };
            inventory.rename_roots(&mut roots, &recorded);
        }
    }
    inventory.compare(&roots, &survey, &mut report)?;
    Ok(conclude(differences, tally))
}

/// A backup that matches its source invites deleting that source.
fn warn_of_secrets_inside(roots: &[Root], secrets: &Secrets, console: &Console) {
    for path in secrets.files() {
        let location = Place::new(path).location();
        if roots.iter().any(|root| location.path().starts_with(root.location().path())) {
            let warning = "it opens the backup, but lies inside the source; keep a copy elsewhere";
            console.warn(&Name::of(path), warning);
        }
    }
}

fn conclude(differences: usize, tally: &Tally<'_>) -> Status {
    if differences > 0 {
        tally.fail(&Verdict::Differs(differences).into());
    }
    if tally.context.console.has_repaired() {
        tally.raise_status(Status::Repairable);
    }
    let (console, status) = (tally.context.console, tally.finish("compared"));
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
fn mirrors_of(roots: &[Root], given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if let [top] = given {
        let inside = |root: &Root| {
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
        return Err(UsageFault::Needs("--recursive", "one --against for each mirror").into());
    }
    Ok(given.into())
}

fn read_mirrors<'a>(
    args: &Verify,
    inputs: &Inputs,
    roots: &[Root],
    unlocker: &Unlocker<'a>,
    plan: Plan<'a, ()>,
    tally: &Tally<'_>,
) -> Inventory {
    let inventory = Mutex::new(Inventory::default());
    tally.run(plan, args.threads.get(), &|job, _, threads| {
        let (hash, len) = hash_of_plaintext(unlocker, job, threads, tally)?;
        for (mirror, root) in inputs.files.iter().zip(roots) {
            if let Ok(relative) = job.entry.place.argument().strip_prefix(mirror) {
                lock(&inventory)
                    .insert(&root.stored_name_of(&relative.with_extension("")), Held::File(hash));
            }
        }
        Ok(Done::Processed(Report::new(len, None), None))
    });
    std::mem::take(&mut lock(&inventory))
}

fn read_archive(contents: Contents<'_>, job: &Job<'_, ()>, tally: &Tally<'_>) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    let read = OpenArchive::whole(contents, job.entry.place.name()).read(
        tally,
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
enum Likeness {
    Same,
    Other,
    /// The plaintext is an archive, which may hold the file.
    Archive(Box<Inventory>),
}

fn compare_with_file<'a>(
    unlocker: &Unlocker<'a>,
    job: &mut Job<'a, ()>,
    root: &Root,
    args: &Verify,
    tally: &Tally<'_>,
) -> Result<Likeness> {
    let (hash, _) = hash_of_plaintext(unlocker, job, args.threads.get().for_cpus(), tally)?;
    if hash_of_file(&root.given, tally)? == Some(hash) {
        return Ok(Likeness::Same);
    } else if !job.entry.is_regular_file() {
        let notice =
            "a pipe is read once, so it was compared as the file itself, and not as an archive";
        tally.context.console.notice(&job.entry.place.name(), notice);
        return Ok(Likeness::Other);
    }
    match read_archive(Contents::open(unlocker, job, None, tally)?, job, tally) {
        Ok(inventory) if !inventory.is_empty() => Ok(Likeness::Archive(inventory.into())),
        Err(failure) if !matches!(failure.cause(), Failure::Archive(_)) => Err(failure),
        _ => Ok(Likeness::Other),
    }
}

/// Damage that parity has repaired fails in the tally, and the contents are compared all the same.
fn hash_of_plaintext<'a>(
    unlocker: &Unlocker<'a>,
    job: &mut Job<'a, ()>,
    threads: usize,
    tally: &Tally<'_>,
) -> Result<(Hash, u64)> {
    let mut hasher = ContentHasher::default();
    match verify_one(unlocker, job, &mut hasher, threads) {
        Err(failure) if Status::of(&failure) == Status::Repairable => tally.fail(&failure),
        verified => drop(verified?),
    }
    let len = hasher.end;
    Ok((hasher.finish(len), len))
}

/// Reads a file, disk or pipe to its end. Returns `None` if it has changed meanwhile.
fn hash_of_file(path: &Path, tally: &Tally<'_>) -> Result<Option<Hash>> {
    let mut input = Input::open(&Place::new(path), tally)?;
    let mut hasher = ContentHasher::default();
    input.for_each_piece(|piece| hasher.add(hasher.end, piece))?;
    let len = hasher.end;
    Ok(input.modification().is_none().then(|| hasher.finish(len)))
}
