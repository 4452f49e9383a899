//! Calls, arrays and dicts: everything that is made of items.
//!
//! Items that are all written out go straight into registers. With a spread, an `if` or a `for` among them,
//! they are gathered into a list first: of values for an array, and otherwise of *entries*, which are keys
//! and values in turn, with `Absent` as the key of a positional one.

use shared_runtime::code::{At, ClassId, Constant, Expr, Operator, Symbol, Truth, Var};
use shared_runtime::symbol;

use super::{Lowered, Lowerer};
use crate::library::primitives;
use crate::syntax::tree::{self, ExprKind, Item};

/// More arguments than this are gathered, rather than held in registers.
const MAX_DIRECT_ARGUMENTS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Gathering {
    Values,
    Entries,
}

impl<'s> Lowerer<'s> {
    pub(super) fn call(
        &mut self,
        callee: &'s tree::Expr<'s>,
        args: &'s [Item<'s>],
        at: At,
    ) -> Lowered {
        self.lint_call(callee, args, at);
        let (first, name) = match &callee.kind {
            ExprKind::Field(object, member) if self.builtin(callee)?.is_none() => (
                self.expression(object)?,
                Some(self.member(object, *member)?),
            ),
            _ => (self.expression(callee)?, None),
        };
        let outer = std::mem::replace(&mut self.in_argument, true);
        let is_direct = |item: &Item| matches!(item, Item::Positional(_) | Item::Keyed(..));
        let call = if args.len() <= MAX_DIRECT_ARGUMENTS && args.iter().all(is_direct) {
            let mut values = self.direct_arguments(args)?;
            match name {
                Some(name) if name == symbol!("push") && values.len() == 1 => {
                    push(at, first, values.remove(0))
                }
                Some(name) => at.send(first, name, values),
                None => at.call(first, values),
            }
        } else {
            let name = name.map_or(at.nil(), |name| at.symbol(name));
            at.native(
                &primitives::APPLY,
                [first, name, self.gather(args, Gathering::Entries, at)?],
            )
        };
        self.in_argument = outer;
        Ok(call)
    }

    fn direct_arguments(&mut self, args: &'s [Item<'s>]) -> Lowered<Vec<Expr>> {
        let mut values = Vec::new();
        for arg in args {
            if let Item::Keyed(key, _) = arg {
                values.push(At(key.span).constant(Constant::Key(Symbol::new(key.text))));
            }
            if let Item::Keyed(_, value) | Item::Positional(value) = arg {
                values.push(self.expression(value)?);
            }
        }
        Ok(values)
    }

    pub(super) fn array(&mut self, items: &'s [Item<'s>], at: At) -> Lowered {
        if items.iter().all(|item| matches!(item, Item::Positional(_))) {
            return Ok(at.list(self.direct_arguments(items)?));
        }
        self.gather(items, Gathering::Values, at)
    }

    pub(super) fn dict(&mut self, items: &'s [Item<'s>], at: At) -> Lowered {
        if !items
            .iter()
            .all(|item| matches!(item, Item::Positional(_) | Item::Keyed(..) | Item::Pair(..)))
        {
            return Ok(at.native(
                &primitives::DICT,
                [self.gather(items, Gathering::Entries, at)?],
            ));
        }
        let entries = items
            .iter()
            .filter_map(|item| self.entry(item).transpose())
            .collect::<Lowered<_>>()?;
        Ok(at.dict(entries, &primitives::DICT))
    }

    /// The key and value of an item that is written out.
    fn entry(&mut self, item: &'s Item<'s>) -> Lowered<Option<(Expr, Expr)>> {
        Ok(Some(match item {
            Item::Positional(value) => (At(value.span).absent(), self.expression(value)?),
            Item::Keyed(key, value) => (
                At(key.span).symbol(Symbol::new(key.text)),
                self.expression(value)?,
            ),
            Item::Pair(key, value) => (self.expression(key)?, self.expression(value)?),
            Item::Spread(_) | Item::If(_) | Item::For(_) => return Ok(None),
        }))
    }

    fn gather(&mut self, items: &'s [Item<'s>], how: Gathering, at: At) -> Lowered {
        let list = Var::fresh();
        Ok(at.sequence([
            at.bind(list, at.list([])),
            self.add_items(list, items, how, at)?,
            at.get(list),
        ]))
    }

    fn add_items(&mut self, list: Var, items: &'s [Item<'s>], how: Gathering, at: At) -> Lowered {
        let append = |value| at.operate(Operator::Append, [at.get(list), value]);
        let mut nested = |this: &mut Self, body| this.add_items(list, body, how, at);
        let mut steps = Vec::new();
        for item in items {
            match item {
                Item::If(choice) => steps.push(self.conditional(choice, at, &mut nested)?),
                Item::For(each) => steps.push(self.for_loop(each, &mut nested)?),
                Item::Spread(values) => {
                    let spread = if how == Gathering::Values {
                        &primitives::EXTEND
                    } else {
                        &primitives::SPREAD
                    };
                    steps.push(
                        At(values.span).native(spread, [at.get(list), self.expression(values)?]),
                    );
                }
                // Both are evaluated before either is added, in case the value leaves the loop that it is in.
                _ => steps.extend(self.entry(item)?.map(|(key, value)| match how {
                    Gathering::Values => append(value),
                    Gathering::Entries => at.with(key, |key| {
                        at.with(value, |value| {
                            at.sequence([append(at.get(key)), append(at.get(value))])
                        })
                    }),
                })),
            }
        }
        Ok(at.sequence(steps))
    }
}

/// `Array` is closed, so its `push` can be done in place.
fn push(at: At, receiver: Expr, value: Expr) -> Expr {
    at.with(receiver, |receiver| {
        at.with(value, |value| {
            let append = at.sequence([
                at.operate(Operator::Append, [at.get(receiver), at.get(value)]),
                at.nil(),
            ]);
            let send = at.send(at.get(receiver), symbol!("push"), [at.get(value)]);
            at.branch(
                Truth::Strict,
                at.is(at.get(receiver), ClassId::LIST),
                append,
                send,
            )
        })
    })
}
