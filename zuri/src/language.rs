//! The runtime's questions, each passed to the part of the library that answers it.

use shared_runtime::code::{ClassId, Global, Intrinsic, Operator, Symbol};
use shared_runtime::heap::{Member, Value};
use shared_runtime::isolate::{Dialect, admission};
use shared_runtime::task::Manners;
use shared_runtime::vm::{ClassDef, Fault, Flow, Language, Outcome, Vm};

use crate::concurrency::{failure, scope, subscription};
use crate::library::{self, compare, console, error, import, iteration, member, operator};

pub static DIALECT: Dialect = Dialect {
    language: &Zuri,
    manners: Manners {
        preemptive: false,
        drains: false,
        unwinds_on_signal: false,
    },
    keeps_globals: true,
    reset: |vm| {
        error::forget_latest(vm);
        console::release_captures(vm);
        scope::forget_open(vm);
        subscription::release_all(vm);
        admission::release_heap_charge(vm);
    },
};

struct Zuri;

impl Language for Zuri {
    fn classes(&self) -> &'static [ClassDef] {
        &library::CLASSES
    }

    fn find_member(&self, vm: &mut Vm, class: ClassId, name: Symbol) -> Member {
        member::find(vm, class, name)
    }

    fn missing_member(&self, vm: &mut Vm, name: Symbol, args: &[Value]) -> Outcome {
        member::missing(vm, name, args)
    }

    fn operator_method(&self, operator: Operator) -> Option<Symbol> {
        operator::method_for(operator)
    }

    fn intrinsics(&self) -> &'static [Intrinsic] {
        use Intrinsic::*;
        &[Character, Join, KeysAreFields, TrueInstances, WholeFloats]
    }

    fn operator(&self, vm: &mut Vm, operator: Operator, operands: &[Value]) -> Outcome {
        operator::apply(vm, operator, operands)
    }

    fn next(&self, vm: &mut Vm, cursor: Value, _: usize) -> Outcome {
        iteration::next(vm, cursor)
    }

    fn get_field(&self, vm: &mut Vm, object: Value, name: Symbol) -> Outcome {
        member::get(vm, object, name)
    }

    fn set_field(&self, vm: &mut Vm, object: Value, name: Symbol, value: Value) -> Outcome {
        member::set(vm, object, name, value)
    }

    fn missing_global(&self, vm: &mut Vm, global: Global) -> Outcome {
        import::missing_global(vm, global)
    }

    fn fault(&self, vm: &mut Vm, fault: Fault) -> Flow {
        error::for_fault(vm, fault)
    }

    fn describe_error(&self, vm: &mut Vm, error: Value) -> String {
        format!("Unhandled {}", error::headline(vm, error))
    }

    fn is_cancellation(&self, vm: &mut Vm, error: Value) -> bool {
        failure::is_cancellation(vm, error)
    }

    fn hash_key(&self, vm: &Vm, key: Value) -> u32 {
        compare::hash(vm, key)
    }
}
