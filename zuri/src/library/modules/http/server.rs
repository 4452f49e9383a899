use std::time::Duration;

use shared_runtime::code::Symbol;
use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::io::files::{path_from_text, path_to_text};
use shared_runtime::lane::Traveller;
use shared_runtime::library::http::{
    self, Entrance, Exchange, Options, Outgoing, Reply, Responder, Server, Writer, files, form,
};
use shared_runtime::pool::Background;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{object, symbol};

use super::client::{setting, version};
use super::headers::{self, Headers};
use super::{checked, decode_form, perform};
use crate::concurrency::{task, wait};
use crate::library::HTTP_PART;
use crate::library::error::Raise;
use crate::library::modules::net::{self, limit, tls};
use crate::library::native::{Answer, Callback, Data, Text, arguments, each_of, function};

/// The entrance that a server's isolates share.
#[derive(Clone)]
pub struct Door(Entrance);

/// An isolate answers one request at a time, so what that needs is kept here.
struct Serving {
    server: Server,
    peer: Option<std::net::SocketAddr>,
    responder: Option<Responder>,
    writer: Option<Writer>,
}

struct Admitting(Option<Background<std::io::Result<()>>>);

object!(Door);
object!(Serving);
object!(Admitting);

type Handle = Gc<Serving>;

arguments! {
    Gc<Door>, "an entrance", Value::cast;
    Gc<Admitting>, "an accept loop", Value::cast;
    Handle, "a server", Value::cast;
}

impl Traveller for Door {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        Ok(vm.alloc(HTTP_PART, self.clone()).value())
    }
}

/// A request that crosses to another isolate cannot be answered there. It keeps only its client's address.
struct Peer(Option<std::net::SocketAddr>);

impl Traveller for Peer {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        self.0.answer(vm)
    }
}

pub fn traveller(vm: &Vm, part: Value) -> Option<Box<dyn Traveller>> {
    match vm.get::<Serving>(part) {
        Some(serving) => Some(Box::new(Peer(serving.peer))),
        None => Some(Box::new(vm.get::<Door>(part)?.clone())),
    }
}

/// Takes a server, or the address that a `Peer` arrived as.
fn peer(vm: &mut Vm, serving: Value) -> Outcome {
    match vm.get::<Serving>(serving) {
        Some(serving) => serving.peer.answer(vm),
        None => Ok(serving),
    }
}

pub static FUNCTIONS: [Native; 16] = [
    function!("_door", door),
    function!("_stop", |vm: &mut Vm, door: Gc<Door>| vm[door].0.stop()),
    function!("_admit", admit),
    function!("_admitted", admitted),
    function!("_spawn_worker", task::spawn_unplaced),
    function!("_open", open),
    function!("_cut", |vm: &mut Vm, it: Handle| vm[it].server.close()),
    function!("_flush", |vm: &mut Vm, it: Handle| vm[it].server.flush()),
    function!("_next", next),
    function!("_peer", peer),
    function!("_respond", respond),
    function!("_respond_with_file", respond_with_file),
    function!("_find_file", find_file),
    function!("_stream_body", stream_body),
    function!("_write_body", write_body),
    function!("_end_body", end_body),
];

fn door(vm: &mut Vm, socket: net::Handle, backlog: Option<usize>) -> Outcome {
    let listener = vm.check(vm[socket].listener(), "serve")?;
    Door(match backlog {
        Some(backlog) => Entrance::with_backlog(listener, backlog),
        None => Entrance::new(listener),
    })
    .arrive(vm)
}

fn admit(vm: &mut Vm, door: Gc<Door>, count: Option<usize>) -> Gc<Admitting> {
    let entrance = vm[door].0.clone();
    let admitting =
        Background::start(async move { entrance.admit(count.unwrap_or(usize::MAX)).await });
    vm.alloc(HTTP_PART, Admitting(Some(admitting)))
}

fn admitted(vm: &mut Vm, admitting: Gc<Admitting>) -> Outcome {
    let Some(admitting) = vm.edit(admitting).0.take() else {
        return Ok(Value::NIL);
    };
    let how = wait::interruptible(vm, "serve", None)?;
    vm.wait(how, admitting, |vm, result, _| {
        checked(vm, result).answer(vm)
    })
}

/// `settings` is an `HttpServer`.
fn open(
    vm: &mut Vm,
    door: Gc<Door>,
    settings: Value,
    tls: Option<Gc<tls::Config>>,
) -> Outcome<Handle> {
    let tls = tls.map(|config| vm[config].0.acceptor()).transpose();
    let tls = checked(vm, tls)?;
    let seconds = vm
        .field(settings, symbol!("header_timeout"))
        .unwrap_or_default();
    let seconds = setting::<Option<f64>>(vm, "header_timeout", seconds)?;
    let head_timeout =
        limit(seconds.map(|it| (it * 1000.0).ceil() as usize)).unwrap_or(Duration::MAX);
    let mut count = |name| {
        let value = vm.field(settings, Symbol::new(name)).unwrap_or_default();
        setting::<Option<usize>>(vm, name, value)
            .map(|count| count.filter(|&count| count > 0).unwrap_or(usize::MAX))
    };
    let time = |milliseconds| limit(Some(milliseconds)).unwrap_or(Duration::MAX);
    let options = Options {
        max_head_bytes: count("max_header_size")?,
        max_header_count: count("max_header_count")?,
        max_body_bytes: count("max_body_size")? as u64,
        head_timeout,
        idle_timeout: time(count("keep_alive_timeout")?),
        stall_timeout: time(count("read_timeout")?.max(count("write_timeout")?)),
        max_requests: count("max_keep_alive_requests")?,
        max_connections: count("max_open_connections")?,
        requires_host: true,
        tls,
        ..Options::default()
    };
    let server = Server::new(vm[door].0.clone(), options);
    Ok(vm.alloc(
        HTTP_PART,
        Serving {
            server,
            peer: None,
            responder: None,
            writer: None,
        },
    ))
}

/// Waits for a request, and fills in an `HttpRequest` with it. False once the server has ended.
fn next(vm: &mut Vm, serving: Handle, request: Value) -> Outcome {
    if vm.is_interrupted() {
        return wait::interruptible(vm, "listen", None).and_then(|_| Err(wait::cancelled(vm)));
    }
    if let Some(exchange) = vm[serving].server.try_next() {
        return receive(vm, serving, request, exchange);
    }
    let (server, mut how) = (
        vm[serving].server.clone(),
        wait::interruptible(vm, "listen", None)?,
    );
    how.keep = vm.list_of(&[serving.value(), request]).value();
    vm.wait(
        how,
        async move { server.next().await },
        |vm, exchange, kept| {
            let kept = kept
                .as_list()
                .and_then(|kept| Some((vm[kept][0].cast()?, vm[kept][1])));
            exchange
                .zip(kept)
                .map_or(Ok(Value::FALSE), |(exchange, (serving, request))| {
                    receive(vm, serving, request, exchange)
                })
        },
    )
}

fn receive(vm: &mut Vm, serving: Handle, request: Value, exchange: Exchange) -> Outcome {
    let Exchange {
        method,
        target,
        headers,
        body,
        peer,
        responder,
        ..
    } = exchange;
    let fields = [
        (symbol!("method"), vm.string(method.as_str())),
        (
            symbol!("target"),
            vm.string(target.path_and_query().map_or("", |target| target.as_str())),
        ),
        (
            symbol!("path"),
            vm.string(&form::normal_path(target.path())),
        ),
        (
            symbol!("query"),
            decode_form(vm, target.query().unwrap_or_default().as_bytes()).answer(vm)?,
        ),
        (symbol!("version"), vm.string(version(exchange.version))),
        (symbol!("headers"), Headers(headers).answer(vm)?),
        (symbol!("body"), vm.bytes(body.buffered().into())),
    ];
    fields
        .into_iter()
        .for_each(|(name, value)| _ = vm.set_field(request, name, value));
    let mut serving = vm.edit(serving);
    (serving.peer, serving.responder, serving.writer) = (peer, Some(responder), None);
    Ok(Value::TRUE)
}

fn send(
    vm: &mut Vm,
    serving: Handle,
    status: i64,
    headers: headers::Handle,
    body: Outgoing,
) -> Outcome<()> {
    let blank = vm[serving]
        .responder
        .as_ref()
        .map(Responder::blank_headers)
        .unwrap_or_default();
    let reply = http::status(status).and_then(|status| {
        Ok(Reply {
            status,
            headers: vm[headers].0.add_to(blank)?,
            body,
        })
    });
    let reply = checked(vm, reply)?;
    deliver(vm, serving, reply);
    Ok(())
}

fn respond(
    vm: &mut Vm,
    serving: Handle,
    status: i64,
    headers: headers::Handle,
    body: Data,
) -> Outcome<()> {
    let body = body.bytes(vm).to_vec();
    send(vm, serving, status, headers, body.into())
}

fn find_file(
    vm: &mut Vm,
    root: Text,
    path: Text,
    index_files: Gc<List>,
    allows_dotfiles: bool,
) -> Outcome {
    let index_files = each_of::<Text>(vm, "serve_files", index_files)?;
    let site = files::Site {
        root: path_from_text(&root),
        index_files: index_files.iter().map(|name| name.to_string()).collect(),
        allows_dotfiles,
    };
    let found = site.find(path.to_string());
    perform(vm, async { Ok(found.await.map(path_to_text)) })
}

/// `source` is a `_FileBody`. Gives the status that was sent. Only a plain success with a whole file may turn into a
/// range, or into "not modified".
fn respond_with_file(
    vm: &mut Vm,
    serving: Handle,
    status: i64,
    headers: headers::Handle,
    source: Value,
    asked: headers::Handle,
) -> Outcome {
    let field = |vm: &Vm, name| vm.field(source, Symbol::new(name)).unwrap_or_default();
    let path: Text = setting(vm, "file", field(vm, "path"))?;
    let offset: Option<usize> = setting(vm, "file", field(vm, "offset"))?;
    let length: Option<usize> = setting(vm, "file", field(vm, "length"))?;
    let sends_etag = field(vm, "etag") == Value::TRUE;
    let part = offset.or(length).map(|_| {
        let start = offset.unwrap_or(0) as u64;
        start..length.map_or(u64::MAX, |length| start.saturating_add(length as u64))
    });
    let maps = (|| {
        Ok((
            http::status(status)?,
            vm[headers].to_map()?,
            vm[asked].to_map()?,
        ))
    })();
    let ((status, headers, asked), path) = (checked(vm, maps)?, path_from_text(&path));
    let is_plain = status == http::StatusCode::OK;
    let opening = async move {
        match part {
            Some(part) => files::reply_with_part(path, part).await,
            None if is_plain => files::reply(path, &asked).await,
            None => files::reply(path, &Default::default()).await,
        }
    };
    let how = shared_runtime::task::Wait {
        keep: serving.value(),
        ..Default::default()
    };
    vm.wait(how, opening, move |vm, reply, serving| {
        let mut reply = vm.check(reply, "send the file")?;
        if !sends_etag {
            reply.headers.remove(http::header::ETAG);
        }
        reply.headers.extend(headers);
        reply.status = if is_plain { reply.status } else { status };
        let sent = Value::int(reply.status.as_u16().into());
        serving
            .cast()
            .into_iter()
            .zip([reply])
            .for_each(|(serving, reply)| deliver(vm, serving, reply));
        Ok(sent)
    })
}

fn deliver(vm: &mut Vm, serving: Handle, reply: Reply) {
    if let Some(responder) = vm.edit(serving).responder.take() {
        responder.respond(reply);
    }
}

/// Sends a head, and calls `producer` with `argument` to write the body. If the client leaves, the producer's waits
/// raise. Gives whether it ran to its end.
fn stream_body(
    vm: &mut Vm,
    serving: Handle,
    status: i64,
    headers: headers::Handle,
    Callback(producer): Callback,
    argument: Value,
) -> Outcome {
    let Some(departure) = vm[serving].responder.as_ref().map(Responder::departure) else {
        return Ok(Value::FALSE);
    };
    let (writer, body) = Outgoing::streamed();
    send(vm, serving, status, headers, body)?;
    vm.edit(serving).writer = Some(writer);
    let server = vm[serving].server.clone();
    departure.produce(vm, Some(server), producer, argument)
}

fn write_body(vm: &mut Vm, serving: Handle, chunk: Data) -> Outcome {
    let (Serving { server, writer, .. }, chunk) = (&vm[serving], chunk.bytes(vm).to_vec());
    let (server, writer) = (server.clone(), writer.clone());
    perform(vm, async move {
        let writer = writer.ok_or_else(|| std::io::Error::other("the response has ended"))?;
        server.alongside(writer.write(chunk)).await
    })
}

/// A body that is not complete is cut short, so that the client cannot take it for a whole one.
fn end_body(vm: &mut Vm, serving: Handle, complete: bool) -> Outcome {
    let Some(writer) = vm.edit(serving).writer.take().filter(|_| complete) else {
        return Ok(Value::NIL);
    };
    let server = vm[serving].server.clone();
    perform(vm, async move {
        server.alongside(writer.finish()).await;
        Ok(())
    })
}
