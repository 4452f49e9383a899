//! Blocks: as closures, as methods and in line.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use shared_runtime::code::{
    At, Captured, Expr, Label, Lambda, Operator, Symbol, Truth, Var, compile_within,
};
use shared_runtime::heap::Routine;
use shared_runtime::source::{Diagnostic, Span};
use shared_runtime::symbol;
use shared_runtime::vm::link;

use super::scope::{Findings, Local};
use super::types::is_double;
use super::{Lowered, Lowerer, Receiver, Requirement, Specialised, Use};
use crate::library::{dispatch, id};
use crate::syntax::tree::{self, Block, Kind, Text};

/// What is known about a block or method at run time.
pub struct BlockInfo {
    pub tree: Arc<Block>,
    /// Set for a method.
    pub selector: Option<Symbol>,
    /// One for each parameter.
    pub requirements: &'static [Option<Requirement>],
    /// Why it cannot be sent to a worker.
    pub obstacle: Option<String>,
    free: HashMap<Text, Local>,
    outer_receiver: Var,
    home: Label,
    configurer: OnceLock<Lowered<&'static Routine>>,
}

impl BlockInfo {
    pub fn of(routine: &Routine) -> Option<&'static BlockInfo> {
        routine.extra?.downcast_ref()
    }

    /// The name of a variable that the block captures.
    pub fn name_of(&self, var: Var) -> Option<&Text> {
        self.free
            .iter()
            .find(|(_, local)| local.var == var)
            .map(|(name, _)| name)
    }

    /// The block compiled again, over the same captures, as a function that makes an instance of its argument.
    /// `compile` is given the work the first time, to run on a large stack.
    pub fn configurer(
        &self,
        original: &Routine,
        compile: impl FnOnce(&dyn Fn() -> Lowered<&'static Routine>) -> Lowered<&'static Routine>,
    ) -> Result<&'static Routine, &Diagnostic> {
        let lower = || {
            let mut lowerer = Lowerer::new(None);
            (lowerer.receiver, lowerer.home) = (Receiver::new(self.outer_receiver), self.home);
            for (name, local) in &self.free {
                lowerer.scopes.adopt(name, local.var, local.mutable);
                lowerer
                    .scopes
                    .amend(name, |adopted| adopted.element = local.element);
            }
            let class = Var::fresh();
            let lambda = Lambda::new(
                original.name,
                [class],
                lowerer.configure(class, &self.tree)?,
            );
            Ok(link(compile_within(
                &lambda,
                &original.source,
                &original.captured,
            )?))
        };
        self.configurer
            .get_or_init(|| compile(&lower))
            .as_ref()
            .copied()
    }
}

/// Lowers source that holds just one block, as a function that captures a cell for each of `names`. One that is part
/// of the library captures its lexical `self` too, after those.
pub fn lone_block(
    statements: &[tree::Expr],
    names: &[Text],
    is_library: bool,
) -> Lowered<(Lambda, Vec<Captured>)> {
    let [
        tree::Expr {
            kind: Kind::Block(block),
            ..
        },
    ] = statements
    else {
        return Err(Diagnostic::error(Span::default(), "expected one block"));
    };
    let mut lowerer = Lowerer::new(is_library.then_some(Specialised::Any));
    let mut vars = Vec::new();
    for name in names {
        let var = Var::fresh();
        lowerer.scopes.inherit(name, var, false);
        vars.push(var);
    }
    if is_library {
        vars.push(lowerer.receiver.var);
    }
    let captured = vars.into_iter().map(|var| Captured { var, in_cell: true });
    Ok((lowerer.closure_lambda(block, false)?, captured.collect()))
}

impl Lowerer {
    /// A block as a value. One that `configures` binds what it assigns, as the argument of `new:` does.
    pub(super) fn closure(&mut self, block: &Arc<Block>, configures: bool) -> Lowered {
        let lambda = self.closure_lambda(block, configures)?;
        Ok(At(block.span).function(lambda))
    }

    fn closure_lambda(&mut self, block: &Arc<Block>, configures: bool) -> Lowered<Lambda> {
        let at = At(block.span);
        let (first, this) = (Var::fresh(), Var::fresh());
        let params: Vec<Var> = block.parameters.iter().map(|_| Var::fresh()).collect();
        self.scopes.enter_function(false);
        let (mut body, uses_self) = self.with_receiver(this, |this| {
            this.enter(block, &params, |this, steps| {
                if configures {
                    this.scopes.start_configuring();
                }
                this.append(&block.body, Use::Value, steps)
            })
        })?;
        let mut findings = self.scopes.leave_function();
        if uses_self {
            findings
                .obstacle
                .get_or_insert_with(|| "references `self` or a field".to_owned());
            let lexical = self.this(at);
            let chosen = if params.is_empty() {
                let is_given = at.negate(
                    Truth::Strict,
                    at.operate(Operator::Identical, [at.get(first), at.absent()]),
                );
                at.branch(Truth::Strict, is_given, at.get(first), lexical)
            } else {
                let explicit = at.field(at.get(first), symbol!("value"));
                at.branch(
                    Truth::Strict,
                    at.is(at.get(first), id::RECEIVER),
                    explicit,
                    lexical,
                )
            };
            body = at.sequence([at.bind(this, chosen), body]);
        }
        let name = block
            .name
            .as_deref()
            .map_or(symbol!("<block>"), Symbol::new);
        let info = self.info(block, None, findings);
        Ok(self.lambda(name, first, params, body, info))
    }

    pub(super) fn method(&mut self, selector: &str, block: &Arc<Block>) -> Lowered<Lambda> {
        let (name, at) = (Symbol::new(selector), At(block.span));
        let (this, params, mut body, findings) = self.method_parts(block, &block.body)?;
        let info = self.info(block, Some(name), findings);
        // A lone variant is called directly, so it checks its own arguments. Initialisers go by name alone.
        let tests = info
            .requirements
            .iter()
            .zip(&params)
            .filter_map(|(need, &var)| Some(need.as_ref()?.test(var, at)));
        if selector != "init:"
            && let Some(test) = tests.reduce(|left, right| at.and(Truth::Strict, left, right))
        {
            let args = [at.symbol(name), at.get(this)]
                .into_iter()
                .chain(params.iter().map(|&var| at.get(var)));
            body = at.branch(
                Truth::Strict,
                test,
                body,
                at.native(&dispatch::DISPATCH, args),
            );
        }
        Ok(self.lambda(name, this, params, body, info))
    }

    /// A method's guard, as a function of the method's own arguments.
    pub(super) fn guard(&mut self, method: &Block, guard: &Block) -> Lowered<Lambda> {
        let (this, params, body, _) = self.method_parts(method, &guard.body)?;
        Ok(Lambda::new(
            symbol!("<guard>"),
            std::iter::once(this).chain(params),
            body,
        ))
    }

    fn method_parts(
        &mut self,
        block: &Block,
        body: &[tree::Expr],
    ) -> Lowered<(Var, Vec<Var>, Expr, Findings)> {
        let this = Var::fresh();
        let params: Vec<Var> = block.parameters.iter().map(|_| Var::fresh()).collect();
        let outer_home = self.home;
        self.scopes.enter_function(true);
        let (body, _) = self.with_receiver(this, |this| {
            this.enter(block, &params, |this, steps| {
                this.home = this.block;
                this.append(body, Use::Value, steps)
            })
        })?;
        self.home = outer_home;
        Ok((this, params, body, self.scopes.leave_function()))
    }

    fn info(
        &self,
        block: &Arc<Block>,
        selector: Option<Symbol>,
        findings: Findings,
    ) -> &'static BlockInfo {
        let requirements = block
            .parameters
            .iter()
            .map(|parameter| self.requirement(parameter.annotation.as_ref()?));
        let guarded = block.guard.as_ref().map(|_| "has a guard".to_owned());
        Box::leak(Box::new(BlockInfo {
            tree: block.clone(),
            selector,
            requirements: requirements.collect::<Vec<_>>().leak(),
            obstacle: findings.obstacle.or(guarded),
            free: findings.free,
            outer_receiver: self.receiver.var,
            home: self.home,
            configurer: OnceLock::new(),
        }))
    }

    fn lambda(
        &self,
        name: Symbol,
        first: Var,
        params: Vec<Var>,
        body: Expr,
        info: &'static BlockInfo,
    ) -> Lambda {
        let plain = Lambda::new(name, std::iter::once(first).chain(params), body);
        Lambda {
            library: self.library.is_some(),
            extra: Some(info),
            ..plain
        }
    }

    /// A block run in place. Its parameters become these variables, which nothing else may use afterwards.
    pub(super) fn inline(&mut self, block: &Block, args: &[Var], usage: Use) -> Lowered {
        self.enter(block, args, |this, steps| {
            this.append(&block.body, usage, steps)
        })
    }

    /// Opens a block's scope and the target of its `^`, for `fill` to add the statements.
    pub(super) fn enter(
        &mut self,
        block: &Block,
        args: &[Var],
        fill: impl FnOnce(&mut Self, &mut Vec<Expr>) -> Lowered<()>,
    ) -> Lowered {
        let (at, label) = (At(block.span), Label::fresh());
        let outer = std::mem::replace(&mut self.block, label);
        let (mut steps, outer_doubles) = (Vec::new(), self.giving_doubles.len());
        self.giving_doubles
            .extend(is_double(block.returns.as_ref()).then_some(label));
        self.scoped(|this| {
            let args = args
                .iter()
                .take(block.parameters.len())
                .map(Some)
                .chain(std::iter::repeat(None));
            for (parameter, arg) in block.parameters.iter().chain(&block.locals).zip(args) {
                match arg {
                    _ if &*parameter.name == "_" => {}
                    Some(&var) => this.scopes.adopt(&parameter.name, var, true),
                    None => {
                        steps.push(at.bind(this.scopes.declare(&parameter.name, true), at.nil()))
                    }
                }
            }
            fill(this, &mut steps)
        })?;
        if let Some(
            last @ tree::Expr {
                kind: tree::Kind::Integer(_),
                ..
            },
        ) = block.body.last()
            && is_double(block.returns.as_ref())
        {
            steps.push(self.result(label, last)?);
        }
        self.giving_doubles.truncate(outer_doubles);
        self.block = outer;
        Ok(at.block(label, at.sequence(steps)))
    }

    /// A class's body, whose header names fields rather than parameters.
    pub(super) fn class_body(&mut self, block: &Block, class: Var) -> Lowered {
        let headless = Block {
            locals: block.locals.clone(),
            span: block.span,
            ..Block::default()
        };
        let lower = |this: &mut Self| {
            this.enter(&headless, &[], |this, steps| {
                this.append(&block.body, Use::Effect, steps)
            })
        };
        Ok(self.with_receiver(class, lower)?.0)
    }

    pub(super) fn block_return(&mut self, value: &tree::Expr, at: At) -> Lowered {
        Ok(at.leave(self.block, self.result(self.block, value)?))
    }
}
