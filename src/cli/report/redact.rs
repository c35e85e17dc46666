//! Keeping secret keys out of messages.

/// A message may quote an argument, which may be a secret key given by mistake.
pub(crate) fn hide_secret_keys(message: &str) -> String {
    let in_word: fn(char) -> bool =
        |letter| letter.is_ascii_alphanumeric() || "-._+".contains(letter);
    // A message has a name's line ends escaped, so a key of many lines fills the rest of one.
    let in_line: fn(char) -> bool = |letter| letter != '\n';
    // A key from paper may have spaces and line ends in it.
    let in_typed: fn(char) -> bool =
        |letter| letter.is_alphanumeric() || " \u{a0}-\\".contains(letter);
    let marks = [
        ("aegis-secret-key-", in_typed),
        ("age-secret-key-", in_typed),
        ("-secret-key-", in_word),
        ("age-plugin-", in_word),
        ("private key-----", in_line),
        ("private key block-----", in_line),
        ("putty-user-key-file-", in_line),
    ];
    marks.into_iter().fold(message.into(), |message, (mark, is_in_key)| {
        let (lower, mut hidden, mut shown) = (message.to_ascii_lowercase(), String::new(), 0);
        for start in lower.match_indices(mark).map(|(at, _)| at + mark.len()) {
            let end = message.len() - message[start..].trim_start_matches(is_in_key).len();
            // A shorter word is part of an ordinary name.
            if start >= shown && end - start > 20 {
                hidden.extend([&message[shown..start], "[hidden]"]);
                shown = end;
            }
        }
        hidden + &message[shown..]
    })
}
