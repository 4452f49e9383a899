//! The `http` module's natives. A response comes back as an array: status, URL, headers and body.

use std::io;
use std::time::{Duration, UNIX_EPOCH};

use shared_runtime::code::ClassId;
use shared_runtime::heap::{List, Object, Trace, Tracer, Value};
use shared_runtime::library::http::{
    self, Body, Bytes, Client, Outgoing, Proxy, ProxyVariables, Request, Response, Route, Writer,
    content, form,
};
use shared_runtime::object;
use shared_runtime::pool::Background;
use shared_runtime::task::Wait;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::Module;
use super::error::value_error;
use super::shell::process;
use super::text::Text;
use super::value::{cast, count, integer, string};

pub static HTTP: Module = Module::new(
    "http",
    "An HTTP client.",
    &[FUNCTIONS],
    &[include_str!("source/http.dol")],
);

/// The last second of the year 9999.
const LATEST_DATE: u64 = 253_402_300_799;
/// A body may hold a descriptor, so it counts for this much towards a collection.
const BODY_WEIGHT: usize = 32 * 1024;

struct Connections(Client);

/// A request whose body is still being written.
struct Upload(Option<(Writer, Background<io::Result<Response>>)>);

/// With the URL that it comes from.
#[derive(Clone)]
struct Unread(Body, String);

object!(Connections);
object!(Upload);

impl Trace for Unread {
    fn trace(&self, _: &mut Tracer) {}
}

impl Object for Unread {
    fn footprint(&self) -> usize {
        BODY_WEIGHT
    }
}

static FUNCTIONS: &[Native] = &[
    Native::new("_connections", 6, connections),
    Native::new("_close_idle", 1, |vm, args| {
        client(vm, args[0])
            .map(|it| it.close_idle())
            .and(Ok(Value::NIL))
    }),
    Native::new("_send", 5, send),
    Native::new("_begin_upload", 4, begin_upload),
    Native::new("_upload", 2, upload),
    Native::new("_finish_upload", 2, finish_upload),
    Native::new("_abort_upload", 1, |vm, args| {
        cast::<Upload>(vm, args[0], "an upload")
            .map(|it| vm.edit(it).0 = None)
            .and(Ok(Value::NIL))
    }),
    Native::new("_body_chunk", 1, |vm, args| {
        read(vm, args[0], async |body| body.read(usize::MAX).await)
    }),
    Native::new("_body_line", 1, |vm, args| {
        read(vm, args[0], async |body| body.read_line().await)
    }),
    Native::new("_body_rest", 1, |vm, args| {
        read(vm, args[0], async |body| body.read_to_end().await)
    }),
    Native::new("_body_start", 2, |vm, args| {
        let size = count(vm, args[1], "the size", 0)?;
        read(vm, args[0], async move |body| body.read_exactly(size).await)
    }),
    Native::new("_body_close", 1, |vm, args| {
        cast::<Unread>(vm, args[0], "a body")
            .map(|it| vm[it].0.close())
            .and(Ok(Value::NIL))
    }),
    Native::new("_body_text", 2, body_text),
    Native::new("_without_secrets", 1, |vm, args| {
        let shown = http::without_secrets(&string(vm, args[0])?);
        Ok(vm.string(&shown))
    }),
    Native::new("_format_date", 1, format_date),
    Native::new("_parse_date", 1, |vm, args| {
        let date = http::parse_date(&string(vm, args[0])?)
            .ok()
            .and_then(|date| date.duration_since(UNIX_EPOCH).ok());
        Ok(date.map_or(Value::NIL, |since| vm.integer(since.as_secs())))
    }),
    Native::new("_boundary", 0, |vm, _| {
        refuse(vm, form::Multipart::random()).map(|it| vm.string(&it.boundary))
    }),
    Native::new("_part_head", 4, part_head),
];

/// For a mistake in what the program asked for.
fn refuse<T>(vm: &mut Vm, result: io::Result<T>) -> Outcome<T> {
    result.map_err(|error| value_error(vm, error.to_string()))
}

fn optional(vm: &mut Vm, value: Value) -> Outcome<Option<String>> {
    if value.is_nil() {
        Ok(None)
    } else {
        string(vm, value).map(|text| Some(text.to_string()))
    }
}

fn bytes(vm: &mut Vm, value: Value) -> Outcome<Vec<u8>> {
    Ok(Text::of(vm, value)?.bytes(vm).to_vec())
}

/// Takes a Unix socket, a proxy (true for the system's), `cookies`, an authority, an identity and `insecure`.
fn connections(vm: &mut Vm, args: &[Value]) -> Outcome {
    let proxy = match args[1] {
        Value::TRUE => Proxy::FromEnvironment,
        given => match optional(vm, given)? {
            Some(url) => Proxy::At(refuse(vm, http::url(&url))?),
            None => Proxy::Never,
        },
    };
    let mut route = Route {
        unix_socket: optional(vm, args[0])?.map(Into::into),
        proxy,
        ..Route::default()
    };
    route.tls.insecure = args[5] == Value::TRUE;
    if !args[3].is_nil() {
        let pem = bytes(vm, args[3])?;
        refuse(vm, route.tls.add_authorities(&pem))?;
    }
    if !args[4].is_nil() {
        let pem = bytes(vm, args[4])?;
        let set = route.tls.set_identity(&pem, &pem);
        set.map_err(|error| {
            value_error(
                vm,
                format!("{error} (an identity must be PEM; PKCS#12 is not supported)"),
            )
        })?;
    }
    let mut client = Client::new(route);
    if args[2] == Value::TRUE {
        client.keep_cookies();
    }
    Ok(vm.alloc(ClassId::INTERNAL, Connections(client)).value())
}

fn client(vm: &mut Vm, value: Value) -> Outcome<Client> {
    cast::<Connections>(vm, value, "a client").map(|it| vm[it].0.clone())
}

/// As the strand's `env` has them.
fn proxy_variables(vm: &mut Vm) -> ProxyVariables {
    let overrides = process::overrides(vm);
    ProxyVariables::read(
        |wanted| match overrides.iter().find(|(name, _)| name == wanted) {
            Some((_, value)) => value.clone(),
            None => std::env::var(wanted).ok(),
        },
    )
}

/// Takes a client, a method, a URL and an array of header names and values.
fn prepare(
    vm: &mut Vm,
    args: &[Value],
    body: Outgoing,
) -> Outcome<impl Future<Output = io::Result<Response>> + use<>> {
    let (client, method, url) = (
        client(vm, args[0])?,
        string(vm, args[1])?,
        string(vm, args[2])?,
    );
    let mut request = Request {
        body,
        proxy_variables: proxy_variables(vm),
        ..Request::new(
            refuse(vm, http::method(&method))?,
            refuse(vm, http::url(&url))?,
        )
    };
    let headers = cast::<List>(vm, args[3], "an array")?;
    for pair in vm[headers].to_vec().chunks_exact(2) {
        let (name, value) = (string(vm, pair[0])?, string(vm, pair[1])?);
        refuse(vm, http::add_header(&mut request.headers, &name, &value))?;
    }
    Ok(async move { client.send(request).await })
}

fn wait<T: Send + 'static>(
    vm: &mut Vm,
    url: String,
    work: impl Future<Output = io::Result<T>> + Send + 'static,
    then: fn(&mut Vm, T) -> Value,
) -> Outcome {
    vm.wait(Wait::default(), work, move |vm, result, _| match result {
        Ok(output) => Ok(then(vm, output)),
        Err(error) => {
            let mut url = refuse(vm, http::url(&url))?;
            http::remove_credentials(&mut url);
            let message = format!("{}: {error}", http::without_secrets(url.as_str()));
            let details = [vm.string(&message), vm.string(url.as_str())];
            HTTP.call(vm, "_fail", &details)
        }
    })
}

fn response(
    vm: &mut Vm,
    Response {
        status,
        url,
        headers,
        body,
        ..
    }: Response,
) -> Value {
    let headers = headers
        .iter()
        .flat_map(|(name, value)| [vm.string(name.as_str()), vm.string(&http::text(value))]);
    let headers = headers.collect();
    let parts = vec![
        Value::int(status.as_u16().into()),
        vm.string(url.as_str()),
        vm.list(headers).value(),
        vm.alloc(ClassId::INTERNAL, Unread(body, url.into()))
            .value(),
    ];
    vm.list(parts).value()
}

fn send(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (body, url) = (bytes(vm, args[4])?, string(vm, args[2])?.to_string());
    let sending = prepare(vm, args, body.into())?;
    wait(vm, url, sending, response)
}

fn begin_upload(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (writer, body) = Outgoing::streamed();
    let sending = Background::start(prepare(vm, args, body)?);
    Ok(vm
        .alloc(ClassId::INTERNAL, Upload(Some((writer, sending))))
        .value())
}

/// False once no more is wanted. The reason is then for `finish_upload` to give.
fn upload(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (upload, chunk) = (
        cast::<Upload>(vm, args[0], "an upload")?,
        bytes(vm, args[1])?,
    );
    let Some(writer) = vm[upload].0.as_ref().map(|(writer, _)| writer.clone()) else {
        return Ok(Value::FALSE);
    };
    vm.wait(
        Wait::default(),
        async move { writer.write(chunk).await },
        |_, sent, _| Ok(Value::bool(sent.is_ok())),
    )
}

fn finish_upload(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (upload, url) = (
        cast::<Upload>(vm, args[0], "an upload")?,
        string(vm, args[1])?.to_string(),
    );
    let Some((writer, sending)) = vm.edit(upload).0.take() else {
        return Ok(Value::NIL);
    };
    let finishing = async move {
        writer.finish().await;
        sending.await
    };
    wait(vm, url, finishing, response)
}

fn read<F: Future<Output = io::Result<Bytes>> + Send + 'static>(
    vm: &mut Vm,
    body: Value,
    how: impl FnOnce(Body) -> F,
) -> Outcome {
    let Unread(body, url) = cast::<Unread>(vm, body, "a body").map(|it| vm[it].clone())?;
    wait(vm, url, how(body), |vm, bytes| vm.bytes(bytes.into()))
}

/// Takes a content type and a body.
fn body_text(vm: &mut Vm, args: &[Value]) -> Outcome {
    let content_type = string(vm, args[0])?;
    let decoded = content::decode(&content_type, Text::of(vm, args[1])?.bytes(vm));
    if decoded.is_valid {
        Ok(vm.string(&decoded.text))
    } else {
        let charset = vm.string(decoded.charset);
        HTTP.call(vm, "_refuse_text", &[charset])
    }
}

fn format_date(vm: &mut Vm, args: &[Value]) -> Outcome {
    match u64::try_from(integer(vm, args[0])?) {
        Ok(seconds @ ..=LATEST_DATE) => Ok(vm.string(&http::format_date(
            UNIX_EPOCH + Duration::from_secs(seconds),
        ))),
        _ => Err(value_error(
            vm,
            "an HTTP date must be in the years 1970 to 9999",
        )),
    }
}

fn part_head(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (boundary, name) = (string(vm, args[0])?.to_string(), string(vm, args[1])?);
    let (filename, kind) = (optional(vm, args[2])?, optional(vm, args[3])?);
    let head = form::Multipart { boundary }.head(&name, filename.as_deref(), kind.as_deref());
    refuse(vm, head).map(|head| vm.string(&head))
}
