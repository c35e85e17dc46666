//! One line of a gitignore file, and its translation for the `ignore` crate.
//!
//! The translation is needed because the crate, unlike git, reads braces as alternatives and has
//! its own rules inside brackets.

use std::iter::Peekable;
use std::path::{Component, Path};
use std::str::Chars;

use unicode_normalization::UnicodeNormalization;

/// The directory that a pattern is relative to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Anchor {
    /// The pattern has no slash before its end, and matches at any depth.
    None,
    /// The pattern starts with a name or with `./`.
    Relative,
    /// The pattern starts with a slash, which may stand for the source or for the root directory.
    Slash,
    /// The pattern started with `~` or `$HOME`, and now starts at the root directory.
    FileSystemRoot,
}

#[derive(Clone)]
pub(super) struct Pattern {
    pub is_negated: bool,
    pub anchor: Anchor,
    /// The glob in git's syntax, with its accents composed, and with no `!`, `/` or `./` at its start.
    pub glob: String,
}

/// A pattern that may not mean what its writer thinks.
#[derive(Clone, Copy)]
pub(crate) enum PatternWarning {
    /// Shells read `{a,b}` as alternatives, and git does not.
    Braces,
    /// A `[` is never closed. Git would match nothing with such a pattern, but we take the bracket
    /// as a plain character.
    UnclosedBracket,
}

impl Pattern {
    /// Returns `None` for a comment or a blank line.
    pub(super) fn parse(line: &str) -> Option<Self> {
        if line.starts_with('#') {
            return None;
        }
        let mut line: String = line.nfc().collect();
        if cfg!(windows) && [r":\", r".\", r"~\"].iter().any(|mark| line.contains(mark)) {
            line = line.replace('\\', "/");
        }
        while line.ends_with(' ') && !line.ends_with("\\ ") {
            line.pop();
        }
        // No name is ".", so these steps of a path could never match.
        while line.contains("/./") {
            line = line.replace("/./", "/");
        }
        if line.len() > 2 && line.ends_with("/.") {
            line.pop();
        }
        let is_negated = line.starts_with('!');
        let text = &line[usize::from(is_negated)..];
        let (anchor, glob) = if let Some(rest) = text.strip_prefix('/') {
            (Anchor::Slash, rest)
        } else if text.trim_end_matches('/').contains('/') {
            (Anchor::Relative, text.trim_start_matches("./"))
        } else {
            (Anchor::None, text)
        };
        (!glob.is_empty()).then(|| Self { is_negated, anchor, glob: glob.into() })
    }

    /// The rest of the pattern after a leading `~/` or `$HOME/`, if it has one.
    pub(super) fn below_home(&self) -> Option<&str> {
        let mut starts = ["~/", "$HOME/", "${HOME}/"].into_iter();
        starts
            .find_map(|start| self.glob.strip_prefix(start))
            .filter(|_| self.anchor == Anchor::Relative)
    }

    /// This pattern with `glob` in place of its own, starting from the absolute path `directory`.
    pub(super) fn placed_in(&self, directory: &Path, glob: &str) -> Self {
        let start: String = names_of(directory).iter().map(|name| escaped(name) + "/").collect();
        Self { anchor: Anchor::FileSystemRoot, glob: start + glob, ..*self }
    }

    /// The line that means the same to the `ignore` crate.
    pub(super) fn translate(&self) -> (String, Option<PatternWarning>) {
        let mut line = String::from(if self.is_negated { "!" } else { "" });
        line += if self.anchor == Anchor::None { "**/" } else { "/" };
        let mut warning = None;
        let mut is_in_braces = false;
        let mut rest = self.glob.chars().peekable();
        while let Some(character) = rest.next() {
            match character {
                '\\' => line.extend(['\\'].into_iter().chain(rest.next())),
                '{' | '}' => {
                    is_in_braces = character == '{';
                    line.extend(['\\', character]);
                }
                ',' if is_in_braces => {
                    warning = Some(PatternWarning::Braces);
                    line.push(character);
                }
                '[' => {
                    let mut after_class = rest.clone();
                    if let Some(class) = translate_class(&mut after_class) {
                        line += &class;
                        rest = after_class;
                    } else {
                        warning = Some(PatternWarning::UnclosedBracket);
                        line += "\\[";
                    }
                }
                _ => line.push(character),
            }
        }
        (line, warning)
    }
}

/// Makes a name match only itself.
fn escaped(name: &str) -> String {
    let mut glob = String::new();
    for character in name.nfc() {
        if "*?[\\".contains(character) {
            glob.push('\\');
        }
        glob.push(character);
    }
    glob
}

/// Reads a character class after its `[` as git does, and rewrites it as a plain list of
/// characters. Returns `None` if no `]` ends the class.
fn translate_class(rest: &mut Peekable<Chars<'_>>) -> Option<String> {
    let is_negated = rest.next_if(|first| matches!(first, '!' | '^')).is_some();
    let mut members: Vec<char> = Vec::new();
    let mut range_start: Option<char> = None;
    let mut is_first = true;
    loop {
        let character = rest.next()?;
        if character == ']' && !is_first {
            break;
        } else if let Some(start) = range_start.filter(|_| character == '-')
            && let Some(end) = rest.next_if(|next| *next != ']')
        {
            let end = if end == '\\' { rest.next()? } else { end };
            // Both matchers compare bytes, so a range of other characters has no useful meaning.
            members.extend(
                (start..=end.min('\x7f')).chain([end].into_iter().filter(|end| !end.is_ascii())),
            );
            range_start = None;
        } else if character == '['
            && let Some(named) = take_named_class(rest)
        {
            members.extend(('\0'..='\x7f').filter(named));
            range_start = None;
        } else {
            let member = if character == '\\' { rest.next()? } else { character };
            members.push(member);
            range_start = Some(member);
        }
        is_first = false;
    }

    // The crate has no escapes in a class, so `]` must come first and `-` last. A leading `!` or
    // `^` would negate the class, so it otherwise starts with a zero byte, which no name contains.
    // No class may match a slash.
    let mut class = String::from(if is_negated { "[!" } else { "[" });
    class += if members.contains(&']') { "]" } else { "\0" };
    class += if is_negated { "/" } else { "" };
    members.sort_unstable();
    class.extend(members.iter().filter(|member| !"]-/".contains(**member)));
    class += if members.contains(&'-') { "-]" } else { "]" };
    Some(class)
}

/// Takes `:digit:]` or the like, if that comes next.
fn take_named_class(rest: &mut Peekable<Chars<'_>>) -> Option<fn(&char) -> bool> {
    let text: String = rest.clone().take(":xdigit:]".len()).collect();
    let (name, _) = text.strip_prefix(':')?.split_once(":]")?;
    let is_member: fn(&char) -> bool = match name {
        "alnum" => char::is_ascii_alphanumeric,
        "alpha" => char::is_ascii_alphabetic,
        "blank" => |character| matches!(character, ' ' | '\t'),
        "cntrl" => char::is_ascii_control,
        "digit" => char::is_ascii_digit,
        "graph" => char::is_ascii_graphic,
        "lower" => char::is_ascii_lowercase,
        "print" => |character| character.is_ascii_graphic() || *character == ' ',
        "punct" => char::is_ascii_punctuation,
        "space" => char::is_ascii_whitespace,
        "upper" => char::is_ascii_uppercase,
        "xdigit" => char::is_ascii_hexdigit,
        _ => return None,
    };
    rest.nth(name.len() + 2);
    Some(is_member)
}

/// The names in a path, with their accents composed.
pub(super) fn names_of(path: &Path) -> Vec<String> {
    let named = path
        .components()
        .filter(|component| !matches!(component, Component::RootDir | Component::CurDir));
    named.map(|name| name.as_os_str().to_string_lossy().nfc().collect()).collect()
}
