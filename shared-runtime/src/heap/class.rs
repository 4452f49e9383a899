//! Classes, and the table that finds one from the id in an object's header.

use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::members::MemberCache;
use super::{Dict, Edit, Gc, Heap, Layout, Member, SendTable, Trace, Tracer, Value};
use crate::code::{ClassId, Symbol};
use crate::object;

/// The runtime stores these parts and copies them between isolates. What they mean for lookup is up to
/// `Language::find_member`. Change `parents` or `methods` only through [`Heap::edit_class`].
pub struct Class {
    pub name: Symbol,
    /// In lookup order.
    pub parents: Vec<Gc<Class>>,
    /// By symbol: first the methods of instances, then those of the class itself.
    pub methods: [Dict; 2],
    /// Whatever else the front end keeps.
    pub extra: Value,
    /// Makes `Operator::New` ask the language.
    pub guarded: bool,
    pub(super) id: ClassId,
    identity: Option<u64>,
    lineage: Lineage,
    layout: &'static Layout,
    /// The layout's address, plus one if any default is not nil. Compiled code checks both at once.
    pub(super) mould: usize,
    pub(super) defaults: Vec<Value>,
    caches: [MemberCache; 2],
}

/// Lets the copies of a class in other isolates tell whether the original is still alive.
enum Lineage {
    Original(Arc<()>),
    Copy(Weak<()>),
}

object!(Class: parents, methods, extra, defaults, caches);

impl Class {
    #[inline(always)]
    pub fn id(&self) -> ClassId {
        self.id
    }

    /// What makes it "the same class" in another isolate.
    pub fn identity(&self) -> Option<u64> {
        self.identity
    }

    /// A token of the class that this is a copy of, or of this one. `None` once the original has been freed.
    pub(crate) fn original(&self) -> Option<Arc<()>> {
        match &self.lineage {
            Lineage::Original(token) => Some(token.clone()),
            Lineage::Copy(token) => token.upgrade(),
        }
    }

    pub(crate) fn mark_as_copy(&mut self, original: Option<&Arc<()>>) {
        self.lineage = Lineage::Copy(original.map(Arc::downgrade).unwrap_or_default());
    }

    #[inline(always)]
    pub fn layout(&self) -> &'static Layout {
        self.layout
    }

    /// The first values of a new instance's fields. There is one for each.
    #[inline(always)]
    pub fn defaults(&self) -> &[Value] {
        &self.defaults
    }

    /// Affects only instances that are made later. Fields beyond the `defaults` start as nil.
    pub fn set_fields(&mut self, layout: &'static Layout, mut defaults: Vec<Value>) {
        defaults.resize(layout.fields().len(), Value::NIL);
        self.mould =
            layout.address() + usize::from(defaults.iter().any(|default| !default.is_nil()));
        (self.layout, self.defaults) = (layout, defaults);
    }

    /// The methods for this side of the class.
    pub fn side(&self, side: ClassId) -> &Dict {
        &self.methods[usize::from(side.is_meta())]
    }
}

pub struct ClassTable {
    /// By index. A built-in class appears when it is first wanted. A dynamic one is held weakly.
    entries: Vec<Option<Gc<Class>>>,
    first_dynamic: usize,
    vacant: Vec<usize>,
    by_identity: HashMap<u64, Gc<Class>>,
    /// The classes whose caches hold anything.
    cached: Vec<ClassId>,
    pub(super) sends: SendTable,
    pub(crate) built_in_changed: bool,
    edits: u64,
}

impl ClassTable {
    pub(super) fn new(first_dynamic: ClassId) -> ClassTable {
        ClassTable {
            entries: Vec::new(),
            first_dynamic: first_dynamic.index(),
            vacant: Vec::new(),
            by_identity: HashMap::default(),
            cached: Vec::new(),
            sends: SendTable::default(),
            built_in_changed: false,
            edits: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: ClassId) -> Option<Gc<Class>> {
        *self.entries.get(id.index())?
    }

    #[inline(always)]
    pub(super) fn dynamic(&self, id: ClassId) -> Option<Gc<Class>> {
        if id.index() < self.first_dynamic {
            None
        } else {
            self.get(id)
        }
    }

    /// One more than the highest index that a class may have so far.
    pub(super) fn count(&self) -> usize {
        self.first_dynamic.max(self.entries.len())
    }

    pub(super) fn trace_built_in(&self, tracer: &mut Tracer) {
        self.entries[..self.first_dynamic.min(self.entries.len())].trace(tracer);
    }

    pub(super) fn forget(&mut self, is_dead: impl Fn(Value) -> bool) {
        let vacant = self.vacant.len();
        for (index, entry) in self.entries.iter_mut().enumerate().skip(self.first_dynamic) {
            if entry.take_if(|class| is_dead(class.value())).is_some() {
                self.vacant.push(index);
            }
        }
        if self.vacant.len() > vacant {
            self.sends.clear();
            self.by_identity.retain(|_, class| !is_dead(class.value()));
            self.cached.retain(|id| self.entries[id.index()].is_some());
        }
    }
}

impl Heap {
    /// A class with no parents, fields or methods.
    ///
    /// A copy of a class with an `identity` is recognised where that identity is already known.
    pub fn new_class(&mut self, name: Symbol, identity: Option<u64>) -> Gc<Class> {
        let table = &mut self.classes;
        let index = table
            .vacant
            .pop()
            .unwrap_or(table.entries.len().max(table.first_dynamic));
        let class = self.class_at(ClassId::nth(index as u32), name);
        if let Some(identity) = identity {
            self.classes.by_identity.insert(identity, class);
            let mut edit = self.edit(class);
            edit.identity = Some(identity);
            edit.lineage = Lineage::Original(Arc::default());
        }
        class
    }

    pub(crate) fn class_at(&mut self, id: ClassId, name: Symbol) -> Gc<Class> {
        let class = Class {
            name,
            parents: Vec::new(),
            methods: Default::default(),
            extra: Value::NIL,
            guarded: false,
            id,
            identity: None,
            // With no identity, it is never recognised as another's original.
            lineage: Lineage::Copy(Weak::new()),
            layout: Layout::empty(),
            mould: Layout::empty().address(),
            defaults: Vec::new(),
            caches: Default::default(),
        };
        let class = self.alloc(id.meta(), class);
        let entries = &mut self.classes.entries;
        entries.resize(entries.len().max(id.index() + 1), None);
        entries[id.index()] = Some(class);
        self.classes.sends.cover(id.index() + 1);
        class
    }

    pub fn is_built_in(&self, id: ClassId) -> bool {
        id.index() < self.classes.first_dynamic
    }

    /// Like `Vm::class`, but `None` for a built-in class that this isolate has not yet wanted.
    pub fn existing_class(&self, id: ClassId) -> Option<Gc<Class>> {
        self.classes.get(id)
    }

    pub fn class_by_identity(&self, identity: u64) -> Option<Gc<Class>> {
        self.classes.by_identity.get(&identity).copied()
    }

    /// The next copy of this class to arrive will be made afresh.
    pub fn forget_identity(&mut self, identity: u64) {
        self.classes.by_identity.remove(&identity);
    }

    /// How often `edit_class` has been called. What is known about a class's members holds while this stays the same.
    pub fn class_edits(&self) -> u64 {
        self.classes.edits
    }

    /// Write access for a change that affects lookup. Every cached member is forgotten.
    pub fn edit_class(&mut self, class: Gc<Class>) -> Edit<'_, Class> {
        self.classes.built_in_changed |= self.is_built_in(self[class].id);
        self.classes.edits += 1;
        self.classes.sends.clear();
        while let Some(id) = self.classes.cached.pop() {
            if let Some(cached) = self.classes.get(id) {
                self.edit(cached).caches = Default::default();
            }
        }
        self.edit(class)
    }

    #[inline(always)]
    pub(crate) fn cached_member(&self, id: ClassId, name: Symbol) -> Option<&Member> {
        self[self.classes.get(id)?].caches[usize::from(id.is_meta())].get(name)
    }

    pub(crate) fn cache_member(
        &mut self,
        class: Gc<Class>,
        side: ClassId,
        name: Symbol,
        member: Member,
    ) {
        self.edit(class).caches[usize::from(side.is_meta())].insert(name, member);
        if self.classes.cached.last() != Some(&side) {
            self.classes.cached.push(side);
        }
    }
}
