//! Mutual TLS: who gets in, what the others are told, and what it leaves as it was.

use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, date_time_ymd};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use trapline_dist::{Tls, Unusable};
use trapline_runtime::Cause;

use crate::failures::{assert_any_byte_is_a_sign_of_life, assert_keeps_its_peer_when_suspended};
use crate::support::authority::Authority;
use crate::support::*;

fn expired(params: &mut CertificateParams) {
    params.not_after = date_time_ymd(2020, 2, 3);
}

fn nameless(params: &mut CertificateParams) {
    params.subject_alt_names.clear();
}

fn a_ca(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

fn tls(why: &str) -> Cause {
    Cause::Tls(why.to_owned())
}

#[tokio::test]
async fn tls_carries_signals_at_any_address_and_shows_the_network_nothing() {
    let ca = Authority::new("ours");
    let (mut a, b) = (ca.plan("alice"), ca.plan("b"));
    let proxy = a.proxy_to(&b).await;
    let (a, b) = (a.start(), b.start());
    let observer = b.observer();
    a.addr(observer.pid()).send(Mail::Bulk(b"a private matter".to_vec().into())).await;
    a.addr(observer.pid()).send(bulk(5 << 20)).await;
    soon(a.stop_within(2 * TIMEOUT)).await;
    assert!(matches!(next(&observer).await, Mail::Node(_)));
    assert!(matches!(next(&observer).await, Mail::Bulk(_)));
    assert!(next(&observer).await == bulk(5 << 20));
    assert!(matches!(nodedown(&observer).await, Cause::Closed(_)));
    let captured = &proxy.captured()[..20_000];
    assert!(!contains(captured, "private matter") && !contains(captured, "alice"));
}

#[tokio::test]
async fn tls_against_plain_is_named_at_either_end() {
    let (secure, plain) = (Authority::new("ours").plan("a").start(), Host::start("b"));
    let cause = secure.fails_to_reach(plain.name()).await;
    assert_eq!(cause, tls("this end uses it, and the other doesn't"));
    let cause = plain.fails_to_reach(secure.name()).await;
    assert_eq!(cause, tls("the other end uses it, and this one doesn't"));
}

#[tokio::test]
async fn a_foreign_ca_is_named_whichever_end_notices() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let trusting_both = |alive, issuer: &Authority| {
        let mut plan = Plan::new(alive);
        plan.config.tls = Some(issuer.issue(|_| ()).trusting(&(old.pem() + &new.pem())).unwrap());
        plan.start()
    };
    let (behind, ahead) = (old.plan("a").start(), trusting_both("b", &new));
    let cause = behind.fails_to_reach(ahead.name()).await;
    assert_eq!(cause, tls("the other end's certificate is not from a CA in tls_ca_file"));
    let cause = ahead.fails_to_reach(behind.name()).await;
    assert_eq!(cause, tls("the other end doesn't trust the CA of this end's certificate"));

    // A node that trusts both authorities, as during a change of CA, talks to both.
    let between = trusting_both("c", &old);
    assert_reaches(&between, &behind).await;
    assert_reaches(&between, &ahead).await;
}

#[tokio::test]
async fn a_dialler_names_the_flaw_in_a_certificate() {
    let ca = Authority::new("ours");
    let a = ca.plan("a").start();
    for (identity, flaw) in [
        (ca.issue(expired), "expired at 2020-02-03T00:00:00Z"),
        (ca.issue(nameless), "lacks the subject alternative name DNS:trapline"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let name = format!("b@{}", listener.local_addr().unwrap());
        let serve = async { identity.acceptor().accept(listener.accept().await.unwrap().0).await };
        let (cause, served) = tokio::join!(a.fails_to_reach(name), serve);
        assert_eq!(cause, tls(&format!("the other end's certificate {flaw}")));
        assert!(served.is_err());
    }
}

#[tokio::test]
async fn only_a_good_certificate_gets_as_far_as_http2() {
    let ca = Authority::new("ours");
    let a = ca.plan("a").start();
    let is_greeted =
        async |identity| soon(ca.dial(a.address, identity).await.read_u8()).await.is_ok();
    assert!(is_greeted(Some(ca.issue(|_| ()))).await);
    let impostor = Authority::new("ours").issue(|_| ());
    for identity in [None, Some(impostor), Some(ca.issue(expired)), Some(ca.issue(nameless))] {
        assert!(!is_greeted(identity).await);
    }
}

#[tokio::test]
async fn an_unauthenticated_client_cannot_ask_for_the_slow_key_exchange() {
    let ca = Authority::new("ours");
    let stream = ca.dial(ca.plan("a").start().address, None).await;
    let group = stream.get_ref().1.negotiated_key_exchange_group().unwrap();
    assert_eq!(group.name(), rustls::NamedGroup::X25519);
}

#[tokio::test]
async fn a_certificate_without_the_cookie_cannot_stand_between_two_nodes() {
    let ca = Authority::new("ours");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (mut a, b) = (ca.plan("a"), ca.plan("b").start());
    a.route(b.name(), listener.local_addr().unwrap());
    let relay = async {
        let near = ca.issue(|_| ()).acceptor().accept(listener.accept().await.unwrap().0);
        let (mut near, mut far) =
            (near.await.unwrap(), ca.dial(b.address, Some(ca.issue(|_| ()))).await);
        let _ = copy_bidirectional(&mut near, &mut far).await;
    };
    let a = a.start();
    assert_eq!(tokio::join!(a.fails_to_reach(b.name()), soon(relay)).0, Cause::WrongCookie);
}

#[test]
fn a_node_refuses_a_certificate_of_its_own_that_others_would() {
    let ca = Authority::new("ours");
    let for_servers = |params: &mut CertificateParams| {
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    };
    for (identity, flaw) in [
        (ca.issue(expired), "expired at 2020-02-03T00:00:00Z"),
        (ca.issue(nameless), "lacks the subject alternative name DNS:trapline"),
        (ca.issue(a_ca), "is a CA's, and not one that a CA has issued with CA:FALSE"),
        (ca.issue(for_servers), "is not for both serverAuth and clientAuth"),
        (Authority::new("ours").issue(|_| ()), "is not from a CA in tls_ca_file"),
    ] {
        assert_eq!(identity.trusting(&ca.pem()).unwrap_err(), Unusable::Certificate(flaw.into()));
    }
    let (one, other) = (ca.issue(|_| ()), ca.issue(|_| ()));
    let crossed = Tls::from_pem(&ca.pem(), &one.certificate.pem(), &other.key.serialize_pem());
    assert_eq!(crossed.unwrap_err(), Unusable::Key("is not the certificate's key".into()));
}

#[test]
fn a_certificate_without_extensions_is_refused_with_what_to_add() {
    // What `openssl x509 -req` makes by default, in OpenSSL 3.0.
    let version_1 = "-----BEGIN CERTIFICATE-----
        MIIBGjCBwAIBATAKBggqhkjOPQQDAjAfMR0wGwYDVQQDDBRUcmFwbGluZSBDQSBi
        NGYzNzc3MTAeFw0yNjEyMjYwODIxNTJaFw0yNzAxMjUwODIxNTJaMBMxETAPBgNV
        BAMMCHRyYXBsaW5lMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEiANwRWOkAm5b
        ew4kLQNa/xqNjXCdo+yK/4MNvGYJffmr9bFcxslhMvvEkKOZhiWU9k2ltKLAFa+k
        kHiyhlDGYDAKBggqhkjOPQQDAgNJADBGAiEA0K7w6uCjb5+iHbUPZZ80kIJsvPo2
        OUHgd+y/U1R3XbYCIQCVpk1GLXfW2/70VFqS8A84F/uw8WNC7lImuYysX3P7TQ==
        -----END CERTIFICATE-----";
    let ca = Authority::new("ours");
    let refused = Tls::from_pem(&ca.pem(), version_1, &ca.issue(|_| ()).key.serialize_pem());
    let flaw = "is not X.509 version 3; issue it with subjectAltName=DNS:trapline";
    assert_eq!(refused.unwrap_err(), Unusable::Certificate(flaw.into()));
}

#[test]
fn an_appended_authority_counts_however_the_two_were_saved() {
    let (old, new) = (Authority::new("old").pem(), Authority::new("new"));
    let identity = new.issue(|_| ());
    let indented: String = new.pem().lines().map(|line| format!("  {line}\n")).collect();
    for both in [
        format!("{}{}", old.trim_end(), new.pem()),
        format!("{old}\u{feff}{}", new.pem().replace('\n', "\r\n")),
        format!("{old}{indented}"),
    ] {
        assert!(identity.trusting(&both).is_ok(), "{both}");
    }
    assert!(identity.trusting(&format!("{old}# {}", new.pem())).is_err());
}

#[test]
fn the_end_of_a_certificate_is_seen_coming() {
    let ca = Authority::new("ours");
    let identity = ca.issue(|params| params.not_after = date_time_ymd(2200, 1, 1));
    let (tls, century) = (identity.trusting(&ca.pem()).unwrap(), Duration::from_hours(876_600));
    assert_eq!([Duration::ZERO, 2 * century].map(|time| tls.expires_within(time)), [false, true]);
}

#[tokio::test]
async fn a_tls_handshake_has_the_limits_of_any_pending_handshake() {
    let ca = Authority::new("ours");
    // A record of 16 KiB that begins a hello of 64,000 bytes.
    let hello = [&[22, 3, 1, 64, 0, 1, 0, 250, 0][..], &[0; 16_380]].concat();
    let connect_and_send = async |host: &Host, bytes: &[u8]| {
        let mut socket = TcpStream::connect(host.address).await.unwrap();
        socket.write_all(bytes).await.unwrap();
        socket
    };
    let mut brief = ca.plan("a");
    brief.config.handshake_timeout = Duration::from_millis(100);
    closes(connect_and_send(&brief.start(), &hello[..100]).await).await;

    let mut narrow = ca.plan("b");
    narrow.config.max_pending_handshakes = 1;
    let narrow = narrow.start();
    closes(connect_and_send(&narrow, &hello).await).await;
    let idle = connect_and_send(&narrow, &hello[..100]).await;
    assert_reaches(&ca.plan("c").start(), &narrow).await;
    closes(idle).await;
}

#[tokio::test]
async fn n3_over_tls_a_byte_of_a_record_is_a_sign_of_life_and_silence_is_not() {
    let ca = Authority::new("ours");
    assert_any_byte_is_a_sign_of_life(ca.plan("a"), ca.plan("b")).await;
}

#[tokio::test]
async fn n3_over_tls_a_node_that_was_suspended_keeps_its_peers() {
    let ca = Authority::new("ours");
    assert_keeps_its_peer_when_suspended(ca.plan("a"), ca.plan("b").start()).await;
}

#[tokio::test]
async fn an_expired_authority_is_refused() {
    let (old, new) = (Authority::until("old", 2020), Authority::new("new"));
    let refusal = old.issue(|_| ()).trusting(&old.pem()).unwrap_err();
    assert!(
        matches!(refusal, Unusable::Ca(why) if why.ends_with("expired at 2020-01-01T00:00:00Z"))
    );

    let mut a = Plan::new("a");
    a.config.tls = Some(new.issue(|_| ()).trusting(&(old.pem() + &new.pem())).unwrap());
    let (a, listener) = (a.start(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    assert_reaches(&new.plan("b").start(), &a).await;

    let mut client = new.dial(a.address, Some(old.issue(|_| ()))).await;
    assert!(!matches!(soon(client.read(&mut [0])).await, Ok(1)), "the node has begun HTTP/2");

    let name = format!("c@{}", listener.local_addr().unwrap());
    let server = async { old.issue(|_| ()).acceptor().accept(listener.accept().await?.0).await };
    let (cause, _socket) = tokio::join!(a.fails_to_reach(name), server);
    let why = "the other end's certificate is from a CA that expired at 2020-01-01T00:00:00Z";
    assert_eq!(cause, tls(why));
}

#[test]
fn the_end_of_an_authority_is_seen_coming() {
    let (tls, century) = (Authority::until("ours", 2200).tls(), Duration::from_hours(876_600));
    assert_eq!([Duration::ZERO, 2 * century].map(|time| tls.expires_within(time)), [false, true]);
}
