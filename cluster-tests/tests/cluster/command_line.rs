//! The stock command line, and its errors.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::{Cluster, SHOP, STOCK, silent_port};

#[track_caller]
fn assert_names(error: &str, causes: &[&str]) {
    assert!(causes.iter().all(|cause| error.contains(cause)), "{error:?} lacks one of {causes:?}");
}

#[test]
fn a_bad_config_key_is_named_with_its_line() {
    let cluster = Cluster::of(STOCK);
    let config = cluster.file("bad.toml", "name = 'a@127.0.0.1:0'\nshedulers = 2\n");
    let error = cluster.fails(1, cluster.command(&["start", "--config", &config]));
    assert_names(&error, &["bad.toml", "2", "shedulers"]);
}

#[test]
fn a_port_in_use_is_named_even_when_detaching() {
    let cluster = Cluster::of(STOCK);
    let (_listener, port) = silent_port();
    let name = format!("a@127.0.0.1:{port}");
    for args in [&["start", "--name", &name][..], &["start", "--name", &name, "--detach"]] {
        assert_names(&cluster.fails(1, cluster.command(args)), &[&port.to_string(), "in use"]);
    }
}

#[test]
fn a_wrong_cookie_a_wrong_name_and_an_absent_node_are_told_apart() {
    let cluster = Cluster::of(STOCK);
    let mut a = cluster.start("a", "");
    let mut stranger = cluster.command(&["status", &a.name]);
    stranger.env("TRAPLINE_COOKIE", "not the one");
    assert_names(&cluster.fails(1, stranger), &["wrong cookie", "TRAPLINE_COOKIE"]);
    let file = cluster.file("other-cookie", "not the one");
    let stranger = cluster.command(&["status", &a.name, "--cookie-file", &file]);
    assert_names(&cluster.fails(1, stranger), &["wrong cookie", &file]);
    let elsewhere = Cluster::of(STOCK);
    elsewhere.ok(&["init", ".trapline"]);
    let error = elsewhere.fails(1, elsewhere.command(&["status", &a.name]));
    assert_names(&error, &["wrong cookie", ".trapline/cookie"]);

    let other = a.name.replacen('a', "other", 1);
    assert_names(&cluster.fails(1, cluster.command(&["status", &other])), &[&a.name]);
    assert_eq!(cluster.ok(&["call", &a.name[2..], "erlang:node"]), a.atom());

    a.run("stop", &[]);
    assert!(a.process.wait().success());
    assert_names(&cluster.fails(1, cluster.command(&["ps", &a.name])), &[&a.name, "refused"]);
}

#[test]
fn bad_requests_name_their_cause_and_the_node_goes_on() {
    let cluster = Cluster::of(STOCK);
    let a = cluster.start("a", "");
    a.printer();
    for (code, args, cause) in [
        (1, &["call", &a.name, "no:such", "1"][..], "function no:such/1: its module has no file"),
        (1, &["call", &a.name, "erlang:whereis", "7"], "argument 1"),
        (1, &["spawn", &a.name, "demo:print", "--register", "printer"], "taken"),
        (1, &["send", &a.name, "nobody", "hello"], "nobody"),
        (2, &["send", &a.name, "printer", "{1,"], "term"),
        (2, &["call", &a.name, "erlang"], "MOD:FUN"),
        (2, &["call", &a.name, "erlang:node/0"], "arity"),
        (2, &["spawn", &a.name, "demo:print", "--register", ""], "empty"),
        (2, &["send", &a.name, "{printer,a@127.0.0.1}", "hello"], "single quotes"),
    ] {
        assert_names(&cluster.fails(code, cluster.command(args)), &[cause]);
    }
    assert_eq!(a.run("call", &["erlang:registered"]), "[printer]");
}

#[test]
fn a_name_that_can_be_registered_can_be_sent_to() {
    let cluster = Cluster::of(STOCK);
    let a = cluster.start("a", "");
    a.run("spawn", &["demo:print", "--register", "my-printer"]);
    a.run("spawn", &["demo:print", "--register", "'Other'"]);
    for dest in ["my-printer", "'my-printer'", "Other", "'Other'"] {
        a.run("send", &[dest, "hi"]);
    }
    assert_eq!(a.lines(4), ["hi"; 4]);
}

#[test]
fn a_command_dials_the_address_that_its_config_has_for_the_node() {
    let cluster = Cluster::of(STOCK);
    // The port in the name is taken, and never answers.
    let (_listener, port) = silent_port();
    let listen = format!("127.0.0.1:{}", silent_port().1);
    let a = cluster.start_as(&format!("a@127.0.0.1:{port}"), &format!("listen = '{listen}'"));
    let config = cluster.file("client.toml", format!("[addresses]\n'{}' = '{listen}'", a.name));
    assert_eq!(a.run("call", &["erlang:node", "--config", &config]), a.atom());
}

#[test]
fn a_new_cookie_is_a_warning_only_at_a_path_that_was_given() {
    let cluster = Cluster::of(STOCK);
    let warnings = |flags: &[&str]| {
        let args = [&["run", "erlang:node", "--name", "a@127.0.0.1:0"], flags].concat();
        let mut run = cluster.launch(cluster.command(&args));
        assert!(run.wait().success(), "{}", run.stderr());
        run.stderr()
    };
    assert_eq!(warnings(&[]), "");
    assert_names(&warnings(&["--cookie-file", "typo"]), &["WARN", "new cookie", "typo"]);
    assert_eq!(warnings(&["--cookie-file", "typo"]), "");
}

#[test]
fn a_programs_defaults_serve_every_command_and_give_way_to_the_file() {
    let cluster = Cluster::of(SHOP);
    let shop = cluster.start_with(cluster.command(&["start", "--log-format", "json"]));
    assert_names(&shop.name, &["shop@"]);
    assert_eq!(shop.run("call", &["shop:price", "3"]), "21");
    assert!(!cluster.home().join(".trapline").exists());

    let config = cluster.file("node.toml", "name = 'file@127.0.0.1:0'\nlog_format = 'json'");
    let other = cluster.start_with(cluster.command(&["start", "--config", &config]));
    assert_names(&other.name, &["file@"]);
}

#[test]
fn flags_override_variables_which_override_a_file_as_windows_saves_it() {
    let cluster = Cluster::of(STOCK);
    let config = cluster.file("café.toml", "\u{feff}# é\r\nname = \"file@127.0.0.1:0\"\r\n");
    let name = |variable: Option<&str>, flag: &[&str]| {
        let mut command = cluster.command(&["run", "erlang:node", "--config", &config]);
        command.args(["--log", "info"]).args(flag).envs(variable.map(|v| ("TRAPLINE_NAME", v)));
        let mut run = cluster.launch(command);
        assert!(run.wait().success(), "{}", run.stderr());
        run.stderr()
    };
    assert_names(&name(None, &[]), &["file@"]);
    assert_names(&name(Some("variable@127.0.0.1:0"), &[]), &["variable@"]);
    assert_names(&name(Some("variable@127.0.0.1:0"), &["--name", "flag@127.0.0.1:0"]), &["flag@"]);
}

#[test]
fn init_then_a_detached_start_then_stop() {
    /// Stops the daemon even if an assertion fails.
    struct Detached<'a>(&'a Cluster, String);

    impl Drop for Detached<'_> {
        fn drop(&mut self) {
            let _ = self.0.command(&["stop", &self.1, "--config", "node.toml"]).output();
        }
    }

    let cluster = Cluster::of(STOCK);
    cluster.ok(&["init"]);
    let cookie_file = cluster.home().join("cookie");
    let cookie = fs::read_to_string(&cookie_file).unwrap();
    assert_eq!(fs::metadata(&cookie_file).unwrap().permissions().mode() & 0o777, 0o600);
    cluster.fails(1, cluster.command(&["init"]));
    assert_eq!(fs::read_to_string(&cookie_file).unwrap(), cookie);

    let start = ["start", "--config", "node.toml", "--name", "a@127.0.0.1:0", "--detach"];
    let daemon = Detached(&cluster, cluster.ok(&start));
    let command = |name| [name, daemon.1.as_str(), "--config", "node.toml"];
    assert_names(&cluster.ok(&command("status")), &[&daemon.1]);
    cluster.ok(&command("stop"));
    assert_names(&cluster.fails(1, cluster.command(&command("status"))), &["refused"]);
}
