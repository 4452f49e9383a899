//! Finding classes and their members.

use super::{ClassDef, Vm};
use crate::code::{ClassId, Symbol};
use crate::heap::{Class, Gc, Layout, Member, Value};

impl Vm {
    /// The class that an id names, on either side.
    #[inline]
    pub fn class(&mut self, id: ClassId) -> Gc<Class> {
        self.classes
            .get(id)
            .unwrap_or_else(|| self.make_built_in(id.instance_side()))
    }

    pub fn class_def(&self, id: ClassId) -> Option<&'static ClassDef> {
        self.is_built_in(id).then(|| {
            self.language
                .classes()
                .iter()
                .find(|def| def.id == id.instance_side())
        })?
    }

    #[cold]
    fn make_built_in(&mut self, id: ClassId) -> Gc<Class> {
        static UNLISTED: ClassDef = ClassDef::new(ClassId::INTERNAL, "Internal");
        let def = self.class_def(id).unwrap_or(&UNLISTED);
        let class = self.class_at(id, Symbol::new(def.name));
        let parents = def
            .parents
            .iter()
            .map(|&parent| self.class(parent))
            .collect();
        let fields: Vec<Symbol> = def.fields.iter().map(|field| Symbol::new(field)).collect();
        let mut edit = self.edit(class);
        (edit.parents, edit.guarded) = (parents, true);
        edit.set_fields(Layout::of(&fields).unwrap_or(Layout::empty()), Vec::new());
        class
    }

    /// A method of this side of the class itself: one that was defined, or else a native from its tables.
    pub fn own_method(&mut self, id: ClassId, name: Symbol) -> Option<Value> {
        let class = self.class(id);
        self[class].side(id).get(Value::symbol(name)).or_else(|| {
            let name = name.name();
            self.class_def(id)?
                .natives(id)
                .find(|native| native.name == name)
                .map(|native| native.value())
        })
    }

    /// A class and then its ancestors, each once: depth first, with the leftmost parent first.
    pub fn ancestry(&mut self, id: ClassId) -> Vec<ClassId> {
        let (mut order, mut pending) = (Vec::new(), vec![self.class(id)]);
        let mut seen = foldhash::HashSet::default();
        while let Some(class) = pending.pop() {
            if seen.insert(self[class].id()) {
                order.push(self[class].id().on_side_of(id));
                pending.extend(self[class].parents.iter().rev());
            }
        }
        order
    }

    /// The first `own_method` in the `ancestry`.
    pub fn inherited_method(&mut self, id: ClassId, name: Symbol) -> Option<Value> {
        self.ancestry(id)
            .into_iter()
            .find_map(|ancestor| self.own_method(ancestor, name))
    }

    /// Whether `id` is `ancestor` or descends from it, on the same side.
    pub fn inherits(&mut self, id: ClassId, ancestor: ClassId) -> bool {
        let (mut class, wanted) = (self.class(id), ancestor.instance_side());
        while id.is_meta() == ancestor.is_meta() {
            match self[class].parents[..] {
                _ if self[class].id() == wanted => return true,
                [] => break,
                [parent] => class = parent,
                _ => return self.ancestry(self[class].id()).contains(&wanted),
            }
        }
        false
    }

    pub fn define_method(&mut self, id: ClassId, name: Symbol, method: Value) {
        let class = self.class(id);
        self.edit_class(class).methods[usize::from(id.is_meta())].set(Value::symbol(name), method);
    }

    /// `Language::find_member`, through the cache.
    #[inline]
    pub fn member(&mut self, id: ClassId, name: Symbol) -> Member {
        self.cached_member(id, name)
            .copied()
            .unwrap_or_else(|| self.resolve(id, name))
    }

    #[cold]
    fn resolve(&mut self, id: ClassId, name: Symbol) -> Member {
        let (class, member) = (self.class(id), self.language.find_member(self, id, name));
        self.cache_member(class, id, name, member);
        member
    }

    /// An instance whose first fields are these. Any others are nil.
    #[inline]
    pub fn built_in_instance(&mut self, id: ClassId, fields: &[Value]) -> Value {
        let class = self.class(id);
        let layout = self[class].layout();
        self.instance_of(id, layout, |slot| {
            fields.get(slot).copied().unwrap_or_default()
        })
        .value()
    }

    /// An instance's field.
    #[inline]
    pub fn field(&self, object: Value, name: Symbol) -> Option<Value> {
        let instance = object.as_instance()?;
        Some(self.fields(instance)[instance.layout().slot(name)?])
    }

    /// False if the object is not an instance with that field.
    #[inline]
    pub fn set_field(&mut self, object: Value, name: Symbol, value: Value) -> bool {
        let place = object
            .as_instance()
            .and_then(|instance| Some((instance, instance.layout().slot(name)?)));
        place
            .map(|(instance, slot)| self.fields_mut(instance)[slot] = value)
            .is_some()
    }
}
