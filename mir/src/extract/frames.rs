//! A region next to a call holds one end of its call frame, and LLVM wants both.

use wavesched_ir::Region;

use crate::MirFunction;
use crate::syntax::statement::Token;

const OPEN: &str = "ADJCALLSTACKUP";
const CLOSE: &str = "ADJCALLSTACKDOWN";

/// The lines above and below `region` that complete its call frames, if it has a part of any.
pub(super) fn missing_ends(parsed: &MirFunction<'_>, region: &Region) -> Option<[String; 2]> {
    let code = region.code(&parsed.function);
    let mut ends = code.filter(|&inst| [OPEN, CLOSE].contains(&parsed.opcode_name(inst)));
    let first = ends.next()?;
    let last = ends.next_back().unwrap_or(first);
    Some([(first, OPEN), (last, CLOSE)].map(|(inst, other)| {
        if parsed.opcode_name(inst) == other {
            return String::new();
        }
        let size = match parsed.statement(inst).operands.first() {
            Some(&Token::Immediate(size)) => size,
            _ => 0,
        };
        // Writing `$exec` keeps it out of every region.
        format!("    {other} {size}, 0, implicit-def dead $scc, implicit-def $exec\n")
    }))
}
