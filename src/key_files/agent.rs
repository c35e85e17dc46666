//! The two requests that we make of `ssh-agent`: which keys it holds, and a signature.

use std::io::{self, Read, Write};

use ssh_key::Signature;
use ssh_key::encoding::{self, Decode, Decoder, Encode};

use crate::error::{AgentError, Error, KeyError, Result};
use crate::keys::{Signer, VerifyingKey};
use crate::os;

const LIST: u8 = 11;
const SIGN: u8 = 13;
/// Without this flag, an RSA key would sign with SHA-1.
const RSA_SHA2_512: u32 = 4;
/// OpenSSH puts the same limit on a reply.
const MAX_REPLY_LEN: u32 = 256 << 10;

/// A key that the agent holds.
pub(crate) struct AgentKey {
    blob: Vec<u8>,
    /// The length of the modulus, if the key is an RSA key.
    rsa_len: Option<usize>,
}

impl AgentKey {
    pub(crate) fn find(key: &VerifyingKey) -> Result<Self> {
        let blob = key.data.encode_vec().map_err(malformed_reply)?;
        let reply = send_request(LIST, &[])?.ok_or(AgentError::LacksKey)?;
        let mut reply = Decoder::from_bytes(&reply).map_err(malformed_reply)?;
        for _ in 0..u32::decode(&mut reply).map_err(malformed_reply)? {
            if Vec::<u8>::decode(&mut reply).map_err(malformed_reply)? == blob {
                let rsa_len = key.data.rsa().map(|rsa| rsa.key_size().div_ceil(8) as usize);
                return Ok(Self { blob, rsa_len });
            }
            let _comment = reply.drain_prefixed().map_err(malformed_reply)?;
        }
        Err(AgentError::LacksKey.into())
    }
}

impl Signer for AgentKey {
    fn sign(&self, message: &[u8]) -> Result<Signature> {
        let flags = if self.rsa_len.is_some() { RSA_SHA2_512 } else { 0 };
        let request = [with_length(&self.blob), with_length(message), flags.to_be_bytes().into()];
        let reply = send_request(SIGN, &request.concat())?.ok_or(AgentError::Refused)?;
        let signature =
            Decoder::from_bytes(&reply).and_then(|mut body| Vec::<u8>::decode(&mut body));
        let signature = Signature::try_from(&signature.map_err(malformed_reply)?[..])
            .or(Err(KeyError::SigningFailed))?;
        // gpg-agent drops an RSA signature's leading zeros, which OpenSSH too puts back.
        let missing = self.rsa_len.unwrap_or(0).saturating_sub(signature.as_bytes().len());
        let padded = [&vec![0; missing], signature.as_bytes()].concat();
        Ok(Signature::new(signature.algorithm(), padded).or(Err(KeyError::SigningFailed))?)
    }
}

/// Returns `None` if the agent declines. Each request has its own connection, so threads need no
/// lock.
fn send_request(kind: u8, request: &[u8]) -> Result<Option<Vec<u8>>> {
    let exchange = || {
        let mut agent = os::connect_to_agent()?;
        let mut len = [0; 4];
        agent.write_all(&with_length(&[&[kind], request].concat()))?;
        agent.read_exact(&mut len)?;
        let len = Some(u32::from_be_bytes(len)).filter(|len| *len <= MAX_REPLY_LEN);
        let mut reply = vec![0; len.ok_or(io::Error::other("its reply is too long"))? as usize];
        agent.read_exact(&mut reply).map(|()| reply)
    };
    let reply = exchange().map_err(|error| AgentError::Unreachable(error.into()))?;
    // The message number of a successful reply is that of its request plus one.
    Ok(reply.strip_prefix(&[kind + 1]).map(Vec::from))
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn malformed_reply(_: encoding::Error) -> Error {
    AgentError::Unreachable(io::Error::other("its reply is malformed").into()).into()
}
