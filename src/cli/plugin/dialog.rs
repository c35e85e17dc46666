//! The commands by which a plugin talks to a person.

use base64ct::{Base64Unpadded, Encoding};
use zeroize::Zeroizing;

use crate::cli::messages::{with_terminal, write_stderr};
use crate::name::{Name, escape};
use crate::os::{Echo, Terminal};

const MAX_SHOWN: usize = 2000;

pub(super) enum Reply {
    /// The words and body of the stanza to send.
    Ok(&'static [&'static str], Zeroizing<Vec<u8>>),
    NoTerminal,
    Fail,
}

/// A plugin's text, cut short and unable to steer a terminal.
pub(super) fn displayable(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text[..text.len().min(MAX_SHOWN)]);
    text.lines().map(|line| escape(line.as_ref())).collect::<Vec<_>>().join("\n  ")
}

pub(super) fn say_waiting(plugin: &Name) {
    inform(&format!(
        "aegis-enc: waiting for {plugin}; touch the token if there is one, or press Ctrl-C\n"
    ));
}

fn inform(text: &str) {
    let show = || Terminal::take().and_then(|terminal| terminal.show(text));
    with_terminal(|| show().unwrap_or_else(|_| write_stderr(text)));
}

/// Returns `None` for a command that is not addressed to a person.
pub(super) fn answer(plugin: &Name, words: &[&str], body: &[u8]) -> Option<Reply> {
    let text = || format!("{plugin}: {}", displayable(body));
    let typed = |typing| {
        let prompt = format!("{}: ", text().trim_end_matches([' ', ':']));
        on_terminal(|terminal| Some(Reply::Ok(&["ok"], terminal.ask(&prompt, typing).ok()?)))
    };
    Some(match words {
        ["msg", ..] => {
            inform(&(text() + "\n"));
            Reply::Ok(&["ok"], Zeroizing::default())
        }
        ["request-secret", ..] => typed(Echo::Hidden),
        ["request-public", ..] => typed(Echo::Shown),
        ["confirm", choices @ ..] => on_terminal(|terminal| confirm(terminal, &text(), choices)),
        _ => return None,
    })
}

fn on_terminal(ask: impl FnOnce(&Terminal) -> Option<Reply>) -> Reply {
    with_terminal(|| {
        Terminal::take().map_or(Reply::NoTerminal, |terminal| ask(&terminal).unwrap_or(Reply::Fail))
    })
}

fn confirm(terminal: &Terminal, question: &str, choices: &[&str]) -> Option<Reply> {
    let decode =
        |choice: &str| Base64Unpadded::decode_vec(choice).ok().map(|text| displayable(&text));
    let prompt = match choices {
        [yes] => format!("{question} [Enter: {}] ", decode(yes)?),
        [yes, no] => format!("{question} [y: {}, n: {}] ", decode(yes)?, decode(no)?),
        _ => return None,
    };
    loop {
        let typed = terminal.ask(&prompt, Echo::Shown).ok()?.trim_ascii().to_ascii_lowercase();
        let words: &[&str] = match (&typed[..], choices.len()) {
            (_, 1) | (b"y" | b"yes", _) => &["ok", "yes"],
            (b"n" | b"no", _) => &["ok", "no"],
            _ => continue,
        };
        return Some(Reply::Ok(words, Zeroizing::default()));
    }
}
