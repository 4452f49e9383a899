//! An HTTP server, seen from a raw socket.
//!
//! The program prints its port. It answers `/` with `hello`, `/echo` with the request's body, and raises at
//! `/fail`. It allows 1,000 bytes of body, and a second for a head or for idleness.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use super::{Check, Checked, Program, Running, TIME_LIMIT};

pub const CHECKS: &[Check] = &[
    (
        "server",
        "a server refuses what is over its limits, and carries on",
        limits,
    ),
    (
        "server",
        "a server drops slow and idle connections",
        timeouts,
    ),
    (
        "server",
        "a server answers 408 to an upload that stalls",
        stalled_upload,
    ),
    (
        "server",
        "a crowded server keeps its connections in step",
        crowd,
    ),
    (
        "server",
        "a server outlasts a shortage of descriptors",
        shortage,
    ),
];
pub const LEAK_CHECKS: &[Check] = &[(
    "server",
    "a server keeps nothing of finished connections",
    flat,
)];

const LAST: &str = "GET / HTTP/1.1\r\nHost: here\r\nConnection: close\r\n\r\n";

struct Server {
    running: Running,
    port: u16,
}

impl Server {
    fn start(mut command: Command) -> Checked<Server> {
        let mut running = Running::start(&mut command)?;
        Ok(Server {
            port: running.line()?.trim().parse()?,
            running,
        })
    }

    fn send(&self, text: &str) -> io::Result<TcpStream> {
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        socket.set_read_timeout(Some(TIME_LIMIT))?;
        socket.write_all(text.as_bytes()).map(|()| socket)
    }

    /// All that the server says before it hangs up.
    fn ask(&self, text: &str) -> io::Result<String> {
        io::read_to_string(self.send(text)?)
    }
}

fn statuses(replies: &str) -> Vec<&str> {
    replies
        .split("HTTP/1.1 ")
        .skip(1)
        .map(|reply| &reply[..3])
        .collect()
}

fn limits(program: &Program) -> Checked {
    let server = Server::start(program.command())?;
    let post = |framing: &str, body: &str| {
        format!("POST /echo HTTP/1.1\r\nHost: here\r\n{framing}\r\n\r\n{body}")
    };
    let sized = |length| post(&format!("Content-Length: {length}"), &"x".repeat(length));
    let chunked = |length| {
        post(
            "Transfer-Encoding: chunked",
            &format!("{length:x}\r\n{}\r\n0\r\n\r\n", "x".repeat(length)),
        )
    };
    let requests: [(String, &[&str]); 9] = [
        (sized(1000), &["200", "200"]),
        (chunked(1000), &["200", "200"]),
        (sized(1001), &["413"]),
        (sized(3_000_000), &["413"]),
        (chunked(1001), &["413"]),
        (
            post(&format!("Padding: {}", "x".repeat(200_000)), ""),
            &["431"],
        ),
        (
            post("Content-Length: 1\r\nContent-Length: 2", "xx"),
            &["400"],
        ),
        ("nonsense\r\n\r\n".to_owned(), &["400"]),
        (
            "GET /fail HTTP/1.1\r\nHost: here\r\n\r\n".to_owned(),
            &["500", "200"],
        ),
    ];
    for (request, expected) in requests {
        assert_eq!(
            statuses(&server.ask(&(request.clone() + LAST))?),
            expected,
            "{request:.80}"
        );
    }
    Ok(())
}

fn timeouts(program: &Program) -> Checked {
    let server = Server::start(program.command())?;
    let sockets = [
        "",
        "GET / HTTP/1.1\r\nHo",
        "GET / HTTP/1.1\r\nHost: here\r\n\r\n",
    ]
    .map(|text| server.send(text));
    for (socket, expected) in sockets.into_iter().zip([&[][..], &["408"], &["200"]]) {
        assert_eq!(statuses(&io::read_to_string(socket?)?), expected);
    }
    Ok(())
}

/// This takes a minute in Quoin, which has no setting for the limit.
fn stalled_upload(program: &Program) -> Checked {
    let server = Server::start(program.command())?;
    let unfinished = "POST /echo HTTP/1.1\r\nHost: here\r\nContent-Length: 20\r\n\r\nx";
    assert_eq!(statuses(&server.ask(unfinished)?), ["408"]);
    Ok(())
}

/// In a crowd a connection gives up its buffers between requests, and must not lose what was in them.
fn crowd(program: &Program) -> Checked {
    let server = Server::start(program.command())?;
    let _others = (0..300)
        .map(|_| server.send(""))
        .collect::<io::Result<Vec<_>>>()?;
    let mut socket = server.send(&format!(
        "GET / HTTP/1.1\r\nHost: here\r\n\r\n{}",
        &LAST[..20]
    ))?;
    socket.read_exact(&mut [0; 12])?;
    socket.write_all(&LAST.as_bytes()[20..])?;
    assert_eq!(io::read_to_string(socket)?.matches("hello").count(), 2);
    Ok(())
}

fn shortage(program: &Program) -> Checked {
    let server = Server::start(program.after("ulimit -n 32"))?;
    // Only once some of these have been dropped for idleness can the last request be accepted.
    let _idle = (0..40)
        .map(|_| server.send(""))
        .collect::<io::Result<Vec<_>>>()?;
    assert_eq!(statuses(&server.ask(LAST)?), ["200"]);
    Ok(())
}

fn flat(program: &Program) -> Checked {
    const BATCH: usize = 100;
    let server = Server::start(program.command())?;
    let after = |connections: usize| -> Checked<(usize, usize)> {
        for _ in 0..connections / BATCH {
            for socket in (0..BATCH)
                .map(|_| server.send(LAST))
                .collect::<io::Result<Vec<_>>>()?
            {
                assert!(io::read_to_string(socket)?.ends_with("hello"));
            }
        }
        server.running.usage()
    };
    let scale = if program.mode.is_default() {
        10_000
    } else {
        300
    };
    let ((kilobytes, descriptors), later) = (after(3 * scale)?, after(7 * scale)?);
    assert!(
        later.0 < kilobytes + 8192 && later.1 <= descriptors + BATCH,
        "{kilobytes} kB and {descriptors}, then {later:?}"
    );
    Ok(())
}
