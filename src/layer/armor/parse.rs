//! Finding armor in text as people save, mail and paste it.

use super::{BASE64, BEGIN, END, LINE_LEN};
use crate::error::{ArmorError, Error, ForeignFormat, Result};
use crate::layer::SurroundingText;

/// More white space in a row than this is taken to be endless.
const MAX_SPACE: usize = 16 << 20;
/// The most other text that may stand before the armor, and again after it.
const MAX_OTHER_TEXT: usize = 64 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Part {
    #[default]
    Before,
    Body,
    After,
}

#[derive(Default)]
pub(super) struct Parser {
    /// Whether an invalid character is tolerated. Only the frame that contains the character is
    /// then lost.
    pub is_lenient: bool,
    pub tolerated_damage: Option<Error>,
    pub output: Vec<u8>,
    pub surroundings: SurroundingText,
    part: Part,
    line_ends: u64,
    previous: char,
    space_len: usize,
    /// The latest characters that are not white space, as far as they may be part of a marker.
    /// White space is left out because pasting changes it, even inside a marker.
    recent: Vec<u8>,
    marker_line: u64,
    /// The digits and padding that have not been decoded yet.
    base64: Vec<u8>,
    /// The line of the latest digit, or 0 before the first.
    last_digit_line: u64,
}

fn is_digit(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/')
}

fn without_spaces(marker: &[u8]) -> impl DoubleEndedIterator<Item = &u8> {
    marker.iter().filter(|byte| **byte != b' ')
}

impl Parser {
    pub(super) fn has_begun(&self) -> bool {
        self.part != Part::Before
    }

    pub(super) fn parse(&mut self, text: &str) -> Result<()> {
        let mut rest = text.chars();
        let mut result = Ok(());
        while let Some(character) = rest.next().filter(|_| result.is_ok()) {
            result = self.step(character);
            self.previous = character;
            if self.part == Part::Body
                && character.is_ascii()
                && is_digit(character as u8)
                && result.is_ok()
                && self.recent.is_empty()
            {
                let len = self.take_digits(rest.as_str().as_bytes());
                rest = rest.as_str()[len..].chars();
            }
        }
        // The last group is not decoded yet, because only the text after it shows whether it may
        // contain padding.
        self.decode(self.base64.len().saturating_sub(1) / 4 * 4);
        result
    }

    /// The fast path after a digit: consumes the rest of the line and the full lines that follow,
    /// and returns the number of bytes consumed. The last byte consumed is a digit, so the parser's
    /// state is the same as `step` would leave it.
    fn take_digits(&mut self, bytes: &[u8]) -> usize {
        let len = bytes.iter().take_while(|byte| is_digit(**byte)).count();
        self.base64.extend_from_slice(&bytes[..len]);
        let mut rest = &bytes[len..];
        while let [b'\n', next @ ..] | [b'\r', b'\n', next @ ..] = rest
            && let Some((line, after)) = next.split_first_chunk::<LINE_LEN>()
            // `fold` does not stop early, so it is vectorised.
            && line.iter().fold(true, |all, byte| all & is_digit(*byte))
        {
            self.base64.extend_from_slice(line);
            rest = after;
            self.line_ends += 1;
        }
        self.last_digit_line = self.line();
        bytes.len() - rest.len()
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        match self.part {
            Part::Before
                if self.recent.len() > 5
                    && without_spaces(BEGIN).zip(&self.recent).all(|(a, b)| a == b) =>
            {
                Err(Error::Armor(ArmorError::Cut(self.line())))
            }
            Part::Before => Err(Error::Foreign(ForeignFormat::Unknown)),
            // The last group may still complete a frame, and the cut is reported in any case.
            Part::Body => {
                let _ = self.end_body();
                Err(Error::Armor(ArmorError::Cut(self.line())))
            }
            Part::After => Ok(()),
        }
    }

    fn line(&self) -> u64 {
        self.line_ends + 1
    }

    fn step(&mut self, character: char) -> Result<()> {
        let is_space = character.is_whitespace();
        self.space_len = if is_space { self.space_len + 1 } else { 0 };
        self.line_ends +=
            u64::from(character == '\r' || character == '\n' && self.previous != '\r');
        match self.part {
            _ if self.space_len > MAX_SPACE => {
                Err(Error::Armor(ArmorError::EndlessSpace(self.line())))
            }
            Part::Body if is_space => Ok(()),
            Part::Body => self.step_in_body(character),
            Part::Before | Part::After => self.step_outside(character, is_space),
        }
    }

    fn step_outside(&mut self, character: char, is_space: bool) -> Result<()> {
        let is_before = self.part == Part::Before;
        let line = self.line();
        let text =
            if is_before { &mut self.surroundings.before } else { &mut self.surroundings.after };
        // There is room for the marker too, which is taken out again once it is complete.
        let is_full = text.len() >= MAX_OTHER_TEXT + if is_before { 2 * BEGIN.len() } else { 2 };
        match (is_before, is_full && !is_space) {
            (true, _) if character == '\0' => return Err(Error::Foreign(ForeignFormat::Unknown)),
            (true, true) => return Err(Error::Foreign(ForeignFormat::LongText)),
            (false, true) => return Err(ArmorError::TrailingText(line).into()),
            // Blank lines at the very start do not count as text, however many there are.
            _ if is_full || is_space && is_before && text.is_empty() => return Ok(()),
            _ => text.push(character),
        }
        if is_space {
            return Ok(());
        }
        let marker_len = without_spaces(BEGIN).count();
        self.recent.push(character.try_into().unwrap_or(0));
        self.recent.drain(..self.recent.len().saturating_sub(marker_len));
        if !without_spaces(BEGIN).eq(&self.recent) {
            return Ok(());
        } else if !is_before {
            return Err(ArmorError::SecondBlock(line).into());
        }
        let mut visible = text.char_indices().rev().filter(|(_, it)| !it.is_whitespace());
        text.truncate(visible.nth(marker_len - 1).map_or(0, |(start, _)| start));
        self.recent.clear();
        self.part = Part::Body;
        Ok(())
    }

    fn step_in_body(&mut self, character: char) -> Result<()> {
        let byte: u8 = character.try_into().unwrap_or(0);
        if without_spaces(END).nth(self.recent.len()) == Some(&byte) {
            self.recent.push(byte);
            self.marker_line = self.line();
            return if without_spaces(END).eq(&self.recent) { self.end_body() } else { Ok(()) };
        }
        // Any partial match of the END marker has failed. A single dash is treated as a damaged
        // digit.
        match std::mem::take(&mut self.recent).len() {
            0 => {}
            1 => self.damaged_digit('-', self.marker_line)?,
            _ => return Err(ArmorError::BadEnd(self.line()).into()),
        }
        let is_padded = self.base64.ends_with(b"=");
        match byte {
            b'>' if self.last_digit_line == 0 => return Err(ArmorError::Quoted(self.line()).into()),
            b'=' if self.base64.len() % 4 >= 2 => self.base64.push(byte),
            _ if is_digit(byte) && !is_padded => self.base64.push(byte),
            _ => self.damaged_digit(character, self.line())?,
        }
        self.last_digit_line = self.line();
        Ok(())
    }

    /// Handles an invalid character. A lenient parser substitutes a digit, which keeps the later
    /// frames at their offsets.
    fn damaged_digit(&mut self, character: char, line: u64) -> Result<()> {
        let damage = Error::Armor(ArmorError::NotBase64(line, character));
        if !self.is_lenient {
            return Err(damage);
        }
        self.tolerated_damage.get_or_insert(damage);
        for digit in self.base64.iter_mut().rev().take(2) {
            if *digit == b'=' {
                *digit = b'A';
            }
        }
        self.base64.push(character.try_into().ok().filter(|byte| is_digit(*byte)).unwrap_or(b'A'));
        Ok(())
    }

    fn end_body(&mut self) -> Result<()> {
        self.decode(self.base64.len().saturating_sub(1) / 4 * 4);
        let last_digit = self
            .base64
            .iter()
            .rfind(|digit| **digit != b'=')
            .map_or('-', |digit| char::from(*digit));
        let not_canonical = Error::Armor(ArmorError::NotBase64(self.last_digit_line, last_digit));
        self.output.extend(BASE64.decode_to_vec(&self.base64).or(Err(not_canonical))?);
        self.part = Part::After;
        self.recent = Vec::new();
        self.base64 = Vec::new();
        Ok(())
    }

    fn decode(&mut self, len: usize) {
        BASE64.decode_append(&self.base64[..len], &mut self.output).expect("they are all digits");
        self.base64.drain(..len);
    }
}
