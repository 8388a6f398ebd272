//! A function as text, for people to read.

use std::fmt::{self, Display, Formatter};

use crate::{Bank, Function, Inst, Operand, OperandFlags};

/// Each block with its successors, and a line for each instruction: its results and inputs, then
/// its unit, latency, access and flags.
///
/// ```text
/// block1: -> block1, block2
///   inst4: reg2:v1 = reg0  ; Memory, latency 400, load
/// ```
impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for block in self.blocks() {
            write!(f, "{block}:")?;
            for (index, next) in self.successors(block).iter().enumerate() {
                write!(f, "{} {next}", if index == 0 { " ->" } else { "," })?;
            }
            writeln!(f)?;
            self.insts(block).iter().try_for_each(|&inst| self.write_inst(inst, f))?;
        }
        Ok(())
    }
}

impl Function {
    fn write_inst(&self, inst: Inst, f: &mut Formatter<'_>) -> fmt::Result {
        let names = |defs: bool| {
            let virtuals = self.operands(inst).iter().filter(|operand| operand.is_def() == defs);
            let physicals = self.phys_operands(inst).iter().filter(|it| it.flags.is_def() == defs);
            let physicals = physicals.map(|operand| format!("units{:?}", operand.units()));
            virtuals.map(|operand| self.name(operand)).chain(physicals).collect::<Vec<_>>()
        };
        let (results, inputs) = (names(true).join(", "), names(false).join(", "));
        let equals = if results.is_empty() || inputs.is_empty() { "" } else { " = " };
        let timing = self.timing(inst);
        write!(f, "  {inst}: {results}{equals}{inputs}  ; {:?}", timing.unit)?;
        write!(f, ", latency {}", timing.latency)?;
        if let Some(access) = self.access(inst) {
            write!(f, ", {}", if access.stores { "store" } else { "load" })?;
        }
        for (flag, _) in self.flags(inst).iter_names() {
            write!(f, ", {}", flag.to_ascii_lowercase())?;
        }
        writeln!(f)
    }

    fn name(&self, operand: &Operand) -> String {
        let (mut name, class) = (operand.reg.to_string(), self.class(operand.reg));
        if operand.flags.contains(OperandFlags::UNDEF) {
            name.insert_str(0, "undef ");
        }
        if operand.lanes != class.lanes {
            name += &format!("[{:#x}]", operand.lanes.0);
        }
        if operand.is_def() {
            let bank = match class.bank {
                Bank::Scalar => "s",
                Bank::Vector => "v",
                Bank::Accumulator => "a",
                Bank::Either => "av",
            };
            name += &format!(":{bank}{}", class.dwords());
        }
        name
    }
}
