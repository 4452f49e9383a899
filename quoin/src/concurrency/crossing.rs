//! What may be copied to a worker: plain data, and within a process, portable blocks.

use rust_decimal::Decimal;
use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Dict, Gc, List, Value};
use shared_runtime::lane::{Crossing, Message, Policy, Refused, Traveller};
use shared_runtime::vm::{Clue, Flow, Native, Outcome, Vm};
use shared_runtime::{documented, symbol};

use crate::library::errors::{fail, raise};
use crate::library::typed::{Answer, Read};
use crate::library::{Arguments, blocks, classes, id, maps, objects};

pub static BLOCK_METHODS: &[Native] = &documented![
    /// The block itself, or an error that says why it cannot go to a worker.
    Native::new("portable!", 1, |vm, args| require_portable(vm, args, 0)),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("copies:toProcess:", 2, |vm, args| {
        Ok(vm
            .pack(args[0], &Data(args[1] == Value::TRUE))
            .is_ok()
            .into())
    }),
    Native::new("refuse:within:", 2, |vm, args| {
        Err(refusal_within(vm, args[0], args[1]))
    }),
    // Objects never move, so an address serves for as long as its object is held.
    Native::new("identityOf:", 1, |vm, args| {
        Ok(vm.integer(args[0].bits() as i64))
    }),
    Native::new("frozen:", 1, |vm, args| {
        vm.pack(args[0], &Data(false))
            .map_or(Ok(args[0]), |copy| vm.unpack(copy))
    }),
    Native::new("rendersItself:", 1, |vm, args| {
        Ok((!objects::is_default(vm, args[0], symbol!("s"))).into())
    }),
    Native::new("proxyClassNamed:", 1, proxy_class),
    Native::new("traceInHand", 0, |vm, _| {
        let trace = vm
            .error_in_hand()
            .map(|record| vm[record].trace.to_string());
        Ok(vm.string(&trace.unwrap_or_default()))
    }),
    Native::new("capturesOf:", 1, captures),
    Native::new("envelope:", 1, |vm, args| {
        Ok(vm.alloc(id::ENVELOPE, List::from(args.to_vec())).value())
    }),
];

/// Holds whether the message is for another process.
pub struct Data(pub bool);

impl Policy for Data {
    fn to_process(&self) -> bool {
        self.0
    }

    #[inline]
    fn crossing(&self, vm: &Vm, value: Value) -> Crossing {
        let copies = match value.class() {
            id::BIG_DECIMAL
                if !self.0
                    && let Some(decimal) = Decimal::read(vm, value) =>
            {
                return Crossing::Travel(Box::new(Travelling(decimal)), Vec::new());
            }
            ClassId::LIST
            | ClassId::DICT
            | ClassId::BYTES
            | ClassId::INT
            | ClassId::BIGINT
            | id::ENVELOPE => true,
            ClassId::FUNCTION => value
                .as_closure()
                .and_then(blocks::info_of_closure)
                .is_some_and(|info| info.obstacle.is_none()),
            // A checked List or Map arrives as a plain one.
            class => {
                value.cast::<List>().is_some()
                    || value.cast::<Dict>().is_some() && !is_set(vm, class)
            }
        };
        if copies {
            Crossing::Copy
        } else {
            Crossing::Refuse
        }
    }
}

struct Travelling(Decimal);

impl Traveller for Travelling {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        self.0.answer(vm)
    }
}

fn is_set(vm: &Vm, class: ClassId) -> bool {
    std::iter::successors(vm.existing_class(class), |&class| {
        vm[class]
            .parents
            .last()
            .copied()
            .filter(|&parent| parent != class)
    })
    .any(|class| vm[class].id() == id::SET)
        || class == id::SET
}

#[inline]
pub fn pack(vm: &mut Vm, value: Value, to_process: bool) -> Outcome<Message> {
    vm.pack(value, &Data(to_process))
        .map_err(|Refused(part)| refusal_within(vm, part, value))
}

#[cold]
fn refusal_within(vm: &mut Vm, part: Value, whole: Value) -> Flow {
    let raised = refusal(vm, part);
    vm.advise(raised, place_of_part, whole, part)
}

/// A block's parts are the variables that it captures.
fn place_of_part(
    vm: &mut Vm,
    Clue {
        subject, detail, ..
    }: Clue,
) -> Option<String> {
    let variables = captured(vm, subject)
        .into_iter()
        .map(|(name, value)| (format!("the variable {name}"), value));
    let roots: Vec<_> = variables
        .chain([("the message".to_owned(), subject)])
        .collect();
    vm.locate(detail, &roots, &Data(false))
}

#[cold]
pub fn refusal(vm: &mut Vm, part: Value) -> Flow {
    match blocks::info_of(vm, part).map(|info| &info.obstacle) {
        Some(Some(obstacle)) => fail(vm, format!("the block is not portable: it {obstacle}")),
        Some(None) => raise(vm, id::TYPE_ERROR, "cannot send a Block to another process"),
        None => {
            let class = classes::name_of(vm, part);
            raise(
                vm,
                id::TYPE_ERROR,
                format!("cannot send a {class} to another isolate: it is not plain data"),
            )
        }
    }
}

fn require_portable(vm: &mut Vm, args: &[Value], index: usize) -> Outcome {
    let is_portable = blocks::info_in(vm, args, index)?.obstacle.is_none();
    if is_portable {
        Ok(args[index])
    } else {
        Err(refusal(vm, args[index]))
    }
}

/// The variables that a portable block reads, by name.
fn captures(vm: &mut Vm, args: &[Value]) -> Outcome {
    if require_portable(vm, args, 0)?.as_closure().is_none() {
        return Err(refusal(vm, args[0]));
    }
    let named = captured(vm, args[0]);
    Ok(maps::from_entries(vm, named))
}

/// Nothing, unless it is a block.
fn captured(vm: &Vm, block: Value) -> Vec<(&'static str, Value)> {
    let Some((closure, info)) = block
        .as_closure()
        .and_then(|it| Some((it, blocks::info_of_closure(it)?)))
    else {
        return Vec::new();
    };
    let held = closure.routine().captured.iter().zip(vm.captures(closure));
    let named = held.filter_map(|(captured, &value)| {
        Some((
            &**info.name_of(captured.var)?,
            value.as_cell().map_or(value, Gc::get),
        ))
    });
    named.collect()
}

/// A new class of proxies, which has the name of the class that they stand for.
fn proxy_class(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (name, parent) = (Symbol::new(args.text(vm, 0)?), vm.class(id::PROXY));
    let class = vm.new_class(name, None);
    vm.edit(class).parents.push(parent);
    Ok(class.value())
}
