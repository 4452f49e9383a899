//! What may go from one isolate to another, and how.
//!
//! Plain data is copied, and so is a portable block that captures only plain data. That takes one pass. A Channel or a
//! proxy is shared instead. What else happens depends on the [`Purpose`] of the message. Sharing a Channel and lending
//! an object both change the heap, which cannot be done while copying, so `survey` does those between two passes.

pub mod blocks;
pub mod errors;
mod refusal;
mod survey;
mod transfer;

use rust_decimal::Decimal;
use shared_runtime::code::ClassId;
use shared_runtime::documented;
use shared_runtime::heap::{Dict, List, Value};
use shared_runtime::lane::{Crossing, Message, Policy};
use shared_runtime::link::Destination;
use shared_runtime::vm::{Native, Outcome, Vm};

pub use refusal::Refusal;
pub use transfer::Transfer;

use crate::library::typed::Read;
use crate::library::{blocks as library_blocks, id};
use transfer::Description;

pub static BLOCK_METHODS: &[Native] = &documented![
    /// The block itself, or an error that says why it cannot go to a worker.
    Native::new("portable!", 1, require_portable),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A message to or from a worker, or its result. A block can be in it only within a process.
    Message,
    /// What a worker is started with, or what is sent on a Channel. A portable block can go anywhere.
    Job,
    /// The arguments for a hosted object. A block that cannot be copied is lent, and is called back.
    Arguments,
    /// What a hosted object gives, and the arguments of a call back. Whatever cannot be copied is lent.
    Result,
    /// Something that was thrown. Whatever cannot be copied is described as well as it can be.
    Error,
}

/// Accepts only what can be copied.
#[derive(Clone, Copy)]
pub struct Copying {
    pub purpose: Purpose,
    pub destination: Destination,
}

impl Copying {
    /// For a message to a worker in this process, or for a copy that stays in this isolate.
    pub const NEARBY: Copying = Copying {
        purpose: Purpose::Message,
        destination: Destination::ThisProcess,
    };

    /// Any holder of a shared Channel may pass it to another process, so whatever is sent on one must be able to follow.
    pub const FOR_CHANNEL: Copying = Copying {
        purpose: Purpose::Job,
        destination: Destination::AnotherProcess,
    };

    fn block(&self, vm: &Vm, block: Value) -> Crossing {
        let portable = block.as_closure().filter(|&closure| {
            library_blocks::info_of_closure(closure).is_some_and(|info| info.obstacle.is_none())
        });
        match (portable, self.destination, self.purpose) {
            (Some(_), Destination::ThisProcess, _) => Crossing::Copy,
            (Some(closure), Destination::AnotherProcess, Purpose::Job) => {
                Transfer::Block(closure.routine()).with(blocks::captured_values(vm, closure))
            }
            _ => Crossing::Refuse,
        }
    }
}

impl Policy for Copying {
    #[inline]
    fn crossing(&self, vm: &Vm, value: Value) -> Crossing {
        let is_outcome = matches!(self.purpose, Purpose::Result | Purpose::Error);
        match value.class() {
            ClassId::LIST | ClassId::DICT | ClassId::BYTES | ClassId::INT | ClassId::BIGINT => {
                Crossing::Copy
            }
            ClassId::FUNCTION => self.block(vm, value),
            ClassId::SYMBOL if is_outcome => Crossing::Copy,
            id::SET if self.purpose == Purpose::Error => Crossing::Copy,
            id::BIG_DECIMAL if let Some(decimal) = Decimal::read(vm, value) => {
                let description = Description::Datum {
                    class: "BigDecimal".into(),
                    text: decimal.to_string(),
                };
                Transfer::Described(description).alone()
            }
            // A checked List or Map arrives as a plain one.
            _ if value.cast::<List>().is_some() => Crossing::Copy,
            class if value.cast::<Dict>().is_some() && !is_set(vm, class) => Crossing::Copy,
            _ => Crossing::Refuse,
        }
    }
}

fn is_set(vm: &Vm, class: ClassId) -> bool {
    let mut ancestors = std::iter::successors(vm.existing_class(class), |&class| {
        let parent = vm[class].parents.last().copied();
        parent.filter(|&parent| parent != class)
    });
    class == id::SET || ancestors.any(|class| vm[class].id() == id::SET)
}

/// Like `pack`, for code that runs outside any task and so cannot raise.
#[inline]
pub fn try_pack(
    vm: &mut Vm,
    value: Value,
    purpose: Purpose,
    destination: Destination,
) -> Result<Message, Refusal> {
    let copying = Copying {
        purpose,
        destination,
    };
    let message = match vm.pack(value, &copying) {
        Ok(message) => message,
        Err(_) => survey::pack(vm, value, copying)?,
    };
    if destination == Destination::AnotherProcess {
        message.check_length().map_err(Refusal::TooLong)?;
    }
    Ok(message)
}

/// Copies a value out of this heap, or raises an error that says which part of it cannot go.
#[inline]
pub fn pack(
    vm: &mut Vm,
    value: Value,
    purpose: Purpose,
    destination: Destination,
) -> Outcome<Message> {
    try_pack(vm, value, purpose, destination).map_err(|refusal| refusal.raise(vm, value))
}

/// Why `pack` would refuse a value, if it would. This shares no Channel.
pub fn refusal_of(
    vm: &mut Vm,
    value: Value,
    purpose: Purpose,
    destination: Destination,
) -> Option<Refusal> {
    let copying = Copying {
        purpose,
        destination,
    };
    survey::check(vm, value, copying).err()
}

fn require_portable(vm: &mut Vm, args: &[Value]) -> Outcome {
    match library_blocks::info_in(vm, args, 0)?.obstacle {
        None => Ok(args[0]),
        Some(_) => Err(Refusal::Part(args[0]).raise(vm, args[0])),
    }
}
