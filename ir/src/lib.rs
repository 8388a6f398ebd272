//! Functions, liveness, regions and dependence graphs for wavesched.
//!
//! Nothing here knows an opcode or a text format. A front end describes a [`Machine`], and says of
//! each instruction what it reads, writes and costs.

mod builder;
mod cfg;
mod dag;
mod display;
mod edit;
mod form;
mod function;
mod guards;
mod ids;
mod inst;
mod lanes;
mod layout;
mod liveness;
mod machine;
mod memory;
mod operand;
mod primitive;
mod region;
mod scoreboard;
pub mod ssa;
mod timing;

pub use builder::{BuildError, FunctionBuilder, InstBuilder, MAX_INSTRUCTIONS};
pub use cfg::ControlFlow;
pub use dag::{Dag, DagBuilder, Dependence, DependenceKind, GuardNode, PhysUse, ValueInfo};
pub use edit::{Edit, Editor};
pub use form::Form;
pub use function::Function;
pub use guards::{Guard, Guards};
pub use ids::{Block, Inst, Node, Reg, Value};
pub use inst::{Hint, InstDesc, InstFlags, Kinds, Pin};
pub use lanes::Lanes;
pub use layout::{Dwords, Layout};
pub use liveness::{Around, LiveSet, Liveness};
pub use machine::{Limiter, Machine, RegisterFile, WaveLimits};
pub use memory::{Access, Allocations, Domains, Fence, Span, Writers};
pub use operand::{Bank, Operand, OperandFlags, PhysOperand, RegClass};
pub use primitive::{Branch, Primitive, Primitives};
pub use region::Region;
pub use scoreboard::{Ready, Scoreboard};
pub use timing::{Queues, Timing, Unit};
