//! The process that owns the connection: a server whose handler waits for its socket.

use std::time::Duration;

use trapline::tcp::{self, Event, Framing, Socket};
use trapline::{Binary, Handled, Never, Process, Reply, Server, Stop, Urgency};

use crate::cache::{Error, Key};

/// The largest value that is sent or accepted. memcached's own limit is 1 MiB unless it is raised.
pub(crate) const MAX_VALUE: usize = 16 << 20;
/// What follows the value in the answer to a `get` of one key.
const TRAILER: &[u8] = b"\r\nEND\r\n";
const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) enum Request {
    Get(Key, Reply<Result<Option<Binary>, Error>>),
    Set(Key, Binary, Reply<Result<(), Error>>),
    Delete(Key, Reply<Result<bool, Error>>),
}

/// One connection, with one request on it at a time.
///
/// After a timeout or an answer that makes no sense, the next answer could be taken for another
/// request's. So any such fault stops the server, and its supervisor makes a new connection.
pub(crate) struct Client {
    /// Active between requests, so that a close is noticed before a request is lost to it.
    socket: Socket,
}

impl Server for Client {
    type Call = Request;
    type Cast = Never;
    type Info = Event;

    async fn init(&mut self, p: &Process<Event>) -> Handled {
        self.expect_frame(p)
    }

    async fn handle_call(&mut self, request: Request, p: &Process<Event>) -> Handled {
        match request {
            Request::Get(key, reply) => reply.send(self.get(p, &key).await?).await,
            Request::Set(key, value, reply) => reply.send(self.set(p, &key, &value).await?).await,
            Request::Delete(key, reply) => reply.send(self.delete(p, &key).await?).await,
        }
        self.expect_frame(p)
    }

    /// Between requests, whatever the socket says is a fault.
    async fn handle_info(&mut self, event: Event, _: &Process<Event>) -> Handled {
        Err(unexpected(&frame_in(event)?))
    }

    /// A handler can't see an event in the priority server's own queue, and would wait in vain.
    fn prioritise_info(&self, _: &Event, _: usize) -> Urgency {
        Urgency::Infinity
    }
}

/// The outer error ends the connection, and the inner one only the request.
type Outcome<T> = Result<Result<T, Error>, Stop>;

impl Client {
    /// Makes a connection that `p` owns.
    pub(crate) async fn connect<M>(p: &Process<M>, address: &str) -> Result<Self, tcp::Error> {
        let lines = tcp::Options::new().framing(Framing::Line).max_frame(MAX_VALUE + TRAILER.len());
        Ok(Self { socket: lines.connect(p, address).await? })
    }

    async fn get(&self, p: &Process<Event>, key: &Key) -> Outcome<Option<Binary>> {
        self.socket.send(format!("get {key}\r\n")).await?;
        let line = self.next_frame(p).await?;
        let size = match size_of_value(&line, key) {
            Some(size) => size,
            None if *line == *b"END\r\n" => return Ok(Ok(None)),
            None => return refusal(&line),
        };
        // A value may hold any bytes, line ends too, so it is read by its size.
        self.socket.next_exact(size + TRAILER.len());
        self.expect_frame(p)?;
        let mut value = self.next_frame(p).await?.into_bytes();
        match &*value.split_off(size) {
            TRAILER => Ok(Ok(Some(value.into()))),
            other => Err(unexpected(other)),
        }
    }

    async fn set(&self, p: &Process<Event>, key: &Key, value: &[u8]) -> Outcome<()> {
        let command = format!("set {key} 0 0 {}\r\n", value.len());
        self.socket.send([command.as_bytes(), value, b"\r\n"].concat()).await?;
        match &*self.next_frame(p).await? {
            b"STORED\r\n" => Ok(Ok(())),
            other => refusal(other),
        }
    }

    async fn delete(&self, p: &Process<Event>, key: &Key) -> Outcome<bool> {
        self.socket.send(format!("delete {key}\r\n")).await?;
        match &*self.next_frame(p).await? {
            b"DELETED\r\n" => Ok(Ok(true)),
            b"NOT_FOUND\r\n" => Ok(Ok(false)),
            other => refusal(other),
        }
    }

    fn expect_frame(&self, p: &Process<Event>) -> Handled {
        Ok(self.socket.active_once(p, |event| event)?)
    }

    /// The selective receive. It passes over every request in the mailbox, and leaves them there.
    async fn next_frame(&self, p: &Process<Event>) -> Result<Binary, Stop> {
        let ours = p.receive_if(|event| event.socket_id() == self.socket.id());
        // Socket data passes a mailbox's bound, so there is no need to let more requests in.
        match ours.within_bound().timeout(TIMEOUT).await {
            Ok(event) => frame_in(event),
            Err(_) => Err(format!("memcached did not answer within {TIMEOUT:?}").into()),
        }
    }
}

fn frame_in(event: Event) -> Result<Binary, Stop> {
    match event {
        Event::Data(_, frame) => Ok(frame),
        Event::Error(_, error) => Err(error.into()),
        _ => Err("memcached closed the connection".into()),
    }
}

/// Reads `VALUE <key> <flags> <size>`.
fn size_of_value(line: &[u8], key: &Key) -> Option<usize> {
    let line = str::from_utf8(line).ok()?.strip_suffix("\r\n")?;
    let (named, rest) = line.strip_prefix("VALUE ")?.split_once(' ')?;
    let (_flags, size) = rest.split_once(' ')?;
    size.parse().ok().filter(|&size| named == key.as_str() && size <= MAX_VALUE)
}

/// After a `SERVER_ERROR`, memcached has skipped the rest of the request, or else it hangs up.
fn refusal<T>(line: &[u8]) -> Outcome<T> {
    let why = line.strip_prefix(b"SERVER_ERROR ").ok_or_else(|| unexpected(line))?;
    Ok(Err(Error::Refused(excerpt(why))))
}

fn unexpected(bytes: &[u8]) -> Stop {
    format!("unexpected answer from memcached: {}", excerpt(bytes)).into()
}

fn excerpt(bytes: &[u8]) -> String {
    bytes[..bytes.len().min(300)].trim_ascii_end().escape_ascii().to_string()
}
