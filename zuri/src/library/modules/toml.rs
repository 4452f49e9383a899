//! TOML. Between here and `toml.zu`, a date, a forced float or an escaped string travels as the bytes of its spelling.

use shared_runtime::heap::{Bytes, Gc, Heap, List, Value};
use shared_runtime::library::number::exact_integer;
use shared_runtime::library::text;
use shared_runtime::library::toml::edit::{
    ArrayOfTables, Decor, DocumentMut, Item, Key, RawString, Table, TableLike, Value as Leaf,
};
use shared_runtime::library::toml::{self, Reading};
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{ERROR, Raise};
use crate::library::native::{Text, Whole, function};
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    natives: &[&[
        function!("_read", read),
        function!("_write", write),
        function!("_store", store),
        function!("_add_table", add_table),
        function!("_spelling", spelling),
        function!("_split_at", split_at),
        function!("_inside", inside),
        function!("_set_prefix", set_prefix),
    ]],
    source: concat!(include_str!("toml.zu"), include_str!("toml_document.zu")),
    ..Package::new("toml", "Reads, writes and edits TOML.")
};

const READING: Reading = Reading {
    integer: |heap, integer| Whole(integer.into()).value(heap),
    datetime: |heap, moment| heap.bytes(moment.to_string().into_bytes()),
};

fn special(heap: &Heap, value: Value) -> Option<Leaf> {
    let spelled = heap
        .get(value)
        .and_then(|Bytes(text)| str::from_utf8(text).ok()?.parse().ok());
    spelled.or_else(|| value.as_float().and_then(exact_integer).map(Leaf::from))
}

fn read(vm: &mut Vm, text: Text) -> Outcome {
    toml::decode(vm, &text, READING).map_err(|why| vm.raise(ERROR, why))
}

fn write(vm: &mut Vm, value: Value, inline_width: usize, array_width: usize) -> Outcome<String> {
    let mut document = toml::document(vm, value, special).map_err(|why| vm.raise(ERROR, why))?;
    Layout {
        inline_width,
        array_width,
    }
    .table(&mut document);
    Ok(document.to_string())
}

struct Layout {
    /// A table that holds no others is written inline if that is no longer than this.
    inline_width: usize,
    /// A longer array has a line for each item.
    array_width: usize,
}

impl Layout {
    fn table(&self, table: &mut Table) {
        for (_, item) in table.iter_mut() {
            if let Some(inline) = item.as_table().and_then(|table| self.inline(table)) {
                *item = Item::Value(inline);
            }
            match item {
                Item::Table(inner) => self.table(inner),
                Item::ArrayOfTables(tables) => {
                    tables.iter_mut().for_each(|inner| self.table(inner))
                }
                Item::Value(leaf) => self.leaf(leaf),
                Item::None => {}
            }
        }
    }

    fn inline(&self, table: &Table) -> Option<Leaf> {
        let is_flat = self.inline_width > 0 && table.iter().all(|(_, item)| item.is_value());
        let inline = is_flat.then(|| Leaf::from(table.clone().into_inline_table()));
        inline.filter(|leaf| leaf.to_string().chars().count() <= self.inline_width)
    }

    fn leaf(&self, leaf: &mut Leaf) {
        if let Some(array) = leaf.as_array_mut().filter(|it| !it.is_empty())
            && array.to_string().chars().count() > self.array_width
        {
            array
                .iter_mut()
                .for_each(|item| item.decor_mut().set_prefix("\n  "));
            array.set_trailing_comma(true);
            array.set_trailing("\n");
        }
    }
}

/// Gives `work` the table that holds the last key of a path of keys and indices, and that key. Tables on the
/// way are made if need be. Gives the changed document too.
fn at_path<T>(
    vm: &mut Vm,
    text: Text,
    path: Gc<List>,
    work: impl FnOnce(&Vm, &mut Item, &str) -> Result<T, String>,
) -> Outcome<(DocumentMut, T)> {
    let done = toml::parse(&text).and_then(|mut document| {
        let (last, parents) = vm[path].split_last().ok_or("the path is empty")?;
        let holder = parents
            .iter()
            .try_fold(document.as_item_mut(), |item, step| match step.as_str() {
                Some(key) => Some(
                    item.as_table_mut()?
                        .entry(key)
                        .or_insert_with(implicit_table),
                ),
                None => item.get_mut(step.as_index()?),
            });
        let (holder, key) = holder.zip(last.as_str()).ok_or(NO_TABLE)?;
        work(vm, holder, key).map(|result| (document, result))
    });
    done.map_err(|why| vm.raise(ERROR, why))
}

const NO_TABLE: &str = "the path does not lead into a table that can be edited";

fn implicit_table() -> Item {
    let mut table = Table::new();
    table.set_implicit(true);
    Item::Table(table)
}

/// The text with a new value at a path. Nil removes what is there.
fn store(vm: &mut Vm, text: Text, path: Gc<List>, value: Option<Value>) -> Outcome<String> {
    let (document, ()) = at_path(vm, text, path, |vm, holder, key| {
        let table = holder.as_table_mut().ok_or(NO_TABLE)?;
        let Some(value) = value else {
            table.remove(key);
            return Ok(());
        };
        let mut new = toml::write(vm, value, special)?
            .into_value()
            .map_err(|_| "there is no value")?;
        match table.get_mut(key) {
            // The old value's spacing and comment stay.
            Some(Item::Value(old)) => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            Some(_) => return Err("a table cannot be replaced by a value".to_owned()),
            None => append(table, key, new),
        }
        Ok(())
    })?;
    Ok(document.to_string())
}

/// Indents the new pair like the last one.
fn append(table: &mut Table, key: &str, leaf: Leaf) {
    let last = table
        .iter()
        .filter(|(_, item)| item.is_value())
        .last()
        .map(|(key, _)| prefix(table, key));
    let indent = last
        .and_then(|prefix| prefix.rsplit('\n').next())
        .unwrap_or_default()
        .to_owned();
    table.insert(key, Item::Value(leaf));
    table
        .key_mut(key)
        .into_iter()
        .for_each(|mut key| key.leaf_decor_mut().set_prefix(&*indent));
}

/// The text with a `[header]` for a path, or with one more `[[header]]`.
fn add_table(vm: &mut Vm, text: Text, path: Gc<List>, is_element: bool) -> Outcome<String> {
    let (document, ()) = at_path(vm, text, path, |_, holder, key| {
        let empty = if is_element {
            Item::ArrayOfTables(ArrayOfTables::new())
        } else {
            implicit_table()
        };
        match (
            holder
                .as_table_mut()
                .ok_or(NO_TABLE)?
                .entry(key)
                .or_insert(empty),
            is_element,
        ) {
            (Item::ArrayOfTables(tables), true) => tables.push(Table::new()),
            (Item::Table(table), false) => table.set_implicit(false),
            _ => return Err("something else is already there".to_owned()),
        }
        Ok(())
    })?;
    Ok(document.to_string())
}

/// The comments, blank lines and indentation before a key.
fn prefix<'a>(table: &'a dyn TableLike, key: &str) -> &'a str {
    table
        .key(key)
        .and_then(|key| key.leaf_decor().prefix()?.as_str())
        .unwrap_or_default()
}

/// Something as it is written, between what comes before it and after it.
fn decorated(decor: &Decor, spelled: String) -> [String; 3] {
    let text = |raw: Option<&RawString>| {
        raw.and_then(RawString::as_str)
            .unwrap_or_default()
            .to_owned()
    };
    [text(decor.prefix()), spelled, text(decor.suffix())]
}

fn leaf_parts(leaf: &Leaf) -> [String; 3] {
    decorated(leaf.decor(), leaf.clone().decorated("", "").to_string())
}

/// The names in a dotted key, then the key's three parts, then the value's.
fn pair_parts(keys: &[&Key], leaf: &Leaf) -> Vec<String> {
    let spelled = keys
        .iter()
        .map(|key| key.display_repr())
        .collect::<Vec<_>>()
        .join(".");
    let key = keys
        .last()
        .map(|last| decorated(last.leaf_decor(), spelled))
        .unwrap_or_default();
    keys.iter()
        .map(|key| key.get().to_owned())
        .chain(key)
        .chain(leaf_parts(leaf))
        .collect()
}

/// How the pair at a path is written.
fn spelling(vm: &mut Vm, text: Text, path: Gc<List>) -> Outcome<Option<Value>> {
    let (_, parts) = at_path(vm, text, path, |_, holder, key| {
        let pair = holder.as_table_like().ok_or(NO_TABLE)?.get_key_value(key);
        Ok(pair.and_then(|(key, item)| Some(pair_parts(&[key], item.as_value()?))))
    })?;
    Ok(parts.map(|parts| text::list(vm, parts.iter().map(String::as_str))))
}

/// The text before the pair at a path, its whole dotted key, and the text after it. The space and comments around the
/// pair belong to it, but its line break does not.
fn split_at(vm: &mut Vm, text: Text, path: Gc<List>) -> Outcome {
    /// No document can hold this character.
    const MARK: &str = "\0";

    let (document, ()) = at_path(vm, text, path, |_, holder, key| {
        let table = holder.as_table_like_mut().ok_or(NO_TABLE)?;
        let (mut key, item) = table.get_key_value_mut(key).ok_or(NO_TABLE)?;
        *key.leaf_decor_mut() = Decor::new(MARK, MARK);
        let value = item.as_value_mut().ok_or(NO_TABLE)?;
        value.decor_mut().set_suffix(MARK);
        Ok(())
    })?;
    let marked = document.to_string();
    match marked.split(MARK).collect::<Vec<_>>()[..] {
        [before, key, _value, after] => Ok(text::list(vm, [before, key, after])),
        _ => vm.fail(ERROR, NO_TABLE),
    }
}

/// The parts of each item of an array or an inline table, what follows the last, and whether a comma does.
fn inside(vm: &mut Vm, spelled: Text) -> Vec<Value> {
    let leaf = spelled.parse();
    let (items, trailing, has_comma): (Vec<Vec<String>>, _, _) = match &leaf {
        Ok(Leaf::Array(array)) => (
            array.iter().map(|item| leaf_parts(item).into()).collect(),
            array.trailing(),
            array.trailing_comma(),
        ),
        Ok(Leaf::InlineTable(table)) => (
            table
                .get_values()
                .iter()
                .map(|(keys, leaf)| pair_parts(keys, leaf))
                .collect(),
            table.trailing(),
            false,
        ),
        _ => return Vec::new(),
    };
    let items = items
        .iter()
        .map(|parts| text::list(vm, parts.iter().map(String::as_str)))
        .collect();
    vec![
        vm.list(items).value(),
        vm.string(trailing.as_str().unwrap_or_default()),
        Value::bool(has_comma),
    ]
}

fn set_prefix(vm: &mut Vm, text: Text, path: Gc<List>, prefix: Text) -> Outcome<String> {
    let (document, ()) = at_path(vm, text, path, |_, holder, key| {
        let mut key = holder
            .as_table_mut()
            .and_then(|table| table.key_mut(key))
            .ok_or(NO_TABLE)?;
        key.leaf_decor_mut().set_prefix(&*prefix);
        Ok(())
    })?;
    Ok(document.to_string())
}
