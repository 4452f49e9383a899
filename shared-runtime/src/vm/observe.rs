//! Records what an instruction is about to be given, for the compiler to speculate on.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::stack::HEADER;
use super::{Fiber, Vm};
use crate::code::{Intrinsic, KEYED, Op, Operator, Reg, Symbol};
use crate::heap::{Class, Immortal, Member, Seen, Site, Target, Value};

impl Vm {
    #[inline(never)]
    pub(super) fn observe(&mut self, op: &Op, site: &Site, reg: impl Fn(Reg) -> Value) {
        let args = |window: Reg, count: u32| -> SmallVec<[Value; 4]> {
            (window + HEADER as Reg..)
                .take((count & !KEYED) as usize)
                .map(&reg)
                .collect()
        };
        match *op {
            Op::GetIndex { container, key, .. } | Op::SetIndex { container, key, .. } => {
                self.observe_container(site, reg(container));
                site.note_operand(1, reg(key));
                let held = match reg(container).as_dict() {
                    Some(dict) => self[dict]
                        .as_record()
                        .and_then(|_| self[dict].get(reg(key))),
                    None => super::operators::get_index(self, reg(container), reg(key)),
                };
                held.into_iter().for_each(|value| site.note_loaded(value));
            }
            Op::Append { container, .. }
            | Op::Size { src: container, .. }
            | Op::Next {
                source: container, ..
            } => self.observe_container(site, reg(container)),
            Op::CountUp {
                dst: left,
                limit: right,
                ..
            } => self.observe_pair(op, site, reg(left), reg(right)),
            Op::Test { src: only, .. }
            | Op::JumpIfClass { src: only, .. }
            | Op::Unary { src: only, .. } => site.note_operand(0, reg(only)),
            Op::GetField { object, name, .. } | Op::SetField { object, name, .. } => {
                site.note_operand(0, reg(object));
                if self
                    .observe_field(site, reg(object), name)
                    .or_else(|| self.observe_key(site, reg(object), name))
                    .is_none()
                {
                    site.note_slow();
                }
            }
            Op::New { class, .. } => self.observe_class(site, reg(class)),
            Op::Call {
                callee,
                window,
                count,
                ..
            } => self.observe_call(site, reg(callee), &args(window, count)),
            Op::CallGlobal {
                global,
                window,
                count,
                ..
            } if let Some(callee) = self.global(global) => {
                self.observe_call(site, callee, &args(window, count))
            }
            Op::CallConstant {
                constant,
                window,
                count,
                ..
            } => {
                // SAFETY: linking put an immortal value there.
                #[allow(unsafe_code)]
                let callee = unsafe { Value::from_bits(constant.0) };
                self.observe_call(site, callee, &args(window, count.into()))
            }
            // This only says that it has run.
            Op::Concat { .. } => site.note_operand(0, Value::NIL),
            Op::Send {
                window,
                name,
                count,
                ..
            } => self.observe_send(site, name, &args(window, count)),
            _ if let Some((left, right)) = op.operands() => {
                self.observe_pair(op, site, reg(left), right.map_or(Value::int(0), &reg))
            }
            _ => {}
        }
    }

    fn observe_pair(&self, op: &Op, site: &Site, left: Value, right: Value) {
        site.note_operand(0, left);
        site.note_operand(1, right);
        let takes_floats = !matches!(
            op,
            Op::Binary { .. } | Op::Remainder { .. } | Op::RemainderInt { .. }
        );
        if takes_floats
            && left.as_float().or(right.as_float()).is_some()
            && self.agrees_with(Intrinsic::WholeFloats)
        {
            site.note_intrinsic(Some(Intrinsic::WholeFloats));
        }
    }

    fn agrees_with(&self, intrinsic: Intrinsic) -> bool {
        self.language.intrinsics().contains(&intrinsic)
    }

    fn observe_container(&self, site: &Site, container: Value) {
        site.note_operand(0, container);
        match container.as_dict() {
            Some(dict) => site.note_shape(Seen::of_dict(&self[dict])),
            None if container.as_readable_list().is_some() => {
                site.note_shape(Seen::List(container.layout_id()))
            }
            None => {}
        }
    }

    fn observe_field(&self, site: &Site, object: Value, name: Symbol) -> Option<()> {
        site.note_loaded(self.field(object, name)?);
        site.note_shape(Seen::Instance(object.as_instance()?.layout()));
        Some(())
    }

    fn observe_key(&self, site: &Site, object: Value, name: Symbol) -> Option<()> {
        let dict = &self[object
            .as_dict()
            .filter(|_| self.agrees_with(Intrinsic::KeysAreFields))?];
        site.note_loaded(
            dict.get(Immortal::name(name).get())
                .filter(|_| dict.is_plain())?,
        );
        site.note_shape(Seen::of_dict(dict));
        site.note_intrinsic(Some(Intrinsic::KeysAreFields));
        Some(())
    }

    pub(super) fn observe_slow_operator(
        &mut self,
        site: &Site,
        operator: Operator,
        operands: &[Value],
    ) {
        use Operator::*;
        // The other operators have their own use for the site, or have a tail.
        if matches!(
            operator,
            Add | Subtract | Multiply | Divide | Quotient | Remainder
        ) && operands[0].as_instance().is_some()
            && let Some(name) = self.language.operator_method(operator)
            && let Member::Method(method) = self.member(operands[0].class(), name)
            && method.as_closure().is_some()
        {
            site.overload.store(name.0, Ordering::Relaxed);
            site.targets.add(Target::of_callee(method).0);
        } else if let Some(intrinsic) = self.intrinsic_for(operator, operands) {
            site.note_intrinsic(Some(intrinsic));
        } else {
            site.note_slow();
        }
    }

    fn observe_class(&self, site: &Site, class: Value) {
        site.note_operand(0, class);
        match self.get::<Class>(class) {
            Some(class) => site.note_shape(Seen::of_class(class)),
            None => site.note_slow(),
        }
    }

    fn observe_call(&mut self, site: &Site, callee: Value, args: &[Value]) {
        site.note_operand(0, callee);
        let mut target = Target::of_callee(callee);
        if target == Target::OTHER
            && let member @ Member::Constructor(_) = self.member(callee.class(), Symbol::CALL)
        {
            self.observe_class(site, callee);
            target = Target::of_member(member);
        }
        site.targets.add(target.0);
        self.observe_native(site, callee, args);
    }

    fn observe_send(&mut self, site: &Site, name: Symbol, args: &[Value]) {
        let receiver = args[0];
        site.note_operand(0, receiver);
        let member = self.member(receiver.class(), name);
        site.targets.add(Target::of_member(member).0);
        match member {
            Member::Method(method) => self.observe_native(site, method, args),
            Member::Receiver => site.details.add(Target::of_callee(receiver).0),
            Member::Global(global) => site.details.add(
                self.global(global)
                    .map_or(Target::OTHER, Target::of_callee)
                    .0,
            ),
            Member::Reader(field) if self.observe_field(site, receiver, field).is_none() => {
                site.note_slow()
            }
            Member::Constructor(_) => self.observe_class(site, receiver),
            _ => {}
        }
    }

    fn observe_native(&self, site: &Site, callee: Value, args: &[Value]) {
        let Some(intrinsic) = callee.as_native().and_then(|native| native.intrinsic) else {
            return;
        };
        let covered = self.covers(intrinsic, args);
        site.note_intrinsic(covered.then_some(intrinsic));
        (1..=2)
            .zip(args)
            .for_each(|(index, &arg)| site.note_operand(index, arg));
        match (intrinsic, args) {
            (Intrinsic::Slice, &[_, from, to])
                if from.as_index().map(|at| at + 1) != to.as_index() =>
            {
                site.note_long_slice()
            }
            (Intrinsic::Resume, &[fiber, ..])
                if let Some(fiber) = fiber.cast::<Fiber>().filter(|_| covered) =>
            {
                site.details.add(fiber.type_word());
                site.note_shape(Seen::Fiber(self[fiber].stack.routine()));
                site.note_shape(Seen::Suspension(self[fiber].stack.pc.addr()));
            }
            _ => {}
        }
    }
}
