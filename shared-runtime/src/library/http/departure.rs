//! Tells the code that produces a streamed body that its client has gone, even while that code waits for something else.

use std::sync::Arc;

use super::Server;
use super::connection::Peer;
use crate::code::ClassId;
use crate::heap::{Gc, Value};
use crate::object;
use crate::task::{Group, Rule, Task, Wait};
use crate::vm::{Cause, Native, Outcome, Vm};

/// Watches the connection of one request.
#[derive(Clone)]
pub struct Departure {
    pub(super) peer: Arc<Peer>,
}

struct Watch {
    departure: Departure,
    server: Option<Server>,
}

object!(Watch);

/// Takes a `Watch`, and waits until its connection has been cut.
static WATCH: Native = Native::new("watch", 1, |vm, args| {
    let watch = &vm[args[0].cast::<Watch>().expect("it is given a watch")];
    let peer = watch.departure.peer.clone();
    let server = watch.server.clone();
    let cut = async move {
        match server {
            Some(server) => server.alongside(peer.cut()).await,
            None => peer.cut().await,
        }
    };
    vm.wait(Wait::default(), cut, |_, (), _| Ok(Value::NIL))
});

impl Departure {
    /// Calls `producer` in a task of its own, and cancels that if the connection is cut first. Gives whether the
    /// producer ran to its end, or raises its error.
    ///
    /// Give the `server` if no other task is in its `next`. Its connections then keep going meanwhile.
    pub fn produce(
        self,
        vm: &mut Vm,
        server: Option<Server>,
        producer: Value,
        argument: Value,
    ) -> Outcome {
        let parent = vm.current_task();
        let context = vm[parent].context;
        let producing = vm.new_task(ClassId::INTERNAL, producer, &[argument]);
        vm.edit(producing).context = context;

        let watch = Watch {
            departure: self,
            server,
        };
        let watch = vm.alloc(ClassId::INTERNAL, watch).value();
        let helper = vm.language().vocabulary().helper;
        let watching = vm.new_task(helper.unwrap_or(ClassId::INTERNAL), WATCH.value(), &[watch]);

        let first_to_end = Rule {
            decides: |_, _, _| true,
            eager: true,
            ..Rule::new(produced)
        };
        vm.supervise(vec![producing, watching], first_to_end, Value::NIL)
    }
}

fn produced(vm: &mut Vm, group: Value) -> Outcome {
    let group: Gc<Group> = group.cast().expect("a rule is given its group");
    let producing: Gc<Task> = vm[group].tasks[0];
    let Some(Err(record)) = vm[producing].ending() else {
        return Ok(Value::TRUE);
    };
    let was_stopped = vm[producing].is_cancelled()
        && !vm.is_failure(record)
        && !matches!(vm[record].cause, Cause::Exit(_));
    if !was_stopped {
        return Err(vm.rethrow(record));
    }
    vm.check_cancelled()?;
    Ok(Value::FALSE)
}
