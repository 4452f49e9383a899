//! `pp`: values as their structure, wrapped to a width. It never runs guest code.

use num_traits::Signed;
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Big, Bytes, Class, Dict, List, Value};
use shared_runtime::vm::{Outcome, Vm};
use shared_runtime::{limits, symbol};

use super::classes::{self, Meta};
use super::errors::raise;
use super::methods::Method;
use super::standard::datum::Datum;
use super::{blocks, bytes, id, printing, strings};

pub const WIDTH: usize = 80;
/// Both passes recurse.
const MAX_DEPTH: usize = 500;
/// Shared parts are shown in full each time, so a small graph can have an enormous text.
const MAX_PARTS: usize = 1 << 24;

/// Some text, and if it ends in a bracket, the items and the closing one.
struct Part {
    text: String,
    items: Vec<Part>,
    close: &'static str,
    /// In characters, on one line.
    width: usize,
}

impl Part {
    fn new(text: String, items: Vec<Part>, close: &'static str) -> Part {
        let inside = items
            .iter()
            .map(|item| item.width + 1)
            .sum::<usize>()
            .saturating_sub(1);
        Part {
            width: text.chars().count() + inside + close.len(),
            text,
            items,
            close,
        }
    }

    fn after(mut self, label: &str) -> Part {
        self.text.insert_str(0, label);
        self.width += label.chars().count();
        self
    }

    fn write(&self, out: &mut String, indent: usize, width: usize) {
        let breaks = indent + self.width > width && !self.items.is_empty();
        let new_line = |out: &mut String, indent| {
            out.extend(std::iter::once('\n').chain(std::iter::repeat_n(' ', indent)))
        };
        out.push_str(&self.text);
        for (index, item) in self.items.iter().enumerate() {
            match (breaks, index) {
                (true, _) => new_line(out, indent + 2),
                (false, 0) => {}
                (false, _) => out.push(' '),
            }
            item.write(out, indent + 2, if breaks { width } else { usize::MAX });
        }
        if breaks {
            new_line(out, indent);
        }
        out.push_str(self.close);
    }
}

pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('\'');
    for character in text.chars() {
        match character {
            '\'' | '\\' | '\n' | '\r' | '\t' => quoted.extend(character.escape_default()),
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}

/// The text of a value that has no parts to show.
fn atom(vm: &mut Vm, value: Value) -> Option<String> {
    Some(match value.class() {
        ClassId::NIL => "nil".to_owned(),
        ClassId::INT | ClassId::FLOAT | ClassId::BOOL => printing::text_of(vm, value),
        ClassId::SYMBOL => format!("#{}", value.as_symbol()?),
        id::REGEX => format!("#/{}/", vm.field(value, symbol!("pattern"))?.as_str()?),
        _ if let Some(text) = value.as_str() => quoted(text),
        _ if let Some(class) = vm.get::<Class>(value) => format!("class {}", class.name),
        _ if let Some(&Meta(class)) = vm.get(value) => format!("class {} meta", vm[class].name),
        _ if let Some(method) = vm.get::<Method>(value) => format!("Method({})", method.selector),
        class
            if matches!(class, id::INSTANT | id::ARRAY | id::NODE)
                || vm.inherits(class, id::PROXY) =>
        {
            format!("<{}>", classes::name_of(vm, value))
        }
        _ if let Some(Bytes(held)) = vm.get(value) => bytes::preview(held),
        _ if let Some(info) = blocks::info_of(vm, value) => info
            .tree
            .name
            .as_ref()
            .map_or("<block>".to_owned(), |name| format!("<block {name}>")),
        _ if value.as_instance().is_some()
            || value.cast::<List>().is_some()
            || value.cast::<Dict>().is_some() =>
        {
            return None;
        }
        _ => format!("<{}>", classes::name_of(vm, value)),
    })
}

/// The named parts of a value whose fields are not its own to show.
fn summary(vm: &Vm, value: Value) -> Option<Vec<String>> {
    if let Some(Big(integer)) = vm.get(value) {
        return Some(vec![
            format!("sign: {}", integer.signum()),
            format!("magnitude: {}", integer.magnitude()),
        ]);
    }
    if value.class() != id::MATCH {
        return vm.get(value).map(Datum::parts);
    }
    let groups = vm.get::<List>(vm.field(value, symbol!("groups"))?)?;
    let names = vm.get::<Dict>(vm.field(value, symbol!("names"))?)?;
    let label = |number| match names
        .iter()
        .find(|&(_, named)| named == Value::count(number))
    {
        Some((name, _)) => name.as_str().unwrap_or_default().to_owned(),
        None if number == 0 => "s".to_owned(),
        None => number.to_string(),
    };
    let shown = |(number, group): (usize, &Value)| {
        Some(format!("{}: {}", label(number), quoted(group.as_str()?)))
    };
    Some(groups.iter().enumerate().filter_map(shown).collect())
}

#[derive(Default)]
struct Walk {
    enclosing: Vec<Value>,
    parts: usize,
    /// Roughly what the parts so far take.
    bytes: usize,
}

impl Walk {
    fn text(&mut self, vm: &mut Vm, value: Value, width: usize) -> Option<String> {
        let mut text = String::new();
        self.part(vm, value)?.write(&mut text, 0, width);
        Some(text)
    }

    /// `None` past a limit.
    fn part(&mut self, vm: &mut Vm, value: Value) -> Option<Part> {
        self.parts += 1;
        self.bytes +=
            size_of::<Part>() + 2 * self.enclosing.len() + value.as_str().map_or(0, str::len);
        if self.parts > MAX_PARTS
            || self.enclosing.len() > MAX_DEPTH
            || self.bytes > limits::largest_value()
        {
            return None;
        }
        if let Some(parts) = summary(vm, value) {
            let parts = parts
                .into_iter()
                .map(|part| Part::new(part, Vec::new(), ""))
                .collect();
            return Some(Part::new(
                format!("{}{{", classes::name_of(vm, value)),
                parts,
                "}",
            ));
        }
        let cycle = |vm: &mut Vm| {
            self.enclosing
                .contains(&value)
                .then(|| format!("{}{{…}}", classes::name_of(vm, value)))
        };
        if let Some(text) = atom(vm, value).or_else(|| cycle(vm)) {
            return Some(Part::new(text, Vec::new(), ""));
        }
        self.enclosing.push(value);
        let part = self.container(vm, value);
        self.enclosing.pop();
        part
    }

    fn container(&mut self, vm: &mut Vm, value: Value) -> Option<Part> {
        let mut items = Vec::new();
        if let Some(elements) = vm.get::<List>(value).map(|list| list.to_vec()) {
            let items = elements
                .into_iter()
                .map(|element| self.part(vm, element))
                .collect::<Option<_>>()?;
            return Some(Part::new("#(".to_owned(), items, ")"));
        }
        if let Some(dict) = vm.get::<Dict>(value).cloned() {
            let is_set = vm.inherits(value.class(), id::SET);
            for (key, held) in dict.iter() {
                let (key, mut label) = (self.part(vm, key)?, String::new());
                items.push(if is_set {
                    key
                } else {
                    key.write(&mut label, 0, usize::MAX);
                    self.part(vm, held)?.after(&(label + ": "))
                });
            }
            return Some(if is_set {
                Part::new("#<".to_owned(), items, ">")
            } else {
                Part::new("#{".to_owned(), items, "}")
            });
        }
        let (instance, sigil) = (
            value.as_instance()?,
            if value.class() == id::PAIR { "" } else { "@" },
        );
        for (name, held) in instance
            .layout()
            .fields()
            .iter()
            .zip(vm.fields(instance).to_vec())
        {
            items.push(self.part(vm, held)?.after(&format!("{sigil}{name}: ")));
        }
        Some(Part::new(
            format!("{}{{", classes::name_of(vm, value)),
            items,
            "}",
        ))
    }
}

/// `None` if the value is too deep or too large.
pub fn text(vm: &mut Vm, value: Value, width: usize) -> Option<String> {
    Walk::default().text(vm, value, width)
}

pub fn value(vm: &mut Vm, value: Value, width: usize) -> Outcome {
    let mut walk = Walk::default();
    match walk.text(vm, value, width) {
        Some(text) => strings::checked(vm, &text),
        None => {
            vm.check_text(walk.bytes)?;
            let message = format!(
                "cannot print a value with more than {MAX_DEPTH} levels or {MAX_PARTS} parts"
            );
            Err(raise(vm, id::STACK_ERROR, message))
        }
    }
}
