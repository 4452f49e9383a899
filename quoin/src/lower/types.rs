//! Annotations, where they act at run time: on methods' parameters, handlers and collection literals.

use shared_runtime::code::{At, ClassId, Expr, Global, Label, Operator, Truth, Var};

use super::{Lowered, Lowerer, global};
use crate::library::{built_in_named, dispatch, id};
use crate::syntax::tree::{self, Kind, Type};

/// What an annotation asks of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub class: Global,
    pub or_nil: bool,
    /// Whether the class itself will do, as it does in a program but not in the library.
    pub or_class: bool,
    /// The class that a collection must be tagged with.
    pub element: Option<Global>,
}

impl Lowerer {
    /// `None` if every value will do.
    pub(super) fn requirement(&self, annotation: &Type) -> Option<Requirement> {
        let name = annotation
            .name
            .strip_suffix('?')
            .unwrap_or(&annotation.name);
        if matches!(name, "Object" | "Any")
            || self
                .type_variables
                .iter()
                .any(|variable| **variable == *name)
        {
            return None;
        }
        let element = annotation
            .arguments
            .last()
            .filter(|_| matches!(name, "List" | "Map" | "Set"));
        Some(Requirement {
            class: global(name),
            or_nil: name.len() < annotation.name.len(),
            or_class: self.library.is_none(),
            element: element.and_then(|element| Some(self.requirement(element)?.class)),
        })
    }
}

impl Requirement {
    /// A test of `var`, which for a built-in class usually takes one instruction.
    pub(super) fn test(&'static self, var: Var, at: At) -> Expr {
        let mut test = at.native(&dispatch::CONFORMS, [at.get(var), at.data(self)]);
        if self.or_nil {
            test = at.or(
                Truth::Strict,
                at.operate(Operator::Identical, [at.get(var), at.nil()]),
                test,
            );
        }
        match self.exact_class() {
            Some(class) => at.or(Truth::Strict, at.is(at.get(var), class), test),
            None => test,
        }
    }

    fn exact_class(&self) -> Option<ClassId> {
        built_in_named(self.class.name().name())
            .filter(|&class| self.element.is_none() && class != id::CLASS)
    }
}

pub(super) fn is_double(annotation: Option<&Type>) -> bool {
    annotation.is_some_and(|annotation| matches!(&*annotation.name, "Double" | "Double?"))
}

impl Lowerer {
    /// An Integer literal stands for a Double where an annotation asks for one.
    pub(super) fn promoting(&mut self, wants_double: bool, expr: &tree::Expr) -> Lowered {
        match expr.kind {
            Kind::Integer(whole) if wants_double => Ok(At(expr.span).float(whole as f64)),
            _ => self.value(expr),
        }
    }

    /// What is returned from the block that `label` ends.
    pub(super) fn result(&mut self, label: Label, expr: &tree::Expr) -> Lowered {
        self.promoting(self.giving_doubles.contains(&label), expr)
    }
}
