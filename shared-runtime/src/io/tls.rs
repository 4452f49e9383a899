//! TLS. A handshake secures a [`Stream`] in place, and it is then read and written as before.

use std::io;
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::{
    ClientConfig, ClientConnection, Connection, DigitallySignedStruct, RootCertStore, ServerConfig,
    ServerConnection, SignatureScheme,
};

use super::device::Device;
use super::{Stream, blocking};
use crate::wake::Queue;

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but needs only a C compiler"
)]
pub(crate) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| rustls::crypto::ring::default_provider().into());
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// Whom to trust and who we are. By default, a client verifies servers against the system's authorities.
#[derive(Clone, Default)]
pub struct Settings {
    authorities: Vec<CertificateDer<'static>>,
    identity: Option<Arc<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)>>,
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
        certificates(pem).map(|found| self.authorities.extend(found))
    }

    pub fn set_identity(&mut self, chain_pem: &[u8], key_pem: &[u8]) -> io::Result<()> {
        let key = PrivateKeyDer::from_pem_slice(key_pem)
            .map_err(|error| invalid("private key", error))?;
        self.identity = Some(Arc::new((certificates(chain_pem)?, key)));
        Ok(())
    }

    fn roots(&self, mut roots: RootCertStore) -> io::Result<Arc<RootCertStore>> {
        for authority in &self.authorities {
            roots
                .add(authority.clone())
                .map_err(|error| invalid("certificate", error))?;
        }
        Ok(roots.into())
    }

    /// The first one reads the system's authorities from disk.
    pub async fn connector(&self) -> io::Result<Connector> {
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone());
        let builder = builder
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?;
        let builder = match self.insecure {
            true => builder
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(AnyCertificate)),
            false => builder
                .with_root_certificates(self.roots(blocking(|| Ok(SYSTEM_ROOTS.clone())).await?)?),
        };
        let config = match self.identity.as_deref() {
            Some((chain, key)) => builder.with_client_auth_cert(chain.clone(), key.clone_key()),
            None => Ok(builder.with_no_client_auth()),
        };
        config
            .map(|config| Connector(config.into()))
            .map_err(|error| invalid("identity", error))
    }

    pub fn acceptor(&self) -> io::Result<Acceptor> {
        let (chain, key) = self
            .identity
            .as_deref()
            .ok_or_else(|| invalid("identity", "a server needs a certificate"))?;
        let clients = match self.requires_client_certificate {
            true => WebPkiClientVerifier::builder_with_provider(
                self.roots(RootCertStore::empty())?,
                PROVIDER.clone(),
            )
            .build()
            .map_err(|error| invalid("authorities", error))?,
            false => WebPkiClientVerifier::no_client_auth(),
        };
        ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder
                    .with_client_cert_verifier(clients)
                    .with_single_cert(chain.clone(), key.clone_key())
            })
            .map(|config| Acceptor(config.into()))
            .map_err(|error| invalid("identity", error))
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

/// Still checks that the server holds the key of the certificate that it shows.
#[derive(Debug)]
struct AnyCertificate;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &PROVIDER.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &PROVIDER.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}
