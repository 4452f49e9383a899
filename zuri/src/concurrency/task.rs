//! Spawning a function in another isolate, and waiting for what it gives.

use std::sync::{Arc, Weak};

use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::isolate::admission::{self, Refusal};
use shared_runtime::isolate::{FailureKind, Handle, Origin, Report, Work};
use shared_runtime::lane::{Message, Traveller};
use shared_runtime::task::{Awaited, Ending, Wait};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object};
use smallvec::SmallVec;

use super::crossing::{pack, pack_result, place_in_call};
use super::group::Group;
use super::{failure, scope, wait};
use crate::language::DIALECT;
use crate::library::error::{ISOLATE_ERROR, RANGE_ERROR, Raise, VALUE_ERROR};
use crate::library::native::{Answer, Callback, Rest, Text, arguments, function, item_of, method};
use crate::library::package::CORE;
use crate::library::{ISOLATE, subclass};

/// One isolate's handle on a task.
pub struct Isolate {
    task: Shared,
    /// The result, once this handle has copied it.
    result: Option<Value>,
}

object!(Isolate: result; footprint Handle::FOOTPRINT);

arguments! { Gc<Isolate>, "an Isolate", Value::cast; }

#[derive(Clone)]
pub struct Shared {
    handle: Arc<Handle>,
    name: Option<Arc<str>>,
}

impl Answer for Shared {
    fn answer(self, vm: &mut Vm) -> Outcome {
        let isolate = Isolate {
            task: self,
            result: None,
        };
        Ok(vm.alloc(ISOLATE, isolate).value())
    }
}

impl Traveller for Shared {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        self.clone().answer(vm)
    }
}

/// An isolate's handle, inside its own result.
pub struct OwnHandle {
    handle: Weak<Handle>,
    name: Option<Arc<str>>,
}

impl Traveller for OwnHandle {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        let handle = self.handle.upgrade();
        let shared = Shared {
            handle: handle.expect("a result is read through its handle"),
            name: self.name.clone(),
        };
        shared.answer(vm)
    }
}

impl Isolate {
    pub fn weak(&self) -> OwnHandle {
        OwnHandle {
            handle: Arc::downgrade(self.handle()),
            name: self.task.name.clone(),
        }
    }

    pub fn shared(&self) -> Shared {
        self.task.clone()
    }

    pub fn handle(&self) -> &Arc<Handle> {
        &self.task.handle
    }
}

pub static FUNCTIONS: [Native; 6] = documented![
    /// `function, ...arguments` Calls the function in a new isolate, with copies of the arguments.
    function!("spawn", |vm: &mut Vm, function: Callback, arguments: Rest| spawn(
        vm, None, None, function, arguments
    )),
    /// `name, function, ...arguments` Like `spawn`, with a name for errors and listings.
    function!("spawn_named", |vm: &mut Vm, name: Text, function: Callback, arguments: Rest| {
        spawn(vm, None, Some(name), function, arguments)
    }),
    /// `function, items, timeout?` A list of the function's results, with an isolate for each item.
    function!(map),
    /// `isolates, timeout?` Waits for all the isolates, and gives their results in order.
    function!(wait_all),
    /// `isolates, timeout?` Waits for the first of the isolates to end, and gives that isolate.
    function!(wait_any),
    /// Whether this isolate has been asked to stop.
    function!("is_cancelled", Vm::is_interrupted),
];

pub static MAKE: [Native; 1] = documented![
    /// `handle` The isolate whose `handle()` that is.
    function!("<make>", |_: &mut Vm, handle: Gc<Isolate>| handle),
];

pub static METHODS: [Native; 9] = documented![
    method!("@new", |vm: &mut Vm, this: Value, handle: Gc<Isolate>, _: Rest| {
        subclass::initialise(vm, this, handle)
    }),
    /// What the constructor of a subclass passes to `parent()`.
    method!("handle", |_: &mut Vm, it: Gc<Isolate>| it),
    /// `timeout?` Waits for at most `timeout` seconds, and gives its result. A failure is an IsolateError.
    method!(join),
    /// Its result if it has ended, or nil.
    method!(try_join),
    /// 'pending', 'done' or 'error'.
    method!(status),
    /// Whether it has ended, well or badly.
    method!(is_done),
    /// The name that it was spawned with, or nil.
    method!("name", |vm: &mut Vm, it: Gc<Isolate>| vm[it].task.name.as_deref().map(str::to_owned)),
    /// Asks it to stop. Its blocking calls raise IsolateCancelledError.
    method!("cancel", |vm: &mut Vm, it: Gc<Isolate>| vm[it].handle().cancel()),
    /// Whether it has been asked to stop.
    method!("is_cancelled", |vm: &mut Vm, it: Gc<Isolate>| {
        wait::polled(vm, vm[it].handle().is_cancelled())
    }),
];

/// A call, as the isolate that makes it sees it.
struct Call {
    /// A list of the function and its arguments, until it starts.
    message: Message,
    group: Option<Arc<Group>>,
    origin: Origin,
}

impl Work for Call {
    fn turn_back(self: Box<Self>) {
        self.message.turn_back();
    }

    fn size(&self) -> usize {
        self.message.size()
    }

    fn start(&mut self, vm: &mut Vm) -> Outcome {
        let call = vm.unpack(std::mem::replace(&mut self.message, Message::NIL))?;
        let call =
            SmallVec::<[Value; 8]>::from_slice(call.as_list().map_or(&[][..], |call| &vm[call]));
        vm.tail_call(call[0], &call[1..])
    }

    fn finish(self: Box<Self>, vm: &mut Vm, ending: Ending) -> Report {
        let report = match ending {
            Ok(value) => pack_result(vm, value),
            Err(record) => Err(failure::of_unwinding(vm, record)),
        };
        if let Some(group) = &self.group
            && let Err(failure) = &report
            && failure.kind == FailureKind::Error
        {
            group.fail(&failure.text);
        }
        report
    }

    fn origin(&self) -> Origin {
        self.origin.clone()
    }
}

fn pack_call(vm: &mut Vm, Callback(function): Callback, arguments: &[Value]) -> Outcome<Message> {
    // Zuri refuses only its global functions, such as `print`. A module's function can be spawned even if it is Rust.
    if let Some(native) = function.as_native()
        && CORE
            .native(native.name)
            .is_some_and(|global| global.value() == function)
    {
        let name = native.name;
        return vm.fail(
            ISOLATE_ERROR,
            format!("cannot spawn the native function {name}(); wrap it in a function"),
        );
    }
    let call = vm
        .list_with(1 + arguments.len(), |_, at| {
            if at == 0 { function } else { arguments[at - 1] }
        })
        .value();
    pack(vm, call, place_in_call)
}

fn submit(
    vm: &mut Vm,
    message: Message,
    group: Option<Arc<Group>>,
    name: Option<Arc<str>>,
) -> Outcome<Arc<Handle>> {
    let origin = Origin {
        name,
        spawned: vm.place(),
    };
    let handle = admission::submit(
        vm,
        &DIALECT,
        Box::new(Call {
            message,
            group,
            origin,
        }),
    );
    handle.map_err(|refusal| match refusal {
        Refusal::ShutDown => vm.raise(ISOLATE_ERROR, "cannot spawn: the pool has been shut down"),
        Refusal::TooMany(why) => vm.raise(RANGE_ERROR, format!("cannot spawn: {why}")),
    })
}

pub fn spawn(
    vm: &mut Vm,
    group: Option<&Arc<Group>>,
    name: Option<Text>,
    function: Callback,
    Rest(arguments): Rest,
) -> Outcome {
    let message = pack_call(vm, function, &arguments)?;
    let name = name.map(|name| Arc::from(&*name));
    let mut start = |group, message| submit(vm, message, group, name.clone());
    let handle = match group {
        Some(group) => group.add(|group| start(group, message))?,
        None => start(None, message)?,
    };
    Shared { handle, name }.answer(vm)
}

/// For a server's worker, which would keep one of the pool's places for ever.
pub fn spawn_unplaced(vm: &mut Vm, function: Callback, Rest(arguments): Rest) -> Outcome {
    let origin = Origin {
        name: None,
        spawned: vm.place(),
    };
    let call = Call {
        message: pack_call(vm, function, &arguments)?,
        group: None,
        origin,
    };
    let handle = Handle::spawn(&DIALECT, Box::new(call));
    Shared { handle, name: None }.answer(vm)
}

/// A copy of what a task gave.
fn outcome(vm: &mut Vm, report: Report) -> Outcome {
    match report {
        Ok(message) => vm.unpack(message),
        Err(failure) => Err(failure::raise(vm, &failure)),
    }
}

fn is_done(vm: &mut Vm, isolate: Gc<Isolate>) -> bool {
    wait::polled(vm, vm[isolate].handle().report().is_some())
}

fn try_join(vm: &mut Vm, isolate: Gc<Isolate>) -> Outcome {
    if !is_done(vm, isolate) {
        return Ok(Value::NIL);
    }
    let Isolate { task, result } = &vm[isolate];
    let (None, Some(report)) = (result, task.handle.report()) else {
        return Ok(result.unwrap_or_default());
    };
    task.handle.heed();
    let result = outcome(vm, report.clone())?;
    vm.edit(isolate).result = Some(result);
    Ok(result)
}

/// `try_join`, for a value that a wait kept.
fn result_of(vm: &mut Vm, isolate: Value) -> Outcome {
    subclass::native(vm, isolate)
        .cast()
        .map_or(Ok(Value::NIL), |isolate| try_join(vm, isolate))
}

fn status(vm: &mut Vm, isolate: Gc<Isolate>) -> &'static str {
    if !is_done(vm, isolate) {
        return "pending";
    }
    match vm[isolate].handle().report() {
        Some(Ok(_)) => "done",
        _ => "error",
    }
}

/// Waits for all of these to end, and then gives them back with `how.keep`.
fn after_all(
    vm: &mut Vm,
    how: Wait,
    handles: Vec<Arc<Handle>>,
    then: fn(&mut Vm, Vec<Arc<Handle>>, Value) -> Outcome,
) -> Outcome {
    let lender = admission::lender(vm, how.timeout);
    let ended = async move {
        admission::join_all(&handles, lender.as_ref()).await;
        handles
    };
    wait_for_isolates(vm, how, ended, then)
}

/// Raises the first failure among isolates that have ended. A scope cancels the other children when one fails, so in
/// a scope a cancellation is raised only if there is no other failure.
fn raise_first_failure(vm: &mut Vm, handles: &[Arc<Handle>]) -> Outcome<()> {
    let in_scope = scope::is_any_open(vm);
    let first = handles
        .iter()
        .filter_map(|handle| Some((handle, handle.report()?.as_ref().err()?)))
        .min_by_key(|(_, failure)| in_scope && failure.kind == FailureKind::Cancelled);
    let Some((handle, failure)) = first else {
        return Ok(());
    };
    handle.heed();
    Err(failure::raise(vm, failure))
}

#[inline]
fn wait_for_isolates<T: Send + 'static>(
    vm: &mut Vm,
    how: Wait,
    future: impl Future<Output = T> + Send + 'static,
    then: impl FnOnce(&mut Vm, T, Value) -> Outcome + Send + 'static,
) -> Outcome {
    let on = Awaited::Isolate;
    scope::wait_or_fail(vm, Wait { on, ..how }, future, then)
}

fn join(vm: &mut Vm, isolate: Gc<Isolate>, timeout: Option<f64>) -> Outcome {
    let how = Wait {
        keep: isolate.value(),
        ..wait::interruptible(vm, "join", timeout)?
    };
    if vm[isolate].handle().report().is_some() {
        return try_join(vm, isolate);
    }
    let handle = vm[isolate].handle().clone();
    let lender = admission::lender(vm, how.timeout);
    let ended = async move { admission::join_all(&[handle], lender.as_ref()).await };
    wait_for_isolates(vm, how, ended, |vm, (), isolate| result_of(vm, isolate))
}

fn handles(vm: &mut Vm, call: &str, isolates: Gc<List>) -> Outcome<Vec<Arc<Handle>>> {
    (0..vm[isolates].len())
        .map(|index| {
            let isolate: Gc<Isolate> = item_of(vm, call, isolates, index)?;
            Ok(vm[isolate].handle().clone())
        })
        .collect()
}

fn wait_all(vm: &mut Vm, isolates: Gc<List>, timeout: Option<f64>) -> Outcome {
    let how = Wait {
        keep: isolates.value(),
        ..wait::interruptible(vm, "wait_all", timeout)?
    };
    let handles = handles(vm, "wait_all", isolates)?;
    after_all(vm, how, handles, |vm, handles, isolates| {
        raise_first_failure(vm, &handles)?;
        let results = (0..handles.len()).map(|index| result_of(vm, item(vm, isolates, index)));
        results.collect::<Outcome<Vec<Value>>>().answer(vm)
    })
}

fn wait_any(vm: &mut Vm, isolates: Gc<List>, timeout: Option<f64>) -> Outcome {
    let how = Wait {
        keep: isolates.value(),
        ..wait::interruptible(vm, "wait_any", timeout)?
    };
    let handles = handles(vm, "wait_any", isolates)?;
    let lender = admission::lender(vm, how.timeout);
    if handles.is_empty() {
        return vm.fail(VALUE_ERROR, "wait_any() expects at least one isolate");
    }
    let first = async move { admission::join_any(&handles, lender.as_ref()).await };
    wait_for_isolates(vm, how, first, |vm, index, isolates| {
        Ok(item(vm, isolates, index))
    })
}

/// An item of a list that a wait kept.
pub fn item(vm: &Vm, list: Value, index: usize) -> Value {
    vm.get::<List>(list)
        .and_then(|list| list.get(index).copied())
        .unwrap_or_default()
}

/// Nothing starts unless every call can cross.
fn map(vm: &mut Vm, function: Callback, items: Gc<List>, timeout: Option<f64>) -> Outcome {
    let how = wait::interruptible(vm, "map", timeout)?;
    let calls = (0..vm[items].len()).map(|index| pack_call(vm, function, &[vm[items][index]]));
    let calls: Vec<Message> = calls.collect::<Outcome<_>>()?;
    let handles = calls
        .into_iter()
        .map(|call| submit(vm, call, None, None))
        .collect::<Outcome<_>>()?;
    after_all(vm, how, handles, |vm, handles, _| {
        // The program has no handles to join, so it could not avoid a warning for each failed item.
        for handle in &handles {
            handle.heed();
        }
        raise_first_failure(vm, &handles)?;
        let reports = handles.iter().filter_map(|handle| handle.report());
        reports
            .map(|report| outcome(vm, report.clone()))
            .collect::<Outcome<Vec<Value>>>()
            .answer(vm)
    })
}
