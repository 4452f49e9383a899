use chumsky::prelude::*;

use super::expression::expression;
use super::grammar::*;
use super::token::{Keyword, Mark, Token};
use super::tree::*;

pub fn program<'t, 's: 't>() -> Rule<'t, 's, Vec<Stmt<'s>>> {
    let statement = recursive(|statement| {
        let statement = statement.boxed();
        let braced = sequence(statement.clone())
            .delimited_by(token(Mark::OpenBrace), token(Mark::CloseBrace));
        let block = committed(line_break().ignore_then(braced).boxed());
        let expr = recursive(|expr| expression(expr.boxed(), block.clone())).boxed();
        let body = line_break().ignore_then(statement).boxed();
        Rules { expr, block, body }.statement()
    });
    sequence(statement.boxed())
}

fn separator<'t, 's: 't>() -> impl Piece<'t, 's, ()> {
    select! { Token::Newline => (), Token::Mark(Mark::Semicolon) => () }
}

fn sequence<'t, 's: 't, T: 't>(item: Rule<'t, 's, T>) -> Rule<'t, 's, Vec<T>> {
    let separators = separator().repeated();
    separators
        .clone()
        .ignore_then(item.then_ignore(separators).repeated().collect())
        .boxed()
}

/// What follows a statement that has no closing brace.
fn terminator<'t, 's: 't>() -> Rule<'t, 's, ()> {
    let closer = select! {
        Token::Mark(Mark::CloseBrace) => (),
        Token::Keyword(Keyword::Else | Keyword::When | Keyword::Default) => (),
    };
    choice((separator(), closer.rewind(), end()))
        .labelled("the end of the line")
        .boxed()
}

/// The rules through which statements recurse.
struct Rules<'t, 's> {
    expr: Rule<'t, 's, Expr<'s>>,
    block: Rule<'t, 's, Vec<Stmt<'s>>>,
    /// One statement, which is usually a block.
    body: Rule<'t, 's, Stmt<'s>>,
}

type Kind<'t, 's> = Rule<'t, 's, StmtKind<'s>>;

impl<'t, 's: 't> Rules<'t, 's> {
    fn statement(&self) -> Rule<'t, 's, Stmt<'s>> {
        let function =
            token(Keyword::Def).ignore_then(committed(name().then(self.function()).boxed()));
        let kind = choice([
            self.block_statement(),
            function
                .map(|(name, function)| StmtKind::Function(name, Box::new(function)))
                .boxed(),
            self.simple_statement(),
            self.if_statement(),
            self.while_loop(),
            self.iter_loop(),
            self.for_loop(),
            self.using(),
            self.catch(),
            self.class(),
        ]);
        nested(
            kind.labelled("a statement")
                .map_with(|kind, e| Stmt {
                    kind,
                    span: e.span(),
                })
                .boxed(),
        )
    }

    /// A `{` starts a block, unless no block could go on as it does: `{ a: 1 }`, `{ a, b }`, `{}.keys()`.
    fn block_statement(&self) -> Kind<'t, 's> {
        let is_dict = custom::<_, Tokens<'t, 's>, bool, Extra<'t, 's>>(|input| {
            let start = input.save();
            let ahead = [input.next(), input.next(), input.next()];
            input.rewind(start);
            Ok(matches!(
                ahead,
                [_, _, Some(Token::Mark(Mark::Colon))]
                    | [_, Some(Token::Name(_)), Some(Token::Mark(Mark::Comma))]
                    | [
                        _,
                        Some(Token::Mark(Mark::CloseBrace)),
                        Some(Token::Mark(Mark::Dot))
                    ]
            ))
        });
        is_dict
            .filter(|is_dict| !is_dict)
            .ignore_then(self.block.clone())
            .map(StmtKind::Block)
            .boxed()
    }

    fn simple_statement(&self) -> Kind<'t, 's> {
        let expr = || self.expr.clone();
        let message = token(Mark::Comma)
            .ignore_then(expr())
            .map(Box::new)
            .or_not();
        let do_while = token(Keyword::Do)
            .ignore_then(self.body.clone().map(Box::new))
            .then_ignore(line_break().then(token(Keyword::While)))
            .then(expr());
        choice([
            declaration_keyword()
                .then(self.variables())
                .map_with(declare)
                .map(StmtKind::Variables)
                .boxed(),
            token(Keyword::Echo)
                .ignore_then(expr())
                .map(StmtKind::Echo)
                .boxed(),
            token(Keyword::Return)
                .ignore_then(expr().or_not())
                .map(StmtKind::Return)
                .boxed(),
            token(Keyword::Raise)
                .ignore_then(expr())
                .map(StmtKind::Raise)
                .boxed(),
            token(Keyword::Break).map(|()| StmtKind::Break).boxed(),
            token(Keyword::Continue)
                .map(|()| StmtKind::Continue)
                .boxed(),
            token(Keyword::Assert)
                .ignore_then(expr())
                .then(message)
                .map(|(test, message)| StmtKind::Assert { test, message })
                .boxed(),
            do_while
                .map(|(body, test)| StmtKind::DoWhile { body, test })
                .boxed(),
            import(),
            expr().map(StmtKind::Expr).boxed(),
        ])
        .then_ignore(terminator())
        .boxed()
    }

    fn variables(&self) -> Rule<'t, 's, Vec<Variable<'s>>> {
        name()
            .then_ignore(annotation())
            .then(token(Mark::Assign).ignore_then(self.expr.clone()).or_not())
            .map(|(name, value)| Variable {
                name,
                value,
                constant: false,
            })
            .separated_by(token(Mark::Comma))
            .at_least(1)
            .collect()
            .boxed()
    }

    /// A named function or method, from its parameters on.
    fn function(&self) -> Rule<'t, 's, Function<'s>> {
        parameters()
            .then(self.block.clone())
            .map_with(|((parameters, variadic), body), e| Function {
                parameters,
                variadic,
                body,
                span: e.span(),
            })
            .boxed()
    }

    fn if_statement(&self) -> Kind<'t, 's> {
        let branch = token(Keyword::If)
            .ignore_then(self.expr.clone())
            .then(self.body.clone());
        let otherwise = token(Keyword::Else)
            .ignore_then(self.body.clone())
            .map(Box::new);
        committed(branch.boxed())
            .separated_by(token(Keyword::Else))
            .at_least(1)
            .collect()
            .then(otherwise.or_not())
            .map(|(branches, otherwise)| StmtKind::If {
                branches,
                otherwise,
            })
            .boxed()
    }

    fn while_loop(&self) -> Kind<'t, 's> {
        token(Keyword::While)
            .ignore_then(self.expr.clone())
            .then(self.body.clone())
            .map(|(test, body)| Loop {
                variables: Vec::new(),
                test: Some(test),
                updates: Vec::new(),
                body,
            })
            .map(|looped| StmtKind::Loop(Box::new(looped)))
            .boxed()
    }

    fn iter_loop(&self) -> Kind<'t, 's> {
        let variables = flag(Keyword::Var).ignore_then(self.variables()).or_not();
        let updates = self.expr.clone().separated_by(token(Mark::Comma)).collect();
        let no_updates = token(Mark::OpenBrace).rewind().map(|()| Vec::new());
        let header = group((
            variables
                .map(Option::unwrap_or_default)
                .then_ignore(token(Mark::Semicolon)),
            self.expr
                .clone()
                .or_not()
                .then_ignore(token(Mark::Semicolon)),
            no_updates.or(updates),
        ))
        .boxed();
        let body = self.block.clone().map_with(|body, e| Stmt {
            kind: StmtKind::Block(body),
            span: e.span(),
        });
        token(Keyword::Iter)
            .ignore_then(
                header
                    .clone()
                    .delimited_by(token(Mark::OpenParen), token(Mark::CloseParen))
                    .or(header),
            )
            .then(body)
            .map(|((variables, test, updates), body)| {
                StmtKind::Loop(Box::new(Loop {
                    variables,
                    test,
                    updates,
                    body,
                }))
            })
            .boxed()
    }

    fn for_loop(&self) -> Kind<'t, 's> {
        group((
            token(Keyword::For).ignore_then(name()),
            token(Mark::Comma).ignore_then(name()).or_not(),
            token(Keyword::In).ignore_then(self.expr.clone()),
            self.body.clone(),
        ))
        .map(|(first, second, iterable, body)| {
            let (key, value) = second.map_or((None, first), |second| (Some(first), second));
            StmtKind::For(Box::new(For {
                key,
                value,
                iterable,
                body,
            }))
        })
        .boxed()
    }

    fn using(&self) -> Kind<'t, 's> {
        let candidates = self
            .expr
            .clone()
            .separated_by(token(Mark::Comma))
            .at_least(1)
            .collect();
        let arm = token(Keyword::When)
            .ignore_then(candidates)
            .then(self.body.clone());
        let default = token(Keyword::Default)
            .ignore_then(self.body.clone())
            .then_ignore(separator().repeated());
        let arms = sequence(arm.boxed()).then(default.map(Box::new).or_not());
        token(Keyword::Using)
            .ignore_then(self.expr.clone())
            .then_ignore(line_break())
            .then(arms.delimited_by(token(Mark::OpenBrace), token(Mark::CloseBrace)))
            .map(|(subject, (arms, default))| StmtKind::Using {
                subject,
                arms,
                default,
            })
            .boxed()
    }

    fn catch(&self) -> Kind<'t, 's> {
        // A block on the next line is a statement of its own.
        let handler = token(Mark::OpenBrace)
            .rewind()
            .ignore_then(self.block.clone());
        let binding = line_break()
            .then(token(Keyword::As))
            .ignore_then(name())
            .then(handler.or_not());
        token(Keyword::Catch)
            .ignore_then(self.block.clone())
            .then(binding.or_not())
            .map(|(body, binding)| {
                let (error, handler) = binding.unzip();
                StmtKind::Catch {
                    body,
                    error,
                    handler: handler.flatten(),
                }
            })
            .boxed()
    }

    fn class(&self) -> Kind<'t, 's> {
        let other = name().rewind().ignore_then(self.expr.clone());
        let base = choice((
            token(BinaryOp::Less)
                .ignore_then(other.clone())
                .map(Base::Inherits),
            token(BinaryOp::Greater)
                .ignore_then(other)
                .map(Base::Extends),
            empty().map(|()| Base::None),
        ));
        let fields = declaration_keyword()
            .then(self.variables())
            .map_with(declare)
            .then_ignore(terminator())
            .map(|fields| fields.into_iter().map(MemberKind::Field).collect());
        let method = flag(Keyword::Def)
            .ignore_then(member_name())
            .then(self.function())
            .map(|(name, function)| vec![MemberKind::Method(name, function)]);
        let members = flag(Keyword::Static)
            .then(fields.or(method))
            .labelled("a field or a method");
        let members =
            sequence(members.boxed()).delimited_by(token(Mark::OpenBrace), token(Mark::CloseBrace));
        group((
            token(Keyword::Class).ignore_then(name()),
            base.then_ignore(line_break()),
            members,
        ))
        .map(|(name, base, groups)| {
            let members = groups.into_iter().flat_map(|(is_static, kinds)| {
                kinds
                    .into_iter()
                    .map(move |kind| Member { is_static, kind })
            });
            StmtKind::Class(Box::new(Class {
                name,
                base,
                members: members.collect(),
            }))
        })
        .boxed()
    }
}

/// `var` or `const`, and whether it was `const`.
fn declaration_keyword<'t, 's: 't>() -> impl Piece<'t, 's, bool> {
    select! { Token::Keyword(Keyword::Var) => false, Token::Keyword(Keyword::Const) => true }
}

fn declare<'t, 's: 't>(
    (constant, mut variables): (bool, Vec<Variable<'s>>),
    context: &mut Context<'t, 's, '_>,
) -> Vec<Variable<'s>> {
    for variable in &mut variables {
        variable.constant = constant;
        if constant && variable.value.is_none() {
            context
                .state()
                .fail(variable.name.span, "a constant must be given a value");
        }
    }
    variables
}

fn import<'t, 's: 't>() -> Kind<'t, 's> {
    let dots = select! {
        Token::Mark(Mark::Dot) => 1,
        Token::Mark(Mark::DotDot) => 2,
        Token::Mark(Mark::Ellipsis) => 3,
    };
    let ascent = empty()
        .to(0)
        .foldl(dots.repeated(), |total: usize, dots| total + dots);
    let plain = group((
        flag(Mark::At),
        ascent.map(|dots| (dots > 0).then_some(dots / 2)),
        dotted_path(),
    ));
    // `@name` is one token.
    let exported_library =
        select! { Token::Decorator(text) = e => vec![Name { text: &text[1..], span: e.span() }] }
            .foldl(
                token(Mark::Dot).ignore_then(name()).repeated(),
                |mut path, name| {
                    path.push(name);
                    path
                },
            )
            .map(|path| (true, None, path));
    let binding = choice((
        token(Keyword::As).ignore_then(name()).map(Binding::Module),
        token(BinaryOp::Multiply)
            .delimited_by(token(Mark::OpenBrace), token(Mark::CloseBrace))
            .map(|()| Binding::Everything),
        listed(Mark::OpenBrace, name(), Mark::CloseBrace).map(Binding::Members),
    ));
    token(Keyword::Import)
        .ignore_then(plain.or(exported_library).labelled("a module's name"))
        .then(binding.or_not())
        .map(|((exported, ascent, path), binding)| {
            let binding = binding.unwrap_or(Binding::Module(path[path.len() - 1]));
            StmtKind::Import(Box::new(Import {
                exported,
                ascent,
                path,
                binding,
            }))
        })
        .boxed()
}
