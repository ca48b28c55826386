//! Certificates, good and bad, and TLS ends that show them without checking them first.

use std::net::SocketAddr;
use std::sync::Arc;

use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client};
use trapline_dist::{Tls, Unusable};

use super::Plan;

pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

pub(crate) struct Identity {
    pub(crate) certificate: rcgen::Certificate,
    pub(crate) key: KeyPair,
}

impl Authority {
    pub(crate) fn new(name: &str) -> Self {
        Self::until(name, 4000)
    }

    /// One that expires as `year` begins.
    pub(crate) fn until(name: &str, year: i32) -> Self {
        let mut params = CertificateParams::default();
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub(crate) fn pem(&self) -> String {
        self.0.pem()
    }

    /// A good certificate, but for what `alter` does to it.
    pub(crate) fn issue(&self, alter: impl FnOnce(&mut CertificateParams)) -> Identity {
        let mut params = CertificateParams::new([Tls::NAME.to_owned()]).unwrap();
        params.extended_key_usages = vec![ServerAuth, ClientAuth];
        alter(&mut params);
        let key = KeyPair::generate().unwrap();
        Identity { certificate: params.signed_by(&key, &self.0).unwrap(), key }
    }

    pub(crate) fn tls(&self) -> Tls {
        self.issue(|_| ()).trusting(&self.pem()).unwrap()
    }

    pub(crate) fn plan(&self, alive: &str) -> Plan {
        let mut plan = Plan::new(alive);
        plan.config.tls = Some(self.tls());
        plan
    }

    /// The client's half of a handshake, which ends before the server has judged `identity`.
    pub(crate) async fn dial(
        &self,
        address: SocketAddr,
        identity: Option<Identity>,
    ) -> client::TlsStream<TcpStream> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let config = ClientConfig::builder_with_provider(provider());
        let config = config.with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots);
        let config = match identity {
            Some(own) => config.with_client_auth_cert(own.chain(), own.der()).unwrap(),
            None => config.with_no_client_auth(),
        };
        let socket = TcpStream::connect(address).await.unwrap();
        let name = Tls::NAME.try_into().unwrap();
        TlsConnector::from(Arc::new(config)).connect(name, socket).await.unwrap()
    }
}

impl Identity {
    pub(crate) fn trusting(&self, ca: &str) -> Result<Tls, Unusable> {
        Tls::from_pem(ca, &self.certificate.pem(), &self.key.serialize_pem())
    }

    /// A server that takes any client.
    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        let config = ServerConfig::builder_with_provider(provider());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Arc::new(config.with_single_cert(self.chain(), self.der()).unwrap()).into()
    }

    fn chain(&self) -> Vec<rustls::pki_types::CertificateDer<'static>> {
        vec![self.certificate.der().clone()]
    }

    fn der(&self) -> PrivateKeyDer<'static> {
        self.key.serialize_der().try_into().unwrap()
    }
}

#[expect(deprecated, reason = "it is the provider that nodes use")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
