//! Clients of TLS servers. An upload goes to the address in `PEER`.
//!
//! An HTTP client talks to two servers, on the ports in `OPEN_PORT` and `MUTUAL_PORT`.
//!
//! Their certificates are in the folder `CERTIFICATES`. The first shows `self-signed.pem`. The second shows
//! `localhost.pem`, and admits only a client with a certificate from `authority.pem`.

use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use super::peers::read_head;
use super::{Check, Checked, Program, Running};

pub const CHECKS: &[Check] = &[
    (
        "tls-client",
        "a client verifies TLS, and can show an identity",
        converse,
    ),
    (
        "tls-upload",
        "a client that only writes and closes loses nothing",
        upload,
    ),
];

fn converse(program: &Program) -> Checked {
    let folder = crate::root().join("conformance/cases/zuri/network");
    let identity = folder.join("localhost.pem");
    let authority = folder.join("authority.pem");
    let self_signed = folder.join("self-signed.pem");
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(&authority)?)?;
    let open = start(&self_signed, WebPkiClientVerifier::no_client_auth())?;
    let mutual = start(
        &identity,
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?,
    )?;
    let mut command = program.command();
    command
        .env("CERTIFICATES", folder)
        .env("OPEN_PORT", open.to_string())
        .env("MUTUAL_PORT", mutual.to_string());
    let (text, status) = Running::start(&mut command)?.finish()?;
    program.expect(&format!("{text}{status}\n"))
}

/// The server sends session tickets, which the client never reads, and is slow to read the upload.
fn upload(program: &Program) -> Checked {
    let identity = crate::root().join("conformance/cases/zuri/network/self-signed.pem");
    let config = configure(&identity, WebPkiClientVerifier::no_client_auth())?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut command = program.command();
    command.env("PEER", listener.local_addr()?.to_string());
    let server = thread::spawn(move || {
        let connection = ServerConnection::new(config).map_err(io::Error::other)?;
        let mut stream = StreamOwned::new(connection, listener.accept()?.0);
        stream.conn.complete_io(&mut stream.sock)?;
        thread::sleep(Duration::from_millis(300));
        io::copy(&mut stream, &mut io::sink())
    });
    let (text, status) = Running::start(&mut command)?.finish()?;
    if !status.success() {
        return Err(format!("{text}{status}").into());
    }
    let received = server.join().map_err(|_| "the server panicked")??;
    program.expect(&format!("{text}{received} bytes came\n"))
}

#[expect(
    deprecated,
    reason = "the runtime uses ring, so no other provider is built"
)]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn configure(identity: &Path, clients: Arc<dyn ClientCertVerifier>) -> Checked<Arc<ServerConfig>> {
    let chain = vec![CertificateDer::from_pem_file(identity)?];
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(identity)?)?;
    Ok(Arc::new(config))
}

/// Gives the server's port.
fn start(identity: &Path, clients: Arc<dyn ClientCertVerifier>) -> Checked<u16> {
    let config = configure(identity, clients)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            _ = serve(socket, config.clone());
        }
    });
    Ok(port)
}

/// Answers with a body that ends with the connection. At `/cut`, it hangs up without ending TLS.
fn serve(socket: TcpStream, config: Arc<ServerConfig>) -> io::Result<()> {
    let connection = ServerConnection::new(config).map_err(io::Error::other)?;
    let mut stream = StreamOwned::new(connection, socket);
    let (path, _) = read_head(&mut BufReader::new(&mut stream))?;
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\nanswered")?;
    if path != "/cut" {
        stream.conn.send_close_notify();
    }
    stream.flush()
}
