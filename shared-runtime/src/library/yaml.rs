//! YAML, through the same [`Reader`] and [`Writer`] as JSON. The parser limits nesting and aliases.

use serde::Deserialize;
use serde::de::DeserializeSeed;
use serde_norway::{Deserializer, Error, Value as Node};

use super::json::{Reader, Writer};
use crate::heap::{Heap, Value};

/// Every document in the text, with merge keys applied and unknown tags dropped.
pub fn decode_all(
    heap: &mut Heap,
    text: &str,
    integer: fn(&mut Heap, i128) -> Value,
) -> Result<Vec<Value>, String> {
    let documents = Deserializer::from_str(text).map(|document| {
        let mut node = untagged(Node::deserialize(document)?);
        node.apply_merge()?;
        Reader { heap, integer }.deserialize(node)
    });
    documents.collect::<Result<_, Error>>().map_err(|error| error.to_string())
}

/// The first document, or nil if there is none.
pub fn decode(heap: &mut Heap, text: &str, integer: fn(&mut Heap, i128) -> Value) -> Result<Value, String> {
    Ok(decode_all(heap, text, integer)?.first().copied().unwrap_or_default())
}

pub fn encode(writer: Writer) -> Result<String, String> {
    serde_norway::to_string(&writer).map_err(|error| error.to_string())
}

fn untagged(node: Node) -> Node {
    match node {
        Node::Tagged(tagged) => untagged(tagged.value),
        Node::Sequence(items) => items.into_iter().map(untagged).collect(),
        Node::Mapping(map) => {
            Node::Mapping(map.into_iter().map(|(k, v)| (untagged(k), untagged(v))).collect())
        }
        scalar => scalar,
    }
}
