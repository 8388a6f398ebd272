//! What the builder refuses, and how a function prints.

use wavesched_ir::{
    Bank, Block, FunctionBuilder, Lanes, Machine, OperandFlags, RegClass, RegisterFile, Timing,
};

const PAIR: RegClass = RegClass::new(Bank::Vector, 2);

fn builder() -> FunctionBuilder {
    let file = || RegisterFile::shared(64, 64, 4);
    FunctionBuilder::new(Machine::new("test", file(), file(), Timing::FREE))
}

#[test]
fn a_read_needs_a_write_unless_it_is_undefined() {
    let reading = |flags| {
        let mut code = builder();
        let never = code.reg(PAIR);
        code.inst(Timing::FREE).operand(never, Lanes::ALL, flags).push();
        code
    };
    let error = reading(OperandFlags::empty()).finish().unwrap_err();
    assert_eq!(error.to_string(), "inst0 reads reg0, which nothing writes");
    assert!(reading(OperandFlags::UNDEF).finish().is_ok());
    assert!(reading(OperandFlags::empty()).finish_as_is().is_ok());
}

#[test]
fn every_block_needs_a_path_from_the_first() {
    let with_edges = |edges: &[(usize, usize)]| {
        let mut code = builder();
        (0..3).for_each(|_| _ = code.block());
        edges.iter().for_each(|&(from, to)| code.edge(Block::new(from), Block::new(to)));
        code
    };
    assert!(with_edges(&[(0, 2), (2, 1)]).finish().is_ok());
    let error = with_edges(&[(0, 1), (2, 2)]).finish().unwrap_err();
    assert!(error.to_string().starts_with("no path leads to block2"), "{error}");
    assert!(with_edges(&[]).finish_as_is().is_ok());
}

#[test]
fn a_function_prints_itself() {
    let mut code = builder();
    let (entry, address, value) = (code.block(), code.argument(PAIR), code.reg(PAIR));
    let body = code.block();
    code.edge(entry, body);
    code.edge(body, body);
    let high = OperandFlags::DEF | OperandFlags::UNDEF;
    code.inst(Timing::memory(1, 90))
        .operand(value, Lanes::dwords(1, 1), high)
        .read(address)
        .loads()
        .push();
    let expected = "\
block0: -> block1
  inst0: reg0:v2  ; Scalar, latency 0, boundary, meta
block1: -> block1
  inst1: undef reg1[0xc]:v2 = reg0  ; Memory, latency 90, load
";
    assert_eq!(code.finish().unwrap().to_string(), expected);
}
