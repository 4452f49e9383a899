//! The natives that the library's Quoin reaches as `Primitive.selector`. They take no receiver.

use shared_runtime::vm::Native;

use super::standard::{csv, formats, process, random, terminal};
use super::{equality, io, maps, returning, sorting, streams, strings, system, tags, units};
use crate::concurrency::{crossing, fibers, inspect, job, proxies, services, tasks, workers};

static PRIMITIVES: &[&[Native]] = &[
    returning::PRIMITIVES,
    strings::PRIMITIVES,
    maps::PRIMITIVES,
    tags::PRIMITIVES,
    sorting::PRIMITIVES,
    equality::PRIMITIVES,
    units::PRIMITIVES,
    system::PRIMITIVES,
    io::PRIMITIVES,
    streams::PRIMITIVES,
    csv::PRIMITIVES,
    formats::PRIMITIVES,
    random::PRIMITIVES,
    terminal::PRIMITIVES,
    process::PRIMITIVES,
    fibers::PRIMITIVES,
    tasks::PRIMITIVES,
    workers::PRIMITIVES,
    job::PRIMITIVES,
    services::PRIMITIVES,
    proxies::PRIMITIVES,
    crossing::errors::PRIMITIVES,
    inspect::PRIMITIVES,
];

pub fn primitive(selector: &str) -> Option<&'static Native> {
    PRIMITIVES
        .iter()
        .copied()
        .flatten()
        .find(|native| native.name == selector)
}
