//! The parts of the grammar that hold names rather than expressions: types, block headers, targets and `use`.

use std::sync::Arc;

use chumsky::prelude::*;

use super::combinators::{Parses, Rule, bracketed, keyword, mark, required, word};
use super::token::{Mark, Token};
use super::tree::{Block, Name, Parameter, Target, Text, Type, Use};

/// The name of a class or constant.
pub fn global_name<'t>() -> impl Parses<'t, Text> {
    select! { Token::Word(name) => name, Token::Global(name) => name }
}

pub fn name<'t>() -> impl Parses<'t, Name> {
    select! {
        Token::Word(name) => Name::Plain(name),
        Token::Field(name) => Name::Field(name),
        Token::Global(name) => Name::Global(name),
    }
}

pub fn annotation<'t>() -> Rule<'t, Type> {
    recursive(|inner| {
        let returns = mark(Mark::BlockReturn)
            .ignore_then(inner.clone())
            .map(Box::new)
            .or_not();
        let arguments = bracketed(
            Mark::OpenParen,
            inner.repeated().collect().then(returns),
            Mark::CloseParen,
        );
        global_name()
            .labelled("a type")
            .then(arguments.or_not())
            .map(|(name, rest)| {
                let (arguments, returns) = rest.unwrap_or_default();
                Type {
                    name,
                    arguments,
                    returns,
                }
            })
    })
    .boxed()
}

/// `#name |parameters ^Type { guard } - locals|`, as a block with no body yet.
pub fn header<'t>(
    annotation: Rule<'t, Type>,
    block: impl Parses<'t, Arc<Block>>,
) -> Rule<'t, Block> {
    let parameters = select! { Token::Word(name) => name, Token::Field(name) => name }
        .labelled("a parameter")
        .then(mark(Mark::Colon).ignore_then(annotation.clone()).or_not())
        .map_with(|(name, annotation), extra| Parameter {
            name,
            annotation,
            span: extra.span(),
        })
        .repeated()
        .collect::<Vec<_>>()
        .boxed();
    let inside = group((
        parameters.clone(),
        mark(Mark::BlockReturn).ignore_then(annotation).or_not(),
        block.or_not(),
        mark(Mark::Minus)
            .ignore_then(parameters)
            .or_not()
            .map(Option::unwrap_or_default),
    ))
    .map(|(parameters, returns, guard, locals)| Block {
        parameters,
        returns,
        guard,
        locals,
        ..Block::default()
    });
    let bars =
        bracketed(Mark::Bar, inside, Mark::Bar).or(mark(Mark::Or).map(|()| Block::default()));
    select! { Token::Symbol(name) => name }
        .or_not()
        .then(bars)
        .map(|(name, block)| Block { name, ..block })
        .boxed()
}

pub fn targets<'t>() -> Rule<'t, Vec<Target>> {
    recursive(|inner| {
        let named = name()
            .map(|name| (!matches!(&name, Name::Plain(word) if &**word == "_")).then_some(name));
        choice((
            named.clone().map_with(|name, extra| {
                name.map_or(Target::Ignore, |name| Target::One(name, extra.span()))
            }),
            mark(Mark::Star)
                .ignore_then(named)
                .map_with(|name, extra| Target::Rest(name, extra.span())),
            inner
                .delimited_by(mark(Mark::OpenParen), mark(Mark::CloseParen))
                .map(Target::Nested),
        ))
        .labelled("a name")
        .repeated()
        .at_least(1)
        .collect()
    })
    .boxed()
}

pub fn use_statement<'t>() -> Rule<'t, Use> {
    let package = word().then_ignore(mark(Mark::Colon)).or_not();
    let folders = word()
        .then_ignore(mark(Mark::Slash))
        .repeated()
        .collect::<Vec<Text>>();
    let last = word().map(Some).or(mark(Mark::Star).to(None));
    let target = group((package, folders, last)).map(|(package, mut parts, last)| {
        let glob = last.is_none();
        parts.extend(last);
        Use {
            package,
            path: parts.join("/"),
            glob,
        }
    });
    keyword("use")
        .then(word().rewind())
        .ignore_then(required(target))
        .boxed()
}
