//! Random histories of a tree, with its mirror checked after each run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::sandbox::Sandbox;
use crate::strace::{has_strace, injecting};

type Tree = BTreeMap<PathBuf, Option<Vec<u8>>>;

/// Without these powers, root cannot read a directory of mode 0 either.
const AS_A_USER: &str = "setpriv --bounding-set=-dac_override,-dac_read_search";
const FOREIGN: [&str; 4] = ["top.aegis", "other/a.aegis", "t/notes.txt", "t/kept.log.aegis"];
const NAMES: [&str; 5] = ["a", "b", "c.txt", "d", "é"];

/// A number picks among the paths that exist at the time.
#[derive(Clone, Debug)]
enum Step {
    Create(Vec<usize>),
    EditKeepingSize { file: usize, time: Time },
    EditKeepingTime(usize),
    Rename(usize, usize),
    ChangeCase(usize),
    FileToDirectory(usize),
    DirectoryToFile(usize),
    Delete(usize),
    RunWithUnreadable(usize),
    RunKilled { call: &'static str, nth: usize },
    Run,
}

#[derive(Clone, Copy, Debug)]
enum Time {
    Later,
    Older,
    SameSecond,
    Now,
}

fn step() -> impl Strategy<Value = Step> {
    let pick = || 0..1000_usize;
    let time = prop::sample::select(vec![Time::Later, Time::Older, Time::SameSecond, Time::Now]);
    let call =
        prop::sample::select(vec!["fsync", "?rename,?renameat,renameat2", "?unlink,unlinkat"]);
    prop_oneof![
        5 => prop::collection::vec(0..NAMES.len(), 1..4).prop_map(Step::Create),
        3 => (pick(), time).prop_map(|(file, time)| Step::EditKeepingSize { file, time }),
        1 => pick().prop_map(Step::EditKeepingTime),
        2 => (pick(), 0..NAMES.len()).prop_map(|(path, name)| Step::Rename(path, name)),
        2 => pick().prop_map(Step::ChangeCase),
        1 => pick().prop_map(Step::FileToDirectory),
        1 => pick().prop_map(Step::DirectoryToFile),
        2 => pick().prop_map(Step::Delete),
        1 => pick().prop_map(Step::RunWithUnreadable),
        2 => (call, 1..4_usize).prop_map(|(call, nth)| Step::RunKilled { call, nth }),
        4 => Just(Step::Run),
    ]
}

struct World<'a> {
    /// Holds the source, `t`.
    home: Sandbox,
    /// Holds the mirror, in the directory `top`.
    disk: &'a Sandbox,
    top: String,
    /// Whether the mirror's file system rounds times to the second, or worse.
    is_coarse: bool,
    /// The number of writes so far, which gives each its own contents and its own time.
    clock: u64,
    /// The outputs that the next run must leave as they are.
    settled: BTreeMap<PathBuf, Vec<u8>>,
}

impl World<'_> {
    fn pick(&self, number: usize, wanted: fn(&Path) -> bool) -> Option<PathBuf> {
        let paths = self.home.tree("t").into_keys().map(|it| self.home.path("t").join(it));
        let paths: Vec<_> = paths.filter(|it| wanted(it) && !it.ends_with("anchor")).collect();
        paths.get(number % paths.len().max(1)).cloned()
    }

    fn next_time(&self, start: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::new(start + 11 * self.clock, 500)
    }

    fn write(&mut self, path: &Path, len: u64, time: SystemTime) {
        self.clock += 1;
        self.home.write(path, format!("{:0>1$}", self.clock, len as usize));
        File::open(path).unwrap().set_modified(time).unwrap();
        self.unsettle(path);
    }

    fn create(&mut self, path: &Path) {
        self.write(path, 8, self.next_time(1_600_000_000));
    }

    fn unsettle(&mut self, path: &Path) {
        self.settled.retain(|it, _| !self.home.path("t").join(it).starts_with(path));
    }

    fn remove(&mut self, path: &Path) {
        fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).unwrap();
        self.unsettle(path);
    }

    fn rename(&mut self, path: &Path, name: &str) {
        fs::rename(path, path.with_file_name(name)).unwrap();
        self.unsettle(path);
    }

    /// The path for `name` in `directory`, in the spelling that is there already. A source with
    /// both spellings has no mirror on exFAT.
    fn child(directory: &Path, name: &str) -> PathBuf {
        let upper = directory.join(name.to_uppercase());
        if upper.exists() { upper } else { directory.join(name) }
    }

    fn apply(&mut self, step: &Step) -> Option<()> {
        match *step {
            Step::Create(ref names) => {
                let path = names
                    .iter()
                    .fold(self.home.path("t"), |it, name| Self::child(&it, NAMES[*name]));
                let is_free = !path.exists() && !path.ancestors().any(Path::is_file);
                is_free.then(|| self.create(&path))?;
            }
            Step::EditKeepingSize { file, time } => {
                let path = self.pick(file, Path::is_file)?;
                let old = path.metadata().unwrap();
                let time = match time {
                    Time::SameSecond if !self.is_coarse => {
                        old.modified().unwrap() + Duration::from_micros(1)
                    }
                    Time::Later | Time::SameSecond => self.next_time(1_700_000_000),
                    Time::Older => self.next_time(1_000_000_000),
                    Time::Now => SystemTime::now(),
                };
                self.write(&path, old.len(), time);
            }
            Step::EditKeepingTime(file) => {
                let path = self.pick(file, Path::is_file)?;
                let old = path.metadata().unwrap();
                self.write(&path, old.len() + 1, old.modified().unwrap());
            }
            Step::Rename(number, name) => {
                let path = self.pick(number, |_| true)?;
                let is_free = !Self::child(path.parent()?, NAMES[name]).exists();
                is_free.then(|| self.rename(&path, NAMES[name]))?;
            }
            Step::ChangeCase(number) => {
                let path = self.pick(number, |_| true)?;
                let name = path.file_name()?.to_str()?;
                let other =
                    [name.to_uppercase(), name.to_lowercase()].into_iter().find(|it| it != name);
                self.rename(&path, &other?);
            }
            Step::FileToDirectory(file) => {
                let path = self.pick(file, Path::is_file)?;
                self.remove(&path);
                self.create(&path.join("a"));
            }
            Step::DirectoryToFile(directory) => {
                let path = self.pick(directory, Path::is_dir)?;
                self.remove(&path);
                self.create(&path);
            }
            Step::Delete(number) => self.remove(&self.pick(number, |_| true)?),
            Step::RunWithUnreadable(directory) => {
                let (path, before) = (self.pick(directory, Path::is_dir)?, self.mirrored());
                let run = format!("{AS_A_USER} {}", self.command());
                let script = format!("chmod 0 {path:?}; trap 'chmod 755 {path:?}' EXIT; {run}");
                self.home.sh(&script).exits(1).says("Permission denied");
                let lower = |it: &PathBuf| it.to_str().unwrap().to_lowercase();
                let after: Vec<_> = self.mirrored().keys().map(lower).collect();
                assert!(before.keys().all(|it| after.contains(&lower(it))), "a failed run removed");
                self.check_untouched();
            }
            Step::RunKilled { call, nth } => {
                let kill = injecting(&format!("{call}:signal=KILL:when={nth}"));
                let run = self.home.sh(&format!("{kill} {}; exit $?", self.command()));
                assert!(matches!(run.output.status.code(), Some(0 | 137)), "{}", run.stderr());
                self.check_untouched();
            }
            Step::Run => self.run_and_check(),
        }
        Some(())
    }

    fn command(&self) -> String {
        let (top, options) = (self.disk.path(&self.top), "--update --delete --exclude '*.log'");
        format!("aegis-enc encrypt -k k --recursive {options} t --output-dir {top:?}")
    }

    fn mirrored(&self) -> Tree {
        self.disk.tree(&format!("{}/t", self.top))
    }

    fn read_output(&self, input: &Path) -> Vec<u8> {
        self.disk.read(&format!("{}/t/{}.aegis", self.top, input.display()))
    }

    fn check_untouched(&self) {
        for name in FOREIGN {
            assert_eq!(self.disk.read(&format!("{}/{name}", self.top)), name.as_bytes());
        }
        for (input, bytes) in &self.settled {
            assert!(self.read_output(input) == *bytes, "{input:?} was written again");
        }
    }

    fn run_and_check(&mut self) {
        let source = self.home.tree("t");
        self.home.sh(&self.command()).ok();
        assert!(self.home.tree("t") == source);
        self.check_untouched();

        let mirror = self.disk.path(&self.top).join("t");
        let restore =
            format!("decrypt -k k --recursive --exclude '*.log' {mirror:?} --output-dir back");
        self.home.sh(&format!("rm -rf back; aegis-enc {restore} --no-sync")).ok();
        // A directory that was already empty when its source went is not ours to remove.
        let files = |mut tree: Tree| {
            tree.retain(|_, bytes| bytes.is_some());
            tree
        };
        assert_eq!(files(self.home.tree("back/t")), files(source.clone()));

        let is_old = |input: &PathBuf| {
            let time = self.home.path("t").join(input).metadata().unwrap().modified().unwrap();
            time < self.next_time(1_700_000_001)
        };
        let inputs = files(source).into_keys().filter(is_old);
        self.settled = inputs.map(|input| (input.clone(), self.read_output(&input))).collect();
    }
}

fn check_histories(disk: &Sandbox, is_coarse: bool) {
    if !has_strace(disk) || !disk.can(&format!("{AS_A_USER} true")) {
        return;
    }
    // Set PROPTEST_CASES for a longer search.
    let cases = std::env::var("PROPTEST_CASES").map_or(12, |it| it.parse().unwrap());
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(13), None);
    let config =
        Config { cases, rng_seed, failure_persistence, max_shrink_iters: 100, ..Config::default() };
    let mirrors = std::cell::Cell::new(0);
    let check = |steps: Vec<Step>| {
        let (home, top) = (Sandbox::new(), format!("m{}", mirrors.replace(mirrors.get() + 1)));
        FOREIGN.iter().for_each(|name| disk.write(format!("{top}/{name}"), name));
        let mut world = World { home, disk, top, is_coarse, clock: 0, settled: BTreeMap::new() };
        // Nothing is deleted for an empty source, so the anchor always stays.
        ["t/anchor", "t/a", "t/d/b", "t/d/d/é"]
            .iter()
            .for_each(|it| world.create(&world.home.path(it)));
        [Step::Run].iter().chain(&steps).chain(&[Step::Run]).for_each(|step| _ = world.apply(step));
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(step(), 0..60), check).unwrap();
}

#[test]
fn a_mirror_follows_any_history() {
    check_histories(&Sandbox::new(), false);
}

#[test]
fn a_mirror_on_exfat_follows_any_history() {
    if let Some(disk) = Sandbox::on("exfat", 200) {
        check_histories(&disk, true);
    }
}
