//! The launcher's settings, from `wavesched.toml` and then from the environment.

use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};
use wavesched::scheduler::{Options, Scheduler};
use wildmatch::WildMatch;

use crate::failure::{Failure, Result};
use crate::names;

const FILE: &str = "wavesched.toml";
const FILE_VARIABLE: &str = "WAVESCHED_SETTINGS";
const KERNEL_KEYS: [&str; 7] =
    ["effort", "waves", "launch-lds", "off", "objective", "strategy", "rematerialize"];
const BUILD_KEYS: [&str; 4] = ["strict", "record", "plugin", "llc"];

/// All settings.
pub struct Settings {
    /// Whether it is an error that wavesched cannot help.
    pub strict: bool,
    /// Whether to leave a record beside each output.
    pub record: bool,
    pub plugin: Plugin,
    pub llc: Option<PathBuf>,
    /// In rising order of precedence, but that those with a pattern come last.
    rules: Vec<Rule>,
}

/// Which plug-in to try.
pub enum Plugin {
    Installed,
    At(PathBuf),
    Off,
}

/// One of [`KERNEL_KEYS`], for all kernels or those that match.
struct Rule {
    pattern: Option<WildMatch>,
    key: String,
    value: String,
}

/// The settings of one kernel.
#[derive(Default)]
pub struct Choices {
    options: Options,
    pub launch_lds: Option<u32>,
    off: bool,
}

impl Settings {
    pub fn read() -> Result<Self> {
        let mut settings = Self {
            strict: false,
            record: true,
            plugin: Plugin::Installed,
            llc: None,
            rules: Vec::new(),
        };
        let named = env::var_os(FILE_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let nearest = || {
            env::current_dir()
                .ok()?
                .ancestors()
                .map(|folder| folder.join(FILE))
                .find(|path| path.is_file())
        };
        if let Some(path) = named.or_else(nearest) {
            let text = fs::read_to_string(&path)
                .map_err(|error| Failure::io("read", path.display(), &error))?;
            let folder = path.parent().unwrap_or(Path::new(""));
            settings
                .add_file(&text, folder)
                .map_err(|cause| Failure::new(cause).in_file(path.display()))?;
        }
        for key in KERNEL_KEYS.into_iter().chain(BUILD_KEYS) {
            let variable = format!("WAVESCHED_{}", key.to_uppercase().replace('-', "_"));
            if let Some(text) = env::var_os(&variable).filter(|text| !text.is_empty()) {
                let added = settings.add_variable(key, &text.to_string_lossy());
                added.map_err(|cause| Failure::new(cause).in_file(variable))?;
            }
        }
        settings.rules.sort_by_key(|rule| rule.pattern.is_some());
        Ok(settings)
    }

    /// The settings of the function `symbol`.
    pub fn of(&self, symbol: &str) -> Choices {
        Choices::from_rules(self.rules_for(symbol))
    }

    /// Whether some setting is for `symbol` by name.
    pub fn names(&self, symbol: &str) -> bool {
        self.rules_for(symbol).any(|rule| rule.pattern.is_some())
    }

    /// Whether no kernel is to be scheduled.
    pub fn is_all_off(&self) -> bool {
        let turns_on = |rule: &Rule| {
            rule.pattern.is_some() && rule.key == "off" && switch(&rule.value) == Ok(false)
        };
        Choices::from_rules(self.general()).off && !self.rules.iter().any(turns_on)
    }

    /// The settings of kernels that none names, as the plug-in takes them, unless those are off.
    pub fn for_plugin(&self) -> Option<impl Iterator<Item = (&str, String)>> {
        let last =
            |key| Some((key, self.general().filter(|rule| rule.key == key).last()?.value.clone()));
        let keys = KERNEL_KEYS.into_iter().filter(|&key| key != "off");
        (!Choices::from_rules(self.general()).off).then(|| keys.filter_map(last))
    }

    fn general(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| rule.pattern.is_none())
    }

    fn rules_for(&self, symbol: &str) -> impl Iterator<Item = &Rule> {
        let spellings = names::spellings(symbol);
        let matches = move |pattern: &WildMatch| spellings.iter().any(|name| pattern.matches(name));
        self.rules.iter().filter(move |rule| rule.pattern.as_ref().is_none_or(&matches))
    }

    fn add_file(&mut self, text: &str, folder: &Path) -> Result<(), String> {
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| error.to_string())?;
        let kernels = table.remove("kernel").map(Value::try_into::<Vec<Table>>).transpose();
        self.add_table(None, &table, folder)?;
        for mut kernel in kernels
            .map_err(|_| "start each kernel's settings with `[[kernel]]`")?
            .unwrap_or_default()
        {
            let Some(Value::String(name)) = kernel.remove("name") else {
                return Err("each `[[kernel]]` needs a `name`, in quotes".to_owned());
            };
            self.add_table(Some(&name), &kernel, folder)
                .map_err(|cause| format!("kernel `{name}`: {cause}"))?;
        }
        Ok(())
    }

    fn add_table(
        &mut self,
        name: Option<&str>,
        table: &Table,
        folder: &Path,
    ) -> Result<(), String> {
        table.iter().try_for_each(|(key, value)| match value {
            Value::String(text) => self.add(name, key, text, folder),
            Value::Integer(number) => self.add(name, key, &number.to_string(), folder),
            Value::Boolean(truth) => self.add(name, key, &truth.to_string(), folder),
            _ => Err(format!("`{key}` cannot be a {}", value.type_str())),
        })
    }

    /// A kernel's setting is a list such as `2;gemm=4`.
    fn add_variable(&mut self, key: &str, text: &str) -> Result<(), String> {
        let here = Path::new("");
        if BUILD_KEYS.contains(&key) {
            return self.add(None, key, text, here);
        }
        text.split(';').filter(|item| !item.trim().is_empty()).try_for_each(|item| {
            match item.rsplit_once('=') {
                Some((name, value)) => self.add(Some(name), key, value.trim(), here),
                None => self.add(None, key, item.trim(), here),
            }
        })
    }

    /// Paths start from `folder`.
    fn add(
        &mut self,
        name: Option<&str>,
        key: &str,
        value: &str,
        folder: &Path,
    ) -> Result<(), String> {
        match (key, name) {
            _ if KERNEL_KEYS.contains(&key) => {
                Choices::default().set(key, value)?;
                let pattern = name.map(|name| WildMatch::new(&names::without_spaces(name)));
                self.rules.push(Rule { pattern, key: key.to_owned(), value: value.to_owned() });
            }
            ("strict", None) => self.strict = switch(value)?,
            ("record", None) => self.record = switch(value)?,
            ("plugin", None) if switch(value) == Ok(false) => self.plugin = Plugin::Off,
            ("plugin", None) if folder.join(value).is_file() => {
                self.plugin = Plugin::At(Path::new(".").join(folder).join(value))
            }
            ("plugin", None) => {
                return Err(format!("there is no plug-in `{value}`; give its path, or `off`"));
            }
            ("llc", None) => {
                self.llc = Some(if value.contains('/') { folder.join(value) } else { value.into() })
            }
            _ => {
                let known =
                    [&KERNEL_KEYS[..], if name.is_none() { &BUILD_KEYS } else { &[] }].concat();
                return Err(format!(
                    "there is no setting `{key}` here; there are {}",
                    known.join(", ")
                ));
            }
        }
        Ok(())
    }
}

impl Choices {
    /// Its scheduler, unless it is off.
    pub fn scheduler(self) -> Option<Scheduler> {
        (!self.off).then(|| Scheduler::new(self.options))
    }

    fn from_rules<'a>(rules: impl Iterator<Item = &'a Rule>) -> Self {
        let mut choices = Self::default();
        rules.for_each(|rule| {
            choices.set(&rule.key, &rule.value).expect("each rule has been tried")
        });
        choices
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            "off" => self.off = switch(value)?,
            "launch-lds" => {
                self.launch_lds =
                    Some(value.parse().map_err(|_| format!("`{value}` is not a number of bytes"))?)
            }
            _ => wavesched::set_option(&mut self.options, key, value)
                .map_err(|error| error.to_string())?,
        }
        Ok(())
    }
}

fn switch(value: &str) -> Result<bool, String> {
    match &*value.to_lowercase() {
        "1" | "true" | "on" | "yes" => Ok(true),
        "0" | "false" | "off" | "no" => Ok(false),
        _ => Err(format!("`{value}` is not true or false")),
    }
}
