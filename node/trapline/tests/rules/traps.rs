//! Long work in slices, and giving way.

use std::sync::{Arc, mpsc};

use trapline::builtins::md5;
use trapline::{Process, ProcessStatus, Reason, blocking, yield_now};

use crate::support::*;

const HUGE: usize = 256 << 20;

fn hex(digest: [u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(digest))
}

#[tokio::test]
async fn t1_md5_gives_known_digests_around_the_ends_of_blocks_pieces_and_slices() {
    let known = [
        (0, "d41d8cd98f00b204e9800998ecf8427e"),
        (1, "93b885adfe0da089cdf634904fd59f71"),
        (63, "48a6295221902e8e0938f773a7185e72"),
        (64, "b2d3f56bc197fd985d5965079b5e7148"),
        (65, "8bd7053801c768420faf816fadba971c"),
        (4095, "93e25733058beb5eb38c4f6db613da70"),
        (4096, "a0c16616c91907bd14e999986cf822d5"),
        (4097, "e4df5b23488e51a7998f218196a6ef6d"),
        (8192, "5756928d3feb9c830c61f92b56416d95"),
        (131_071, "223875284e7c3a46aa774f01aaec5489"),
        (131_072, "d02199a197fb4b1777525fe375f9f5f1"),
        (131_073, "060bb13f48ee4b4ef00c6e28d0f4fce8"),
        (1_000_000, "35efddb2811ce9ecbdfa17f18472e604"),
    ];
    run(&*solo().await, move |_| async move {
        for (size, digest) in known {
            let data: Vec<u8> = (0..=250).cycle().take(size).collect();
            assert_eq!(hex(md5(data).await), digest, "{size} bytes");
        }
    })
    .await;
}

#[tokio::test]
async fn t1_md5_works_outside_a_process() {
    assert_eq!(hex(md5(vec![0; 1 << 20]).await), "b6d81b360a5672d80c27430f39153e2c");
}

#[tokio::test]
async fn t1_an_md5_of_256_mib_starves_no_one() {
    let (digest, turns) = run(&*solo().await, |p| async move {
        let neighbour = p.spawn(|_: Process<()>| async move {
            loop {
                yield_now().await;
            }
        });
        // Each of the neighbour's turns costs it one reduction.
        (md5(vec![0; HUGE]).await, info(p.node(), &neighbour).reductions)
    })
    .await;
    assert_eq!(hex(digest), "1f5039e50bd66b290c56684d8550c6c2");
    assert!(turns >= 2000, "the neighbour had {turns} turns");
}

#[tokio::test]
async fn t1_killing_a_trapped_process_frees_the_saved_state() {
    struct Input(Arc<Vec<u8>>);

    impl AsRef<[u8]> for Input {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    run(&*solo().await, |p| async move {
        let input = Input(Arc::new(vec![0; HUGE]));
        let saved = Arc::downgrade(&input.0);
        let hash = |_: Process<()>| async move { panic!("finished: {}", hex(md5(input).await)) };
        let (hasher, _) = p.spawn_monitor(hash, Mail::Down);
        yield_now().await;
        let trapped = info(p.node(), &hasher);
        assert_eq!(trapped.status, ProcessStatus::Trapped);
        assert_eq!(trapped.waiting_for.as_deref(), Some("md5"));
        assert_eq!(saved.strong_count(), 1);

        p.node().kill(&hasher).await;
        assert!(matches!(p.receive().await, Mail::Down(down) if down.reason == Reason::KILLED));
        assert_eq!(saved.strong_count(), 0);
    })
    .await;
}

#[tokio::test]
async fn t1_a_kill_does_not_wait_for_the_blocking_pool_and_discards_its_result() {
    let (node, trace) = (solo().await, Trace::new());
    let (watcher, shared, (release, released)) = (node.mailbox(), trace.clone(), mpsc::channel());
    let work = move || {
        shared.push("begun");
        released.recv().unwrap_or(());
        OnDrop(move || shared.push("discarded"))
    };
    let wait = |_: Process<()>| async move { drop(blocking(work).await) };
    let (waiter, _) = watcher.spawn_monitor(wait, Mail::Down);
    trace.first(1).await;
    node.kill(&waiter).await;
    assert_eq!(down(&watcher).await.reason, Reason::KILLED);
    drop(release);
    assert_eq!(trace.first(2).await, ["begun", "discarded"]);
}

#[tokio::test]
async fn pitfall_18_a_built_in_is_charged_by_the_size_of_its_input() {
    run(&*solo().await, |p| async move {
        for size in [64, 64 << 10, 4 << 20] {
            let before = p.info().reductions;
            md5(vec![0; size]).await;
            assert_eq!(p.info().reductions - before, 1 + size as u64 / 64);
        }
    })
    .await;
}

#[tokio::test]
async fn t4_yield_is_a_trap_with_nothing_saved() {
    run(&*solo().await, |p| async move {
        let (yielder, _) = p.spawn_monitor(|_: Process<()>| yield_now(), Mail::Down);
        yield_now().await;
        let trapped = info(p.node(), &yielder);
        assert_eq!(trapped.status, ProcessStatus::Trapped);
        assert_eq!(trapped.waiting_for.as_deref(), Some("yield"));
        assert!(matches!(p.receive().await, Mail::Down(down) if down.reason.is_normal()));
    })
    .await;
}
