//! Nodes in containers, and what can be done to them.

use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use serde_json::json;

use crate::docker::{Scope, docker, image, run};
use crate::harness::{Cluster, Daemon, SCENARIOS, eventually};

const SECRETS: [(&str, &str); 4] = [
    ("TRAPLINE_COOKIE_FILE", "cookie"),
    ("TRAPLINE_TLS_CA_FILE", "ca.pem"),
    ("TRAPLINE_TLS_CERT_FILE", "node.pem"),
    ("TRAPLINE_TLS_KEY_FILE", "node.key"),
];

/// One test's secrets, and its two networks. Nodes know each other only on the inner one. The outer
/// one has their published ports, so the command line still reaches a node that is cut off.
pub(crate) struct Site {
    scope: Scope,
    /// The command line on the host.
    pub(crate) host: Cluster,
    pub(crate) secrets: PathBuf,
    inner: String,
    outer: String,
}

impl Site {
    /// `None` if the test is to be skipped.
    pub(crate) fn new() -> Option<Self> {
        let scope = Scope::new()?;
        let (inner, outer) = (format!("{}-inner", scope.name), format!("{}-outer", scope.name));
        docker(&["network", "create", "--internal", &inner]);
        docker(&["network", "create", &outer]);

        let mut host = Cluster::of(SCENARIOS);
        let secrets = host.home().join("secrets");
        host.ok(&["init", "secrets"]);
        // The containers' user is a stranger here, and comes in below the home folder.
        fs::set_permissions(host.home(), Permissions::from_mode(0o700)).unwrap();
        run(Command::new("chmod").args(["-R", "a+rX"]).arg(&secrets));
        for (variable, file) in SECRETS {
            host.set_variable(variable, secrets.join(file));
        }
        Some(Self { scope, host, secrets, inner, outer })
    }

    /// Starts the node `alive@alive`, with settings such as `TRAPLINE_SEEDS=a@a`.
    pub(crate) fn start(&self, alive: &str, variables: &[&str]) -> Container<'_> {
        self.launch(
            alive,
            alive,
            &[variables, &[&format!("TRAPLINE_NAME={alive}@{alive}")]].concat(),
        )
    }

    /// Starts a container that others find as `host`, which several may share, as a service's do.
    pub(crate) fn launch(&self, label: &str, host: &str, variables: &[&str]) -> Container<'_> {
        let id = format!("{}-{label}", self.scope.name);
        let mut create = Command::new("docker");
        create.args(["create", "--name", &id, "--network", &self.outer]);
        create.args(["--publish", "127.0.0.1::7373", "--read-only", "--cap-drop", "ALL"]);
        // A name that Docker doesn't know is asked of nobody else.
        create.args(["--dns", "127.0.0.1", "--dns-option=timeout:1", "--dns-option=attempts:1"]);
        create.arg(format!("--volume={}:/secrets:ro", self.secrets.display()));
        create.args(SECRETS.map(|(variable, file)| format!("--env={variable}=/secrets/{file}")));
        create.args(variables.iter().map(|variable| format!("--env={variable}")));
        create.args([image(), "start"]);
        run(create.args(["--listen", "0.0.0.0:7373", "--log-format", "json"]));
        docker(&["network", "connect", "--alias", host, &self.inner, &id]);
        Container { site: self, host: host.to_owned(), daemon: self.boot(&id), id }
    }

    /// Docker's client stands in for the daemon: it has its output, and exits as it does.
    fn boot(&self, id: &str) -> Daemon<'_> {
        let mut start = Command::new("docker");
        start.args(["start", "--attach", id]);
        let mut daemon = self.host.start_with(start);
        daemon.address = docker(&["port", id, "7373"]);
        daemon
    }
}

pub(crate) struct Container<'a> {
    site: &'a Site,
    id: String,
    host: String,
    daemon: Daemon<'a>,
}

impl Container<'_> {
    pub(crate) fn kill(&mut self) {
        docker(&["kill", &self.id]);
        self.daemon.process.wait();
    }

    pub(crate) fn stop(&mut self) -> ExitStatus {
        docker(&["stop", "-t", "60", &self.id]);
        self.daemon.process.wait()
    }

    /// Starts the container again, with its output empty.
    pub(crate) fn restart(&mut self) {
        self.daemon = self.site.boot(&self.id);
    }

    /// On a busy machine the engine may give up with "unable to freeze", and let the container run.
    pub(crate) fn pause(&self) {
        eventually("the engine to pause a container", || {
            let output = Command::new("docker").args(["pause", &self.id]).output().unwrap();
            eprint!("{}", String::from_utf8_lossy(&output.stderr));
            output.status.success().then_some(())
        });
    }

    pub(crate) fn unpause(&self) {
        docker(&["unpause", &self.id]);
    }

    /// Pulls the cable. Sockets stay open at both ends, and no packet passes.
    pub(crate) fn cut_off(&self) {
        docker(&["network", "disconnect", &self.site.inner, &self.id]);
    }

    pub(crate) fn heal(&self) {
        docker(&["network", "connect", "--alias", &self.host, &self.site.inner, &self.id]);
    }

    /// The address at which other nodes reach it.
    pub(crate) fn ip(&self) -> String {
        let format =
            format!("{{{{(index .NetworkSettings.Networks {:?}).IPAddress}}}}", self.site.inner);
        docker(&["inspect", "--format", &format, &self.id])
    }

    #[track_caller]
    pub(crate) fn wait_for_peers(&self, peers: &[&str]) {
        let what = format!("{} to have the peers {peers:?}", self.name);
        eventually(&what, || (self.status()["peers"] == json!(peers)).then_some(()));
    }
}

impl<'a> Deref for Container<'a> {
    type Target = Daemon<'a>;

    fn deref(&self) -> &Daemon<'a> {
        &self.daemon
    }
}
