//! An isolate in a child process, joined to its parent by a socket.
//!
//! The child is this same executable. On each side one thread writes a lane's messages to the socket, and
//! another reads the other side's into a lane. The child's last frame is its report. A child whose parent
//! has gone exits at once, so none is left behind.

#![allow(unsafe_code)]

use std::io::{self, BufReader, BufWriter, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::pin::pin;
use std::process::Command;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::thread::{self, JoinHandle};

use futures_lite::future::block_on;
use serde::{Deserialize, Serialize};
use socket2::SockRef;

use super::link::{Link, Stall};
use super::roster::Identity;
use super::{Dialect, Failure, FailureKind, Handle, Origin, Report, job};
use crate::io::{Process, output};
use crate::lane::{Lane, Message, wire};

/// Followed by the socket's descriptor, as a child's only arguments.
const CHILD_FLAG: &str = "--braid-worker";

#[derive(Serialize, Deserialize)]
enum Frame {
    Message(Message),
    /// The sender's lane has closed.
    End,
    Report(Report),
    /// The child can do nothing more unless its parent does.
    Stall(Stall),
}

/// Starts a child that finds its lanes with [`ParentLink::find`]. Pack what is sent to it `to_process`.
/// Both lanes are closed when it ends.
pub fn spawn_process(
    dialect: &'static Dialect,
    origin: Origin,
    to_child: Arc<Lane>,
    from_child: Arc<Lane>,
) -> io::Result<Arc<Handle>> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args([CHILD_FLAG, &theirs.as_raw_fd().to_string()]);
    // SAFETY: between fork and exec this only calls `fcntl`, which is safe there.
    unsafe { command.pre_exec(move || SockRef::from(&theirs).set_cloexec(false)) };
    let process = Process::spawn(command)?;

    let (identity, noun) =
        (Identity { number: job::next_number(), origin }, dialect.language.vocabulary().isolate);
    let link = Link::new(Some(identity.title(noun)));
    let handle =
        Arc::new(Handle { process: Some(Box::new((process.clone(), link.clone()))), ..Handle::default() });
    let (ours, shared) = (Arc::new(ours), handle.clone());
    start_writer(to_child.clone(), ours.clone(), link.clone())?;
    thread::Builder::new().name("lane reader".into()).spawn(move || {
        let report = read_frames(&ours, &from_child, &link, || {});
        link.expect_end();
        if report.is_err() {
            let _ = process.kill();
        }
        // Its output is all written once it has exited.
        let status = block_on(process.wait());
        let was_killed = status.as_ref().is_ok_and(|status| status.signal() == Some(libc::SIGKILL));
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        let report = report.unwrap_or_else(|_| {
            Err(Failure { kind: FailureKind::Died, text: format!("the worker's process ended ({status})") })
        });
        // The lanes close only now, so that a parent that exits on seeing that has the notice.
        if let Some(failure) = report.as_ref().err().filter(|_| !was_killed) {
            *shared.notice.lock() = Some(identity.notice(noun, &failure.text));
        }
        from_child.close();
        to_child.close();
        shared.report.set(report);
        link.end();
    })?;
    Ok(handle)
}

/// Writes a lane's messages until it is closed and drained. If one cannot be written, hangs up.
fn start_writer(lane: Arc<Lane>, socket: Arc<UnixStream>, link: Arc<Link>) -> io::Result<JoinHandle<()>> {
    let write_all = move |socket: &UnixStream| {
        let mut socket = BufWriter::new(socket);
        while let Some(message) = next_message(&lane, &mut socket, &link)? {
            link.count_sent();
            wire::write(&mut socket, &Frame::Message(message))?;
        }
        link.count_sent();
        link.rest_for_good();
        wire::write(&mut socket, &Frame::End).and_then(|()| socket.flush())
    };
    thread::Builder::new().name("lane writer".into()).spawn(move || {
        if write_all(&socket).is_err() {
            let _ = socket.shutdown(Shutdown::Write);
        }
    })
}

/// `None` once the lane has ended. The socket is flushed before any wait.
fn next_message(lane: &Lane, socket: &mut impl Write, link: &Arc<Link>) -> io::Result<Option<Message>> {
    if let Some(next) = lane.try_receive() {
        return Ok(next);
    }
    let (mut receive, waker) = (pin!(lane.receive()), Waker::from(link.clone()));
    loop {
        socket.flush()?;
        if let Poll::Ready(next) = receive.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(next);
        }
        link.rest().into_iter().try_for_each(|stall| wire::write(socket, &Frame::Stall(stall)))?;
    }
}

/// Reads messages into a lane, until a report or an error.
fn read_frames(socket: &UnixStream, lane: &Lane, link: &Link, on_end: impl Fn()) -> io::Result<Report> {
    let mut socket = BufReader::new(socket);
    loop {
        let frame = wire::read(&mut socket)?;
        if matches!(frame, Frame::Message(_) | Frame::End) {
            link.count_received();
        }
        match frame {
            Frame::Message(message) | Frame::Report(Ok(message)) if !message.is_well_formed() => {
                return Err(io::ErrorKind::InvalidData.into());
            }
            Frame::Message(message) => _ = block_on(lane.send(message)),
            Frame::End => on_end(),
            Frame::Stall(stall) => link.note_stall(stall),
            Frame::Report(report) => return Ok(report),
        }
    }
}

/// A child's side of the socket.
pub struct ParentLink {
    pub from_parent: Arc<Lane>,
    pub to_parent: Arc<Lane>,
    socket: Arc<UnixStream>,
    writer: JoinHandle<()>,
}

impl ParentLink {
    /// `None` unless this process was started by [`spawn_process`]. Ask before parsing the command line.
    pub fn find() -> Option<io::Result<ParentLink>> {
        let mut arguments = std::env::args_os().skip(1);
        arguments.next().filter(|flag| flag == CHILD_FLAG)?;
        let descriptor: RawFd =
            arguments.next()?.to_str()?.parse().ok().filter(|&descriptor| descriptor > 2)?;
        // SAFETY: the parent left this descriptor open for us alone, and nothing has been opened since.
        Some(ParentLink::open(Arc::new(unsafe { UnixStream::from_raw_fd(descriptor) })))
    }

    fn open(socket: Arc<UnixStream>) -> io::Result<ParentLink> {
        SockRef::from(&*socket).set_cloexec(true)?;
        let (from_parent, to_parent) = (Lane::new(None), Lane::new(None));
        let (reader, lane, link) = (socket.clone(), from_parent.clone(), Link::new(None));
        let writer = start_writer(to_parent.clone(), socket.clone(), link.clone())?;
        thread::Builder::new().name("lane reader".into()).spawn(move || {
            _ = read_frames(&reader, &lane, &link, || lane.close());
            output::exit(1)
        })?;
        Ok(ParentLink { writer, from_parent, to_parent, socket })
    }

    /// Sends what is still queued, and then the report.
    pub(crate) fn report(self, report: Report) -> io::Result<()> {
        self.to_parent.close();
        self.writer.join().map_err(|_| io::Error::other("the lane's writer failed"))?;
        wire::write(&mut &*self.socket, &Frame::Report(report))
    }
}
