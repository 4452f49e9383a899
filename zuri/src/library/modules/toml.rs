//! TOML. Between here and `toml.zu`, a date or a forced float travels as the bytes of its spelling.

use shared_runtime::heap::{Big, Bytes, Gc, Heap, List, Value};
use shared_runtime::library::number::exact_integer;
use shared_runtime::library::toml::edit::{DocumentMut, Item, Table, Value as Leaf};
use shared_runtime::library::toml::{self, Reading};
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{ERROR, Raise};
use crate::library::native::{Text, Whole, function};
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    natives: &[&[function!("_read", read), function!("_write", write), function!("_store", store)]],
    source: include_str!("toml.zu"),
    ..Package::new("toml")
};

const READING: Reading = Reading {
    integer: |heap, integer| Whole(integer.into()).value(heap),
    datetime: |heap, moment| heap.bytes(moment.to_string().into_bytes()),
};

fn special(heap: &Heap, value: Value) -> Option<Leaf> {
    let spelled = heap.get(value).and_then(|Bytes(text)| str::from_utf8(text).ok()?.parse().ok());
    let big = || heap.get(value).and_then(|Big(integer)| integer.try_into().ok());
    spelled.or_else(|| value.as_float().and_then(exact_integer).or_else(big).map(Leaf::from))
}

fn read(vm: &mut Vm, text: Text) -> Outcome {
    toml::decode(vm, &text, READING).map_err(|why| vm.raise(ERROR, why))
}

fn write(vm: &mut Vm, value: Value) -> Outcome<String> {
    toml::document(vm, value, special).map(|it| it.to_string()).map_err(|why| vm.raise(ERROR, why))
}

/// The text with a new value at a path of keys and indices. Nil removes what is there.
fn store(vm: &mut Vm, text: Text, path: Gc<List>, value: Option<Value>) -> Outcome<String> {
    let edited = toml::parse(&text).and_then(|mut document: DocumentMut| {
        let item = value.map(|value| toml::write(vm, value, special)).transpose()?;
        replace(document.as_item_mut(), &vm[path], item).ok_or("the path does not lead into a table")?;
        Ok(document.to_string())
    });
    edited.map_err(|why| vm.raise(ERROR, why))
}

fn replace(root: &mut Item, path: &[Value], new: Option<Item>) -> Option<()> {
    let (last, parents) = path.split_last()?;
    let holder = parents.iter().try_fold(root, |item, step| match step.as_str() {
        Some(key) => Some(item.as_table_like_mut()?.entry(key).or_insert_with(implicit_table)),
        None => item.get_mut(step.as_index()?),
    })?;
    let is_inline = holder.is_value();
    let (table, key) = (holder.as_table_like_mut()?, last.as_str()?);
    match (table.get_mut(key), new) {
        (_, None) => _ = table.remove(key),
        // The old value's spacing and comment stay.
        (Some(Item::Value(old)), Some(new)) => {
            let decor = old.decor().clone();
            *old = new.into_value().ok()?;
            *old.decor_mut() = decor;
        }
        (_, Some(new)) if is_inline => _ = table.insert(key, Item::Value(new.into_value().ok()?)),
        (_, Some(new)) => _ = table.insert(key, new),
    }
    Some(())
}

fn implicit_table() -> Item {
    let mut table = Table::new();
    table.set_implicit(true);
    Item::Table(table)
}
