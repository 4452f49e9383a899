use shared_runtime::source::parse::{MAX_CHAIN, MAX_NESTING, on_compiler_stack};

use super::parse;
use super::tree::{Binding, Expr, ExprKind, StmtKind};

/// Writes an expression with every grouping made plain.
fn grouped(expr: &Expr) -> String {
    let all = |items: &[Expr]| items.iter().map(grouped).collect::<Vec<_>>().join(" ");
    let bound = |bound: &Option<Box<Expr>>| bound.as_deref().map_or(String::new(), grouped);
    match &expr.kind {
        ExprKind::Number(number) => number.to_string(),
        ExprKind::Text(text) => format!("{text:?}"),
        ExprKind::Variable(name) => name.to_string(),
        ExprKind::Interpolation(parts) => format!("<{}>", all(parts)),
        ExprKind::List(items) => format!("[{}]", all(items)),
        ExprKind::Dict(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| format!("{}:{}", grouped(key), grouped(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(" "))
        }
        ExprKind::Function(function) => format!("@{}", function.parameters.len()),
        ExprKind::Range(from, to) => format!("({}..{})", grouped(from), grouped(to)),
        ExprKind::Member(of, name) => format!("{}.{}", grouped(of), name.text),
        ExprKind::Index(of, index) => format!("{}[{}]", grouped(of), grouped(index)),
        ExprKind::Slice { of, from, to } => {
            format!("{}[{},{}]", grouped(of), bound(from), bound(to))
        }
        ExprKind::Call(callee, arguments) => format!("{}({})", grouped(callee), all(arguments)),
        ExprKind::Unary(op, operand) => format!("({op:?} {})", grouped(operand)),
        ExprKind::Binary(op, a, b) => format!("({} {} {})", grouped(a), op.text(), grouped(b)),
        ExprKind::And(a, b) => format!("({} and {})", grouped(a), grouped(b)),
        ExprKind::Or(a, b) => format!("({} or {})", grouped(a), grouped(b)),
        ExprKind::Conditional {
            test,
            then,
            otherwise,
        } => {
            format!(
                "({} ? {} : {})",
                grouped(test),
                grouped(then),
                grouped(otherwise)
            )
        }
        ExprKind::Assign { target, op, value } => {
            format!(
                "({} {}= {})",
                grouped(target),
                op.map_or("", |op| op.text()),
                grouped(value)
            )
        }
        other => format!("{other:?}"),
    }
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let program = parse(text).unwrap_or_else(|error| panic!("{text}: {error:?}"));
        let statements = program.iter().map(|statement| match &statement.kind {
            StmtKind::Expr(expr) => grouped(expr),
            other => format!("{other:?}")
                .chars()
                .take_while(char::is_ascii_alphabetic)
                .collect(),
        });
        assert_eq!(
            statements.collect::<Vec<_>>().join("; "),
            *expected,
            "{text}"
        );
    }
}

/// The error's message, and the text that it points at.
fn refusal(text: &str) -> Option<(String, &str)> {
    let error = on_compiler_stack(|| parse(text).err()).unwrap()?;
    Some((error.message, &text[error.span.range()]))
}

#[test]
fn operators_group_by_precedence() {
    check(&[
        ("1 + 2 * 3 - 4", "((1 + (2 * 3)) - 4)"),
        ("2 ** 3 ** 2", "(2 ** (3 ** 2))"),
        ("-2 ** 2", "(Negate (2 ** 2))"),
        ("2 ** -1 * 3", "((2 ** (Negate 1)) * 3)"),
        (
            "a | b ^ c & d << 1 == e",
            "((a | (b ^ (c & (d << 1)))) == e)",
        ),
        ("a or b and !c", "(a or (b and (Not c)))"),
        ("a ? b : c ? d : e", "(a ? b : (c ? d : e))"),
        (
            "a = b < c ? d[0] : -e",
            "(a = ((b < c) ? d[0] : (Negate e)))",
        ),
        ("a = b >>>= c or d", "(a = (b >>>= (c or d)))"),
        ("1 + 2..5.step(3)", "(1 + (2..5).step(3))"),
        ("-a.b++ * 2", "((Negate (a.b += 1)) * 2)"),
    ]);
}

#[test]
fn literals_have_their_values() {
    check(&[
        (
            "[0b101, 0c17, 0xFf, 1_0.5_5, 1e3, 15e-1,]",
            "[5 15 255 10.55 1000 1.5]",
        ),
        ("2.exp(); 1..2; 1e3.int()", "2.exp(); (1..2); 1000.int()"),
        (
            "0x8000000000000000",
            r#"BigInt { digits: "8000000000000000", radix: 16 }"#,
        ),
        ("12n", r#"BigInt { digits: "12", radix: 10 }"#),
        (
            r"'\x41\u00e9\U0001F600\t\d\'\${x}\users'",
            r#""Aé😀\t\\d'${x}\\users""#,
        ),
        (
            "'a${b + '${c}'}$${{ d }}'",
            r#"<"a" (b + <"" c "">) "$" {"d":d} "">"#,
        ),
        (
            "x = { a, b: 1, (c): 2, 'd' + e: 3 }",
            r#"(x = {"a":a "b":1 c:2 ("d" + e):3})"#,
        ),
        (
            "[@ => 1, @(a, ...b) {}, def {}, def(a: ?A|b.C) => a]",
            "[@0 @2 @0 @1]",
        ),
        (
            "a[1][1, 2][, 2][1, ].default.@add(1)",
            "a[1][1,2][,2][1,].default.@add(1)",
        ),
    ]);
}

#[test]
fn a_line_break_ends_a_statement_unless_it_cannot() {
    check(&[
        ("a\n-b\n(c)\n[d]", "a; (Negate b); c; [d]"),
        ("a +\nb", "(a + b)"),
        ("a\n  # why\n  .b()\n  ? c\n  : d", "(a.b() ? c : d)"),
        ("f(\na\n,\n@{\nb\nc\n}\n)", "f(a @0)"),
        ("a /* x /* y */ */ + b # z", "(a + b)"),
        ("catch {} as e\n{ a }", "Catch; Block"),
        ("catch {} as e { a }", "Catch"),
    ]);
}

#[test]
fn every_statement_parses() {
    check(&[
        ("var a: int = 1, b; const C = 2", "Variables; Variables"),
        ("if a echo 1\nelse if b {}\nelse echo 2\necho 3", "If; Echo"),
        (
            "while a\n  b++\ndo {} while a\ndo a++\nwhile b",
            "Loop; DoWhile; DoWhile",
        ),
        (
            "iter ; ; {}\niter var i = 0, j;\ni < j;\ni++, j-- {}\niter (i = 0; ; i++) {}",
            "Loop; Loop; Loop",
        ),
        ("for k, v in { a: 1 } { break; continue }", "For"),
        (
            "using a {\nwhen 1, 2 echo 1\nwhen 3 {}\ndefault return\n}",
            "Using",
        ),
        (
            "assert a, 'b'\nraise c\ndef f(a)\n{ return }",
            "Assert; Raise; Function",
        ),
        (
            "class A < b.C {\nstatic var d = 1\nvar e\n@new() {}\nstatic f() {} }\nclass G > A {}",
            "Class; Class",
        ),
        (
            "{ a }\n{ a: 1 }.keys()\n{}.keys()",
            r#"Block; {"a":1}.keys(); {}.keys()"#,
        ),
    ]);
}

#[test]
fn imports_say_where_to_look_and_what_to_bind() {
    for (text, expected) in [
        ("import a.b", "false None a/b b"),
        ("import .a as c", "false Some(0) a c"),
        ("import @..a { * }", "true Some(1) a *"),
        ("import .. ..a { b, c }", "false Some(2) a b,c"),
        ("import ....a", "false Some(2) a a"),
        ("import @a.b", "true None a/b b"),
    ] {
        let program = parse(text).unwrap();
        let StmtKind::Import(import) = &program[0].kind else {
            panic!("{text}")
        };
        let path = import
            .path
            .iter()
            .map(|name| name.text)
            .collect::<Vec<_>>()
            .join("/");
        let bound = match &import.binding {
            Binding::Module(name) => name.text.to_owned(),
            Binding::Members(names) => names
                .iter()
                .map(|name| name.text)
                .collect::<Vec<_>>()
                .join(","),
            Binding::Everything => "*".to_owned(),
        };
        assert_eq!(
            format!("{} {:?} {path} {bound}", import.exported, import.ascent),
            expected
        );
    }
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (text, message, place) in [
        (
            "echo 1 +",
            "expected an expression, found the end of the file",
            "",
        ),
        (
            "echo 1 2",
            "expected the end of the line, found a number",
            "2",
        ),
        ("var class = 1", "expected a name, found 'class'", "class"),
        ("f(a b)", "expected ')' or ',', found 'b'", "b"),
        ("a ? b", "expected ':', found the end of the file", ""),
        (
            "if a { in }",
            "expected '}' or a statement, found 'in'",
            "in",
        ),
        ("f(a]", "expected ')', found ']'", "]"),
        ("f(a", "this '(' is never closed", "("),
        ("a }", "this '}' closes nothing", "}"),
        ("echo 'a", "this string is never closed", "'"),
        ("/* a", "this comment is never closed", "/*"),
        (
            "echo 0xdead_beef",
            "this is not a valid number",
            "0xdead_beef",
        ),
        (r"'\ud800'", "this is not a Unicode character", r"\ud800"),
        ("a $ b", "unexpected character '$'", "$"),
        (
            "f() = 1",
            "only a variable, a member or an index can be assigned to",
            "f()",
        ),
        ("def f(...) {}", "expected a name, found ')'", ")"),
        ("const A", "a constant must be given a value", "A"),
        (
            "def f(...a, b) {}",
            "a variadic parameter must come last",
            "a",
        ),
        (
            "iter ; ; i++ echo i",
            "expected ',' or '{', found 'echo'",
            "echo",
        ),
        (
            "class A { 1 }",
            "expected '}' or a field or a method, found a number",
            "1",
        ),
    ] {
        assert_eq!(refusal(text), Some((message.to_owned(), place)), "{text}");
    }
}

#[test]
fn nesting_is_limited() {
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{", "}"),
        ("if a ", ""),
        ("@ => ", ""),
        ("'${", "}'"),
    ] {
        let nest = |depth: usize| format!("{}a{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(refusal(&nest(MAX_NESTING - 2)), None, "{open}");
        assert!(
            refusal(&nest(MAX_NESTING + 1))
                .unwrap()
                .0
                .contains("nested more than"),
            "{open}"
        );
    }
}

#[test]
fn chains_are_limited() {
    for link in ["a + ", "a ** ", "a = ", "!", "a.", "a or "] {
        let chain = |length: usize| format!("{}a", link.repeat(length));
        assert_eq!(refusal(&chain(MAX_CHAIN)), None, "{link}");
        assert!(
            refusal(&chain(MAX_CHAIN + 1))
                .unwrap()
                .0
                .contains("chains more than"),
            "{link}"
        );
    }
    let half = " + a".repeat(MAX_CHAIN / 2);
    assert!(
        refusal(&format!("(a{half}){half}"))
            .unwrap()
            .0
            .contains("chains more than")
    );
    assert_eq!(
        refusal(&format!("if a {{}}{}", " else if a {}".repeat(MAX_CHAIN))),
        None
    );
}

#[test]
fn nothing_is_parsed_twice() {
    for (open, close) in [
        ("if f(@{ ", "})"),
        ("if a if b c else { ", "}"),
        ("a = b ? (", ")"),
        ("{ @{ ", "}}"),
    ] {
        let text = format!("{}in{}", open.repeat(60), close.repeat(60));
        assert_eq!(refusal(&text).unwrap().1, "in", "{open}");
    }
    assert_eq!(
        refusal(&format!(
            "{}a{}",
            "a < b + c ? ".repeat(60),
            " : d".repeat(60)
        )),
        None
    );
}
