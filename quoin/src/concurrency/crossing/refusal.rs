//! Why a value cannot go to another isolate, and where in it the trouble is.

use shared_runtime::code::ClassId;
use shared_runtime::heap::Value;
use shared_runtime::lane::Refused;
use shared_runtime::vm::{Clue, Flow, Vm};

use super::{Copying, blocks};
use crate::library::errors::{fail, raise};
use crate::library::{self, classes, id};

/// Nothing has been sent.
pub enum Refusal {
    /// This part of the value cannot cross.
    Part(Value),
    /// A Channel in the value holds this, which cannot cross.
    InChannel(Value),
    /// The text names the limit.
    TooLong(String),
}

impl From<Refused> for Refusal {
    fn from(Refused(part): Refused) -> Refusal {
        Refusal::Part(part)
    }
}

impl Refusal {
    /// The class of the error, if it has one, and its message.
    fn explain(&self, vm: &mut Vm) -> (Option<ClassId>, String) {
        let message = match *self {
            Refusal::TooLong(ref complaint) => return (Some(id::VALUE_ERROR), complaint.clone()),
            Refusal::InChannel(held) => format!(
                "cannot send a Channel to another isolate while it holds a {}, which is not plain data",
                classes::name_of(vm, held)
            ),
            Refusal::Part(part) => {
                match library::blocks::info_of(vm, part).map(|it| &it.obstacle) {
                    Some(Some(obstacle)) => {
                        return (None, format!("the block is not portable: it {obstacle}"));
                    }
                    Some(None) => "cannot send a Block to another process".to_owned(),
                    None => format!(
                        "cannot send a {} to another isolate: it is not plain data",
                        classes::name_of(vm, part)
                    ),
                }
            }
        };
        (Some(id::TYPE_ERROR), message)
    }

    pub fn message(&self, vm: &mut Vm) -> String {
        self.explain(vm).1
    }

    /// `whole` is the value that was being packed.
    #[cold]
    pub fn raise(&self, vm: &mut Vm, whole: Value) -> Flow {
        self.raise_after(vm, "", whole)
    }

    /// Likewise, with some words in front of the message.
    #[cold]
    pub fn raise_after(&self, vm: &mut Vm, prefix: &str, whole: Value) -> Flow {
        let (class, mut message) = self.explain(vm);
        message.insert_str(0, prefix);
        if let Some(name) = captured_culprit(vm, whole) {
            message += &format!(" (the block captures it in `{name}`)");
        }
        let raised = match class {
            Some(class) => raise(vm, class, message),
            None => fail(vm, message),
        };
        match *self {
            Refusal::Part(part) if part != whole => vm.advise(raised, place_of_part, whole, part),
            _ => raised,
        }
    }
}

/// For a portable block, the first variable that it captures and that cannot be copied.
fn captured_culprit(vm: &mut Vm, block: Value) -> Option<String> {
    let closure = block.as_closure()?;
    library::blocks::info_of_closure(closure).filter(|info| info.obstacle.is_none())?;
    let names = blocks::captured_names(closure.routine());
    let mut variables = names.into_iter().zip(blocks::captured_values(vm, closure));
    let culprit = variables.find(|&(_, value)| vm.pack(value, &Copying::NEARBY).is_err());
    culprit.map(|(name, _)| name)
}

/// A block's parts are the variables that it captures.
fn place_of_part(vm: &mut Vm, clue: Clue) -> Option<String> {
    let mut roots = Vec::new();
    if let Some(block) = clue.subject.as_closure() {
        let names = blocks::captured_names(block.routine());
        for (name, value) in names.iter().zip(blocks::captured_values(vm, block)) {
            roots.push((format!("the variable {name}"), value));
        }
    }
    roots.push(("the message".to_owned(), clue.subject));
    vm.locate(clue.detail, &roots, &Copying::NEARBY)
}
