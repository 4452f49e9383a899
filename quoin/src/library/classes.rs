//! Classes and metaclasses: defining, extending, mixing in and sealing.
//!
//! A class's `parents` are its mixins in the order added, and then its parent. An object with methods of its
//! own, or a collection with an element tag, belongs to a *hidden* subclass that `class` looks past.

use std::sync::Arc;

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Class, Gc, Immortal, Value};
use shared_runtime::link::Interface;
use shared_runtime::vm::{Native, Outcome, Root, Scope, Vm};
use shared_runtime::{documented, object, symbol};

use super::errors::{fail, raise};
use super::{Arguments, dispatch, globals, id, restrictions};
use crate::concurrency::proxies::ProxyClass;
use crate::lower::global;

/// Takes the names of the class and its parent.
pub static DEFINE: Native = Native::new("<-", 2, define);
/// Starts a body. Takes its target, and the fields in its header.
pub static OPEN: Native = Native::new("<--", 2, open);
/// Ends a body, and gives its target.
pub static CLOSE: Native = Native::new("<--", 1, close);
/// Gives its argument, or a copy if that is a string constant.
pub static UNSHARE: Native = Native::new("<--", 1, |vm, args| {
    let constant = args[0]
        .as_string()
        .filter(|_| Immortal::new(args[0]).is_some());
    // `Heap::string` would give a constant again for a single character.
    Ok(constant
        .and_then(|text| vm.concat(text, ""))
        .unwrap_or(args[0]))
});
static CHECK_MIXINS: Native = Native::scoped("mix:", 2, check_mixins).variadic();

pub static METHODS: &[Native] = &documented![
    /// Its name, as a String.
    Native::new("name", 1, |vm, args| {
        class_in(vm, args).map(|class| vm[class].name).map(|name| vm.string(name.name()))
    }),
    /// The class that it descends from, or nil.
    Native::new("parent", 1, parent),
    /// Its class side, which `<--` can add methods to.
    Native::new("meta", 1, |vm, args| {
        class_in(vm, args).map(|class| vm.alloc(id::METACLASS, Meta(class)).value())
    }),
    /// `mixin` Adds the methods of a mixin.
    Native::new("mix:", 2, mix),
    /// Forbids instances of this very class.
    Native::new("abstract!", 1, |vm, args| change(vm, args, |traits| traits.is_abstract = true)),
    /// Forbids subclasses and further methods.
    Native::new("sealed!", 1, |vm, args| change(vm, args, |traits| traits.sealed = true)),
    /// `other` Whether it is that class, or descends from it.
    Native::new("==:", 2, descends),
    /// `value` Whether the value is an instance of it.
    Native::new("~:", 2, |vm, args| class_in(vm, args).map(|class| matches(vm, class, args[1]).into())),
];
pub static CLASS_METHODS: &[Native] = &documented![
    /// `name` Whether there is a class of this name.
    Native::new("exists?:", 2, exists),
];
pub static META_METHODS: &[Native] = &documented![
    /// `other` Whether it is that metaclass, or descends from it.
    Native::new("==:", 2, descends),
];

/// The class side of a class, as a value.
pub struct Meta(pub Gc<Class>);

object!(Meta: 0);

/// What Quoin knows of a class, beyond what the runtime keeps.
#[derive(Clone, Default)]
pub struct Traits {
    /// Those that its own headers declare.
    pub fields: Vec<Symbol>,
    pub sealed: bool,
    pub is_abstract: bool,
    pub hidden: bool,
    /// Whether it is hidden and belongs to one object.
    pub singleton: bool,
    /// The tag of the collections that belong to it.
    pub element: Option<Gc<Class>>,
    /// Set for a class of proxies.
    pub proxy_class: Option<Gc<ProxyClass>>,
    /// What proxies for its instances know of it, and the value of `class_edits` when that was worked out.
    pub interface: Option<(u64, Arc<Interface>)>,
    /// While a body runs, the mixins whose requirements will be checked at its end.
    unchecked: Option<Vec<Gc<Class>>>,
    /// Whether its first body has ended.
    complete: bool,
}

object!(Traits: element, proxy_class, unchecked);

pub fn traits(vm: &Vm, class: Gc<Class>) -> Option<&Traits> {
    vm.get(vm[class].extra)
}

fn edit_traits<R>(vm: &mut Vm, class: Gc<Class>, change: impl FnOnce(&mut Traits) -> R) -> R {
    let traits = vm[class]
        .extra
        .cast()
        .unwrap_or_else(|| vm.alloc(ClassId::INTERNAL, Traits::default()));
    vm.edit_class(class).extra = traits.value();
    change(&mut vm.edit(traits))
}

fn class_in(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Class>> {
    args.object(vm, 0, "Class")
}

fn change(vm: &mut Vm, args: &[Value], change: fn(&mut Traits)) -> Outcome {
    let class = class_in(vm, args)?;
    edit_traits(vm, class, change);
    Ok(args[0])
}

/// The class that a program sees.
pub fn class_of(vm: &mut Vm, value: Value) -> Gc<Class> {
    let mut class = vm.class(if value.class().is_meta() {
        id::CLASS
    } else {
        value.class()
    });
    while traits(vm, class).is_some_and(|traits| traits.hidden) {
        class = vm[class].parents[vm[class].parents.len() - 1];
    }
    class
}

pub fn name_of(vm: &mut Vm, value: Value) -> Symbol {
    let class = class_of(vm, value);
    vm[class].name
}

pub fn is_a(vm: &mut Vm, value: Value, class: Gc<Class>) -> bool {
    let (own, wanted) = (
        if value.class().is_meta() {
            id::CLASS
        } else {
            value.class()
        },
        vm[class].id(),
    );
    own == wanted || wanted == id::OBJECT || vm.inherits(own, wanted)
}

/// Whether a value is an instance of the class, or is the class or one of its descendants.
pub fn matches(vm: &mut Vm, class: Gc<Class>, value: Value) -> bool {
    let ancestor = vm[class].id();
    is_a(vm, value, class)
        || side_named_by(vm, value).is_some_and(|side| vm.inherits(side, ancestor))
}

/// The side of a class that a class or metaclass stands for.
pub fn side_named_by(vm: &Vm, value: Value) -> Option<ClassId> {
    vm.get::<Class>(value)
        .map(Class::id)
        .or_else(|| vm.get(value).map(|&Meta(class)| vm[class].id().meta()))
}

/// A selector given as a Symbol or a String.
pub fn selector_in(vm: &mut Vm, args: &[Value], index: usize) -> Outcome<Symbol> {
    let name = args[index]
        .as_symbol()
        .or_else(|| args[index].as_str().map(Symbol::new));
    name.ok_or_else(|| args.expected(vm, index, "Symbol or String"))
}

fn is_sealed(vm: &Vm, class: Gc<Class>) -> bool {
    restrictions::is_sealed(vm[class].id()) || traits(vm, class).is_some_and(|traits| traits.sealed)
}

pub fn hidden_subclass(vm: &mut Vm, parent: Gc<Class>, traits: Traits) -> Gc<Class> {
    let name = vm[parent].name;
    let class = vm.new_class(name, None);
    let traits = vm
        .alloc(
            ClassId::INTERNAL,
            Traits {
                hidden: true,
                ..traits
            },
        )
        .value();
    let mut edit = vm.edit(class);
    (edit.parents, edit.extra) = (vec![parent], traits);
    class
}

/// Like `edit_traits`, for a change that has no effect on lookup.
pub fn note_in_traits(vm: &mut Vm, class: Gc<Class>, change: impl FnOnce(&mut Traits)) {
    let traits = vm[class].extra.cast();
    let traits = traits.unwrap_or_else(|| vm.alloc(ClassId::INTERNAL, Traits::default()));
    vm.edit(class).extra = traits.value();
    change(&mut vm.edit(traits));
}

/// The class that holds one object's own methods. `None` for a value that every isolate shares.
fn singleton(vm: &mut Vm, object: Value) -> Option<Gc<Class>> {
    let class = vm.class(object.class());
    let inherited = traits(vm, class);
    if inherited.is_some_and(|traits| traits.singleton) {
        return Some(class);
    }
    if Immortal::new(object).is_some() || object.class() == ClassId::INT {
        return None;
    }
    let traits = Traits {
        singleton: true,
        element: inherited.and_then(|traits| traits.element),
        ..Traits::default()
    };
    let own = hidden_subclass(vm, class, traits);
    let id = vm[own].id();
    vm.set_class(object, id).then_some(own)
}

/// Where a definition goes when `target` is `self`.
pub fn extensible_side(vm: &mut Vm, target: Value) -> Outcome<ClassId> {
    let side = match side_named_by(vm, target)
        .or_else(|| singleton(vm, target).map(|own| vm[own].id()))
    {
        Some(side) => side,
        None if restrictions::is_sealed(target.class()) => target.class(),
        None => {
            let class = name_of(vm, target);
            let message = format!("Cannot extend one constant {class}; extend its class instead");
            return Err(raise(vm, id::CLASS_ERROR, message));
        }
    };
    let class = vm.class(side);
    if !is_sealed(vm, class) {
        return Ok(side);
    }
    let message = match traits(vm, class) {
        Some(traits) if traits.singleton => "Cannot extend a sealed instance".to_owned(),
        _ => format!(
            "Cannot extend sealed class {}",
            globals::qualified(vm[class].name)
        ),
    };
    Err(raise(vm, id::CLASS_ERROR, message))
}

/// `sealed!`, for anything but a class.
pub fn seal_object(vm: &mut Vm, args: &[Value]) -> Outcome {
    if let Some(class) = vm
        .get(args[0])
        .map(|&Meta(class)| class)
        .or_else(|| singleton(vm, args[0]))
    {
        edit_traits(vm, class, |traits| traits.sealed = true);
    }
    Ok(args[0])
}

fn define(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (name, parent_name) = (globals::name_in(args, 0), globals::name_in(args, 1));
    let parent = globals::named(vm, parent_name)
        .ok_or_else(|| fail(vm, format!("Parent class {parent_name} not found")))?;
    let parent = parent
        .cast()
        .ok_or_else(|| fail(vm, format!("Parent {parent_name} is not a Class")))?;
    if is_sealed(vm, parent) {
        let message = format!(
            "Cannot subclass sealed class {}",
            globals::qualified(parent_name)
        );
        return Err(raise(vm, id::CLASS_ERROR, message));
    }
    if globals::named(vm, name).is_some() {
        return Err(fail(
            vm,
            format!(
                "Cannot redefine class {} because it already exists",
                globals::qualified(name)
            ),
        ));
    }
    let class = vm.new_class(name, None);
    vm.edit(class).parents.push(parent);
    vm.set_global(global(name.name()), class.value());
    Ok(class.value())
}

fn open(vm: &mut Vm, args: &[Value]) -> Outcome {
    let fields = args.list(vm, 1)?;
    let fields: Vec<Symbol> = vm[fields]
        .iter()
        .filter_map(|field| field.as_symbol())
        .collect();
    let Some(class) = args[0].cast::<Class>() else {
        let message = "only a class can declare instance variables";
        return if fields.is_empty() {
            Ok(args[0])
        } else {
            Err(raise(vm, id::CLASS_ERROR, message))
        };
    };
    if !fields.is_empty() {
        extensible_side(vm, args[0])?;
    }
    edit_traits(vm, class, |traits| {
        traits.fields.extend(fields);
        traits.unchecked.get_or_insert_default();
    });
    Ok(args[0])
}

fn close(vm: &mut Vm, args: &[Value]) -> Outcome {
    let Some(class) = args[0].cast() else {
        return Ok(args[0]);
    };
    let (mixins, was_complete) = edit_traits(vm, class, |traits| {
        (
            traits.unchecked.take(),
            std::mem::replace(&mut traits.complete, true),
        )
    });
    let is_new = !was_complete && !vm.is_built_in(vm[class].id());
    require(vm, class, &mixins.unwrap_or_default(), is_new)
}

/// Lets each mixin check its host, and gives the host.
fn require(vm: &mut Vm, host: Gc<Class>, mixins: &[Gc<Class>], is_new: bool) -> Outcome {
    let mut args = vec![host.value(), is_new.into()];
    for &mixin in mixins {
        if dispatch::responds_to(
            vm,
            mixin.value().class(),
            symbol!("assertMeetsRequirements:"),
        ) {
            args.push(mixin.value());
        }
    }
    if args.len() == 2 {
        Ok(host.value())
    } else {
        vm.tail_call(CHECK_MIXINS.value(), &args)
    }
}

/// A new class that fails a requirement loses its name.
fn check_mixins(scope: &mut Scope) -> Outcome<Root> {
    let (host, is_new) = (scope.arg(0), scope.arg(1));
    for mixin in scope.args().into_iter().skip(2) {
        scope
            .send(symbol!("assertMeetsRequirements:"), &[mixin, host])
            .inspect_err(|_| {
                scope.with(|vm| {
                    if let Some(class) = vm
                        .get::<Class>(vm.at(host))
                        .filter(|_| vm.at(is_new) == Value::TRUE)
                    {
                        vm.set_global(global(class.name.name()), Value::ABSENT);
                    }
                });
            })?;
    }
    Ok(host)
}

fn mix(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (class, mixin) = (class_in(vm, args)?, args.object::<Class>(vm, 1, "Class")?);
    extensible_side(vm, args[0])?;
    let mut edit = vm.edit_class(class);
    // `Object` stands as its own parent, so that the last entry is never a mixin.
    let parent = edit.parents.pop().unwrap_or(class);
    edit.parents.extend([mixin, parent]);
    drop(edit);
    let deferred = edit_traits(vm, class, |traits| {
        traits.unchecked.as_mut().map(|mixins| mixins.push(mixin))
    });
    if deferred.is_some() {
        Ok(args[0])
    } else {
        require(vm, class, &[mixin], false)
    }
}

fn parent(vm: &mut Vm, args: &[Value]) -> Outcome {
    let class = class_in(vm, args)?;
    Ok(vm[class]
        .parents
        .last()
        .filter(|&&parent| parent != class)
        .map_or(Value::NIL, |parent| parent.value()))
}

/// Between classes, `==` asks whether the left is the right or descends from it.
fn descends(vm: &mut Vm, args: &[Value]) -> Outcome {
    let sides = side_named_by(vm, args[0]).zip(side_named_by(vm, args[1]));
    Ok(sides
        .is_some_and(|(class, ancestor)| vm.inherits(class, ancestor))
        .into())
}

fn exists(vm: &mut Vm, args: &[Value]) -> Outcome {
    let Some(name) = args[1]
        .as_symbol()
        .or_else(|| args[1].as_str().map(Symbol::new))
    else {
        return Err(raise(
            vm,
            id::VALUE_ERROR,
            "Class.exists?: expects a Symbol or String",
        ));
    };
    Ok(globals::named(vm, name)
        .is_some_and(|value| value.cast::<Class>().is_some())
        .into())
}
