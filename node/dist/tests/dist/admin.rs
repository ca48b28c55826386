//! The admin commands, through their client.

use std::time::Duration;

use serde_json::json;
use tokio::net::TcpListener;
use trapline_dist::admin::Measure;
use trapline_dist::admin::{Client, Error};
use trapline_dist::{Config, Cookie, Listener};
use trapline_runtime::internal::dist::{self as internal, Settings};
use trapline_runtime::{Cause, Process};
use trapline_term::{Pid, etf};

use crate::support::proxy::{Cable, Proxy};
use crate::support::*;

async fn log_in_within(target: impl ToString, timeout: Duration) -> Result<Client, Error> {
    Client::connect_within(&target.to_string(), &Config::new(cookie()), timeout).await
}

async fn node_and_client() -> (Host, Client) {
    let a = Host::start("a");
    let client = log_in(a.name()).await.unwrap();
    (a, client)
}

fn args(args: &[&str]) -> Vec<String> {
    args.iter().map(ToString::to_string).collect()
}

fn is_sleeping(host: &Host) -> bool {
    host.processes().iter().any(|process| process.function == "functions:sleep/1")
}

#[tokio::test]
async fn a_call_gives_its_result_or_its_crash() {
    let (_a, client) = node_and_client().await;
    assert_eq!(client.call("functions", "add", &args(&["40", "2"])).await.unwrap(), "42");
    let crash = client.call("functions", "crash", &[]).await.unwrap_err();
    assert!(matches!(&crash, Error::Crashed(reason) if reason.contains("on purpose")), "{crash}");
}

#[tokio::test]
async fn a_spawned_process_is_reached_by_its_pid_and_its_name() {
    let (a, client) = node_and_client().await;
    let pid = client.spawn("functions", "doubler", &[], Some("twice")).await.unwrap();
    assert_eq!(a.whereis("twice"), Some(pid.parse::<Pid>().unwrap()));

    let b = Host::start("b");
    let (here, there) = (a.mailbox(), b.mailbox());
    there.register("there").unwrap();
    client.send(&here.pid().to_string(), "{number, 1}").await.unwrap();
    client.send(&format!("{{there,'{}'}}", b.name()), "{number, 2}").await.unwrap();
    assert_eq!([next(&here).await, next(&there).await], [1, 2].map(Mail::Number));
}

#[tokio::test]
async fn encoded_bytes_reach_the_mailbox_undecoded_up_to_the_nodes_limit() {
    let mut a = Plan::new("a");
    a.settings.limits.max_size = 6 << 20;
    let a = a.start();
    let client = log_in(a.address).await.unwrap();
    let mailbox = a.mailbox();
    mailbox.register("inbox").unwrap();
    client.send_encoded("inbox", b"not a term".to_vec()).await.unwrap();
    assert_eq!((mailbox.info().queue_len, a.status().corrupt_dropped), (1, 0));
    let large = etf::to_vec(&bulk(5 << 20), etf::Limits::default()).unwrap();
    client.send_encoded("inbox", large).await.unwrap();
    assert!(next(&mailbox).await == bulk(5 << 20));
    assert_eq!(client.status().await.unwrap()["corrupt_dropped"], 1);
    let too_large = client.send_encoded("inbox", vec![0; 7 << 20]).await;
    assert!(matches!(too_large, Err(Error::BadArgument(_))));
    let too_long = client.send("inbox", &" ".repeat(7 << 20)).await.unwrap_err();
    assert!(too_long.to_string().contains("max_message_size of 6291456"), "{too_long}");
}

#[tokio::test]
async fn each_mistake_gets_one_line_that_names_it() {
    let (_a, client) = node_and_client().await;
    let (_held, absent) = closed_port();
    client.spawn("functions", "doubler", &[], Some("taken")).await.unwrap();
    let spawn = async |function, arguments: &[&str], name| {
        client.spawn("functions", function, &args(arguments), name).await.unwrap_err()
    };
    let send = async |to: &str, term| client.send(to, term).await.unwrap_err();
    let errors = [
        (spawn("no\nsuch", &[], None).await, "Undefined", "functions:no\\nsuch/0"),
        (spawn("ad", &[], None).await, "Undefined", "the module has functions:add/2"),
        (spawn("add", &["1", "{"], None).await, "BadArgument", "cannot read argument 2"),
        (
            spawn("add", &["1", "two"], None).await,
            "BadArgument",
            "bad arguments for functions:add/2",
        ),
        (spawn("doubler", &[], Some("taken")).await, "BadName", "taken by"),
        (send("42", "ok").await, "BadArgument", "42 is not a destination"),
        (send("taken", "[").await, "BadArgument", "cannot read the message"),
        (send("nobody", "ok").await, "BadArgument", "no such process"),
        (send(&format!("{{x,'c@{absent}'}}"), "ok").await, "Failed", "can't reach c@"),
    ];
    for (error, kind, expected) in errors {
        let line = error.to_string();
        assert!(format!("{error:?}").starts_with(kind), "{error:?}");
        assert!(line.contains(expected) && !line.contains('\n'), "{line}");
    }
}

#[tokio::test]
async fn each_failure_to_connect_names_its_cause() {
    let a = Host::start("a");
    let (_held, absent) = closed_port();
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let cause = |connected| match connected {
        Err(Error::Connect { cause, .. }) => cause,
        other => panic!("{other:?}"),
    };
    let wrong_cookie = Config::new(Cookie::generate());
    let guess = Client::connect_within(a.name().as_str(), &wrong_cookie, TIMEOUT).await;
    assert_eq!(cause(guess), Cause::WrongCookie);
    let misnamed = log_in(format!("b@{}", a.address)).await;
    assert_eq!(cause(misnamed), Cause::WrongName(a.name().to_string()));
    assert!(matches!(cause(log_in(absent).await), Cause::Unreachable(_)));
    let unanswered = log_in_within(mute.local_addr().unwrap(), Duration::from_millis(100)).await;
    assert!(matches!(cause(unanswered), Cause::Timeout(_) | Cause::Silent(_)));
    for target in ["nonsense", "a@", ":1", "host:port"] {
        assert!(matches!(log_in(target).await, Err(Error::BadTarget(_))));
    }
}

#[tokio::test]
async fn a_call_outlasts_the_timeout_but_not_the_nodes_silence() {
    let a = Host::start("a");
    let proxy = Proxy::to(a.address).await;
    let timeout = Duration::from_millis(1500);
    let client = log_in_within(proxy.address, timeout).await.unwrap();
    assert_eq!(client.call("functions", "sleep", &args(&["2000"])).await.unwrap(), "2000");
    proxy.set(Cable::Pulled);
    let silent = soon(client.status()).await.unwrap_err();
    assert!(matches!(silent, Error::Lost { cause: Cause::Silent(_), .. }), "{silent}");
}

#[tokio::test]
async fn a_calls_process_ends_when_the_call_or_the_client_goes() {
    let (a, client) = node_and_client().await;
    let for_ever = args(&["1000000"]);
    tokio::select! {
        result = client.call("functions", "sleep", &for_ever) => panic!("{result:?}"),
        () = until(|| is_sleeping(&a)) => {}
    }
    until(|| a.status().processes == 0).await;

    let proxy = Proxy::to(a.address).await;
    let client = log_in(proxy.address).await.unwrap();
    let cut = async {
        until(|| is_sleeping(&a)).await;
        drop(proxy);
    };
    let (result, ()) = tokio::join!(client.call("functions", "sleep", &for_ever), cut);
    assert!(matches!(result, Err(Error::Lost { cause: Cause::Closed(_), .. })), "{result:?}");
    until(|| a.status().processes == 0).await;
}

#[tokio::test]
async fn n4_a_client_sees_the_peers_and_is_not_one() {
    let ((a, client), b) = (node_and_client().await, Host::start("b"));
    assert_reaches(&a, &b).await;
    let status = client.status().await.unwrap();
    assert_eq!((client.node(), &status["name"]), (a.name().as_str(), &json!(a.name().as_str())));
    assert_eq!(status["peers"], json!([b.name().as_str()]));
    assert_eq!((&status["processes"], &status["connections"]), (&json!(0), &json!(1)));
    assert_eq!(status["os_pid"], std::process::id());
    assert!(status["atoms"].is_u64() && status["connect_traps"].is_u64());
    assert_eq!(status["version"], env!("CARGO_PKG_VERSION"));
}

#[tokio::test]
async fn ps_lists_more_processes_than_fit_in_one_message() {
    const PROCESSES: usize = 20_000;
    let (a, client) = node_and_client().await;
    for _ in 0..PROCESSES {
        a.spawn(|process: Process<()>| async move { process.receive().await });
    }
    let (mut listing, mut count) = (client.ps(Measure::Age, None).await.unwrap(), 0);
    while let Some(page) = soon(listing.next_page()).await.unwrap() {
        assert!(page[0]["pid"].as_str().unwrap().parse::<Pid>().is_ok());
        count += page.len();
    }
    assert_eq!(count, PROCESSES);
}

#[tokio::test]
async fn stop_returns_once_the_node_has_stopped() {
    // With threads of its own, as a daemon has. They end with the node.
    let Plan { name, address, config, listener, .. } = Plan::new("a");
    let settings =
        Settings { stop_timeout: Some(Duration::from_millis(500)), ..Settings::default() };
    let a = internal::start(name, settings, None).unwrap();
    trapline_dist::start(&a, listener, config).unwrap();
    let stubborn = a.spawn(|process: Process<()>| async move {
        process.trap_exit(drop);
        std::future::pending::<()>().await;
    });
    until(|| a.process_info(&stubborn).unwrap().trap_exit).await;
    soon(log_in(name).await.unwrap().stop()).await.unwrap();
    assert!(!a.is_alive(&stubborn));
    Listener::bind(address).unwrap();
    soon(a.stopped()).await;
}
