use shared_runtime::code::{At, Expr, Label, Operator, Var};
use shared_runtime::source::Span;

use super::expression::equality;
use super::function::Role;
use super::scope::Kind;
use super::{Lowered, Lowerer, TRUTH, refuse};
use crate::library::{error, show};
use crate::syntax::tree::{self, Name, Stmt, StmtKind, Variable};

impl<'s> Lowerer<'s> {
    /// Adds a statement's steps to the sequence that holds the variables of its block.
    pub(super) fn statement(&mut self, statement: &Stmt<'s>, steps: &mut Vec<Expr>) -> Lowered<()> {
        let (span, at) = (statement.span, At(statement.span));
        let step = match &statement.kind {
            StmtKind::Variables(variables) => return self.variables(variables, steps),
            StmtKind::Class(class) => return self.class(class, steps),
            StmtKind::Import(import) => return self.import(import, span, steps),
            StmtKind::Catch {
                body,
                error,
                handler,
            } => {
                return self.catch(span, body, *error, handler.as_deref(), steps);
            }
            StmtKind::Expr(expr) => self.expr(expr)?,
            StmtKind::Echo(value) => at.native(&show::ECHO, [self.expr(value)?]),
            StmtKind::Function(name, function) => {
                let function = at.function(self.function(name.text, function, Role::Plain)?);
                self.scopes.declare(*name, Kind::Rebindable, function)?
            }
            StmtKind::Block(body) => self.block(span, body)?,
            StmtKind::If {
                branches,
                otherwise,
            } => {
                let branches = branches
                    .iter()
                    .map(|(test, body)| Ok((self.expr(test)?, self.body(body)?)));
                let branches = branches.collect::<Lowered<_>>()?;
                self.first_that_holds(at, branches, otherwise.as_deref())?
            }
            StmtKind::Using {
                subject,
                arms,
                default,
            } => self.using(at, subject, arms, default.as_deref())?,
            StmtKind::Loop(looped) => self.general_loop(span, looped)?,
            StmtKind::DoWhile { body, test } => self.do_while(at, body, test)?,
            StmtKind::For(looped) => self.for_loop(span, looped)?,
            StmtKind::Assert { test, message } => {
                let (test, message) = (self.expr(test)?, self.optional(at, message.as_deref())?);
                at.branch(
                    TRUTH,
                    test,
                    at.nil(),
                    at.native(&error::FAIL_ASSERTION, [message]),
                )
            }
            StmtKind::Raise(value) => at.native(&error::RAISE, [self.expr(value)?]),
            StmtKind::Return(value) => self.leave_function(span, value.as_ref())?,
            StmtKind::Break | StmtKind::Continue => match (self.frame.turn, &statement.kind) {
                (None, _) => {
                    return refuse(
                        span,
                        "'break' and 'continue' can only be used inside a loop",
                    );
                }
                (Some((end, _)), StmtKind::Break) => at.leave(end, at.nil()),
                (Some((_, next)), _) => at.leave(next, at.nil()),
            },
        };
        steps.push(step);
        Ok(())
    }

    /// The statements of a block that is open already.
    pub(super) fn statements(
        &mut self,
        statements: &[Stmt<'s>],
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        // Every function has its variable from the start, so that they can call each other.
        for statement in statements {
            if let StmtKind::Function(name, _) = statement.kind {
                steps.push(
                    self.scopes
                        .declare(name, Kind::Function, At(name.span).nil())?,
                );
            }
        }
        statements
            .iter()
            .try_for_each(|statement| self.statement(statement, steps))
    }

    fn block(&mut self, span: Span, statements: &[Stmt<'s>]) -> Lowered {
        self.scoped(span, |this, steps| this.statements(statements, steps))
    }

    /// The body of a branch or a loop, which is a scope even without braces.
    pub(super) fn body(&mut self, body: &Stmt<'s>) -> Lowered {
        match &body.kind {
            StmtKind::Block(statements) => self.block(body.span, statements),
            _ => self.block(body.span, std::slice::from_ref(body)),
        }
    }

    pub(super) fn variables(
        &mut self,
        variables: &[Variable<'s>],
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        for Variable {
            name,
            value,
            constant,
        } in variables
        {
            let value = self.optional(At(name.span), value.as_ref())?;
            steps.push(self.scopes.declare(
                *name,
                if *constant {
                    Kind::Constant
                } else {
                    Kind::Variable
                },
                value,
            )?);
        }
        Ok(())
    }

    fn leave_function(&mut self, span: Span, value: Option<&tree::Expr<'s>>) -> Lowered {
        let Some(exit) = self.frame.exit else {
            return refuse(span, "'return' can only be used inside a function");
        };
        let at = At(span);
        let value = self.optional(at, value)?;
        Ok(match self.frame.this.filter(|_| self.frame.constructing) {
            Some(this) => at.leave(exit, at.sequence([value, at.get(this)])),
            None => at.leave(exit, value),
        })
    }

    /// Runs the first body whose test holds. A long chain is laid flat, as nothing else bounds its length.
    fn first_that_holds(
        &mut self,
        at: At,
        mut branches: Vec<(Expr, Expr)>,
        otherwise: Option<&Stmt<'s>>,
    ) -> Lowered {
        let mut last = otherwise.map_or(Ok(at.nil()), |body| self.body(body))?;
        if let Some((test, body)) = branches.pop() {
            last = at.branch(TRUTH, test, body, last);
        }
        let end = Label::fresh();
        let earlier = branches
            .into_iter()
            .map(|(test, body)| at.branch(TRUTH, test, at.leave(end, body), at.nil()));
        Ok(at.block(end, at.sequence(earlier.chain([last]))))
    }

    fn using(
        &mut self,
        at: At,
        subject: &tree::Expr<'s>,
        arms: &[(Vec<tree::Expr<'s>>, Stmt<'s>)],
        default: Option<&Stmt<'s>>,
    ) -> Lowered {
        let (var, subject) = (Var::fresh(), self.expr(subject)?);
        let mut branches = Vec::new();
        for (candidates, body) in arms {
            let tests = candidates
                .iter()
                .map(|it| Ok(equality(At(it.span), true, at.get(var), self.expr(it)?)));
            branches.push((any(at, tests.collect::<Lowered<_>>()?), self.body(body)?));
        }
        Ok(at.sequence([
            at.bind(var, subject),
            self.first_that_holds(at, branches, default)?,
        ]))
    }

    fn catch(
        &mut self,
        span: Span,
        body: &[Stmt<'s>],
        name: Option<Name<'s>>,
        handler: Option<&[Stmt<'s>]>,
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        let (at, error, record) = (At(span), Var::fresh(), Var::fresh());
        let body = at.sequence([self.block(span, body)?, at.nil()]);
        let Some(name) = name else {
            steps.push(at.catch(body, error, record, at.nil()));
            return Ok(());
        };
        let outcome = at.catch(
            body,
            error,
            record,
            at.native(&error::CAUGHT, [at.get(record)]),
        );
        steps.push(self.scopes.declare(name, Kind::Rebindable, outcome)?);
        if let Some(handler) = handler {
            let succeeded = at.operate(Operator::Identical, [self.scopes.read(name), at.nil()]);
            steps.push(at.branch(TRUTH, succeeded, at.nil(), self.block(span, handler)?));
        }
        Ok(())
    }
}

/// Whether any of the tests holds, tried in order. The tree is balanced, so that it is never deep.
pub(super) fn any(at: At, mut tests: Vec<Expr>) -> Expr {
    if tests.len() <= 1 {
        return tests.pop().unwrap_or(at.bool(false));
    }
    let later = tests.split_off(tests.len() / 2);
    at.or(TRUTH, any(at, tests), any(at, later))
}
