//! Secret keys as people type them from paper: in groups, over several lines, with look-alike letters.

use std::iter::Peekable;

use zeroize::Zeroizing;

use crate::failure::{SecretError, TypingError};
use crate::keys::SecretKey;

const PREFIXES: [&str; 3] = ["AEGIS-SECRET-KEY-1", "AGE-SECRET-KEY-PQ-1", "AGE-SECRET-KEY-1"];
/// Every secret key has this many characters after its prefix.
const DATA_LEN: usize = 58;
const ALPHABET: &str = "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L";

/// Rewrites each hand-typed key in a key file in the form that `keygen` writes. Line numbers are
/// preserved.
pub(crate) fn retype(text: &str) -> Result<Zeroizing<String>, SecretError> {
    // The string is allocated at its full size, because growing it would leave a copy of a key in
    // memory.
    let mut normalized = Zeroizing::new(String::with_capacity(text.len() + 1));
    let mut lines = numbered_lines(text);
    while let Some((number, line)) = lines.next() {
        let Some(key) = TypedKey::starting_at(number, line, &mut lines) else {
            normalized.extend([line, "\n"]);
            continue;
        };
        let last = key.last_line;
        normalized
            .push_str(&key.checked().map_err(|mistake| SecretError::Mistyped(number, mistake))?);
        normalized.extend((number..=last).map(|_| '\n'));
    }
    Ok(normalized)
}

/// The valid keys in `text`, including those that were typed by hand.
pub(crate) fn keys_in(text: &str) -> Vec<SecretKey> {
    let mut lines = numbered_lines(text);
    let mut keys = Vec::new();
    while let Some((number, line)) = lines.next() {
        if let Some(key) = TypedKey::starting_at(number, line, &mut lines) {
            keys.extend(SecretKey::parse(&key.text()));
        }
    }
    keys
}

fn numbered_lines(text: &str) -> Peekable<impl Iterator<Item = (usize, &str)>> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r'))).peekable()
}

fn split_prefix(line: &str) -> Option<(&'static str, &str)> {
    let line = line
        .trim_start_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
    PREFIXES.into_iter().find_map(|prefix| {
        let (start, data) = line.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some((prefix, data))
    })
}

struct TypedKey {
    prefix: &'static str,
    data: Zeroizing<Vec<u8>>,
    /// The number of the line that each character is on, even if there are too many for `data`.
    lines: Vec<usize>,
    last_line: usize,
}

impl TypedKey {
    /// Reads the key that starts on `line`, if one does, and takes the further lines that it needs.
    fn starting_at<'a>(
        number: usize,
        line: &str,
        rest: &mut Peekable<impl Iterator<Item = (usize, &'a str)>>,
    ) -> Option<Self> {
        let (prefix, data) = split_prefix(line)?;
        let mut key = Self {
            prefix,
            data: Zeroizing::new(Vec::with_capacity(DATA_LEN)),
            lines: Vec::new(),
            last_line: number,
        };
        key.add(number, data);
        while key.lines.len() < DATA_LEN
            && let Some((number, line)) = rest.next_if(|(_, line)| split_prefix(line).is_none())
        {
            key.add(number, line);
            key.last_line = number;
        }
        Some(key)
    }

    fn add(&mut self, number: usize, line: &str) {
        for character in line.chars().take_while(|character| *character != '#') {
            let meant = match character.to_ascii_uppercase() {
                // Word processors turn hyphens into other kinds of dash.
                '-' | '\u{2010}'..='\u{2015}' => continue,
                space if space.is_whitespace() => continue,
                'O' => b'0',
                'I' => b'L',
                other if other.is_ascii() => other as u8,
                _ => b'?',
            };
            if self.data.len() < DATA_LEN {
                self.data.push(meant);
            }
            self.lines.push(number);
        }
    }

    fn text(&self) -> Zeroizing<String> {
        let mut text = Zeroizing::new(String::with_capacity(self.prefix.len() + DATA_LEN));
        text.push_str(self.prefix);
        text.extend(self.data.iter().copied().map(char::from));
        text
    }

    /// Returns the key's text if its checksum is right, and otherwise locates the mistake. The
    /// checksum detects up to four wrong characters, so a single mistake is always located, and two
    /// mistakes are never reported as one.
    fn checked(mut self) -> Result<Zeroizing<String>, TypingError> {
        if self.lines.len() != DATA_LEN {
            return Err(TypingError::Length { found: self.lines.len(), wanted: DATA_LEN });
        } else if SecretKey::parse(&self.text()).is_ok() {
            return Ok(self.text());
        }
        for index in 0..DATA_LEN {
            let typed = self.data[index];
            for guess in ALPHABET.bytes() {
                self.data[index] = guess;
                if SecretKey::parse(&self.text()).is_ok() {
                    return Err(TypingError::Character {
                        place: index + 1,
                        line: self.lines[index],
                    });
                }
            }
            self.data[index] = typed;
        }
        Err(TypingError::Several)
    }
}
