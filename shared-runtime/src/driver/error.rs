//! Why a session's work did not give a value.

use std::fmt;

/// What went wrong in an [`Engine`](super::Engine). It can still be used after any of these but `Exit`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The code did not compile, so none of it ran. This is the report, with its place and an excerpt.
    Syntax(String),
    /// The script raised an error and did not catch it. This is the report, with its stack trace.
    Uncaught(String),
    /// A value could not pass between Rust and the script.
    Conversion(String),
    /// The script asked to exit, with this status. Every later call gives the same error.
    Exit(i32),
    /// Every task was waiting for another, so the script was cancelled.
    Deadlock,
    /// The script passed its time limit, and was cancelled.
    TimedOut,
    /// The script was cancelled for another reason.
    Interrupted,
    /// A file could not be read, a thread could not be started, or the engine was called from a script.
    System(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Syntax(report) | Error::Uncaught(report) => f.write_str(report),
            Error::Conversion(why) | Error::System(why) => write!(f, "error: {why}"),
            Error::Exit(status) => write!(f, "the script exited with status {status}"),
            Error::Deadlock => {
                f.write_str("deadlock: every task was waiting, and nothing could have woken one")
            }
            Error::TimedOut => f.write_str("the script ran out of time"),
            Error::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl std::error::Error for Error {}
