//! The threads of one execution, how they wait, and their clock.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use loom::thread::{JoinHandle, Thread};

use super::{Condvar, Mutex};

#[derive(Default)]
struct Execution {
    has_begun: Cell<bool>,
    has_exited: Cell<bool>,
    clock: Cell<Duration>,
    unjoined: RefCell<Vec<JoinHandle<()>>>,
    spinners: Sleepers,
    /// Every thread that is in `Sleepers::sleep`.
    parked: RefCell<Vec<Thread>>,
}

thread_local! {
    static EXECUTION: RefCell<Execution> = RefCell::default();
}

/// What a thread unwinds with to end.
struct Exit;

/// Runs `body`, and waits for every thread that it starts.
pub fn execute(body: fn()) {
    EXECUTION.set(Execution {
        has_begun: true.into(),
        ..Execution::default()
    });
    until_exit(body);
    while let Some(thread) =
        EXECUTION.with_borrow(|execution| execution.unjoined.borrow_mut().pop())
    {
        thread.join().unwrap();
    }
}

/// False while a thread unwinds, when calling loom would abort the process.
pub fn is_live() -> bool {
    !std::thread::panicking() && EXECUTION.with_borrow(|execution| execution.has_begun.get())
}

fn until_exit(body: impl FnOnce()) {
    match catch_unwind(AssertUnwindSafe(body)) {
        Err(panic) if !panic.is::<Exit>() => resume_unwind(panic),
        _ => {}
    }
}

/// Stands for the end of the process. This thread ends now, and each other when it next waits.
pub fn exit() -> ! {
    loom::skip_branch();
    EXECUTION.with_borrow(|execution| {
        execution.has_exited.set(true);
        execution.parked.take().iter().for_each(Thread::unpark);
    });
    resume_unwind(Box::new(Exit))
}

fn has_exited() -> bool {
    EXECUTION.with_borrow(|execution| execution.has_exited.get())
}

/// Starts a thread that `execute` will wait for.
pub fn detach(body: impl FnOnce() + 'static) {
    let thread = loom::thread::spawn(|| until_exit(body));
    EXECUTION.with_borrow(|execution| execution.unjoined.borrow_mut().push(thread));
}

pub struct Builder;

impl Builder {
    pub fn new() -> Builder {
        Builder
    }

    pub fn name(self, _: String) -> Builder {
        self
    }

    pub fn stack_size(self, _: usize) -> Builder {
        self
    }

    pub fn spawn<T: 'static>(self, body: fn() -> T) -> std::io::Result<()> {
        detach(move || drop(body()));
        Ok(())
    }
}

#[derive(Default)]
pub struct Sleepers(parking_lot::Mutex<Vec<Thread>>);

impl Sleepers {
    pub fn sleep(&self) {
        park(|thread| self.0.lock().push(thread));
    }

    pub fn wake(&self) {
        for sleeper in self.0.lock().drain(..) {
            EXECUTION.with_borrow(|execution| {
                let mut parked = execution.parked.borrow_mut();
                parked
                    .extract_if(.., |thread| thread.id() == sleeper.id())
                    .for_each(|thread| thread.unpark());
            });
        }
    }
}

fn park(enlist: impl FnOnce(Thread)) {
    if !has_exited() {
        let thread = loom::thread::current();
        EXECUTION.with_borrow(|execution| execution.parked.borrow_mut().push(thread.clone()));
        enlist(thread);
        loom::thread::park();
    }
    if has_exited() {
        resume_unwind(Box::new(Exit));
    }
}

/// Waits for another thread to write something. So every execution is finite, and an endless spin is a deadlock.
pub fn yield_now() {
    park(|thread| EXECUTION.with_borrow(|execution| execution.spinners.0.lock().push(thread)));
}

pub fn wake_spinners() {
    EXECUTION.with_borrow(|execution| execution.spinners.wake());
}

/// Moves the clock on, and reads it.
pub fn pass(time: Duration) -> Duration {
    EXECUTION.with_borrow(|execution| {
        execution.clock.update(|now| now + time);
        execution.clock.get()
    })
}

/// Lets one thread wait for another.
#[derive(Default)]
pub struct Signal {
    is_raised: Mutex<bool>,
    raised: Condvar,
}

impl Signal {
    pub fn raise(&self) {
        *self.is_raised.lock() = true;
        if is_live() {
            self.raised.notify_one();
        }
    }

    /// Lowers it again.
    pub fn wait(&self) {
        let mut is_raised = self.is_raised.lock();
        while !std::mem::take(&mut *is_raised) {
            self.raised.wait(&mut is_raised);
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Signal>) {
        self.raise();
    }
}

/// Polls only when it is woken, so a lost wake-up is a deadlock.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (mut future, signal) = (std::pin::pin!(future), Arc::<Signal>::default());
    let waker = Waker::from(signal.clone());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => signal.wait(),
        }
    }
}

/// A wait that a timeout or a cancellation aborts, at any moment, unless it ends at once.
pub fn give_up_on<T>(future: impl Future<Output = T>) -> Option<T> {
    match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// Starts a thread that is given a share of `shared`.
pub fn spawn<S: 'static, T: 'static>(shared: &Arc<S>, body: fn(&Arc<S>) -> T) -> Joiner<T> {
    let shared = shared.clone();
    Joiner(loom::thread::spawn(move || body(&shared)))
}

#[must_use]
pub struct Joiner<T>(JoinHandle<T>);

impl<T> Joiner<T> {
    pub fn join(self) -> T {
        self.0.join().unwrap()
    }
}
