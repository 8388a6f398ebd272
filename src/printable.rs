//! Text from an input, made safe for a terminal.

use std::borrow::Cow;

/// `text` with its control characters spelled out, so that an input cannot steer the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let spell = |c: char| match c {
        '\t' => " ".to_owned(),
        _ if c.is_control() => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(spell).collect::<String>().into()
}
