//! Moving between the interpreter and compiled code. `jit/README.md` states the contract.

#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use super::flow::Signal;
use super::stack::follow_link;
use super::{Fault, Flow, Outcome, Vm};
use crate::code::Reg;
use crate::heap::{Routine, Site, Value};

/// How many arguments compiled code is given in machine registers. The rest are in its frame.
pub const REGISTER_ARGS: usize = 4;
/// How many visits make a place worth compiling from.
const HOT: u32 = 400;
/// A place that a call returns to needs this many times more, as it is seldom wanted once its routine has code.
const RETURN_DISCOUNT: u32 = 24;
/// How many failed guesses discard code. It doubles each time, so recompiling soon becomes rare.
const PATIENCE: u32 = 16;
/// From this generation on, an instruction that fails a guess is given a slow path instead.
const WARY_GENERATION: u8 = 3;
/// Until some isolate has done this much, nothing is profiled, so a short script pays nothing.
const WARM_UP: u32 = 20_000;
/// How much of the thread's stack compiled frames may take. Deeper calls start afresh from the interpreter.
const NATIVE_STACK_BYTES: usize = 512 * 1024;

/// Runs the frame at `base` to its end and gives its result, or else writes it back and gives zero.
pub type Code = unsafe extern "C" fn(
    vm: *mut Vm,
    base: *mut Value,
    a: Value,
    b: Value,
    c: Value,
    d: Value,
) -> u64;

pub trait Compiler: Sync {
    /// Whether to compile at the first chance, and wait for the result.
    fn is_eager(&self) -> bool;

    /// Compiles from this instruction, now or later, and then calls [`Unit::install`]. If it never does,
    /// the routine is interpreted, and no longer watched.
    fn request(&self, unit: &'static Unit);
}

static COMPILER: OnceLock<&'static dyn Compiler> = OnceLock::new();
static WARM: AtomicBool = AtomicBool::new(false);

pub fn set_compiler(compiler: &'static dyn Compiler) {
    WARM.store(COMPILER.get_or_init(|| compiler).is_eager(), Relaxed);
}

/// How many globals and send columns compiled code may use. An isolate makes room for them all at once, so a
/// unit need only check that it has done so since the unit was compiled.
pub struct Tables {
    pub globals: AtomicUsize,
    pub columns: AtomicUsize,
}

pub static TABLES: Tables = Tables {
    globals: AtomicUsize::new(0),
    columns: AtomicUsize::new(0),
};

impl Tables {
    /// It rises whenever either count does.
    pub fn edition(&self) -> usize {
        self.globals.load(Relaxed) + self.columns.load(Relaxed)
    }
}

/// One piece of compiled code, which starts at one instruction.
pub struct Unit {
    pub routine: &'static Routine,
    pub at: u32,
    failures: AtomicU32,
}

impl Unit {
    pub fn install(&self, code: Code) {
        self.routine.set_code(self.at, code as usize);
        self.routine.requests.fetch_sub(1, Relaxed);
    }

    fn note_failure(&self, failed: &Site) {
        let own = self.routine.site(self.at);
        let generation = own.generation.load(Relaxed);
        if generation >= WARY_GENERATION {
            failed.note_slow();
        }
        let patience = if COMPILER.get().is_some_and(|compiler| compiler.is_eager()) {
            1
        } else {
            PATIENCE
        };
        if self.failures.fetch_add(1, Relaxed) + 1 == patience << generation {
            self.routine.set_code(self.at, 0);
            own.generation.store((generation + 1).min(20), Relaxed);
            own.heat.store(0, Relaxed);
            own.requested.store(false, Relaxed);
        }
    }
}

/// Why compiled code handed an instruction to the interpreter.
#[derive(Clone, Copy)]
pub struct Exit {
    /// The instruction's index, in the top frame's routine.
    pub at: u32,
    pub reason: Reason,
}

impl Exit {
    pub const UNCOMPILED: Exit = Exit {
        at: 0,
        reason: Reason::Room(0),
    };
}

#[derive(Clone, Copy)]
pub enum Reason {
    /// The instruction is one that only the interpreter runs.
    Interpret,
    /// A guess failed: about this register on the way into a loop, or else about the instruction.
    Guess(&'static Unit, Option<Reg>),
    Refuel,
    /// The frame needs this many slots, or the tables are old, or the thread's stack is too deep, or there is no code.
    Room(u32),
}

pub struct Tier {
    /// Whether the interpreter profiles, and looks for compiled code.
    pub(super) on: bool,
    warmth: u32,
    /// Makes the interpreter run on for a while before it next looks for compiled code.
    pub(super) lingers: bool,
    /// The stack that compiled frames are using, which must not move. Otherwise null.
    pub(super) pinned_stack: *const Value,
    /// Set when a call was put back because that stack has no room for it.
    pub(super) call_deferred: bool,
    /// Compiled code leaves if the thread's stack pointer is below this.
    pub(super) native_limit: usize,
    /// Why compiled code left: for an exit of its own, or else for a flow that a helper met.
    pub(super) exit: Option<&'static Exit>,
    pub(super) flow: Flow,
    /// The result of a helper that was called with every register preserved.
    pub(super) aside: u64,
    /// The edition of `TABLES` that this isolate has room for.
    pub(super) edition: usize,
    /// Set when a guess failed only because a member had not been looked up.
    pub(super) excused: bool,
}

impl Default for Tier {
    fn default() -> Tier {
        Tier {
            on: WARM.load(Relaxed),
            warmth: 0,
            lingers: false,
            pinned_stack: std::ptr::null(),
            call_deferred: false,
            native_limit: 0,
            exit: None,
            flow: Flow::CONTINUE,
            aside: 0,
            edition: 0,
            excused: false,
        }
    }
}

impl Tier {
    /// Counts work that was done without profiling, in safepoints.
    #[inline]
    pub(super) fn warm_up(&mut self, work: u32) {
        self.warmth = self.warmth.saturating_add(work);
        if self.warmth >= WARM_UP {
            self.warmth = 0;
            self.on = COMPILER.get().is_some();
            WARM.store(self.on, Relaxed);
        }
    }
}

/// Counts a visit to a place that has no code. Gives whether the routine should be watched.
#[inline]
pub(super) fn heat_up(routine: &'static Routine, at: u32, returned: bool) -> bool {
    let site = routine.site(at);
    if !site.requested.load(Relaxed) && routine.wants_feedback() {
        let heat = site.heat.load(Relaxed) + 1;
        site.heat.store(heat, Relaxed);
        let hot = if returned { HOT * RETURN_DISCOUNT } else { HOT };
        if let Some(compiler) = COMPILER
            .get()
            .filter(|compiler| heat >= hot || heat >= 2 && compiler.is_eager())
            && !site.requested.swap(true, Relaxed)
        {
            routine.requests.fetch_add(1, Relaxed);
            compiler.request(Box::leak(Box::new(Unit {
                routine,
                at,
                failures: AtomicU32::new(0),
            })));
        }
    }
    routine.wants_feedback()
}

impl Vm {
    /// Lets the interpreter take the next few instructions, even where there is compiled code.
    pub(crate) fn linger(&mut self) {
        self.tier.lingers = true;
    }

    /// Runs the top frame in compiled code. A value is for the frame below, which is then on top.
    #[inline(always)]
    pub(super) fn enter_compiled(&mut self, code: usize) -> Outcome {
        let depth = 0_u8;
        self.tier.native_limit = (&raw const depth).addr().saturating_sub(NATIVE_STACK_BYTES);
        self.tier.pinned_stack = self.roots.running.stack.slots().as_ptr();
        let result = self.run_compiled(code);
        self.tier.pinned_stack = std::ptr::null();
        match (result, self.tier.exit.take()) {
            (Some(value), _) => Ok(value),
            (None, Some(exit)) => Err(self.take_exit(exit)),
            (None, None) => Err(self.tier.flow),
        }
    }

    /// On success, pops the frame.
    #[inline(always)]
    pub(super) fn run_compiled(&mut self, code: usize) -> Option<Value> {
        let stack = &self.roots.running.stack;
        let (base, routine) = (stack.base, stack.routine());
        let mut args = [Value::NIL; REGISTER_ARGS];
        if stack.pc == routine.entry() {
            // The call has been paid for already, and the code will charge for it again.
            self.heap.fuel += i32::from(routine.makes_calls());
            let registers = &stack.slots()[stack.slot_of(0)..];
            args = std::array::from_fn(|index| registers.get(index).copied().unwrap_or_default());
        }
        let [a, b, c, d] = args;
        // SAFETY: the code was compiled for this frame's routine and instruction. If it gives a value,
        // the frame is still ours, and is not the bottom one, which is never compiled.
        unsafe {
            let result = std::mem::transmute::<usize, Code>(code)(self, base, a, b, c, d);
            (result != 0).then(|| {
                (self.roots.running.stack.pc, self.roots.running.stack.base) = follow_link(base);
                Value::from_bits(result)
            })
        }
    }

    fn update_tables(&mut self) {
        let (globals, columns) = (TABLES.globals.load(Relaxed), TABLES.columns.load(Relaxed));
        if std::mem::replace(&mut self.tier.edition, globals + columns) != globals + columns {
            self.roots
                .globals
                .resize(self.roots.globals.len().max(globals), Value::ABSENT);
            self.reserve_send_columns(columns);
        }
    }

    /// Compiled code has set the stack's base already.
    #[inline(never)]
    fn take_exit(&mut self, exit: &Exit) -> Flow {
        if matches!(exit.reason, Reason::Room(_)) {
            self.update_tables();
        }
        let stack = &mut self.roots.running.stack;
        let routine = stack.routine();
        stack.pc = &routine.ops[exit.at as usize];
        let base = stack.slot_of(0);
        match exit.reason {
            Reason::Refuel => {
                self.roots.running.stack.step(1);
                return Flow(Signal::Refuel);
            }
            Reason::Room(slots)
                if self.grow_stack(base + slots.max(routine.registers.into()) as usize) =>
            {
                return Flow::CONTINUE;
            }
            Reason::Room(_) if !self.grow_stack(base + usize::from(routine.registers)) => {
                let stack = &mut self.roots.running.stack;
                // SAFETY: only a frame that has just been called can lack room for its own registers.
                (stack.pc, stack.base) = unsafe { follow_link(stack.base) };
                return self.fault(Fault::StackOverflow);
            }
            Reason::Guess(..) if std::mem::take(&mut self.tier.excused) => {}
            Reason::Guess(unit, register) => {
                let bad_guess = register.map_or(0, |register| 1 << (register % 32));
                routine
                    .site(exit.at)
                    .bad_guesses
                    .fetch_or(bad_guess, Relaxed);
                unit.note_failure(routine.site(exit.at));
            }
            Reason::Room(_) | Reason::Interpret => {}
        }
        self.linger();
        Flow::CONTINUE
    }
}
