//! A host with an epmd of its own, on which daemons and OTP nodes meet.

use std::env;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::harness::{Cluster, Daemon, Running, eventually, silent_port};
use crate::otp::with_otp;

/// Its nodes share a home folder, and so the `.erlang.cookie` that the first of them makes.
pub(crate) struct Host {
    pub(crate) cluster: Cluster,
    pub(crate) epmd_port: u16,
    epmd: Option<Running>,
}

pub(crate) fn free_port() -> u16 {
    silent_port().1
}

impl Host {
    /// `None` if OTP is not installed.
    pub(crate) fn of(program: &'static str) -> Option<Self> {
        let mut host = Self::without_epmd(program)?;
        host.start_epmd();
        Some(host)
    }

    pub(crate) fn without_epmd(program: &'static str) -> Option<Self> {
        let (mut cluster, epmd_port) = (with_otp(program)?, free_port());
        cluster.set_variable("ERL_EPMD_PORT", epmd_port.to_string());
        cluster.set_variable("ERL_EPMD_ADDRESS", "127.0.0.1");
        Some(Self { cluster, epmd_port, epmd: None })
    }

    /// Starts epmd, in place of any that this has started before.
    pub(crate) fn start_epmd(&mut self) {
        self.epmd = None;
        self.epmd = Some(self.cluster.launch(self.otp_program("epmd")));
        eventually("epmd to listen", || self.ask_epmd(b"n"));
    }

    /// All that epmd answers to a request, unless none is listening.
    pub(crate) fn ask_epmd(&self, request: &[u8]) -> Option<Vec<u8>> {
        ask_epmd(self.epmd_port, request)
    }

    /// Waits until `alive` is registered, and gives its port.
    pub(crate) fn port_of(&self, alive: &str) -> u16 {
        eventually("a node to register", || {
            match self.ask_epmd(&[b"z", alive.as_bytes()].concat())?[..] {
                [119, 0, high, low, ..] => Some(u16::from_be_bytes([high, low])),
                _ => None,
            }
        })
    }

    /// One of OTP's programs, kept to this host's home folder and epmd.
    pub(crate) fn otp_program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.cluster.home()).env("HOME", self.cluster.home());
        command.env("PATH", env::var_os("PATH").unwrap()).env("ERL_CRASH_DUMP_SECONDS", "0");
        command
            .env("ERL_EPMD_PORT", self.epmd_port.to_string())
            .env("ERL_EPMD_ADDRESS", "127.0.0.1");
        command
    }

    /// Starts an OTP node that evaluates `script`. `flags` must name it.
    pub(crate) fn erl(&self, flags: &[&str], script: &str) -> Running {
        let mut erl = self.otp_program("erl");
        erl.args(["-noinput", "+S", "2", "+sbwt", "none", "-start_epmd", "false"]).args(flags);
        erl.args(["-kernel", "inet_dist_use_interface", "{127,0,0,1}", "logger_level", "none"]);
        erl.args(["-eval", script]);
        self.cluster.launch(erl)
    }

    /// Starts the OTP node `alive@127.0.0.1`, and waits until it has booted and evaluated `script`.
    pub(crate) fn start_otp(&self, alive: &str, flags: &[&str], script: &str) -> Running {
        let name = format!("{alive}@127.0.0.1");
        let script = format!(r#"{script}, io:put_chars("ready\n")"#);
        let node = self.erl(&[&["-name", &name], flags].concat(), &script);
        wait_for(&node, "ready");
        node
    }

    /// The command for a node with `--erlang`, and where commands will reach it.
    pub(crate) fn node_command(&self, verb: &str, name: &str, config: &str) -> (Command, String) {
        let address = format!("127.0.0.1:{}", free_port());
        let config = self.cluster.file(&format!("{name}.toml"), config);
        let mut command = self.cluster.command(&[verb, "--erlang", "--name", name]);
        command.args(["--listen", &address, "--config", &config]);
        (command, address)
    }

    /// Starts the daemon `alive@127.0.0.1` with `--erlang`.
    pub(crate) fn start(&self, alive: &str, config: &str) -> Daemon<'_> {
        self.start_with(self.node_command("start", &format!("{alive}@127.0.0.1"), config))
    }

    pub(crate) fn start_with(&self, (mut command, address): (Command, String)) -> Daemon<'_> {
        command.args(["--log-format", "json"]);
        let mut daemon = self.cluster.start_with(command);
        daemon.address = address;
        daemon
    }
}

pub(crate) fn ask_epmd(port: u16, request: &[u8]) -> Option<Vec<u8>> {
    let (mut socket, mut answer) = (TcpStream::connect(("127.0.0.1", port)).ok()?, Vec::new());
    socket.write_all(&[&(request.len() as u16).to_be_bytes(), request].concat()).ok()?;
    socket.read_to_end(&mut answer).ok()?;
    Some(answer)
}

/// Waits until an OTP node has printed `line`.
#[track_caller]
pub(crate) fn wait_for(node: &Running, line: &str) {
    eventually(line, || {
        let output = node.stdout() + &node.stderr();
        assert!(!output.contains("terminating during boot"), "{output}");
        output.lines().any(|printed| printed == line).then_some(())
    });
}
