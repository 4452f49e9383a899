//! An HTTP client, against a server that is slow, sends too much, or drops idle connections. Its URL is in `PEER`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use super::{Check, Checked, Program, Running};

pub const CHECKS: &[Check] = &[
    (
        "resend",
        "a request on a dropped connection is resent only when that is safe",
        converse,
    ),
    (
        "long-upload",
        "an upload that makes progress does not time out",
        converse,
    ),
    (
        "huge-body",
        "a response's body obeys --max-heap",
        |program| converse_with(program, &[("BRAID_MAX_HEAP", "8M")]),
    ),
];

const MEGABYTE: u64 = 1 << 20;
const HUGE_BODY_BYTES: u64 = 50 * MEGABYTE;
/// More than the system buffers between two sockets.
const IN_FLIGHT_BYTES: u64 = 16 * MEGABYTE;

fn converse(program: &Program) -> Checked {
    converse_with(program, &[])
}

fn converse_with(program: &Program, variables: &[(&str, &str)]) -> Checked {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            thread::spawn(move || serve(&socket));
        }
    });
    let mut command = program.command();
    command.env("PEER", &url).envs(variables.iter().copied());
    let (text, status) = Running::start(&mut command)?.finish()?;
    program.expect(&format!("{}{status}\n", text.replace(&url, "PEER")))
}

/// Gives a request's path, and the length of its body.
pub fn read_head(reader: &mut impl BufRead) -> io::Result<(String, u64)> {
    let mut lines = reader.lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let path = first.split(' ').nth(1).unwrap_or_default().to_owned();
    let mut length = 0;
    for line in lines {
        let line = line?.to_lowercase();
        if line.is_empty() {
            break;
        }
        if let Some(digits) = line.strip_prefix("content-length: ") {
            length = digits.parse().map_err(io::Error::other)?;
        }
    }
    Ok((path, length))
}

fn discard(reader: &mut impl Read, count: u64) -> io::Result<()> {
    io::copy(&mut reader.take(count), &mut io::sink()).map(drop)
}

fn serve(mut socket: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    loop {
        let (path, mut unread) = read_head(&mut reader)?;
        // The end of the body is read at full speed, as the client has nothing left to write by then.
        while path == "/slowly" && unread > IN_FLIGHT_BYTES {
            discard(&mut reader, MEGABYTE)?;
            unread -= MEGABYTE;
            thread::sleep(Duration::from_millis(100));
        }
        discard(&mut reader, unread)?;
        let length = if path == "/huge" { HUGE_BODY_BYTES } else { 0 };
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n");
        socket.write_all(head.as_bytes())?;
        io::copy(&mut io::repeat(b'x').take(length), &mut socket)?;
        match &*path {
            // Closing with the next request unread resets the connection.
            "/then-reset" => return socket.peek(&mut [0]).map(drop),
            // The next request is read, so it may have had its effect.
            "/then-close" => {
                let (_, length) = read_head(&mut reader)?;
                return discard(&mut reader, length);
            }
            _ => {}
        }
    }
}
