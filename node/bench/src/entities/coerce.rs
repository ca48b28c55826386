//! A call through coerce's sharding.

use std::net::TcpListener;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use coerce::actor::context::ActorContext;
use coerce::actor::message::{Handler, Message, MessageUnwrapErr, MessageWrapErr};
use coerce::actor::system::ActorSystem;
use coerce::actor::{Actor, ActorCreationErr, ActorFactory, ActorRecipe};
use coerce::persistent::Persistence;
use coerce::persistent::journal::provider::inmemory::InMemoryStorageProvider;
use coerce::remote::system::RemoteActorSystem;
use coerce::sharding::Sharding;

use super::Run;
use crate::role::end_of_input;
use crate::timing::per_op;

/// It is its own recipe and factory.
#[derive(Clone)]
struct Tally;

/// Answers the id of the OS process that the actor is in.
struct Get;

impl Actor for Tally {}

impl ActorRecipe for Tally {
    fn read_from_bytes(_: &Vec<u8>) -> Option<Self> {
        Some(Self)
    }

    fn write_to_bytes(&self) -> Option<Vec<u8>> {
        Some(Vec::new())
    }
}

#[async_trait]
impl ActorFactory for Tally {
    type Actor = Self;
    type Recipe = Self;

    async fn create(&self, recipe: Self) -> Result<Self, ActorCreationErr> {
        Ok(recipe)
    }
}

impl Message for Get {
    type Result = u32;

    fn as_bytes(&self) -> Result<Vec<u8>, MessageWrapErr> {
        Ok(Vec::new())
    }

    fn from_bytes(_: Vec<u8>) -> Result<Self, MessageUnwrapErr> {
        Ok(Self)
    }

    fn read_remote_result(bytes: Vec<u8>) -> Result<u32, MessageUnwrapErr> {
        bytes.try_into().map(u32::from_le_bytes).or(Err(MessageUnwrapErr::DeserializationErr))
    }

    fn write_remote_result(answer: u32) -> Result<Vec<u8>, MessageWrapErr> {
        Ok(answer.to_le_bytes().into())
    }
}

#[async_trait]
impl Handler<Get> for Tally {
    async fn handle(&mut self, _: Get, _: &mut ActorContext) -> u32 {
        static ID: std::sync::LazyLock<u32> = std::sync::LazyLock::new(std::process::id);
        *ID
    }
}

#[tokio::main]
pub(super) async fn once(run: &Run) -> Result<f64> {
    let actors =
        ActorSystem::new().to_persistent(Persistence::from(InMemoryStorageProvider::new()));
    let system = RemoteActorSystem::builder()
        .with_actor_system(actors)
        .with_id(1 + u64::from(run.peer.is_some()));
    let system = system.with_actors(|it| it.with_actor(Tally).with_handler::<Tally, Get>("Get"));
    let system =
        if run.serve || run.peer.is_some() { system } else { system.single_node() }.build().await;
    // coerce names a node by the port that it is given, so that can't be 0.
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let worker = system.clone().cluster_worker().listen_addr(address);
    let _server =
        run.peer.iter().fold(worker, |worker, peer| worker.with_seed_addr(peer)).start().await;
    let sharding = Sharding::<Tally>::builder(system).build().await;
    if run.serve {
        println!("{address}");
        return end_of_input().await.map(|()| 0.0);
    }
    let is_remote = run.peer.is_some();
    let find = async {
        for key in 0.. {
            let actor = sharding.get(format!("customer-{key}"), Some(Tally));
            let answer = tokio::time::timeout(Duration::from_secs(1), actor.send(Get)).await;
            if matches!(answer, Ok(Ok(id)) if (id != std::process::id()) == is_remote) {
                return Some(actor);
            }
        }
        None
    };
    let actor = tokio::time::timeout(Duration::from_secs(60), find)
        .await?
        .context("no actor is where it should be")?;
    let count = run.count;
    let calls = async move {
        for _ in 0..count {
            actor.send(Get).await.expect("the actor answers");
        }
    };
    Ok(tokio::spawn(per_op(count, calls)).await?)
}
