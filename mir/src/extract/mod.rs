//! Writes one region as a MIR file of its own.

mod code;
mod frames;
mod pointers;
mod symbols;

use std::fmt::{self, Write};

use wavesched_amdgpu::Convention;
use wavesched_ir::{Lanes, Reg, Region};

use crate::syntax::ir_module::IrModule;
use crate::syntax::yaml::{self, Event};
use crate::{MirFunction, TargetOptions};
use code::Code;

/// The lanes that are live at one point.
type Live<'a> = &'a [(Reg, Lanes)];

impl MirFunction<'_> {
    /// A MIR file whose only region is `region`, with `live_in` written above it and `live_out` read
    /// below it. It needs no target options: `options` are those that this file was read with.
    ///
    /// Attributes, LDS size, stack slots and alias scopes stay. Debug information goes, and each
    /// pointer gets a stand-in.
    pub fn extract(
        &self,
        region: &Region,
        [live_in, live_out]: [Live<'_>; 2],
        options: &TargetOptions,
    ) -> String {
        let mut code = Code::new(self);
        code.boundary(live_in, true);
        region.code(&self.function).for_each(|inst| code.instruction(inst));
        code.boundary(live_out, false);
        let mut file = String::new();
        self.write_extract(&code, region, options, &mut file).expect("a string takes any text");
        file
    }

    fn write_extract(
        &self,
        code: &Code<'_>,
        region: &Region,
        options: &TargetOptions,
        out: &mut String,
    ) -> fmt::Result {
        let mut ir = IrModule::new(self.source.ir);
        let triple = options.mtriple.as_deref().or(ir.triple()).filter(|own| !own.is_empty());
        let (prefix, attributes) =
            ir.header(&self.name).map(|head| (head.prefix, head.attributes)).unwrap_or_default();
        let convention =
            prefix.split_ascii_whitespace().find(|word| Convention::named(word).is_some());
        let own = |name| attributes.iter().rfind(|own| own.0 == name && !own.1.is_empty());
        let cpu = own("target-cpu").map(|own| own.1).or(options.mcpu.as_deref());
        let features = [own("target-features").map(|own| own.1), options.mattr.as_deref()];
        let features = features.into_iter().flatten().collect::<Vec<_>>().join(",");
        let target = [("target-cpu", cpu.unwrap_or_default()), ("target-features", &features)];

        writeln!(out, "--- |\n  target triple = \"{}\"", triple.unwrap_or("amdgcn--"))?;
        code.symbols.write_globals(out)?;
        let convention = convention.map(|word| format!("{word} ")).unwrap_or_default();
        writeln!(
            out,
            "  define {convention}void @{}({}) #0 {{",
            symbols::quoted(&self.name),
            code.symbols.pointers.parameters()
        )?;
        code.symbols.pointers.write(out)?;
        write!(out, "    unreachable\n  }}\n  attributes #0 = {{ nounwind")?;
        let others = attributes.iter().filter(|own| target.iter().all(|(key, _)| own.0 != *key));
        for (key, value) in others.chain(target.iter().filter(|(_, value)| !value.is_empty())) {
            write!(out, " \"{key}\"=\"{value}\"")?;
        }
        writeln!(out, " }}")?;
        code.symbols.write_metadata(out)?;

        let document = &self.document;
        writeln!(out, "...\n---\nname: {}\ntracksRegLiveness: true", document.name)?;
        writeln!(out, "noPhis: true\nisSSA: false\nnoVRegs: false")?;
        let frame_ends = frames::missing_ends(self, region);
        if frame_ends.is_some() {
            writeln!(out, "frameInfo: {{ adjustsStack: true }}")?;
        }
        write_slots("fixedStack", document.fixed_stack, out)?;
        write_slots("stack", document.stack, out)?;
        write_field("machineMetadataNodes", document.metadata, out)?;
        write_field("machineFunctionInfo", document.function_info, out)?;
        writeln!(out, "body: |\n  bb.0:")?;
        if !code.physical_inputs.is_empty() {
            writeln!(out, "    liveins: {}", code.physical_inputs.join(", "))?;
        }
        let [open, close] = frame_ends.unwrap_or_default();
        writeln!(out, "{open}{}{close}    S_ENDPGM 0\n...", code.text)
    }
}

fn write_field(key: &str, value: &str, out: &mut String) -> fmt::Result {
    if value.trim_ascii().is_empty() {
        return Ok(());
    }
    write!(out, "{key}:")?;
    value.trim_ascii_end().lines().try_for_each(|line| writeln!(out, "{line}"))
}

/// Writes the stack slots without what ties them to the IR.
fn write_slots(key: &str, list: &str, out: &mut String) -> fmt::Result {
    const KEPT: [&str; 6] = ["id", "type", "offset", "size", "alignment", "stack-id"];
    let mut slots: Vec<Vec<String>> = Vec::new();
    for event in yaml::events(list) {
        match (event, slots.last_mut()) {
            (Event::Item, _) => slots.push(Vec::new()),
            (Event::Field(key, value), Some(slot)) if KEPT.contains(&key) => {
                slot.push(format!("{key}: {value}"));
            }
            _ => {}
        }
    }
    let slots = slots.iter().filter(|slot| !slot.is_empty());
    let lines: String =
        slots.flat_map(|slot| ["\n  - { ".into(), slot.join(", "), " }".into()]).collect();
    write_field(key, &lines, out)
}
