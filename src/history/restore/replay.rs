//! The order in which a restore sends its files.

use std::collections::HashSet;
use std::fs::File;
use std::{slice, thread};

use super::part_log::PartLog;
use super::pieces::PieceStream;
use super::requested::{RequestedFile, select_files};
use super::whole_files::{load, restore_from_part};
use crate::archive::{Entry, Event, EventHandler, ReadMode, Selection, Stopped};
use crate::folder::SourceFile;
use crate::history::events::HistoryEvent;
use crate::history::matching::has_contents;
use crate::history::reader::HistoryReader;
use crate::history::snapshot::{
    Contents, Item, MAX_PIECE_LEN, PartNumber, Piece, Snapshot, StoredPiece, weight_of,
};
use crate::name::Name;
use crate::os::FileMetadata;

/// Files that are printed are gathered from their parts in batches of about this weight.
const BATCH_WEIGHT: u64 = 32 << 20;
/// Under this suffix, salvage gives what is left of a file that has lost some of its pieces.
const PARTIAL_SUFFIX: &[u8] = b".partial";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// Each part is read once. The receiver must not release a file before its `End`.
    OfParts,
    /// The files come as they are listed, and no byte is sent before it has been checked.
    OfSnapshot,
}

/// Opens the file that is in an entry's place, if new metadata would make it a restored one.
pub(crate) type OpenExisting<'a> = &'a dyn Fn(&Entry) -> Option<(File, FileMetadata)>;

#[derive(Clone, Copy)]
pub(crate) struct RestoreSettings<'a> {
    pub read_mode: ReadMode,
    pub order: Order,
    pub open_existing: Option<OpenExisting<'a>>,
}

/// The problems that kept a restore from being complete.
pub(crate) struct RestoreProblems<'s> {
    /// The wanted items that could not be read when the snapshot was made.
    pub unreadable: Vec<&'s Item>,
    pub has_damage: bool,
}

pub(crate) fn restore<'s>(
    snapshot: &'s Snapshot,
    reader: &HistoryReader<'_>,
    selection: &mut Selection<'_>,
    settings: RestoreSettings<'_>,
    visit: EventHandler<'_>,
) -> Result<RestoreProblems<'s>, Stopped> {
    let mut unreadable = Vec::new();
    let mut files = select_files(snapshot, selection, settings.read_mode, &mut unreadable, visit)?;
    for file in &mut files {
        if matches!(file.origin.contents(), None | Some(Contents::Empty)) {
            visit(Event::Start(file.entry()))?;
            file.end(visit)?;
        } else if let Some(open_existing) = settings.open_existing {
            keep_if_unchanged(file, open_existing, snapshot, reader, visit)?;
        }
    }
    files.retain(|file| !file.is_restored);

    let mut log = PartLog::new(reader, snapshot);
    if settings.order == Order::OfSnapshot {
        send_in_order(&mut log, &mut files, visit)?;
    } else {
        let part_of = |file: &RequestedFile<'_>| file.origin.whole().map(|whole| whole.part);
        files.sort_by_cached_key(part_of);
        for files in files.chunk_by_mut(|one, next| part_of(one) == part_of(next)) {
            match part_of(&files[0]) {
                Some(part) => restore_from_part(&mut log, part, files, visit)?,
                None => send_in_order(&mut log, files, visit)?,
            }
        }
        if settings.read_mode == ReadMode::Salvage {
            files.retain(|file| !file.is_restored && file.origin.piece_list().is_some());
            send_remains(&mut log, &files, visit)?;
        }
    }
    Ok(RestoreProblems { unreadable, has_damage: log.finish() })
}

/// Sends no contents for a file if the one that exists in its place has them.
fn keep_if_unchanged(
    file: &mut RequestedFile<'_>,
    open_existing: OpenExisting<'_>,
    snapshot: &Snapshot,
    reader: &HistoryReader<'_>,
    visit: EventHandler<'_>,
) -> Result<(), Stopped> {
    let entry = file.entry();
    if file.other_names.is_empty()
        && let Some(contents) = file.origin.contents()
        && let Some((existing, node)) = open_existing(&entry)
    {
        let mut source = SourceFile::new(&existing, node, reader.sink, &|_| false);
        if has_contents(&mut source, contents, entry.size, &snapshot.pieces, &snapshot.series)
            && source.modification().is_none()
        {
            file.is_restored = true;
            return visit(Event::Unchanged(entry, source.node.stat.into()));
        }
    }
    Ok(())
}

/// Runs `work` with a stream of all the pieces of `items`.
fn with_pieces<'a>(
    log: &mut PartLog<'a>,
    items: Vec<&'a Item>,
    work: impl FnOnce(&mut PartLog<'a>, &mut PieceStream<'a>) -> Result<(), Stopped>,
) -> Result<(), Stopped> {
    let table = &log.snapshot.pieces;
    let pieces =
        items.into_iter().filter_map(Item::piece_list).flat_map(|list| list.stored(table).copied());
    thread::scope(|scope| {
        let mut stream = PieceStream::new(scope, log, Box::new(pieces));
        work(log, &mut stream)
    })
}

fn is_small_and_whole(item: &Item) -> bool {
    item.whole().is_some() && item.size <= MAX_PIECE_LEN as u64
}

fn send_in_order<'a>(
    log: &mut PartLog<'a>,
    files: &mut [RequestedFile<'a>],
    visit: EventHandler<'_>,
) -> Result<(), Stopped> {
    with_pieces(log, files.iter().map(|file| file.origin).collect(), |log, stream| {
        let mut weight = 0;
        let is_same_batch = |file: &RequestedFile<'_>, _: &RequestedFile<'_>| {
            weight += if is_small_and_whole(file.origin) { weight_of(file.origin.size) } else { 0 };
            let is_full = weight >= BATCH_WEIGHT;
            weight %= BATCH_WEIGHT;
            !is_full
        };
        for batch in files.chunk_by_mut(is_same_batch) {
            let loaded = load(
                log,
                batch.iter().map(|file| file.origin).filter(|item| is_small_and_whole(item)),
            )?;
            for file in batch {
                match file.origin.whole() {
                    None => send_pieces(log, stream, file, visit)?,
                    Some(whole) if !is_small_and_whole(file.origin) => {
                        send_large_whole(log, whole.part, file, visit)?
                    }
                    Some(whole) => match loaded
                        .get(&whole.digest)
                        .filter(|bytes| bytes.len() as u64 == file.origin.size)
                    {
                        Some(bytes) => {
                            visit(Event::Start(file.entry()))?;
                            visit(Event::Data(0, bytes))?;
                            file.end(visit)?;
                        }
                        None => {
                            log.blame(whole.part);
                            file.report_lost(visit)?;
                        }
                    },
                }
            }
        }
        Ok(())
    })
}

/// A large file of version 1 has one digest for all its bytes, so it is read twice: once to check it.
fn send_large_whole(
    log: &mut PartLog<'_>,
    part: PartNumber,
    file: &mut RequestedFile<'_>,
    visit: EventHandler<'_>,
) -> Result<(), Stopped> {
    let mut trial = file.clone();
    restore_from_part(log, part, slice::from_mut(&mut trial), &mut |_| Ok(()))?;
    if trial.is_restored {
        restore_from_part(log, part, slice::from_mut(file), visit)
    } else {
        file.report_lost(visit)
    }
}

/// Each stored piece of `item`, with its offset in the file.
fn placed_pieces<'a>(
    item: &'a Item,
    table: &'a [Piece],
) -> impl Iterator<Item = (u64, &'a StoredPiece)> {
    let mut end = 0;
    item.piece_list().into_iter().flat_map(|list| list.pieces(table)).filter_map(move |piece| {
        end += piece.len();
        Some((end - piece.len(), piece.stored()?))
    })
}

fn send_pieces(
    log: &mut PartLog<'_>,
    stream: &mut PieceStream<'_>,
    file: &mut RequestedFile<'_>,
    visit: EventHandler<'_>,
) -> Result<(), Stopped> {
    visit(Event::Start(file.entry()))?;
    let mut is_whole = true;
    for (offset, piece) in placed_pieces(file.origin, &log.snapshot.pieces) {
        match stream.next(piece, log) {
            Some(bytes) if is_whole => visit(Event::Data(offset, bytes))?,
            // The rest is still fetched, because the next file's pieces come after it in the stream.
            _ => is_whole = false,
        }
    }
    if is_whole { file.end(visit) } else { file.report_lost(visit) }
}

/// Sends the surviving pieces of lost `files`, each under a name that cannot be taken for the whole.
fn send_remains<'a>(
    log: &mut PartLog<'a>,
    files: &[RequestedFile<'a>],
    visit: EventHandler<'_>,
) -> Result<(), Stopped> {
    with_pieces(log, files.iter().map(|file| file.origin).collect(), |log, stream| {
        let taken: HashSet<&[u8]> = log.snapshot.items.iter().map(|item| &*item.path).collect();
        for file in files {
            let mut entry = file.entry();
            while taken.contains(&entry.path[..]) {
                entry.path.extend(PARTIAL_SUFFIX);
            }
            let mut unsent = Some(entry);
            for (offset, piece) in placed_pieces(file.origin, &log.snapshot.pieces) {
                let Some(bytes) = stream.next(piece, log) else { continue };
                if let Some(entry) = unsent.take() {
                    log.reader.sink.on_history(&Name::stored(&entry.path), HistoryEvent::Remains);
                    visit(Event::Start(entry))?;
                }
                visit(Event::Data(offset, bytes))?;
            }
            if unsent.is_none() {
                visit(Event::End)?;
            }
        }
        Ok(())
    })
}
