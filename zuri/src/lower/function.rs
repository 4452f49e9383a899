use shared_runtime::code::{At, ClassId, Expr, Label, Lambda, Operator, Rest, Symbol, Var};

use super::scope::Kind;
use super::statement::any;
use super::{Frame, Lowered, Lowerer, TRUTH};
use crate::library::annotation::{self, Expectation, Type};
use crate::syntax::tree::{Annotation, Function, Name};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A function, which shares the `self` of any method around it.
    Plain,
    Method,
    Constructor,
    /// A static method, or one of an extension.
    Static,
}

impl<'s> Lowerer<'s> {
    pub(super) fn function(
        &mut self,
        name: &str,
        function: &Function<'s>,
        role: Role,
    ) -> Lowered<Lambda> {
        let (at, exit, name) = (At(function.span), Label::fresh(), Symbol::new(name));
        let receiver = matches!(role, Role::Method | Role::Constructor).then(Var::fresh);
        let this = if role == Role::Plain {
            self.frame.this
        } else {
            receiver
        };
        let constructing = role == Role::Constructor;
        let mut params = Vec::from_iter(receiver);
        let body = self.within(
            Frame {
                exit: Some(exit),
                turn: None,
                this,
                constructing,
                ..self.frame
            },
            |this| {
                this.scoped(function.span, |this, steps| {
                    let mut checks = Vec::new();
                    for (index, parameter) in function.parameters.iter().enumerate() {
                        let annotation = parameter.annotation.as_ref();
                        // A class is looked up before any parameter can hide it.
                        checks.push(
                            annotation.and_then(|it| this.expect(name, index, parameter.name, it)),
                        );
                    }
                    for (parameter, check) in function.parameters.iter().zip(checks) {
                        let var = this.scopes.add_local(parameter.name, Kind::Variable)?;
                        params.push(var);
                        steps.extend(check.map(|check| check.of(At(parameter.name.span), var)));
                    }
                    steps.push(this.scoped(function.span, |this, steps| {
                        this.statements(&function.body, steps)
                    })?);
                    steps.push(
                        receiver
                            .filter(|_| constructing)
                            .map_or(at.nil(), |receiver| at.get(receiver)),
                    );
                    Ok(())
                })
            },
        )?;
        let rest = params.pop_if(|_| function.variadic).map(|var| Rest {
            var,
            class: ClassId::LIST,
        });
        Ok(Lambda {
            rest,
            library: self.module.is_built_in(),
            ..Lambda::new(name, params, at.block(exit, body))
        })
    }

    /// The check for a parameter, unless its annotation admits everything.
    fn expect(
        &self,
        function: Symbol,
        index: usize,
        parameter: Name,
        annotation: &Annotation,
    ) -> Option<Check> {
        let (mut types, mut classes) = (Vec::new(), Vec::new());
        for path in &annotation.alternatives {
            let built_in = Type::named(path[0].text).filter(|_| path.len() == 1);
            if path[0].text == "any" {
                return None;
            }
            if built_in.is_none() {
                let member =
                    |object, name: &Name| At(name.span).field(object, Symbol::new(name.text));
                let (class, at) = (
                    path[1..].iter().fold(self.scopes.read(path[0]), member),
                    At(path[0].span),
                );
                // A name that nothing defines matches no value.
                classes.push(match self.scopes.knows(path[0].text) {
                    true => class,
                    false => at.catch(class, Var::fresh(), Var::fresh(), at.nil()),
                });
            }
            types.push((Symbol::new(path[path.len() - 1].text), built_in));
        }
        let expectation = Expectation {
            function,
            parameter: Symbol::new(parameter.text),
            index,
            types,
        };
        Some(Check {
            expectation,
            optional: annotation.optional,
            classes,
        })
    }
}

struct Check {
    expectation: Expectation,
    optional: bool,
    classes: Vec<Expr>,
}

impl Check {
    /// Tests the commonest cases in line, and leaves the rest to a native.
    fn of(self, at: At, var: Var) -> Expr {
        let certain = self
            .expectation
            .types
            .iter()
            .filter_map(|(_, built_in)| *built_in)
            .flat_map(|it| it.classes);
        let mut tests: Vec<Expr> = certain.map(|&class| at.is(at.get(var), class)).collect();
        tests.extend(
            self.optional
                .then(|| at.operate(Operator::Identical, [at.get(var), at.nil()])),
        );
        let arguments = [at.data(Box::leak(Box::new(self.expectation))), at.get(var)];
        let check = at.native(
            &annotation::CHECK,
            arguments.into_iter().chain(self.classes),
        );
        at.branch(TRUTH, any(at, tests), at.nil(), check)
    }
}
