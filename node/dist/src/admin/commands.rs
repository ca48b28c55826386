//! What each admin command does on the node.
//!
//! A term or a process list can be huge, so parsing and printing go to the blocking pool. The
//! thread that they would otherwise hold may be the only one left to serve sockets.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::counters::Counters;
use super::ranking::{Measure, Summary, Surveyor, rank};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, future};
use serde::Serialize;
use tokio::task::spawn_blocking;
use tonic::body::Body;
use tonic::{Code, Request, Response, Status, Streaming};
use tower::service_fn;
use tracing::info;
use trapline_builtins::functions::{ModuleFile, ProcessFunction, expect_function, load_modules};
use trapline_proto::v1::call_response::Outcome;
use trapline_proto::v1::send_request::Message;
use trapline_proto::v1::{self as pb, Application, Handshake};
use trapline_runtime::internal::dist::{core, send_encoded};
use trapline_runtime::{
    CallError, Dest, Mfa, Never, Node, Reply, SendFailure, ServerMessage, SpawnError,
};
use trapline_term::{Term, atom_count, atom_limit, etf};

use super::login::Logins;
use super::via::Via;
use crate::grpc::http2::rpc;
use crate::text::one_line;

/// Processes in one page of a listing.
const PAGE: usize = 500;
/// The most processes that a survey gives for each order.
const MOST_SURVEYED: usize = 10_000;
/// The longest text of a term, or of a function's arguments. Parsed, it can be fifty times as large.
const LONGEST_TEXT: usize = 4 << 20;
/// An undefined function's error lists those of its module, if there are no more than this.
const MOST_SUGGESTIONS: usize = 12;

type Answer<T> = Result<Response<T>, Status>;
type Answers<T> = Answer<BoxStream<'static, Result<T, Status>>>;

/// The commands of one socket. [`AdminService`](super::AdminService) checks the login before each.
pub(super) struct Commands {
    pub(super) node: Node,
    pub(super) logins: Arc<Logins>,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    status: trapline_runtime::Status,
    os_pid: u32,
    atoms: usize,
    atom_limit: usize,
    version: &'static str,
}

#[derive(Serialize)]
struct Survey {
    #[serde(rename = "vitals")]
    counters: Counters,
    processes: Vec<Summary>,
}

impl Commands {
    /// Decodes a request to `method`, of at most `limit` bytes, and runs its command.
    pub(super) async fn serve(
        &self,
        method: &str,
        limit: usize,
        request: http::Request<Body>,
    ) -> http::Response<Body> {
        macro_rules! route {
            ($($name:literal => $kind:ident $command:ident,)*) => {
                match method {
                    $($name => rpc(limit).$kind(service_fn(|it| self.$command(it)), request).await,)*
                    _ => Status::unimplemented("this node has no such command").into_http(),
                }
            };
        }
        route! {
            "Session" => streaming session,
            "Login" => unary login,
            "Spawn" => unary spawn,
            "Call" => unary call,
            "Send" => unary send,
            "Ask" => unary ask,
            "Load" => unary load,
            "Status" => unary status,
            "Processes" => server_streaming processes,
            "Survey" => streaming survey,
            "Stop" => streaming stop,
        }
    }

    async fn login(&self, request: Request<Handshake>) -> Answer<Handshake> {
        Ok(Response::new(self.logins.call(request.into_inner()).await))
    }

    async fn session(&self, request: Request<Streaming<Handshake>>) -> Answers<Handshake> {
        Ok(Response::new(self.logins.stream(request.into_inner()).map(Ok).boxed()))
    }

    async fn spawn(&self, request: Request<pb::SpawnRequest>) -> Answer<pb::SpawnResponse> {
        let pb::SpawnRequest { application, register } = request.into_inner();
        let (module, mfa) = self.read_application(application).await?;
        if let Some(name) = &register {
            trapline_term::atom_from_peer(name)
                .map_err(|error| failure(Code::InvalidArgument, error))?;
        }
        let spawner = register.into_iter().fold(self.node.spawner(), |s, name| s.register(name));
        let child = spawner.spawn_on(self.node.name(), mfa).await;
        let child = child.map_err(|error| not_started(&module, &error))?;
        Ok(Response::new(pb::SpawnResponse { pid: child.dest().to_string() }))
    }

    async fn call(&self, request: Request<pb::CallRequest>) -> Answer<pb::CallResponse> {
        let (module, mfa) = self.read_application(request.into_inner().application).await?;
        // hyper drops this future when the client goes, and that ends the process.
        match self.node.apply(self.node.name(), mfa).await {
            Ok(result) => respond(Outcome::Result, result).await,
            Err(CallError::Exited(why)) => respond(Outcome::ExitReason, why).await,
            Err(CallError::NotStarted(error)) => Err(not_started(&module, &error)),
            Err(error) => Err(failure(Code::Unavailable, error)),
        }
    }

    async fn send(&self, request: Request<pb::SendRequest>) -> Answer<pb::SendResponse> {
        let pb::SendRequest { destination, message } = request.into_inner();
        let (to, message) = (read_destination(destination).await?, required(message, "message")?);
        if let Some(via) = Via::of(&to) {
            let limits = core(&self.node).limits();
            let read = move || match message {
                Message::Text(text) => read_term(&text, "the message"),
                Message::Encoded(bytes) => etf::from_vec(bytes, limits).map_err(|error| {
                    failure(Code::InvalidArgument, format_args!("cannot read the message: {error}"))
                }),
            };
            via.send(&self.node, blocking(read).await??).await?;
            return Ok(Response::new(pb::SendResponse {}));
        }
        let to = self.reach(&to).await?;
        let sent = match message {
            Message::Encoded(bytes) => send_encoded(&self.node, to, bytes).await,
            Message::Text(text) => {
                let term = blocking(move || read_term(&text, "the message")).await??;
                self.node.addr(to).send(term).checked().await.map_err(|error| error.failure)
            }
        };
        sent.map(|()| Response::new(pb::SendResponse {})).map_err(|why| {
            let code = match why {
                SendFailure::Unreachable { .. } => Code::Unavailable,
                _ => Code::InvalidArgument,
            };
            failure(code, format_args!("cannot send to {to}: {why}"))
        })
    }

    async fn ask(&self, request: Request<pb::AskRequest>) -> Answer<pb::CallResponse> {
        let pb::AskRequest { destination, request, timeout_ms } = request.into_inner();
        let to = read_destination(destination).await?;
        let server = self.reach(&to).await?;
        let request = blocking(move || read_term(&request, "the request")).await??;
        let server = self.node.addr::<ServerMessage<(Term, Reply<Term>), Never, Never>>(server);
        let timeout = timeout_ms.map_or(Duration::MAX, Duration::from_millis);
        match server.ask(|reply| (request, reply)).timeout(timeout).await {
            Ok(answer) => respond(Outcome::Result, answer).await,
            Err(CallError::Exited(why)) => respond(Outcome::ExitReason, why).await,
            Err(error) => {
                let code = match error {
                    _ if error.is_timeout() => Code::DeadlineExceeded,
                    CallError::Rejected(_) => Code::InvalidArgument,
                    CallError::NotDelivered(SendFailure::NoProcess) => Code::FailedPrecondition,
                    _ => Code::Unavailable,
                };
                Err(failure(code, format_args!("cannot ask {to:.300}: {error}")))
            }
        }
    }

    async fn load(&self, request: Request<pb::LoadRequest>) -> Answer<pb::LoadResponse> {
        let pb::LoadRequest { files, purge } = request.into_inner();
        let files = files.into_iter().map(|it| ModuleFile { name: it.name, bytes: it.content });
        let modules = load_modules(&self.node, files.collect(), purge).await.map_err(|error| {
            let is_in_use = !error.users().is_empty();
            failure(if is_in_use { Code::FailedPrecondition } else { Code::InvalidArgument }, error)
        })?;
        info!(?modules, "loaded modules at an admin client's request");
        let modules = modules.iter().map(|module| format!("{module:?}")).collect();
        Ok(Response::new(pb::LoadResponse { modules }))
    }

    async fn status(&self, _: Request<pb::StatusRequest>) -> Answer<pb::StatusResponse> {
        let report = Report {
            status: self.node.status(),
            os_pid: std::process::id(),
            atoms: atom_count(),
            atom_limit: atom_limit(),
            version: env!("CARGO_PKG_VERSION"),
        };
        Ok(Response::new(pb::StatusResponse { json: json(&report)? }))
    }

    async fn processes(
        &self,
        request: Request<pb::ProcessesRequest>,
    ) -> Answers<pb::ProcessesResponse> {
        let pb::ProcessesRequest { order, limit } = request.into_inner();
        let measure = match order.try_into() {
            Ok(pb::Order::Unspecified) => Measure::Age,
            Ok(pb::Order::Reductions) => Measure::Reductions,
            Ok(pb::Order::Queue) => Measure::Queue,
            Ok(pb::Order::Memory) => Measure::Memory,
            Err(_) => return Err(Status::invalid_argument("this node can't sort by that")),
        };
        let limit = limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
        let node = self.node.clone();
        let processes = blocking(move || rank(&node, measure, limit)).await?;
        let pages = stream::iter(processes).chunks(PAGE).then(|page| async {
            Ok(pb::ProcessesResponse { json: blocking(move || json(&page)).await?? })
        });
        Ok(Response::new(pages.boxed()))
    }

    async fn survey(
        &self,
        request: Request<Streaming<pb::SurveyRequest>>,
    ) -> Answers<pb::SurveyResponse> {
        let series = (request.into_inner(), self.node.clone(), Surveyor::default());
        let answers = stream::try_unfold(series, |(mut requests, node, mut surveyor)| async {
            let Some(request) = requests.message().await? else { return Ok(None) };
            let limit = MOST_SURVEYED.min(request.limit as usize);
            let next = move || {
                let survey = Survey {
                    counters: Counters::of(&node),
                    processes: surveyor.survey(&node, limit),
                };
                Ok(Some((pb::SurveyResponse { json: json(&survey)? }, (requests, node, surveyor))))
            };
            blocking(next).await?
        });
        Ok(Response::new(answers.boxed()))
    }

    async fn stop(
        &self,
        request: Request<Streaming<pb::StopRequest>>,
    ) -> Answers<pb::StopResponse> {
        let mut requests = request.into_inner();
        required(requests.message().await?, "message")?;
        let node = self.node.clone();
        // A task of its own, since the stop must happen even if this socket's task ends first.
        core(&self.node).tokio.spawn(async move {
            let _ = requests.message().await;
            info!("stopping at an admin client's request");
            node.stop().await;
        });
        let answer = stream::once(future::ok(pb::StopResponse {}));
        Ok(Response::new(answer.chain(stream::pending()).boxed()))
    }

    /// Gives the module's name as well, for errors.
    async fn read_application(
        &self,
        application: Option<Application>,
    ) -> Result<(String, Mfa), Status> {
        let Application { module, function, args } = required(application, "application")?;
        check_length(args.iter().map(String::len).sum(), "the arguments")?;
        let read =
            |(arg, number): (&String, usize)| read_term(arg, format_args!("argument {number}"));
        let args = blocking(move || args.iter().zip(1..).map(read).collect::<Result<Vec<_>, _>>())
            .await??;
        let expected = expect_function(&self.node, &module, &function, args.len()).await;
        // This fails only for a bytecode module, so there is no list of Rust functions to suggest.
        expected.map_err(|error| failure(Code::NotFound, error))?;
        Ok((module.clone(), Mfa::new(module, function, args)))
    }

    /// Finds a destination, and connects to its node. A send alone could end in the buffer of an
    /// attempt that then fails, and the client would never hear.
    async fn reach(&self, to: &Term) -> Result<Dest, Status> {
        let to = match Via::of(to) {
            Some(via) => Dest::Pid(via.whereis(&self.node).await?),
            None => Dest::try_from(to).map_err(|error| failure(Code::InvalidArgument, error))?,
        };
        let node = match to {
            Dest::Pid(pid) => pid.node(),
            Dest::NameOn(_, node) => node.atom(),
            Dest::Alias(alias) => alias.node(),
            _ => return Ok(to),
        };
        self.node
            .connect(node.as_str())
            .await
            .map_err(|error| failure(Code::Unavailable, error))?;
        Ok(to)
    }
}

async fn read_destination(text: String) -> Result<Term, Status> {
    blocking(move || read_term(&text, "the destination")).await?
}

fn read_term(text: &str, what: impl Display) -> Result<Term, Status> {
    check_length(text.len(), &what)?;
    let unreadable =
        |error| failure(Code::InvalidArgument, format_args!("cannot read {what}: {error}"));
    text.parse().map_err(unreadable)
}

fn check_length(length: usize, what: impl Display) -> Result<(), Status> {
    if length <= LONGEST_TEXT {
        return Ok(());
    }
    let why = "the text is over the limit of 4 MiB; send it encoded";
    Err(failure(Code::InvalidArgument, format_args!("cannot read {what}: {why}")))
}

fn not_started(module: &str, error: &SpawnError) -> Status {
    match error {
        SpawnError::Undefined(_) => {
            let mut siblings: Vec<_> =
                ProcessFunction::all().map(|it| it.name.to_string()).collect();
            siblings.sort_unstable();
            siblings.retain(|name| name.split_once(':').is_some_and(|(of, _)| of == module));
            if (1..=MOST_SUGGESTIONS).contains(&siblings.len()) {
                failure(
                    Code::NotFound,
                    format_args!("{error}; the module has {}", siblings.join(", ")),
                )
            } else {
                failure(Code::NotFound, error)
            }
        }
        SpawnError::BadArguments(_) | SpawnError::Unsendable(_) => {
            failure(Code::InvalidArgument, error)
        }
        SpawnError::SystemLimit => failure(Code::ResourceExhausted, error),
        SpawnError::Name(_) | SpawnError::RemoteName(_) => failure(Code::AlreadyExists, error),
        _ => failure(Code::Unavailable, error),
    }
}

async fn respond(
    outcome: fn(String) -> Outcome,
    term: impl Display + Send + 'static,
) -> Answer<pb::CallResponse> {
    let text = blocking(move || term.to_string()).await?;
    Ok(Response::new(pb::CallResponse { outcome: Some(outcome(text)) }))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    spawn_blocking(work).await.map_err(|error| failure(Code::Internal, error))
}

fn json(value: &impl Serialize) -> Result<String, Status> {
    serde_json::to_string(value).map_err(|error| failure(Code::Internal, error))
}

fn required<T>(field: Option<T>, name: &str) -> Result<T, Status> {
    field.ok_or_else(|| Status::invalid_argument(format!("the request lacks its {name}")))
}

/// The message travels in a header, so it must be short as well as one line.
pub(super) fn failure(code: Code, why: impl Display) -> Status {
    Status::new(code, one_line(&why.to_string()))
}
