//! What a node makes of a peer's messages. The test plays the peer's service.

use serde::{Deserialize, Serialize};
use trapline::testing::TestCluster;
use trapline::{Addr, Binary, Dest, Group, Mailbox, Node, Pid, Ref, Term};

use crate::support::{drain, member, open, pair};

const SERVICE: &str = "trapline_groups";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Message {
    Follow { from: Pid, token: Ref, late: bool },
    Ping { from: Pid, token: Ref },
    Feed { from: Pid, token: Ref, entries: Vec<Entry> },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Entry {
    Join(Binary, u64),
    Leave(Binary, u64),
    Mark,
}

fn crew() -> Binary {
    trapline::term::to_bytes(&"crew").unwrap().into()
}

/// The real service on `a`, and the test's on `b`.
struct Fixture {
    cluster: TestCluster,
    a: Node,
    group: Group<u32>,
    puppet: Mailbox<Message>,
    service: Addr<Message>,
}

impl Fixture {
    async fn new() -> Self {
        let cluster = TestCluster::new();
        let (a, b) = (cluster.start("a"), cluster.start("b"));
        let (group, puppet) = (open(&a).await, b.mailbox());
        puppet.register(SERVICE).unwrap();
        let service = b.addr(Dest::name_on(SERVICE, a.name()).unwrap());
        Self { cluster, a, group, puppet, service }
    }

    /// Makes a new connection, and returns the token that `a` follows under.
    async fn connect(&self) -> Ref {
        self.a.disconnect(self.puppet.node().name());
        self.a.connect(self.puppet.node().name()).await.unwrap();
        match self.puppet.receive().await.unwrap() {
            Message::Follow { token, .. } => token,
            other => panic!("expected a follow, not {other:?}"),
        }
    }

    async fn send(&self, message: Message) {
        self.service.send(message).await;
        self.cluster.idle().await;
    }

    async fn feed(&self, token: Ref, entries: impl Into<Vec<Entry>>) {
        self.send(Message::Feed { from: self.puppet.pid(), token, entries: entries.into() }).await;
    }

    fn ids(&self) -> Vec<u64> {
        self.group.members().iter().map(|member| member.pid().unwrap().id()).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_feed_from_an_earlier_connection_counts_for_nothing() {
    let stage = Fixture::new().await;
    let old = stage.connect().await;
    stage.feed(old, [Entry::Join(crew(), 1), Entry::Mark]).await;
    assert_eq!(stage.ids(), [1]);

    let new = stage.connect().await;
    stage.feed(new, [Entry::Join(crew(), 2), Entry::Mark]).await;
    stage.feed(old, [Entry::Join(crew(), 3), Entry::Leave(crew(), 2)]).await;
    assert_eq!(stage.ids(), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_follower_gets_the_members_then_each_change_and_a_mark_for_each_ping() {
    let stage = Fixture::new().await;
    let own = member(&stage.a, &stage.group);
    stage.connect().await;
    let (from, token) = (stage.puppet.pid(), stage.puppet.node().make_ref());
    stage.send(Message::Follow { from, token, late: false }).await;
    stage.group.leave(&own);
    stage.send(Message::Ping { from, token: stage.a.make_ref() }).await;
    stage.send(Message::Ping { from, token }).await;

    let fed = drain(&stage.puppet).into_iter().flat_map(|message| match message {
        Message::Feed { token: given, entries, .. } if given == token => entries,
        other => panic!("expected the feed, not {other:?}"),
    });
    let id = own.pid().unwrap().id();
    let expected = [Entry::Join(crew(), id), Entry::Mark, Entry::Leave(crew(), id), Entry::Mark];
    assert_eq!(fed.collect::<Vec<_>>(), expected);
}

#[tokio::test(start_paused = true)]
async fn senseless_entries_and_senders_change_nothing() {
    let stage = Fixture::new().await;
    let (token, own) = (stage.connect().await, member(&stage.a, &stage.group));
    let own = own.pid().unwrap();
    let twice = [Entry::Join(crew(), 99), Entry::Join(crew(), 99), Entry::Mark, Entry::Mark];
    stage.feed(token, twice).await;
    stage.feed(token, [Entry::Leave(crew(), own.id()), Entry::Join("no term".into(), 5)]).await;
    let absent = Pid::new(stage.cluster.name("c").atom(), 1, 1);
    for from in [own, absent, Pid::new(trapline::atom!("no node"), 1, 1)] {
        stage.send(Message::Follow { from, token, late: true }).await;
        stage.send(Message::Ping { from, token }).await;
        stage.send(Message::Feed { from, token, entries: vec![Entry::Join(crew(), 6)] }).await;
    }
    assert_eq!(stage.ids(), [own.id(), 99]);
    assert_eq!(stage.a.status().connect_failures, 0);
}

#[tokio::test(start_paused = true)]
async fn m5_unreadable_messages_do_not_end_the_service() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let (on_a, on_b) = (open(&a).await, open(&b).await);
    let (before, service) = (a.whereis(SERVICE), b.addr(Dest::name_on(SERVICE, a.name()).unwrap()));
    let junk = ["changed", "{feed,#{}}", "{follow,#{from => 1,token => 2,late => 3}}", "[]"];
    for message in junk {
        service.send(message.parse::<Term>().unwrap()).await;
    }
    let remote = member(&b, &on_b);
    cluster.idle().await;
    assert_eq!((on_a.members(), a.whereis(SERVICE)), (vec![remote], before));
    assert_eq!(a.status().corrupt_dropped, 4);
}
