//! Natives that call guest code, or wait, and then carry on.
//!
//! Such a native runs on a corosensei stack of its own, which a guest frame owns. To call or wait, it
//! suspends, and the run loop does the work. A collection can happen meanwhile, so the native may hold only
//! [`Root`]s. The compiler enforces that: the [`Vm`] is reachable only inside closures that are `Send` and
//! give a `Send` result, and a [`Value`] is not `Send`.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use corosensei::stack::DefaultStack;
use corosensei::{CoroutineResult, Yielder};

use super::{Fault, Flow, Outcome, Unwind, Vm, link};
use crate::code::{ClassId, Function, Handler, HandlerKind, Op, Symbol};
use crate::heap::{Routine, Value};

const STACK_BYTES: usize = 1 << 20;
/// Each takes two of the 65,530 mappings that Linux allows a process by default.
const MAX_STACKS: usize = 20_000;
const SPARE_STACKS: usize = 16;
/// Abandoned stacks are found by a major collection, once at least this many are in use.
const SUSPICIOUS_STACKS: usize = 500;

/// The frame of a scoped native. Its registers are the `Suspended`, the last step's result, and the last
/// step's `Unwind`. When the native ends, `pc` is moved on to the third instruction.
static FRAME: LazyLock<&Routine> = LazyLock::new(|| {
    let again = Op::Loop {
        jump: Op::distance(1, 0),
    };
    let ops = vec![
        Op::Continue { dst: 1 },
        again,
        Op::Move { dst: 1, src: 1 },
        Op::Return { src: 1 },
    ];
    let mut function = Function::assemble("<native>", 3, ops);
    function.handlers.push(Handler {
        covers: 0..1,
        kind: HandlerKind::Finally,
        target: 0,
        register: 2,
    });
    link(function)
});

/// A value that the collector knows a [`Scope`] is holding. Read it with [`Vm::at`].
#[derive(Clone, Copy, Debug)]
pub struct Root(usize);

/// What a scoped native has instead of the [`Vm`].
pub struct Scope<'stack> {
    yielder: &'stack Yielder<Resume, Flow>,
    /// Handed over at each resume, and never used across one.
    vm: *mut Vm,
    args: usize,
}

type Resume = (*mut Vm, Outcome);

impl Scope<'_> {
    /// An argument. One that was not given reads as `ABSENT`.
    pub fn arg(&self, index: usize) -> Root {
        Root(if index < self.args { index } else { usize::MAX })
    }

    pub fn args(&self) -> Vec<Root> {
        (0..self.args).map(Root).collect()
    }

    /// Uses the VM between calls. If this gives a `Flow`, it must be a raise.
    pub fn with<R: Send>(&mut self, work: impl FnOnce(&mut Vm) -> R + Send) -> R {
        // SAFETY: whoever resumed us lent us the VM until we suspend, which `work` cannot do.
        work(unsafe { &mut *self.vm })
    }

    /// Does whatever a plain native can, a tail call or a wait included, and gives the final result.
    pub fn step(&mut self, native: impl FnOnce(&mut Vm) -> Outcome + Send) -> Outcome<Root> {
        self.step_then(native, |vm, value| Ok(vm.root(value)))
    }

    /// Like `step`, but hands the result to `then` and keeps no root, so it suits a long loop.
    pub fn step_then<R: Send>(
        &mut self,
        native: impl FnOnce(&mut Vm) -> Outcome + Send,
        then: impl FnOnce(&mut Vm, Value) -> Outcome<R> + Send,
    ) -> Outcome<R> {
        // SAFETY: as in `with`, for each of the two stretches.
        unsafe {
            let mut outcome = native(&mut *self.vm);
            if let Err(flow) = outcome
                && !flow.is_raise()
            {
                (self.vm, outcome) = self.yielder.suspend(flow);
            }
            then(&mut *self.vm, outcome?)
        }
    }

    pub fn call(&mut self, callee: Root, args: &[Root]) -> Outcome<Root> {
        self.step(|vm| vm.tail_call(vm.at(callee), &vm.all_at(args)))
    }

    /// Sends `name` to the first argument.
    pub fn send(&mut self, name: Symbol, args: &[Root]) -> Outcome<Root> {
        self.step(|vm| vm.tail_send(name, &vm.all_at(args)))
    }

    /// Ends the native with a call, so that its stack is free before the call begins. Return this at once.
    pub fn tail_call(&mut self, callee: Root, args: &[Root]) -> Outcome<Root> {
        self.with(|vm| {
            vm.tail_call(vm.at(callee), &vm.all_at(args))
                .map(|value| vm.root(value))
        })
    }

    /// Afterwards, lets go of the roots that `work` made.
    pub fn nested<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let held = self.with(|vm| vm.roots.held.len());
        let result = work(self);
        self.with(|vm| vm.roots.held.truncate(held));
        result
    }
}

impl Vm {
    /// Holds a value until the running scoped native ends.
    pub fn root(&mut self, value: impl Into<Value>) -> Root {
        self.roots.held.push(value.into());
        Root(self.roots.held.len() - 1)
    }

    pub fn at(&self, Root(index): Root) -> Value {
        self.roots.held.get(index).copied().unwrap_or(Value::ABSENT)
    }

    fn all_at(&self, roots: &[Root]) -> smallvec::SmallVec<[Value; 4]> {
        roots.iter().map(|&root| self.at(root)).collect()
    }

    /// Whether a native stack is in use. Compiled Rust may keep the address of a thread's own data on
    /// one, so the isolate must then stay on its thread.
    pub(crate) fn is_pinned(&self) -> bool {
        Rc::strong_count(&self.native_stacks.in_use) > 1
    }

    pub(super) fn start_scope(
        &mut self,
        body: fn(&mut Scope) -> Outcome<Root>,
        args: &[Value],
    ) -> Outcome {
        let Some((stack, permit)) = self.native_stacks.take() else {
            return Err(self.fault(Fault::StackOverflow));
        };
        let (count, stacks) = (args.len(), &mut self.native_stacks);
        let in_use = Rc::strong_count(&stacks.in_use);
        stacks.fewest = stacks.fewest.min(in_use);
        if in_use > (stacks.fewest * 3 / 2).max(SUSPICIOUS_STACKS) {
            stacks.fewest = in_use;
            self.request_major_collection();
        }
        let coroutine = NativeCoroutine::with_stack(stack, move |yielder, (vm, _)| {
            body(&mut Scope {
                yielder,
                vm,
                args: count,
            })
        });
        let running = Some(Running {
            coroutine,
            permit,
            pin: self.native_stacks.in_use.clone(),
        });
        let suspended = self.alloc(
            ClassId::INTERNAL,
            Suspended {
                running,
                held: args.to_vec(),
            },
        );
        self.tail_call(FRAME.value(), &[suspended.value(), Value::NIL, Value::NIL])
    }

    /// The `Continue` instruction.
    pub(super) fn continue_scope(&mut self) -> Outcome {
        let suspended = self
            .register(0)
            .cast::<Suspended>()
            .expect("only a native's frame has this instruction");
        let outcome = match self.register(2).cast::<Unwind>() {
            Some(record) => Err(self.rethrow(record)),
            None => Ok(self.register(1)),
        };
        self.roots.running.stack.set_register(2, Value::NIL);

        let mut edit = self.heap.edit(suspended);
        let mut running = edit
            .running
            .take()
            .expect("a native's frame returns once the native has ended");
        self.roots.held = std::mem::take(&mut edit.held);
        drop(edit);
        match running.coroutine.resume((self, outcome)) {
            CoroutineResult::Yield(flow) => {
                let mut edit = self.heap.edit(suspended);
                (edit.running, edit.held) = (Some(running), std::mem::take(&mut self.roots.held));
                Err(flow)
            }
            CoroutineResult::Return(result) => {
                let result = result.map(|root| self.at(root));
                self.roots.held = Vec::new();
                self.native_stacks.put_back(running);
                self.roots.running.stack.step(2);
                result
            }
        }
    }
}

type NativeCoroutine = corosensei::Coroutine<Resume, Flow, Outcome<Root>>;

struct Running {
    coroutine: NativeCoroutine,
    permit: Permit,
    pin: Rc<()>,
}

/// If its frame is abandoned, the sweep drops this, which unwinds the native's stack. That is sound, as
/// nothing on that stack can reach the heap.
struct Suspended {
    running: Option<Running>,
    held: Vec<Value>,
}

crate::object!(Suspended: held);

/// One of the process's `MAX_STACKS`.
struct Permit;

static STACKS: AtomicUsize = AtomicUsize::new(0);

impl Drop for Permit {
    fn drop(&mut self) {
        STACKS.fetch_sub(1, Ordering::Relaxed);
    }
}

thread_local! {
    /// Spare stacks belong to the thread. If each isolate kept its own, many idle isolates would hold every permit.
    static SPARE: RefCell<Vec<(DefaultStack, Permit)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
pub struct NativeStacks {
    /// Cloned for each stack that is in use.
    in_use: Rc<()>,
    /// The fewest in use since we last asked for a collection.
    fewest: usize,
}

impl NativeStacks {
    fn take(&mut self) -> Option<(DefaultStack, Permit)> {
        SPARE.with_borrow_mut(Vec::pop).or_else(|| {
            let (mapped, permit) = (STACKS.fetch_add(1, Ordering::Relaxed), Permit);
            Some((
                (mapped < MAX_STACKS).then(|| DefaultStack::new(STACK_BYTES).ok())??,
                permit,
            ))
        })
    }

    fn put_back(
        &mut self,
        Running {
            coroutine,
            permit,
            pin,
        }: Running,
    ) {
        drop(pin);
        SPARE.with_borrow_mut(|spare| {
            if spare.len() < SPARE_STACKS {
                spare.push((coroutine.into_stack(), permit));
            }
        });
    }

    pub fn release_spares(&mut self) {
        SPARE.with_borrow_mut(Vec::clear);
    }
}
