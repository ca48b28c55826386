//! Loading code into a running node, and what goes wrong with that.

use std::fs;
use std::process::Command;

use crate::harness::{Cluster, Daemon, STOCK, eventually};
use crate::otp::{compile, with_otp};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/erlang/code");

/// A cluster whose folders `v1` to `v3`, which aren't on its path, hold versions of two modules.
fn with_versions() -> Option<Cluster> {
    let cluster = with_otp(STOCK)?;
    let script = format!(
        r#"[begin
                Folder = [$v, $0 + V],
                ok = filelib:ensure_path(Folder),
                {{ok, _}} = compile:file("{SOURCES}/" ++ M, [{{d, 'VERSION', V}}, {{outdir, Folder}}])
            end || V <- [1, 2, 3], M <- ["tally", "starter"]]"#
    );
    on_otp(&cluster, &script);
    Some(cluster)
}

fn on_otp(cluster: &Cluster, script: &str) -> String {
    let mut erl = Command::new("erl");
    erl.args(["-noshell", "-eval", script, "-s", "erlang", "halt"]).current_dir(cluster.home());
    let mut running = cluster.launch(erl);
    assert!(running.wait().success(), "{}{}", running.stdout(), running.stderr());
    running.stdout().trim_end().to_owned()
}

#[track_caller]
fn assert_fails(cluster: &Cluster, args: &[&str], wanted: &str) {
    let error = cluster.fails(1, cluster.command(args));
    assert!(error.contains(wanted), "{error}");
}

fn add(node: &Daemon<'_>) -> String {
    node.run("ask", &["tally", "add"])
}

#[test]
fn the_module_code_does_what_it_does_on_otp() {
    let Some(cluster) = with_versions() else { return };
    compile(&cluster, &[format!("{SOURCES}/versions.erl")]);
    let (wanted, got) =
        (on_otp(&cluster, "versions:main()"), cluster.ok(&["run", "versions:main"]));
    wanted.lines().zip(got.lines()).for_each(|(wanted, got)| assert_eq!(got, wanted));
    assert_eq!(got, wanted);
}

#[test]
fn a_running_gen_server_takes_new_code_and_keeps_its_state() {
    let Some(cluster) = with_versions() else { return };
    let node = cluster.start("a", "");
    assert_eq!(node.run("load", &["v1/tally.beam", "v1/starter.beam"]), "tally\nstarter");
    let started = node.run("call", &["tally:start"]);
    assert_eq!(add(&node), "{1,1}");

    node.run("load", &["v2/tally.beam"]);
    assert_eq!(add(&node), "{2,3}");

    node.run("call", &["sys:suspend", "tally"]);
    node.run("load", &["v3/tally.beam"]);
    assert_eq!(node.run("call", &["sys:change_code", "tally", "tally", "2", "more"]), "ok");
    node.run("call", &["sys:resume", "tally"]);
    assert_eq!(add(&node), "{3,#{count => 6,extra => more}}");
    assert_eq!(format!("{{ok,{}}}", node.run("call", &["erlang:whereis", "tally"])), started);
}

#[test]
fn an_old_version_that_is_in_use_is_purged_only_on_request() {
    let Some(cluster) = with_versions() else { return };
    let node = cluster.start("a", "");
    node.run("load", &["v1/tally.beam"]);
    let pid = node.run("spawn", &["tally:linger"]);
    eventually("it to wait", || {
        (node.ps("tally:linger/0")[0]["status"] == "waiting").then_some(())
    });
    node.run("load", &["v2/tally.beam"]);

    let refusal = format!("the old version of tally is in use by {pid}; --purge kills");
    assert_fails(&cluster, &["load", &node.name, "v3/tally.beam"], &refusal);
    assert_eq!(node.run("call", &["erlang:is_process_alive", &pid]), "true");
    node.run("load", &["--purge", "v3/tally.beam"]);
    assert_eq!(node.run("call", &["erlang:is_process_alive", &pid]), "false");
}

#[test]
fn an_error_names_its_cause_and_leaves_the_node_as_it_was() {
    let Some(cluster) = with_versions() else { return };
    let node = cluster.start("a", "");
    let mut file = fs::read(cluster.home().join("v1/starter.beam")).unwrap();
    cluster.file("cut.beam", &file[..100]);
    let first_opcode = file.windows(4).position(|name| name == b"Code").unwrap() + 28;
    file[first_opcode] = 250;
    cluster.file("odd.beam", file);

    for (file, cause) in [
        ("cut.beam", r#"cannot load "cut.beam": the file is truncated"#),
        ("odd.beam", "unknown opcode 250"),
        ("absent.beam", r#"cannot read "absent.beam""#),
        ("v2/tally.beam", "tally is given twice"),
    ] {
        assert_fails(&cluster, &["load", &node.name, "v1/tally.beam", file], cause);
    }
    assert_eq!(node.run("call", &["code:is_loaded", "tally"]), "false");
    assert_fails(&cluster, &["load", &node.name, "v2/starter.beam"], "returned refused");
    assert_fails(&cluster, &["disasm", "odd.beam"], "unknown opcode 250");

    for command in [&["run"][..], &["call", &node.name], &["spawn", &node.name]] {
        let fails = |function, why| assert_fails(&cluster, &[command, &[function]].concat(), why);
        fails("absent:f", "absent:f/0");
        fails("queue:len", "queue:len/0, but there is queue:len/1");
        fails("cut:f", "cut:f/0: the file is truncated");
    }
    let mut run = cluster.launch(cluster.command(&["run", "erlang:apply", "cut", "f", "[]"]));
    assert!(!run.wait().success());
    assert!(run.stderr().contains("{undef,[{cut,f,[],[{load_error,"), "{}", run.stderr());
}

#[test]
fn a_node_says_that_it_lacks_otps_libraries_only_if_it_does() {
    let Some(mut cluster) = with_otp(STOCK) else { return };
    let source = "-module(lost). -export([main/0]). main() -> catch absent:f(), absent:g().";
    compile(&cluster, &[cluster.file("lost.erl", source)]);
    let warnings = |cluster: &Cluster| {
        let mut running = cluster.launch(cluster.command(&["run", "lost:main"]));
        assert_eq!(running.wait().code(), Some(1));
        running.stderr().matches("so are OTP's libraries").count()
    };
    assert_eq!(warnings(&cluster), 0);
    cluster.set_variable("PATH", "");
    assert_eq!(warnings(&cluster), 1);
}

#[test]
fn built_ins_need_no_otp_even_as_a_nodes_first_call() {
    let cluster = Cluster::of(STOCK);
    assert_eq!(cluster.start("a", "").run("call", &["math:sqrt", "4"]), "2.0");
}

#[test]
fn an_undefined_function_is_blamed_on_missing_libraries_only_if_it_may_be_theirs() {
    let blames_them = |cluster: &Cluster, function: &str| {
        let error = cluster.fails(1, cluster.command(&["run", function, "1", "3"]));
        assert!(error.contains(&format!("undefined function {function}/2")), "{error}");
        error.contains("OTP's libraries are missing") && error.contains("set otp_root")
    };
    let mut without = Cluster::of(STOCK);
    without.set_variable("PATH", "");
    // The first of these modules has built-ins, and the second has none.
    assert!(blames_them(&without, "lists:seq"));
    assert!(blames_them(&without, "sets:union"));
    assert!(!blames_them(&without, "demo:absent"));

    let Some(with) = with_otp(STOCK) else { return };
    assert!(!blames_them(&with, "lists:absent"));
    assert!(!blames_them(&with, "absent:absent"));
}

#[test]
fn the_prefix_above_otps_root_is_refused() {
    let cluster = Cluster::of(STOCK);
    fs::create_dir_all(cluster.home().join("usr/lib/erlang/lib/stdlib-8.0/ebin")).unwrap();
    assert_fails(&cluster, &["run", "--otp-root", "usr", "erlang:node"], "it has no stdlib");
    cluster.ok(&["run", "--otp-root", "usr/lib/erlang", "erlang:node"]);
}

#[test]
fn disasm_lists_functions_with_their_labels_and_values() {
    let Some(cluster) = with_versions() else { return };
    let listing = cluster.ok(&["disasm", "v2/tally.beam"]);
    for wanted in ["function tally:start/0, exported", "\n  add/1:\n", "to: add/1", "{local,tally}"]
    {
        assert!(listing.contains(wanted), "no {wanted:?} in {listing}");
    }
    let mut labels =
        listing.split("fail: L").skip(1).map(|rest| rest.split(['\n', ',', ' ']).next());
    assert!(labels.clone().count() > 0);
    assert!(labels.all(|number| listing.contains(&format!("\n  L{}:\n", number.unwrap()))));
}
