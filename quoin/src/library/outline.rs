//! `[Lang]Parser`: the syntax tree as `[Lang]Node`s, with the sugar that the parser removes put back.

use std::sync::Arc;

use shared_runtime::code::Symbol;
use shared_runtime::heap::Value;
use shared_runtime::source::parse::on_compiler_stack;
use shared_runtime::source::{Source, Span};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, symbol};

use super::errors::{raise, record};
use super::{Arguments, id, maps};
use crate::syntax;
use crate::syntax::tree::{Block, Expr, Kind, Parameter, Send, Target, Text, Type};

pub static CLASS_METHODS: &[Native] = &documented![
    /// `source name` The root Node of some code, as if from a file of this name.
    Native::new("parse:named:", 3, parse),
];

type Fields<'a> = &'a [(&'a str, Value)];

struct Builder<'v> {
    vm: &'v mut Vm,
    source: Arc<Source>,
    file: Value,
    /// The text as it was given, which is what a node's span counts in.
    original: Value,
    /// For each byte that `source` has dropped from that text, the offset in `source` that follows it.
    dropped: Vec<usize>,
}

fn parse(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (text, name) = (args.text(vm, 1)?, args.text(vm, 2)?);
    let (source, original) = (Source::new(name, text), vm.bytes(text.into()));
    let mut kept = source.text().bytes().enumerate().peekable();
    let dropped = text
        .bytes()
        .filter_map(|byte| match kept.next_if(|&(_, next)| next == byte) {
            Some(_) => None,
            None => Some(
                kept.peek()
                    .map(|&(offset, _)| offset + usize::from(byte == b'\r')),
            ),
        });
    let dropped = dropped.flatten().collect();
    let built = on_compiler_stack(|| {
        let statements = syntax::parse(&source).map_err(|error| error.render(&source))?;
        let mut builder = Builder {
            vm,
            source: source.clone(),
            file: args[2],
            original,
            dropped,
        };
        let children = builder.all(&statements);
        Ok(builder.node("program", Span::new(0, source.text().len()), children, &[]))
    });
    let built: Result<Value, String> = built.unwrap_or_else(|error| Err(error.to_string()));
    built.map_err(|complaint| {
        raise(
            vm,
            id::PARSE_ERROR,
            complaint.trim_start_matches("error: ").trim_end(),
        )
    })
}

fn spelling(annotation: &Type) -> String {
    let returns = annotation
        .returns
        .iter()
        .map(|returns| format!("^{}", spelling(returns)));
    let arguments: Vec<String> = annotation
        .arguments
        .iter()
        .map(spelling)
        .chain(returns)
        .collect();
    let name = &annotation.name;
    if arguments.is_empty() {
        name.to_string()
    } else {
        format!("{name}({})", arguments.join(" "))
    }
}

fn symbol(name: &str) -> Value {
    Value::symbol(Symbol::new(name))
}

impl Builder<'_> {
    fn node(&mut self, kind: &str, span: Span, children: Vec<Value>, fields: Fields) -> Value {
        let (position, range) = (self.source.position(span.start), span.range());
        let offset = |at| at + self.dropped.partition_point(|&dropped| dropped <= at);
        let span = [
            offset(range.start),
            offset(range.end),
            position.line,
            position.column - 1,
        ];
        let parts = [
            (symbol!("kind"), symbol(kind)),
            (symbol!("file"), self.file),
            (symbol!("source"), self.original),
            (symbol!("span"), self.list(span.map(Value::count).to_vec())),
            (symbol!("children"), self.list(children)),
            (
                symbol!("fields"),
                maps::from_entries(self.vm, fields.iter().copied()),
            ),
        ];
        record(self.vm, id::NODE, &parts)
    }

    fn list(&mut self, items: Vec<Value>) -> Value {
        self.vm.list(items).value()
    }

    fn text(&mut self, text: Option<&str>) -> Value {
        text.map_or(Value::NIL, |text| self.vm.string(text))
    }

    fn annotation(&mut self, annotation: Option<&Type>) -> Value {
        self.text(annotation.map(spelling).as_deref())
    }

    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Value> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn names<'n>(&mut self, names: impl Iterator<Item = &'n Text>) -> Value {
        let names = names.map(|name| self.vm.string(name)).collect();
        self.list(names)
    }

    fn name_fields(&mut self, name: &str) -> [(&'static str, Value); 3] {
        let split = name.strip_prefix('[').and_then(|name| name.split_once(']'));
        [
            ("name", self.vm.string(split.map_or(name, |(_, leaf)| leaf))),
            (
                "namespace",
                self.text(split.map(|(namespace, _)| namespace)),
            ),
            ("qualifiedName", self.vm.string(name)),
        ]
    }

    fn named(&mut self, kind: &str, span: Span, name: &str) -> Value {
        let fields = self.name_fields(name);
        self.node(kind, span, Vec::new(), &fields)
    }

    fn literal(&mut self, kind: &str, span: Span, value: impl FnOnce(&mut Vm) -> Value) -> Value {
        let value = value(self.vm);
        self.node(kind, span, Vec::new(), &[("value", value)])
    }

    fn around<'e>(
        &mut self,
        kind: &str,
        span: Span,
        items: impl IntoIterator<Item = &'e Expr>,
    ) -> Value {
        let children = self.all(items);
        self.node(kind, span, children, &[])
    }

    fn expr(&mut self, expr: &Expr) -> Value {
        let span = expr.span;
        match &expr.kind {
            Kind::Nil => self.named("identifier", span, "nil"),
            Kind::This => self.named("identifier", span, "self"),
            Kind::Boolean(truth) => self.named("identifier", span, &truth.to_string()),
            Kind::Name(name) => self.named("identifier", span, name.text()),
            Kind::Integer(integer) => {
                self.literal("integerLiteral", span, |vm| vm.integer(*integer))
            }
            Kind::Double(double) => self.literal("doubleLiteral", span, |_| Value::float(*double)),
            Kind::String(text) => self.literal("stringLiteral", span, |vm| vm.string(text)),
            Kind::Symbol(name) => self.literal("symbolLiteral", span, |_| symbol(name)),
            Kind::Regex(pattern) => self.literal("regexLiteral", span, |vm| vm.string(pattern)),
            Kind::Template(_) | Kind::Group(_) => self.template(span),
            Kind::List(items) => self.around("listLiteral", span, items),
            Kind::Set(items) => self.around("setLiteral", span, items),
            Kind::Map(entries) => {
                let children = self.all(entries.iter().flat_map(|(key, value)| [key, value]));
                let [keys, values] = [0, 1].map(|first| {
                    self.list(children.iter().copied().skip(first).step_by(2).collect())
                });
                self.node(
                    "mapLiteral",
                    span,
                    children,
                    &[("keys", keys), ("values", values)],
                )
            }
            Kind::Block(block) => self.block(block),
            Kind::Send(send) => self.send(send, span),
            Kind::And(left, right) => self.binary("&&", span, left, right),
            Kind::Or(left, right) => self.binary("||", span, left, right),
            Kind::DefineClass {
                name,
                parent,
                type_variables,
                body,
            } => {
                let (body, variables) = (self.block(body), self.names(type_variables.iter()));
                let own = [
                    ("parent", self.text(parent.as_deref())),
                    ("typeParameters", variables),
                    ("body", body),
                ];
                let fields = [self.name_fields(name), own].concat();
                self.node("classDefinition", span, vec![body], &fields)
            }
            Kind::DefineConstant { name, value } => {
                let (name, value) = (self.vm.string(name), self.expr(value));
                self.node(
                    "constDefinition",
                    span,
                    vec![value],
                    &[("name", name), ("value", value)],
                )
            }
            Kind::DefineMethod {
                selector,
                overrides,
                body,
            } => {
                let kind = if *overrides {
                    "methodExtension"
                } else {
                    "methodDefinition"
                };
                let (selector, body) = (self.vm.string(selector), self.block(body));
                self.node(
                    kind,
                    span,
                    vec![body],
                    &[("selector", selector), ("body", body)],
                )
            }
            Kind::Extend { target, body } => {
                let (target, body) = (self.expr(target), self.block(body));
                self.node(
                    "classExtension",
                    span,
                    vec![target, body],
                    &[("target", target), ("body", body)],
                )
            }
            Kind::Declare {
                mutable,
                targets,
                annotation,
                value,
            } => {
                let children = [self.targets(targets, span), vec![self.expr(value)]].concat();
                let kind = symbol(if *mutable { "var" } else { "let" });
                let annotation = self.annotation(annotation.as_deref());
                self.node(
                    "declaration",
                    span,
                    children,
                    &[("kind", kind), ("type", annotation)],
                )
            }
            Kind::Assign { targets, value } => {
                let children = [self.targets(targets, span), vec![self.expr(value)]].concat();
                self.node("assignment", span, children, &[])
            }
            Kind::BlockReturn(value) => self.around("blockReturn", span, [&**value]),
            Kind::MethodReturn(value) => self.around("methodReturn", span, [&**value]),
            Kind::Use(unit) => {
                let (path, package) = (
                    self.vm.string(&unit.path),
                    self.text(unit.package.as_deref()),
                );
                let fields = [
                    ("path", path),
                    ("package", package),
                    ("glob", unit.glob.into()),
                ];
                self.node("use", span, Vec::new(), &fields)
            }
        }
    }

    /// Prefix `%` on a string, whose parts are not looked into.
    fn template(&mut self, span: Span) -> Value {
        let (source, range) = (self.source.clone(), span.range());
        let quoted = source.text()[range.clone()].trim_start_matches(|first| first != '\'');
        let inside = quoted
            .get(1..quoted.len().saturating_sub(1))
            .unwrap_or_default();
        let string = Span::new(range.end - quoted.len(), range.end);
        let string = self.literal("stringLiteral", string, |vm| vm.string(inside));
        self.unary("%", span, string)
    }

    fn unary(&mut self, operator: &str, span: Span, operand: Value) -> Value {
        let fields = [("operator", self.vm.string(operator)), ("operand", operand)];
        self.node("unaryOp", span, vec![operand], &fields)
    }

    fn binary(&mut self, operator: &str, span: Span, left: &Expr, right: &Expr) -> Value {
        let (left, right) = (self.expr(left), self.expr(right));
        let fields = [
            ("operator", self.vm.string(operator)),
            ("left", left),
            ("right", right),
        ];
        self.node("binaryOp", span, vec![left, right], &fields)
    }

    /// A receiver that was not written has the send's own site.
    fn send(
        &mut self,
        Send {
            receiver,
            selector,
            arguments,
            site,
        }: &Send,
        span: Span,
    ) -> Value {
        let (source, is_implied) = (self.source.clone(), receiver.span == *site);
        match (&source.text()[site.range()], arguments.as_slice()) {
            ("...", _) => self.around("placeholderNotImplemented", span, []),
            ("!!!", _) => self.around("placeholderUnreachable", span, []),
            ("???", _) => self.around("placeholderWarn", span, []),
            ("^>", _) => self.around("yieldReturn", span, arguments),
            (tag, [argument]) if let Some(tag) = tag.strip_prefix('#') => {
                let tag = ("tag", self.vm.string(tag));
                let (kind, children, value) = match &argument.kind {
                    Kind::String(text) => ("userString", Vec::new(), self.vm.string(text)),
                    Kind::List(items) => ("userList", self.all(items), Value::NIL),
                    _ => ("userList", Vec::new(), Value::NIL),
                };
                self.node(kind, span, children, &[tag, ("value", value)])
            }
            _ if selector.starts_with(|first: char| first == '_' || first.is_alphabetic()) => {
                let (receiver, arguments) = (
                    (!is_implied).then(|| self.expr(receiver)),
                    self.all(arguments),
                );
                let children = receiver.iter().chain(&arguments).copied().collect();
                let fields = [
                    ("selector", self.vm.string(selector)),
                    ("receiver", receiver.unwrap_or_default()),
                    ("arguments", self.list(arguments)),
                ];
                self.node("send", span, children, &fields)
            }
            (_, [right]) => self.binary(selector.trim_end_matches(':'), span, receiver, right),
            _ => {
                let operand = self.expr(receiver);
                self.unary(selector, span, operand)
            }
        }
    }

    fn block(&mut self, block: &Block) -> Value {
        let annotation = |parameter: &Parameter| self.annotation(parameter.annotation.as_ref());
        let types = block.parameters.iter().map(annotation).collect();
        let fields = [
            (
                "parameters",
                self.names(block.parameters.iter().map(|parameter| &parameter.name)),
            ),
            ("parameterTypes", self.list(types)),
            (
                "locals",
                self.names(block.locals.iter().map(|local| &local.name)),
            ),
            ("name", block.name.as_deref().map_or(Value::NIL, symbol)),
            ("returnType", self.annotation(block.returns.as_ref())),
        ];
        let children = self.all(&block.body);
        self.node("block", block.span, children, &fields)
    }

    /// A target with no span of its own is given an empty one at the start of its statement.
    fn targets(&mut self, targets: &[Target], statement: Span) -> Vec<Value> {
        let start = Span {
            end: statement.start,
            ..statement
        };
        let build = |target: &Target| match target {
            Target::One(name, span) => self.named("lvalue", *span, name.text()),
            Target::Rest(Some(name), span) => self.named("splatLvalue", *span, name.text()),
            Target::Rest(None, span) => self.around("ignoredSplatLvalue", *span, []),
            Target::Ignore => self.around("ignoredLvalue", start, []),
            Target::Nested(inner) => {
                let children = self.targets(inner, statement);
                self.node("subLvalue", start, children, &[])
            }
        };
        targets.iter().map(build).collect()
    }
}
