//! Keyed and periodic timers.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use trapline::{Addr, Handled, Never, Process, Server, Timers, To, Urgency};

use crate::common::drain;
use crate::support::{Fixture, Journal, NOTHING, SECOND};
use crate::test_server::Kind;

const KINDS: [Kind; 2] = [Kind::Plain, Kind::Priority];

enum Order {
    Once(&'static str, u64, &'static str),
    Every(&'static str, u64),
    Cancel(&'static str),
    /// Be busy for so many milliseconds.
    Nap(u64),
    /// The same in a receive, which passes over every plain message.
    Search(u64),
}

/// Writes each plain message with the milliseconds since its start.
struct Clock(Journal, Instant);

impl Server for Clock {
    type Call = Never;
    type Cast = Order;
    type Info = &'static str;

    async fn handle_cast(&mut self, order: Order, p: &Process<&'static str>) -> Handled {
        let (timers, ms) = (Timers::of(p), Duration::from_millis);
        match order {
            Order::Once(key, delay, text) => timers.once(key, ms(delay), text),
            Order::Every(key, period) => timers.every(key, ms(period), move || key),
            Order::Cancel(key) => self.0.write(format!("cancel {}", timers.cancel(key))),
            Order::Nap(time) => sleep(ms(time)).await,
            Order::Search(time) => _ = p.receive_if(|_| false).timeout(ms(time)).await,
        }
        Ok(())
    }

    async fn handle_info(&mut self, text: &'static str, _: &Process<&'static str>) -> Handled {
        self.0.write(format!("{text} {}", self.1.elapsed().as_millis()));
        Ok(())
    }

    fn prioritise_info(&self, _: &&'static str, _: usize) -> Urgency {
        Urgency::Level(-1)
    }
}

async fn clock(
    s: &Fixture,
    kind: Kind,
    orders: impl IntoIterator<Item = Order>,
) -> Addr<To<Clock>> {
    let clock = Clock(s.journal(), Instant::now());
    let addr = s.b.spawn(trapline::local(move |p: Process<To<Clock>>| async move {
        match kind {
            Kind::Plain => clock.serve(p).await,
            Kind::Priority => clock.serve_by_priority(p).await,
        }
    }));
    for order in orders {
        addr.cast(order).await;
    }
    addr
}

#[tokio::test(start_paused = true)]
async fn a_timer_that_is_replaced_or_cancelled_is_never_received() {
    // It has not fired, or has, or has been passed over too.
    let waits: [fn() -> Order; 3] = [|| Order::Nap(50), || Order::Nap(150), || Order::Search(150)];
    for (kind, wait) in KINDS.into_iter().flat_map(|kind| waits.map(|wait| (kind, wait))) {
        let s = Fixture::locally();
        let orders = [
            Order::Once("a", 100, "old"),
            Order::Once("b", 100, "cancelled"),
            Order::Every("c", 100),
            Order::Once("d", 900, "other"),
            wait(),
            Order::Once("a", 300, "new"),
            Order::Cancel("b"),
            Order::Cancel("c"),
            Order::Cancel("c"),
        ];
        let clock = clock(&s, kind, orders).await;
        let new = if matches!(wait(), Order::Nap(50)) { "new 350" } else { "new 450" };
        let expected = ["cancel true", "cancel true", "cancel false", new, "other 900"];
        assert_eq!(s.written_after(SECOND).await, expected);
        clock.cast(Order::Cancel("a")).await;
        assert_eq!(s.written().await, ["cancel false"]);
    }
}

#[tokio::test(start_paused = true)]
async fn ticks_neither_drift_nor_pile_up() {
    let waits: [fn() -> Vec<Order>; 3] = [
        || vec![Order::Nap(750)],
        || vec![Order::Search(750)],
        || (0..15).map(|_| Order::Nap(50)).collect(),
    ];
    for (kind, wait) in KINDS.into_iter().flat_map(|kind| waits.map(|wait| (kind, wait))) {
        let s = Fixture::locally();
        clock(&s, kind, [Order::Every("tick", 100)].into_iter().chain(wait())).await;
        let expected = ["tick 750", "tick 800", "tick 900", "tick 1000"];
        assert_eq!(s.written_after(SECOND).await, expected);
        assert_eq!(s.written_after(100 * SECOND).await.last().unwrap(), "tick 101000");
    }
}

#[tokio::test(start_paused = true)]
async fn timers_end_with_their_process() {
    let s = Fixture::locally();
    let clock = clock(&s, Kind::Plain, [Order::Every("a", 100), Order::Once("b", 100, "b")]).await;
    s.cluster.idle().await;
    assert_eq!(s.b.status().timers, 2);
    s.b.kill(&clock).await;
    s.cluster.idle().await;
    assert_eq!(s.b.status().timers, 0);
    assert_eq!(s.written_after(SECOND).await, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn many_keys_are_told_apart_while_spent_ones_are_forgotten() {
    let s = Fixture::locally();
    let mailbox = s.a.mailbox::<u32>();
    let timers = Timers::of(&*mailbox);
    (0..100).for_each(|key| timers.once(key, Duration::ZERO, key));
    for even in (0..100).step_by(2) {
        mailbox.receive_if(|key| *key == even).await.unwrap();
    }
    (100..1000).for_each(|key| timers.once(key, Duration::MAX, key));
    assert!((0..1000).all(|key| timers.is_active(key) == (key >= 100 || key % 2 == 1)));
    assert!((1..99).step_by(2).all(|odd| timers.cancel(odd)));
    assert_eq!(drain(&mailbox), [99]);
}
