//! `^^` written inside a protected block, which a handler that accepts any value gets to see.
//!
//! The handler is given the String 'Non-local return'. The method is still left, with the handler's value.

use shared_runtime::heap::Value;
use shared_runtime::vm::{Cause, Native, Outcome, Root, Scope, Unwind, Vm};

use super::{Arguments, blocks};

pub static PRIMITIVES: &[Native] = &[
    Native::new("returnsFromMethod:", 1, |vm, args| {
        Ok(blocks::info_in(vm, args, 0)?
            .tree
            .returns_from_method()
            .into())
    }),
    Native::new("handlerIn:for:", 2, |vm, args| {
        vm.tail_call(blocks::HANDLER_FOR.value(), args)
    }),
    Native::scoped("holdReturnOf:", 1, hold),
    Native::new("resumeReturn:with:", 2, resume),
];

/// Runs a block. Gives a List of its value, and then the `^^` that left it if one did.
fn hold(scope: &mut Scope) -> Outcome<Root> {
    let block = scope.arg(0);
    let ending = scope.step(|vm| vm.tail_call(vm.at(block), &[Value::ABSENT]));
    scope.with(|vm| {
        let items = match ending {
            Ok(value) => vec![vm.at(value)],
            Err(flow) => {
                let record = vm.intercept(flow).expect("a step fails only by raising");
                let Cause::Jump { value, .. } = vm[record].cause else {
                    return Err(vm.rethrow(record));
                };
                vec![value, record.value()]
            }
        };
        let list = vm.list(items);
        Ok(vm.root(list))
    })
}

fn resume(vm: &mut Vm, args: &[Value]) -> Outcome {
    match vm.get::<Unwind>(args[0]).map(|held| held.cause) {
        Some(Cause::Jump { token, .. }) => Err(vm.unwind(Cause::Jump {
            token,
            value: args[1],
        })),
        _ => Err(args.expected(vm, 0, "a held return")),
    }
}
