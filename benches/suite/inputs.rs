//! What is timed: the project's kernels, and generated functions of hard shapes.

use std::fs;
use std::path::{Path, PathBuf};

use wavesched::mir::{Edit, Module, TargetOptions};

use crate::shapes::SHAPES;

const SIZES: [u32; 2] = [20_000, 200_000];

/// A MIR file.
pub struct Input {
    pub name: String,
    pub text: String,
    pub gpu: &'static str,
    pub instructions: u64,
}

impl Input {
    fn new(name: String, text: &str) -> Self {
        let module = parse(text);
        let functions = module.functions();
        // llc prints things that it cannot read, and our writer mends them.
        let edits: Vec<_> = functions.iter().map(|parsed| Edit::new(parsed.function())).collect();
        let mut mended = Vec::new();
        module.write(&edits, &mut mended).expect("the edits are the module's own functions");
        Self {
            name,
            text: String::from_utf8(mended).expect("MIR is text"),
            gpu: functions[0].gpu().name(),
            instructions: edits.iter().map(|edit| edit.function.inst_count() as u64).sum(),
        }
    }

    /// Saves it for another program.
    pub fn save(&self) -> PathBuf {
        let path = scratch(&format!("{}.mir", self.name));
        fs::write(&path, &self.text).expect("the target folder takes files");
        path
    }
}

pub fn parse(text: &str) -> Module<'_> {
    Module::parse(text, &TargetOptions::default()).expect("the input is MIR")
}

/// The path of a file that may be thrown away.
pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

pub fn kernels() -> Vec<Input> {
    let folder = fs::read_dir("kernels").expect("cargo runs benchmarks in the project's root");
    let mut paths: Vec<_> = folder.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mir"));
    paths.sort();
    let read = |path: &PathBuf| {
        let name = path.file_stem().unwrap_or_default().display().to_string();
        Input::new(name, &fs::read_to_string(path).expect("the kernel is text"))
    };
    paths.iter().map(read).collect()
}

pub fn shapes() -> Vec<Input> {
    let sized = SHAPES.iter().flat_map(|shape| SIZES.map(|size| (shape, size)));
    sized
        .map(|(shape, size)| Input::new(format!("{}-{size}", shape.name), &shape.mir(size)))
        .collect()
}
