//! Any text is refused with a place in it, or else is written, edited or not, as readable MIR.
#![no_main]

use wavesched_ir::{Function, Inst, OperandFlags, Reg};
use wavesched_mir::{Edit, MirFunction, Module, TargetOptions};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = TargetOptions { mcpu: Some("gfx1100".into()), ..TargetOptions::default() };
    let module = match Module::parse(text, &options) {
        Ok(module) => module,
        Err(error) => return assert!(text.get(error.span).is_some()),
    };
    module.functions().iter().for_each(ask_everything);

    let originals: Vec<_> = module.functions().iter().map(|f| f.function().clone()).collect();
    let edited = originals.iter().cloned().map(edit).collect();
    for functions in [originals, edited] {
        let mut out = Vec::new();
        let edits = functions.iter().map(|f| Edit { occupancy: Some(3), ..Edit::new(f) });
        module.write(&edits.collect::<Vec<_>>(), &mut out).unwrap();
        let out = String::from_utf8(out).unwrap();
        let again = Module::parse(&out, &options).unwrap_or_else(|error| panic!("{error}\n{out}"));
        let counts = again.functions().iter().map(|f| f.function().inst_count());
        assert!(counts.eq(functions.iter().map(Function::inst_count)), "{out}");
    }
});

fn ask_everything(mir: &MirFunction<'_>) {
    for inst in (0..mir.function().inst_count()).map(Inst::new) {
        assert!(mir.inst_text(inst).contains(mir.opcode_name(inst)) && mir.inst_line(inst) > 1);
        mir.source_location(inst);
    }
    for reg in (0..mir.function().reg_count()).map(Reg::new) {
        assert!(mir.reg_name(reg).starts_with('%'));
        mir.reg_number(reg);
    }
}

/// Reverses each block but for its last instruction, and puts a copy with new registers and other
/// flags before each one.
fn edit(mut function: Function) -> Function {
    for block in function.blocks() {
        let mut insts = function.insts(block).to_vec();
        let last = insts.len().saturating_sub(1);
        insts[..last].reverse();
        function.insts_mut(block).clear();
        for inst in insts {
            let copy = function.copy_inst(inst);
            for index in 0..function.operands(copy).len() {
                let reg = function.copy_reg(function.operands(copy)[index].reg);
                let operand = &mut function.operands_mut(copy)[index];
                operand.reg = reg;
                operand.flags ^= OperandFlags::UNDEF;
            }
            function.insts_mut(block).extend([copy, inst]);
        }
    }
    function
}
