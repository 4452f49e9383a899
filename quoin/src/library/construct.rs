//! Making instances.
//!
//! `Point.new:{ x = 1; y = 2 }` is lowered to a send of the made-up selector `new: x y `. Its method is compiled
//! here, for that class and those names: it sets the fields and runs the initialisers, base first. It reaches
//! the nth initialiser by sending `init n`, so that it holds nothing of one isolate's and can be shared.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use parking_lot::Mutex;

use shared_runtime::code::{At, ClassId, Lambda, Operator, Symbol, Var, compile};
use shared_runtime::heap::{Class, Gc, Layout, Routine, Value};
use shared_runtime::source::Source;
use shared_runtime::source::parse::on_compiler_stack;
use shared_runtime::vm::{Native, Outcome, Vm, link};
use shared_runtime::{documented, symbol};

use super::errors::raise;
use super::{Arguments, blocks, classes, globals, id, methods, overriding, restrictions};

/// An array, as only a static's own contents have one address, which `specialise` looks for.
pub static METHODS: [Native; 2] = documented![
    /// An instance, after `init` has run.
    Native::new("new", 1, new),
    /// `block` An instance whose fields take the values that the block assigns to their names.
    Native::new("new:", 2, new_with_block),
];
static REFUSE: Native = Native::new("new", 2, refuse).variadic();

/// What a constructor does. Each `usize` is the place of one of its arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Plan {
    arguments: usize,
    fields: Vec<(Symbol, usize)>,
    initialisers: Vec<(Symbol, Vec<Option<usize>>)>,
}

static COMPILED: LazyLock<Mutex<HashMap<Plan, &'static Routine>>> = LazyLock::new(Mutex::default);

impl Plan {
    fn compile(&self) -> Option<&'static Routine> {
        let (at, class, object) = (At::default(), Var::fresh(), Var::fresh());
        let params: Vec<Var> = (0..self.arguments).map(|_| Var::fresh()).collect();
        let mut steps = vec![at.bind(object, at.operate(Operator::New, [at.get(class)]))];
        steps.extend(
            self.fields
                .iter()
                .map(|&(field, from)| at.set_field(at.get(object), field, at.get(params[from]))),
        );
        for (selector, places) in &self.initialisers {
            let args = places
                .iter()
                .map(|place| place.map_or(at.nil(), |place| at.get(params[place])));
            steps.push(at.send(at.get(object), *selector, args));
        }
        steps.push(at.get(object));
        let lambda = Lambda::new(
            symbol!("new"),
            std::iter::once(class).chain(params),
            at.sequence(steps),
        );
        compile(
            &Lambda {
                library: true,
                ..lambda
            },
            &Source::new("<new>", ""),
        )
        .ok()
        .map(link)
    }
}

/// A class and its ancestors, each after its parent and then its mixins.
fn base_first(vm: &Vm, class: Gc<Class>) -> Vec<Gc<Class>> {
    let (mut order, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![(class, false)]);
    while let Some((class, expanded)) = pending.pop() {
        if expanded {
            order.push(class);
        } else if seen.insert(vm[class].id()) {
            pending.push((class, true));
            if let Some((&parent, mixins)) = vm[class].parents.split_last() {
                pending.extend(
                    mixins
                        .iter()
                        .rev()
                        .chain([&parent])
                        .map(|&ancestor| (ancestor, false)),
                );
            }
        }
    }
    order
}

/// Each ancestor's `init:` and `init`, at places `2n` and `2n + 1`.
fn initialisers(vm: &mut Vm, class: Gc<Class>) -> Vec<Option<Value>> {
    let mut found = Vec::new();
    for ancestor in base_first(vm, class) {
        let side = vm[ancestor].id();
        found.extend([symbol!("init:"), symbol!("init")].map(|name| {
            let defined = methods::defined(vm, side, name)
                .last()
                .map(|variant| variant.body);
            defined.or_else(|| super::dispatch::built_in_method(vm, side, name, side))
        }));
    }
    found
}

/// Brings a class's layout up to date with its ancestors' headers, unless it cannot have instances.
fn prepare(vm: &mut Vm, class: Gc<Class>) -> Result<&'static Layout, String> {
    let name = vm[class].name;
    if restrictions::is_abstract(vm[class].id())
        || classes::traits(vm, class).is_some_and(|traits| traits.is_abstract)
    {
        return Err(format!(
            "Cannot instantiate abstract class {}",
            globals::qualified(name)
        ));
    }
    let (mut fields, mut seen) = (Vec::new(), HashSet::new());
    let id = vm[class].id();
    for ancestor in super::dispatch::lookup_order(vm, id) {
        if let Some(advice) = restrictions::other_way_to_make(ancestor) {
            return Err(format!(
                "Cannot construct {} with new — {advice}",
                globals::qualified(name)
            ));
        }
        let ancestor = vm.class(ancestor);
        fields.extend(
            vm.class_def(vm[ancestor].id())
                .into_iter()
                .flat_map(|def| def.fields)
                .map(|name| Symbol::new(name)),
        );
        fields.extend(
            classes::traits(vm, ancestor)
                .into_iter()
                .flat_map(|traits| &traits.fields),
        );
    }
    fields.retain(|&field| seen.insert(field));
    let layout = Layout::of(&fields).ok_or(format!(
        "{name} passes the limit of {} fields or layouts",
        Layout::LIMIT
    ))?;
    if !std::ptr::eq(layout, vm[class].layout()) {
        vm.edit(class).set_fields(layout, Vec::new());
    }
    Ok(layout)
}

/// An instance whose fields are all nil, and for which no `init` has run. `None` if the class cannot have one.
pub fn blank_instance(vm: &mut Vm, class: Gc<Class>) -> Option<Value> {
    prepare(vm, class).ok()?;
    Some(vm.instance(class).value())
}

/// `names` are those that a block has bound, or `None` for a plain `new`, which does not run `init:`.
fn try_constructor(vm: &mut Vm, class: Gc<Class>, names: Option<&[&str]>) -> Result<Value, String> {
    let layout = prepare(vm, class)?;
    if names.is_none()
        && let Some(advice) = restrictions::factory_for(vm[class].id())
    {
        let name = globals::qualified(vm[class].name);
        return Err(format!("Cannot construct {name} with new — use {advice}"));
    }
    let bound = names.unwrap_or_default();
    let fields = bound
        .iter()
        .map(|name| Symbol::new(name))
        .zip(0..)
        .filter(|&(name, _)| layout.slot(name).is_some());
    let mut plan = Plan {
        arguments: bound.len(),
        fields: fields.collect(),
        initialisers: Vec::new(),
    };
    let selector = |place: usize| Symbol::new(&format!("init {place}"));
    for (index, pair) in initialisers(vm, class).chunks(2).enumerate() {
        if let Some(info) = pair[0]
            .filter(|_| names.is_some())
            .and_then(|keyed| blocks::info_of(vm, keyed))
        {
            let places = info
                .tree
                .parameters
                .iter()
                .map(|wanted| bound.iter().position(|&name| *name == *wanted.name));
            plan.initialisers
                .push((selector(index * 2), places.collect()));
        } else if pair[1].is_some() {
            plan.initialisers
                .push((selector(index * 2 + 1), Vec::new()));
        }
    }
    let mut compiled = COMPILED.lock();
    if let Some(routine) = compiled.get(&plan) {
        return Ok(routine.value());
    }
    let routine = plan.compile().ok_or("this `new:` binds too many names")?;
    compiled.insert(plan, routine);
    Ok(routine.value())
}

fn constructor(vm: &mut Vm, class: ClassId, names: Option<&[&str]>) -> Value {
    let class = vm.class(class);
    try_constructor(vm, class, names).unwrap_or_else(|reason| refusal(vm, &reason))
}

/// A method that raises a ClassError.
fn refusal(vm: &mut Vm, reason: &str) -> Value {
    let reason = vm.string(reason);
    vm.bind(REFUSE.value(), reason)
}

/// The method for one of the made-up selectors.
pub fn member(vm: &mut Vm, side: ClassId, selector: Symbol) -> Option<Value> {
    match selector.name().split_once(' ')? {
        ("new:", names) if side.is_meta() => {
            if let Some(reason) = overriding::late_constructor(vm, side) {
                return Some(refusal(vm, &reason));
            }
            let names: Vec<&str> = names.split_whitespace().collect();
            Some(constructor(vm, side, Some(&names)))
        }
        ("init", place) => {
            let class = vm.class(side);
            *initialisers(vm, class).get(place.parse::<usize>().ok()?)?
        }
        _ => None,
    }
}

/// The class's own constructor in place of the general `new`. Any other method is left alone.
pub fn specialise(vm: &mut Vm, side: ClassId, method: Value) -> Value {
    if method == METHODS[0].value() && side.is_meta() {
        constructor(vm, side, None)
    } else {
        method
    }
}

fn new(vm: &mut Vm, args: &[Value]) -> Outcome {
    args.object::<Class>(vm, 0, "Class")?;
    let constructor = constructor(vm, args[0].class(), None);
    vm.tail_call(constructor, args)
}

/// `new:` with a block that was not lowered in place.
fn new_with_block(vm: &mut Vm, args: &[Value]) -> Outcome {
    let Some((block, info)) = args[1]
        .as_closure()
        .and_then(|block| Some((block, blocks::info_of_closure(block)?)))
    else {
        return Err(args.expected(vm, 1, "Block"));
    };
    let routine = info.configurer(block.routine(), |lower| {
        on_compiler_stack(lower).unwrap_or_else(|_| lower())
    });
    let routine = routine.map_err(|error| raise(vm, id::PARSE_ERROR, &error.message))?;
    let configurer = vm
        .closure_like(routine, block)
        .ok_or_else(|| args.expected(vm, 1, "a Block that binds fields"))?;
    vm.tail_call(configurer.value(), &args[..1])
}

fn refuse(vm: &mut Vm, args: &[Value]) -> Outcome {
    Err(raise(
        vm,
        id::CLASS_ERROR,
        args[0].as_str().unwrap_or_default(),
    ))
}
