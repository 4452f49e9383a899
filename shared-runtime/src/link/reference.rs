//! References to objects in other isolates, and the calls that are made through them.

use std::any::Any;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::exchange::{Request, exchange};
use super::{Destination, Responder, Status};
use crate::lane::Message;

/// How deeply calls between isolates may be nested, as when a service calls back a function that calls the service.
pub const MAX_CALL_DEPTH: usize = 1000;

/// An object or function that lives in another isolate. Two references to one target are equal.
#[derive(Clone)]
pub struct Reference(pub(crate) Arc<dyn Route>);

/// The way to a reference's target: a mailbox, a connection, or a service that picks one of those.
pub(crate) trait Route: Any + Send + Sync {
    /// Passes the call on, and never waits.
    fn submit(self: Arc<Self>, call: Call);

    fn interface(&self) -> &Arc<Interface>;

    fn owner(&self) -> &Owner;

    fn destination(&self) -> Destination;

    /// Whether the isolate that had the target has ended.
    fn is_lost(&self) -> bool;

    /// Roughly how much memory the reference keeps alive elsewhere.
    fn weight(&self) -> usize;

    /// Where its calls go at present, if it only stands for another reference.
    fn forwards_to(&self) -> Option<Reference> {
        None
    }
}

/// What all the references into one isolate or process have in common.
#[derive(Default)]
pub(crate) struct Owner {
    /// The service that started it, if one did.
    supervisor: OnceLock<Weak<dyn Any + Send + Sync>>,
}

impl Owner {
    pub fn set_supervisor(&self, supervisor: &Arc<impl Any + Send + Sync>) {
        let weak = Arc::downgrade(supervisor);
        self.supervisor.get_or_init(|| weak);
    }

    pub fn supervisor(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.supervisor.get()?.upgrade()
    }
}

/// What a holder can know of a target without asking it.
#[derive(Default, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interface {
    /// The name of its class.
    pub name: String,
    /// The selectors that its class defines, in alphabetical order.
    pub selectors: Vec<String>,
    /// Likewise for the class's own side.
    pub class_selectors: Vec<String>,
    /// For a function, how many parameters it has.
    pub arity: Option<usize>,
    /// A hash of the fields above, which `seal` sets.
    pub fingerprint: u64,
}

impl Interface {
    pub fn seal(mut self) -> Arc<Interface> {
        self.fingerprint = FixedState::default().hash_one(&self);
        Arc::new(self)
    }
}

impl Reference {
    pub fn interface(&self) -> &Arc<Interface> {
        self.0.interface()
    }

    pub fn destination(&self) -> Destination {
        self.0.destination()
    }

    /// Roughly how much memory it keeps alive elsewhere. A holder should charge that to its own heap.
    pub fn weight(&self) -> usize {
        self.0.weight()
    }

    /// The same for equal references, for as long as one of them is held.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The same for references into one isolate or process.
    pub fn owner_address(&self) -> usize {
        std::ptr::from_ref(self.0.owner()).addr()
    }

    /// The reference that its calls go to at present.
    pub(crate) fn resolved(&self) -> Reference {
        self.0.forwards_to().unwrap_or_else(|| self.clone())
    }

    pub(crate) fn route<R: Route>(&self) -> Option<&R> {
        let route: &dyn Any = &*self.0;
        route.downcast_ref()
    }

    /// Starts a call. `arguments` is a list.
    pub(crate) fn call(
        &self,
        chain: Chain,
        selector: &str,
        arguments: Message,
        caller: Destination,
    ) -> Request {
        let (request, responder) = exchange();
        if self.0.is_lost() {
            responder.send(Status::Unavailable);
            return request;
        }
        self.0.clone().submit(Call {
            chain,
            selector: selector.into(),
            arguments,
            caller,
            responder,
        });
        request
    }
}

impl PartialEq for Reference {
    fn eq(&self, other: &Reference) -> bool {
        self.address() == other.address()
    }
}

pub(crate) struct Call {
    pub chain: Chain,
    pub selector: Box<str>,
    pub arguments: Message,
    /// Where the reply will go.
    pub caller: Destination,
    pub responder: Responder,
}

/// Unique among all the processes of a program.
pub(crate) type CallId = u64;

/// A call's id, and those of the calls that it is nested in.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Chain {
    pub id: CallId,
    /// Outermost first.
    pub ancestors: SmallVec<[CallId; 2]>,
}

impl Chain {
    /// For a call that is nested in no other.
    pub fn new() -> Chain {
        /// A process's ids count up from a start that no other running process has.
        static NEXT: LazyLock<AtomicU64> =
            LazyLock::new(|| AtomicU64::new(u64::from(std::process::id()) << 42));
        Chain {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            ancestors: SmallVec::new(),
        }
    }

    /// For a call that is made while serving this one.
    pub fn nested(&self) -> Chain {
        let mut chain = Chain::new();
        chain.ancestors.clone_from(&self.ancestors);
        chain.ancestors.push(self.id);
        chain
    }

    pub fn is_within(&self, call: CallId) -> bool {
        self.ancestors.contains(&call)
    }
}
