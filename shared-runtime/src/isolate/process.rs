//! An isolate in a child process, joined to its parent by a socket.
//!
//! The child is this same executable. On each side one pool job writes a lane's messages to the socket, and reads the
//! other side's into a lane. The child's last frame is its report. A child whose parent has gone exits at once, so
//! none is left behind.

#![allow(unsafe_code)]

use std::future::{pending, poll_fn};
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::pin::Pin;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::task::Poll;

use futures_lite::FutureExt;
use futures_lite::future::block_on;
use parking_lot::Mutex;
use socket2::SockRef;

use super::frames::Frames;
use super::link::Link;
use super::roster::Identity;
use super::{Dialect, Failure, FailureKind, Handle, Origin, Report, job};
use crate::io::{Process, Stream, output};
use crate::lane::Lane;
use crate::pool;
use crate::wake::Latch;

/// Followed by the socket's descriptor, as a child's only arguments.
const CHILD_FLAG: &str = "--braid-worker";

/// Whether this executable looks for that flag. One that embeds the runtime may not, and would start all over again.
static SERVES_PARENTS: AtomicBool = AtomicBool::new(false);

type Talk = Pin<Box<dyn Future<Output = io::Result<()>> + Send>>;

/// A child's side of the conversation. It is kept here so that a child that is exiting can finish it.
static WITH_PARENT: Mutex<Option<(Talk, Arc<Lane>)>> = Mutex::new(None);
/// Set when a child is exiting, to its report if it has one.
static FAREWELL: LazyLock<Latch<Option<Report>>> = LazyLock::new(Latch::default);

/// Starts a child that finds its lanes with [`ParentLink::find`]. Pack what is sent to it `to_process`.
/// Both lanes are closed when it ends.
pub fn spawn_process(
    dialect: &'static Dialect,
    origin: Origin,
    to_child: Arc<Lane>,
    from_child: Arc<Lane>,
) -> io::Result<Arc<Handle>> {
    if !SERVES_PARENTS.load(Ordering::Relaxed) {
        return Err(io::Error::other(
            "the program that embeds this script does not serve process workers",
        ));
    }
    let (ours, theirs) = UnixStream::pair()?;
    let socket = Stream::polled(ours)?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args([CHILD_FLAG, &theirs.as_raw_fd().to_string()]);
    // SAFETY: between fork and exec this only calls `fcntl`, which is safe there.
    unsafe { command.pre_exec(move || SockRef::from(&theirs).set_cloexec(false)) };
    let process = Process::spawn(command)?;

    let (identity, noun) = (
        Identity {
            number: job::next_number(),
            origin,
        },
        dialect.language.vocabulary().isolate,
    );
    let link = Link::new(Some(identity.title(noun)));
    let handle = Arc::new(Handle {
        process: Some(Box::new((process.clone(), link.clone()))),
        ..Handle::default()
    });
    let shared = handle.clone();
    pool::detach(async move {
        let frames = Frames {
            socket: &socket,
            link: &link,
        };
        let writing = async {
            if frames.write_lane(&to_child).await.is_err() {
                _ = socket.with_file(|file| SockRef::from(file).shutdown(Shutdown::Write));
            }
            pending().await
        };
        let report = frames.read_into(&from_child, || {}).or(writing).await;
        link.expect_end();
        if report.is_err() {
            let _ = process.kill();
        }
        // Its output is all written once it has exited.
        let status = process.wait().await;
        let was_killed = status
            .as_ref()
            .is_ok_and(|status| status.signal() == Some(libc::SIGKILL));
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        let report = report.unwrap_or_else(|_| {
            Err(Failure::new(
                FailureKind::Died,
                format!("the worker's process ended ({status})"),
            ))
        });
        // The lanes close only now, so that a parent that exits on seeing that has the notice.
        if let Some(failure) = report.as_ref().err().filter(|_| !was_killed) {
            *shared.notice.lock() = Some(identity.notice(noun, &failure.text));
        }
        from_child.close();
        to_child.close();
        shared.report.set(report);
        link.end();
    });
    Ok(handle)
}

/// A child's side of the socket.
pub struct ParentLink {
    pub from_parent: Arc<Lane>,
    pub to_parent: Arc<Lane>,
    socket: Stream,
}

impl ParentLink {
    /// `None` unless this process was started by [`spawn_process`]. Ask before parsing the command line.
    pub fn find() -> Option<io::Result<ParentLink>> {
        SERVES_PARENTS.store(true, Ordering::Relaxed);
        let mut arguments = std::env::args_os().skip(1);
        arguments.next().filter(|flag| flag == CHILD_FLAG)?;
        let descriptor: RawFd = arguments
            .next()?
            .to_str()?
            .parse()
            .ok()
            .filter(|&descriptor| descriptor > 2)?;
        // SAFETY: the parent left this descriptor open for us alone, and nothing has been opened since.
        Some(ParentLink::open(unsafe {
            UnixStream::from_raw_fd(descriptor)
        }))
    }

    fn open(socket: UnixStream) -> io::Result<ParentLink> {
        SockRef::from(&socket).set_cloexec(true)?;
        Ok(ParentLink {
            from_parent: Lane::new(None),
            to_parent: Lane::new(None),
            socket: Stream::polled(socket)?,
        })
    }

    /// Has the pool carry the lanes' messages, until `take_leave`.
    pub(crate) fn start(self) {
        let (link, to_parent) = (Link::new(None), self.to_parent.clone());
        let talk = async move {
            let frames = Frames {
                socket: &self.socket,
                link: &link,
            };
            let reading = async {
                frames
                    .read_into(&self.from_parent, || self.from_parent.close())
                    .await
                    .map(drop)
            };
            let writing = async {
                frames.write_lane(&self.to_parent).await?;
                frames.write_last(FAREWELL.wait()).await
            };
            writing
                .or(reading)
                .or(async { match link.mind_silence().await {} })
                .await
        };
        *WITH_PARENT.lock() = Some((Box::pin(talk), to_parent));
        pool::detach(poll_fn(|context| {
            let mut with_parent = WITH_PARENT.lock();
            // Only `take_leave` lets it end well, so the parent has gone.
            if with_parent
                .take_if(|(talk, _)| talk.poll(context).is_ready())
                .is_some()
            {
                drop(with_parent);
                output::exit(1);
            }
            Poll::Pending
        }));
    }
}

/// In a child that is exiting, sends what is still queued, and then any report. Otherwise does nothing.
pub(crate) fn take_leave(report: Option<Report>) {
    let Some((talk, to_parent)) = WITH_PARENT.lock().take() else {
        return;
    };
    to_parent.close();
    FAREWELL.set(report);
    // A parent that has gone needs no telling.
    _ = block_on(talk);
}
