//! Hands the arrays of a machine function to the AMDGPU lowering.

use wavesched::amdgpu::{
    Arg, Bitwise, Class, Definition, Gpu, Index, Instruction, Kernel, Lowering, MemoryOperand,
    Objects, Opcode, Origin, PhysReg, Pointer, Pointers, Scopes, SubReg, asm_statements,
};
use wavesched::ir::{Block, Function, OperandFlags, Reg};

use crate::Refusal;
use crate::bridge::{
    self, Input, Memory, NONE, Operand, OperandKind, PointerKind, Slice, Statement, ValueKind,
};

// Flags cross the bridge as they are.
const _: () = assert!(
    bridge::DEF == OperandFlags::DEF.bits()
        && bridge::UNDEF == OperandFlags::UNDEF.bits()
        && bridge::DEAD == OperandFlags::DEAD.bits()
        && bridge::KILLED == OperandFlags::KILLED.bits()
        && bridge::EARLY_CLOBBER == OperandFlags::EARLY_CLOBBER.bits()
        && bridge::TIED == OperandFlags::TIED.bits()
        && bridge::INTERNAL == OperandFlags::INTERNAL.bits()
        && bridge::IMPLICIT == OperandFlags::IMPLICIT.bits()
        && bridge::DEBUG_USE == OperandFlags::DEBUG.bits()
);

/// What each of the function's names means.
struct Names {
    opcodes: Vec<Opcode>,
    classes: Vec<Class>,
    subregs: Vec<SubReg>,
    physical: Vec<Option<PhysReg>>,
}

impl Names {
    fn new(input: &Input) -> Result<Self, Refusal> {
        let opcode = |name: &Slice<u8>| Opcode::named(&**name).unwrap_or(Opcode::UNKNOWN);
        let physical = |name: &Slice<u8>| PhysReg::named(name.to_ascii_lowercase());
        Ok(Self {
            opcodes: input.opcode_names.iter().map(opcode).collect(),
            classes: known(&input.class_names, |name| Class::named(name.to_ascii_lowercase()))?,
            subregs: known(&input.subreg_names, |name| match name {
                [] => Some(SubReg::WHOLE),
                _ => SubReg::named(name),
            })?,
            physical: input.physical_names.iter().map(physical).collect(),
        })
    }

    #[inline]
    fn arg(&self, input: &Input, operand: &Operand) -> Arg {
        let (index, flags) =
            (operand.value as usize, OperandFlags::from_bits_retain(operand.flags));
        match operand.kind {
            OperandKind::Virtual => {
                Arg::Virtual(Reg::new(index), self.subregs[usize::from(operand.subreg)], flags)
            }
            OperandKind::Physical => {
                self.physical[index].map_or(Arg::Clobbers, |reg| Arg::Physical(reg, flags))
            }
            OperandKind::Immediate => Arg::Immediate(operand.value),
            OperandKind::FrameIndex => Arg::FrameIndex(operand.value as i32),
            OperandKind::Clobbers => Arg::Clobbers,
            OperandKind::Assembly => Arg::Assembly(asm_statements(&input.templates[index])),
            OperandKind::FenceTag => {
                Arg::fence_tag(&input.templates[index], &input.templates[index + 1])
                    .unwrap_or(Arg::Other)
            }
            OperandKind::Other => Arg::Other,
        }
    }
}

fn known<T>(names: &[Slice<u8>], find: impl Fn(&[u8]) -> Option<T>) -> Result<Vec<T>, Refusal> {
    let unknown = |name: &[u8]| Refusal::unable(format!("`{}` is unknown", name.escape_ascii()));
    names.iter().map(|name| find(name).ok_or_else(|| unknown(name))).collect()
}

fn definition(input: &Input, number: u32) -> Definition {
    let (before, value) = (&input.values[..number as usize], &input.values[number as usize]);
    let start = before.last().map_or(0, |last| last.inputs_end);
    let inputs = &input.value_inputs[start as usize..value.inputs_end as usize];
    let bridge::Value { constant, noalias, readonly, captured, defined, nuw, nsw, .. } = *value;
    let index =
        |it: &bridge::ValueInput| Index { value: it.value, bits: it.bits, stride: it.scale };
    let bitwise = |operation| Definition::Bitwise(operation, inputs[0].value, inputs[1].value);
    match value.kind {
        ValueKind::Opaque => Definition::Opaque,
        ValueKind::Argument => Definition::Argument { noalias, captured },
        ValueKind::Global => Definition::Global { defined, constant: readonly },
        ValueKind::Alloca => Definition::Alloca,
        ValueKind::Loaded => Definition::Loaded,
        ValueKind::Element => Definition::Element {
            pointer: inputs[0].value,
            bytes: constant,
            indices: inputs[1..].iter().map(index).collect(),
        },
        ValueKind::Within => Definition::Within(inputs.iter().map(|it| it.value).collect()),
        ValueKind::Linear => {
            let bridge::ValueInput { value, scale, .. } = inputs[0];
            Definition::Linear { value, scale, addend: constant, nuw, nsw }
        }
        ValueKind::And => bitwise(Bitwise::And),
        ValueKind::Or => bitwise(Bitwise::Or),
        ValueKind::Xor => bitwise(Bitwise::Xor),
        ValueKind::ShiftRight => bitwise(Bitwise::ShiftRight),
        ValueKind::Constant => Definition::Constant(constant),
        ValueKind::ThreadId => Definition::ThreadId,
        ValueKind::ZeroExtend => Definition::Extend { value: inputs[0].value, signed: false },
        ValueKind::SignExtend => Definition::Extend { value: inputs[0].value, signed: true },
    }
}

fn memory_operand(
    input: &Input,
    memory: &Memory,
    objects: &mut Objects<u32>,
    pointers: &mut Pointers,
) -> MemoryOperand {
    let given = |number: u32| (number != NONE).then_some(number);
    let within = given(memory.alias_scope).filter(|_| matches!(memory.pointer, PointerKind::Value));
    let object = within.and_then(|within| {
        let scopes = Scopes {
            within,
            apart_from: given(memory.noalias),
            address_space: memory.address_space,
        };
        objects.of(memory.value, scopes, |list| Some(input.scope_lists[list as usize].iter()))
    });
    MemoryOperand {
        loads: memory.loads,
        stores: memory.stores,
        ordered: memory.ordered,
        invariant: memory.invariant,
        dereferenceable: memory.dereferenceable,
        size: given(memory.size),
        address_space: memory.address_space,
        pointer: match memory.pointer {
            PointerKind::Unknown => Pointer::Unknown,
            PointerKind::Value => Pointer::Value(memory.value),
            PointerKind::Constant => Pointer::Constant,
            PointerKind::Pseudo => Pointer::Pseudo,
        },
        offset: memory.offset,
        object,
        origin: match memory.pointer {
            PointerKind::Value => {
                pointers.origin(memory.value, memory.address_space, &mut |value| {
                    definition(input, value)
                })
            }
            _ => Origin::default(),
        },
    }
}

pub(crate) fn function(input: &Input, gpu: &Gpu, kernel: &Kernel) -> Result<Function, Refusal> {
    let names = Names::new(input)?;
    let mut lowering = Lowering::new(gpu, kernel);
    lowering.reserve(input.statements.len());
    for &class in input.classes.iter() {
        lowering.reg(names.classes[class as usize]);
    }
    for edge in input.edges.iter() {
        let add = if edge.taken { Lowering::branch } else { Lowering::edge };
        add(&mut lowering, Block::new(edge.from as usize), Block::new(edge.to as usize));
    }

    let (mut args, mut memory, mut objects) = (Vec::new(), Vec::new(), Objects::default());
    let mut pointers = Pointers::default();
    let (mut next_statement, mut next) = (0, (0, 0));
    let ends =
        |statement: &Statement| (statement.operands_end as usize, statement.memory_end as usize);
    for &block_end in input.block_ends.iter() {
        lowering.block();
        let statements = &input.statements[next_statement..block_end as usize];
        next_statement = block_end as usize;
        for members in statements.split_inclusive(|statement| !statement.bundled_with_next) {
            let (first, end) = (next, ends(&members[members.len() - 1]));
            if end.0 - first.0 >= usize::from(Lowering::IMPLIED) {
                return Err(Refusal::unable("an instruction has more than 65,534 operands"));
            }
            args.clear();
            args.extend(
                input.operands[first.0..end.0].iter().map(|operand| names.arg(input, operand)),
            );
            memory.clear();
            memory.extend(
                input.memory[first.1..end.1]
                    .iter()
                    .map(|operand| memory_operand(input, operand, &mut objects, &mut pointers)),
            );
            let mut instruction = |member: &Statement| {
                let start = std::mem::replace(&mut next, ends(member));
                Instruction {
                    opcode: names.opcodes[member.opcode as usize],
                    no_fp_except: member.no_fp_except,
                    args: &args[start.0 - first.0..next.0 - first.0],
                    memory: &memory[start.1 - first.1..next.1 - first.1],
                }
            };
            match members {
                [only] => lowering.push(&instruction(only)),
                _ => lowering.push_bundle(&members.iter().map(instruction).collect::<Vec<_>>()),
            };
        }
    }
    lowering.finish_as_is().map_err(Refusal::unable)
}
