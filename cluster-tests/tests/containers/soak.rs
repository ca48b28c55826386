//! Three nodes under load, while a seed picks which to kill, cut off or pause, and for how long.

use std::env;
use std::thread::sleep;
use std::time::{Duration, Instant};

use trapline::Term;

use crate::harness::eventually;
use crate::load::{Load, NODES};
use crate::report::Report;
use crate::site::{Container, Site};

/// Faults last up to twice the silence, so connections outlive some of them. The buffer is small
/// enough for senders to trap on it meanwhile.
const SETTINGS: [&str; 2] = ["TRAPLINE_SILENCE_TIMEOUT=2s", "TRAPLINE_OUTBOUND_BUFFER=64KiB"];
/// Without huge pages or a delay in giving memory back, resident memory follows what is in use.
const FRUGAL: [&str; 2] = ["MIMALLOC_ALLOW_THP=0", "MIMALLOC_PURGE_DELAY=0"];
const LONGEST_FAULT_MS: u64 = 4000;
/// A connection's buffers grow with the largest batch that it has carried.
const BUFFERS_KIB: u64 = 1024;
/// What the allocator may keep in pages that are partly free.
const SPARE_KIB: u64 = 8192;

#[derive(Debug, Clone, Copy)]
enum Fault {
    Kill,
    Partition,
    Pause,
}

#[derive(Debug)]
struct Footprint {
    heap_kib: u64,
    resident_kib: u64,
    descriptors: u64,
    processes: u64,
}

impl Footprint {
    fn of(node: &Container) -> Self {
        let term: Term = node.run("call", &["load:footprint"]).parse().unwrap();
        let (heap_kib, resident_kib, descriptors) = term.to::<Option<_>>().unwrap().unwrap();
        let processes = node.status()["processes"].as_u64().unwrap();
        Self { heap_kib, resident_kib, descriptors, processes }
    }

    fn is_within(&self, baseline: &Self) -> bool {
        self.heap_kib <= baseline.heap_kib + BUFFERS_KIB
            && self.resident_kib <= baseline.resident_kib + SPARE_KIB
            && self.descriptors <= baseline.descriptors
            && self.processes <= baseline.processes
    }
}

fn inflict(load: &mut Load, fault: Fault, victim: usize, length: Duration) {
    let node = &mut load.nodes[victim];
    match fault {
        Fault::Kill => node.kill(),
        Fault::Partition => node.cut_off(),
        Fault::Pause => node.pause(),
    }
    sleep(length);
    match fault {
        Fault::Kill => load.restart(victim),
        Fault::Partition => node.heal(),
        Fault::Pause => node.unpause(),
    }
}

fn soak(seed: u64, length: Duration) {
    let Some(site) = Site::new() else { return };
    let mut load = Load::start(&site, &[SETTINGS, FRUGAL].concat());
    load.wait_until_it_flows();
    load.suspend();
    let baselines = load.nodes.each_ref().map(|node| Footprint::of(node));
    load.resume();

    println!("SOAK_SEED={seed}");
    let (mut random, start) = (fastrand::Rng::with_seed(seed), Instant::now());
    while start.elapsed() < length {
        let fault = random.choice([Fault::Kill, Fault::Partition, Fault::Pause]).unwrap();
        // The first node is never killed, so that whatever it leaks adds up.
        let victim = random.usize(usize::from(matches!(fault, Fault::Kill))..NODES.len());
        let length = Duration::from_millis(random.u64(..LONGEST_FAULT_MS));
        let (at, first) = (start.elapsed().as_secs(), Footprint::of(&load.nodes[0]));
        println!("{at:4} s: {fault:?} {} for {length:?}; a@a has {first:?}", NODES[victim]);
        inflict(&mut load, fault, victim, length);
        // Half the faults strike while the cluster is still recovering from the last.
        if random.bool() {
            load.wait_until_it_flows();
        } else {
            sleep(Duration::from_millis(random.u64(..1000)));
        }
    }
    load.wait_until_it_flows();
    load.suspend();

    summarise(&load.check());
    for (node, baseline) in load.nodes.iter().zip(&baselines) {
        println!("{} began with {baseline:?}", node.name);
        eventually("the baseline", || {
            let now = Footprint::of(node);
            println!("{} ends with  {now:?}", node.name);
            now.is_within(baseline).then_some(())
        });
    }
}

fn summarise(reports: &[Report]) {
    let (mut messages, mut rounds, mut noconnections, mut gaps) = (0, 0, 0, 0);
    for report in reports {
        if let Report::Round { arrived, down, .. } = report {
            messages += arrived.unwrap_or(0);
            rounds += 1;
            noconnections += u64::from(down.as_deref() == Some("noconnection"));
        } else {
            gaps += 1;
        }
    }
    println!("{messages} messages confirmed in {rounds} rounds, of which {noconnections} got");
    println!("`noconnection`; receivers saw {gaps} gaps, each with a `nodedown`");
}

#[test]
fn m8_a_short_soak_loses_nothing_unreported_and_leaks_nothing() {
    soak(1, Duration::from_secs(15));
}

#[test]
#[ignore = "takes ten minutes, or SOAK_SECONDS; SOAK_SEED repeats a run's faults"]
fn long_soak() {
    let setting = |name| env::var(name).ok().map(|value| value.parse().expect(name));
    let seed = setting("SOAK_SEED").unwrap_or_else(|| fastrand::u64(..));
    soak(seed, Duration::from_secs(setting("SOAK_SECONDS").unwrap_or(600)));
}
