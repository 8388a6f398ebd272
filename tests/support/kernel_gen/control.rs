//! Sequences of statements, branches and loops.

use super::writer::{Type, Writer};
use super::{arithmetic, memory, special};

type Statement = fn(&mut Writer);

/// Straight-line statements, each with its relative frequency.
const STATEMENTS: [(u32, Statement); 15] = [
    (24, arithmetic::chain),
    (4, arithmetic::slow),
    (4, arithmetic::select),
    (10, arithmetic::convert),
    (1, arithmetic::indexed_element),
    (16, memory::load),
    (10, memory::store),
    (3, memory::atomic),
    (1, memory::fence),
    (2, memory::barrier),
    (1, special::call),
    (3, special::inline_assembly),
    (4, special::cross_lane),
    (4, special::matrix),
    (3, special::hint),
];

const MAX_DEPTH: u32 = 3;

/// Writes `count` statements, those inside branches and loops included.
pub fn statements(w: &mut Writer, mut count: u32, depth: u32) {
    while count > 0 {
        if depth < MAX_DEPTH && count >= 4 && w.one_in(6) {
            let inner = w.between(3, count - 1);
            let construct = w.choose(&[branch, repeat]);
            construct(w, inner, depth + 1);
            count -= inner;
        } else {
            straight_line(w);
        }
        count -= 1;
    }
}

fn straight_line(w: &mut Writer) {
    let mut ticket = w.between(1, STATEMENTS.iter().map(|(weight, _)| weight).sum());
    for (weight, statement) in STATEMENTS {
        if ticket <= weight {
            return statement(w);
        }
        ticket -= weight;
    }
}

/// A uniform or a divergent condition.
fn condition(w: &mut Writer) -> String {
    if w.one_in(3) {
        let value = w.uniform();
        w.temp(format!("icmp ugt i32 {value}, 40"))
    } else {
        arithmetic::comparison(w)
    }
}

/// An `if`, with or without an `else`, and a value merged from its arms.
fn branch(w: &mut Writer, count: u32, depth: u32) {
    let (condition, ty) = (condition(w), w.type_in_scope());
    let [then, otherwise, join] = ["then", "else", "join"].map(|name| w.fresh(name));
    w.line(format!("br i1 {condition}, label %{then}, label %{otherwise}"));
    let else_count = w.choose(&[0, count / 2]);
    let [a, b] = [(then, count - else_count), (otherwise, else_count)].map(|(label, count)| {
        w.start_block(&label);
        let value = w.scoped(|w| {
            statements(w, count, depth);
            w.operand(ty)
        });
        w.line(format!("br label %{join}"));
        format!("[ {value}, %{} ]", w.block)
    });
    w.start_block(&join);
    w.define(ty, format!("phi {ty} {a}, {b}"));
}

/// A loop with a carried value, a uniform or divergent trip count, and perhaps a second exit.
/// Its counter is read afterwards, when lanes that left at different times disagree about it.
fn repeat(w: &mut Writer, count: u32, depth: u32) {
    let ty = w.type_in_scope();
    let initial = w.operand(ty);
    let limit = if w.one_in(2) { w.uniform() } else { w.operand(Type::I32) };
    let [head, rest, latch, exit] = ["loop", "rest", "latch", "exit"].map(|name| w.fresh(name));
    let [next_counter, next_carried] = ["%count", "%carry"].map(|name| w.fresh(name));
    let before = w.block.clone();
    w.line(format!("br label %{head}"));

    w.start_block(&head);
    let counter = w.temp(format!("phi i32 [ 0, %{before} ], [ {next_counter}, %{latch} ]"));
    let carried =
        w.temp(format!("phi {ty} [ {initial}, %{before} ], [ {next_carried}, %{latch} ]"));
    let derived = w.temp(format!("xor i32 {counter}, %lane"));
    let has_break = w.one_in(2);
    w.scoped(|w| {
        w.offer(Type::I32, derived.clone());
        w.offer(ty, carried.clone());
        statements(w, count / 2, depth);
        if has_break {
            let leave = condition(w);
            w.line(format!("br i1 {leave}, label %{exit}, label %{rest}"));
            w.start_block(&rest);
        }
        statements(w, count - count / 2, depth);
        let (step, add) = (w.operand(ty), if ty.float { "fadd" } else { "add" });
        w.line(format!("{next_carried} = {add} {ty} {carried}, {step}"));
    });
    w.line(format!("br label %{latch}"));

    w.start_block(&latch);
    w.line(format!("{next_counter} = add i32 {counter}, 1"));
    let again = w.temp(format!("icmp ult i32 {next_counter}, {limit}"));
    w.line(format!("br i1 {again}, label %{head}, label %{exit}"));

    w.start_block(&exit);
    w.offer(Type::I32, counter);
    w.offer(Type::I32, derived);
    w.offer(ty, if has_break { carried } else { next_carried });
}

/// Stores what is still unread, then reads `held` in a last loop, into which LLVM sinks nothing.
pub fn epilogue(w: &mut Writer, held: &[(Type, String)]) {
    w.store_unread(0);
    if held.is_empty() {
        return;
    }
    let before = w.block.clone();
    w.line("br label %drain");
    w.start_block("drain");
    w.line(format!("%trip = phi i32 [ 0, %{before} ], [ %next_trip, %drain ]"));
    let mut digest = w.temp("xor i32 %trip, %lane");
    for (ty, value) in held {
        if ty.elements > 1 {
            w.line(format!("store volatile {ty} {value}, ptr addrspace(1) %out, align 16"));
        } else {
            // Alternating operations keep LLVM from combining the values before the loop.
            let bits = w.temp(format!("bitcast {ty} {value} to i32"));
            let sum = w.temp(format!("add i32 {digest}, {bits}"));
            digest = w.temp(format!("xor i32 {sum}, %trip"));
        }
    }
    w.line(format!("store volatile i32 {digest}, ptr addrspace(1) %out"));
    w.line("%next_trip = add i32 %trip, 1");
    w.line("%more = icmp ult i32 %next_trip, %n");
    w.line("br i1 %more, label %drain, label %done");
    w.start_block("done");
}
