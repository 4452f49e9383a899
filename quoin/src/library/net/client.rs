//! Sending an HTTP request, and reading the body of its response.

use shared_runtime::heap::{Bytes, Value};
use shared_runtime::io::tls::Settings;
use shared_runtime::library::http::{
    self, Body, Client, IdlePolicy, ProxyVariables, Request, Response, Route, content,
};
use shared_runtime::object;
use shared_runtime::task::Wait;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::{checked, header_pairs, headers_in};
use crate::library::io::wait;
use crate::library::{Arguments, id, strings};

const CHUNK_BYTES: usize = 64 << 10;

pub static CLASS_METHODS: &[Native] = &[
    Native::new("send:to:headers:body:redirects:insecure:", 7, send),
    Native::new("textOf:type:", 3, text_of),
];
pub static BODY_METHODS: &[Native] = &[
    Native::new("readChunk", 1, read_chunk),
    Native::new("readAll", 1, |vm, args| {
        let body = body(vm, args)?;
        wait(
            vm,
            "HTTP",
            async move { body.read_to_end().await },
            |vm, bytes| Ok(vm.bytes(bytes.into())),
        )
    }),
    Native::new("close", 1, |vm, args| {
        body(vm, args).map(|body| body.close()).map(|()| Value::NIL)
    }),
];

/// An isolate's connections. Those that skipped verification are kept apart from the rest.
#[derive(Default)]
struct Clients([Option<Client>; 2]);

struct Download(Body);

object!(Clients);
object!(Download);

fn body(vm: &mut Vm, args: &[Value]) -> Outcome<Body> {
    args.object::<Download>(vm, 0, "a body")
        .map(|download| vm[download].0.clone())
}

/// Gives a List of the next chunk's Bytes and the text of its extensions.
fn read_chunk(vm: &mut Vm, args: &[Value]) -> Outcome {
    let body = body(vm, args)?;
    let reading = async move { body.read_chunk(CHUNK_BYTES).await };
    wait(vm, "HTTP", reading, |vm, (bytes, extensions)| {
        let parts = vec![vm.bytes(bytes.into()), vm.string(&extensions)];
        Ok(vm.list(parts).value())
    })
}

fn client(vm: &mut Vm, insecure: bool) -> Client {
    let make = || {
        let mut tls = Settings::default();
        tls.insecure = insecure;
        Client::new(Route {
            tls,
            ..Route::default()
        })
    };
    vm.state::<Clients>().0[usize::from(insecure)]
        .get_or_insert_with(make)
        .clone()
}

fn text_of(vm: &mut Vm, args: &[Value]) -> Outcome {
    let content_type = args.text(vm, 2)?.to_owned();
    let body = args.object::<Bytes>(vm, 1, "Bytes")?;
    vm.spend_fuel_on(vm[body].0.len());
    let decoded = content::decode(&content_type, &vm[body].0);
    strings::checked(vm, &decoded.text)
}

fn send(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (method, url) = (
        http::method(args.text(vm, 1)?),
        http::url(args.text(vm, 2)?),
    );
    let request = Request {
        headers: headers_in(vm, args, 3, Default::default())?,
        body: vm
            .get(args[4])
            .map(|Bytes(bytes)| bytes.to_vec().into())
            .unwrap_or_default(),
        max_redirects: if args[5] == Value::NIL {
            None
        } else {
            Some(args.size(vm, 5)?)
        },
        proxy_variables: ProxyVariables::read(|name| std::env::var(name).ok()),
        idle_policy: IdlePolicy::Reconnect,
        keeps_chunks: true,
        ..Request::new(checked(vm, method)?, checked(vm, url)?)
    };
    let insecure = args.boolean(vm, 6)?;
    let client = client(vm, insecure);
    vm.wait(
        Wait::default(),
        async move { client.send(request).await },
        |vm, response, _| {
            let Response {
                status,
                reason,
                headers,
                body,
                ..
            } = checked(vm, response)?;
            let parts = vec![
                Value::int(status.as_u16().into()),
                vm.string(&reason),
                header_pairs(vm, &(&headers).into()),
                vm.alloc(id::HTTP_DOWNLOAD, Download(body)).value(),
            ];
            Ok(vm.list(parts).value())
        },
    )
}
