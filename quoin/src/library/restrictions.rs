//! What programs may not do with built-in classes: extend some, and make instances of others.

use shared_runtime::code::ClassId;

use super::id;

pub fn is_sealed(class: ClassId) -> bool {
    use ClassId as C;
    matches!(
        class,
        C::INT | C::FLOAT | C::BOOL | C::NIL | C::LIST | C::DICT | id::SET | id::RANGE
    )
}

pub fn is_abstract(class: ClassId) -> bool {
    use id::*;
    [
        OBJECT,
        RUNTIME,
        MATH,
        ASYNC,
        VM,
        PARALLEL,
        LOG,
        STDIN,
        PATH,
        ENV,
        JSON,
        YAML,
        TOML,
        MESSAGE_PACK,
        CSV,
    ]
    .contains(&class)
        || [
            BASE64,
            HEX,
            TIMER,
            PARSER,
            EXTENSION,
            DIGEST,
            HMAC,
            SECURE_RANDOM,
            TERM,
            DNS,
        ]
        .contains(&class)
}

/// For a class whose instances are not made of fields, what to do in place of `new`.
pub fn other_way_to_make(class: ClassId) -> Option<&'static str> {
    Some(match class {
        ClassId::INT => "use integer literals (42)",
        ClassId::FLOAT => "use decimal literals",
        ClassId::BOOL => "use the literals true and false",
        ClassId::NIL => "use the literal nil",
        ClassId::STRING => "use string literals",
        ClassId::SYMBOL => "use symbol literals",
        ClassId::FUNCTION => "use block literals",
        ClassId::LIST => "use #(), List.new or List.of:",
        ClassId::DICT => "use #{}, Map.new or Map.of:",
        ClassId::BYTES => "use Bytes.of:",
        id::SET => "use #<>, Set.new or Set.of:",
        id::REGEX => "use regex literals",
        id::MATCH => "use Regex#match:",
        id::CLASS | id::METACLASS => "define classes with Name <- { … }",
        id::METHOD => "define methods with selector -> { … }",
        id::BYTE_STREAM | id::STRING_STREAM => {
            "use a file's or socket's byteStream or stringStream"
        }
        id::TCP_SOCKET => "use TcpSocket.connect:",
        id::TLS_SOCKET => "use TlsSocket.connect:",
        id::RANDOM_ACCESS_FILE => "use a file's randomAccess",
        id::TCP_LISTENER => "use TcpListener.listen:",
        ClassId::BIGINT => "use BigInteger.of:",
        id::BIG_DECIMAL => "use BigDecimal.of:",
        id::DURATION => "use Duration.seconds: and the like",
        id::TIMESTAMP | id::DATE_TIME | id::DATE | id::TIME | id::SPAN => {
            "use parse: or another class method"
        }
        id::TIME_ZONE => "use TimeZone.of: / TimeZone.utc / TimeZone.system",
        id::UUID => "use UUID.generateV4 / UUID.generateV7 / UUID.parse:",
        id::ULID => "use ULID.generate / ULID.parse:",
        id::RANDOM => "use Random.new or Random.seed:",
        id::FIBER => "use Fiber.new:{ … }",
        id::TASK => "use Task.spawn:",
        id::CHANNEL => "use Channel.new or Channel.buffered:",
        id::PROXY => "use Worker.with: or Worker.host:with:",
        id::WORKER => "use Worker.spawn: or Worker.start:",
        _ => return None,
    })
}

/// For a class whose fields the library fills in, what to use in place of a plain `new`.
pub fn factory_for(class: ClassId) -> Option<&'static str> {
    Some(match class {
        id::FILE => "[IO]File.open:",
        id::FOLDER => "[IO]Folder.open:",
        id::HANDLE => "[IO]Handle.stdin, stdout or stderr",
        id::INSTANT => "Instant.now",
        id::ARRAY => "Array.ofInts: or Array.ofFloats:",
        id::PAIR => "KeyValuePair.new:",
        id::PROCESS => "[OS]Process.start: or [OS]Process.run:",
        id::NODE => "[Lang]Parser.parse:",
        _ => return None,
    })
}
