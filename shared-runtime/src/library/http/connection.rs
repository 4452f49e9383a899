//! One connection of a server, and the limits on it.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_channel::oneshot;
use futures_lite::FutureExt;
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use hyper::ext::ReasonPhrase;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use parking_lot::Mutex;

use super::header::{CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use super::server::Shared;
use super::wire::{Observer, Wire};
use super::{Body, Head, HeaderValue, Method, Options, Outgoing, Reply, StatusCode, Version};
use crate::io::Stream;
use crate::pool::Time;

/// With more connections than this, an idle one gives up its 16 KiB of buffers.
const CROWD: usize = 256;
/// How long we go on reading after a refusal. Closing sooner would reset the connection, and lose the reply.
const LINGER: Duration = Duration::from_secs(2);
/// The least that hyper accepts.
const MIN_BUFFER_BYTES: usize = 8 << 10;
const HYPER_HEADER_COUNT: usize = 100;

pub struct Exchange {
    pub head: Head,
    pub body: Body,
    /// `None` on a Unix socket.
    pub peer: Option<SocketAddr>,
    pub responder: Responder,
}

/// Dropping it answers 500.
pub struct Responder(oneshot::Sender<Reply>);

impl Responder {
    pub fn respond(self, reply: Reply) {
        // A peer that has gone needs no answer.
        _ = self.0.send(reply);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Idle(Time),
    Head(Time),
    Handling,
    /// Hyper has all of the reply, and has yet to send the last of it.
    Finishing,
    Lingering(Time),
}

pub struct Peer {
    stream: Stream,
    address: Option<SocketAddr>,
    state: Mutex<State>,
}

struct State {
    phase: Phase,
    /// Since when the peer has taken none of what we write.
    stalled: Option<Time>,
    requests: usize,
    crowded: bool,
    /// Whether part of a request's body may be still to come.
    unread_body: bool,
    /// How much has come since the connection was last idle.
    received: usize,
    answers_old_peer: bool,
}

impl Peer {
    pub fn new(stream: Stream) -> Peer {
        let state = State {
            phase: Phase::Idle(Time::now()),
            stalled: None,
            requests: 0,
            crowded: false,
            unread_body: false,
            received: 0,
            answers_old_peer: false,
        };
        Peer { address: stream.peer_address().ok(), stream, state: state.into() }
    }

    pub fn close(&self) {
        self.stream.close();
    }

    pub fn is_between_requests(&self) -> bool {
        matches!(self.state.lock().phase, Phase::Idle(_) | Phase::Head(_))
    }

    /// Whether it is overdue. A peer that has sent half a head is told so.
    pub fn expire(&self, now: Time, options: &Options) -> bool {
        let State { phase, stalled, .. } = *self.state.lock();
        match phase {
            Phase::Idle(since) => now.since(since) > options.idle_timeout,
            Phase::Head(since) if now.since(since) > options.head_timeout => {
                _ = self.stream.try_write(&refusal(StatusCode::REQUEST_TIMEOUT));
                true
            }
            Phase::Lingering(since) => now.since(since) > LINGER,
            _ => stalled.is_some_and(|since| now.since(since) > options.stall_timeout),
        }
    }
}

impl Observer for &Peer {
    fn received(&self, count: usize) {
        let mut state = self.state.lock();
        if let Phase::Idle(_) = state.phase {
            (state.phase, state.received) = (Phase::Head(Time::now()), 0);
        }
        state.received += count;
    }

    fn answers_old_peer(&self) -> bool {
        std::mem::take(&mut self.state.lock().answers_old_peer)
    }

    fn wrote(&self, stalled: bool) {
        let mut state = self.state.lock();
        state.stalled = stalled.then(|| state.stalled.unwrap_or_else(Time::now));
    }

    fn flushed(&self) {
        let mut state = self.state.lock();
        if state.phase == Phase::Finishing {
            state.phase = Phase::Idle(Time::now());
        }
    }
}

fn refusal(status: StatusCode) -> Vec<u8> {
    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").into()
}

pub(super) async fn serve(server: &Shared, peer: &Arc<Peer>, refused: bool) {
    if let Some(tls) = &server.options.tls
        && Box::pin(tls.secure(&peer.stream)).await.is_err()
    {
        return;
    }
    let lingers = match refused {
        true => peer.stream.try_write(&refusal(StatusCode::SERVICE_UNAVAILABLE)).is_ok(),
        false => loop {
            poll_fn(|context| peer.stream.poll_readable(context)).await;
            match Box::pin(converse(server, peer)).await {
                Ok(Pause::Resting) => {}
                Ok(Pause::Ended) => break peer.state.lock().unread_body,
                Err(error) => break error.is_parse(),
            }
        },
    };
    if lingers {
        peer.state.lock().phase = Phase::Lingering(Time::now());
        _ = peer.stream.shutdown(std::net::Shutdown::Write);
        while Box::pin(peer.stream.read(usize::MAX)).await.is_ok_and(|bytes| !bytes.is_empty()) {
            futures_lite::future::yield_now().await;
        }
    }
}

enum Pause {
    Resting,
    Ended,
}

/// Runs hyper until the connection ends, or is idle and should give up its buffers.
async fn converse(server: &Shared, peer: &Arc<Peer>) -> hyper::Result<Pause> {
    let (options, mut builder) = (&server.options, http1::Builder::new());
    builder.half_close(true).title_case_headers(true).header_read_timeout(None);
    builder.max_buf_size(options.max_head_bytes.max(MIN_BUFFER_BYTES));
    if options.max_header_count != HYPER_HEADER_COUNT {
        builder.max_headers(options.max_header_count.min(1 << 14));
    }
    let service = service_fn(|request| answer(server, peer, request));
    let mut connection = builder.serve_connection(Wire::new(peer.stream.clone(), &**peer), service);
    let pause = poll_fn(|context| {
        if connection.poll(context)?.is_ready() {
            return Poll::Ready(Ok(Pause::Ended));
        }
        let mut state = peer.state.lock();
        match state.phase {
            Phase::Head(_) if state.received > options.max_head_bytes => {
                let refusal = refusal(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE);
                state.unread_body = peer.stream.try_write(&refusal).is_ok();
                Poll::Ready(Ok(Pause::Ended))
            }
            Phase::Idle(_) if server.entrance.is_stopped() => Poll::Ready(Ok(Pause::Ended)),
            Phase::Idle(_) if (state.crowded || state.requests == 0) && !state.unread_body => {
                Poll::Ready(Ok(Pause::Resting))
            }
            _ => Poll::Pending,
        }
    });
    let pause: hyper::Result<Pause> = pause.await;
    if let Ok(Pause::Resting) = pause {
        let unparsed = connection.into_parts().read_buf;
        if !unparsed.is_empty() {
            peer.stream.put_back(&unparsed);
        }
    }
    pause
}

async fn answer(
    server: &Shared,
    peer: &Arc<Peer>,
    request: hyper::Request<Incoming>,
) -> Result<hyper::Response<Sending>, Infallible> {
    let (head, incoming) = request.into_parts();
    let is_head = head.method == Method::HEAD;
    let is_old = head.version == Version::HTTP_10;
    let asks_to_persist =
        || head.headers.get(CONNECTION).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"keep-alive"));
    let is_flushed;
    let mut last = {
        let mut state = peer.state.lock();
        is_flushed = state.phase != Phase::Finishing;
        (state.phase, state.requests) = (Phase::Handling, state.requests + 1);
        state.unread_body = !incoming.is_end_stream();
        state.requests >= server.options.max_requests || is_old && !asks_to_persist()
    };
    let Reply { status, mut headers, body } = match admit(&server.options, peer, &head, incoming).await {
        Ok(body) => {
            let (responder, reply) = oneshot::channel();
            let exchange = Exchange { head, body, peer: peer.address, responder: Responder(responder) };
            let crowded = server.deliver(exchange) > CROWD;
            peer.state.lock().crowded = crowded;
            reply.await.unwrap_or_else(|_| Reply::plain(StatusCode::INTERNAL_SERVER_ERROR))
        }
        Err(status) => {
            last = true;
            Reply::plain(status)
        }
    };
    // The body decides its own framing, so that the two cannot disagree.
    if body.length().is_some() && !is_head {
        headers.remove(CONTENT_LENGTH);
        headers.remove(TRANSFER_ENCODING);
    }
    if last || server.entrance.is_stopped() {
        _ = headers.try_insert(CONNECTION, HeaderValue::from_static("close"));
    }
    let mut response = hyper::Response::new(Sending { body, peer: peer.clone() });
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    if let 413 | 422 = status.as_u16() {
        response.extensions_mut().insert(ReasonPhrase::from_static(super::reason(status).as_bytes()));
    }
    if is_old && is_flushed {
        peer.state.lock().answers_old_peer = true;
    }
    Ok(response)
}

/// Gives the request's body, or the status that refuses it.
async fn admit(options: &Options, peer: &Peer, head: &Head, incoming: Incoming) -> Result<Body, StatusCode> {
    let target = head.uri.path_and_query().map_or(0, |target| target.as_str().len());
    let fields: usize = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
    if target + fields > options.max_head_bytes {
        return Err(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE);
    }
    if options.requires_host
        && head.version == Version::HTTP_11
        && head.headers.get_all(HOST).iter().count() != 1
    {
        return Err(StatusCode::BAD_REQUEST);
    }
    if incoming.size_hint().lower() > options.max_body_bytes {
        return Err(StatusCode::PAYLOAD_TOO_LARGE);
    }
    let arrived = incoming.is_end_stream();
    let body = Body::new(incoming, None, options.max_body_bytes, Some(options.stall_timeout));
    if arrived || options.streams_bodies {
        return Ok(body);
    }
    let bytes = Box::pin(body.read_to_end()).await.map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        io::ErrorKind::TimedOut => StatusCode::REQUEST_TIMEOUT,
        _ => StatusCode::BAD_REQUEST,
    })?;
    peer.state.lock().unread_body = false;
    Ok(bytes.into())
}

/// A reply's body, which hyper drops when it has taken all of it.
struct Sending {
    body: Outgoing,
    peer: Arc<Peer>,
}

impl Drop for Sending {
    fn drop(&mut self) {
        self.peer.state.lock().phase = Phase::Finishing;
    }
}

impl hyper::body::Body for Sending {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
