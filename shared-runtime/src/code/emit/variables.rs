//! Locals, captures, globals and closures.

use super::{Dest, Emit, Emitter, append, malformed, surely_none};
use crate::code::{CaptureFrom, Captured, Constant, Expr, Global, Lambda, Node, Op, Reg, Var};
use crate::source::Diagnostic;

impl Emitter<'_> {
    pub(super) fn declare(&mut self, var: Var, register: Reg) {
        self.locals.insert(var, register);
        self.scope.push(var);
    }

    /// Declares a variable whose value is already in `register`.
    pub(super) fn adopt(&mut self, var: Var, register: Reg) {
        if self.usages.in_cell(var) {
            self.push(Op::NewCell {
                dst: register,
                src: register,
            });
        }
        self.declare(var, register);
    }

    /// The register that holds this expression's value already, if it is a plain local.
    pub(super) fn resident(&self, expr: &Expr) -> Option<(Var, Reg)> {
        match expr.node {
            Node::Get(var) if !self.usages.in_cell(var) => Some((var, *self.locals.get(&var)?)),
            _ => None,
        }
    }

    /// Like `resident`, but only if it will still hold that value after `later` has run.
    pub(super) fn stable<'e>(
        &self,
        expr: &Expr,
        later: impl IntoIterator<Item = &'e Expr>,
    ) -> Option<Reg> {
        let (var, register) = self.resident(expr)?;
        // Another variable may be an alias of the register, but aliases are never assigned.
        let assigns = |node: &Node| matches!(node, Node::Set(set, _) if *set == var);
        (!self.usages.is_assigned(var) || surely_none(later, assigns)).then_some(register)
    }

    /// Binds a variable for the rest of a sequence. A constant copy of a stable local takes no register.
    pub(super) fn bind_before(
        &mut self,
        var: Var,
        value: &Expr,
        later: &[Expr],
        last: &Expr,
    ) -> Emit {
        match self.stable(value, later.iter().chain([last])) {
            Some(register) if !self.usages.is_assigned(var) => {
                self.declare(var, register);
                Ok(())
            }
            _ => self.bind(var, value, Dest::Discard),
        }
    }

    pub(super) fn bind(&mut self, var: Var, value: &Expr, dest: Dest) -> Emit {
        let register = self.temporary()?;
        if self.usages.in_cell(var) {
            self.load(Constant::Nil, Dest::Into(register))?;
            self.adopt(var, register);
            return self.scoped(value.span, |this| this.set(var, value, dest));
        }
        self.expr(value, Dest::Into(register))?;
        self.declare(var, register);
        self.deliver(register, dest);
        Ok(())
    }

    pub(super) fn get(&mut self, var: Var, dest: Dest) -> Emit {
        match (self.locate(var)?, self.usages.in_cell(var)) {
            (CaptureFrom::Register(register), false) => {
                self.deliver(register, dest);
                Ok(())
            }
            (CaptureFrom::Register(cell), true) => {
                self.produce(dest, |dst| Op::GetCell { dst, cell })
            }
            (CaptureFrom::Capture(index), false) => {
                self.produce(dest, |dst| Op::GetCapture { dst, index })
            }
            (CaptureFrom::Capture(index), true) => {
                self.produce(dest, |dst| Op::GetCaptureCell { dst, index })
            }
        }
    }

    pub(super) fn set(&mut self, var: Var, value: &Expr, dest: Dest) -> Emit {
        let place = self.locate(var)?;
        if let (CaptureFrom::Register(register), false, true) =
            (place, self.usages.in_cell(var), writes_last(value))
        {
            self.expr(value, Dest::Into(register))?;
            self.deliver(register, dest);
            return Ok(());
        }
        let src = self.operand(value)?;
        match (place, self.usages.in_cell(var)) {
            (CaptureFrom::Register(register), false) => self.deliver(src, Dest::Into(register)),
            (CaptureFrom::Register(cell), true) => self.push(Op::SetCell { src, cell }),
            (CaptureFrom::Capture(index), true) => self.push(Op::SetCaptureCell { src, index }),
            (CaptureFrom::Capture(_), false) => {
                return Err(malformed(self.span, "a copied variable is assigned"));
            }
        }
        self.deliver(src, dest);
        Ok(())
    }

    pub(super) fn get_global(&mut self, global: Global, dest: Dest) -> Emit {
        self.out.globals.push(global);
        self.produce(dest, |dst| Op::GetGlobal { dst, global })
    }

    pub(super) fn set_global(&mut self, global: Global, value: &Expr, dest: Dest) -> Emit {
        self.out.globals.push(global);
        let src = self.operand(value)?;
        self.push(Op::SetGlobal { src, global });
        self.deliver(src, dest);
        Ok(())
    }

    pub(super) fn closure(&mut self, lambda: &Lambda, dest: Dest) -> Emit {
        let mut child = Emitter::function(lambda, &self.out.source, self.usages, &[])?;
        child.captures_from = child
            .captured
            .iter()
            .map(|captured| self.locate(captured.var))
            .collect::<Emit<_>>()?;
        self.out.globals.extend(&child.globals);
        let function = append(&mut self.out.children, child);
        self.produce(dest, |dst| Op::Closure { dst, function })
    }

    /// What is not a local is captured. If nothing encloses it either, `compile` says so at the end.
    pub(super) fn locate(&mut self, var: Var) -> Emit<CaptureFrom> {
        match self.locals.get(&var) {
            Some(&register) => Ok(CaptureFrom::Register(register)),
            None => self.capture(var).map(CaptureFrom::Capture),
        }
    }

    pub(super) fn capture(&mut self, var: Var) -> Emit<u16> {
        if let Some(&index) = self.capture_indexes.get(&var) {
            return Ok(index);
        }
        let index = u16::try_from(self.out.captured.len()).map_err(|_| {
            Diagnostic::error(
                self.span,
                "this function captures more than 65536 variables",
            )
        })?;
        self.out.captured.push(Captured {
            var,
            in_cell: self.usages.in_cell(var),
        });
        self.capture_indexes.insert(var, index);
        Ok(index)
    }
}

/// Whether the expression writes its destination only as its very last act, so that the destination may
/// be a variable that it reads, or that a handler reads if it fails.
fn writes_last(expr: &Expr) -> bool {
    match &expr.node {
        Node::Constant(_)
        | Node::Get(_)
        | Node::GetGlobal(_)
        | Node::GetField(..)
        | Node::Operate(..)
        | Node::Record(_)
        | Node::Call(..)
        | Node::Send(..) => true,
        Node::Sequence(steps) => steps.last().is_none_or(writes_last),
        Node::If {
            then, otherwise, ..
        } => writes_last(then) && writes_last(otherwise),
        _ => false,
    }
}
