//! YAML, through the same [`Reader`] and [`Writer`] as JSON. The parser limits nesting and aliases.

use serde::Deserialize;
use serde::de::DeserializeSeed;
use serde_norway::{Deserializer, Error, Mapping, Value as Node};

use super::json::{Reader, Writer};
use super::text::unmarked;
use crate::heap::{Heap, Value};

/// Every document in the text, with merge keys applied and unknown tags dropped.
pub fn decode_all(
    heap: &mut Heap,
    text: &str,
    integer: fn(&mut Heap, i128) -> Value,
) -> Result<Vec<Value>, String> {
    let documents = Deserializer::from_str(unmarked(text))
        .map(|document| Reader { heap, integer }.deserialize(plain(Node::deserialize(document)?)));
    documents
        .collect::<Result<_, Error>>()
        .map_err(|error| error.to_string())
}

/// The only document, or nil if there is none.
pub fn decode(
    heap: &mut Heap,
    text: &str,
    integer: fn(&mut Heap, i128) -> Value,
) -> Result<Value, String> {
    match decode_all(heap, text, integer)?[..] {
        [] => Ok(Value::NIL),
        [only] => Ok(only),
        ref several => Err(format!("expected one document, found {}", several.len())),
    }
}

pub fn encode(writer: Writer) -> Result<String, String> {
    super::nested::check_expansion(writer.heap, writer.value, 8)?;
    serde_norway::to_string(&writer).map_err(|error| error.to_string())
}

fn plain(node: Node) -> Node {
    match node {
        Node::Tagged(tagged) => plain(tagged.value),
        Node::Sequence(items) => items.into_iter().map(plain).collect(),
        Node::Mapping(entries) => Node::Mapping(merged(entries)),
        scalar => scalar,
    }
}

/// The crate's own merge would reorder the keys.
fn merged(entries: Mapping) -> Mapping {
    let mut map = Mapping::new();
    for (key, value) in entries {
        let sources = match (key == "<<", plain(value)) {
            (true, Node::Sequence(sources)) if sources.iter().all(Node::is_mapping) => sources,
            (true, source @ Node::Mapping(_)) => vec![source],
            (_, value) => {
                map.insert(plain(key), value);
                continue;
            }
        };
        for (key, value) in sources.iter().filter_map(Node::as_mapping).flatten() {
            map.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
    map
}
