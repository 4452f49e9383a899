//! The interpreter's inner loop: the fast path of every instruction.
//!
//! An arm that cannot finish its instruction breaks out, having changed nothing, and `slow.rs` starts on
//! that instruction afresh.
//!
//! # Safety
//!
//! The loop checks no register, jump or capture. Only `code::compile` and the VM's own few routines make
//! instructions, so these hold:
//!
//! 1. Registers are below the routine's count, and a frame is entered only if they all fit the stack.
//! 2. Jumps and tails land inside the routine, and no routine runs off its end.
//! 3. A cell operand is a cell, a capture exists, and a linked operand is what its field's name says.

#![allow(unsafe_code)]

use std::hint::cold_path;
use std::ptr::with_exposed_provenance;

use super::flow::Signal;
use super::stack::{HEADER, follow_link, make_link, store_result};
use super::{Flow, Vm, operators, tier};
use crate::code::{CaptureFrom, Op};
use crate::heap::{Class, KeyTable, Member, Routine, Value};

/// Runs until something needs the run loop. If `TIERED`, it also profiles, and enters compiled code.
#[inline(never)]
pub fn interpret<const TIERED: bool>(vm: &mut Vm) -> Flow {
    let (mut arrived, mut returned) = (true, false);
    // SAFETY: by the three rules above, and the stack's invariant.
    unsafe {
        loop {
            let (mut pc, mut base) = (vm.roots.running.stack.pc, vm.roots.running.stack.base);

            macro_rules! reg {
                ($register:expr) => {
                    *base.add(usize::from($register))
                };
            }
            macro_rules! regs {
                ($first:expr, $count:expr) => {
                    std::slice::from_raw_parts(base.add(usize::from($first)), $count as usize)
                };
            }
            macro_rules! closure {
                () => {
                    (*base.sub(1)).as_closure().unwrap_unchecked()
                };
            }
            macro_rules! cell {
                ($value:expr) => {
                    $value.as_cell().unwrap_unchecked()
                };
            }
            macro_rules! jump {
                ($bytes:expr) => {
                    pc = pc.byte_offset($bytes as isize)
                };
            }
            macro_rules! save {
                ($pc:expr) => {
                    (vm.roots.running.stack.pc, vm.roots.running.stack.base) = ($pc, base)
                };
            }

            let outcome = 'native: {
                let mut watching = TIERED && closure!().routine().wants_feedback();
                // Every safepoint, and every place that a frame resumes or is returned to, may have compiled code.
                macro_rules! visit {
                    ($returned:expr) => {
                        if TIERED {
                            let routine = closure!().routine();
                            let at = routine.index_of(pc);
                            if let Some(code) = routine.site(at).code() {
                                save!(pc);
                                break 'native vm.enter_compiled(code);
                            }
                            watching = tier::heat_up(routine, at, $returned);
                        }
                    };
                }
                // The instruction at `pc` counts as the running one, and is retried afterwards.
                macro_rules! safepoint {
                    () => {{
                        vm.heap.fuel -= 1;
                        if vm.heap.fuel < 0 {
                            cold_path();
                            save!(pc.add(1));
                            return Flow(Signal::Refuel);
                        }
                        visit!(false);
                    }};
                }
                if TIERED && arrived && !std::mem::take(&mut vm.tier.lingers) {
                    visit!(returned)
                }

                'fast: loop {
                    macro_rules! or_slow {
                        ($option:expr) => {
                            match $option {
                                Some(value) => value,
                                None => {
                                    cold_path();
                                    break 'fast;
                                }
                            }
                        };
                    }
                    macro_rules! compare { ($left:expr, $relation:tt, $right:expr, $test:expr, $jump:expr) => {{
                    let (left, right): (Value, Value) = ($left, $right);
                    if left.both_small(right) {
                        if left.scaled() $relation right.scaled() { branch(); jump!($jump) } else { pc = pc.add(2) }
                    } else if or_slow!(operators::jumps($test, left, right)) { branch(); jump!($jump) } else { pc = pc.add(2) }
                }}; }
                    macro_rules! enter {
                        ($closure:expr, $routine:expr, $window:expr) => {{
                            let distance = usize::from($window) + HEADER;
                            let next = base.add(distance);
                            if next.wrapping_add($routine.registers.into())
                                > vm.roots.running.stack.end
                            {
                                cold_path();
                                break 'fast;
                            }
                            (*next.sub(2), *next.sub(1)) = (make_link(pc, distance), $closure);
                            (pc, base) = ($routine.entry(), next);
                            safepoint!();
                        }};
                    }
                    macro_rules! call {
                        ($callee:expr, $dst:expr, $window:expr, $count:expr) => {{
                            let callee: Value = $callee;
                            if let Some(closure) = callee.as_closure() {
                                let routine = closure.routine();
                                if !routine.takes_as_is($count) {
                                    break 'fast;
                                }
                                enter!(callee, routine, $window);
                            } else {
                                let Some(native) =
                                    callee.as_native().and_then(|native| native.direct($count))
                                else {
                                    break 'fast;
                                };
                                save!(pc);
                                match native(vm, regs!($window + HEADER as u16, $count)) {
                                    Ok(value) if vm.roots.running.stack.base == base => {
                                        reg!($dst) = value
                                    }
                                    outcome => break 'native outcome,
                                }
                            }
                        }};
                    }

                    let op = &*pc;
                    if watching {
                        let (routine, frame) = (closure!().routine(), base);
                        vm.observe(op, routine.site(routine.index_of(pc)), |register| {
                            *frame.add(register.into())
                        });
                    }
                    pc = pc.add(1);
                    match *op {
                        Op::Move { dst, src } => reg!(dst) = reg!(src),
                        Op::Load { dst, constant } => reg!(dst) = Value::from_bits(constant.0),
                        Op::GetGlobal { dst, global } => reg!(dst) = or_slow!(vm.global(global)),
                        Op::SetGlobal { src, global } => {
                            *or_slow!(vm.roots.globals.get_mut(global.0 as usize)) = reg!(src)
                        }
                        Op::GetCapture { dst, index } => reg!(dst) = closure!().capture(index),
                        Op::GetCaptureCell { dst, index } => {
                            reg!(dst) = cell!(closure!().capture(index)).get()
                        }
                        Op::SetCaptureCell { src, index } => {
                            vm.set_cell(cell!(closure!().capture(index)), reg!(src))
                        }
                        Op::NewCell { dst, src } => reg!(dst) = vm.cell(reg!(src)).value(),
                        Op::GetCell { dst, cell } => reg!(dst) = cell!(reg!(cell)).get(),
                        Op::SetCell { src, cell } => vm.set_cell(cell!(reg!(cell)), reg!(src)),
                        Op::Closure { dst, function } => {
                            let routine: &'static Routine =
                                &*with_exposed_provenance(function.0 as usize);
                            let frame = base;
                            reg!(dst) = vm
                                .closure(routine, |index| {
                                    match *routine.captures_from.get_unchecked(index) {
                                        CaptureFrom::Register(register) => {
                                            *frame.add(register.into())
                                        }
                                        CaptureFrom::Capture(index) => (*frame.sub(1))
                                            .as_closure()
                                            .unwrap_unchecked()
                                            .capture(index),
                                    }
                                })
                                .value();
                        }

                        Op::Add { dst, left, right } => {
                            reg!(dst) = or_slow!(operators::add(reg!(left), reg!(right)))
                        }
                        Op::Subtract { dst, left, right } => {
                            reg!(dst) = or_slow!(operators::subtract(reg!(left), reg!(right)))
                        }
                        Op::Multiply { dst, left, right } => {
                            reg!(dst) = or_slow!(operators::multiply(reg!(left), reg!(right)))
                        }
                        Op::Divide { dst, left, right } => {
                            reg!(dst) = or_slow!(operators::divide(reg!(left), reg!(right)))
                        }
                        Op::Quotient { dst, left, right } => {
                            reg!(dst) = or_slow!(operators::quotient(reg!(left), reg!(right)))
                        }
                        Op::Remainder { dst, left, right } => {
                            reg!(dst) = or_slow!(operators::remainder(reg!(left), reg!(right)))
                        }
                        Op::AddInt { dst, left, right } => {
                            reg!(dst) = or_slow!(operators::add(reg!(left), Value::int(right)))
                        }
                        Op::SubtractInt { dst, left, right } => {
                            reg!(dst) = or_slow!(operators::subtract(reg!(left), Value::int(right)))
                        }
                        Op::MultiplyInt { dst, left, right } => {
                            reg!(dst) = or_slow!(operators::multiply_by(reg!(left), right))
                        }
                        Op::RemainderInt { dst, left, right } => {
                            reg!(dst) = or_slow!(operators::remainder(
                                reg!(left),
                                Value::count(right as u32 as usize)
                            ))
                        }
                        Op::Binary {
                            dst,
                            left,
                            right,
                            operator,
                        } => {
                            reg!(dst) =
                                or_slow!(operators::binary(operator, reg!(left), reg!(right)))
                        }
                        Op::Unary { dst, src, operator } => {
                            reg!(dst) = or_slow!(operators::unary(operator, reg!(src)))
                        }
                        Op::Size { dst, src, operator } => {
                            reg!(dst) = or_slow!(operators::size(vm, operator, reg!(src)))
                        }
                        Op::GetIndex {
                            dst,
                            container,
                            key,
                        } => {
                            reg!(dst) =
                                or_slow!(operators::get_index(vm, reg!(container), reg!(key)))
                        }
                        Op::SetIndex {
                            container,
                            key,
                            src,
                            ..
                        } => or_slow!(operators::set_index(
                            vm,
                            reg!(container),
                            reg!(key),
                            reg!(src)
                        )),
                        Op::Append {
                            dst,
                            container,
                            src,
                        } => {
                            let list = or_slow!(reg!(container).as_list_for(reg!(src)));
                            vm.push(list, reg!(src));
                            reg!(dst) = list.value();
                        }
                        // Only an instance has a layout that a cache can hold.
                        Op::GetField {
                            dst,
                            object,
                            ref cache,
                            ..
                        } => {
                            let slot = or_slow!(cache.slot(reg!(object).layout_id()));
                            reg!(dst) = reg!(object).as_instance().unwrap_unchecked().field(slot);
                        }
                        Op::SetField {
                            object,
                            src,
                            ref cache,
                            ..
                        } => {
                            let slot = or_slow!(cache.slot(reg!(object).layout_id()));
                            vm.set_field_at(
                                reg!(object).as_instance().unwrap_unchecked(),
                                slot,
                                reg!(src),
                            );
                        }
                        Op::New { dst, class } => {
                            let class = or_slow!(
                                reg!(class)
                                    .cast::<Class>()
                                    .filter(|&class| !vm[class].guarded)
                            );
                            reg!(dst) = vm.instance(class).value();
                        }
                        Op::NewList { dst, first, count } => {
                            reg!(dst) = vm.list_of(regs!(first, count)).value()
                        }
                        Op::Extend { list, first, count } => vm
                            .edit(reg!(list).as_list().unwrap_unchecked())
                            .extend_from_slice(regs!(first, count)),
                        Op::NewRecord { dst, first, keys } => {
                            let keys: &'static KeyTable =
                                &*with_exposed_provenance(keys.0 as usize);
                            let values = regs!(first, keys.len());
                            reg!(dst) = vm.record(keys, |_, index| values[index]).value();
                        }
                        Op::Concat { dst, first, count } => {
                            reg!(dst) = or_slow!(operators::concat(vm, regs!(first, count)))
                        }

                        Op::Jump { jump } => jump!(jump),
                        Op::Loop { jump } => {
                            jump!(jump);
                            safepoint!()
                        }
                        Op::JumpIfSame {
                            src,
                            jump,
                            constant,
                        } => {
                            if reg!(src).bits() == constant.0 {
                                branch();
                                jump!(jump)
                            }
                        }
                        Op::JumpUnlessSame {
                            src,
                            jump,
                            constant,
                        } => {
                            if reg!(src).bits() != constant.0 {
                                branch();
                                jump!(jump)
                            }
                        }
                        Op::JumpIfClass {
                            src,
                            sense,
                            class,
                            jump,
                        } => {
                            if (reg!(src).class() == class) == sense {
                                branch();
                                jump!(jump)
                            }
                        }
                        Op::Test {
                            src,
                            truth,
                            sense,
                            jump,
                            ..
                        } => {
                            if or_slow!(operators::truth(truth, reg!(src))) == sense {
                                branch();
                                jump!(jump)
                            } else {
                                pc = pc.add(1)
                            }
                        }
                        Op::JumpLess {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), <, reg!(right), test, jump),
                        Op::JumpLessEqual {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), <=, reg!(right), test, jump),
                        Op::JumpGreater {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), >, reg!(right), test, jump),
                        Op::JumpGreaterEqual {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), >=, reg!(right), test, jump),
                        Op::JumpEqual {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), ==, reg!(right), test, jump),
                        Op::JumpNotEqual {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), !=, reg!(right), test, jump),
                        Op::JumpLessInt {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), <, Value::int(right), test, jump),
                        Op::JumpLessEqualInt {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), <=, Value::int(right), test, jump),
                        Op::JumpGreaterInt {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), >, Value::int(right), test, jump),
                        Op::JumpGreaterEqualInt {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), >=, Value::int(right), test, jump),
                        Op::JumpEqualInt {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), ==, Value::int(right), test, jump),
                        Op::JumpNotEqualInt {
                            left,
                            test,
                            right,
                            jump,
                            ..
                        } => compare!(reg!(left), !=, Value::int(right), test, jump),
                        Op::LoopLess {
                            left, right, jump, ..
                        } => {
                            let (left, right) = (reg!(left), reg!(right));
                            let less = match left.both_small(right) {
                                true => left.scaled() < right.scaled(),
                                false => or_slow!(left.as_number()) < or_slow!(right.as_number()),
                            };
                            if less {
                                jump!(jump);
                                safepoint!()
                            } else {
                                pc = pc.add(3)
                            }
                        }
                        Op::CountUp { dst, limit, jump } => {
                            let (counter, limit) = (
                                or_slow!(operators::add(reg!(dst), Value::int(1))),
                                reg!(limit),
                            );
                            reg!(dst) = counter;
                            if counter.both_small(limit) && counter.scaled() < limit.scaled() {
                                jump!(jump);
                                safepoint!()
                            }
                        }
                        Op::Next { dst, source, jump } => {
                            let list = or_slow!(reg!(source).as_readable_list());
                            let index = reg!(source + 1).as_index().unwrap_unchecked();
                            let Some(&item) = vm[list].get(index) else {
                                pc = pc.add(2);
                                continue;
                            };
                            (reg!(dst), reg!(source + 1)) = (item, Value::count(index + 1));
                            jump!(jump);
                            safepoint!();
                        }

                        Op::Call {
                            dst,
                            window,
                            callee,
                            count,
                        } => call!(reg!(callee), dst, window, count),
                        Op::CallGlobal {
                            dst,
                            window,
                            count,
                            global,
                        } => call!(or_slow!(vm.global(global)), dst, window, count),
                        Op::CallConstant {
                            dst,
                            window,
                            count,
                            constant,
                        } => call!(Value::from_bits(constant.0), dst, window, u32::from(count)),
                        Op::Send {
                            dst,
                            window,
                            count,
                            name,
                        } => {
                            let receiver = reg!(window + HEADER as u16);
                            match vm.cached_member(receiver.class(), name) {
                                Some(&Member::Method(method)) => call!(method, dst, window, count),
                                Some(Member::Receiver) => {
                                    let routine = or_slow!(receiver.as_closure()).routine();
                                    let fits = base.wrapping_add(
                                        usize::from(window)
                                            + HEADER
                                            + usize::from(routine.registers),
                                    ) <= vm.roots.running.stack.end;
                                    if !(fits && routine.takes_as_is(count)) {
                                        break 'fast;
                                    }
                                    reg!(window + HEADER as u16) = Value::ABSENT;
                                    enter!(receiver, routine, window);
                                }
                                _ => break 'fast,
                            }
                        }
                        Op::Return { src } => {
                            let value = reg!(src);
                            (pc, base) = follow_link(base);
                            store_result(pc, base, value);
                            visit!(true);
                        }
                        Op::Rethrow { record, .. } => {
                            if reg!(record).is_object() || vm.watches_cleanups {
                                break 'fast;
                            }
                        }
                        Op::Throw { .. }
                        | Op::Caught { .. }
                        | Op::Exit { .. }
                        | Op::Continue { .. }
                        | Op::Finish => break 'fast,
                    }
                }
                save!(pc);
                vm.slow_path()
            };
            returned = outcome.is_ok();
            arrived = outcome.is_err() || vm.roots.running.stack.base < base;
            match outcome {
                Ok(value) => vm.roots.running.stack.deliver(value),
                Err(Flow::CONTINUE) => {}
                Err(flow) => return flow,
            }
        }
    }
}

/// Keeps a guest branch a real one. As a conditional move, it would make every later instruction wait
/// for the comparison.
#[inline(always)]
fn branch() {
    std::hint::black_box(());
}
