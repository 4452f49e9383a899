//! Compiling more code as the program runs: `use`, `Runtime.eval:` and `%` on a computed string.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use shared_runtime::heap::{Dict, Routine, Value};
use shared_runtime::source::parse::on_compiler_stack;
use shared_runtime::source::{Diagnostic, Source};
use shared_runtime::vm::{Native, Outcome, Root, Scope, Vm};
use shared_runtime::{driver, symbol};

use super::errors::{fail, raise};
use super::{Arguments, hints, id, loading};
use crate::lower::overrides::{Overrides, Timing};
use crate::program::Program;
use crate::syntax::tree::{Expr, Text, Use};
use crate::{lower, syntax};

/// Takes a `Use`.
pub static USE: Native = Native::scoped("use", 1, use_units);
/// Takes the template, `self`, the names in scope and a List of their values.
pub static INTERPOLATE: Native = Native::new("%", 4, interpolate);

pub static PRIMITIVES: &[Native] = &[
    Native::new("eval:self:bindings:", 3, evaluate),
    Native::new("runUnit:", 1, run_unit),
];

/// The standard units that are not loaded from the start. Each name stands for a path.
pub static STANDARD: &[(&str, &str)] = &[
    ("std:test", include_str!("source/std/test.qn")),
    ("std:net/http", include_str!("source/std/http.qn")),
    (
        "std:net/http_server",
        include_str!("source/std/http_server.qn"),
    ),
    ("std:web/routing", include_str!("source/std/routing.qn")),
    ("std:web/app", include_str!("source/std/app.qn")),
    ("std:web/pool", include_str!("source/std/pool.qn")),
];

/// What a program would `use` to get a standard unit. The parts of `std:web` need one another.
pub fn spelled(unit: &str) -> &str {
    if unit.starts_with("std:web/") {
        "std:web/*"
    } else {
        unit
    }
}

/// What to `use` for a class, if a standard unit defines it.
pub fn defining(class: &str) -> Option<&'static str> {
    let defines = |line: &str| line.rsplit(" <- ").nth(1) == Some(class);
    STANDARD
        .iter()
        .find(|(_, text)| text.lines().any(defines))
        .map(|(unit, _)| spelled(unit))
}

/// The name of the source that is made from a computed `%` string.
const INTERPOLATION: &str = "<interpolation>";

/// Some source, and all else that compiling it depends on.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    name: String,
    text: String,
    variables: Vec<Text>,
    overrides: Overrides,
    timing: Timing,
}

/// Code is never freed, so the same text is compiled only once.
static COMPILED: LazyLock<Mutex<HashMap<Key, &'static Routine>>> = LazyLock::new(Mutex::default);

/// Compiles a function of `self` and then `names`. An error is ready to show.
pub fn compile(
    source: &Arc<Source>,
    names: &[Text],
    timing: Timing,
) -> Result<&'static Routine, String> {
    driver::compile(source, || {
        let statements = parse(source, timing)?;
        if source.name() == INTERPOLATION {
            lower::computed_string(&statements, names)
        } else {
            lower::unit(&statements, names)
        }
    })
}

/// Also notes the methods that it, and the units that it uses, override. Run it on the compiler's stack.
pub fn parse(source: &Source, timing: Timing) -> Result<Vec<Expr>, Diagnostic> {
    let statements = syntax::parse(source)?;
    let mut overrides = Overrides::NONE;
    let mut uses = Vec::new();
    for statement in &statements {
        overrides.add_from(statement, &mut uses);
    }
    let mut seen = HashSet::new();
    while let Some(unit) = uses.pop() {
        for path in files(&unit).unwrap_or_default() {
            if seen.insert(path.clone()) {
                for statement in &statements_in(&path) {
                    overrides.add_from(statement, &mut uses);
                }
            }
        }
    }
    overrides.publish(timing);
    Ok(statements)
}

/// Empty for a unit that cannot be read or parsed. That is reported if its `use` is ever reached.
fn statements_in(path: &Path) -> Vec<Expr> {
    let source = Source::read(path).ok();
    let statements = source.and_then(|source| syntax::parse(&source).ok());
    statements.unwrap_or_default()
}

/// Notes what some files override, before any of them is compiled. A faulty one is reported when it is run.
pub fn search_ahead(paths: &[PathBuf]) {
    _ = on_compiler_stack(|| {
        for source in paths.iter().filter_map(|path| Source::read(path).ok()) {
            _ = parse(&source, Timing::First);
        }
    });
}

fn run(
    vm: &mut Vm,
    source: &Arc<Source>,
    names: Vec<Text>,
    timing: Timing,
    args: &[Value],
) -> Outcome {
    let key = Key {
        name: source.name().to_owned(),
        text: source.text().to_owned(),
        variables: names,
        overrides: Overrides::known(),
        timing,
    };
    let known = COMPILED.lock().get(&key).copied();
    let routine = known.map_or_else(|| compile(source, &key.variables, timing), Ok);
    let routine = routine.map_err(|complaint| {
        raise(
            vm,
            id::PARSE_ERROR,
            complaint.trim_start_matches("error: ").trim_end(),
        )
    })?;
    COMPILED.lock().insert(key, routine);
    vm.tail_call(routine.value(), args)
}

/// The Quoin files in a folder, in order of name.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = fs::read_dir(folder.join("."))
        .map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
    let mut paths: Vec<PathBuf> = entries
        .flatten()
        .map(|entry| folder.join(entry.file_name()))
        .collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "qn"));
    paths.sort();
    Ok(paths)
}

fn files(unit: &Use) -> Result<Vec<PathBuf>, String> {
    let path = Program::get().root().join(&unit.path);
    match unit.package.as_deref().unwrap_or("std") {
        "self" if unit.glob => files_in(&path),
        "self" => Ok(vec![path.with_extension("qn")]),
        // These are built in.
        "std"
            if matches!(
                unit.path.split('/').next(),
                Some("core" | "prelude" | "lang")
            ) =>
        {
            Ok(Vec::new())
        }
        "std" => {
            let wanted = PathBuf::from(format!("std:{}", unit.path));
            let is_wanted = |path: &PathBuf| {
                if unit.glob {
                    path.starts_with(&wanted)
                } else {
                    *path == wanted
                }
            };
            let paths: Vec<PathBuf> = STANDARD
                .iter()
                .map(|(name, _)| name.into())
                .filter(is_wanted)
                .collect();
            if paths.is_empty() {
                let path = &unit.path;
                return Err(format!(
                    "the standard library here has no unit '{path}'; a file of your own is `self:{path}`"
                ));
            }
            Ok(paths)
        }
        package => Err(format!(
            "cannot use '{package}:': packages are not supported"
        )),
    }
}

fn run_file(vm: &mut Vm, path: &Path, timing: Timing) -> Outcome {
    if let Some((name, text)) = STANDARD.iter().find(|(name, _)| path == Path::new(name)) {
        return run(
            vm,
            &Source::new(format!("<{name}>"), text),
            Vec::new(),
            timing,
            &[Value::NIL],
        );
    }
    let source = driver::read(path)
        .map_err(|complaint| fail(vm, complaint.trim_start_matches("error: ")))?;
    run(vm, &source, Vec::new(), timing, &[Value::NIL])
}

fn run_unit(vm: &mut Vm, args: &[Value]) -> Outcome {
    let path = args.text(vm, 0)?;
    run_file(vm, Path::new(path), Timing::First)
}

fn use_units(scope: &mut Scope) -> Outcome<Root> {
    let unit = scope.arg(0);
    let paths = scope.with(|vm| {
        let unit: &Use = vm
            .as_static(vm.at(unit))
            .expect("lowering passes the statement");
        files(unit).map_err(|complaint| {
            let (raised, path) = (fail(vm, complaint), vm.string(&unit.path));
            vm.advise(raised, hints::unit, Value::NIL, path)
        })
    })?;
    for path in paths {
        loading::load_once(scope, &path, |vm, path| run_file(vm, path, Timing::Later))?;
    }
    scope.step(|_| Ok(Value::NIL))
}

fn evaluate(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (code, bindings) = (args.text(vm, 0)?, args.object::<Dict>(vm, 2, "Map")?);
    let (keys, values): (Vec<Value>, Vec<Value>) = vm[bindings].iter().unzip();
    let names = (0..keys.len())
        .map(|index| keys.text(vm, index).map(Text::from))
        .collect::<Outcome<_>>()?;
    run(
        vm,
        &Source::new("<eval>", code),
        names,
        Timing::Later,
        &[&args[1..2], &values].concat(),
    )
}

fn interpolate(vm: &mut Vm, args: &[Value]) -> Outcome {
    let Some(template) = args[0].as_str() else {
        return vm.tail_send(symbol!("%"), &args[..1]);
    };
    if !template.contains("%{") {
        return Ok(args[0]);
    }
    let literal = format!(
        "%'{}'",
        template
            .replace('\\', r"\\")
            .replace('\'', r"\'")
            .replace('\r', r"\r")
    );
    let (names, values) = (
        vm.as_static::<Vec<Text>>(args[2])
            .cloned()
            .unwrap_or_default(),
        args.list(vm, 3)?,
    );
    let args = [&args[1..2], &vm[values][..]].concat();
    run(
        vm,
        &Source::new(INTERPOLATION, &literal),
        names,
        Timing::Later,
        &args,
    )
}
