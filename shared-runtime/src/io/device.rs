//! The system calls under a stream, through TLS if it has that. On a polled descriptor only
//! `close_within` blocks.

use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::net::{RecvFlags, SendFlags, recv, send};
use rustls::Connection;
use socket2::SockRef;

use super::pause::Backoff;
use super::reactor::attempt;
use super::scarcity::Counted;
use super::{platform, write_buffer};

/// More than the session tickets that a server sends after a handshake.
const MAX_TICKET_BYTES: usize = 16 << 10;

pub struct Device {
    pub file: Arc<File>,
    /// A socket has system calls of its own, which skip the file layer.
    pub is_socket: bool,
    pub tls: Option<Box<Connection>>,
    /// Whether a TLS peer has hung up with no `close_notify`.
    pub is_truncated: bool,
    _counted: Counted<()>,
}

impl Device {
    pub fn new(file: File) -> Device {
        Device {
            file: Arc::new(file),
            is_socket: false,
            tls: None,
            is_truncated: false,
            _counted: Counted::new(()),
        }
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let Some(tls) = &mut self.tls else {
                return match self.is_socket {
                    true => Ok(recv(&self.file, buffer, RecvFlags::empty())?.0),
                    false => (&*self.file).read(buffer),
                };
            };
            match tls.reader().read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    _ = self.read_records()?
                }
                // Many peers hang up without announcing it. Only the protocol above can tell whether that matters.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    self.is_truncated = true;
                    return Ok(0);
                }
                result => return result,
            }
        }
    }

    /// Gives how many encrypted bytes came.
    pub fn read_records(&mut self) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else {
            return Ok(0);
        };
        let count = tls.read_tls(&mut &*self.file)?;
        let processed = tls.process_new_packets();
        // There may be an alert to send. A failure to is for the next write to report.
        _ = self.flush();
        processed.map(|_| count).map_err(io::Error::other)
    }

    /// Under TLS, what this accepts may not all be sent until `flush` succeeds.
    pub fn write(&mut self, parts: &[IoSlice]) -> io::Result<usize> {
        // The peer may answer by reading a file that we have written.
        write_buffer::flush_all();
        self.flush()?;
        let Some(tls) = &mut self.tls else {
            return match parts {
                [only] if self.is_socket => Ok(send(&self.file, only, SendFlags::empty())?),
                [only] => (&*self.file).write(only),
                _ => (&*self.file).write_vectored(parts),
            };
        };
        let count = tls.writer().write_vectored(parts)?;
        match self.flush() {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
            _ => Ok(count),
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            // A caller that began again after a signal would encrypt its text twice.
            attempt(|| tls.write_tls(&mut &*self.file)).ok_or(io::ErrorKind::WouldBlock)??;
        }
        Ok(())
    }

    /// Tells a TLS peer that nothing more will come. It may be called again, and fails only with `WouldBlock`:
    /// a peer that has gone needs no telling.
    pub fn send_close_notify(&mut self) -> io::Result<()> {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
        }
        match self.flush() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(error),
            _ => Ok(()),
        }
    }

    pub fn shutdown(&mut self, how: Shutdown) -> io::Result<()> {
        if how != Shutdown::Read {
            self.send_close_notify()?;
        }
        SockRef::from(&*self.file).shutdown(how)
    }

    /// Whether the system still holds bytes that were written to a TCP socket.
    pub fn has_unsent_bytes(&self) -> bool {
        platform::unsent_bytes(&self.file).is_ok_and(|count| count > 0)
    }

    /// Sends `close_notify`, and gives whether closing now would lose nothing.
    ///
    /// Input that reaches a closed socket resets it, which discards its unsent bytes. A TLS server sends session
    /// tickets unasked, so a client also needs those bytes to have gone.
    pub fn prepare_to_close(&mut self) -> bool {
        let is_client = matches!(self.tls.as_deref(), Some(Connection::Client(_)));
        self.send_close_notify().is_ok() && !(is_client && self.has_unsent_bytes())
    }

    /// Blocks until closing would lose nothing or the time is up, and then closes the socket.
    pub fn close_within(mut self, limit: Duration) {
        let start = Instant::now();
        // No event says when the last byte has been sent.
        let mut backoff = Backoff::default();
        while !self.prepare_to_close() && start.elapsed() < limit {
            thread::sleep(backoff.next_delay());
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.tls.is_some() {
            _ = self.send_close_notify();
            // Closing with unread input also resets the connection, and a program never sees session tickets.
            _ = recv(&self.file, &mut [0; MAX_TICKET_BYTES], RecvFlags::empty());
        }
    }
}
