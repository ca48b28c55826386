//! The child of a supervisor that has its node host a type of entity.

use std::fmt;
use std::mem::replace;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};
use trapline_runtime::internal::behaviours::{Pcb, Stop, addr_of, core};
use trapline_runtime::{Never, Process, Reason, ServerMessage, Spawnable, bump_reductions, local};

use super::active::millis;
use super::coordinator::Event;
use super::directory::{self, Kind};
use super::record::Codec;
use super::resident::Resident;
use super::shard::{Identity, SINGLETON_KEY, Shard, Tenure, shard_of};
use super::{Entity, activation};
use crate::{Child, Handled, Member, Server, Shutdown};

/// A hand-over is given up once it has come no nearer to its end for this long. That outlasts the
/// silence of a peer that is cut off.
const PATIENCE: Duration = Duration::from_secs(30);
/// An entity is passivated once this many sweeps in a row have found it unused.
const SWEEPS: u8 = 4;
/// How many reminders are asked for at first.
const FIRST_PAGE: usize = 256;

/// How to host the entities of type `E`. Give it to [`Child::entities`].
#[must_use = "it does nothing until it is given to a supervisor"]
pub struct Entities<E> {
    name: String,
    pub(super) create: Box<dyn Fn() -> E + Send + Sync>,
    pub(super) codec: Option<Codec<E>>,
    passivate_after: Duration,
    pub(super) remember_calls: Duration,
    role: Option<String>,
    is_singleton: bool,
    is_lazy: bool,
}

impl<E: Entity> Entities<E> {
    /// Entities whose state is in the node's store. One that has none there starts from its `Default`.
    pub fn durable() -> Self
    where
        E: Default + Serialize + DeserializeOwned,
    {
        Self { codec: Some(Codec::SERDE), ..Self::in_memory() }
    }

    /// Entities that start from their `Default` at each activation, so also after each move.
    pub fn in_memory() -> Self
    where
        E: Default,
    {
        Self::new(E::NAME, E::default)
    }

    pub(super) fn new(name: &str, create: impl Fn() -> E + Send + Sync + 'static) -> Self {
        Self {
            name: name.into(),
            create: Box::new(create),
            codec: None,
            passivate_after: Duration::from_secs(120),
            remember_calls: Duration::from_secs(7 * 24 * 3600),
            role: None,
            is_singleton: false,
            is_lazy: false,
        }
    }

    /// Stops an entity that has been sent nothing for this long, or up to a quarter longer. The default
    /// is two minutes, and `Duration::MAX` is never.
    pub fn passivate_after(self, idle: Duration) -> Self {
        Self { passivate_after: idle, ..self }
    }

    /// Keeps the answers to [calls with an id](super::EntityAddr::ask_once) for at least this long. The
    /// default is a week.
    pub fn remember_calls(self, duration: Duration) -> Self {
        Self { remember_calls: duration, ..self }
    }

    /// Hosts them only on nodes that have this role. The others send to those.
    pub fn role(self, role: impl Into<String>) -> Self {
        Self { role: Some(role.into()), ..self }
    }

    /// Has the type be one entity, at [`Entity::singleton`]. It is started at once and never passivated,
    /// and it moves only when its node leaves or is lost.
    pub fn singleton(self) -> Self {
        Self { is_singleton: true, passivate_after: Duration::MAX, ..self }
    }

    /// Leaves the store alone until this node, or one that it is connected to, sends to the type. Its
    /// reminders wait until then too.
    pub fn on_first_use(self) -> Self {
        Self { is_lazy: true, ..self }
    }
}

impl Child<ServerMessage<Never, Never, ()>> {
    /// Has this node host its share of a type's entities. Stopping the child hands them over to the other
    /// nodes, so put it before the children that use them.
    pub fn entities<E: Entity>(entities: Entities<E>) -> Self {
        let (id, plan) = (entities.name.clone(), Arc::new(entities));
        Self::server(move || host(Arc::clone(&plan))).id(id.as_str()).shutdown(Shutdown::Unhurried)
    }
}

/// A function of its own, so that a list of processes shows a short name for the host.
fn host<E: Entity>(plan: Arc<Entities<E>>) -> impl Spawnable<ServerMessage<Never, Never, ()>> {
    local(|p| {
        Host { plan, hosting: None, pause: None, swept: Instant::now(), page: FIRST_PAGE }.serve(p)
    })
}

/// A type that this node hosts, without its Rust type.
pub(super) struct Hosting {
    pub(super) kind: Arc<Kind>,
    pub(super) host: Arc<Pcb>,
    pub(super) type_name: fn() -> &'static str,
    pub(super) is_durable: bool,
    pub(super) is_singleton: bool,
    pub(super) is_lazy: bool,
    launch: Box<dyn Fn(Arc<Pcb>, Identity, u8) + Send + Sync>,
}

impl Hosting {
    pub(super) fn shards(&self) -> u16 {
        if self.is_singleton { 1 } else { self.kind.shards.len() as u16 }
    }

    pub(super) fn launch(&self, process: Arc<Pcb>, identity: Identity, false_starts: u8) {
        (self.launch)(process, identity, false_starts);
    }

    /// Tells the host that the node has gained a shard.
    pub(super) fn wake(&self) {
        let _ = addr_of(Arc::clone(&self.host)).force_send(());
    }
}

/// It passivates idle entities, and activates those that are due.
struct Host<E> {
    plan: Arc<Entities<E>>,
    hosting: Option<Arc<Hosting>>,
    /// How long to wait for the next round, while the node has a shard.
    pause: Option<Duration>,
    swept: Instant,
    page: usize,
}

impl<E: Entity> Server for Host<E> {
    type Call = Never;
    type Cast = Never;
    type Info = ();

    async fn init(&mut self, p: &Process<()>) -> Handled {
        let (plan, node) = (Arc::clone(&self.plan), p.node());
        if plan.name.is_empty() || plan.name.len() > 255 || plan.name.contains(char::is_control) {
            return Err(format!(
                "{:?} can't name entities: use 1 to 255 bytes of printable text",
                plan.name
            )
            .into());
        }
        let kind = directory::kind(node, &plan.name, E::SHARDS);
        if kind.shards.len() != usize::from(E::SHARDS) {
            return Err(format!(
                "{} needs one number of shards, above zero, for all its uses",
                plan.name
            )
            .into());
        }
        kind.is_singleton.store(plan.is_singleton, Relaxed);
        p.set_label(format!("host of {}", plan.name));
        let has_role = plan.role.as_ref().is_none_or(|role| Member::local(node).has_role(role));
        self.hosting = has_role.then(|| {
            let (is_durable, is_singleton, is_lazy) =
                (plan.codec.is_some(), plan.is_singleton, plan.is_lazy);
            let (kind, host, type_name) =
                (Arc::clone(&kind), Arc::clone(&p.pcb), std::any::type_name::<E>);
            let launch = Box::new(move |process, identity, false_starts| {
                activation::launch(
                    Arc::clone(&plan),
                    Resident::new::<E>(process, identity, false_starts),
                );
            });
            Arc::new(Hosting { kind, host, type_name, is_durable, is_singleton, is_lazy, launch })
        });
        let (tell, told) = oneshot::channel();
        match directory::tell(node, Event::Host(kind, self.hosting.clone(), tell)) {
            Ok(()) => Ok(told.await??),
            // Whoever uses the type is told why there is no store.
            Err(_) if self.plan.is_lazy => {
                self.hosting = None;
                Ok(())
            }
            Err(why) => Err(why.into()),
        }
    }

    async fn handle_info(&mut self, (): (), p: &Process<()>) -> Handled {
        while p.try_receive().is_some() {}
        self.handle_timeout(p).await
    }

    fn timeout(&self) -> Option<Duration> {
        self.pause
    }

    async fn handle_timeout(&mut self, _: &Process<()>) -> Handled {
        let tenure =
            self.hosting.as_ref().and_then(|it| it.kind.shards.iter().find_map(Shard::tenure));
        let between_sweeps = self.plan.passivate_after / SWEEPS.into();
        self.pause = tenure
            .as_ref()
            .map(|it| it.lease.settings.tick().min(between_sweeps).max(Duration::from_millis(1)));
        let Some(tenure) = tenure else { return Ok(()) };
        let shards = &tenure.kind().shards;
        if self.plan.is_singleton {
            shards[0].wake(SINGLETON_KEY);
        } else if self.plan.codec.is_some() {
            self.wake_due(&tenure).await;
        }
        if self.swept.elapsed() >= between_sweeps {
            self.swept = Instant::now();
            for shard in shards {
                shard.sweep(SWEEPS);
                bump_reductions(shard.population().unwrap_or(0)).await;
            }
        }
        Ok(())
    }

    async fn terminate(&mut self, _: &Reason, p: &Process<()>) {
        let Some(hosting) = &self.hosting else { return };
        let (kind, (tell, mut told)) = (&hosting.kind, oneshot::channel());
        let _ = directory::tell(p.node(), Event::Leave(Arc::clone(kind), tell));
        let load = || kind.shards.iter().map(Shard::load).sum::<usize>();
        let mut left = load();
        while timeout(PATIENCE, &mut told).await.is_err() {
            if replace(&mut left, load()) <= left {
                tracing::error!(r#type = &*kind.name, left, "gave up on entities that don't stop");
                if p.node().is_stopping() {
                    Stop::of(core(p.node())).note_cut_short();
                }
                return;
            }
        }
    }
}

impl<E: Entity> Host<E> {
    /// Activates the entities whose reminders are due before the next round. Each then keeps its own time.
    async fn wake_due(&mut self, tenure: &Tenure) {
        let (lease, kind) = (&tenure.lease, tenure.kind());
        let until = lease.now().saturating_add(2 * millis(lease.settings.tick()));
        let due = timeout(
            lease.settings.lease / 2,
            lease.store.due(lease.id, &kind.name, until, self.page),
        );
        // The coordinator tells of a store that fails.
        let Ok(Ok(due)) = due.await else { return };
        // Entities that fail stay due, and must not hide the others.
        self.page = FIRST_PAGE.max(4 * due.len());
        for due in due {
            kind.shards[usize::from(shard_of(&due.key, kind.shards.len()))].wake(&due.key);
            bump_reductions(1).await;
        }
    }
}

impl<E> Drop for Host<E> {
    fn drop(&mut self) {
        if let Some(hosting) = self.hosting.take() {
            directory::tell_running(&hosting.kind.node.clone(), Event::Abandon(hosting));
        }
    }
}

impl<E> fmt::Debug for Entities<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entities").field("name", &self.name).finish_non_exhaustive()
    }
}
