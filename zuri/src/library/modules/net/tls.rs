//! The `net.tls` module.

use std::io;

use futures_lite::future::poll_once;
use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::io::Stream;
use shared_runtime::io::tls::Settings;
use shared_runtime::lane::Traveller;
use shared_runtime::vm::{ClassDef, Native, Outcome, Vm};
use shared_runtime::{documented, object};

use super::{Endpoint, Handle, Made, Operation, certificate, perform, state, stream, transfer};
use crate::library::error::{NOT_IMPLEMENTED_ERROR, Raise, VALUE_ERROR};
use crate::library::native::{Data, Rest, Text, arguments, each_of, function, method};
use crate::library::package::Package;
use crate::library::{TLS_CONFIG, TLS_STREAM, subclass};

pub static PACKAGE: Package = Package {
    classes: &[TLS_STREAM, TLS_CONFIG],
    source: "# See `net.PeerCertificate`.\nconst PeerCertificate = net.PeerCertificate\n",
    ..Package::new(
        "net.tls",
        "Another way to import `TlsStream` and `TlsConfig`.",
    )
};

pub const STREAM_CLASS: ClassDef = ClassDef::new(TLS_STREAM, "TlsStream")
    .methods(STREAM_TABLES)
    .class_methods(STREAM_CLASS_TABLES);
static STREAM_TABLES: &[&[Native]] = &[
    &super::METHODS,
    &super::options::METHODS,
    &stream::METHODS,
    &stream::TCP_OPTIONS,
    &METHODS,
];
static STREAM_CLASS_TABLES: &[&[Native]] = &[&documented![
    /// `socket, config, host` Starts TLS as the client of a connected TcpStream.
    function!(connect),
    /// `socket, config` Starts TLS as the server of an accepted TcpStream.
    function!(accept),
]];

pub const CONFIG_CLASS: ClassDef = ClassDef::new(TLS_CONFIG, "TlsConfig")
    .methods(CONFIG_TABLES)
    .class_methods(CONFIG_CLASS_TABLES);
static CONFIG_TABLES: &[&[Native]] = &[&CONFIG_METHODS];
static CONFIG_CLASS_TABLES: &[&[Native]] = &[&documented![
    /// Settings that trust the system's authorities.
    function!("<make>", |vm: &mut Vm| Config::default().arrive(vm)),
]];

static METHODS: [Native; 3] = documented![
    /// The other end's PeerCertificate, or nil.
    method!(peer_certificate),
    /// The application protocol that both ends agreed on, or nil.
    method!(alpn_protocol),
    /// Sends what it can, and gives whether nothing is left.
    method!(try_flush),
];
static CONFIG_METHODS: [Native; 8] = documented![
    method!("@new", |vm: &mut Vm, this: Value, _: Rest| {
        let config = vm.alloc(TLS_CONFIG, Config::default());
        subclass::initialise(vm, this, config)
    }),
    /// `chain, key` Sets this end's certificates and private key, in PEM.
    method!(set_cert_chain),
    /// `name` Accepts 'native', for the system's authorities, which are always used. 'bundled' is not supported.
    method!(set_root_store),
    /// `pem` Trusts a further authority.
    method!(add_ca_pem),
    /// `min?, max?` Limits the versions of TLS. Each is '1.2' or '1.3'.
    method!(set_versions),
    /// `names` Sets the application protocols to offer, most wanted first.
    method!(set_alpn),
    /// `on` Whether to trust any certificate.
    method!("set_insecure", |vm: &mut Vm, it: Gc<Config>, on: bool| vm.edit(it).0.insecure = on),
    /// `on` Whether a server demands a certificate of its clients.
    method!("require_client_cert", |vm: &mut Vm, it: Gc<Config>, on: bool| {
        vm.edit(it).0.requires_client_certificate = on
    }),
];

#[derive(Clone, Default)]
pub struct Config(pub Settings);

object!(Config);

arguments! { Gc<Config>, "a TlsConfig", Value::cast; }

impl Traveller for Config {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        Ok(vm.alloc(TLS_CONFIG, self.clone()).value())
    }
}

fn set_cert_chain(vm: &mut Vm, config: Gc<Config>, chain: Data, key: Data) -> Outcome<()> {
    let (chain, key) = (chain.bytes(vm).to_vec(), key.bytes(vm).to_vec());
    let set = vm.edit(config).0.set_identity(&chain, &key);
    vm.check(set, "use the certificate")
}

fn set_root_store(vm: &mut Vm, _: Gc<Config>, name: Text) -> Outcome<()> {
    match &*name {
        "native" => Ok(()),
        "bundled" => vm.fail(
            NOT_IMPLEMENTED_ERROR,
            "the 'bundled' root store is not supported: use 'native'",
        ),
        other => vm.fail(VALUE_ERROR, format!("'{other}' is not a root store")),
    }
}

fn add_ca_pem(vm: &mut Vm, config: Gc<Config>, pem: Data) -> Outcome<()> {
    let pem = pem.bytes(vm).to_vec();
    let added = vm.edit(config).0.add_authorities(&pem);
    vm.check(added, "trust the authority")
}

fn set_versions(
    vm: &mut Vm,
    config: Gc<Config>,
    min: Option<Text>,
    max: Option<Text>,
) -> Outcome<()> {
    let set = vm
        .edit(config)
        .0
        .set_versions(min.as_deref(), max.as_deref());
    vm.check(set, "set the versions")
}

fn set_alpn(vm: &mut Vm, config: Gc<Config>, names: Gc<List>) -> Outcome<()> {
    let names = each_of::<Text>(vm, "set_alpn", names)?;
    let names = names.iter().map(|name| name.as_bytes().to_vec()).collect();
    let set = vm.edit(config).0.set_protocols(names);
    vm.check(set, "set the protocols")
}

fn connect(vm: &mut Vm, socket: Handle, config: Gc<Config>, host: Text) -> Outcome {
    let (settings, host) = (vm[config].0.clone(), host.to_string());
    secure(vm, socket, async move |stream| {
        settings.connector().await?.secure(&stream, &host).await
    })
}

fn accept(vm: &mut Vm, socket: Handle, config: Gc<Config>) -> Outcome {
    let acceptor = vm[config].0.acceptor();
    secure(vm, socket, async move |stream| {
        acceptor?.secure(&stream).await
    })
}

/// Takes the socket's connection, and closes it if the handshake fails.
fn secure<F: Future<Output = io::Result<()>> + Send>(
    vm: &mut Vm,
    socket: Handle,
    handshake: impl FnOnce(Stream) -> F + Send + 'static,
) -> Outcome {
    let stream = vm.check(state(vm, socket).endpoint.stream(), "start TLS")?;
    let taken = vm[socket].give_up(Endpoint::Secured);
    perform(vm, "start TLS", taken.read_timeout, async move {
        handshake(stream).await.map(|()| Made(TLS_STREAM, taken))
    })
}

fn peer_certificate(vm: &mut Vm, socket: Handle) -> Outcome {
    let stream = vm.check(state(vm, socket).endpoint.stream(), "find the certificate")?;
    match stream.peer_certificate() {
        Some(der) => certificate::describe(vm, der),
        None => Ok(Value::NIL),
    }
}

fn alpn_protocol(vm: &mut Vm, socket: Handle) -> Outcome<Option<String>> {
    let stream = vm.check(state(vm, socket).endpoint.stream(), "find the protocol")?;
    let name = stream.application_protocol();
    Ok(name.map(|name| String::from_utf8_lossy(&name).into_owned()))
}

/// Whether nothing is left to send.
fn try_flush(vm: &mut Vm, socket: Handle) -> Outcome {
    transfer(vm, socket, Operation::Write, async |it| {
        Ok(poll_once(it.stream()?.write_all(Vec::new()))
            .await
            .transpose()?
            .is_some())
    })
}
