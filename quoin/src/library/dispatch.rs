//! Finding the method for a send.
//!
//! Lookup goes through a class, its mixins and then its parent. The variants that one class has for a selector
//! form a *tier*, and the first tier with a matching variant wins. When the first tier is one unguarded
//! variant, as it nearly always is, that is called directly, and comes back to [`DISPATCH`] if its types fail.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Class, Gc, Member, Value};
use shared_runtime::vm::{Native, Outcome, Root, Scope, Vm};
use shared_runtime::{object, symbol};

use super::errors::{not_understood, raise};
use super::methods::{self, Variant};
use super::{Arguments, blocks, classes, construct, embedded, globals, id, tags};
use crate::concurrency::proxies;
use crate::lower::{Requirement, Specialised, spread_selector};

/// Takes a selector, then a receiver and arguments.
pub static DISPATCH: Native = Native::new("dispatch", 2, dispatch).variadic();
/// Takes a value and a `Requirement`.
pub static CONFORMS: Native = Native::new("conforms", 2, |vm, args| {
    let requirement = vm
        .as_static(args[1])
        .expect("lowering passes a requirement");
    Ok(conforms(vm, args[0], requirement).into())
});
static CHOOSE: Native = Native::new("dispatch", 2, choose).variadic();
static CHOOSE_BY_GUARDS: Native = Native::scoped("dispatch", 2, choose_by_guards).variadic();

/// The distance to `Object`, which is further than any real ancestor.
const UNTYPED: usize = 1 << 32;

struct Table {
    selector: Symbol,
    tiers: Vec<Vec<Variant>>,
}

object!(Table: tiers);

/// The sides of classes that a send searches, in order.
pub fn lookup_order(vm: &mut Vm, class: ClassId) -> Vec<ClassId> {
    let mut order = vm.ancestry(class);
    // Mixins descend from `Object` too, but it must not hide what comes after them.
    order.sort_by_key(|ancestor| ancestor.instance_side() == id::OBJECT);
    if class.is_meta() {
        order.extend(lookup_order(vm, id::CLASS));
    }
    order
}

pub fn built_in_method(
    vm: &mut Vm,
    side: ClassId,
    name: Symbol,
    receiver: ClassId,
) -> Option<Value> {
    let definition = vm.class_def(side)?;
    let specialised = match side {
        id::ITERATE if methods::replaces_built_in(vm, receiver, symbol!("each:")) => {
            Specialised::Any
        }
        id::ITERATE | ClassId::LIST if vm.inherits(receiver, ClassId::LIST) => Specialised::List,
        id::ITERATE | id::RANGE if receiver == id::RANGE => Specialised::Range,
        _ => Specialised::Any,
    };
    let selector = name.name();
    let native = definition
        .natives(side)
        .find(|native| native.name == selector)
        .map(Native::value);
    native.or_else(|| {
        Some(embedded::method(definition.name, side.is_meta(), selector, specialised)?.value())
    })
}

/// The first `wanted` tiers.
fn tiers(vm: &mut Vm, class: ClassId, name: Symbol, wanted: usize) -> Vec<Vec<Variant>> {
    let mut tiers = Vec::new();
    for side in lookup_order(vm, class) {
        tiers.extend(Some(methods::defined(vm, side, name)).filter(|tier| !tier.is_empty()));
        if tiers.len() >= wanted {
            break;
        }
        tiers.extend(built_in_method(vm, side, name, class).map(|body| {
            vec![Variant {
                body,
                guard: Value::NIL,
            }]
        }));
    }
    tiers
}

/// Everything that a value understands, for completion and hints.
pub fn selectors(vm: &mut Vm, value: Value) -> Vec<&'static str> {
    let sides = lookup_order(vm, value.class());
    sides
        .into_iter()
        .flat_map(|side| own_selectors(vm, side))
        .collect()
}

/// What one side of this very class defines.
pub fn own_selectors(vm: &mut Vm, side: ClassId) -> Vec<&'static str> {
    let mut names = vm.own_method_names(side);
    if let Some(definition) = vm.class_def(side) {
        names.extend(embedded::selectors(definition.name, side.is_meta()));
    }
    names
}

pub fn responds_to(vm: &mut Vm, class: ClassId, name: Symbol) -> bool {
    vm.member(class, name) != Member::Missing || proxies::far_side_defines(vm, class, name)
}

pub fn find_member(vm: &mut Vm, class: ClassId, name: Symbol) -> Member {
    if name == Symbol::CALL {
        return Member::Method(blocks::CALL_OTHER.value());
    }
    if proxies::far_side_defines(vm, class, name) {
        return Member::Missing;
    }
    if [symbol!("value"), symbol!("value:"), spread_selector()].contains(&name)
        && vm.inherits(class, ClassId::FUNCTION)
    {
        return Member::Receiver;
    }
    match tiers(vm, class, name, 1).first().map(Vec::as_slice) {
        None => construct::member(vm, class, name).map_or(Member::Missing, Member::Method),
        Some([only]) if only.guard.is_nil() => {
            Member::Method(construct::specialise(vm, class, only.body))
        }
        Some(_) => {
            let table = table(vm, class, name);
            Member::Method(vm.bind(CHOOSE.value(), table))
        }
    }
}

pub fn missing_member(vm: &mut Vm, name: Symbol, args: &[Value]) -> Outcome {
    if name == spread_selector() {
        let list = vm.list(args[1..].to_vec()).value();
        return vm.tail_send(symbol!("valueWithArgs:"), &[args[0], list]);
    }
    if let Some(outcome) = proxies::forward(vm, name, args) {
        return outcome;
    }
    Err(not_understood(
        vm,
        args[0],
        name.name().split(' ').next().unwrap_or(""),
    ))
}

fn table(vm: &mut Vm, class: ClassId, selector: Symbol) -> Value {
    let tiers = tiers(vm, class, selector, usize::MAX);
    vm.alloc(ClassId::INTERNAL, Table { selector, tiers })
        .value()
}

fn dispatch(vm: &mut Vm, args: &[Value]) -> Outcome {
    let mut args = args.to_vec();
    args[0] = table(vm, args[1].class(), globals::name_in(&args, 0));
    choose(vm, &args)
}

/// How many steps up from the value's class this ancestor is.
fn distance(vm: &mut Vm, value: Value, ancestor: Gc<Class>) -> Option<usize> {
    let class = classes::class_of(vm, value);
    // A class that stands for its instances is one step further off than it is from `Class`.
    let (own, first) = value
        .cast()
        .filter(|_| class != ancestor)
        .map_or((class, 0), |own| (own, 1));
    if own == ancestor {
        return Some(first);
    }
    let (mut level, mut seen) = (vec![own], vec![own]);
    for steps in first + 1.. {
        level = level
            .iter()
            .flat_map(|&class| vm[class].parents.clone())
            .filter(|class| !seen.contains(class))
            .collect();
        if level.is_empty() || level.contains(&ancestor) {
            return Some(steps).filter(|_| !level.is_empty());
        }
        seen.extend(&level);
    }
    None
}

fn required_class(vm: &mut Vm, value: Value, requirement: &Requirement) -> Option<Gc<Class>> {
    if let Some(element) = requirement.element
        && tags::element(vm, value)?.value() != globals::lookup(vm, element)?
    {
        return None;
    }
    let class = globals::lookup(vm, requirement.class)?.cast()?;
    let accepts = classes::is_a(vm, value, class)
        || requirement.or_class && classes::matches(vm, class, value);
    accepts.then_some(class)
}

pub fn conforms(vm: &mut Vm, value: Value, requirement: &Requirement) -> bool {
    requirement.or_nil && value.is_nil() || required_class(vm, value, requirement).is_some()
}

/// Lower is more specific. `None` if the arguments do not have the variant's types.
fn score(vm: &mut Vm, variant: Variant, args: &[Value]) -> Option<usize> {
    let requirements = variant
        .requirements()
        .iter()
        .chain(std::iter::repeat(&None));
    let mut total = 0;
    for (&value, requirement) in args.iter().zip(requirements) {
        total += match requirement {
            None => UNTYPED,
            Some(requirement) if requirement.or_nil && value.is_nil() => 2,
            Some(requirement) => {
                let class = required_class(vm, value, requirement)?;
                distance(vm, value, class)? * 2 + usize::from(requirement.element.is_none())
            }
        };
    }
    Some(total * 2 + usize::from(variant.guard.is_nil()))
}

/// The variants whose types match, each with its rank, best first. It stops at a tier that is sure to answer.
fn ranked(vm: &mut Vm, args: &[Value]) -> Vec<((usize, usize), Variant)> {
    let table = args[0]
        .cast::<Table>()
        .expect("a dispatcher is bound to its table");
    let mut found = Vec::new();
    for tier in 0..vm[table].tiers.len() {
        for index in 0..vm[table].tiers[tier].len() {
            let variant = vm[table].tiers[tier][index];
            found.extend(score(vm, variant, &args[2..]).map(|score| ((tier, score), variant)));
        }
        if found.iter().any(|(_, variant)| variant.guard.is_nil()) {
            break;
        }
    }
    found.sort_by_key(|&(rank, _)| rank);
    found
}

/// Calls the one winner. The arguments are a table, a receiver and the send's own.
fn conclude(vm: &mut Vm, winners: &[Value], args: &[Value]) -> Outcome {
    if let [winner] = winners {
        return vm.tail_call(*winner, &args[1..]);
    }
    let selector = vm
        .get::<Table>(args[0])
        .map_or("", |table| table.selector.name());
    if winners.is_empty() {
        return Err(not_understood(vm, args[1], selector));
    }
    let names: Vec<&str> = args[1..]
        .iter()
        .map(|&arg| classes::name_of(vm, arg).name())
        .collect();
    let (receiver, types, count) = (names[0], names[1..].join(", "), winners.len());
    let message = format!(
        "ambiguous dispatch for '{selector}' on {receiver} with argument type(s) ({types}): \
         {count} equally-specific candidates"
    );
    Err(raise(vm, id::AMBIGUOUS_METHOD_ERROR, message))
}

fn choose(vm: &mut Vm, args: &[Value]) -> Outcome {
    let ranked = ranked(vm, args);
    let best = ranked
        .chunk_by(|a, b| a.0 == b.0)
        .next()
        .unwrap_or_default();
    match best {
        [(_, only)] if only.guard.is_nil() => vm.tail_call(only.body, &args[1..]),
        [(_, first), ..] if !first.guard.is_nil() => vm.tail_call(CHOOSE_BY_GUARDS.value(), args),
        _ => conclude(
            vm,
            &best
                .iter()
                .map(|(_, variant)| variant.body)
                .collect::<Vec<_>>(),
            args,
        ),
    }
}

fn choose_by_guards(scope: &mut Scope) -> Outcome<Root> {
    let args = scope.args();
    let values =
        |vm: &Vm, roots: &[Root]| roots.iter().map(|&root| vm.at(root)).collect::<Vec<_>>();
    let ranked: Vec<_> = scope.with(|vm| {
        let ranked = ranked(vm, &values(vm, &args));
        let root = |(rank, Variant { body, guard })| {
            (
                rank,
                vm.root(body),
                (!Value::is_nil(guard)).then(|| vm.root(guard)),
            )
        };
        ranked.into_iter().map(root).collect()
    });
    let mut winners = Vec::new();
    for equals in ranked.chunk_by(|a, b| a.0 == b.0) {
        for &(_, body, guard) in equals {
            let verdict = guard
                .map(|guard| scope.call(guard, &args[1..]))
                .transpose()?;
            if verdict.is_none_or(|verdict| scope.with(|vm| blocks::is_truthy(vm.at(verdict)))) {
                winners.push(body);
            }
        }
        if !winners.is_empty() {
            break;
        }
    }
    scope.with(|vm| {
        conclude(vm, &values(vm, &winners), &values(vm, &args)).map(|value| vm.root(value))
    })
}

/// `perform:args:`.
pub fn perform(vm: &mut Vm, args: &[Value]) -> Outcome {
    let selector = classes::selector_in(vm, args, 1)?;
    let mut all = vec![args[0]];
    if !args[2].is_nil() {
        let given = args.list(vm, 2)?;
        all.extend(vm[given].iter());
    }
    vm.tail_send(selector, &all)
}
