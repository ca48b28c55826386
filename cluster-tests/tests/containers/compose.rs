//! `docker-compose.yml`, started as the README says.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::docker::{REPOSITORY, Scope, docker, run};
use crate::harness::{Cluster, STOCK, eventually};

const FILES: [&str; 6] = [
    "docker-compose.yml",
    "Dockerfile",
    "scripts/cluster",
    "scripts/image",
    "config/docker/node.toml",
    "config/docker/host.toml",
];
const PORTS: [(&str, &str); 3] =
    [("a", "127.0.0.1:17371"), ("b", "127.0.0.1:17372"), ("c", "127.0.0.1:17373")];

#[track_caller]
fn replace(file: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "{file:?} has no {old}");
    fs::write(file, text.replace(old, new)).unwrap();
}

/// It runs in a copy, with any free ports, so that it can't meet a cluster that is already up.
#[test]
fn the_compose_file_runs_a_healthy_unprivileged_mesh_that_the_host_reaches() {
    let host = Cluster::of(STOCK);
    let Some(scope) = Scope::new() else { return };
    let copy = host.home().join(&scope.name);
    for file in FILES {
        fs::create_dir_all(copy.join(file).parent().unwrap()).unwrap();
        // A script that this process had open for writing could be too busy to run.
        run(Command::new("cp").arg(Path::new(REPOSITORY).join(file)).arg(copy.join(file)));
    }
    for (_, address) in PORTS {
        replace(&copy.join("docker-compose.yml"), address, "127.0.0.1:");
    }
    let cluster = |args: &[&str]| {
        let mut script = Command::new(copy.join("scripts/cluster"));
        script.env("TRAPLINE_IMAGE", &scope.name).env("COMPOSE_PROJECT_NAME", &scope.name);
        run(script.args(args))
    };
    cluster(&["up", STOCK]);

    let config = copy.join("config/docker/host.toml");
    let cookie = fs::read_to_string(copy.join("config/docker/secrets/cookie")).unwrap();
    for (service, address) in PORTS {
        let id = cluster(&["ps", "--quiet", service]);
        let described = docker(&["inspect", &id]);
        assert!(!described.contains(cookie.trim()) && !described.contains("ca.key"));
        let container = &serde_json::from_str::<Value>(&described).unwrap()[0];
        assert_eq!(container["State"]["Health"]["Status"], "healthy");
        assert_eq!(container["Config"]["User"], "65532:65532");

        let published = docker(&["port", &id, "7373"]);
        assert!(published.starts_with("127.0.0.1:") && published.lines().count() == 1);
        replace(&config, address, &published);
    }

    let trapline =
        |args: &[&str]| host.ok(&[args, &["--config", config.to_str().unwrap()]].concat());
    for (node, peers) in [("a@a", ["b@b", "c@c"]), ("b@b", ["a@a", "c@c"]), ("c@c", ["a@a", "b@b"])]
    {
        eventually("a full mesh", || {
            let status: Value =
                serde_json::from_str(&trapline(&["status", node, "--json"])).unwrap();
            (status["peers"] == json!(peers)).then_some(())
        });
    }
    trapline(&["spawn", "c@c", "demo:print", "--register", "printer"]);
    trapline(&["send", "a@a", "{printer,c@c}", "{hello,compose}"]);
    eventually("the message", || cluster(&["logs", "c"]).find("{hello,compose}"));

    cluster(&["down"]);
    assert_eq!(
        docker(&["ps", "--all", "--quiet", "--filter", &format!("name={}", scope.name)]),
        ""
    );
}
