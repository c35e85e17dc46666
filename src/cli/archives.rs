//! What `list` and `unpack` do before and after they read an archive.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::mem;
use std::path::{Path, PathBuf};

use crate::archive::{self, Event, Oddity, Parents, Purpose, Selection, Stopped};
use crate::cli::args::{ArchiveInput, Inputs, Outputs};
use crate::cli::context::Context;
use crate::cli::report::{OTHER_TEXT, Status};
use crate::cli::secrets::{OldSecrets, Sources};
use crate::disk::{Content, FileSet, Input, Target, print};
use crate::failure::{About, Failure, PlanFault, RestoreFault, Result, Verdict};
use crate::file::Reader;
use crate::folder::{Batch, Excludes, InputKind, Tally};
use crate::format::Strictness;
use crate::name::Name;
use crate::os;

const PRINT_LEN: usize = 32 << 10;

pub(crate) struct OpenArchive<'a> {
    args: &'a ArchiveInput,
    purpose: Purpose,
    excludes: Excludes,
    plaintext: Reader<Input<'a>>,
    is_damaged: bool,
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
        let (inputs, outputs) = (&Inputs::one(&args.archive), &Outputs::default());
        let excludes = args.excludes()?;
        let mut sources = Sources::for_inputs(inputs, &args.secrets, context)?;
        let secrets = OldSecrets::read(&args.secrets, &args.trust, &mut sources)?;
        let mut batch = Batch::new(inputs, outputs, Content::Plaintext, context);
        if purpose == Purpose::Salvage {
            batch.strictness = Strictness::Salvage;
        }
        let mut jobs = batch.list(&sources.files)?;
        let mut files_in_use = sources.files.clone();
        jobs.iter()
            .for_each(|job| files_in_use.insert(job.entry.place.location(), &job.entry.stat));
        if let Some(stdout) = stdout.filter(|it| it.is_among(&files_in_use)) {
            return Err(Failure::new(&stdout.name, PlanFault::OutputIsInput));
        }
        let headers = secrets.may_prompt(&sources).then(|| batch.check_headers(&mut jobs));
        let Some(job) = jobs.first_mut() else { return Ok(batch.finish("read")) };
        let opener = secrets.complete("Passphrase", &headers.unwrap_or_default(), &sources)?;

        let name = job.entry.place.name();
        let open = || {
            let opened = opener.unlock(&name, batch.read_header(job)?)?;
            let passed_over = opened.unlocked.passed_over.as_ref();
            let is_damaged = passed_over.inspect(|it| context.console.damage(&name, it)).is_some();
            Ok((opened.reader().about(&name)?, is_damaged))
        };
        let done = { open }().and_then(|(plaintext, is_damaged)| {
            if stdout.is_some_and(Target::is_terminal) {
                context.console.progress.mute();
            }
            batch.expect_work(&jobs, u64::MAX);
            let archive =
                OpenArchive { args, purpose, excludes, plaintext, is_damaged, name, files_in_use };
            work(archive, &batch.tally)
        });
        batch.tally.passes(done.map_err(|failure| Failure::OfArchive(failure.into())));
        Ok(batch.finish("read"))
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
        let paths: Vec<&[u8]> = self.args.paths.iter().map(|it| it.as_encoded_bytes()).collect();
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
        let (mut has_any, mut lacks_names) = (false, false);
        let read = archive::read(&mut self.plaintext, &mut selection, self.purpose, &mut |event| {
            match &event {
                Event::End => has_any = true,
                Event::Damage(damage) => {
                    self.is_damaged = true;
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
        console.tell_of_repairs(name, self.plaintext.source().health());
        match read {
            Err(archive::Error::Stopped(_)) => return Ok(()),
            read => read.about(name)?,
        }
        if let Some(damage) = self.plaintext.source().passed_over() {
            if self.purpose != Purpose::Salvage {
                return Err(Failure::new(name, damage));
            }
            self.is_damaged = true;
            console.damage(name, damage);
        }
        if self.plaintext.source().surroundings().is_some() {
            console.notice(name, OTHER_TEXT);
        }
        for path in paths.iter().filter(|path| !selection.has_met(path)) {
            match lacks_names {
                true => console.damage(&Name::stored(path), "not found in what is left"),
                false => tally.fail(&Failure::new(&Name::stored(path), RestoreFault::NotInArchive)),
            }
        }
        if self.is_damaged && !has_any {
            return Err(Failure::new(name, Verdict::NothingSalvaged));
        }
        tally.count_one(0, if self.is_damaged { Status::Salvaged } else { Status::Done });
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
