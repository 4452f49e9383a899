//! `http.Headers`: fields in order, whose names ignore case.

use std::io;

use shared_runtime::documented;
use shared_runtime::heap::{Dict, Gc, Object, Trace, Tracer, Value};
use shared_runtime::lane::Traveller;
use shared_runtime::library::http::{self, Fields, HeaderMap};
use shared_runtime::vm::{ClassDef, Native, Outcome, Vm};

use super::{checked, pairs};
use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Answer, Rest, Text, arguments, function, method};
use crate::library::{HEADERS, show, subclass};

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
    /// `fields` Replaces each header that the dict names.
    method!(extend),
    /// Each header's first value, by its name in small letters.
    method!(to_dict),
    /// A list of the names, in small letters.
    method!(names),
    /// `name` Whether it has the header.
    method!("contains", |vm: &mut Vm, it: Handle, name: Text| vm[it].0.values(&name).next().is_some()),
    /// `name` Removes a header.
    method!("remove", |vm: &mut Vm, it: Handle, name: Text| vm.edit(it).0.remove(&name)),
    /// How many fields there are.
    method!("length", |vm: &mut Vm, it: Handle| vm[it].0.iter().count()),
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
        .map_or(Ok(headers), |fields| extend(vm, headers, fields))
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
    checked(vm, http::check_field(name, value))?;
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

/// Each of the dict's names replaces the fields that have it.
fn extend(vm: &mut Vm, headers: Handle, fields: Gc<Dict>) -> Outcome<Handle> {
    let pairs = pairs(vm, fields)?;
    for (at, (name, value)) in pairs.iter().enumerate() {
        put(
            vm,
            headers,
            name,
            value,
            at == 0 || pairs[at - 1].0 != *name,
        )?;
    }
    Ok(headers)
}

/// By lower-case name, with each one's first value.
fn to_dict(vm: &mut Vm, headers: Handle) -> Dict {
    let mut dict = Dict::default();
    for (name, value) in vm[headers].clone().0.iter() {
        let name = name.to_ascii_lowercase();
        if dict.get_str(&name).is_none() {
            dict.set(vm.string(&name), vm.string(value));
        }
    }
    dict
}

fn names(vm: &mut Vm, headers: Handle) -> Vec<Value> {
    to_dict(vm, headers).iter().map(|(name, _)| name).collect()
}
