//! Messages that are taken back, and keys that are given up.

use tokio::time::sleep;
use trapline::{
    Child, Handled, Monitor, Never, Process, Reason, Registry, Restart, Server, Shutdown,
    Supervisor, Timer, To, local,
};

use crate::support::{Fixture, Journal, SECOND};

#[derive(Default)]
struct Canceller {
    journal: Option<Journal>,
    pending: Option<([Timer; 2], Monitor)>,
}

impl Canceller {
    fn write(&self, line: impl ToString) {
        self.journal.as_ref().unwrap().write(line);
    }
}

impl Server for Canceller {
    type Call = Never;
    type Cast = &'static str;
    type Info = &'static str;

    /// The timers' messages and the `down` are all queued before the first cast is handled.
    async fn init(&mut self, p: &Process<&'static str>) -> Handled {
        Self::own_addr(p).cast("cancel").await;
        let cast = trapline::ServerMessage::cast("cancelled cast");
        let timers =
            [p.send_after(SECOND, "cancelled"), Self::own_addr(p).send_after(SECOND, cast)];
        p.send_after(SECOND, "kept");
        let monitor = p.monitor(trapline::atom!("nobody"), |_| "down").await;
        self.pending = Some((timers, monitor));
        sleep(2 * SECOND).await;
        Ok(())
    }

    async fn handle_cast(&mut self, cast: &'static str, p: &Process<&'static str>) -> Handled {
        self.write(cast);
        if let Some((timers, monitor)) = self.pending.take() {
            p.demonitor(monitor);
            let in_time = [&timers[0], &timers[1], &timers[0]].map(Timer::cancel);
            self.write(format!("{in_time:?} {}", p.info().queue_len));
        }
        Ok(())
    }

    async fn handle_info(&mut self, info: &'static str, _: &Process<&'static str>) -> Handled {
        self.write(info);
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn no_server_gets_the_message_of_a_cancelled_timer_or_monitor() {
    let s = Fixture::locally();
    let server = || Canceller { journal: Some(s.journal()), ..Canceller::default() };
    let (plain, priority) = (server(), server());
    let wanted = ["cancel", "[true, true, false] 1", "kept"];
    s.a.spawn(local(|p| plain.serve(p)));
    assert_eq!(s.written_after(3 * SECOND).await, wanted);
    s.a.spawn(local(|p| priority.serve_by_priority(p)));
    assert_eq!(s.written_after(3 * SECOND).await, wanted);
}

struct Room(Journal);

impl Server for Room {
    type Call = Never;
    type Cast = u32;
    type Info = Never;

    async fn handle_cast(&mut self, number: u32, _: &Process<Never>) -> Handled {
        self.0.write(number);
        Ok(())
    }

    fn timeout(&self) -> Option<std::time::Duration> {
        Some(SECOND)
    }

    async fn terminate(&mut self, _: &Reason, _: &Process<Never>) {
        sleep(10 * SECOND).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_stopping_holds_no_key() {
    let s = Fixture::locally();
    let rooms = Registry::<To<Room>>::of(&s.a, "rooms");
    for number in 1..=3 {
        let room = Room(s.journal());
        rooms.get_or_spawn("lobby", || |p| room.serve(p)).cast(number).await;
        sleep(2 * SECOND).await;
    }
    assert_eq!(s.written().await, ["1", "2", "3"]);
}

#[tokio::test(start_paused = true)]
async fn a_supervisor_does_not_give_out_a_child_that_is_stopping() {
    let s = Fixture::locally();
    let (rooms, journal) = (Supervisor::dynamic().start(&s.a).await.unwrap(), s.journal());
    let room = Child::server(move || {
        let room = Room(journal.clone());
        |p| room.serve(p)
    });
    let room = room.id("lobby").restart(Restart::Transient).shutdown(Shutdown::Kill);
    for number in 1..=3 {
        rooms.get_or_start_child(room.clone()).await.unwrap().cast(number).await;
        sleep(2 * SECOND).await;
    }
    assert_eq!(s.written().await, ["1", "2", "3"]);
}
