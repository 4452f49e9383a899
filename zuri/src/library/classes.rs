//! The list of built-in classes.

use shared_runtime::code::ClassId;
use shared_runtime::documented;
use shared_runtime::vm::ClassDef;

use super::class_ids::*;
use super::error::error_class;
use super::modules::{http, net};
use super::{bigint, bytes, callable, dict, file, iteration, list, number, pattern, range, string};
use crate::concurrency::{broadcast, channel, scope, task};

/// The classes of native objects that look to a program like instances.
pub const HANDLES: [ClassId; 11] = [
    ISOLATE,
    CHANNEL,
    BROADCAST,
    SCOPE,
    TCP_STREAM,
    UNIX_STREAM,
    UDP_SOCKET,
    TLS_STREAM,
    TLS_CONFIG,
    SOCKET_ADDRESS,
    HEADERS,
];

/// A class's name is what `typeof` gives for its values.
pub static CLASSES: [ClassDef; 49] = documented![
    /// The type of nil.
    ClassDef::new(ClassId::NIL, "nil"),
    /// True and false.
    ClassDef::new(ClassId::BOOL, "bool"),
    /// A floating-point number of 64 bits, which is exact for whole numbers up to 2 ** 53.
    ClassDef::new(ClassId::INT, "number").methods(&[&number::METHODS]),
    ClassDef::new(ClassId::FLOAT, "number").methods(&[&number::METHODS]),
    /// A whole number of any size, written `1n`.
    ClassDef::new(ClassId::BIGINT, "bigint").methods(&[&bigint::METHODS]),
    /// Text that never changes. `'a ${b}'` fills in values.
    ClassDef::new(ClassId::STRING, "string").methods(&[&string::METHODS, &pattern::METHODS]),
    /// Binary data that can change.
    ClassDef::new(ClassId::BYTES, "bytes").methods(&[&bytes::METHODS]),
    /// Items in order, written `[1, 2, 3]`.
    ClassDef::new(ClassId::LIST, "list").methods(&[&list::METHODS]),
    /// Keys and values, in the order that they were added, written `{a: 1}`.
    ClassDef::new(ClassId::DICT, "dict").methods(&[&dict::METHODS]),
    /// What `def` and `@(x) => x` make.
    ClassDef::new(ClassId::FUNCTION, "function").methods(&[&callable::METHODS]),
    ClassDef::new(ClassId::SYMBOL, "module"),
    /// The numbers from one up or down to another, which is left out, written `1..5`.
    ClassDef::new(RANGE, "range").methods(&[&range::METHODS]),
    ClassDef::new(CURSOR, "cursor").fields(iteration::FIELDS),
    /// What the function `file` gives.
    ClassDef::new(FILE, "file").methods(&[&file::METHODS]),
    /// A function that is running in a heap of its own. `isolate.spawn` gives one.
    ClassDef::new(ISOLATE, "Isolate").methods(&[&task::METHODS]).class_methods(&[&task::MAKE]),
    /// A queue of copies, which any number of isolates may send to and receive from.
    ClassDef::new(CHANNEL, "Channel").methods(&[&channel::METHODS]).class_methods(&[&channel::MAKE]),
    /// Sends each value to every subscriber.
    ClassDef::new(BROADCAST, "Broadcast").methods(&[&broadcast::METHODS]).class_methods(&[&broadcast::MAKE]),
    /// What `isolate.scope` gives its function.
    ClassDef::new(SCOPE, "Scope").methods(&[&scope::METHODS]).class_methods(&[&scope::MAKE]),
    /// A TCP connection, or a port that accepts them.
    net::TCP_CLASS,
    /// A connection, or a listener, at a path on this machine.
    net::UNIX_CLASS,
    /// Sends and receives datagrams.
    net::UDP_CLASS,
    /// An IP address and a port.
    net::ADDRESS_CLASS,
    /// An encrypted TCP connection.
    net::tls::STREAM_CLASS,
    /// Whom to trust, and what to prove.
    net::tls::CONFIG_CLASS,
    /// The headers of a request or a response. Names are compared in any case.
    http::HEADERS_CLASS,
    // What the `http` module's classes keep in their private fields.
    ClassDef::new(HTTP_PART, "pointer"),
    /// The parent of this module's errors.
    error_class(HTTP_ERROR, "HttpError", &[ERROR]),
    /// The peer broke the rules of HTTP.
    error_class(PROTOCOL_ERROR, "ProtocolError", &[HTTP_ERROR]),
    /// The peer could not be reached, or went away.
    error_class(CONNECTION_ERROR, "ConnectionError", &[HTTP_ERROR]),
    /// The peer took too long.
    error_class(TIMEOUT_ERROR, "TimeoutError", &[HTTP_ERROR]),
    /// There were more redirections than the client allows.
    error_class(TOO_MANY_REDIRECTS_ERROR, "TooManyRedirectsError", &[HTTP_ERROR]),
    /// A URL is neither HTTP nor HTTPS.
    error_class(UNSUPPORTED_PROTOCOL_ERROR, "UnsupportedProtocolError", &[HTTP_ERROR]),
    /// A body is longer than `max_body_size`.
    error_class(TOO_LARGE_ERROR, "TooLargeError", &[HTTP_ERROR]),
    // A child process or a watch, inside the instance that stands for it.
    ClassDef::new(RESOURCE, "system resource"),
    /// The parent of every error. `Error(message)` has a `message`, a `type` and a `stacktrace`.
    error_class(ERROR, "Error", &[]),
    /// A value is of the wrong type.
    error_class(TYPE_ERROR, "TypeError", &[ERROR]),
    /// A value is of the right type, but will not do.
    error_class(VALUE_ERROR, "ValueError", &[ERROR]),
    /// An operation on numbers has no result.
    error_class(NUMERIC_ERROR, "NumericError", &[ERROR]),
    /// A call has the wrong number of arguments.
    error_class(ARGUMENT_ERROR, "ArgumentError", &[ERROR]),
    /// A method is left for a subclass to define.
    error_class(NOT_IMPLEMENTED_ERROR, "NotImplementedError", &[ERROR]),
    /// An index or a size is out of range.
    error_class(RANGE_ERROR, "RangeError", &[ERROR]),
    /// A private member was used from outside.
    error_class(ACCESS_ERROR, "AccessError", &[ERROR]),
    /// What `assert` raises.
    error_class(ASSERT_ERROR, "AssertError", &[ERROR]),
    /// There is no such field, method or key.
    error_class(PROPERTY_ERROR, "PropertyError", &[ERROR]),
    /// A name is not defined.
    error_class(UNDEFINED_ERROR, "UndefinedError", &[ERROR]),
    /// An import found nothing.
    error_class(MODULE_NOT_FOUND_ERROR, "ModuleNotFoundError", &[ERROR]),
    /// An isolate failed, a value could not cross, or a channel is closed.
    error_class(ISOLATE_ERROR, "IsolateError", &[ERROR]),
    /// A wait's time passed.
    error_class(ISOLATE_TIMEOUT_ERROR, "IsolateTimeoutError", &[ISOLATE_ERROR]),
    /// A wait was ended by `cancel`.
    error_class(ISOLATE_CANCELLED_ERROR, "IsolateCancelledError", &[ISOLATE_ERROR]),
];

pub fn class_name(id: ClassId) -> &'static str {
    CLASSES
        .iter()
        .find(|class| class.id == id)
        .map_or("", |class| class.name)
}
