//! Shorthand for writing trees. [`Node`] says what each one means.

use std::any::Any;

use super::{ClassId, Constant, Expr, Global, Label, Lambda, Node, Operator, Symbol, Truth, Var};
use crate::source::Span;

/// A longer dict literal is built entry by entry, as it would need too many registers.
const MAX_RECORD: usize = 256;

/// Builds expressions that all point at one place.
#[derive(Clone, Copy, Default)]
pub struct At(pub Span);

impl At {
    pub fn node(self, node: Node) -> Expr {
        Expr { node, span: self.0 }
    }

    pub fn constant(self, constant: Constant) -> Expr {
        self.node(Node::Constant(constant))
    }

    pub fn nil(self) -> Expr {
        self.constant(Constant::Nil)
    }

    pub fn absent(self) -> Expr {
        self.constant(Constant::Absent)
    }

    pub fn bool(self, value: bool) -> Expr {
        self.constant(Constant::Bool(value))
    }

    pub fn int(self, value: impl Into<i128>) -> Expr {
        self.constant(Constant::Int(value.into()))
    }

    pub fn float(self, value: f64) -> Expr {
        self.constant(Constant::Float(value))
    }

    pub fn text(self, value: impl Into<String>) -> Expr {
        self.constant(Constant::Text(value.into()))
    }

    pub fn symbol(self, value: Symbol) -> Expr {
        self.constant(Constant::Symbol(value))
    }

    /// A native, a routine or other static data.
    pub fn data(self, value: &'static (dyn Any + Send + Sync)) -> Expr {
        self.constant(Constant::Static(value))
    }

    pub fn get(self, var: Var) -> Expr {
        self.node(Node::Get(var))
    }

    pub fn bind(self, var: Var, value: Expr) -> Expr {
        self.node(Node::Let(var, Box::new(value)))
    }

    pub fn set(self, var: Var, value: Expr) -> Expr {
        self.node(Node::Set(var, Box::new(value)))
    }

    /// Evaluates `value` once, for `body` to use as often as it likes.
    pub fn with(self, value: Expr, body: impl FnOnce(Var) -> Expr) -> Expr {
        let var = Var::fresh();
        self.sequence([self.bind(var, value), body(var)])
    }

    pub fn global(self, global: Global) -> Expr {
        self.node(Node::GetGlobal(global))
    }

    pub fn set_global(self, global: Global, value: Expr) -> Expr {
        self.node(Node::SetGlobal(global, Box::new(value)))
    }

    pub fn field(self, object: Expr, name: Symbol) -> Expr {
        self.node(Node::GetField(Box::new(object), name))
    }

    pub fn set_field(self, object: Expr, name: Symbol, value: Expr) -> Expr {
        self.node(Node::SetField(Box::new(object), name, Box::new(value)))
    }

    pub fn operate(self, operator: Operator, operands: impl IntoIterator<Item = Expr>) -> Expr {
        self.node(Node::Operate(operator, operands.into_iter().collect()))
    }

    pub fn is(self, value: Expr, class: ClassId) -> Expr {
        self.node(Node::Is(Box::new(value), class))
    }

    pub fn list(self, items: impl IntoIterator<Item = Expr>) -> Expr {
        self.node(Node::List(items.into_iter().collect()))
    }

    /// A dict literal: a `Record` if the keys allow, or else `general` called with one list of
    /// alternating keys and values.
    pub fn dict(
        self,
        entries: Vec<(Expr, Expr)>,
        general: &'static (dyn Any + Send + Sync),
    ) -> Expr {
        match record_keys(&entries) {
            Some(keys) => self.node(Node::Record(
                keys.into_iter()
                    .zip(entries)
                    .map(|(k, (_, v))| (k, v))
                    .collect(),
            )),
            None => self.native(
                general,
                [self.list(entries.into_iter().flat_map(|(key, value)| [key, value]))],
            ),
        }
    }

    pub fn function(self, lambda: Lambda) -> Expr {
        self.node(Node::Function(Box::new(lambda)))
    }

    pub fn call(self, callee: Expr, args: impl IntoIterator<Item = Expr>) -> Expr {
        self.node(Node::Call(Box::new(callee), args.into_iter().collect()))
    }

    /// Calls a native or a routine.
    pub fn native(
        self,
        native: &'static (dyn Any + Send + Sync),
        args: impl IntoIterator<Item = Expr>,
    ) -> Expr {
        self.call(self.data(native), args)
    }

    pub fn send(self, receiver: Expr, name: Symbol, args: impl IntoIterator<Item = Expr>) -> Expr {
        self.node(Node::Send(
            name,
            std::iter::once(receiver).chain(args).collect(),
        ))
    }

    pub fn sequence(self, steps: impl IntoIterator<Item = Expr>) -> Expr {
        self.node(Node::Sequence(steps.into_iter().collect()))
    }

    pub fn branch(self, truth: Truth, test: Expr, then: Expr, otherwise: Expr) -> Expr {
        self.node(Node::If {
            truth,
            test: Box::new(test),
            then: Box::new(then),
            otherwise: Box::new(otherwise),
        })
    }

    /// The opposite of a value's truth. As a condition it costs nothing.
    pub fn negate(self, truth: Truth, test: Expr) -> Expr {
        self.branch(truth, test, self.bool(false), self.bool(true))
    }

    pub fn and(self, truth: Truth, left: Expr, right: Expr) -> Expr {
        self.node(Node::And(truth, Box::new(left), Box::new(right)))
    }

    pub fn or(self, truth: Truth, left: Expr, right: Expr) -> Expr {
        self.node(Node::Or(truth, Box::new(left), Box::new(right)))
    }

    pub fn repeat(self, truth: Truth, test: Expr, body: Expr) -> Expr {
        self.node(Node::While {
            truth,
            test: Box::new(test),
            body: Box::new(body),
        })
    }

    /// Binds `item` afresh to `start`, `start + 1` and so on, while it is less than `end`.
    pub fn count(self, item: Var, start: Expr, end: Expr, body: Expr) -> Expr {
        let (index, limit) = (Var::fresh(), Var::fresh());
        let step = self.set(
            index,
            self.operate(Operator::Add, [self.get(index), self.int(1)]),
        );
        let turn = self.sequence([
            self.sequence([self.bind(item, self.get(index)), body]),
            step,
        ]);
        let test = self.operate(Operator::Less, [self.get(index), self.get(limit)]);
        self.sequence([
            self.bind(index, start),
            self.bind(limit, end),
            self.repeat(Truth::Strict, test, turn),
        ])
    }

    pub fn for_each(self, item: Var, source: Expr, body: Expr) -> Expr {
        self.node(Node::ForEach {
            item,
            source: Box::new(source),
            body: Box::new(body),
        })
    }

    pub fn block(self, label: Label, body: Expr) -> Expr {
        self.node(Node::Block(label, Box::new(body)))
    }

    pub fn leave(self, label: Label, value: Expr) -> Expr {
        self.node(Node::Break(label, Box::new(value)))
    }

    pub fn throw(self, value: Expr) -> Expr {
        self.node(Node::Throw(Box::new(value)))
    }

    pub fn catch(self, body: Expr, error: Var, record: Var, handler: Expr) -> Expr {
        self.node(Node::Catch {
            body: Box::new(body),
            error,
            record,
            handler: Box::new(handler),
        })
    }

    pub fn rethrow(self, record: Expr) -> Expr {
        self.node(Node::Rethrow(Box::new(record)))
    }

    pub fn finally(self, body: Expr, cleanup: Expr) -> Expr {
        self.node(Node::Finally {
            body: Box::new(body),
            cleanup: Box::new(cleanup),
        })
    }
}

fn record_keys(entries: &[(Expr, Expr)]) -> Option<Vec<Constant>> {
    if entries.len() > MAX_RECORD {
        return None;
    }
    let mut seen = foldhash::HashSet::default();
    let distinct = entries.iter().map(|(key, _)| match &key.node {
        Node::Constant(key @ Constant::Text(text)) => {
            seen.insert((true, text.as_str())).then(|| key.clone())
        }
        Node::Constant(key @ Constant::Symbol(name)) => {
            seen.insert((false, name.name())).then(|| key.clone())
        }
        _ => None,
    });
    distinct.collect()
}
