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
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use futures_lite::future::block_on;
use serde::{Deserialize, Serialize};
use socket2::SockRef;

use super::{Failure, FailureKind, Handle, Report};
use crate::io::{Process, output};
use crate::lane::{Lane, Message, wire};
use crate::wake::Outside;

/// Followed by the socket's descriptor, as a child's only arguments.
const CHILD_FLAG: &str = "--braid-worker";

#[derive(Serialize, Deserialize)]
enum Frame {
    Message(Message),
    /// The sender's lane has closed.
    End,
    Report(Report),
}

/// Starts a child that finds its lanes with [`ParentLink::find`]. Pack what is sent to it `to_process`.
/// Both lanes are closed when it ends.
pub fn spawn_process(to_child: Arc<Lane>, from_child: Arc<Lane>) -> io::Result<Arc<Handle>> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args([CHILD_FLAG, &theirs.as_raw_fd().to_string()]);
    // SAFETY: between fork and exec this only calls `fcntl`, which is safe there.
    unsafe { command.pre_exec(move || SockRef::from(&theirs).set_cloexec(false)) };
    let process = Process::spawn(command)?;

    let handle = Arc::new(Handle::default());
    handle.process.get_or_init(|| process.clone());
    let (ours, outside, shared) = (Arc::new(ours), Outside::awaited(), handle.clone());
    start_writer(to_child.clone(), ours.clone())?;
    thread::Builder::new().name("lane reader".into()).spawn(move || {
        let report = read_frames(&ours, &from_child);
        if report.is_err() {
            let _ = process.kill();
        }
        // Its output is all written once it has exited.
        let status =
            block_on(process.wait()).map_or_else(|error| error.to_string(), |status| status.to_string());
        let died = |_| {
            Err(Failure { kind: FailureKind::Died, text: format!("the worker's process ended ({status})") })
        };
        from_child.close();
        to_child.close();
        shared.report.set(report.unwrap_or_else(died));
        drop(outside);
    })?;
    Ok(handle)
}

/// Writes a lane's messages until it is closed and drained. If one cannot be written, hangs up.
fn start_writer(lane: Arc<Lane>, socket: Arc<UnixStream>) -> io::Result<JoinHandle<()>> {
    let write_all = move |socket: &UnixStream| {
        let mut socket = BufWriter::new(socket);
        loop {
            let next = match lane.try_receive() {
                Some(next) => next,
                None => socket.flush().map(|()| block_on(lane.receive()))?,
            };
            match next {
                Some(message) => wire::write(&mut socket, &Frame::Message(message))?,
                None => return wire::write(&mut socket, &Frame::End).and_then(|()| socket.flush()),
            }
        }
    };
    thread::Builder::new().name("lane writer".into()).spawn(move || {
        if write_all(&socket).is_err() {
            let _ = socket.shutdown(Shutdown::Write);
        }
    })
}

/// Reads messages into a lane, until a report or an error.
fn read_frames(socket: &UnixStream, lane: &Lane) -> io::Result<Report> {
    let mut socket = BufReader::new(socket);
    loop {
        match wire::read(&mut socket)? {
            Frame::Message(message) | Frame::Report(Ok(message)) if !message.is_well_formed() => {
                return Err(io::ErrorKind::InvalidData.into());
            }
            Frame::Message(message) => _ = block_on(lane.send(message)),
            Frame::End => lane.close(),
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
        let (reader, lane, outside) = (socket.clone(), from_parent.clone(), Outside::awaited());
        thread::Builder::new().name("lane reader".into()).spawn(move || {
            let (_outside, _) = (outside, read_frames(&reader, &lane));
            output::exit(1)
        })?;
        Ok(ParentLink {
            writer: start_writer(to_parent.clone(), socket.clone())?,
            from_parent,
            to_parent,
            socket,
        })
    }

    /// Sends what is still queued, and then the report.
    pub(crate) fn report(self, report: Report) -> io::Result<()> {
        self.to_parent.close();
        self.writer.join().map_err(|_| io::Error::other("the lane's writer failed"))?;
        wire::write(&mut &*self.socket, &Frame::Report(report))
    }
}
