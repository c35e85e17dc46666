//! Errors from a key that has to ask a person, a plugin or an agent.

use super::os::OsError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PromptError {
    /// `options` names the command-line options that could replace the prompt.
    #[error("a passphrase is needed, and there is no terminal to ask on")]
    NoTerminal { options: &'static str },
    #[error("no passphrase was typed: {0}")]
    ReadFailed(OsError),
    #[error("the passphrases do not match")]
    Mismatch,
    /// The field may name an invisible character that the passphrase holds.
    #[error("wrong passphrase for this key file{}", holding(.0))]
    WrongForKey(Option<&'static str>),
}

/// The end of a message that names the invisible character in a wrong passphrase, if there is one.
pub(crate) fn holding(invisible: &Option<&'static str>) -> String {
    invisible.map(|character| format!("; the passphrase holds {character}")).unwrap_or_default()
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PluginError {
    #[error("this plugin is needed, and is in no absolute directory of PATH")]
    Missing,
    #[error("cannot run: {0}")]
    Start(OsError),
    #[error("the plugin ended before it was done{0}")]
    Ended(String),
    #[error("the plugin broke the protocol: it sent {0}")]
    ProtocolError(&'static str),
    #[error("the plugin failed: {0}")]
    Reported(String),
    #[error("the file has over {0} stanzas for plugins, so none was sent to this one")]
    TooManyStanzas(usize),
    #[error("the plugin has a question, and there is no terminal to ask on")]
    NoTerminal,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum AgentError {
    #[error("cannot use ssh-agent: {0}")]
    Unreachable(OsError),
    #[error("that is a public key, and ssh-agent does not hold its private half")]
    LacksKey,
    #[error("ssh-agent refused to sign")]
    Refused,
}
