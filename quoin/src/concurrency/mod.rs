//! The concurrency chapter, on the runtime's primitives. The layers above workers are Quoin, in `source/`.

pub mod channels;
pub mod crossing;
pub mod fibers;
pub mod inspect;
pub mod leases;
pub mod tasks;
mod wires;
pub mod workers;
