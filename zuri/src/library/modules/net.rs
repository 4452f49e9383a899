//! TCP. One class serves as a listener, after `bind()`, and as a connection, after `connect()`.

use std::io;
use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::io::{Listener, Stream, connect};
use shared_runtime::lane::Traveller;
use shared_runtime::object;
use shared_runtime::vm::{Native, Outcome, Vm};

use crate::concurrency::wait;
use crate::library::error::{ISOLATE_ERROR, Raise, VALUE_ERROR};
use crate::library::native::{Answer, Data, arguments, function, method};
use crate::library::package::Package;
use crate::library::{SOCKET_ADDRESS, TCP_STREAM};

pub static PACKAGE: Package = Package {
    classes: &[TCP_STREAM, SOCKET_ADDRESS],
    source: "class Shutdown { static var READ = 0, WRITE = 1, BOTH = 2 }",
    ..Package::new("net")
};

#[derive(Clone, Default)]
enum Endpoint {
    #[default]
    Unused,
    Listening(Listener),
    Connected(Stream),
    Moved,
}

#[derive(Clone, Default)]
struct State {
    endpoint: Endpoint,
    read_timeout: Option<Duration>,
    write_timeout: Option<Duration>,
}

/// Its state is shared only with a wait or a move that is under way.
#[derive(Clone, Default)]
pub struct Socket(Arc<Mutex<State>>);

object!(Socket);

type Tcp = Gc<Socket>;

/// Text such as `host:port`, or a `SocketAddr`, which is a row of that text, the host and the port.
struct Address(Value);

arguments! {
    Tcp, "a TcpStream", Value::cast;
    Address, "an address", |value| (value.as_str().is_some() || value.class() == SOCKET_ADDRESS).then_some(Address(value));
}

impl Address {
    fn part(&self, vm: &Vm, index: usize) -> Value {
        vm.get::<List>(self.0).map_or(self.0, |parts| parts[index])
    }

    fn text(&self, vm: &Vm) -> String {
        self.part(vm, 0).as_str().unwrap_or_default().to_owned()
    }
}

impl Answer for SocketAddr {
    fn answer(self, vm: &mut Vm) -> Outcome {
        let parts = vec![
            vm.string(&self.to_string()),
            vm.string(&self.ip().to_string()),
            Value::int(self.port().into()),
        ];
        Ok(vm.alloc(SOCKET_ADDRESS, List(parts)).value())
    }
}

impl Answer for Socket {
    fn answer(self, vm: &mut Vm) -> Outcome {
        Ok(vm.alloc(TCP_STREAM, self).value())
    }
}

/// A socket on its way to another isolate.
pub struct Moving {
    from: Socket,
    carried: Mutex<Option<State>>,
}

impl Traveller for Moving {
    fn depart(&self) {
        let left = State { endpoint: Endpoint::Moved, ..State::default() };
        *self.carried.lock() = Some(std::mem::replace(&mut self.from.0.lock(), left));
    }

    fn arrive(&self, vm: &mut Vm) -> Outcome {
        match self.carried.lock().take() {
            Some(state) => Socket(Arc::new(state.into())).answer(vm),
            None => vm.fail(ISOLATE_ERROR, "this value held a socket, which another reader has taken"),
        }
    }
}

impl Socket {
    pub fn moving(&self) -> Moving {
        Moving { from: self.clone(), carried: Mutex::default() }
    }
}

impl Endpoint {
    /// Why a call that needs another kind of endpoint fails.
    fn unfit(&self) -> io::Error {
        io::Error::other(match self {
            Endpoint::Unused => "the socket is neither bound nor connected",
            Endpoint::Listening(_) => "the socket is listening",
            Endpoint::Connected(_) => "the socket is connected",
            Endpoint::Moved => "the socket was moved to another isolate",
        })
    }

    fn stream(self) -> io::Result<Stream> {
        match self {
            Endpoint::Connected(stream) => Ok(stream),
            other => Err(other.unfit()),
        }
    }
}

pub static MAKE: [Native; 1] = [function!("<make>", |_: &mut Vm| Socket::default())];

pub static METHODS: [Native; 15] = [
    method!(bind),
    method!("connect", connect_to),
    method!(accept),
    method!(read),
    method!(read_exact),
    method!(read_all),
    method!(read_as_string),
    method!("write", write_all),
    method!(write_all),
    method!(shutdown),
    method!(close),
    method!(local_address),
    method!(peer_address),
    method!("set_read_timeout", |vm: &mut Vm, it: Tcp, ms: Option<usize>| vm[it].0.lock().read_timeout =
        limit(ms)),
    method!("set_write_timeout", |vm: &mut Vm, it: Tcp, ms: Option<usize>| vm[it].0.lock().write_timeout =
        limit(ms)),
];

pub static ADDRESS_METHODS: [Native; 3] = [
    method!("to_string", |vm: &mut Vm, address: Address| address.part(vm, 0)),
    method!("ip", |vm: &mut Vm, address: Address| address.part(vm, 1)),
    method!("port", |vm: &mut Vm, address: Address| address.part(vm, 2)),
];

fn limit(milliseconds: Option<usize>) -> Option<Duration> {
    milliseconds.filter(|&ms| ms > 0).map(|ms| Duration::from_millis(ms.min(u32::MAX as usize) as u64))
}

fn endpoint(vm: &Vm, socket: Tcp) -> Endpoint {
    vm[socket].0.lock().endpoint.clone()
}

fn perform<T: Answer>(
    vm: &mut Vm,
    call: &'static str,
    timeout: Option<Duration>,
    work: impl Future<Output = io::Result<T>> + Send + 'static,
) -> Outcome {
    let how = wait::on_socket(vm, call, timeout);
    vm.wait(how, work, move |vm, result, _| vm.check(result, call).answer(vm))
}

/// Gives an unused socket its endpoint.
fn establish(
    vm: &mut Vm,
    socket: Tcp,
    call: &'static str,
    made: impl Future<Output = io::Result<Endpoint>> + Send + 'static,
) -> Outcome {
    let (before, socket) = (endpoint(vm, socket), vm[socket].clone());
    perform(vm, call, None, async move {
        let Endpoint::Unused = before else { return Err(before.unfit()) };
        let endpoint = made.await?;
        socket.0.lock().endpoint = endpoint;
        Ok(())
    })
}

fn bind(vm: &mut Vm, socket: Tcp, address: Address) -> Outcome {
    let listener = Listener::bind(address.text(vm));
    establish(vm, socket, "bind", async { listener.await.map(Endpoint::Listening) })
}

fn connect_to(vm: &mut Vm, socket: Tcp, address: Address) -> Outcome {
    let stream = connect(address.text(vm));
    establish(vm, socket, "connect", async { stream.await.map(Endpoint::Connected) })
}

fn accept(vm: &mut Vm, socket: Tcp) -> Outcome {
    let endpoint = endpoint(vm, socket);
    perform(vm, "accept", None, async move {
        let Endpoint::Listening(listener) = endpoint else { return Err(endpoint.unfit()) };
        let endpoint = Endpoint::Connected(listener.accept().await?);
        Ok(Socket(Arc::new(State { endpoint, ..State::default() }.into())))
    })
}

fn reading<T: Answer, F: Future<Output = io::Result<T>> + Send>(
    vm: &mut Vm,
    socket: Tcp,
    read: impl FnOnce(Stream) -> F + Send + 'static,
) -> Outcome {
    let State { endpoint, read_timeout, .. } = vm[socket].0.lock().clone();
    perform(vm, "read", read_timeout, async move { read(endpoint.stream()?).await })
}

fn read(vm: &mut Vm, socket: Tcp, length: usize) -> Outcome {
    reading(vm, socket, move |stream| async move { stream.read(length).await })
}

fn read_exact(vm: &mut Vm, socket: Tcp, length: usize) -> Outcome {
    reading(vm, socket, move |stream| async move {
        Some(stream.read_exactly(length).await?)
            .filter(|it| it.len() == length)
            .ok_or(io::ErrorKind::UnexpectedEof.into())
    })
}

fn read_all(vm: &mut Vm, socket: Tcp) -> Outcome {
    reading(vm, socket, |stream| async move { stream.read_to_end().await })
}

fn read_as_string(vm: &mut Vm, socket: Tcp) -> Outcome {
    reading(vm, socket, |stream| async move {
        String::from_utf8(stream.read_to_end().await?).map_err(io::Error::other)
    })
}

fn write_all(vm: &mut Vm, socket: Tcp, data: Data) -> Outcome {
    let (State { endpoint, write_timeout, .. }, bytes) =
        (vm[socket].0.lock().clone(), data.bytes(vm).to_vec());
    perform(vm, "write", write_timeout, async move {
        let length = bytes.len();
        endpoint.stream()?.write_all(bytes).await.map(|()| length)
    })
}

fn shutdown(vm: &mut Vm, socket: Tcp, how: Option<usize>) -> Outcome<()> {
    let Some(&how) = [Shutdown::Read, Shutdown::Write, Shutdown::Both].get(how.unwrap_or(2)) else {
        return vm.fail(VALUE_ERROR, "shutdown() expects Shutdown.READ, Shutdown.WRITE or Shutdown.BOTH");
    };
    vm.check(endpoint(vm, socket).stream().and_then(|stream| stream.shutdown(how)), "shut down")
}

fn close(vm: &mut Vm, socket: Tcp) {
    match endpoint(vm, socket) {
        Endpoint::Listening(listener) => listener.close(),
        Endpoint::Connected(stream) => stream.close(),
        Endpoint::Unused | Endpoint::Moved => {}
    }
}

fn local_address(vm: &mut Vm, socket: Tcp) -> Outcome<SocketAddr> {
    let address = match endpoint(vm, socket) {
        Endpoint::Listening(listener) => listener.local_address(),
        other => other.stream().and_then(|stream| stream.local_address()),
    };
    vm.check(address, "find the local address")
}

fn peer_address(vm: &mut Vm, socket: Tcp) -> Outcome<SocketAddr> {
    vm.check(
        endpoint(vm, socket).stream().and_then(|stream| stream.peer_address()),
        "find the peer's address",
    )
}
