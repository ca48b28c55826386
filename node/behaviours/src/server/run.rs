//! A server's life: `init`, the loop, `terminate` and the exit.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;

use std::sync::Arc;
use std::time::Duration;
use trapline_runtime::internal::behaviours::{Envelope, Failures, Pcb, System, fail_held};
use trapline_runtime::{Process, Reason};
use trapline_term::{Term, atom};

use super::mailbox::{Fault, ServerMailbox, guard};
use super::{Handled, Server, Stop, To};
use crate::registry::{give_up_keys, retire};
use crate::supervisor::started::announce_start;

/// The most characters of a reason or a state in a crash report.
const REPORTED: usize = 1000;

pub(super) type MailboxOf<S> =
    ServerMailbox<<S as Server>::Call, <S as Server>::Cast, <S as Server>::Info>;
pub(super) type EnvelopeOf<S> =
    Envelope<<S as Server>::Call, <S as Server>::Cast, <S as Server>::Info>;

/// The order in which a server takes its messages. It is lent as `&mut` so that it needn't be `Sync`.
pub(super) trait Intake<S: Server>: Send {
    /// The server has started.
    fn open(&mut self, _server: &S, _mailbox: &MailboxOf<S>) {}

    /// The next message, unless none comes within `timeout`.
    fn next(
        &mut self,
        server: &mut S,
        mailbox: &MailboxOf<S>,
        timeout: Option<Duration>,
    ) -> impl Future<Output = Option<EnvelopeOf<S>>> + Send;

    /// A system message that has left the mailbox, and has not been handled.
    fn kept_system(&mut self, _mailbox: &MailboxOf<S>) -> Option<EnvelopeOf<S>> {
        None
    }
}

pub(super) struct InOrder;

impl<S: Server> Intake<S> for InOrder {
    #[inline]
    fn next(
        &mut self,
        _: &mut S,
        mailbox: &MailboxOf<S>,
        timeout: Option<Duration>,
    ) -> impl Future<Output = Option<EnvelopeOf<S>>> + Send {
        mailbox.receive(timeout)
    }
}

/// Marks a server that will handle no more messages.
#[derive(Default)]
struct Terminating;

fn begin_stopping(server: &Arc<Pcb>) {
    server.update(|relations| _ = relations.local_mut::<Terminating>());
    give_up_keys(server);
}

/// Whether a process may still handle a message: it is alive, and no server in its `terminate`.
pub(crate) fn takes_messages(process: &Pcb) -> bool {
    !process.read(|relations| relations.local::<Terminating>().is_some()) && !process.is_exiting()
}

pub(super) async fn serve<S: Server>(mut server: S, p: Process<To<S>>, mut intake: impl Intake<S>) {
    let mailbox = ServerMailbox::new(p);
    let p = &mailbox.plain;
    let mut doing = "init";
    let started = guard(pin!(server.init(p))).await;
    let fault = match started {
        Err(fault) => fault,
        Ok(()) => {
            // This and `terminate` are boxed, so that a server pays for their state only briefly.
            Box::pin(announce_start(&p.pcb)).await;
            let Err(fault) = guard(pin!(run(&mut server, &mailbox, &mut intake, &mut doing))).await;
            begin_stopping(&p.pcb);
            Box::pin(terminate(&mut server, p, fault, &mut doing)).await
        }
    };
    if !fault.reason.is_normal() && !fault.reason.is_shutdown() {
        report(&server, p, &fault.reason, doing);
    }
    p.exit(fault.reason.clone()).await;
}

/// Handles messages until a handler fails. `doing` says which one that was.
async fn run<S: Server>(
    server: &mut S,
    mailbox: &MailboxOf<S>,
    intake: &mut impl Intake<S>,
    doing: &mut &'static str,
) -> Result<Infallible, Stop> {
    let (p, mut suspended) = (&mailbox.plain, false);
    intake.open(server, mailbox);
    loop {
        *doing = "receive";
        let timeout = if suspended { None } else { server.timeout() };
        let message = match suspended {
            false => intake.next(server, mailbox, timeout).await,
            true => match intake.kept_system(mailbox) {
                None => Some(mailbox.receive_system().await),
                kept => kept,
            },
        };
        match message {
            Some(Envelope::Call(call)) => {
                *doing = "handle_call";
                server.handle_call(call, p).await?;
            }
            Some(Envelope::Cast(cast)) => {
                *doing = "handle_cast";
                server.handle_cast(cast, p).await?;
            }
            Some(Envelope::Info(info)) => {
                *doing = "handle_info";
                server.handle_info(info, p).await?;
            }
            Some(Envelope::System(request)) => {
                *doing = "a system message";
                obey(server, *request, &mut suspended)?;
            }
            None => {
                *doing = "handle_timeout";
                match server.handle_timeout(p).await {
                    Err(stop)
                        if stop.is_orderly() && !retire(&p.pcb, timeout.unwrap_or_default()) => {}
                    handled => handled?,
                }
            }
        }
        // The server is known to go on, so the callers that its handler has dropped can be told.
        fail_held();
    }
}

fn obey<S: Server>(server: &S, request: System, suspended: &mut bool) -> Handled {
    match request {
        System::GetState(reply) => {
            reply.force_send(state_of(server).ok_or_else(|| atom!("callback_failed").into()));
        }
        System::Suspend(reply) => {
            *suspended = true;
            reply.force_send(());
        }
        System::Resume(reply) => {
            *suspended = false;
            reply.force_send(());
        }
        System::Terminate(reason, reply) => {
            reply.force_send(());
            return Err(Stop::because(reason));
        }
        System::ParentExit(reason) => return Err(Stop::because(reason)),
        System::Other(request, reply) => {
            reply.force_send(Err(Term::tuple([atom!("unknown_system_msg").into(), request])));
        }
    }
    Ok(())
}

/// A panic in `terminate` becomes the reason, unless the server had crashed already.
async fn terminate<S: Server>(
    server: &mut S,
    p: &Process<S::Info>,
    mut fault: Fault,
    doing: &mut &'static str,
) -> Fault {
    let reason = fault.reason.clone();
    let terminating = async {
        server.terminate(&reason, p).await;
        Handled::Ok(())
    };
    if let Err(panic) = guard(pin!(terminating)).await
        && (reason.is_normal() || reason.is_shutdown())
    {
        (fault.reason, *doing) = (panic.reason, "terminate");
    }
    fault
}

/// Looking at a server never ends it, and a crash may have left its state in any shape.
fn state_of<S: Server>(server: &S) -> Option<Term> {
    catch_unwind(AssertUnwindSafe(|| server.state())).ok()
}

#[cold]
fn report<S: Server>(server: &S, p: &Process<S::Info>, reason: &Reason, doing: &str) {
    p.pcb.core().extension::<Failures>().count_crash();
    let (info, state) = (p.info(), state_of(server).unwrap_or_else(|| atom!("unknown").into()));
    tracing::error!(
        pid = %info.pid, name = info.name.map(tracing::field::display), label = info.label,
        server = std::any::type_name::<S>(), r#in = doing,
        reason = %format_args!("{reason:.REPORTED$}"), state = %format_args!("{state:.REPORTED$}"),
        queued = info.queue_len, "a server crashed"
    );
}
