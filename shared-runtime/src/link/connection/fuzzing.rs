//! Single frames, without a conversation, for the fuzzer of the wire format.

use std::io;
use std::sync::Arc;

use super::frame::Frame;
use super::tables::Tables;
use crate::lane::{Message, wire};
use crate::link::LinkPolicy;

pub fn frame_of(policy: &'static dyn LinkPolicy, message: &Message) -> io::Result<Vec<u8>> {
    let payload = Tables::new(Arc::default(), policy).encode(message)?;
    let mut bytes = Vec::new();
    wire::write(&mut bytes, &Frame::Message(payload))?;
    Ok(bytes)
}

/// `None` unless the bytes start with a valid frame that holds a message.
pub fn message_in(policy: &'static dyn LinkPolicy, mut bytes: &[u8]) -> Option<Message> {
    let payload = match wire::read(&mut bytes).ok()?? {
        Frame::Message(payload)
        | Frame::Request { payload, .. }
        | Frame::Reply { payload, .. }
        | Frame::PutBack { payload, .. }
        | Frame::Report(Ok(payload)) => payload,
        _ => return None,
    };
    Tables::new(Arc::default(), policy).decode(payload).ok()
}
