//! A daemon that hosts durable lists and two singletons, calls the lists, and records all of it.

mod events;

use std::convert::Infallible;
use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use trapline::{
    Active, App, Ask, CallError, Child, Draining, Entities, Entity, EntityAddr, Fence, Handled,
    Never, Node, Process, Reply, Supervisor, process,
};

use crate::events::{
    Answer, BILLING, Call, DUMP, Dump, Event, HISTORY, Id, KEYS, Kind, Outcome, Owner, TICKER,
};

const TICK: Duration = Duration::from_millis(50);

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Settings {
    /// Whether it hosts nothing.
    routes_only: bool,
    /// Whether its lists have the new field.
    upgraded: bool,
    /// Whether it runs clients, and its singletons act.
    load: bool,
    /// The limit for each call to an odd key.
    timeout: Option<Duration>,
}

/// A node under load provides this.
#[derive(Clone)]
struct Recorder(Arc<File>);

impl Recorder {
    fn begin(&self, node: &Node, key: usize, kind: Kind) -> Id {
        let id = fastrand::u64(..);
        self.append(&Event::Begin(id, Call { client: owner(node).node, key, kind }));
        id
    }

    fn end(&self, id: Id, result: Result<Answer, CallError>) {
        let failed = |error: CallError| Outcome::Failed {
            error: error.to_string(),
            may_have_been_handled: error.may_have_been_handled(),
        };
        self.append(&Event::End(id, result.map_or_else(failed, Outcome::Answered)));
    }

    /// A kill can cut a write short, so each event also starts a line.
    fn append(&self, event: &Event) {
        let line = format!("\n{}\n", serde_json::to_string(event).unwrap());
        (&*self.0).write_all(line.as_bytes()).unwrap();
    }
}

fn owner(node: &Node) -> Owner {
    Owner {
        node: node.name().to_string().chars().next().unwrap(),
        os_pid: std::process::id(),
        is_upgraded: node.provided::<Settings>().unwrap().upgraded,
    }
}

fn answer(node: &Node, fence: &Fence, values: &[Id]) -> Answer {
    let (length, last) = (values.len(), values.last().copied());
    Answer { length, last, epoch: fence.epoch(), owner: owner(node) }
}

/// A list's state, as one build has it.
trait State: Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    fn push(&mut self, value: Id);
    fn fields(&self) -> (&[Id], &[Id]);
}

#[derive(Default, Serialize, Deserialize)]
struct Old {
    values: Vec<Id>,
}

impl State for Old {
    fn push(&mut self, value: Id) {
        self.values.push(value);
    }

    fn fields(&self) -> (&[Id], &[Id]) {
        (&self.values, &[])
    }
}

#[derive(Default, Serialize, Deserialize)]
struct New {
    values: Vec<Id>,
    #[serde(default)]
    since_upgrade: Vec<Id>,
}

impl State for New {
    fn push(&mut self, value: Id) {
        self.values.push(value);
        self.since_upgrade.push(value);
    }

    fn fields(&self) -> (&[Id], &[Id]) {
        (&self.values, &self.since_upgrade)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct List<S = New>(S);

#[derive(Serialize, Deserialize)]
enum Request {
    Read(Reply<Answer>),
    Push(Id, Reply<Answer>),
    Dump(Reply<(Vec<Id>, Vec<Id>)>),
}

impl<S: State> Entity for List<S> {
    const NAME: &str = "lists";
    type Call = Request;
    type Cast = Never;

    async fn handle_call(list: &mut Active<Self>, request: Request) -> Handled {
        if let Request::Push(value, _) = request {
            list.0.push(value);
        }
        let (values, since_upgrade) = list.0.fields();
        match request {
            Request::Read(reply) | Request::Push(_, reply) => {
                let answer = answer(list.node(), &list.fence(), values);
                reply.send(answer).await;
            }
            Request::Dump(reply) => reply.send((values.into(), since_upgrade.into())).await,
        }
        Ok(())
    }
}

fn list(node: &Node, key: usize) -> EntityAddr<List> {
    List::addr(node, key.to_string())
}

/// A durable singleton that pushes a value at each reminder.
#[derive(Default, Serialize, Deserialize)]
struct Ticker(Vec<Id>);

impl Entity for Ticker {
    const NAME: &str = "ticker";
    type Call = Reply<Vec<Id>>;
    type Cast = ();

    async fn init(ticker: &mut Active<Self>) -> Handled {
        ticker.remind_every("tick", TICK, ())
    }

    async fn handle_call(ticker: &mut Active<Self>, reply: Reply<Vec<Id>>) -> Handled {
        reply.send(ticker.0.clone()).await;
        Ok(())
    }

    async fn handle_cast(ticker: &mut Active<Self>, (): ()) -> Handled {
        let Ok(recorder) = ticker.node().provided::<Recorder>() else { return Ok(()) };
        let id = recorder.begin(ticker.node(), TICKER, Kind::Push);
        ticker.0.push(id);
        let answer = answer(ticker.node(), &ticker.fence(), &ticker.0);
        ticker.after_commit(move || recorder.end(id, Ok(answer)));
        Ok(())
    }
}

/// A singleton process that writes to an outside system, the history, with its epoch.
#[process]
async fn billing(p: Process<()>, fence: Fence) {
    loop {
        if let Ok(recorder) = p.node().provided::<Recorder>() {
            let id = recorder.begin(p.node(), BILLING, Kind::Read);
            if fence.is_held() {
                recorder.end(id, Ok(answer(p.node(), &fence, &[])));
            }
        }
        sleep(TICK).await;
    }
}

async fn client(node: Node, key: usize, timeout: Option<Duration>, draining: Draining) {
    let (recorder, list) = (node.provided::<Recorder>().unwrap(), list(&node, key));
    let limited = async |ask: Ask<'_, List, Answer>| match timeout {
        Some(timeout) if key % 2 == 1 => ask.timeout(timeout).await,
        _ => ask.await,
    };
    while draining.clone().now_or_never().is_none() {
        let kind = fastrand::choice([Kind::Read, Kind::Push, Kind::Push, Kind::PushOnce]).unwrap();
        let id = recorder.begin(&node, key, kind);
        let push = move |reply| Request::Push(id, reply);
        for _ in 0..if kind == Kind::PushOnce { 2 } else { 1 } {
            let ask = match kind {
                Kind::Read => list.ask(Request::Read),
                Kind::Push => list.ask(push),
                Kind::PushOnce => list.ask_once(id.to_string(), push),
            };
            recorder.end(id, limited(ask).await);
        }
        sleep(Duration::from_millis(fastrand::u64(..400))).await;
    }
}

/// Pushes to the first list, and gives its length.
#[process(name = "ledger:push")]
async fn push_one(p: Process<()>) -> Result<usize, String> {
    let pushed = list(p.node(), 0).ask(|reply| Request::Push(0, reply)).await;
    pushed.map(|answer| answer.length).map_err(|error| error.to_string())
}

#[process(name = "ledger:dump")]
async fn dump(p: Process<()>) {
    let ticks = Ticker::singleton(p.node()).ask(|reply| reply).await.unwrap();
    let mut dump = Dump::from([(TICKER, (ticks, Vec::new()))]);
    for key in 0..KEYS {
        dump.insert(key, list(p.node(), key).ask(Request::Dump).await.unwrap());
    }
    fs::write(DUMP, serde_json::to_vec(&dump).unwrap()).unwrap();
}

async fn tree(_: Node, settings: Settings) -> Result<Supervisor, Box<dyn Error + Send + Sync>> {
    let tree = Supervisor::one_for_one();
    if settings.routes_only {
        return Ok(tree);
    }
    let lists = match settings.upgraded {
        true => Child::entities(Entities::<List<New>>::durable()),
        false => Child::entities(Entities::<List<Old>>::durable()),
    };
    let ticker = Child::entities(Entities::<Ticker>::durable().singleton());
    Ok(tree.child(lists).child(ticker).child(Child::singleton("billing", billing)))
}

async fn start_load(node: Node, settings: Settings) -> Result<(), Box<dyn Error + Send + Sync>> {
    if settings.load {
        node.provide(Recorder(File::options().append(true).open(HISTORY)?.into()));
        trapline::serve(&node, |draining| {
            let start = |key| client(node.clone(), key, settings.timeout, draining.clone());
            join_all((0..KEYS).map(start)).map(|_| Ok::<_, Infallible>(()))
        });
    }
    Ok(())
}

fn main() -> ExitCode {
    App::new().settings::<Settings>("ledger").supervisor_with(tree).on_start_with(start_load).main()
}
