//! One connection of a server, and the limits on it.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures_lite::FutureExt;
use hyper::Uri;
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use hyper::ext::ReasonPhrase;
use hyper::http::request::Parts as Head;
use hyper::server::conn::http1;
use hyper::service::service_fn;

use super::header::{CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use super::server::Shared;
use super::wire::{Observer, Wire};
use super::{
    Body, Departure, Fields, HeaderMap, HeaderValue, Method, Options, Outgoing, Reply, StatusCode,
    Version,
};
use crate::io::Stream;
use crate::pool::{Time, sleep};
use crate::wake::{Latch, Spin};

/// With more connections than this, an idle one gives up its 16 KiB of buffers.
const CROWD: usize = 256;
/// How long we go on reading after a refusal. Closing sooner would reset the connection, and lose the reply.
const LINGER: Duration = Duration::from_secs(2);
/// How long a streamed body may be idle once the client has stopped sending. Such a client may still be reading, and
/// only a write can tell. With nothing to write for this long, we take it to have gone.
const HALF_CLOSED_IDLE_TIME: Duration = Duration::from_millis(500);
/// A request's body that averages fewer bytes a second than this gets 408, so none can hold a connection for ever.
const MIN_BODY_RATE: f64 = 500.0;
/// The least that hyper accepts.
const MIN_BUFFER_BYTES: usize = 8 << 10;
const HYPER_HEADER_COUNT: usize = 100;

pub struct Exchange {
    pub method: Method,
    pub target: Uri,
    pub version: Version,
    pub headers: Fields,
    pub body: Body,
    /// `None` on a Unix socket.
    pub peer: Option<SocketAddr>,
    pub responder: Responder,
}

impl Exchange {
    fn new(
        Head {
            method,
            uri,
            version,
            headers: mut map,
            ..
        }: Head,
        body: Body,
        peer: &Arc<Peer>,
    ) -> Exchange {
        let headers = Fields::from(&map);
        map.clear();
        peer.state.lock().blank_headers = Some(map);
        let responder = Responder(Some(peer.clone()));
        Exchange {
            method,
            target: uri,
            version,
            headers,
            body,
            peer: peer.address,
            responder,
        }
    }
}

/// Dropping it answers 500.
pub struct Responder(Option<Arc<Peer>>);

impl Responder {
    /// An empty map for the reply's headers. It is the request's, so that none is allocated.
    pub fn blank_headers(&self) -> HeaderMap {
        self.0
            .as_ref()
            .and_then(|peer| peer.state.lock().blank_headers.take())
            .unwrap_or_default()
    }

    pub fn departure(&self) -> Departure {
        let peer = self
            .0
            .clone()
            .expect("a responder has its peer until it answers");
        Departure { peer }
    }

    pub fn respond(mut self, reply: Reply) {
        self.0.take().expect("a responder answers once").post(reply);
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if let Some(peer) = self.0.take() {
            peer.post(Reply::plain(StatusCode::INTERNAL_SERVER_ERROR));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Handshake,
    Idle,
    Head,
    Handling,
    /// Hyper has all of the reply, and has yet to send the last of it.
    Finishing,
    /// The last reply is written, and `close_notify` may be waiting for room.
    Closing,
    Lingering,
}

pub struct Peer {
    stream: Stream,
    address: Option<SocketAddr>,
    state: Spin<State>,
    /// Set if the connection is closed in the middle of an exchange.
    cut: Latch<()>,
}

struct State {
    phase: Phase,
    /// When a sweep first saw this phase. A request thus never has to read the clock.
    seen: Option<Time>,
    /// The handler's answer, and who waits for it.
    reply: Option<Reply>,
    waiter: Option<Waker>,
    blank_headers: Option<HeaderMap>,
    /// Since when the peer has taken none of what we write.
    stalled: Option<Time>,
    requests: usize,
    crowded: bool,
    /// Whether part of a request's body may be still to come.
    unread_body: bool,
    /// How much has come since the connection was last idle.
    received: usize,
    answers_old_peer: bool,
    /// Whether the last request was HTTP/1.0, where only the connection's end may mark the end of a reply.
    is_old_peer: bool,
    /// While a body of unknown length is being sent, how many chunks it has had.
    streamed_chunks: Option<u64>,
    /// Whether the conversation has ended with every reply sent.
    ended_well: bool,
}

impl State {
    fn enter(&mut self, phase: Phase) {
        (self.phase, self.seen) = (phase, None);
    }
}

impl Peer {
    pub fn new(stream: Stream) -> Peer {
        let state = State {
            phase: Phase::Idle,
            seen: None,
            reply: None,
            waiter: None,
            blank_headers: None,
            stalled: None,
            requests: 0,
            crowded: false,
            unread_body: false,
            received: 0,
            answers_old_peer: false,
            is_old_peer: false,
            streamed_chunks: None,
            ended_well: false,
        };
        Peer {
            address: stream.peer_address().ok(),
            stream,
            state: Spin::new(state),
            cut: Latch::default(),
        }
    }

    pub fn close(&self) {
        let state = self.state.lock();
        let (ended_well, is_old_peer) = (state.ended_well, state.is_old_peer);
        let is_replying = matches!(state.phase, Phase::Handling | Phase::Finishing);
        drop(state);
        if is_old_peer && is_replying && !ended_well {
            self.stream.reset();
        } else {
            self.stream.close();
        }
        if !ended_well {
            self.cut.set(());
        }
    }

    /// Waits until the connection has been cut, by either side.
    pub async fn cut(&self) {
        self.cut.wait().await;
    }

    /// Waits until the client has hung up on a streamed body that has nothing to send.
    async fn abandoned(&self) {
        loop {
            // The conversation polls this after each of its steps, so a change of state needs no waker.
            let chunks = poll_fn(|context| {
                let chunks = self.state.lock().streamed_chunks;
                chunks.map_or(Poll::Pending, |chunks| {
                    self.stream.poll_hung_up(context).map(|()| chunks)
                })
            })
            .await;
            Box::pin(sleep(HALF_CLOSED_IDLE_TIME)).await;
            let state = self.state.lock();
            if state.streamed_chunks == Some(chunks) && state.stalled.is_none() {
                return;
            }
        }
    }

    /// Leaves a reply for the connection. If that has ended, the reply is dropped with the peer.
    fn post(&self, reply: Reply) {
        let mut state = self.state.lock();
        state.reply = Some(reply);
        let waiter = state.waiter.take();
        drop(state);
        waiter.into_iter().for_each(Waker::wake);
    }

    fn poll_reply(&self, context: &Context, crowded: bool) -> Poll<Reply> {
        let mut state = self.state.lock();
        let reply = state.reply.take();
        (state.crowded, state.waiter) = (crowded, reply.is_none().then(|| context.waker().clone()));
        reply.map_or(Poll::Pending, Poll::Ready)
    }

    fn begin(&self, options: &Options, head: &Head, has_arrived: bool) -> Terms {
        let is_old = head.version == Version::HTTP_10;
        let asks_to_persist = || {
            head.headers
                .get(CONNECTION)
                .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"keep-alive"))
        };
        let mut state = self.state.lock();
        state.is_old_peer = is_old;
        let answers_old_peer = is_old && state.phase != Phase::Finishing;
        (state.phase, state.requests, state.unread_body) =
            (Phase::Handling, state.requests + 1, !has_arrived);
        let is_last = state.requests >= options.max_requests || is_old && !asks_to_persist();
        Terms {
            is_head: head.method == Method::HEAD,
            is_last,
            answers_old_peer,
        }
    }

    pub fn is_between_requests(&self) -> bool {
        matches!(
            self.state.lock().phase,
            Phase::Handshake | Phase::Idle | Phase::Head | Phase::Lingering
        )
    }

    /// Whether it is overdue. A peer that has sent half a head is told so. `busy` is how long handlers have kept the
    /// server from its connections since the last call, which does not count against a handshake.
    pub fn expire(&self, now: Time, busy: Duration, options: &Options) -> bool {
        let mut state = self.state.lock();
        if state.phase == Phase::Handshake {
            state.seen = state.seen.map(|seen| seen + busy);
        }
        let (phase, stalled, since) = (state.phase, state.stalled, *state.seen.get_or_insert(now));
        drop(state);
        match phase {
            Phase::Handshake => now.since(since) > options.head_timeout,
            Phase::Idle => now.since(since) > options.idle_timeout,
            Phase::Head if now.since(since) > options.head_timeout => {
                _ = self.stream.try_write(&refusal(StatusCode::REQUEST_TIMEOUT));
                true
            }
            Phase::Lingering => now.since(since) > LINGER,
            _ => stalled.is_some_and(|since| now.since(since) > options.stall_timeout),
        }
    }
}

impl Observer for &Peer {
    fn received(&self, count: usize) {
        let mut state = self.state.lock();
        if state.phase == Phase::Idle {
            state.enter(Phase::Head);
            state.received = 0;
        }
        state.received += count;
    }

    fn answers_old_peer(&self) -> bool {
        std::mem::take(&mut self.state.lock().answers_old_peer)
    }

    fn stalled(&self, stalled: bool) {
        self.state.lock().stalled = stalled.then(Time::now);
    }

    fn closing(&self) {
        self.state.lock().enter(Phase::Closing);
    }

    fn flushed(&self) {
        let mut state = self.state.lock();
        if state.phase == Phase::Finishing {
            state.enter(Phase::Idle);
        }
    }
}

fn refusal(status: StatusCode) -> Vec<u8> {
    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").into()
}

pub(super) async fn serve(server: &Shared, peer: &Arc<Peer>, refused: bool) {
    if let Some(tls) = &server.options.tls {
        peer.state.lock().enter(Phase::Handshake);
        if Box::pin(tls.secure(&peer.stream)).await.is_err() {
            return;
        }
        peer.state.lock().enter(Phase::Idle);
    }
    let lingers = match refused {
        true => peer
            .stream
            .try_write(&refusal(StatusCode::SERVICE_UNAVAILABLE))
            .is_ok(),
        false => loop {
            poll_fn(|context| peer.stream.poll_readable(context)).await;
            match Box::pin(converse(server, peer)).await {
                Ok(Pause::Resting) => {}
                Ok(Pause::Abandoned) => break false,
                Ok(Pause::Ended) => {
                    // Whatever the client sent to a closed socket would reset it, and discard these.
                    let has_unsent_bytes = peer.stream.has_unsent_bytes();
                    let mut state = peer.state.lock();
                    state.ended_well = true;
                    break state.unread_body || has_unsent_bytes;
                }
                Err(error) => break error.is_parse(),
            }
        },
    };
    if lingers {
        peer.state.lock().enter(Phase::Lingering);
        _ = poll_fn(|context| peer.stream.poll_shutdown(context)).await;
        while Box::pin(peer.stream.read(usize::MAX))
            .await
            .is_ok_and(|bytes| !bytes.is_empty())
        {
            futures_lite::future::yield_now().await;
        }
    }
}

enum Pause {
    Resting,
    Ended,
    /// The client has gone, in the middle of a streamed body.
    Abandoned,
}

/// Runs hyper until the connection ends, or is idle and should give up its buffers.
async fn converse(server: &Shared, peer: &Arc<Peer>) -> hyper::Result<Pause> {
    let (options, mut builder) = (&server.options, http1::Builder::new());
    builder
        .half_close(true)
        .title_case_headers(true)
        .header_read_timeout(None);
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
        let state = peer.state.lock();
        match state.phase {
            Phase::Head if state.received > options.max_head_bytes => {
                drop(state);
                let told = peer
                    .stream
                    .try_write(&refusal(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE));
                peer.state.lock().unread_body = told.is_ok();
                Poll::Ready(Ok(Pause::Ended))
            }
            Phase::Idle if server.entrance.is_stopped() => Poll::Ready(Ok(Pause::Ended)),
            Phase::Idle if (state.crowded || state.requests == 0) && !state.unread_body => {
                Poll::Ready(Ok(Pause::Resting))
            }
            _ => Poll::Pending,
        }
    });
    let abandoned = async {
        peer.abandoned().await;
        Ok(Pause::Abandoned)
    };
    let pause: hyper::Result<Pause> = pause.or(abandoned).await;
    if let Ok(Pause::Resting) = pause {
        peer.state.lock().blank_headers = None;
        let unparsed = connection.into_parts().read_buf;
        if !unparsed.is_empty() {
            peer.stream.put_back(&unparsed);
        }
    }
    pause
}

/// What a reply needs to know of its request.
#[derive(Clone, Copy)]
struct Terms {
    is_head: bool,
    /// Whether the connection closes after it.
    is_last: bool,
    /// Whether it is to HTTP/1.0, and will start a write.
    answers_old_peer: bool,
}

/// Hyper moves this future about, so the rare wait for a body is boxed to keep it small.
fn answer<'a>(
    server: &'a Shared,
    peer: &'a Arc<Peer>,
    request: hyper::Request<Incoming>,
) -> impl Future<Output = Result<hyper::Response<Sending>, Infallible>> + use<'a> {
    let (head, incoming) = request.into_parts();
    let (options, arrived) = (&server.options, incoming.is_end_stream());
    let mut terms = peer.begin(options, &head, arrived);
    let admitted = admit(options, &head, &incoming).map(|()| {
        let body = Body::new(
            incoming,
            None,
            options.max_body_bytes,
            Some(options.stall_timeout),
        );
        match arrived || options.streams_bodies {
            true => Handover::Done(hand_over(server, peer, head, body)),
            false => Handover::Waiting(Box::pin(async move {
                Ok(hand_over(
                    server,
                    peer,
                    head,
                    whole_body(peer, body, options).await?,
                ))
            })),
        }
    });
    async move {
        let crowded = match admitted {
            Ok(Handover::Done(crowded)) => Ok(crowded),
            Ok(Handover::Waiting(body)) => body.await,
            Err(status) => Err(status),
        };
        terms.is_last |= crowded.is_err();
        let reply = poll_fn(|context| match crowded {
            Ok(crowded) => peer.poll_reply(context, crowded),
            Err(status) => Poll::Ready(Reply::plain(status)),
        });
        let reply = reply.await;
        terms.is_last |= server.entrance.is_stopped();
        Ok(response(peer, reply, terms))
    }
}

enum Handover<F> {
    Done(bool),
    Waiting(F),
}

/// Gives whether the server is crowded.
fn hand_over(server: &Shared, peer: &Arc<Peer>, head: Head, body: Body) -> bool {
    server.deliver(Exchange::new(head, body, peer)) > CROWD
}

fn response(
    peer: &Arc<Peer>,
    Reply {
        status,
        mut headers,
        body,
    }: Reply,
    terms: Terms,
) -> hyper::Response<Sending> {
    // The body decides its own framing, so that the two cannot disagree.
    if body.length().is_some() && !terms.is_head {
        headers.remove(CONTENT_LENGTH);
        headers.remove(TRANSFER_ENCODING);
    }
    if terms.is_last {
        _ = headers.try_insert(CONNECTION, HeaderValue::from_static("close"));
    }
    if body.length().is_none() {
        peer.state.lock().streamed_chunks = Some(0);
    }
    let mut response = hyper::Response::new(Sending {
        body,
        peer: peer.clone(),
    });
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    if let 413 | 422 = status.as_u16() {
        response
            .extensions_mut()
            .insert(ReasonPhrase::from_static(super::reason(status).as_bytes()));
    }
    if terms.answers_old_peer {
        peer.state.lock().answers_old_peer = true;
    }
    response
}

/// Fails with the status that refuses the request.
fn admit(options: &Options, head: &Head, incoming: &Incoming) -> Result<(), StatusCode> {
    let target = head
        .uri
        .path_and_query()
        .map_or(0, |target| target.as_str().len());
    let fields: usize = head
        .headers
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len() + 4)
        .sum();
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
    Ok(())
}

async fn whole_body(peer: &Peer, body: Body, options: &Options) -> Result<Body, StatusCode> {
    let too_slow = async {
        let mut expected = 0.0;
        while body.buffered_len() as f64 >= expected {
            sleep(options.stall_timeout).await;
            expected += options.stall_timeout.as_secs_f64() * MIN_BODY_RATE;
        }
        Err(io::ErrorKind::TimedOut.into())
    };
    let bytes = body
        .read_to_end()
        .or(too_slow)
        .await
        .map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge | io::ErrorKind::OutOfMemory => {
                StatusCode::PAYLOAD_TOO_LARGE
            }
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
        let mut state = self.peer.state.lock();
        state.phase = Phase::Finishing;
        state.streamed_chunks = None;
    }
}

impl hyper::body::Body for Sending {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        if frame.is_ready()
            && self.body.length().is_none()
            && let Some(chunks) = &mut self.peer.state.lock().streamed_chunks
        {
            *chunks += 1;
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
