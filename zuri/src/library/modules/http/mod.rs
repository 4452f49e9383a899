//! The `http` module. Its classes are written in Zuri, over these natives.

mod client;
mod headers;
mod server;

use std::io;
use std::net::IpAddr;
use std::time::{Duration, UNIX_EPOCH};

use shared_runtime::documented;
use shared_runtime::heap::{Dict, Gc, Value};
use shared_runtime::lane::Traveller;
use shared_runtime::library::codec;
use shared_runtime::library::http::{self, content, form};
use shared_runtime::vm::{Flow, Native, Outcome, Vm};

pub use headers::{CLASS as HEADERS_CLASS, Headers};

use crate::library::error::{ERROR, Raise, VALUE_ERROR};
use crate::library::modules::net::tls;
use crate::library::native::{Answer, Data, Text, function};
use crate::library::package::{Constant, Package};
use crate::library::{
    CONNECTION_ERROR, HEADERS, HTTP_ERROR, PROTOCOL_ERROR, TIMEOUT_ERROR, TOO_LARGE_ERROR,
    TOO_MANY_REDIRECTS_ERROR, UNSUPPORTED_PROTOCOL_ERROR, dict, show,
};

pub static PACKAGE: Package = Package {
    natives: &[&FUNCTIONS, &client::FUNCTIONS, &server::FUNCTIONS],
    classes: &[
        HEADERS,
        HTTP_ERROR,
        PROTOCOL_ERROR,
        CONNECTION_ERROR,
        TIMEOUT_ERROR,
        TOO_LARGE_ERROR,
        TOO_MANY_REDIRECTS_ERROR,
        UNSUPPORTED_PROTOCOL_ERROR,
    ],
    constants: &documented![
        /// The module `http.status`.
        Constant::new("status", |_| STATUS.value()),
    ],
    source: concat!(
        include_str!("client.zu"),
        include_str!("multipart.zu"),
        include_str!("options.zu"),
        include_str!("request.zu"),
        include_str!("response.zu"),
        include_str!("router.zu"),
        include_str!("server.zu"),
    ),
    ..Package::new("http", "An HTTP client and server.")
};

pub static STATUS: Package = Package {
    source: include_str!("status.zu"),
    ..Package::new("http.status", "Status codes.")
};

/// The last second of the year 9999.
const LATEST_DATE: f64 = 253_402_300_799.0;

static FUNCTIONS: [Native; 17] = [
    function!("_canonical_ip", canonical_ip),
    function!("_without_secrets", |_: &mut Vm, url: Text| {
        http::without_secrets(&url)
    }),
    function!("_refuse_http2", refuse_http2),
    function!("_unescape", |_: &mut Vm, text: Text| codec::percent_decode(
        &text
    )),
    function!("_normal_path", |_: &mut Vm, path: Text| form::normal_path(
        &path
    )
    .into_owned()),
    function!("_format_date", format_date),
    function!("_body_text", body_text),
    function!("_decompress", decompress),
    function!("_reason", |_: &mut Vm, code: i64| {
        u16::try_from(code)
            .ok()
            .and_then(|code| code.try_into().ok())
            .map_or("", http::reason)
    }),
    function!("_decode_form", |vm: &mut Vm, form: Data| {
        let encoded = form.bytes(vm).to_vec();
        decode_form(vm, &encoded)
    }),
    function!("_encode_form", encode_form),
    function!("_lossy", |vm: &mut Vm, data: Data| String::from_utf8_lossy(
        data.bytes(vm)
    )
    .into_owned()),
    function!("_basic", |_: &mut Vm, user: Text, password: Text| {
        http::basic_credentials(&user, &password)
    }),
    function!("_escape", |_: &mut Vm, text: Text, kept: Text| {
        codec::percent_encode(&text, &kept)
    }),
    function!("_boundary", |vm: &mut Vm| vm
        .check(form::Multipart::random(), "make a boundary")
        .map(|it| it.boundary)),
    function!("_part_head", part_head),
    function!("_parts", parts),
];

fn failure(vm: &mut Vm, error: io::Error) -> Flow {
    let class = match error.kind() {
        io::ErrorKind::InvalidInput => VALUE_ERROR,
        io::ErrorKind::Unsupported => UNSUPPORTED_PROTOCOL_ERROR,
        io::ErrorKind::InvalidData => PROTOCOL_ERROR,
        io::ErrorKind::QuotaExceeded => TOO_MANY_REDIRECTS_ERROR,
        io::ErrorKind::TimedOut => TIMEOUT_ERROR,
        io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied | io::ErrorKind::OutOfMemory => {
            ERROR
        }
        io::ErrorKind::FileTooLarge => TOO_LARGE_ERROR,
        _ => CONNECTION_ERROR,
    };
    vm.raise(class, error.to_string())
}

fn checked<T>(vm: &mut Vm, result: io::Result<T>) -> Outcome<T> {
    result.map_err(|error| failure(vm, error))
}

fn perform<T: Answer>(
    vm: &mut Vm,
    work: impl Future<Output = io::Result<T>> + Send + 'static,
) -> Outcome {
    vm.wait(Default::default(), work, |vm, result, _| {
        checked(vm, result).answer(vm)
    })
}

fn format_date(_: &mut Vm, seconds: f64) -> String {
    http::format_date(UNIX_EPOCH + Duration::from_secs(seconds.clamp(0.0, LATEST_DATE) as u64))
}

/// The one spelling of an address, or nil if the text is none.
fn canonical_ip(_: &mut Vm, text: Text) -> Option<String> {
    Some(text.parse::<IpAddr>().ok()?.to_canonical().to_string())
}

fn refuse_http2(vm: &mut Vm, config: Option<Gc<tls::Config>>) -> Outcome<()> {
    if config.is_some_and(|config| vm[config].0.offers("h2")) {
        return vm.fail(
            HTTP_ERROR,
            "HTTP/2 is not supported, so 'alpn' cannot offer 'h2'",
        );
    }
    Ok(())
}

fn body_text(vm: &mut Vm, content_type: Text, body: Data) -> String {
    content::decode(&content_type, body.bytes(vm)).text
}

fn decompress(vm: &mut Vm, codings: Text, body: Data, limit: Option<usize>) -> Outcome<Vec<u8>> {
    match content::decompress(&codings, body.bytes(vm).to_vec(), size_limit(limit)) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => {
            vm.fail(PROTOCOL_ERROR, error.to_string())
        }
        decoded => checked(vm, decoded),
    }
}

/// Nil and zero are no limit.
fn size_limit(bytes: Option<usize>) -> u64 {
    bytes
        .filter(|&bytes| bytes > 0)
        .map_or(u64::MAX, |bytes| bytes as u64)
}

/// Gives each name a list of its values.
fn decode_form(vm: &mut Vm, encoded: &[u8]) -> Dict {
    let mut fields = Dict::default();
    if encoded.is_empty() {
        return fields;
    }
    for (name, value) in form::decode(encoded) {
        let value = vm.string(&value);
        match fields.get_str(&name).and_then(Value::as_list) {
            Some(values) => vm.edit(values).push(value),
            None => fields.set(vm.string(&name), vm.list(vec![value]).value()),
        }
    }
    fields
}

/// A list repeats its name, and nil leaves it out.
fn pairs(vm: &mut Vm, fields: Gc<Dict>) -> Outcome<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    for (name, value) in vm[fields]
        .iter()
        .filter(|(_, value)| !value.is_nil())
        .collect::<Vec<_>>()
    {
        for value in value
            .as_list()
            .map_or(vec![value], |values| vm[values].to_vec())
        {
            pairs.push((show::text(vm, name)?, show::text(vm, value)?));
        }
    }
    Ok(pairs)
}

fn encode_form(vm: &mut Vm, fields: Gc<Dict>) -> Outcome<String> {
    pairs(vm, fields).map(|pairs| form::encode(&pairs))
}

fn part_head(
    vm: &mut Vm,
    boundary: Text,
    name: Text,
    filename: Option<Text>,
    kind: Option<Text>,
) -> Outcome<String> {
    let head = form::Multipart {
        boundary: boundary.to_string(),
    }
    .head(&name, filename.as_deref(), kind.as_deref());
    checked(vm, head)
}

/// The parts of a `multipart/form-data` body. There are none if it is of another type.
fn parts(vm: &mut Vm, content_type: Text, body: Data) -> Outcome<Vec<Value>> {
    let body = body.bytes(vm).to_vec();
    let Some(multipart) = checked(vm, form::Multipart::of(&content_type))? else {
        return Ok(Vec::new());
    };
    let parts = checked(vm, multipart.parts(&body))?;
    let record = |part: form::Part| {
        let headers = Headers::from_map(&part.headers).answer(vm)?;
        let (name, filename) = (vm.string(&part.name), part.filename.answer(vm)?);
        let content = vm.bytes(part.content.to_vec());
        dict::record(
            vm,
            [
                ("name", name),
                ("filename", filename),
                ("headers", headers),
                ("content", content),
            ],
        )
        .answer(vm)
    };
    parts.into_iter().map(record).collect()
}

/// How the native part of one of this module's instances crosses to another isolate, if it can.
pub fn traveller(vm: &Vm, part: Value) -> Option<Box<dyn Traveller>> {
    client::traveller(vm, part).or_else(|| server::traveller(vm, part))
}
