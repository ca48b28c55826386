//! The command line's end of the admin service.

mod login;
mod survey;

use std::error::Error as _;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::Measure;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tonic::{Code, Request, Response, Status, Streaming};
use trapline_builtins::functions::ModuleFile;
use trapline_proto::v1::admin_client::AdminClient;
use trapline_proto::v1::call_response::Outcome;
use trapline_proto::v1::send_request::Message;
use trapline_proto::v1::{self as pb, Application};
use trapline_runtime::{Cause, NodeName};

use self::login::{Credential, SessionStream, log_in};
pub use self::survey::Surveys;
use super::{Error, keep_alive};
use crate::config::{Config, address_in};
use crate::driver::Driver;
use crate::grpc::channel::{Channel, cause_of};
use crate::grpc::http2::Stream;
use crate::protocol::{Profile, violation};
use crate::text::{one_line, root_cause};
use crate::transport::{Connector, MeteredSocket, Tcp};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// Pings go out several times within either end's silence timeout.
const PINGS_PER_TIMEOUT: u32 = 5;

/// A connection to one node's admin service. It needs a tokio runtime, and closes on drop.
///
/// A command may take as long as it likes, but fails soon if the node dies or goes silent.
#[derive(Debug)]
pub struct Client {
    /// What errors call the node.
    target: String,
    pub(super) node: Profile,
    rpc: AdminClient<Channel>,
    credential: Credential,
    task: SocketTask,
}

/// The task that runs a client's socket.
#[derive(Debug)]
struct SocketTask {
    _task: JoinSet<()>,
    /// Set if the task has found the node silent, which fails every command under way.
    failure: Arc<OnceLock<Cause>>,
}

/// A node's processes, read a page at a time so that millions need little memory.
#[derive(Debug)]
pub struct Processes<'a> {
    client: &'a Client,
    pages: Streaming<pb::ProcessesResponse>,
}

impl Client {
    /// Logs in to `target`: a node's name, which the node must then have, or any `host:port`. The
    /// cookie, the TLS and the addresses are those of `config`.
    ///
    /// The node has 5 s to let the client in, and may never be silent for longer.
    pub async fn connect(target: &str, config: &Config) -> Result<Self, Error> {
        Self::connect_within(target, config, DEFAULT_TIMEOUT).await
    }

    /// Like [`connect`](Self::connect), with `timeout` in place of the 5 s.
    pub async fn connect_within(
        target: &str,
        config: &Config,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let (name, address) = locate(target)?;
        let (target, address) = match name.and_then(|name| config.addresses.get(&name)) {
            Some(listed) => (one_line(&format!("{target} at {listed}")), listed),
            None => (one_line(target), &address),
        };
        let client = Self::open(&Tcp, (name, address), target.clone(), config, timeout).await;
        client.map_err(|cause| Error::Connect { target, cause })
    }

    /// Logs in at `address`, where the node must have the `name` if one is given.
    pub(super) async fn open(
        connector: &dyn Connector,
        (name, address): (Option<NodeName>, &str),
        target: String,
        config: &Config,
        timeout: Duration,
    ) -> Result<Self, Cause> {
        let connect = async {
            let socket = connector.connect(address).await;
            let socket = socket.map_err(|error| Cause::Unreachable(error.to_string()))?;
            let socket = MeteredSocket::dialled(socket);
            let stream = Stream::dial(socket.clone(), config.tls.as_ref()).await?;
            let (session, opened) = oneshot::channel();
            let (task, channel) = SocketTask::run(socket.clone(), stream, timeout, opened).await?;
            let rpc = AdminClient::with_origin(channel, Channel::origin());
            let (node, credential) =
                log_in(rpc.clone(), name, &config.cookie, socket.binding(), timeout, session)
                    .await
                    .map_err(|cause| {
                        socket.fault().or(task.failure.get().cloned()).unwrap_or(cause)
                    })?;
            let rpc = rpc.max_decoding_message_size(usize::MAX);
            Ok(Self { target, node, rpc, credential, task })
        };
        tokio::time::timeout(timeout, connect).await.unwrap_or(Err(Cause::Timeout(timeout)))
    }

    /// The name of the node that answered.
    pub fn node(&self) -> &str {
        &self.node.name
    }

    /// Starts a process, registered under `register` if that is given, and gives its pid.
    pub async fn spawn(
        &self,
        module: &str,
        function: &str,
        args: &[String],
        register: Option<&str>,
    ) -> Result<String, Error> {
        let application = application(module, function, args);
        let request = pb::SpawnRequest { application, register: register.map(str::to_owned) };
        Ok(self.answer(self.rpc.clone().spawn(self.request(request)).await)?.pid)
    }

    /// Applies a function and gives its result. If the future is dropped, the function's process
    /// gets the exit signal `shutdown`.
    pub async fn call(
        &self,
        module: &str,
        function: &str,
        args: &[String],
    ) -> Result<String, Error> {
        let request = pb::CallRequest { application: application(module, function, args) };
        self.outcome(self.rpc.clone().call(self.request(request)).await)
    }

    /// Makes a server call to `destination`, and gives the answer.
    pub async fn ask(
        &self,
        destination: &str,
        request: &str,
        timeout: Duration,
    ) -> Result<String, Error> {
        let (destination, request) = (destination.to_owned(), request.to_owned());
        let timeout_ms = timeout.as_millis().try_into().ok();
        let request = pb::AskRequest { destination, request, timeout_ms };
        self.outcome(self.rpc.clone().ask(self.request(request)).await)
    }

    fn outcome(
        &self,
        response: Result<Response<pb::CallResponse>, Status>,
    ) -> Result<String, Error> {
        match self.answer(response)?.outcome {
            Some(Outcome::Result(result)) => Ok(result),
            Some(Outcome::ExitReason(reason)) => Err(Error::Crashed(reason)),
            None => Err(self.lost(violation("a call's answer is empty"))),
        }
    }

    /// Sends `term` to `destination`: a pid, a name or `{Name,Node}`.
    pub async fn send(&self, destination: &str, term: &str) -> Result<(), Error> {
        self.send_message(destination, Message::Text(term.to_owned())).await
    }

    /// Sends bytes in the external term format, which reach the mailbox undecoded.
    pub async fn send_encoded(&self, destination: &str, bytes: Vec<u8>) -> Result<(), Error> {
        let (size, limit) = (bytes.len(), self.node.max_message_size);
        if size > limit {
            let excess = format!(
                "the message has {size} bytes, and the node's limit is {limit} (max_message_size)"
            );
            return Err(Error::BadArgument(excess));
        }
        self.send_message(destination, Message::Encoded(bytes)).await
    }

    /// Loads `.beam` files, and gives their modules. With `purge` this kills the processes that run
    /// a version which must go.
    pub async fn load(&self, files: Vec<ModuleFile>, purge: bool) -> Result<Vec<String>, Error> {
        let file = |ModuleFile { name, bytes }| pb::load_request::File { name, content: bytes };
        let request = pb::LoadRequest { files: files.into_iter().map(file).collect(), purge };
        match self.rpc.clone().load(self.request(request)).await {
            Err(status) if status.code() == Code::FailedPrecondition => {
                Err(Error::InUse(root_cause(&status)))
            }
            response => Ok(self.answer(response)?.modules),
        }
    }

    /// Describes the node, as a JSON object: the runtime's `Status`, with `os_pid`, `atoms`,
    /// `atom_limit` and `version`.
    pub async fn status(&self) -> Result<Value, Error> {
        let status =
            self.answer(self.rpc.clone().status(self.request(pb::StatusRequest {})).await)?;
        serde_json::from_str(&status.json).map_err(|error| self.lost(violation(error.to_string())))
    }

    /// Lists the node's first `limit` processes by `measure`, or all of them.
    pub async fn ps(&self, measure: Measure, limit: Option<u64>) -> Result<Processes<'_>, Error> {
        let order = match measure {
            Measure::Age => pb::Order::Unspecified,
            Measure::Reductions => pb::Order::Reductions,
            Measure::Queue => pb::Order::Queue,
            Measure::Memory => pb::Order::Memory,
        };
        let request = self.request(pb::ProcessesRequest { order: order.into(), limit });
        let pages = self.answer(self.rpc.clone().processes(request).await)?;
        Ok(Processes { client: self, pages })
    }

    /// Stops the node in order, and returns once it has stopped and its port is free.
    pub async fn stop(self) -> Result<(), Error> {
        let (go_ahead, held) = oneshot::channel::<()>();
        let until_answered = stream::once(held).filter_map(|_| async { None });
        let request = self.request(stream::iter([pb::StopRequest {}]).chain(until_answered));
        let mut answers = self.answer(self.rpc.clone().stop(request).await)?;
        answers.message().await.map_err(|status| self.error(&status))?;
        drop(go_ahead);
        // The stream never ends by itself: the last thing that a node does is to close its sockets.
        while let Ok(Some(_)) = answers.message().await {}
        self.task.failure.get().map_or(Ok(()), |cause| Err(self.lost(cause.clone())))
    }

    async fn send_message(&self, destination: &str, message: Message) -> Result<(), Error> {
        let request =
            pb::SendRequest { destination: destination.to_owned(), message: Some(message) };
        self.answer(self.rpc.clone().send(self.request(request)).await).map(drop)
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        self.credential.sign(request.metadata_mut());
        request
    }

    fn answer<T>(&self, response: Result<Response<T>, Status>) -> Result<T, Error> {
        response.map(Response::into_inner).map_err(|status| self.error(&status))
    }

    fn error(&self, status: &Status) -> Error {
        let message = root_cause(status);
        match (self.task.failure.get(), status.code()) {
            (Some(cause), _) => self.lost(cause.clone()),
            _ if status.source().is_some() => self.lost(cause_of(status)),
            (_, Code::NotFound) => Error::Undefined(message),
            (_, Code::InvalidArgument) => Error::BadArgument(message),
            // Only tonic gives this one, in words that name no setting.
            (_, Code::OutOfRange) => Error::BadArgument(format!(
                "the request is over the node's max_message_size of {} bytes",
                self.node.max_message_size
            )),
            (_, Code::AlreadyExists) => Error::BadName(message),
            _ => Error::Failed(message),
        }
    }

    fn lost(&self, cause: Cause) -> Error {
        Error::Lost { target: self.target.clone(), cause }
    }
}

impl Processes<'_> {
    /// The next processes, each a JSON object of the runtime's `ProcessInfo`, or `None` at the end.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Value>>, Error> {
        let page = self.pages.message().await.map_err(|status| self.client.error(&status))?;
        let page = page.map(|page| serde_json::from_str(&page.json)).transpose();
        page.map_err(|error| self.client.lost(violation(error.to_string())))
    }
}

impl SocketTask {
    async fn run(
        socket: MeteredSocket,
        stream: Stream,
        timeout: Duration,
        session: oneshot::Receiver<SessionStream>,
    ) -> Result<(Self, Channel), Cause> {
        let (sender, opened) = oneshot::channel();
        let failure = Arc::new(OnceLock::new());
        let shared_failure = failure.clone();
        let ping_interval = timeout.min(super::SILENCE_TIMEOUT) / PINGS_PER_TIMEOUT;
        let mut task = JoinSet::new();
        task.spawn(Driver::run(move |driver| async move {
            let _ = sender.send(Channel::open(&driver, stream, Some(ping_interval)).await);
            let session = async {
                let (outbound, inbound) = session.await.ok()?;
                keep_alive(&socket, inbound, outbound, timeout, super::SILENCE_TIMEOUT).await
            };
            let _ = shared_failure.set(tokio::select! {
                biased;
                Some(cause) = session => cause,
                cause = socket.silence(timeout) => cause,
            });
        }));
        let channel = opened.await.unwrap_or(Err(Cause::Stopped))?;
        Ok((Self { _task: task, failure }, channel))
    }
}

/// The name that the node must have, if any, and where to find it.
fn locate(target: &str) -> Result<(Option<NodeName>, String), Error> {
    if target.contains('@') {
        let name = target.parse::<NodeName>();
        let name = name.map_err(|error| Error::BadTarget(one_line(&error.to_string())))?;
        return Ok((Some(name), address_in(name)));
    }
    match target.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => {
            Ok((None, target.to_owned()))
        }
        _ => Err(Error::BadTarget(format!("{target:?} is neither name@host nor host:port"))),
    }
}

fn application(module: &str, function: &str, args: &[String]) -> Option<Application> {
    Some(Application {
        module: module.to_owned(),
        function: function.to_owned(),
        args: args.into(),
    })
}
