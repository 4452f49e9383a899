//! An HTTP client, against two TLS servers on the ports in `OPEN_PORT` and `MUTUAL_PORT`.
//!
//! Their certificates are in the folder `CERTIFICATES`. The first shows `self-signed.pem`. The second shows
//! `localhost.pem`, and admits only a client with a certificate from `authority.pem`.

use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use super::peers::read_head;
use super::{Check, Checked, Program, Running};

pub const CHECKS: &[Check] = &[(
    "tls-client",
    "a client verifies TLS, and can show an identity",
    converse,
)];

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

#[expect(
    deprecated,
    reason = "the runtime uses ring, so no other provider is built"
)]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// Gives the server's port.
fn start(identity: &Path, clients: Arc<dyn ClientCertVerifier>) -> Checked<u16> {
    let chain = vec![CertificateDer::from_pem_file(identity)?];
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(identity)?)?;
    let config = Arc::new(config);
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
