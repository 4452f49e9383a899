use shared_runtime::source::Source;
use shared_runtime::source::parse::{MAX_CHAIN, MAX_NESTING, on_compiler_stack};

use super::escape::{Piece, split_template};
use super::tree::{Block, Expr, Kind, Name, Target, Type};

/// The tree as S-expressions, or the error as `line:column message`.
fn parsed(text: &str) -> String {
    let source = Source::new("test", text);
    let parse = || match super::parse(&source) {
        Ok(statements) => joined(&statements, show),
        Err(error) => {
            let at = source.position(error.span.start);
            format!("{}:{} {}", at.line, at.column, error.message)
        }
    };
    on_compiler_stack(parse).unwrap()
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(parsed(text), *expected, "for {text}");
    }
}

fn joined<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(" ")
}

fn show(expr: &Expr) -> String {
    let head = match &expr.kind {
        Kind::Nil => return "nil".into(),
        Kind::This => return "self".into(),
        Kind::Boolean(value) => return value.to_string(),
        Kind::Integer(value) => return value.to_string(),
        Kind::Double(value) => return format!("{value:?}"),
        Kind::String(text) => return format!("'{text}'"),
        Kind::Symbol(name) => return format!("#{name}"),
        Kind::Regex(pattern) => return format!("/{pattern}/"),
        Kind::Name(name) => return show_name(name),
        Kind::Block(block) => return show_block(block),
        Kind::Use(unit) => {
            format!(
                "use {} {} {}",
                unit.package.as_deref().unwrap_or("-"),
                unit.path,
                unit.glob
            )
        }
        Kind::Template(_) => "template".into(),
        Kind::Group(_) => "group".into(),
        Kind::List(_) => "list".into(),
        Kind::Set(_) => "set".into(),
        Kind::Map(_) => "map".into(),
        Kind::Send(send) => send.selector.to_string(),
        Kind::And(..) => "and".into(),
        Kind::Or(..) => "or".into(),
        Kind::DefineClass { name, parent, .. } => {
            format!("class {name} {}", parent.as_deref().unwrap_or("-"))
        }
        Kind::DefineConstant { name, .. } => format!("constant {name}"),
        Kind::DefineMethod {
            selector,
            overrides,
            ..
        } => {
            format!(
                "{} {selector}",
                if *overrides { "override" } else { "method" }
            )
        }
        Kind::Extend { .. } => "extend".into(),
        Kind::Declare {
            mutable,
            targets,
            annotation,
            ..
        } => {
            let keyword = if *mutable { "var" } else { "let" };
            format!(
                "{keyword} {}{}",
                joined(targets, show_target),
                show_type(":", annotation.as_deref())
            )
        }
        Kind::Assign { targets, .. } => format!("= {}", joined(targets, show_target)),
        Kind::BlockReturn(_) => "^".into(),
        Kind::MethodReturn(_) => "^^".into(),
    };
    let mut text = format!("({head}");
    expr.kind
        .each_child(&mut |child| text += &format!(" {}", show(child)));
    text + ")"
}

fn show_name(name: &Name) -> String {
    match name {
        Name::Plain(name) => name.to_string(),
        Name::Field(name) => format!("@{name}"),
        Name::Global(name) => format!("${name}"),
    }
}

fn show_target(target: &Target) -> String {
    match target {
        Target::One(name, _) => show_name(name),
        Target::Ignore => "_".into(),
        Target::Rest(name, _) => format!("*{}", name.as_ref().map_or("_".into(), show_name)),
        Target::Nested(targets) => format!("[{}]", joined(targets, show_target)),
    }
}

fn show_type(prefix: &str, annotation: Option<&Type>) -> String {
    annotation.map_or(
        String::new(),
        |Type {
             name,
             arguments,
             returns,
         }| {
            let inside = joined(arguments, |inner| show_type("", Some(inner)))
                + &show_type("^", returns.as_deref());
            if inside.is_empty() {
                format!("{prefix}{name}")
            } else {
                format!("{prefix}{name}<{inside}>")
            }
        },
    )
}

fn show_block(block: &Block) -> String {
    let names = |list| {
        joined(list, |each: &super::tree::Parameter| {
            each.name.to_string() + &show_type(":", each.annotation.as_ref())
        })
    };
    let parts = [
        block.name.as_deref().unwrap_or("").to_owned(),
        names(&block.parameters),
        show_type("^", block.returns.as_ref()),
        block.guard.as_deref().map_or(String::new(), show_block),
        names(&block.locals),
        joined(&block.body, show),
    ];
    format!(
        "{{{}}}",
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" | ")
    )
}

#[test]
fn literals() {
    check(&[
        ("", ""),
        (
            "#!/usr/bin/env qn\n1 \"two\nlines\" 2.5; .5 \"* rest",
            "1 2.5 0.5",
        ),
        (r"'a\'\u00e9\\'", r"'a'é\'"),
        ("#a #at:put: #'+:' nil true", "#a #at:put: #+: nil true"),
        (r"#/a\/b\./", r"/a\/b\./"),
        ("@a [IO]File [A/B/]C [/]D", "@a $[IO]File $[A/B]C $D"),
        (
            "#ANSI'x' #Row(1 -2)",
            "(newUserString: $ANSI 'x') (newUserList: $Row (list 1 (- 2)))",
        ),
        (
            "#{ 'a': 1 #b: #c: #d:2 #e: : 3 }",
            "(map 'a' 1 #b #c: #d 2 #e: 3)",
        ),
        (
            "#<(a > b) c.at:1> == #<>",
            "(==: (set (>: a b) (at: c 1)) (set))",
        ),
    ]);
}

#[test]
fn spacing_separates_elements() {
    check(&[
        ("#(1 -2 + 3)", "(list 1 (+: (- 2) 3))"),
        (
            "#(1 - 2 3-4 5- 6 (7 -8))",
            "(list (-: 1 2) (-: 3 4) (-: 5 6) (-: 7 8))",
        ),
        (
            "#('a' %'b' x.y !z)",
            "(list 'a' (template 'b') (y x) (! z))",
        ),
    ]);
}

#[test]
fn precedence() {
    check(&[
        (
            "a || b && c == d < e ~ f .. g + h * i",
            "(or a (and b (==: c (<: d (~: e (..: f (+: g (*: h i))))))))",
        ),
        ("1 - 2 - 3", "(-: (-: 1 2) 3)"),
        ("1..a.b", "(..: 1 (b a))"),
        ("a < = b", "(<=: a b)"),
        ("-a.abs * !b", "(*: (abs (- a)) (! b))"),
        (
            "a.at:1 + 2 put:b.c:3 d:4",
            "(at:put: a (+: 1 2) (c:d: b 3 4))",
        ),
        (".sealed!; a.b!=c", "(sealed! self) (!=: (b a) c)"),
        ("a\n.b\n+ c", "(+: (b a) c)"),
        ("x = ^> 1 + 2", "(= x (yield: $Fiber (+: 1 2)))"),
        (
            "a.catch:1 catch:2 finally:3",
            "(catch+:finally: a (list 1 2) 3)",
        ),
    ]);
}

#[test]
fn statements() {
    check(&[
        ("var a *b (c _) *_ = d", "(var a *b [c _] *_ d)"),
        (
            "let m: Map(String Block(A ^B?)) = 1",
            "(let m:Map<String Block<A^B?>> 1)",
        ),
        ("a @b = 1 c = d\ne = 2", "(= a @b 1) (= c d) (= e 2)"),
        ("var = 1; let.x; use", "(= var 1) (x let) use"),
        (
            "use a/b; use std:net/*; use pkg:*",
            "(use - a/b false) (use std net true) (use pkg  true)",
        ),
        ("^ 1; ^^ 2", "(^ 1) (^^ 2)"),
        ("...", "(throw: $NotImplementedError 'not implemented')"),
        ("!!!a", "(! (! (! a)))"),
    ]);
}

#[test]
fn blocks() {
    check(&[
        ("{} {||} { #a }", "{} {} {#a}"),
        (
            "{ #f |a _ b: [N]T ^R { a } - c| c }",
            "{f | a _ b:[N]T | ^R | {a} | c | c}",
        ),
    ]);
}

#[test]
fn definitions() {
    check(&[
        (
            "A <- {} A <- B(T) <- { 1 } C <- 1 + 2",
            "(class A -) (class B A 1) (constant C (+: 1 2))",
        ),
        (
            "a -> {} b! -> {} c:d+: --> {} #'+:' -> {}",
            "(method a) (method b!) (override c:d+:) (method +:)",
        ),
        (".mix:A\nat:put: -> {}", "(mix: self A) (method at:put:)"),
        (
            ".test:a -> {}; .test:b:c: -> {}",
            "(test: self (method a)) (test: self (method b:c:))",
        ),
        (".meta <-- { 1 }.x", "(x (extend (meta self) 1))"),
    ]);
}

#[test]
fn templates() {
    check(&[
        (
            r"%'a%{b.c:\'d\'}%{{1}}%{'.print",
            "(print (template 'a' (group (c: b 'd')) (group {1}) '%{'))",
        ),
        ("a % '%{b}'", "(%: a '%{b}')"),
        ("%a", "(% a)"),
        ("%'é %{1 +}'", "1:10 expected an expression, found `}`"),
    ]);
    assert_eq!(
        split_template("%{ %{a}"),
        [Piece::Text(0..3), Piece::Code(5..6)]
    );
    assert_eq!(split_template("%{%{a}}"), [Piece::Code(2..6)]);
}

#[test]
fn errors_name_the_place_and_cause() {
    check(&[
        ("a.b:{\n  1 +\n}", "3:1 expected an expression, found `}`"),
        ("a.", "1:3 expected a selector, found the end of the file"),
        (
            "a.b:",
            "1:5 expected an expression, found the end of the file",
        ),
        (
            "var x",
            "1:6 expected `:`, `=` or a name, found the end of the file",
        ),
        ("b = (a = 5)", "1:8 expected `)` or an operator, found `=`"),
        ("#{ 1 }", "1:6 expected `:` or an operator, found `}`"),
        ("a -> 1", "1:6 expected `{`, found a number"),
        ("{ (1 }", "1:6 expected `)`, found `}`"),
        ("a.b:{", "1:5 this `{` is never closed"),
        ("1)", "1:2 this `)` closes nothing"),
        ("x = 'a", "1:5 this string is never closed"),
        (
            "#(1, 2)",
            "1:4 unexpected character `,`; spaces separate elements and parameters",
        ),
        (
            r"'\ud800'",
            "1:2 this escape is a surrogate, not a character",
        ),
        ("1e5", "1:1 a number has only decimal digits and a point"),
        (
            "9223372036854775808",
            "1:1 this is out of range for Integer (max 9223372036854775807)",
        ),
        (
            "a:a: -> {}",
            "1:1 selector repeats keyword 'a:'; declare it variadic with 'a+:' instead",
        ),
    ]);
}

fn refusal(text: &str) -> Option<String> {
    let source = Source::new("test", text);
    on_compiler_stack(|| super::parse(&source).err().map(|error| error.message)).unwrap()
}

#[test]
fn nesting_is_limited_with_or_without_brackets() {
    for (open, close) in [
        ("(", ")"),
        ("a.b:{", "}"),
        ("#{1:", "}"),
        ("a.b:", ""),
        ("^> ", ""),
        ("A <- ", ""),
    ] {
        let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(refusal(&nested(MAX_NESTING)), None, "for {open}");
        assert!(
            refusal(&nested(100_000)).unwrap().contains("levels deep"),
            "for {open}"
        );
    }
}

#[test]
fn chains_are_limited_even_across_brackets() {
    assert_eq!(refusal(&format!("1{}", "+1".repeat(MAX_CHAIN))), None);
    let half = ".a".repeat(MAX_CHAIN / 2 + 1);
    for text in [
        format!("1{}", "+1".repeat(MAX_CHAIN + 1)),
        format!("(a{half}){half}"),
        "- ".repeat(200_000) + "1",
    ] {
        assert!(refusal(&text).unwrap().contains("chains more than"));
    }
}

/// Each of these would not finish if the parser read its input more than a few times.
#[test]
fn backtracking_is_bounded() {
    for open in ["a.b:{", "a - {", "A <- {", "A <- B <- {", "{|a {"] {
        let close = if open.contains('|') { "}|}" } else { "}" };
        assert!(
            refusal(&format!("{}={}", open.repeat(200), close.repeat(200)))
                .unwrap()
                .contains("`=`")
        );
    }
    assert_eq!(refusal(&"a (b) ".repeat(100_000)), None);
    assert!(refusal(&("- ".repeat(100_000) + ";")).is_some());
}
