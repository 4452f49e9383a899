use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsFd;
use std::sync::Arc;

use super::net::{no_address, resolve};
use super::reactor;
use super::scarcity::Counted;
use super::stream::closed;
use crate::wake::{Outside, Queue, SlowMonitor};

/// No datagram is longer.
const MAX_BYTES: usize = 1 << 16;

/// A UDP socket. Clones share it.
#[derive(Clone)]
pub struct Datagrams(Arc<SlowMonitor<Option<Counted<UdpSocket>>>>);

impl Datagrams {
    pub async fn bind(address: String) -> io::Result<Datagrams> {
        let socket = UdpSocket::bind(resolve(address).await?.as_slice())?;
        socket.set_nonblocking(true)?;
        let shared = Arc::new(SlowMonitor::new(None));
        reactor::watch(socket.as_fd(), &shared)?;
        **shared.lock() = Some(Counted::new(socket));
        Ok(Datagrams(shared))
    }

    /// Fixes the peer.
    pub async fn connect(&self, address: String) -> io::Result<()> {
        let address = self.reachable(address).await?;
        self.with_socket(|socket| socket.connect(address))
    }

    /// Sends to `host:port`, or else to the fixed peer.
    pub async fn send(&self, bytes: &[u8], address: Option<String>) -> io::Result<usize> {
        let Some(address) = address else {
            return self.when(Queue::Writers, |it| it.send(bytes)).await;
        };
        let address = self.reachable(address).await?;
        self.when(Queue::Writers, |socket| socket.send_to(bytes, address))
            .await
    }

    /// A datagram, cut to `limit` bytes, and its sender.
    pub async fn receive(&self, limit: usize) -> io::Result<(Vec<u8>, SocketAddr)> {
        self.fill(limit, UdpSocket::recv_from).await
    }

    /// Like `receive`, but leaves the datagram to be received again.
    pub async fn peek(&self, limit: usize) -> io::Result<(Vec<u8>, SocketAddr)> {
        self.fill(limit, UdpSocket::peek_from).await
    }

    async fn fill(
        &self,
        limit: usize,
        call: impl Fn(&UdpSocket, &mut [u8]) -> io::Result<(usize, SocketAddr)>,
    ) -> io::Result<(Vec<u8>, SocketAddr)> {
        let mut buffer = vec![0; limit.min(MAX_BYTES)];
        let (count, sender) = self
            .when(Queue::Readers, |socket| call(socket, &mut buffer))
            .await?;
        Ok((buffer[..count].to_vec(), sender))
    }

    /// Prefers an address of our own family.
    async fn reachable(&self, address: String) -> io::Result<SocketAddr> {
        let own = self.with_socket(UdpSocket::local_addr)?;
        let addresses = resolve(address).await?.into_iter();
        addresses
            .min_by_key(|address| address.is_ipv4() != own.is_ipv4())
            .ok_or_else(no_address)
    }

    async fn when<T>(
        &self,
        queue: Queue,
        mut call: impl FnMut(&UdpSocket) -> io::Result<T>,
    ) -> io::Result<T> {
        let _outside = Outside::awaited();
        self.0
            .until(queue, |socket| {
                reactor::attempt(|| call(socket.as_deref().ok_or_else(closed)?))
            })
            .await
    }

    /// Lends the socket, for its addresses and options.
    pub fn with_socket<T>(&self, call: impl FnOnce(&UdpSocket) -> io::Result<T>) -> io::Result<T> {
        call(self.0.lock().as_deref().ok_or_else(closed)?)
    }

    /// Whoever is waiting on it gets an error.
    pub fn close(&self) {
        let mut socket = self.0.lock();
        **socket = None;
        socket.wake_everyone();
    }
}
