//! An HTTP/1.1 client and server, as plain futures over hyper.
//!
//! A failure is an `io::Error`, whose kind tells a front end which of its own errors to raise:
//!
//! | Kind            | Meaning                                             |
//! | --------------- | --------------------------------------------------- |
//! | `InvalidInput`  | the program gave a bad URL, method, status or header |
//! | `Unsupported`   | a URL's scheme or a body's coding is not one we know |
//! | `InvalidData`   | the peer sent a malformed message                   |
//! | `FileTooLarge`  | a body is over its limit                            |
//! | `OutOfMemory`   | a body is over `--max-heap`                         |
//! | `QuotaExceeded` | there were too many redirects                       |
//! | `TimedOut`      | the peer was silent for too long                    |
//! | any other       | the connection failed                               |

mod body;
mod chunks;
mod client;
mod connection;
pub mod content;
mod cookies;
mod departure;
mod dial;
mod entrance;
mod fields;
pub mod files;
pub mod form;
mod outgoing;
mod proxy;
mod server;
mod wire;

use std::io;

pub use body::Body;
pub use bytes::Bytes;
pub use client::{Client, IdlePolicy, Request, Response};
pub use connection::{Exchange, Responder};
pub use departure::Departure;
pub use dial::Route;
pub use entrance::Entrance;
pub use fields::Fields;
pub use httpdate::{fmt_http_date as format_date, parse_http_date as parse_date};
pub use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
pub use hyper::{Method, StatusCode, Version};
pub use outgoing::{Outgoing, Writer};
pub use proxy::{Proxy, ProxyVariables};
pub use server::{Options, Server};
pub use url::Url;

/// What a server sends.
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Outgoing,
}

impl Reply {
    /// A status, with its name as the text.
    pub fn plain(status: StatusCode) -> Reply {
        let headers = [(
            header::CONTENT_TYPE,
            HeaderValue::from_static("text/plain; charset=utf-8"),
        )];
        Reply {
            status,
            headers: headers.into_iter().collect(),
            body: Bytes::from(reason(status)).into(),
        }
    }
}

pub fn reason(status: StatusCode) -> &'static str {
    match status.as_u16() {
        // RFC 9110 renamed these.
        413 => "Content Too Large",
        422 => "Unprocessable Content",
        _ => status.canonical_reason().unwrap_or_default(),
    }
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

/// Refuses a name that is not a token, and a value with a line break or another control character.
pub fn field(name: &str, value: &str) -> io::Result<(HeaderName, HeaderValue)> {
    let parsed = name
        .parse()
        .map_err(|_| invalid(format!("{name:?} is not a valid header name")))?;
    let complaint = |_| {
        invalid(format!(
            "the value of header {name} has a line break or a control character"
        ))
    };
    Ok((
        parsed,
        HeaderValue::from_bytes(value.as_bytes()).map_err(complaint)?,
    ))
}

/// Refuses what `field` does, and is quick for a usual header.
pub fn check_field(name: &str, value: &str) -> io::Result<()> {
    let is_plain = |text: &str, allowed: fn(u8) -> bool| {
        text.bytes().fold(true, |all, byte| all & allowed(byte))
    };
    let is_usual = (1..100).contains(&name.len())
        && is_plain(name, |byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && is_plain(value, |byte| !byte.is_ascii_control());
    if is_usual {
        Ok(())
    } else {
        field(name, value).map(drop)
    }
}

/// Adds a header beside any others of its name.
pub fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> io::Result<()> {
    let (name, value) = field(name, value)?;
    headers
        .try_append(name, value)
        .map(drop)
        .map_err(|_| invalid("there are too many headers".to_owned()))
}

/// A header's value, which may hold any bytes, as text.
pub fn text(value: &HeaderValue) -> std::borrow::Cow<'_, str> {
    value
        .to_str()
        .map_or_else(|_| String::from_utf8_lossy(value.as_bytes()), Into::into)
}

pub fn method(name: &str) -> io::Result<Method> {
    name.parse()
        .map_err(|_| invalid(format!("{name:?} is not a valid method")))
}

/// A status that can end an exchange.
pub fn status(code: i64) -> io::Result<StatusCode> {
    let status = u16::try_from(code)
        .ok()
        .filter(|&code| code >= 200)
        .and_then(|code| code.try_into().ok());
    status.ok_or_else(|| invalid(format!("{code} is not a status from 200 to 999")))
}

pub fn url(text: &str) -> io::Result<Url> {
    Url::parse(text).map_err(|error| {
        invalid(format!(
            "{:?} is not a valid URL: {error}",
            without_secrets(text)
        ))
    })
}

/// A URL as a message may show it: with no user, password, query or fragment. It need not be valid.
pub fn without_secrets(text: &str) -> String {
    if let Ok(mut url) = Url::parse(text)
        && url.has_host()
    {
        remove_credentials(&mut url);
        return url[..url::Position::AfterPath].to_owned();
    }
    let end = text.find(['?', '#']).unwrap_or(text.len());
    // A password with a `/`, `?` or `#` in it is a common reason for a URL to be invalid.
    let Some(at) = text.rfind('@') else {
        return text[..end].to_owned();
    };
    let scheme = text[..at.min(end)]
        .find("://")
        .map_or("", |colon| &text[..colon + 3]);
    // An `@` after the `?` may end a password or lie in the query, so neither side of it can be shown.
    format!("{scheme}{}", text.get(at + 1..end).unwrap_or("..."))
}

pub fn remove_credentials(url: &mut Url) {
    // These fail only for a URL that cannot have credentials.
    _ = url.set_password(None);
    _ = url.set_username("");
}

/// The value of an `Authorization` header.
pub fn basic_credentials(user: &str, password: &str) -> String {
    format!(
        "Basic {}",
        super::codec::to_base64(format!("{user}:{password}").as_bytes())
    )
}

fn from_hyper(error: hyper::Error) -> io::Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    match causes
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .next()
    {
        Some(cause) => io::Error::new(cause.kind(), cause.to_string()),
        None if error.is_parse() => io::Error::new(io::ErrorKind::InvalidData, error.to_string()),
        None => io::Error::new(io::ErrorKind::UnexpectedEof, error.to_string()),
    }
}
