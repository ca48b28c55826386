//! TLS to the server, by libpq's `sslmode`.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use crate::Fault;
use crate::database::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Roots {
    /// libpq's own file if it is there, and else the system's for `verify-full`.
    Default,
    System,
    File(PathBuf),
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Tls {
    pub(super) mode: Mode,
    pub(super) roots: Roots,
    /// The files of the client's certificate and key.
    pub(super) identity: Option<[PathBuf; 2]>,
}

impl Tls {
    /// Whether to go on without TLS after a failed handshake.
    pub(super) fn is_optional(&self) -> bool {
        self.mode == Mode::Prefer && self.roots == Roots::Default
    }

    pub(super) fn load(&self) -> Result<ClientConfig, Failure> {
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, and is light to build"
        )]
        let provider = ring::default_provider();
        let verifier = Verifier {
            trust: self.trust()?,
            checks_name: self.mode == Mode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| Failure::new(Fault::Other, error))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.identity.as_ref().filter(|_| self.mode != Mode::Disable) {
            None => builder.with_no_client_auth(),
            Some([certificate, key]) => {
                let secret = PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| unusable("sslkey", key, error))?;
                let chain = certificates("sslcert", certificate)?;
                builder
                    .with_client_auth_cert(chain, secret)
                    .map_err(|error| unusable("sslkey", key, error))?
            }
        };
        // A server demands it with sslnegotiation=direct.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }

    /// As in libpq, a root certificate that is at hand is used in the weaker modes too.
    fn trust(&self) -> Result<Option<Trust>, Failure> {
        let own_file = std::env::home_dir()
            .map(|home| home.join(".postgresql/root.crt"))
            .filter(|file| file.exists());
        let certificates = match (self.mode, &self.roots, &own_file) {
            (Mode::Disable, ..)
            | (Mode::Prefer, Roots::Default, _)
            | (Mode::Require, Roots::Default, None) => return Ok(None),
            (_, Roots::File(file), _) | (_, Roots::Default, Some(file)) => {
                certificates("sslrootcert", file)?
            }
            (Mode::VerifyFull, ..) => rustls_native_certs::load_native_certs().certs,
            // Anyone can get a certificate that the system's roots vouch for.
            _ => {
                return Err(Failure::new(
                    Fault::Other,
                    "sslmode=verify-ca needs a file as sslrootcert",
                ));
            }
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        if roots.is_empty() {
            return Err(Failure::new(
                Fault::Other,
                "there is no usable root certificate; name a file as sslrootcert",
            ));
        }
        Ok(Some(Trust { roots, certificates }))
    }
}

fn certificates(parameter: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, Failure> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if certificates.is_empty() => {
            Err(unusable(parameter, file, "it holds no certificate in PEM"))
        }
        certificates => certificates.map_err(|error| unusable(parameter, file, error)),
    }
}

fn unusable(parameter: &str, file: &Path, error: impl Display) -> Failure {
    Failure::new(Fault::Other, format_args!("cannot use {file:?} as {parameter}: {error}"))
}

#[derive(Debug)]
struct Trust {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
struct Verifier {
    /// Without it, any certificate will do.
    trust: Option<Trust>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(Trust { roots, certificates }) = &self.trust {
            let parsed = ParsedCertificate::try_from(server)?;
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                chain,
                now,
                self.algorithms.all,
            ) {
                // OpenSSL marks a self-signed certificate as an authority's, and rustls then refuses
                // it for a server. One that has expired gives another error.
                Err(Error::InvalidCertificate(CertificateError::Other(_)))
                    if certificates.contains(server) => {}
                verdict => verdict?,
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, server, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, server, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
