//! TCP.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, ToSocketAddrs};
use std::os::fd::AsFd;
use std::sync::Arc;

use socket2::{SockAddr, SockRef};

use super::stream::closed;
use super::{Stream, blocking, reactor};
use crate::wake::{Monitor, Outside, Queue};

/// Only a name, as opposed to a number, needs the blocking pool.
async fn resolve(address: String) -> io::Result<Vec<SocketAddr>> {
    match address.parse() {
        Ok(numeric) => Ok(vec![numeric]),
        Err(_) => blocking(move || Ok(address.to_socket_addrs()?.collect())).await,
    }
}

/// Connects to `host:port`, trying each of the host's addresses.
pub async fn connect(address: String) -> io::Result<Stream> {
    let mut result = Err(io::Error::new(io::ErrorKind::NotFound, "the host has no address"));
    for address in resolve(address).await? {
        result = connect_to(address).await;
        if result.is_ok() {
            break;
        }
    }
    result
}

async fn connect_to(address: SocketAddr) -> io::Result<Stream> {
    let stream = ready_to_use(mio::net::TcpStream::connect(address)?.into())?;
    let connected = stream.when_writable(|file| {
        let socket = SockRef::from(file);
        socket.take_error()?.map_or(Ok(()), Err)?;
        socket.peer_addr().map_err(|error| match error.kind() {
            io::ErrorKind::NotConnected => io::ErrorKind::WouldBlock.into(),
            _ => error,
        })
    });
    connected.await?;
    Ok(stream)
}

/// Writes are not buffered, so the system must not hold small ones back either.
fn ready_to_use(socket: std::net::TcpStream) -> io::Result<Stream> {
    socket.set_nodelay(true)?;
    Stream::polled(socket)
}

fn internet(address: SockAddr) -> io::Result<SocketAddr> {
    address.as_socket().ok_or(io::ErrorKind::Unsupported.into())
}

impl Stream {
    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.with_file(|file| internet(SockRef::from(file).local_addr()?))
    }

    pub fn peer_address(&self) -> io::Result<SocketAddr> {
        self.with_file(|file| internet(SockRef::from(file).peer_addr()?))
    }

    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.with_file(|file| SockRef::from(file).shutdown(how))
    }
}

/// Clones share the listener.
#[derive(Clone)]
pub struct Listener(Arc<Monitor<Option<TcpListener>>>);

impl Listener {
    /// Listens on `host:port`.
    pub async fn bind(address: String) -> io::Result<Listener> {
        let socket = TcpListener::bind(resolve(address).await?.as_slice())?;
        socket.set_nonblocking(true)?;
        let shared = Arc::new(Monitor::new(None));
        reactor::watch(socket.as_fd(), &shared)?;
        **shared.lock() = Some(socket);
        Ok(Listener(shared))
    }

    pub async fn accept(&self) -> io::Result<Stream> {
        let _outside = Outside::awaited();
        let accepted = self.0.until(Queue::Readers, |socket| {
            reactor::attempt(|| socket.as_ref().ok_or_else(closed)?.accept())
        });
        ready_to_use(accepted.await?.0)
    }

    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.0.lock().as_ref().ok_or_else(closed)?.local_addr()
    }

    /// Whoever is waiting to accept gets an error.
    pub fn close(&self) {
        let mut socket = self.0.lock();
        **socket = None;
        socket.wake_everyone();
    }
}
