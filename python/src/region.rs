//! A region that Python code has built.

use pyo3::prelude::*;
use serde_json::json;
use wavesched::RegionBuilder;
use wavesched::amdgpu::{Gpu, Kernel};
use wavesched::ir::{
    Access, Bank, InstFlags, Lanes, OperandFlags, Queues, Reg, RegClass, Timing, Unit,
};
use wavesched_cli::query::figures_json;

use crate::error;
use crate::scheduler::Scheduler;

pub const UNITS: [(&str, Unit); 5] = [
    ("scalar", Unit::Scalar),
    ("vector", Unit::Vector),
    ("matrix", Unit::Matrix),
    ("memory", Unit::Memory),
    ("local", Unit::Local),
];
const BANKS: [(&str, Bank); 3] =
    [("sgpr", Bank::Scalar), ("vgpr", Bank::Vector), ("agpr", Bank::Accumulator)];

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Load,
    Store,
    Barrier,
    Boundary,
}

const EFFECTS: [(&str, Effect); 4] = [
    ("load", Effect::Load),
    ("store", Effect::Store),
    ("barrier", Effect::Barrier),
    ("boundary", Effect::Boundary),
];

/// Bank, dwords, and whether it is live-in and live-out.
type Register = (String, u8, bool, bool);
/// A register's number, and the first and the count of the dwords named.
type Operand = (usize, u8, u8);
/// Writes, reads, unit, issue, latency, effect and allocation.
type Instruction = (Vec<Operand>, Vec<Operand>, String, u16, u16, Option<String>, Option<u32>);

/// The schedule, as JSON. The caller has checked the operands against their registers.
#[pyfunction]
pub fn schedule_built(
    py: Python<'_>,
    scheduler: &Scheduler,
    kernel: (String, u32, u32),
    registers: Vec<Bound<'_, PyAny>>,
    instructions: Vec<Bound<'_, PyAny>>,
) -> PyResult<String> {
    let (gpu, work_group_size, lds) = kernel;
    let kernel = Kernel {
        work_group_size: Some((work_group_size, work_group_size)),
        declared_lds: lds,
        lds_size: lds,
        ..Kernel::default()
    };
    let mut region = RegionBuilder::new(Gpu::named(&gpu).map_err(error)?.machine(&kernel));
    let at =
        |kind, index| move |cause: PyErr| error(format!("{kind} {index}: {}", cause.value(py)));
    for (index, register) in registers.iter().enumerate() {
        let added = register.extract().and_then(|it| add_register(&mut region, it));
        added.map_err(at("register", index))?;
    }
    for (index, instruction) in instructions.iter().enumerate() {
        let added = instruction.extract().and_then(|it| add_instruction(&mut region, it));
        added.map_err(at("instruction", index))?;
    }
    let schedule = scheduler.run(py, |scheduler| region.schedule(scheduler))?;
    let live = schedule.pressure;
    let json = json!({
        "order": Vec::from_iter(schedule.order.iter().map(|inst| inst.index())),
        "pressure": {"sgprs": live.sgprs(), "vgprs": live.vgprs(), "agprs": live.agprs()},
        "before": figures_json(&schedule.before),
        "after": figures_json(&schedule.after),
        "reason": schedule.reason.to_string(),
        "source": *schedule.source,
    });
    Ok(json.to_string())
}

fn add_register(region: &mut RegionBuilder, register: Register) -> PyResult<()> {
    let (bank, dwords, live_in, live_out) = register;
    let class = RegClass::new(named(&BANKS, &bank)?, dwords);
    let reg = if live_in { region.live_in(class) } else { region.reg(class) };
    if live_out {
        region.live_out(reg);
    }
    Ok(())
}

fn add_instruction(region: &mut RegionBuilder, instruction: Instruction) -> PyResult<()> {
    let (writes, reads, unit, issue, latency, effect, object) = instruction;
    let plain = Timing::alu(named(&UNITS, &unit)?, issue, latency);
    let effect = effect.map(|name| named(&EFFECTS, &name)).transpose()?;
    let mut inst = region.inst(match plain.unit {
        Unit::Matrix => Timing { busy: latency, ..plain },
        Unit::Memory => Timing::memory(issue, latency),
        Unit::Local => Timing { joins: Queues::LOCAL, ..plain },
        _ => plain,
    });
    inst = match effect {
        None => inst,
        Some(Effect::Barrier) => inst.flags(InstFlags::BARRIER),
        Some(Effect::Boundary) => inst.flags(InstFlags::BOUNDARY),
        Some(access) => {
            inst.access(Access { stores: access == Effect::Store, object, ..Access::default() })
        }
    };
    for (operands, flags) in [(writes, OperandFlags::DEF), (reads, OperandFlags::empty())] {
        for (reg, first, count) in operands {
            inst = inst.operand(Reg::new(reg), Lanes::dwords(first.into(), count.into()), flags);
        }
    }
    inst.push();
    Ok(())
}

fn named<T: Copy>(choices: &[(&str, T)], name: &str) -> PyResult<T> {
    let found = choices.iter().find(|(known, _)| *known == name);
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        let known = Vec::from_iter(choices.iter().map(|(known, _)| *known));
        error(format!("`{name}` is not one of {}", known.join(", ")))
    })
}
