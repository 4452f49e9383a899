//! The modules that are Zuri apart from a little work on text: `args`, `test` and `url`.

use std::net::{Ipv4Addr, Ipv6Addr};

use shared_runtime::heap::Value;
use shared_runtime::library::{codec, text};
use shared_runtime::vm::Vm;
use similar::TextDiff;

use crate::library::native::{Text, function};
use crate::library::package::Package;

pub static ARGS: Package = Package {
    natives: &[&[function!("_wrap", wrap)]],
    source: include_str!("args.zu"),
    ..Package::new("args")
};

pub static TEST: Package = Package {
    natives: &[&[function!("_diff", diff), function!("_shuffled", shuffled)]],
    source: concat!(
        include_str!("test/declare.zu"),
        include_str!("test/values.zu"),
        include_str!("test/expect.zu"),
        include_str!("test/mock.zu"),
        include_str!("test/snapshot.zu"),
        include_str!("test/run.zu"),
        include_str!("test/report.zu"),
        include_str!("test/conduct.zu"),
        include_str!("test/command.zu"),
    ),
    ..Package::new("test")
};

pub static URL: Package = Package {
    natives: &[&[
        function!("_escape", |_: &mut Vm, text: Text, kept: Text| codec::percent_encode(&text, &kept)),
        function!("decode", |_: &mut Vm, text: Text| codec::percent_decode(&text.replace('+', " "))),
        function!("_is_ipv4", |_: &mut Vm, host: Text| host.parse::<Ipv4Addr>().is_ok()),
        function!("_is_ipv6", |_: &mut Vm, host: Text| host.parse::<Ipv6Addr>().is_ok()),
    ]],
    source: include_str!("url.zu"),
    ..Package::new("url")
};

fn wrap(vm: &mut Vm, paragraph: Text, width: usize) -> Value {
    text::list(vm, textwrap::wrap(&paragraph, width).iter().map(|line| &**line))
}

/// Every line of both texts, after a `-`, a `+` or a space.
fn diff(_: &mut Vm, old: Text, new: Text) -> String {
    let diff = TextDiff::from_lines(&*old, &*new);
    diff.iter_all_changes().map(|change| format!("{} {change}", change.tag())).collect()
}

/// The numbers below `count`, in an order that depends only on the seed.
fn shuffled(_: &mut Vm, count: usize, seed: i64) -> Vec<Value> {
    let mut order: Vec<Value> = (0..count).map(Value::count).collect();
    fastrand::Rng::with_seed(seed as u64).shuffle(&mut order);
    order
}
