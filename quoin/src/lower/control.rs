//! The control flow that Quoin spells as sends with literal blocks, lowered to jumps.

use shared_runtime::code::{At, ClassId, Expr, Label, Operator, Truth, Var};
use shared_runtime::symbol;

use super::{Lowered, Lowerer, Specialised, Use};
use crate::library::{blocks, errors, numbers};
use crate::syntax::tree::{self, Block, Kind, Send};

const LOOP: &str = "whileDo: (a loop condition must be a Boolean)";

/// Whether every operand of some `&&` and `||` is a comparison, so that no strictness is lost by
/// branching on each in turn. It looks only `depth` levels down.
fn only_compares(expr: &tree::Expr, depth: u8) -> bool {
    match &expr.kind {
        Kind::And(left, right) | Kind::Or(left, right) => {
            depth > 0 && only_compares(left, depth - 1) && only_compares(right, depth - 1)
        }
        Kind::Send(send) => {
            matches!(
                &*send.selector,
                "<:" | "<=:" | ">:" | ">=:" | "==:" | "!=:" | "defined?" | "!"
            )
        }
        _ => false,
    }
}

/// Whether one of these handlers might accept a String, and so a `^^`. See `library::returning`.
fn may_see_return(handlers: &tree::Expr) -> bool {
    match &handlers.kind {
        Kind::List(each) => each.iter().any(may_see_return),
        Kind::Block(block) => {
            let annotation = block
                .parameters
                .first()
                .and_then(|first| first.annotation.as_ref());
            annotation.is_none_or(|annotation| matches!(&*annotation.name, "Object" | "String"))
        }
        _ => true,
    }
}

fn truth_for(test: &tree::Expr) -> Truth {
    let fused = matches!(test.kind, Kind::And(..) | Kind::Or(..)) && only_compares(test, 8);
    if fused { Truth::Lenient } else { Truth::Strict }
}

fn require_boolean(test: Expr, selector: &str, at: At) -> Expr {
    at.with(test, |test| {
        let refusal = at.native(&errors::NOT_UNDERSTOOD, [at.get(test), at.text(selector)]);
        at.branch(
            Truth::Strict,
            at.is(at.get(test), ClassId::BOOL),
            at.get(test),
            refusal,
        )
    })
}

impl Lowerer {
    pub(super) fn control(&mut self, send: &Send, usage: Use) -> Lowered<Option<Expr>> {
        let Send {
            receiver,
            selector,
            arguments,
            site,
        } = send;
        let at = At(*site);
        let literal = |index: usize| arguments.get(index).and_then(tree::Expr::as_block);
        let standard = self.is_standard(selector);
        Ok(Some(
            match (&**selector, receiver.as_block(), literal(0), literal(1)) {
                ("if:", _, Some(then), _) if standard => {
                    self.choose(receiver, [Some(then), None], usage, at)?
                }
                ("else:", _, Some(otherwise), _) if standard => {
                    self.choose(receiver, [None, Some(otherwise)], usage, at)?
                }
                ("if:else:", _, Some(then), Some(otherwise)) if standard => {
                    self.choose(receiver, [Some(then), Some(otherwise)], usage, at)?
                }
                ("whileDo:", Some(test), Some(body), _) => self.repeat(test, body, at)?,
                ("whileDefinedDo:", Some(next), Some(body), _) => {
                    self.repeat_while_defined(next, body, at)?
                }
                // The library's way to loop over a channel, which tells a nil item from the end.
                ("eachReceived:", None, Some(body), _) if self.library.is_some() => {
                    let item = Var::fresh();
                    at.for_each(
                        item,
                        self.value(receiver)?,
                        self.inline(body, &[item], Use::Effect)?,
                    )
                }
                ("each:", None, Some(_), _) => return self.each(receiver, &arguments[0], at),
                ("catch:" | "catch+:" | "catch:finally:" | "catch+:finally:", Some(body), ..)
                    if self.library.is_none()
                        && body.returns_from_method()
                        && may_see_return(&arguments[0]) =>
                {
                    return Ok(None);
                }
                ("catch:" | "catch+:", Some(body), ..) => {
                    self.protect(body, Some(&arguments[0]), None, usage, at)?
                }
                ("finally:", Some(body), ..) => {
                    self.protect(body, None, Some(&arguments[0]), usage, at)?
                }
                ("catch:finally:" | "catch+:finally:", Some(body), ..) => {
                    self.protect(body, Some(&arguments[0]), Some(&arguments[1]), usage, at)?
                }
                _ => return Ok(None),
            },
        ))
    }

    fn choose(
        &mut self,
        test: &tree::Expr,
        arms: [Option<&Block>; 2],
        usage: Use,
        at: At,
    ) -> Lowered {
        let selector = match arms {
            [_, None] => "if:",
            [None, _] => "else:",
            _ => "if:else:",
        };
        let (truth, test) = (truth_for(test), self.condition(test, selector, at)?);
        let [then, otherwise] =
            arms.map(|arm| arm.map_or(Ok(at.nil()), |arm| self.inline(arm, &[], usage)));
        Ok(at.branch(truth, test, then?, otherwise?))
    }

    /// The branch itself refuses what is not a Boolean, but it can only blame `if:`.
    fn condition(&mut self, test: &tree::Expr, selector: &str, at: At) -> Lowered {
        let is_predicate = match &test.kind {
            Kind::Send(send) => send.selector.contains('?'),
            other => matches!(other, Kind::Boolean(_)),
        };
        let is_plain =
            selector == "if:" || self.library.is_some() || is_predicate || only_compares(test, 8);
        self.value(test).map(|test| {
            if is_plain {
                test
            } else {
                require_boolean(test, selector, at)
            }
        })
    }

    fn repeat(&mut self, test: &Block, body: &Block, at: At) -> Lowered {
        // A bare expression lets the back end fuse the test with the jump.
        let (truth, test) = match test.body.as_slice() {
            [
                only @ tree::Expr {
                    kind: Kind::Send(_) | Kind::And(..) | Kind::Or(..) | Kind::Boolean(_),
                    ..
                },
            ] if test.parameters.is_empty() && test.locals.is_empty() => (
                truth_for(only),
                self.scoped(|this| this.condition(only, LOOP, at))?,
            ),
            _ => (
                Truth::Strict,
                require_boolean(self.inline(test, &[], Use::Value)?, LOOP, at),
            ),
        };
        Ok(at.repeat(truth, test, self.inline(body, &[], Use::Effect)?))
    }

    fn repeat_while_defined(&mut self, next: &Block, body: &Block, at: At) -> Lowered {
        let (item, end) = (Var::fresh(), Label::fresh());
        let is_nil = at.operate(Operator::Identical, [at.get(item), at.nil()]);
        let turn = [
            at.bind(item, self.inline(next, &[], Use::Value)?),
            at.branch(Truth::Strict, is_nil, at.leave(end, at.nil()), at.nil()),
            self.inline(body, &[item], Use::Effect)?,
        ];
        Ok(at.block(
            end,
            at.repeat(Truth::Strict, at.bool(true), at.sequence(turn)),
        ))
    }

    fn each(
        &mut self,
        source: &tree::Expr,
        argument: &tree::Expr,
        at: At,
    ) -> Lowered<Option<Expr>> {
        let Some(block) = argument.as_block() else {
            return Ok(None);
        };
        Ok(Some(match (&source.kind, self.library) {
            (Kind::Send(range), _) if &*range.selector == "..:" && self.is_standard("..:") => {
                let (start, end) = (
                    self.value(&range.receiver)?,
                    self.value(&range.arguments[0])?,
                );
                self.each_number(start, end, block, At(range.site))?
            }
            (Kind::This, Some(Specialised::Range)) => {
                let [start, end] =
                    [symbol!("start"), symbol!("end")].map(|field| at.field(self.this(at), field));
                self.each_number(start, end, block, at)?
            }
            (Kind::This, Some(Specialised::List)) => {
                self.receiver.used = true;
                self.each_element(self.receiver.var, block, at)?
            }
            _ if self.copies_left > 0 => {
                let (list, source, copies) = (Var::fresh(), self.value(source)?, self.copies_left);
                self.copies_left = copies - 1;
                let in_line = self.each_element(list, block, at)?;
                self.copies_left = 0;
                let sent = at.send(at.get(list), symbol!("each:"), [self.value(argument)?]);
                self.copies_left = copies;
                at.sequence([
                    at.bind(list, source),
                    at.branch(
                        Truth::Strict,
                        at.is(at.get(list), ClassId::LIST),
                        in_line,
                        sent,
                    ),
                ])
            }
            _ => return Ok(None),
        }))
    }

    /// Elements that are added meanwhile are not visited.
    fn each_element(&mut self, list: Var, block: &Block, at: At) -> Lowered {
        let index = Var::fresh();
        let turn = self.visit(
            block,
            at.operate(Operator::GetIndex, [at.get(list), at.get(index)]),
            at,
        )?;
        Ok(at.count(
            index,
            at.int(0),
            at.operate(Operator::Count, [at.get(list)]),
            turn,
        ))
    }

    /// A descending range counts up through the negated numbers, so that one loop serves both ways.
    fn each_number(&mut self, start: Expr, end: Expr, block: &Block, at: At) -> Lowered {
        let [from, to, descending, index] = [(); 4].map(|()| Var::fresh());
        let directed = |var| {
            let ascending = at.operate(Operator::Identical, [at.get(descending), at.bool(false)]);
            let negated = at.operate(Operator::Subtract, [at.int(0), at.get(var)]);
            at.branch(
                Truth::Strict,
                at.negate(Truth::Strict, ascending),
                negated,
                at.get(var),
            )
        };
        let is_integer = at.is(at.get(from), ClassId::INT);
        let check = at.branch(
            Truth::Strict,
            is_integer,
            at.nil(),
            at.native(&numbers::CHECK_RANGE, [at.get(from)]),
        );
        let turn = self.visit(block, directed(index), at)?;
        Ok(at.sequence([
            at.bind(from, start),
            at.bind(to, end),
            check,
            at.bind(
                descending,
                at.operate(Operator::Greater, [at.get(from), at.get(to)]),
            ),
            at.count(index, directed(from), directed(to), turn),
        ]))
    }

    /// `valueWithSelfOrArg:` in line.
    fn visit(&mut self, block: &Block, item: Expr, at: At) -> Lowered {
        let var = Var::fresh();
        let (body, wanted) = match block.parameters.first() {
            Some(parameter) => (
                self.inline(block, &[var], Use::Effect)?,
                &*parameter.name != "_",
            ),
            None => self.with_receiver(var, |this| this.inline(block, &[], Use::Effect))?,
        };
        Ok(if wanted {
            at.sequence([at.bind(var, item), body])
        } else {
            body
        })
    }

    fn protect(
        &mut self,
        body: &Block,
        handlers: Option<&tree::Expr>,
        cleanup: Option<&tree::Expr>,
        usage: Use,
        at: At,
    ) -> Lowered {
        // Arguments that are not literal blocks are evaluated before the body runs.
        let mut steps = Vec::new();
        let mut lowered = self.inline(body, &[], usage)?;
        if let Some(handlers) = handlers {
            let (error, record) = (Var::fresh(), Var::fresh());
            let handler = self.handle(
                handlers,
                error,
                at.rethrow(at.get(record)),
                usage,
                &mut steps,
            )?;
            lowered = at.catch(lowered, error, record, handler);
        }
        if let Some(cleanup) = cleanup {
            let cleanup = match cleanup.as_block() {
                Some(block) => self.inline(block, &[], Use::Effect)?,
                None => at.send(
                    at.get(self.evaluate_first(cleanup, &mut steps)?),
                    symbol!("value"),
                    [],
                ),
            };
            lowered = at.finally(lowered, cleanup);
        }
        steps.push(lowered);
        Ok(at.sequence(steps))
    }

    fn evaluate_first(&mut self, expr: &tree::Expr, steps: &mut Vec<Expr>) -> Lowered<Var> {
        let var = Var::fresh();
        steps.push(At(expr.span).bind(var, self.value(expr)?));
        Ok(var)
    }

    /// Runs the first of `handlers` that accepts `error`, or else `unhandled`.
    fn handle(
        &mut self,
        handlers: &tree::Expr,
        error: Var,
        unhandled: Expr,
        usage: Use,
        steps: &mut Vec<Expr>,
    ) -> Lowered {
        let at = At(handlers.span);
        let literals: Option<Vec<_>> = match &handlers.kind {
            Kind::List(items) => items.iter().map(tree::Expr::as_block).collect(),
            _ => handlers.as_block().map(|block| vec![block]),
        };
        let Some(literals) = literals else {
            let chosen = at.native(
                &blocks::HANDLER_FOR,
                [at.get(self.evaluate_first(handlers, steps)?), at.get(error)],
            );
            let run = |handler| at.send(at.get(handler), symbol!("value:"), [at.get(error)]);
            return Ok(at.with(chosen, |handler| {
                at.branch(Truth::Lenient, at.get(handler), run(handler), unhandled)
            }));
        };
        let done = Label::fresh();
        let mut attempts = Vec::new();
        for block in literals {
            let run = at.leave(done, self.inline(block, &[error], usage)?);
            attempts.push(
                match block
                    .parameters
                    .first()
                    .and_then(|first| self.requirement(first.annotation.as_ref()?))
                {
                    Some(need) => at.branch(
                        Truth::Strict,
                        Box::leak(Box::new(need)).test(error, at),
                        run,
                        at.nil(),
                    ),
                    None => run,
                },
            );
        }
        attempts.push(unhandled);
        Ok(at.block(done, at.sequence(attempts)))
    }
}
