//! A server's life: `init`, the loop, `terminate` and the exit.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;

use trapline_runtime::internal::{Desk, Envelope, Fault, System, guard};
use trapline_runtime::{Process, Reason};
use trapline_term::{Term, atom};

use super::intake::{DeskOf, Intake};
use super::{Handled, Server, Stop, To};

/// The most characters of a reason or a state in a crash report.
const REPORTED: usize = 1000;

pub(super) async fn serve<S: Server>(mut server: S, p: Process<To<S>>, mut intake: impl Intake<S>) {
    let desk = Desk::new(p);
    let p = desk.process();
    let mut doing = "init";
    let started = guard(pin!(server.init(p))).await;
    let fault = match started {
        Err(fault) => fault,
        Ok(()) => {
            // This and `terminate` are boxed, so that a server pays for their state only briefly.
            Box::pin(desk.announce_start()).await;
            let Err(fault) = guard(pin!(run(&mut server, &desk, &mut intake, &mut doing))).await;
            desk.begin_stopping();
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
    desk: &DeskOf<S>,
    intake: &mut impl Intake<S>,
    doing: &mut &'static str,
) -> Result<Infallible, Stop> {
    let (p, mut suspended) = (desk.process(), false);
    intake.open(server, desk);
    loop {
        *doing = "receive";
        let message = match suspended {
            false => {
                let timeout = server.timeout();
                intake.next(server, desk, timeout).await
            }
            true => match intake.kept_system(desk) {
                None => Some(desk.receive_system().await),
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
                server.handle_timeout(p).await?;
            }
        }
        desk.fail_dropped_calls();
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
    let (info, state) = (p.info(), state_of(server).unwrap_or_else(|| atom!("unknown").into()));
    tracing::error!(
        pid = %info.pid, name = info.name.map(tracing::field::display),
        server = std::any::type_name::<S>(), r#in = doing,
        reason = %format_args!("{reason:.REPORTED$}"), state = %format_args!("{state:.REPORTED$}"),
        queued = info.queue_len, "a server crashed"
    );
}
