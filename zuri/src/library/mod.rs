//! The built-in types, functions and modules.

pub mod annotation;
pub mod bigint;
mod builtins;
mod bytes;
pub mod callable;
pub mod class;
pub mod compare;
pub mod console;
pub mod dict;
pub mod error;
mod file;
pub mod import;
pub mod index;
pub mod iteration;
mod list;
pub mod member;
pub mod module;
pub mod modules;
pub mod native;
pub mod number;
pub mod operator;
pub mod package;
mod pattern;
pub mod range;
pub mod reference;
pub mod show;
mod string;

use shared_runtime::code::ClassId;
use shared_runtime::documented;
use shared_runtime::vm::{ClassDef, Outcome, Vm};

use crate::concurrency::{broadcast, channel, scope, task};
use error::*;
use modules::{http, net};

// The error classes come before these.
pub const RANGE: ClassId = ClassId::own(15);
const CURSOR: ClassId = ClassId::own(16);
pub const FILE: ClassId = ClassId::own(17);
pub const ISOLATE: ClassId = ClassId::own(18);
pub const CHANNEL: ClassId = ClassId::own(19);
pub const BROADCAST: ClassId = ClassId::own(20);
pub const SCOPE: ClassId = ClassId::own(21);
pub const TCP_STREAM: ClassId = ClassId::own(22);
const SOCKET_ADDRESS: ClassId = ClassId::own(23);
/// A child process or a watch, inside the instance that stands for it.
pub const RESOURCE: ClassId = ClassId::own(24);
pub const UNIX_STREAM: ClassId = ClassId::own(34);
pub const UDP_SOCKET: ClassId = ClassId::own(35);
pub const TLS_STREAM: ClassId = ClassId::own(36);
pub const TLS_CONFIG: ClassId = ClassId::own(37);
pub const HEADERS: ClassId = ClassId::own(38);
/// What the `http` module's classes keep in their private fields. That module's errors come after it.
pub const HTTP_PART: ClassId = ClassId::own(39);

/// The classes of native objects that look to a program like instances.
const HANDLES: [ClassId; 11] = [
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
pub static CLASSES: [ClassDef; 48] = documented![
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
    ClassDef::new(ISOLATE, "Isolate").methods(&[&task::METHODS]),
    /// A queue of copies, which any number of isolates may send to and receive from.
    ClassDef::new(CHANNEL, "Channel").methods(&[&channel::METHODS]).class_methods(&[&channel::MAKE]),
    /// Sends each value to every subscriber.
    ClassDef::new(BROADCAST, "Broadcast").methods(&[&broadcast::METHODS]).class_methods(&[&broadcast::MAKE]),
    /// What `isolate.scope` gives its function.
    ClassDef::new(SCOPE, "Scope").methods(&[&scope::METHODS]),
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
    ClassDef::new(HTTP_PART, "pointer"),
    /// The parent of this module's errors.
    error_class(http::HTTP_ERROR, "HttpError", &[ERROR]),
    /// The peer broke the rules of HTTP.
    error_class(http::PROTOCOL_ERROR, "ProtocolError", &[http::HTTP_ERROR]),
    /// The peer could not be reached, or went away.
    error_class(http::CONNECTION_ERROR, "ConnectionError", &[http::HTTP_ERROR]),
    /// The peer took too long.
    error_class(http::TIMEOUT_ERROR, "TimeoutError", &[http::HTTP_ERROR]),
    /// There were more redirections than the client allows.
    error_class(http::TOO_MANY_REDIRECTS_ERROR, "TooManyRedirectsError", &[http::HTTP_ERROR]),
    /// A URL is neither HTTP nor HTTPS.
    error_class(http::UNSUPPORTED_PROTOCOL_ERROR, "UnsupportedProtocolError", &[http::HTTP_ERROR]),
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

fn class_name(id: ClassId) -> &'static str {
    CLASSES.iter().find(|class| class.id == id).map_or("", |class| class.name)
}

/// The most items that one operation may put in a list.
const MAX_ITEMS: usize = 1 << 28;

fn check_count(vm: &mut Vm, items: usize) -> Outcome<()> {
    if items <= MAX_ITEMS { Ok(()) } else { vm.fail(RANGE_ERROR, "a list or bytes may take at most 2 GiB") }
}
