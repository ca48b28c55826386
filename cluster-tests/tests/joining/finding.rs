//! How nodes find each other: epmd, and the kinds of name.

use std::process::Command;

use crate::harness::{Daemon, SCENARIOS, eventually};
use crate::support::{Host, ask_epmd, free_port, wait_for};
use crate::{compile, host, passes, passes_as};

/// Starts a daemon that finds neither epmd's program nor the rest of OTP.
fn start_without_otp<'a>(host: &'a Host, alive: &str) -> Daemon<'a> {
    let (mut command, address) = host.node_command("start", &format!("{alive}@127.0.0.1"), "");
    command.env_remove("PATH");
    host.start_with((command, address))
}

#[test]
fn a_host_without_otp_has_a_node_serve_as_epmd_and_another_take_over() {
    let Some(host) = Host::without_epmd(SCENARIOS).inspect(compile) else { return };
    let (first, second) = (start_without_otp(&host, "first"), start_without_otp(&host, "second"));
    let script = r#"{ok, Names} = net_adm:names({127, 0, 0, 1}),
        [{"e", _}, {"first", _}, {"second", _}] = lists:sort(Names)"#;
    let _e = host.start_otp("e", &[], &format!("{script}, otp_side:kv('second@127.0.0.1')"));
    assert_eq!(first.run("call", &["net_adm:ping", "'e@127.0.0.1'"]), "pong");
    // Between two daemons, too, a name that epmd knows means Erlang's protocol.
    assert_eq!(first.run("call", &["net_adm:ping", &second.atom()]), "pong");
    assert_eq!(first.status()["erlang_peers"], first.status()["peers"]);

    let port = host.port_of("second");
    drop(first);
    assert_eq!(host.port_of("second"), port);
    passes_as(&host, &["-name", "f@127.0.0.1"], "otp_side:kv('second@127.0.0.1')");
}

/// Stops the epmd that a daemon has started. It refuses for as long as it knows a node.
struct Stopper(u16);

impl Drop for Stopper {
    fn drop(&mut self) {
        eventually("epmd to stop", || ask_epmd(self.0, b"k").is_none().then_some(()));
    }
}

#[test]
fn epmd_is_started_if_it_is_absent_and_outlives_the_node() {
    let Some(host) = Host::without_epmd(SCENARIOS).inspect(compile) else { return };
    let _stopper = Stopper(host.epmd_port);
    let r = host.start("r", "");
    passes(&host, "otp_side:kv('r@127.0.0.1')");
    drop(r);
    eventually("epmd to forget it", || (host.ask_epmd(b"zr").unwrap() == [119, 1]).then_some(()));
}

#[test]
fn a_node_registers_again_when_epmd_restarts() {
    let (Some(mut host), port) = (host(), free_port()) else { return };
    let _r = host.start("r", &format!("erlang_port = {port}")).process;
    assert_eq!(host.port_of("r"), port);
    host.start_epmd();
    assert_eq!(host.port_of("r"), port);
}

#[test]
fn short_names_work_both_ways_and_a_nameless_node_is_given_a_name() {
    let Some(host) = host() else { return };
    let r = host.start_with(host.node_command("start", "r@localhost", ""));
    passes_as(&host, &["-sname", "e@localhost"], "otp_side:kv(r@localhost)");
    let nameless = "true = net_kernel:connect_node(r@localhost), otp_side:kv(r@localhost)";
    passes_as(&host, &["-sname", "undefined@localhost"], nameless);

    let f = host.erl(&["-sname", "f@localhost"], r#"io:put_chars("ready\n")"#);
    wait_for(&f, "ready");
    assert_eq!(r.run("call", &["net_adm:ping", "f@localhost"]), "pong");
}

#[test]
fn an_error_at_the_start_names_its_cause() {
    let Some(host) = host() else { return };
    let fails = |change: &dyn Fn(&mut Command), wanted: &str| {
        let (mut command, _) = host.node_command("start", "r@127.0.0.1", "log = 'off'");
        change(&mut command);
        let error = host.cluster.fails(1, command);
        assert!(error.contains(wanted), "{error}");
    };
    fails(&|start| _ = start.env("ERL_EPMD_PORT", "x"), "ERL_EPMD_PORT must be a port");
    fails(&|start| _ = start.env("ERL_EPMD_ADDRESS", "x"), "ERL_EPMD_ADDRESS must be IP addresses");
    let _r = host.start("r", "");
    fails(&|_| {}, "registered with epmd as r; choose another name");
    let nameless = host.cluster.fails(1, host.cluster.command(&["run", "--erlang", "erlang:node"]));
    assert!(nameless.contains("erlang must be left out unless the node has a name"), "{nameless}");
}

#[test]
fn a_dynamic_name_is_given_again_once_it_is_free() {
    let Some(host) = host() else { return };
    let r = host.start_with(host.node_command("start", "r@localhost", ""));
    let visit = || {
        let script = "true = net_kernel:connect_node(r@localhost), io:write(node()), halt()";
        let mut visitor = host.erl(&["-sname", "undefined@localhost"], script);
        assert!(visitor.wait().success());
        eventually("it to leave", || r.status()["peers"].as_array()?.is_empty().then_some(()));
        visitor.stdout()
    };
    assert_eq!(visit(), visit());
}
