//! Runs bytecode: frames, calls, unwinding, fibers, and the interface for natives.
//!
//! No Rust frame ever lies beneath a guest frame. A guest call pushes onto the coroutine's heap stack. A
//! native that wants guest code to run says so in its [`Outcome`], and if it must then carry on, it waits
//! on a native stack of its own ([`Scope`]). So to suspend a coroutine is to put its stack aside.

mod call;
mod cleanup;
mod fiber;
mod flow;
pub(crate) mod helpers;
mod interpreter;
mod intrinsic;
mod language;
mod limit;
mod link;
mod lookup;
mod names;
mod native;
mod notes;
mod observe;
mod operators;
mod place;
pub(crate) mod probe;
mod run;
mod scope;
mod slow;
mod stack;
#[cfg(test)]
mod tests;
pub(crate) mod tier;
mod trace;
mod unwind;

use std::any::{Any, TypeId};
use std::hash::BuildHasher;
use std::ops::{Deref, DerefMut};

use foldhash::fast::FixedState;

pub(crate) use fiber::Coroutine;
pub use fiber::{Fiber, FiberState};
pub use flow::{Fault, Flow, Mismatch, Outcome};
pub use language::{ClassDef, Language, Vocabulary};
pub use link::link;
pub use native::{Native, split_keys};
pub use notes::{Adviser, Clue};
pub use place::Place;
pub(crate) use run::Stop;
pub use scope::{Root, Scope};
pub(crate) use stack::Stack;
pub use trace::{Backtrace, TraceFrame};
pub use unwind::{Cause, Unwind};

use crate::code::{ClassId, Global};
use crate::heap::{Gc, Heap, Object, Trace, Tracer, Value};

/// One isolate's machine. It derefs to its [`Heap`].
pub struct Vm {
    heap: Heap,
    roots: Roots,
    language: &'static dyn Language,
    staged: call::Staged,
    /// Whether the running task stops, as at a safepoint, when it leaves its outermost cleanup.
    watches_cleanups: bool,
    tier: tier::Tier,
    /// For joining text.
    scratch: String,
    native_stacks: scope::NativeStacks,
}

/// Where the collector starts.
struct Roots {
    running: Coroutine,
    /// By slot. `ABSENT`, or beyond the end, until it is set.
    globals: Vec<Value>,
    /// What a `Flow` that raises is about.
    unwinding: Option<Gc<Unwind>>,
    /// The roots of the scoped native that is running.
    held: Vec<Value>,
    /// It is too hot to search for among the `states`.
    scheduler: Box<dyn Object>,
    states: Vec<(TypeId, Box<dyn Object>)>,
    /// By a type's hash, where in `states` it was last found.
    state_hints: [u8; 64],
}

impl Trace for Roots {
    fn trace(&self, tracer: &mut Tracer) {
        self.running.trace(tracer);
        self.globals.trace(tracer);
        self.unwinding.trace(tracer);
        self.held.trace(tracer);
        self.scheduler.trace(tracer);
        self.states
            .iter()
            .for_each(|(_, state)| state.trace(tracer));
    }
}

// SAFETY: values are not `Send` so that none leaves its isolate. A `Vm` holds all of its own, and moves
// only as a whole. The pool does not move one that `is_pinned`.
#[allow(unsafe_code)]
unsafe impl Send for Vm {}

impl Vm {
    pub(crate) fn new(language: &'static dyn Language, scheduler: Box<dyn Object>) -> Vm {
        let built_in = language
            .classes()
            .iter()
            .map(|class| class.id)
            .chain([ClassId::INTERNAL]);
        let first_dynamic =
            ClassId::nth(built_in.map(ClassId::index).max().unwrap_or(0) as u32 + 1);
        let roots = Roots {
            running: Coroutine::default(),
            globals: Vec::new(),
            unwinding: None,
            held: Vec::new(),
            scheduler,
            states: Vec::new(),
            state_hints: [0; _],
        };
        Vm {
            heap: Heap::new(first_dynamic),
            roots,
            language,
            staged: Default::default(),
            watches_cleanups: false,
            tier: Default::default(),
            scratch: String::new(),
            native_stacks: Default::default(),
        }
    }

    pub fn language(&self) -> &'static dyn Language {
        self.language
    }

    /// This isolate's one `T`, made on first use. It is a root, so it needs no write barrier.
    #[inline(always)]
    pub fn state<T: Object + Default>(&mut self) -> &mut T {
        let id = TypeId::of::<T>();
        // The hash is worked out at compile time.
        let hint = FixedState::default().hash_one(id) as usize % self.roots.state_hints.len();
        let mut index = usize::from(self.roots.state_hints[hint]);
        if self
            .roots
            .states
            .get(index)
            .is_none_or(|(found, _)| *found != id)
        {
            index = self.find_state::<T>(hint);
        }
        let state: *mut dyn Any = &raw mut *self.roots.states[index].1;
        // SAFETY: the entry under a type's id holds that type. This is too hot for a checked downcast.
        #[allow(unsafe_code)]
        unsafe {
            &mut *state.cast()
        }
    }

    /// What `new` was given, which must be a `T`.
    #[inline(always)]
    pub(crate) fn scheduler_as<T: Object>(&mut self) -> &mut T {
        debug_assert!((&*self.roots.scheduler as &dyn Any).is::<T>());
        let state: *mut dyn Any = &raw mut *self.roots.scheduler;
        // SAFETY: only the scheduler asks, and only its `Vm::with_scheduler` calls `new`.
        #[allow(unsafe_code)]
        unsafe {
            &mut *state.cast()
        }
    }

    #[cold]
    fn find_state<T: Object + Default>(&mut self, hint: usize) -> usize {
        let states = &mut self.roots.states;
        let index = states
            .iter()
            .position(|(id, _)| *id == TypeId::of::<T>())
            .unwrap_or_else(|| {
                states.push((TypeId::of::<T>(), Box::new(T::default())));
                states.len() - 1
            });
        self.roots.state_hints[hint] = index as u8;
        index
    }

    #[inline(always)]
    pub fn global(&self, global: Global) -> Option<Value> {
        self.roots.globals.get(global.0 as usize)?.present()
    }

    /// Setting `ABSENT` unsets it.
    #[inline]
    pub fn set_global(&mut self, global: Global, value: Value) {
        let (globals, slot) = (&mut self.roots.globals, global.0 as usize);
        if slot >= globals.len() {
            globals.resize(slot + 1, Value::ABSENT);
        }
        globals[slot] = value;
    }

    /// Every global that has a value.
    pub fn globals(&self) -> impl Iterator<Item = (Global, Value)> {
        (0..)
            .zip(&self.roots.globals)
            .filter_map(|(slot, value)| Some((Global(slot), value.present()?)))
    }

    pub fn clear_globals(&mut self) {
        self.roots.globals.fill(Value::ABSENT);
    }

    /// Only for a safepoint: between turns, or from the run loop.
    #[inline(always)]
    pub(crate) fn collect_if_due(&mut self) {
        if self.heap.wants_collection() {
            self.collect();
        }
    }

    #[inline(never)]
    fn collect(&mut self) {
        probe::tell(|| probe::Event::Collecting);
        self.heap.collect(&self.roots);
        probe::tell(|| probe::Event::Collected);
    }

    /// Only for a safepoint, when every task waits.
    #[cold]
    pub(crate) fn collect_at_rest(&mut self) {
        probe::tell(|| probe::Event::Collecting);
        self.heap.collect_at_rest(&self.roots);
        probe::tell(|| probe::Event::Collected);
    }

    /// Only for a safepoint.
    pub(crate) fn collect_everything(&mut self) {
        self.native_stacks.release_spares();
        self.heap.collect_everything(&self.roots);
    }
}

impl Deref for Vm {
    type Target = Heap;

    #[inline(always)]
    fn deref(&self) -> &Heap {
        &self.heap
    }
}

impl DerefMut for Vm {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Heap {
        &mut self.heap
    }
}
