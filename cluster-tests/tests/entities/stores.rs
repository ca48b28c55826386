//! Which store a daemon takes, and what it says of one that it can't use.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::Signal;
use trapline_store::testing::PostgresServer;

use crate::LEDGER;
use crate::harness::{Cluster, Daemon, eventually};

const START: [&str; 5] = ["start", "--name", "a@127.0.0.1:0", "--log-format", "json"];

fn start_on(cluster: &Cluster, store: &str) -> Command {
    cluster.command(&[&START[..], &["--store", store]].concat())
}

/// Has `command` run in new namespaces, if this system gives them.
fn unshared(flags: &[&str], command: &Command) -> Option<Command> {
    let probe = Command::new("unshare").args(flags).arg("true").output();
    if !probe.is_ok_and(|output| output.status.success()) {
        eprintln!("skipped: this system refuses unshare {flags:?}");
        return None;
    }
    let mut unshare = Command::new("unshare");
    unshare.args(flags).arg(command.get_program()).args(command.get_args()).env_clear();
    unshare.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    unshare.current_dir(command.get_current_dir()?);
    Some(unshare)
}

/// Pushes once, and checks the new length.
#[track_caller]
fn push(daemon: &Daemon, length: usize) {
    assert_eq!(daemon.run("call", &["ledger:push"]), format!("{{ok,{length}}}"));
}

#[track_caller]
fn push_and_stop(mut daemon: Daemon, length: usize) {
    push(&daemon, length);
    daemon.process.signal(Signal::TERM);
    assert!(daemon.process.wait().success(), "{}", daemon.process.stderr());
}

/// Checks that a call's error and the log both have `text`, and returns them.
#[track_caller]
fn refuses(daemon: Daemon, text: &str) -> String {
    let error = daemon.run("call", &["ledger:push"]);
    assert!(error.starts_with("{error,") && error.contains(text), "{error}");
    error + &eventually(text, || Some(daemon.process.stderr()).filter(|log| log.contains(text)))
}

#[test]
fn loopback_daemons_share_one_file_for_each_cookie() {
    let data = tempfile::tempdir().unwrap();
    let [ours, theirs] = [(); 2].map(|()| {
        let mut cluster = Cluster::of(LEDGER);
        cluster.set_variable("XDG_DATA_HOME", data.path());
        cluster
    });
    let files = || {
        let paths =
            fs::read_dir(data.path().join("trapline")).unwrap().map(|it| it.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|it| it == "sqlite")).count()
    };

    let (a, b) = (ours.start("a", ""), ours.start("b", ""));
    push(&a, 1);
    push(&b, 2);
    assert_eq!(files(), 1);

    push_and_stop(theirs.start("c", ""), 1);
    assert_eq!(files(), 2);

    push_and_stop(a, 3);
    push_and_stop(b, 4);
    push_and_stop(ours.start("d", ""), 5);
}

#[test]
fn a_daemon_off_loopback_refuses_to_start_without_a_store() {
    let cluster = Cluster::of(LEDGER);
    let start = cluster.command(&["start", "--name", "a@127.0.0.1:0", "--listen", "0.0.0.0:0"]);
    let Some(start) = unshared(&["--map-root-user", "--net"], &start) else { return };
    let mut daemon = cluster.launch(start);
    let (status, log) = (daemon.wait(), daemon.stderr());
    assert_eq!(status.code(), Some(1), "{log}");
    let error = log.lines().find(|line| line.starts_with("error: ")).expect(&log);
    assert!(error.contains("listens on 0.0.0.0:") && error.contains("set `store`"), "{log}");
    assert!(!cluster.home().join(".local").exists());
}

#[test]
fn an_sqlite_file_that_is_read_only_or_newer_is_named_and_kept() {
    let cluster = Cluster::of(LEDGER);
    let path = cluster.home().join("shop.sqlite");
    let store = format!("sqlite:{}", path.display());
    let start = || cluster.start_with(start_on(&cluster, &store));
    push_and_stop(start(), 1);

    let migrate = |step: i64| {
        let sql = rusqlite::Connection::open(&path).unwrap();
        sql.execute("UPDATE trapline_store SET version = version + ?", [step]).unwrap();
    };
    migrate(1);
    refuses(start(), &format!("{store} has a newer schema"));
    migrate(-1);
    push_and_stop(start(), 2);

    // In a user namespace that maps nobody, a file's mode binds root too.
    let Some(unprivileged) = unshared(&["--user"], &start_on(&cluster, &store)) else { return };
    fs::set_permissions(&path, Permissions::from_mode(0o400)).unwrap();
    refuses(cluster.start_with(unprivileged), &format!("{store} is read-only"));
    fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    push_and_stop(start(), 3);
}

#[test]
fn a_postgres_that_fails_is_named_without_its_password() {
    let Some(mut server) = PostgresServer::new() else { return };
    let (url, mut cluster) = (server.url(), Cluster::of(LEDGER));
    cluster.set_variable("TRAPLINE_LOG", "trace");
    cluster.set_variable("TRAPLINE_LEASE", "2s");
    let password = url.rsplit_once('@').unwrap().0.rsplit_once(':').unwrap().1;
    let shown = url.replace(&format!(":{password}"), "");
    let start = |url: &str| cluster.start_with(start_on(&cluster, url));
    let refuses = |url: &str, fault: &str| {
        let said = refuses(start(url), &format!("{shown} {fault}"));
        assert!(!said.contains(password), "{said}");
    };
    push_and_stop(start(&url), 1);

    refuses(&url.replace(password, &format!("{password}0")), "failed");

    server.sql("UPDATE trapline_store SET version = version + 1");
    refuses(&url, "has a newer schema");
    server.sql("UPDATE trapline_store SET version = version - 1");

    server.sql("ALTER DATABASE postgres SET default_transaction_read_only = on");
    refuses(&url, "is read-only");
    server.sql("BEGIN READ WRITE; ALTER DATABASE postgres RESET ALL; COMMIT");

    let daemon = start(&url);
    push(&daemon, 2);
    assert!(!daemon.process.stderr().contains(password));
    drop(daemon);

    server.stop();
    refuses(&url, "is unreachable");

    let misspelt = [url.replace("postgres:", "postgress:"), format!("{url}?sslmode=always")];
    for url in misspelt {
        let mut daemon = cluster.launch(start_on(&cluster, &url));
        let (status, error) = (daemon.wait(), daemon.stderr());
        assert!(!status.success() && error.contains("store"), "{error}");
        assert!(!error.contains(password), "{error}");
    }
}
