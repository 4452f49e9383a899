//! Guest stack traces.

use std::fmt;

use super::{Coroutine, Vm};
use crate::heap::{Heap, Routine};
use crate::source::{Position, Span};

/// A trace keeps only the innermost frames, so that throwing takes constant time at any depth.
const MAX_FRAMES: usize = 100;

#[derive(Clone, Copy)]
pub struct TraceFrame {
    pub routine: &'static Routine,
    pub span: Span,
}

impl TraceFrame {
    pub fn position(&self) -> Position {
        self.routine.source.position(self.span.start)
    }
}

impl PartialEq for TraceFrame {
    fn eq(&self, other: &TraceFrame) -> bool {
        std::ptr::eq(self.routine, other.routine) && self.span == other.span
    }
}

/// `name (file:line:column)`.
impl fmt::Display for TraceFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ({})",
            self.routine.name,
            self.routine.source.place(self.span)
        )
    }
}

/// Holds no values, so it can be kept anywhere and sent to another isolate.
#[derive(Clone, Default)]
pub struct Backtrace {
    frames: Vec<TraceFrame>,
    cut_short: bool,
}

impl Backtrace {
    pub(crate) fn of(coroutine: &Coroutine, heap: &Heap) -> Backtrace {
        let mut frames = coroutine
            .frames(heap)
            .filter(|frame| !frame.routine.library);
        let traced = frames.by_ref().take(MAX_FRAMES).map(|f| TraceFrame {
            routine: f.routine,
            span: f.routine.spans[f.at as usize],
        });
        Backtrace {
            frames: traced.collect(),
            cut_short: frames.next().is_some(),
        }
    }

    /// Innermost first, without library functions.
    pub fn frames(&self) -> &[TraceFrame] {
        &self.frames
    }

    /// The source of the innermost frame.
    pub fn excerpt(&self) -> String {
        self.frames.first().map_or(String::new(), |frame| {
            frame.routine.source.excerpt(frame.span)
        })
    }
}

/// A line for each frame, with repeats folded.
impl fmt::Display for Backtrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for run in self.frames.chunk_by(TraceFrame::eq) {
            match run.len() {
                1 => writeln!(f, "  at {}", run[0])?,
                times => writeln!(f, "  at {}, {times} times", run[0])?,
            }
        }
        if self.cut_short {
            writeln!(f, "  and more frames, left out")
        } else {
            Ok(())
        }
    }
}

impl Vm {
    /// The library functions that the program's innermost call has led to, innermost first.
    pub fn library_calls(&self) -> impl Iterator<Item = &'static Routine> {
        self.roots
            .running
            .frames(self)
            .map(|frame| frame.routine)
            .take_while(|routine| routine.library)
    }

    pub fn backtrace(&self) -> Backtrace {
        Backtrace::of(&self.roots.running, self)
    }

    /// The innermost routines that are running, library ones included.
    pub fn routines(&self) -> impl Iterator<Item = &'static Routine> {
        self.roots.running.frames(self).map(|frame| frame.routine)
    }
}
