//! TLS to PostgreSQL.

use std::{env, fs};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};
use trapline_store::Fault;
use trapline_store::testing::PostgresServer;

use crate::support::*;

/// A self-signed certificate as OpenSSL makes them, which can also sign others.
fn authority(name: &str, last_year: i32) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = params(name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_after = date_time_ymd(last_year, 1, 1);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

/// A certificate and its key, in PEM.
fn issue(name: &str, authority: &CertifiedIssuer<'_, KeyPair>) -> (String, String) {
    // Under TLS 1.2, a server takes no client key on a larger curve by default.
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    (params(name).signed_by(&key, authority).unwrap().pem(), key.serialize_pem())
}

/// Restarts the server so that it takes only connections with TLS, which log in by `method`.
fn serve(server: &mut PostgresServer, (certificate, key): (String, String), method: &str) {
    server.write_file("data/server.crt", &certificate);
    server.write_file("data/server.key", &key);
    server.write_file("data/pg_hba.conf", &format!("hostssl all all 127.0.0.1/32 {method}"));
    server.restart();
}

/// Connects with each query, which must succeed, or else fail with its cause.
async fn expect(server: &PostgresServer, cases: &[(&str, Option<&str>)]) {
    for (query, cause) in cases {
        let store = open(&format!("{}?{query}", server.url()));
        match cause {
            None => drop(retry(|| store.update(&[], None)).await),
            Some(cause) => {
                let detail = fails(&*store, Fault::Other, store.update(&[], None).await);
                assert!(detail.contains(cause), "{query}: {detail}");
            }
        }
    }
}

#[tokio::test]
async fn sslmode_means_what_it_does_to_libpq() {
    let Some(mut server) = PostgresServer::new() else { return };
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, content: &str| {
        let path = folder.path().join(name);
        fs::write(&path, content).unwrap();
        path.display().to_string()
    };
    let (ours, theirs) = (authority("ours", 4000), authority("theirs", 4000));
    let (right, wrong, empty) =
        (file("right", &ours.pem()), file("wrong", &theirs.pem()), file("empty", ""));
    let mode = |mode, roots: &str| format!("sslmode={mode}&sslrootcert={roots}");

    let no_tls = Some("does not support TLS");
    expect(
        &server,
        &[
            ("sslmode=disable", None),
            ("", None),
            ("sslmode=require", no_tls),
            (&mode("verify-full", &right), no_tls),
        ],
    )
    .await;

    server.write_file("data/root.crt", &ours.pem());
    server.write_file("data/postgresql.auto.conf", "ssl = on\nssl_ca_file = 'root.crt'\n");
    serve(&mut server, issue("127.0.0.1", &ours), "scram-sha-256");
    let unknown = Some("UnknownIssuer");
    let cases = [
        ("sslmode=disable", Some("no encryption")),
        ("sslmode=prefer", None),
        (&mode("verify-ca", &right), None),
        (&(mode("verify-full", &right) + "&channel_binding=require"), None),
        (&mode("prefer", &wrong), unknown),
        (&mode("require", &wrong), unknown),
        (&mode("verify-ca", &wrong), unknown),
        (&mode("verify-full", &wrong), unknown),
        ("sslrootcert=system", Some("certificate")),
        (&mode("verify-full", &empty), Some("no certificate")),
        (&mode("verify-full", "/nowhere/ca.pem"), Some("/nowhere/ca.pem")),
    ];
    expect(&server, &cases).await;
    // That file would be used by these.
    if !env::home_dir().unwrap().join(".postgresql/root.crt").exists() {
        let cases = [
            ("sslmode=require", None),
            ("sslmode=verify-ca", Some("sslrootcert")),
            ("sslmode=verify-full", Some("certificate")),
        ];
        expect(&server, &cases).await;
    }

    serve(&mut server, issue("elsewhere", &ours), "scram-sha-256");
    expect(
        &server,
        &[
            (&mode("verify-ca", &right), None),
            (&mode("verify-full", &right), Some("not valid for name")),
        ],
    )
    .await;

    for (last_year, cause) in [(4000, None), (2001, Some("expired"))] {
        let own = authority("127.0.0.1", last_year);
        serve(&mut server, (own.pem(), own.key().serialize_pem()), "scram-sha-256");
        let cases = [
            (&*mode("verify-full", &file("own", &own.pem())), cause),
            (&mode("verify-full", &right), Some("certificate")),
        ];
        expect(&server, &cases).await;
    }

    server.write_file(
        "data/postgresql.auto.conf",
        "ssl = on\nssl_ca_file = 'root.crt'\nssl_max_protocol_version = 'TLSv1.2'\n",
    );
    serve(&mut server, issue("127.0.0.1", &ours), "cert");
    let (certificate, key) = issue("trapline", &ours);
    let identity =
        format!("sslcert={}&sslkey={}", file("me.crt", &certificate), file("me.key", &key));
    expect(&server, &[(&identity, None), ("", Some("client certificate"))]).await;

    // No cipher of rustls's is left.
    server.write_file(
        "data/postgresql.auto.conf",
        "ssl = on\nssl_ciphers = 'ECDHE-ECDSA-AES128-SHA'\nssl_max_protocol_version = 'TLSv1.2'\n",
    );
    server.write_file("data/pg_hba.conf", "host all all 127.0.0.1/32 scram-sha-256");
    server.restart();
    expect(&server, &[("sslmode=prefer", None), (&mode("require", &right), Some("handshake"))])
        .await;
}
