//! The programs in `cases/`, each of which must print what it printed on OTP.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{Cluster, Running, STOCK};
use crate::joining::{Host, free_port};
use crate::otp::{compile, with_otp};

pub(crate) struct Case {
    source: PathBuf,
    /// `module:main`.
    pub(crate) main: String,
}

impl Case {
    /// The cases in one folder, compiled into a cluster's home.
    pub(crate) fn all(kind: &str, cluster: &Cluster) -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").join(kind);
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let mut sources: Vec<_> = files.filter(|file| file.extension().unwrap() == "erl").collect();
        assert!(!sources.is_empty());
        sources.sort();
        compile(cluster, &sources);
        let main = |source: &Path| format!("{}:main", source.file_stem().unwrap().display());
        sources.into_iter().map(|source| Self { main: main(&source), source }).collect()
    }

    fn schedulers(&self) -> &str {
        let source = fs::read_to_string(&self.source).unwrap();
        if source.starts_with("%% schedulers: 1") { "1" } else { "2" }
    }

    /// Waits for a run of it, and says what was wrong with that.
    pub(crate) fn fault_in(&self, mut run: Running) -> Option<String> {
        let (status, printed) = (run.wait(), run.stdout());
        let wanted = fs::read_to_string(self.source.with_extension("out")).unwrap();
        let difference = wanted.lines().zip(printed.lines()).find(|(wanted, got)| wanted != got);
        (!status.success() || printed != wanted).then(|| {
            format!("{}: {status}; wanted and printed: {difference:?}\n{}", self.main, run.stderr())
        })
    }
}

#[track_caller]
pub(crate) fn assert_none(faults: impl Iterator<Item = String>) {
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn cluster(collect_always: bool) -> Option<Cluster> {
    let mut cluster = with_otp(STOCK)?;
    cluster.set_variable("TRAPLINE_COLLECT_ALWAYS", collect_always.to_string());
    Some(cluster)
}

fn on_one_node(folder: &str, collect_always: bool) {
    let Some(cluster) = cluster(collect_always) else { return };
    assert_none(Case::all(folder, &cluster).iter().filter_map(|case| {
        let run = cluster.command(&["run", "--schedulers", case.schedulers(), &case.main]);
        case.fault_in(cluster.launch(run))
    }));
}

fn on_two_nodes(folder: &str, collect_always: bool) {
    let Some(mut cluster) = cluster(collect_always) else { return };
    cluster.set_variable("TRAPLINE_CONFIG", cluster.file("node.toml", config()));
    assert_none(Case::all(folder, &cluster).iter().filter_map(|case| {
        let peer = cluster.start("b", &config());
        let run = cluster.command(&["run", "--name", "a@127.0.0.1:0", &case.main, &peer.atom()]);
        case.fault_in(cluster.launch(run))
    }));
}

#[test]
fn the_single_cases_pass() {
    on_one_node("single", false);
}

#[test]
fn the_single_cases_pass_with_a_collection_at_every_safe_point() {
    on_one_node("single", true);
}

#[test]
fn the_cluster_cases_pass() {
    on_two_nodes("cluster", false);
}

#[test]
fn the_cluster_cases_pass_with_a_collection_at_every_safe_point() {
    on_two_nodes("cluster", true);
}

/// These are too large to collect at every safe point.
#[test]
fn the_large_single_cases_pass() {
    on_one_node("faults", false);
}

#[test]
fn the_large_cluster_cases_pass() {
    on_two_nodes("faults-cluster", false);
}

#[test]
fn the_platform_cases_pass() {
    on_one_node("platform", false);
}

/// The cases dial a node that isn't there, which would otherwise be looked for on the default port.
fn config() -> String {
    format!("[addresses]\n'nobody@127.0.0.1' = '127.0.0.1:{}'", free_port())
}

fn with_otp_as_the_peer(folder: &str, config: &str) {
    let Some(host) = Host::of(STOCK) else { return };
    let cases = Case::all(folder, &host.cluster);
    assert_none(cases.iter().zip(1..).filter_map(|(case, number)| {
        let _peer = host.start_otp(&format!("b{number}"), &[], "ok");
        let (mut run, _) = host.node_command("run", &format!("a{number}@127.0.0.1"), config);
        run.args([&case.main, &format!("'b{number}@127.0.0.1'")]);
        case.fault_in(host.cluster.launch(run))
    }));
}

fn on_otp_with_a_daemon_as_the_peer(folder: &str, config: &str) {
    let Some(host) = Host::of(STOCK) else { return };
    let cases = Case::all(folder, &host.cluster);
    assert_none(cases.iter().zip(1..).filter_map(|(case, number)| {
        let peer = host.start(&format!("b{number}"), config);
        let script = format!("{}({}), halt()", case.main, peer.atom());
        case.fault_in(host.erl(&["-name", &format!("a{number}@127.0.0.1")], &script))
    }));
}

#[test]
fn the_cluster_cases_pass_with_otp_as_the_peer() {
    with_otp_as_the_peer("cluster", &config());
}

#[test]
fn the_cluster_cases_pass_on_otp_with_a_daemon_as_the_peer() {
    on_otp_with_a_daemon_as_the_peer("cluster", &config());
}

#[test]
fn a_visible_node_passes_the_platform_cases_on_either_side() {
    with_otp_as_the_peer("platform-cluster", "erlang_visible = true");
    on_otp_with_a_daemon_as_the_peer("platform-cluster", "erlang_visible = true");
}
