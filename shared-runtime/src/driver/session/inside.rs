//! A session, as its isolate sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flume::Receiver;

use super::{Error, Event, Events, Piece, Request};
use crate::code::ClassId;
use crate::heap::{Gc, Value};
use crate::isolate::{self, Dialect, Failure, FailureKind, Handle, Report, Work};
use crate::object;
use crate::task::{Ending, Group, ON_BREAK, Rule, Task};
use crate::vm::{Cause, Native, Outcome, Vm};

/// The isolate's ends of the session's channels.
pub struct Ends {
    pub requests: Receiver<Request>,
    pub events: Events,
    pub unwanted: Arc<AtomicU64>,
}

impl Ends {
    fn is_unwanted(&self, number: u64) -> bool {
        number <= self.unwanted.load(Ordering::SeqCst)
    }
}

#[derive(Default)]
struct State {
    ends: Option<Arc<Ends>>,
    /// The latest piece's number, and its task.
    number: u64,
    task: Option<Gc<Task>>,
    result: Value,
}

object!(State: task, result);

/// A piece that has yet to start, and its number.
struct Unstarted(Option<(Piece, u64)>);

object!(Unstarted);

/// Takes a piece's task and its number.
static SUPERVISE: Native = Native::new("entry", 2, |vm, args| {
    vm.supervise(
        args[0].cast().into_iter().collect(),
        Rule::new(conclude),
        args[1],
    )
});

/// Takes an `Unstarted`.
static PERFORM: Native = Native::new("entry", 1, |vm, args| {
    let unstarted = args[0]
        .cast::<Unstarted>()
        .and_then(|it| vm.edit(it).0.take());
    let ((piece, number), task) = (unstarted.expect("a piece starts once"), vm.current_task());
    if ends(vm).is_unwanted(number) {
        vm.cancel(task);
    }
    let latest = vm.state::<State>().result;
    vm.check_cancelled().and_then(|()| piece(vm, latest))
});

struct Main {
    ends: Arc<Ends>,
    on_exit: fn(i32),
}

pub fn spawn(dialect: &'static Dialect, ends: Ends, on_exit: fn(i32)) -> Arc<Handle> {
    ON_BREAK.get_or_init(|| stop_if_unwanted);
    isolate::spawn_main(
        dialect,
        Box::new(Main {
            ends: Arc::new(ends),
            on_exit,
        }),
    )
}

impl Work for Main {
    fn start(&mut self, vm: &mut Vm) -> Outcome {
        vm.state::<State>().ends = Some(self.ends.clone());
        take_request(vm)
    }

    fn finish(self: Box<Self>, vm: &mut Vm, ending: Ending) -> Report {
        let status = match ending.map_err(|record| vm[record].cause) {
            Err(Cause::Exit(status)) => status,
            _ => 0,
        };
        (self.on_exit)(status);
        self.ends.events.send(Event::Ended(status));
        Err(Failure::new(FailureKind::Cancelled, String::new()))
    }
}

fn ends(vm: &mut Vm) -> Arc<Ends> {
    vm.state::<State>()
        .ends
        .clone()
        .expect("only a session's isolate asks")
}

/// The main task's loop.
fn take_request(vm: &mut Vm) -> Outcome {
    let request = ends(vm).requests.clone().into_recv_async();
    vm.wait(
        Default::default(),
        request,
        |vm, request, _| match request {
            Ok(Request::Perform(number, piece)) => {
                begin(vm, number, piece);
                // Yielding keeps a queue of requests from nesting these calls.
                vm.park(
                    Value::NIL,
                    |vm, _| take_request(vm),
                    |vm, ticket| _ = vm.notify(ticket, Value::NIL),
                )
            }
            Ok(Request::Close(status)) => Err(vm.unwind(Cause::Exit(status))),
            Err(_) => Ok(Value::NIL),
        },
    )
}

fn begin(vm: &mut Vm, number: u64, piece: Piece) {
    let piece = vm
        .alloc(ClassId::INTERNAL, Unstarted(Some((piece, number))))
        .value();
    let task = vm.new_task(ClassId::INTERNAL, PERFORM.value(), &[piece]);
    // What a front end keeps for a task, such as a working directory, passes from each piece to the next.
    if let Some(earlier) = vm.state::<State>().task.replace(task) {
        vm.edit(task).context = vm[earlier].context;
    }
    vm.state::<State>().number = number;
    vm.end_break();
    let helper = vm
        .language()
        .vocabulary()
        .helper
        .unwrap_or(ClassId::INTERNAL);
    let supervisor = vm.new_task(
        helper,
        SUPERVISE.value(),
        &[task.value(), Value::count(number as usize)],
    );
    vm.spawn(supervisor);
}

fn stop_if_unwanted(vm: &mut Vm) {
    let State { number, task, .. } = *vm.state();
    // The ring may come before the main task has started.
    if task.is_some() && ends(vm).is_unwanted(number) {
        vm.break_off(task);
    }
}

fn conclude(vm: &mut Vm, group: Value) -> Outcome {
    let group = &vm[group.cast::<Group>().expect("a rule is given its group")];
    let (task, number) = (group.tasks[0], group.context.as_index().unwrap_or(0) as u64);
    let result = match vm[task].ending().expect("its group has ended") {
        Ok(value) => {
            if vm.state::<State>().number == number {
                vm.state::<State>().result = value;
            }
            Ok(())
        }
        Err(record) => Err(match vm[record].cause {
            Cause::Exit(status) => Error::Exit(status),
            _ if vm[task].is_cancelled() => Error::Interrupted,
            _ => Error::Uncaught(vm.report(record).trim_end().to_owned()),
        }),
    };
    ends(vm).events.send(Event::Done(number, result));
    Ok(Value::NIL)
}
