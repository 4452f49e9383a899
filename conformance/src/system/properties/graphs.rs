//! A copy has its original's shape, with every cycle and every shared node, and shares nothing with it.
//!
//! The program numbers a graph's nodes by writing in them. So a node that was split gets two numbers, and one that
//! the copy shares with its original spoils the second description.

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::{Checked, Program, scalar};

const GRAPHS: usize = 30;
/// The first key holds a node's number. Dicts with the same keys share a table, and cross by a path of their own.
const KEYS: [&[&str]; 4] = [
    &["mark"],
    &["mark", "a", "b"],
    &["mark", "b", "a"],
    &["mark", "c", "d", "e", "f", "g", "h", "i", "j", "k"],
];

pub fn check(program: &Program, random: &mut Rng) -> Checked {
    let kinds = if program.is_in("zu") { 3 } else { 2 };
    let plans: Vec<Json> = (0..GRAPHS).map(|_| graph(random, kinds)).collect();
    program.agree(
        &plans,
        &Vec::from_iter(plans.iter().map(|plan| json!([plan, plan]))),
    )
}

/// Its nodes are in the order that a search by breadth finds them.
fn graph(random: &mut Rng, kinds: usize) -> Json {
    let (size, sharing, mut found, mut nodes) =
        (1 << random.u32(0..8), random.u8(0..4), 1, Vec::new());
    let usual = (random.usize(..kinds), random.usize(..KEYS.len()));
    while nodes.len() < found {
        let (kind, keys) = if random.bool() {
            usual
        } else {
            (random.usize(..kinds), random.usize(..KEYS.len()))
        };
        let (kind, keys) = [
            ("list", &[][..]),
            ("dict", KEYS[keys]),
            ("object", &["mark", "left", "right"]),
        ][kind];
        let longest = if random.u8(..8) == 0 { 40 } else { 6 };
        let parts =
            (0..keys.len().checked_sub(1).unwrap_or(random.usize(..longest))).map(|_| match random
                .u8(..8)
            {
                choice if choice < sharing => json!({"to": random.usize(..found)}),
                4.. if found < size => {
                    found += 1;
                    json!({"to": found - 1})
                }
                _ => leaf(random),
            });
        nodes.push(json!({"kind": kind, "keys": keys, "parts": Vec::from_iter(parts)}));
    }
    nodes.into()
}

fn leaf(random: &mut Rng) -> Json {
    match random.u8(..40) {
        0 => json!("long ".repeat(random.usize(..2000))),
        1..4 => Json::Null,
        4..7 => json!(random.bool()),
        7..12 => (0..random.u8(..20)).collect(),
        _ => scalar(random, 1000),
    }
}
