//! Instructions that edits add, and the branches whose meaning is known.

mod common;

use common::{block, edited, function, parse};
use wavesched_ir::{Bank, Block, Branch, Editor, Inst, Lanes, Operand, Primitive, Reg};

#[test]
fn added_instructions_read_back_as_what_they_were() {
    let input = "%0:sgpr_128 = IMPLICIT_DEF\n%1:vreg_64 = IMPLICIT_DEF";
    let out = edited(&block(input), |function| {
        let primitives = function.machine().primitives.clone().unwrap();
        let mut editor = Editor::new(function);
        let [mask, pair, held] = [
            primitives.mask,
            primitives.class(Bank::Scalar, 2).unwrap(),
            primitives.class(Bank::Accumulator, 2).unwrap(),
        ]
        .map(|class| Operand::new(editor.add_reg(class), Lanes::ALL));
        let part = |reg, first, count| Operand::new(Reg::new(reg), Lanes::dwords(first, count));
        let mut insts = editor.insts(Block::new(0)).to_vec();
        insts.extend([
            editor.add_inst(Primitive::Copy, &[held, part(1, 0, 2)]),
            editor.add_inst(Primitive::Select, &[pair, part(0, 0, 2), part(0, 2, 2)]),
            editor.add_inst(Primitive::ConditionMask, &[mask]),
            editor.add_inst(
                Primitive::ThreadSelect,
                &[part(1, 0, 1), part(1, 0, 1), part(1, 1, 1), mask],
            ),
        ]);
        editor.arrange(Block::new(0), insts);
        *function = editor.finish().0;
    });
    let added = "%4:areg_64 = COPY %1
%3:sgpr_64 = S_CSELECT_B64 %0.sub0_sub1, %0.sub2_sub3, implicit $scc
%2:sreg_32_xm0_xexec = S_CSELECT_B32 -1, 0, implicit $scc
%1.sub0 = V_CNDMASK_B32_e64 0, %1.sub0, 0, %1.sub1, %2, implicit $exec";
    assert_eq!(out, block(&format!("{input}\n{added}")));

    let module = parse(&out);
    let read = module.functions()[0].function();
    let found: Vec<_> = (0..6).filter_map(|inst| read.primitive(Inst::new(inst))).collect();
    let expected =
        [Primitive::Copy, Primitive::Select, Primitive::ConditionMask, Primitive::ThreadSelect];
    assert_eq!(found, expected);
}

#[test]
fn only_a_branch_on_the_flag_alone_is_known() {
    let branch = |end: &str| {
        let body = format!("bb.0:\nS_CMP_EQ_U32 0, 0, implicit-def $scc\n{end}\nbb.1:\nS_ENDPGM 0");
        parse(&function("", &body)).functions()[0].function().branch(Block::new(0))
    };
    let (again, exit) = (Block::new(0), Block::new(1));
    assert_eq!(
        branch("S_CBRANCH_SCC1 %bb.0, implicit $scc"),
        Some(Branch { if_set: again, if_clear: exit })
    );
    assert_eq!(
        branch("S_CBRANCH_SCC1 %bb.1, implicit $scc\nS_BRANCH %bb.0"),
        Some(Branch { if_set: exit, if_clear: again })
    );
    assert_eq!(
        branch("S_CBRANCH_SCC0 %bb.0, implicit $scc"),
        Some(Branch { if_set: exit, if_clear: again })
    );
    assert_eq!(branch("S_CBRANCH_SCC1 %bb.0, implicit undef $scc"), None);
    assert_eq!(branch("S_CBRANCH_VCCZ %bb.0, implicit $vcc"), None);
    assert_eq!(
        branch("S_CBRANCH_SCC1 %bb.0, implicit $scc\nS_CBRANCH_EXECZ %bb.0, implicit $exec"),
        None
    );
}
