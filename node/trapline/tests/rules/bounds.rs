//! Bounded mailboxes whose senders wait, on one node and across two.

use trapline::{Addr, Bound, CallError, Process, Reason, SendFailure, receive};

use crate::paused::{Paused, numbers};
use crate::support::*;

const BOUND: Bound = Bound::wait(4);

on_the_paused_clock![
    m7_a_sender_traps_at_the_bound_and_goes_on_when_there_is_room,
    m7_many_senders_lose_nothing_and_never_pass_the_window,
    m7_senders_get_in_in_the_order_they_came,
    m7_a_sender_that_wont_wait_gets_its_message_back,
    m7_a_sender_that_is_killed_has_sent_nothing_and_holds_no_place,
    m7_a_call_that_times_out_at_the_bound_was_not_delivered,
    m7_a_waiting_send_ends_with_its_receiver,
    m7_a_waiting_send_ends_when_the_bound_is_lifted,
    m7_exits_downs_timers_and_answers_pass_the_bound,
    m7_a_selective_receive_lets_senders_in_until_one_matches,
    m7_a_receive_within_the_bound_lets_nobody_in,
    m7_the_receive_macro_can_stay_within_the_bound_and_start_at_a_mark,
    m7_a_selective_receive_that_reaches_the_hard_cap_ends_its_process,
    m7_a_spawn_can_set_the_bound,
];

async fn m7_a_sender_traps_at_the_bound_and_goes_on_when_there_is_room(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    let (sender, sent) = nodes.sender(&addr, numbers(0..100));
    nodes.idle().await;

    assert!((4..=4 + nodes.window(BOUND)).contains(&sent.len()), "{} were sent", sent.len());
    assert_eq!(mailbox.info().queue_len, sent.len());
    assert_eq!(info(&nodes.a, &sender).waiting_for.as_deref(), Some("mailbox"));
    assert_ne!(nodes.a.status().mailbox_traps, 0);
    assert_eq!(nodes.drain(&mailbox).await, numbers(0..100));
}

async fn m7_many_senders_lose_nothing_and_never_pass_the_window(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    for sender in 0..30 {
        nodes.sender(&addr, (0..20).map(move |number| Mail::Numbered(sender, number)));
    }
    let mut expected = [0; 30];
    for _ in 0..30 * 20 {
        nodes.idle().await;
        assert!(mailbox.info().queue_len <= 4 + nodes.window(BOUND));
        let Mail::Numbered(sender, number) = next(&mailbox).await else { unreachable!() };
        assert_eq!(number, expected[sender as usize]);
        expected[sender as usize] += 1;
    }
    assert_eq!(nodes.drain(&mailbox).await, []);
}

async fn m7_senders_get_in_in_the_order_they_came(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    let first = nodes.fill(&addr).await;
    for number in first..first + 40 {
        nodes.sender(&addr, [Mail::Number(number)]);
        nodes.idle().await;
    }
    assert_eq!(nodes.drain(&mailbox).await, numbers(0..first + 40));
}

async fn m7_a_sender_that_wont_wait_gets_its_message_back(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    let sent = nodes.fill(&addr).await;

    let refused = addr.try_send(Mail::Number(1000)).unwrap_err();
    assert_eq!((refused.message, refused.failure), (Mail::Number(1000), SendFailure::Full));
    let late = addr.send(Mail::Number(1001)).timeout(MOMENT).await.unwrap_err();
    assert_eq!((late.message, late.failure), (Mail::Number(1001), SendFailure::Timeout));
    assert_eq!(nodes.drain(&mailbox).await, numbers(0..sent));
    assert_eq!(mailbox.info().dropped, 0);
}

async fn m7_a_sender_that_is_killed_has_sent_nothing_and_holds_no_place(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    let (sent, killer) = (nodes.fill(&addr).await, nodes.a.mailbox::<()>());
    let doomed: Vec<_> = (0..50).map(|_| nodes.sender(&addr, [Mail::Number(1000)]).0).collect();
    nodes.idle().await;
    nodes.sender(&addr, numbers(sent..100));
    for sender in doomed {
        killer.send_exit(&sender, Reason::KILL).await;
    }
    nodes.idle().await;
    assert_eq!(nodes.drain(&mailbox).await, numbers(0..100));
}

async fn m7_a_call_that_times_out_at_the_bound_was_not_delivered(nodes: Paused) {
    let stuck = nodes.a.spawner().bound(BOUND).spawn_on(nodes.b.name(), stuck()).await.unwrap();
    while stuck.try_send(Request::AnswerKept(0)).is_ok() {
        nodes.idle().await;
    }
    let error = stuck.call(Request::Keep).timeout(MOMENT).await.unwrap_err();
    assert_eq!(error, CallError::NotDelivered(SendFailure::Timeout));
    nodes.idle().await;
    assert!(info(&nodes.b, &stuck).monitored_by.is_empty());
}

#[trapline::process]
async fn stuck(_p: Process<Request>) {
    std::future::pending::<()>().await;
}

async fn m7_a_waiting_send_ends_with_its_receiver(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    let (_, sent) = nodes.sender(&addr, numbers(0..100));
    nodes.idle().await;
    assert!(sent.len() < 100);
    drop(mailbox);
    nodes.idle().await;
    assert_eq!(sent.len(), 100);
}

async fn m7_a_waiting_send_ends_when_the_bound_is_lifted(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    nodes.sender(&addr, numbers(0..100));
    nodes.idle().await;
    mailbox.set_bound(None);
    nodes.idle().await;
    assert_eq!(mailbox.info().queue_len, 100);
    assert_eq!(nodes.drain(&mailbox).await, numbers(0..100));
}

async fn m7_exits_downs_timers_and_answers_pass_the_bound(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    let full = nodes.fill(&addr).await as usize;
    let other = nodes.a.mailbox::<()>();
    mailbox.trap_exit(Mail::Exit);
    mailbox.link(&other).await.unwrap();
    mailbox.monitor(&other, Mail::Down).await;
    nodes.idle().await;

    drop(other);
    mailbox.send_after(MOMENT, Mail::Number(1000));
    addr.send_after(MOMENT, Mail::Number(1001));
    nodes.a.addr(mailbox.alias()).send(Mail::Number(1002)).await;
    addr.force_send(Mail::Number(1003)).unwrap();
    tokio::time::sleep(2 * MOMENT).await;
    assert_eq!(mailbox.info().queue_len, full + 6);
}

#[tokio::test(start_paused = true)]
async fn m7_a_full_process_can_send_to_itself_and_call_others() {
    let nodes = Paused::apart();
    let server: Addr<Request> = nodes.a.addr(nodes.b.spawn(server()));
    let queued = run(&nodes.a, |p| async move {
        p.set_bound(Some(Bound::kill(1)));
        p.register("myself").unwrap();
        let by_name = p.node().addr(trapline::Dest::name("myself").unwrap());
        for addr in [p.addr(), p.addr(), by_name] {
            addr.send(Mail::Number(0)).await;
        }
        echo(&server).await;
        p.info().queue_len
    });
    assert_eq!(queued.await, 3);
}

async fn m7_a_selective_receive_lets_senders_in_until_one_matches(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    let (_, sent) = nodes.sender(&addr, numbers(0..1000));
    nodes.idle().await;

    assert_eq!(mailbox.receive_if(|mail| *mail == Mail::Number(99)).await, Ok(Mail::Number(99)));
    nodes.idle().await;
    assert!((100..=100 + nodes.window(BOUND)).contains(&sent.len()), "{} were sent", sent.len());
    assert_eq!(nodes.drain(&mailbox).await, [numbers(0..99), numbers(100..1000)].concat());
}

async fn m7_a_receive_within_the_bound_lets_nobody_in(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    let (_, sent) = nodes.sender(&addr, numbers(0..100));
    nodes.idle().await;
    let before = sent.len();
    assert!(mailbox.receive_if(|_| false).within_bound().timeout(MOMENT).await.is_err());
    assert_eq!(sent.len(), before);
}

async fn m7_the_receive_macro_can_stay_within_the_bound_and_start_at_a_mark(nodes: Paused) {
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    let (_, sent) = nodes.sender(&addr, numbers(0..100));
    nodes.idle().await;
    let (p, before, mark) = (&*mailbox, sent.len(), mailbox.mark());
    let later = || async {
        trapline::receive!(p, since mark, within_bound, {
            Mail::Number(number) => Some(number),
            after MOMENT => None,
        })
    };
    assert_eq!((later().await, sent.len()), (None, before));
    p.addr().force_send(Mail::Number(1000)).unwrap();
    assert_eq!(later().await, Some(1000));
}

async fn m7_a_selective_receive_that_reaches_the_hard_cap_ends_its_process(nodes: Paused) {
    let watcher = nodes.a.mailbox();
    let spawner = watcher.spawner().bound(BOUND.with_hard_cap(50));
    let (addr, _) = spawner.spawn_monitor_on(nodes.b.name(), choosy(), Mail::Down).await.unwrap();

    let (_, sent) = nodes.sender(&addr, numbers(0..49));
    nodes.idle().await;
    assert_eq!((sent.len(), info(&nodes.b, &addr).queue_len), (49, 49));
    let (_, sent) = nodes.sender(&addr, numbers(49..200));
    assert_eq!(down(&watcher).await.reason, Reason::MAILBOX_OVERFLOW);
    nodes.idle().await;
    assert_eq!(sent.len(), 151);
}

#[trapline::process]
async fn choosy(p: Process<Mail>) {
    receive!(p, { Mail::Bulk(_) => {} });
}

async fn m7_a_spawn_can_set_the_bound(nodes: Paused) {
    let stuck = nodes.a.spawner().bound(BOUND).spawn_on(nodes.b.name(), stuck()).await.unwrap();
    let sent = (0..1000).take_while(|_| stuck.try_send(Request::AnswerKept(0)).is_ok()).count();
    assert!((4..=4 + nodes.window(BOUND)).contains(&sent), "{sent} were sent");
    assert_eq!(info(&nodes.b, &stuck).bound, Some(4));
}
