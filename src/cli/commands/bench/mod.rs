//! `aegis-enc bench`: what to time. `show` makes the tables.

mod show;

use std::iter;
use std::time::{Duration, Instant};

use crate::bench::measure::{Case, Shape};
use crate::bench::{disk, machine};
use crate::cipher::{Backend, Cipher};
use crate::cli::args::Bench;
use crate::cli::context::Context;
use crate::cli::messages::Work;
use crate::disk::print;
use crate::failure::{Result, Status};
use crate::file::Options;
use crate::format::Layout;
use crate::kdf::{self, Cost, Params};

use show::BenchResults;

/// The message sizes that the AEGIS papers report.
const MESSAGE_SIZES: [usize; 7] = [64, 128, 256, 512, 1024, 2048, 4096];
const TIME_FOR_ALL: Duration = Duration::from_secs(8);
const MAX_TIME_FOR_ONE: Duration = Duration::from_millis(250);

pub(crate) fn bench(args: &Bench, context: &Context<'_>) -> Result<Status> {
    let cases = cases(args, context);
    let progress = &context.console.progress;
    progress.start(Work::Steps(cases.len() as u64));
    let cipher = args.cipher.unwrap_or_default();
    let backend = context.backend;
    let options =
        &Options { cipher, backend, threads: args.threads.get().for_cpus(), ..Options::default() };
    let disk = args.dir.as_ref().map(|directory| disk::measure(directory, options)).transpose()?;

    let time = (TIME_FOR_ALL / cases.len() as u32).min(MAX_TIME_FOR_ONE);

    let mut figures = Vec::new();
    let mut clock_readings = Vec::new();
    for case in cases {
        figures.extend(case.measure(time)?);
        clock_readings.push(machine::measure_clock_rate());
        progress.advance(1);
    }
    let argon2 = if args.size.is_empty() { Some(time_argon2()?) } else { None };
    progress.finish();

    let cpu = machine::cpu_name();
    let hertz = machine::median_clock_rate(clock_readings);
    let report = BenchResults { cpu, hertz, backend, figures, argon2, disk };
    let is_brief = args.size.is_empty() && args.dir.is_none() && !args.all;
    print(if args.json { report.json() } else { report.text(is_brief) }).map(|()| Status::Done)
}

fn cases(args: &Bench, context: &Context<'_>) -> Vec<Case> {
    let chunk_len = Layout::default().chunk_len();
    let ciphers = args.cipher.map_or(Cipher::ALL.to_vec(), |chosen| vec![chosen]);
    let mut cases = Vec::new();
    let mut add = |backend: Backend, shape, size| {
        for &cipher in &ciphers {
            if shape != Shape::Mac || cipher.has_mac() {
                cases.push(Case { cipher, backend, shape, size });
            }
        }
    };

    let wants_frames = args.size.is_empty() && args.dir.is_none();
    let wants_all = wants_frames && (args.all || args.json);
    if wants_frames && !wants_all {
        add(context.backend, Shape::Frames, chunk_len);
    }
    let mut sizes = if wants_all { vec![chunk_len] } else { args.size.clone() };
    sizes.sort_unstable();
    sizes.dedup();
    if wants_all {
        for size in MESSAGE_SIZES {
            add(context.backend, Shape::Message, size);
        }
    }
    for size in sizes {
        for shape in [Shape::Frames, Shape::Message, Shape::Mac] {
            add(context.backend, shape, size);
        }
    }
    if wants_all {
        let correct = context.backends().into_iter().filter(|backend| backend.is_correct());
        for slower in correct.skip(1) {
            add(slower, Shape::Frames, chunk_len);
        }
    }
    if args.size.is_empty() || args.threads.get().chosen.is_some() {
        let max_threads = args.threads.get().for_cpus();
        let cipher = args.cipher.unwrap_or_default();
        let fewer = iter::successors(Some(1), |threads| Some(threads * 2))
            .take_while(|threads| *threads < max_threads);
        cases.extend(fewer.chain([max_threads]).map(|threads| Case {
            cipher,
            backend: context.backend,
            shape: Shape::Stream { threads },
            size: chunk_len,
        }));
    }
    cases
}

fn time_argon2() -> Result<Duration> {
    let params = Params::with_fresh_salt(Cost::DEFAULT)?;
    let started = Instant::now();
    std::hint::black_box(params.run(b"a benchmark", kdf::DEFAULT_LIMIT)?);
    Ok(started.elapsed())
}
