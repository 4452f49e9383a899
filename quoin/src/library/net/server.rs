//! An HTTP server's connections, and each exchange of a request for a response.

use std::time::Duration;

use shared_runtime::heap::{Bytes, Gc, Value};
use shared_runtime::library::http::{
    self, Entrance, Exchange, Fields, Options, Outgoing, Reply, Responder, Server, StatusCode,
    Version, Writer,
};
use shared_runtime::object;
use shared_runtime::task::Wait;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::{checked, header_pairs, headers_in, sockets};
use crate::concurrency::tasks::duration;
use crate::library::bytes::bytes_in;
use crate::library::errors::fail;
use crate::library::io::wait;
use crate::library::typed::typed;
use crate::library::{Arguments, blocks, id};

pub static CLASS_METHODS: &[Native] = &[Native::new(
    "on:head:body:connections:headTime:idleTime:",
    7,
    open,
)];
pub static STATUS_METHODS: &[Native] = typed! {
    "reasonFor:" |_: Value, code: i64| {
        let status = u16::try_from(code).ok().and_then(|code| StatusCode::from_u16(code).ok());
        status.map_or("", http::reason).to_owned()
    };
    "dateAt:" |_: Value, seconds: i64| {
        http::format_date(std::time::UNIX_EPOCH + Duration::from_secs(seconds.clamp(0, LAST_DATE) as u64))
    };
};
pub static METHODS: &[Native] = &[
    Native::new("next", 1, next),
    Native::new("connections", 1, |vm, args| {
        Ok(Value::count(server(vm, args)?.connections()))
    }),
    Native::new("stop", 1, |vm, args| {
        server(vm, args)
            .map(|it| it.entrance().stop())
            .map(|()| Value::NIL)
    }),
    Native::new("close", 1, |vm, args| {
        server(vm, args).map(|it| it.close()).map(|()| Value::NIL)
    }),
];
pub static EXCHANGE_METHODS: &[Native] = &[
    Native::new("method", 1, |vm, args| {
        exchange(vm, args).map(|it| vm[it].method)
    }),
    Native::new("target", 1, |vm, args| {
        exchange(vm, args).map(|it| vm[it].target)
    }),
    Native::new("version", 1, |vm, args| {
        exchange(vm, args).map(|it| Value::int((vm[it].version != Version::HTTP_10).into()))
    }),
    Native::new("headers", 1, |vm, args| {
        exchange(vm, args)
            .map(|it| vm[it].headers.clone())
            .map(|headers| header_pairs(vm, &headers))
    }),
    Native::new("body", 1, |vm, args| {
        exchange(vm, args)
            .map(|it| vm[it].body.to_vec())
            .map(|it| vm.bytes(it))
    }),
    Native::new("respond:headers:body:", 4, |vm, args| {
        let body = if args[3] == Value::NIL {
            None
        } else {
            Some(bytes_in(vm, args, 3)?)
        };
        let body = body
            .map(|body| vm[body].0.to_vec().into())
            .unwrap_or_default();
        respond(vm, args, body, None)
    }),
    Native::new("stream:headers:with:", 4, stream),
    Native::new("write:", 2, write),
    Native::new("finish", 1, finish),
    Native::new("abandon", 1, |vm, args| {
        let exchange = exchange(vm, args)?;
        let mut exchange = vm.edit(exchange);
        (exchange.responder, exchange.writer) = (None, None);
        Ok(Value::NIL)
    }),
];

/// The end of the year 9999, in seconds.
const LAST_DATE: i64 = 253_402_300_799;

struct Serving(Server);

/// A request, until it has been answered.
struct Pending {
    method: Value,
    target: Value,
    version: Version,
    headers: Fields,
    body: http::Bytes,
    responder: Option<Responder>,
    writer: Option<Writer>,
}

object!(Serving);
object!(Pending: method, target);

fn server(vm: &mut Vm, args: &[Value]) -> Outcome<Server> {
    args.object::<Serving>(vm, 0, "a server")
        .map(|serving| vm[serving].0.clone())
}

fn exchange(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Pending>> {
    args.object(vm, 0, "an exchange")
}

fn open(vm: &mut Vm, args: &[Value]) -> Outcome {
    let options = Options {
        max_head_bytes: args.size(vm, 2)?,
        max_body_bytes: args.size(vm, 3)? as u64,
        max_connections: if args[4] == Value::NIL {
            usize::MAX
        } else {
            args.size(vm, 4)?
        },
        refuses_excess: true,
        head_timeout: duration(vm, args, 5)?,
        idle_timeout: duration(vm, args, 6)?,
        ..Options::default()
    };
    let server = Server::new(Entrance::new(sockets::listener(vm, &args[1..])?), options);
    Ok(vm.alloc(id::HTTP_SERVER, Serving(server)).value())
}

fn hold(
    vm: &mut Vm,
    Exchange {
        method,
        target,
        version,
        headers,
        body,
        responder,
        ..
    }: Exchange,
) -> Value {
    let target = match target
        .path_and_query()
        .filter(|_| target.authority().is_none())
    {
        Some(path) => vm.string(path.as_str()),
        None => vm.string(&target.to_string()),
    };
    let (method, body, responder) = (vm.string(method.as_str()), body.buffered(), Some(responder));
    vm.alloc(
        id::HTTP_EXCHANGE,
        Pending {
            method,
            target,
            version,
            headers,
            body,
            responder,
            writer: None,
        },
    )
    .value()
}

fn next(vm: &mut Vm, args: &[Value]) -> Outcome {
    let server = server(vm, args)?;
    vm.check_may_receive()?;
    match server.try_next() {
        Some(exchange) => Ok(hold(vm, exchange)),
        None => vm.wait(
            Wait::default(),
            async move { server.next().await },
            |vm, exchange, _| Ok(exchange.map_or(Value::NIL, |exchange| hold(vm, exchange))),
        ),
    }
}

fn respond(vm: &mut Vm, args: &[Value], body: Outgoing, writer: Option<Writer>) -> Outcome {
    let (exchange, status) = (exchange(vm, args)?, http::status(args.integer(vm, 1)?));
    let blank = vm[exchange]
        .responder
        .as_ref()
        .map(Responder::blank_headers)
        .unwrap_or_default();
    let reply = Reply {
        status: checked(vm, status)?,
        headers: headers_in(vm, args, 2, blank)?,
        body,
    };
    let mut exchange = vm.edit(exchange);
    if let Some(responder) = exchange.responder.take() {
        responder.respond(reply);
        exchange.writer = writer;
    }
    Ok(Value::NIL)
}

/// Sends a head, and calls a block that writes the body. The block is cancelled if the client leaves.
fn stream(vm: &mut Vm, args: &[Value]) -> Outcome {
    let exchange = exchange(vm, args)?;
    let producer = blocks::block_in(vm, args, 3)?;
    let Some(departure) = vm[exchange].responder.as_ref().map(Responder::departure) else {
        return Err(fail(vm, "this request has been answered already"));
    };
    let (writer, body) = Outgoing::streamed();
    respond(vm, args, body, Some(writer))?;
    departure.produce(vm, None, producer, Value::ABSENT)
}

fn writer(vm: &mut Vm, args: &[Value]) -> Outcome<Writer> {
    let exchange = exchange(vm, args)?;
    vm[exchange]
        .writer
        .clone()
        .ok_or_else(|| fail(vm, "this response is not being streamed"))
}

/// Gives whether the peer is still reading.
fn write(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (writer, chunk) = (
        writer(vm, args)?,
        args.object::<Bytes>(vm, 1, "a String or Bytes")?,
    );
    let chunk = vm[chunk].0.to_vec();
    wait(
        vm,
        "HTTP",
        async move { Ok(writer.write(chunk).await.is_ok()) },
        |_, is_read| Ok(is_read.into()),
    )
}

fn finish(vm: &mut Vm, args: &[Value]) -> Outcome {
    let writer = writer(vm, args)?;
    vm.wait(
        Wait::default(),
        async move { writer.finish().await },
        |_, (), _| Ok(Value::NIL),
    )
}
