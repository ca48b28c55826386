//! Messages that are sent later.

use std::time::{Duration, Instant};

use trapline::Dest;

use crate::support::*;

async fn timers_fire_in_order_and_never_early(Pair { a, b }: Pair) {
    let (mailbox, start) = (b.mailbox::<Mail>(), Instant::now());
    let to = a.addr(&mailbox);
    let distant = to.send_after(Duration::MAX, Mail::Number(99));
    for (number, moments) in [1, 1, 2, 2, 3].into_iter().enumerate() {
        to.send_after(moments * MOMENT, Mail::Numbered(number as u32, moments));
    }
    for expected in 0..5 {
        let Mail::Numbered(number, moments) = next(&mailbox).await else { panic!("too early") };
        assert_eq!(number, expected);
        assert!(start.elapsed() >= moments * MOMENT);
    }
    assert!(distant.remaining() > Some(HOUR));
}

#[tokio::test]
async fn a_timer_is_either_cancelled_or_has_sent_its_message() {
    let node = solo().await;
    let me = node.mailbox();
    for number in 0..1000 {
        let timer = me.send_after(Duration::ZERO, number);
        (0..number).for_each(|_| std::hint::spin_loop());
        let expected = (!timer.cancel()).then_some(number);
        assert_eq!((me.try_receive(), timer.remaining(), timer.cancel()), (expected, None, false));
    }
}

#[tokio::test]
async fn a_timer_for_a_name_outlives_the_names_holder() {
    let node = solo().await;
    let (first, second) = (node.mailbox::<Mail>(), node.mailbox::<Mail>());
    first.register("service").unwrap();
    let service = node.addr(Dest::name("service").unwrap());
    service.send_after(HOUR, Mail::Number(1));
    drop(first);
    assert_eq!(node.status().timers, 1);
    second.register("service").unwrap();
    service.send_after(MOMENT, Mail::Number(2));
    assert_eq!(next(&second).await, Mail::Number(2));
}

#[tokio::test]
async fn timers_fire_while_every_scheduler_is_busy() {
    #[trapline::process]
    async fn spin() {
        loop {}
    }

    run(&*solo().await, |p| async move {
        p.spawn(spin());
        p.send_after(MOMENT, Mail::Number(1));
        assert_eq!(p.receive().await, Mail::Number(1));
        assert!(p.receive().timeout(MOMENT).await.is_err());
    })
    .await;
}

#[tokio::test]
async fn pitfall_17_a_timer_is_freed_on_firing_on_cancelling_and_on_exit() {
    let node = solo().await;
    let me = node.mailbox();
    let (cancelled, _orphaned) = (me.send_after(HOUR, 1), me.send_after(HOUR, 2));
    me.send_after(MOMENT, 3);
    assert_eq!((next(&me).await, node.status().timers), (3, 2));
    assert!(cancelled.cancel());
    assert_eq!(node.status().timers, 1);
    let gone = me.addr();
    drop(me);
    gone.send_after(HOUR, 4);
    assert_eq!(node.status().timers, 0);
}

locally_and_remotely!(timers_fire_in_order_and_never_early);

#[tokio::test]
async fn cancelling_takes_back_a_message_that_has_not_been_received() {
    let node = solo().await;
    let me = node.mailbox();
    let timers = [1, 2, 3].map(|number| me.send_after(Duration::ZERO, number));
    until(|| info(&node, &me).queue_len == 3).await;
    assert_eq!(me.try_receive(), Some(1));
    assert_eq!([timers[0].cancel(), timers[1].cancel()], [false, true]);
    assert_eq!([me.try_receive(), me.try_receive()], [Some(3), None]);
}
