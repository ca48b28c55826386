//! What is particular to a bounded mailbox whose senders are on other nodes.

use trapline::{Addr, Bound, Dest, SendFailure};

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
async fn m7_large_messages_pass_the_window_by_no_more_than_the_connections_buffer() {
    let nodes = Paused::apart();
    let (mailbox, addr) = nodes.bounded(BOUND).await;
    nodes.sender(&addr, (0..100).map(|_| bulk(1 << 18)));
    for _ in 0..100 {
        nodes.idle().await;
        let queued = mailbox.info().queue_len;
        assert!(queued <= 4 + nodes.window(BOUND) + 5, "{queued} are queued");
        next(&mailbox).await;
    }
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

#[tokio::test(start_paused = true)]
async fn m7_a_node_learns_of_the_bound_from_its_first_message() {
    let nodes = Paused::apart();
    let mailbox = nodes.b.mailbox::<Mail>();
    mailbox.set_bound(Some(BOUND));
    let (_, sent) = nodes.sender(&nodes.a.addr(&mailbox), numbers(0..200_000));
    tokio::time::sleep(HOUR).await;

    assert!(sent.len() < 20_000, "{} were sent", sent.len());
    assert_eq!(mailbox.info().queue_len, sent.len());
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
