//! Options by name, for hosts that pass them on as text.

use crate::scheduler::Options;

/// An option that does not exist, or a value that it does not take.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[error("option `{name}`: {cause}")]
pub struct OptionError {
    name: String,
    cause: String,
}

/// Sets `effort`, `objective`, `strategy`, `waves` or `rematerialize` from text.
///
/// ```
/// use wavesched::scheduler::{Effort, Options};
///
/// let mut options = Options::default();
/// wavesched::set_option(&mut options, "effort", "fast")?;
/// assert_eq!(options.effort, Effort::Fast);
/// assert!(wavesched::set_option(&mut options, "waves", "0").is_err());
/// # Ok::<(), wavesched::OptionError>(())
/// ```
pub fn set_option(options: &mut Options, name: &str, value: &str) -> Result<(), OptionError> {
    let error = |cause| OptionError { name: name.to_owned(), cause };
    let is_not = |expected| error(format!("`{value}` is not {expected}"));
    match name {
        "effort" => options.effort = value.parse().map_err(error)?,
        "objective" => options.objective = value.parse().map_err(error)?,
        "strategy" => options.strategy = value.parse().map_err(error)?,
        "waves" => {
            let waves = value.parse().ok().filter(|&waves| waves > 0);
            options.waves = Some(waves.ok_or_else(|| is_not("a positive number"))?);
        }
        "rematerialize" => {
            options.rematerialize = value.parse().map_err(|_| is_not("true or false"))?;
        }
        _ => {
            let known = "the options are effort, objective, strategy, waves and rematerialize";
            return Err(error(known.into()));
        }
    }
    Ok(())
}
