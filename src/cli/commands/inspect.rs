//! `aegis-enc inspect`.

use std::io;

use serde_json::json;

use crate::cli::args::{INSPECT_EXAMPLES, Inspect};
use crate::cli::batch::{Listing, Side, Tally};
use crate::cli::context::Context;
use crate::cli::files::{Sealed, Target, print};
use crate::cli::place::Place;
use crate::cli::report::{About, Failure, Problem, Progress, Slots, Status, count};
use crate::fault::Fault;
use crate::format::{Header, SlotKind, Strictness, VERSION};
use crate::keys::PairKind;
use crate::size::Size;

pub(crate) fn inspect(args: &Inspect, context: &Context<'_>) -> Result<Status, Failure> {
    args.inputs.check(Some(INSPECT_EXAMPLES))?;
    let tally = Tally::new(&args.inputs, context);
    let listing = Listing::new(&args.inputs, Side::Ciphertext, &Default::default(), &tally);
    let stdout = Target::stdout()?;
    if stdout.is_among(&listing.files()) {
        return Err(Failure::new(&stdout.name, Problem::OutputIsInput));
    }
    let mut has_shown_any = false;
    for entry in listing.entries {
        match Claims::read(&entry.place, &context.console.progress) {
            Err(failure) => tally.fail(&failure),
            Ok(claims) => {
                print(if args.json {
                    claims.json(&entry.place)
                } else {
                    claims.text(&entry.place)
                })?;
                has_shown_any = true;
                match claims.plaintext_len() {
                    Some(len) => tally.count_one(len, Status::Done),
                    None => {
                        tally.fail(&Failure::new(&entry.place.name(), Problem::ImpossibleLength))
                    }
                }
            }
        }
    }
    if has_shown_any && !args.json {
        print("None of this is authenticated. `aegis-enc verify` checks it, with the secret.\n")?;
    }
    Ok(tally.finish("inspected"))
}

struct Claims {
    header: Header,
    is_armored: bool,
    frames_len: u64,
}

impl Claims {
    fn read(place: &Place, progress: &Progress) -> Result<Self, Failure> {
        let Sealed { header, mut incoming } = Sealed::open(place, Strictness::Strict, progress)?;
        let is_armored = incoming.is_armored();
        let frames_len = match incoming.inner.likely_len() {
            Some(len) if !is_armored => Ok(len),
            _ => io::copy(&mut incoming, &mut io::sink()).map_err(Fault::from_read),
        };
        Ok(Self { header, is_armored, frames_len: frames_len.about(&place.name())? })
    }

    fn plaintext_len(&self) -> Option<u64> {
        self.header.layout.plaintext_len(self.frames_len)
    }

    fn text(&self, place: &Place) -> String {
        let Self { header, .. } = self;
        let exactly = |len: u64| match len {
            ..1024 => count(len as usize, "byte"),
            _ => format!("{len} bytes ({})", Size(len)),
        };
        let form = if self.is_armored { "armored" } else { "binary" };
        let cost = header.stretch().map(|stretch| stretch.cost).map(|cost| {
            format!("{}, {} passes, {} lanes", cost.memory(), cost.passes(), cost.lanes())
        });
        let rows = [
            ("format", Some(format!("version {VERSION}, {form}"))),
            ("cipher", Some(header.layout.cipher.to_string())),
            ("chunk size", Some(Size(header.layout.chunk_len() as u64).to_string())),
            ("slots", Some(Slots::of(header).to_string())),
            ("Argon2id", cost),
            ("ciphertext", Some(exactly(header.len() + self.frames_len))),
            ("plaintext", self.plaintext_len().map(exactly)),
        ];
        let line = |(label, value): (_, Option<String>)| Some(format!("  {label:<12}{}\n", value?));
        format!("{}\n{}", place.name(), rows.into_iter().filter_map(line).collect::<String>())
    }

    fn json(&self, place: &Place) -> String {
        let slot = |kind| match (kind, self.header.stretch()) {
            (SlotKind::Passphrase, Some(stretch)) => json!({
                "type": "passphrase",
                "kdf_memory": stretch.cost.memory().0,
                "kdf_passes": stretch.cost.passes(),
                "kdf_lanes": stretch.cost.lanes(),
            }),
            (SlotKind::Symmetric, _) => json!({"type": "symmetric"}),
            (SlotKind::Pair(PairKind::X25519), _) => json!({"type": "x25519"}),
            (SlotKind::Pair(PairKind::PostQuantum), _) => json!({"type": "pq"}),
            _ => json!({"type": "unknown"}),
        };
        let object = json!({
            "file": place.argument().to_string_lossy(),
            "version": VERSION,
            "cipher": self.header.layout.cipher.name(),
            "chunk_size": self.header.layout.chunk_len(),
            "armored": self.is_armored,
            "plaintext_size": self.plaintext_len(),
            "slots": self.header.slot_kinds().map(slot).collect::<Vec<_>>(),
            "authenticated": false,
        });
        // JSON lets some control characters stand, and a name must not steer a terminal.
        let tame = |c: char| if c.is_control() { format!("\\u{:04x}", c as u32) } else { c.into() };
        object.to_string().chars().map(tame).collect::<String>() + "\n"
    }
}
