//! Mutual TLS.
//!
//! A certificate shows that its holder belongs to the cluster, and not which node it is. So it
//! names the cluster rather than a host, and is good at whatever address its holder is reached.

mod authorities;
pub(crate) mod erlang;
mod explain;
mod handshake;
mod renewal;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustls::client::danger::ServerCertVerifier;
use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::TLS13;
use rustls::{ClientConfig, ServerConfig};

use self::authorities::Authorities;
pub(crate) use self::handshake::{Secured, note_failure};
use self::renewal::Renewal;

/// What one end of a socket shows, and whom it trusts. `Debug` shows none of it.
#[derive(Clone)]
pub struct Tls {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
    own: Arc<CertifiedKey>,
    of_servers: Arc<dyn ServerCertVerifier>,
    of_clients: Arc<dyn ClientCertVerifier>,
    authorities: Arc<Authorities>,
    renewal: Option<Arc<Renewal>>,
}

/// Which of the three texts can't be used, and why. The reason never quotes a key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unusable {
    /// The certificates of the authorities.
    Ca(String),
    /// This end's certificate.
    Certificate(String),
    /// This end's key.
    Key(String),
}

impl Tls {
    /// The DNS name that every certificate must have.
    pub const NAME: &str = "trapline";

    /// Takes, in PEM, the authorities to trust, a certificate with any intermediates after it, and
    /// its key. The certificate must be one that this end would accept from another.
    pub fn from_pem(ca: &str, certificate: &str, key: &str) -> Result<Self, Unusable> {
        let provider = Arc::new(provider());
        let authorities = Arc::new(Authorities::from_pem(ca).map_err(Unusable::Ca)?);
        let roots = Arc::new(authorities.roots().map_err(Unusable::Ca)?);
        let chain = certificates(certificate).map_err(Unusable::Certificate)?;
        let key = private_key(key).map_err(Unusable::Key)?;
        let own = Arc::new(CertifiedKey::from_der(chain, key, &provider).map_err(explain::pair)?);

        let bad_ca = |error| Unusable::Ca(format!("can't be used: {error}"));
        let of_servers =
            WebPkiServerVerifier::builder_with_provider(roots.clone(), provider.clone());
        let of_servers = of_servers.build().map_err(bad_ca)?;
        let of_clients = WebPkiClientVerifier::builder_with_provider(roots, provider.clone());
        let of_clients = of_clients.build().map_err(bad_ca)?;

        // No session is resumed, so every socket's certificate is checked anew.
        let shown = Arc::new(SingleCertAndKey::from(own.clone()));
        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])
            .expect("ring has TLS 1.3")
            .with_webpki_verifier(of_servers.clone())
            .with_client_cert_resolver(shown.clone());
        (client.resumption, client.alpn_protocols) = (Resumption::disabled(), vec![b"h2".into()]);
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])
            .expect("ring has TLS 1.3")
            .with_client_cert_verifier(of_clients.clone())
            .with_cert_resolver(shown);
        (server.send_tls13_tickets, server.alpn_protocols) = (0, vec![b"h2".into()]);

        let tls = Self {
            client: client.into(),
            server: server.into(),
            own,
            of_servers,
            of_clients,
            authorities,
            renewal: None,
        };
        let checked = tls.check_own(UnixTime::now());
        checked.map_err(|error| Unusable::Certificate(explain::certificate(&error)))?;
        let checked = tls.authorities.check(&tls.own.cert, UnixTime::now());
        checked.map_err(|why| Unusable::Ca(format!("has the certificate's CA, but that {why}")))?;
        Ok(tls)
    }

    /// Whether this end's certificate or its authority will have expired after `time`.
    pub fn expires_within(&self, time: Duration) -> bool {
        let at = time_in(time);
        self.check_own(at).is_err() || self.authorities.check(&self.own.cert, at).is_err()
    }

    fn check_own(&self, at: UnixTime) -> Result<(), rustls::Error> {
        let (first, rest) = (self.own.end_entity_cert()?, &self.own.cert[1..]);
        self.of_servers.verify_server_cert(first, rest, &name(), &[], at)?;
        self.of_clients.verify_client_cert(first, rest, at).map(drop)
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, and is light to build")]
fn provider() -> CryptoProvider {
    // P-384 is left out: it is many times slower, and any unauthenticated client could ask for it.
    let kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP256R1];
    CryptoProvider { kx_groups, ..ring::default_provider() }
}

fn name() -> ServerName<'static> {
    ServerName::try_from(Tls::NAME).expect("it is a DNS name")
}

fn time_in(duration: Duration) -> UnixTime {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    UnixTime::since_unix_epoch(now.saturating_add(duration))
}

/// The parser silently skips a section whose first line has anything before it. That is so for an
/// indented one, and for a file appended with its byte-order mark or to one with no final newline.
fn tidied(pem: &str) -> String {
    let pem = pem.replace('\u{feff}', "").replace("----------BEGIN", "-----\n-----BEGIN");
    pem.lines().flat_map(|line| [line.trim(), "\n"]).collect()
}

// The parser's own errors quote the text, which may be a key.
fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(tidied(pem).as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(none) if none.is_empty() => Err("has no certificate in PEM".to_owned()),
        Ok(some) => Ok(some),
        Err(_) => Err("has a PEM section that is damaged or cut short".to_owned()),
    }
}

fn private_key(pem: &str) -> Result<PrivateKeyDer<'static>, String> {
    let key = PrivateKeyDer::from_pem_slice(tidied(pem).as_bytes());
    key.map_err(|_| match pem.contains("ENCRYPTED") {
        true => "is encrypted; decrypt it with `openssl pkey`".to_owned(),
        false => "has no whole private key in PEM".to_owned(),
    })
}
