//! What the report of an error adds to its message: a hint, and the tasks that the error has passed through.
//!
//! A program that catches the error sees none of this, and pays for none of it but one small allocation. A hint
//! is worked out only when it is shown.

use std::fmt::Write;

use super::{Backtrace, Flow, Place, Unwind, Vm};
use crate::code::{ClassId, Symbol};
use crate::heap::{Gc, Object, Trace, Tracer, Value};
use crate::source::Source;

/// A report follows an error through no more tasks than this.
const MAX_LEGS: usize = 16;

/// Works out a line of advice, if there is any to give. It must run no guest code.
pub type Adviser = fn(&mut Vm, Clue) -> Option<String>;

/// What an [`Adviser`] has to go on.
#[derive(Clone, Copy)]
pub struct Clue {
    /// What was being looked in, or sent.
    pub subject: Value,
    /// The name that was not found there, or the part that could not go.
    pub detail: Value,
    /// The file that raised the error.
    pub source: Option<&'static Source>,
}

impl Clue {
    /// The detail as a name, for which it is a symbol or a string.
    pub fn name(&self) -> Option<&str> {
        self.detail
            .as_symbol()
            .map(Symbol::name)
            .or_else(|| self.detail.as_str())
    }
}

#[derive(Default)]
pub(super) struct Notes {
    hint: Option<(Adviser, [Value; 2])>,
    legs: Vec<Leg>,
}

/// A task that the error ended.
struct Leg {
    spawned: Place,
    /// Where the first task to be given the error was waiting.
    waiter: Option<Backtrace>,
}

impl Trace for Notes {
    fn trace(&self, tracer: &mut Tracer) {
        self.hint
            .iter()
            .for_each(|(_, values)| values.trace(tracer));
    }
}

impl Object for Notes {}

impl Vm {
    /// Gives an error that is being raised a hint.
    #[cold]
    pub fn advise(
        &mut self,
        raised: Flow,
        adviser: Adviser,
        subject: Value,
        detail: Value,
    ) -> Flow {
        if let Some(record) = self.roots.unwinding.filter(|_| raised.is_raise()) {
            let notes = self.notes(record);
            self.edit(notes).hint = Some((adviser, [subject, detail]));
        }
        raised
    }

    /// Likewise, for text that is known already.
    #[cold]
    pub fn annotate(&mut self, raised: Flow, text: &str) -> Flow {
        let text = self.string(text);
        self.advise(
            raised,
            |_, clue| clue.name().map(str::to_owned),
            Value::NIL,
            text,
        )
    }

    fn notes(&mut self, record: Gc<Unwind>) -> Gc<Notes> {
        let notes = self[record]
            .notes
            .unwrap_or_else(|| self.alloc(ClassId::INTERNAL, Notes::default()));
        *self.edit(record).notes.insert(notes)
    }

    /// The error has ended a task that was made here.
    #[cold]
    pub(crate) fn note_spawn(&mut self, record: Gc<Unwind>, spawned: Place) {
        let notes = self.notes(record);
        if self[notes].legs.len() < MAX_LEGS {
            self.edit(notes).legs.push(Leg {
                spawned,
                waiter: None,
            });
        }
    }

    /// The error is being raised again, perhaps in a task that waited for the one that it ended.
    #[cold]
    pub(super) fn note_waiter(&mut self, notes: Gc<Notes>) {
        if self[notes]
            .legs
            .last()
            .is_some_and(|leg| leg.waiter.is_none())
        {
            let waiter = Some(self.backtrace());
            self.edit(notes)
                .legs
                .last_mut()
                .into_iter()
                .for_each(|leg| leg.waiter.clone_from(&waiter));
        }
    }

    /// Whole lines, or nothing.
    pub fn hint(&mut self, record: Gc<Unwind>) -> String {
        let source = self[record]
            .trace
            .frames()
            .first()
            .map(|frame| &*frame.routine.source);
        let hint = self[record].notes.and_then(|notes| self[notes].hint);
        let text = hint.and_then(|(adviser, [subject, detail])| {
            adviser(
                self,
                Clue {
                    subject,
                    detail,
                    source,
                },
            )
        });
        text.filter(|text| !text.is_empty())
            .map_or(String::new(), |text| format!("{}\n", text.trim_end()))
    }

    /// The lines that continue an error's trace through the tasks that it has ended.
    pub fn sequel(&self, record: Gc<Unwind>) -> String {
        let mut text = String::new();
        for Leg { spawned, waiter } in self[record]
            .notes
            .iter()
            .flat_map(|&notes| &self[notes].legs)
        {
            let mut waiting = waiter.iter().flat_map(Backtrace::frames);
            let (spawned, awaited) = (spawned.frame(), waiting.next().copied());
            // A task that the library made, or that was waited for at once, has one place for both.
            let lines = [
                ("spawned", spawned.or(awaited)),
                (
                    "awaited",
                    awaited.filter(|&at| spawned.is_some_and(|it| it != at)),
                ),
            ];
            for (verb, frame) in lines {
                frame
                    .into_iter()
                    .for_each(|frame| _ = writeln!(text, "  {verb} at {frame}"));
            }
            waiting.for_each(|frame| _ = writeln!(text, "  at {frame}"));
        }
        text
    }
}
