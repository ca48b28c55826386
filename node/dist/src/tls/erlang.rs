//! TLS under Erlang's protocol, as OTP's `inet_tls_dist` has it. Here a certificate names a host.
//!
//! The files are read for each socket, so a renewed certificate needs no restart.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::{NoServerSessionStorage, ParsedCertificate, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{
    ClientConfig, CommonState, DigitallySignedStruct, Error, RootCertStore, ServerConfig,
    SignatureScheme, SupportedProtocolVersion,
};
use tokio::task::spawn_blocking;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use trapline_builtins::distribution::{TlsEnd, TlsOptions};
use trapline_runtime::Cause;

use super::{certificates, private_key, provider};
use crate::text::one_line;
use crate::transport::{MeteredSocket, Socket};

/// The certificate that a client has shown, if it has.
pub(crate) struct Shown(Option<CertificateDer<'static>>);

impl Shown {
    /// Whether its holder may be a node on `host`.
    pub(crate) fn fits(&self, host: &str) -> bool {
        let names_host = |certificate| {
            let name = ServerName::try_from(host).ok()?;
            verify_server_name(&ParsedCertificate::try_from(certificate).ok()?, &name).ok()
        };
        self.0.as_ref().is_none_or(|certificate| names_host(certificate).is_some())
    }
}

/// Says why the options can't be used. A node that only dials needs none for a server.
pub(crate) async fn check(options: &TlsOptions, listens: bool) -> Result<(), Cause> {
    Files::read(&options.client).await?.client().map_err(Cause::Tls)?;
    if listens {
        Files::read(&options.server).await?.server().map_err(Cause::Tls)?;
    }
    Ok(())
}

/// Runs the dialler's half, with a node on `host`.
pub(crate) async fn connect(
    end: &TlsEnd,
    host: &str,
    socket: MeteredSocket,
) -> Result<MeteredSocket, Cause> {
    let files = Files::read(end).await?;
    let name = end.server_name_indication.as_deref().filter(|it| *it != "disable").unwrap_or(host);
    let name = ServerName::try_from(name.to_owned()).map_err(|it| Cause::Tls(it.to_string()))?;
    let connector = TlsConnector::from(Arc::new(files.client().map_err(Cause::Tls)?));
    let stream = connector.connect(name, socket).await.map_err(failure)?;
    files.check_depth(stream.get_ref().1)?;
    Ok(MeteredSocket::dialled(Box::new(TlsStream::from(stream))))
}

/// Runs the acceptor's half.
pub(crate) async fn accept(
    end: &TlsEnd,
    socket: MeteredSocket,
) -> Result<(MeteredSocket, Shown), Cause> {
    let files = Files::read(end).await?;
    let acceptor = TlsAcceptor::from(Arc::new(files.server().map_err(Cause::Tls)?));
    let stream = acceptor.accept(socket).await.map_err(failure)?;
    let (socket, session) = stream.get_ref();
    files.check_depth(session)?;
    let shown = session.peer_certificates().and_then(<[_]>::first).cloned();
    // The meter above TLS takes over the limit on a pending handshake.
    socket.mark_authenticated();
    Ok((MeteredSocket::accepted(Box::new(TlsStream::from(stream))), Shown(shown)))
}

impl Socket for TlsStream<MeteredSocket> {
    fn has_input(&self) -> bool {
        self.get_ref().0.has_input()
    }
}

fn failure(error: io::Error) -> Cause {
    Cause::Tls(one_line(&error.to_string()))
}

/// One end's options, and what is in its files.
struct Files {
    end: TlsEnd,
    own: Option<Arc<SingleCertAndKey>>,
    authorities: Vec<CertificateDer<'static>>,
}

impl Files {
    async fn read(end: &TlsEnd) -> Result<Self, Cause> {
        let end = end.clone();
        let read = spawn_blocking(move || Self::read_now(end)).await;
        read.or(Err(Cause::Stopped))?.map_err(Cause::Tls)
    }

    fn read_now(end: TlsEnd) -> Result<Self, String> {
        let authorities = end.cacertfile.as_ref().map(|file| parse(file, certificates));
        let authorities = authorities.transpose()?.unwrap_or_default();
        let Some(certfile) = &end.certfile else { return Ok(Self { end, own: None, authorities }) };
        let mut chain = parse(certfile, certificates)?;
        // As on OTP, the intermediates may be among the authorities.
        while let Some(issuer) = issuer_in(&authorities, &chain[chain.len() - 1])
            && !chain.contains(issuer)
        {
            chain.push(issuer.clone());
        }
        let key = parse(end.keyfile.as_ref().unwrap_or(certfile), private_key)?;
        let own = CertifiedKey::from_der(chain, key, &provider())
            .map_err(|error| format!("{certfile:?} and its key can't be used: {error}"))?;
        Ok(Self { end, own: Some(Arc::new(own.into())), authorities })
    }

    fn versions(&self) -> Vec<&'static SupportedProtocolVersion> {
        let versions = [&TLS12, &TLS13].into_iter().zip(self.end.versions);
        versions.filter_map(|(version, is_allowed)| is_allowed.then_some(version)).collect()
    }

    /// `None` if any certificate will do.
    fn roots(&self, role: &str) -> Result<Option<RootCertStore>, String> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.authorities.iter().cloned());
        if self.end.verify_peer && roots.is_empty() {
            return Err(format!("the {role} has verify_peer, and no authority in a cacertfile"));
        }
        Ok(self.end.verify_peer.then_some(roots))
    }

    fn client(&self) -> Result<ClientConfig, String> {
        let checks_name = self.end.server_name_indication.as_deref() != Some("disable");
        let verifier = Verifier { roots: self.roots("client")?, checks_name };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider()))
            .with_protocol_versions(&self.versions())
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.own.clone() {
            Some(own) => builder.with_client_cert_resolver(own),
            None => builder.with_no_client_auth(),
        };
        (config.resumption, config.enable_sni) = (Resumption::disabled(), checks_name);
        Ok(config)
    }

    fn server(&self) -> Result<ServerConfig, String> {
        let provider = Arc::new(provider());
        let verifier = match self.roots("server")? {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(roots) => {
                let mut verifier =
                    WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
                if !self.end.fail_if_no_peer_cert {
                    verifier = verifier.allow_unauthenticated();
                }
                verifier.build().map_err(|error| error.to_string())?
            }
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.versions())
            .map_err(|error| error.to_string())?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(self.own.clone().ok_or("the server has no certfile")?);
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(config)
    }

    fn check_depth(&self, session: &CommonState) -> Result<(), Cause> {
        let issuers = session.peer_certificates().unwrap_or_default().iter().skip(1);
        let count = issuers.filter(|it| !self.authorities.contains(it)).count();
        match self.end.depth.filter(|&most| self.end.verify_peer && count > most) {
            Some(most) => Err(Cause::Tls(format!("the other end's chain is deeper than {most}"))),
            None => Ok(()),
        }
    }
}

fn parse<T>(file: &Path, parse: fn(&str) -> Result<T, String>) -> Result<T, String> {
    let text = std::fs::read_to_string(file).map_err(|error| format!("{file:?}: {error}"))?;
    parse(&text).map_err(|why| format!("{file:?} {why}"))
}

fn issuer_in<'a>(
    authorities: &'a [CertificateDer<'static>],
    certificate: &CertificateDer<'_>,
) -> Option<&'a CertificateDer<'static>> {
    let (_, issued) = x509_parser::parse_x509_certificate(certificate).ok()?;
    authorities.iter().find(|authority| {
        let parsed = x509_parser::parse_x509_certificate(authority);
        parsed.is_ok_and(|(_, authority)| authority.subject() == issued.issuer())
    })
}

#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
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
        if let Some(roots) = &self.roots {
            let (server, algorithms) = (
                ParsedCertificate::try_from(server)?,
                provider().signature_verification_algorithms,
            );
            verify_server_cert_signed_by_trust_anchor(&server, roots, chain, now, algorithms.all)?;
            if self.checks_name {
                verify_server_name(&server, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = provider().signature_verification_algorithms;
        verify_tls12_signature(message, server, signed, &algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = provider().signature_verification_algorithms;
        verify_tls13_signature(message, server, signed, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}
