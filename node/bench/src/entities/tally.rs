//! One counter, as a plain server and as a durable entity.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use trapline::{
    Active, CallError, Child, Entities, Entity, Handled, Never, NodeBuilder, Process, Reply,
    Server, Supervisor, To,
};
use trapline_store::{Batch, Change, Claim, Lease, Location, Write};

use super::{Run, Work};
use crate::role::end_of_input;
use crate::timing::per_op;

/// How many entities are updated at once, and how many callers activate them.
const CALLERS: u64 = 1000;
/// How many transactions are under way at once, which is what a node's pool allows.
const CONNECTIONS: u64 = 8;

#[derive(Default, Serialize, Deserialize)]
struct Tally(u64);

#[derive(Serialize, Deserialize)]
enum Request {
    Get(Reply<u64>),
    Bump(Reply<u64>),
}

impl Entity for Tally {
    const NAME: &str = "tallies";
    type Call = Request;
    type Cast = Never;

    async fn handle_call(tally: &mut Active<Self>, request: Request) -> Handled {
        if let Request::Bump(_) = request {
            tally.0 += 1;
        }
        let (Request::Get(reply) | Request::Bump(reply)) = request;
        reply.send(tally.0).await;
        Ok(())
    }
}

impl Server for Tally {
    type Call = Request;
    type Cast = Never;
    type Info = Never;

    async fn handle_call(&mut self, request: Request, _: &Process<Never>) -> Handled {
        if let Request::Bump(_) = request {
            self.0 += 1;
        }
        let (Request::Get(reply) | Request::Bump(reply)) = request;
        reply.send(self.0).await;
        Ok(())
    }
}

#[trapline::process]
async fn server(p: Process<To<Tally>>) {
    Tally(0).serve(p).await;
}

#[tokio::main(flavor = "current_thread")]
pub(super) async fn once(run: &Run) -> Result<f64> {
    let node = NodeBuilder::new().name("bench@127.0.0.1:0").store(&run.store).start().await?;
    if run.peer.is_none() && !matches!(run.work, Work::Server | Work::Transactions) {
        Supervisor::one_for_one()
            .child(Child::entities(Entities::<Tally>::durable()))
            .start(&node)
            .await?;
        Tally::addr(&node, "first").ask(Request::Get).await?;
    }
    if run.serve {
        println!("{}", node.name());
        return end_of_input().await.map(|()| 0.0);
    }
    let (here, there) = (node.name(), run.peer.clone().unwrap_or_else(|| node.name().to_string()));
    Ok(match run.work {
        Work::Server => node.apply(here, call_server(there, run.count)).await?,
        Work::Entity => node.apply(here, call_entity(run.count)).await?,
        Work::Updates => node.apply(here, call_many(run.count, CALLERS, true)).await?,
        Work::Activations => node.apply(here, call_many(run.count, run.count, false)).await?,
        Work::Transactions => transactions(&run.store.parse()?, run.count).await?,
    })
}

async fn repeat<F: IntoFuture<Output = Result<u64, CallError>>>(
    count: u64,
    call: impl Fn() -> F,
) -> f64 {
    let calls = async |count| {
        for _ in 0..count {
            assert_eq!(call().await, Ok(0));
        }
    };
    calls(count / 20).await;
    per_op(count, calls(count)).await
}

#[trapline::process]
async fn call_server(p: Process<()>, node: String, count: u64) -> f64 {
    let server = p.spawn_on(node, server()).await.expect("the node is up");
    repeat(count, || server.ask(Request::Get)).await
}

#[trapline::process]
async fn call_entity(p: Process<()>, count: u64) -> f64 {
    let entity = Tally::addr(p.node(), "customer-1234");
    repeat(count, || entity.ask(Request::Get)).await
}

/// Makes `count` calls, which go round `keys` entities.
#[trapline::process]
async fn call_many(p: Process<trapline::Reason>, count: u64, keys: u64, bumps: bool) -> f64 {
    let work = async {
        for first in 0..CALLERS {
            p.spawn_monitor(caller(first, count, keys, bumps), |down| down.reason);
        }
        for _ in 0..CALLERS {
            assert!(p.receive().await.is_normal());
        }
    };
    per_op(count, work).await
}

#[trapline::process]
async fn caller(p: Process<()>, first: u64, count: u64, keys: u64, bumps: bool) {
    for call in (first..count).step_by(CALLERS as usize) {
        let entity = Tally::addr(p.node(), format!("customer-{}", call % keys));
        let total = entity.ask(if bumps { Request::Bump } else { Request::Get }).await;
        assert_eq!(total, Ok(u64::from(bumps) * (call / keys + 1)));
    }
}

async fn transactions(store: &Location, count: u64) -> Result<f64> {
    let (store, kind) = (store.open(), || Tally::NAME.to_owned());
    let join = |id| {
        Change::Join(Lease {
            id,
            node: id.to_string(),
            beat: 0,
            duration_ms: 0,
            leaving: false,
            kinds: vec![kind()],
        })
    };
    let mut changes: Vec<_> = (0..CONNECTIONS as i64).map(join).collect();
    changes.push(Change::Declare { kind: kind(), shards: Tally::SHARDS });
    store.update(&changes, None).await?;
    let writer = async |first: u64| {
        for write in (first..count).step_by(CONNECTIONS as usize) {
            let (key, state) =
                (write % CALLERS, Some(trapline::term::to_bytes(&([(); 0], Tally(write)))?));
            let claim = Claim {
                kind: kind().into(),
                shard: key as u16 % Tally::SHARDS,
                epoch: 0,
                key: format!("customer-{key}").into(),
            };
            let writes = vec![Write { claim, state, due: None, answers: Vec::new() }];
            let batch = Batch {
                lease: first as i64,
                sequence: Some(write as i64 + 1),
                writes,
                ..Batch::default()
            };
            ensure!(store.exchange(&batch).await?.writes == [Ok(())], "a write was refused");
        }
        Ok(())
    };
    let work =
        async { _ = try_join_all((0..CONNECTIONS).map(writer)).await.expect("the store works") };
    Ok(per_op(count, work).await)
}
