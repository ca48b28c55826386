//! Three nodes under the load of `src/load`, and the verdict on what they report.

use std::collections::BTreeSet;

use crate::harness::{Cluster, Daemon, SCENARIOS, eventually};
use crate::report::{ROUND, Report};
use crate::site::{Container, Site};

pub(crate) const NODES: [&str; 3] = ["a@a", "b@b", "c@c"];

impl Report {
    pub(crate) fn is_whole_round(&self) -> bool {
        matches!(self, Self::Round { arrived: Some(ROUND), down: None, .. })
    }

    /// The promise that this shows to be broken, if any.
    fn fault(&self) -> Option<&'static str> {
        match self {
            Self::Round { arrived: Some(ROUND), .. } => None,
            Self::Round { down: None, .. } => Some("a loss that no monitor reported"),
            Self::Round { down: Some(_), .. } => None,
            Self::Jump { last, next, .. } if next <= last => Some("a duplicate or a reordering"),
            Self::Jump { nodedown: false, .. } => Some("a gap with no nodedown"),
            Self::Jump { nodedown: true, .. } => None,
            Self::Garbled { .. } => Some("a garbled message"),
            Self::Stray { .. } => Some("a message from a node that is down"),
        }
    }
}

fn reports_of(daemon: &Daemon) -> Vec<Report> {
    let output = daemon.process.stdout();
    let whole_lines = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(crate) struct Load<'a> {
    pub(crate) nodes: [Container<'a>; 3],
    /// What nodes reported before they were restarted.
    earlier: Vec<Report>,
}

impl<'a> Load<'a> {
    pub(crate) fn start(site: &'a Site, variables: &[&str]) -> Self {
        let variables = [variables, &["TRAPLINE_SEEDS=a@a,b@b,c@c"]].concat();
        let nodes = ["a", "b", "c"].map(|alive| site.start(alive, &variables));
        let load = Self { nodes, earlier: Vec::new() };
        load.resume();
        load
    }

    pub(crate) fn resume(&self) {
        self.nodes.iter().for_each(Self::run_on);
    }

    fn run_on(node: &Container) {
        node.run("spawn", &["load:run", &format!("[{}]", NODES.join(",")), "--register", "load"]);
    }

    pub(crate) fn suspend(&self) {
        for node in &self.nodes {
            let pid = node.run("call", &["erlang:whereis", "load"]);
            node.run("call", &["erlang:exit", &pid, "shutdown"]);
        }
    }

    /// Brings back a node that has ended, with its share of the load.
    pub(crate) fn restart(&mut self, index: usize) {
        self.earlier.extend(self.last_reports(index));
        self.nodes[index].restart();
        Self::run_on(&self.nodes[index]);
    }

    /// What a node has reported since it last started.
    pub(crate) fn reports(&self, index: usize) -> Vec<Report> {
        reports_of(&self.nodes[index])
    }

    /// The same, having checked that none of its processes has crashed and so stopped reporting.
    fn last_reports(&self, index: usize) -> Vec<Report> {
        let mut errors = self.nodes[index].process.logs();
        errors.retain(|line| line["level"] == "ERROR");
        assert!(errors.is_empty(), "{errors:?}");
        self.reports(index)
    }

    /// How many reports each node has made.
    pub(crate) fn marks(&self) -> [usize; 3] {
        std::array::from_fn(|index| self.reports(index).len())
    }

    /// Waits until every node has got another whole round through to every other.
    #[track_caller]
    pub(crate) fn wait_until_it_flows(&self) {
        for (index, mark) in self.marks().into_iter().enumerate() {
            eventually(&format!("whole rounds from {}", NODES[index]), || {
                let whole =
                    self.reports(index).into_iter().skip(mark).filter(Report::is_whole_round);
                let reached = whole.filter_map(|report| match report {
                    Report::Round { to, .. } => Some(to),
                    _ => None,
                });
                (reached.collect::<BTreeSet<_>>().len() == NODES.len() - 1).then_some(())
            });
        }
    }

    /// Checks every report so far, and returns them.
    #[track_caller]
    pub(crate) fn check(&self) -> Vec<Report> {
        let current = (0..NODES.len()).flat_map(|index| self.last_reports(index));
        let all: Vec<_> = self.earlier.iter().cloned().chain(current).collect();
        let faults: Vec<_> = all.iter().filter_map(|one| Some((one.fault()?, one))).collect();
        assert!(faults.is_empty(), "{faults:#?}");
        all
    }
}

/// The command line plays a source that gets everything wrong. This needs no container.
#[test]
fn the_checker_of_the_load_finds_each_kind_of_fault() {
    let cluster = Cluster::of(SCENARIOS);
    let (a, b) = (cluster.start("a", "connect_timeout = '2m'"), cluster.start("b", ""));
    b.run("spawn", &["load:sink"]);
    eventually("the sink", || {
        (b.run("call", &["erlang:whereis", "sink"]) != "undefined").then_some(())
    });
    let (source, sink) = (a.run("spawn", &["demo:print"]), format!("{{sink,{}}}", b.atom()));
    let send = |via: &Daemon, number: u64, filler: u64| {
        via.run("send", &[&sink, &format!("{{item,{source},{number},<<{filler}:64>>}}")]);
    };

    for number in [1, 2, 2, 4, 3] {
        send(&a, number, number);
    }
    send(&a, 4, 0);
    b.lines(4);
    b.run("call", &["erlang:disconnect_node", &a.atom()]);
    send(&b, 5, 5);
    b.lines(5);

    let faults: Vec<_> = reports_of(&b).iter().map(Report::fault).collect();
    let expected = [
        "a duplicate or a reordering",
        "a gap with no nodedown",
        "a duplicate or a reordering",
        "a garbled message",
        "a message from a node that is down",
    ];
    assert_eq!(faults, expected.map(Some));

    let short = |down| Report::Round { to: b.name.clone(), arrived: Some(ROUND - 1), down };
    assert_eq!(short(None).fault(), Some("a loss that no monitor reported"));
    assert_eq!(short(Some("noconnection".into())).fault(), None);
}
