//! Erlang and Elixir calling Rust, and Rust calling them.

use crate::harness::Daemon;
use crate::otp::{compile, is_installed};
use crate::passes;
use crate::support::Host;

const FOLDER: &str = env!("CARGO_MANIFEST_DIR");

fn host() -> Option<Host> {
    let host = Host::of(env!("CARGO_BIN_EXE_callee"))?;
    compile(&host.cluster, &[format!("{FOLDER}/tests/joining/caller.erl")]);
    Some(host)
}

/// Starts a daemon that can find neither OTP nor any other module.
fn start_bare<'a>(host: &'a Host, name: &str) -> Daemon<'a> {
    let (mut command, address) = host.node_command("start", name, "");
    command.env_remove("PATH").env_remove("TRAPLINE_PATH");
    host.start_with((command, address))
}

#[test]
fn erlang_calls_rust_whether_or_not_the_node_has_otp() {
    let Some(host) = host() else { return };
    let _nodes = (start_bare(&host, "bare@127.0.0.1"), host.start("full", ""));
    passes(
        &host,
        "[caller:Part(Node) || Node <- ['bare@127.0.0.1', 'full@127.0.0.1'],
                               Part <- [functions, spawns, servers]]",
    );
}

#[test]
fn a_call_from_erlang_is_forwarded_to_a_node_that_does_not_speak_its_protocol() {
    let Some(host) = host() else { return };
    let (front, back) = (start_bare(&host, "r@127.0.0.1"), host.cluster.start("back", ""));
    back.run("spawn", &["test:relay", "undefined", "--register", "back"]);
    let next = format!("{{back,{}}}", back.atom());
    front.run("spawn", &["test:relay", &next, "--register", "front"]);
    let script = format!(
        "Front = {{front, 'r@127.0.0.1'}},
         7 = gen_server:call(Front, 7),
         {{'EXIT', {{unanswered, _}}}} = (catch gen_server:call(Front, 0, 60000)),
         [{}, 'r@127.0.0.1'] = erpc:call('r@127.0.0.1', test, members, [])",
        back.atom()
    );
    passes(&host, &script);
}

#[test]
fn rust_applies_functions_and_calls_servers_on_an_erlang_node() {
    let Some(host) = host() else { return };
    let r = start_bare(&host, "r@127.0.0.1");
    let e = host.start_otp("e", &[], "caller:applied('r@127.0.0.1'), caller:asked('r@127.0.0.1')");
    assert_eq!(e.stdout(), "printed here\nready\n");
    let halted =
        r.run("call", &["test:apply", "'e@127.0.0.1'", r#"{"erlang","halt"}"#, "[]", "60000"]);
    assert!(halted.contains("lost the connection to e@127.0.0.1"), "{halted}");
}

#[test]
fn the_warehouse_example_serves_elixir() {
    let warehouse = env!("CARGO_BIN_EXE_warehouse-example");
    let Some(host) = Host::of(warehouse).filter(|_| is_installed("elixir")) else { return };
    let _rust = start_bare(&host, "rust@127.0.0.1");
    let mut elixir = host.otp_program("elixir");
    let confined = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}";
    elixir.env("LC_ALL", "C.UTF-8").args(["--name", "app@127.0.0.1", "--erl", confined]);
    elixir.arg(format!("{FOLDER}/../node/trapline/examples/warehouse/client.exs"));
    let mut client = host.cluster.launch(elixir);
    assert!(client.wait().success(), "{}{}", client.stdout(), client.stderr());
    let printed = [
        "boxes: 3",
        r#"found: %Warehouse.Item{name: "crème", count: 12, note: nil}"#,
        "called back by rust@127.0.0.1 about crème",
        r#"value: {:ok, "€30.00"}"#,
        r#"crashed: {:panic, "attempt to divide by zero"}"#,
        "restarted: true",
        "found: nil",
    ];
    assert_eq!(Vec::from_iter(client.stdout().lines()), printed);
    assert_eq!(client.stderr(), "");
}
