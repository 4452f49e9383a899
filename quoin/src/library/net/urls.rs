//! Percent-encoding, and the parts of a URL.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use shared_runtime::heap::Value;
use shared_runtime::library::codec;
use shared_runtime::library::http::{self, Url};
use shared_runtime::vm::Native;

use crate::library::typed::{Checked, bad_syntax, bad_value, typed};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub static CLASS_METHODS: &[Native] = typed! {
    "encode:" |_: Value, text: String| utf8_percent_encode(&text, RESERVED).to_string();
    "decode:" |_: Value, text: String| decode(&text);
    "partsOf:" |_: Value, url: String| http::url(&url).map(|url| parts(&url)).map_err(bad_value);
    "partsOf:against:" |_: Value, location: String, base: String| {
        http::url(&base).map_err(bad_value)?.join(&location).map(|url| parts(&url)).map_err(bad_value)
    };
};

fn decode(text: &str) -> Checked<String> {
    if !codec::has_whole_escapes(text) {
        return Err(bad_value(format!(
            "'{text}' has a % without two hexadecimal digits"
        )));
    }
    percent_decode_str(text)
        .decode_utf8()
        .map(String::from)
        .map_err(bad_syntax)
}

/// The scheme, the host, the port, and the path with its query.
fn parts(url: &Url) -> Vec<String> {
    let port = url
        .port_or_known_default()
        .map(|port| port.to_string())
        .unwrap_or_default();
    let query = url
        .query()
        .map(|query| format!("?{query}"))
        .unwrap_or_default();
    vec![
        url.scheme().into(),
        url.host_str().unwrap_or_default().into(),
        port,
        url.path().to_owned() + &query,
    ]
}
