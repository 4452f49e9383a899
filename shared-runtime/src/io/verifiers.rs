//! How a TLS peer's certificate is checked.
//!
//! `openssl req -x509` marks a self-signed certificate as an authority, and webpki refuses to see an authority as a
//! peer's own certificate. These verifiers accept one if that exact certificate is trusted.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore,
    SignatureScheme,
};

use super::tls::PROVIDER;

#[derive(Debug)]
pub struct Trusted {
    certificates: Vec<CertificateDer<'static>>,
    roots: Arc<RootCertStore>,
}

impl Trusted {
    /// Skips any certificate that cannot be parsed.
    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Trusted {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Trusted {
            certificates,
            roots: roots.into(),
        }
    }

    /// Whether the error says only that a trusted certificate is an authority. webpki has checked its dates by then.
    fn allows(&self, certificate: &CertificateDer, error: &Error) -> bool {
        is_authority(error) && self.certificates.iter().any(|it| it[..] == certificate[..])
    }
}

/// Whether a certificate was refused for being an authority's, as most self-signed ones are.
fn is_authority(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(cause)) = error else {
        return false;
    };
    matches!(
        cause.0.downcast_ref(),
        Some(webpki::Error::CaUsedAsEndEntity)
    )
}

/// With `None` it accepts any certificate, but still checks that the server holds that certificate's key.
#[derive(Debug)]
pub struct ServerVerifier(pub Option<Trusted>);

impl ServerCertVerifier for ServerVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trusted) = &self.0 {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let algorithms = PROVIDER.signature_verification_algorithms.all;
            let chain = verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &trusted.roots,
                intermediates,
                now,
                algorithms,
            );
            if let Err(error) = chain
                && !trusted.allows(certificate, &error)
            {
                // What the user can mend is that it is not trusted.
                if is_authority(&error) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                return Err(error);
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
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
    ) -> Result<HandshakeSignatureValid, Error> {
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

/// Demands a certificate of every client.
#[derive(Debug)]
pub struct ClientVerifier {
    trusted: Trusted,
    standard: Arc<dyn ClientCertVerifier>,
}

impl ClientVerifier {
    pub fn new(trusted: Trusted) -> io::Result<ClientVerifier> {
        let standard =
            WebPkiClientVerifier::builder_with_provider(trusted.roots.clone(), PROVIDER.clone())
                .build()
                .map_err(io::Error::other)?;
        Ok(ClientVerifier { trusted, standard })
    }
}

impl ClientCertVerifier for ClientVerifier {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.standard.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        match self
            .standard
            .verify_client_cert(certificate, intermediates, now)
        {
            Err(error) if self.trusted.allows(certificate, &error) => {
                Ok(ClientCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}
