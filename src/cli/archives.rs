//! What `list` and `unpack` do before and after they read an archive.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::mem;
use std::path::{Path, PathBuf};

use crate::archive::{self, Event, Oddity, Parents, Purpose, Selection, Stopped};
use crate::cli::args::{ArchiveInput, Inputs};
use crate::cli::context::Context;
use crate::cli::opening::{Opening, check_stdout, tell_of_reading};
use crate::cli::report::Status;
use crate::cli::tally::Tally;
use crate::disk::{FileSet, Input, Target, print};
use crate::failure::{About, Failure, RestoreFault, Result, Verdict};
use crate::file::Reader;
use crate::folder::{Excludes, InputKind, Plan, Sink};
use crate::format::Strictness;
use crate::name::Name;
use crate::os;

const PRINT_LEN: usize = 32 << 10;

pub(crate) struct OpenArchive<'a> {
    args: &'a ArchiveInput,
    purpose: Purpose,
    excludes: Excludes,
    plaintext: Reader<Input<'a>>,

    pub name: Name,
    /// The archive's and the secrets' files, which nothing may replace.
    pub files_in_use: FileSet,
}

impl<'a> OpenArchive<'a> {
    /// Runs `work` on the unlocked archive. `stdout` is given if it will be written to.
    pub(crate) fn with(
        args: &ArchiveInput,
        purpose: Purpose,
        stdout: Option<&Target>,
        context: &Context<'_>,
        work: impl FnOnce(OpenArchive<'_>, &Tally<'_>) -> Result<()>,
    ) -> Result<Status> {
        let (inputs, excludes) = (&Inputs::one(&args.archive), args.excludes()?);
        let strictness =
            if purpose == Purpose::Salvage { Strictness::Salvage } else { Strictness::Strict };
        let opening = Opening::new(inputs, &args.secrets, &args.trust, strictness, context)?;
        let tally = Tally::new(false, context);
        let mut plan = Plan::read_only(&opening.given(inputs)?, &tally);
        if let Some(stdout) = stdout {
            check_stdout(stdout, &plan, &opening.sources)?;
            if stdout.is_terminal() {
                context.console.progress.mute();
            }
        }
        let Some(unlocker) = opening.ask(&mut plan)? else { return Ok(tally.finish("read")) };

        let (total_len, job) = (plan.total_len(u64::MAX), &mut plan.jobs[0]);
        let (name, mut files_in_use) = (job.entry.place.name(), unlocker.sources.files.clone());
        files_in_use.insert(job.entry.place.location(), &job.entry.stat);
        let done = unlocker.open(job).and_then(|opened| {
            let plaintext = opened.reader().about(&name)?;
            tally.expect_work(total_len);
            work(OpenArchive { args, purpose, excludes, plaintext, name, files_in_use }, &tally)
        });
        tally.passes(done.map_err(|failure| Failure::OfArchive(failure.into())));
        Ok(tally.finish("read"))
    }

    /// Prints what `line` makes of each entry, which it is given along with the files in use.
    pub(crate) fn print_lines(
        args: &ArchiveInput,
        context: &Context<'_>,
        mut line: impl FnMut(&archive::Entry, &FileSet) -> Result<String>,
    ) -> Result<Status> {
        Self::with(args, Purpose::List, Some(&Target::stdout()?), context, |archive, tally| {
            let (mut text, files_in_use) = (String::new(), archive.files_in_use.clone());
            let read = archive.read(tally, Parents::Unwanted, &mut |event| {
                if let Event::Start(entry) = event {
                    let added = line(&entry, &files_in_use).map(|line| text += &line);
                    tally.passes(added.map_err(|failure| Failure::OfArchive(failure.into())));
                }
                let may_go_on = text.len() < PRINT_LEN || tally.passes(print(mem::take(&mut text)));
                if may_go_on { Ok(()) } else { Err(Stopped) }
            });
            print(text).and(read)
        })
    }

    /// Reads the archive, and reports what salvage has lost and what was asked for in vain.
    pub(crate) fn read(
        mut self,
        tally: &Tally<'_>,
        parents: Parents,
        visit: &mut dyn FnMut(Event<'_>) -> Result<(), Stopped>,
    ) -> Result<()> {
        let (console, name) = (tally.context.console, &self.name);
        let paths: Vec<&[u8]> =
            self.args.paths.iter().map(|path| path.as_encoded_bytes()).collect();
        let last_admitted = RefCell::new(PathBuf::new());
        let excludes = |path: &[u8], is_directory| {
            let names = archive::components(path)
                .map(|name| os::file_name(name).unwrap_or(OsStr::new("?")));
            let (path, mut admitted): (PathBuf, _) = (names.collect(), last_admitted.borrow_mut());
            let is_excluded = self.excludes.matches_on_the_way(
                &path,
                is_directory,
                InputKind::Plaintext,
                &admitted,
            );
            if !is_excluded {
                *admitted = path.parent().unwrap_or(Path::new("")).into();
            }
            is_excluded
        };
        let exclusion = self.excludes.has_patterns().then_some(&excludes as _);
        let mut selection = Selection::new(&paths, exclusion, parents);
        let (mut has_any, mut is_damaged, mut lacks_names) = (false, false, false);
        let read = archive::read(&mut self.plaintext, &mut selection, self.purpose, &mut |event| {
            match &event {
                Event::End => has_any = true,
                Event::Damage(damage) => {
                    is_damaged = true;
                    console.damage(name, damage);
                }
                Event::Lost(entry) if entry.kind == archive::EntryKind::Directory => {}
                Event::Lost(entry) => console.damage(&Name::stored(&entry.path), "lost"),
                Event::LostUnknown => {
                    lacks_names = true;
                    console.damage(
                        name,
                        "any other entries there are lost, and their names with them",
                    );
                }
                Event::Oddity(oddity) => console.warn(name, describe(oddity)),
                Event::Start(_) | Event::Data(..) | Event::Parent(_) => {}
            }
            visit(event)
        });
        let report = self.plaintext.report();
        let read = match (read, &report.layer_damage) {
            (Ok(()), Some(damage)) if self.purpose != Purpose::Salvage => {
                Err(damage.clone().into())
            }
            (read, _) => read,
        };
        if let Err(error) = read {
            console.tell_of_repairs(name, report.parity);
            let was_stopped = matches!(error, archive::Error::Stopped(_));
            return if was_stopped { Ok(()) } else { Err(Failure::new(name, error)) };
        }
        is_damaged |= tell_of_reading(console, name, &report) == Status::Salvaged;
        for path in paths.iter().filter(|path| !selection.has_met(path)) {
            let stored = Name::stored(path);
            if lacks_names {
                console.damage(&stored, "not found in what is left");
            } else {
                tally.fail(&Failure::new(&stored, RestoreFault::NotInArchive));
            }
        }
        if is_damaged && !has_any {
            return Err(Failure::new(name, Verdict::NothingSalvaged));
        }
        tally.count_one(0, if is_damaged { Status::Salvaged } else { Status::Done });
        Ok(())
    }
}

fn describe(oddity: &Oddity) -> String {
    match oddity {
        Oddity::Trailing => "passed over what follows the end of its tar".into(),
        Oddity::NoEnd => {
            "its tar has no end mark, so the program that wrote it may have been cut short".into()
        }
        Oddity::NoEntries => "it holds only zeros, which is a tar with nothing in it".into(),
        Oddity::DamagedParent(path) => {
            format!(
                "it is damaged where the folder {} is stored, so that keeps no details",
                Name::stored(path)
            )
        }
    }
}
