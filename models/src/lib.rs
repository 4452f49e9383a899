//! Explores the runtime's cross-thread code with loom. `README.md` says what is checked, and what is stood in for.
//!
//! The modules are named as the runtime's are, so that its files compile here unchanged.

#![cfg(test)]

mod explore;
mod isolate;
mod lane;
mod pool;
mod stand_ins;
mod sync;
mod task;
mod wake;

use stand_ins::{heap, io, vm};
