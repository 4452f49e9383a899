//! Name lookup, and connecting over TCP and Unix sockets.

use std::io;
use std::net::{Shutdown, SocketAddr, ToSocketAddrs};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures_lite::{FutureExt, StreamExt};
use futures_util::stream::FuturesUnordered;
use rustix::event::PollFlags;
use socket2::{SockAddr, SockRef};

use super::pause::pause;
use super::stream::MAX_TLS_CLOSE_TIME;
use super::{Stream, blocking, reactor};
use crate::wake::Queue;

/// How many pauses one address has before the next is tried beside it. They come to about 250 ms, as in RFC 8305.
const HEAD_START_PAUSES: usize = 12;

/// The addresses of `host:port`. Only a name, as opposed to a number, needs the blocking pool.
pub async fn resolve(address: String) -> io::Result<Vec<SocketAddr>> {
    match address.parse() {
        Ok(numeric) => Ok(vec![numeric]),
        Err(_) => blocking(move || Ok(address.to_socket_addrs()?.collect())).await,
    }
}

pub(super) fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the host has no address")
}

/// Connects to `host:port`, at whichever of the host's addresses answers first.
pub async fn connect(address: String) -> io::Result<Stream> {
    match resolve(address).await?[..] {
        [only] => connect_to(only).await,
        ref several => connect_to_any(several).await,
    }
}

/// Starts on the next address when one fails or stays silent.
async fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<Stream> {
    let mut attempts = FuturesUnordered::new();
    let mut failure = no_address();
    for &address in addresses {
        attempts.push(connect_to(address));
        let head_start = async {
            for _ in 0..HEAD_START_PAUSES {
                pause().await.ok()?;
            }
            None
        };
        match attempts.next().or(head_start).await {
            Some(Ok(stream)) => return Ok(stream),
            Some(Err(error)) => failure = error,
            None => {}
        }
    }
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

async fn connect_to(address: SocketAddr) -> io::Result<Stream> {
    let socket = mio::net::TcpStream::connect(address)?;
    // Writes are not buffered, so the system must not hold small ones back either.
    socket.set_nodelay(true)?;
    established(Stream::socket(socket)?).await
}

/// Waits while the listener's backlog is full, as a blocking socket would. No event says when it has room.
pub async fn connect_unix(path: PathBuf) -> io::Result<Stream> {
    loop {
        match reactor::attempt(|| mio::net::UnixStream::connect(&path)) {
            Some(socket) => return established(Stream::socket(socket?)?).await,
            None => pause().await?,
        }
    }
}

async fn established(stream: Stream) -> io::Result<Stream> {
    let connected = stream.when(Queue::Writers, |device| {
        let socket = SockRef::from(&*device.file);
        socket.take_error()?.map_or(Ok(()), Err)?;
        socket.peer_addr().map_err(|error| match error.kind() {
            io::ErrorKind::NotConnected => io::ErrorKind::WouldBlock.into(),
            _ => error,
        })
    });
    connected.await?;
    Ok(stream)
}

/// Two Unix sockets that are connected to each other.
pub fn socket_pair() -> io::Result<(Stream, Stream)> {
    let (one, other) = UnixStream::pair()?;
    Ok((Stream::socket(one)?, Stream::socket(other)?))
}

pub(super) fn internet(address: SockAddr) -> io::Result<SocketAddr> {
    address
        .as_socket()
        .ok_or_else(|| io::Error::new(io::ErrorKind::Unsupported, "it is not an internet socket"))
}

impl Stream {
    /// Lends a socket, to read or set its options.
    pub fn with_socket<T>(
        &self,
        call: impl FnOnce(&socket2::Socket) -> io::Result<T>,
    ) -> io::Result<T> {
        self.with_file(|file| call(&SockRef::from(file)))
    }

    /// Waits until there is room to write.
    pub async fn writable(&self) -> io::Result<()> {
        self.when(Queue::Writers, |device| {
            reactor::probe(device.file.as_fd(), PollFlags::OUT)
        })
        .await
    }

    pub fn local_address(&self) -> io::Result<SocketAddr> {
        internet(self.with_socket(|socket| socket.local_addr())?)
    }

    pub fn peer_address(&self) -> io::Result<SocketAddr> {
        internet(self.with_socket(|socket| socket.peer_addr())?)
    }

    /// Under TLS, this waits for room to send `close_notify`, without which the peer sees its data as cut short.
    /// Ending both directions is a way to be rid of a stalled peer, so it waits no longer than closing does.
    pub async fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        let orderly = self.when(Queue::Writers, |device| device.shutdown(how));
        if how != Shutdown::Both {
            return orderly.await;
        }
        let forced = async {
            let start = Instant::now();
            while start.elapsed() < MAX_TLS_CLOSE_TIME {
                pause().await?;
            }
            self.with_socket(|socket| socket.shutdown(how))
        };
        orderly.or(forced).await
    }

    /// Whether the system still holds bytes that were written to a TCP socket.
    pub(crate) fn has_unsent_bytes(&self) -> bool {
        self.with_state(|state| state.device().is_ok_and(|device| device.has_unsent_bytes()))
    }

    /// Closes a TCP socket with a reset and no `close_notify`, so that the peer cannot take its data for whole.
    pub(crate) fn reset(&self) {
        _ = self.with_state(|state| state.device().map(|device| device.tls = None));
        _ = self.with_socket(|socket| socket.set_linger(Some(Duration::ZERO)));
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, TcpListener, TcpStream};

    use futures_lite::future::block_on;

    use super::*;

    #[test]
    fn a_silent_address_gives_way_to_the_next() {
        // A listener whose backlog is full neither accepts nor refuses.
        let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        SockRef::from(&silent).listen(0).unwrap();
        let silent_address = silent.local_addr().unwrap();
        let fill = || TcpStream::connect_timeout(&silent_address, Duration::from_millis(200)).ok();
        let _backlog: Vec<TcpStream> = std::iter::from_fn(fill).collect();
        let answering = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let answering_address = answering.local_addr().unwrap();

        let start = Instant::now();
        let stream = block_on(connect_to_any(&[silent_address, answering_address])).unwrap();

        assert_eq!(stream.peer_address().unwrap(), answering_address);
        // The system itself gives up on a silent address after two minutes.
        assert!(start.elapsed() < Duration::from_secs(30));
    }
}
