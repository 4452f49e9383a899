//! Records what an instruction is about to be given, for the compiler to speculate on.

use std::sync::atomic::Ordering;

use super::stack::HEADER;
use super::{Vm, operators};
use crate::code::{Op, Operator, Reg, Symbol};
use crate::heap::{Class, Layout, Member, Site, Target, Value};

fn address(layout: &'static Layout) -> u64 {
    std::ptr::from_ref(layout).expose_provenance() as u64
}

impl Vm {
    #[inline(never)]
    pub(super) fn observe(&mut self, op: &Op, site: &Site, reg: impl Fn(Reg) -> Value) {
        if let Op::GetIndex { container, .. }
        | Op::SetIndex { container, .. }
        | Op::Append { container, .. }
        | Op::Size { src: container, .. }
        | Op::Next { source: container, .. } = *op
            && reg(container).as_readable_list().is_some()
        {
            site.targets.add(u64::from(reg(container).layout_id()) + 1);
            if site.targets.has_several() {
                site.note_slow();
            }
        }
        let loaded = match *op {
            Op::GetField { object, name, .. } => self.field(reg(object), name),
            Op::GetIndex { container, key, .. } => reg(container)
                .as_readable_list()
                .and_then(|_| operators::get_index(self, reg(container), reg(key))),
            _ => None,
        };
        loaded.into_iter().for_each(|value| site.note_loaded(value));
        match *op {
            Op::Add { left, right, .. }
            | Op::Subtract { left, right, .. }
            | Op::Multiply { left, right, .. }
            | Op::Divide { left, right, .. }
            | Op::Quotient { left, right, .. }
            | Op::Remainder { left, right, .. }
            | Op::Binary { left, right, .. }
            | Op::JumpLess { left, right, .. }
            | Op::JumpLessEqual { left, right, .. }
            | Op::JumpGreater { left, right, .. }
            | Op::JumpGreaterEqual { left, right, .. }
            | Op::JumpEqual { left, right, .. }
            | Op::JumpNotEqual { left, right, .. }
            | Op::LoopLess { left, right, .. }
            | Op::GetIndex { container: left, key: right, .. }
            | Op::SetIndex { container: left, key: right, .. } => {
                site.note_operand(0, reg(left));
                site.note_operand(1, reg(right));
            }
            Op::CountUp { dst, limit, .. } => {
                site.note_operand(0, reg(dst));
                site.note_operand(1, reg(limit));
            }
            Op::AddInt { left: only, .. }
            | Op::SubtractInt { left: only, .. }
            | Op::MultiplyInt { left: only, .. }
            | Op::RemainderInt { left: only, .. }
            | Op::JumpLessInt { left: only, .. }
            | Op::JumpLessEqualInt { left: only, .. }
            | Op::JumpGreaterInt { left: only, .. }
            | Op::JumpGreaterEqualInt { left: only, .. }
            | Op::JumpEqualInt { left: only, .. }
            | Op::JumpNotEqualInt { left: only, .. }
            | Op::Unary { src: only, .. }
            | Op::Size { src: only, .. }
            | Op::Test { src: only, .. }
            | Op::JumpIfClass { src: only, .. }
            | Op::Append { container: only, .. }
            | Op::Next { source: only, .. } => site.note_operand(0, reg(only)),
            Op::GetField { object, name, .. } | Op::SetField { object, name, .. } => {
                site.note_operand(0, reg(object));
                match reg(object).as_instance().map(|instance| instance.layout()) {
                    Some(layout) if layout.slot(name).is_some() => site.targets.add(address(layout)),
                    _ => site.note_slow(),
                }
            }
            Op::New { class, .. } => self.observe_class(site, reg(class)),
            Op::Call { callee, .. } => self.observe_call(site, reg(callee)),
            Op::CallGlobal { global, .. } => {
                self.global(global).into_iter().for_each(|callee| self.observe_call(site, callee))
            }
            // The callee is known, so this only says that the call is made.
            Op::CallConstant { .. } | Op::Concat { .. } => site.note_operand(0, Value::NIL),
            Op::Send { window, name, .. } => self.observe_send(site, reg(window + HEADER as Reg), name),
            _ => {}
        }
    }

    pub(super) fn observe_slow_operator(&mut self, site: &Site, operator: Operator, left: Value) {
        // The other operators have their own use for the site's targets, or have a tail.
        if matches!(
            operator,
            Operator::Add
                | Operator::Subtract
                | Operator::Multiply
                | Operator::Divide
                | Operator::Quotient
                | Operator::Remainder
        ) && left.as_instance().is_some()
            && let Some(name) = self.language.operator_method(operator)
            && let Member::Method(method) = self.member(left.class(), name)
            && method.as_closure().is_some()
        {
            site.overload.store(name.0, Ordering::Relaxed);
            site.targets.add(Target::of_callee(method).0);
        } else {
            site.note_slow();
        }
    }

    fn observe_class(&self, site: &Site, class: Value) {
        site.note_operand(0, class);
        match self.get::<Class>(class) {
            Some(class) => site.instantiated.add(address(class.layout())),
            None => site.note_slow(),
        }
    }

    fn observe_call(&mut self, site: &Site, callee: Value) {
        site.note_operand(0, callee);
        let mut target = Target::of_callee(callee);
        if target == Target::OTHER
            && let member @ Member::Constructor(_) = self.member(callee.class(), Symbol::CALL)
        {
            self.observe_class(site, callee);
            target = Target::of_member(member);
        }
        site.targets.add(target.0);
    }

    fn observe_send(&mut self, site: &Site, receiver: Value, name: Symbol) {
        site.note_operand(0, receiver);
        let member = self.member(receiver.class(), name);
        site.targets.add(Target::of_member(member).0);
        match member {
            Member::Receiver => site.details.add(Target::of_callee(receiver).0),
            Member::Global(global) => {
                site.details.add(self.global(global).map_or(Target::OTHER, Target::of_callee).0)
            }
            Member::Reader(field) => site.note_loaded(self.field(receiver, field).unwrap_or_default()),
            Member::Constructor(_) => self.observe_class(site, receiver),
            _ => {}
        }
    }
}
