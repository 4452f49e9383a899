//! The `net` module. A socket of any class starts unused, and `bind()` or `connect()` gives it an endpoint.

mod address;
mod certificate;
mod datagram;
mod options;
mod poll;
mod stream;
pub mod tls;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use shared_runtime::code::ClassId;
use shared_runtime::documented;
use shared_runtime::heap::{Gc, Object, Trace, Tracer, Value};
use shared_runtime::io::{Datagrams, Listener, Stream};
use shared_runtime::lane::Traveller;
use shared_runtime::vm::{ClassDef, Native, Outcome, Vm};
use socket2::{SockAddr, SockRef};

use crate::concurrency::wait;
use crate::library::error::{ISOLATE_ERROR, Raise};
use crate::library::file::text_of;
use crate::library::native::{Answer, Rest, arguments, function, method};
use crate::library::package::Package;
use crate::library::{
    SOCKET_ADDRESS, TCP_STREAM, TLS_CONFIG, TLS_STREAM, UDP_SOCKET, UNIX_STREAM, class_name,
    subclass,
};

pub static PACKAGE: Package = Package {
    natives: &[&address::FUNCTIONS, &stream::FUNCTIONS, &poll::FUNCTIONS],
    classes: &[
        TCP_STREAM,
        UNIX_STREAM,
        UDP_SOCKET,
        SOCKET_ADDRESS,
        TLS_STREAM,
        TLS_CONFIG,
    ],
    source: concat!(
        include_str!("net.zu"),
        include_str!("addresses.zu"),
        include_str!("certificate.zu")
    ),
    ..Package::new("net", "Sockets and addresses.")
};

pub const TCP_CLASS: ClassDef = ClassDef::new(TCP_STREAM, "TcpStream")
    .methods(TCP_TABLES)
    .class_methods(TCP_CLASS_TABLES);
static TCP_TABLES: &[&[Native]] = &[
    &METHODS,
    &options::METHODS,
    &stream::METHODS,
    &stream::OPENERS,
    &stream::TCP_OPTIONS,
];
static TCP_CLASS_TABLES: &[&[Native]] = &[&documented![
    /// A socket to `connect` or `bind`.
    function!("<make>", |vm: &mut Vm| Socket::default().of(vm, TCP_STREAM)),
]];

pub const UNIX_CLASS: ClassDef = ClassDef::new(UNIX_STREAM, "UnixStream")
    .methods(UNIX_TABLES)
    .class_methods(UNIX_CLASS_TABLES);
static UNIX_TABLES: &[&[Native]] = &[
    &METHODS,
    &options::METHODS,
    &stream::METHODS,
    &stream::OPENERS,
];
static UNIX_CLASS_TABLES: &[&[Native]] = &[&documented![
    /// A socket to `connect` or `bind`.
    function!("<make>", |vm: &mut Vm| Socket::default().of(vm, UNIX_STREAM)),
]];

pub const UDP_CLASS: ClassDef = ClassDef::new(UDP_SOCKET, "UdpSocket")
    .methods(UDP_TABLES)
    .class_methods(UDP_CLASS_TABLES);
static UDP_TABLES: &[&[Native]] = &[&METHODS, &options::METHODS, &datagram::METHODS];
static UDP_CLASS_TABLES: &[&[Native]] = &[&documented![
    /// A socket to `bind`.
    function!("<make>", |vm: &mut Vm| Socket::default().of(vm, UDP_SOCKET)),
]];

pub const ADDRESS_CLASS: ClassDef = ClassDef::new(SOCKET_ADDRESS, "SocketAddr")
    .methods(ADDRESS_TABLES)
    .class_methods(ADDRESS_CLASS_TABLES);
static ADDRESS_TABLES: &[&[Native]] = &[&address::METHODS];
static ADDRESS_CLASS_TABLES: &[&[Native]] = &[&address::CLASS_METHODS];

/// What every class of socket has.
static METHODS: [Native; 7] = documented![
    method!("@new", initialise),
    /// Closes it.
    method!(close),
    /// The SocketAddr of this end. For a UnixStream it is a path, or nil.
    method!(local_address),
    /// The SocketAddr of the other end. For a UnixStream it is a path, or nil.
    method!(peer_address),
    /// Whether it is open, and has a peer.
    method!(is_connected),
    /// Whether it is open, and `bind` gave it its address.
    method!(is_bound),
    /// Its class and addresses, as text.
    method!(to_string),
];

#[derive(Clone, Default)]
enum Endpoint {
    #[default]
    Unused,
    Listening(Listener),
    Connected(Stream),
    Datagrams(Datagrams),
    Moved,
    /// A `TlsStream` has taken its connection.
    Secured,
}

#[derive(Clone, Default)]
struct State {
    endpoint: Endpoint,
    read_timeout: Option<Duration>,
    write_timeout: Option<Duration>,
    non_blocking: bool,
}

/// Its state is shared only with a wait or a move that is under way.
#[derive(Clone, Default)]
pub struct Socket(Arc<Mutex<State>>);

impl Trace for Socket {
    fn trace(&self, _: &mut Tracer) {}
}

/// Descriptors are scarcer than memory, so a socket that is dropped open must bring a collection nearer.
impl Object for Socket {
    fn footprint(&self) -> usize {
        32 << 10
    }
}

pub type Handle = Gc<Socket>;

arguments! { Handle, "a socket", Value::cast; }

/// A new socket, and its class.
struct Made(ClassId, State);

impl Made {
    fn connected(class: ClassId, stream: Stream) -> Made {
        Made(
            class,
            State {
                endpoint: Endpoint::Connected(stream),
                ..State::default()
            },
        )
    }
}

impl Answer for Made {
    fn answer(self, vm: &mut Vm) -> Outcome {
        Ok(Socket(Arc::new(self.1.into())).of(vm, self.0))
    }
}

/// A socket on its way to another isolate.
pub struct Moving {
    class: ClassId,
    from: Socket,
    carried: Mutex<Option<State>>,
}

impl Traveller for Moving {
    fn depart(&self) {
        *self.carried.lock() = Some(self.from.give_up(Endpoint::Moved));
    }

    fn turn_back(&self) {
        if let Some(state) = self.carried.lock().take() {
            *self.from.0.lock() = state;
        }
    }

    fn arrive(&self, vm: &mut Vm) -> Outcome {
        match self.carried.lock().take() {
            Some(state) => Made(self.class, state).answer(vm),
            None => vm.fail(
                ISOLATE_ERROR,
                "this value held a socket, which another reader has taken",
            ),
        }
    }
}

impl Socket {
    fn of(self, vm: &mut Vm, class: ClassId) -> Value {
        vm.alloc(class, self).value()
    }

    pub fn moving(&self, class: ClassId) -> Moving {
        Moving {
            class,
            from: self.clone(),
            carried: Mutex::default(),
        }
    }

    fn give_up(&self, left: Endpoint) -> State {
        std::mem::replace(
            &mut self.0.lock(),
            State {
                endpoint: left,
                ..State::default()
            },
        )
    }

    pub fn listener(&self) -> io::Result<Listener> {
        match &self.0.lock().endpoint {
            Endpoint::Listening(listener) => Ok(listener.clone()),
            other => Err(other.unfit()),
        }
    }
}

impl Endpoint {
    /// Why a call that needs another kind of endpoint fails.
    fn unfit(&self) -> io::Error {
        io::Error::other(match self {
            Endpoint::Unused => "the socket is neither bound nor connected",
            Endpoint::Listening(_) => "the socket is listening",
            Endpoint::Connected(_) => "the socket is connected",
            Endpoint::Datagrams(_) => "the socket is bound",
            Endpoint::Moved => "the socket was moved to another isolate",
            Endpoint::Secured => "the socket now belongs to a TlsStream",
        })
    }

    fn stream(self) -> io::Result<Stream> {
        match self {
            Endpoint::Connected(stream) => Ok(stream),
            other => Err(other.unfit()),
        }
    }

    /// Lends the system's socket, for its addresses and options.
    fn with_socket<T>(self, call: impl FnOnce(&socket2::Socket) -> io::Result<T>) -> io::Result<T> {
        match self {
            Endpoint::Listening(listener) => listener.with_socket(call),
            Endpoint::Datagrams(socket) => socket.with_socket(|it| call(&SockRef::from(it))),
            other => other.stream()?.with_socket(call),
        }
    }

    fn datagrams(self) -> io::Result<Datagrams> {
        match self {
            Endpoint::Datagrams(socket) => Ok(socket),
            other => Err(other.unfit()),
        }
    }
}

/// Nil and zero mean no limit.
pub fn limit(milliseconds: Option<usize>) -> Option<Duration> {
    milliseconds
        .filter(|&ms| ms > 0)
        .map(|ms| Duration::from_millis(ms.min(u32::MAX as usize) as u64))
}

fn state(vm: &Vm, socket: Handle) -> State {
    vm[socket].0.lock().clone()
}

fn perform<T: Answer>(
    vm: &mut Vm,
    call: &'static str,
    timeout: Option<Duration>,
    work: impl Future<Output = io::Result<T>> + Send + 'static,
) -> Outcome {
    let how = wait::on_socket(vm, call, timeout);
    vm.wait(how, work, move |vm, result, _| {
        wait::polled(vm, result.is_ok());
        vm.check(result, call).answer(vm)
    })
}

#[derive(Clone, Copy)]
enum Operation {
    Read,
    Write,
    Shutdown,
}

/// Reads, writes or shuts down, as the socket's timeouts and mode say.
fn transfer<T: Answer, F: Future<Output = io::Result<T>> + Send>(
    vm: &mut Vm,
    socket: Handle,
    operation: Operation,
    work: impl FnOnce(Endpoint) -> F + Send + 'static,
) -> Outcome {
    let State {
        endpoint,
        read_timeout,
        write_timeout,
        non_blocking,
    } = state(vm, socket);
    let (call, timeout) = match operation {
        Operation::Read => ("read", read_timeout),
        Operation::Write => ("write", write_timeout),
        Operation::Shutdown => ("shutdown", write_timeout),
    };
    perform(vm, call, timeout, async move {
        match non_blocking {
            true => futures_lite::future::poll_once(work(endpoint))
                .await
                .ok_or(io::ErrorKind::WouldBlock)?,
            false => work(endpoint).await,
        }
    })
}

/// Gives an unused socket its endpoint.
fn establish(
    vm: &mut Vm,
    socket: Handle,
    call: &'static str,
    timeout: Option<Duration>,
    made: impl Future<Output = io::Result<Endpoint>> + Send + 'static,
) -> Outcome {
    let (before, socket) = (state(vm, socket).endpoint, vm[socket].clone());
    perform(vm, call, timeout, async move {
        let Endpoint::Unused = before else {
            return Err(before.unfit());
        };
        let endpoint = made.await?;
        socket.0.lock().endpoint = endpoint;
        Ok(())
    })
}

fn initialise(vm: &mut Vm, this: Value, _: Rest) -> Outcome {
    let class = subclass::native_parent(vm, this.class()).unwrap_or(TCP_STREAM);
    subclass::initialise(vm, this, Made(class, State::default()))
}

fn close(vm: &mut Vm, socket: Handle) -> Outcome {
    let state = state(vm, socket);
    let timeout = match state.non_blocking {
        true => Some(Duration::ZERO),
        false => state.write_timeout,
    };
    match state.endpoint {
        Endpoint::Listening(listener) => listener.close(),
        Endpoint::Connected(stream) => match stream.end_tls(timeout) {
            Some(ending) => return perform(vm, "close", None, ending),
            None => stream.close(),
        },
        Endpoint::Datagrams(socket) => socket.close(),
        Endpoint::Unused | Endpoint::Moved | Endpoint::Secured => {}
    }
    Ok(Value::NIL)
}

/// A SocketAddr, or for a Unix socket its path or nil.
impl Answer for SockAddr {
    fn answer(self, vm: &mut Vm) -> Outcome {
        match self.as_socket() {
            Some(address) => address.answer(vm),
            None => self.as_pathname().map(text_of).answer(vm),
        }
    }
}

fn find_local_address(vm: &Vm, socket: Handle) -> io::Result<SockAddr> {
    state(vm, socket).endpoint.with_socket(|it| it.local_addr())
}

fn find_peer_address(vm: &Vm, socket: Handle) -> io::Result<SockAddr> {
    state(vm, socket).endpoint.with_socket(|it| it.peer_addr())
}

fn local_address(vm: &mut Vm, socket: Handle) -> Outcome<SockAddr> {
    vm.check(find_local_address(vm, socket), "find the local address")
}

fn peer_address(vm: &mut Vm, socket: Handle) -> Outcome<SockAddr> {
    vm.check(find_peer_address(vm, socket), "find the peer's address")
}

fn is_connected(vm: &mut Vm, socket: Handle) -> bool {
    match state(vm, socket).endpoint {
        Endpoint::Connected(stream) => !stream.is_closed(),
        _ => find_peer_address(vm, socket).is_ok(),
    }
}

fn is_bound(vm: &mut Vm, socket: Handle) -> bool {
    match state(vm, socket).endpoint {
        Endpoint::Connected(_) => false,
        _ => find_local_address(vm, socket).is_ok(),
    }
}

fn to_string(vm: &mut Vm, socket: Handle) -> String {
    let spell = |address: io::Result<SockAddr>| {
        let address = address.ok()?;
        let internet = address.as_socket().map(|it| it.to_string());
        internet.or_else(|| address.as_pathname().map(text_of))
    };
    let local = spell(find_local_address(vm, socket));
    let peer = spell(find_peer_address(vm, socket));
    let condition = match (local, peer, is_connected(vm, socket)) {
        (Some(local), Some(peer), _) => format!("{local} -> {peer}"),
        (_, _, true) => "connected".to_owned(),
        (Some(local), _, false) => format!("listening on {local}"),
        (None, _, false) => "unconnected".to_owned(),
    };
    format!("<{} {condition}>", class_name(socket.value().class()))
}
