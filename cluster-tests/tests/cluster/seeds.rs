//! Seed nodes.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Cluster, Daemon, STOCK, eventually};

/// The daemons must be in the order of their names.
fn wait_for_a_full_mesh(daemons: &[&Daemon]) {
    for daemon in daemons {
        let names = daemons.iter().map(|other| &other.name);
        let others = json!(names.filter(|name| **name != daemon.name).collect::<Vec<_>>());
        eventually("a full mesh", || (daemon.status()["peers"] == others).then_some(()));
    }
}

#[test]
fn daemons_with_a_seed_by_key_flag_or_variable_form_a_mesh_and_outlast_its_restart() {
    let cluster = Cluster::of(STOCK);
    let start = |name, flags: &[&str], variable: &str| {
        let mut command = cluster.command(&["start", "--log-format", "json", "--name", name]);
        command.args(flags).env("TRAPLINE_SEEDS", variable);
        cluster.start_with(command)
    };
    let mut a = cluster.start("a", "");
    let config = format!("seeds = [{:?}]", a.name);
    let b = cluster.start("b", &config);
    let c = start("c@127.0.0.1:0", &["--seeds", &a.name], "");
    let d = start("d@127.0.0.1:0", &[], &format!("{}, {}", a.name, b.name));
    wait_for_a_full_mesh(&[&a, &b, &c, &d]);

    a.process.signal(Signal::KILL);
    a.process.wait();
    let warning = eventually("a warning", || {
        let mut logs = b.process.logs().into_iter();
        logs.find(|line| line["message"] == "cannot connect, and will try again")
    });
    assert_eq!(warning["node"], a.name);
    wait_for_a_full_mesh(&[&b, &c, &d]);

    let a = cluster.start_as(&a.name, &config);
    wait_for_a_full_mesh(&[&a, &b, &c, &d]);
    assert_eq!(a.status()["connect_failures"], 0);
}

#[test]
fn replicas_with_one_name_are_told_so() {
    let cluster = Cluster::of(STOCK);
    let a = cluster.start("a", "");
    let address = a.name.split_once('@').unwrap().1;
    let twin =
        cluster.start_as(&a.name, &format!("listen = '127.0.0.1:0'\nseeds = ['dns:{address}']"));
    eventually("a warning", || twin.process.stderr().find("both nodes have the same name"));
}
