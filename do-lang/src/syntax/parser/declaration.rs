//! Whatever introduces names: patterns, `let`, `def`, `class` and `import`.

use chumsky::prelude::*;
use shared_runtime::source::Span;

use super::{Matched, Notes, Rule, ditto, indented, keyword, lines, name, packed};
use crate::syntax::token::{Bracket, Keyword, Token};
use crate::syntax::tree::{
    self, Access, Block, Class, Def, Expr, ExprKind, Fields, Function, Import, Imported, Member,
    Name, Param, Pattern, Rest, StmtKind,
};

const SPECIAL_METHODS: [&str; 35] = [
    "add", "assign", "band", "bnot", "bool", "bor", "bxor", "call", "dbg", "div", "ediv", "eq",
    "get", "hash", "index", "init", "iter", "lt", "mod", "mul", "neg", "next", "put", "rdiv",
    "rediv", "rmod", "rsub", "set", "shl", "shr", "sink", "str", "sub", "unpack", "verbatim",
];

/// `name`, or a special method's `(name)`.
pub fn member<'t, 's: 't>() -> Rule<'t, 's, Member<'s>> {
    let special = name()
        .delimited_by(
            just(Token::Open(Bracket::Round)),
            just(Token::Close(Bracket::Round)),
        )
        .map_with(|name, e: &mut Matched<'t, 's, '_>| {
            if !SPECIAL_METHODS.contains(&name.text) {
                e.state().error(
                    name.span,
                    format!("there is no special method `({})`", name.text),
                );
            }
            Member {
                name,
                access: Access::Special,
            }
        });
    name()
        .map(|name| Member {
            name,
            access: Access::Plain,
        })
        .or(special)
        .labelled("a name")
        .boxed()
}

enum Entry<'s> {
    Param(Param<'s>),
    Rest(Rest<'s>, Span),
}

fn entry<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>, with_default: bool) -> Rule<'t, 's, Entry<'s>> {
    let symbol = |name: Name<'s>| Expr::new(ExprKind::Sym(name.text), name.span);
    let renamed = select! { Token::Colon => () }.ignore_then(name());
    let named = name().then(renamed.or_not()).map(move |names| match names {
        (key, Some(name)) => (Some(symbol(key)), name),
        (name, None) => (None, name),
    });
    let constant =
        select! { Token::Number(_) | Token::Sym(_) | Token::Quote | Token::BinQuote | Token::Open(_) => () }
            .rewind()
            .ignore_then(expr.clone())
            .map_with(|key, e: &mut Matched<'t, 's, '_>| {
                if !key.kind.is_constant() {
                    e.state().error(key.span, "a key in a pattern must be a constant");
                }
                Some(key)
            })
            .then(just(Token::Colon).ignore_then(name()));
    let default = just(Token::Equal)
        .ignore_then(expr)
        .repeated()
        .at_most(with_default.into())
        .collect::<Vec<_>>();
    let param = choice((
        named,
        ditto().map(move |name| (Some(symbol(name)), name)),
        constant,
    ))
    .then(default)
    .map(|((key, name), mut default)| {
        Entry::Param(Param {
            key,
            name,
            default: default.pop(),
        })
    });
    let rest = just(Token::Ellipsis).ignore_then(name().or_not());
    param
        .or(rest.map_with(|name, e| Entry::Rest(name.map_or(Rest::Ignored, Rest::Named), e.span())))
        .labelled("a name")
        .boxed()
}

fn gather<'s>(entries: Vec<Entry<'s>>, span: Span, notes: &mut Notes) -> Pattern<'s> {
    let mut pattern = Pattern {
        span,
        ..Pattern::default()
    };
    let (mut rest_span, mut seen_optional) = (None, false);
    for entry in entries {
        if let Some(span) = rest_span.take() {
            notes.error(span, "`...` must come last");
        }
        match entry {
            Entry::Rest(rest, span) => (pattern.rest, rest_span) = (Some(rest), Some(span)),
            Entry::Param(param) => {
                if param.key.is_none() && param.default.is_none() && seen_optional {
                    notes.error(
                        param.name.span,
                        "a required position cannot follow an optional one",
                    );
                }
                seen_optional |= param.key.is_none() && param.default.is_some();
                pattern.params.push(param);
            }
        }
    }
    pattern
}

fn horizontal<'t, 's: 't>(entry: Rule<'t, 's, Entry<'s>>) -> Rule<'t, 's, Pattern<'s>> {
    let entries = entry.separated_by(just(Token::Space)).at_least(1).collect();
    entries
        .map_with(|entries, e: &mut Matched<'t, 's, '_>| gather(entries, e.span(), e.state()))
        .boxed()
}

/// A pattern on one line. It has no defaults, because `=` ends it.
pub fn pattern<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>) -> Rule<'t, 's, Pattern<'s>> {
    horizontal(entry(expr, false))
}

pub fn vertical_pattern<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>) -> Rule<'t, 's, Pattern<'s>> {
    indented(packed(
        just(Token::Dash)
            .or_not()
            .ignore_then(entry(expr, true))
            .boxed(),
    ))
    .map_with(|entries, e: &mut Matched<'t, 's, '_>| {
        let span = e.span();
        if entries.is_empty() {
            e.state().error(span, "a pattern needs at least one name");
        }
        gather(entries, span, e.state())
    })
    .boxed()
}

/// A function's arguments have only symbols for keys.
fn parameters<'t, 's: 't>(pattern: Rule<'t, 's, Pattern<'s>>) -> Rule<'t, 's, Pattern<'s>> {
    pattern
        .map_with(|pattern, e: &mut Matched<'t, 's, '_>| {
            let mut keys = pattern.params.iter().filter_map(|param| param.key.as_ref());
            if let Some(key) = keys.find(|key| !matches!(key.kind, ExprKind::Sym(_))) {
                e.state()
                    .error(key.span, "a parameter's key must be a name");
            }
            pattern
        })
        .boxed()
}

pub fn block_parameters<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>) -> Rule<'t, 's, Pattern<'s>> {
    let between_bars = parameters(horizontal(entry(expr, true)))
        .or_not()
        .delimited_by(just(Token::Bar), just(Token::Bar));
    between_bars
        .or_not()
        .map(|params| params.flatten().unwrap_or_default())
        .boxed()
}

/// What may stand before a declaration.
struct Modifiers<'s> {
    decorators: Vec<Expr<'s>>,
    public: bool,
}

impl Modifiers<'_> {
    fn refuse_decorators(&self, notes: &mut Notes) {
        if let Some(decorator) = self.decorators.first() {
            notes.error(decorator.span, "only a `def` or a `class` can be decorated");
        }
    }
}

fn modifiers<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>) -> Rule<'t, 's, Modifiers<'s>> {
    let decorator = expr.delimited_by(
        just(Token::Open(Bracket::Square)),
        just(Token::Close(Bracket::Square)),
    );
    select! { Token::Decorator => () }
        .ignore_then(decorator)
        .then_ignore(just(Token::Newline))
        .repeated()
        .collect()
        .then(keyword(Keyword::Pub).or_not())
        .map(|(decorators, public)| Modifiers {
            decorators,
            public: public.is_some(),
        })
        .boxed()
}

enum Declared<'s> {
    Let(Pattern<'s>, Expr<'s>),
    Def(Member<'s>, Function<'s>),
    Class(Class<'s>),
}

pub fn declaration<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    command: Rule<'t, 's, Expr<'s>>,
    right_side: Rule<'t, 's, Expr<'s>>,
    body: Rule<'t, 's, Block<'s>>,
) -> Rule<'t, 's, StmtKind<'s>> {
    let def = def(expr.clone(), body);
    let declared = choice((
        keyword(Keyword::Let)
            .ignore_then(pattern(expr.clone()))
            .then(right_side)
            .map(|(p, v)| Declared::Let(p, v)),
        def.clone()
            .map(|(name, function)| Declared::Def(name, function)),
        class(expr.clone(), command, def).map(Declared::Class),
    ));
    modifiers(expr)
        .then(declared)
        .map_with(|(modifiers, declared), e: &mut Matched<'t, 's, '_>| {
            if matches!(declared, Declared::Let(..)) {
                modifiers.refuse_decorators(e.state());
            }
            let Modifiers { decorators, public } = modifiers;
            match declared {
                Declared::Let(pattern, value) => StmtKind::Let {
                    public,
                    pattern,
                    value,
                },
                Declared::Class(class) => StmtKind::Class(Box::new(Class {
                    decorators,
                    public,
                    ..class
                })),
                Declared::Def(name, function) => {
                    if name.access == Access::Special {
                        e.state()
                            .error(name.name.span, "special methods belong in a class");
                    }
                    StmtKind::Def(Box::new(Def {
                        decorators,
                        public,
                        name,
                        function,
                    }))
                }
            }
        })
        .boxed()
}

fn def<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    body: Rule<'t, 's, Block<'s>>,
) -> Rule<'t, 's, (Member<'s>, Function<'s>)> {
    let none = just([Token::Open(Bracket::Round), Token::Close(Bracket::Round)])
        .map(|_| Pattern::default());
    let on_the_line = just(Token::Space).ignore_then(horizontal(entry(expr.clone(), true)));
    let below = just(Token::Signature)
        .ignore_then(vertical_pattern(expr))
        .then_ignore(
            keyword(Keyword::Do)
                .labelled("`do` after the parameters (a function with none is written `name()`)"),
        );
    let params = parameters(
        choice((none, on_the_line, below))
            .or_not()
            .map(Option::unwrap_or_default)
            .boxed(),
    );
    keyword(Keyword::Def)
        .ignore_then(member())
        .then(
            params
                .then(body)
                .map(|(params, body)| Function { params, body }),
        )
        .boxed()
}

fn class<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    command: Rule<'t, 's, Expr<'s>>,
    def: Rule<'t, 's, (Member<'s>, Function<'s>)>,
) -> Rule<'t, 's, Class<'s>> {
    let parent = name().map(tree::variable).foldl(
        just(Token::Dot).ignore_then(name()).repeated(),
        |object, name| {
            let span = object.span.to(name.span);
            Expr::new(
                ExprKind::Field(
                    Box::new(object),
                    Member {
                        name,
                        access: Access::Plain,
                    },
                ),
                span,
            )
        },
    );
    let parents = just(Token::Colon).ignore_then(parent.separated_by(just(Token::Space)).collect());
    let fields = keyword(Keyword::Field)
        .ignore_then(
            name()
                .separated_by(just(Token::Space))
                .at_least(1)
                .collect(),
        )
        .then(just(Token::Equal).ignore_then(command).or_not());
    let members = indented(lines(
        modifiers(expr)
            .then(def.map(Ok).or(fields.map(Err)))
            .boxed(),
    ));
    keyword(Keyword::Class)
        .ignore_then(name())
        .then(parents.or_not().map(Option::unwrap_or_default))
        .then(members.or_not())
        .map_with(|((name, parents), members), e: &mut Matched<'t, 's, '_>| {
            let (mut fields, mut methods) = (Vec::new(), Vec::new());
            for (modifiers, member) in members.into_iter().flatten() {
                let public = modifiers.public;
                match member {
                    Ok((name, function)) => methods.push(Def {
                        decorators: modifiers.decorators,
                        public,
                        name,
                        function,
                    }),
                    Err((names, default)) => {
                        modifiers.refuse_decorators(e.state());
                        fields.push(Fields {
                            public,
                            names,
                            default,
                        });
                    }
                }
            }
            Class {
                decorators: Vec::new(),
                public: false,
                name,
                parents,
                fields,
                methods,
            }
        })
        .boxed()
}

pub fn import<'t, 's: 't>() -> Rule<'t, 's, Vec<Import<'s>>> {
    let item = just(Token::Dash)
        .ignore_then(name())
        .map(|name| (name, name));
    let items = indented(lines(
        item.or(name().then_ignore(just(Token::Colon)).then(name()))
            .boxed(),
    ));
    let binds = just(Token::Colon)
        .ignore_then(name().map(Imported::Renamed).or(items.map(Imported::Items)));
    let module = name()
        .separated_by(just(Token::Dot))
        .at_least(1)
        .collect()
        .then(binds.or_not())
        .map(|(path, binds)| Import {
            path,
            binds: binds.unwrap_or(Imported::Module),
        })
        .boxed();
    let below = indented(packed(
        just(Token::Dash)
            .or_not()
            .ignore_then(module.clone())
            .boxed(),
    ));
    keyword(Keyword::Import)
        .ignore_then(module.separated_by(just(Token::Space)).collect::<Vec<_>>())
        .then(below.or_not())
        .map(|(modules, below)| {
            modules
                .into_iter()
                .chain(below.into_iter().flatten())
                .collect()
        })
        .boxed()
}
