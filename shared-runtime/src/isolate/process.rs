//! An isolate in a child process, joined to its parent by a socket.
//!
//! The child is this same executable. On each side, one pool job runs the link's [`Conversation`]. A child whose
//! parent has gone exits at once, so none is left behind.

#![allow(unsafe_code)]

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use futures_lite::FutureExt;
use futures_lite::future::block_on;
use parking_lot::Mutex;
use socket2::SockRef;

use super::roster::Identity;
use super::{Dialect, Failure, FailureKind, Handle, Origin, Report, job};
use crate::io::{AtExit, Group, Process, Stream, output, platform};
use crate::link::{Conversation, Destination, Link, LinkPolicy, Liveness, Side};
use crate::pool;

/// Followed by the socket's descriptor, as a child's only arguments.
const CHILD_FLAG: &str = "--braid-worker";

/// Whether this executable looks for that flag. One that embeds the runtime may not, and would start all over again.
static SERVES_PARENTS: AtomicBool = AtomicBool::new(false);

/// A child's side of the conversation. It is kept here so that a child that is exiting can finish it.
static WITH_PARENT: Mutex<Option<Conversation>> = Mutex::new(None);

/// What a parent knows of its child's process.
pub(super) struct ChildProcess {
    process: Process,
    liveness: Arc<Liveness>,
    /// Whether the program has killed it.
    killed: AtomicBool,
}

impl ChildProcess {
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn kill(&self) -> io::Result<()> {
        self.killed.store(true, Ordering::SeqCst);
        self.liveness.expect_end();
        self.process.kill()
    }

    /// Waits for the process to exit, after its conversation has ended. By then its output has all been written.
    async fn reap(&self, conversed: io::Result<Option<Report>>) -> Report {
        self.liveness.expect_end();
        if conversed.is_err() {
            // It has gone, or is of no more use.
            _ = self.process.kill();
        }
        let status = self.process.wait().await;
        let cause = match (conversed, status) {
            (Ok(Some(report)), _) => return report,
            _ if self.killed.load(Ordering::SeqCst) => {
                return Err(Failure::new(FailureKind::Killed, "terminated".into()));
            }
            (_, Ok(status)) if output::stop_if_closed_for_worker(status) => {
                return Err(Failure::new(
                    FailureKind::Cancelled,
                    "its output was closed".into(),
                ));
            }
            (Err(error), _) if !is_hang_up(&error) => error.to_string(),
            (_, Ok(status)) => status.to_string(),
            (_, Err(error)) => error.to_string(),
        };
        let text = format!("the worker's process ended ({cause})");
        Err(Failure::new(FailureKind::Died, text))
    }
}

fn is_hang_up(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset
    )
}

/// Starts a child that finds its own side of `link` with [`ParentLink::find`]. The link's lanes close when it ends.
pub fn spawn_process(
    dialect: &'static Dialect,
    policy: &'static dyn LinkPolicy,
    origin: Origin,
    link: Arc<Link>,
) -> io::Result<Arc<Handle>> {
    let (process, socket) = start_child()?;
    let noun = dialect.language.vocabulary().isolate;
    let identity = Identity {
        number: job::next_number(),
        origin,
    };
    let liveness = Liveness::new(Some(identity.title(noun)));
    let child = Arc::new(ChildProcess {
        process,
        liveness: liveness.clone(),
        killed: AtomicBool::new(false),
    });
    let handle = Arc::new(Handle {
        process: Some(child.clone()),
        ..Handle::default()
    });
    let mut conversation = Conversation::new(
        link.clone(),
        Side::Parent,
        Box::new(socket),
        policy,
        liveness,
    );
    let shared_handle = handle.clone();
    pool::detach(async move {
        let report = child.reap((&mut conversation).await).await;
        // Nothing tells the program of the end until the notice is there, since it may exit as soon as it knows.
        if let Err(failure) = &report
            && failure.needs_warning()
        {
            shared_handle.give_notice(|| identity.notice(noun, &failure.text));
        }
        conversation.refuse_requests();
        link.close_lanes();
        shared_handle.report.set(report);
        drop(conversation);
        child.liveness.end();
    });
    Ok(handle)
}

/// Gives the process, and our end of its socket.
fn start_child() -> io::Result<(Process, Stream)> {
    if !SERVES_PARENTS.load(Ordering::Relaxed) {
        return Err(io::Error::other(
            "the program that embeds this script does not serve process workers",
        ));
    }
    let (ours, theirs) = UnixStream::pair()?;
    let socket = Stream::polled(ours)?;
    let mut command = platform::own_command()?;
    command.args([CHILD_FLAG, &theirs.as_raw_fd().to_string()]);
    let prepare = move || {
        mask_stopping_signals(libc::SIG_BLOCK);
        SockRef::from(&theirs).set_cloexec(false)
    };
    // SAFETY: between fork and exec this only sets the signal mask and calls `fcntl`, which are safe there.
    unsafe { command.pre_exec(prepare) };
    Ok((Process::spawn(command, Group::Ours, AtExit::Leave)?, socket))
}

/// A child starts with these signals blocked, so that a Ctrl-C cannot end it before it is ready for one. It calls this
/// when it is, before it starts any thread that runs scripts.
pub(crate) fn unblock_stopping_signals() {
    mask_stopping_signals(libc::SIG_UNBLOCK);
}

fn mask_stopping_signals(how: libc::c_int) {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before the other calls read it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(how, set.as_ptr(), std::ptr::null_mut());
    }
}

/// A child's side of the socket.
pub struct ParentLink {
    pub link: Arc<Link>,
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
        let socket = unsafe { UnixStream::from_raw_fd(descriptor) };
        Some(ParentLink::open(socket))
    }

    fn open(socket: UnixStream) -> io::Result<ParentLink> {
        SockRef::from(&socket).set_cloexec(true)?;
        Ok(ParentLink {
            link: Link::new("".into(), Destination::AnotherProcess),
            socket: Stream::polled(socket)?,
        })
    }

    /// Has the pool run the conversation, until `shut_down_parent_link`.
    pub(crate) fn start(self, policy: &'static dyn LinkPolicy) {
        let liveness = Liveness::new(None);
        let transport = Box::new(self.socket);
        let conversation =
            Conversation::new(self.link, Side::Child, transport, policy, liveness.clone());
        *WITH_PARENT.lock() = Some(conversation);
        let converse = poll_fn(|context| {
            let mut with_parent = WITH_PARENT.lock();
            // Only `shut_down_parent_link` lets it end well, so the parent has gone.
            if with_parent
                .take_if(|conversation| conversation.poll(context).is_ready())
                .is_some()
            {
                drop(with_parent);
                output::exit(1);
            }
            Poll::Pending
        });
        pool::detach(converse.or(async move { match liveness.mind_silence().await {} }));
    }
}

/// In a child that is exiting, sends what is still queued, and then any report. Otherwise does nothing.
pub(crate) fn shut_down_parent_link(report: Option<Report>) {
    let Some(mut conversation) = WITH_PARENT.lock().take() else {
        return;
    };
    // A parent that has gone needs no telling.
    if conversation.begin_shutdown(report).is_ok() {
        _ = block_on(conversation);
    }
}
