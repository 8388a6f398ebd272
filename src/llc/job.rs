//! `llc` with one module to compile.

use std::borrow::Cow;

use super::{Error, KEEP_ORDER, Llc, LlvmStrategy, START, process};
use crate::finish::{Assembly, Compiler, Origin};

/// Callers in MIR trust the calling convention. Our writer sees to that only in files from llc.
const SAVE_REGISTERS: &str = "-enable-ipra=false";
const OBJECT: &str = "-filetype=obj";

/// An [`Llc`] with one module to compile. It is what [`Finish`](crate::finish::Finish) runs.
#[derive(Clone, Debug)]
pub struct Job<'a> {
    pub(super) llc: &'a Llc,
    pub(super) input: Input<'a>,
    /// The flags that name the target.
    pub(super) target: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) enum Input<'a> {
    Ir(&'a [u8]),
    /// As our writer has mended it, since llc prints things that it cannot read.
    Mir(Cow<'a, str>),
}

impl Job<'_> {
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
        match &self.input {
            Input::Ir(_) => Ok(self.run(&["-stop-before=machine-scheduler"])?.into_text().0),
            Input::Mir(mir) => Ok(mir.to_string()),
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
