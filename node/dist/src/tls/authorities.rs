//! The authorities that an end trusts, and when. rustls keeps only their names and keys, and so would
//! trust one for ever.

use std::sync::Arc;

use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;

use super::{certificates, explain, provider};

pub(super) struct Authorities(Vec<Authority>);

struct Authority {
    certificate: CertificateDer<'static>,
    not_before: UnixTime,
    not_after: UnixTime,
}

impl Authorities {
    pub(super) fn from_pem(pem: &str) -> Result<Self, String> {
        certificates(pem)?.into_iter().map(Authority::new).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn roots(&self) -> Result<RootCertStore, String> {
        let mut roots = RootCertStore::empty();
        for Authority { certificate, .. } in &self.0 {
            roots.add(certificate.clone()).map_err(|error| explain::certificate(&error))?;
        }
        Ok(roots)
    }

    /// Checks that one of the authorities that have issued `chain` is valid `at` that time. Otherwise
    /// it says what is wrong with one, as in "expired at ...". A CA that was renewed with its old key
    /// is there twice.
    pub(super) fn check(&self, chain: &[CertificateDer<'_>], at: UnixTime) -> Result<(), String> {
        if self.0.iter().all(|authority| authority.check(at).is_ok()) {
            return Ok(());
        }
        let issuers = self.0.iter().filter(|authority| authority.has_issued(chain));
        let verdict = issuers.map(|authority| authority.check(at)).reduce(Result::or);
        verdict
            .unwrap_or_else(|| Err("has not issued it for both serverAuth and clientAuth".into()))
    }

    pub(super) fn certificates(&self) -> impl Iterator<Item = &CertificateDer<'static>> {
        self.0.iter().map(|authority| &authority.certificate)
    }
}

impl Authority {
    fn new(certificate: CertificateDer<'static>) -> Result<Self, String> {
        let (_, parsed) = x509_parser::parse_x509_certificate(&certificate)
            .map_err(|_| "has a certificate that is damaged".to_owned())?;
        let [not_before, not_after] =
            [parsed.validity.not_before, parsed.validity.not_after].map(|time| {
                let seconds = time.timestamp().try_into().unwrap_or(0);
                UnixTime::since_unix_epoch(std::time::Duration::from_secs(seconds))
            });
        Ok(Self { certificate, not_before, not_after })
    }

    fn check(&self, at: UnixTime) -> Result<(), String> {
        if at < self.not_before {
            return Err(explain::not_yet_valid(self.not_before));
        }
        if at > self.not_after { Err(explain::expired(self.not_after)) } else { Ok(()) }
    }

    fn has_issued(&self, chain: &[CertificateDer<'_>]) -> bool {
        let (mut roots, Some((first, rest))) = (RootCertStore::empty(), chain.split_first()) else {
            return false;
        };
        roots.add_parsable_certificates([self.certificate.clone()]);
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::new(provider()));
        verifier.build().is_ok_and(|it| it.verify_client_cert(first, rest, UnixTime::now()).is_ok())
    }
}
