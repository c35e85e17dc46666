//! Keys and passphrases as people keep them: on paper, in lists, in an agent, or among other files.

mod agent;
mod allowed_signers;
mod own_key;
pub(crate) mod paper;
mod spaces;

pub(crate) use agent::AgentKey;
pub(crate) use allowed_signers::parse_signer;
pub(crate) use own_key::{
    MAX_KEY_FILE_LEN, check_holds_no_key, check_not_own_key, holds_key, may_be_encrypted,
};
pub(crate) use spaces::{has_outer_space, invisible_in};
