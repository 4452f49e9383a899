//! Sends requests, and follows redirects.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use parking_lot::Mutex;
use url::Position;

use super::cookies::Jar;
use super::dial::{Dialler, Lease, credentials};
use super::header::{
    AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HOST, LOCATION, PROXY_AUTHORIZATION,
};
use super::header::{SET_COOKIE, TRANSFER_ENCODING};
use super::{
    Body, HeaderMap, HeaderName, Method, Outgoing, ProxyVariables, Route, StatusCode, Url, Version,
    add_header, invalid, text,
};
use crate::pool::within;
use crate::wake::Outside;

/// Clones share its connections and its cookies.
#[derive(Clone, Default)]
pub struct Client {
    dialler: Arc<Dialler>,
    jar: Option<Arc<Mutex<Jar>>>,
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Outgoing,
    /// How many redirects may be followed. With `None`, a redirect is the response.
    pub max_redirects: Option<usize>,
    /// For connecting, with any TLS handshake.
    pub connect_timeout: Option<Duration>,
    /// For the response's head, and then for each part of its body.
    pub read_timeout: Option<Duration>,
    /// The longest body that the response may have.
    pub max_body_bytes: u64,
    pub proxy_variables: ProxyVariables,
    pub idle_policy: IdlePolicy,
    /// Whether `Body::read_chunk` follows the sender's chunks.
    pub keeps_chunks: bool,
}

/// A server may be closing an idle connection just as a request is sent on it. An idempotent request is then sent
/// again. This says what any other request does.
#[derive(Clone, Copy, PartialEq)]
pub enum IdlePolicy {
    /// It uses the idle connection, and fails if that closes.
    Reuse,
    /// It always opens a new connection.
    Reconnect,
}

pub struct Response {
    pub status: StatusCode,
    pub reason: String,
    pub version: Version,
    pub headers: HeaderMap,
    /// The URL that answered, without any user or password.
    pub url: Url,
    pub redirects: usize,
    pub body: Body,
}

impl Request {
    /// With no body, limits or proxy variables, and up to ten redirects.
    pub fn new(method: Method, url: Url) -> Request {
        let (headers, body) = Default::default();
        Request {
            method,
            url,
            headers,
            body,
            max_redirects: Some(10),
            connect_timeout: None,
            read_timeout: None,
            max_body_bytes: u64::MAX,
            proxy_variables: ProxyVariables::default(),
            idle_policy: IdlePolicy::Reuse,
            keeps_chunks: false,
        }
    }

    async fn send_on(
        &mut self,
        lease: &mut Lease,
        message: hyper::Request<Outgoing>,
    ) -> io::Result<hyper::Response<Incoming>> {
        if self.keeps_chunks {
            lease.record_chunks();
        }
        lease.send(message, self.read_timeout).await
    }

    /// Turns this into the request that a redirect asks for. False if it cannot be sent again.
    fn redirect(&mut self, status: StatusCode, to: Url, body: Option<Outgoing>) -> bool {
        let keeps_method = match status.as_u16() {
            301 | 302 => self.method != Method::POST,
            303 => self.method == Method::HEAD,
            _ => true,
        };
        self.body = match body {
            Some(body) if keeps_method => body,
            None if keeps_method => return false,
            _ => {
                self.method = Method::GET;
                remove(
                    &mut self.headers,
                    [CONTENT_TYPE, CONTENT_LENGTH, TRANSFER_ENCODING],
                );
                Outgoing::default()
            }
        };
        if to.origin() != self.url.origin() {
            remove(
                &mut self.headers,
                [AUTHORIZATION, COOKIE, PROXY_AUTHORIZATION, HOST],
            );
        }
        self.url = to;
        true
    }
}

fn remove<const N: usize>(headers: &mut HeaderMap, names: [HeaderName; N]) {
    names.into_iter().for_each(|name| _ = headers.remove(name));
}

impl Client {
    pub fn new(route: Route) -> Client {
        Client {
            dialler: Arc::new(Dialler::new(route)),
            jar: None,
        }
    }

    /// A client with these cookies, and connections of its own.
    pub fn rerouted(
        &self,
        change: impl FnOnce(&mut Route) -> io::Result<()>,
    ) -> io::Result<Client> {
        let mut route = self.dialler.route.clone();
        change(&mut route).map(|()| Client {
            jar: self.jar.clone(),
            ..Client::new(route)
        })
    }

    /// A client with a copy of these cookies, and connections of its own.
    pub fn duplicate(&self) -> Client {
        let cookies = self.jar.as_ref().map(|jar| jar.lock().clone());
        Client {
            jar: cookies.map(|cookies| Arc::new(Mutex::new(cookies))),
            ..Client::new(self.dialler.route.clone())
        }
    }

    pub fn keep_cookies(&mut self) {
        self.jar.get_or_insert_default();
    }

    pub fn close_idle(&self) {
        self.dialler.close_idle();
    }

    /// Ends when the response's head has come. To write a streamed body meanwhile, run it as `pool::Background`.
    pub async fn send(&self, mut request: Request) -> io::Result<Response> {
        let (_outside, mut redirects) = (Outside::awaited(), 0);
        loop {
            let spare = request.body.duplicate();
            let response = Response {
                redirects,
                ..self.exchange(&mut request).await?
            };
            let location = response
                .headers
                .get(LOCATION)
                .filter(|_| matches!(response.status.as_u16(), 301..=303 | 307 | 308));
            let Some((location, most)) = location.zip(request.max_redirects) else {
                return Ok(response);
            };
            if redirects == most {
                let why = format!("there were more than {most} redirects");
                return Err(io::Error::new(io::ErrorKind::QuotaExceeded, why));
            }
            let to = request.url.join(&text(location)).map_err(|error| {
                io::Error::new(
                    io::ErrorKind::InvalidData,
                    format!("a redirect's location is invalid: {error}"),
                )
            })?;
            if !request.redirect(response.status, to, spare) {
                return Ok(response);
            }
            // A short body has usually come with its head, and reading it frees the connection.
            futures_lite::future::poll_once(response.body.read_exactly(4096)).await;
            redirects += 1;
        }
    }

    async fn exchange(&self, request: &mut Request) -> io::Result<Response> {
        let mut url = request.url.clone();
        super::remove_credentials(&mut url);
        if !matches!(url.scheme(), "http" | "https") {
            let why = format!("the scheme {:?} is not http or https", url.scheme());
            return Err(io::Error::new(io::ErrorKind::Unsupported, why));
        }
        let (response, mut lease) = self.deliver(request).await?;
        let (head, incoming) = response.into_parts();
        let coding = head.headers.get(TRANSFER_ENCODING);
        if !coding.is_some_and(|coding| coding.as_bytes().eq_ignore_ascii_case(b"chunked")) {
            lease.ignore_chunks();
        }
        if let Some(jar) = &self.jar {
            head.headers
                .get_all(SET_COOKIE)
                .iter()
                .for_each(|cookie| jar.lock().store(&text(cookie), &url));
        }
        let reason = head
            .extensions
            .get::<ReasonPhrase>()
            .map(|it| String::from_utf8_lossy(it.as_bytes()));
        Ok(Response {
            status: head.status,
            reason: reason
                .unwrap_or(super::reason(head.status).into())
                .into_owned(),
            version: head.version,
            headers: head.headers,
            url,
            redirects: 0,
            body: Body::new(
                incoming,
                Some(lease),
                request.max_body_bytes,
                request.read_timeout,
            ),
        })
    }

    async fn deliver(
        &self,
        request: &mut Request,
    ) -> io::Result<(hyper::Response<Incoming>, Lease)> {
        let proxy = self
            .dialler
            .route
            .proxy_for(&request.url, &request.proxy_variables)?;
        let is_idempotent = request.method.is_idempotent();
        // An idle connection that is not used is closed, because some servers take only one at a time.
        let idle = self
            .dialler
            .reuse(&request.url, proxy.as_ref())
            .filter(|_| is_idempotent || request.idle_policy == IdlePolicy::Reuse);
        if let Some(mut lease) = idle {
            let may_retry =
                |error: &io::Error| is_idempotent && error.kind() != io::ErrorKind::TimedOut;
            let spare = request.body.duplicate();
            let message = self.message(request, proxy.as_ref())?;
            match (request.send_on(&mut lease, message).await, spare) {
                (Err(error), Some(body)) if may_retry(&error) => request.body = body,
                (result, _) => return Ok((result?, lease)),
            }
        }
        let message = self.message(request, proxy.as_ref())?;
        let mut lease = within(
            request.connect_timeout,
            self.dialler.dial(&request.url, proxy.as_ref()),
        )
        .await?;
        Ok((request.send_on(&mut lease, message).await?, lease))
    }

    /// Takes the request's body.
    fn message(
        &self,
        request: &mut Request,
        proxy: Option<&Url>,
    ) -> io::Result<hyper::Request<Outgoing>> {
        let (url, mut headers) = (&request.url, request.headers.clone());
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let proxy = proxy.filter(|_| url.scheme() == "http");
        // The body decides its own framing, so that the two cannot disagree.
        let length = request.body.length();
        if length.is_some() {
            remove(&mut headers, [CONTENT_LENGTH, TRANSFER_ENCODING]);
        }
        let expects_body = matches!(request.method, Method::POST | Method::PUT | Method::PATCH);
        let defaults = [
            (HOST, Some(host.to_owned())),
            (AUTHORIZATION, credentials(url)),
            (PROXY_AUTHORIZATION, proxy.and_then(credentials)),
            (
                COOKIE,
                self.jar.as_ref().and_then(|jar| jar.lock().header(url)),
            ),
            (
                CONTENT_LENGTH,
                (expects_body && length == Some(0)).then(|| "0".to_owned()),
            ),
        ];
        for (name, value) in defaults {
            if let Some(value) = value.filter(|_| !headers.contains_key(&name)) {
                add_header(&mut headers, name.as_str(), &value)?;
            }
        }
        let target = if proxy.is_some() {
            format!("http://{host}{path}")
        } else {
            path.to_owned()
        };
        let mut message = hyper::Request::new(std::mem::take(&mut request.body));
        *message.uri_mut() = target
            .parse()
            .map_err(|error| invalid(format!("the URL cannot be sent: {error}")))?;
        (*message.method_mut(), *message.headers_mut()) = (request.method.clone(), headers);
        Ok(message)
    }
}
