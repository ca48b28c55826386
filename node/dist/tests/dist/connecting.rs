//! Finding a node and making exactly one connection to it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use trapline_dist::transport::{Connector, Socket};
use trapline_dist::{Cookie, Listener, Tcp};
use trapline_runtime::internal::dist::{self as internal, Settings};
use trapline_runtime::{Cause, Mailbox, NodeName, Process};

use crate::support::fake_peer::FakePeer;
use crate::support::proxy::Cable;
use crate::support::*;

/// Has `senders` processes on `from` each send `count` numbered messages.
fn send_from_many(from: &Host, to: &Mailbox<Mail>, senders: u32, count: u32) {
    for sender in 0..senders {
        let to = from.addr(to.pid());
        from.spawn(move |_: Process<()>| async move {
            for number in 0..count {
                to.send(Mail::Numbered(sender, number)).await;
            }
        });
    }
}

async fn assert_all_arrive_in_order(mailbox: &Mailbox<Mail>, senders: u32, count: u32) {
    let mut expected = vec![0; senders as usize];
    for _ in 0..senders * count {
        let Mail::Numbered(sender, number) = next(mailbox).await else { panic!("stray mail") };
        assert_eq!(number, expected[sender as usize]);
        expected[sender as usize] += 1;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn pitfall_01_simultaneous_dials_make_one_connection_and_lose_nothing() {
    // The proxy that is plugged in first makes the other dial's hello a late one.
    for order in [[0, 1], [1, 0]] {
        for late in [false, true] {
            let (mut a, mut b) = (Plan::new("a"), Plan::new("b"));
            let proxies = [a.proxy_to(&b).await, b.proxy_to(&a).await];
            proxies.iter().for_each(|proxy| proxy.set(Cable::Pulled));
            let (a, b) = (a.start(), b.start());
            let (at_a, at_b) = (a.mailbox(), b.mailbox());
            send_from_many(&a, &at_b, 3, 50);
            send_from_many(&b, &at_a, 3, 50);
            until(|| proxies.iter().all(|proxy| proxy.accepted() == 1)).await;
            proxies[order[0]].set(Cable::Whole);
            until(|| !late || a.peers().len() + b.peers().len() == 2).await;
            proxies[order[1]].set(Cable::Whole);

            assert_all_arrive_in_order(&at_a, 3, 50).await;
            assert_all_arrive_in_order(&at_b, 3, 50).await;
            until(|| proxies[0].open() + proxies[1].open() == 1).await;
            assert_reaches(&a, &b).await;
            assert_eq!((a.status().connections, b.status().connections), (1, 1));
        }
    }
}

#[tokio::test]
async fn pitfall_01_nothing_is_lost_when_one_direction_is_unreachable() {
    for (blocked, free) in [("a", "b"), ("b", "a")] {
        let (mut blocked, free) = (Plan::new(blocked), Plan::new(free));
        let black_hole = blocked.proxy_to(&free).await;
        black_hole.set(Cable::Pulled);
        let (blocked, free) = (blocked.start(), free.start());
        let mailbox = free.mailbox();
        send_from_many(&blocked, &mailbox, 1, 10);
        until(|| black_hole.accepted() == 1).await;
        assert_reaches(&free, &blocked).await;
        assert_all_arrive_in_order(&mailbox, 1, 10).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn pitfall_02_racing_first_sends_share_one_attempt() {
    let (mut a, b) = (Plan::new("a"), Plan::new("b"));
    let proxy = a.proxy_to(&b).await;
    let (a, b) = (a.start(), b.start());
    let mailbox = b.mailbox();
    send_from_many(&a, &mailbox, 100, 100);
    assert_all_arrive_in_order(&mailbox, 100, 100).await;
    assert_eq!((proxy.accepted(), a.status().connections), (1, 1));
}

#[tokio::test]
async fn pitfall_03_a_mute_peer_times_out_and_holds_up_no_other() {
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (mut a, b) = (Plan::new("a"), Host::start("b"));
    let deadline = Duration::from_secs(2);
    a.settings.connect_timeout = deadline;
    let a = a.start();
    let attempt = a.fails_to_reach(format!("mute@{}", mute.local_addr().unwrap()));
    let meanwhile = async {
        let (socket, _) = mute.accept().await.unwrap();
        assert_reaches(&a, &b).await;
        socket
    };
    let (cause, socket) = tokio::join!(attempt, meanwhile);
    assert_eq!(cause, Cause::Timeout(deadline));
    closes(socket).await;
}

#[tokio::test]
async fn pitfall_04_thousands_of_dials_to_absent_nodes_leave_nothing() {
    let (_held, absent) = closed_port();
    let a = Host::start("a");
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let (tasks_before, handles_before) = (tasks(), Arc::strong_count(internal::core(&a)));
    for batch in 0..20 {
        let dials = (0..100).map(|n| a.fails_to_reach(format!("absent{batch}_{n}@{absent}")));
        assert!(join_all(dials).await.iter().all(|cause| matches!(cause, Cause::Unreachable(_))));
    }
    until(|| tasks() == tasks_before).await;
    // Every epoch holds the node, so this counts any that the table or a task has kept.
    until(|| Arc::strong_count(internal::core(&a)) <= handles_before).await;
    assert_eq!(a.status().connecting, []);
}

/// A name service with one entry, which notes what it is asked.
#[derive(Clone)]
struct Directory(Arc<Mutex<(SocketAddr, Vec<String>)>>);

impl Connector for Directory {
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Socket>>> {
        let (answer, questions) = &mut *self.0.lock();
        questions.push(address.to_owned());
        let answer = answer.to_string();
        async move { Tcp.connect(&answer).await }.boxed()
    }
}

#[tokio::test]
async fn pitfall_05_the_host_is_resolved_on_every_dial() {
    let name: NodeName = "b@moving.invalid".parse().unwrap();
    let [first, second] = [(); 2].map(|()| Plan { name, ..Plan::new("b") }.start());
    let directory = Directory(Arc::new(Mutex::new((first.address, Vec::new()))));
    let a = Plan::new("a").start_with(directory.clone());
    assert_reaches(&a, &first).await;
    soon(first.stop()).await;
    until(|| a.peers().is_empty()).await;
    directory.0.lock().0 = second.address;
    assert_reaches(&a, &second).await;
    assert_eq!(directory.0.lock().1, ["moving.invalid:7373"; 2]);
}

#[tokio::test]
async fn a_node_is_found_by_its_host_name() {
    let listener = Listener::bind("127.0.0.1:0").unwrap();
    let name = format!("b@localhost:{}", listener.local_addr().port()).parse().unwrap();
    let b = internal::start(name, Settings::default(), None).unwrap();
    trapline_dist::start(&b, listener, trapline_dist::Config::new(cookie())).unwrap();
    assert_reaches(&Host::start("a"), &b).await;
    soon(b.stop()).await;
}

#[tokio::test]
async fn pitfall_08_neither_end_waits_for_the_other_to_speak_first() {
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let a = Host::start("a");
    let hello_arrives = async {
        let (socket, _) = mute.accept().await.unwrap();
        let mut seen = [0; 4096];
        loop {
            let count = socket.peek(&mut seen).await.unwrap();
            if contains(&seen[..count], a.name().as_str()) {
                return;
            }
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        () = soon(hello_arrives) => {}
        ended = a.connect(format!("mute@{}", mute.local_addr().unwrap())) => panic!("{ended:?}"),
    }
    // A fake peer awaits the headers before its hello.
    FakePeer::join(a.address, "fake@host").await;
}

#[tokio::test]
async fn n4_a_dial_fails_unless_the_node_has_the_dialled_name() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    for node in [&a, &b] {
        let cause = a.fails_to_reach(format!("c@{}", node.address)).await;
        assert_eq!(cause, Cause::WrongName(node.name().to_string()));
    }
    assert_eq!((a.peers(), b.peers()), (vec![], vec![]));
}

#[tokio::test]
async fn n4_both_spellings_of_the_default_port_are_one_peer() {
    let mut a = Plan::new("a");
    let b = Plan { name: "b@behind.nat.invalid".parse().unwrap(), ..Plan::new("b") };
    a.route(b.name, b.address);
    let (a, b) = (a.start(), b.start());
    soon(a.connect("b@behind.nat.invalid:7373")).await.unwrap();
    soon(a.connect("b@behind.nat.invalid")).await.unwrap();
    assert_eq!((a.peers(), a.status().connections), (vec![b.name()], 1));
}

#[tokio::test]
async fn a_wrong_cookie_is_named_whichever_node_dials() {
    let mut b = Plan::new("b");
    b.config.cookie = Cookie::generate();
    let (a, b) = (Host::start("a"), b.start());
    assert_eq!(a.fails_to_reach(b.name()).await, Cause::WrongCookie);
    assert_eq!(b.fails_to_reach(a.name()).await, Cause::WrongCookie);
    assert_eq!(a.status().connections + b.status().connections, 0);
}
