//! The grammar of what plugins send, and the names of their keys.

use bech32::{Bech32, Hrp};

use crate::error::{Error, KeyError};
use crate::keys::plugin::PluginKey;
use crate::keys::stanza::{Stanza, StanzaError, encode};
use crate::testing::fixtures::plaintext;

#[test]
fn a_stanza_comes_back_whole_and_each_prefix_is_incomplete() {
    assert_eq!(*encode(&["a", "b"], b"hi"), b"-> a b\naGk\n");
    for len in [0, 1, 47, 48, 49, 96, 200] {
        let bytes = encode(&["type", "argument"], &plaintext(len));
        let stanzas = Stanza::split_all(&bytes.repeat(2)).unwrap();
        assert_eq!((stanzas.len(), &*stanzas[1].body), (2, &plaintext(len)));
        assert_eq!(stanzas[1].words, ["type", "argument"]);
        for cut in 0..bytes.len() {
            assert_eq!(Stanza::split_off(&mut &bytes[..cut]).err(), Some(StanzaError::Incomplete));
        }
    }
}

#[test]
fn only_the_strict_grammar_is_taken() {
    let long = format!("-> a\n{}\n", "A".repeat(68));
    for text in [
        "a\n\n",
        "->a\n\n",
        "-> \n\n",
        "-> a  b\n\n",
        "-> a \n\n",
        "-> a\r\n\n",
        "-> é\n\n",
        "-> a\naGk=\n",
        "-> a\naGl\n",
        "-> a\nA\n",
        &long,
    ] {
        assert_eq!(
            Stanza::split_off(&mut text.as_bytes()).err(),
            Some(StanzaError::Malformed),
            "{text}"
        );
    }
    assert!(Stanza::split_all(b"").is_none() && Stanza::split_all(b"-> a\n\n\n").is_none());
}

#[test]
fn a_key_names_a_program_and_never_a_path() {
    let text = |prefix| bech32::encode::<Bech32>(Hrp::parse(prefix).unwrap(), &[2; 8]).unwrap();
    let name = |key: Option<Result<PluginKey, Error>>| key.map(|key| key.map(|key| key.plugin));
    let upper = text("age1fido2-hmac").to_uppercase();
    assert_eq!(name(PluginKey::recipient(&upper)), Some(Ok("fido2-hmac".into())));
    assert_eq!(name(PluginKey::identity(&text("age-plugin-a.b+_-"))), Some(Ok("a.b+_".into())));
    for prefix in ["age1../x", "age1a\\b", "age1"] {
        assert_eq!(
            name(PluginKey::recipient(&text(prefix))),
            Some(Err(Error::Key(KeyError::Mistyped)))
        );
    }
    for prefix in ["age-plugin-/x-", "age-plugin--", "age-plugin-", "age-plugin-x"] {
        assert_eq!(
            name(PluginKey::identity(&text(prefix))),
            Some(Err(Error::Key(KeyError::Mistyped)))
        );
    }
    assert!(["age", "age1pq"].iter().all(|it| PluginKey::recipient(&text(it)).is_none()));
}
