//! Reading armor as people save it.

use std::io::{self, Read};

use base64ct::{Base64, Encoding as _};

use super::{BEGIN, END};
use crate::fault::{ArmorFlaw, Damage};
use crate::format::Strictness;
use crate::keys::Encoding;

const READ_LEN: usize = 64 << 10;
/// More white space in a row than this is taken to be endless.
const MAX_SPACE: usize = 16 << 20;

/// Takes the whole characters out of `raw`, one byte each. Armor is ASCII, so wider ones only
/// need to stay invalid.
pub(crate) fn narrow(encoding: Encoding, raw: &mut Vec<u8>) -> Vec<u8> {
    if encoding == Encoding::Utf8 {
        return std::mem::take(raw);
    }
    let (pairs, odd) = raw.as_chunks();
    let text = pairs.iter().map(|pair| encoding.utf16_unit(*pair).min(0xff) as u8).collect();
    *raw = odd.to_vec();
    text
}

pub(crate) struct ArmorReader {
    encoding: Encoding,
    /// Read, but not yet parsed.
    raw: Vec<u8>,
    parser: Parser,
    /// How much of the parser's output has been handed on.
    taken: usize,
    /// Set at the end of the input. It waits until all that came before is handed on.
    ended: Option<Result<(), Damage>>,
}

impl ArmorReader {
    /// `start` is what has been read already.
    pub(crate) fn new(start: &[u8], strictness: Strictness) -> Self {
        let (encoding, raw) = Encoding::detect(start);
        let parser = Parser { salvages: strictness == Strictness::Salvage, ..Parser::default() };
        let mut reader = Self { encoding, raw: raw.to_vec(), parser, taken: 0, ended: None };
        reader.parse();
        reader
    }

    /// The first damage that salvage went past.
    pub(crate) fn passed_over(&self) -> Option<Damage> {
        self.parser.passed_over.clone()
    }

    /// Unless it salvages, it returns 0 only after the END line and the end of the input.
    pub(crate) fn read(&mut self, buffer: &mut [u8], reader: &mut dyn Read) -> io::Result<usize> {
        while self.taken == self.parser.output.len() {
            if let Some(ended) = self.ended.clone() {
                return match ended {
                    // The frames' tags will tell whether all of them came before it.
                    Err(damage) if self.parser.salvages && self.parser.has_begun() => {
                        self.parser.passed_over.get_or_insert(damage);
                        Ok(0)
                    }
                    Err(damage) => Err(io::Error::new(io::ErrorKind::InvalidData, damage)),
                    Ok(()) => Ok(0),
                };
            }
            self.parser.output.clear();
            self.taken = 0;
            let mut more = vec![0; READ_LEN];
            match reader.read(&mut more)? {
                0 => self.ended = Some(self.parser.finish(self.raw.is_empty())),
                len => {
                    self.raw.extend_from_slice(&more[..len]);
                    self.parse();
                }
            }
        }
        (&self.parser.output[self.taken..]).read(buffer).inspect(|len| self.taken += len)
    }

    fn parse(&mut self) {
        let parsed = self.parser.parse(&narrow(self.encoding, &mut self.raw));
        self.parser.decode_whole_groups();
        self.ended = parsed.err().map(|flaw| Err(self.parser.damage(flaw)));
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Part {
    #[default]
    BeforeBegin,
    /// With how much of the marker has been seen.
    Begin(usize),
    Body,
    End(usize),
    AfterEnd,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Line {
    #[default]
    Blank,
    InBase64,
    /// Only white space may follow.
    Complete,
}

#[derive(Default)]
struct Parser {
    salvages: bool,
    passed_over: Option<Damage>,
    part: Part,
    line: Line,
    lines_before: u64,
    space_len: usize,
    /// Characters not yet decoded.
    base64: Vec<u8>,
    padded: bool,
    output: Vec<u8>,
}

fn is_digit(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/')
}

impl Parser {
    fn has_begun(&self) -> bool {
        !matches!(self.part, Part::BeforeBegin | Part::Begin(_))
    }

    fn parse(&mut self, mut text: &[u8]) -> Result<(), ArmorFlaw> {
        while let Some((&byte, rest)) = text.split_first() {
            self.step(byte)?;
            text = rest;
            if self.line == Line::InBase64 && !self.padded && !self.base64.ends_with(b"=") {
                // The rest of the line at once. `fold` does not stop early, so it is vectorised.
                let whole = text
                    .first_chunk::<63>()
                    .is_some_and(|line| line.iter().fold(true, |all, byte| all & is_digit(*byte)));
                let len = if whole {
                    63
                } else {
                    text.iter().take_while(|byte| is_digit(**byte)).count()
                };
                self.base64.extend_from_slice(&text[..len]);
                text = &text[len..];
            }
        }
        Ok(())
    }

    fn step(&mut self, byte: u8) -> Result<(), ArmorFlaw> {
        if byte.is_ascii_whitespace() && !matches!(self.part, Part::Begin(_) | Part::End(_)) {
            self.space_len += 1;
            if byte == b'\n' {
                self.lines_before += 1;
                self.line = Line::Blank;
            } else if self.line == Line::InBase64 {
                self.line = Line::Complete;
            }
            return if self.space_len > MAX_SPACE { Err(ArmorFlaw::EndlessSpace) } else { Ok(()) };
        }
        self.space_len = 0;
        match (self.part, self.line) {
            (Part::BeforeBegin, _) => self.marker(byte, 0, BEGIN),
            (Part::Begin(seen), _) => self.marker(byte, seen, BEGIN),
            (Part::Body, Line::Blank) if byte == b'-' => {
                if !self.base64.len().is_multiple_of(4) {
                    return Err(ArmorFlaw::NotBase64);
                }
                self.marker(byte, 0, END)
            }
            (Part::Body, Line::Complete) => Err(ArmorFlaw::NotBase64),
            // Any digit in its place keeps the later frames where they belong.
            (Part::Body, _) if self.salvages && !is_digit(byte) && byte != b'=' => {
                let damage = self.damage(ArmorFlaw::NotBase64);
                self.passed_over.get_or_insert(damage);
                self.base64(b'A')
            }
            (Part::Body, _) => self.base64(byte),
            (Part::End(seen), _) => self.marker(byte, seen, END),
            (Part::AfterEnd, _) => Err(ArmorFlaw::TrailingText),
        }
    }

    fn marker(&mut self, byte: u8, seen: usize, marker: &[u8]) -> Result<(), ArmorFlaw> {
        let (flaw, within, after) = match marker {
            BEGIN => (ArmorFlaw::NoBegin, Part::Begin(seen + 1), Part::Body),
            _ => (ArmorFlaw::BadEnd, Part::End(seen + 1), Part::AfterEnd),
        };
        if marker[seen] != byte {
            return Err(flaw);
        }
        self.part = if seen + 1 < marker.len() { within } else { after };
        self.line = Line::Complete;
        Ok(())
    }

    fn base64(&mut self, byte: u8) -> Result<(), ArmorFlaw> {
        let in_group = self.base64.len() % 4;
        let allowed = if byte == b'=' {
            in_group >= 2
        } else {
            is_digit(byte) && !self.base64.ends_with(b"=")
        };
        if self.padded || !allowed {
            return Err(ArmorFlaw::NotBase64);
        }
        self.line = Line::InBase64;
        if byte == b'=' && in_group == 3 {
            // The last group is checked here, while its line is known.
            self.decode_whole_groups();
            self.base64.push(byte);
            let group = std::mem::take(&mut self.base64);
            self.output
                .extend(Base64::decode(group, &mut [0; 3]).map_err(|_| ArmorFlaw::NotBase64)?);
            self.padded = true;
        } else {
            self.base64.push(byte);
        }
        Ok(())
    }

    fn decode_whole_groups(&mut self) {
        let (groups, start) = (self.base64.len() / 4, self.output.len());
        self.output.resize(start + 3 * groups, 0);
        Base64::decode(&self.base64[..4 * groups], &mut self.output[start..])
            .expect("they are all digits");
        self.base64.drain(..4 * groups);
    }

    fn finish(&self, on_whole_character: bool) -> Result<(), Damage> {
        Err(self.damage(match self.part {
            Part::AfterEnd if on_whole_character => return Ok(()),
            Part::AfterEnd => ArmorFlaw::TrailingText,
            Part::BeforeBegin => ArmorFlaw::NoBegin,
            _ => ArmorFlaw::Cut,
        }))
    }

    fn damage(&self, flaw: ArmorFlaw) -> Damage {
        Damage::Armor { line: self.lines_before + 1, flaw }
    }
}
