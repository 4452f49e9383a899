//! The parts of a message that only Quoin knows how to rebuild.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use shared_runtime::heap::{Routine, Value};
use shared_runtime::lane::{Crossing, Lane, Traveller};
use shared_runtime::link::{Channel, Portable, Reference};
use shared_runtime::vm::{Outcome, Vm};

use super::blocks::BlockSource;
use super::errors::{self, Shape, Thrown};
use crate::concurrency::proxies;
use crate::library::id;
use crate::library::standard::datum::Datum;

#[derive(Clone)]
pub enum Transfer {
    Channel(Channel),
    Reference(Reference),
    /// A portable block that may have to leave the process. Its parts are what it captures.
    Block(&'static Routine),
    /// It is thrown by whoever receives the message. It never leaves the process.
    Thrown(Arc<Thrown>),
    Described(Description),
}

/// A value in terms that any process understands.
#[derive(Clone, Serialize, Deserialize)]
pub enum Description {
    /// A decimal, a time or an identifier.
    Datum {
        class: Cow<'static, str>,
        text: String,
    },
    /// Its parts are what it captures.
    Block(BlockSource),
    /// Its parts are its fields.
    Instance(Shape),
    /// What is left of a value that cannot be rebuilt.
    Text(String),
}

impl Transfer {
    pub fn alone(self) -> Crossing {
        self.with(Vec::new())
    }

    pub fn with(self, parts: Vec<Value>) -> Crossing {
        Crossing::Travel(Box::new(self), parts)
    }

    pub fn encode(traveller: &dyn Traveller) -> Option<Portable> {
        let traveller: &dyn Any = traveller;
        let bytes = match traveller.downcast_ref()? {
            Transfer::Channel(channel) => return Some(Portable::Channel(channel.clone())),
            Transfer::Reference(reference) => return Some(Portable::Reference(reference.clone())),
            Transfer::Thrown(_) => return None,
            Transfer::Block(routine) => {
                serde_json::to_vec(&Description::Block(BlockSource::of(routine)?))
            }
            Transfer::Described(description) => serde_json::to_vec(description),
        };
        bytes.ok().map(Portable::Bytes)
    }

    pub fn decode(portable: Portable) -> Option<Transfer> {
        Some(match portable {
            Portable::Channel(channel) => Transfer::Channel(channel),
            Portable::Reference(reference) => Transfer::Reference(reference),
            Portable::Bytes(bytes) => Transfer::Described(serde_json::from_slice(&bytes).ok()?),
        })
    }
}

impl Traveller for Transfer {
    fn lane(&self) -> Option<&Arc<Lane>> {
        match self {
            Transfer::Channel(channel) => channel.lane(),
            _ => None,
        }
    }

    fn arrive(&self, vm: &mut Vm) -> Outcome {
        match self {
            Transfer::Channel(channel) => Ok(vm.channel_handle(id::CHANNEL, channel.clone())),
            Transfer::Reference(reference) => proxies::arrive(vm, reference),
            Transfer::Block(routine) => Ok(vm.blank_closure(routine).value()),
            Transfer::Thrown(thrown) => Err(thrown.raise(vm)),
            Transfer::Described(Description::Datum { class, text }) => {
                Ok(Datum::from_text(vm, class, text))
            }
            Transfer::Described(Description::Block(source)) => {
                let routine = source.compile(vm)?;
                Ok(vm.blank_closure(routine).value())
            }
            Transfer::Described(Description::Instance(shape)) => Ok(errors::make(vm, shape)),
            Transfer::Described(Description::Text(text)) => Ok(vm.string(text)),
        }
    }

    fn fill(&self, vm: &mut Vm, object: Value, parts: &[Value]) {
        match self {
            Transfer::Block(_) | Transfer::Described(Description::Block(_)) => {
                if let Some(closure) = object.as_closure() {
                    vm.fill_closure(closure, parts);
                }
            }
            Transfer::Described(Description::Instance(shape)) => {
                errors::fill(vm, shape, object, parts);
            }
            _ => {}
        }
    }
}
