//! RabbitMQ brokers on loopback, started by their own scripts, and a client for them that runs on OTP.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::background::{Background, Epmd, free_port};

/// The brokers that share a cookie and an epmd.
pub(crate) struct Rabbits {
    /// The folder that `scripts/toolchain rabbitmq` prints.
    programs: PathBuf,
    epmd: Epmd,
    home: TempDir,
}

pub(crate) struct Broker {
    pub(crate) node: String,
    port: u16,
    /// The script has become the emulator, so dropping this is `kill -9`.
    pub(crate) process: Background,
}

/// The folder for `ERL_LIBS`, which has Cowboy too.
pub(crate) fn libraries(programs: &Path) -> PathBuf {
    programs.join("../lib/rabbitmq/plugins")
}

/// A command that runs under `trapline exec` if that binary is given, and otherwise on OTP.
pub(crate) fn on(trapline: Option<&Path>, program: &str) -> Command {
    let mut command = Command::new(trapline.unwrap_or(program.as_ref()));
    command.args(trapline.iter().flat_map(|_| ["exec", program]));
    command
}

/// What a command prints. It must succeed.
pub(crate) fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(output.status.success(), "{command:?}: {}\n{printed}{errors}", output.status);
    Ok(printed.into_owned())
}

impl Rabbits {
    pub(crate) fn new(programs: PathBuf) -> Result<Self> {
        let (epmd, home) = (Epmd::start(&programs.join("epmd"))?, TempDir::new()?);
        fs::write(home.path().join("courier.erl"), include_str!("../../servers/courier.erl"))?;
        let rabbits = Self { programs, epmd, home };
        output_of(rabbits.on_otp("erlc").arg("courier.erl"))?;
        Ok(rabbits)
    }

    /// Nothing of the user's configuration applies, and every listener is on loopback.
    fn command(&self, trapline: Option<&Path>, program: &str) -> Command {
        let (mut command, home) = (on(trapline, program), self.home.path());
        command.env_clear().current_dir(home).stdin(Stdio::null());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.programs.display()));
        for name in ["HOME", "RABBITMQ_MNESIA_BASE", "RABBITMQ_LOG_BASE"] {
            command.env(name, home);
        }
        command.env("RABBITMQ_ENABLED_PLUGINS_FILE", home.join("enabled_plugins"));
        command.env("ERL_EPMD_PORT", self.epmd.port.to_string()).envs([
            ("ERL_EPMD_ADDRESS", "127.0.0.1"),
            ("ERL_AFLAGS", "-kernel inet_dist_use_interface {127,0,0,1}"),
            ("RABBITMQ_NODE_IP_ADDRESS", "127.0.0.1"),
            ("LC_ALL", "C.UTF-8"),
        ]);
        command
    }

    fn on_otp(&self, program: &str) -> Command {
        let mut command = self.command(None, program);
        command.env("ERL_LIBS", libraries(&self.programs));
        command
    }

    /// Starts a broker, with the data that an earlier one of this name has left.
    pub(crate) fn start(&self, trapline: Option<&Path>, name: &str) -> Result<Broker> {
        let (node, port) = (format!("{name}@localhost"), free_port()?);
        let log = self.home.path().join(name).with_extension("log");
        let (mut server, output) = (self.command(trapline, "rabbitmq-server"), File::create(&log)?);
        server.env("RABBITMQ_NODENAME", &node).env("RABBITMQ_NODE_PORT", port.to_string());
        server.env("RABBITMQ_DIST_PORT", free_port()?.to_string()).env("RABBITMQ_LOGS", "-");
        // With this the script leaves no shell between us and the emulator.
        server.env("RUNNING_UNDER_SYSTEMD", "true").stderr(output.try_clone()?).stdout(output);
        let mut process = Background(server.spawn()?);
        process.await_port(port).with_context(|| {
            format!("{node} did not start:\n{}", fs::read_to_string(log).unwrap_or_default())
        })?;
        let broker = Broker { node, port, process };
        self.control(trapline, &broker, &["await_startup"])?;
        Ok(broker)
    }

    /// Runs `rabbitmqctl`.
    pub(crate) fn control(
        &self,
        trapline: Option<&Path>,
        broker: &Broker,
        args: &[&str],
    ) -> Result<String> {
        output_of(self.command(trapline, "rabbitmqctl").args(["--node", &broker.node]).args(args))
    }

    /// Runs `publish` or `consume` of `courier.erl`.
    pub(crate) fn client(
        &self,
        broker: &Broker,
        action: &str,
        queue: &str,
        count: u32,
    ) -> Result<()> {
        let script = format!("courier:{action}({}, {queue}, {count}), halt().", broker.port);
        output_of(self.on_otp("erl").args(["-noshell", "-eval", &script])).map(drop)
    }
}
