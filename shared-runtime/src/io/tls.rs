//! TLS. A handshake secures a [`Stream`] in place, and it is then read and written as before.

use std::io;
use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::version::{TLS12, TLS13};
use rustls::{
    ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection,
    SupportedProtocolVersion,
};

use super::device::Device;
use super::verifiers::{ClientVerifier, ServerVerifier, Trusted};
use super::{Stream, blocking};
use crate::wake::Queue;

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but needs only a C compiler"
)]
pub(crate) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| rustls::crypto::ring::default_provider().into());
static SYSTEM_AUTHORITIES: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);
/// Oldest first.
static VERSIONS: [(&str, &SupportedProtocolVersion); 2] = [("1.2", &TLS12), ("1.3", &TLS13)];
/// The names share 64 KiB with the rest of a handshake's extensions.
const MAX_PROTOCOLS: usize = 128;

/// Whom to trust and who we are. By default, a client verifies servers against the system's authorities.
#[derive(Clone, Default)]
pub struct Settings {
    authorities: Vec<CertificateDer<'static>>,
    identity: Option<Arc<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)>>,
    /// `None` allows every version.
    versions: Option<Vec<&'static SupportedProtocolVersion>>,
    protocols: Vec<Vec<u8>>,
    /// Whether a client accepts any certificate.
    pub insecure: bool,
    /// Whether a server asks for a certificate from one of the added authorities.
    pub requires_client_certificate: bool,
}

#[derive(Clone)]
pub struct Connector(Arc<ClientConfig>);

#[derive(Clone)]
pub struct Acceptor(Arc<ServerConfig>);

fn invalid(what: &str, why: impl std::fmt::Display) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidInput,
        format!("invalid {what}: {why}"),
    )
}

fn certificates(pem: &[u8]) -> io::Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(invalid("certificate", "there is none in PEM form")),
        result => result.map_err(|error| invalid("certificate", error)),
    }
}

impl Settings {
    /// Trusts these authorities too.
    pub fn add_authorities(&mut self, pem: &[u8]) -> io::Result<()> {
        let found = certificates(pem)?;
        for authority in &found {
            RootCertStore::empty()
                .add(authority.clone())
                .map_err(|error| invalid("certificate", error))?;
        }
        self.authorities.extend(found);
        Ok(())
    }

    pub fn set_identity(&mut self, chain_pem: &[u8], key_pem: &[u8]) -> io::Result<()> {
        let key = PrivateKeyDer::from_pem_slice(key_pem)
            .map_err(|error| invalid("private key", error))?;
        self.identity = Some(Arc::new((certificates(chain_pem)?, key)));
        Ok(())
    }

    /// Each is "1.2" or "1.3", or `None` for no bound.
    pub fn set_versions(&mut self, oldest: Option<&str>, newest: Option<&str>) -> io::Result<()> {
        let position = |name: &str| {
            let found = VERSIONS.iter().position(|&(known, _)| known == name);
            found.ok_or_else(|| invalid("TLS version", format!("'{name}' is not '1.2' or '1.3'")))
        };
        let first = oldest.map_or(Ok(0), position)?;
        let last = newest.map_or(Ok(VERSIONS.len() - 1), position)?;
        if first > last {
            return Err(invalid("TLS version", "the minimum is above the maximum"));
        }
        self.versions = Some(VERSIONS[first..=last].iter().map(|it| it.1).collect());
        Ok(())
    }

    /// Sets the application protocols to offer (ALPN), most wanted first.
    pub fn set_protocols(&mut self, names: Vec<Vec<u8>>) -> io::Result<()> {
        if names.iter().any(|name| !(1..=255).contains(&name.len())) {
            return Err(invalid("protocol", "a name must have 1 to 255 bytes"));
        }
        if names.len() > MAX_PROTOCOLS {
            return Err(invalid(
                "protocols",
                format!("there may be at most {MAX_PROTOCOLS}"),
            ));
        }
        self.protocols = names;
        Ok(())
    }

    pub fn offers(&self, protocol: &str) -> bool {
        self.protocols
            .iter()
            .any(|name| name == protocol.as_bytes())
    }

    fn versions(&self) -> &[&'static SupportedProtocolVersion] {
        self.versions.as_deref().unwrap_or(rustls::DEFAULT_VERSIONS)
    }

    /// The first one reads the system's authorities from disk.
    pub async fn connector(&self) -> io::Result<Connector> {
        let trusted = if self.insecure {
            None
        } else {
            let mut authorities = blocking(|| Ok(SYSTEM_AUTHORITIES.clone())).await?;
            authorities.extend_from_slice(&self.authorities);
            Some(Trusted::new(authorities))
        };
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_protocol_versions(self.versions())
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(ServerVerifier(trusted)));
        let config = match self.identity.as_deref() {
            Some((chain, key)) => builder.with_client_auth_cert(chain.clone(), key.clone_key()),
            None => Ok(builder.with_no_client_auth()),
        };
        let mut config = config.map_err(|error| invalid("identity", error))?;
        config.alpn_protocols = self.protocols.clone();
        Ok(Connector(config.into()))
    }

    pub fn acceptor(&self) -> io::Result<Acceptor> {
        let (chain, key) = self
            .identity
            .as_deref()
            .ok_or_else(|| invalid("identity", "a server needs a certificate"))?;
        let clients: Arc<dyn ClientCertVerifier> = if self.requires_client_certificate {
            let verifier = ClientVerifier::new(Trusted::new(self.authorities.clone()));
            Arc::new(verifier.map_err(|error| invalid("authorities for clients", error))?)
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_protocol_versions(self.versions())
            .map_err(io::Error::other)?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain.clone(), key.clone_key())
            .map_err(|error| invalid("identity", error))?;
        config.alpn_protocols = self.protocols.clone();
        Ok(Acceptor(config.into()))
    }
}

impl Connector {
    /// `host` is the name or IP address that the server's certificate must be for.
    pub async fn secure(&self, stream: &Stream, host: &str) -> io::Result<()> {
        let name = ServerName::try_from(host.trim_matches(['[', ']']))
            .map_err(|error| invalid("host", error))?;
        let connection =
            ClientConnection::new(self.0.clone(), name.to_owned()).map_err(io::Error::other)?;
        shake_hands(stream, connection.into()).await
    }
}

impl Acceptor {
    pub async fn secure(&self, stream: &Stream) -> io::Result<()> {
        shake_hands(
            stream,
            ServerConnection::new(self.0.clone())
                .map_err(io::Error::other)?
                .into(),
        )
        .await
    }
}

async fn shake_hands(stream: &Stream, mut tls: Connection) -> io::Result<()> {
    stream.with_state(|state| {
        if state.device()?.tls.is_some() {
            return Err(io::Error::other("the socket already uses TLS"));
        }
        // What was read ahead is part of the handshake, and must never pass for decrypted text.
        let mut early = io::Cursor::new(state.unread.take(usize::MAX));
        while early.position() < early.get_ref().len() as u64 && tls.read_tls(&mut early)? > 0 {
            tls.process_new_packets().map_err(io::Error::other)?;
        }
        state
            .device()
            .map(|device| device.tls = Some(Box::new(tls)))
    })?;
    let is_shaking =
        |device: &mut Device| device.tls.as_ref().is_some_and(|tls| tls.is_handshaking());
    while stream
        .when(Queue::Writers, |device| {
            device.flush().map(|()| is_shaking(device))
        })
        .await?
    {
        if stream.when(Queue::Readers, Device::read_records).await? == 0 {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the peer hung up during the TLS handshake",
            ));
        }
    }
    Ok(())
}

impl Stream {
    /// Whether a TLS peer's data has ended with no `close_notify`, so that some of it may be missing.
    pub fn is_truncated(&self) -> bool {
        self.with_state(|state| state.device().is_ok_and(|device| device.is_truncated))
    }

    /// The application protocol that the handshake agreed on (ALPN).
    pub fn application_protocol(&self) -> Option<Vec<u8>> {
        self.with_state(|state| {
            let tls = state.device().ok()?.tls.as_ref()?;
            tls.alpn_protocol().map(<[u8]>::to_vec)
        })
    }

    /// In DER form.
    pub fn peer_certificate(&self) -> Option<Vec<u8>> {
        self.with_state(|state| {
            Some(
                state
                    .device()
                    .ok()?
                    .tls
                    .as_ref()?
                    .peer_certificates()?
                    .first()?
                    .to_vec(),
            )
        })
    }
}
