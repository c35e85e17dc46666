//! Handing an archive's events to a second thread, which writes while the first decompresses.

use std::ops::Range;
use std::sync::Mutex;
use std::{io, mem, thread};

use crate::archive::{Event, EventHandler, Stopped};
use crate::failure::Result;
use crate::mutex::lock;
use crate::threads::Workers;

/// Events travel in batches of about this many bytes, so that the threads seldom wake each other.
const BATCH_LEN: usize = 512 << 10;
const BATCHES_AHEAD: usize = 8;

enum Item {
    /// File data, with its offset and its place in the batch.
    Data(u64, Range<usize>),
    Other(Event<'static>),
}

#[derive(Default)]
struct EventBatch {
    items: Vec<Item>,
    bytes: Vec<u8>,
    weight: usize,
}

impl EventBatch {
    fn add(&mut self, event: Event<'_>) {
        if let Event::Start(entry) | Event::Lost(entry) | Event::Parent(entry) = &event {
            let attributes = entry.attributes.iter().map(|(name, value)| name.len() + value.len());
            self.weight += entry.path.len() + entry.link.len() + attributes.sum::<usize>();
        }
        self.weight += size_of::<Item>();
        self.items.push(match event {
            Event::Data(offset, bytes) => {
                self.bytes.extend_from_slice(bytes);
                self.weight += bytes.len();
                Item::Data(offset, self.bytes.len() - bytes.len()..self.bytes.len())
            }
            Event::Start(entry) => Item::Other(Event::Start(entry)),
            Event::Unchanged(entry, stat) => Item::Other(Event::Unchanged(entry, stat)),
            Event::OwnFrame(offset) => Item::Other(Event::OwnFrame(offset)),
            Event::End => Item::Other(Event::End),
            Event::Damage(damage) => Item::Other(Event::Damage(damage)),
            Event::Lost(entry) => Item::Other(Event::Lost(entry)),
            Event::UnknownEntriesLost => Item::Other(Event::UnknownEntriesLost),
            Event::Parent(entry) => Item::Other(Event::Parent(entry)),
            Event::TarWarning(warning) => Item::Other(Event::TarWarning(warning)),
        });
    }

    /// Passes the events to `visit`, and leaves the batch empty for reuse.
    fn deliver(&mut self, visit: EventHandler<'_>) -> Result<(), Stopped> {
        for item in self.items.drain(..) {
            visit(match item {
                Item::Data(offset, bytes) => Event::Data(offset, &self.bytes[bytes]),
                Item::Other(event) => event,
            })?;
        }
        self.bytes.clear();
        self.weight = 0;
        Ok(())
    }
}

/// The consumer, or `None` once it has stopped.
type Consumer<'a> = Mutex<Option<&'a mut (dyn FnMut(Event<'_>) -> Result<(), Stopped> + Send)>>;

fn deliver(consumer: &mut &Consumer<'_>, batch: &mut EventBatch) -> io::Result<()> {
    let mut consumer = lock(consumer);
    let delivered = consumer.as_mut().is_some_and(|consume| batch.deliver(&mut **consume).is_ok());
    if !delivered {
        *consumer = None;
        return Err(io::Error::other(Stopped));
    }
    Ok(())
}

/// Runs `produce` on this thread, and `consume` on another if there may be more than one.
pub(crate) fn relay<T>(
    threads: usize,
    produce: impl FnOnce(EventHandler<'_>) -> T,
    consume: &mut (dyn FnMut(Event<'_>) -> Result<(), Stopped> + Send),
) -> T {
    if threads == 1 {
        return produce(consume);
    }
    let consumer: Consumer<'_> = Mutex::new(Some(consume));
    thread::scope(|scope| {
        let mut worker = Workers::scoped(scope, 1, || &consumer, deliver);
        let mut batch = EventBatch::default();
        let produced = produce(&mut |event| {
            batch.add(event);
            if batch.weight >= BATCH_LEN {
                worker.give(mem::take(&mut batch));
                // A batch that has been delivered is filled again.
                batch = worker.take_beyond(BATCHES_AHEAD).or(Err(Stopped))?.unwrap_or_default();
            }
            Ok(())
        });
        worker.give(batch);
        while let Ok(Some(_)) = worker.take_beyond(0) {}
        produced
    })
}
