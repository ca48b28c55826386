//! Chat daemons, and their WebSocket clients.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::harness::{Cluster, Daemon, eventually};

pub(crate) const CHAT: &str = env!("CARGO_BIN_EXE_chat-example");
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct ChatNode<'a> {
    pub(crate) daemon: Daemon<'a>,
    pub(crate) web: String,
}

impl<'a> ChatNode<'a> {
    pub(crate) fn start(cluster: &'a Cluster, alive: &str, seeds: &str) -> Self {
        let name = format!("{alive}@127.0.0.1:0");
        let mut command = cluster.command(&["start", "--log-format", "json", "--name", &name]);
        command.env("TRAPLINE_SEEDS", seeds).env("CHAT_LISTEN", "127.0.0.1:0");
        let daemon = cluster.start_with(command);
        let serving =
            daemon.process.logs().into_iter().find(|log| log["message"] == "serving chat");
        Self { web: serving.unwrap()["address"].as_str().unwrap().to_owned(), daemon }
    }

    /// Two nodes that are connected.
    pub(crate) fn pair(cluster: &'a Cluster) -> (Self, Self) {
        let a = Self::start(cluster, "a", "");
        let b = Self::start(cluster, "b", &a.daemon.name);
        for (one, other) in [(&a.daemon, &b.daemon), (&b.daemon, &a.daemon)] {
            eventually("a peer", || (one.status()["peers"] == json!([other.name])).then_some(()));
        }
        (a, b)
    }

    pub(crate) async fn connect(&self, room: &str, nick: &str) -> Result<Client, Error> {
        let stream = TcpStream::connect(&self.web).await?;
        stream.set_nodelay(true)?;
        let (socket, _) =
            client_async(format!("ws://{}/rooms/{room}/{nick}", self.web), stream).await?;
        Ok(Client { socket, nick: nick.to_owned() })
    }

    /// Joins a room through this node, and checks that it runs on `host`.
    pub(crate) async fn join(&self, room: &str, nick: &str, host: &ChatNode<'_>) -> Client {
        let mut client = self.connect(room, nick).await.unwrap();
        assert_eq!(client.next().await, Some(host.joined()));
        client
    }

    /// What a client is told when it joins a room on this node.
    pub(crate) fn joined(&self) -> Value {
        json!({ "event": "joined", "node": self.daemon.name })
    }

    pub(crate) fn rooms(&self) -> Vec<Value> {
        self.daemon.ps("chat:room/1")
    }
}

pub(crate) struct Client {
    socket: WebSocketStream<TcpStream>,
    nick: String,
}

impl Client {
    pub(crate) async fn send(&mut self, message: impl Into<Message>) {
        self.socket.send(message.into()).await.unwrap();
    }

    /// The next notice, unless the connection has ended.
    pub(crate) async fn next(&mut self) -> Option<Value> {
        loop {
            let message = timeout(PATIENCE, self.socket.next()).await.expect("no notice came");
            if let Message::Text(text) = message?.ok()? {
                return Some(serde_json::from_str(&text).unwrap());
            }
        }
    }

    /// Says a line, and checks that it is the next thing that this client and the others hear.
    pub(crate) async fn say(&mut self, text: &str, others: &mut [&mut Client]) {
        self.send(text).await;
        let said = Some(json!({ "event": "said", "nick": self.nick, "text": text }));
        assert_eq!(self.next().await, said);
        for other in others {
            assert_eq!(other.next().await, said);
        }
    }

    /// Checks that the room is lost for `reason`, and then found on `host`.
    pub(crate) async fn moves(&mut self, reason: &str, host: &ChatNode<'_>) {
        assert_eq!(self.next().await, Some(json!({ "event": "lost", "reason": reason })));
        assert_eq!(self.next().await, Some(host.joined()));
    }
}
