//! Finds the subcommand where clap would take it for a file.

use std::ffi::OsString;
use std::path::Path;

use clap::Subcommand;
use clap::error::ContextKind;

use super::Command;

/// Moves a subcommand that follows options to the front of `words`, and refuses a misspelt one.
/// `main` defines the options.
pub fn settle_subcommand(main: &clap::Command, words: &mut [OsString]) -> Result<(), clap::Error> {
    let Some((at, word)) = first_operand(main, words) else { return Ok(()) };
    if Command::has_subcommand(word) {
        if at > 1 && !Path::new(word).is_file() {
            words[1..=at].rotate_right(1);
        }
    } else if !word.contains(['.', '/', '\\']) && !Path::new(word).exists() {
        // Without files to take, clap looks for a similar name.
        let bare = Command::augment_subcommands(clap::Command::new("schedule-region"));
        if let Err(error) = bare.try_get_matches_from(["schedule-region", word])
            && error.get(ContextKind::SuggestedSubcommand).is_some()
        {
            return Err(error);
        }
    }
    Ok(())
}

/// The first word that is neither an option nor its value, with its index. After `--` all are files.
fn first_operand<'a>(main: &clap::Command, words: &'a [OsString]) -> Option<(usize, &'a str)> {
    let valued = || main.get_arguments().filter(|arg| arg.get_action().takes_values());
    let mut at = 1;
    loop {
        let word = words.get(at)?.to_str().filter(|&word| word != "-" && word != "--")?;
        let takes_next = if let Some(long) = word.strip_prefix("--") {
            valued().any(|arg| arg.get_long() == Some(long))
        } else if let Some(letters) = word.strip_prefix('-') {
            let has_value = |letter| valued().any(|arg| arg.get_short() == Some(letter));
            letters.split_once(has_value).is_some_and(|(_, value)| value.is_empty())
        } else {
            return Some((at, word));
        };
        at += 1 + usize::from(takes_next);
    }
}
