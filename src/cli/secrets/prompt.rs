//! Asking for a passphrase on the terminal, whatever standard input is.

use subtle::ConstantTimeEq;

use crate::error::{Error, PassphraseError, PromptError, Result};
use crate::kdf::Cost;
use crate::key_files::{has_outer_space, invisible_in};
use crate::keys::Passphrase;
use crate::os::{self, Echo, Terminal};

const TRIES: usize = 3;
const SHORTEST_ADVISED: usize = 12;

pub(super) struct Prompt(Terminal);

pub(super) enum Answer {
    Accepted(Passphrase),
    /// The last of several passphrases that were all wrong.
    Rejected(Passphrase),
}

impl Prompt {
    /// `options` are what to give instead, if there is no terminal.
    pub(super) fn open(options: &'static str) -> Result<Self> {
        Terminal::take().map(Self).map_err(|_| PromptError::NoTerminal { options }.into())
    }

    /// Asks twice, since a typing mistake would lock the data for good.
    pub(super) fn ask_new(&self, label: &str) -> Result<Passphrase> {
        let passphrase = self.ask(label)?;
        passphrase.check_code_points_assigned()?;
        if has_outer_space(&passphrase) {
            self.show("It starts or ends with a space, which counts.\n")?;
        }
        if passphrase.text().chars().count() < SHORTEST_ADVISED {
            self.show("That is short enough to be guessed. `aegis-enc keygen --type passphrase` makes a strong one.\n")?;
        }
        match self.ask("Confirm passphrase") {
            Ok(again) if again.text().as_bytes().ct_eq(passphrase.text().as_bytes()).into() => {
                Ok(passphrase)
            }
            Ok(_) | Err(Error::Passphrase(_)) => Err(PromptError::Mismatch.into()),
            Err(failure) => Err(failure),
        }
    }

    pub(super) fn ask_until(
        &self,
        label: &str,
        mut is_right: impl FnMut(&Passphrase) -> bool,
    ) -> Result<Answer> {
        let mut tries_left = TRIES;
        loop {
            tries_left -= 1;
            match self.ask(label) {
                Ok(passphrase) if is_right(&passphrase) => return Ok(Answer::Accepted(passphrase)),
                Ok(wrong) if tries_left > 0 => {
                    let cause = invisible_in(&wrong).map(|space| format!("; it holds {space}"));
                    let cause = cause.unwrap_or_default();
                    self.show(&format!("Wrong passphrase{cause}. Try again.\n"))?;
                }
                Err(Error::Passphrase(error)) if tries_left > 0 => {
                    self.show(&format!("Try again: {error}.\n"))?;
                }
                last => return last.map(Answer::Rejected),
            }
        }
    }

    fn ask(&self, label: &str) -> Result<Passphrase> {
        // Other programs in a pipeline may be asking for secrets of their own.
        let asker = if os::is_in_pipeline() { "[aegis-enc] " } else { "" };
        let typed = self.0.ask(&format!("{asker}{label}: "), Echo::Hidden).map_err(unread)?;
        Passphrase::parse(str::from_utf8(&typed).map_err(|_| PassphraseError::Encoding)?)
    }

    fn show(&self, text: &str) -> Result<()> {
        self.0.show(text).map_err(unread)
    }
}

fn unread(error: std::io::Error) -> Error {
    PromptError::ReadFailed(error.into()).into()
}

/// The options that stand in for the prompt of a protected key file.
pub(super) const KEY_PASSPHRASE_OPTIONS: &str = "--key-passphrase-file or --key-passphrase-env";

/// Prepares Argon2's memory while a person types. Under a limit on memory this is not done, because
/// the extra threads could take the room that Argon2 needs.
pub(super) fn prepare_argon2(cost: Cost) {
    if os::memory_limit().is_none() {
        cost.prepare_in_background();
    }
}
