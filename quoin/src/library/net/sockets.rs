//! TCP, TLS and name lookup.

use std::io::{self, ErrorKind};
use std::net::IpAddr;

use shared_runtime::heap::Value;
use shared_runtime::io::tls::Settings;
use shared_runtime::io::{Listener, blocking, connect, resolve};
use shared_runtime::library::text;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object};

use crate::library::errors::raise;
use crate::library::io::{failure, wait};
use crate::library::{Arguments, id, streams};

pub static TCP_CLASS_METHODS: &[Native] = &documented![
    /// `address` Connects to 'host:port'.
    Native::new("connect:", 2, |vm, args| {
        let address = address(vm, args)?;
        wait(vm, address.clone(), connect(address), |vm, stream| Ok(streams::wrap(vm, id::TCP_SOCKET, stream)))
    }),
];
pub static TLS_CLASS_METHODS: &[Native] = &documented![
    /// `socket host insecure` Starts TLS on a TcpSocket. If insecure, it trusts any certificate.
    Native::new("wrap:host:insecure:", 4, secure),
];
pub static LISTENER_CLASS_METHODS: &[Native] = &documented![
    /// `address` Listens at 'host:port'. Port 0 picks a free one, and no host means every interface.
    Native::new("listen:", 2, listen),
];
pub static LISTENER_METHODS: &[Native] = &documented![
    /// Waits for a connection, and gives its TcpSocket.
    Native::new("accept", 1, accept),
    /// The port that it listens on.
    Native::new("port", 1, port),
    /// Stops listening.
    Native::new("close", 1, |vm, args| listener(vm, args).map(|it| it.close()).map(|()| Value::NIL)),
    /// Whether it has been closed.
    Native::new("closed?", 1, |vm, args| Ok(listener(vm, args)?.is_closed().into())),
];
pub static DNS_CLASS_METHODS: &[Native] = &documented![
    /// `host` A List of the host's IP addresses.
    Native::new("resolve:", 2, |vm, args| look_up(vm, args, |_| true)),
    /// `host` A List of the host's IPv4 addresses.
    Native::new("resolve4:", 2, |vm, args| look_up(vm, args, IpAddr::is_ipv4)),
    /// `host` A List of the host's IPv6 addresses.
    Native::new("resolve6:", 2, |vm, args| look_up(vm, args, IpAddr::is_ipv6)),
    /// `address` The name of an IP address, or nil.
    Native::new("reverse:", 2, reverse),
];

struct Listening {
    listener: Listener,
    port: u16,
}

object!(Listening);

/// With no host, it means every interface.
fn address(vm: &mut Vm, args: &[Value]) -> Outcome<String> {
    let address = args.text(vm, 1)?;
    match address
        .rsplit_once(':')
        .map(|(host, port)| (host, port.parse::<u16>()))
    {
        Some(("", Ok(port))) => Ok(format!("0.0.0.0:{port}")),
        Some((_, Ok(_))) => Ok(address.to_owned()),
        _ => Err(raise(
            vm,
            id::VALUE_ERROR,
            format!("expected 'host:port', got '{address}'"),
        )),
    }
}

fn listen(vm: &mut Vm, args: &[Value]) -> Outcome {
    let address = address(vm, args)?;
    wait(
        vm,
        address.clone(),
        Listener::bind(address),
        |vm, listener| {
            let address = listener.local_address();
            let port = address
                .map_err(|error| failure(vm, "listen:", &error))?
                .port();
            Ok(vm
                .alloc(id::TCP_LISTENER, Listening { listener, port })
                .value())
        },
    )
}

pub fn listener(vm: &mut Vm, args: &[Value]) -> Outcome<Listener> {
    args.object::<Listening>(vm, 0, "TcpListener")
        .map(|listening| vm[listening].listener.clone())
}

fn accept(vm: &mut Vm, args: &[Value]) -> Outcome {
    let listener = listener(vm, args)?;
    wait(
        vm,
        "accept",
        async move { listener.accept().await },
        |vm, stream| Ok(streams::wrap(vm, id::TCP_SOCKET, stream)),
    )
}

fn port(vm: &mut Vm, args: &[Value]) -> Outcome {
    let listening = args.object::<Listening>(vm, 0, "TcpListener")?;
    Ok(Value::int(vm[listening].port.into()))
}

fn secure(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (host, mut settings) = (
        args.text(vm, 2)?.trim_matches(['[', ']']).to_owned(),
        Settings::default(),
    );
    settings.insecure = args.boolean(vm, 3)?;
    let (subject, stream) = (host.clone(), streams::take(vm, &args[1..])?);
    let handshake = async move {
        settings
            .connector()
            .await?
            .secure(&stream, &host)
            .await
            .map(|()| stream)
    };
    wait(vm, subject, handshake, |vm, stream| {
        Ok(streams::wrap(vm, id::TLS_SOCKET, stream))
    })
}

fn look_up(vm: &mut Vm, args: &[Value], is_wanted: fn(&IpAddr) -> bool) -> Outcome {
    let host = args.text(vm, 1)?;
    wait(
        vm,
        host.to_owned(),
        resolve(format!("{host}:0")),
        move |vm, found| {
            let found: Vec<String> = found
                .iter()
                .map(|it| it.ip())
                .filter(is_wanted)
                .map(|ip| ip.to_string())
                .collect();
            Ok(text::list(vm, found.iter().map(String::as_str)))
        },
    )
}

fn reverse(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text = args.text(vm, 1)?;
    let ip: IpAddr = text
        .parse()
        .map_err(|fault| failure(vm, text, &io::Error::new(ErrorKind::InvalidInput, fault)))?;
    wait(
        vm,
        "reverse:",
        blocking(move || Ok(dns_lookup::lookup_addr(&ip).ok())),
        |vm, name| Ok(name.map_or(Value::NIL, |name| vm.string(&name))),
    )
}
