//! Calling blocks and asking about them. The `lower` module explains a block's first argument.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Closure, Gc, List, Value};
use shared_runtime::library::text;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object, symbol};

use super::errors::record;
use super::{Arguments, dispatch, id};
use crate::lower::BlockInfo;

/// Takes a handler or a List of them, and an error. Gives the first that accepts it, or nil.
pub static HANDLER_FOR: Native = Native::new("catch:", 2, handler_for);
/// What happens when something other than a closure is called as a block.
pub static CALL_OTHER: Native = Native::new("value", 2, call_other).variadic();

pub static METHODS: &[Native] = &documented![
    /// `arguments` Calls it with the items of a List. `value` and `value:` take none and one.
    Native::new("valueWithArgs:", 2, with_arguments),
    /// `receiver` Calls it with another `self`.
    Native::new("valueWithSelf:", 2, |vm, args| call_with_self(vm, args, args[1], &[])),
    /// `argument receiver` Calls it with another `self`. A List is spread over the parameters.
    Native::new("value:withSelf:", 3, with_arguments_and_self),
    /// How many parameters it has.
    Native::new("arity", 1, |vm, args| Ok(Value::count(info_in(vm, args, 0)?.tree.parameters.len()))),
    /// The names of its parameters.
    Native::new("args", 1, parameter_names),
    /// Its name as a Symbol, or nil.
    Native::new("name", 1, name),
    /// Its source text.
    Native::new("code", 1, code),
    /// A List of its file, line and column.
    Native::new("source", 1, source),
];

/// A method's body as a block. It has no lexical `self`, so it must not be passed `ABSENT`.
struct MethodBody(Value);

object!(MethodBody: 0);

pub fn method_body(vm: &mut Vm, method: Value) -> Value {
    vm.alloc(ClassId::FUNCTION, MethodBody(method)).value()
}

pub fn is_truthy(value: Value) -> bool {
    !value.is_nil() && value != Value::FALSE
}

fn closure_of(vm: &Vm, block: Value) -> Option<Gc<Closure>> {
    vm.get(block)
        .map_or(block, |&MethodBody(method)| method)
        .as_closure()
}

pub fn info_of_closure(closure: Gc<Closure>) -> Option<&'static BlockInfo> {
    BlockInfo::of(closure.routine())
}

pub fn info_of(vm: &Vm, block: Value) -> Option<&'static BlockInfo> {
    info_of_closure(closure_of(vm, block)?)
}

pub fn info_in(vm: &mut Vm, args: &[Value], index: usize) -> Outcome<&'static BlockInfo> {
    info_of(vm, args[index]).ok_or_else(|| args.expected(vm, index, "Block"))
}

#[inline]
pub fn block_in(vm: &mut Vm, args: &[Value], index: usize) -> Outcome {
    closure_of(vm, args[index])
        .map(|_| args[index])
        .ok_or_else(|| args.expected(vm, index, "Block"))
}

fn call_other(vm: &mut Vm, args: &[Value]) -> Outcome {
    let Some(&MethodBody(method)) = vm.get(args[0]) else {
        return vm.tail_send(symbol!("valueWithSelfOrArg:"), &args[..2]);
    };
    vm.tail_call(
        method,
        &[&[args[1].present().unwrap_or_default()], &args[2..]].concat(),
    )
}

fn with_arguments(vm: &mut Vm, args: &[Value]) -> Outcome {
    let given = args.list(vm, 1)?;
    let all = [&[Value::ABSENT], &vm[given][..]].concat();
    vm.tail_call(args[0], &all)
}

fn call_with_self(vm: &mut Vm, args: &[Value], receiver: Value, given: &[Value]) -> Outcome {
    let info = info_in(vm, args, 0)?;
    let takes_it_bare = info.selector.is_some() || info.tree.parameters.is_empty();
    let first = if takes_it_bare {
        receiver
    } else {
        record(vm, id::RECEIVER, &[(symbol!("value"), receiver)])
    };
    vm.tail_call(args[0], &[&[first], given].concat())
}

/// A List is spread over the parameters.
fn with_arguments_and_self(vm: &mut Vm, args: &[Value]) -> Outcome {
    let given = vm
        .get::<List>(args[1])
        .map_or(vec![args[1]], |list| list.to_vec());
    call_with_self(vm, args, args[2], &given)
}

fn parameter_names(vm: &mut Vm, args: &[Value]) -> Outcome {
    let parameters = &info_in(vm, args, 0)?.tree.parameters;
    Ok(text::list(
        vm,
        parameters.iter().map(|parameter| &*parameter.name),
    ))
}

fn name(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(info_in(vm, args, 0)?
        .tree
        .name
        .as_deref()
        .map_or(Value::NIL, |name| Value::symbol(Symbol::new(name))))
}

/// The text of a block, braces included.
pub fn code_of(closure: Gc<Closure>) -> Option<&'static str> {
    closure
        .routine()
        .source
        .text()
        .get(info_of_closure(closure)?.tree.span.range())
}

fn code(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(closure_of(vm, args[0])
        .and_then(code_of)
        .map_or(Value::NIL, |code| vm.string(code)))
}

/// The file, the line from 1 and the column from 0.
fn source(vm: &mut Vm, args: &[Value]) -> Outcome {
    let span = info_in(vm, args, 0)?.tree.span;
    let Some(closure) = closure_of(vm, args[0]) else {
        return Ok(Value::NIL);
    };
    let source = &closure.routine().source;
    let (file, position) = (vm.string(source.name()), source.position(span.start));
    Ok(vm
        .list(vec![
            file,
            Value::count(position.line),
            Value::count(position.column - 1),
        ])
        .value())
}

fn handler_for(vm: &mut Vm, args: &[Value]) -> Outcome {
    let handlers = vm
        .get::<List>(args[0])
        .map_or(vec![args[0]], |list| list.to_vec());
    for index in 0..handlers.len() {
        let requirement = info_in(vm, &handlers, index)?
            .requirements
            .first()
            .and_then(Option::as_ref);
        if requirement.is_none_or(|requirement| dispatch::conforms(vm, args[1], requirement)) {
            return Ok(handlers[index]);
        }
    }
    Ok(Value::NIL)
}
