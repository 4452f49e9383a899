//! A main isolate that another thread feeds with work, one piece at a time. The REPL and embedding both sit on it.
//!
//! The pool runs on threads of its own, so background tasks carry on between pieces. The isolate's main task only
//! takes requests. Each piece gets a task of its own, so it can fail or be stopped, and the session goes on.

mod inside;
mod stall;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use flume::{Receiver, Sender};

use super::{Error, Interactive};
use crate::heap::Value;
use crate::isolate::Handle;
use crate::source::Source;
use crate::vm::{Outcome, Vm};
use crate::wake::Outside;

/// How long work that has run out of time gets for its cleanups.
const GRACE: Duration = Duration::from_secs(1);

/// Like a native. It is given the result of the piece before.
type Piece = Box<dyn FnOnce(&mut Vm, Value) -> Outcome + Send>;

enum Request {
    /// Pieces are numbered from 1.
    Perform(u64, Piece),
    /// Ends the isolate with this status.
    Close(i32),
}

enum Event {
    Done(u64, Result<(), Error>),
    /// The isolate has ended, with this status.
    Ended(i32),
    /// A reason to stop the present piece.
    Stop(Error),
}

/// Each event keeps the pool from counting as stalled, until it has been acted on.
#[derive(Clone)]
struct Events(Sender<(Event, Outside)>);

impl Events {
    fn send(&self, event: Event) {
        _ = self.0.send((event, Outside::awaited()));
    }
}

pub struct Session {
    pub language: &'static dyn Interactive,
    /// For each piece.
    pub time_limit: Option<Duration>,
    isolate: Arc<Handle>,
    requests: Sender<Request>,
    events: (Events, Receiver<(Event, Outside)>),
    /// The number of the latest piece, and of the latest that is to be stopped.
    latest: u64,
    unwanted: Arc<AtomicU64>,
    status: Option<i32>,
}

impl Session {
    /// `on_exit` is told the status as the isolate ends, which a background task may cause at any time.
    pub fn start(language: &'static dyn Interactive, on_exit: fn(i32)) -> Result<Session, Error> {
        static POOL: OnceLock<Result<(), String>> = OnceLock::new();
        POOL.get_or_init(|| super::enable_compiler().and_then(|()| stall::start_pool()))
            .clone()
            .map_err(Error::System)?;
        let ((requests, taken), (sender, receiver)) = (flume::unbounded(), flume::unbounded());
        let (events, unwanted) = (Events(sender), Arc::default());
        let ends = inside::Ends {
            requests: taken,
            events: events.clone(),
            unwanted: Arc::clone(&unwanted),
        };
        let isolate = inside::spawn(language.dialect(), ends, on_exit);
        let events = (events, receiver);
        Ok(Session {
            language,
            time_limit: None,
            isolate,
            requests,
            events,
            latest: 0,
            unwanted,
            status: None,
        })
    }

    /// Gives a function that stops the present piece from any thread. Called again, it stops the wait for that piece.
    pub fn interrupter(&self) -> impl Fn() + Send + Sync + use<> {
        let events = self.events.0.clone();
        move || events.send(Event::Stop(Error::Interrupted))
    }

    /// Forgets interruptions that came while there was nothing to stop.
    pub fn forget_interruptions(&mut self) {
        for (event, _) in self.events.1.drain() {
            if let Event::Ended(status) = event {
                self.status = Some(status);
            }
        }
    }

    /// Compiles and runs some code, and tells `warn` of any warnings in between.
    pub fn evaluate(&mut self, source: Arc<Source>, warn: fn(&str)) -> Result<(), Error> {
        let language = self.language;
        self.call(move |vm, _| match language.compile(vm, &source, warn) {
            Ok(function) => Ok((function, Vec::new())),
            Err(report) => Err(Error::Syntax(report.trim_end().to_owned())),
        })
    }

    /// Calls the function that `prepare` gives, with its arguments. `prepare` is given the latest result.
    pub fn call(
        &mut self,
        prepare: impl FnOnce(&mut Vm, Value) -> Result<(Value, Vec<Value>), Error> + Send + 'static,
    ) -> Result<(), Error> {
        let (refuse, refusal) = flume::bounded(1);
        self.perform(move |vm, latest| match prepare(vm, latest) {
            Ok((function, arguments)) => vm.tail_call(function, &arguments),
            Err(error) => {
                _ = refuse.send(error);
                Ok(Value::NIL)
            }
        })?;
        refusal.try_recv().map_or(Ok(()), Err)
    }

    /// Looks at the latest result, or changes the isolate, without running guest code.
    pub fn ask<T: Send + 'static>(
        &mut self,
        question: impl FnOnce(&mut Vm, Value) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (piece, answered) = asking(question);
        self.perform(piece)?;
        answered.try_recv().map_err(|_| Error::Interrupted)
    }

    /// Whether the isolate takes a request within this time. It does not if a task is keeping it busy.
    pub fn is_responsive(&mut self, patience: Duration) -> bool {
        let (piece, answered) = asking(|_, _| ());
        self.latest += 1;
        _ = self
            .requests
            .send(Request::Perform(self.latest, Box::new(piece)));
        answered.recv_timeout(patience).is_ok()
    }

    pub fn perform(
        &mut self,
        piece: impl FnOnce(&mut Vm, Value) -> Outcome + Send + 'static,
    ) -> Result<(), Error> {
        self.latest += 1;
        let result = self.request(Request::Perform(self.latest, Box::new(piece)));
        if let Err(Error::Exit(status)) = result {
            _ = self.end(status);
        }
        result
    }

    /// Ends the isolate as the end of a script would.
    pub fn close(&mut self) -> Result<(), Error> {
        let farewell = match self.language.farewell() {
            Some(farewell) => self.perform(|vm, _| vm.tail_call(farewell.value(), &[])),
            None => Ok(()),
        };
        match farewell.and(self.end(0)) {
            Err(Error::Exit(0)) => Ok(()),
            other => other,
        }
    }

    fn end(&mut self, status: i32) -> Result<(), Error> {
        self.stop_latest();
        self.latest += 1;
        self.request(Request::Close(status))
    }

    fn stop_latest(&self) {
        self.unwanted.store(self.latest, Ordering::SeqCst);
        self.isolate.break_in();
    }

    /// The first reason to stop cancels the piece. A second leaves it to finish in the background, if it ever does.
    fn request(&mut self, request: Request) -> Result<(), Error> {
        if let Some(status) = self.status {
            return Err(Error::Exit(status));
        }
        _ = self.requests.send(request);
        let waiting = stall::Waiting::begin(self.events.0.clone());
        let mut deadline = self
            .time_limit
            .and_then(|limit| Instant::now().checked_add(limit));
        let mut stopped = None;
        loop {
            let (event, _outside) = self.next_event(deadline);
            let result = match (event, stopped.take()) {
                (Event::Done(number, _), earlier) if number != self.latest => {
                    stopped = earlier;
                    continue;
                }
                (Event::Done(_, Err(Error::Interrupted)), Some(reason)) => Err(reason),
                (Event::Done(_, result), _) => result,
                (Event::Ended(status), _) => Err(Error::Exit(*self.status.insert(status))),
                (Event::Stop(_), Some(first)) => Err(first),
                (Event::Stop(reason), None) => {
                    stopped = Some(reason);
                    deadline = deadline.map(|_| Instant::now() + GRACE);
                    self.stop_latest();
                    continue;
                }
            };
            // This must go before the event does, or the pool would seem to have stalled.
            drop(waiting);
            return result;
        }
    }

    fn next_event(&self, deadline: Option<Instant>) -> (Event, Outside) {
        let events = &self.events.1;
        let event = deadline.map_or_else(
            || events.recv().ok(),
            |deadline| events.recv_deadline(deadline).ok(),
        );
        event.unwrap_or_else(|| (Event::Stop(Error::TimedOut), Outside::awaited()))
    }
}

/// A piece that leaves the latest result as it is, and where its answer will come.
fn asking<T: Send>(
    question: impl FnOnce(&mut Vm, Value) -> T + Send,
) -> (impl FnOnce(&mut Vm, Value) -> Outcome + Send, Receiver<T>) {
    let (answer, answered) = flume::bounded(1);
    let piece = move |vm: &mut Vm, latest| {
        _ = answer.send(question(vm, latest));
        Ok(latest)
    };
    (piece, answered)
}
