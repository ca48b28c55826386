//! What is particular to a bounded mailbox whose senders are on other nodes.

use trapline::{Addr, Bound, Dest, Mailbox, SendFailure};

use crate::paused::{Paused, numbers};
use crate::support::*;

const BOUND: Bound = Bound::wait(4);

#[tokio::test(start_paused = true)]
async fn m7_a_full_mailbox_holds_up_no_other_traffic_on_its_connection() {
    let nodes = Paused::apart();
    let (_mailbox, addr) = nodes.bounded(BOUND).await;
    let senders: Vec<_> =
        (0..40).map(|_| nodes.sender(&addr, (0..10).map(|_| bulk(100_000))).0).collect();
    nodes.idle().await;

    for sender in senders {
        assert_eq!(info(&nodes.a, &sender).waiting_for.as_deref(), Some("mailbox"));
    }
    echo(&nodes.a.addr(nodes.b.spawn(server()))).await;
}

#[tokio::test(start_paused = true)]
async fn m7_large_messages_keep_to_the_window() {
    let nodes = Paused::apart();
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    nodes.sender(&addr, (0..100).map(|_| bulk(1 << 18)));
    for _ in 0..100 {
        nodes.idle().await;
        let queued = mailbox.info().queue_len;
        assert!(queued <= 4 + nodes.window(BOUND), "{queued} are queued");
        next(&mailbox).await;
    }
}

#[tokio::test(start_paused = true)]
async fn m7_messages_behind_a_large_one_keep_to_the_window() {
    let nodes = Paused::apart();
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    nodes.cluster.delay(["a"], ["b"], MOMENT / 100..=MOMENT / 100);
    let mail = [bulk(32 << 20)].into_iter().chain(numbers(0..1000));
    let (_, sent) = nodes.sender(&addr, mail);
    tokio::time::sleep(HOUR).await;
    assert!(sent.len() <= 4 + nodes.window(BOUND), "{} were sent", sent.len());
    assert_eq!(nodes.drain(&mailbox).await[1..], numbers(0..1000));
}

#[tokio::test(start_paused = true)]
async fn m7_the_window_holds_for_a_peer_that_is_further_away_than_connect_trap() {
    let (nodes, far) = (Paused::apart(), std::time::Duration::from_millis(150));
    nodes.cluster.delay(["a"], ["b"], far..=far);
    nodes.a.connect(nodes.b.name()).await.unwrap();
    let mailbox = nodes.b.mailbox::<Mail>();
    mailbox.set_bound(Some(BOUND));
    let (_, sent) = nodes.sender(&nodes.a.addr(&mailbox), numbers(0..2000));
    tokio::time::sleep(HOUR).await;
    assert!(sent.len() <= 4 + nodes.window(BOUND), "{} were sent", sent.len());
}

#[tokio::test(start_paused = true)]
async fn a_stop_that_gives_up_on_a_frozen_peer_is_cut_short_though_its_buffer_is_empty() {
    let nodes = Paused::apart();
    let (_mailbox, addr) = nodes.bounded(BOUND).await;
    nodes.cluster.partition_silently(["a"], ["b"]);
    addr.send(Mail::Number(1)).await;
    nodes.a.stop().await;
    assert!(nodes.a.stop_was_cut_short());
}

#[tokio::test(start_paused = true)]
async fn m7_a_waiting_send_ends_with_its_connection() {
    let nodes = Paused::apart();
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    let sent = nodes.fill(&addr).await;
    let cut = async {
        nodes.idle().await;
        nodes.cluster.partition(["a"], ["b"]);
    };
    let (send, ()) = tokio::join!(soon(addr.send(Mail::Number(1000)).checked()), cut);
    assert!(matches!(send.unwrap_err().failure, SendFailure::Unreachable { .. }));

    nodes.cluster.heal();
    nodes.idle().await;
    assert_eq!(nodes.drain(&mailbox).await, numbers(0..sent));
    nodes.sender(&addr, numbers(0..100));
    assert_eq!(nodes.drain(&mailbox).await, numbers(0..100));
}

/// Sends without pause, and checks that no more than the bound and the window get through.
async fn assert_held(nodes: &Paused, addr: &Addr<Mail>, mailbox: &Mailbox<Mail>) {
    let (_, sent) = nodes.sender(addr, numbers(0..2000));
    tokio::time::sleep(HOUR).await;
    assert!(sent.len() <= 4 + nodes.window(BOUND), "{} were sent", sent.len());
    assert_eq!(mailbox.info().queue_len, sent.len());
    assert_eq!(nodes.drain(mailbox).await, numbers(0..2000));
}

#[tokio::test(start_paused = true)]
async fn m7_the_window_holds_from_the_first_message() {
    let nodes = Paused::apart();
    for _before_and_after_connecting in 0..2 {
        let mailbox = nodes.b.mailbox::<Mail>();
        mailbox.set_bound(Some(BOUND));
        assert_held(&nodes, &nodes.a.addr(&mailbox), &mailbox).await;
    }
}

#[tokio::test(start_paused = true)]
async fn m7_the_window_holds_for_a_pid_or_a_name_that_was_unbounded() {
    let nodes = Paused::apart();
    let (first, second) = (nodes.b.mailbox::<Mail>(), nodes.b.mailbox::<Mail>());
    let by_name = nodes.a.addr(Dest::name_on("late", nodes.b.name()).unwrap());
    for (addr, mailbox) in [(nodes.a.addr(&first), &first), (by_name, &second)] {
        nodes.sender(&addr, numbers(0..100));
        nodes.drain(mailbox).await;
        mailbox.set_bound(Some(BOUND));
        if addr.dest().pid().is_none() {
            mailbox.register("late").unwrap();
        }
        nodes.idle().await;
        assert_held(&nodes, &addr, mailbox).await;
    }
}

#[tokio::test(start_paused = true)]
async fn t3_a_peer_that_is_cut_off_holds_no_sender_for_want_of_a_window() {
    let nodes = Paused::apart();
    nodes.a.connect(nodes.b.name()).await.unwrap();
    nodes.cluster.partition(["a"], ["b"]);
    let mailbox = nodes.b.mailbox::<Mail>();
    let addr = nodes.a.addr(&mailbox);
    for mail in numbers(0..100) {
        addr.try_send(mail).unwrap();
    }
    let (_, sent) = nodes.sender(&addr, numbers(0..100));
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    assert_eq!(sent.len(), 100);
}

#[tokio::test(start_paused = true)]
async fn m7_a_window_follows_a_name_to_its_next_holder() {
    let nodes = Paused::apart();
    let addr: Addr<Mail> = nodes.a.addr(Dest::name_on("slow", nodes.b.name()).unwrap());
    for bound in [Some(BOUND), None, Some(BOUND)] {
        let mailbox = nodes.b.mailbox::<Mail>();
        mailbox.set_bound(bound);
        mailbox.register("slow").unwrap();
        addr.send(Mail::Number(0)).await;
        nodes.idle().await;

        let (sender, sent) = nodes.sender(&addr, numbers(1..100));
        nodes.idle().await;
        assert_eq!(nodes.a.is_alive(&sender), bound.is_some(), "{} were sent", sent.len());
        assert_eq!(nodes.drain(&mailbox).await, numbers(0..100));
    }
}

#[tokio::test(start_paused = true)]
async fn m7_local_senders_and_those_of_several_nodes_all_get_their_turns() {
    let nodes = Paused::apart();
    let (mailbox, _) = nodes.bounded(BOUND).await;
    for (origin, node) in (0..).zip([nodes.a.clone(), nodes.b.clone(), nodes.cluster.start("c")]) {
        let to = node.addr(&mailbox);
        node.spawn(move |_: trapline::Process<()>| async move {
            for number in 0.. {
                to.send(Mail::Numbered(origin, number)).await;
                tokio::time::sleep(MOMENT / 100).await;
            }
        });
    }
    let mut taken = [0; 3];
    for _ in 0..1000 {
        tokio::time::sleep(MOMENT).await;
        let Mail::Numbered(origin, number) = next(&mailbox).await else { unreachable!() };
        assert_eq!(number, taken[origin as usize]);
        taken[origin as usize] += 1;
    }
    assert!(taken.iter().all(|&count| count >= 40), "{taken:?}");
}
