//! Cuts the text that `llc` writes into kernels, without decoding any.

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

/// An assembly file.
pub struct Assembly<'t> {
    target: &'t str,
    functions: FxHashMap<&'t str, &'t str>,
    descriptors: FxHashMap<&'t str, &'t str>,
    metadata: FxHashMap<&'t str, &'t str>,
}

/// All the text that decides what one kernel does. Equal ones need to run only once.
#[derive(PartialEq, Eq, Debug)]
pub struct KernelText<'t> {
    pub(crate) target: &'t str,
    /// The name and code of the kernel, and then of all that it calls.
    pub(crate) functions: Vec<(&'t str, &'t str)>,
    pub(crate) descriptor: &'t str,
    pub(crate) metadata: &'t str,
}

impl<'t> Assembly<'t> {
    /// Finds the functions, kernel descriptors and metadata in `text`.
    pub fn new(text: &'t str) -> Self {
        let functions = text.split(",@function\n").skip(1).filter_map(|rest| {
            let (name, rest) = rest.split_once(':')?;
            let code = before(before(rest, ".Lfunc_end"), ".section");
            Some((name.trim(), code))
        });
        let descriptors = (text.split(".amdhsa_kernel ").skip(1))
            .filter_map(|rest| before(rest, ".end_amdhsa_kernel").split_once('\n'));
        let kernels = before(after(text, "amdhsa.kernels:"), "\namdhsa.");
        let metadata = (kernels.split("\n  - ").skip(1))
            .map(|entry| (before(after(entry, "\n    .name:"), "\n").trim(), entry));
        Self {
            target: before(after(text, ".amdgcn_target \""), "\""),
            functions: functions.collect(),
            descriptors: descriptors.collect(),
            metadata: metadata.collect(),
        }
    }

    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Result<KernelText<'t>> {
        let function = |name: &str| {
            let found = self.functions.get_key_value(name).map(|(&name, &code)| (name, code));
            found.with_context(|| format!("there is no function {name}"))
        };
        let mut functions = vec![function(name)?];
        let mut scanned = 0;
        while let Some(&(_, code)) = functions.get(scanned) {
            for (at, _) in code.match_indices("@rel32@lo") {
                let callee = function(code[..at].rsplit(' ').next().unwrap_or_default())?;
                if !functions.contains(&callee) {
                    functions.push(callee);
                }
            }
            scanned += 1;
        }
        Ok(KernelText {
            target: self.target,
            functions,
            descriptor: self.descriptors.get(name).context("the kernel has no descriptor")?,
            metadata: self.metadata.get(name).context("the kernel has no metadata")?,
        })
    }
}

/// All of `text` if it has no `mark`.
pub(crate) fn before<'t>(text: &'t str, mark: &str) -> &'t str {
    text.split_once(mark).map_or(text, |(before, _)| before)
}

/// Nothing if `text` has no `mark`.
fn after<'t>(text: &'t str, mark: &str) -> &'t str {
    text.split_once(mark).map_or("", |(_, after)| after)
}
