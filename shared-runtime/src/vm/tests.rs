//! Compiles random trees, and checks that the machine agrees with a plain tree-walker about each.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use super::*;
use crate::code::{At, Constant, Expr, Label, Lambda, Node, Operator, Symbol, Truth, Var, compile};
use crate::object;
use crate::source::Source;

const EXPIRED: i64 = -1;

/// Integers only. Nil counts as zero, and booleans as zero and one.
struct Numbers;

#[derive(Default)]
struct Log(Vec<i64>);

object!(Log);

fn number(value: Value) -> i64 {
    value.as_small().unwrap_or((value == Value::TRUE).into())
}

fn apply(operator: Operator, operands: &[i64]) -> i64 {
    match operator {
        Operator::Add => operands[0] + operands[1],
        Operator::Subtract => operands[0] - operands[1],
        Operator::Remainder => operands[0] % operands[1],
        Operator::Less => (operands[0] < operands[1]).into(),
        Operator::GreaterEqual => (operands[0] >= operands[1]).into(),
        _ => (operands[0] != 0).into(),
    }
}

static LOG: Native = Native::new("log", 1, |vm, args| {
    vm.state::<Log>().0.push(number(args[0]));
    Ok(args[0])
});

/// Calls its argument from a native stack.
static THROUGH: Native = Native::scoped("through", 1, |scope| scope.call(scope.arg(0), &[]));

impl Language for Numbers {
    fn classes(&self) -> &'static [ClassDef] {
        &[]
    }

    fn operator(&self, _: &mut Vm, operator: Operator, operands: &[Value]) -> Outcome {
        let result = apply(
            operator,
            &operands
                .iter()
                .map(|&operand| number(operand))
                .collect::<Vec<_>>(),
        );
        let arithmetic = matches!(
            operator,
            Operator::Add | Operator::Subtract | Operator::Remainder
        );
        Ok(if arithmetic {
            Value::small(result).unwrap()
        } else {
            Value::bool(result != 0)
        })
    }

    fn fault(&self, vm: &mut Vm, fault: Fault) -> Flow {
        assert!(matches!(fault, Fault::ExpiredExit), "{fault}");
        vm.throw(Value::small(EXPIRED).unwrap())
    }

    fn next(&self, _: &mut Vm, _: Value, _: usize) -> Outcome {
        unreachable!()
    }

    fn missing_member(&self, _: &mut Vm, _: Symbol, _: &[Value]) -> Outcome {
        unreachable!()
    }

    fn get_field(&self, _: &mut Vm, _: Value, _: Symbol) -> Outcome {
        unreachable!()
    }

    fn set_field(&self, _: &mut Vm, _: Value, _: Symbol, _: Value) -> Outcome {
        unreachable!()
    }

    fn missing_global(&self, _: &mut Vm, _: Global) -> Outcome {
        unreachable!()
    }

    fn describe_error(&self, _: &mut Vm, _: Value) -> String {
        unreachable!()
    }
}

struct Generator {
    random: fastrand::Rng,
    vars: Vec<Var>,
    labels: Vec<Label>,
}

impl Generator {
    fn binding(&mut self, var: Var, depth: u32) -> Expr {
        self.vars.push(var);
        let body = self.expr(depth);
        self.vars.pop();
        body
    }

    fn expr(&mut self, depth: u32) -> Expr {
        let (at, var, truth) = (At::default(), Var::fresh(), Truth::Emptiness);
        let (known, label) = (
            self.random.choice(self.vars.clone()),
            self.random.choice(self.labels.clone()),
        );
        let Some(depth) = depth.checked_sub(1) else {
            return known
                .filter(|_| self.random.u8(0..4) > 0)
                .map_or(at.int(self.random.i32(0..4)), |var| at.get(var));
        };
        match (self.random.u8(0..22), known, label) {
            (0..3, Some(known), _) => at.set(known, self.expr(depth)),
            (3, _, Some(label)) => at.leave(label, self.expr(depth)),
            (4..6, ..) => at.sequence([
                at.bind(var, self.expr(depth / 2)),
                self.binding(var, depth),
                self.binding(var, depth),
            ]),
            (6..9, ..) => {
                let operators = [
                    Operator::Add,
                    Operator::Subtract,
                    Operator::Less,
                    Operator::GreaterEqual,
                ];
                at.operate(
                    self.random.choice(operators).unwrap(),
                    [self.expr(depth / 3), self.expr(depth)],
                )
            }
            (9, ..) => at.branch(truth, self.expr(depth), self.expr(depth), self.expr(depth)),
            (10, ..) => at.and(truth, self.expr(depth), self.expr(depth)),
            (11, ..) => at.or(truth, self.expr(depth), self.expr(depth)),
            (12, ..) => at.negate(truth, self.expr(depth)),
            (13, ..) => {
                let end = at.operate(Operator::Remainder, [self.expr(depth / 2), at.int(4)]);
                at.count(var, at.int(0), end, self.binding(var, depth))
            }
            (14, ..) => at.for_each(
                var,
                at.list([self.expr(depth / 2), self.expr(0)]),
                self.binding(var, depth),
            ),
            (15, ..) => {
                self.labels.push(Label::fresh());
                let body = self.expr(depth);
                at.block(self.labels.pop().unwrap(), body)
            }
            (16, ..) => at.catch(
                self.expr(depth),
                var,
                Var::fresh(),
                self.binding(var, depth),
            ),
            (17, ..) => at.finally(self.expr(depth), self.expr(depth)),
            (18, ..) if self.random.u8(0..3) == 0 => at.throw(self.expr(depth)),
            (19, ..) => at.call(
                at.function(Lambda::new(Symbol::CALL, [var], self.binding(var, depth))),
                [self.expr(depth / 2)],
            ),
            (20, ..) => at.native(
                &THROUGH,
                [at.function(Lambda::new(Symbol::CALL, [], self.expr(depth)))],
            ),
            _ => at.native(&LOG, [self.expr(depth)]),
        }
    }
}

enum Escape {
    Error(i64),
    Break(Label, i64),
}

#[derive(Default)]
struct Walker {
    vars: HashMap<Var, Rc<Cell<i64>>>,
    log: Vec<i64>,
}

impl Walker {
    fn bound(&mut self, var: Var, value: i64, body: &Expr) -> Result<i64, Escape> {
        self.vars.insert(var, Rc::new(value.into()));
        self.walk(body)
    }

    fn all(&mut self, exprs: &[Expr]) -> Result<Vec<i64>, Escape> {
        exprs.iter().map(|expr| self.walk(expr)).collect()
    }

    fn walk(&mut self, expr: &Expr) -> Result<i64, Escape> {
        Ok(match &expr.node {
            Node::Constant(Constant::Int(n)) => *n as i64,
            Node::Constant(Constant::Bool(b)) => (*b).into(),
            Node::Get(var) => self.vars[var].get(),
            Node::Let(var, value) => self
                .walk(value)
                .inspect(|&value| _ = self.vars.insert(*var, Rc::new(value.into())))?,
            Node::Set(var, value) => self
                .walk(value)
                .inspect(|&value| self.vars[var].set(value))?,
            Node::Operate(operator, operands) => apply(*operator, &self.all(operands)?),
            Node::Sequence(steps) => self.all(steps)?.pop().unwrap(),
            Node::If {
                test,
                then,
                otherwise,
                ..
            } => self
                .walk(test)
                .and_then(|test| self.walk(if test != 0 { then } else { otherwise }))?,
            Node::And(_, left, right) => self
                .walk(left)
                .and_then(|left| if left == 0 { Ok(0) } else { self.walk(right) })?,
            Node::Or(_, left, right) => self.walk(left).and_then(|left| {
                if left != 0 {
                    Ok(left)
                } else {
                    self.walk(right)
                }
            })?,
            Node::While { test, body, .. } => {
                while self.walk(test)? != 0 {
                    self.walk(body)?;
                }
                0
            }
            Node::ForEach { item, source, body } => {
                let Node::List(items) = &source.node else {
                    unreachable!()
                };
                self.all(items)?
                    .into_iter()
                    .try_fold(0, |_, value| self.bound(*item, value, body).and(Ok(0)))?
            }
            Node::Block(own, body) => match self.walk(body) {
                Err(Escape::Break(label, value)) if label == *own => value,
                other => other?,
            },
            Node::Break(label, value) => return Err(Escape::Break(*label, self.walk(value)?)),
            Node::Throw(value) => return Err(Escape::Error(self.walk(value)?)),
            Node::Catch {
                body,
                error,
                handler,
                ..
            } => match self.walk(body) {
                Err(Escape::Error(value)) => self.bound(*error, value, handler)?,
                other => other?,
            },
            Node::Finally { body, cleanup } => {
                let result = self.walk(body);
                self.walk(cleanup).and(result)?
            }
            Node::Call(callee, args) => match (&callee.node, &args[0].node) {
                (Node::Function(lambda), _) => self
                    .walk(&args[0])
                    .and_then(|arg| self.bound(lambda.params[0].var, arg, &lambda.body))?,
                (_, Node::Function(lambda)) => self.walk(&lambda.body)?,
                _ => self.walk(&args[0]).inspect(|&value| self.log.push(value))?,
            },
            other => unreachable!("{other:?}"),
        })
    }
}

fn routine(body: Expr) -> &'static crate::heap::Routine {
    link(
        compile(
            &Lambda::new(Symbol::CALL, [], body),
            &Source::new("test", ""),
        )
        .unwrap(),
    )
}

/// Stops whenever the fuel runs out, and often collects.
fn run(vm: &mut Vm, routine: &'static crate::heap::Routine, fuel: i32) -> Result<i64, i64> {
    let mut outcome = vm.start(routine.value(), &[]);
    for stops in 0.. {
        vm.refuel(fuel);
        match vm.run(outcome) {
            Stop::Ended(ending) => {
                return ending
                    .map(number)
                    .map_err(|record| number(vm[record].error().unwrap()));
            }
            Stop::Interrupted if stops % 3 == 0 => vm.heap.collect_everything(&vm.roots),
            _ => {}
        }
        outcome = vm.retry();
    }
    unreachable!()
}

fn check_random_trees(vm: &mut Vm, seeds: std::ops::Range<u64>, fuels: &[i32]) {
    for seed in seeds {
        let tree = Generator {
            random: fastrand::Rng::with_seed(seed),
            vars: Vec::new(),
            labels: Vec::new(),
        }
        .expr(7);
        let mut walker = Walker::default();
        let expected = walker.walk(&tree).map_err(|escape| {
            if let Escape::Error(value) = escape {
                value
            } else {
                unreachable!()
            }
        });
        let routine = routine(tree);
        for &fuel in fuels {
            let actual = run(vm, routine, fuel);
            assert_eq!(
                (actual, &std::mem::take(&mut vm.state::<Log>().0)),
                (expected, &walker.log),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn bytecode_does_what_its_tree_says() {
    check_random_trees(&mut Vm::with_scheduler(&Numbers), 0..5000, &[0]);
}

#[cfg(feature = "jit")]
#[test]
fn machine_code_does_what_its_tree_says() {
    crate::jit::enable("eager".as_ref()).unwrap();
    check_random_trees(
        &mut Vm::with_scheduler(&Numbers),
        5000..5600,
        &[1000, 1000, 1000, 0, 1, 2, 1000],
    );
}

#[test]
fn an_exit_faults_once_its_block_has_ended() {
    let (at, label) = (At::default(), Label::fresh());
    let escaped = at.block(
        label,
        at.function(Lambda::new(Symbol::CALL, [], at.leave(label, at.int(1)))),
    );
    assert_eq!(
        run(
            &mut Vm::with_scheduler(&Numbers),
            routine(at.call(escaped, [])),
            0
        ),
        Err(EXPIRED)
    );
}
