//! Copies a value out of its heap, in one pass.

use std::collections::VecDeque;
use std::sync::Arc;

use super::message::{self, BRIEF_WORDS, ClassParts, MAX_DEPTH, Node, Tape};
use super::pen::Pen;
use super::word::Word;
use super::{Message, Traveller, cycles};
use crate::code::{ClassId, Global};
use crate::heap::{Big, Bound, Bytes, Class, Dict, Immortal, KeyTable, List, Value, Visits};
use crate::vm::Vm;

/// A copier keeps room for this many objects from one message to the next.
const KEPT_OBJECTS: usize = 1 << 16;

/// Says what may cross.
pub trait Policy {
    /// Asked once about each object other than a string, a plain list or a cell, and about symbols and natives. Other
    /// objects in the message do not know their class meanwhile, so look only at this one's.
    fn crossing(&self, vm: &Vm, value: Value) -> Crossing;

    /// Whether a closure that names this global takes a copy of it along.
    fn carries(&self, _global: Global) -> bool {
        false
    }
}

pub enum Crossing {
    /// For the runtime's own kinds of value. Any other is refused.
    Copy,
    /// With these values, copied, for `Traveller::fill`.
    Travel(Box<dyn Traveller>, Vec<Value>),
    Refuse,
}

/// The part of a value that could not cross. Nothing has been moved.
pub struct Refused(pub Value);

type Packed<T> = Result<T, Refused>;

/// What one message leaves for the next. It holds no value in between.
#[derive(Default)]
struct Workspace {
    tape: Tape,
    visits: Visits,
    /// How long the last tape was, as the next is likely to be the same.
    last_len: usize,
}

#[derive(Default)]
struct Spare(Option<Box<Workspace>>);

crate::object!(Spare);

impl Vm {
    #[inline(always)]
    pub fn pack(&mut self, value: Value, policy: &impl Policy) -> Packed<Message> {
        self.pack_flat(value)
            .map_or_else(|| self.pack_graph(value, policy), Ok)
    }

    /// For a scalar, or a short list of them. Nothing in that can be met twice, or refused.
    #[inline(always)]
    pub(super) fn pack_flat(&mut self, value: Value) -> Option<Message> {
        self.hurry_to_pool();
        if is_scalar(value) {
            return Some(Message::single(value.bits()));
        }
        let items = &self[value.as_list()?][..];
        let word = |at: usize| items.get(at).map_or(0, |item| item.bits());
        let brief = [
            Word::List(items.len()).bits(),
            word(0),
            word(1),
            word(2),
            word(3),
            word(4),
        ];
        let is_flat = items.len() < BRIEF_WORDS && items.iter().copied().all(is_scalar);
        is_flat.then_some(Message {
            brief,
            brief_len: items.len() as u32 + 1,
            rank: 0,
            tape: None,
        })
    }

    #[inline(never)]
    pub(super) fn pack_graph(&mut self, value: Value, policy: &impl Policy) -> Packed<Message> {
        let mut space = self.state::<Spare>().0.take().unwrap_or_default();
        space
            .tape
            .words
            .reserve(space.last_len.min(KEPT_OBJECTS * 4));
        let mut packer = Packer {
            vm: self,
            policy,
            tape: std::mem::take(&mut space.tape),
            visits: std::mem::take(&mut space.visits),
            accepted_keys: None,
            put_off: VecDeque::new(),
            globals: Vec::new(),
            seen_globals: None,
        };
        let packed = packer.run(value);
        (space.tape, space.visits) = (packer.tape, packer.visits);
        space.visits.clear();
        let message = packed.map(|()| space.take_message());
        if message.is_err() {
            space.tape = Tape::default();
        }
        if space.visits.capacity() <= KEPT_OBJECTS {
            self.state::<Spare>().0 = Some(space);
        }
        message
    }
}

impl Workspace {
    #[inline]
    fn take_message(&mut self) -> Message {
        let Tape {
            words,
            nodes,
            repeats,
            ..
        } = &mut self.tape;
        if words.len() <= BRIEF_WORDS && nodes.is_empty() && !*repeats {
            let (brief, brief_len) = (
                std::array::from_fn(|at| words.get(at).copied().unwrap_or(0)),
                words.len() as u32,
            );
            words.clear();
            return Message {
                brief,
                brief_len,
                rank: 0,
                tape: None,
            };
        }
        self.last_len = words.len();
        if words.capacity() > words.len() * 4 {
            words.shrink_to_fit();
        }
        for traveller in self.tape.travellers() {
            traveller.depart();
        }
        cycles::track(&self.tape);
        Message {
            tape: Some(Arc::new(std::mem::take(&mut self.tape))),
            ..Message::NIL
        }
    }
}

/// A number, boolean, nil or marker, which no policy is asked about.
#[inline(always)]
fn is_scalar(value: Value) -> bool {
    value.as_small().is_some()
        || !value.is_object() && value.as_symbol().is_none() && value.as_native().is_none()
}

/// Writes a scalar or a short string. False for anything else.
#[inline(always)]
fn write_leaf(pen: &mut Pen, value: Value) -> bool {
    if is_scalar(value) {
        pen.write(value.bits());
    } else if let Some(string) = value.as_string().filter(|_| Immortal::new(value).is_none())
        && let Some(words) = string.words()
    {
        pen.write(
            Word::Text {
                len: string.len(),
                ascii: string.is_ascii(),
            }
            .bits(),
        );
        words.iter().for_each(|&word| pen.write(word));
    } else {
        return false;
    }
    true
}

/// What stopped a run of plain items.
enum Snag<'a> {
    /// The rest of the items of a list or record that has been begun.
    Within(&'a [Value]),
    Unusual(Value),
}

struct Packer<'a, P> {
    vm: &'a Vm,
    policy: &'a P,
    tape: Tape,
    visits: Visits,
    /// The keys of the last record. The policy need not be asked about another like it.
    accepted_keys: Option<&'static KeyTable>,
    /// The items of the objects that lay too deep.
    put_off: VecDeque<Vec<Value>>,
    /// Those that are still to be written.
    globals: Vec<Global>,
    seen_globals: Option<foldhash::HashSet<Global>>,
}

impl<'a, P: Policy> Packer<'a, P> {
    fn run(&mut self, root: Value) -> Packed<()> {
        self.items(&[root], 0)?;
        loop {
            if let Some(items) = self.put_off.pop_front() {
                self.items(&items, 0)?;
            } else if let Some(global) = self.globals.pop() {
                self.items(
                    &[
                        Value::count(global.0 as usize),
                        self.vm.global(global).unwrap_or(Value::ABSENT),
                    ],
                    0,
                )?;
            } else {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn write(&mut self, word: Word) {
        self.tape.words.push(word.bits());
    }

    fn items(&mut self, items: &[Value], depth: usize) -> Packed<()> {
        let mut items = items.iter();
        while let Some(snag) = self.plain_run(&mut items, depth) {
            match snag {
                Snag::Within(rest) => self.items(rest, depth + 1)?,
                Snag::Unusual(value) => self.unusual(value, depth)?,
            }
        }
        Ok(())
    }

    /// Writes leaves, and lists and records of leaves, with no call for each.
    #[inline(always)]
    fn plain_run(&mut self, items: &mut std::slice::Iter<Value>, depth: usize) -> Option<Snag<'a>> {
        let vm = self.vm;
        let known = self.accepted_keys;
        let pen = &mut Pen::new(&mut self.tape.words);
        for &value in items {
            let (word, inner) = if let Some(dict) = value.as_dict()
                && let Some((keys, values)) = vm[dict].as_record()
                && known.is_some_and(|known| std::ptr::eq(known, keys))
            {
                (Word::Record(keys).bits(), values)
            } else if let Some(list) = value.as_list() {
                (Word::List(vm[list].len()).bits(), &vm[list][..])
            } else if write_leaf(pen, value) {
                continue;
            } else {
                return Some(Snag::Unusual(value));
            };
            if depth >= MAX_DEPTH
                || Visits::index_of(value).is_some()
                || self.visits.add(value).is_none()
            {
                return Some(Snag::Unusual(value));
            }
            pen.write(word);
            for (at, &item) in inner.iter().enumerate() {
                if !write_leaf(pen, item) {
                    return Some(Snag::Within(&inner[at..]));
                }
            }
        }
        None
    }

    fn describe(&mut self, object: Value, word: Word, items: &[Value], depth: usize) -> Packed<()> {
        self.visits.add(object).ok_or(Refused(object))?;
        self.write(word);
        if depth < MAX_DEPTH {
            return self.items(items, depth + 1);
        }
        self.put_off.push_back(items.to_vec());
        Ok(())
    }

    fn node(&mut self, object: Value, node: Node, items: &[Value], depth: usize) -> Packed<()> {
        self.tape.nodes.push(node);
        self.describe(object, Word::Node, items, depth)
    }

    #[inline(never)]
    fn unusual(&mut self, value: Value, depth: usize) -> Packed<()> {
        if let Some(number) = Visits::index_of(value) {
            self.tape.repeats = true;
            self.write(Word::Earlier(number as usize));
            return Ok(());
        }
        let vm = self.vm;
        // A constant goes by its address.
        let constant = Immortal::new(value);
        if let Some(list) = value.as_list() {
            return self.describe(value, Word::List(vm[list].len()), &vm[list], depth);
        }
        let crossing = match (value.as_string(), value.as_cell()) {
            (Some(string), _) if constant.is_none() => {
                let shared = string.shared().map(Node::SharedText);
                return self.node(
                    value,
                    shared.unwrap_or_else(|| Node::Text((*string).into())),
                    &[],
                    depth,
                );
            }
            (Some(_), _) => Crossing::Copy,
            (_, Some(cell)) => {
                return self.describe(value, Word::Cell, &[cell.get()], depth);
            }
            _ => self.policy.crossing(vm, value),
        };
        match (crossing, constant) {
            (Crossing::Copy, Some(constant)) if value.as_closure().is_none() => {
                self.write(Word::Constant(constant));
                Ok(())
            }
            (Crossing::Copy, _) => self.data(value, depth),
            (Crossing::Travel(traveller, parts), _) => self.node(
                value,
                Node::Traveller(traveller, parts.len()),
                &parts,
                depth,
            ),
            (Crossing::Refuse, _) => Err(Refused(value)),
        }
    }

    fn data(&mut self, value: Value, depth: usize) -> Packed<()> {
        let vm = self.vm;
        let class = |usual| {
            message::Class(
                Some(value.class())
                    .filter(|&class| vm.is_built_in(class))
                    .unwrap_or(usual)
                    .0,
            )
        };
        if let Some(list) = vm.get::<List>(value) {
            return self.node(
                value,
                Node::List {
                    class: class(ClassId::LIST),
                    len: list.len(),
                },
                list,
                depth,
            );
        }
        if let Some(dict) = vm.get::<Dict>(value) {
            if let Some((keys, values)) = dict.as_record().filter(|_| value.as_dict().is_some()) {
                self.accepted_keys = Some(keys);
                return self.describe(value, Word::Record(keys), values, depth);
            }
            let node = Node::Dict {
                class: class(ClassId::DICT),
                len: dict.len(),
                plain: dict.is_plain(),
            };
            let mut items = Vec::with_capacity(node.width());
            dict.iter()
                .for_each(|(key, value)| items.extend([key, value]));
            return self.node(value, node, &items, depth);
        }
        let node = if let Some(Bytes(bytes)) = vm.get(value) {
            self.tape.buffers.push(bytes.to_vec().into());
            Node::Bytes
        } else if let Some(Big(integer)) = vm.get(value) {
            Node::Big(Box::new(integer.clone()))
        } else if let Some(integer) = vm.as_integer(value) {
            Node::Integer(Box::new(integer))
        } else {
            return self.code(value, depth);
        };
        self.node(value, node, &[], depth)
    }

    fn code(&mut self, value: Value, depth: usize) -> Packed<()> {
        let vm = self.vm;
        if let Some(instance) = value.as_instance() {
            let mut items = smallvec::SmallVec::<[Value; 16]>::new();
            items.push(vm.classes.get(value.class()).ok_or(Refused(value))?.value());
            items.extend_from_slice(vm.fields(instance));
            return self.describe(value, Word::Instance(instance.layout()), &items, depth);
        }
        if let Some(closure) = value.as_closure() {
            for &global in closure
                .routine()
                .globals
                .iter()
                .filter(|&&global| self.policy.carries(global))
            {
                if self.seen_globals.get_or_insert_default().insert(global) {
                    self.globals.push(global);
                }
            }
            return self.describe(
                value,
                Word::Closure(closure.routine()),
                vm.captures(closure),
                depth,
            );
        }
        if let Some(&Bound { function, receiver }) = vm.get(value) {
            return self.node(value, Node::Bound, &[function, receiver], depth);
        }
        let class = vm.get::<Class>(value).ok_or(Refused(value))?;
        if vm.is_built_in(class.id()) {
            return self.node(value, Node::BuiltInClass(class.id()), &[], depth);
        }
        let methods = class.methods.each_ref().map(|side| {
            side.iter()
                .filter_map(|(name, _)| name.as_symbol())
                .collect()
        });
        let (name, identity, layout, guarded) =
            (class.name, class.identity(), class.layout(), class.guarded);
        let (parents, defaults) = (class.parents.len(), class.defaults().len());
        let mut items = vec![class.extra];
        items.extend(
            class
                .parents
                .iter()
                .map(|parent| parent.value())
                .chain(class.defaults().iter().copied()),
        );
        items.extend(
            class
                .methods
                .iter()
                .flat_map(Dict::iter)
                .filter_map(|(name, method)| name.as_symbol().and(Some(method))),
        );
        let parts = ClassParts {
            name,
            identity,
            original: class.original(),
            layout,
            guarded,
            parents,
            defaults,
            methods,
        };
        self.node(value, Node::Class(Box::new(parts)), &items, depth)
    }
}
