//! What a language supplies so that it can have a REPL, and be embedded.

use std::io;
use std::sync::Arc;

use crate::heap::{Heap, Value};
use crate::isolate::Dialect;
use crate::source::parse::on_compiler_stack;
use crate::source::{Diagnostic, Source};
use crate::vm::{Flow, Native, Outcome, Vm};

/// An *entry* is code that runs after other code in the same isolate, and sees what that declared.
pub trait Interactive: Sync {
    fn dialect(&self) -> &'static Dialect;

    /// Gives a function with no parameters that runs an entry and gives its value. An error is ready to print.
    fn compile(&self, vm: &mut Vm, source: &Arc<Source>, warn: fn(&str)) -> Result<Value, String>;

    /// Declares a variable, as an entry could.
    fn declare(&self, vm: &mut Vm, name: &str, value: Value);

    /// What to call when the session ends, if anything.
    fn farewell(&self) -> Option<&'static Native> {
        None
    }

    /// Writes out whatever the library's open files hold.
    fn flush_files(&self) -> io::Result<()> {
        Ok(())
    }

    /// Whether the prompt should ask for another line. This recurses, and is given the compiler's stack.
    fn is_unfinished(&self, source: &Source) -> bool;

    /// Gives the string that the prompt shows for a value.
    fn show(&self, vm: &mut Vm, value: Value) -> Outcome;

    /// The names that an entry could start with. Those that cannot be typed are weeded out later.
    fn names(&self, vm: &mut Vm) -> Vec<&'static str>;

    /// The names that could follow this value and a dot.
    fn members(&self, vm: &mut Vm, value: Value) -> Vec<&'static str>;

    /// Whether `a.b` is a call, which completion must then never evaluate.
    fn dots_call(&self) -> bool {
        false
    }

    /// Whether a function is passed something for `self` before its arguments.
    fn functions_take_self(&self) -> bool {
        false
    }

    /// Makes the language's whole numbers.
    fn integer(&self) -> fn(&mut Heap, i128) -> Value;

    /// Raises an ordinary error.
    fn raise(&self, vm: &mut Vm, message: &str) -> Flow;
}

impl Diagnostic {
    /// Whether more text could mend this error.
    pub fn is_early_end(&self, source: &Source) -> bool {
        self.span.start as usize >= source.text().trim_end().len() || self.is_unclosed()
    }

    /// Whether it is about a bracket, string or comment that the text ends inside.
    pub fn is_unclosed(&self) -> bool {
        self.message.contains("is never closed")
    }
}

pub(super) fn is_unfinished(language: &dyn Interactive, text: &str) -> bool {
    on_compiler_stack(|| language.is_unfinished(&Source::new("", text))).unwrap_or(false)
}
