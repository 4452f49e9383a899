//! Builds a message's value in a heap. An object that is part of a cycle is made empty, and filled later.

use smallvec::SmallVec;

use super::Message;
use super::message::{self, ClassParts, Graph, Item, Node};
use crate::code::{ClassId, Global};
use crate::heap::{Bound, Class, Dict, Gc, List, Value};
use crate::object;
use crate::vm::{Outcome, Vm};

/// What messages have left in this isolate, to be forgotten before it is used for something else.
#[derive(Default)]
pub struct Arrivals {
    globals: Vec<Global>,
    identities: Vec<u64>,
}

object!(Arrivals);

impl Arrivals {
    pub fn forget(vm: &mut Vm) {
        while let Some(global) = vm.state::<Arrivals>().globals.pop() {
            vm.set_global(global, Value::ABSENT);
        }
        while let Some(identity) = vm.state::<Arrivals>().identities.pop() {
            vm.forget_identity(identity);
        }
    }
}

impl Vm {
    /// A global that came with a closure is set only if this isolate has no value for it. A class that it
    /// knows already is used as it is. This raises only if a `Traveller` does.
    #[inline]
    pub fn unpack(&mut self, message: &Message) -> Outcome {
        self.hurry();
        match (&message.graph, message.root) {
            (Some(graph), root) => {
                Unpacker { vm: self, graph, objects: SmallVec::new(), known: Vec::new() }.run(root)
            }
            (None, Item::Constant(constant)) => Ok(constant.get()),
            (None, _) => Ok(Value::NIL),
        }
    }

    /// The class with this identity, for a module that is about to define it. If a message brought it
    /// first, it now stays for as long as the isolate does.
    pub fn adopt_class(&mut self, identity: u64) -> Option<Gc<Class>> {
        self.state::<Arrivals>().identities.retain(|&arrived| arrived != identity);
        self.class_by_identity(identity)
    }
}

struct Unpacker<'a> {
    vm: &'a mut Vm,
    graph: &'a Graph,
    objects: SmallVec<[Value; 8]>,
    /// The classes that were here already.
    known: Vec<Value>,
}

impl Unpacker<'_> {
    fn run(&mut self, root: Item) -> Outcome {
        let graph = self.graph;
        self.objects.resize(graph.nodes.len(), Value::ABSENT);
        // Last first, since most objects hold only later ones, and can then be made whole at once.
        let (mut rest, mut unfilled) = (graph.items.as_slice(), Vec::new());
        for (index, node) in graph.nodes.iter().enumerate().rev() {
            let items;
            (rest, items) = rest.split_at(rest.len() - node.width());
            let is_ready =
                || items.iter().all(|item| !matches!(*item, Item::Node(held) if held as usize <= index));
            self.objects[index] = match node {
                Node::Record(keys) if is_ready() => {
                    let values: Vec<_> = items.iter().map(|&item| self.value(item)).collect();
                    self.vm.record(keys, |_, at| values[at]).value()
                }
                Node::List { class, .. } if class.0 == ClassId::LIST.0 && is_ready() => {
                    let items = items.iter().map(|&item| self.value(item)).collect();
                    self.vm.list(items).value()
                }
                _ => {
                    unfilled.push((index, items));
                    self.make(node)?
                }
            };
        }
        // A key may be hashed by its contents, so dicts that have odd keys are filled last.
        let mut odd_dicts = Vec::new();
        for (index, items) in unfilled.into_iter().rev() {
            let values: SmallVec<[Value; 16]> = items.iter().map(|&item| self.value(item)).collect();
            match &graph.nodes[index] {
                Node::Dict { plain: false, .. } => odd_dicts.push((self.objects[index], values)),
                node => _ = self.fill(node, self.objects[index], &values),
            }
        }
        for (dict, entries) in odd_dicts.into_iter().rev() {
            self.fill_dict(dict, &entries, false);
        }
        for &(global, item) in &graph.globals {
            if self.vm.global(global).is_none() {
                let value = self.value(item);
                self.vm.set_global(global, value);
                self.vm.state::<Arrivals>().globals.push(global);
            }
        }
        Ok(self.value(root))
    }

    #[inline(always)]
    fn value(&mut self, item: Item) -> Value {
        match item {
            Item::Constant(constant) => constant.get(),
            Item::Node(index) => self.objects[index as usize],
            Item::Text { start, len } => self.vm.string(&self.graph.text[start..start + usize::from(len)]),
        }
    }

    #[inline(never)]
    fn make(&mut self, node: &Node) -> Outcome {
        let vm = &mut *self.vm;
        let built_in =
            |message::Class(id), usual| Some(ClassId(id)).filter(|&id| vm.is_built_in(id)).unwrap_or(usual);
        Ok(match node {
            Node::Text(text) => vm.string(text),
            Node::SharedText(text) => vm.adopt_string((**text).clone()),
            Node::Bytes(bytes) => vm.bytes(bytes.to_vec()),
            Node::Integer(integer) => vm.integer(**integer),
            Node::Big(integer) => vm.big((**integer).clone()),
            Node::List { class, len } => {
                let class = built_in(*class, ClassId::LIST);
                vm.alloc(class, List::from(Vec::with_capacity(*len))).value()
            }
            Node::Dict { class, .. } => {
                let class = built_in(*class, ClassId::DICT);
                vm.alloc(class, Dict::default()).value()
            }
            Node::Record(keys) => vm.record(keys, |_, _| Value::NIL).value(),
            Node::Cell => vm.cell(Value::NIL).value(),
            Node::Closure(routine) => vm.closure(routine, |_| Value::NIL).value(),
            Node::Bound => vm.bind(Value::NIL, Value::NIL),
            Node::Instance(layout) => vm.instance_of(ClassId::INTERNAL, layout, |_| Value::NIL).value(),
            Node::BuiltInClass(id) => vm.class(*id).value(),
            Node::Class(parts) => match parts.identity.and_then(|identity| vm.class_by_identity(identity)) {
                Some(known) => *self.known.push_mut(known.value()),
                None => {
                    vm.state::<Arrivals>().identities.extend(parts.identity);
                    vm.new_class(parts.name, parts.identity).value()
                }
            },
            Node::Traveller(traveller) => traveller.0.arrive(vm)?,
        })
    }

    /// `make` gave each object its node's own type, so no cast here fails.
    fn fill(&mut self, node: &Node, object: Value, values: &[Value]) -> Option<()> {
        let vm = &mut *self.vm;
        match node {
            Node::List { .. } => vm.edit(object.cast::<List>()?).extend_from_slice(values),
            Node::Record(_) => vm.edit(object.as_dict()?).values_mut().copy_from_slice(values),
            Node::Dict { .. } => self.fill_dict(object, values, true)?,
            Node::Cell => vm.set_cell(object.as_cell()?, values[0]),
            Node::Closure(_) => vm.captures_mut(object.as_closure()?).copy_from_slice(values),
            Node::Bound => *vm.edit(object.cast()?) = Bound { function: values[0], receiver: values[1] },
            Node::Instance(_) => {
                let class = vm.get::<Class>(values[0])?.id();
                vm.set_class(object, class).then_some(())?;
                vm.fields_mut(object.as_instance()?).copy_from_slice(&values[1..]);
            }
            Node::Class(parts) if !self.known.contains(&object) => {
                fill_class(&mut vm.edit(object.cast()?), parts, values)
            }
            Node::Traveller(traveller) => traveller.0.fill(vm, object, values),
            _ => {}
        }
        Some(())
    }

    fn fill_dict(&mut self, object: Value, entries: &[Value], plain: bool) -> Option<()> {
        let dict = object.cast::<Dict>()?;
        for &[key, value] in entries.as_chunks().0 {
            let hash = key.simple_hash().unwrap_or_else(|| self.vm.language().hash_key(self.vm, key));
            let mut dict = self.vm.edit(dict);
            match !plain && dict.position(key).is_some() {
                true => dict.push_duplicate(hash, key, value),
                false => dict.push(hash, key, value),
            }
        }
        Some(())
    }
}

fn fill_class(class: &mut Class, parts: &ClassParts, values: &[Value]) {
    let (parents, rest) = values[1..].split_at(parts.parents);
    let (defaults, methods) = rest.split_at(parts.defaults);
    (class.extra, class.guarded) = (values[0], parts.guarded);
    class.parents = parents.iter().filter_map(|parent| parent.cast()).collect();
    class.set_fields(parts.layout, defaults.to_vec());
    for (index, &[name, method]) in methods.as_chunks().0.iter().enumerate() {
        class.methods[usize::from(index >= parts.methods[0])].set(name, method);
    }
}
