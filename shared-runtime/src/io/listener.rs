use std::io;
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use rustix::event::PollFlags;
use socket2::{SockAddr, Socket, Type};

use super::net::{internet, no_address, resolve};
use super::pause::pause;
use super::process::inheritance;
use super::scarcity::Counted;
use super::stream::closed;
use super::{Stream, reactor};
use crate::wake::{Outside, Queue, SlowMonitor};

/// How many connections the system may hold for us. It lowers this to its own limit.
const BACKLOG: i32 = 4096;
const WANTED_DESCRIPTORS: u64 = 1 << 16;

/// A TCP or Unix socket that accepts connections. Clones share it.
#[derive(Clone)]
pub struct Listener(Arc<SlowMonitor<Option<Counted<Socket>>>>);

impl Listener {
    /// Listens on `host:port`, at the first of the host's addresses that allows it.
    pub async fn bind(address: String) -> io::Result<Listener> {
        let mut bound = Err(no_address());
        for address in resolve(address).await? {
            bound = bound.or_else(|_| Listener::at(address.into()));
        }
        bound
    }

    /// Fails if the path exists. Closing does not remove it.
    pub fn bind_unix(path: &Path) -> io::Result<Listener> {
        Listener::at(SockAddr::unix(path)?)
    }

    fn at(address: SockAddr) -> io::Result<Listener> {
        // The usual soft limit is 1,024, which is too few for a server.
        inheritance::raise_descriptor_limit(WANTED_DESCRIPTORS);

        let socket = Socket::new(address.domain(), Type::STREAM, None)?;
        if !address.is_unix() {
            socket.set_reuse_address(true)?;
            // Accepted sockets inherit this.
            socket.set_tcp_nodelay(true)?;
        }
        socket.bind(&address)?;
        socket.listen(BACKLOG)?;
        socket.set_nonblocking(true)?;
        let shared = Arc::new(SlowMonitor::new(None));
        reactor::watch(socket.as_fd(), &shared)?;
        **shared.lock() = Some(Counted::new(socket));
        Ok(Listener(shared))
    }

    /// Running out of descriptors only delays this, and a connection that has already failed is skipped.
    pub async fn accept(&self) -> io::Result<Stream> {
        let _outside = Outside::awaited();
        loop {
            let accepted = self.0.until(Queue::Readers, |socket| {
                reactor::attempt(|| socket.as_deref().ok_or_else(closed)?.accept())
            });
            match accepted
                .await
                .and_then(|(socket, _)| Stream::socket(socket))
            {
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) if is_passing(&error) => pause().await?,
                result => return result,
            }
        }
    }

    /// Waits until there is a connection to accept.
    pub async fn readable(&self) -> io::Result<()> {
        let _outside = Outside::awaited();
        let probe = |socket: &Option<Counted<Socket>>| {
            reactor::probe(socket.as_deref().ok_or_else(closed)?.as_fd(), PollFlags::IN)
        };
        self.0
            .until(Queue::Readers, |socket| reactor::attempt(|| probe(socket)))
            .await
    }

    /// Lends the socket, to read or set its options.
    pub fn with_socket<T>(&self, call: impl FnOnce(&Socket) -> io::Result<T>) -> io::Result<T> {
        call(self.0.lock().as_deref().ok_or_else(closed)?)
    }

    pub fn local_address(&self) -> io::Result<SocketAddr> {
        internet(self.with_socket(Socket::local_addr)?)
    }

    /// Whoever is waiting to accept gets an error.
    pub fn close(&self) {
        let mut socket = self.0.lock();
        **socket = None;
        socket.wake_everyone();
    }

    pub fn is_closed(&self) -> bool {
        self.0.lock().is_none()
    }
}

/// A shortage, or a fault of the network, rather than of the listener.
fn is_passing(error: &io::Error) -> bool {
    use libc::*;
    matches!(
        error.raw_os_error().unwrap_or_default(),
        EMFILE | ENFILE | ENOBUFS | ENOMEM | ENOSPC // Shortages.
        | EPROTO | ENOPROTOOPT | EOPNOTSUPP | EPERM // Refusals of one connection.
        | ENETDOWN | ENETUNREACH | EHOSTDOWN | EHOSTUNREACH
    )
}
