//! The `isolate` module: Zuri's tasks, channels and pool, on the runtime's isolates and lanes.

pub mod broadcast;
pub mod channel;
mod crossing;
pub mod failure;
mod group;
pub mod moving;
mod pool;
pub mod scope;
pub mod subscription;
pub mod task;
pub mod wait;

use crate::library::error::{ISOLATE_CANCELLED_ERROR, ISOLATE_ERROR, ISOLATE_TIMEOUT_ERROR};
use crate::library::package::Package;
use crate::library::{BROADCAST, CHANNEL, ISOLATE, SCOPE};

pub static PACKAGE: Package = Package {
    natives: &[
        &task::FUNCTIONS,
        &channel::FUNCTIONS,
        &broadcast::FUNCTIONS,
        &scope::FUNCTIONS,
        &pool::FUNCTIONS,
    ],
    classes: &[
        ISOLATE,
        CHANNEL,
        BROADCAST,
        SCOPE,
        ISOLATE_ERROR,
        ISOLATE_TIMEOUT_ERROR,
        ISOLATE_CANCELLED_ERROR,
    ],
    source: include_str!("scope.zu"),
    ..Package::new(
        "isolate",
        "Runs functions in parallel, each in a heap of its own, and passes copies between them.",
    )
};
