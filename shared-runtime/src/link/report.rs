//! What an isolate tells its parent when it ends.

use serde::{Deserialize, Serialize};

use crate::lane::Message;

pub type Report = Result<Message, Failure>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub text: String,
    /// Where it was spawned, and any hint. These are for a report, and no part of what a program can catch.
    pub notes: String,
}

impl Failure {
    pub fn new(kind: FailureKind, text: String) -> Failure {
        Failure {
            kind,
            text,
            notes: String::new(),
        }
    }

    /// Whether the program should be warned, if it never asks how the isolate ended.
    pub fn needs_warning(&self) -> bool {
        !matches!(
            self.kind,
            FailureKind::Cancelled | FailureKind::Killed | FailureKind::Exited(0)
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    Error,
    Cancelled,
    /// Its process ended without reporting.
    Died,
    /// Its parent killed its process.
    Killed,
    /// It made an exit call, with this status.
    Exited(i32),
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lane::wire;

    #[test]
    fn no_length_in_a_failure_is_believed() {
        let mut frame = Vec::new();
        wire::write(&mut frame, &Failure::new(FailureKind::Error, String::new())).unwrap();
        assert!(wire::read::<Failure>(&mut &frame[..]).is_ok());
        // After the frame's length and the kind, there are only the texts' lengths.
        for at in 8..frame.len() {
            let mut damaged = frame.clone();
            damaged[at] = 0x7f;
            assert!(wire::read::<Failure>(&mut &damaged[..]).is_err());
        }
    }
}
