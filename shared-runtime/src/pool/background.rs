//! Futures and timers that the pool runs, for waits that belong to no task.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_channel::oneshot;
use futures_lite::FutureExt;

use super::{Job, Rest, Time, Turn, Wakeup};

/// A future that makes progress whether or not it is awaited. Dropping this aborts it.
pub struct Background<T>(oneshot::Receiver<T>);

struct Errand<T> {
    not_before: Option<Time>,
    work: Pin<Box<dyn Future<Output = T> + Send>>,
    /// With none, nobody can abort it.
    result: Option<oneshot::Sender<T>>,
}

impl<T: Send + 'static> Background<T> {
    pub fn start(work: impl Future<Output = T> + Send + 'static) -> Background<T> {
        Background::start_at(None, work)
    }

    fn start_at(
        not_before: Option<Time>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Background<T> {
        let (sender, receiver) = oneshot::channel();
        super::spawn(Box::new(Errand {
            not_before,
            work: Box::pin(work),
            result: Some(sender),
        }));
        Background(receiver)
    }
}

impl<T> Future for Background<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<T> {
        self.0
            .poll(context)
            .map(|result| result.expect("an errand that is still wanted ends with a result"))
    }
}

impl<T: Send> Job for Errand<T> {
    fn run(&mut self, _: &mut Turn) -> Rest {
        let waker = super::running_job();
        let context = &mut Context::from_waker(&waker);
        if self
            .result
            .as_mut()
            .is_some_and(|result| result.poll_canceled(context).is_ready())
        {
            return Rest::Done;
        }
        if let Some(at) = self.not_before.filter(|&at| Time::now() < at) {
            return Rest::Idle(Some(Wakeup { at, weak: false }));
        }
        let Poll::Ready(output) = self.work.as_mut().poll(context) else {
            return Rest::Idle(None);
        };
        self.result.take().map(|result| result.send(output));
        Rest::Done
    }
}

/// Runs a future to its end.
pub fn detach(work: impl Future<Output = ()> + Send + 'static) {
    super::spawn(Box::new(Errand {
        not_before: None,
        work: Box::pin(work),
        result: None,
    }));
}

/// For use inside a future. A task that only sleeps has `Vm::sleep`.
pub async fn sleep(duration: Duration) {
    Background::start_at(Some(Time::now() + duration), async {}).await
}

/// Fails with `TimedOut` if `work` waits for longer than `limit`. Work that is ready at once sets no timer.
pub async fn within<T>(
    limit: Option<Duration>,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let Some(limit) = limit else {
        return work.await;
    };
    work.or(async {
        sleep(limit).await;
        Err(io::Error::new(
            io::ErrorKind::TimedOut,
            format!("timed out after {} ms", limit.as_millis()),
        ))
    })
    .await
}
