//! Files, pipes, sockets and child processes, as futures over bytes.
//!
//! Dropping a future aborts it. A read that is aborted loses nothing: its bytes stay in the stream.

mod blocking;
mod net;
pub mod output;
mod process;
mod reactor;
mod stream;

pub use blocking::blocking;
pub use net::{Listener, connect};
pub use process::Process;
pub use stream::Stream;
