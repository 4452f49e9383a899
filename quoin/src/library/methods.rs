//! Defining methods, and the `Method` objects that definitions give.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Gc, Value};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object};

use super::errors::fail;
use super::{Arguments, blocks, classes, dispatch, id, overriding};
use crate::lower::Requirement;

/// Takes `self`, the body, its guard or nil, and whether the selector must exist already.
pub static DEFINE: Native = Native::new("->", 4, define);

pub static METHODS: &[Native] = &documented![
    /// Its selector, as a Symbol.
    Native::new("selector", 1, |vm, args| Ok(Value::symbol(method(vm, args)?.selector))),
    /// Whether it was defined with `-->`.
    Native::new("extension?", 1, |vm, args| Ok(method(vm, args)?.overrides.into())),
    /// Its body.
    Native::new("block", 1, |vm, args| method(vm, args).map(|method| blocks::method_body(vm, method.body))),
    /// `receiver` Runs it with this `self`.
    Native::new("callOn:", 2, |vm, args| {
        method(vm, args).and_then(|method| vm.tail_call(method.body, &args[1..]))
    }),
];

#[derive(Clone, Copy)]
pub struct Variant {
    pub body: Value,
    /// A function of the same arguments, or nil.
    pub guard: Value,
}

object!(Variant: body, guard);

impl Variant {
    pub fn requirements(self) -> &'static [Option<Requirement>] {
        self.body
            .as_closure()
            .and_then(blocks::info_of_closure)
            .map_or(&[], |info| info.requirements)
    }

    fn is_replaced_by(self, newer: Variant) -> bool {
        let typed = |variant: Variant| {
            variant
                .requirements()
                .iter()
                .enumerate()
                .filter(|(_, need)| need.is_some())
        };
        self.guard.is_nil() && newer.guard.is_nil() && typed(self).eq(typed(newer))
    }
}

/// What a class's table of methods holds for one selector.
struct Variants(Vec<Variant>);

object!(Variants: 0);

#[derive(Clone, Copy)]
pub struct Method {
    pub selector: Symbol,
    body: Value,
    overrides: bool,
}

object!(Method: body);

fn method(vm: &mut Vm, args: &[Value]) -> Outcome<Method> {
    args.object(vm, 0, "Method")
        .map(|method: Gc<Method>| vm[method])
}

/// The variants that the program has defined on this side of this very class.
pub fn defined(vm: &mut Vm, side: ClassId, selector: Symbol) -> Vec<Variant> {
    let class = vm.class(side);
    let held = vm[class].side(side).get(Value::symbol(selector));
    held.and_then(|held| vm.get::<Variants>(held))
        .map_or(Vec::new(), |variants| variants.0.clone())
}

/// Whether a program's class, or one object's hidden class, has a method that takes every send of this selector.
pub fn replaces_built_in(vm: &mut Vm, class: ClassId, selector: Symbol) -> bool {
    let takes_all = |variant: &Variant| {
        variant.guard.is_nil() && variant.requirements().iter().all(Option::is_none)
    };
    !vm.is_built_in(class) && defined(vm, class, selector).iter().any(takes_all)
}

fn define(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (variant, overrides) = (
        Variant {
            body: args[1],
            guard: args[2],
        },
        args[3] == Value::TRUE,
    );
    let selector = variant
        .body
        .as_closure()
        .expect("lowering passes a closure")
        .routine()
        .name;
    let side = classes::extensible_side(vm, args[0])?;
    overriding::check_definition(vm, side, selector)?;
    if overrides && !dispatch::responds_to(vm, side, selector) {
        let class = vm.class(side);
        let class = vm[class].name;
        return Err(fail(
            vm,
            format!("Method {selector} does not exist in hierarchy of Class {class} to override"),
        ));
    }
    let mut variants = defined(vm, side, selector);
    variants.retain(|older| !older.is_replaced_by(variant));
    variants.push(variant);
    let variants = vm.alloc(ClassId::INTERNAL, Variants(variants)).value();
    vm.define_method(side, selector, variants);
    Ok(vm
        .alloc(
            id::METHOD,
            Method {
                selector,
                body: variant.body,
                overrides,
            },
        )
        .value())
}
