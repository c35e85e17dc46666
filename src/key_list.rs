//! Files of keys, and the mistakes that are made when keys are pasted into them.

use crate::error::{Error, KeyError, Result};
use crate::keys::{decode_keys, prefix_len, ssh};

type Parse<K> = fn(&str) -> Result<K>;

/// Reads one key from each line, or from each block of a private key, with `parse`.
pub(crate) fn parse_key_file<K>(bytes: &[u8], parse: Parse<K>) -> Result<Vec<K>> {
    let (keys, unsuited) = parse_key_list(bytes, parse)?;
    unsuited.into_iter().next().map_or(Ok(keys), Err)
}

/// Reads the keys of a list such as `authorized_keys`. Keys of an unsuitable type are skipped as
/// long as one usable key is left, and their errors are returned too.
pub(crate) fn parse_key_list<K>(bytes: &[u8], parse: Parse<K>) -> Result<(Vec<K>, Vec<Error>)> {
    let text = decode_keys(bytes).ok_or(KeyError::FileNotText)?;
    let mut keys = Vec::new();
    let mut unsuited = Vec::new();
    let mut when_empty = KeyError::FileEmpty;
    for (number, entry) in entries(&text) {
        let on_this_line = |error: Error| Error::Key(KeyError::FileLine(number, error.into()));
        // An SSH key's comment needs no `#`, and its options may hold one.
        let (key, comment) = match ssh::Line::split(entry) {
            Some(line) => (entry, line.comment),
            None => entry.split_once('#').unwrap_or((entry, "")),
        };
        let has_key = !key.trim().is_empty();
        if has_key {
            match parse_pasted(key, parse) {
                Err(error @ Error::Key(KeyError::UnsuitableType(..))) => {
                    unsuited.push(on_this_line(error))
                }
                parsed => keys.push(parsed.map_err(on_this_line)?),
            }
        }
        check_comment(comment, has_key, parse).map_err(on_this_line)?;
        if keys.is_empty() && comment.split_whitespace().skip(1).any(|word| is_key(word, parse)) {
            when_empty = KeyError::FileFlattened;
        }
    }
    if keys.is_empty() {
        return Err(unsuited.into_iter().next().unwrap_or(when_empty.into()));
    }
    Ok((keys, unsuited))
}

/// Each line with its number, except that a private key's block comes as one piece.
fn entries(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // A lone CR ends a line too, or a comment would swallow the keys after it.
    let mut lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')));
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    std::iter::from_fn(move || {
        let (number, line) = lines.next()?;
        // Files that were joined may have a byte order mark on any line.
        let line = line.trim_start_matches('\u{feff}');
        let Some(end_line) = ssh::end_line_for(line).filter(|end_line| !line.contains(end_line))
        else {
            return Some((number, line));
        };
        let last = lines.find(|(_, line)| line.contains(end_line));
        let end = last.map_or(text.len(), |(_, last)| offset(last) + last.len());
        Some((number, &text[offset(line)..end]))
    })
}

/// Reads one key. If `text` is not a key but contains some, the error says what is wrong with the
/// surrounding text.
pub(crate) fn parse_pasted<K>(text: &str, parse: Parse<K>) -> Result<K> {
    parse(text.trim()).map_err(|error| {
        // The last line of a PEM block may look like a key in Base64.
        if text.trim_start().starts_with("-----BEGIN ") {
            return error;
        }
        let words = text.split(|c: char| c.is_whitespace() || is_quote(c) || ",;".contains(c));
        // Base64 ends in `=`, so a word is tried whole before it is taken for an assignment.
        let holds_key = |word: &str| {
            parse(word).is_ok() || word.split_once('=').is_some_and(|(_, key)| parse(key).is_ok())
        };
        let keys = words.flat_map(escaped_lines).filter(|word| word.len() > 40 && holds_key(word));
        // An SSH key is more than one word, so it is searched for separately. If the SSH parser has
        // recognised the key, its own error is more precise and is kept.
        let is_unknown = matches!(
            error,
            Error::Key(KeyError::NotPublic | KeyError::NotSecret | KeyError::NotSsh)
        );
        match keys.take(2).count() + usize::from(is_unknown && ssh::contains_key(text)) {
            0 => error,
            _ if error == KeyError::SeveralKeys.into() => error,
            1 if error == KeyError::NotSsh.into() && !text.trim_start().starts_with(is_quote) => {
                KeyError::SurroundedByText.into()
            }
            _ if text.contains("\\n") => KeyError::LinesEscaped.into(),
            2.. => KeyError::SeveralKeys.into(),
            _ if text.trim_end_matches(|c| c == '=' || is_quote(c)).contains('=') => {
                KeyError::ShellAssignment.into()
            }
            _ if text.contains(is_quote) => KeyError::InQuotes.into(),
            _ => KeyError::SurroundedByText.into(),
        }
    })
}

fn is_quote(character: char) -> bool {
    "\"'`\u{2018}\u{2019}\u{201c}\u{201d}".contains(character)
}

/// The lines of `text`, where line ends have been written out as `\n` or `\r\n`.
fn escaped_lines(text: &str) -> impl Iterator<Item = &str> {
    text.split("\\n").map(|line| line.trim_end_matches("\\r"))
}

/// Refuses a comment that has swallowed a key by accident. A key that is a word of its own was
/// commented out on purpose, unless it stands between the comments of two keys.
fn check_comment<K>(comment: &str, follows_key: bool, parse: Parse<K>) -> Result<()> {
    let words: Vec<&str> = comment.split_whitespace().collect();
    if ssh::has_joined_key(&words) {
        return Err(KeyError::InComment.into());
    }
    for (index, word) in words.iter().enumerate() {
        if word.contains("\\n") && escaped_lines(word).any(|line| is_key(line, parse)) {
            return Err(KeyError::LinesEscaped.into());
        }
        let text = word.trim_start_matches('#');
        let text = text.strip_prefix("key:").unwrap_or(text);
        // The last `1` in a Bech32 key ends its prefix, which is short. So a key that is joined to
        // other text starts a little before that `1`.
        let prefix_end = text.rfind('1').unwrap_or(0);
        let starts = prefix_end.saturating_sub(20).max(1)..prefix_end;
        let has_joined_key = starts.filter_map(|at| text.get(at..)).any(|tail| is_key(tail, parse));
        let has_own_comment = words.get(index + 1).is_some_and(|next| next.starts_with('#'));
        if has_joined_key || follows_key && index > 0 && has_own_comment && is_key(text, parse) {
            return Err(KeyError::InComment.into());
        }
    }
    Ok(())
}

/// A comment may contain hex digits for any reason, so only a key with a checksum counts as a key
/// there.
fn is_key<K>(word: &str, parse: Parse<K>) -> bool {
    prefix_len(word).is_some() && parse(word).is_ok()
}
