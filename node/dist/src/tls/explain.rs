//! What rustls reports, in words that say what to fix.

use std::io;
use std::time::{Duration, UNIX_EPOCH};

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription as Alert, CertificateError as Flaw, Error, InvalidMessage};
use trapline_runtime::Cause;

use super::{Tls, Unusable};
use crate::text::one_line;

/// The cause of a socket's failure, if it lies in TLS and not below.
pub(crate) fn cause_of(error: &io::Error) -> Option<Cause> {
    let error = error.get_ref()?.downcast_ref::<Error>()?;
    let why = match error {
        Error::InvalidCertificate(_) => {
            return Some(Cause::Tls(format!("the other end's certificate {}", certificate(error))));
        }
        Error::InvalidMessage(InvalidMessage::InvalidContentType) => {
            "this end uses it, and the other doesn't"
        }
        Error::NoCertificatesPresented => "the other end has shown no certificate",
        Error::AlertReceived(Alert::UnknownCA | Alert::DecryptError) => {
            "the other end doesn't trust the CA of this end's certificate"
        }
        Error::AlertReceived(Alert::CertificateExpired) => {
            "this end's certificate has expired, or is not valid yet, by the other end's clock"
        }
        Error::PeerIncompatible(_) | Error::AlertReceived(Alert::ProtocolVersion) => {
            "the other end doesn't have version 1.3, or any of this end's algorithms"
        }
        other => &one_line(&other.to_string()),
    };
    Some(Cause::Tls(why.to_owned()))
}

/// What is wrong with a certificate, to follow a phrase that says whose it is.
pub(super) fn certificate(error: &Error) -> String {
    let Error::InvalidCertificate(flaw) = error else { return format!("can't be used: {error}") };
    match flaw {
        // Another authority of the same name shows only in the signature.
        Flaw::UnknownIssuer | Flaw::BadSignature => "is not from a CA in tls_ca_file".to_owned(),
        Flaw::ExpiredContext { not_after, .. } => expired(*not_after),
        Flaw::NotValidYetContext { not_before, .. } => not_yet_valid(*not_before),
        Flaw::NotValidForName | Flaw::NotValidForNameContext { .. } => {
            format!("lacks the subject alternative name DNS:{}", Tls::NAME)
        }
        Flaw::InvalidPurpose | Flaw::InvalidPurposeContext { .. } => {
            "is not for both serverAuth and clientAuth".to_owned()
        }
        // rustls passes these two on from webpki, whose type it doesn't export.
        Flaw::Other(other) if other.to_string() == "CaUsedAsEndEntity" => {
            "is a CA's, and not one that a CA has issued with CA:FALSE".to_owned()
        }
        Flaw::Other(other) if other.to_string() == "UnsupportedCertVersion" => {
            format!("is not X.509 version 3; issue it with subjectAltName=DNS:{}", Tls::NAME)
        }
        other => format!("can't be used: {}", one_line(&other.to_string())),
    }
}

/// Why a certificate and a key make no pair.
pub(super) fn pair(error: Error) -> Unusable {
    match error {
        Error::InconsistentKeys(_) => Unusable::Key("is not the certificate's key".to_owned()),
        Error::InvalidCertificate(_) => Unusable::Certificate(certificate(&error)),
        _ => Unusable::Key(
            "is not a key for ECDSA (P-256 or P-384), Ed25519 or RSA (2048 to 4096 bits)"
                .to_owned(),
        ),
    }
}

pub(super) fn expired(not_after: UnixTime) -> String {
    format!("expired at {}", date(not_after))
}

pub(super) fn not_yet_valid(not_before: UnixTime) -> String {
    format!("is not valid before {}; check the clocks", date(not_before))
}

fn date(time: UnixTime) -> humantime::Rfc3339Timestamp {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.as_secs()))
}
