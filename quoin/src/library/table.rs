//! The list of built-in classes.

use shared_runtime::code::ClassId;
use shared_runtime::documented;
use shared_runtime::vm::ClassDef;

use super::net::{client, server, sockets, urls};
use super::standard::{big, compression, crypto, datum, formats, ids, os, random, terminal, time};
use super::{
    blocks, bytes, classes, construct, id, io, lists, maps, math, methods, numbers, objects,
    outline, regexes, streams, strings, system, tags,
};
use crate::concurrency::{channels, crossing, fibers, inspect, proxies, services, tasks, workers};

const fn class(id: ClassId, name: &'static str) -> ClassDef {
    ClassDef::new(id, name).parents(&[id::OBJECT])
}

const fn iterable(id: ClassId, name: &'static str) -> ClassDef {
    ClassDef::new(id, name).parents(&[id::ITERATE, id::OBJECT])
}

const fn mixin(id: ClassId, name: &'static str) -> ClassDef {
    ClassDef::new(id, name).parents(&[id::MIXIN])
}

macro_rules! error {
    ($id:ident, $name:literal $(, $field:literal)*) => {
        ClassDef::new(id::$id, $name).parents(&[id::ERROR]).fields(&[$($field,)* "message", "payload", "remoteStack"])
    };
}

macro_rules! datum {
    ($id:ident, $name:literal, $class_methods:expr, $methods:expr) => {
        class(id::$id, $name)
            .methods(&[datum::METHODS, $methods])
            .class_methods(&[$class_methods])
    };
}

pub static CLASSES: &[ClassDef] = &documented![
    /// What every value understands.
    ClassDef::new(id::OBJECT, "Object").methods(&[&objects::DEFAULTS, objects::METHODS]),
    /// What every class understands. `Name <- { … }` defines one.
    class(id::CLASS, "Class").methods(&[classes::METHODS, &construct::METHODS]).class_methods(&[classes::CLASS_METHODS]),
    /// The class side of a class.
    class(id::METACLASS, "ClassMeta").methods(&[classes::META_METHODS]),
    /// The parent of classes that exist to be mixed into others.
    class(id::MIXIN, "Mixin"),
    /// Mix it in to have `#Name( … )` call `newUserList:`.
    mixin(id::ACT_AS_USER_LIST, "ActAsUserList"),
    /// Mix it in to have `#Name'…'` call `newUserString:`.
    mixin(id::ACT_AS_USER_STRING, "ActAsUserString"),
    /// What `selector -> { … }` gives.
    class(id::METHOD, "Method").methods(&[methods::METHODS]),
    /// Code with the variables around it, written `{ |parameters| … }`. `value` and `value:` call it.
    class(ClassId::FUNCTION, "Block").methods(&[blocks::METHODS, crossing::BLOCK_METHODS]),
    class(id::RECEIVER, "[Core]Receiver").fields(&["value"]),
    /// The `self` inside `case:`.
    class(id::CASE, "Case").fields(&["subject", "finish"]),

    /// The class of nil. Arithmetic on nil gives nil.
    class(ClassId::NIL, "Nil"),
    /// True and false.
    class(ClassId::BOOL, "Boolean"),
    /// A whole number of 64 bits.
    class(ClassId::INT, "Integer").methods(&[numbers::METHODS]).class_methods(&[numbers::INTEGER_CLASS_METHODS]),
    /// A floating-point number of 64 bits.
    class(ClassId::FLOAT, "Double").methods(&[numbers::METHODS]),
    /// Text that never changes. `%'a %{b}'` fills in values.
    class(ClassId::STRING, "String").methods(&[strings::METHODS]),
    /// A name, written `#name`.
    class(ClassId::SYMBOL, "Symbol").methods(&[strings::SYMBOL_METHODS]),
    /// Binary data that never changes.
    class(ClassId::BYTES, "Bytes").methods(&[bytes::METHODS, compression::BYTES_METHODS])
        .class_methods(&[bytes::CLASS_METHODS]),
    /// A regular expression, written `#/…/`.
    class(id::REGEX, "Regex").fields(&["pattern"]).methods(&[regexes::METHODS]),
    /// What a Regex found.
    class(id::MATCH, "Match").fields(&["groups", "names"]),
    /// Text with markup for a terminal, written `#ANSI'[bold]…[/]'`.
    class(id::ANSI, "ANSI").parents(&[id::ACT_AS_USER_STRING, id::OBJECT]).fields(&["string"]),

    /// Mix it into a class that has `each:`, to get all of these.
    mixin(id::ITERATE, "Iterate"),
    /// Items in order, written `#( 1 2 3 )`.
    iterable(ClassId::LIST, "List").methods(&[lists::METHODS, tags::METHODS]),
    /// Keys and values, in the order that they were added, written `#{ 'a': 1 }`.
    iterable(ClassId::DICT, "Map").methods(&[maps::MAP_METHODS, tags::METHODS]),
    /// Items without repeats, written `#<1 2 3>`.
    iterable(id::SET, "Set").methods(&[maps::SET_METHODS, tags::METHODS]),
    /// The numbers from one up or down to another, which is left out, written `1..5`.
    iterable(id::RANGE, "NumberRange").fields(&["start", "end", "n"]),
    /// One entry of a Map.
    class(id::PAIR, "KeyValuePair").fields(&["key", "value"]),
    /// Items that are made only as they are read.
    class(id::GENERATOR, "Generator").parents(&[id::ITERATE]).fields(&["feed"]),
    /// Gives a collection's items one at a time.
    class(id::ITERATOR, "Iterator").fields(&["fiber", "item", "fetched"]),

    /// The parent of the built-in errors.
    class(id::ERROR, "Error").fields(&["message", "payload", "remoteStack"]),
    /// A value is of the wrong class.
    error!(TYPE_ERROR, "TypeError"),
    /// A call has the wrong arguments.
    error!(ARGUMENT_ERROR, "ArgumentError"),
    /// No method fits a selector and its arguments.
    error!(MESSAGE_NOT_UNDERSTOOD, "MessageNotUnderstood"),
    /// Two methods fit equally well.
    error!(AMBIGUOUS_METHOD_ERROR, "AmbiguousMethodError"),
    /// A name is not defined.
    error!(NAME_ERROR, "NameError"),
    /// Division by zero, an overflow or the like.
    error!(ARITHMETIC_ERROR, "ArithmeticError"),
    /// A fiber cannot be resumed, or there is none to yield from.
    error!(FIBER_ERROR, "FiberError"),
    /// A class cannot be made, changed or instantiated that way.
    error!(CLASS_ERROR, "ClassError"),
    /// What `...` throws.
    error!(NOT_IMPLEMENTED_ERROR, "NotImplementedError"),
    /// What `!!!` throws.
    error!(UNREACHABLE_ERROR, "UnreachableError"),
    /// A program failed. Its payload is the [OS]ProcessResult.
    error!(PROCESS_ERROR, "ProcessError"),
    /// A command line does not fit its spec.
    error!(USAGE_ERROR, "UsageError"),
    /// Calls are nested too deeply.
    error!(STACK_ERROR, "StackError"),
    /// A value is of the right class, but will not do.
    error!(VALUE_ERROR, "ValueError"),
    /// Code or data is malformed.
    error!(PARSE_ERROR, "ParseError"),
    /// An Iterator has no more items.
    error!(STOP_ITERATION, "StopIteration"),
    /// Another isolate threw something that is not an Error here.
    error!(EXTENSION_ERROR, "ExtensionError", "remoteClass", "remoteFields"),
    /// An index is out of range.
    error!(INDEX_ERROR, "IndexError", "index", "length"),
    /// A file, socket or process operation failed.
    error!(IO_ERROR, "IoError", "kind"),
    /// A deadline passed.
    error!(TIMEOUT_ERROR, "TimeoutError", "ms"),
    /// A worker or service ended before it answered.
    error!(PEER_DIED_ERROR, "PeerDiedError", "reason", "peer"),
    /// A worker or service could not start.
    error!(BOOT_ERROR, "BootError", "reason", "peer"),

    /// The running program.
    class(id::RUNTIME, "Runtime").class_methods(&[system::RUNTIME_CLASS_METHODS]),
    /// Constants and functions, which give Doubles.
    class(id::MATH, "Math").class_methods(&[math::CLASS_METHODS]),
    /// Logging, to standard error at first. Each isolate has its own level and sink.
    class(id::LOG, "Log"),
    /// Times a block.
    class(id::TIMER, "Timer"),
    /// A moment on a clock that only goes forward, for measuring.
    class(id::INSTANT, "Instant").fields(&["nanoseconds"]),
    /// A standard stream. `[IO]Stdout` and `[IO]Stderr` are two.
    class(id::HANDLE, "[IO]Handle").fields(&["name"]),
    /// Standard input.
    class(id::STDIN, "[IO]Stdin"),
    /// Files.
    class(id::FILE, "[IO]File").fields(&["path", "size", "file?", "modified"]).class_methods(&[io::FILE_CLASS_METHODS]),
    /// Folders, and their entries.
    iterable(id::FOLDER, "[IO]Folder").fields(&["path", "paths", "read"]).class_methods(&[io::FOLDER_CLASS_METHODS]),
    /// Buffered bytes, to or from a file, socket or process.
    class(id::BYTE_STREAM, "ByteStream").methods(&[streams::METHODS, streams::BYTE_METHODS]),
    /// Buffered UTF-8 text, to or from a file, socket or process.
    class(id::STRING_STREAM, "StringStream").methods(&[streams::METHODS, streams::TEXT_METHODS]),
    /// A TCP connection.
    class(id::TCP_SOCKET, "TcpSocket").methods(&[streams::METHODS, streams::BYTE_METHODS])
        .class_methods(&[sockets::TCP_CLASS_METHODS]),
    /// An encrypted TCP connection.
    class(id::TLS_SOCKET, "TlsSocket").methods(&[streams::METHODS, streams::BYTE_METHODS])
        .class_methods(&[sockets::TLS_CLASS_METHODS]),
    /// A port that accepts connections.
    class(id::TCP_LISTENER, "TcpListener").methods(&[sockets::LISTENER_METHODS])
        .class_methods(&[sockets::LISTENER_CLASS_METHODS]),
    /// Gives each connection a task. Make one with `new:`, giving an `address`.
    class(id::TCP_SERVER, "TcpServer").fields(&["address", "listener", "acceptor", "handlers"]),
    /// Looks up names and addresses.
    class(id::DNS, "DNS").class_methods(&[sockets::DNS_CLASS_METHODS]),
    /// A file that is read at any offset.
    class(id::RANDOM_ACCESS_FILE, "RandomAccessFile").methods(&[streams::METHODS, streams::RANDOM_ACCESS_METHODS]),
    class(id::URL, "[Core]Url").class_methods(&[urls::CLASS_METHODS]),
    class(id::HTTP_DOWNLOAD, "[Core]HttpDownload").methods(&[client::BODY_METHODS])
        .class_methods(&[client::CLASS_METHODS, compression::CONTENT_METHODS]),
    class(id::HTTP_SERVER, "[Core]HttpServer").methods(&[server::METHODS])
        .class_methods(&[server::CLASS_METHODS, server::STATUS_METHODS]),
    class(id::HTTP_EXCHANGE, "[Core]HttpExchange").methods(&[server::EXCHANGE_METHODS]),

    /// A whole number of any size.
    class(ClassId::BIGINT, "BigInteger").methods(&[big::INTEGER_METHODS]).class_methods(&[big::INTEGER_CLASS_METHODS]),
    /// An exact decimal number of up to 28 digits.
    datum!(BIG_DECIMAL, "BigDecimal", big::DECIMAL_CLASS_METHODS, big::DECIMAL_METHODS),
    /// An exact length of time.
    datum!(DURATION, "Duration", time::DURATION_CLASS_METHODS, time::DURATION_METHODS),
    /// A moment, with no zone.
    datum!(TIMESTAMP, "Timestamp", time::TIMESTAMP_CLASS_METHODS, time::TIMESTAMP_METHODS),
    /// A moment in a time zone.
    datum!(DATE_TIME, "DateTime", time::DATE_TIME_CLASS_METHODS, time::DATE_TIME_METHODS),
    /// A day in the calendar.
    datum!(DATE, "Date", time::DATE_CLASS_METHODS, time::DATE_METHODS),
    /// A time of day.
    datum!(TIME, "Time", time::TIME_CLASS_METHODS, time::TIME_METHODS),
    /// A length of time in calendar units, such as months.
    datum!(SPAN, "Span", time::SPAN_CLASS_METHODS, time::SPAN_METHODS),
    /// A place's rules for its clocks.
    datum!(TIME_ZONE, "TimeZone", time::ZONE_CLASS_METHODS, &[]),
    /// A 128-bit identifier.
    datum!(UUID, "UUID", ids::UUID_CLASS_METHODS, ids::UUID_METHODS),
    /// A 128-bit identifier that sorts by time.
    datum!(ULID, "ULID", ids::ULID_CLASS_METHODS, ids::ULID_METHODS),
    /// Numbers that a seed fixes. They are not for secrets.
    class(id::RANDOM, "Random").methods(&[random::METHODS]).class_methods(&[random::CLASS_METHODS]),
    class(id::DATA, "[Core]Data"),
    /// Reads and writes JSON. An object takes part by answering `asData`.
    class(id::JSON, "JSON").class_methods(&[formats::JSON_CLASS_METHODS]),
    /// Reads and writes YAML.
    class(id::YAML, "YAML").class_methods(&[formats::YAML_CLASS_METHODS]),
    /// Reads and writes TOML.
    class(id::TOML, "TOML").class_methods(&[formats::TOML_CLASS_METHODS]),
    /// Reads and writes MessagePack.
    class(id::MESSAGE_PACK, "MessagePack").class_methods(&[formats::MESSAGE_PACK_CLASS_METHODS]),
    /// Reads and writes comma-separated values.
    class(id::CSV, "CSV"),
    /// Bytes as Base64 text.
    class(id::BASE64, "Base64").class_methods(&[crypto::BASE64_CLASS_METHODS]),
    /// Bytes as hexadecimal text.
    class(id::HEX, "Hex").class_methods(&[crypto::HEX_CLASS_METHODS]),
    /// Digests of a String or Bytes, as Bytes.
    class(id::DIGEST, "[Crypto]Digest").class_methods(&[crypto::DIGEST_CLASS_METHODS]),
    /// Codes that prove who wrote a message.
    class(id::HMAC, "[Crypto]Hmac").class_methods(&[crypto::HMAC_CLASS_METHODS]),
    /// Randomness that is fit for secrets.
    class(id::SECURE_RANDOM, "[Crypto]Random").class_methods(&[crypto::RANDOM_CLASS_METHODS]),
    /// Works on paths as text.
    class(id::PATH, "[OS]Path").class_methods(&[os::PATH_CLASS_METHODS]),
    /// The environment's variables.
    class(id::ENV, "[OS]Env").class_methods(&[os::ENV_CLASS_METHODS]),
    /// Runs other programs.
    class(id::PROCESS, "[OS]Process").fields(&["child", "pid", "input", "output", "errors", "ending", "awaited"]),
    /// How a program ended, and what it wrote.
    class(id::PROCESS_RESULT, "[OS]ProcessResult").fields(&["command", "stdoutBytes", "stderrBytes", "exitCode", "signal"]),
    /// The terminal.
    class(id::TERM, "Term").class_methods(&[terminal::CLASS_METHODS]),
    /// Says what a program's command line may hold, and parses it.
    class(id::CLI_SPEC, "[CLI]Spec").fields(&["name", "about", "options", "positionals", "rest", "commands"]),
    /// What a command line held.
    class(id::CLI_PARSED, "[CLI]Parsed").fields(&["values", "command", "help"]),
    /// A column of numbers that are all Integers or all Doubles.
    class(id::ARRAY, "Array").fields(&["items", "dtype"]),
    /// Parses Quoin code.
    class(id::PARSER, "[Lang]Parser").class_methods(&[outline::CLASS_METHODS]),
    /// One part of some parsed code.
    class(id::NODE, "[Lang]Node").fields(&["kind", "file", "source", "span", "children", "fields"]),
    /// Edits to source text, by Node.
    class(id::REWRITE, "[Lang]Rewrite").fields(&["source", "edits"]),
    /// Native extensions, which are not supported.
    class(id::EXTENSION, "Extension"),

    /// A block that can suspend itself, and runs only when resumed.
    class(id::FIBER, "Fiber").methods(&[fibers::METHODS]).class_methods(&[fibers::CLASS_METHODS]),
    /// A block that runs alongside others in one heap, taking turns.
    class(id::TASK, "Task").methods(&[tasks::METHODS]).class_methods(&[tasks::CLASS_METHODS]),
    class(id::HELPER, "[Core]Helper").methods(&[tasks::METHODS]),
    /// Sleeping, deadlines, and running blocks together.
    class(id::ASYNC, "Async").class_methods(&[tasks::ASYNC_CLASS_METHODS]),
    /// A queue between tasks. It may be sent to a worker.
    class(id::CHANNEL, "Channel").methods(&[channels::METHODS]).class_methods(&[channels::CLASS_METHODS]),
    /// An isolate: a heap of its own that runs in parallel, and exchanges copies with its parent.
    class(id::WORKER, "Worker").methods(&[workers::METHODS]).class_methods(&[workers::CLASS_METHODS]),
    /// What this isolate is doing.
    class(id::VM, "VM").class_methods(&[inspect::CLASS_METHODS]),
    /// When a List's parallel methods use workers.
    class(id::PARALLEL, "Parallel"),
    /// Work for tasks, threads and processes, put together first and then awaited.
    class(id::PLAN, "Plan").fields(&["run", "kind", "label", "policy"]),
    /// Hosts an instance of a class in a worker.
    class(id::WORKER_SERVICE, "WorkerService"),
    /// When to restart a service.
    class(id::SUPERVISE, "Supervise").fields(&["restart", "backoff", "cap", "max", "window"]),
    /// Stands for an object in a service. Any other selector is sent to that object.
    class(id::PROXY, "[Core]Proxy").methods(&[proxies::METHODS, services::PROXY_METHODS]),
];

pub fn built_in_named(name: &str) -> Option<ClassId> {
    CLASSES
        .iter()
        .find(|class| class.name == name)
        .map(|class| class.id)
}
