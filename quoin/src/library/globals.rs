//! Constants and classes by name. The built-in ones are bound when they are first read.

use shared_runtime::code::{ClassId, Global, Symbol};
use shared_runtime::heap::{Dict, Value};
use shared_runtime::symbol;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::errors::fail;
use super::{built_in_named, io};
use crate::lower::global;

/// `Name <- value`.
pub static DEFINE: Native = Native::new("<-", 2, define);
/// `Name = value`.
pub static ASSIGN: Native = Native::new("=", 2, assign);

pub fn lookup(vm: &mut Vm, global: Global) -> Option<Value> {
    vm.global(global).or_else(|| {
        let value = match global.name().name() {
            "[IO]Stdout" => io::handle(vm, "stdout"),
            "[IO]Stderr" => io::handle(vm, "stderr"),
            // Where the library's classes keep their settings.
            "[Core]State" => vm.alloc(ClassId::DICT, Dict::default()).value(),
            name => vm.class(built_in_named(name)?).value(),
        };
        vm.set_global(global, value);
        Some(value)
    })
}

pub fn named(vm: &mut Vm, name: Symbol) -> Option<Value> {
    lookup(vm, global(name.name()))
}

/// The name with its namespace, even if that is the root.
pub fn qualified(name: Symbol) -> String {
    if name.name().starts_with('[') {
        name.to_string()
    } else {
        format!("[/]{name}")
    }
}

pub fn name_in(args: &[Value], index: usize) -> Symbol {
    args[index]
        .as_symbol()
        .expect("lowering passes names as symbols")
}

fn define(vm: &mut Vm, args: &[Value]) -> Outcome {
    let name = name_in(args, 0);
    if named(vm, name).is_some() {
        return Err(fail(
            vm,
            format!(
                "Global {} is already defined in this scope",
                qualified(name)
            ),
        ));
    }
    vm.set_global(global(name.name()), args[1]);
    Ok(args[1])
}

fn assign(vm: &mut Vm, args: &[Value]) -> Outcome {
    let name = name_in(args, 0);
    // This twin is set for each global that began with an assignment.
    let assignable = Global::new(symbol!("assignable"), name);
    if vm.global(assignable).is_none() && named(vm, name).is_some() {
        return Err(fail(
            vm,
            format!("Can't modify global constant {}", qualified(name)),
        ));
    }
    vm.set_global(assignable, Value::TRUE);
    vm.set_global(global(name.name()), args[1]);
    Ok(args[1])
}
