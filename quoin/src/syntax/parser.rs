//! Statements and expressions.

use std::sync::Arc;

use chumsky::extra::SimpleState;
use chumsky::pratt::{Operator, infix, left};
use chumsky::prelude::*;
use shared_runtime::source::parse::diagnose;
use shared_runtime::source::{Diagnostic, Span};

use super::combinators::{
    Extra, Parses, Rule, State, Tokens, before_assignment, bracketed, keyword, mark, node, operand,
    required, word,
};
use super::header::{annotation, global_name, header, name, targets, use_statement};
use super::token::{Mark, Token};
use super::tree::{Block, Expr, Kind, Name, Send, Target, Text, Type};

pub fn parse(tokens: &[(Token, Span)], end: Span) -> Result<Vec<Expr>, Diagnostic> {
    let mut state = SimpleState(State::default());
    let result = statements()
        .parse_with_state(tokens.split_token_span(end), &mut state)
        .into_result();
    match state.failure.take() {
        Some(failure) => Err(failure),
        None => result.map_err(|errors| diagnose(&errors[0])),
    }
}

/// A send that still lacks its receiver.
#[derive(Clone)]
struct Message {
    selector: Text,
    arguments: Vec<Expr>,
    site: Span,
}

impl Message {
    fn to(self, receiver: Expr) -> Kind {
        let Message {
            selector,
            arguments,
            site,
        } = self;
        Kind::Send(Box::new(Send {
            receiver,
            selector,
            arguments,
            site,
        }))
    }
}

/// The send of one argument to a global, which several pieces of syntax stand for.
fn send_to_global(global: &str, selector: &str, argument: Expr, site: Span) -> Kind {
    let receiver = Expr::new(Kind::Name(Name::Global(global.into())), site);
    Message {
        selector: selector.into(),
        arguments: vec![argument],
        site,
    }
    .to(receiver)
}

fn statements<'t>() -> impl Parses<'t, Vec<Expr>> {
    recursive(|statements| {
        let annotation = annotation();
        let block = recursive(|block| {
            let inside = header(annotation.clone(), block)
                .or_not()
                .then(statements.clone());
            bracketed(Mark::OpenBrace, inside, Mark::CloseBrace).map_with(
                |(header, body), extra| {
                    Arc::new(Block {
                        body,
                        span: extra.span(),
                        ..header.unwrap_or_default()
                    })
                },
            )
        });
        let expression = expression(block.boxed(), statements.boxed());
        let semicolons = mark(Mark::Semicolon).repeated();
        statement(expression, annotation)
            .then_ignore(semicolons)
            .repeated()
            .collect()
    })
}

fn statement<'t>(expression: Rule<'t, Expr>, annotation: Rule<'t, Type>) -> Rule<'t, Expr> {
    let value = required(expression.clone()).map(Box::new);
    let assigned = mark(Mark::Equals).ignore_then(value.clone());
    let targets = targets();

    let annotated = name()
        .map_with(|name, extra| vec![Target::One(name, extra.span())])
        .then_ignore(mark(Mark::Colon))
        .then(required(annotation).map(|annotation| Some(Box::new(annotation))));
    let pattern = annotated.or(targets.clone().map(|targets| (targets, None)));
    let starts_pattern =
        choice((name().ignored(), mark(Mark::Star), mark(Mark::OpenParen))).rewind();
    let declaration = choice((keyword("var").to(true), keyword("let").to(false)))
        .then_ignore(starts_pattern)
        .then(required(pattern.then(assigned.clone())))
        .map(|(mutable, ((targets, annotation), value))| Kind::Declare {
            mutable,
            targets,
            annotation,
            value,
        });
    let assignment = before_assignment()
        .ignore_then(required(targets.then(assigned)))
        .map(|(targets, value)| Kind::Assign { targets, value });
    let placeholder = select! {
        Token::Mark(Mark::NotWritten) => ("NotImplementedError", "throw:", "not implemented"),
        Token::Mark(Mark::Unreachable) => ("UnreachableError", "throw:", "reached unreachable code"),
        Token::Mark(Mark::Suspicious) => ("Log", "warn:", "reached `???` placeholder"),
    }
    .map_with(|(global, selector, text), extra| {
        send_to_global(global, selector, Expr::new(Kind::String(text.into()), extra.span()), extra.span())
    });

    node(choice((
        use_statement().map(|unit| Kind::Use(Box::new(unit))),
        mark(Mark::MethodReturn)
            .ignore_then(value.clone())
            .map(Kind::MethodReturn),
        mark(Mark::BlockReturn)
            .ignore_then(value)
            .map(Kind::BlockReturn),
        declaration,
        assignment,
        placeholder,
    )))
    .or(expression)
    .labelled("a statement")
    .boxed()
}

/// What follows an operand and binds tighter than any infix operator.
enum Suffix {
    Message(Message),
    Extend(Arc<Block>),
}

fn expression<'t>(block: Rule<'t, Arc<Block>>, statements: Rule<'t, Vec<Expr>>) -> Rule<'t, Expr> {
    recursive(|expression| {
        let expression = expression.boxed();
        let operand = operand(expression.clone());
        let message = message(operand.clone());
        let to_self = message.clone().map(|message| {
            let receiver = Expr::new(Kind::This, message.site);
            message.to(receiver)
        });
        let yielded = mark(Mark::Yield)
            .to_span()
            .then(operand.clone())
            .map(|(site, value)| send_to_global("Fiber", "yield:", value, site));
        let primary = node(choice((
            definition(operand, block.clone()),
            atom(),
            block.clone().map(Kind::Block),
            to_self,
            yielded,
            collection(expression.clone(), statements),
        )))
        .or(bracketed(Mark::OpenParen, expression, Mark::CloseParen))
        .labelled("an expression");

        let prefix =
            select! { Token::Mark(mark @ (Mark::Plus | Mark::Minus | Mark::Not | Mark::Percent)) => mark }
                .map_with(|mark, extra| Message {
                    selector: mark.text().into(),
                    arguments: vec![],
                    site: extra.span(),
                });
        let prefixed = prefix
            .repeated()
            .foldr_with(primary, |message, value, extra| {
                let span = extra.span();
                extra.state().node(message.to(value), span)
            })
            .labelled("an expression");

        let suffix = message
            .map(Suffix::Message)
            .or(mark(Mark::Extend).ignore_then(required(block)).map(Suffix::Extend))
            .labelled("an operator");
        let suffixed = prefixed.foldl_with(suffix.repeated(), |target, suffix, extra| {
            let kind = match suffix {
                Suffix::Message(message) => message.to(target),
                Suffix::Extend(body) => Kind::Extend { target: Box::new(target), body },
            };
            let span = extra.span();
            extra.state().node(kind, span)
        });

        suffixed.boxed().pratt(
            [
                binary(1, &[Mark::Or]),
                binary(2, &[Mark::And]),
                binary(3, &[Mark::Equal, Mark::NotEqual]),
                binary(4, &[Mark::Less, Mark::LessOrEqual, Mark::Greater, Mark::GreaterOrEqual]),
                binary(5, &[Mark::Match]),
                binary(6, &[Mark::Range]),
                binary(7, &[Mark::Plus, Mark::Minus]),
                binary(8, &[Mark::Star, Mark::Slash, Mark::Percent]),
            ]
            .to_vec(),
        )
    })
    .boxed()
}

fn binary<'t>(
    power: u16,
    marks: &'static [Mark],
) -> impl Operator<'t, Tokens<'t>, Expr, Extra<'t>> + Clone {
    let operator =
        select! { Token::Mark(mark) = extra if marks.contains(&mark) => (mark, extra.span()) };
    infix(
        left(power),
        operator.labelled("an operator"),
        |left: Expr, (mark, site), right: Expr, extra| {
            let kind = match mark {
                Mark::And => Kind::And(Box::new(left), Box::new(right)),
                Mark::Or => Kind::Or(Box::new(left), Box::new(right)),
                _ => Message {
                    selector: [mark.text(), ":"].concat().into(),
                    arguments: vec![right],
                    site,
                }
                .to(left),
            };
            let span = extra.span();
            let state: &mut SimpleState<State> = extra.state();
            state.node(kind, span)
        },
    )
}

/// `.name`, or `.keyword:argument …`, where each argument takes all that it can.
fn message<'t>(operand: Rule<'t, Expr>) -> Rule<'t, Message> {
    let keyword = word()
        .then_ignore(mark(Mark::Colon))
        .map_with(|word, extra| (word, extra.span()));
    let keywords = keyword
        .then(operand)
        .repeated()
        .at_least(1)
        .collect()
        .map(keyword_message);
    let unary = word().map_with(|selector, extra| Message {
        selector,
        arguments: vec![],
        site: extra.span(),
    });
    mark(Mark::Dot)
        .ignore_then(required(keywords.or(unary).labelled("a selector")))
        .boxed()
}

/// Joins keywords into a selector, gathering the arguments of a repeated keyword into a List.
fn keyword_message(parts: Vec<((Text, Span), Expr)>) -> Message {
    let site = parts[0].0.1;
    let mut selector = String::new();
    let mut arguments = Vec::new();
    let mut parts = parts.into_iter().peekable();
    while let Some(((keyword, span), argument)) = parts.next() {
        selector.push_str(&keyword);
        let mut repeats =
            std::iter::from_fn(|| parts.next_if(|((next, _), _)| *next == keyword)).peekable();
        if repeats.peek().is_some() {
            selector.push('+');
            let items = std::iter::once(argument)
                .chain(repeats.map(|(_, item)| item))
                .collect();
            arguments.push(Expr::new(Kind::List(items), span));
        } else {
            arguments.push(argument);
        }
        selector.push(':');
    }
    Message {
        selector: selector.into(),
        arguments,
        site,
    }
}

fn atom<'t>() -> impl Parses<'t, Kind> {
    select! {
        Token::Integer(value) => Kind::Integer(value),
        Token::Double(value) => Kind::Double(value),
        Token::String(text) => Kind::String(text),
        Token::Symbol(name) => Kind::Symbol(name),
        Token::Regex(pattern) => Kind::Regex(pattern),
        Token::Field(name) => Kind::Name(Name::Field(name)),
        Token::Global(name) => Kind::Name(Name::Global(name)),
        Token::Word(word) => match &*word {
            "nil" => Kind::Nil,
            "true" => Kind::Boolean(true),
            "false" => Kind::Boolean(false),
            "self" => Kind::This,
            _ => Kind::Name(Name::Plain(word)),
        },
    }
}

fn collection<'t>(expression: Rule<'t, Expr>, statements: Rule<'t, Vec<Expr>>) -> Rule<'t, Kind> {
    let elements = mark(Mark::Gap)
        .or_not()
        .ignore_then(expression.clone())
        .repeated()
        .collect::<Vec<_>>()
        .boxed();
    let list = bracketed(Mark::OpenList, elements.clone(), Mark::CloseParen).map(Kind::List);
    let entry = expression
        .clone()
        .then(required(mark(Mark::Colon).ignore_then(expression)));
    let string = node(select! { Token::String(text) => Kind::String(text) });
    let group = node(bracketed(Mark::OpenGroup, statements, Mark::CloseBrace).map(Kind::Group));
    let parts = string.clone().or(group).repeated().collect();
    let tagged = select! { Token::Tag(class) = extra => (class, extra.span()) }
        .then(
            string
                .map(|text| ("newUserString:", text))
                .or(node(list.clone()).map(|list| ("newUserList:", list))),
        )
        .map(|((class, site), (selector, argument))| {
            send_to_global(&class, selector, argument, site)
        });
    choice((
        list,
        bracketed(Mark::OpenMap, entry.repeated().collect(), Mark::CloseBrace).map(Kind::Map),
        bracketed(Mark::OpenSet, elements, Mark::CloseSet).map(Kind::Set),
        bracketed(Mark::OpenTemplate, parts, Mark::CloseTemplate).map(Kind::Template),
        tagged,
    ))
    .boxed()
}

fn definition<'t>(operand: Rule<'t, Expr>, block: Rule<'t, Arc<Block>>) -> Rule<'t, Kind> {
    let variables = word()
        .repeated()
        .at_least(1)
        .collect()
        .delimited_by(mark(Mark::OpenParen), mark(Mark::CloseParen));
    let variables = variables
        .or_not()
        .map(Option::unwrap_or_default)
        .then_ignore(mark(Mark::Define));
    let class = group((
        global_name(),
        variables.labelled("an operator"),
        block.clone(),
    ));
    let defined = global_name().then_ignore(mark(Mark::Define).labelled("an operator"));
    let arrow = mark(Mark::Method)
        .to(false)
        .or(mark(Mark::Override).to(true));
    choice((
        class
            .clone()
            .map(|(name, type_variables, body)| Kind::DefineClass {
                name,
                parent: None,
                type_variables,
                body,
            }),
        defined
            .clone()
            .then(class)
            .map(|(parent, (name, type_variables, body))| Kind::DefineClass {
                type_variables,
                name,
                parent: Some(parent),
                body,
            }),
        defined
            .then(operand)
            .map(|(name, value)| Kind::DefineConstant {
                name,
                value: Box::new(value),
            }),
        group((
            select! { Token::Selector(selector) => selector },
            arrow,
            required(block),
        ))
        .map(|(selector, overrides, body)| Kind::DefineMethod {
            selector,
            overrides,
            body,
        }),
    ))
    .boxed()
}
