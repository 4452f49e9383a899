//! URLs and UUIDs. A URL is held as its normal text, and a UUID as its bytes.

use shared_runtime::heap::{List, Value};
use shared_runtime::library::codec::percent_decode;
use shared_runtime::vm::{Native, Outcome, Vm};
use url::{Url, form_urlencoded};
use uuid::Uuid;

use crate::library::error::value_error;
use crate::library::value::{cast, string};

pub static URL: &[Native] = &[
    Native::new("_parts", 1, parts),
    Native::new("_with_query", 2, |vm, args| {
        change(vm, args, |url, query| url.set_query(query))
    }),
    Native::new("_with_fragment", 2, |vm, args| {
        change(vm, args, |url, fragment| url.set_fragment(fragment))
    }),
    Native::new("_unescape", 1, |vm, args| {
        string(vm, args[0]).map(|text| vm.string(&percent_decode(&text)))
    }),
    Native::new("_append", 2, append),
    Native::new("_encode_query", 1, encode_query),
];

pub static UUID: &[Native] = &[
    Native::new("_random", 0, |vm, _| {
        Ok(vm.bytes(Uuid::new_v4().into_bytes().to_vec()))
    }),
    Native::new("_parse", 1, |vm, args| {
        let id = Uuid::parse_str(&string(vm, args[0])?)
            .map_err(|error| value_error(vm, error.to_string()))?;
        Ok(vm.bytes(id.into_bytes().to_vec()))
    }),
];

fn parse(vm: &mut Vm, text: Value) -> Outcome<Url> {
    Url::parse(&string(vm, text)?).map_err(|error| value_error(vm, error.to_string()))
}

/// The normal text, and then each of `Url`'s fields in the order of its `(init)`.
fn parts(vm: &mut Vm, args: &[Value]) -> Outcome {
    let url = parse(vm, args[0])?;
    let texts = [
        Some(url.as_str()),
        Some(url.scheme()),
        Some(url.username()).filter(|name| !name.is_empty()),
        url.password(),
        url.host_str(),
        Some(url.path()),
        url.query(),
        url.fragment(),
    ];
    let mut parts = texts
        .map(|text| text.map_or(Value::NIL, |text| vm.string(text)))
        .to_vec();
    let segments = url
        .path_segments()
        .into_iter()
        .flatten()
        .map(|segment| vm.string(&percent_decode(segment)))
        .collect();
    let pairs = url.query_pairs().map(|(key, value)| {
        let pair = vec![vm.string(&key), vm.string(&value)];
        vm.list(pair).value()
    });
    let pairs = pairs.collect();
    parts.extend([
        url.port()
            .map_or(Value::NIL, |port| Value::int(port.into())),
        vm.list(segments).value(),
        vm.list(pairs).value(),
    ]);
    Ok(vm.list(parts).value())
}

fn change(vm: &mut Vm, args: &[Value], set: fn(&mut Url, Option<&str>)) -> Outcome {
    let (mut url, part) = (
        parse(vm, args[0])?,
        (!args[1].is_nil())
            .then(|| string(vm, args[1]))
            .transpose()?,
    );
    set(&mut url, part.as_deref());
    Ok(vm.string(url.as_str()))
}

/// Text that starts with `/` replaces the path, query and fragment. Any other is one more segment.
fn append(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (mut url, more) = (parse(vm, args[0])?, string(vm, args[1])?);
    if more.starts_with('/') {
        let joined = url
            .join(&more)
            .map_err(|error| value_error(vm, error.to_string()))?;
        if joined.authority() != url.authority() {
            return Err(value_error(
                vm,
                "a path that is added to a URL cannot name another host",
            ));
        }
        url = joined;
    } else if matches!(&*more, "." | "..") {
        return Err(value_error(vm, "`.` and `..` cannot be segments of a URL"));
    } else {
        url.path_segments_mut()
            .map_err(|()| value_error(vm, "this URL has no path to add to"))?
            .pop_if_empty()
            .push(&more);
    }
    Ok(vm.string(url.as_str()))
}

/// Takes keys and values in turn.
fn encode_query(vm: &mut Vm, args: &[Value]) -> Outcome {
    let words = cast::<List>(vm, args[0], "an Array")?;
    let pairs = vm[words]
        .chunks_exact(2)
        .filter_map(|pair| pair[0].as_str().zip(pair[1].as_str()));
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish();
    Ok(vm.string(&query))
}
