//! The concurrency chapter, on the runtime's primitives. The glue above them is Quoin, in `source/`.

pub mod channels;
pub mod crossing;
pub mod fibers;
pub mod inspect;
pub mod job;
mod launch;
pub mod links;
pub mod proxies;
mod roster;
pub mod services;
pub mod tasks;
pub mod workers;
