//! Leaving early: breaks, non-local exits, errors and cleanups.

use super::{Dest, Emit, Emitter, Mark};
use crate::code::{Cleanup, Constant, Expr, Handler, HandlerKind, Label, Node, Op, Reg, Var};

/// A construct that a `Break` aims at, or must attend to on its way out.
pub(super) enum Enclosure {
    Block {
        label: Label,
        dest: Dest,
        end: Mark,
        token: Option<Reg>,
    },
    Finally(Detour),
}

/// A cleanup is emitted once, and every way out of its body goes through it. `reason` tells it how to go on: nil for
/// the ordinary way, an `Unwind`, or an index into `breaks`.
pub(super) struct Detour {
    start: Mark,
    reason: Reg,
    value: Reg,
    breaks: Vec<Label>,
}

impl Emitter<'_> {
    pub(super) fn block(&mut self, label: Label, body: &Expr, dest: Dest) -> Emit {
        let end = self.mark();
        if !self.usages.needs_token(label) {
            self.enclosed(
                Enclosure::Block {
                    label,
                    dest,
                    end,
                    token: None,
                },
                body,
                dest,
            )?;
            self.place(end);
            return Ok(());
        }
        // A token is a cell that holds true until the block ends.
        let (value, token) = (self.register_for(dest)?, self.temporary()?);
        self.load(Constant::Bool(true), Dest::Into(token))?;
        self.push(Op::NewCell {
            dst: token,
            src: token,
        });
        self.declare(label.0, token);
        let (start, inner) = (self.here(), Dest::Into(value));
        self.enclosed(
            Enclosure::Block {
                label,
                dest: inner,
                end,
                token: Some(token),
            },
            body,
            inner,
        )?;
        self.handle_here(start..self.here(), HandlerKind::Exit(token), value);
        self.place(end);
        self.expire(token)?;
        self.deliver(value, dest);
        Ok(())
    }

    fn expire(&mut self, token: Reg) -> Emit {
        let src = self.temporary()?;
        self.load(Constant::Nil, Dest::Into(src))?;
        self.push(Op::SetCell { src, cell: token });
        Ok(())
    }

    fn enclosed(
        &mut self,
        enclosure: Enclosure,
        body: &Expr,
        dest: Dest,
    ) -> Emit<Option<Enclosure>> {
        self.enclosures.push(enclosure);
        self.expr(body, dest)?;
        Ok(self.enclosures.pop())
    }

    fn handle_here(&mut self, covers: std::ops::Range<u32>, kind: HandlerKind, register: Reg) {
        self.out.handlers.push(Handler {
            covers,
            kind,
            target: self.here(),
            register,
        });
    }

    pub(super) fn leave(&mut self, label: Label, value: &Expr) -> Emit {
        let Some((depth, dest, end)) = self.target(label) else {
            let src = self.operand(value)?;
            let token = self.operand(&Expr {
                node: Node::Get(label.0),
                span: self.span,
            })?;
            return self.produce(Dest::Discard, |dst| Op::Exit { dst, token, src });
        };
        if self.enclosures[depth + 1..]
            .iter()
            .all(|inner| matches!(inner, Enclosure::Block { token: None, .. }))
        {
            self.expr(value, dest)?;
            if dest != Dest::Return {
                self.jump(end);
            }
            return Ok(());
        }
        let src = self.operand(value)?;
        self.carry_out(label, src)
    }

    /// The block of this label, if it is in this function.
    fn target(&self, wanted: Label) -> Option<(usize, Dest, Mark)> {
        self.enclosures
            .iter()
            .enumerate()
            .rev()
            .find_map(|(depth, enclosure)| match *enclosure {
                Enclosure::Block {
                    label, dest, end, ..
                } if label == wanted => Some((depth, dest, end)),
                _ => None,
            })
    }

    /// Takes a value to its block, or to the first cleanup on the way, which will take it further.
    fn carry_out(&mut self, wanted: Label, src: Reg) -> Emit {
        for depth in (0..self.enclosures.len()).rev() {
            match &mut self.enclosures[depth] {
                &mut Enclosure::Block {
                    label, dest, end, ..
                } if label == wanted => {
                    self.deliver(src, dest);
                    if dest != Dest::Return {
                        self.jump(end);
                    }
                    break;
                }
                &mut Enclosure::Block { token, .. } => {
                    token.map_or(Ok(()), |token| self.expire(token))?
                }
                Enclosure::Finally(cleanup) => {
                    let index = cleanup
                        .breaks
                        .iter()
                        .position(|&label| label == wanted)
                        .unwrap_or_else(|| {
                            cleanup.breaks.push(wanted);
                            cleanup.breaks.len() - 1
                        });
                    let Detour {
                        start,
                        reason,
                        value,
                        ..
                    } = *cleanup;
                    self.deliver(src, Dest::Into(value));
                    self.load(Constant::Int(index as i128), Dest::Into(reason))?;
                    self.jump(start);
                    break;
                }
            }
        }
        Ok(())
    }

    pub(super) fn raise(
        &mut self,
        value: &Expr,
        op: impl FnOnce(Reg, Reg) -> Op,
        dest: Dest,
    ) -> Emit {
        let src = self.operand(value)?;
        self.produce(Dest::Discard, |dst| op(dst, src))?;
        // A `Rethrow` of anything but a record falls through.
        self.load(Constant::Nil, dest)
    }

    pub(super) fn catch(
        &mut self,
        body: &Expr,
        error: Var,
        record: Var,
        handler: &Expr,
        dest: Dest,
    ) -> Emit {
        let (start, end) = (self.here(), self.mark());
        self.expr(body, dest)?;
        let covers = start..self.here();
        if dest != Dest::Return {
            self.jump(end);
        }
        let register = self.reserve(2)?;
        self.handle_here(covers, HandlerKind::Catch, register);
        self.push(Op::Caught {
            dst: register + 1,
            record: register,
        });
        self.adopt(record, register);
        self.adopt(error, register + 1);
        let first = self.here();
        self.expr(handler, dest)?;
        self.out.in_hand.push((first..self.here(), register));
        self.place(end);
        Ok(())
    }

    pub(super) fn finally(&mut self, body: &Expr, cleanup: &Expr, dest: Dest) -> Emit {
        let reason = self.temporary()?;
        let value = self.temporary()?;
        let cleanup_start = self.mark();
        let cleanup_end = self.mark();

        let first = self.here();
        let detour = Detour {
            start: cleanup_start,
            reason,
            value,
            breaks: Vec::new(),
        };
        let mut detour = self.with_detour(detour, body, Dest::Into(value))?;
        let covers = first..self.here();
        self.load(Constant::Nil, Dest::Into(reason))?;

        self.place(cleanup_start);
        self.handle_here(covers, HandlerKind::Finally, reason);
        let first = self.here();
        // A break out of the cleanup itself goes by way of its end too, where a cancellation is looked at.
        detour.start = cleanup_end;
        let detour = self.with_detour(detour, cleanup, Dest::Discard)?;
        let code = first..self.here();
        self.out.in_hand.push((code.clone(), reason));
        self.out.cleanups.push(Cleanup { code, reason });

        self.place(cleanup_end);
        self.produce(Dest::Discard, |dst| Op::Rethrow {
            dst,
            record: reason,
        })?;
        for (index, label) in detour.breaks.into_iter().enumerate() {
            let other = self.mark();
            self.jump_on_constant(reason, Constant::Int(index as i128), false, other);
            self.carry_out(label, value)?;
            self.place(other);
        }
        self.deliver(value, dest);
        Ok(())
    }

    /// Emits an expression whose breaks take the detour. Gives the detour back, with those breaks added.
    fn with_detour(&mut self, detour: Detour, expr: &Expr, dest: Dest) -> Emit<Detour> {
        match self.enclosed(Enclosure::Finally(detour), expr, dest)? {
            Some(Enclosure::Finally(detour)) => Ok(detour),
            _ => unreachable!("enclosures are popped in the order they were pushed"),
        }
    }
}
