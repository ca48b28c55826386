//! One process for each WebSocket, between the client and its room.

use std::error::Error;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, interval_at, sleep};
use trapline::{Addr, Bound, Down, Process, To};

use crate::room::{self, Join, Line, Room};

/// A guest whose client falls this many lines behind is killed, which closes its socket. So a slow
/// client neither holds up its room nor takes more than a few megabytes.
pub(crate) const BACKLOG: Bound = Bound::kill(1024);
const MAX_LINE: usize = 4096;
/// Only a write finds out that the client of a quiet room has vanished.
const PING_EVERY: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub(crate) enum ToGuest {
    Said(Line),
    RoomLost(Down),
}

/// What a client is sent, as JSON.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Notice {
    Joined { node: String },
    Said(Line),
    Refused { reason: String },
    Lost { reason: String },
}

/// Stays in the room for as long as the client is there, wherever the room moves to.
#[trapline::process(name = "chat:guest")]
pub(crate) async fn guest(p: Process<ToGuest>, socket: WebSocket, room: String, nick: String) {
    let mut guest = Guest { socket, room, nick };
    if let Err(error) = guest.attend(&p).await {
        tracing::debug!(error, "lost a client");
    }
}

type Failure = Box<dyn Error + Send + Sync>;

struct Guest {
    socket: WebSocket,
    room: String,
    nick: String,
}

impl Guest {
    async fn attend(&mut self, p: &Process<ToGuest>) -> Result<(), Failure> {
        let mut room = self.join(p).await?;
        let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        loop {
            tokio::select! {
                // A client must hear before it may speak, so it can't flood its own mailbox.
                biased;
                message = p.receive() => match message {
                    ToGuest::Said(line) => self.tell(Notice::Said(line)).await?,
                    ToGuest::RoomLost(down) => {
                        self.tell(Notice::Lost { reason: down.reason.to_string() }).await?;
                        room = self.join(p).await?;
                    }
                },
                message = self.socket.recv() => match message {
                    Some(message) => self.pass_on(message?, &room).await?,
                    None => return Ok(()),
                },
                _ = pings.tick() => self.socket.send(Message::Ping("".into())).await?,
            }
        }
    }

    async fn join(&mut self, p: &Process<ToGuest>) -> Result<Addr<To<Room>>, Failure> {
        let mut pause = Duration::from_millis(10);
        let room = loop {
            match try_join(p, &self.room).await {
                Ok(room) => break room,
                // A room that has just ended stays in its group until the news gets here.
                Err(_) if pause < Duration::from_secs(10) => sleep(pause).await,
                Err(error) => {
                    let reason = format!("can't join the room: {error}");
                    self.tell(Notice::Refused { reason }).await?;
                    return Err(error);
                }
            }
            pause *= 2;
        };
        p.monitor(&room, ToGuest::RoomLost).await;
        let node = room.pid().ok_or("the room has no pid")?.node().as_str().to_owned();
        self.tell(Notice::Joined { node }).await?;
        Ok(room)
    }

    async fn pass_on(&mut self, message: Message, room: &Addr<To<Room>>) -> Result<(), Failure> {
        match message {
            Message::Text(text) if text.len() <= MAX_LINE => {
                let line = Line { nick: self.nick.clone(), text: text.as_str().to_owned() };
                // If the room is gone, the client is about to be told.
                let _ = room.cast(line).no_connect().await;
            }
            Message::Text(_) | Message::Binary(_) => {
                let reason = format!("a line is text of at most {MAX_LINE} bytes");
                self.tell(Notice::Refused { reason }).await?;
            }
            // axum answers these by itself.
            Message::Ping(_) | Message::Pong(_) | Message::Close(_) => {}
        }
        Ok(())
    }

    async fn tell(&mut self, notice: Notice) -> Result<(), Failure> {
        Ok(self.socket.send(Message::text(serde_json::to_string(&notice)?)).await?)
    }
}

async fn try_join(p: &Process<ToGuest>, name: &str) -> Result<Addr<To<Room>>, Failure> {
    let room = room::find_or_start(p.node(), name).await?;
    room.ask(|reply| Join(p.addr(), reply)).await?;
    Ok(room)
}
