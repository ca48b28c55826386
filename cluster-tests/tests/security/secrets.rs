//! The cookie and the key stay out of logs, `Debug` and process arguments.

use std::fs;
use std::path::Path;

use trapline::{Cookie, NodeBuilder};

use crate::harness::{Cluster, STOCK, eventually};

const COOKIE: &str = "an-unmistakable-secret";

/// A file in `/proc`, as text. It is empty once its process has gone.
fn of_process(os_pid: &str, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{os_pid}/{file}")).unwrap_or_default()).into()
}

fn key_in(folder: &Path) -> String {
    fs::read_to_string(folder.join("node.key")).unwrap().lines().nth(2).unwrap().to_owned()
}

#[test]
fn a_detached_node_shows_no_secret_at_any_log_level() {
    struct Stop<'a>(&'a Cluster, &'a str);

    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            let _ = self.0.command(&["stop", self.1]).output();
        }
    }

    let mut cluster = Cluster::of(STOCK);
    let mut shown = cluster.ok(&["init"]);
    cluster.set_variable("TRAPLINE_COOKIE", COOKIE);
    cluster.set_variable("TRAPLINE_CONFIG", "node.toml");
    cluster.set_variable("TRAPLINE_LOG", "trace");
    let a = cluster.ok(&["start", "--name", "a@127.0.0.1:0", "--detach", "--log-file", "log"]);
    let stop = Stop(&cluster, &a);

    let status = cluster.ok(&["status", &a, "--json"]);
    let os_pid = serde_json::from_str::<serde_json::Value>(&status).unwrap()["os_pid"].to_string();
    let arguments = of_process(&os_pid, "cmdline");
    assert!(arguments.contains("--detach"), "{arguments}");
    let ping = ["run", "--name", "b@127.0.0.1:0", "net_adm:ping", &format!("'{a}'")];
    let mut peer = cluster.launch(cluster.command(&ping));
    assert!(peer.wait().success());
    shown += &cluster.fails(1, cluster.command(&["status", &a, "--cookie-file", "cookie"]));
    for misplaced in [format!("cookie = '{COOKIE}'"), format!("cookie = {COOKIE}"), COOKIE.into()] {
        let config = cluster.file("misplaced.toml", misplaced);
        shown += &cluster.fails(1, cluster.command(&["status", &a, "--config", &config]));
    }
    drop(stop);

    let read = |file| fs::read_to_string(cluster.home().join(file)).unwrap();
    let log =
        eventually("the log's end", || Some(read("log")).filter(|log| log.contains("stopped")));
    assert!(log.contains("TRACE") && log.contains("wrong cookie"));
    let shown = [shown, status, arguments, peer.stderr(), log].concat();
    for secret in [COOKIE, read("cookie").trim(), &key_in(cluster.home())] {
        assert!(!shown.contains(secret) && !shown.contains(&format!("{:?}", secret.as_bytes())));
    }
}

#[test]
fn the_demo_gives_its_daemons_their_cookie_in_no_argument() {
    let cluster = Cluster::of(STOCK);
    let text = cluster.file("words", "one two three\n".repeat(1_000_000));
    let demo = cluster.launch(cluster.command(&["demo", &text]));
    let parent = demo.id().to_string();
    let (arguments, cookie) = eventually("a daemon of the demo", || {
        let children = of_process(&parent, &format!("task/{parent}/children"));
        children.split_whitespace().find_map(|child| {
            let variables = of_process(child, "environ");
            let cookie = variables.split('\0').find_map(|v| v.strip_prefix("TRAPLINE_COOKIE="))?;
            let arguments =
                Some(of_process(child, "cmdline")).filter(|all| all.contains("demo:"))?;
            Some((arguments, cookie.to_owned()))
        })
    });
    assert_eq!(cookie.len(), 64);
    assert!(![arguments, demo.stdout(), demo.stderr()].concat().contains(&cookie));
}

#[tokio::test]
async fn debug_output_shows_no_secret() {
    let cluster = Cluster::of(STOCK);
    cluster.ok(&["init"]);
    let builder = NodeBuilder::new().config_file(cluster.home().join("node.toml")).unwrap();
    let builder = builder.name("a@127.0.0.1:0").cookie(Cookie::new(COOKIE));
    let node = builder.clone().start().await.unwrap();
    let shown = format!("{builder:?} {node:?} {:?}", node.status());
    node.stop().await;
    assert!(!shown.contains(COOKIE) && !shown.contains(&key_in(cluster.home())), "{shown}");
}
