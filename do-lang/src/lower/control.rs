//! Functions, branches, loops, errors and early exits.

use shared_runtime::code::{
    At, ClassId, Constant, Expr, Label, Lambda, Node, Operator, Symbol, Truth, Var,
};
use shared_runtime::source::Diagnostic;
use shared_runtime::symbol;

use super::{Frame, FrameKind, Lowered, Lowerer, ReturnsReceiver, TRUTH, is_same};
use crate::library::{self, Builtin, primitives};
use crate::syntax::tree::{
    self, Access, BinaryOp, Branch, Def, ExprKind, For, Function, If, Item, Stmt, Try,
};

/// Lowers a body of statements, or of items.
pub type Body<'f, 's, T> = dyn FnMut(&mut Lowerer<'s>, &'s [T]) -> Lowered + 'f;

/// One arm of a conditional: it runs `setup`, and then `body` if `test` is true.
struct Arm {
    setup: Vec<Expr>,
    test: Expr,
    body: Expr,
}

impl Arm {
    fn or(self, at: At, otherwise: Expr) -> Expr {
        let choice = At(self.test.span).branch(TRUTH, self.test, self.body, otherwise);
        if self.setup.is_empty() {
            choice
        } else {
            at.sequence(self.setup.into_iter().chain([choice]))
        }
    }
}

/// Several arms stand side by side rather than nested, so that any number can be compiled.
fn first_of(at: At, mut arms: Vec<Arm>, otherwise: Expr) -> Expr {
    let Some(last) = arms.pop() else {
        return otherwise;
    };
    if arms.is_empty() {
        return last.or(at, otherwise);
    }
    let done = Label::fresh();
    let earlier = arms.into_iter().map(|arm| {
        Arm {
            body: at.leave(done, arm.body),
            ..arm
        }
        .or(at, at.nil())
    });
    at.block(done, at.sequence(earlier.chain([last.or(at, otherwise)])))
}

impl<'s> Lowerer<'s> {
    pub(super) fn qualified(&mut self, name: &str) -> String {
        match self.frame().name.as_str() {
            "" => name.to_owned(),
            outer => format!("{outer}.{name}"),
        }
    }

    pub(super) fn def(
        &mut self,
        name: String,
        def: &'s Def<'s>,
        is_method: bool,
    ) -> Lowered<Lambda> {
        let (at, exit) = (At(def.name.name.span), Label::fresh());
        let mut lambda = self.function(
            Frame::new(name, FrameKind::Def(exit)),
            &def.function,
            is_method,
            at,
        )?;
        lambda.body = at.block(exit, lambda.body);
        if let (Access::Special, "init", Some(first)) =
            (def.name.access, def.name.name.text, lambda.params.first())
            && first.key.is_none()
        {
            let body = lambda.body;
            lambda.body = at.with(at.get(first.var), |receiver| {
                at.sequence([body, at.get(receiver)])
            });
            lambda.extra = Some(&ReturnsReceiver);
        }
        Ok(lambda)
    }

    pub(super) fn lambda(&mut self, function: &'s Function<'s>, at: At) -> Lowered {
        let kind = FrameKind::Block {
            is_argument: self.in_argument,
        };
        let number = self.functions + 1;
        let def = self
            .frames
            .iter()
            .rfind(|frame| matches!(frame.kind, FrameKind::Def(_)));
        let name = match def.map_or("", |def| &def.name) {
            "" => format!("<block {number}>"),
            def => format!("{def}.<block {number}>"),
        };
        Ok(at.function(self.function(Frame::new(name, kind), function, false, at)?))
    }

    /// A function of no parameters that evaluates an expression.
    pub(super) fn thunk(&mut self, name: String, value: &'s tree::Expr<'s>) -> Lowered {
        let (at, exit) = (At(value.span), Label::fresh());
        let lambda = self.within(Frame::new(name, FrameKind::Def(exit)), |this| {
            Ok(Lambda::new(
                Symbol::CALL,
                [],
                at.block(exit, this.expression(value)?),
            ))
        });
        Ok(at.function(lambda?))
    }

    fn function(
        &mut self,
        frame: Frame,
        function: &'s Function<'s>,
        is_method: bool,
        at: At,
    ) -> Lowered<Lambda> {
        self.functions += 1;
        self.within(frame, |this| {
            let mut steps = Vec::new();
            let (params, rest) = this.parameters(&function.params, is_method, &mut steps)?;
            steps.push(this.block(&function.body, at)?);
            Ok(Lambda {
                params,
                rest,
                ..Lambda::new(Symbol::CALL, [], at.sequence(steps))
            })
        })
    }

    fn within(
        &mut self,
        frame: Frame,
        lower: impl FnOnce(&mut Self) -> Lowered<Lambda>,
    ) -> Lowered<Lambda> {
        let (name, in_argument) = (
            Symbol::new(&frame.name),
            std::mem::replace(&mut self.in_argument, false),
        );
        self.frames.push(frame);
        let lambda = self.scoped(lower)?;
        let exits = self
            .frames
            .pop()
            .and_then(|mut frame| frame.statements.pop())
            .unwrap_or_default();
        self.in_argument = in_argument;
        let body = catch_exits(At(lambda.body.span), exits, lambda.body);
        Ok(Lambda {
            name,
            strict: true,
            library: self.is_library(),
            body,
            ..lambda
        })
    }

    /// Lowers a statement. An exit from a block inside it works only until the statement ends.
    pub(super) fn guarded(&mut self, at: At, lower: impl FnOnce(&mut Self) -> Lowered) -> Lowered {
        self.frame().statements.push(Vec::new());
        let body = lower(self)?;
        Ok(catch_exits(
            at,
            self.frame().statements.pop().unwrap_or_default(),
            body,
        ))
    }

    /// The label for `keyword` to aim at. `target` finds it in the function that owns it.
    fn exit(
        &mut self,
        keyword: &str,
        at: At,
        target: impl Fn(&Frame) -> Option<Label>,
    ) -> Lowered<Label> {
        let mut escapes = false;
        for (crossed, frame) in self.frames.iter_mut().rev().enumerate() {
            match (target(frame), frame.kind, frame.statements.last_mut()) {
                (Some(_), ..) if escapes => {
                    let message = format!(
                        "`{keyword}` can leave a `do` block only if that is an argument of a call"
                    );
                    return Err(Diagnostic::error(at.0, message));
                }
                (Some(label), _, Some(exits)) if crossed > 0 => {
                    if !exits.iter().any(|&(_, target)| target == label) {
                        exits.push((Label::fresh(), label));
                    }
                    return Ok(exits
                        .iter()
                        .find(|(_, target)| *target == label)
                        .map_or(label, |exit| exit.0));
                }
                (Some(label), ..) => return Ok(label),
                (None, FrameKind::Block { is_argument }, _) => escapes |= !is_argument,
                (None, FrameKind::Def(_), _) => break,
            }
        }
        Err(Diagnostic::error(
            at.0,
            format!("`{keyword}` is outside any loop"),
        ))
    }

    pub(super) fn leave_loop(&mut self, is_break: bool, at: At) -> Lowered {
        let keyword = if is_break { "break" } else { "continue" };
        let target = |frame: &Frame| {
            frame
                .loops
                .last()
                .map(|&(end, next)| if is_break { end } else { next })
        };
        Ok(at.leave(self.exit(keyword, at, target)?, at.nil()))
    }

    pub(super) fn return_from_def(&mut self, value: Option<&'s tree::Expr<'s>>, at: At) -> Lowered {
        let label = self.exit("return", at, |frame| match frame.kind {
            FrameKind::Def(label) => Some(label),
            FrameKind::Block { .. } => None,
        })?;
        Ok(at.leave(
            label,
            value.map_or(Ok(at.nil()), |value| self.expression(value))?,
        ))
    }

    /// Throwing the error that is being handled keeps its trace.
    pub(super) fn throw(&mut self, value: &'s tree::Expr<'s>, at: At) -> Lowered {
        let value = self.expression(value)?;
        let Some(&(error, record)) = self.frame().handling.last() else {
            return Ok(at.throw(value));
        };
        Ok(at.with(value, |thrown| {
            let same = at.operate(Operator::Identical, [at.get(thrown), at.get(error)]);
            at.branch(
                Truth::Strict,
                same,
                at.rethrow(at.get(record)),
                at.throw(at.get(thrown)),
            )
        }))
    }

    pub(super) fn attempt(&mut self, attempt: &'s Try<'s>, at: At) -> Lowered {
        let mut whole = self.block(&attempt.body, at)?;
        if !attempt.handlers.is_empty() {
            let (error, record) = (Var::fresh(), Var::fresh());
            self.frame().handling.push((error, record));
            let mut arms = Vec::new();
            for handler in &attempt.handlers {
                let test = match &handler.class {
                    Some(class) => At(class.span)
                        .native(&primitives::IS_A, [at.get(error), self.expression(class)?]),
                    None => at.bool(true),
                };
                let body = self.scoped(|this| {
                    Ok(at.sequence([
                        this.bind(handler.name, false, at.get(error))?,
                        this.block(&handler.body, at)?,
                    ]))
                })?;
                arms.push(Arm {
                    setup: Vec::new(),
                    test,
                    body,
                });
            }
            self.frame().handling.pop();
            whole = at.catch(
                whole,
                error,
                record,
                first_of(at, arms, at.rethrow(at.get(record))),
            );
        }
        match &attempt.finally {
            Some(cleanup) => Ok(at.finally(whole, self.block(cleanup, at)?)),
            None => Ok(whole),
        }
    }

    pub(super) fn conditional<T>(
        &mut self,
        choice: &'s If<'s, T>,
        at: At,
        body: &mut Body<'_, 's, T>,
    ) -> Lowered {
        let mut arms = Vec::new();
        for branch in &choice.branches {
            let value = self.outside_arguments(&branch.value)?;
            arms.push(self.arm(branch, value, body)?);
        }
        match &choice.otherwise {
            Some(last) => Ok(first_of(at, arms, body(self, last)?)),
            None => Ok(at.sequence([first_of(at, arms, at.nil()), at.nil()])),
        }
    }

    fn outside_arguments(&mut self, value: &'s tree::Expr<'s>) -> Lowered {
        let outer = std::mem::replace(&mut self.in_argument, false);
        let value = self.expression(value);
        self.in_argument = outer;
        value
    }

    fn arm<T>(
        &mut self,
        branch: &'s Branch<'s, T>,
        value: Expr,
        body: &mut Body<'_, 's, T>,
    ) -> Lowered<Arm> {
        let at = At(value.span);
        let Some(pattern) = &branch.pattern else {
            return Ok(Arm {
                setup: Vec::new(),
                test: value,
                body: body(self, &branch.body)?,
            });
        };
        self.scoped(|this| {
            let (tested, mut steps) = (Var::fresh(), Vec::new());
            let (value, test) = if let Some(name) = pattern.lone_name() {
                steps.push(this.bind(name, false, at.get(tested))?);
                (value, at.get(tested))
            } else {
                let parts = this.unpack(pattern, value, true)?;
                this.bind_parts(pattern, false, tested, &mut steps)?;
                (
                    parts,
                    at.negate(Truth::Strict, is_same(at, at.get(tested), Constant::Nil)),
                )
            };
            steps.push(body(this, &branch.body)?);
            Ok(Arm {
                setup: vec![at.bind(tested, value)],
                test,
                body: at.sequence(steps),
            })
        })
    }

    pub(super) fn while_loop(&mut self, branch: &'s Branch<'s, Stmt<'s>>, at: At) -> Lowered {
        let (value, end, next) = (
            self.expression(&branch.value)?,
            Label::fresh(),
            Label::fresh(),
        );
        self.frame().loops.push((end, next));
        let arm = self.arm(branch, value, &mut |this, body| {
            Ok(at.block(next, this.block(body, at)?))
        })?;
        self.frame().loops.pop();
        let whole = match branch.pattern {
            None => at.repeat(TRUTH, arm.test, arm.body),
            Some(_) => at.repeat(TRUTH, at.bool(true), arm.or(at, at.leave(end, at.nil()))),
        };
        Ok(at.block(end, whole))
    }

    pub(super) fn for_loop<T>(
        &mut self,
        each: &'s For<'s, T>,
        body: &mut Body<'_, 's, T>,
    ) -> Lowered {
        let at = At(each
            .source
            .as_ref()
            .map_or(each.pattern.span, |source| source.span));
        let bounds = each
            .source
            .as_ref()
            .map(|source| self.counted_bounds(source))
            .transpose()?
            .flatten();
        let source = match &each.source {
            _ if bounds.is_some() => at.nil(),
            Some(source) => self.outside_arguments(source)?,
            None => at.native(&primitives::INPUT, []),
        };
        let (item, end, next) = (Var::fresh(), Label::fresh(), Label::fresh());
        self.frame().loops.push((end, next));
        let turn = self.scoped(|this| {
            let mut steps = Vec::new();
            this.destructure(&each.pattern, false, at.get(item), &mut steps)?;
            steps.push(body(this, &each.body)?);
            Ok(at.block(next, at.sequence(steps)))
        })?;
        self.frame().loops.pop();
        let whole = match bounds {
            Some([start, limit]) => at.count(item, start, limit, turn),
            // A call most often gives an iterator, whose method compiled code can then inline.
            None if matches!(
                each.source,
                Some(tree::Expr {
                    kind: ExprKind::Call { .. },
                    ..
                })
            ) =>
            {
                at.with(at.native(&primitives::ITER, [source]), |iterator| {
                    let take = at.bind(item, at.send(at.get(iterator), symbol!("<next>"), []));
                    let ended = is_same(at, at.get(item), Constant::Absent);
                    let step = at.branch(Truth::Strict, ended, at.leave(end, at.nil()), turn);
                    at.repeat(Truth::Strict, at.bool(true), at.sequence([take, step]))
                })
            }
            None => at.for_each(item, at.native(&primitives::LOOP_SOURCE, [source]), turn),
        };
        Ok(at.block(end, whole))
    }

    /// The bounds of `a..b`, `Range b` or `Range a b`, which need no iterator.
    fn counted_bounds(&mut self, source: &'s tree::Expr<'s>) -> Lowered<Option<[Expr; 2]>> {
        let at = At(source.span);
        let range = library::STD.public("Range").and_then(Builtin::global);
        let (start, end) = match &source.kind {
            ExprKind::Binary(BinaryOp::Range, start, end) => (Some(&**start), &**end),
            ExprKind::Call { callee, args, .. }
                if self.builtin(callee)?.and_then(Builtin::global) == range =>
            {
                match args.as_slice() {
                    [Item::Positional(end)] => (None, end),
                    [Item::Positional(start), Item::Positional(end)] => (Some(start), end),
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        let start = start.map_or(Ok(at.int(0)), |start| self.expression(start))?;
        let bounds = [
            (start, &primitives::LOOP_START),
            (self.expression(end)?, &primitives::LOOP_END),
        ];
        Ok(Some(bounds.map(|(bound, check)| match bound.node {
            Node::Constant(Constant::Int(_)) => bound,
            _ => at.with(bound, |bound| {
                let is_int = at.is(at.get(bound), ClassId::INT);
                at.branch(
                    Truth::Strict,
                    is_int,
                    at.get(bound),
                    at.native(check, [at.get(bound)]),
                )
            }),
        })))
    }
}

/// Lands each exit at the end of `body`, and sends it on from there.
fn catch_exits(at: At, exits: Vec<(Label, Label)>, body: Expr) -> Expr {
    exits.into_iter().fold(body, |body, (landing, target)| {
        let done = Label::fresh();
        at.block(
            done,
            at.leave(target, at.block(landing, at.leave(done, body))),
        )
    })
}
