//! Exit signals, and panics wherever a user's code runs.

use serde::{Deserialize, Deserializer};
use trapline::{Process, Reason, ReceiveError, local};

use crate::support::*;

async fn an_exit_signal_ends_a_process_unless_it_is_normal(pair: Pair) {
    let (me, server) = (pair.a.mailbox(), pair.server());
    me.monitor(&server, Mail::Down).await;
    me.send_exit(&server, Reason::NORMAL).await;
    echo(&server).await;
    me.send_exit(&server, reason("first")).await;
    me.send_exit(&server, reason("second")).await;
    assert_eq!(down(&me).await.reason, reason("first"));
}

async fn trap_exit_makes_a_message_of_every_signal_but_kill(Pair { a, b }: Pair) {
    let (me, target) = (a.mailbox::<()>(), b.mailbox());
    target.trap_exit(Mail::Exit);
    for sent in [Reason::NORMAL, Reason::KILLED, reason("{any,term}")] {
        me.send_exit(&target, sent.clone()).await;
        let signal = exit(&target).await;
        assert_eq!((signal.from, signal.reason), (me.pid(), sent));
    }
    me.send_exit(&target, Reason::KILL).await;
    assert_eq!(target.receive().await, Err(ReceiveError::Exited(Reason::KILLED)));
}

async fn untrap_exit_lets_signals_end_the_process_again(Pair { a, b }: Pair) {
    let target = b.mailbox();
    target.trap_exit(Mail::Exit);
    target.untrap_exit();
    a.send_exit(&target, Reason::SHUTDOWN).await;
    assert_eq!(target.receive().await, Err(ReceiveError::Exited(Reason::SHUTDOWN)));
}

#[tokio::test]
async fn a_process_that_signals_itself_goes_no_further_even_with_normal() {
    for (sent, expected) in [(Reason::NORMAL, Reason::NORMAL), (Reason::KILL, Reason::KILLED)] {
        let quit = |p: Process<()>| async move {
            p.send_exit(&p, sent).await;
            p.exit(reason("went_on")).await;
        };
        assert_eq!(exit_of(&*solo().await, quit).await, expected);
    }
}

#[tokio::test]
async fn a_panic_ends_only_its_process_and_is_logged() {
    let node = solo().await;
    let (me, neighbour) = (node.mailbox(), node.spawn(server()));
    let number = 7;
    let crash = move |_: Process<()>| async move { panic!("number {number}") };
    let (crashed, _) = me.spawn_monitor(crash, Mail::Down);
    assert_eq!(down(&me).await.reason, reason(r#"{panic,<<"number 7">>}"#));
    assert_eq!(logged(crashed, "number 7"), 1);
    echo(&neighbour).await;
}

#[tokio::test]
async fn a_panic_before_a_closure_has_made_its_future_is_the_new_processs() {
    let crash = |_: Process<()>| -> std::future::Ready<()> { panic!("early") };
    assert_eq!(exit_of(&*solo().await, crash).await, reason(r#"{panic,<<"early">>}"#));
}

#[tokio::test]
async fn a_panic_in_drop_does_not_stop_an_exit_halfway() {
    type Parcel = Box<dyn Send + Sync>;
    let (node, dropped) = (solo().await, Trace::new());
    let bomb = || -> Parcel {
        let dropped = dropped.clone();
        Box::new(OnDrop(move || {
            dropped.push(());
            panic!("in drop");
        }))
    };
    let (me, state, for_timer, for_monitors) = (node.mailbox(), bomb(), bomb(), [bomb(), bomb()]);
    let (for_exits, watched) = (bomb(), me.pid());
    let hoard = local(move |p: Process<Parcel>| async move {
        let _state = state;
        p.send_after(HOUR, for_timer);
        p.trap_exit(move |_| Box::new(size_of_val(&for_exits)));
        let [for_one, for_nodes] = for_monitors;
        p.monitor(watched, |_| for_one).await;
        p.monitor_nodes(move |_| Box::new(size_of_val(&for_nodes)));
        std::future::pending::<()>().await;
    });
    let (victim, _) = me.spawn_monitor(hoard, Mail::Down);
    waits_for(&node, &victim, "future").await;
    for _ in 0..2 {
        victim.send(bomb()).await;
    }
    node.kill(&victim).await;
    assert_eq!(down(&me).await.reason, Reason::KILLED);
    dropped.first(7).await;
    echo(&node.spawn(server())).await;
}

#[tokio::test]
async fn a_panic_in_a_mapper_a_filter_or_a_decoder_is_the_receivers() {
    #[derive(serde::Serialize)]
    struct Touchy;

    impl<'de> Deserialize<'de> for Touchy {
        fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
            panic!("decoder")
        }
    }

    let node = solo().await;
    for place in ["mapper", "filter", "decoder"] {
        let receive = move |p: Process<Touchy>| async move {
            match place {
                "mapper" => drop(p.spawn_monitor(|_: Process<()>| async {}, |_| panic!("mapper"))),
                "filter" => p.addr().send(Touchy).await,
                _ => p.node().addr(&p).send(1).await,
            }
            p.receive_if(|_| panic!("filter")).await;
        };
        assert_eq!(exit_of(&node, receive).await, reason(&format!(r#"{{panic,<<"{place}">>}}"#)));
    }
}

#[tokio::test]
async fn a_panic_in_dropping_a_mapper_is_not_the_business_of_whoever_fires_it() {
    run(&*solo().await, |p| async move {
        let (target, _) = p.spawn_monitor(server(), Mail::Down);
        let (doomed, bomb) = (p.node().mailbox::<()>(), OnDrop(|| panic!("in drop")));
        doomed.monitor(&target, |_| std::mem::forget(bomb)).await;
        // The target exits first, and finds the mailbox closed.
        p.node().kill(&target).await;
        p.node().kill(&doomed).await;
        assert!(matches!(p.receive().await, Mail::Down(_)));
        echo(&p.spawn(server())).await;
    })
    .await;
}

locally_and_remotely!(
    an_exit_signal_ends_a_process_unless_it_is_normal,
    trap_exit_makes_a_message_of_every_signal_but_kill,
    untrap_exit_lets_signals_end_the_process_again,
);
