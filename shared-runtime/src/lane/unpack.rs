//! Builds a message's value in a heap. Each object is made empty and then filled, so that it can be part of a cycle.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Message;
use super::message::{self, ClassParts, Literal, MAX_DEPTH, Node};
use super::word::Word;
use crate::code::{ClassId, Global, Symbol};
use crate::heap::Prune;
use crate::heap::{Bound, Class, Dict, Gc, Heap, List, Value};
use crate::object;
use crate::vm::{Outcome, Vm};

/// What messages have left in this isolate, to be forgotten before it is used for something else.
#[derive(Default)]
pub struct Arrivals {
    globals: Vec<Global>,
    /// The first copy of a class to arrive is the one that this isolate uses, with its own static fields. It is kept
    /// for as long as the original lives, since another instance may arrive until then.
    classes: Vec<Gc<Class>>,
}

object!(Arrivals: classes);

impl Arrivals {
    pub fn forget(vm: &mut Vm) {
        *vm.state() = super::transfer::Spare::default();
        while let Some(global) = vm.state::<Arrivals>().globals.pop() {
            vm.set_global(global, Value::ABSENT);
        }
        while let Some(class) = vm.state::<Arrivals>().classes.pop() {
            if let Some(identity) = vm[class].identity() {
                vm.forget_identity(identity);
            }
        }
    }

    /// An empty class, to become this isolate's copy of the one that `parts` describes.
    fn new_class(vm: &mut Vm, parts: &ClassParts) -> Gc<Class> {
        let class = vm.new_class(parts.name, parts.identity);
        vm.edit(class).mark_as_copy(parts.original.as_ref());
        let mut classes = std::mem::take(&mut vm.state::<Arrivals>().classes);
        classes.prune_if_full(|&class| vm[class].original().is_some());
        classes.push(class);
        vm.state::<Arrivals>().classes = classes;
        class
    }
}

impl Vm {
    /// A global that came with a closure is set only if this isolate has no value for it. A class that it
    /// knows already is used as it is. This raises only if a `Traveller` does.
    pub fn unpack(&mut self, mut message: Message) -> Outcome {
        self.unpack_from(&mut message)
    }

    /// The message must not be unpacked again.
    #[inline(always)]
    pub(super) fn unpack_from(&mut self, message: &mut Message) -> Outcome {
        self.hurry_to_pool();
        // SAFETY: a message's words are made by `pack`, or have been found to be well formed.
        let word = |&bits: &u64| unsafe { Word::from_bits(bits) };
        let constant = |bits| {
            if let Word::Constant(constant) = word(bits) {
                Some(constant.get())
            } else {
                None
            }
        };
        match message.parts().0 {
            [only] if let Some(value) = constant(only) => return Ok(value),
            [first, items @ ..]
                if matches!(word(first), Word::List(len) if len == items.len())
                    && items.iter().all(|item| constant(item).is_some()) =>
            {
                return Ok(self
                    .list_with(items.len(), |_, at| {
                        constant(&items[at]).unwrap_or_default()
                    })
                    .value());
            }
            _ => {}
        }
        self.unpack_graph(message)
    }

    #[inline(never)]
    fn unpack_graph(&mut self, message: &mut Message) -> Outcome {
        let buffers = message
            .tape
            .as_mut()
            .filter(|tape| !tape.buffers.is_empty())
            .map(|tape| match Arc::get_mut(tape) {
                Some(tape) => std::mem::take(&mut tape.buffers),
                None => tape.buffers.clone(),
            });
        let (words, nodes) = message.parts();
        let mut unpacker = Unpacker {
            vm: self,
            words,
            at: 0,
            nodes: nodes.iter(),
            buffers: buffers.unwrap_or_default().into_iter(),
            objects: message
                .tape
                .as_ref()
                .is_some_and(|tape| tape.repeats)
                .then(Vec::new),
            put_off: VecDeque::new(),
            odd_dicts: Vec::new(),
            known: Vec::new(),
            literals: None,
        };
        unpacker.run()
    }

    /// The class with this identity, for a module that is about to define it. If a message brought it
    /// first, it now stays for as long as the isolate does.
    pub fn adopt_class(&mut self, identity: u64) -> Option<Gc<Class>> {
        let class = self.class_by_identity(identity)?;
        self.state::<Arrivals>()
            .classes
            .retain(|&arrived| arrived != class);
        Some(class)
    }
}

/// Takes the item at a place in the words, if it is a constant or a short string.
#[inline(always)]
fn leaf(heap: &mut Heap, words: &[u64], at: &mut usize) -> Option<Value> {
    // SAFETY: as in `unpack`, for both.
    let (value, width) = unsafe {
        match Word::from_bits(*words.get(*at)?) {
            Word::Constant(constant) => (constant.get(), 0),
            Word::Text { len, ascii } => {
                let text = words.get(*at + 1..*at + 1 + len.div_ceil(8))?;
                (heap.string_from_words(text, len, ascii), text.len())
            }
            _ => return None,
        }
    };
    *at += 1 + width;
    Some(value)
}

/// An object's first items, up to one that is not a leaf.
struct Leaves<'a> {
    words: &'a [u64],
    at: usize,
    taken: usize,
}

impl Leaves<'_> {
    /// Nil for the rest.
    #[inline(always)]
    fn take(&mut self, heap: &mut Heap) -> Value {
        let Some(value) = leaf(heap, self.words, &mut self.at) else {
            return Value::NIL;
        };
        self.taken += 1;
        value
    }
}

struct Unpacker<'a> {
    vm: &'a mut Vm,
    words: &'a [u64],
    at: usize,
    nodes: std::slice::Iter<'a, Node>,
    buffers: std::vec::IntoIter<serde_bytes::ByteBuf>,
    /// By number, if any is wanted again.
    objects: Option<Vec<Value>>,
    /// The objects that lay too deep, and are still empty.
    put_off: VecDeque<(Value, Word, Option<&'a Node>)>,
    /// A key may be hashed by its contents, so dicts that have odd keys are filled last.
    odd_dicts: Vec<(Value, Vec<Value>)>,
    /// The classes that were here already.
    known: Vec<Value>,
    /// The strings that have been made for literals, by the address of their text.
    literals: Option<foldhash::HashMap<usize, Value>>,
}

impl<'a> Unpacker<'a> {
    fn run(&mut self) -> Outcome {
        let (root, mut globals) = (self.item_slowly(0)?, Vec::new());
        while self.at < self.words.len() || !self.put_off.is_empty() {
            match self.put_off.pop_front() {
                Some((object, word, node)) => self.fill(object, word, node, 0)?,
                None => globals.push((self.item_slowly(0)?, self.item_slowly(0)?)),
            }
        }
        while let Some((dict, entries)) = self.odd_dicts.pop() {
            self.fill_dict(dict, &entries, false);
        }
        for (slot, value) in globals {
            let global = Global(slot.as_index().unwrap_or(0) as u32);
            if self.vm.global(global).is_none() {
                self.vm.set_global(global, value);
                self.vm.state::<Arrivals>().globals.push(global);
            }
        }
        Ok(root)
    }

    #[inline(always)]
    fn item(&mut self, depth: usize) -> Outcome {
        if let Some(value) = leaf(self.vm, self.words, &mut self.at) {
            return Ok(value);
        }
        let Some(&bits) = self.words.get(self.at) else {
            return Ok(Value::NIL);
        };
        self.at += 1;
        self.object(bits, depth)
    }

    #[inline(never)]
    fn item_slowly(&mut self, depth: usize) -> Outcome {
        self.item(depth)
    }

    #[inline(always)]
    fn object(&mut self, bits: u64, depth: usize) -> Outcome {
        // SAFETY: as in `unpack`.
        match unsafe { Word::from_bits(bits) } {
            Word::Record(keys) if depth < MAX_DEPTH => {
                let mut leaves = Leaves {
                    words: self.words,
                    at: self.at,
                    taken: 0,
                };
                let record = self.vm.record(
                    keys,
                    #[inline(always)]
                    |heap, _| leaves.take(heap),
                );
                self.number(record.value());
                self.at = leaves.at;
                for at in leaves.taken..keys.len() {
                    let value = self.item_slowly(depth + 1)?;
                    self.vm.set_value_at(record, at, value);
                }
                Ok(record.value())
            }
            Word::List(len) if depth < MAX_DEPTH => self.list(len, depth),
            _ => self.unusual(bits, depth),
        }
    }

    #[inline(never)]
    fn list(&mut self, len: usize, depth: usize) -> Outcome {
        let mut leaves = Leaves {
            words: self.words,
            at: self.at,
            taken: 0,
        };
        // SAFETY: as in `unpack`.
        let first = self
            .words
            .get(self.at)
            .map(|&bits| unsafe { Word::from_bits(bits) });
        let list = match first {
            Some(Word::Constant(_) | Word::Text { .. }) => self.vm.list_with(
                len,
                #[inline(always)]
                |heap, _| leaves.take(heap),
            ),
            _ => self.vm.list_with(len, |_, _| Value::NIL),
        };
        self.number(list.value());
        self.at = leaves.at;
        for at in leaves.taken..len {
            let value = self.item(depth + 1)?;
            self.vm.set_element(list, at, value);
        }
        Ok(list.value())
    }

    #[inline(always)]
    fn number(&mut self, object: Value) {
        if let Some(objects) = &mut self.objects {
            objects.push(object);
        }
    }

    #[inline(never)]
    fn unusual(&mut self, bits: u64, depth: usize) -> Outcome {
        // SAFETY: as in `unpack`.
        let word = unsafe { Word::from_bits(bits) };
        let (vm, mut node) = (&mut *self.vm, None);
        let object = match word {
            Word::Earlier(number) => {
                return Ok(self
                    .objects
                    .as_ref()
                    .and_then(|objects| objects.get(number))
                    .copied()
                    .unwrap_or_default());
            }
            Word::List(len) => vm.list(Vec::with_capacity(len)).value(),
            Word::Record(keys) => vm.record(keys, |_, _| Value::NIL).value(),
            Word::Cell => vm.cell(Value::NIL).value(),
            Word::Closure(routine) => vm.closure(routine, |_| Value::NIL).value(),
            Word::Instance(layout) => vm
                .instance_of(ClassId::INTERNAL, layout, |_| Value::NIL)
                .value(),
            _ => {
                node = self.nodes.next();
                if let Some(literal @ Node::Literal(_)) = node {
                    // It has no number, and no items.
                    return self.make(literal);
                }
                node.map_or(Ok(Value::NIL), |node| self.make(node))?
            }
        };
        self.number(object);
        match depth < MAX_DEPTH {
            true => self.fill(object, word, node, depth + 1)?,
            false => self.put_off.push_back((object, word, node)),
        }
        Ok(object)
    }

    /// Reads an object's items, and gives them to it.
    fn fill(
        &mut self,
        object: Value,
        word: Word,
        node: Option<&Node>,
        depth: usize,
    ) -> Outcome<()> {
        let width = match word {
            Word::List(len) => len,
            Word::Record(keys) => keys.len(),
            Word::Cell => 1,
            Word::Closure(routine) => routine.captured.len(),
            Word::Instance(layout) => 1 + layout.fields().len(),
            _ => node.map_or(0, Node::width),
        };
        let odd_place =
            matches!(node, Some(Node::Dict { plain: false, .. })).then_some(self.odd_dicts.len());
        self.odd_dicts
            .extend(odd_place.map(|_| (object, Vec::new())));
        let mut values = SmallVec::<[Value; 8]>::with_capacity(width);
        for _ in 0..width {
            values.push(self.item(depth)?);
        }
        match odd_place {
            Some(at) => self.odd_dicts[at].1 = values.into_vec(),
            None => _ = self.give(object, word, node, &values),
        }
        Ok(())
    }

    #[inline(never)]
    fn make(&mut self, node: &Node) -> Outcome {
        let vm = &mut *self.vm;
        let built_in = |message::Class(id), usual| {
            Some(ClassId(id))
                .filter(|&id| vm.is_built_in(id))
                .unwrap_or(usual)
        };
        Ok(match node {
            Node::Text(text) => vm.string(text),
            Node::Literal(Literal::Text(text)) => {
                let made = self
                    .literals
                    .get_or_insert_default()
                    .entry(text.as_ptr().addr());
                *made.or_insert_with(|| vm.string(text))
            }
            Node::Literal(literal) => literal.value(vm),
            Node::Record(_) => vm.alloc(ClassId::DICT, Dict::default()).value(),
            Node::SharedText(text) => vm.adopt_string(text.clone()),
            Node::Bytes => vm.bytes(self.buffers.next().unwrap_or_default().into_vec()),
            Node::Integer(integer) => vm.integer(**integer),
            Node::Big(integer) => vm.big((**integer).clone()),
            Node::List { class, len } => {
                let class = built_in(*class, ClassId::LIST);
                vm.alloc(class, List::from(Vec::with_capacity(*len)))
                    .value()
            }
            Node::Dict { class, .. } => {
                let class = built_in(*class, ClassId::DICT);
                vm.alloc(class, Dict::default()).value()
            }
            Node::Bound => vm.bind(Value::NIL, Value::NIL),
            Node::BuiltInClass(id) => vm.class(*id).value(),
            Node::Class(parts) => match parts
                .identity
                .and_then(|identity| vm.class_by_identity(identity))
            {
                Some(known) => *self.known.push_mut(known.value()),
                None => Arrivals::new_class(vm, parts).value(),
            },
            Node::Traveller(traveller, _) => traveller.arrive(vm)?,
        })
    }

    /// Each object was made with its word's or node's own type, so no cast here fails.
    fn give(
        &mut self,
        object: Value,
        word: Word,
        node: Option<&Node>,
        values: &[Value],
    ) -> Option<()> {
        let vm = &mut *self.vm;
        match (word, node) {
            (Word::List(_), _) | (_, Some(Node::List { .. })) => {
                vm.edit(object.cast::<List>()?).extend_from_slice(values)
            }
            (Word::Record(_), _) => vm
                .edit(object.as_dict()?)
                .values_mut()
                .copy_from_slice(values),
            (Word::Cell, _) => vm.set_cell(object.as_cell()?, values[0]),
            (Word::Closure(_), _) => vm
                .captures_mut(object.as_closure()?)
                .copy_from_slice(values),
            (Word::Instance(_), _) => {
                let class = vm.get::<Class>(values[0])?.id();
                vm.set_class(object, class).then_some(())?;
                vm.fields_mut(object.as_instance()?)
                    .copy_from_slice(&values[1..]);
            }
            (_, Some(Node::Dict { .. })) => self.fill_dict(object, values, true)?,
            (_, Some(Node::Record(keys))) => {
                let entries: SmallVec<[Value; 16]> = keys
                    .iter()
                    .zip(values)
                    .flat_map(|(key, &value)| [key.value(vm), value])
                    .collect();
                self.fill_dict(object, &entries, true)?
            }
            (_, Some(Node::Bound)) => {
                *vm.edit(object.cast()?) = Bound {
                    function: values[0],
                    receiver: values[1],
                }
            }
            (_, Some(Node::Class(parts))) if !self.known.contains(&object) => {
                fill_class(&mut vm.edit(object.cast()?), parts, values)
            }
            (_, Some(Node::Traveller(traveller, _))) => traveller.fill(vm, object, values),
            _ => {}
        }
        Some(())
    }

    fn fill_dict(&mut self, object: Value, entries: &[Value], plain: bool) -> Option<()> {
        let dict = object.cast::<Dict>()?;
        for &[key, value] in entries.as_chunks().0 {
            let hash = key
                .simple_hash()
                .unwrap_or_else(|| self.vm.language().hash_key(self.vm, key));
            let mut dict = self.vm.edit(dict);
            match !plain && dict.position(key).is_some() {
                true => dict.push_duplicate(hash, key, value),
                false => dict.push(hash, key, value),
            }
        }
        Some(())
    }
}

impl Literal {
    fn value(&self, vm: &mut Vm) -> Value {
        match self {
            Literal::Nil => Value::NIL,
            Literal::Bool(boolean) => Value::bool(*boolean),
            Literal::Integer(integer) => vm.integer(*integer),
            Literal::Text(text) => vm.string(text),
            Literal::Symbol(name) => Value::symbol(Symbol::new(name)),
        }
    }
}

fn fill_class(class: &mut Class, parts: &ClassParts, values: &[Value]) {
    let (parents, rest) = values[1..].split_at(parts.parents);
    let (defaults, methods) = rest.split_at(parts.defaults);
    (class.extra, class.guarded) = (values[0], parts.guarded);
    class.parents = parents.iter().filter_map(|parent| parent.cast()).collect();
    class.set_fields(parts.layout, defaults.to_vec());
    let mut methods = methods.iter();
    for (side, names) in class.methods.iter_mut().zip(&parts.methods) {
        names
            .iter()
            .zip(&mut methods)
            .for_each(|(&name, &method)| side.set(Value::symbol(name), method));
    }
}
