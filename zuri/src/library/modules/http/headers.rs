//! `http.Headers`: fields in order, whose names ignore case.

use std::io;

use shared_runtime::documented;
use shared_runtime::heap::{Dict, Gc, Object, Trace, Tracer, Value};
use shared_runtime::lane::Traveller;
use shared_runtime::library::http::{self, Fields, HeaderMap};
use shared_runtime::vm::{ClassDef, Native, Outcome, Vm};

use super::client::setting;
use super::pairs;
use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Answer, Argument, Rest, Text, arguments, function, method};
use crate::library::{HEADERS, PROTOCOL_ERROR, show, subclass};

const MAX_BYTES: usize = 256 << 10;

#[derive(Clone, Default)]
pub struct Headers(pub Fields);

pub type Handle = Gc<Headers>;

arguments! { Handle, "Headers", Value::cast; }

pub const CLASS: ClassDef = ClassDef::new(HEADERS, "Headers")
    .methods(TABLES)
    .class_methods(CLASS_TABLES);
static TABLES: &[&[Native]] = &[&METHODS];
static CLASS_TABLES: &[&[Native]] = &[&documented![
    /// `fields?` Headers from a dict, or none.
    function!("<make>", make),
]];

static METHODS: [Native; 13] = documented![
    method!("@new", |vm: &mut Vm, this: Value, fields: Option<Gc<Dict>>, _: Rest| {
        let headers = make(vm, fields)?;
        subclass::initialise(vm, this, headers)
    }),
    /// `name, fallback?` A header's first value, or else the fallback.
    method!(get),
    /// `name` A list of a header's values.
    method!(get_all),
    /// `name, value` Replaces a header.
    method!(set),
    /// `name, value` Adds a value, keeping any others.
    method!(add),
    /// `fields` Replaces each header that a dict, or other Headers, names.
    method!(extend),
    /// Each header's value, or a list if it has several, by its name in small letters.
    method!(to_dict),
    /// A list of the names, in small letters.
    method!(names),
    /// `name` Whether it has the header.
    method!("contains", |vm: &mut Vm, it: Handle, name: Text| vm[it].0.values(&name).next().is_some()),
    /// `name` Removes a header, and gives the Headers.
    method!("remove", |vm: &mut Vm, it: Handle, name: Text| {
        vm.edit(it).0.remove(&name);
        it
    }),
    /// How many different names there are.
    method!("length", |vm: &mut Vm, it: Handle| names(vm, it).len()),
    /// A copy.
    method!("clone", |vm: &mut Vm, it: Handle| vm[it].clone()),
    /// The fields, as they are sent.
    method!("to_string", |vm: &mut Vm, it: Handle| {
        vm[it].0.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect::<String>()
    }),
];

impl Trace for Headers {
    fn trace(&self, _: &mut Tracer) {}
}

impl Object for Headers {
    fn footprint(&self) -> usize {
        self.0.size()
    }
}

impl Answer for Headers {
    fn answer(self, vm: &mut Vm) -> Outcome {
        Ok(vm.alloc(HEADERS, self).value())
    }
}

impl Traveller for Headers {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        self.clone().answer(vm)
    }
}

impl Headers {
    pub fn from_map(map: &HeaderMap) -> Headers {
        Headers(map.into())
    }

    pub fn to_map(&self) -> io::Result<HeaderMap> {
        self.0.add_to(HeaderMap::new())
    }
}

fn make(vm: &mut Vm, fields: Option<Gc<Dict>>) -> Outcome {
    let headers = vm.alloc(HEADERS, Headers::default());
    fields
        .map_or(Ok(headers), |fields| extend(vm, headers, fields.value()))
        .answer(vm)
}

fn get(vm: &mut Vm, headers: Handle, name: Text, fallback: Option<Value>) -> Value {
    let found = vm[headers].0.values(&name).next().map(str::to_owned);
    found.map_or(fallback.unwrap_or_default(), |value| vm.string(&value))
}

fn get_all(vm: &mut Vm, headers: Handle, name: Text) -> Vec<Value> {
    vm[headers]
        .clone()
        .0
        .values(&name)
        .map(|value| vm.string(value))
        .collect()
}

fn put(vm: &mut Vm, headers: Handle, name: &str, value: &str, replaces: bool) -> Outcome<Handle> {
    http::check_field(name, value).map_err(|error| vm.raise(PROTOCOL_ERROR, error.to_string()))?;
    if vm[headers].0.size() + name.len() + value.len() > MAX_BYTES {
        return vm.fail(VALUE_ERROR, "headers may take at most 256 KiB");
    }
    let mut edit = vm.edit(headers);
    if replaces {
        edit.0.remove(name);
    }
    edit.0.push(name, value);
    Ok(headers)
}

fn set(vm: &mut Vm, headers: Handle, name: Text, value: Value) -> Outcome<Handle> {
    match value.as_str() {
        Some(text) => put(vm, headers, &name, text, true),
        None => show::text(vm, value).and_then(|text| put(vm, headers, &name, &text, true)),
    }
}

fn add(vm: &mut Vm, headers: Handle, name: Text, value: Value) -> Outcome<Handle> {
    show::text(vm, value).and_then(|text| put(vm, headers, &name, &text, false))
}

/// Each name in `fields` replaces the headers that have it.
fn extend(vm: &mut Vm, headers: Handle, fields: Value) -> Outcome<Handle> {
    let pairs = match Handle::read(fields) {
        Some(other) => vm[other]
            .0
            .iter()
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect(),
        None => setting(vm, "extend", fields).and_then(|dict| pairs(vm, dict))?,
    };
    for (name, _) in &pairs {
        vm.edit(headers).0.remove(name);
    }
    for (name, value) in &pairs {
        put(vm, headers, name, value, false)?;
    }
    Ok(headers)
}

fn to_dict(vm: &mut Vm, headers: Handle) -> Dict {
    let fields = vm[headers].0.clone();
    let mut dict = Dict::default();
    for (name, _) in fields.iter() {
        let name = name.to_ascii_lowercase();
        if dict.get_str(&name).is_none() {
            let values: Vec<_> = fields.values(&name).map(|value| vm.string(value)).collect();
            let value = match values[..] {
                [only] => only,
                _ => vm.list(values).value(),
            };
            dict.set(vm.string(&name), value);
        }
    }
    dict
}

fn names(vm: &mut Vm, headers: Handle) -> Vec<Value> {
    to_dict(vm, headers).iter().map(|(name, _)| name).collect()
}
