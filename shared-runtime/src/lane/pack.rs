//! Copies a value out of its heap, in one breadth-first pass.

use std::sync::Arc;

use foldhash::HashSet;
use smallvec::SmallVec;

use super::message::{self, ClassParts, Graph, Item, Node};
use super::{Message, Traveller};
use crate::code::{ClassId, Global};
use crate::heap::{Big, Bound, Bytes, Class, Dict, Gc, Immortal, KeyTable, List, Str, Value, Visits};
use crate::vm::Vm;

/// Says what may cross.
pub trait Policy {
    /// Whether the message is for another process, where only data can go.
    fn to_process(&self) -> bool {
        false
    }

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

impl Vm {
    #[inline]
    pub fn pack(&mut self, value: Value, policy: &impl Policy) -> Packed<Message> {
        self.hurry();
        match scalar(value) {
            Some(root) => Ok(Message { root, graph: None }),
            None => self.pack_graph(value, policy),
        }
    }

    fn pack_graph(&mut self, value: Value, policy: &impl Policy) -> Packed<Message> {
        let mut packer = Packer {
            vm: self,
            policy,
            graph: Graph::default(),
            visits: Visits::default(),
            traveller_parts: Default::default(),
            accepted_keys: None,
            seen_globals: None,
            pending_globals: SmallVec::new(),
        };
        let root = packer.item(value)?;
        let mut next = 0;
        loop {
            if let Some(object) = packer.visits.get(next) {
                packer.contents(next, object)?;
                next += 1;
            } else if let Some(global) = packer.pending_globals.pop() {
                let item = packer.item(packer.vm.global(global).unwrap_or(Value::ABSENT))?;
                packer.graph.globals.push((global, item));
            } else {
                break;
            }
        }
        for node in &packer.graph.nodes {
            if let Node::Traveller(traveller) = node {
                traveller.0.depart();
            }
        }
        Ok(Message { root, graph: Some(Arc::new(packer.graph)) })
    }
}

/// A number, boolean, nil or marker, which no policy is asked about.
#[inline(always)]
fn scalar(value: Value) -> Option<Item> {
    let plain = !value.is_object() && value.as_symbol().is_none() && value.as_native().is_none();
    Immortal::new(value).filter(|_| plain).map(Item::Constant)
}

#[inline(always)]
fn has_keys(vm: &Vm, value: Value, keys: &KeyTable) -> bool {
    value.as_dict().and_then(|dict| vm[dict].as_record()).is_some_and(|(own, _)| std::ptr::eq(own, keys))
}

struct Packer<'a, P> {
    vm: &'a Vm,
    policy: &'a P,
    graph: Graph,
    /// The object behind each node.
    visits: Visits,
    traveller_parts: std::collections::VecDeque<Vec<Value>>,
    /// The keys of the last record. The policy need not be asked about another like it.
    accepted_keys: Option<&'static KeyTable>,
    seen_globals: Option<HashSet<Global>>,
    pending_globals: SmallVec<[Global; 4]>,
}

impl<P: Policy> Packer<'_, P> {
    #[inline(always)]
    fn push(&mut self, value: Value) -> Packed<()> {
        let item = match (scalar(value), value.as_string()) {
            (Some(item), _) => item,
            (_, Some(string)) if let Some(item) = self.short_text(string) => item,
            _ => self.item(value)?,
        };
        self.graph.items.push(item);
        Ok(())
    }

    /// A short string is written out each time, as that is cheaper than a node.
    #[inline(always)]
    fn short_text(&mut self, string: Gc<Str>) -> Option<Item> {
        let is_constant = Immortal::new(string.value()).is_some() && !self.policy.to_process();
        let len = u8::try_from(string.len()).ok().filter(|_| string.shared().is_none() && !is_constant)?;
        let start = self.graph.text.len();
        self.graph.text.push_str(&string);
        Some(Item::Text { start, len })
    }

    #[inline(always)]
    fn push_all(&mut self, values: &[Value]) -> Packed<()> {
        self.graph.items.reserve(values.len());
        for &value in values {
            self.push(value)?;
        }
        Ok(())
    }

    fn push_entries(&mut self, dict: &Dict) -> Packed<()> {
        dict.iter().try_for_each(|(key, value)| self.push(key).and_then(|()| self.push(value)))
    }

    /// Gives an object its node, the first time that it is met.
    fn item(&mut self, value: Value) -> Packed<Item> {
        if let Some(index) = Visits::index_of(value) {
            return Ok(Item::Node(index));
        }
        let (local, constant) = (!self.policy.to_process(), Immortal::new(value));
        let node = match (value.as_string(), constant) {
            (Some(_), Some(constant)) if local => return Ok(Item::Constant(constant)),
            (Some(string), _) if let Some(item) = self.short_text(string) => return Ok(item),
            (Some(string), _) => match string.shared() {
                Some(shared) if local => Node::SharedText(Box::new(shared.clone())),
                _ => Node::Text((*string).into()),
            },
            _ if let Some(list) = value.as_list() => {
                Node::List { class: message::Class(ClassId::LIST.0), len: self.vm[list].len() }
            }
            _ if let Some(keys) = self.accepted_keys.filter(|&keys| has_keys(self.vm, value, keys)) => {
                Node::Record(keys)
            }
            _ if value.as_cell().is_some() && local => Node::Cell,
            _ if let Some(item) = scalar(value) => return Ok(item),
            _ => match (self.policy.crossing(self.vm, value), constant) {
                (Crossing::Copy, Some(constant))
                    if local && value.as_closure().is_none() || value.as_symbol().is_some() =>
                {
                    return Ok(Item::Constant(constant));
                }
                (Crossing::Copy, _) => self
                    .data_node(value)
                    .or_else(|| self.code_node(value).filter(|_| local))
                    .ok_or(Refused(value))?,
                (Crossing::Travel(traveller, parts), _) if local => {
                    let width = parts.len();
                    self.traveller_parts.push_back(parts);
                    Node::Traveller(Box::new((traveller, width)))
                }
                _ => return Err(Refused(value)),
            },
        };
        if let Node::Record(keys) = node {
            self.accepted_keys = Some(keys);
        }
        self.graph.nodes.push(node);
        self.visits.add(value).map(Item::Node).ok_or(Refused(value))
    }

    #[inline(always)]
    fn data_node(&self, value: Value) -> Option<Node> {
        let vm = self.vm;
        let class = |usual| {
            message::Class(Some(value.class()).filter(|&class| vm.is_built_in(class)).unwrap_or(usual).0)
        };
        Some(if let Some(list) = vm.get::<List>(value) {
            Node::List { class: class(ClassId::LIST), len: list.len() }
        } else if let Some(dict) = vm.get::<Dict>(value) {
            match dict.as_record() {
                Some((keys, _)) if value.as_dict().is_some() && !self.policy.to_process() => {
                    Node::Record(keys)
                }
                _ => Node::Dict { class: class(ClassId::DICT), len: dict.len(), plain: dict.is_plain() },
            }
        } else if let Some(Bytes(bytes)) = vm.get(value) {
            Node::Bytes(bytes[..].into())
        } else if let Some(Big(integer)) = vm.get(value) {
            Node::Big(Box::new(integer.clone()))
        } else {
            Node::Integer(Box::new(vm.as_integer(value)?))
        })
    }

    fn code_node(&self, value: Value) -> Option<Node> {
        if let Some(instance) = value.as_instance() {
            return Some(Node::Instance(instance.layout()));
        }
        if let Some(closure) = value.as_closure() {
            return Some(Node::Closure(closure.routine()));
        }
        let Some(class) = self.vm.get::<Class>(value) else {
            return value.cast::<Bound>().map(|_| Node::Bound);
        };
        if self.vm.is_built_in(class.id()) {
            return Some(Node::BuiltInClass(class.id()));
        }
        Some(Node::Class(Box::new(ClassParts {
            name: class.name,
            identity: class.identity(),
            layout: class.layout(),
            guarded: class.guarded,
            parents: class.parents.len(),
            defaults: class.defaults().len(),
            methods: class.methods.each_ref().map(Dict::len),
        })))
    }

    /// Writes the items of one node. `class` is the one that its object really has.
    #[inline(always)]
    fn contents(&mut self, index: usize, (object, class): (Value, ClassId)) -> Packed<()> {
        let vm = self.vm;
        match &self.graph.nodes[index] {
            Node::List { .. } => self.push_all(vm.get::<List>(object).map_or(&[], |list| list)),
            Node::Record(_) => {
                self.push_all(vm.get(object).and_then(Dict::as_record).map_or(&[], |(_, values)| values))
            }
            Node::Dict { .. } => vm.get(object).map_or(Ok(()), |dict| self.push_entries(dict)),
            Node::Cell => self.push(object.as_cell().map(Gc::get).unwrap_or_default()),
            Node::Bound => vm
                .get(object)
                .map_or(Ok(()), |&Bound { function, receiver }| self.push_all(&[function, receiver])),
            Node::Instance(_) => {
                self.push(vm.classes.get(class).ok_or(Refused(object))?.value())?;
                self.push_all(object.as_instance().map_or(&[], |instance| vm.fields(instance)))
            }
            &Node::Closure(routine) => {
                for &global in routine.globals.iter().filter(|&&global| self.policy.carries(global)) {
                    if self.seen_globals.get_or_insert_default().insert(global) {
                        self.pending_globals.push(global);
                    }
                }
                self.push_all(object.as_closure().map_or(&[], |closure| vm.captures(closure)))
            }
            Node::Class(_) => {
                let class = vm.get::<Class>(object).ok_or(Refused(object))?;
                self.push(class.extra)?;
                class.parents.iter().try_for_each(|parent| self.push(parent.value()))?;
                self.push_all(class.defaults())?;
                // Names are not asked about, as a policy may refuse symbols.
                class.methods.iter().flat_map(Dict::iter).try_for_each(|(name, method)| {
                    self.graph.items.push(Item::Constant(Immortal::new(name).ok_or(Refused(name))?));
                    self.push(method)
                })
            }
            Node::Traveller(_) => {
                let parts = self.traveller_parts.pop_front().unwrap_or_default();
                self.push_all(&parts)
            }
            Node::Text(_)
            | Node::Bytes(_)
            | Node::Integer(_)
            | Node::Big(_)
            | Node::SharedText(_)
            | Node::BuiltInClass(_) => Ok(()),
        }
    }
}
