//! `aegis-enc inspect`.

use serde_json::json;

use crate::cli::args::{INSPECT_EXAMPLES, Inspect};
use crate::cli::context::Context;
use crate::cli::decryption::check_stdout;
use crate::cli::messages::{Console, OTHER_TEXT, add_path_to_json, json_line};
use crate::cli::reporter::Reporter;
use crate::cli::secrets::{NamedKey, SecretReader, read_named};
use crate::disk::{Input, InputSource, Target, print};
use crate::failure::{About, Failure, Result, SlotSummary, Status, VerifyError};
use crate::file::{self, Layer, LockedFile};
use crate::folder::{Inputs, Job, Sink};
use crate::format::{Header, Strictness};
use crate::kdf::DEFAULT_LIMIT;
use crate::keys::{PASSPHRASE, SlotType};
use crate::name::escape;
use crate::plural::count;
use crate::size::Size;

pub(crate) fn inspect(args: &Inspect, context: &Context<'_>) -> Result<Status> {
    args.inputs.check(Some(INSPECT_EXAMPLES))?;
    let mut secret_reader = SecretReader::new(context, DEFAULT_LIMIT, args.inputs.use_stdin());
    let known = read_named(&args.recipients_file, &mut secret_reader)?;
    let reporter = Reporter::new(args.inputs.are_several(), context);
    let inputs = Inputs::list(&args.inputs.spec(&secret_reader.files, context.console)?, &reporter);
    check_stdout(&Target::stdout()?, &inputs, &secret_reader)?;

    let mut has_shown_any = false;
    for Job { input, .. } in &inputs.jobs {
        let source = &input.source;
        let info = match HeaderInfo::read(source, context.console) {
            Ok(info) => info,
            Err(failure) => {
                reporter.fail(&failure);
                continue;
            }
        };
        print(if args.json { info.json(source, &known) } else { info.text(source, &known) })?;
        has_shown_any = true;
        match info.plaintext_len() {
            Some(len) => reporter.count_one(len, Status::Done),
            None => reporter.fail(&Failure::new(&source.name(), VerifyError::ImpossibleLength)),
        }
    }
    if has_shown_any && !args.json {
        print("None of this is authenticated. `aegis-enc verify` checks it, with the secret.\n")?;
    }
    Ok(reporter.finish("inspected"))
}

struct HeaderInfo {
    header: Header,
    layer: Layer,
    frames_len: u64,
}

impl HeaderInfo {
    fn read(source: &InputSource, console: &Console) -> Result<Self> {
        let locked = file::open(Input::open(source, console)?, Strictness::Strict);
        let LockedFile { header, mut frames } = locked.about(&source.name())?;
        let frames_len = frames.count_remaining().about(&source.name())?;
        console.report_repairs(&source.name(), frames.health());
        if frames.surroundings().is_some() {
            console.notice(&source.name(), OTHER_TEXT);
        }
        Ok(Self { header, layer: frames.layer(), frames_len })
    }

    fn parity(&self) -> Option<u8> {
        if let Layer::Parity(percent) = self.layer { Some(percent.get()) } else { None }
    }

    fn plaintext_len(&self) -> Option<u64> {
        self.header.layout.plaintext_len(self.frames_len)
    }

    fn marked_for<'k>(&self, known: &'k [NamedKey]) -> Vec<&'k NamedKey> {
        let marks = self.header.marks();
        known.iter().filter(|key| marks.iter().any(|mark| mark.is_for(&key.id))).collect()
    }

    /// A line for each known key that the file is marked for, and then one line for all its other
    /// slots.
    fn describe_marks(&self, known: &[NamedKey]) -> String {
        /// A post-quantum key is far too long to show.
        const MAX_SHOWN_KEY_LEN: usize = 80;
        let mut lines = Vec::new();
        for key in self.marked_for(known) {
            lines.push(match &key.comment {
                Some(comment) => escape(comment.as_ref()),
                None if key.text.len() > MAX_SHOWN_KEY_LEN => {
                    format!("{:.MAX_SHOWN_KEY_LEN$}...", key.text)
                }
                None => key.text.clone(),
            });
        }
        let marked = self.header.marks().len();
        let others = marked.saturating_sub(lines.len());
        let unmarked = self.header.slot_types().count() - marked;
        let none = if lines.is_empty() { "none of these keys; " } else { "" };
        lines
            .push(format!("({none}{} for other keys, {unmarked} unmarked)", count(others, "slot")));
        lines.join(&format!("\n{:14}", ""))
    }

    fn text(&self, source: &InputSource, known: &[NamedKey]) -> String {
        let Self { header, .. } = self;
        let exactly = |len: u64| match len {
            ..1024 => count(len as usize, "byte"),
            _ => format!("{len} bytes ({})", Size(len)),
        };
        let form = if self.layer == Layer::Armor { "armored" } else { "binary" };
        let signed = if header.layout.is_signed { ", signed" } else { "" };
        let cost = header.argon2_params().map(|params| params.cost).map(|cost| {
            format!("{}, {} passes, {} lanes", cost.memory(), cost.passes(), cost.lanes())
        });
        let rows = [
            ("format", Some(format!("version {}, {form}{signed}", header.version()))),
            ("cipher", Some(header.layout.cipher.to_string())),
            ("chunk size", Some(Size(header.layout.chunk_len() as u64).to_string())),
            ("slots", Some(SlotSummary::of(header.slot_types()).to_string())),
            ("marked for", (!known.is_empty()).then(|| self.describe_marks(known))),
            ("parity", self.parity().map(|percent| format!("{percent}%"))),
            ("Argon2id", cost),
            ("ciphertext", Some(exactly(header.bytes().len() as u64 + self.frames_len))),
            ("plaintext", self.plaintext_len().map(exactly)),
        ];
        let line = |(label, value): (_, Option<String>)| Some(format!("  {label:<12}{}\n", value?));
        format!("{}\n{}", source.name(), rows.into_iter().filter_map(line).collect::<String>())
    }

    fn json(&self, source: &InputSource, known: &[NamedKey]) -> String {
        let slot = |known: Option<&SlotType>| match self.header.argon2_params() {
            Some(params) if known == Some(&PASSPHRASE) => json!({
                "type": "passphrase",
                "kdf_memory": params.cost.memory().0,
                "kdf_passes": params.cost.passes(),
                "kdf_lanes": params.cost.lanes(),
            }),
            _ => json!({"type": known.map_or("unknown", |slot| slot.name)}),
        };
        let mut object = json!({
            "version": self.header.version(),
            "cipher": self.header.layout.cipher.name(),
            "chunk_size": self.header.layout.chunk_len(),
            "signed": self.header.layout.is_signed,
            "armored": self.layer == Layer::Armor,
            "parity": self.parity(),
            "plaintext_size": self.plaintext_len(),
            "slots": self.header.slot_types().map(slot).collect::<Vec<_>>(),
            "authenticated": false,
        });
        add_path_to_json(&mut object, "file", source.argument().as_os_str().as_encoded_bytes());
        if !known.is_empty() {
            object["marked_for"] = self.marked_for(known).iter().map(|key| &*key.text).collect();
        }
        json_line(&object)
    }
}
