//! Quoin's answers to what the runtime asks of a language.

use shared_runtime::code::{ClassId, Global, Intrinsic, Operator, Symbol};
use shared_runtime::heap::{Member, Value};
use shared_runtime::io::signal;
use shared_runtime::isolate::Dialect;
use shared_runtime::symbol;
use shared_runtime::task::Manners;
use shared_runtime::vm::{ClassDef, Fault, Flow, Language, Outcome, Vm, Vocabulary};

use crate::concurrency::{self, channels};
use crate::library::errors::{self, fail, raise};
use crate::library::{
    CLASSES, classes, dispatch, globals, hints, id, keys, lists, numbers, overriding, strings,
};
use crate::lower::selector_for;

pub static DIALECT: Dialect = Dialect {
    language: &Quoin,
    manners: Manners {
        preemptive: true,
        drains: false,
        unwinds_on_signal: true,
    },
    keeps_globals: false,
    reset: |vm| {
        concurrency::job::reset(vm);
        crate::library::loading::reset(vm);
    },
};

struct Quoin;

impl Language for Quoin {
    fn classes(&self) -> &'static [ClassDef] {
        CLASSES
    }

    fn find_member(&self, vm: &mut Vm, class: ClassId, name: Symbol) -> Member {
        dispatch::find_member(vm, class, name)
    }

    fn missing_member(&self, vm: &mut Vm, name: Symbol, args: &[Value]) -> Outcome {
        dispatch::missing_member(vm, name, args)
    }

    fn operator_method(&self, operator: Operator) -> Option<Symbol> {
        selector_for(operator)
    }

    fn intrinsics(&self) -> &'static [Intrinsic] {
        use Intrinsic::*;
        &[Join, Lookup, TextOrder, WideIntegers]
    }

    fn operator(&self, vm: &mut Vm, operator: Operator, operands: &[Value]) -> Outcome {
        let direct = match (operator, operands) {
            (Operator::Add, &[left, right]) if left.as_string().is_some() => {
                strings::append(vm, left, right)
            }
            (Operator::Concat, parts) => return strings::concatenate(vm, parts),
            (Operator::GetIndex | Operator::SetIndex | Operator::Append, _) => {
                lists::operate(vm, operator, operands)
            }
            (Operator::Truth, &[value]) => return Err(overriding::unfit_condition(vm, value)),
            (Operator::New, &[class]) => {
                return Ok(class
                    .cast()
                    .map_or(Value::NIL, |class| vm.instance(class).value()));
            }
            (_, &[left, right]) => numbers::operate(vm, operator, left, right),
            _ => None,
        };
        direct.unwrap_or_else(|| {
            vm.tail_send(
                selector_for(operator).unwrap_or(symbol!("operator")),
                operands,
            )
        })
    }

    fn next(&self, vm: &mut Vm, channel: Value, _: usize) -> Outcome {
        channels::next(vm, &[channel])
    }

    fn get_field(&self, _: &mut Vm, _: Value, _: Symbol) -> Outcome {
        Ok(Value::NIL)
    }

    fn set_field(&self, vm: &mut Vm, object: Value, name: Symbol, _: Value) -> Outcome {
        let class = classes::name_of(vm, object);
        Err(fail(
            vm,
            format!("No instance variable '@{name}' declared on '{class}'"),
        ))
    }

    fn missing_global(&self, vm: &mut Vm, global: Global) -> Outcome {
        globals::lookup(vm, global).ok_or_else(|| {
            let cause = match concurrency::job::is_worker(vm) {
                true => {
                    "it is not defined in the worker, which has only the library and its own unit"
                }
                false => "nothing with that name is in scope",
            };
            let message = format!("undefined name `{}` — {cause}", global.name());
            let raised = raise(vm, id::NAME_ERROR, message);
            vm.advise(
                raised,
                hints::global,
                Value::NIL,
                Value::symbol(global.name()),
            )
        })
    }

    fn fault(&self, vm: &mut Vm, fault: Fault) -> Flow {
        errors::from_fault(vm, fault)
    }

    /// A shell leaves its loop after a Ctrl-C only if we die of the signal. It reports that as status 130 too.
    fn status_after_signal(&self, number: i32) -> Option<i32> {
        let is_ctrl_c = number == signal::SIGINT && !signal::was_interrupted_by_parent();
        (!is_ctrl_c).then_some(128 + number)
    }

    fn describe_error(&self, vm: &mut Vm, error: Value) -> String {
        format!("error: {}", errors::describe(vm, error))
    }

    fn vocabulary(&self) -> Vocabulary {
        Vocabulary {
            task: "task",
            isolate: "worker",
            helper: Some(id::HELPER),
        }
    }

    fn hash_key(&self, vm: &Vm, key: Value) -> u32 {
        keys::built_in_hash(vm, key)
    }
}
