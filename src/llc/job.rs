//! `llc` with one module to compile.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::{Error, KEEP_ORDER, Llc, LlvmStrategy, START, process};
use crate::assembly;
use crate::finish::{Assembly, Compiler, Origin};

/// Callers in MIR trust the calling convention. Our writer sees to that only in files from llc.
const SAVE_REGISTERS: &str = "-enable-ipra=false";
const OBJECT: &str = "-filetype=obj";

/// An [`Llc`] with one module to compile. It is what [`Finish`](crate::finish::Finish) runs.
#[derive(Debug)]
pub struct Job<'a> {
    llc: &'a Llc,
    input: Input<'a>,
    /// The flags that name the target.
    target: Vec<String>,
    /// What llc printed on its way to the scheduler, kept because that takes long.
    stopped: OnceLock<(String, String)>,
}

#[derive(Clone, Debug)]
pub(super) enum Input<'a> {
    Ir(&'a [u8]),
    /// As our writer has mended it, since llc prints things that it cannot read.
    Mir(Cow<'a, str>),
}

impl<'a> Job<'a> {
    pub(super) fn new(llc: &'a Llc, input: Input<'a>, target: Vec<String>) -> Self {
        Self { llc, input, target, stopped: OnceLock::new() }
    }

    /// What llc warned of on its way to the scheduler, if it has gone there.
    pub fn warnings(&self) -> Vec<String> {
        self.stopped.get().map(|(_, messages)| assembly::warnings(messages)).unwrap_or_default()
    }

    /// Compiles the module with one of LLVM's own schedulers.
    pub fn compile_with(&self, strategy: LlvmStrategy) -> Result<Assembly, Error> {
        self.run(&[&[Assembly::REMARKS], strategy.flag().as_slice()].concat()).map(read)
    }

    /// The object file for `assembly`, which comes from `origin`.
    pub fn object(&self, assembly: &Assembly, origin: &Origin) -> Result<Vec<u8>, Error> {
        match origin {
            Origin::Plain => Ok(self.run(&[OBJECT])?.output),
            Origin::Resumed(mir) => self.resumed_object(mir),
            Origin::Edited => Ok(self.llc.assemble(assembly, &self.target)?.output),
        }
    }

    pub(super) fn resumed_object(&self, mir: &str) -> Result<Vec<u8>, Error> {
        Ok(self.resumed(mir, &[KEEP_ORDER, OBJECT])?.output)
    }

    fn run(&self, flags: &[&str]) -> Result<process::Printed, Error> {
        match &self.input {
            Input::Ir(ir) => self.llc.run(ir, &self.target, flags),
            Input::Mir(mir) => self.resumed(mir, flags),
        }
    }

    fn resumed(&self, mir: &str, flags: &[&str]) -> Result<process::Printed, Error> {
        self.llc.run(
            mir.as_bytes(),
            &self.target,
            &[&["-x=mir", START, SAVE_REGISTERS], flags].concat(),
        )
    }
}

fn read(printed: process::Printed) -> Assembly {
    let (text, messages) = printed.into_text();
    Assembly::new(text, &messages)
}

impl Compiler for Job<'_> {
    type Error = Error;

    fn compile(&self) -> Result<Assembly, Error> {
        self.compile_with(LlvmStrategy::Default)
    }

    fn to_mir(&self) -> Result<String, Error> {
        match (&self.input, self.stopped.get()) {
            (Input::Mir(mir), _) => Ok(mir.to_string()),
            (_, Some((mir, _))) => Ok(mir.clone()),
            (_, None) => {
                let printed = self.run(&["-stop-before=machine-scheduler"])?.into_text();
                Ok(self.stopped.get_or_init(|| printed).0.clone())
            }
        }
    }

    fn resume(&self, mir: &str) -> Result<Assembly, Error> {
        self.resumed(mir, &[KEEP_ORDER, Assembly::REMARKS]).map(read)
    }

    fn compile_unscheduled(&self) -> Result<Assembly, Error> {
        self.run(&[KEEP_ORDER, Assembly::REMARKS]).map(read)
    }

    fn to_scheduled_mir(&self) -> Option<String> {
        Some(self.run(&["-stop-before=amdgpu-pre-ra-optimizations"]).ok()?.into_text().0)
    }
}
