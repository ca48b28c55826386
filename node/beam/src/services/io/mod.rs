//! The I/O server `user` of a node that doesn't run as `erl`, which lets a program print without a boot.
//!
//! It is a mailbox with a thread, so a stream that blocks holds no scheduler, and a process can
//! still print while its node stops. Text is written before the reply, so a halt loses none of it.

mod device;
mod input;
mod request;

use std::sync::{Arc, OnceLock};
use std::thread;

use tokio::sync::mpsc;
use trapline_runtime::internal::beam::core;
use trapline_runtime::{Mailbox, Node};
use trapline_term::{Pid, Term, TermRef, atom};

use self::device::Device;
use self::input::Input;
use super::Applier;
use crate::vm::Beam;

#[derive(Default)]
struct User(OnceLock<Pid>);

/// The node's own group leader. It starts on the first call.
pub(super) fn user(beam: &Arc<Beam>, node: &Node) -> Pid {
    *core(node).extension::<User>().0.get_or_init(|| start(Applier::new(beam, node)))
}

fn start(mut applier: Applier) -> Pid {
    let (mailbox, name) = (applier.node.mailbox::<Term>(), "user");
    // If the program has taken the name, the server is still there under its pid.
    let _ = mailbox.register(name);
    let (pid, node) = (mailbox.pid(), applier.node.clone());
    // A stop ends the processes without a group leader first, and the server's calls must outlast
    // its clients.
    applier.group_leader = Some(pid);
    on_thread(&node, name, serve(mailbox, Arc::new(Device::new(applier))));
    pid
}

fn on_thread(node: &Node, name: &str, work: impl Future<Output = ()> + Send + 'static) {
    let tokio = core(node).tokio.clone();
    let thread = thread::Builder::new().name(format!("trapline-{name}"));
    if let Err(error) = thread.spawn(move || tokio.block_on(work)) {
        tracing::error!(name, %error, "cannot start the thread of an I/O server");
    }
}

async fn serve(mailbox: Mailbox<Term>, device: Arc<Device>) {
    let mut reader = None;
    while let Ok(message) = mailbox.receive().await {
        let Some((.., request)) = open(&message) else { continue };
        device.log(&message);
        if request::reads(request) {
            let _ = reader.get_or_insert_with(|| start_reader(&device)).send(message);
        } else {
            answer(&device, None, &message).await;
        }
    }
}

/// Requests for input wait in a line of their own, so that output goes on meanwhile.
fn start_reader(device: &Arc<Device>) -> mpsc::UnboundedSender<Term> {
    let (reader, mut messages) = mpsc::unbounded_channel();
    let (node, device) = (&device.applier.node, Arc::clone(device));
    on_thread(node, "stdin", async move {
        let mut input = Input::default();
        while let Some(message) = messages.recv().await {
            answer(&device, Some(&mut input), &message).await;
        }
    });
    reader
}

async fn answer(device: &Device, input: Option<&mut Input>, message: &Term) {
    let Some((client, tag, request)) = open(message) else { return };
    let reply = request::perform(device, input, request).await;
    let reply = Term::tuple([atom!("io_reply").into(), tag.into(), reply]);
    device.applier.node.addr(client).send(reply).await;
}

/// The client, the tag for its reply, and its request.
fn open(message: &Term) -> Option<(Pid, TermRef<'_>, TermRef<'_>)> {
    match *message.as_tuple()? {
        [kind, client, tag, request] if kind == atom!("io_request") => {
            Some((client.as_pid()?, tag, request))
        }
        _ => None,
    }
}
