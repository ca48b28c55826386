//! What OTP's kernel does for programs. Those in `programs/` must print what they print on OTP.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::harness::{Cluster, Running, STOCK, eventually};
use crate::otp::{compile, with_otp};

pub(crate) fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/erlang/programs").join(name)
}

fn with_module(module: &str) -> Option<Cluster> {
    let cluster = with_otp(STOCK)?;
    compile(&cluster, &[program(&format!("{module}.erl"))]);
    fs::copy(program("shop.app"), cluster.home().join("shop.app")).unwrap();
    Some(cluster)
}

/// Runs a command to its successful end, with the file `input` as its stdin if there is one.
#[track_caller]
pub(crate) fn finish(cluster: &Cluster, command: Command) -> Running {
    let input = File::open(cluster.home().join("input")).map_or(Stdio::null(), Stdio::from);
    let mut run = cluster.launch_with(command, input);
    assert!(run.wait().success(), "{}{}", run.stdout(), run.stderr());
    run
}

/// One of OTP's, Elixir's or Gleam's own programs, in a cluster's home folder.
pub(crate) fn tool(cluster: &Cluster, name: &str, args: &[&str]) -> Command {
    let mut command = Command::new(name);
    command.args(args).current_dir(cluster.home()).env("LC_ALL", "C.UTF-8").env_remove("TZ");
    command
}

/// Checks that `module:main()` prints the same here as on OTP, and returns its stderr here.
#[track_caller]
pub(crate) fn assert_as_on_otp(cluster: &Cluster, module: &str) -> String {
    // OTP would print its log among the program's output.
    let quiet = "logger:set_handler_config(default, level, none)";
    let script = format!("{quiet}, {module}:main(), halt().");
    let folder = cluster.home().to_str().unwrap();
    let wanted =
        finish(cluster, tool(cluster, "erl", &["-noshell", "-pa", folder, "-eval", &script]));
    let mut command = cluster.command(&["run", &format!("{module}:main")]);
    // On a busy machine any slice may last long enough to be logged.
    command.env("TRAPLINE_HOG_WARNING", "1h");
    let run = finish(cluster, command);
    assert_eq!(run.stdout(), wanted.stdout(), "{}", run.stderr());
    run.stderr()
}

#[test]
fn io_reads_and_writes_as_on_otp() {
    let Some(cluster) = with_module("devices") else { return };
    cluster.file("input", "first\r\ngrüße\n{a,\n b}.\n12 apples\nbinär\nlast");
    assert_eq!(assert_as_on_otp(&cluster, "devices"), "on stderr\n");
}

#[test]
fn a_blocked_stdout_holds_no_scheduler_and_loses_nothing() {
    let Some(cluster) = with_module("devices") else { return };
    let mut command = cluster.command(&["run", "--schedulers", "1", "devices:flood"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    eventually("another process to run", || {
        cluster.home().join("meanwhile").exists().then_some(())
    });
    let mut printed = Vec::new();
    child.stdout.take().unwrap().read_to_end(&mut printed).unwrap();
    assert_eq!((printed.len(), child.wait().unwrap().code()), (1 << 20, Some(0)));
}

#[test]
fn files_work_as_on_otp() {
    let Some(cluster) = with_module("files") else { return };
    assert_eq!(assert_as_on_otp(&cluster, "files"), "");
}

#[test]
fn a_stop_keeps_files_open_for_terminate_and_writes_out_their_buffers() {
    let Some(cluster) = with_module("unclosed") else { return };
    assert_eq!(finish(&cluster, cluster.command(&["run", "unclosed:main"])).stderr(), "");
    for name in ["plain", "delayed", "raw"] {
        assert_eq!(fs::read_to_string(cluster.home().join(name)).unwrap(), "first last", "{name}");
    }
    let packed = flate2::read::GzDecoder::new(File::open(cluster.home().join("packed")).unwrap());
    assert_eq!(std::io::read_to_string(packed).unwrap(), "first last");
}

#[test]
fn applications_and_the_kernels_servers_work_as_on_otp() {
    let Some(cluster) = with_module("shop") else { return };
    let log = assert_as_on_otp(&cluster, "shop");
    assert!(log.contains("Application: shop. Exited: stopped."), "{log}");
    assert_eq!(log.lines().count(), 1, "{log}");
}

#[test]
fn a_stop_ends_servers_and_then_applications_in_order() {
    let Some(cluster) = with_module("shop") else { return };
    let mut run = cluster.launch(cluster.command(&["run", "shop:stopped_by_init"]));
    assert_eq!(run.wait().code(), Some(3), "{}", run.stderr());
    assert_eq!(
        (&*run.stdout(), &*run.stderr()),
        ("{closing,shutdown}\n{closing,shutdown}\nstopped\n", "")
    );
}

#[test]
fn the_node_stops_when_a_permanent_application_ends() {
    let Some(cluster) = with_module("shop") else { return };
    let mut run = cluster.launch(cluster.command(&["run", "shop:lost"]));
    assert_eq!(run.wait().code(), Some(1));
    assert!(run.stderr().contains("Exited: killed. Type: permanent."), "{}", run.stderr());
}

#[test]
fn a_programs_own_handlers_and_filters_work_as_on_otp() {
    let Some(cluster) = with_module("reports") else { return };
    assert_eq!(assert_as_on_otp(&cluster, "reports"), "");
}

#[test]
fn the_logger_writes_to_the_nodes_log() {
    let Some(cluster) = with_module("reports") else { return };
    let run =
        finish(&cluster, cluster.command(&["run", "--log-format", "json", "reports:by_default"]));
    let logs = run.logs();
    let count = |level: &str, text: &str| {
        let of_level = logs.iter().filter(|line| line["level"] == level);
        of_level.filter(|line| line["message"].as_str().unwrap().contains(text)).count()
    };
    assert_eq!(count("ERROR", "terminating. Reason: {on_purpose"), 3, "{logs:#?}");
    assert_eq!(count("ERROR", "crasher: initial call: reports:init/1"), 3, "{logs:#?}");
    assert_eq!((count("INFO", "two, lines"), count("DEBUG", "wanted now")), (1, 1), "{logs:#?}");
    assert_eq!((logs.len(), &logs[6]["metadata"]), (8, &"#{order => 1}".into()), "{logs:#?}");
    assert_eq!(run.stdout(), "");
}

#[test]
fn a_small_program_starts_no_service() {
    let Some(cluster) = with_module("shop") else { return };
    assert_eq!(cluster.ok(&["run", "shop:small"]), "[till,user]");
}

#[test]
fn a_tree_that_is_in_no_application_stops_in_order() {
    let Some(cluster) = with_module("ending") else { return };
    assert_eq!(cluster.ok(&["run", "ending:main"]), "slow\nplain\nfirst");
}

#[test]
fn halt_exits_with_255_when_its_flush_timeout_runs_out() {
    let Some(cluster) = with_module("ending") else { return };
    for (options, status) in [("[{flush_timeout,50}]", 255), ("[{flush,false}]", 0)] {
        let (_unread, port) = crate::harness::silent_port();
        let command = cluster.command(&["run", "ending:flood", &port.to_string(), options]);
        assert_eq!(cluster.launch(command).wait().code(), Some(status));
    }
}

#[test]
fn a_missing_function_of_otps_is_not_set_against_the_built_ins() {
    let Some(cluster) = with_otp(STOCK) else { return };
    let a = cluster.start("a", "");
    let error = cluster.fails(1, cluster.command(&["call", &a.name, "lists:seq", "1"]));
    assert_eq!(error, "error: undefined function lists:seq/1, but there is lists:seq/2\n");
}

#[test]
fn the_watchdog_gives_erlang_code_no_advice_for_rust() {
    let Some(cluster) = with_module("ending") else { return };
    let a = cluster.start("a", "hog_warning = '1ms'");
    a.run("spawn", &["ending:collect"]);
    let warning = eventually("the watchdog's warning", || {
        a.process.logs().into_iter().find(|line| line["function"] == "ending:collect/0")
    });
    assert!(warning["message"].as_str().unwrap().contains("a garbage collection"), "{warning}");
}
