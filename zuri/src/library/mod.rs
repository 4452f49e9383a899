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
pub mod show;
mod string;

use shared_runtime::code::ClassId;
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
pub static CLASSES: [ClassDef; 48] = [
    ClassDef::new(ClassId::NIL, "nil"),
    ClassDef::new(ClassId::BOOL, "bool"),
    ClassDef::new(ClassId::INT, "number").methods(&[&number::METHODS]),
    ClassDef::new(ClassId::FLOAT, "number").methods(&[&number::METHODS]),
    ClassDef::new(ClassId::BIGINT, "bigint").methods(&[&bigint::METHODS]),
    ClassDef::new(ClassId::STRING, "string").methods(&[&string::METHODS, &pattern::METHODS]),
    ClassDef::new(ClassId::BYTES, "bytes").methods(&[&bytes::METHODS]),
    ClassDef::new(ClassId::LIST, "list").methods(&[&list::METHODS]),
    ClassDef::new(ClassId::DICT, "dict").methods(&[&dict::METHODS]),
    ClassDef::new(ClassId::FUNCTION, "function").methods(&[&callable::METHODS]),
    ClassDef::new(ClassId::SYMBOL, "module"),
    ClassDef::new(RANGE, "range").methods(&[&range::METHODS]),
    ClassDef::new(CURSOR, "cursor").fields(iteration::FIELDS),
    ClassDef::new(FILE, "file").methods(&[&file::METHODS]),
    ClassDef::new(ISOLATE, "Isolate").methods(&[&task::METHODS]),
    ClassDef::new(CHANNEL, "Channel").methods(&[&channel::METHODS]).class_methods(&[&channel::MAKE]),
    ClassDef::new(BROADCAST, "Broadcast").methods(&[&broadcast::METHODS]).class_methods(&[&broadcast::MAKE]),
    ClassDef::new(SCOPE, "Scope").methods(&[&scope::METHODS]),
    net::TCP_CLASS,
    net::UNIX_CLASS,
    net::UDP_CLASS,
    net::ADDRESS_CLASS,
    net::tls::STREAM_CLASS,
    net::tls::CONFIG_CLASS,
    http::HEADERS_CLASS,
    ClassDef::new(HTTP_PART, "pointer"),
    error_class(http::HTTP_ERROR, "HttpError", &[ERROR]),
    error_class(http::PROTOCOL_ERROR, "ProtocolError", &[http::HTTP_ERROR]),
    error_class(http::CONNECTION_ERROR, "ConnectionError", &[http::HTTP_ERROR]),
    error_class(http::TIMEOUT_ERROR, "TimeoutError", &[http::HTTP_ERROR]),
    error_class(http::TOO_MANY_REDIRECTS_ERROR, "TooManyRedirectsError", &[http::HTTP_ERROR]),
    error_class(http::UNSUPPORTED_PROTOCOL_ERROR, "UnsupportedProtocolError", &[http::HTTP_ERROR]),
    ClassDef::new(RESOURCE, "system resource"),
    error_class(ERROR, "Error", &[]),
    error_class(TYPE_ERROR, "TypeError", &[ERROR]),
    error_class(VALUE_ERROR, "ValueError", &[ERROR]),
    error_class(NUMERIC_ERROR, "NumericError", &[ERROR]),
    error_class(ARGUMENT_ERROR, "ArgumentError", &[ERROR]),
    error_class(NOT_IMPLEMENTED_ERROR, "NotImplementedError", &[ERROR]),
    error_class(RANGE_ERROR, "RangeError", &[ERROR]),
    error_class(ACCESS_ERROR, "AccessError", &[ERROR]),
    error_class(ASSERT_ERROR, "AssertError", &[ERROR]),
    error_class(PROPERTY_ERROR, "PropertyError", &[ERROR]),
    error_class(UNDEFINED_ERROR, "UndefinedError", &[ERROR]),
    error_class(MODULE_NOT_FOUND_ERROR, "ModuleNotFoundError", &[ERROR]),
    error_class(ISOLATE_ERROR, "IsolateError", &[ERROR]),
    error_class(ISOLATE_TIMEOUT_ERROR, "IsolateTimeoutError", &[ISOLATE_ERROR]),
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
