//! Messages between isolates: the deep copy, the queue that carries it, and its form on the wire.

mod cycles;
mod encoded;
mod message;
mod pack;
mod path;
mod pen;
mod queue;
mod transfer;
mod unpack;
pub(crate) mod wire;
mod word;

pub(crate) use encoded::Encoded;
pub use message::{Message, Traveller};
pub use pack::{Crossing, Policy, Refused};
pub use queue::{Lane, SendError, first_ready, select};
pub use transfer::Received;
pub(crate) use unpack::Arrivals;
