//! A kernel and its callees, decoded once.

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use crate::KernelText;
use crate::assembly::before;
use crate::descriptor::Descriptor;
use crate::isa::{Decoder, Instruction};

/// A kernel that is ready to run.
pub struct Program<'t> {
    pub(crate) descriptor: Descriptor,
    /// Each instruction, with its text.
    pub(crate) code: Vec<(Instruction, &'t str)>,
    pub(crate) entry: usize,
}

impl<'t> Program<'t> {
    /// Fails on any instruction that is not emulated, even one that would never run.
    pub fn decode(text: &KernelText<'t>) -> Result<Self> {
        let descriptor = Descriptor::parse(text)?;
        let (mut labels, mut lines, mut entry) = (FxHashMap::default(), Vec::new(), 0);
        for &(name, code) in &text.functions {
            labels.insert(name, lines.len());
            for line in code.lines().map(|line| before(line, ";").trim()) {
                if let Some(label) = line.strip_suffix(':') {
                    labels.insert(label, lines.len());
                } else if line.starts_with(".p2align") && line.ends_with('8') {
                    // Firmware that preloads arguments skips the 256 bytes of code that load them.
                    if descriptor.preloaded > 0 && entry == 0 {
                        entry = lines.len();
                    }
                } else if !line.is_empty() && !line.starts_with('.') {
                    lines.push(line);
                }
            }
        }
        let code = lines.into_iter().enumerate().map(|(index, line)| {
            let decoder = Decoder { descriptor: &descriptor, labels: &labels, index };
            Ok((decoder.decode(line).with_context(|| format!("cannot decode `{line}`"))?, line))
        });
        Ok(Self { code: code.collect::<Result<_>>()?, descriptor, entry })
    }
}
