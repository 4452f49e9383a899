//! The `test` module and its helper submodules.

use shared_runtime::heap::Value;
use shared_runtime::vm::Vm;
use similar::TextDiff;

use crate::library::native::{Text, function};
use crate::library::package::{Constant, Package};

pub static PACKAGE: Package = Package {
    natives: &[&[
        function!("_diff", diff),
        function!("_shuffled", shuffled),
        function!("_matcher_name", matcher_name),
    ]],
    constants: &[
        Constant::new("_context", |_| CONTEXT.value()),
        Constant::new("_format", |_| FORMAT.value()),
        Constant::new("_source", |_| SOURCE.value()),
        Constant::new("_style", |_| STYLE.value()),
    ],
    source: concat!(
        include_str!("declare.zu"),
        include_str!("values.zu"),
        include_str!("expect.zu"),
        include_str!("mock.zu"),
        include_str!("snapshot.zu"),
        include_str!("run.zu"),
        include_str!("report.zu"),
        include_str!("conduct.zu"),
        include_str!("command.zu"),
    ),
    ..Package::new(
        "test",
        "Declares tests, which run when the file ends, and makes assertions.",
    )
};

macro_rules! helper {
    ($name:literal, $about:literal) => {
        Package {
            source: include_str!(concat!("helpers/", $name, ".zu")),
            ..Package::new(concat!("test.", $name), $about)
        }
    };
}

pub static CONTEXT: Package = helper!("context", "What is known about the test that is running.");
pub static DIFF: Package = helper!(
    "diff",
    "Whether two values have the same contents, and where they differ."
);
pub static FORMAT: Package = helper!("format", "Any value as text, for a failure message.");
pub static SOURCE: Package = helper!("source", "From a stack trace to the line that failed.");
pub static STYLE: Package = helper!("style", "Colour, symbols and width, for reports.");

/// Every line of both texts, after a `-`, a `+` or a space.
fn diff(_: &mut Vm, old: Text, new: Text) -> String {
    let diff = TextDiff::from_lines(&*old, &*new);
    diff.iter_all_changes()
        .map(|change| format!("{} {change}", change.tag()))
        .collect()
}

/// The numbers below `count`, in an order that depends only on the seed.
fn shuffled(_: &mut Vm, count: usize, seed: i64) -> Vec<Value> {
    let mut order: Vec<Value> = (0..count).map(Value::count).collect();
    fastrand::Rng::with_seed(seed as u64).shuffle(&mut order);
    order
}

/// The matcher that the program called, which may have handed over to another.
fn matcher_name(vm: &mut Vm) -> Option<String> {
    vm.library_calls()
        .map(|routine| routine.name.name())
        .filter(|name| name.starts_with("to_"))
        .last()
        .map(Into::into)
}
