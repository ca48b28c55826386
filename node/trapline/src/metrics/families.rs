//! Which metrics there are. Their names are promised to users.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{
    DescriptorEncoder, EncodeLabelValue, EncodeMetric, MetricEncoder,
};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use trapline_behaviours::entity::Counts;
use trapline_dist::admin::{Counters, SchedulerCounters};
use trapline_runtime::internal::trapline::{Failures, PeerCounters};

/// Each peer adds six series, so only this many peers are listed.
const MOST_PEERS: usize = 1000;

#[derive(Debug)]
pub(super) struct Snapshot(
    pub(super) Counters,
    pub(super) Arc<Failures>,
    pub(super) BTreeMap<String, Counts>,
);

/// A metric's kind, name and help. The library adds `_total` to a counter's name.
type Family = (MetricType, &'static str, &'static str);

/// A metric with a series for each `T`.
type Each<T> = (Family, fn(&T) -> f64);

const SCHEDULERS: [Each<SchedulerCounters>; 3] = [
    ((Counter, "scheduler_busy_seconds", "Time with work to do"), |s| s.busy_us as f64 / 1e6),
    ((Counter, "scheduler_reductions", "Work done by processes"), |s| s.reductions as f64),
    ((Gauge, "scheduler_run_queue", "Processes that wait to run"), |s| s.run_queue as f64),
];

const PEERS: [Each<PeerCounters>; 6] = [
    ((Counter, "peer_sent_signals", "Signals sent"), |p| p.sent.signals as f64),
    ((Counter, "peer_sent_bytes", "Size of the terms sent"), |p| p.sent.bytes as f64),
    ((Counter, "peer_received_signals", "Signals received"), |p| p.received.signals as f64),
    ((Counter, "peer_received_bytes", "Size of the terms received"), |p| p.received.bytes as f64),
    ((Gauge, "peer_buffered_bytes", "Size of the outbound buffer"), |p| p.buffered as f64),
    ((Gauge, "peer_trapped_senders", "Senders that wait for room"), |p| p.trapped as f64),
];

const ENTITIES: [Each<Counts>; 5] = [
    ((Gauge, "entities", "Entities that are active"), |c| c.active as f64),
    ((Gauge, "entity_shards", "Shards that this node serves"), |c| c.shards as f64),
    ((Counter, "entity_activations", "Entities that were activated"), |c| c.activations as f64),
    ((Counter, "entity_crashes", "Activations that failed"), |c| c.crashes as f64),
    ((Counter, "entity_moves", "Shards that were handed over"), |c| c.moves as f64),
];

impl Collector for Snapshot {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        let Counters { status, schedulers, peers, resident_memory } = &self.0;
        let version = env!("CARGO_PKG_VERSION");
        out.encode_descriptor("node", "The node's name and version", None, MetricType::Info)?
            .encode_info(&[("name", status.name.as_str()), ("version", version)])?;

        let uptime = status.uptime_ms as f64 / 1e3;
        plain(&mut out, (Gauge, "uptime_seconds", "Time since the node started"), uptime)?;
        if let Some(bytes) = *resident_memory {
            let memory = (Gauge, "resident_memory_bytes", "RAM that the OS process takes");
            plain(&mut out, memory, bytes as f64)?;
        }
        for (name, help, value) in [
            ("processes", "Live processes", status.processes),
            ("timers", "Messages that wait for their time", status.timers),
            ("atoms", "Atoms in the OS process", trapline_term::atom_count()),
            ("atom_limit", "How many atoms may exist", trapline_term::atom_limit()),
            ("peers", "Connected nodes", status.peers.len()),
            ("erlang_peers", "Those that speak Erlang's protocol", status.erlang_peers.len()),
            ("peers_connecting", "Attempts to connect under way", status.connecting.len()),
        ] {
            plain(&mut out, (Gauge, name, help), value as f64)?;
        }
        for (name, help, value) in [
            ("connections", "Connections made, in either direction", status.connections),
            ("connect_failures", "Attempts to connect that failed", status.connect_failures),
            ("hogs", "Slices in which a process hogged its scheduler", status.hogs),
            ("process_crashes", "Processes that crashed", self.1.crashes.load(Relaxed)),
            ("supervisor_restarts", "Restarts of a child", self.1.restarts.load(Relaxed)),
        ] {
            plain(&mut out, (Counter, name, help), value as f64)?;
        }

        let traps = [
            ("connect", status.connect_traps as f64),
            ("busy", status.busy_traps as f64),
            ("mailbox", status.mailbox_traps as f64),
        ];
        labelled(&mut out, (Counter, "traps", "Times that a sender had to wait"), "trap", traps)?;
        let drops = [
            ("corrupt", status.corrupt_dropped as f64),
            ("mailbox", status.mailbox_dropped as f64),
        ];
        labelled(&mut out, (Counter, "dropped_messages", "Messages dropped"), "reason", drops)?;

        for (family, read) in SCHEDULERS {
            labelled(&mut out, family, "scheduler", (0_u32..).zip(schedulers.iter().map(read)))?;
        }
        for (family, read) in ENTITIES {
            labelled(
                &mut out,
                family,
                "type",
                self.2.iter().map(|(of, it)| (of.as_str(), read(it))),
            )?;
        }
        // Only connected peers get a label, so that sends to made-up names add no series.
        let peers = peers.iter().filter(|peer| peer.up).take(MOST_PEERS);
        for (family, read) in PEERS {
            labelled(&mut out, family, "peer", peers.clone().map(|p| (p.name.as_str(), read(p))))?;
        }
        Ok(())
    }
}

fn plain(out: &mut DescriptorEncoder<'_>, (kind, name, help): Family, value: f64) -> fmt::Result {
    sample(out.encode_descriptor(name, help, None, kind)?, kind, value)
}

/// The library escapes the labels' values.
fn labelled(
    out: &mut DescriptorEncoder<'_>,
    (kind, name, help): Family,
    label: &str,
    series: impl IntoIterator<Item = (impl EncodeLabelValue, f64)>,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, kind)?;
    series
        .into_iter()
        .try_for_each(|(of, value)| sample(family.encode_family(&[(label, of)])?, kind, value))
}

fn sample(out: MetricEncoder<'_>, kind: MetricType, value: f64) -> fmt::Result {
    match kind {
        Counter => ConstCounter::new(value).encode(out),
        _ => ConstGauge::new(value).encode(out),
    }
}
