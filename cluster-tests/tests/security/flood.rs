//! A node under a flood of strangers and of messages that are too much, beside a real peer.

use std::collections::VecDeque;
use std::io::Write;
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;

use crate::docker::{self, Scope, docker};
use crate::garbage::{self, binary, compressed, list, nested, put};
use crate::harness::{Cluster, Daemon, STOCK, eventually};

const MIB: usize = 1 << 20;
/// More than the node has seats for.
const OPEN_STRANGERS: usize = 400;
/// Each message is sent this many times at once: half by commands, and half through peers.
const SENDERS: usize = 8;

#[test]
fn a_flood_leaves_a_node_serving_in_bounded_memory() {
    let mut cluster = Cluster::of(STOCK);
    // Otherwise the peak has tens of megabytes of freed memory in it, by the allocator's clock.
    cluster.set_variable("MIMALLOC_PURGE_DELAY", "0");
    let victim = cluster.start("victim", "max_message_size = '5 MiB'\nmax_decoded_size = '1 MiB'");
    let address = victim.name.split_once('@').unwrap().1;
    let victim =
        Victim { cluster: &cluster, name: &victim.name, address, os_pid: victim.process.id() };
    flood(&victim, 5 * MIB, MIB);
    let peak = victim.peak_memory();
    assert!(peak < 140 * MIB, "{} MiB", peak / MIB);
}

#[test]
#[ignore = "it moves gigabytes, and takes minutes without --release"]
fn a_flood_at_limits_of_64_mib_fits_in_512_mb() {
    let Some(scope) = Scope::new() else { return };
    let mut cluster = Cluster::of(STOCK);
    cluster.set_variable("TRAPLINE_COOKIE", "flood");
    let run = "run --detach --memory 512m --memory-swap 512m --publish 127.0.0.1::7373 \
               --env TRAPLINE_MAX_MESSAGE_SIZE=64MiB --env TRAPLINE_MAX_DECODED_SIZE=64MiB \
               --env TRAPLINE_COOKIE=flood --name";
    let start = ["start", "--name", "victim@victim", "--listen", "0.0.0.0:7373"];
    let run: Vec<_> = run.split_whitespace().chain([&scope.name, docker::image()]).collect();
    docker(&[&run[..], &start].concat());
    let address = &docker(&["port", &scope.name, "7373"]);
    let os_pid = docker(&["inspect", "--format", "{{.State.Pid}}", &scope.name]).parse().unwrap();
    let victim = Victim { cluster: &cluster, name: "victim@victim", address, os_pid };
    flood(&victim, 64 * MIB, 64 * MIB);
}

struct Victim<'a> {
    cluster: &'a Cluster,
    name: &'a str,
    address: &'a str,
    os_pid: u32,
}

fn flood(victim: &Victim, max_size: usize, max_decoded_size: usize) {
    let config = format!("[addresses]\n'{}' = '{}'", victim.name, victim.address);
    let peers: Vec<_> = (0..3).map(|n| victim.cluster.start(&format!("p{n}"), &config)).collect();
    victim.run(&["spawn", victim.address, "demo:kv", "--register", "real"]).unwrap();
    let (real, relays) = peers.split_first().unwrap();
    let ask = |peer: &Daemon, name: &str, request: &str| {
        victim.run(&["ask", &peer.name, &victim.dest(name), request, "--timeout", "1m"])
    };
    peers.iter().for_each(|peer| assert_eq!(ask(peer, "real", "{put,k,0}").unwrap(), "ok\n"));

    let (deep, long) = (nested(max_size / 2 - 1), list(max_size - 7));
    let unreadable = [compressed(&deep), compressed(&long), deep, long];
    let just_fits = [nested(max_decoded_size / 48 - 100), list(max_decoded_size / 24 - 100)];
    let mut messages = vec![binary(max_size), compressed(&binary(max_size))];
    messages.extend(just_fits.iter().map(|term| put(term)));
    messages.extend(unreadable.iter().cloned());

    let over = AtomicBool::new(false);
    thread::scope(|scope| {
        let _over = SetOnDrop(&over);
        scope.spawn(|| send_strangers(victim.address, &over));
        let oversized = victim.cluster.file("oversized", binary(max_size + 1));
        let refusal = victim.run(&["send", victim.address, "real", "--etf", &oversized]);
        assert!(refusal.unwrap_err().contains("limit"));
        for (round, message) in messages.iter().enumerate() {
            // The sink's memory limit ends it if it falls too far behind.
            let _ = victim.run(&["spawn", victim.address, "demo:kv", "--register", "sink"]);
            victim.send_from_all_sides(relays, &victim.cluster.file("message", message));
            ask(real, "real", &format!("{{put,k,{round}}}")).unwrap();
            // Each relay's question comes behind its messages, so the sink has had them all.
            relays.iter().for_each(|relay| drop(ask(relay, "sink", "{get,k}")));
            assert_eq!(ask(real, "real", "{get,k}").unwrap(), format!("{{ok,{round}}}\n"));
            println!("round {round}: {} MiB at the peak", victim.peak_memory() / MIB);
        }
    });

    let status = victim.run(&["status", victim.address, "--json"]).unwrap();
    let status: Value = serde_json::from_str(&status).unwrap();
    // A relay's connection ends with each message that is past the decoded size.
    assert_eq!(real.status()["connections"], 1, "a peer was lost on the way");
    assert!(status["corrupt_dropped"].as_u64() >= Some(unreadable.len() as u64));
}

impl Victim<'_> {
    fn dest(&self, name: &str) -> String {
        format!("{{{name},'{}'}}", self.name)
    }

    fn peak_memory(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.os_pid)).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        1024 * line.trim().trim_end_matches(" kB").parse::<usize>().unwrap()
    }

    /// Runs a command. It is a stranger too at first, and tries again if it has lost its seat.
    fn run(&self, args: &[&str]) -> Result<String, String> {
        eventually("a command to get in", || {
            let mut command = self.cluster.launch(self.cluster.command(args));
            match command.wait().success() {
                true => Some(Ok(command.stdout())),
                false => Some(Err(command.stderr()))
                    .filter(|_| !command.stderr().contains("cannot connect")),
            }
        })
    }

    fn send_from_all_sides(&self, relays: &[Daemon], file: &str) {
        let through = relays.iter().map(|relay| relay.name.as_str()).cycle().take(SENDERS / 2);
        thread::scope(|scope| {
            for node in through.chain([self.address; SENDERS / 2]) {
                scope.spawn(move || {
                    if let Err(why) = self.run(&["send", node, &self.dest("sink"), "--etf", file]) {
                        assert!(
                            why.contains("no such process") || why.contains("can't reach"),
                            "{why}"
                        );
                    }
                });
            }
        });
    }
}

fn send_strangers(address: &str, over: &AtomicBool) {
    let mut open = VecDeque::new();
    for opening in garbage::openings().iter().cycle().take_while(|_| !over.load(Relaxed)) {
        // The node may well have closed it already.
        if let Ok(mut socket) = TcpStream::connect(address) {
            socket.set_nonblocking(true).unwrap();
            let _ = socket.write_all(opening);
            open.push_front(socket);
        }
        open.truncate(OPEN_STRANGERS);
        thread::sleep(Duration::from_millis(2));
    }
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
