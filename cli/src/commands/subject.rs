//! What the commands that look into one file have in common.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tracing::info_span;
use wavesched::ScheduledModule;
use wavesched::mir::{MirFunction, Module};
use wavesched::scheduler::Scheduler;

use crate::args::{LlcArgs, SchedulingArgs, SelectionArgs, TargetArgs};
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::table::printable;
use crate::{names, output};

#[derive(clap::Args)]
pub struct SubjectArgs {
    /// MIR, LLVM IR, or - for standard input
    #[arg(value_name = "FILE")]
    input: PathBuf,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    llc: LlcArgs,
}

/// A file that has been read, and the part of it that was asked for.
pub struct Subject<'a> {
    pub name: &'a str,
    pub functions: Vec<&'a MirFunction<'a>>,
    pub selection: &'a SelectionArgs,
    pub module: &'a Module<'a>,
}

impl SubjectArgs {
    /// Reads the file, and hands it to `work`.
    pub fn read(&self, work: impl FnOnce(&Subject<'_>) -> Result) -> Result {
        let input = Input::read_any(&self.input, &self.llc, &self.target)?;
        let (name, module, selection) =
            (input.name(), &input.parse(&self.target)?, &self.selection);
        let _span = info_span!("file", file = name).entered();
        let done = Subject::new(name, module, selection).and_then(|subject| work(&subject));
        done.map_err(|failure| failure.in_file(name))?;
        if !input.is_compiled() {
            return Ok(());
        }
        output::eprint(|out| {
            let path = self.input.display().to_string();
            writeln!(
                out,
                "note: lines and register names are those of the MIR that llc made. To see it, run"
            )?;
            writeln!(
                out,
                "  `schedule-region {} --strategy source --emit mir -o -`, with any target options",
                printable(&path)
            )
        })
    }

    /// Writes `content` to `path`. It is no substitute for the input, so it may not replace that.
    pub fn write(
        &self,
        path: &Path,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result {
        let real = |path: &Path| fs::canonicalize(path).ok().filter(|real| real.is_file());
        if real(path).is_some_and(|output| Some(output) == real(&self.input)) {
            return Err(
                Failure::new("the output would replace this input").help("give `-o` another name")
            );
        }
        output::write(path, content)
    }
}

impl<'a> Subject<'a> {
    /// The part of `module` that `selection` names, once it is sure to exist.
    pub fn new(
        name: &'a str,
        module: &'a Module<'a>,
        selection: &'a SelectionArgs,
    ) -> Result<Self> {
        Ok(Self { name, functions: selection.functions(module)?, selection, module })
    }

    /// The scheduler that `args` ask for, limited to the selected regions.
    pub fn scheduler(&self, args: &SchedulingArgs) -> Scheduler {
        Scheduler::new(args.options(self.selection))
    }

    /// Schedules the selected functions. The scheduler's options name the regions.
    pub fn schedule(&self, scheduler: &Scheduler) -> Result<ScheduledModule<'a>> {
        let selected = |function: &MirFunction<'_>| self.selection.has_function(function);
        Ok(ScheduledModule::new(self.module, scheduler, selected)?)
    }

    /// The line that opens the text on `function`.
    pub fn title(&self, function: &MirFunction<'_>) -> String {
        let title = format!(
            "{} ({}, {})",
            names::readable(function.name()),
            function.gpu().name(),
            self.name
        );
        printable(&title).into_owned()
    }

    /// Writes the file's name and its `functions`, one at a time: as values they are large.
    pub fn write_json(
        &self,
        functions: impl Iterator<Item = Value>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        write!(out, "{{\n  \"file\": {},\n  \"functions\": [", json!(self.name))?;
        for (index, function) in functions.enumerate() {
            let indented = format!("\n{function:#}").replace('\n', "\n    ");
            write!(out, "{}{indented}", if index == 0 { "" } else { "," })?;
        }
        writeln!(out, "\n  ]\n}}")
    }

    /// The one region that was asked for. An option may be left out where there is no choice.
    pub fn one_region(&self) -> Result<(&'a MirFunction<'a>, usize)> {
        const HELP: &str = "`schedule-region regions FILE` lists functions and their regions";
        let &[function] = self.functions.as_slice() else {
            let count = self.functions.len();
            return Err(Failure::new(format!(
                "choose one of {count} functions with `--function NAME`"
            ))
            .help(HELP));
        };
        match (self.selection.region.as_slice(), function.function().regions().len()) {
            (&[region], _) => Ok((function, region)),
            ([], 1) => Ok((function, 0)),
            (_, 0) => {
                Err(Failure::new(format!("`{}` has no region", names::short(function.name()))))
            }
            (_, count) => {
                Err(Failure::new(format!("choose one of {count} regions with `--region N`"))
                    .help(HELP))
            }
        }
    }
}
