//! `erl` and `exec`: a node in the place of OTP's emulator.

use std::io::Write;
use std::process::Command;

use rustix::process::Signal;

use crate::harness::{Cluster, Running, STOCK, eventually};
use crate::joining::{Host, wait_for};
use crate::otp::{is_installed, with_otp};
use crate::services::{finish, program, tool};

const TREE: &str = env!("CARGO_BIN_EXE_tree");

fn erl(cluster: &Cluster, flags: &[&str]) -> Command {
    let mut command = cluster.command(&["erl", "-noshell"]);
    command.args(flags).env("LC_ALL", "C.UTF-8");
    command
}

fn outcome(mut run: Running) -> (Option<i32>, String) {
    (run.wait().code(), run.stdout())
}

/// Checks that a command line gives the same output and status here as on OTP, and returns those.
#[track_caller]
fn as_on_otp(cluster: &Cluster, flags: &[&str]) -> (Option<i32>, String) {
    let mut otp = tool(cluster, "erl", &[&["-noshell"], flags].concat());
    otp.env("ERL_CRASH_DUMP_SECONDS", "0").env("HOME", cluster.home());
    let wanted = outcome(cluster.launch(otp));
    assert_eq!(outcome(cluster.launch(erl(cluster, flags))), wanted, "{flags:?}");
    wanted
}

#[test]
fn flags_args_files_and_configs_mean_what_they_do_on_otp() {
    let Some(cluster) = with_otp(STOCK) else { return };
    cluster.file("vm.args", "# A comment.\n+S 1 +sbwt none +pc unicode\n-shop till 'a b'\n");
    cluster.file("sys.config", "[{kernel, [{from_file, 7}]}].");
    let script = r#"io:format("~p~n", [[init:get_plain_arguments(), init:get_argument(shop),
        application:get_env(kernel, from_file), application:get_env(kernel, from_flag),
        erlang:system_info(schedulers), io:printable_range(), os:getenv("COLOUR"), code:get_mode()]]),
        init:stop(3)."#;
    let files = ["-args_file", "vm.args", "-config", "sys", "-env", "COLOUR", "red"];
    let rest = ["-kernel", "from_flag", "[8]", "-eval", script, "-extra", "-x", "y"];
    assert_eq!(as_on_otp(&cluster, &[&files[..], &rest].concat()).0, Some(3));
}

#[test]
fn a_flag_that_would_change_a_result_is_refused_by_name() {
    let Some(cluster) = with_otp(STOCK) else { return };
    let error = cluster.fails(1, erl(&cluster, &["+C", "no_time_warp"]));
    assert!(error.contains("+C no_time_warp"), "{error}");
}

#[test]
fn init_restarts_and_fails_as_on_otp() {
    let Some(cluster) = with_otp(STOCK) else { return };
    let twice = r#"io:format("booted~n"), case file:delete("again") of
        ok -> halt(); _ -> file:write_file("again", ""), init:restart() end."#;
    assert_eq!(as_on_otp(&cluster, &["-eval", twice]), (Some(0), "booted\nbooted\n".into()));
    assert_eq!(cluster.fails(1, erl(&cluster, &["-eval", r#"halt("no till")."#])), "no till\n");
}

#[test]
fn signals_reach_the_signal_server_and_sigterm_stops_the_node() {
    let Some(cluster) = with_otp(STOCK) else { return };
    let script = r#"os:set_signal(sighup, handle), sys:install(erl_signal_server,
        {fun(_, {in, {notify, S}}, _) -> io:format("~p~n", [S]); (_, _, _) -> ok end, []}),
        io:format("ready~n")."#;
    let mut node = cluster.launch(erl(&cluster, &["-eval", script]));
    wait_for(&node, "ready");
    node.signal(Signal::HUP);
    wait_for(&node, "sighup");
    node.signal(Signal::TERM);
    assert!(node.wait().success());
    assert!(node.stdout().contains("SIGTERM received"), "{}", node.stdout());
}

#[test]
fn exec_runs_escript_and_erlc_and_leaves_other_programs_alone() {
    let Some(cluster) = with_otp(STOCK) else { return };
    let script = r#"
        main(Args) -> io:format("~s ~s ~s", [Args, io:get_line(""), erlang:system_info(system_version)])."#;
    cluster.file("echo.escript", script);
    cluster.file("input", "typed");
    let printed = finish(&cluster, cluster.command(&["exec", "escript", "echo.escript", "-x"]));
    let printed = printed.stdout();
    assert!(
        printed.starts_with("-x typed Erlang/OTP") && printed.contains("trapline"),
        "{printed}"
    );

    cluster.ok(&["exec", "--", "erlc", program("unclosed.erl").to_str().unwrap()]);
    assert!(cluster.home().join("unclosed.beam").is_file());
    let other = cluster.launch(cluster.command(&["exec", "sh", "-c", "env true && exit 5"]));
    assert_eq!(outcome(other).0, Some(5));
    let error = cluster.fails(1, cluster.command(&["exec", "absent"]));
    assert!(error.contains(r#"cannot run "absent""#), "{error}");
}

#[test]
fn a_users_processes_run_inside_erl_and_ps_reaches_them() {
    let Some(host) = Host::of(TREE) else { return };
    let cluster = &host.cluster;
    let mut command = cluster.command(&["exec", "erl", "-noinput", "-name", "a@127.0.0.1"]);
    command.args(["-kernel", "inet_dist_use_interface", "{127,0,0,1}"]);
    let mut node = cluster.launch(command);
    wait_for(&node, "third started");
    let listing = cluster.ok(&["ps", "a@127.0.0.1"]);
    assert!(listing.contains("third") && listing.contains("kernel_sup"), "{listing}");

    let script = r#"<<"third">> = gen_server:call({third, 'a@127.0.0.1'}, name),
        ['a@127.0.0.1'] = nodes(), erpc:cast('a@127.0.0.1', init, stop, []), init:stop()"#;
    let mut peer = host.erl(&["-name", "b@127.0.0.1"], script);
    assert!(peer.wait().success(), "{}{}", peer.stdout(), peer.stderr());
    assert!(node.wait().success());
    assert!(node.stdout().ends_with("first ended: shutdown\n"), "{}", node.stdout());
}

#[test]
fn net_kernel_names_and_unnames_a_running_node() {
    let Some(host) = Host::of(STOCK) else { return };
    let _peer = host.start_otp("b", &["-setcookie", "other"], "ok");
    let _hidden = host.start_otp("c", &[], "ok");
    let script = r#"Self = self(), Peer = 'b@127.0.0.1',
        {ok, _} = net_kernel:start('a@127.0.0.1', #{name_domain => longnames}),
        pang = net_adm:ping(Peer), erlang:set_cookie(Peer, other),
        'a@127.0.0.1' = erpc:call(Peer, erlang, node, [Self]), [Peer] = nodes(),
        true = net_kernel:hidden_connect_node('c@127.0.0.1'), ['c@127.0.0.1'] = nodes(hidden),
        ok = net_kernel:stop(), {nonode@nohost, [], Self} = {node(Self), nodes(), self()}, halt()."#;
    let flags = ["-kernel", "inet_dist_use_interface", "{127,0,0,1}", "-eval", script];
    finish(&host.cluster, erl(&host.cluster, &flags));
}

#[test]
fn a_mix_project_runs_its_tests_its_escript_and_its_release() {
    let Some(mut host) = Host::of(STOCK).filter(|_| is_installed("mix")) else { return };
    let (home, project) = (host.cluster.home().to_owned(), program("mix/."));
    finish(&host.cluster, tool(&host.cluster, "cp", &["-R", project.to_str().unwrap(), "."]));
    for (name, value) in [
        ("LC_ALL", "C.UTF-8"),
        ("TMPDIR", home.to_str().unwrap()),
        ("MIX_ENV", "test"),
        ("FLOAT", "100"),
        ("RELEASE_DISTRIBUTION", "name"),
        ("RELEASE_NODE", "till@127.0.0.1"),
        ("ELIXIR_ERL_OPTIONS", "-kernel inet_dist_use_interface {127,0,0,1}"),
    ] {
        host.cluster.set_variable(name, value);
    }
    let exec = |args: &[&str]| host.cluster.ok(&[&["exec"], args].concat());
    let report = exec(&["mix", "test"]);
    assert!(report.contains("1 doctest, 1 test, 0 failures"), "{report}");
    exec(&["mix", "do", "escript.build", "+", "release"]);
    assert_eq!(exec(&["./till", "5"]), "105 true");

    // The release has its own ERTS, and boots in embedded mode.
    let script = "_build/test/rel/till/bin/till";
    let mut release = host.cluster.launch(host.cluster.command(&["exec", script, "start"]));
    host.port_of("till");
    let ask = "IO.inspect({Till.add(7), :code.get_mode(), Till.on_trapline?()})";
    eventually("the release to boot", || {
        let ps = host.cluster.ok(&["ps", "till@127.0.0.1"]);
        ps.contains("Elixir.Till").then_some(())
    });
    assert_eq!(exec(&[script, "rpc", ask]), "{107, :embedded, true}");
    exec(&[script, "stop"]);
    assert!(release.wait().success());
    assert_eq!(release.stdout(), "closed\n");
}

/// `script` gives the shell a terminal, and passes on what is typed.
#[test]
fn the_shell_edits_lines_in_a_terminal() {
    let Some(cluster) = with_otp(STOCK).filter(|_| is_installed("script")) else {
        return;
    };
    let mut script = tool(&cluster, "script", &["-qec", &format!("exec {STOCK} erl"), "/dev/null"]);
    script.env("TERM", "xterm").env("HOME", cluster.home());
    let (input, mut keys) = std::io::pipe().unwrap();
    let mut shell = cluster.launch_with(script, input.into());
    // A completion, a step back in the history with an edit, and Ctrl-C.
    for (typed, shown) in [
        ("", "1> "),
        ("lists:rever\t", "se("),
        ("[1, 2]).\r", "[2,1]"),
        ("\x1b[A", "2> lists:reverse"),
        ("\x7f\x7f\x7f, 3]).\r", "[3,2,1]"),
        ("\x03", "BREAK"),
        ("a\r", ""),
    ] {
        keys.write_all(typed.as_bytes()).unwrap();
        eventually(shown, || shell.stdout().find(shown));
    }
    assert!(shell.wait().success());
}
