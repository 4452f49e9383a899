//! Makes a client's connections, and keeps the idle ones.

use std::future::poll_fn;
use std::io;
use std::path::PathBuf;
use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Waker};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::client::conn::http1;
use parking_lot::Mutex;
use url::{Origin, Url};

use super::chunks::ChunkSizes;
use super::wire::{Observer, Wire};
use super::{Outgoing, Proxy, basic_credentials, from_hyper};
use crate::io::{Stream, connect, connect_unix, tls};
use crate::library::codec::percent_decode;
use crate::pool::{Time, within};

const MAX_IDLE: usize = 64;
const LONGEST_IDLE: Duration = Duration::from_secs(60);
const MAX_RESPONSE_HEADERS: usize = 1000;
const MAX_TUNNEL_HEAD_BYTES: usize = 16 << 10;

/// How a client reaches servers.
#[derive(Clone, Default)]
pub struct Route {
    pub tls: tls::Settings,
    /// Connects here, whatever a URL's host is.
    pub unix_socket: Option<PathBuf>,
    pub proxy: Proxy,
}

pub(super) fn authority(url: &Url) -> String {
    format!(
        "{}:{}",
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default()
    )
}

/// The `Authorization` that a URL's user and password stand for.
pub fn credentials(url: &Url) -> Option<String> {
    (!url.username().is_empty() || url.password().is_some()).then(|| {
        basic_credentials(
            &percent_decode(url.username()),
            &percent_decode(url.password().unwrap_or_default()),
        )
    })
}

#[derive(Default)]
pub struct Dialler {
    pub route: Route,
    connector: OnceLock<tls::Connector>,
    /// Oldest first.
    idle: Mutex<Vec<(Time, Link)>>,
}

struct Link {
    origin: Origin,
    proxy: Option<Url>,
    traffic: SharedTraffic,
    sender: http1::SendRequest<Outgoing>,
    /// `None` once it has ended.
    connection: Option<Box<http1::Connection<Wire<SharedTraffic>, Outgoing>>>,
}

/// What is noted of a connection's bytes.
struct Traffic {
    last_write: Time,
    /// For the present response, if its request asked for them.
    chunk_sizes: Option<ChunkSizes>,
}

type SharedTraffic = Arc<Mutex<Traffic>>;

impl Observer for SharedTraffic {
    // A response's body may end with the connection, and then only TLS can show that it is whole.
    const REQUIRES_CLOSE_NOTIFY: bool = true;

    fn inspect(&self, received: &[u8]) {
        if let Some(sizes) = &self.lock().chunk_sizes {
            sizes.scan(received);
        }
    }

    fn sent(&self) {
        self.lock().last_write = Time::now();
    }
}

impl Link {
    /// An error of the connection's reaches whoever waits for its response or its body.
    fn drive(&mut self, context: &mut Context) {
        self.connection
            .take_if(|connection| Pin::new(connection).poll(context).is_ready());
    }

    fn is_ready(&mut self) -> bool {
        self.drive(&mut Context::from_waker(Waker::noop()));
        self.connection.is_some() && self.sender.is_ready()
    }
}

/// A connection that is in use. Dropping it closes it.
pub struct Lease {
    link: Link,
    home: Arc<Dialler>,
}

impl Lease {
    pub fn drive(&mut self, context: &mut Context) {
        self.link.drive(context);
    }

    /// Notes the sizes of the next response's chunks.
    pub fn record_chunks(&mut self) {
        self.link.traffic.lock().chunk_sizes = Some(ChunkSizes::default());
    }

    /// For a response that turns out not to be chunked.
    pub fn ignore_chunks(&mut self) {
        self.link.traffic.lock().chunk_sizes = None;
    }

    pub fn chunk_sizes(&self) -> Option<ChunkSizes> {
        self.link.traffic.lock().chunk_sizes.clone()
    }

    /// The timeout runs from the last write, so an upload that makes progress is never late.
    pub async fn send(
        &mut self,
        request: hyper::Request<Outgoing>,
        timeout: Option<Duration>,
    ) -> io::Result<hyper::Response<Incoming>> {
        let traffic = self.link.traffic.clone();
        let mut response = pin!(self.link.sender.send_request(request));
        let mut response = poll_fn(|context| {
            self.drive(context);
            response.as_mut().poll(context).map_err(from_hyper)
        });
        let Some(timeout) = timeout else {
            return response.await;
        };
        let mut remaining = timeout;
        loop {
            if let Ok(result) = within(Some(remaining), async { Ok((&mut response).await) }).await {
                return result;
            }
            remaining = timeout.saturating_sub(Time::now().since(traffic.lock().last_write));
            if remaining.is_zero() {
                let why = format!("timed out after {} ms", timeout.as_millis());
                return Err(io::Error::new(io::ErrorKind::TimedOut, why));
            }
        }
    }

    pub fn give_back(mut self) {
        self.ignore_chunks();
        if self.link.is_ready() {
            let mut idle = self.home.idle.lock();
            if idle.len() == MAX_IDLE {
                idle.remove(0);
            }
            idle.push((Time::now(), self.link));
        }
    }
}

impl Dialler {
    pub fn new(route: Route) -> Dialler {
        Dialler {
            route,
            ..Dialler::default()
        }
    }

    pub fn close_idle(&self) {
        self.idle.lock().clear();
    }

    pub fn reuse(self: &Arc<Dialler>, url: &Url, proxy: Option<&Url>) -> Option<Lease> {
        let (origin, now, mut idle) = (url.origin(), Time::now(), self.idle.lock());
        idle.retain(|&(since, _)| now.since(since) < LONGEST_IDLE);
        loop {
            let newest = idle
                .iter()
                .rposition(|(_, link)| link.origin == origin && link.proxy.as_ref() == proxy)?;
            let (_, mut link) = idle.remove(newest);
            if link.is_ready() {
                return Some(Lease {
                    link,
                    home: self.clone(),
                });
            }
        }
    }

    pub async fn dial(self: &Arc<Dialler>, url: &Url, proxy: Option<&Url>) -> io::Result<Lease> {
        let stream = match &self.route.unix_socket {
            Some(path) => connect_unix(path.clone()).await?,
            None => connect(authority(proxy.unwrap_or(url))).await?,
        };
        if url.scheme() == "https" {
            if let Some(proxy) = proxy {
                tunnel(&stream, proxy, &authority(url)).await?;
            }
            let connector = match self.connector.get() {
                Some(connector) => connector,
                None => self
                    .route
                    .tls
                    .connector()
                    .await
                    .map(|new| self.connector.get_or_init(|| new))?,
            };
            connector
                .secure(&stream, url.host_str().unwrap_or_default())
                .await?;
        }
        let traffic = Arc::new(Mutex::new(Traffic {
            last_write: Time::now(),
            chunk_sizes: None,
        }));
        let handshake = http1::Builder::new()
            .title_case_headers(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .max_headers(MAX_RESPONSE_HEADERS)
            .handshake(Wire::new(stream, traffic.clone()));
        let (sender, connection) = handshake.await.map_err(from_hyper)?;
        let link = Link {
            origin: url.origin(),
            proxy: proxy.cloned(),
            traffic,
            sender,
            connection: Some(Box::new(connection)),
        };
        Ok(Lease {
            link,
            home: self.clone(),
        })
    }
}

async fn tunnel(stream: &Stream, proxy: &Url, to: &str) -> io::Result<()> {
    let credentials = credentials(proxy)
        .map(|it| format!("Proxy-Authorization: {it}\r\n"))
        .unwrap_or_default();
    stream
        .write_all(format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{credentials}\r\n").into())
        .await?;
    let head = stream
        .read_through(b"\r\n\r\n", MAX_TUNNEL_HEAD_BYTES)
        .await?;
    let head = String::from_utf8_lossy(&head);
    match head.split(' ').nth(1) {
        Some(status) if status.starts_with('2') => Ok(()),
        _ => Err(io::Error::other(format!(
            "the proxy refused: {:?}",
            head.lines().next().unwrap_or_default()
        ))),
    }
}
