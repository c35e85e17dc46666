//! Asking for a passphrase on the terminal, whatever standard input is.

use subtle::ConstantTimeEq;

use crate::cli::os::Terminal;
use crate::cli::report::{Problem, Usage};
use crate::keys::{Passphrase, PassphraseError};

const TRIES: usize = 3;

pub(super) struct Prompt(Terminal);

pub(super) enum Answer {
    Accepted(Passphrase),
    /// The last of several that were all wrong.
    Rejected(Passphrase),
}

impl Prompt {
    /// `options` are what to give instead, if there is no terminal.
    pub(super) fn open(options: &'static str) -> Result<Self, Usage> {
        Terminal::take().map(Self).map_err(|_| Usage::NoTerminal { options })
    }

    /// Asks twice, since a typing mistake would lock the data for good.
    pub(super) fn ask_new(&self, label: &str) -> Result<Passphrase, Problem> {
        let passphrase = self.ask(label)?;
        passphrase.check_stable()?;
        if passphrase.has_outer_space() {
            self.show("It starts or ends with a space, which counts.\n")?;
        }
        match self.ask("Confirm passphrase") {
            Ok(again) if again.bytes().ct_eq(passphrase.bytes()).into() => Ok(passphrase),
            Ok(_) | Err(Problem::Passphrase(_)) => Err(Problem::Mismatch),
            Err(problem) => Err(problem),
        }
    }

    pub(super) fn ask_until(
        &self,
        label: &str,
        mut is_right: impl FnMut(&Passphrase) -> bool,
    ) -> Result<Answer, Problem> {
        let mut tries_left = TRIES;
        loop {
            tries_left -= 1;
            match self.ask(label) {
                Ok(passphrase) if is_right(&passphrase) => return Ok(Answer::Accepted(passphrase)),
                Ok(_) if tries_left > 0 => self.show("Wrong passphrase. Try again.\n")?,
                Err(Problem::Passphrase(error)) if tries_left > 0 => {
                    self.show(&format!("Try again: {error}.\n"))?;
                }
                last => return last.map(Answer::Rejected),
            }
        }
    }

    fn ask(&self, label: &str) -> Result<Passphrase, Problem> {
        let typed = self.0.ask_hidden(&format!("{label}: ")).map_err(Problem::Prompt)?;
        Ok(Passphrase::parse(str::from_utf8(&typed).map_err(|_| PassphraseError::Encoding)?)?)
    }

    fn show(&self, text: &str) -> Result<(), Problem> {
        self.0.show(text).map_err(Problem::Prompt)
    }
}
