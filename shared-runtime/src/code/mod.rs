//! From a front end's tree to register bytecode.
//!
//! A front end lowers its syntax to the small [`Expr`] tree, through [`At`]. [`compile`] then decides
//! which variables need cells, allocates registers and picks instructions, once for every language.

mod build;
mod captures;
mod emit;
mod function;
mod intrinsic;
mod names;
mod op;
mod tree;

pub use build::At;
pub(crate) use emit::stop_before_calls;
pub use emit::{compile, compile_within};
pub(crate) use function::{CaptureFrom, Cleanup, Handler, HandlerKind};
pub use function::{Captured, Function, Signature};
pub use intrinsic::Intrinsic;
pub use names::{ClassId, Global, Symbol};
pub(crate) use op::{Comparison, FieldCache, KEYED, Linked, Op, Reg};
pub use tree::{Constant, Expr, Label, Lambda, Node, Operator, Param, Rest, Truth, Var};
