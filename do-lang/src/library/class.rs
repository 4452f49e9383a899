//! Making classes, and finding their members.
//!
//! A class is closed, so its table is merged with those of its parents once, when it is made. Only built-in
//! ancestors are searched later. An instance of a subclass of a built-in type keeps its value in `<base>`.

use shared_runtime::code::{ClassId, Global, Symbol};
use shared_runtime::heap::{Class, Dict, Gc, Layout, List, Member, Value};
use shared_runtime::vm::{ClassDef, Native, Outcome, Vm};
use shared_runtime::{documented, object, symbol};

use super::class_ids::*;
use super::error::{self, expected, raise, type_error};
use super::module::{Builtin, Module};
use super::value::{self, cast};
use super::{STD, array};
use crate::lower::ReturnsReceiver;

/// Marks a name in a class's table as a field.
const FIELD: Value = Value::marker(0);

/// How compiled code describes a member.
#[derive(Clone, Copy)]
pub enum MemberKind {
    Method,
    Field,
    /// Has a function that gives its first value.
    ComputedField,
}

/// A field that is read and written through functions. Either may be nil.
#[derive(Clone, Copy, Default)]
pub struct Property {
    pub get: Value,
    pub set: Value,
}

object!(Property: get, set);

/// What a class made by a program keeps as its `extra`.
#[derive(Default)]
struct Defaults {
    /// For each field, its first value.
    constants: Dict,
    /// For some of them, a function that gives it instead.
    computed: Dict,
}

object!(Defaults: constants, computed);

/// The `extra` of a module's class. For a file, the class's table has each export's global's name.
pub enum Exports {
    Builtin(&'static Module),
    File { home: Symbol },
}

object!(Exports);

static KEEP: Native = Native::new("(init)", 0, |vm, args| match args {
    [instance] => Ok(*instance),
    _ => Err(raise(vm, UNEXPECTED_POS_ERROR, "0")),
})
.variadic();

static INIT_ERROR: Native = Native::new("(init)", 2, |vm, args| {
    let class = cast::<Class>(vm, args[0], "a type")?;
    error::init(vm, vm[class].id(), args[1], &args[2..])
})
.variadic();

static REFUSE: Native = Native::new("(init)", 1, |vm, args| {
    let class = cast::<Class>(vm, args[0], "a type")?;
    Err(type_error(
        vm,
        format!("{} is not instantiable", vm[class].name),
    ))
})
.variadic()
.keyed();

pub static FUNCTIONS: &[Native] = &documented![
    /// `method` As `#[getter]`, makes a method what reading the field of its name calls.
    Native::new("getter", 1, |vm, args| {
        Ok(vm.alloc(GETTER, Property { get: args[0], set: Value::NIL }).value())
    }),
    /// `method` As `#[setter]`, makes a method what assigning the field of its name calls.
    Native::new("setter", 1, |vm, args| {
        Ok(vm.alloc(SETTER, Property { get: Value::NIL, set: args[0] }).value())
    }),
    Native::new("_blank", 1, blank),
    Native::new("_set_field", 3, set_field),
    Native::new("_get_field", 2, |vm, args| {
        let name = args[1].as_symbol().ok_or_else(|| expected(vm, "a Sym", args[1]))?;
        vm.field(args[0], name).map_or_else(|| super::language::get_field(vm, args[0], name), Ok)
    }),
];

pub static GETTER_METHODS: &[Native] = &documented![
    /// `object` Reads the field.
    Native::new("get", 2, |vm, args| {
        let property = cast::<Property>(vm, args[0], "a getter")?;
        vm.tail_call(vm[property].get, &args[1..])
    }),
];

pub static SETTER_METHODS: &[Native] = &documented![
    /// `object value` Assigns the field.
    Native::new("set", 3, |vm, args| {
        let property = cast::<Property>(vm, args[0], "a setter")?;
        vm.tail_call(vm[property].set, &args[1..])
    }),
];

static CALL_PROPERTY: Native = Native::new("call", 2, call_property).variadic().keyed();

/// `object.name(...)`, where `name` has a getter.
fn call_property(vm: &mut Vm, args: &[Value]) -> Outcome {
    let getter = cast::<Property>(vm, args[0], "a getter").map(|property| vm[property].get)?;
    if let Some(name) = getter
        .as_native()
        .and_then(|native| native.name.strip_prefix('.'))
    {
        let class = value::type_name(vm, args[1]);
        return Err(type_error(
            vm,
            format!("{class}.{name} is a field, not a method"),
        ));
    }
    STD.call(vm, "_call_result", &[&[getter], &args[1..]].concat())
}

/// A member's name as a program writes it.
pub fn written(name: Symbol) -> &'static str {
    name.name().split('#').next().unwrap_or_default()
}

/// Whether instances of its subclasses need no value of the built-in type inside them.
fn is_abstract(vm: &mut Vm, id: ClassId) -> bool {
    [
        VALUE,
        ITERABLE,
        ITER,
        SINKABLE,
        SINK,
        GETTER,
        SETTER,
        ClassId::FUNCTION,
    ]
    .contains(&id)
        || vm.inherits(id, ERROR)
}

/// Takes the name, the parents, and for each declaration its kind, its names and its value.
pub fn create(vm: &mut Vm, args: &[Value]) -> Outcome {
    let name = args[0].as_symbol().unwrap_or(Symbol::CALL);
    let parents = array::array(vm, args[1]).map(|parents| vm[parents].to_vec())?;
    let parents: Vec<Gc<Class>> = parents
        .into_iter()
        .map(|parent| cast(vm, parent, "a type as a parent"))
        .collect::<Outcome<_>>()?;
    let (mut members, own) = own_members(vm, args[2])?;
    let mut defaults = Defaults::default();
    for &parent in &parents {
        inherit(vm, parent, &mut members, &mut defaults);
    }
    for (name, value) in own.constants.iter() {
        defaults.constants.set(name, value);
        defaults
            .computed
            .position(name)
            .map(|at| defaults.computed.remove_at(at));
    }
    own.computed
        .iter()
        .for_each(|(name, function)| defaults.computed.set(name, function));

    let (fields, values): (Vec<Symbol>, Vec<Value>) = defaults
        .constants
        .iter()
        .filter_map(|(name, value)| Some((name.as_symbol()?, value)))
        .unzip();
    let layout = Layout::of(&fields)
        .ok_or_else(|| raise(vm, RUNTIME_ERROR, "too many fields, or distinct classes"))?;
    let (class, extra) = (
        vm.new_class(name, None),
        vm.alloc(ClassId::INTERNAL, defaults).value(),
    );
    // Nothing has looked at the class yet, so no cache needs clearing.
    let mut edit = vm.edit(class);
    (edit.parents, edit.methods[0], edit.extra) = (parents, members, extra);
    edit.set_fields(layout, values);
    Ok(class.value())
}

fn own_members(vm: &mut Vm, declarations: Value) -> Outcome<(Dict, Defaults)> {
    let (mut members, mut defaults) = (Dict::default(), Defaults::default());
    for declaration in array::array(vm, declarations)
        .map(|all| vm[all].to_vec())?
        .chunks_exact(3)
    {
        let &[kind, names, value] = declaration else {
            continue;
        };
        let is = |wanted: MemberKind| kind == Value::int(wanted as i32);
        for name in vm
            .get::<List>(names)
            .map(|names| names.to_vec())
            .unwrap_or_default()
        {
            let member = if is(MemberKind::Method) {
                as_member(vm, value)
            } else {
                FIELD
            };
            let member = match members.get(name) {
                Some(earlier) => paired(vm, earlier, member).ok_or_else(|| {
                    let name = name.as_symbol().map_or("", written);
                    raise(
                        vm,
                        RUNTIME_ERROR,
                        format!("class_create: duplicate class member `{name}`"),
                    )
                })?,
                None => member,
            };
            members.set(name, member);
            if is(MemberKind::ComputedField) {
                defaults.computed.set(name, value);
                defaults.constants.set(name, Value::NIL);
            } else if is(MemberKind::Field) {
                defaults.constants.set(name, value);
            }
        }
    }
    Ok((members, defaults))
}

/// A decorator may have turned a method into a getter or a setter.
fn as_member(vm: &mut Vm, method: Value) -> Value {
    let mut accessor = |class, name| match vm
        .inherits(method.class(), class)
        .then(|| value::special(vm, method, name))
    {
        Some(Some(function)) => vm.bind(function, method),
        _ => Value::NIL,
    };
    let property = Property {
        get: accessor(GETTER, symbol!("get")),
        set: accessor(SETTER, symbol!("set")),
    };
    match vm.get::<Property>(method).copied().unwrap_or(property) {
        Property {
            get: Value::NIL,
            set: Value::NIL,
        } => method,
        property => vm.alloc(PROPERTY, property).value(),
    }
}

/// A getter and a setter may share a name.
fn paired(vm: &mut Vm, first: Value, second: Value) -> Option<Value> {
    let (first, second) = (*vm.get::<Property>(first)?, *vm.get::<Property>(second)?);
    let either = |a: Value, b: Value| {
        if a.is_nil() {
            Some(b)
        } else {
            b.is_nil().then_some(a)
        }
    };
    let property = Property {
        get: either(first.get, second.get)?,
        set: either(first.set, second.set)?,
    };
    Some(vm.alloc(PROPERTY, property).value())
}

/// Adds what is not there already, so that a class's own members win, and then its leftmost parent's.
fn inherit(vm: &mut Vm, parent: Gc<Class>, members: &mut Dict, defaults: &mut Defaults) {
    let id = vm[parent].id();
    let needs_base = vm.is_built_in(id) && !is_abstract(vm, id);
    let parent = &vm[parent];
    for (name, member) in parent.methods[0].iter() {
        if members.get(name).is_none() {
            members.set(name, member);
        }
    }
    let computed = vm
        .get::<Defaults>(parent.extra)
        .map(|inherited| &inherited.computed);
    let values = parent
        .defaults()
        .iter()
        .copied()
        .chain(std::iter::repeat(Value::NIL));
    let fields = parent
        .layout()
        .fields()
        .iter()
        .copied()
        .chain(needs_base.then(|| symbol!("<base>")));
    for (name, value) in fields.map(Value::symbol).zip(values) {
        if members.get(name).is_none_or(|member| member == FIELD)
            && defaults.constants.get(name).is_none()
        {
            defaults.constants.set(name, value);
            computed
                .and_then(|computed| computed.get(name))
                .into_iter()
                .for_each(|function| defaults.computed.set(name, function));
        }
    }
}

/// A new instance, and the fields that are still to be computed.
fn blank(vm: &mut Vm, args: &[Value]) -> Outcome {
    let class = cast::<Class>(vm, args[0], "a type")?;
    let computed = vm
        .get::<Defaults>(vm[class].extra)
        .map(|defaults| defaults.computed.clone())
        .unwrap_or_default();
    let both = vec![
        vm.instance(class).value(),
        vm.alloc(ClassId::DICT, computed).value(),
    ];
    Ok(vm.list(both).value())
}

fn set_field(vm: &mut Vm, args: &[Value]) -> Outcome {
    let name = args[1]
        .as_symbol()
        .ok_or_else(|| expected(vm, "a Sym", args[1]))?;
    if vm.set_field(args[0], name, args[2]) {
        Ok(args[2])
    } else {
        Err(error::no_field(vm, args[0], name))
    }
}

/// A copy of a subclass's instance is made by that subclass.
pub fn as_class_of(vm: &mut Vm, original: Value, copy: Value) -> Outcome {
    if original.as_instance().is_none() {
        return Ok(copy);
    }
    let class = vm.class(original.class());
    vm.tail_call(class.value(), &[copy])
}

pub fn is_module(vm: &mut Vm, value: Value) -> bool {
    let class = vm.class(value.class());
    vm[class].extra.cast::<Exports>().is_some()
}

/// Whether its class is written in the library's source.
pub fn is_library_instance(vm: &mut Vm, value: Value) -> bool {
    let class = vm.class(value.class());
    let module = vm[class].name.name().rsplit_once('.');
    value.as_instance().is_some() && module.is_some_and(|(name, _)| super::module(name).is_some())
}

pub fn find_member(vm: &mut Vm, id: ClassId, name: Symbol) -> Member {
    let class = vm.class(id);
    match (vm.get::<Exports>(vm[class].extra), id.is_meta()) {
        (Some(_), true) => Member::Missing,
        (Some(&Exports::Builtin(module)), _) => match module.public(name.name()) {
            Some(Builtin::Native(native)) => Member::Function(native.value()),
            Some(Builtin::Computed(module, getter)) => {
                let get = getter.routine(module).value();
                Member::Method(
                    vm.alloc(
                        PROPERTY,
                        Property {
                            get,
                            set: Value::NIL,
                        },
                    )
                    .value(),
                )
            }
            item => item
                .and_then(Builtin::global)
                .map_or(Member::Missing, Member::Global),
        },
        (Some(&Exports::File { home }), _) => {
            let global = vm[class].methods[0]
                .get(Value::symbol(name))
                .and_then(Value::as_symbol);
            global.map_or(Member::Missing, |global| {
                Member::Global(Global::new(home, global))
            })
        }
        (None, true) if name == Symbol::CALL => constructor(vm, class),
        (None, true) => class_member(vm, class, name),
        (None, false) => match method(vm, class, name) {
            Some(FIELD) => Member::Field(name),
            method => method.map_or(Member::Missing, Member::Method),
        },
    }
}

/// What a name means to a class's instances.
fn method(vm: &mut Vm, class: Gc<Class>, name: Symbol) -> Option<Value> {
    let (id, own) = (vm[class].id(), |name| {
        vm[class].methods[0].get(Value::symbol(name))
    });
    let name = if name == Symbol::CALL {
        symbol!("(call)")
    } else {
        name
    };
    match (own(name), id) {
        (Some(member), _) => return Some(member),
        _ if name == symbol!("<next>") && own(symbol!("(next)")).is_some() => {
            return Some(STD.function("_next_of_program"));
        }
        (_, PROPERTY) if name == symbol!("(call)") => return Some(CALL_PROPERTY.value()),
        _ => {}
    }
    let mut built_in = vm
        .ancestry(id)
        .into_iter()
        .filter_map(|ancestor| vm.class_def(ancestor))
        .collect::<Vec<_>>();
    // `Iter` refines `Iterable`, even if another parent brought that in first.
    built_in.sort_by_key(|def| matches!(def.id, ITERABLE | SINKABLE));
    if name == symbol!("(init)") {
        return Some(built_in_init(vm, &built_in));
    }
    built_in
        .into_iter()
        .find_map(|def| built_in_method(vm, def, name.name()))
}

fn built_in_init(vm: &mut Vm, ancestors: &[&ClassDef]) -> Value {
    for def in ancestors {
        let class = vm.class(def.id).value();
        if error::can_construct(def.id) {
            return vm.bind(INIT_ERROR.value(), class);
        } else if !is_abstract(vm, def.id) {
            return vm.bind(STD.function("_init_base"), class);
        }
    }
    KEEP.value()
}

fn built_in_method(vm: &mut Vm, def: &'static ClassDef, name: &str) -> Option<Value> {
    let (function, is_getter) = match def
        .natives(def.id)
        .find(|native| native.name.trim_start_matches('.') == name)
    {
        Some(native) => (native.value(), native.name.starts_with('.')),
        None => method_in_source(def, name)?,
    };
    Some(if is_getter {
        vm.alloc(
            PROPERTY,
            Property {
                get: function,
                set: Value::NIL,
            },
        )
        .value()
    } else {
        function
    })
}

/// The method, and whether it is a getter.
fn method_in_source(def: &ClassDef, name: &str) -> Option<(Value, bool)> {
    let (module, class) = def.name.rsplit_once('.')?;
    let module = super::module(module)?;
    let hidden = name
        .strip_prefix('<')
        .and_then(|name| name.strip_suffix('>'))
        .map(|name| format!("_{name}"));
    let piece = module.piece(
        class,
        hidden
            .as_deref()
            .or((!name.starts_with('_')).then_some(name))?,
    )?;
    Some((piece.routine(module).value(), piece.is_getter()))
}

fn class_native(vm: &Vm, id: ClassId, name: &str) -> Option<Value> {
    vm.class_def(id)?
        .natives(id.meta())
        .find(|native| native.name == name)
        .map(Native::value)
}

/// `Type.name`: a built-in type's own function, or else a method that is still to be given its receiver.
fn class_member(vm: &mut Vm, class: Gc<Class>, name: Symbol) -> Member {
    if let Some(native) = class_native(vm, vm[class].id(), name.name()) {
        return Member::Method(native);
    }
    // A record's fields are all the program's, so its methods are on its type.
    let class = if vm[class].id() == RECORD && name != symbol!("(init)") {
        vm.class(ClassId::DICT)
    } else {
        class
    };
    match method(vm, class, name) {
        None | Some(FIELD) => Member::Missing,
        Some(method) => Member::Function(
            vm.get::<Property>(method)
                .map_or(method, |property| property.get),
        ),
    }
}

fn constructor(vm: &mut Vm, class: Gc<Class>) -> Member {
    let id = vm[class].id();
    if let Some(def) = vm.class_def(id).filter(|_| !error::can_construct(id)) {
        let own = class_native(vm, id, "<new>").or_else(|| Some(method_in_source(def, "<new>")?.0));
        return Member::Method(own.unwrap_or(REFUSE.value()));
    }
    // One of the library's classes may have a constructor that gives something other than an instance.
    if let Some(new) = vm[class].methods[0].get(Value::symbol(symbol!("<new>"))) {
        return Member::Method(new);
    }
    let init = method(vm, class, symbol!("(init)")).unwrap_or(KEEP.value());
    let is_own = vm[class].methods[0]
        .get(Value::symbol(symbol!("(init)")))
        .is_some();
    let marked = init
        .as_closure()
        .and_then(|init| init.routine().extra)
        .is_some_and(|extra| (extra as &dyn std::any::Any).is::<ReturnsReceiver>());
    let computes = vm
        .get::<Defaults>(vm[class].extra)
        .is_some_and(|defaults| !defaults.computed.is_empty());
    if computes || is_own && !marked {
        Member::Method(STD.function("_construct"))
    } else {
        Member::Constructor(init)
    }
}
