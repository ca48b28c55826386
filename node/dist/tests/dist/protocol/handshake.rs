use hmac::{Hmac, KeyInit, Mac};
use prost::Message;
use sha2::Sha256;
use trapline_dist::Cookie;
use trapline_dist::grpc::protocol::{Challenge, Greeting, Role, Service};
use trapline_proto::v1::Hello;
use trapline_proto::v1::handshake::Step;
use trapline_runtime::Cause;

use super::profile;

fn greeting(role: Role, service: Service, nonce: u8) -> Greeting {
    let name = if role == Role::Dialler { "a@host" } else { "b@host" };
    Greeting::new(Cookie::new("secret"), service, role, &profile(name, 1), [nonce; 32])
}

fn dialler() -> Greeting {
    greeting(Role::Dialler, Service::Distribution, 1)
}

fn acceptor() -> Greeting {
    greeting(Role::Acceptor, Service::Distribution, 2)
}

fn bytes(hello: Step) -> Vec<u8> {
    let Step::Hello(bytes) = hello else { panic!("not a hello") };
    bytes
}

fn altered(hello: Step, change: impl FnOnce(&mut Hello)) -> Step {
    let mut hello = Hello::decode(&*bytes(hello)).unwrap();
    change(&mut hello);
    Step::Hello(hello.encode_to_vec())
}

fn diallers_proof() -> Vec<u8> {
    dialler().handle_hello(acceptor().hello()).unwrap().proof(None).mac
}

fn refuses(challenge: Result<Challenge, Cause>, mac: &[u8]) -> bool {
    matches!(challenge.unwrap().verify(mac), Err(Cause::WrongCookie))
}

#[test]
fn a_proof_is_what_the_proto_file_says() {
    let mut mac = Hmac::<Sha256>::new_from_slice(b"secret").unwrap();
    let hellos = [bytes(dialler().hello()), bytes(acceptor().hello())];
    for part in [&b"trapline.v1.Distribution"[..], b"dialler", &hellos[0], &hellos[1]] {
        mac.update(&(part.len() as u64).to_be_bytes());
        mac.update(part);
    }
    assert!(mac.verify_slice(&diallers_proof()).is_ok());
    assert!(!refuses(acceptor().handle_hello(dialler().hello()), &diallers_proof()));
}

#[test]
fn a_proof_cannot_be_replayed_reflected_or_shortened() {
    let proof = diallers_proof();
    let later = greeting(Role::Acceptor, Service::Distribution, 3);
    assert!(refuses(later.handle_hello(dialler().hello()), &proof));
    let admin = greeting(Role::Acceptor, Service::Admin, 2);
    assert!(refuses(admin.handle_hello(dialler().hello()), &proof));
    assert!(refuses(dialler().handle_hello(acceptor().hello()), &proof));
    assert!(refuses(acceptor().handle_hello(dialler().hello()), &proof[..16]));
    assert!(refuses(acceptor().handle_hello(dialler().hello()), &[]));
}

#[test]
fn a_proof_covers_all_of_a_hello() {
    let changes: [fn(&mut Hello); 4] = [
        |hello| hello.name = "c@host".to_owned(),
        |hello| hello.creation += 1,
        |hello| hello.features = 1,
        |hello| hello.max_message_size = 1,
    ];
    for change in changes {
        let hello = altered(dialler().hello(), change);
        assert!(refuses(acceptor().handle_hello(hello), &diallers_proof()));
    }
}

#[test]
fn a_newer_node_is_taken_while_it_shares_a_version() {
    let newer = |oldest| {
        let mut hello = bytes(altered(dialler().hello(), |hello| {
            (hello.version, hello.oldest_version, hello.features) = (9, oldest, u64::MAX);
        }));
        hello.extend([15 << 3, 1]);
        acceptor().handle_hello(Step::Hello(hello))
    };
    let expected = trapline_dist::protocol::Profile { features: u64::MAX, ..profile("a@host", 1) };
    assert_eq!(newer(1).unwrap().claimed(), &expected);
    assert!(matches!(newer(2), Err(Cause::Protocol(why)) if why.contains("versions 2 to 9")));
}

#[test]
fn a_cookie_is_random_and_hidden_from_debug() {
    let cookie = Cookie::generate();
    assert_eq!(cookie.expose().len(), 64);
    assert_ne!(cookie.expose(), Cookie::generate().expose());
    assert!(!format!("{:?}", trapline_dist::Config::new(cookie.clone())).contains(cookie.expose()));
    assert!(!format!("{:?}", dialler()).contains("secret"));
}
