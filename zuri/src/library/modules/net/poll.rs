//! What `net.Poller` waits with.

use std::future::poll_fn;
use std::io;
use std::task::Poll;
use std::time::Duration;

use futures_lite::FutureExt;
use futures_lite::future::{pending, poll_once};
use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::pool::sleep;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::{Endpoint, Handle, perform, state};
use crate::concurrency::wait;
use crate::library::native::{Answer, each_of, function};

const READABLE: i32 = 1;
const WRITABLE: i32 = 2;
const ERROR: i32 = 4;
const HANGUP: i32 = 8;

pub static FUNCTIONS: [Native; 1] = [function!("_poll", poll)];

/// Each socket's flags.
struct Readiness(Vec<i32>);

impl Answer for Readiness {
    fn answer(self, vm: &mut Vm) -> Outcome {
        wait::polled(vm, !self.0.is_empty());
        self.0
            .into_iter()
            .map(Value::int)
            .collect::<Vec<_>>()
            .answer(vm)
    }
}

async fn readable(endpoint: &Endpoint) -> io::Result<i32> {
    match endpoint {
        Endpoint::Listening(listener) => listener.readable().await.map(|()| READABLE),
        Endpoint::Datagrams(socket) => socket.peek(0).await.map(|_| READABLE),
        other => Ok(READABLE
            | if other.clone().stream()?.peek(1).await?.is_empty() {
                HANGUP
            } else {
                0
            }),
    }
}

async fn writable(endpoint: &Endpoint) -> io::Result<i32> {
    match endpoint {
        Endpoint::Listening(_) => pending().await,
        Endpoint::Datagrams(socket) => socket.with_socket(|_| Ok(WRITABLE)),
        other => other.clone().stream()?.writable().await.map(|()| WRITABLE),
    }
}

async fn flags(endpoint: Endpoint, interest: i32) -> i32 {
    let (read, write) = (|| readable(&endpoint), || writable(&endpoint));
    let found = match (interest & READABLE, interest & WRITABLE) {
        (_, 0) => read().await,
        (0, _) => write().await,
        _ => match read().or(write()).await {
            Ok(flags) => poll_once(write())
                .await
                .unwrap_or(Ok(0))
                .map(|more| flags | more),
            failed => failed,
        },
    };
    found.unwrap_or(ERROR)
}

/// A negative timeout is none.
fn poll(vm: &mut Vm, sockets: Gc<List>, interests: Gc<List>, milliseconds: f64) -> Outcome {
    let (sockets, interests) = (
        each_of::<Handle>(vm, "wait", sockets)?,
        each_of::<i64>(vm, "wait", interests)?,
    );
    let watch = |(socket, interest)| flags(state(vm, socket).endpoint, interest as i32).boxed();
    let mut watches: Vec<_> = sockets.into_iter().zip(interests).map(watch).collect();
    let any = poll_fn(move |context| {
        let polls = watches.iter_mut().map(|watch| {
            if let Poll::Ready(flags) = watch.poll(context) {
                flags
            } else {
                0
            }
        });
        let found: Vec<i32> = polls.collect();
        if found.iter().all(|&flags| flags == 0) {
            Poll::Pending
        } else {
            Poll::Ready(Ok(Readiness(found)))
        }
    });
    let expiry = async move {
        match Duration::try_from_secs_f64(milliseconds / 1000.0) {
            Ok(Duration::ZERO) => {}
            Ok(duration) => sleep(duration.min(Duration::from_secs(u32::MAX.into()))).await,
            Err(_) => pending().await,
        }
        Ok(Readiness(Vec::new()))
    };
    perform(vm, "wait", None, any.or(expiry))
}
