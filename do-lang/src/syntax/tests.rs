//! Each test gives source text and the tree, written as nested lists, or the error that it should produce.

use shared_runtime::source::Source;
use shared_runtime::source::parse::{MAX_CHAIN, MAX_NESTING, on_compiler_stack};

use super::tree::*;

fn join<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(" ")
}

fn block(stmts: &[Stmt]) -> String {
    format!(
        "<{}>",
        stmts.iter().map(stmt).collect::<Vec<_>>().join("; ")
    )
}

fn stmt(stmt: &Stmt) -> String {
    match &stmt.kind {
        StmtKind::Expr(value) => expr(value),
        StmtKind::Let {
            pattern: names,
            value,
            ..
        } => format!("let {} {}", pattern(names), expr(value)),
        StmtKind::Assign { target, value } => format!("{} = {}", expr(target), expr(value)),
        StmtKind::Def(function) => def(function),
        StmtKind::Class(class) => {
            let fields = join(&class.fields, |line| {
                join(&line.names, |name| name.text.to_owned())
            });
            format!(
                "class {}({}) {fields} {}",
                class.name.text,
                join(&class.parents, expr),
                join(&class.methods, def)
            )
        }
        StmtKind::Import(modules) => join(modules, |module| {
            let binds = match &module.binds {
                Imported::Module => String::new(),
                Imported::Renamed(name) => name.text.to_owned(),
                Imported::Items(items) => join(items, |(item, local)| {
                    format!("{}:{}", item.text, local.text)
                }),
            };
            format!(
                "import {}({binds})",
                join(&module.path, |part| part.text.to_owned())
            )
        }),
        StmtKind::While(test) => format!("while {}", branch(test, block)),
        StmtKind::For(each) => for_loop(each, block),
        StmtKind::Return(value) => format!("return {}", join(value.as_slice(), expr)),
        StmtKind::Throw(value) => format!("throw {}", expr(value)),
        StmtKind::Break => "break".to_owned(),
        StmtKind::Continue => "continue".to_owned(),
    }
}

fn def(def: &Def) -> String {
    let decorators = "#".repeat(def.decorators.len());
    format!(
        "{decorators}def {} {}",
        def.name.name.text,
        function(&def.function)
    )
}

fn function(function: &Function) -> String {
    pattern(&function.params) + &block(&function.body)
}

fn pattern(pattern: &Pattern) -> String {
    let params = join(&pattern.params, |param| {
        let default = join(param.default.as_slice(), |value| {
            format!("={}", expr(value))
        });
        format!(
            "{}{}{default}",
            join(param.key.as_slice(), expr),
            param.name.text
        )
    });
    format!(
        "|{params}{}|",
        if pattern.rest.is_some() { "..." } else { "" }
    )
}

fn branch<T>(branch: &Branch<T>, body: fn(&[T]) -> String) -> String {
    format!(
        "{}{} {}",
        join(branch.pattern.as_slice(), pattern),
        expr(&branch.value),
        body(&branch.body)
    )
}

fn conditional<T>(choice: &If<T>, body: fn(&[T]) -> String) -> String {
    let otherwise = join(choice.otherwise.as_slice(), |last| {
        format!(" else {}", body(last))
    });
    join(&choice.branches, |test| {
        format!("if {}", branch(test, body))
    }) + &otherwise
}

fn for_loop<T>(each: &For<T>, body: fn(&[T]) -> String) -> String {
    format!(
        "for {}{} {}",
        pattern(&each.pattern),
        join(each.source.as_slice(), expr),
        body(&each.body)
    )
}

fn items(items: &[Item]) -> String {
    let nested = |inner: &[Item]| format!("<{}>", self::items(inner));
    join(items, |item| match item {
        Item::Positional(value) => expr(value),
        Item::Keyed(key, value) => format!("{}: {}", key.text, expr(value)),
        Item::Pair(key, value) => format!("{} => {}", expr(key), expr(value)),
        Item::Spread(value) => format!("...{}", expr(value)),
        Item::If(choice) => conditional(choice, nested),
        Item::For(each) => for_loop(each, nested),
    })
}

fn expr(value: &Expr) -> String {
    match &value.kind {
        ExprKind::Nil => "nil".to_owned(),
        ExprKind::Bool(value) => value.to_string(),
        ExprKind::Number(Number::Int(value)) => value.to_string(),
        ExprKind::Number(Number::Float(value)) => format!("{value:?}"),
        ExprKind::Spelled(_, text) => format!("#{text}"),
        ExprKind::Str(text) => format!("'{text}'"),
        ExprKind::Bin(bytes) => format!("b{bytes:?}"),
        ExprKind::Sym(name) => format!(":{name}:"),
        ExprKind::Name(name) => (*name).to_owned(),
        ExprKind::Concat(joining, parts) => format!("({joining:?} {})", join(parts, expr)),
        ExprKind::Array(all) => format!("[{}]", items(all)),
        ExprKind::Dict(all) => format!("{{{}}}", items(all)),
        ExprKind::Unary(op, inner) => format!("({op:?} {})", expr(inner)),
        ExprKind::Binary(op, left, right) => format!("({op:?} {} {})", expr(left), expr(right)),
        ExprKind::Field(object, member) => {
            format!(
                "{}{}{}",
                expr(object),
                [".", ".#", ".@"][member.access as usize],
                member.name.text
            )
        }
        ExprKind::Index(object, index) => format!("{}[{}]", expr(object), expr(index)),
        ExprKind::Call { callee, args, .. } => format!("{}({})", expr(callee), items(args)),
        ExprKind::Lambda(inner) => function(inner),
        ExprKind::If(choice) => conditional(choice, block),
        ExprKind::Try(attempt) => {
            let handlers = join(&attempt.handlers, |handler| {
                format!(
                    "{}:{}{}",
                    join(handler.class.as_slice(), expr),
                    handler.name.text,
                    block(&handler.body)
                )
            });
            format!(
                "try {} {handlers} {}",
                block(&attempt.body),
                join(attempt.finally.as_slice(), |b| block(b))
            )
        }
    }
}

/// The statements, or `line:column message`; and how many warnings there were.
fn outcome(text: &str) -> (String, usize) {
    let mut warnings = Vec::new();
    let shown = on_compiler_stack(|| match super::parse(text, &mut warnings) {
        Ok(tree) => tree.iter().map(stmt).collect::<Vec<_>>().join("; "),
        Err(error) => {
            let place = Source::new("test", text).position(error.span.start);
            format!("{}:{} {}", place.line, place.column, error.message)
        }
    });
    (shown.unwrap(), warnings.len())
}

#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(outcome(text), (expected.to_owned(), 0));
}

#[test]
fn arguments_are_text_unless_marked() {
    check(
        "echo 1+1 a.b(c) if http://x/#y",
        "echo('1+1' 'a.b(c)' 'if' 'http://x/#y')",
    );
    check(
        "f 007 nil :a: nil.txt 1.2.3 # note",
        "f(#007 nil :a: 'nil.txt' '1.2.3')",
    );
    check(
        "f $a.b[0] x$a/y --n=\"$a b\"",
        "f(a.b[0] (Verbatim 'x' a '/y') (Verbatim '--n=' (Str a ' b')))",
    );
    check("f a: 1 :b ...c d:", "f(a: #1 b: b ...c 'd:')");
    check("f $ g 1 $ h 2", "f(g(#1 h(#2)))");
    check("f\ng()", "f; g()");
}

#[test]
fn operators_bind_as_the_manual_lists_them() {
    check(
        "(a || b && c == d & e + f * -g)",
        "(Or a (And b (Equal c (BitAnd d (Add e (Multiply f (Negate g)))))))",
    );
    check("(a - b - c)", "(Subtract (Subtract a b) c)");
    check("(n-1)\n(f -1)", "(Subtract n 1); f(-1)");
    check(
        "a[..2]\n1..\n(..)\n(a..b + 1)",
        "a[(Range nil 2)]; (Range 1 nil); (Range nil nil); (Range a (Add b 1))",
    );
}

#[test]
fn brackets_call_by_juxtaposition() {
    check("(f a.b k: c[0] + 1)", "(Add f(a.b k: c[0]) 1)");
    check("(f (a) (b).c [1, 2])", "f(a b.c [1 2])");
    check("(f a $ g $ b)\n((f a) $ b)", "f(a g(b)); f(a)(b)");
    check("(f(a).b(c, d: 1).#e.(str))", "f(a).b(c d: 1).#e.@str");
    check("f(g(a, b) c)", "f(g(a b) c)");
    check("(f do |x| x + 1)", "f(|x|<(Add x 1)>)");
    check(
        "{a: 1, $b: 2, \"c\":3, 4, :d, ...e,}",
        "{a: 1 b => 2 'c' => 3 4 d: d ...e}",
    );
}

#[test]
fn misleading_spacing_warns() {
    for text in [
        "(a [0])",
        "(f g(x))",
        "(f(a) b)",
        "(f $x)",
        "f 999999999999999999999999999999999999999999",
    ] {
        assert_eq!(outcome(text).1, 1, "{text}");
    }
}

#[test]
fn numbers_and_strings_have_many_forms() {
    check(
        "[0xff, -0b11, 0o17, 1., .5, 2e3]",
        "[255 -3 15 1.0 0.5 2000.0]",
    );
    check(
        r##"["a\t\$", r#"\"$"#, b"\xffa", "$(f "x")!"]"##,
        "['a\t$' '\\\"$' b[255, 97] (Str f('x') '!')]",
    );
    check(
        "let a = |\n  # $b\n\n    c\n\nd",
        "let |a| '# $b\n\n  c\n'; d",
    );
    check("f r|-\n  $a\\\n", "f('$a\\')");
}

#[test]
fn vertical_data_nests() {
    check(
        "f a\n  b c\n  - d e # note\n  k: 1 2\n  ...g",
        "f('a' 'b' 'c' 'd e' k: '1 2' ...g)",
    );
    check(
        "$\n  - - 1\n    - 2\n  - a: 1\n    b:\n      - $ g 3",
        "[[#1 #2] {a: #1 b: [g(#3)]}]",
    );
    check(
        "$\n  \"a\": 1\n  $b: 2\n  - 3: c\n    4: d",
        "{'a' => #1 b => #2 {#3 => 'c' #4 => 'd'}}",
    );
    check(
        "$\n  for x = y\n    if x\n      k: 1\n    else\n      else",
        "{for |x|y <if x <k: #1> else <'else'>>}",
    );
    check(
        "f\n  - do if a\n      b\n    else\n      c\n  do\n    d",
        "f(||<if a <b> else <c>> ||<d>)",
    );
}

#[test]
fn statements_open_blocks() {
    check(
        "let a = if b c\n  d\nelse if let e f = g\n  h",
        "let |a| if b('c') <d> if |e f|g <h>",
    );
    check(
        "while bind a\n  - b = 1\n  \"k\": c\n  ...\ndo\n  break",
        "while |b=1 'k'c...|a <break>",
    );
    check(
        "try\n  a\ncatch m.E: e\n  b\ncatch e\n  # nothing\nfinally\n  c",
        "try <a> m.E:e<b> :e<> <c>",
    );
    check(
        "for x\n  a.b[x] = do return",
        "for |x| <a.b[x] = ||<return >>",
    );
    check(
        "def f a :b = 1 c: d ...e\n  a\ndef g\n  :h\ndo\n  h",
        "def f |a :b:b=1 :c:d...|<a>; def g |:h:h|<h>",
    );
    check(
        "class A: B m.C\n  pub field x y = 0\n  #[g]\n  def (str) s\n    s",
        "class A(B m.C) x y #def str |s|<s>",
    );
    check(
        "import a.b c: d\n  e:\n    - f\n    g: h",
        "import a b() import c(d) import e(f:f g:h)",
    );
}

#[test]
fn errors_name_the_place_and_cause() {
    check("f (a +)", "1:7 expected an expression, found `)`");
    check("f [a,\n  b", "1:3 this `[` is never closed");
    check("f \"a", "1:3 this string is not closed on its line");
    check(
        "if a\nb",
        "1:5 expected an indented block, found the end of the line",
    );
    check(
        "if a\n    b\n  c",
        "3:1 this indentation matches no enclosing block",
    );
    check("if a\n\tb", "2:1 tabs cannot indent a line");
    check(
        "let a = $b",
        "1:9 this is already an expression, so it takes no `$`",
    );
    check(
        "f() = 1",
        "1:1 only a name, a field or an index can be assigned to",
    );
    check("let ...a b = c", "1:5 `...` must come last");
    check("def (str) a\n  a", "1:6 special methods belong in a class");
    check(
        "f\n  a b: c",
        "2:5 in vertical layout, a key must start its line",
    );
    check("a\nelse\n  b", "2:1 `else` has no `if` before it");
}

#[test]
fn nesting_and_chains_are_limited() {
    let too_deep = |text: String| outcome(&text).0.contains("levels deep");
    for (open, close) in [
        ("[", "]"),
        ("(a + b * ", ")"),
        ("f do ", ""),
        ("f $ ", ""),
        ("\"$(", ")\""),
        ("!", ""),
    ] {
        let nest = |depth| format!("{}x{}", open.repeat(depth), close.repeat(depth));
        assert!(!too_deep(nest(MAX_NESTING)), "{open}");
        assert!(too_deep(nest(100_000)), "{open}");
    }
    for repeated in ["-", "do ", "f $ ", "do |a = (", "f !"] {
        assert!(
            too_deep(format!("({}x)", repeated.repeat(100_000))),
            "{repeated}"
        );
    }
    assert!(too_deep(format!("$\n  {}x", "- ".repeat(100_000))));
    for link in [" + x", ".x", "[0]", "..x"] {
        assert!(
            outcome(&format!("(x{})", link.repeat(MAX_CHAIN + 1)))
                .0
                .contains("chains more than"),
            "{link}"
        );
    }
    assert!(
        outcome(&format!("class A: x{}", ".x".repeat(MAX_CHAIN + 1)))
            .0
            .contains("chains more than")
    );
    assert!(
        outcome(&format!("[{}]", "-a.b + 1, ".repeat(MAX_CHAIN)))
            .0
            .starts_with("[(Add")
    );
}

#[test]
fn an_error_deep_inside_is_found_without_retrying() {
    for (open, close) in [
        ("(a || b + c * ", ")"),
        ("f(k: ", ")"),
        ("f do g $ ", ""),
        ("{a: -", "}"),
    ] {
        let (shown, _) = outcome(&format!("{}(,){}", open.repeat(100), close.repeat(100)));
        assert!(
            shown.ends_with("expected an expression, found `,`"),
            "{open}: {shown}"
        );
    }
}

#[test]
fn no_prefix_of_a_program_panics() {
    let text = "#[a]\npub def f x = \"é\\n$(x)\" ...r\n  let y = |-\n    $x\n\n    é\n  g é:a :b r#\"c\"# $\n    - k: 0x1 é\n";
    for (end, _) in text.char_indices() {
        outcome(&text[..end]);
    }
    assert!(outcome(text).0.starts_with("#def f"));
}
