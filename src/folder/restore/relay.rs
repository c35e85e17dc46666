//! Handing an archive's events to a second thread, which writes while the first decompresses.

use std::ops::Range;
use std::sync::mpsc;
use std::{mem, thread};

use crate::archive::{Event, Stopped, Visit};
use crate::failure::Result;

/// Events travel in parcels of about this many bytes, so that the threads seldom wake each other.
const BATCH_LEN: usize = 512 << 10;
const BATCHES_AHEAD: usize = 8;

enum Item {
    /// File data, with its offset and its place in the parcel.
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
            Event::End => Item::Other(Event::End),
            Event::Damage(damage) => Item::Other(Event::Damage(damage)),
            Event::Lost(entry) => Item::Other(Event::Lost(entry)),
            Event::LostUnknown => Item::Other(Event::LostUnknown),
            Event::Parent(entry) => Item::Other(Event::Parent(entry)),
            Event::TarWarning(warning) => Item::Other(Event::TarWarning(warning)),
        });
    }

    /// Leaves it empty, to be used again.
    fn deliver(&mut self, visit: Visit<'_>) -> Result<(), Stopped> {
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

/// Runs `produce` here, and `consume` on another thread if there may be one.
pub(crate) fn relay<T>(
    threads: usize,
    produce: impl FnOnce(Visit<'_>) -> T,
    consume: &mut (dyn FnMut(Event<'_>) -> Result<(), Stopped> + Send),
) -> T {
    let ((full, to_deliver), (emptied, to_fill)) =
        (mpsc::sync_channel::<EventBatch>(BATCHES_AHEAD), mpsc::channel());
    let consume = std::sync::Mutex::new(consume);
    let lock = || crate::mutex::lock(&consume);
    thread::scope(|scope| {
        let deliver = move || {
            for mut batch in to_deliver {
                batch.deliver(&mut **lock())?;
                let _ = emptied.send(batch);
            }
            Ok::<(), Stopped>(())
        };
        if threads == 1 || thread::Builder::new().spawn_scoped(scope, deliver).is_err() {
            return produce(&mut **lock());
        }
        let (mut batch, full) = (EventBatch::default(), full);
        let produced = produce(&mut |event| {
            batch.add(event);
            if batch.weight >= BATCH_LEN {
                full.send(mem::replace(&mut batch, to_fill.try_recv().unwrap_or_default()))
                    .or(Err(Stopped))?;
            }
            Ok(())
        });
        let _ = full.send(batch);
        produced
    })
}
