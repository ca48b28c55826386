//! Telling systemd how the node is doing. Without `NOTIFY_SOCKET` nothing is sent.

use std::ffi::OsStr;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::{env, io};

use crate::NodeName;

pub(super) fn ready(name: NodeName) {
    notify(&format!("READY=1\nSTATUS=running as {name}\n"));
}

pub(super) fn stopping() {
    notify("STOPPING=1\nSTATUS=stopping\n");
}

fn notify(states: &str) {
    let Some(socket) = env::var_os("NOTIFY_SOCKET") else { return };
    let send = || UnixDatagram::unbound()?.send_to_addr(states.as_bytes(), &address(&socket)?);
    if let Err(error) = send() {
        tracing::warn!(target: "trapline", %error, "cannot notify systemd at NOTIFY_SOCKET");
    }
}

/// A leading `@` stands for Linux's abstract namespace.
fn address(socket: &OsStr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = socket.as_encoded_bytes().strip_prefix(b"@") {
        use std::os::linux::net::SocketAddrExt;
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(socket)
}
