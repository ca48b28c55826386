//! Stopping children.

use std::collections::HashMap;

use trapline_runtime::{Process, Reason, Timer};
use trapline_term::{Pid, Term};

use super::Shutdown;
use super::protocol::Event;

/// A child that is to stop.
pub(super) struct Leaving {
    pub(super) id: Term,
    pub(super) pid: Pid,
    pub(super) shutdown: Shutdown,
}

/// Stops `children` at the same time, and returns when all have exited.
///
/// A monitor says when, since a child can unlink itself. The links stay, so that the children end
/// with the supervisor if that is killed meanwhile.
pub(super) async fn stop(p: &Process<Event>, children: Vec<Leaving>) {
    let mark = p.mark();
    let mut leaving = HashMap::<Pid, (Term, Option<Timer>)>::new();
    for Leaving { id, pid, shutdown } in children {
        p.monitor(pid, Event::Down).await;
        let (signal, timer) = match shutdown {
            Shutdown::Within(time) => {
                (Reason::SHUTDOWN, Some(p.send_after(time, Event::Overdue(pid))))
            }
            Shutdown::Unhurried => (Reason::SHUTDOWN, None),
            Shutdown::Kill => (Reason::KILL, None),
        };
        p.send_exit(pid, signal).await;
        leaving.insert(pid, (id, timer));
    }

    let mut left = leaving.len();
    while left > 0 {
        // Their exits are taken too, or each receive would scan all those before it.
        let concerns_them = |event: &Event| {
            let pid = match event {
                Event::Exit(exit) => Some(exit.from),
                Event::Down(down) => down.source.pid(),
                Event::Overdue(pid) => Some(*pid),
                Event::Started(_) | Event::Adopted(..) | Event::Ignored(_) | Event::Due(_) => None,
            };
            pid.is_some_and(|pid| leaving.contains_key(&pid))
        };
        match p.receive_if(concerns_them).since(mark).within_bound().await {
            Event::Down(down) => {
                left -= 1;
                if let Some((_, Some(timer))) = down.source.pid().map(|pid| &leaving[&pid]) {
                    timer.cancel();
                }
            }
            Event::Overdue(pid) => {
                let child = format!("{:.200}", leaving[&pid].0);
                tracing::warn!(
                    supervisor = %p.pid(), %child, %pid,
                    "killing a child that did not stop in time"
                );
                p.send_exit(pid, Reason::KILL).await;
            }
            Event::Exit(_)
            | Event::Started(_)
            | Event::Adopted(..)
            | Event::Ignored(_)
            | Event::Due(_) => {}
        }
    }
}
