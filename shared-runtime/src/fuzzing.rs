//! What the targets in `fuzz/` need of the runtime's insides.

use std::sync::Arc;

use crate::code::{self, Lambda};
use crate::lane::Message;
use crate::link::{self, LinkPolicy};
use crate::source::parse::on_compiler_stack;
use crate::source::{Diagnostic, Source};
use crate::vm::{Language, Vm};

/// Compiles any text as far as bytecode, and renders its error if it has one. Nothing is linked, as that is for good.
pub fn compile(text: &str, lower: impl FnOnce(&Arc<Source>) -> Result<Lambda, Diagnostic>) {
    let source = Source::new("input", text);
    let compiled = on_compiler_stack(|| code::compile(&lower(&source)?, &source).map(drop));
    if let Err(diagnostic) = compiled.expect("there is room for a stack") {
        assert!(
            diagnostic.span.start as usize <= source.text().len(),
            "{diagnostic:?} has no place"
        );
        diagnostic.render(&source);
    }
}

pub fn machine(language: &'static dyn Language) -> Vm {
    Vm::with_scheduler(language)
}

pub fn collect(vm: &mut Vm) {
    vm.collect_everything();
}

/// The bytes that a message crosses to another process as.
pub fn encode(policy: &'static dyn LinkPolicy, message: &Message) -> Vec<u8> {
    link::frame_of(policy, message).expect("it was packed for a process")
}

/// The message in a frame, if a process's reader would accept one.
pub fn decode(policy: &'static dyn LinkPolicy, bytes: &[u8]) -> Option<Message> {
    link::message_in(policy, bytes)
}
