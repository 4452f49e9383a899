use shared_runtime::code::{At, ClassId, Expr, Label, Operator, Var};
use shared_runtime::source::Span;
use shared_runtime::symbol;

use super::scope::Kind;
use super::{Frame, Lowered, Lowerer, TRUTH};
use crate::library::{iteration, range};
use crate::syntax::tree::{self, ExprKind, For, Loop, Stmt};

impl<'s> Lowerer<'s> {
    /// A loop's body, and the label that its `break` aims at.
    fn turn(&mut self, body: &Stmt<'s>) -> Lowered<(Expr, Label)> {
        let (end, next) = (Label::fresh(), Label::fresh());
        let turn = self.within(
            Frame {
                turn: Some((end, next)),
                ..self.frame
            },
            |this| this.body(body),
        )?;
        Ok((At(body.span).block(next, turn), end))
    }

    pub(super) fn general_loop(&mut self, span: Span, looped: &Loop<'s>) -> Lowered {
        let at = At(span);
        self.scoped(span, |this, steps| {
            this.variables(&looped.variables, steps)?;
            let test = looped
                .test
                .as_ref()
                .map_or(Ok(at.bool(true)), |test| this.expr(test))?;
            let updates = this.exprs(&looped.updates)?;
            let (turn, end) = this.turn(&looped.body)?;
            steps.push(at.block(
                end,
                at.repeat(TRUTH, test, at.sequence([turn].into_iter().chain(updates))),
            ));
            Ok(())
        })
    }

    pub(super) fn do_while(&mut self, at: At, body: &Stmt<'s>, test: &tree::Expr<'s>) -> Lowered {
        let (turn, end) = self.turn(body)?;
        let check = at.branch(TRUTH, self.expr(test)?, at.nil(), at.leave(end, at.nil()));
        Ok(at.block(
            end,
            at.repeat(TRUTH, at.bool(true), at.sequence([turn, check])),
        ))
    }

    pub(super) fn for_loop(&mut self, span: Span, looped: &For<'s>) -> Lowered {
        let at = At(looped.iterable.span);
        self.scoped(span, |this, steps| {
            let source = match &looped.iterable.kind {
                ExprKind::Range(start, end) => Source::Range(this.expr(start)?, this.expr(end)?),
                _ => Source::Other(this.expr(&looped.iterable)?),
            };
            let key = looped
                .key
                .map(|key| this.scopes.add_local(key, Kind::Rebindable))
                .transpose()?;
            let value = this.scopes.add_local(looped.value, Kind::Variable)?;
            let (turn, end) = this.turn(&looped.body)?;
            let whole = match source {
                Source::Range(start, end) => count(at, start, end, key, value, turn),
                Source::Other(iterable) => walk(at, iterable, key, value, turn),
            };
            steps.push(at.block(end, whole));
            Ok(())
        })
    }
}

enum Source {
    Range(Expr, Expr),
    Other(Expr),
}

/// Loops over a range that is written in place, without making it.
fn count(at: At, start: Expr, end: Expr, key: Option<Var>, value: Var, turn: Expr) -> Expr {
    let [next, limit, length, step] = std::array::from_fn(|_| Var::fresh());
    let descends = at.operate(Operator::Less, [at.get(limit), at.get(next)]);
    let advance = at.set(
        next,
        at.operate(Operator::Add, [at.get(next), at.get(step)]),
    );
    let turn = at.sequence([at.sequence([at.bind(value, at.get(next)), turn]), advance]);
    let subtract = |from, taken| at.operate(Operator::Subtract, [at.get(from), at.get(taken)]);
    let whole = at.branch(
        TRUTH,
        descends.clone(),
        subtract(next, limit),
        subtract(limit, next),
    );
    let any = at.native(&range::DISTANCE, [at.get(next), at.get(limit)]);
    let if_whole =
        |bound, then| at.branch(TRUTH, at.is(at.get(bound), ClassId::INT), then, any.clone());
    at.sequence([
        at.bind(next, start),
        at.bind(limit, end),
        at.bind(length, if_whole(next, if_whole(limit, whole))),
        at.bind(step, at.branch(TRUTH, descends, at.int(-1), at.int(1))),
        at.count(
            key.unwrap_or_else(Var::fresh),
            at.int(0),
            at.get(length),
            turn,
        ),
    ])
}

/// Loops over a list directly, and over anything else through a cursor, which holds the current key.
fn walk(at: At, iterable: Expr, key: Option<Var>, value: Var, turn: Expr) -> Expr {
    let (source, index) = (Var::fresh(), Var::fresh());
    let for_lists =
        |var, list, other| at.branch(TRUTH, at.is(at.get(var), ClassId::LIST), list, other);
    let begin = at.with(iterable, |it| {
        for_lists(it, at.get(it), at.native(&iteration::CURSOR, [at.get(it)]))
    });
    let Some(key) = key else {
        return at.for_each(value, begin, turn);
    };
    let next_index = at.set(index, at.operate(Operator::Add, [at.get(index), at.int(1)]));
    let current = for_lists(source, next_index, at.field(at.get(source), symbol!("key")));
    let turn = at.sequence([at.bind(key, current), turn]);
    at.sequence([
        at.bind(source, begin),
        at.bind(index, at.int(-1)),
        at.for_each(value, at.get(source), turn),
    ])
}
