//! What a node knows of entity types, and its settings for them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use trapline_runtime::internal::behaviours::{LogThrottle, Refusal, core};
use trapline_runtime::{Addr, CallError, Node};
use trapline_store::{LeaseId, Millis, Store};

use super::coordinator::{self, Event};
use super::delivery::Ticket;
use super::shard::Shard;

/// How a node keeps its entities.
#[derive(Clone)]
pub struct EntitySettings {
    /// The store, or why there is none.
    pub store: Result<Arc<dyn Store>, String>,
    /// How long a renewal of the node's lease lasts.
    pub lease: Duration,
    /// Gives each new lease its id.
    pub draw: Arc<dyn Fn() -> LeaseId + Send + Sync>,
    /// The time of day, for reminders and call ids.
    pub clock: Arc<dyn Fn() -> Millis + Send + Sync>,
}

impl EntitySettings {
    /// How often a lease is renewed, and reminders are looked for.
    pub(super) fn tick(&self) -> Duration {
        self.lease / 8
    }
}

impl std::fmt::Debug for EntitySettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("EntitySettings").field("lease", &self.lease).finish_non_exhaustive()
    }
}

/// A node's extension.
#[derive(Default)]
struct Directory {
    settings: OnceLock<EntitySettings>,
    kinds: RwLock<BTreeMap<Arc<str>, Arc<Kind>>>,
    coordinator: Mutex<Option<Addr<Event>>>,
}

/// Gives a new node its settings. Nothing runs, and no store is touched, until an entity is used.
pub fn configure(node: &Node, settings: EntitySettings) {
    core(node).extension::<Directory>().settings.get_or_init(|| settings);
}

/// Tells the node's coordinator, which is started if need be.
pub(super) fn tell(node: &Node, event: Event) -> Result<(), String> {
    let directory = core(node).extension::<Directory>();
    let mut running = directory.coordinator.lock();
    let event = match &*running {
        Some(coordinator) => match coordinator.force_send(event) {
            Ok(()) => return Ok(()),
            Err(unsent) => unsent.message,
        },
        None => event,
    };
    let settings = directory.settings.get().ok_or(STOPPED)?;
    let coordinator = running.insert(coordinator::start(node, settings)?).clone();
    drop(running);
    coordinator.force_send(event).or(Err(STOPPED.into()))
}

/// Tells the node's coordinator, if it has one.
pub(super) fn tell_running(node: &Node, event: Event) {
    let coordinator = core(node).extension::<Directory>().coordinator.lock().clone();
    if let Some(coordinator) = coordinator {
        let _ = coordinator.force_send(event);
    }
}

const STOPPED: &str = "this node has stopped";

/// An entity type, as one node sees it.
pub(super) struct Kind {
    pub(super) name: Arc<str>,
    pub(super) node: Node,
    pub(super) shards: Box<[Shard]>,
    pub(super) trouble: Mutex<Option<Trouble>>,
    /// Why the node's lease lapsed, until it hosts a shard again.
    pub(super) last_lapse: Mutex<Option<String>>,
    /// Whether the node's tree has it as a singleton.
    pub(super) is_singleton: AtomicBool,
    pub(super) activations: AtomicU64,
    pub(super) crashes: AtomicU64,
    pub(super) moves: AtomicU64,
    pub(super) log: LogThrottle,
}

/// Why a type's entities can't be reached.
#[derive(Clone, PartialEq)]
pub(super) struct Trouble {
    pub(super) why: String,
    /// Whether senders fail now. Otherwise they wait, and say this if they give up.
    pub(super) is_lasting: bool,
}

impl Kind {
    /// Why an entity here had to stop.
    pub(super) fn why(&self) -> String {
        let trouble = self.trouble.lock().clone().map(|it| it.why);
        let known = trouble.or_else(|| self.last_lapse.lock().clone());
        known.unwrap_or_else(|| format!("it was stopped on {}", self.node.name()))
    }

    /// Refuses a call. A cast has nobody to tell, so it is logged.
    pub(super) fn turn_down(&self, mut ticket: Ticket, why: Refusal) {
        if ticket.alias().is_some() {
            return ticket.refuse(why);
        }
        log_dropped(&self.log, &self.name, why);
    }
}

pub(super) fn log_dropped(log: &LogThrottle, kind: &str, why: Refusal) {
    if let Some(unlogged) = log.allow() {
        let (why, unlogged) = (CallError::from(why), (unlogged > 0).then_some(unlogged));
        tracing::warn!(r#type = kind, %why, unlogged, "dropped a cast to an entity");
    }
}

/// The type called `name`, which gets `shards` if this is the first that the node hears of it.
pub(super) fn kind(node: &Node, name: &str, shards: u16) -> Arc<Kind> {
    known(node, name).unwrap_or_else(|| {
        let kind = Arc::new(Kind {
            name: name.into(),
            node: node.clone(),
            shards: (0..shards.max(1)).map(|_| Shard::default()).collect(),
            trouble: Mutex::default(),
            last_lapse: Mutex::default(),
            is_singleton: false.into(),
            activations: 0.into(),
            crashes: 0.into(),
            moves: 0.into(),
            log: LogThrottle::default(),
        });
        // A node that has stopped has let go of its extensions, and this one would keep it alive.
        if core(node).is_closed() {
            return kind;
        }
        let directory = core(node).extension::<Directory>();
        Arc::clone(directory.kinds.write().entry(Arc::clone(&kind.name)).or_insert(kind))
    })
}

pub(super) fn known(node: &Node, name: &str) -> Option<Arc<Kind>> {
    core(node).extension::<Directory>().kinds.read().get(name).cloned()
}

/// What has become of one type's entities on one node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// The shards that it serves now.
    pub shards: u64,
    /// The entities that are active now.
    pub active: u64,
    /// The activations so far.
    pub activations: u64,
    /// Those that ended because a handler failed, or the state could not be read or written.
    pub crashes: u64,
    /// The shards that it has handed over.
    pub moves: u64,
}

/// The counts of each type that the node hosts or has sent to.
pub fn counts(node: &Node) -> BTreeMap<String, Counts> {
    let kinds = core(node).extension::<Directory>().kinds.read().clone();
    let count = |kind: &Kind| {
        let served: Vec<_> = kind.shards.iter().filter_map(Shard::population).collect();
        Counts {
            shards: served.len() as u64,
            active: served.iter().sum::<usize>() as u64,
            activations: kind.activations.load(Relaxed),
            crashes: kind.crashes.load(Relaxed),
            moves: kind.moves.load(Relaxed),
        }
    };
    kinds.values().map(|kind| (kind.name.to_string(), count(kind))).collect()
}

/// An entity type, as one node last saw it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TypeInfo {
    /// The type's name.
    pub name: String,
    /// Each shard's owner and epoch. There are none until the node has read them from the store.
    pub shards: Vec<(Option<String>, i64)>,
    /// Why the node can't host or reach its entities.
    pub trouble: Option<String>,
}

/// The types that the node hosts or has sent to.
pub async fn inspect(node: &Node) -> Vec<TypeInfo> {
    let directory = core(node).extension::<Directory>();
    if let Some(Err(why)) = directory.settings.get().map(|it| &it.store) {
        let storeless = |name: &Arc<str>| TypeInfo {
            name: name.to_string(),
            shards: Vec::new(),
            trouble: Some(why.clone()),
        };
        return directory.kinds.read().keys().map(storeless).collect();
    }
    let Some(coordinator) = directory.coordinator.lock().clone() else { return Vec::new() };
    coordinator.call(Event::Inspect).await.unwrap_or_default()
}
