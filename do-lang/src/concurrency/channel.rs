//! The two ends of a channel. The channel's `context` is nil, or its `Errors`.

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::symbol;
use shared_runtime::task::{Channel, Task};
use shared_runtime::vm::{Flow, Native, Outcome, Unwind, Vm};
use shared_runtime::{documented, object};

use crate::library::class_ids::{ITER_STOP, RECEIVER, SENDER, SINK_STOP, STATE_ERROR};
use crate::library::error::{raise, value_error};
use crate::library::value::{cast, count, options};
use crate::library::{STD, array, trace};

struct End {
    channel: Gc<Channel>,
    /// Whether the program closed this end, as opposed to the other.
    closed: bool,
    /// For the programs at either end of a pipeline's link to find each other.
    note: Value,
}

object!(End: channel, note);

#[derive(Default)]
struct Errors {
    /// The error that the sender was closed with, and the strand that closed it.
    failure: Option<(Gc<Unwind>, Gc<Task>)>,
    /// The IterStop or SinkStop that either end threw last.
    last_stop: Value,
}

object!(Errors: failure, last_stop);

pub static FUNCTIONS: &[Native] = &documented![
    /// `capacity?` A Sender and a Receiver, with room for one value unless told otherwise.
    Native::new("channel", 0, channel).optional(1),
];

pub static SENDER_METHODS: &[Native] = &documented![
    /// `value` Sends a value, waiting for room. It throws SinkStop if the receiver has closed.
    Native::new("put", 2, put),
    Native::new("(put)", 2, put),
    /// `error? :backtrace` Ends the stream. With an error, the receiver throws that after the last value.
    Native::new("close", 1, close_sender).optional(1).keyed(),
    Native::new("<is_drained>", 1, |vm, args| {
        end(vm, args[0]).map(|end| (vm[vm[end].channel].buffered() == 0).into())
    }),
    Native::new("<is_awaited>", 1, |vm, args| {
        let end = end(vm, args[0])?;
        Ok(vm.channel_has_receiver(vm[end].channel).into())
    }),
    NOTE,
    SET_NOTE,
    THREW,
];

pub static RECEIVER_METHODS: &[Native] = &documented![
    /// `:default :else` The next value, waiting for one. At the end, a fallback or else IterStop.
    Native::new("next", 1, next).keyed(),
    Native::new("<next>", 1, next_or_absent),
    Native::new("<poll>", 1, |vm, args| {
        let channel = open(vm, args[0], "channel closed")?;
        Ok(vm.channel_try_receive(channel).unwrap_or(Value::ABSENT))
    }),
    Native::new("<put_back>", 2, put_back),
    /// Discards what is buffered, and stops the sender.
    Native::new("close", 1, |vm, args| close(vm, args[0], true)),
    NOTE,
    SET_NOTE,
    THREW,
];

/// Whether an error is the stop that this channel threw, rather than one from some other iterator or sink.
const THREW: Native = Native::new("<threw>", 2, |vm, args| {
    let end = end(vm, args[0])?;
    let errors = vm.get::<Errors>(vm[vm[end].channel].context);
    Ok(errors.is_some_and(|it| it.last_stop == args[1]).into())
});
const NOTE: Native = Native::new("<note>", 1, |vm, args| {
    end(vm, args[0]).map(|end| vm[end].note)
});
const SET_NOTE: Native = Native::new("<set_note>", 2, |vm, args| {
    end(vm, args[0]).map(|end| std::mem::replace(&mut vm.edit(end).note, args[1]))
});

fn channel(vm: &mut Vm, args: &[Value]) -> Outcome {
    let capacity = args.first().map_or(Ok(1), |&capacity| {
        count(vm, capacity, "a channel's capacity", 0)
    })?;
    let channel = vm.alloc(ClassId::INTERNAL, Channel::new(capacity));
    let ends = [SENDER, RECEIVER].map(|class| {
        vm.alloc(
            class,
            End {
                channel,
                closed: false,
                note: Value::NIL,
            },
        )
        .value()
    });
    Ok(array::tuple(vm, &ends))
}

#[inline]
fn end(vm: &mut Vm, value: Value) -> Outcome<Gc<End>> {
    cast(vm, value, "a channel's end")
}

#[inline(always)]
fn open(vm: &mut Vm, value: Value, refusal: &str) -> Outcome<Gc<Channel>> {
    match end(vm, value).map(|end| &vm[end])? {
        End { closed: true, .. } => Err(raise(vm, STATE_ERROR, refusal)),
        end => Ok(end.channel),
    }
}

fn put(vm: &mut Vm, args: &[Value]) -> Outcome {
    let channel = open(vm, args[0], "send on closed channel")?;
    vm.check_overdue()?;
    vm.channel_send(channel, args[1], |vm, channel| {
        Err(raise_stop(vm, channel, SINK_STOP))
    })
}

fn next(vm: &mut Vm, args: &[Value]) -> Outcome {
    if args.len() > 1 {
        let (args, fallbacks) = options(vm, args, [symbol!("default"), symbol!("else")])?;
        let [default, otherwise] = fallbacks.map(|given| given.unwrap_or(Value::ABSENT));
        return STD.call(vm, "_next_or", &[args[0], default, otherwise]);
    }
    let channel = open(vm, args[0], "channel closed")?;
    vm.channel_receive(channel, |vm, channel| {
        drained(vm, channel).and_then(|_| Err(raise_stop(vm, channel, ITER_STOP)))
    })
}

#[inline(always)]
pub fn next_or_absent(vm: &mut Vm, args: &[Value]) -> Outcome {
    let channel = open(vm, args[0], "channel closed")?;
    vm.channel_receive(channel, drained)
}

/// Makes an Array's values the next to be received.
fn put_back(vm: &mut Vm, args: &[Value]) -> Outcome {
    let end = end(vm, args[0])?;
    let values = array::array(vm, args[1]).map(|values| vm[values].to_vec())?;
    vm.channel_put_back(vm[end].channel, &values);
    Ok(Value::NIL)
}

fn drained(vm: &mut Vm, channel: Value) -> Outcome {
    let errors = vm
        .get::<Channel>(channel)
        .and_then(|it| vm.get::<Errors>(it.context));
    let Some((record, closer)) = errors.and_then(|it| it.failure) else {
        return Ok(Value::ABSENT);
    };
    // A strand that has ended with this same error needs no warning, now that its reader has been told.
    if let Some(Err(ending)) = vm[closer].ending()
        && vm[ending].error() == vm[record].error()
    {
        vm.heed(closer);
    }
    Err(vm.rethrow(record))
}

fn errors_of(vm: &mut Vm, channel: Gc<Channel>) -> Gc<Errors> {
    if let Some(errors) = vm[channel].context.cast() {
        return errors;
    }
    let errors = vm.alloc(ClassId::INTERNAL, Errors::default());
    vm.edit(channel).context = errors.value();
    errors
}

fn raise_stop(vm: &mut Vm, channel: Value, class: ClassId) -> Flow {
    let raised = raise(vm, class, "");
    let Some(record) = vm.intercept(raised) else {
        return raised;
    };
    let stop = vm[record].error().unwrap_or_default();
    let errors = errors_of(vm, channel.cast().expect("a closed channel passes itself"));
    vm.edit(errors).last_stop = stop;
    vm.rethrow(record)
}

fn close(vm: &mut Vm, value: Value, discard: bool) -> Outcome {
    let end = end(vm, value)?;
    vm.edit(end).closed = true;
    let channel = vm[end].channel;
    vm.channel_close(channel, discard);
    Ok(Value::NIL)
}

fn close_sender(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (args, [backtrace]) = options(vm, args, [symbol!("backtrace")])?;
    if backtrace.is_some() && args.len() == 1 {
        return Err(value_error(vm, "backtrace: needs an error to go with"));
    }
    let channel = end(vm, args[0]).map(|end| vm[end].channel)?;
    if let Some(&error) = args.get(1).filter(|_| !vm[channel].is_closed()) {
        let record = trace::record(vm, error, backtrace)?;
        let closer = vm.current_task();
        let errors = errors_of(vm, channel);
        vm.edit(errors).failure = Some((record, closer));
    }
    close(vm, args[0], false)
}
