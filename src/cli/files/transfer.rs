//! Handing an input and an output to the frame engine.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use crate::cli::args::Threads;
use crate::cli::report::{Failure, Name, Problem};
use crate::fault::Fault;
use crate::stream::{self, Outcome, Plan, Source};

const LARGE_CHUNK_LEN: usize = 1 << 20;

pub(super) fn transfer(
    plan: &Plan<'_>,
    source: Source<'_>,
    writer: &mut (dyn Write + Send),
    threads: Threads,
) -> Result<Outcome, Fault> {
    // Even a tiny file needs a whole chunk's memory, which many side by side would multiply.
    static LARGE_CHUNKS: Mutex<()> = Mutex::new(());
    let _turn = (plan.layout().chunk_len() > LARGE_CHUNK_LEN)
        .then(|| LARGE_CHUNKS.lock().unwrap_or_else(PoisonError::into_inner));
    stream::run(plan, source, writer, threads.for_cpus())
}

/// Names the file that a fault concerns.
pub(crate) fn blame(fault: Fault, input: &Name, output: &Name) -> Failure {
    match fault {
        Fault::Write(error) => match error.downcast::<Problem>() {
            Ok(problem) => Failure::new(input, problem),
            Err(error) => Failure::new(output, Fault::Write(error)),
        },
        fault => Failure::new(input, fault),
    }
}
