//! Sends. Those that have an instruction use it, and reach the method only when its fast path does not apply.

use shared_runtime::code::{At, Expr, Operator, Symbol, Truth, Var};
use shared_runtime::source::Diagnostic;
use shared_runtime::symbol;

use super::{Lowered, Lowerer, Requirement, Use, global};
use crate::library::{built_in_named, primitive, units};
use crate::syntax::tree::{self, Block, Kind, Name, Send, Text};

/// The longest chain of `+` that becomes one concatenation. Each link looks this far down.
const MAX_JOINED: usize = 16;

macro_rules! operators {
    ($($selector:literal $operator:ident)*) => {
        pub(super) fn operator_for(selector: &str) -> Option<Operator> {
            match selector {
                $($selector => Some(Operator::$operator),)*
                _ => None,
            }
        }

        /// The send that an instruction stands for.
        pub fn selector_for(operator: Operator) -> Option<Symbol> {
            match operator {
                $(Operator::$operator => Some(symbol!($selector)),)*
                _ => None,
            }
        }
    };
}

operators! {
    "+:" Add "-:" Subtract "*:" Multiply "/:" Quotient "%:" Remainder "-" Negate "!" Not
    "<:" Less "<=:" LessEqual ">:" Greater ">=:" GreaterEqual "==:" Equal "!=:" NotEqual
    "at:" GetIndex "at:put:" SetIndex "add:" Append "count" Count
}

/// Stands for `new:` with a block that has bound these names. Their values are its arguments.
pub fn constructor_selector(names: &[Text]) -> Symbol {
    Symbol::new(
        &names
            .iter()
            .fold("new: ".to_owned(), |selector, name| selector + name + " "),
    )
}

/// Stands for `valueWithArgs:` with a List that was never built. Its elements are the arguments.
pub fn spread_selector() -> Symbol {
    symbol!("valueWithArgs: ")
}

fn names(expr: &tree::Expr, wanted: &str) -> bool {
    matches!(&expr.kind, Kind::Name(Name::Plain(name) | Name::Global(name)) if **name == *wanted)
}

/// The operands of `'text' + a + b`, which can only be a concatenation.
fn joined_parts(mut send: &Send) -> Option<Vec<&tree::Expr>> {
    let mut parts = Vec::new();
    while &*send.selector == "+:" && parts.len() < MAX_JOINED {
        parts.extend(&send.arguments);
        match &send.receiver.kind {
            Kind::String(_) | Kind::Template(_) => {
                return Some(
                    std::iter::once(&send.receiver)
                        .chain(parts.into_iter().rev())
                        .collect(),
                );
            }
            Kind::Send(inner) => send = inner,
            _ => break,
        }
    }
    None
}

fn only_binds(block: &Block) -> bool {
    block
        .body
        .iter()
        .all(|statement| matches!(statement.kind, Kind::Declare { .. } | Kind::Assign { .. }))
}

impl Lowerer {
    pub(super) fn send(&mut self, send: &Send, usage: Use) -> Lowered {
        let Send {
            receiver,
            selector,
            arguments,
            site,
        } = send;
        let at = At(*site);
        if self.library.is_some() && names(receiver, "Primitive") {
            let native = primitive(selector)
                .ok_or_else(|| Diagnostic::error(*site, "there is no such primitive"))?;
            return Ok(at.native(native, self.values(arguments)?));
        }
        for special in [Self::control, Self::send_to_checked, Self::shortcut] {
            if let Some(lowered) = special(self, send, usage)? {
                return Ok(lowered);
            }
        }
        let (receiver, arguments) = (self.value(receiver)?, self.values(arguments)?);
        // `SetIndex` gives the value where the method gives the receiver.
        Ok(
            match operator_for(selector)
                .filter(|&operator| self.has_fast_path(operator))
                .filter(|&operator| operator != Operator::SetIndex || usage == Use::Effect)
            {
                Some(operator) => at.operate(operator, std::iter::once(receiver).chain(arguments)),
                None => at.send(receiver, Symbol::new(selector), arguments),
            },
        )
    }

    /// The sends whose written form says enough to do better than the general way.
    fn shortcut(&mut self, send: &Send, _: Use) -> Lowered<Option<Expr>> {
        let Send {
            receiver,
            selector,
            arguments,
            site,
        } = send;
        let at = At(*site);
        let argument = arguments.first().map(|argument| &argument.kind);
        let is_same = |left, right| at.operate(Operator::Identical, [left, right]);
        Ok(Some(match (&**selector, &receiver.kind, argument) {
            ("-", Kind::Integer(value), _) => at.int(-value),
            ("-", Kind::Double(value), _) => at.float(0.0 - value),
            ("%", ..) => self.interpolate(receiver, at)?,
            ("+:", ..)
                if self.has_fast_path(Operator::Add)
                    && let Some(parts) = joined_parts(send) =>
            {
                at.operate(
                    Operator::Concat,
                    parts
                        .into_iter()
                        .map(|part| self.value(part))
                        .collect::<Lowered<Vec<_>>>()?,
                )
            }
            ("defined?", ..) if self.is_standard(selector) => {
                at.negate(Truth::Strict, is_same(self.value(receiver)?, at.nil()))
            }
            ("==:" | "!=:", _, Some(Kind::Nil | Kind::Boolean(_)))
                if self.is_standard("==:") && self.is_standard("!=:") =>
            {
                let same = is_same(self.value(receiver)?, self.value(&arguments[0])?);
                if &**selector == "==:" {
                    same
                } else {
                    at.negate(Truth::Strict, same)
                }
            }
            // In the library, `List ~ x` asks only whether `x` is an instance, and is false for `List` itself.
            ("~:", Kind::Name(Name::Plain(class) | Name::Global(class)), _)
                if self.library.is_some() && built_in_named(class).is_some() =>
            {
                let requirement = Box::leak(Box::new(Requirement {
                    class: global(class),
                    or_nil: false,
                    or_class: false,
                    element: None,
                }));
                at.with(self.value(&arguments[0])?, |subject| {
                    requirement.test(subject, at)
                })
            }
            ("valueWithArgs:", _, Some(Kind::List(items))) => at.send(
                self.value(receiver)?,
                spread_selector(),
                self.values(items)?,
            ),
            ("valueWithSelfOrArg:", ..) => {
                let (block, item) = (self.value(receiver)?, self.value(&arguments[0])?);
                at.with(block, |block| {
                    at.with(item, |item| {
                        at.call(at.get(block), [at.get(item), at.get(item)])
                    })
                })
            }
            ("new:", _, Some(Kind::Block(block))) if !names(receiver, "Fiber") => {
                let lowered = self.value(receiver)?;
                if only_binds(block) && self.is_standard(selector) {
                    let class = Var::fresh();
                    at.sequence([at.bind(class, lowered), self.configure(class, block)?])
                } else {
                    at.send(lowered, symbol!("new:"), [self.closure(block, true)?])
                }
            }
            _ => return Ok(None),
        }))
    }

    /// `%` on a computed string, whose parts may mention any name in scope.
    fn interpolate(&mut self, template: &tree::Expr, at: At) -> Lowered {
        let template = self.value(template)?;
        let names = self.scopes.visible();
        let values: Vec<Expr> = names
            .iter()
            .map(|name| self.read(&Name::Plain(name.clone()), at))
            .collect();
        let names = at.data(Box::leak(Box::new(names)));
        Ok(at.native(
            &units::INTERPOLATE,
            [template, self.this(at), names, at.list(values)],
        ))
    }
}
