//! The metrics that a program adds to its node's.

use std::collections::{BTreeMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::{Metric, Registry};
use trapline_runtime::internal::trapline::{DropGuard, core};

use crate::Node;

type Collector = DropGuard<Box<dyn Fn(&Node, &mut Registry) + Send + Sync>>;

/// A node's collectors, by the name or the prefix that each was given.
#[derive(Default)]
struct Collectors(Mutex<BTreeMap<String, Arc<Collector>>>);

/// Serves `metric` with the node's own, and gives it back for the program to update. It takes the
/// place of one that had this `name`. A counter's name gets `_total` added.
///
/// ```
/// use trapline::metrics::{self, prometheus_client::metrics::counter::Counter};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let orders: Counter = metrics::register(&node, "shop_orders", "Orders placed", Counter::default());
/// orders.inc();
/// assert!(metrics::text(&node).contains("shop_orders_total 1\n"));
/// # node.stop().await; Ok(()) }
/// ```
pub fn register<M: Metric + Clone>(node: &Node, name: &str, help: &str, metric: M) -> M {
    let (full_name, help, served) = (name.to_owned(), help.to_owned(), metric.clone());
    insert(node, name, move |_, registry| registry.register(&full_name, &help, served.clone()));
    metric
}

/// Calls `collector` at each scrape, to put metrics in an empty registry whose names start with
/// `prefix` and `_`. It takes the place of one that had this prefix, so a process may call this each
/// time that it is restarted. It runs on the node's tokio runtime, so it must not block.
///
/// ```
/// use trapline::metrics::{self, prometheus_client::metrics::gauge::ConstGauge};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// metrics::collect(&node, "shop", |node, registry| {
///     let is_open = node.whereis("till").is_some();
///     registry.register("open", "Whether the till runs", ConstGauge::new(i64::from(is_open)));
/// });
/// assert!(metrics::text(&node).contains("shop_open 0\n"));
/// # node.stop().await; Ok(()) }
/// ```
pub fn collect(
    node: &Node,
    prefix: &str,
    collector: impl Fn(&Node, &mut Registry) + Send + Sync + 'static,
) {
    let own_prefix = prefix.to_owned();
    insert(node, prefix, move |node, registry| {
        collector(node, registry.sub_registry_with_prefix(&own_prefix));
    });
}

fn insert(
    node: &Node,
    key: &str,
    collector: impl Fn(&Node, &mut Registry) + Send + Sync + 'static,
) {
    let (all, collector) = (core(node).extension::<Collectors>(), Box::new(collector));
    // The old one's destructor is a user's code, so it runs after the lock is let go.
    let _old = all.0.lock().insert(key.to_owned(), Arc::new(DropGuard::new(collector)));
}

/// Adds each collector's metrics to `text`. Prometheus refuses a whole scrape for one bad name, so a
/// collector that would spoil it is logged and left out.
pub(super) fn append(node: &Node, text: &mut String) {
    let collectors = core(node).extension::<Collectors>().0.lock().clone();
    let mut names: HashSet<_> = names_in(text).map(str::to_owned).collect();
    for (key, collector) in collectors {
        match run(node, &collector).and_then(|more| claim(&more, &mut names).map(|()| more)) {
            Ok(more) => text.push_str(&more),
            Err(why) => tracing::warn!(collector = key, why, "left a collector out of a scrape"),
        }
    }
}

fn run(node: &Node, collector: &Collector) -> Result<String, String> {
    let encode = || {
        let (mut registry, mut text) = (Registry::default(), String::new());
        collector.get()(node, &mut registry);
        prometheus_text::encode(&mut text, &registry).map(|()| text)
    };
    let encoded = catch_unwind(AssertUnwindSafe(encode)).map_err(|_| "it panicked")?;
    Ok(encoded.map_err(|_| "a metric could not be encoded")?)
}

/// Adds the names in `text` to those that are `taken`, if all are valid and new.
fn claim(text: &str, taken: &mut HashSet<String>) -> Result<(), String> {
    let mut new = HashSet::new();
    for name in names_in(text) {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_:".contains(c);
        if !name.chars().all(is_allowed) || !name.starts_with(|c: char| !c.is_ascii_digit()) {
            return Err(format!("{name:?} is no metric's name: use letters, digits and _"));
        }
        if taken.contains(name) || !new.insert(name.to_owned()) {
            return Err(format!("another metric is called {name}"));
        }
    }
    taken.extend(new);
    Ok(())
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let types = text.lines().filter_map(|line| line.strip_prefix("# TYPE "));
    types.map(|line| line.rsplit_once(' ').map_or(line, |(name, _)| name))
}
