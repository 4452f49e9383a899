//! What compiled code calls, and where it finds the parts of the machine.
//!
//! A helper that gives a `u64` gives a value's bits, or zero. From one that can call or raise, zero means
//! that the compiled frames must leave; from the others, that their fast path did not apply.

#![allow(unsafe_code)]

use std::mem::offset_of;

use super::flow::Signal;
use super::tier::{Exit, REGISTER_ARGS};
use super::{Fiber, Flow, Outcome, Vm, operators};
use crate::code::{ClassId, Comparison, Op, Operator, Symbol};
use crate::heap::{Dict, Header, KeyTable, Value, offsets};

pub const HEAP: usize = offset_of!(Vm, heap);
pub const GLOBALS: usize = offset_of!(Vm, roots.globals);
pub const STACK_END: usize = offset_of!(Vm, roots.running.stack.end);
pub const STACK_BASE: usize = offset_of!(Vm, roots.running.stack.base);
pub const STACK_PC: usize = offset_of!(Vm, roots.running.stack.pc);
pub const WATCHES_CLEANUPS: usize = offset_of!(Vm, watches_cleanups);
pub const NATIVE_LIMIT: usize = offset_of!(Vm, tier.native_limit);
pub const ASIDE: usize = offset_of!(Vm, tier.aside);
pub const EDITION: usize = offset_of!(Vm, tier.edition);
pub const EXIT: usize = offset_of!(Vm, tier.exit);
pub const FIBER_STATE: usize = offsets::body::<Fiber>() + offset_of!(Fiber, state);
pub const FIBER_BASE: usize = offsets::body::<Fiber>() + offset_of!(Fiber, stack.base);
pub const FIBER_END: usize = offsets::body::<Fiber>() + offset_of!(Fiber, stack.end);
pub const FIBER_PC: usize = offsets::body::<Fiber>() + offset_of!(Fiber, stack.pc);

pub use super::call::match_up;
pub use super::stack::{HEADER, make_link};

fn bits(value: Option<Value>) -> u64 {
    value.map_or(0, Value::bits)
}

impl Vm {
    /// Sees an instruction of the compiled frame at `base` through to its value, if that can be done
    /// without the interpreter.
    #[inline(always)]
    fn settle(&mut self, base: *mut Value, outcome: Outcome) -> u64 {
        match outcome {
            Ok(value) => value.bits(),
            Err(flow) if flow == Flow::PARK => self.leave(flow),
            Err(flow) if self.roots.running.stack.slots().as_ptr() == self.tier.pinned_stack => {
                self.follow(base, flow)
            }
            Err(Flow::CONTINUE) if self.resumer_stack() == Some(self.tier.pinned_stack) => {
                self.run_fiber()
            }
            Err(flow) => self.leave(flow),
        }
    }

    #[inline(never)]
    fn follow(&mut self, base: *mut Value, mut flow: Flow) -> u64 {
        while self.roots.running.stack.slots().as_ptr() == self.tier.pinned_stack {
            let stack = &self.roots.running.stack;
            match flow.0 {
                Signal::Call if !std::mem::take(&mut self.tier.call_deferred) => {
                    match self.call_staged() {
                        Ok(value) => return value.bits(),
                        Err(next) => flow = next,
                    }
                }
                Signal::Continue if stack.base > base => match stack.routine().entry_code() {
                    Some(code) => return bits(self.run_compiled(code)),
                    None => break,
                },
                _ => break,
            }
        }
        self.leave(flow)
    }

    #[inline(always)]
    fn leave(&mut self, flow: Flow) -> u64 {
        self.tier.flow = flow;
        0
    }

    /// Compiled code has resumed a fiber. If that runs compiled until it yields, the resumer need not leave.
    #[inline(never)]
    fn run_fiber(&mut self) -> u64 {
        let resumer = self.tier.pinned_stack;
        self.tier.flow = Flow::CONTINUE;
        let stack = &self.roots.running.stack;
        let Some(code) = stack.code() else { return 0 };
        self.tier.pinned_stack = stack.slots().as_ptr();
        let returned = self.run_compiled(code);
        self.tier.pinned_stack = resumer;
        let stack = &mut self.roots.running.stack;
        if let Some(value) = returned {
            stack.deliver(value);
            self.tier.flow = Flow::CONTINUE;
        }
        let yielded = self.tier.flow == Flow::CONTINUE && stack.slots().as_ptr() == resumer;
        if yielded { bits(stack.delivered()) } else { 0 }
    }
}

/// Stands in for the code of a routine that has none.
pub extern "C" fn uncompiled(
    vm: &mut Vm,
    base: *mut Value,
    a: Value,
    b: Value,
    c: Value,
    d: Value,
) -> u64 {
    let stack = &mut vm.roots.running.stack;
    stack.base = base;
    let routine = stack.routine();
    let given: [Value; REGISTER_ARGS] = [a, b, c, d];
    (0..)
        .zip(given)
        .take(routine.signature.params.len())
        .for_each(|(register, arg)| stack.set_register(register, arg));
    vm.tier.exit = Some(&Exit::UNCOMPILED);
    0
}

/// Runs the current instruction, which is not an operator. Its operands are in the frame.
pub extern "C" fn slow_path(vm: &mut Vm) -> u64 {
    let (base, outcome) = (vm.roots.running.stack.base, vm.slow_path());
    vm.settle(base, outcome)
}

/// Any operator, with any operands.
pub extern "C" fn operate(
    vm: &mut Vm,
    operator: Operator,
    count: usize,
    a: Value,
    b: Value,
    c: Value,
) -> u64 {
    let (base, operands) = (vm.roots.running.stack.base, &[a, b, c][..count]);
    let outcome = operators::any(vm, operator, operands)
        .map_or_else(|| vm.language.operator(vm, operator, operands), Ok);
    vm.settle(base, outcome)
}

/// A loop's next item, from any source.
pub extern "C" fn next(vm: &mut Vm, source: Value, count: usize) -> u64 {
    if let Some(list) = source.as_readable_list() {
        return vm[list].get(count).unwrap_or(&Value::ABSENT).bits();
    }
    let (base, outcome) = (
        vm.roots.running.stack.base,
        vm.language.next(vm, source, count),
    );
    vm.settle(base, outcome)
}

/// # Safety
/// `args` must point at `count` values.
#[allow(
    improper_ctypes_definitions,
    reason = "compiled code only passes the address along"
)]
pub unsafe extern "C" fn call_native(
    vm: &mut Vm,
    body: fn(&mut Vm, &[Value]) -> Outcome,
    args: *const Value,
    count: usize,
) -> u64 {
    let base = vm.roots.running.stack.base;
    // SAFETY: as the caller says.
    let outcome = body(vm, unsafe { std::slice::from_raw_parts(args, count) });
    vm.settle(base, outcome)
}

/// Makes the switch into a fiber that was inlined, once its frames have left. The resumer is at `base` and `pc`.
pub extern "C" fn enter_fiber(vm: &mut Vm, fiber: Value, base: *mut Value, pc: *const Op) -> u64 {
    let stack = &mut vm.roots.running.stack;
    let innermost = std::mem::replace(&mut stack.base, base);
    stack.pc = pc;
    fiber
        .cast()
        .into_iter()
        .for_each(|fiber| vm.swap_into(fiber));
    vm.roots.running.stack.base = innermost;
    0
}

/// Fills in an entry of the send table. `place` has the name above the column.
pub extern "C" fn look_up(vm: &mut Vm, class: u32, place: u64) -> u64 {
    let member = vm.member(ClassId(class), Symbol((place >> 32) as u32));
    vm.cache_send(ClassId(class), place as u32 as usize, member);
    vm.tier.excused = true;
    0
}

pub extern "C" fn class_of(_: &mut Vm, value: Value) -> u64 {
    value.class().0.into()
}

pub extern "C" fn compare(_: &mut Vm, operator: Operator, left: Value, right: Value) -> u64 {
    bits(
        operators::jumps(
            Comparison {
                operator,
                sense: true,
            },
            left,
            right,
        )
        .map(Value::bool),
    )
}

pub extern "C" fn size(vm: &mut Vm, operator: Operator, value: Value) -> u64 {
    bits(operators::size(vm, operator, value))
}

/// Gives `ABSENT` for a key that the dict lacks.
pub extern "C" fn get_key(vm: &mut Vm, dict: Value, key: Value) -> u64 {
    bits(vm.get::<Dict>(dict).and_then(|dict| dict.look_up(key)))
}

pub extern "C" fn set_key(vm: &mut Vm, container: Value, key: Value, value: Value) -> u64 {
    bits(operators::set_key(vm, container, key, value).and(Some(value)))
}

pub extern "C" fn append(vm: &mut Vm, list: Value, value: Value) -> u64 {
    bits(
        list.as_readable_list()
            .map(|list| vm.push(list, value))
            .and(Some(list)),
    )
}

pub extern "C" fn box_integer(vm: &mut Vm, integer: i64) -> u64 {
    vm.integer(integer).bits()
}

/// Gives the least integer if it has no other answer.
pub extern "C" fn unbox_integer(vm: &mut Vm, value: Value) -> i64 {
    vm.wide(value).unwrap_or(i64::MIN)
}

/// Less than, equal to or greater than zero. Both must be strings, as for the next three.
pub extern "C" fn order_texts(_: &mut Vm, first: Value, second: Value) -> i64 {
    first.as_str().cmp(&second.as_str()) as i64
}

pub extern "C" fn same_text(_: &mut Vm, first: Value, second: Value) -> u64 {
    first.simply_equals(second).into()
}

pub extern "C" fn contains_text(_: &mut Vm, text: Value, part: Value) -> u64 {
    text.as_str()
        .zip(part.as_str())
        .is_some_and(|(text, part)| text.contains(part))
        .into()
}

pub extern "C" fn join_texts(vm: &mut Vm, first: Value, second: Value) -> u64 {
    bits(
        first
            .as_string()
            .zip(second.as_string())
            .and_then(|(first, second)| vm.join_strings(first, second)),
    )
}

pub extern "C" fn slice_text(vm: &mut Vm, text: Value, from: usize, to: usize) -> u64 {
    bits(
        text.as_string()
            .and_then(|text| vm.ascii_slice(text, from..to)),
    )
}

pub extern "C" fn digits(vm: &mut Vm, integer: i64) -> u64 {
    vm.string(itoa::Buffer::new().format(integer)).bits()
}

pub extern "C" fn instance(vm: &mut Vm, class: Value) -> u64 {
    bits(class.cast().map(|class| vm.instance(class).value()))
}

/// Gives a cell into which the caller must write an object.
pub extern "C" fn allocate(vm: &mut Vm, bytes: usize) -> *mut Header {
    vm.allocate(bytes).as_ptr()
}

pub extern "C" fn remember(vm: &mut Vm, object: Value) -> u64 {
    bits(
        object
            .header()
            .map(|header| vm.barrier(header))
            .and(Some(object)),
    )
}

/// The helpers that make an object from `count` values in the frame.
pub type Maker =
    unsafe extern "C" fn(vm: &mut Vm, values: *const Value, count: usize, extra: u64) -> u64;

/// # Safety
/// `values` must point at `count` values. So for the other makers.
pub unsafe extern "C" fn new_list(vm: &mut Vm, values: *const Value, count: usize, _: u64) -> u64 {
    // SAFETY: as the caller says.
    vm.list_of(unsafe { std::slice::from_raw_parts(values, count) })
        .value()
        .bits()
}

/// # Safety
/// `keys` must be the address of a key table, with `count` keys.
pub unsafe extern "C" fn new_record(
    vm: &mut Vm,
    values: *const Value,
    count: usize,
    keys: u64,
) -> u64 {
    // SAFETY: as the caller says.
    let (values, keys) = unsafe {
        (
            std::slice::from_raw_parts(values, count),
            &*std::ptr::with_exposed_provenance::<KeyTable>(keys as usize),
        )
    };
    vm.record(keys, |_, index| values[index]).value().bits()
}

/// # Safety
/// As for `new_list`.
pub unsafe extern "C" fn concat(vm: &mut Vm, values: *const Value, count: usize, _: u64) -> u64 {
    // SAFETY: as the caller says.
    bits(operators::concat(vm, unsafe {
        std::slice::from_raw_parts(values, count)
    }))
}
