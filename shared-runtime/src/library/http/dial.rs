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

use super::wire::Wire;
use super::{Outgoing, basic_credentials, from_hyper, invalid};
use crate::io::{Stream, connect, connect_unix, tls};
use crate::library::codec::percent_decode;
use crate::pool::Time;

const MAX_IDLE: usize = 64;
const LONGEST_IDLE: Duration = Duration::from_secs(60);
const MAX_TUNNEL_HEAD_BYTES: usize = 16 << 10;

/// How a client reaches servers.
#[derive(Clone, Default)]
pub struct Route {
    pub tls: tls::Settings,
    /// Connects here, whatever a URL's host is.
    pub unix_socket: Option<PathBuf>,
    pub proxy: Proxy,
}

#[derive(Clone, Default)]
pub enum Proxy {
    /// As `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` say, and never for loopback.
    #[default]
    FromEnvironment,
    Never,
    At(Url),
}

fn variable(name: &str) -> Option<String> {
    [name.to_lowercase(), name.to_uppercase()]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()))
}

/// `exceptions` lists domains, each with an optional port, or `*`.
fn is_direct(url: &Url, exceptions: &str) -> bool {
    let host = url.host_str().unwrap_or_default();
    let is_loopback = host
        .trim_matches(['[', ']'])
        .parse()
        .is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
    let covers = |domain: &str| {
        let within = |name: &str| {
            name.strip_suffix(domain)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        domain == "*" || !domain.is_empty() && (within(host) || within(&authority(url)))
    };
    is_loopback
        || exceptions
            .split(',')
            .chain(["localhost"])
            .any(|it| covers(it.trim().trim_start_matches('.')))
}

fn authority(url: &Url) -> String {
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

impl Route {
    pub(super) fn proxy_for(&self, url: &Url) -> io::Result<Option<Url>> {
        let proxy = match &self.proxy {
            _ if self.unix_socket.is_some() => None,
            Proxy::Never => None,
            Proxy::At(proxy) => Some(proxy.clone()),
            Proxy::FromEnvironment => variable(&format!("{}_proxy", url.scheme()))
                .or_else(|| variable("all_proxy"))
                .filter(|_| {
                    !is_direct(
                        url,
                        &variable("no_proxy").unwrap_or_default().to_lowercase(),
                    )
                })
                .map(|text| {
                    super::url(&if text.contains("://") {
                        text
                    } else {
                        format!("http://{text}")
                    })
                })
                .transpose()?,
        };
        match proxy {
            Some(proxy) if proxy.scheme() != "http" => {
                Err(invalid("a proxy's URL must start with http://".to_owned()))
            }
            proxy => Ok(proxy),
        }
    }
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
    sender: http1::SendRequest<Outgoing>,
    /// `None` once it has ended.
    connection: Option<Box<http1::Connection<Wire<()>, Outgoing>>>,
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

    pub async fn send(
        &mut self,
        request: hyper::Request<Outgoing>,
    ) -> io::Result<hyper::Response<Incoming>> {
        let mut response = pin!(self.link.sender.send_request(request));
        let response = poll_fn(|context| {
            self.drive(context);
            response.as_mut().poll(context)
        });
        response.await.map_err(from_hyper)
    }

    pub fn give_back(mut self) {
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

    pub fn reuse(self: &Arc<Dialler>, url: &Url) -> Option<Lease> {
        let (origin, now, mut idle) = (url.origin(), Time::now(), self.idle.lock());
        idle.retain(|&(since, _)| now.since(since) < LONGEST_IDLE);
        loop {
            let newest = idle.iter().rposition(|(_, link)| link.origin == origin)?;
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
        let handshake = http1::Builder::new()
            .title_case_headers(true)
            .handshake(Wire::new(stream, ()));
        let (sender, connection) = handshake.await.map_err(from_hyper)?;
        let link = Link {
            origin: url.origin(),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_and_listed_domains_bypass_a_proxy() {
        let direct = |url: &str, exceptions| is_direct(&url.parse().unwrap(), exceptions);
        assert!(
            direct("http://127.0.0.1:9/", "")
                && direct("http://[::1]/", "")
                && direct("http://localhost/", "")
        );
        assert!(
            direct("http://a.b.test/", "x.test, .b.test")
                && direct("https://b.test/", "b.test:443")
        );
        assert!(!direct("http://ab.test/", "b.test") && !direct("http://b.test/", "b.test:443,"));
        assert!(direct("http://b.test/", "*"));
    }
}
