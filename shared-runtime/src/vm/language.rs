//! Everything that the machine asks of a language.

use super::{Fault, Flow, Native, Outcome, Vm};
use crate::code::{ClassId, Global, Intrinsic, Operator, Symbol};
use crate::heap::{Member, Value};

/// A hook that gives an [`Outcome`] is like a native: it may answer, raise, park, or hand over to a
/// function with [`Vm::tail_call`]. None runs guest code itself.
pub trait Language: Sync {
    /// The built-in classes. Each becomes an object in an isolate when it is first wanted.
    fn classes(&self) -> &'static [ClassDef];

    /// What `name` means to this side of a class. The answer is cached until any class is edited.
    fn find_member(&self, vm: &mut Vm, class: ClassId, name: Symbol) -> Member {
        vm.inherited_method(class, name)
            .map_or(Member::Missing, Member::Method)
    }

    /// A send found no member. The receiver is the first argument.
    fn missing_member(&self, vm: &mut Vm, name: Symbol, args: &[Value]) -> Outcome;

    /// An operator's fast path did not apply.
    fn operator(&self, vm: &mut Vm, operator: Operator, operands: &[Value]) -> Outcome;

    /// The item after `count` others, or `ABSENT` at the end, for a loop over something other than a list.
    fn next(&self, vm: &mut Vm, source: Value, count: usize) -> Outcome;

    /// The member that an arithmetic operator always calls, with both operands, if the left one is an instance and its
    /// class has that as a `Member::Method`. Saying so lets compiled code inline it.
    fn operator_method(&self, _operator: Operator) -> Option<Symbol> {
        None
    }

    /// The intrinsics that its operators agree with.
    fn intrinsics(&self) -> &'static [Intrinsic] {
        &[]
    }

    /// The object is not an instance with a field of this name.
    fn get_field(&self, vm: &mut Vm, object: Value, name: Symbol) -> Outcome;

    fn set_field(&self, vm: &mut Vm, object: Value, name: Symbol, value: Value) -> Outcome;

    /// A global with no value was read. Built-in names are bound here, on first use.
    fn missing_global(&self, vm: &mut Vm, global: Global) -> Outcome;

    /// Raises the error that this language has for a fault.
    fn fault(&self, vm: &mut Vm, fault: Fault) -> Flow;

    /// The first line or lines of the report of an error that nothing caught.
    fn describe_error(&self, vm: &mut Vm, error: Value) -> String;

    /// The exit status after a signal has stopped the program, and its cleanups have run. With none, the process
    /// dies of the signal itself.
    fn status_after_signal(&self, _signal: i32) -> Option<i32> {
        None
    }

    /// Whether an error is what this language throws in a task that is cancelled.
    fn is_cancellation(&self, _vm: &mut Vm, _error: Value) -> bool {
        false
    }

    fn vocabulary(&self) -> Vocabulary {
        Vocabulary {
            task: "task",
            isolate: "isolate",
            helper: None,
        }
    }

    /// Hashes a key that is not simple, for a dict that has arrived from another isolate.
    fn hash_key(&self, _vm: &Vm, key: Value) -> u32 {
        key.identity_hash()
    }
}

/// How reports speak of a language's concurrency.
#[derive(Clone, Copy)]
pub struct Vocabulary {
    pub task: &'static str,
    pub isolate: &'static str,
    /// The class of the library's own tasks, which are not mentioned unless they are running the program's code.
    pub helper: Option<ClassId>,
}

/// A built-in class, as static data.
pub struct ClassDef {
    pub id: ClassId,
    pub name: &'static str,
    /// Its line in the reference.
    pub about: &'static str,
    /// In lookup order.
    pub parents: &'static [ClassId],
    /// Every field of an instance, inherited ones included.
    pub fields: &'static [&'static str],
    /// Tables of methods, so that each can be kept beside its functions.
    pub methods: &'static [&'static [Native]],
    pub class_methods: &'static [&'static [Native]],
}

impl ClassDef {
    pub const fn new(id: ClassId, name: &'static str) -> ClassDef {
        ClassDef {
            id,
            name,
            about: "",
            parents: &[],
            fields: &[],
            methods: &[],
            class_methods: &[],
        }
    }

    pub const fn about(self, about: &'static str) -> ClassDef {
        ClassDef { about, ..self }
    }

    pub const fn parents(self, parents: &'static [ClassId]) -> ClassDef {
        ClassDef { parents, ..self }
    }

    pub const fn fields(self, fields: &'static [&'static str]) -> ClassDef {
        ClassDef { fields, ..self }
    }

    pub const fn methods(self, methods: &'static [&'static [Native]]) -> ClassDef {
        ClassDef { methods, ..self }
    }

    pub const fn class_methods(self, class_methods: &'static [&'static [Native]]) -> ClassDef {
        ClassDef {
            class_methods,
            ..self
        }
    }

    /// The natives on this side of the class.
    pub fn natives(&self, side: ClassId) -> impl Iterator<Item = &'static Native> + use<> {
        (if side.is_meta() {
            self.class_methods
        } else {
            self.methods
        })
        .iter()
        .copied()
        .flatten()
    }
}
