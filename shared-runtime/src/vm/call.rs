//! Every kind of call, and the binding of arguments to parameters.

use smallvec::SmallVec;

use super::flow::Signal;
use super::stack::HEADER;
use super::{Fault, Flow, Mismatch, Native, Outcome, Root, Scope, Vm, split_keys};
use crate::code::{Global, KEYED, Signature, Symbol};
use crate::heap::{Bound, Class, List, Member, Routine, Value};

/// How many times a callee may stand for another before a cycle is assumed.
const MAX_INDIRECTIONS: usize = 1000;

/// Arguments that lie on the running stack, above room for a frame header.
#[derive(Clone, Copy)]
pub struct Args {
    first: usize,
    count: usize,
    keyed: bool,
}

impl Args {
    #[inline(always)]
    pub fn new(first: usize, count: u32) -> Args {
        Args {
            first,
            count: (count & !KEYED) as usize,
            keyed: count & KEYED != 0,
        }
    }

    #[inline(always)]
    fn slots(self) -> std::ops::Range<usize> {
        self.first..self.first + self.count
    }
}

/// A call that a native has asked for, until the run loop makes it.
#[derive(Default)]
pub struct Staged {
    callee: Value,
    /// If set, this is a send, and there is no `callee`.
    name: Option<Symbol>,
    args: Vec<Value>,
}

impl Vm {
    /// Makes a call whose result is the native's own.
    pub fn tail_call(&mut self, callee: Value, args: &[Value]) -> Outcome {
        (self.staged.callee, self.staged.name) = (callee, None);
        self.staged.args.clear();
        self.staged.args.extend_from_slice(args);
        Err(Flow(Signal::Call))
    }

    /// Likewise sends `name` to the first argument.
    pub fn tail_send(&mut self, name: Symbol, args: &[Value]) -> Outcome {
        let outcome = self.tail_call(Value::NIL, args);
        self.staged.name = Some(name).filter(|_| !args.is_empty());
        outcome
    }

    pub(super) fn call_staged(&mut self) -> Outcome {
        let stack = &mut self.roots.running.stack;
        let registers = stack.routine().registers;
        let keyed = self.staged.args.iter().any(|arg| arg.as_key().is_some());
        let args = Args {
            first: stack.slot_of(registers) + HEADER,
            count: self.staged.args.len(),
            keyed,
        };
        if self.must_defer(args.slots().end) {
            return Err(Flow(Signal::Call));
        }
        self.reserve(args.slots().end)?;
        self.roots.running.stack.slots_mut()[args.slots()].copy_from_slice(&self.staged.args);
        match self.staged.name {
            Some(name) => self.send(name, args),
            None => self.call(self.staged.callee, args),
        }
    }

    #[inline]
    pub(super) fn call(&mut self, mut callee: Value, mut args: Args) -> Outcome {
        for _ in 0..MAX_INDIRECTIONS {
            if let Some(closure) = callee.as_closure() {
                return self.enter(callee, closure.routine(), args);
            }
            if let Some(native) = callee.as_native() {
                return self
                    .with_slots(args.slots(), |vm, slots| native.call(vm, slots, args.keyed));
            }
            self.make_room(args.slots().end + 1, callee, args)?;
            if let Some(&Bound { function, receiver }) = self.get(callee) {
                self.prepend(&mut args, receiver);
                callee = function;
                continue;
            }
            let member = self.member(callee.class(), Symbol::CALL);
            self.prepend(&mut args, callee);
            callee = self
                .callee_for(member, &mut args)
                .ok_or_else(|| self.fault(Fault::NotCallable(callee)))?;
        }
        Err(self.fault(Fault::StackOverflow))
    }

    pub(super) fn send(&mut self, name: Symbol, mut args: Args) -> Outcome {
        let receiver = self.roots.running.stack.slots()[args.first];
        let member = self.member(receiver.class(), name);
        if let Some(callee) = self.callee_for(member, &mut args) {
            return self.call(callee, args);
        }
        match member {
            Member::Reader(field) => Ok(self.field(receiver, field).unwrap_or_default()),
            Member::Global(global) => {
                self.drop_receiver(&mut args);
                self.call_global(global, args)
            }
            _ => self.with_slots(args.slots(), |vm, args| {
                vm.language.missing_member(vm, name, args)
            }),
        }
    }

    /// What to call for a member, with the receiver replaced or dropped as it says.
    #[inline(always)]
    fn callee_for(&mut self, member: Member, args: &mut Args) -> Option<Value> {
        let receiver = self.roots.running.stack.slots()[args.first];
        let (callee, first) = match member {
            Member::Method(method) => return Some(method),
            Member::Function(function) => (function, None),
            Member::Global(global) => (self.global(global)?, None),
            Member::Field(name) => (self.field(receiver, name)?, None),
            Member::Constructor(init) => {
                (init, Some(self.instance(receiver.cast::<Class>()?).value()))
            }
            Member::Receiver => (receiver, Some(Value::ABSENT)),
            Member::Reader(_) | Member::Missing => return None,
        };
        match first {
            Some(first) => self.roots.running.stack.slots_mut()[args.first] = first,
            None => self.drop_receiver(args),
        }
        Some(callee)
    }

    pub(super) fn call_global(&mut self, global: Global, args: Args) -> Outcome {
        static BIND_AND_CALL: Native = Native::scoped("call", 1, bind_and_call).variadic().keyed();
        let callee = match self.global(global) {
            Some(callee) => callee,
            None => self.bind(BIND_AND_CALL.value(), Value::count(global.0 as usize)),
        };
        self.call(callee, args)
    }

    #[inline(always)]
    fn reserve(&mut self, len: usize) -> Outcome<()> {
        let fits = len <= self.roots.running.stack.capacity() || self.grow_stack(len);
        if fits {
            Ok(())
        } else {
            Err(self.fault(Fault::StackOverflow))
        }
    }

    /// Whether the stack would have to grow, but cannot until its compiled frames have left.
    #[inline(always)]
    fn must_defer(&mut self, len: usize) -> bool {
        let slots = self.roots.running.stack.slots();
        self.tier.call_deferred = len > slots.len() && slots.as_ptr() == self.tier.pinned_stack;
        self.tier.call_deferred
    }

    /// Grows the stack for a call, or else hands the call back to the run loop.
    #[inline(always)]
    fn make_room(&mut self, len: usize, callee: Value, args: Args) -> Outcome<()> {
        match self.must_defer(len) {
            true => self
                .with_slots(args.slots(), |vm, args| vm.tail_call(callee, args))
                .map(drop),
            false => self.reserve(len),
        }
    }

    #[inline(always)]
    fn prepend(&mut self, args: &mut Args, mut value: Value) {
        args.count += 1;
        self.roots.running.stack.slots_mut()[args.slots()]
            .iter_mut()
            .for_each(|slot| std::mem::swap(slot, &mut value));
    }

    fn drop_receiver(&mut self, args: &mut Args) {
        self.roots.running.stack.slots_mut()[args.slots()].copy_within(1.., 0);
        args.count -= 1;
    }

    #[inline(always)]
    fn enter(&mut self, closure: Value, routine: &'static Routine, args: Args) -> Outcome {
        self.make_room(args.first + usize::from(routine.registers), closure, args)?;
        if args.keyed || !u32::try_from(args.count).is_ok_and(|count| routine.takes_as_is(count)) {
            self.bind_parameters(routine, args)?;
        }
        let stack = &mut self.roots.running.stack;
        stack.push_frame(args.first - HEADER, closure, routine);
        self.heap.fuel -= 1;
        if self.heap.fuel < 0 {
            stack.step(1);
            return Err(Flow(Signal::Refuel));
        }
        Err(Flow::CONTINUE)
    }

    #[inline(never)]
    fn bind_parameters(&mut self, routine: &'static Routine, args: Args) -> Outcome<()> {
        let signature = &routine.signature;
        let (mut values, rest) =
            match match_up(signature, &self.roots.running.stack.slots()[args.slots()]) {
                Ok(matched) => matched,
                Err(mismatch) => {
                    return Err(self.fault(Fault::Arguments {
                        function: routine.name.name(),
                        mismatch,
                    }));
                }
            };
        values.extend(
            signature
                .rest
                .map(|class| self.alloc(class, List::from(rest)).value()),
        );
        self.roots.running.stack.slots_mut()[args.first..args.first + values.len()]
            .copy_from_slice(&values);
        Ok(())
    }
}

/// A value for each parameter, and the arguments that are left for `rest`.
pub fn match_up(
    signature: &Signature,
    args: &[Value],
) -> Result<(SmallVec<[Value; 8]>, Vec<Value>), Mismatch> {
    let params = &signature.params;
    let mut values: SmallVec<[Option<Value>; 8]> = SmallVec::from_elem(None, params.len());
    let mut rest = Vec::new();
    let mut positions = (0..params.len()).filter(|&at| params[at].key.is_none());
    let wrong_count = || {
        let positional = || params.iter().filter(|param| param.key.is_none());
        Mismatch::Count {
            least: positional().filter(|param| !param.optional).count(),
            most: signature.rest.is_none().then(|| positional().count()),
            given: split_keys(args).filter(|(key, _)| key.is_none()).count(),
        }
    };
    for (key, value) in split_keys(args) {
        let place = match key {
            // Of a key that is given too often, the last counts.
            Some(_) => (0..params.len())
                .find(|&at| params[at].key == key && values[at].is_none())
                .or_else(|| params.iter().rposition(|param| param.key == key)),
            None => positions.next(),
        };
        match place {
            Some(at) => values[at] = Some(value),
            None if signature.rest.is_some() => {
                rest.extend(key.map(Value::key).into_iter().chain([value]))
            }
            None if signature.strict => {
                return Err(key.map_or_else(wrong_count, Mismatch::UnexpectedKey));
            }
            None => {}
        }
    }
    let filled = values.iter().zip(params).map(|(value, param)| match value {
        Some(value) => Ok(*value),
        None if param.optional => Ok(Value::ABSENT),
        None if signature.strict => Err(param.key.map_or_else(wrong_count, Mismatch::MissingKey)),
        None => Ok(Value::NIL),
    });
    Ok((filled.collect::<Result<_, _>>()?, rest))
}

/// Calls a global that has no value yet. Finding one may itself run code, such as a module's.
fn bind_and_call(scope: &mut Scope) -> Outcome<Root> {
    let (slot, args) = (scope.arg(0), scope.args());
    let callee = scope.step(|vm| {
        let global = Global(vm.at(slot).as_index().unwrap_or(0) as u32);
        vm.language.missing_global(vm, global)
    })?;
    scope.tail_call(callee, &args[1..])
}
