//! Runs a model, and runs it again with one line of the runtime sabotaged, to show that it can fail.

use std::cell::Cell;
use std::panic::{Location, catch_unwind};

use crate::sync::threads;

/// What loom says when every thread is waiting.
pub const HANG: &str = "deadlock";
/// What loom says of a data race.
pub const RACE: &str = "Causality violation";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// Atomic operations are relaxed, and fences dropped.
    Relax,
    /// Writes and notifications are dropped, and loads give zero.
    Skip,
}

#[derive(Clone, Copy)]
struct Target {
    file: &'static str,
    line: u32,
    sabotage: Sabotage,
}

thread_local! {
    // All of a model's threads are coroutines on its test's one thread.
    static TARGET: Cell<Option<Target>> = const { Cell::new(None) };
}

/// Whether the line of the runtime that led here is being sabotaged in this way.
#[track_caller]
pub fn suffers(sabotage: Sabotage) -> bool {
    let caller = Location::caller();
    TARGET.get().is_some_and(|target| {
        target.sabotage == sabotage
            && target.line == caller.line()
            && caller.file().ends_with(target.file)
    })
}

#[derive(Clone, Copy)]
pub struct Model {
    preemptions: usize,
    body: fn(),
}

/// Runs `body` in each order that needs at most so many preemptions, or else `LOOM_MAX_PREEMPTIONS`.
pub fn explore(preemptions: usize, body: fn()) -> Model {
    let model = Model { preemptions, body };
    model.check();
    model
}

impl Model {
    fn check(self) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound.get_or_insert(self.preemptions);
        builder.max_branches = 5000;
        builder.check(move || threads::execute(self.body));
    }

    /// Sabotages the one line of the runtime's `file` that has `text` in it. The model must then fail with `symptom`.
    pub fn fails_if(
        self,
        sabotage: Sabotage,
        file: &'static str,
        text: &str,
        symptom: &str,
    ) -> Model {
        TARGET.set(Some(Target {
            file,
            line: line_of(file, text),
            sabotage,
        }));
        let outcome = catch_unwind(|| self.check());
        TARGET.set(None);
        let Err(panic) = outcome else {
            panic!("the model missed {sabotage:?} of `{text}` in {file}")
        };
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref().copied());
        assert!(
            message.is_some_and(|message| message.contains(symptom)),
            "`{text}` gave {message:?}"
        );
        self
    }
}

fn line_of(file: &str, text: &str) -> u32 {
    let path = format!(
        "{}/../shared-runtime/src/{file}",
        env!("CARGO_MANIFEST_DIR")
    );
    let source = std::fs::read_to_string(path).expect("the runtime has this file");
    let found: Vec<_> = (1..)
        .zip(source.lines())
        .filter(|(_, line)| line.contains(text))
        .collect();
    let [(line, _)] = found[..] else {
        panic!("{file} has `{text}` on {} lines, not one", found.len())
    };
    line
}
