//! The process that carries one stream to a consumer that is known only by its pid.

use std::any::TypeId;
use std::sync::Arc;

use serde::Deserialize;
use trapline_runtime::internal::behaviours::{Codec, Origin, Pcb, addr_of, handle};
use trapline_runtime::{Addr, Down, Node, Process, Reason, Reply, SendError, SendFailure};
use trapline_term::Term;

use super::detour::Detour;
use super::{Frame, Grantor, Window};

/// Another node can send only the first of these.
#[derive(Deserialize)]
#[serde(from = "u32")]
enum Mail {
    Credit(u32),
    Frame(Frame),
    /// The consumer has gone, or this node stops.
    Stop,
    /// The consumer's node is out of reach.
    Lost,
}

impl From<u32> for Mail {
    fn from(items: u32) -> Self {
        Self::Credit(items)
    }
}

/// The producer's handle on its pump.
pub(super) struct Pump(Addr<Mail>);

impl Pump {
    pub(super) fn start(
        node: &Node,
        reply: Reply<Term>,
        detour: Option<Detour>,
        window: &Arc<Window>,
    ) -> Self {
        let pcb = Pcb::create(node, Origin::Closure(|| "reply stream"), TypeId::of::<Mail>);
        let p = handle(Arc::clone(&pcb), Some(Codec::reading()));
        // So what was sent before the node's `shutdown` still leaves.
        p.trap_exit(|_| Mail::Stop);
        pcb.launch(Box::pin(run(p, reply, detour, Grantor(Arc::clone(window)))));
        Self(addr_of(pcb))
    }

    /// Returns whether the pump was still there. The window bounds what waits for it.
    pub(super) fn send(&self, frame: Frame) -> bool {
        self.0.force_send(Mail::Frame(frame)).is_ok()
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.send(Frame::Dropped);
    }
}

async fn run(
    p: Process<Mail>,
    reply: Reply<Term>,
    detour: Option<Detour>,
    window: Grantor,
) -> Reason {
    let consumer = p.node().addr(reply.caller());
    let ended =
        |down: Down| if down.reason == Reason::NOCONNECTION { Mail::Lost } else { Mail::Stop };
    p.monitor(&consumer, ended).await;
    let Ok(opened) = Term::from_value(&Frame::Opened(p.pid())) else { return Reason::SHUTDOWN };
    reply.send(opened).await;
    let end = carry(&p, &consumer, window).await;
    if let Some(detour) = detour {
        // Only the consumer's end shows that it has heard from this node.
        let end = match end {
            Some(end) => end,
            None => p.receive_if(|mail| matches!(mail, Mail::Stop | Mail::Lost)).await,
        };
        if matches!(end, Mail::Lost) {
            detour.fail(p.node()).await;
        }
    }
    Reason::SHUTDOWN
}

/// Sends frames up to the last, or gives the mail that has cut that short.
async fn carry(p: &Process<Mail>, consumer: &Addr<((), Frame)>, window: Grantor) -> Option<Mail> {
    loop {
        let frame = match p.receive().await {
            Mail::Credit(items) => {
                window.0.grant(items);
                continue;
            }
            Mail::Frame(frame) => frame,
            end => return Some(end),
        };
        let goes_on = matches!(frame, Frame::Item(..));
        match consumer.send(((), frame)).no_connect().await {
            Ok(()) if goes_on => {}
            Err(SendError { failure: SendFailure::Unsendable(error), .. }) => {
                let _ = consumer.send(((), Frame::Failed(error.to_string()))).no_connect().await;
                return None;
            }
            _ => return None,
        }
    }
}
