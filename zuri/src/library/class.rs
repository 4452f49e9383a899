//! Declaring classes, and constructing their instances.
//!
//! A class's table of instance methods is complete, as it starts from a copy of its parent's. Its static
//! methods are on its meta side, its static fields are a dict in `extra`, and both are found through parents.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use shared_runtime::code::{self, At, ClassId, Lambda, Rest as RestParameter, Symbol, Var};
use shared_runtime::heap::{Class, Dict, Gc, Layout, List, Member, Routine, Value};
use shared_runtime::source::Source;
use shared_runtime::symbol;
use shared_runtime::vm::{Native, Outcome, Vm, link};

use super::error::{ERROR, PROPERTY_ERROR, RANGE_ERROR, Raise, TYPE_ERROR};
use super::native::{Rest, function};
use super::package::helper;
use super::{show, subclass};

pub static DECLARE: Native = function!(declare);
pub static EXTEND: Native = function!(extend);
pub static INHERITED_METHOD: Native = function!(inherited_method);
pub static INHERITED_MEMBER: Native = function!(inherited_member);

/// The constructor of a class that has none.
static KEEP: Native = Native::new("@new", 1, |_, args| Ok(args[0])).variadic();

/// What is known of a class before its declaration runs.
pub struct Blueprint {
    pub name: Symbol,
    /// Given if the class is the same one whenever its module is loaded.
    pub identity: Option<u64>,
    pub inherits: bool,
    pub methods: Vec<Symbol>,
    pub static_methods: Vec<Symbol>,
    pub fields: Vec<Symbol>,
    /// The fields that `@new` assigns.
    pub assigned_fields: Vec<Symbol>,
    pub static_fields: Vec<Symbol>,
    /// Whether any field's first value must be computed for each instance.
    pub computed: bool,
}

impl Blueprint {
    pub fn new(name: Symbol, identity: Option<u64>, inherits: bool) -> Blueprint {
        let [
            methods,
            static_methods,
            fields,
            assigned_fields,
            static_fields,
        ] = Default::default();
        let computed = false;
        Blueprint {
            name,
            identity,
            inherits,
            methods,
            static_methods,
            fields,
            assigned_fields,
            static_fields,
            computed,
        }
    }
}

/// A process-wide identity for a class.
pub fn new_identity() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A class that may be inherited from or extended. Other built-in classes have no instances of the usual kind.
fn open_class(vm: &mut Vm, value: Value, action: &str) -> Outcome<Gc<Class>> {
    let Some(class) = value.cast::<Class>() else {
        let given = show::type_name(vm, value);
        return vm.fail(
            TYPE_ERROR,
            format!("can only {action} a class, got {given}"),
        );
    };
    let (id, name) = (vm[class].id(), vm[class].name);
    let may_be_parent =
        !vm.is_built_in(id) || vm.inherits(id, ERROR) || subclass::PARENTS.contains(&id);
    if action == "inherit from" && !may_be_parent {
        return vm.fail(
            TYPE_ERROR,
            format!("cannot inherit from the built-in class '{name}'"),
        );
    }
    Ok(class)
}

fn declare(
    vm: &mut Vm,
    blueprint: Value,
    parent: Value,
    methods: Gc<List>,
    static_methods: Gc<List>,
    defaults: Gc<List>,
    initialise: Value,
) -> Outcome {
    let Some(blueprint) = vm.as_static::<Blueprint>(blueprint) else {
        return Ok(Value::NIL);
    };
    let parent = blueprint
        .inherits
        .then(|| open_class(vm, parent, "inherit from"))
        .transpose()?;
    let (layout, defaults) = fields(vm, blueprint, parent, defaults)?;

    let mut tables = [
        parent
            .map(|parent| vm[parent].methods[0].clone())
            .unwrap_or_default(),
        Dict::default(),
    ];
    let sides = [
        (&blueprint.methods, methods),
        (&blueprint.static_methods, static_methods),
    ];
    for (table, (names, functions)) in tables.iter_mut().zip(sides) {
        names
            .iter()
            .zip(vm[functions].iter())
            .for_each(|(&name, &function)| table.set(Value::symbol(name), function));
    }
    let key = Value::symbol(symbol!("<fields>"));
    match tables[0].get(key) {
        Some(_) if blueprint.fields.is_empty() => {}
        Some(inherited) => {
            let steps = vm.list(vec![inherited, initialise]).value();
            tables[0].set(key, vm.bind(helper(symbol!("_initialise")), steps));
        }
        None if blueprint.computed => tables[0].set(key, initialise),
        None => {}
    }
    let mut statics = Dict::default();
    blueprint
        .static_fields
        .iter()
        .for_each(|&name| statics.set(Value::symbol(name), Value::NIL));
    let statics = vm.alloc(ClassId::DICT, statics).value();

    // A copy of a module's class may have arrived before the module was loaded here.
    let arrived = blueprint
        .identity
        .and_then(|identity| vm.adopt_class(identity));
    let identity = blueprint.identity.unwrap_or_else(new_identity);
    let class = arrived.unwrap_or_else(|| vm.new_class(blueprint.name, Some(identity)));
    let mut edit = if arrived.is_some() {
        vm.edit_class(class)
    } else {
        vm.edit(class)
    };
    (edit.parents, edit.methods, edit.extra) = (parent.into_iter().collect(), tables, statics);
    edit.set_fields(layout, defaults);
    Ok(class.value())
}

/// The parent's fields and then the class's own, with their first values.
fn fields(
    vm: &mut Vm,
    blueprint: &Blueprint,
    parent: Option<Gc<Class>>,
    own_defaults: Gc<List>,
) -> Outcome<(&'static Layout, Vec<Value>)> {
    let inherited = parent.map_or(&[][..], |parent| vm[parent].layout().fields());
    let mut seen = HashSet::default();
    let native_field = parent
        .filter(|&parent| subclass::PARENTS.contains(&vm[parent].id()))
        .map(|_| subclass::field());
    let all = inherited
        .iter()
        .chain(&native_field)
        .chain(&blueprint.fields)
        .chain(&blueprint.assigned_fields);
    let names: Vec<Symbol> = all.copied().filter(|&name| seen.insert(name)).collect();
    let Some(layout) = Layout::of(&names) else {
        return vm.fail(
            RANGE_ERROR,
            format!(
                "there may be at most {} fields or kinds of class",
                Layout::LIMIT
            ),
        );
    };
    let mut defaults = parent
        .map(|parent| vm[parent].defaults().to_vec())
        .unwrap_or_default();
    defaults.resize(names.len(), Value::NIL);
    let is_error = parent.is_some_and(|parent| vm.inherits(vm[parent].id(), ERROR));
    let type_name = is_error.then(|| (symbol!("type"), vm.string(blueprint.name.name())));
    for (name, value) in type_name.into_iter().chain(
        blueprint
            .fields
            .iter()
            .copied()
            .zip(vm[own_defaults].to_vec()),
    ) {
        layout
            .slot(name)
            .into_iter()
            .for_each(|slot| defaults[slot] = value);
    }
    while defaults.pop_if(|value| value.is_nil()).is_some() {}
    Ok((layout, defaults))
}

/// Takes the class, and then each method's name and function.
fn extend(vm: &mut Vm, target: Value, Rest(methods): Rest) -> Outcome<()> {
    let class = open_class(vm, target, "extend")?;
    for pair in methods.chunks_exact(2) {
        vm.edit_class(class).methods[0].set(pair[0], pair[1]);
    }
    Ok(())
}

/// What `parent.name(...)` calls, with `self` as its first argument.
fn inherited_method(vm: &mut Vm, parent: Gc<Class>, name: Symbol) -> Outcome {
    match vm.member(vm[parent].id(), name) {
        Member::Method(method) => Ok(method),
        _ if name == symbol!("@new") => Ok(KEEP.value()),
        _ => vm.fail(
            PROPERTY_ERROR,
            format!("undefined method '{name}' on class '{}'", vm[parent].name),
        ),
    }
}

fn inherited_member(vm: &mut Vm, parent: Gc<Class>, name: Symbol, this: Value) -> Outcome {
    match vm.field(this, name) {
        Some(value) => Ok(value),
        None => inherited_method(vm, parent, name).map(|method| vm.bind(method, this)),
    }
}

/// What calling a class does.
pub fn constructor(vm: &mut Vm, class: ClassId) -> Member {
    let [new, initialise] =
        [symbol!("@new"), symbol!("<fields>")].map(|name| match vm.member(class, name) {
            Member::Method(method) => Some(method),
            _ => None,
        });
    let signature = new
        .and_then(Value::as_closure)
        .map(|closure| &closure.routine().signature);
    Member::Constructor(match (initialise, signature) {
        (None, _) => new.unwrap_or(KEEP.value()),
        (Some(_), Some(signature)) if signature.rest.is_none() => {
            initialiser(Some(signature.params.len()))
        }
        (Some(_), _) if new.is_none() => initialiser(Some(0)),
        (Some(_), _) => initialiser(None),
    })
}

/// A constructor that computes the fields, and then passes `@new` this many arguments, `self` included. For
/// none it calls no `@new`, and for `None` it passes them all.
fn initialiser(arity: Option<usize>) -> Value {
    static MADE: LazyLock<Mutex<HashMap<Option<usize>, &Routine>>> = LazyLock::new(Mutex::default);
    let make = || {
        let (at, this, rest) = (At::default(), Var::fresh(), Var::fresh());
        let others: Vec<Var> = (1..arity.unwrap_or(0)).map(|_| Var::fresh()).collect();
        let finish = match arity {
            Some(0) => at.get(this),
            Some(_) => at.send(
                at.get(this),
                symbol!("@new"),
                others.iter().map(|&var| at.get(var)),
            ),
            None => at.send(
                at.field(at.get(this), symbol!("@new")),
                symbol!("apply"),
                [at.get(rest)],
            ),
        };
        let body = at.sequence([at.send(at.get(this), symbol!("<fields>"), []), finish]);
        let lambda = Lambda {
            rest: arity.is_none().then_some(RestParameter {
                var: rest,
                class: ClassId::LIST,
            }),
            library: true,
            ..Lambda::new(symbol!("@new"), [this].into_iter().chain(others), body)
        };
        code::compile(&lambda, &Source::new("<library>", ""))
            .ok()
            .map(link)
    };
    let mut made = MADE.lock();
    let routine = made.get(&arity).copied().or_else(make);
    made.extend(routine.map(|routine| (arity, routine)));
    drop(made);
    // Only an absurd number of parameters can fail to compile.
    routine.map_or_else(|| initialiser(None), Routine::value)
}

/// The dict that holds a static field, which may be an ancestor's.
pub fn static_holder(vm: &Vm, class: Gc<Class>, name: Symbol) -> Option<Gc<Dict>> {
    let ancestry = std::iter::successors(Some(class), |&class| vm[class].parents.first().copied());
    ancestry
        .filter_map(|class| vm[class].extra.as_dict())
        .find(|&it| vm[it].get(Value::symbol(name)).is_some())
}
