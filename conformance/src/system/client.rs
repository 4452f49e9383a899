//! An HTTP client, against two small servers whose URLs are in `HERE` and `THERE`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;

use super::{Check, Checked, Program, Running};

pub const CHECKS: &[Check] = &[("client", "a client speaks HTTP", converse)];

/// What `/echo` sends back, before the body.
const ECHOED: [&str; 6] = [
    "authorization",
    "content-type",
    "cookie",
    "transfer-encoding",
    "x-note",
    "proxy-authorization",
];

fn converse(program: &Program) -> Checked {
    let (here, there) = (start()?, start()?);
    let mut command = program.command();
    let (text, status) =
        Running::start(command.env("HERE", &here).env("THERE", &there))?.finish()?;
    program.expect(&format!(
        "{}{status}\n",
        text.replace(&here, "HERE").replace(&there, "THERE")
    ))
}

pub fn start() -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|socket| _ = thread::spawn(|| serve(socket)))
    });
    Ok(url)
}

fn line(reader: &mut impl BufRead) -> io::Result<String> {
    reader
        .lines()
        .next()
        .unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
}

fn body(reader: &mut impl BufRead, head: &[String]) -> io::Result<String> {
    if let Some(length) = head
        .iter()
        .find_map(|field| field.strip_prefix("Content-Length: "))
    {
        return io::read_to_string(reader.take(length.parse().map_err(io::Error::other)?));
    }
    let (mut body, mut more) = (
        String::new(),
        head.iter()
            .any(|field| field == "Transfer-Encoding: chunked"),
    );
    while more {
        let length = u64::from_str_radix(&line(reader)?, 16).map_err(io::Error::other)?;
        more = reader.take(length).read_to_string(&mut body)? > 0;
        line(reader)?;
    }
    Ok(body)
}

fn serve(mut socket: TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(socket.try_clone()?);
    for count in 1.. {
        let first = line(&mut reader)?;
        let fields =
            std::iter::from_fn(|| line(&mut reader).ok().filter(|field| !field.is_empty()));
        let mut head: Vec<String> = fields.collect();
        let body = body(&mut reader, &head)?;
        let target = first.split(' ').nth(1).unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let accept = head.iter().find_map(|field| field.strip_prefix("Accept: "));
        let accept = accept.unwrap_or_default().to_owned();
        head.retain(|field| {
            ECHOED
                .iter()
                .any(|name| field.to_lowercase().starts_with(name))
        });
        head.sort();
        let (status, extra, body) = match path {
            "/count" => (200, String::new(), count.to_string()),
            "/accept" => (200, String::new(), accept),
            "/mirror" => (200, String::new(), body),
            "/go" => (
                307,
                format!("Location: {query}\r\nSet-Cookie: seen=yes\r\n"),
                String::new(),
            ),
            "/moved" => (301, "Location: /echo\r\n".to_owned(), String::new()),
            "/latin1" => (
                200,
                "Content-Type: text/plain; charset=latin1\r\nX-Folded: a\r\n b\r\n".to_owned(),
                "é".to_owned(),
            ),
            "/charset" => (
                200,
                format!("Content-Type: text/plain; charset={query}\r\n"),
                body,
            ),
            "/loop" => (302, "Location: /loop\r\n".to_owned(), String::new()),
            "/missing" => (
                404,
                "Expires: Thu, 01 Jan 1970 00:16:40 GMT\r\n".to_owned(),
                r#"{"why": "gone"}"#.to_owned(),
            ),
            "/events" => (
                200,
                String::new(),
                ": hi\r\nevent: tick\r\nretry: 5\r\ndata: a\r\ndata:b\r\n\r\ndata: c".to_owned(),
            ),
            "/binary" => return socket.write_all(b"HTTP/1.1 200 OK\r\n\r\ndata: \xff\n"),
            "/cut" | "/stall" => {
                socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart\n")?;
                return if path == "/cut" {
                    Ok(())
                } else {
                    line(&mut reader).map(drop)
                };
            }
            _ => (200, String::new(), format!("{first} {head:?} {body:?}")),
        };
        let reply = format!(
            "HTTP/1.1 {status} Reason\r\n{extra}Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(reply.as_bytes())?;
    }
    Ok(())
}
