//! Errors that go to another isolate.
//!
//! Each isolate has its own classes, so an instance crosses as the name of its class and the values of its fields. If
//! the far side has no such class, an Error arrives as an `ExtensionError` that remembers both, and so becomes itself
//! again if it is thrown back. Any other instance arrives as a Map of its fields.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Class, Dict, Gc, Value};
use shared_runtime::lane::Message;
use shared_runtime::link::Destination;
use shared_runtime::vm::{Flow, Native, Outcome, Unwind, Vm};
use shared_runtime::{object, symbol};

use super::transfer::Description;
use super::{Purpose, try_pack};
use crate::library::standard::datum::Datum;
use crate::library::{classes, construct, errors, globals, id, maps, printing};

pub static PRIMITIVES: &[Native] = &[Native::new("deferError:", 1, defer_error)];

/// What is known of an instance, apart from the values of its fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shape {
    class: String,
    fields: Vec<String>,
    /// For an Error, its class and its message as text.
    error_text: Option<String>,
}

/// Something that was thrown, on its way to another isolate.
pub struct Thrown {
    pub value: Message,
    /// Its text and its trace.
    pub report: String,
}

/// A value that holds a `Thrown`. Receiving a message with one in it throws.
pub struct DeferredError(pub Arc<Thrown>);

object!(DeferredError);

impl Thrown {
    /// It never fails: a value that cannot be packed goes as its text.
    pub fn new(
        vm: &mut Vm,
        error: Value,
        record: Option<Gc<Unwind>>,
        destination: Destination,
    ) -> Thrown {
        let text = errors::describe(vm, error);
        let value = try_pack(vm, error, Purpose::Error, destination).or_else(|_| {
            let text = vm.string(&text);
            try_pack(vm, text, Purpose::Error, destination)
        });
        let trace = record.map(|record| vm[record].trace.to_string());
        let report = format!("{text}\n{}", trace.unwrap_or_default());
        Thrown {
            value: value.unwrap_or(Message::NIL),
            report: report.trim_end().to_owned(),
        }
    }

    /// Throws the value as it was.
    pub fn raise(&self, vm: &mut Vm) -> Flow {
        match vm.unpack(self.value.clone()) {
            Ok(error) => self.throw(vm, error),
            Err(raised) => raised,
        }
    }

    /// For what a hosted object threw. That is always an Error here, with the worker's trace as its `remoteStack`.
    pub fn raise_from_service(&self, vm: &mut Vm) -> Flow {
        let mut error = match vm.unpack(self.value.clone()) {
            Ok(error) => error,
            Err(raised) => return raised,
        };
        if !vm.inherits(error.class(), id::ERROR) {
            let text = errors::describe(vm, error);
            let fields = [
                (symbol!("message"), vm.string(&text)),
                (symbol!("payload"), error),
            ];
            error = errors::record(vm, id::EXTENSION_ERROR, &fields);
        }
        // An error that has come through several services keeps the trace of the one that threw it.
        if vm
            .field(error, symbol!("remoteStack"))
            .is_some_and(Value::is_nil)
        {
            let stack = vm.string(&format!("--- Quoin (worker) ---\n{}\n", self.report));
            vm.set_field(error, symbol!("remoteStack"), stack);
        }
        self.throw(vm, error)
    }

    /// If nothing catches it, its report shows the far trace too.
    fn throw(&self, vm: &mut Vm, error: Value) -> Flow {
        let raised = vm.throw(error);
        let note = format!("note: in another isolate: {}", self.report);
        vm.annotate(raised, &note)
    }
}

/// For a `catch:` block.
fn defer_error(vm: &mut Vm, args: &[Value]) -> Outcome {
    let record = vm.error_in_hand();
    let thrown = Thrown::new(vm, args[0], record, Destination::ThisProcess);
    Ok(vm
        .alloc(ClassId::INTERNAL, DeferredError(Arc::new(thrown)))
        .value())
}

/// The values that `describe` may name, without changing the heap.
pub(super) fn parts_of(vm: &Vm, value: Value) -> Vec<Value> {
    let fields = value.as_instance().map(|instance| vm.fields(instance));
    fields.unwrap_or_default().to_vec()
}

/// For a part of an error that cannot be copied. Gives the parts that go with the description too.
pub(super) fn describe(vm: &mut Vm, value: Value) -> (Description, Vec<Value>) {
    if let Some(text) = vm.get(value).map(Datum::to_string) {
        let class = classes::name_of(vm, value).name().into();
        return (Description::Datum { class, text }, Vec::new());
    }
    if value.as_instance().is_none() {
        return (Description::Text(printing::text_of(vm, value)), Vec::new());
    }
    if let Some((shape, parts)) = original_of(vm, value) {
        return (Description::Instance(shape), parts);
    }
    let is_error = vm.inherits(value.class(), id::ERROR);
    let shape = Shape {
        class: classes::name_of(vm, value).to_string(),
        fields: vm.field_names(value).map(str::to_owned).collect(),
        error_text: is_error.then(|| errors::describe(vm, value)),
    };
    (Description::Instance(shape), parts_of(vm, value))
}

/// What an `ExtensionError` stands for, if it came from a class that this isolate lacks.
fn original_of(vm: &Vm, error: Value) -> Option<(Shape, Vec<Value>)> {
    if error.class() != id::EXTENSION_ERROR {
        return None;
    }
    let mut shape = Shape {
        class: vm
            .field(error, symbol!("remoteClass"))?
            .as_str()?
            .to_owned(),
        fields: Vec::new(),
        error_text: Some(vm.field(error, symbol!("message"))?.as_str()?.to_owned()),
    };
    let mut parts = Vec::new();
    for (name, value) in vm
        .get::<Dict>(vm.field(error, symbol!("remoteFields"))?)?
        .iter()
    {
        let name = name.as_str()?;
        shape.fields.push(name.to_owned());
        parts.push(match name {
            "remoteStack" => vm.field(error, symbol!("remoteStack"))?,
            _ => value,
        });
    }
    Some((shape, parts))
}

/// An object of this shape, with no values in its fields yet.
pub(super) fn make(vm: &mut Vm, shape: &Shape) -> Value {
    let class = globals::named(vm, Symbol::new(&shape.class))
        .and_then(|global| global.cast::<Class>())
        .filter(|&class| {
            let id = vm[class].id();
            vm.inherits(id, id::ERROR) == shape.error_text.is_some()
        });
    if let Some(instance) = class.and_then(|class| construct::blank_instance(vm, class)) {
        return instance;
    }
    let values = maps::from_entries(vm, []);
    let Some(text) = &shape.error_text else {
        return values;
    };
    let fields = [
        (symbol!("message"), vm.string(text)),
        (symbol!("remoteClass"), vm.string(&shape.class)),
        (symbol!("remoteFields"), values),
    ];
    errors::record(vm, id::EXTENSION_ERROR, &fields)
}

/// For what `make` gave.
pub(super) fn fill(vm: &mut Vm, shape: &Shape, object: Value, values: &[Value]) {
    let stand_in_fields = vm
        .field(object, symbol!("remoteFields"))
        .filter(|_| object.class() == id::EXTENSION_ERROR);
    let map = stand_in_fields.unwrap_or(object).cast::<Dict>();
    for (name, &value) in shape.fields.iter().zip(values) {
        if let Some(map) = map {
            let key = vm.string(name);
            vm.edit(map).set(key, value);
        }
        // A stand-in's own message names the class as well.
        if map.is_none() || name != "message" {
            vm.set_field(object, Symbol::new(name), value);
        }
    }
}
