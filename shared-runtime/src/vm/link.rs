//! Puts a function's constants straight into its instructions.

use std::any::Any;

use super::{Native, Place};
use crate::code::{Constant, Function, Linked, Op};
use crate::heap::{Immortal, KeyTable, Routine, Value};

/// Makes a compiled function runnable, in every isolate and for the life of the process. This recurses
/// into inner functions, so run it on the compiler's stack.
pub fn link(mut function: Function) -> &'static Routine {
    let constants = std::mem::take(&mut function.constants);
    let key_lists = std::mem::take(&mut function.key_lists);
    let children: Vec<&Routine> = std::mem::take(&mut function.children)
        .into_iter()
        .map(link)
        .collect();
    for op in &mut function.ops {
        match op {
            Op::Load { constant, .. }
            | Op::CallConstant { constant, .. }
            | Op::JumpIfSame { constant, .. }
            | Op::JumpUnlessSame { constant, .. } => {
                constant.0 = value(&constants[constant.0 as usize]).bits()
            }
            Op::Closure { function, .. } => *function = address(children[function.0 as usize]),
            Op::NewRecord { keys, .. } => {
                let list = key_lists[keys.0 as usize]
                    .iter()
                    .filter_map(|key| Immortal::new(value(key)));
                *keys = address(KeyTable::new(list));
            }
            _ => {}
        }
    }
    Place::register(Routine::new(
        function,
        (super::helpers::uncompiled as *const ()).expose_provenance(),
    ))
}

fn address<T>(target: &'static T) -> Linked {
    Linked(std::ptr::from_ref(target).expose_provenance() as u64)
}

/// Always an immortal value.
fn value(constant: &Constant) -> Value {
    match *constant {
        Constant::Nil => Value::NIL,
        Constant::Bool(value) => Value::bool(value),
        Constant::Int(value) => Immortal::integer(value).get(),
        Constant::Float(value) => Value::float(value),
        Constant::Text(ref text) => Immortal::string(text).get(),
        Constant::Symbol(symbol) => Value::symbol(symbol),
        Constant::Absent => Value::ABSENT,
        Constant::Marker(n) => Value::marker(n),
        Constant::Key(key) => Value::key(key),
        Constant::Static(data) => {
            let any: &'static dyn Any = data;
            let callable = any
                .downcast_ref()
                .map(Native::value)
                .or_else(|| any.downcast_ref().map(Routine::value));
            callable.unwrap_or_else(|| Immortal::data(data).get())
        }
    }
}
