//! Small inputs, and ways to look at what becomes of them.
#![allow(dead_code, reason = "each test file uses a part")]

use wavesched_ir::Function;
use wavesched_mir::{Edit, Error, Module, TargetOptions};

pub fn gpu(name: &str) -> TargetOptions {
    TargetOptions { mcpu: Some(name.into()), ..TargetOptions::default() }
}

pub fn parse(text: &str) -> Module<'_> {
    Module::parse(text, &gpu("gfx1100")).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub fn error(text: &str) -> Error {
    Module::parse(text, &gpu("gfx1100")).expect_err(text)
}

/// A function with these fields and this body. Its first block starts on line 4 if it has no field.
pub fn function(fields: &str, body: &str) -> String {
    let body: String = body.lines().map(|line| format!("  {line}\n")).collect();
    format!("---\nname: f\n{fields}body: |\n{body}...\n")
}

/// A function of one block, whose first instruction is on line 5.
pub fn block(insts: &str) -> String {
    function("", &format!("bb.0:\n{insts}"))
}

pub fn write(module: &Module<'_>, edits: &[Edit<'_>]) -> String {
    let mut out = Vec::new();
    module.write(edits, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// The file after `edit` has changed each of its functions. It must be readable again.
pub fn edited(text: &str, edit: impl Fn(&mut Function)) -> String {
    let module = parse(text);
    let mut functions: Vec<_> = module.functions().iter().map(|f| f.function().clone()).collect();
    functions.iter_mut().for_each(edit);
    let out = write(&module, &functions.iter().map(Edit::new).collect::<Vec<_>>());
    parse(&out);
    out
}

/// All that scheduling can see of a file.
pub fn meaning(text: &str) -> Vec<String> {
    parse(text).functions().iter().map(|f| format!("{:?}", f.function())).collect()
}
