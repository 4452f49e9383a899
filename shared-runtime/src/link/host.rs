//! An isolate's own side of its links: what it has exported, and the calls that it makes.

use std::sync::{Arc, Weak};

use futures_lite::FutureExt;

use super::escape::Callers;
use super::exchange::Request;
use super::exports::Exports;
use super::mailbox::{Event, LocalTarget, Mailbox};
use super::serving::{self, Server};
use super::{
    Access, Chain, ClaimsView, Destination, Interface, Link, LinkPolicy, MAX_CALL_DEPTH, Reference,
    Reply, Side,
};
use crate::heap::{Prune, Value};
use crate::lane::{Lane, Message};
use crate::object;
use crate::task::{Awaited, Wait};
use crate::vm::{Fault, Outcome, Vm};

/// The least and the most that one export is thought to keep alive.
const MIN_WEIGHT: usize = 1 << 10;
const MAX_WEIGHT: usize = 16 << 20;

/// A host's listener and its main task each wait on a future.
const OWN_FUTURES: usize = 2;

#[derive(Default)]
pub(super) struct Host {
    /// Set once the isolate has a listener.
    pub policy: Option<&'static dyn LinkPolicy>,
    parent: Option<Arc<Link>>,
    mailbox: Option<Arc<Mailbox>>,
    /// The target of calls to the link's entry.
    pub entry: Value,
    pub exports: Exports,
    pub server: Server,
    pub callers: Callers,
    /// The channels that began here and have been shared.
    channels: Vec<Weak<Lane>>,
    /// `Heap::total_allocated` at the last export.
    allocated_at_export: usize,
    /// Whether the main task is in `host_until_released`.
    is_hosting: bool,
    /// Whether the heap may hold references or channels of other isolates.
    has_imports: bool,
}

object!(Host: entry, exports, server, callers);

impl Host {
    /// Notes a channel that began here, so that it is abandoned when this isolate ends.
    pub fn add_channel(&mut self, lane: &Arc<Lane>) {
        self.channels
            .prune_if_full(|channel| channel.strong_count() > 0);
        self.channels.push(Arc::downgrade(lane));
    }

    /// A child's mailbox is in its link, where its parent can find it.
    pub fn mailbox(&mut self) -> &Arc<Mailbox> {
        self.mailbox.get_or_insert_with(|| match &self.parent {
            Some(link) => link.child_mailbox().clone(),
            None => Arc::default(),
        })
    }
}

/// How an isolate serves calls while it is hosting.
#[derive(Clone, Copy)]
pub struct HostingRules {
    /// How many calls to exclusive exports may run at once, if there is a limit.
    pub slots: Option<usize>,
    /// Whether a stop cancels the calls to lent functions, instead of waiting for them. A server's are streams that
    /// may never end.
    pub stop_cancels_functions: bool,
}

impl Vm {
    /// Makes this isolate the child of a link. Calls to the link's entry go to `entry`.
    pub fn join_link(&mut self, link: Arc<Link>, policy: &'static dyn LinkPolicy, entry: Value) {
        let host = self.state::<Host>();
        host.parent = Some(link);
        host.entry = entry;
        self.ensure_listener(policy);
    }

    fn ensure_listener(&mut self, policy: &'static dyn LinkPolicy) {
        if self.state::<Host>().policy.replace(policy).is_none() {
            serving::spawn_listener(self);
        }
    }

    /// A reference through which other isolates can call a value. The value lives until the last clone is dropped.
    pub fn export(
        &mut self,
        policy: &'static dyn LinkPolicy,
        value: Value,
        access: Access,
        interface: Arc<Interface>,
    ) -> Reference {
        self.ensure_listener(policy);
        let allocated = self.total_allocated();
        let host = self.state::<Host>();
        if let Some(reference) = host.exports.find(value, access) {
            return reference;
        }
        // Measuring the value would take as long as copying it. Together, exports hold no more than was allocated.
        let weight = (allocated - host.allocated_at_export).clamp(MIN_WEIGHT, MAX_WEIGHT);
        host.allocated_at_export = allocated;
        let mailbox = host.mailbox().clone();
        host.exports.add(value, access, mailbox, interface, weight)
    }

    /// The value itself, if the reference is to one of this isolate's own exports.
    pub fn own_export(&mut self, reference: &Reference) -> Option<Value> {
        let reference = reference.resolved();
        let target = reference.route::<LocalTarget>()?;
        let host = self.state::<Host>();
        if !Arc::ptr_eq(host.mailbox.as_ref()?, &target.mailbox) {
            return None;
        }
        Some(host.exports.get(target.id)?.value)
    }

    /// Notes that the heap now holds a reference or a channel, which keeps about this much memory alive elsewhere.
    pub fn note_import(&mut self, weight: usize) {
        self.state::<Host>().has_imports = true;
        self.charge_external(weight);
    }

    /// Calls a reference's target, waits, and gives `then` the reply and `keep`. `arguments` is a list.
    pub fn call_reference(
        &mut self,
        reference: &Reference,
        selector: &str,
        arguments: Message,
        keep: Value,
        then: impl FnOnce(&mut Vm, Reply, Value) -> Outcome + Send + 'static,
    ) -> Outcome {
        self.check_cancelled()?;
        let chain = serving::current_chain(self).map_or_else(Chain::new, Chain::nested);
        if chain.ancestors.len() >= MAX_CALL_DEPTH {
            return Err(self.fault(Fault::StackOverflow));
        }
        let id = chain.id;
        let task = self.current_task();
        let host = self.state::<Host>();
        let mailbox = (!host.exports.is_empty()).then(|| host.mailbox().clone());
        if mailbox.is_some() {
            host.callers.add(id, task);
        }
        let call = OutgoingCall {
            callbacks: mailbox.map(|mailbox| (mailbox, chain.clone())),
            request: Some(reference.call(chain, selector, arguments, Destination::ThisProcess)),
        };
        let how = Wait {
            keep,
            on: Awaited::Reply,
            ..Wait::default()
        };
        self.wait(how, call.reply(), move |vm, reply, kept| {
            vm.state::<Host>().callers.remove(id);
            then(vm, reply, kept)
        })
    }

    /// Parks the main task of a child isolate while its exports are served. That ends when the parent closes its lane
    /// and the calls under way have ended, or when nothing holds a reference to an export and no task can ever run.
    pub fn host_until_released(&mut self, link: &Link, rules: HostingRules) -> Outcome {
        let host = self.state::<Host>();
        host.server.set_rules(rules);
        host.is_hosting = true;
        let mailbox = host.mailbox().clone();
        let from_parent = link.lane_to(Side::Child).clone();
        let hosting = async move {
            let stop_when_asked = async {
                while from_parent.receive().await.is_some() {}
                mailbox.events.post(Event::Stop);
                std::future::pending().await
            };
            *mailbox.finished.wait().or(stop_when_asked).await
        };
        let how = Wait {
            on: Awaited::Call,
            ..Wait::default()
        };
        self.wait(how, hosting, |vm, (), _| {
            vm.state::<Host>().is_hosting = false;
            Ok(Value::NIL)
        })
    }

    /// For an isolate whose tasks all wait, with no timer set. Ends its hosting if nothing could wake them.
    #[inline]
    pub(crate) fn finish_hosting_if_unreachable(&mut self) {
        if self.awaited_futures() != OWN_FUTURES {
            return;
        }
        let host = self.state::<Host>();
        // A channel outlives its isolate, but not its process.
        let connection = host
            .parent
            .as_ref()
            .and_then(|link| link.connection.as_ref());
        let lends_channels = connection.is_some_and(|connection| connection.lends_channels());
        if host.is_hosting && host.exports.is_empty() && !lends_channels {
            // When this happens depends on a collector, so the holders of its channels must not be able to tell.
            host.channels.clear();
            host.mailbox().finished.set(());
        }
    }

    /// How many of this isolate's values are held by references.
    pub fn export_count(&mut self) -> usize {
        self.state::<Host>().exports.len()
    }

    /// The state of this isolate's exclusive exports.
    pub fn view_claims(&mut self) -> ClaimsView {
        let host = self.state::<Host>();
        host.server.claims.view(|id| host.exports.class_name(id))
    }

    /// For an isolate that is ending. Its callers, and those who wait on its channels, are told. Gives whether the
    /// heap must be collected before it is kept for reuse, so that what it imported is released.
    #[inline]
    pub(crate) fn end_links(&mut self) -> bool {
        let host = self.state::<Host>();
        if host.policy.is_none() && !host.has_imports {
            return false;
        }
        let host = std::mem::take(host);
        if let Some(mailbox) = &host.mailbox {
            mailbox.events.close();
        }
        for channel in host.channels.iter().filter_map(Weak::upgrade) {
            channel.abandon();
        }
        if let Some(link) = &host.parent {
            link.close_mailbox();
        }
        host.has_imports
    }
}

/// A call that a task of this isolate waits for.
struct OutgoingCall {
    /// `None` once it has been answered.
    request: Option<Request>,
    /// If the call could lead to calls back into the isolate, its mailbox and the call's chain.
    callbacks: Option<(Arc<Mailbox>, Chain)>,
}

impl OutgoingCall {
    async fn reply(mut self) -> Reply {
        let request = self.request.as_ref().expect("a call is awaited once");
        let reply = request.reply().await;
        self.request = None;
        reply
    }
}

/// The task was cancelled, and so are the calls back into its isolate that are made on its behalf.
impl Drop for OutgoingCall {
    fn drop(&mut self) {
        if let Some(request) = self.request.take()
            && let Some((mailbox, chain)) = self.callbacks.take()
        {
            // Only whether it has been answered matters now. Its reply must keep nothing alive.
            request.close();
            request.withdraw();
            mailbox.events.post(Event::Abandoned(chain, request));
        }
    }
}
