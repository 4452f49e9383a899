use std::io;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Dict, Gc, List, Value};
use shared_runtime::lane::Traveller;
use shared_runtime::library::http::{
    self, Body, Client, IdlePolicy, Proxy, ProxyVariables, Request, Response, Route, Version,
};
use shared_runtime::object;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::headers::{self, Headers};
use super::{checked, perform, size_limit};
use crate::concurrency::moving::{Owned, Resource};
use crate::library::modules::net::{limit, tls};
use crate::library::modules::os::environment;
use crate::library::native::{
    Answer, Argument, Data, Text, arguments, each_of, function, wrong_type,
};
use crate::library::{HTTP_PART, dict};

struct Connections(Client);

object!(Connections);

impl Traveller for Connections {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        Ok(vm.alloc(HTTP_PART, Connections(self.0.duplicate())).value())
    }
}

type Unread = Owned<Body>;

impl Resource for Body {
    const NAME: &str = "response body";
    const CLASS: ClassId = HTTP_PART;
}

pub fn traveller(vm: &Vm, part: Value) -> Option<Box<dyn Traveller>> {
    match vm.get::<Connections>(part) {
        Some(Connections(client)) => Some(Box::new(Connections(client.duplicate()))),
        None => vm.get(part).map(Unread::traveller),
    }
}

arguments! {
    Gc<Connections>, "a client", Value::cast;
    Gc<Unread>, "a body", Value::cast;
}

pub static FUNCTIONS: [Native; 7] = [
    function!("_connections", connections),
    function!("_keep_cookies", |vm: &mut Vm, it: Gc<Connections>| vm
        .edit(it)
        .0
        .keep_cookies()),
    function!("_close_idle", |vm: &mut Vm, it: Gc<Connections>| vm[it]
        .0
        .close_idle()),
    function!("_send", send),
    function!("_read", read),
    function!("_read_all", read_all),
    function!("_abandon", abandon),
];

/// Keeps the cookies of the client that it replaces.
fn connections(
    vm: &mut Vm,
    old: Option<Gc<Connections>>,
    verify: bool,
    proxy: Option<Text>,
    trusts_environment: bool,
    authorities: Gc<List>,
    config: Option<Gc<tls::Config>>,
) -> Outcome {
    let authorities = each_of::<Data>(vm, "add_ca", authorities)?;
    let client = old
        .map(|old| vm[old].0.clone())
        .unwrap_or_default()
        .rerouted(|route| {
            *route = Route::default();
            route.tls = config
                .map(|config| vm[config].0.clone())
                .unwrap_or_default();
            route.tls.insecure |= !verify;
            route.proxy = match proxy {
                Some(proxy) => Proxy::At(http::url(&proxy)?),
                None if trusts_environment => Proxy::FromEnvironment,
                None => Proxy::Never,
            };
            authorities
                .iter()
                .try_for_each(|pem| route.tls.add_authorities(pem.bytes(vm)))
        });
    let client = checked(vm, client)?;
    Ok(vm.alloc(HTTP_PART, Connections(client)).value())
}

/// The value of a setting that the program may have given any type.
pub fn setting<T: Argument>(vm: &mut Vm, name: &str, value: Value) -> Outcome<T> {
    T::read(value).map_or_else(|| wrong_type(vm, name, 1, T::EXPECTED, value), Ok)
}

fn send(
    vm: &mut Vm,
    client: Gc<Connections>,
    url: Text,
    headers: headers::Handle,
    body: Data,
    plan: Gc<Dict>,
) -> Outcome {
    let planned = |vm: &Vm, name: &str| vm[plan].get_str(name).unwrap_or_default();
    let method: Text = setting(vm, "request", planned(vm, "method"))?;
    let mut count = |name| setting::<Option<usize>>(vm, name, planned(vm, name));
    let (max_redirects, connect_timeout, read_timeout) = (
        count("max_redirects")?,
        limit(count("connect_timeout")?),
        limit(count("read_timeout")?),
    );
    let max_body_bytes = size_limit(count("max_body_size")?);
    let request = (|| {
        let (method, url, headers) = (
            http::method(&method)?,
            http::url(&url)?,
            vm[headers].to_map()?,
        );
        let body = body.bytes(vm).to_vec().into();
        io::Result::Ok(Request {
            method,
            url,
            headers,
            body,
            max_redirects,
            connect_timeout,
            read_timeout,
            max_body_bytes,
            proxy_variables: ProxyVariables::read(|name| {
                environment::get(name)?.into_string().ok()
            }),
            idle_policy: IdlePolicy::Reconnect,
            keeps_chunks: false,
        })
    })();
    let request = checked(vm, request)?;
    let client = vm[client].0.clone();
    let url = http::without_secrets(&url);
    let place = move |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => {
            io::Error::other(format!("{url}: {error}"))
        }
        kind => io::Error::new(kind, format!("{url}: {error}")),
    };
    perform(vm, async move { client.send(request).await.map_err(place) })
}

pub fn version(version: Version) -> &'static str {
    if version == Version::HTTP_10 {
        "1.0"
    } else {
        "1.1"
    }
}

impl Answer for Response {
    fn answer(self, vm: &mut Vm) -> Outcome {
        let fields = [
            ("status", Value::int(self.status.as_u16().into())),
            ("reason", vm.string(&self.reason)),
            ("version", vm.string(version(self.version))),
            ("headers", Headers::from_map(&self.headers).answer(vm)?),
            ("url", vm.string(self.url.as_str())),
            ("redirects", Value::count(self.redirects)),
            ("body", Unread::alloc(vm, self.body).value()),
        ];
        dict::record(vm, fields).answer(vm)
    }
}

fn read(vm: &mut Vm, body: Gc<Unread>, length: usize) -> Outcome {
    let body = Unread::get(vm, body)?;
    perform(vm, async move { body.read(length).await.map(Vec::from) })
}

fn abandon(vm: &mut Vm, body: Gc<Unread>) -> Outcome<()> {
    Unread::get(vm, body)?.close();
    Ok(())
}

fn read_all(vm: &mut Vm, body: Gc<Unread>) -> Outcome {
    let body = Unread::get(vm, body)?;
    perform(vm, async move { body.read_to_end().await.map(Vec::from) })
}
