//! Fast senders on two daemons against one slow, bounded receiver.

#[expect(dead_code, reason = "this target uses only part of it")]
#[path = "../cluster/harness.rs"]
mod harness;

use std::collections::HashMap;
use std::time::Duration;

use harness::{Cluster, Daemon};

/// Runs the load, checks what arrived, and returns both nodes' resident KiB at each second.
fn press(seconds: u64) -> Vec<[u64; 2]> {
    let cluster = Cluster::of(env!("CARGO_BIN_EXE_pressure"));
    let (near, far) = (cluster.start("near", ""), cluster.start("far", ""));
    near.run("spawn", &["test:press", &far.atom(), &seconds.to_string()]);
    let sample = |_| {
        std::thread::sleep(Duration::from_secs(1));
        [&near, &far].map(resident_kib)
    };
    let memory = (0..seconds).map(sample).collect();

    let report = near.lines(1).remove(0);
    println!("{report}");
    let pairs = report.split(' ').filter_map(|pair| pair.split_once('='));
    let figures: HashMap<_, u64> = pairs.map(|(name, n)| (name, n.parse().unwrap())).collect();
    assert_eq!(figures["received"], figures["local"] + figures["remote"]);
    assert_eq!(figures["out_of_order"], 0);
    assert!(figures["longest_queue"] <= figures["allowed"]);
    assert!(["local", "remote", "answers"].iter().all(|name| figures[name] > 0));
    assert_eq!(near.status()["connections"], 1);
    memory
}

fn resident_kib(daemon: &Daemon<'_>) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn m7_a_slow_receiver_loses_nothing_and_its_neighbour_answers() {
    press(3);
}

#[test]
#[ignore = "takes a minute"]
fn m7_memory_stays_flat_for_a_minute() {
    let memory = press(60);
    for (index, node) in ["near", "far"].into_iter().enumerate() {
        let peaks = memory.chunks(10).map(|ten| ten.iter().map(|kib| kib[index]).max().unwrap());
        let peaks: Vec<_> = peaks.collect();
        println!("{node}: the most resident KiB in each ten seconds: {peaks:?}");
        assert!(peaks.iter().all(|&peak| peak <= peaks[0] + peaks[0] / 4));
    }
}
