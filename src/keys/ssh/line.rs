//! A line of a `.pub` or `authorized_keys` file.
//!
//! The `ssh-key` crate's parser is not used, because it accepts neither tabs nor spaces in an
//! option's value.

use base64ct::{Base64, Encoding};

use super::private::{SshPrivateKey, private_blocks};
use super::public::{check_type, recipient};
use super::signer::VerifyingKey;
use crate::error::{Error, KeyError, Result, Role};
use crate::keys::bech32_text::prefix_len;
use crate::keys::key::{PublicKey, foreign_format_error};

const TYPE_STARTS: [&str; 4] = ["sk-ssh-", "sk-ecdsa-", "ssh-", "ecdsa-sha2-"];

/// The options that sshd knows, without the `no-` that some may have.
const OPTIONS: &str = "agent-forwarding cert-authority command environment expiry-time from permitlisten \
    permitopen port-forwarding principals pty restrict touch-required tunnel user-rc verify-required \
    x11-forwarding";

pub(crate) struct Line<'a> {
    is_authority: bool,
    key_type: &'a str,
    base64: &'a str,
    pub comment: &'a str,
}

impl<'a> Line<'a> {
    /// `None` unless `text` starts with a key's type, or with options and then a key's type.
    pub(crate) fn split(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let (options, rest) = if is_type(text) { (Vec::new(), text) } else { split_options(text)? };
        let (key_type, rest) = split_word(rest);
        let (base64, comment) = split_word(rest);
        let is_authority =
            options.iter().any(|option| option.eq_ignore_ascii_case("cert-authority"));
        is_type(key_type).then_some(Self { is_authority, key_type, base64, comment })
    }

    pub(super) fn key(&self, role: Role) -> Result<ssh_key::PublicKey> {
        if self.base64.contains("\\n") || self.comment.contains("\\n") && contains_key(self.comment)
        {
            return Err(KeyError::LinesEscaped.into());
        }
        // Joining files that lack their last line end puts a key in another's comment.
        if contains_key(self.comment) || self.comment.split_whitespace().any(is_age_key) {
            return Err(KeyError::SeveralKeys.into());
        } else if self.base64.is_empty() {
            return Err(KeyError::Mistyped.into());
        } else if self.is_authority {
            return Err(KeyError::UnsuitableType("a cert-authority line", role).into());
        }
        check_type(self.key_type, role)?;
        let bytes = Base64::decode_vec(self.base64).map_err(|_| KeyError::Mistyped)?;
        let mut key = ssh_key::PublicKey::from_bytes(&bytes).map_err(|_| KeyError::Mistyped)?;
        key.set_comment(self.comment);
        if key.algorithm().as_str() != self.key_type {
            return Err(KeyError::Mistyped.into());
        }
        Ok(key)
    }
}

pub(crate) fn parse_recipient(text: &str) -> Option<Result<PublicKey>> {
    Line::split(text).map(|line| recipient(&line.key(Role::Recipient)?))
}

impl VerifyingKey {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        match Line::split(text) {
            Some(line) => Self::new(&line.key(Role::Signer)?),
            None if SshPrivateKey::parse(text).is_some() => Err(Error::Key(KeyError::IsSecret)),
            None => Err(foreign_format_error(text).unwrap_or(Error::Key(KeyError::NotSsh))),
        }
    }
}

fn is_type(word: &str) -> bool {
    TYPE_STARTS.iter().any(|start| word.starts_with(start))
}

fn is_age_key(word: &str) -> bool {
    word.starts_with("age1") && prefix_len(word).is_some()
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// The names of the options that `text` starts with, and what follows them.
fn split_options(mut text: &str) -> Option<(Vec<&str>, &str)> {
    let mut names = Vec::new();
    loop {
        let (name, mut rest) =
            text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '-')?);
        // An unknown word is refused, because it might be a key that would be lost, or might mean
        // that this line's key is revoked.
        let lower = name.to_ascii_lowercase();
        OPTIONS.split(' ').find(|known| *known == lower.strip_prefix("no-").unwrap_or(&lower))?;
        names.push(name);
        if let Some(value) = rest.strip_prefix("=\"") {
            let (end, _) =
                value.match_indices('"').find(|&(at, _)| !value[..at].ends_with('\\'))?;
            rest = &value[end + 1..];
        }
        match rest.strip_prefix(',') {
            Some(more) => text = more,
            None => return Some((names, rest.strip_prefix(char::is_whitespace)?.trim_start())),
        }
    }
}

/// Where a key's type starts in `word`, if `next` is that key's Base64.
fn type_start(word: &str, next: &str) -> Option<usize> {
    let start = TYPE_STARTS.iter().find_map(|start| word.rfind(start));
    start.filter(|_| next.starts_with("AAAA") && next.len() > 40)
}

/// Whether a public or private key stands anywhere in `text`.
pub(crate) fn contains_key(text: &str) -> bool {
    let mut pairs = text.split_whitespace().zip(text.split_whitespace().skip(1));
    !private_blocks(text).is_empty() || pairs.any(|(word, next)| type_start(word, next).is_some())
}

/// Whether a key follows one of a comment's `words` with no space between.
pub(crate) fn has_joined_key(words: &[&str]) -> bool {
    let is_text = |before: &str| !before.trim_matches('#').is_empty();
    let mut pairs = words.iter().zip(words.iter().skip(1));
    pairs.any(|(word, next)| type_start(word, next).is_some_and(|at| is_text(&word[..at])))
}
