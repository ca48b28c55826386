//! The chat example, as real daemons with WebSocket clients.

#[allow(dead_code, reason = "these tests use a part of it")]
#[path = "../cluster/harness.rs"]
mod harness;
mod support;

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::harness::{Cluster, eventually};
use crate::support::{CHAT, ChatNode};

#[tokio::test]
async fn when_a_chat_node_is_killed_the_others_rooms_go_on_and_the_lost_ones_can_be_rejoined() {
    let cluster = Cluster::of(CHAT);
    let (a, b) = ChatNode::pair(&cluster);
    let mut attic_via_a = a.join("attic", "one", &a).await;
    let mut attic_via_b = b.join("attic", "two", &a).await;
    let mut barn_via_b = b.join("barn", "three", &b).await;
    let mut barn_via_a = a.join("barn", "four", &b).await;
    attic_via_b.say("upstairs", &mut [&mut attic_via_a]).await;
    barn_via_a.say("outside", &mut [&mut barn_via_b]).await;
    let barn = b.rooms().remove(0)["pid"].take();

    a.daemon.process.signal(Signal::KILL);
    assert_eq!(attic_via_a.next().await, None);
    assert_eq!(barn_via_a.next().await, None);
    attic_via_b.moves("noconnection", &b).await;
    barn_via_b.say("nothing happened here", &mut []).await;

    b.join("attic", "one", &b).await.say("back upstairs", &mut [&mut attic_via_b]).await;
    b.join("barn", "four", &b).await.say("back outside", &mut [&mut barn_via_b]).await;
    assert!(b.rooms().iter().any(|room| room["pid"] == barn));
}

#[tokio::test]
async fn a_chat_room_that_two_nodes_started_apart_becomes_one_when_they_meet() {
    let cluster = Cluster::of(CHAT);
    let (a, b) = (ChatNode::start(&cluster, "a", ""), ChatNode::start(&cluster, "b", ""));
    let mut via_a = a.join("hall", "one", &a).await;
    let mut via_b = b.join("hall", "two", &b).await;

    assert_eq!(a.daemon.run("call", &["net_adm:ping", &b.daemon.atom()]), "pong");
    eventually("one room", || (a.rooms().len() + b.rooms().len() == 1).then_some(()));
    let (host, stayed, moved) = match b.rooms().is_empty() {
        true => (&a, &mut via_a, &mut via_b),
        false => (&b, &mut via_b, &mut via_a),
    };
    moved.moves("{shutdown,merged}", host).await;
    moved.say("together", &mut [stayed]).await;
}

#[tokio::test]
async fn clients_that_race_to_open_chat_rooms_through_two_nodes_end_up_together() {
    const ROOMS: usize = 10;
    let cluster = Cluster::of(CHAT);
    let (a, b) = ChatNode::pair(&cluster);
    let names: Vec<_> = (0..ROOMS).map(|room| room.to_string()).collect();
    let enter = |room| join_all([&a, &b, &a, &b].map(|node| node.connect(room, "racer")));
    let rooms = join_all(names.iter().map(|name| enter(name))).await;

    let mut rooms: Vec<Vec<_>> =
        rooms.into_iter().map(|room| room.into_iter().map(Result::unwrap).collect()).collect();
    let mut hosts = Vec::new();
    for client in rooms.iter_mut().flatten() {
        hosts.push(client.next().await.unwrap());
    }
    eventually("one process a room", || (a.rooms().len() + b.rooms().len() == ROOMS).then_some(()));

    let mut first_hosts = hosts.into_iter();
    for (name, clients) in names.iter().zip(&mut rooms) {
        let mut late = a.connect(name, "late").await.unwrap();
        let host = late.next().await.unwrap();
        for (client, mut at) in clients.iter_mut().zip(&mut first_hosts) {
            while at != host {
                at = client.next().await.unwrap();
            }
        }
        late.say("together", &mut clients.iter_mut().collect::<Vec<_>>()).await;
    }
}

#[tokio::test]
async fn a_chat_room_is_restarted_after_a_crash_and_closes_when_it_is_empty() {
    let cluster = Cluster::of(CHAT);
    let a = ChatNode::start(&cluster, "a", "");
    let mut client = a.join("hall", "one", &a).await;
    let room = a.rooms().remove(0)["pid"].take();

    a.daemon.run("call", &["erlang:exit", room.as_str().unwrap(), "kill"]);
    client.moves("killed", &a).await;
    client.say("again", &mut []).await;
    let restart = |log: Value| log["message"] == "restarting a child";
    eventually("a restart", || a.daemon.process.logs().into_iter().any(restart).then_some(()));

    drop(client);
    eventually("the room to close", || a.rooms().is_empty().then_some(()));
    a.join("hall", "one", &a).await.say("anew", &mut []).await;
}

#[tokio::test]
async fn chat_clients_that_stop_reading_are_dropped_and_hold_nobody_up() {
    let cluster = Cluster::of(CHAT);
    let (a, b) = ChatNode::pair(&cluster);
    let mut talker = a.join("hall", "talker", &a).await;
    let stalled = [a.join("hall", "near", &a).await, b.join("hall", "far", &a).await];

    // How much the kernel buffers for them depends on the machine.
    let (line, mut said) = (|n: usize| format!("{n:04096}"), 0);
    while a.daemon.ps("chat:guest/3").len() + b.daemon.ps("chat:guest/3").len() > 1 {
        assert!(said < 20_000, "the stalled clients are still there");
        for _ in 0..500 {
            talker.say(&line(said), &mut []).await;
            said += 1;
        }
    }
    talker.say("still here", &mut []).await;

    for mut client in stalled {
        let mut heard = 0;
        while let Some(notice) = client.next().await {
            assert_eq!(notice["text"], line(heard));
            heard += 1;
        }
        assert!((1..said).contains(&heard), "{heard} of {said}");
    }
}

#[tokio::test]
async fn bad_chat_input_is_refused_with_its_cause_and_text_stays_text() {
    let cluster = Cluster::of(CHAT);
    let a = ChatNode::start(&cluster, "a", "");
    for (room, nick) in [("hall", "a%0Ab"), (&*"x".repeat(65), "one"), ("%FF", "one")] {
        let Err(Error::Http(response)) = a.connect(room, nick).await else {
            panic!("{room} {nick}")
        };
        assert_eq!(response.status(), 400);
    }

    let mut client = a.join("caf%C3%A9%2F1", "one", &a).await;
    let refused = json!({ "event": "refused", "reason": "a line is text of at most 4096 bytes" });
    for bad in [Message::text("x".repeat(4097)), Message::binary(vec![0xff])] {
        client.send(bad).await;
        assert_eq!(client.next().await.unwrap(), refused);
    }
    client.say("\"},<script>\n\u{1b}[2J 键", &mut []).await;

    let (mut browser, mut page) = (TcpStream::connect(&a.web).await.unwrap(), String::new());
    browser.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    browser.read_to_string(&mut page).await.unwrap();
    assert!(page.contains("text/html") && page.contains("<title>Chat</title>"), "{page}");

    let mut second = cluster.command(&["start", "--name", "b@127.0.0.1:0", "--log", "off"]);
    second.env("CHAT_LISTEN", &a.web);
    assert!(cluster.fails(1, second).contains("(CHAT_LISTEN): Address already in use"));
}
