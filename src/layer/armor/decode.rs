//! Reading armor as people save it.

use std::io::{IoSliceMut, Read};

use base64ct::{Base64, Encoding as _};
use encoding_rs::UTF_8;

use super::{BEGIN, END};
use crate::error::{Error, Result};
use crate::format::Strictness;
use crate::layer::Decoder;
use crate::source::Source;

const READ_LEN: usize = 64 << 10;
/// More white space in a row than this is taken to be endless.
const MAX_SPACE: usize = 16 << 20;

pub(crate) struct ArmorDecoder {
    text_decoder: encoding_rs::Decoder,
    parser: Parser,
    /// How much of the parser's output has been handed on.
    taken: usize,
    /// This is set at the end of the input, and waits until all that came before is handed on.
    ended: Option<Result<()>>,
}

impl ArmorDecoder {
    /// `start` is what has been read already. Armor with other text before it is recognised too,
    /// so that it is refused with a line number.
    pub(crate) fn recognise(start: &[u8], strictness: Strictness) -> Option<Self> {
        let (text, ..) = UTF_8.decode(start);
        let text = text.as_bytes().trim_ascii_start();
        let may_yet_begin = !start.is_empty() && BEGIN.starts_with(text);
        (may_yet_begin || text.windows(BEGIN.len()).any(|window| window == BEGIN)).then(|| {
            let parser =
                Parser { salvages: strictness == Strictness::Salvage, ..Parser::default() };
            let mut decoder =
                Self { text_decoder: UTF_8.new_decoder(), parser, taken: 0, ended: None };
            decoder.parse(start);
            decoder
        })
    }

    /// No bytes at all stand for the end of the input.
    fn parse(&mut self, bytes: &[u8]) {
        let room = self.text_decoder.max_utf8_buffer_length(bytes.len()).expect("reads are short");
        let mut text = String::with_capacity(room);
        let _ = self.text_decoder.decode_to_string(bytes, &mut text, bytes.is_empty());
        let parsed = self.parser.parse(text.as_bytes());
        self.parser.decode_whole_groups();
        self.ended = parsed.err().map(Err).or(bytes.is_empty().then(|| self.parser.finish()));
    }
}

impl Decoder for ArmorDecoder {
    /// Unless it salvages, it returns 0 only after the END line and the end of the input.
    fn read(&mut self, stored: &mut dyn Source, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        while self.taken == self.parser.output.len() {
            match self.ended.clone() {
                // The frames' tags will tell whether all of them came before the damage.
                Some(Err(damage)) if self.parser.salvages && self.parser.has_begun() => {
                    self.parser.passed_over.get_or_insert(damage);
                    return Ok(0);
                }
                Some(ended) => return ended.map(|()| 0),
                None => {}
            }
            self.parser.output.clear();
            self.taken = 0;
            let mut more = vec![0; READ_LEN];
            let len = stored.read(&mut [IoSliceMut::new(&mut more)])?;
            self.parse(&more[..len]);
        }
        let len =
            (&self.parser.output[self.taken..]).read_vectored(buffers).map_err(Error::read)?;
        self.taken += len;
        Ok(len)
    }

    fn passed_over(&self) -> Option<Error> {
        self.parser.passed_over.clone()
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
    passed_over: Option<Error>,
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

    fn parse(&mut self, mut text: &[u8]) -> Result<()> {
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

    fn step(&mut self, byte: u8) -> Result<()> {
        if byte.is_ascii_whitespace() && !matches!(self.part, Part::Begin(_) | Part::End(_)) {
            self.space_len += 1;
            if byte == b'\n' {
                self.lines_before += 1;
                self.line = Line::Blank;
            } else if self.line == Line::InBase64 {
                self.line = Line::Complete;
            }
            return if self.space_len > MAX_SPACE {
                Err(Error::ArmorEndlessSpace(self.line_number()))
            } else {
                Ok(())
            };
        }
        self.space_len = 0;
        match (self.part, self.line) {
            (Part::BeforeBegin, _) => self.marker(byte, 0, BEGIN),
            (Part::Begin(seen), _) => self.marker(byte, seen, BEGIN),
            (Part::Body, Line::Blank) if byte == b'-' => {
                if !self.base64.len().is_multiple_of(4) {
                    return Err(Error::ArmorNotBase64(self.line_number()));
                }
                self.marker(byte, 0, END)
            }
            (Part::Body, Line::Complete) => Err(Error::ArmorNotBase64(self.line_number())),
            // Any digit in its place keeps the later frames where they belong.
            (Part::Body, _) if self.salvages && !is_digit(byte) && byte != b'=' => {
                self.passed_over.get_or_insert(Error::ArmorNotBase64(self.line_number()));
                let continues_a_character = matches!(byte, 0x80..0xc0);
                if continues_a_character { Ok(()) } else { self.base64(b'A') }
            }
            (Part::Body, _) => self.base64(byte),
            (Part::End(seen), _) => self.marker(byte, seen, END),
            (Part::AfterEnd, _) => Err(Error::ArmorTrailingText(self.line_number())),
        }
    }

    fn marker(&mut self, byte: u8, seen: usize, marker: &[u8]) -> Result<()> {
        let (damage, within, after) = match marker {
            BEGIN => (Error::ArmorNoBegin(self.line_number()), Part::Begin(seen + 1), Part::Body),
            _ => (Error::ArmorBadEnd(self.line_number()), Part::End(seen + 1), Part::AfterEnd),
        };
        if marker[seen] != byte {
            return Err(damage);
        }
        self.part = if seen + 1 < marker.len() { within } else { after };
        self.line = Line::Complete;
        Ok(())
    }

    fn base64(&mut self, byte: u8) -> Result<()> {
        let in_group = self.base64.len() % 4;
        let allowed = if byte == b'=' {
            in_group >= 2
        } else {
            is_digit(byte) && !self.base64.ends_with(b"=")
        };
        if self.padded || !allowed {
            return Err(Error::ArmorNotBase64(self.line_number()));
        }
        self.line = Line::InBase64;
        if byte == b'=' && in_group == 3 {
            // The last group is checked here, while its line is known.
            self.decode_whole_groups();
            self.base64.push(byte);
            let group = std::mem::take(&mut self.base64);
            let not_canonical = Error::ArmorNotBase64(self.line_number());
            self.output.extend(Base64::decode(group, &mut [0; 3]).or(Err(not_canonical))?);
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

    fn finish(&self) -> Result<()> {
        match self.part {
            Part::AfterEnd => Ok(()),
            Part::BeforeBegin => Err(Error::ArmorNoBegin(self.line_number())),
            _ => Err(Error::ArmorCut(self.line_number())),
        }
    }

    fn line_number(&self) -> u64 {
        self.lines_before + 1
    }
}
