//! The natives that compiled code calls for parts of the syntax.

use shared_runtime::code::{ClassId, Intrinsic};
use shared_runtime::heap::Value;
use shared_runtime::symbol;
use shared_runtime::vm::Native;

use super::show::{self, Style};
use super::{
    array, class, cursor, dict, import, language, number, range, spread, text, unpack, value,
};
use crate::concurrency::context;

pub static APPLY: Native = Native::new("call", 3, spread::apply);
pub static EXTEND: Native = Native::new("...", 2, spread::extend);
pub static SPREAD: Native = Native::new("...", 2, spread::spread);
pub static UNPACK: Native = Native::new("bind", 2, unpack::unpack).variadic();
pub static DICT: Native = Native::new("{}", 1, |vm, args| {
    let entries = array::array(vm, args[0])?;
    dict::of_entries(vm, ClassId::DICT, entries)
});

pub static SPELLED: Native = Native::new("number", 2, number::spelled);
pub static BIN: Native = Native::new("b\"\"", 1, text::literal);
pub static JOIN_BIN: Native = Native::new("b\"\"", 0, text::join_bin).variadic();
pub static WORD: Native = Native::new("word", 0, |vm, parts| {
    show::concat(vm, parts, Style::Verbatim)
})
.variadic();
pub static RANGE: Native = Native::new("..", 2, |vm, args| {
    range::new(vm, args[0], args[1], Value::int(1))
});
/// `x[a..b]`.
pub static SLICE: Native = Native::new("[]", 3, |vm, args| {
    let range = range::new(vm, args[1], args[2], Value::int(1))?;
    language::index(vm, &[args[0], range])
})
.like(Intrinsic::Slice);
pub static COMPLEMENT: Native = Native::new("~", 1, |vm, args| {
    language::unary(vm, args[0], symbol!("(bnot)"), "~", |vm, value| {
        number::complement(vm, value).map(Ok)
    })
});

pub static ITER: Native = Native::new("for", 1, |vm, args| cursor::iter(vm, args[0]));
pub static LOOP_SOURCE: Native = Native::new("for", 1, cursor::loop_source);
pub static LOOP_START: Native = Native::new("for", 1, range::loop_start);
pub static LOOP_END: Native = Native::new("for", 1, range::loop_end);
pub static INPUT: Native = Native::new("for", 0, context::input);

pub static IS_A: Native = Native::new("catch", 2, |vm, args| {
    Ok(value::is_a(vm, args[0], args[1]).into())
});
pub static CLASS: Native = Native::new("class", 3, class::create);
pub static MODULE: Native = Native::new("pub", 1, import::make_module);
