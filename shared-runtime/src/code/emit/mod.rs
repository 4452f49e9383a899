//! Turns a tree into instructions, in one pass.
//!
//! Registers are allocated as a stack, and each expression is told where its value should go.

mod branches;
mod exits;
mod values;
mod variables;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;

use super::captures::Usages;
use super::{Captured, Constant, Expr, Function, Lambda, Linked, Node, Op, Reg, Signature, Var};
use crate::source::{Diagnostic, Source, Span};
use exits::Enclosure;

/// Leaves room for a callee's frame header within the 16 bits that a frame link has for it.
const MAX_REGISTERS: usize = 65_000;

static STOP_BEFORE_CALLS: AtomicBool = AtomicBool::new(false);

/// From now on, puts a safepoint before each call outside the library. A call of a native has none of its own, and a
/// seeded run must be able to switch between one and the next. Such code is only for the interpreter.
pub fn stop_before_calls() {
    STOP_BEFORE_CALLS.store(true, Ordering::Relaxed);
}

/// Compiles a function that captures nothing. This recurses, so run it on the compiler's stack.
pub fn compile(lambda: &Lambda, source: &Arc<Source>) -> Result<Function, Diagnostic> {
    compile_within(lambda, source, &[])
}

/// Compiles a function that can be given the captures of an existing closure, described by `outer`.
pub fn compile_within(
    lambda: &Lambda,
    source: &Arc<Source>,
    outer: &[Captured],
) -> Result<Function, Diagnostic> {
    let function = Emitter::function(lambda, source, &Usages::of(lambda, outer), outer)?;
    if function.captured.len() > outer.len() {
        return Err(malformed(
            lambda.body.span,
            "a variable or label is used outside its scope",
        ));
    }
    Ok(function)
}

/// A front end built a tree that breaks the rules of [`Node`].
fn malformed(span: Span, what: &str) -> Diagnostic {
    Diagnostic::error(span, format!("internal compiler error: {what}"))
}

type Emit<T = ()> = Result<T, Diagnostic>;

/// Where an expression's value goes.
#[derive(Clone, Copy, PartialEq)]
enum Dest {
    Discard,
    /// The expression must not read this register after it first writes it.
    Into(Reg),
    Return,
}

/// A place in the code, which may be jumped to before it is placed.
#[derive(Clone, Copy)]
struct Mark(usize);

struct Emitter<'a> {
    out: Function,
    usages: &'a Usages,
    /// The place given to the next instruction.
    span: Span,
    /// The first free register.
    top: Reg,
    locals: HashMap<Var, Reg>,
    /// The keys of `locals`, innermost last.
    scope: Vec<Var>,
    capture_indexes: HashMap<Var, u16>,
    enclosures: Vec<Enclosure>,
    marks: Vec<usize>,
    jumps: Vec<(usize, Mark)>,
}

impl<'a> Emitter<'a> {
    fn function(
        lambda: &Lambda,
        source: &Arc<Source>,
        usages: &'a Usages,
        outer: &[Captured],
    ) -> Emit<Function> {
        let signature = Signature {
            params: lambda.params.clone(),
            rest: lambda.rest.map(|r| r.class),
            strict: lambda.strict,
        };
        let blank = Function::new(lambda.name, source.clone());
        let mut emitter = Emitter {
            out: Function {
                signature,
                library: lambda.library,
                extra: lambda.extra,
                ..blank
            },
            usages,
            span: lambda.body.span,
            top: 0,
            locals: HashMap::default(),
            scope: Vec::new(),
            capture_indexes: HashMap::default(),
            enclosures: Vec::new(),
            marks: Vec::new(),
            jumps: Vec::new(),
        };
        for captured in outer {
            emitter.capture(captured.var)?;
        }
        emitter.reserve(lambda.bound().count())?;
        for (register, var) in (0..).zip(lambda.bound()) {
            emitter.adopt(var, register);
        }
        emitter.expr(&lambda.body, Dest::Return)?;
        Ok(emitter.finish())
    }

    fn finish(mut self) -> Function {
        for (at, Mark(mark)) in self.jumps {
            if let Some(jump) = self.out.ops[at].jump_mut() {
                *jump = Op::distance(at, self.marks[mark]);
            }
        }
        self.out.globals.sort_unstable();
        self.out.globals.dedup();
        self.out
    }

    fn expr(&mut self, expr: &Expr, dest: Dest) -> Emit {
        self.scoped(expr.span, |this| match &expr.node {
            Node::Constant(_) | Node::Get(_) if dest == Dest::Discard => Ok(()),
            Node::Constant(constant) => this.load(constant.clone(), dest),
            Node::Get(var) => this.get(*var, dest),
            Node::Let(var, value) => this.bind(*var, value, dest),
            Node::Set(var, value) => this.set(*var, value, dest),
            Node::GetGlobal(global) => this.get_global(*global, dest),
            Node::SetGlobal(global, value) => this.set_global(*global, value, dest),
            Node::GetField(object, name) => this.get_field(object, *name, dest),
            Node::SetField(object, name, value) => this.set_field(object, *name, value, dest),
            Node::Operate(operator, operands) => this.operate(*operator, operands, dest),
            Node::Is(..) => this.boolean(expr, dest),
            Node::List(items) => this.list(items, dest),
            Node::Record(entries) => this.record(entries, dest),
            Node::Function(lambda) => this.closure(lambda, dest),
            Node::Call(callee, args) => this.call(callee, args, dest),
            Node::Send(name, args) => this.send(*name, args, dest),
            Node::Sequence(steps) => match this.all_but_last(steps)? {
                Some(last) => this.expr(last, dest),
                None => this.load(Constant::Nil, dest),
            },
            Node::If {
                truth,
                test,
                then,
                otherwise,
            } => this.choose(*truth, test, then, otherwise, dest),
            Node::And(truth, left, right) => this.short_circuit(*truth, false, left, right, dest),
            Node::Or(truth, left, right) => this.short_circuit(*truth, true, left, right, dest),
            Node::While { truth, test, body } => this.repeat(*truth, test, body, dest),
            Node::ForEach { item, source, body } => this.for_each(*item, source, body, dest),
            Node::Block(label, body) => this.block(*label, body, dest),
            Node::Break(label, value) => this.leave(*label, value),
            Node::Throw(value) => this.raise(value, |dst, src| Op::Throw { dst, src }, dest),
            Node::Rethrow(record) => {
                this.raise(record, |dst, record| Op::Rethrow { dst, record }, dest)
            }
            Node::Catch {
                body,
                error,
                record,
                handler,
            } => this.catch(body, *error, *record, handler, dest),
            Node::Finally { body, cleanup } => this.finally(body, cleanup, dest),
        })
    }

    /// Runs a sequence up to its last step, leaving its variables in scope.
    fn all_but_last<'e>(&mut self, steps: &'e [Expr]) -> Emit<Option<&'e Expr>> {
        let Some((last, steps)) = steps.split_last() else {
            return Ok(None);
        };
        for (index, step) in steps.iter().enumerate() {
            match &step.node {
                Node::Let(var, value) => {
                    self.bind_before(*var, value, &steps[index + 1..], last)?
                }
                _ => self.expr(step, Dest::Discard)?,
            }
        }
        Ok(Some(last))
    }

    /// Afterwards, frees the registers and variables that `emit` took.
    fn scoped(&mut self, span: Span, emit: impl FnOnce(&mut Self) -> Emit) -> Emit {
        let (outer_span, top, depth) = (
            std::mem::replace(&mut self.span, span),
            self.top,
            self.scope.len(),
        );
        emit(self)?;
        for var in self.scope.drain(depth..) {
            self.locals.remove(&var);
        }
        (self.span, self.top) = (outer_span, top);
        Ok(())
    }

    /// The first of `count` consecutive free registers.
    fn reserve(&mut self, count: usize) -> Emit<Reg> {
        let first = self.top;
        if usize::from(first) + count > MAX_REGISTERS {
            let message = format!(
                "this function needs more than {MAX_REGISTERS} variables and values at once"
            );
            return Err(Diagnostic::error(self.span, message));
        }
        self.top += count as Reg;
        self.out.registers = self.out.registers.max(self.top);
        Ok(first)
    }

    fn temporary(&mut self) -> Emit<Reg> {
        self.reserve(1)
    }

    /// A register in which to compute a value for `dest`.
    fn register_for(&mut self, dest: Dest) -> Emit<Reg> {
        match dest {
            Dest::Into(register) => Ok(register),
            Dest::Discard | Dest::Return => self.temporary(),
        }
    }

    /// Emits the one instruction that computes a value.
    fn produce(&mut self, dest: Dest, op: impl FnOnce(Reg) -> Op) -> Emit {
        let dst = self.register_for(dest)?;
        self.push(op(dst));
        self.deliver(dst, dest);
        Ok(())
    }

    fn deliver(&mut self, src: Reg, dest: Dest) {
        match dest {
            Dest::Into(dst) if dst != src => self.push(Op::Move { dst, src }),
            Dest::Return => self.push(Op::Return { src }),
            Dest::Into(_) | Dest::Discard => {}
        }
    }

    fn load(&mut self, constant: Constant, dest: Dest) -> Emit {
        if dest == Dest::Discard {
            return Ok(());
        }
        let constant = self.constant(constant);
        self.produce(dest, |dst| Op::Load { dst, constant })
    }

    fn constant(&mut self, constant: Constant) -> Linked {
        append(&mut self.out.constants, constant)
    }

    fn push(&mut self, op: Op) {
        self.out.ops.push(op);
        self.out.spans.push(self.span);
        self.out.live.push(self.top);
    }

    fn push_call(&mut self, op: Op) {
        if STOP_BEFORE_CALLS.load(Ordering::Relaxed) && !self.out.library {
            self.push(Op::Loop {
                jump: Op::distance(0, 1),
            });
        }
        self.push(op);
    }

    fn here(&self) -> u32 {
        self.out.ops.len() as u32
    }

    fn mark(&mut self) -> Mark {
        self.marks.push(0);
        Mark(self.marks.len() - 1)
    }

    fn place(&mut self, Mark(mark): Mark) {
        self.marks[mark] = self.out.ops.len();
    }

    /// Emits an instruction whose `jump` will be aimed at `target`.
    fn push_jump(&mut self, op: Op, target: Mark) {
        self.jumps.push((self.out.ops.len(), target));
        self.push(op);
    }

    fn jump(&mut self, target: Mark) {
        self.push_jump(Op::Jump { jump: 0 }, target);
    }

    /// Jumps if whether `src` is this very constant equals `sense`.
    fn jump_on_constant(&mut self, src: Reg, constant: Constant, sense: bool, target: Mark) {
        let (constant, jump) = (self.constant(constant), 0);
        let op = if sense {
            Op::JumpIfSame {
                src,
                jump,
                constant,
            }
        } else {
            Op::JumpUnlessSame {
                src,
                jump,
                constant,
            }
        };
        self.push_jump(op, target);
    }
}

fn append<T>(table: &mut Vec<T>, entry: T) -> Linked {
    table.push(entry);
    Linked(table.len() as u64 - 1)
}

/// Whether `unwanted` certainly holds for no part of these expressions. It looks at only a few nodes, to
/// keep compiling linear; a false "no" costs one `Move`.
fn surely_none<'e>(
    exprs: impl IntoIterator<Item = &'e Expr>,
    unwanted: impl Fn(&Node) -> bool,
) -> bool {
    const BUDGET: usize = 200;
    let mut pending: Vec<&Expr> = exprs.into_iter().take(BUDGET + 1).collect();
    let mut seen = pending.len();
    while let Some(expr) = pending.pop() {
        if seen > BUDGET || unwanted(&expr.node) {
            return false;
        }
        expr.for_each_child(|child| {
            seen += 1;
            pending.push(child);
        });
    }
    true
}
