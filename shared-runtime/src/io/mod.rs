//! Files, pipes, sockets and child processes, as futures over bytes.
//!
//! Dropping a future aborts it. A read that is aborted loses nothing: its bytes stay in the stream.

mod blocking;
mod datagram;
mod descriptor;
mod device;
mod feed;
pub mod files;
mod listener;
mod net;
pub mod output;
mod pause;
pub mod platform;
mod process;
pub(crate) mod reactor;
mod scarcity;
pub mod signal;
pub mod stop;
mod stream;
pub mod terminal;
#[cfg(test)]
mod tests;
pub mod tls;
mod unread;
mod verifiers;
pub mod write_buffer;

pub use blocking::{blocking, quick_call};
pub use datagram::Datagrams;
pub use feed::Feed;
pub use listener::Listener;
pub use net::{connect, connect_unix, resolve, socket_pair};
pub use process::{AtExit, Group, Process, Termination};
pub(crate) use scarcity::Shortages;
pub use stream::{Relay, Stream};
