//! A cluster's own certificate authority, as `init` makes it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, Error, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use trapline_dist::Tls;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const LIFETIME_IN_DAYS: u32 = 3653;

/// A certificate and its key, in PEM. It has no `Debug`, so that nothing prints the key.
pub(super) struct Pair {
    pub(super) certificate: String,
    pub(super) key: String,
}

/// Makes a new authority.
pub(super) fn new_ca() -> Result<Pair, Error> {
    // Authorities that share a name are hard to tell apart while one replaces the other.
    let mut params = params(&format!("Trapline CA {:08x}", fastrand::u32(..)));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let key = new_key()?;
    Ok(Pair { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

/// Makes a key for a node or the command line, and has `authority` certify it.
pub(super) fn issue(authority: &Pair) -> Result<Pair, Error> {
    let signer = KeyPair::from_pem(&authority.key)?;
    let issuer = Issuer::from_ca_cert_pem(&authority.certificate, signer)?;
    let mut params = params(Tls::NAME);
    params.subject_alt_names = vec![rcgen::SanType::DnsName(Tls::NAME.try_into()?)];
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    params.use_authority_key_identifier_extension = true;
    let key = new_key()?;
    Ok(Pair { certificate: params.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
}

/// rcgen's default is P-384, which ring is many times slower at.
fn new_key() -> Result<KeyPair, Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

/// A certificate is valid from yesterday, in case another machine's clock is behind.
fn params(common_name: &str) -> CertificateParams {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let now = rcgen::date_time_ymd(1970, 1, 1) + since_epoch;
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, common_name);
    (params.not_before, params.not_after) = (now - DAY, now + DAY * LIFETIME_IN_DAYS);
    params
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_that_init_makes_are_p256() {
        let ca = new_ca().unwrap();
        for key in [issue(&ca).unwrap().key, ca.key] {
            assert_eq!(KeyPair::from_pem(&key).unwrap().algorithm(), &PKCS_ECDSA_P256_SHA256);
        }
    }
}
