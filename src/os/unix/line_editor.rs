//! Editing typed lines as a terminal would. The terminal's own editor cuts a line at 4,095 bytes
//! on Linux and 1,023 on macOS, and may erase only the last byte of a character.

use rustix::termios::{SpecialCodeIndex, Termios};

use crate::os::typed_text::TypedText;

const BACKSPACE: u8 = 0x08;
const DELETE: u8 = 0x7f;

/// The effect of one key press.
#[derive(PartialEq, Eq)]
pub(super) enum Effect {
    Edited,
    EndedLine,
    EndedInput,
}

/// The user's editing keys, as `stty` sets them.
struct EditingKeys {
    erase: u8,
    erase_word: u8,
    erase_line: u8,
    end_of_input: u8,
    take_next_literally: u8,
}

pub(super) struct LineEditor {
    keys: EditingKeys,
    pub text: TypedText,
    /// The text before this offset can no longer be erased.
    line_start: usize,
    is_next_literal: bool,
    /// The output that has not been echoed to the screen yet.
    pub echo: TypedText,
}

impl LineEditor {
    pub(super) fn new(settings: &Termios) -> Self {
        let codes = &settings.special_codes;
        let keys = EditingKeys {
            erase: codes[SpecialCodeIndex::VERASE],
            erase_word: codes[SpecialCodeIndex::VWERASE],
            erase_line: codes[SpecialCodeIndex::VKILL],
            end_of_input: codes[SpecialCodeIndex::VEOF],
            take_next_literally: codes[SpecialCodeIndex::VLNEXT],
        };
        let text = TypedText::default();
        Self { keys, text, line_start: 0, is_next_literal: false, echo: TypedText::default() }
    }

    /// Adds text that the terminal has edited and shown already.
    pub(super) fn add_edited_text(&mut self, bytes: &[u8]) {
        self.text.extend(bytes);
        self.line_start = self.text.0.len();
    }

    pub(super) fn press(&mut self, key: u8) -> Effect {
        // A disabled editing key has the value `_POSIX_VDISABLE`, so that byte is always ordinary
        // data.
        let is_data = std::mem::take(&mut self.is_next_literal) || key == libc::_POSIX_VDISABLE;
        if is_data {
            self.add(key);
        } else if key == b'\n' {
            self.add(key);
            self.line_start = self.text.0.len();
            return Effect::EndedLine;
        } else if [self.keys.erase, BACKSPACE, DELETE].contains(&key) {
            self.erase_character();
        } else if key == self.keys.erase_word {
            self.erase_while(|last| last.is_ascii_whitespace());
            self.erase_while(|last| !last.is_ascii_whitespace());
        } else if key == self.keys.erase_line {
            self.erase_while(|_| true);
        } else if key == self.keys.take_next_literally {
            self.is_next_literal = true;
        } else if key != self.keys.end_of_input {
            self.add(key);
        } else if self.line().is_empty() {
            return Effect::EndedInput;
        } else {
            // As in a terminal, only a second press ends the input in the middle of a line.
            self.line_start = self.text.0.len();
        }
        Effect::Edited
    }

    fn line(&self) -> &[u8] {
        &self.text.0[self.line_start..]
    }

    fn add(&mut self, byte: u8) {
        self.text.extend(&[byte]);
        if needs_caret_notation(byte) {
            self.echo.extend(&[b'^', byte ^ 0x40]);
        } else {
            self.echo.extend(&[byte]);
        }
    }

    fn erase_while(&mut self, is_erased: fn(u8) -> bool) {
        while self.line().last().is_some_and(|last| is_erased(*last)) {
            self.erase_character();
        }
    }

    fn erase_character(&mut self) {
        let line = self.line();
        let Some(&last) = line.last() else { return };
        // A byte that is not part of a UTF-8 character is erased by itself.
        let is_character = |len: &usize| str::from_utf8(&line[line.len() - len..]).is_ok();
        let len = (1..=line.len().min(4)).find(is_character).unwrap_or(1);
        let new_len = self.text.0.len() - len;
        self.text.0.truncate(new_len);
        let columns = if needs_caret_notation(last) { 2 } else { 1 };
        for _ in 0..columns {
            self.echo.extend(b"\x08 \x08");
        }
    }
}

/// Control characters are shown as `^C`, so that pasted text cannot steer the terminal.
fn needs_caret_notation(byte: u8) -> bool {
    byte.is_ascii_control() && byte != b'\n' && byte != b'\t'
}
