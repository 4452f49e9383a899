//! Checked collections, such as `List.of:Integer`. The tag is kept in a hidden subclass, which also keeps
//! stores away from the interpreter's unchecked fast paths.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Class, Dict, Gc, List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object, symbol};

use super::classes::{self, Traits};
use super::errors::raise;
use super::{Arguments, id};

// Each of these takes a value and an element class, and gives the value. They serve `lower::checked`.
pub static ADMIT: Native = Native::new("add:", 2, admit);
pub static ADMIT_ALL: Native = Native::new("ensure:", 2, admit_all);
pub static ATTACH: Native = Native::new("ensure:", 2, attach);

/// For List, Map and Set alike.
pub static METHODS: &[Native] = &documented![
    /// `class` A copy that holds, and will accept, only instances of the class.
    Native::new("ensure:", 2, ensure),
    /// An empty collection that accepts the same things.
    Native::new("emptyLike", 1, empty_like),
    /// The name of the class that it accepts, or nil for any.
    Native::new("elementType", 1, |vm, args| {
        Ok(element(vm, args[0]).map_or(Value::NIL, |tag| Value::symbol(vm[tag].name)))
    }),
];
pub static PRIMITIVES: &[Native] = &[Native::new("listLike:", 1, |vm, args| {
    Ok(list_like(vm, args[0], Vec::new()))
})];

/// Each tagged class, after its collection class and its tag.
#[derive(Default)]
struct Tagged(Vec<[Gc<Class>; 3]>);

object!(Tagged: 0);

#[inline]
pub fn element(vm: &mut Vm, collection: Value) -> Option<Gc<Class>> {
    if vm.is_built_in(collection.class()) {
        return None;
    }
    let class = vm.class(collection.class());
    classes::traits(vm, class)?.element
}

fn tagged(vm: &mut Vm, base: Gc<Class>, element: Option<Gc<Class>>) -> ClassId {
    let Some(tag) = element else {
        return vm[base].id();
    };
    let known = vm
        .state::<Tagged>()
        .0
        .iter()
        .find(|entry| entry[..2] == [base, tag])
        .map(|entry| entry[2]);
    let class = known.unwrap_or_else(|| {
        let mut traits = Traits::default();
        traits.element = element;
        let class = classes::hidden_subclass(vm, base, traits);
        vm.state::<Tagged>().0.push([base, tag, class]);
        class
    });
    vm[class].id()
}

/// Refuses a value that the collection's tag does not allow. Nil is always allowed.
#[inline]
pub fn check(vm: &mut Vm, collection: Value, value: Value) -> Outcome<()> {
    match element(vm, collection) {
        Some(tag) if vm[tag].id() != value.class() => {
            let kind = classes::name_of(vm, collection);
            check_against(vm, kind, tag, value, None)
        }
        _ => Ok(()),
    }
}

fn check_all(vm: &mut Vm, kind: Symbol, tag: Gc<Class>, values: &[Value]) -> Outcome<()> {
    values
        .iter()
        .zip(0..)
        .try_for_each(|(&value, place)| check_against(vm, kind, tag, value, Some(place)))
}

fn admit(vm: &mut Vm, args: &[Value]) -> Outcome {
    let tag = args.object(vm, 1, "Class")?;
    check_against(vm, symbol!("List"), tag, args[0], None).map(|()| args[0])
}

fn admit_all(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (items, tag) = (
        args.list(vm, 0).map(|list| vm[list].to_vec())?,
        args.object(vm, 1, "Class")?,
    );
    check_all(vm, symbol!("List"), tag, &items).map(|()| args[0])
}

fn attach(vm: &mut Vm, args: &[Value]) -> Outcome {
    if args[0].class() == ClassId::LIST {
        let (base, tag) = (vm.class(ClassId::LIST), args.object(vm, 1, "Class")?);
        let class = tagged(vm, base, Some(tag));
        _ = vm.set_class(args[0], class);
        let accepted = vm[tag].id();
        args[0]
            .cast()
            .into_iter()
            .for_each(|list| vm.mark_checked(list, accepted));
    }
    Ok(args[0])
}

fn check_against(
    vm: &mut Vm,
    kind: Symbol,
    tag: Gc<Class>,
    value: Value,
    place: Option<usize>,
) -> Outcome<()> {
    if value.is_nil() || classes::is_a(vm, value, tag) {
        return Ok(());
    }
    let (found, tag) = (classes::name_of(vm, value), vm[tag].name);
    let (kind, place) = match kind.name() {
        "Map" => ("Map String", String::new()),
        kind => (
            kind,
            place.map_or(String::new(), |place| format!(" at {place}")),
        ),
    };
    Err(raise(
        vm,
        id::TYPE_ERROR,
        format!("{kind}({tag}): element{place} must be {tag}, got {found}"),
    ))
}

/// A List with the same tag as a collection.
pub fn list_like(vm: &mut Vm, collection: Value, items: Vec<Value>) -> Value {
    let (base, tag) = (vm.class(ClassId::LIST), element(vm, collection));
    let class = tagged(vm, base, tag);
    let list = vm.alloc(class, List::from(items));
    if let Some(accepted) = tag.map(|tag| vm[tag].id()) {
        vm.mark_checked(list, accepted);
    }
    list.value()
}

fn empty_like(vm: &mut Vm, args: &[Value]) -> Outcome {
    if args[0].cast::<List>().is_some() {
        return Ok(list_like(vm, args[0], Vec::new()));
    }
    let (base, tag) = (classes::class_of(vm, args[0]), element(vm, args[0]));
    let class = tagged(vm, base, tag);
    Ok(vm.alloc(class, Dict::default()).value())
}

/// A tagged copy. A Map's tag is for its values.
fn ensure(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (base, tag) = (
        classes::class_of(vm, args[0]),
        args.object::<Class>(vm, 1, "Class")?,
    );
    let class = tagged(vm, base, Some(tag));
    let (copy, elements) = if let Some(list) = vm.get::<List>(args[0]).cloned() {
        (vm.alloc(class, list.clone()).value(), list.to_vec())
    } else {
        let dict = args.object::<Dict>(vm, 0, "a collection")?;
        let (dict, is_set) = (vm[dict].clone(), vm[base].id() == id::SET);
        let elements = dict
            .iter()
            .map(|(key, value)| if is_set { key } else { value })
            .collect();
        (vm.alloc(class, dict).value(), elements)
    };
    let kind = vm[base].name;
    check_all(vm, kind, tag, &elements)?;
    Ok(copy)
}
