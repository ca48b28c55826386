//! Regular expressions that could hold up a scheduler, or a thread of the pool.

use std::sync::Arc;

use bytes::Bytes;
use trapline::builtins::re::{Flag, Regex, SearchError};
use trapline::{Process, Reason, yield_now};

use crate::support::{alone, until};

const EXPONENTIAL: &str = "(a+)+$";

fn almost(len: usize) -> String {
    "a".repeat(len) + "!"
}

#[tokio::test]
async fn t1_a_small_search_stays_on_its_scheduler() {
    alone(|p| async move {
        let regex = Regex::new(r"\d+").await.unwrap();
        let neighbour = p.spawn(|_: Process<()>| async {});
        assert_eq!(regex.search("1 22 333").all().await.unwrap().len(), 3);
        assert!(p.node().process_info(&neighbour).is_some(), "the search gave way");
    })
    .await;
}

/// The search would take hours, so its subject is freed only if the kill stops it.
#[tokio::test]
async fn t1_endless_backtracking_leaves_the_scheduler_and_a_kill_stops_it() {
    struct Subject(Arc<String>);

    impl AsRef<[u8]> for Subject {
        fn as_ref(&self) -> &[u8] {
            self.0.as_bytes()
        }
    }

    alone(|p| async move {
        let subject = Arc::new(almost(2000));
        let held = Arc::downgrade(&subject);
        // Each position stays under the match limit, so only the work limit would end this.
        let regex = Regex::new("a{0,99}".repeat(5) + "[^a!]").await.unwrap();
        let search = regex.search(Bytes::from_owner(Subject(subject)));
        let search = search.match_limit(u32::MAX).work_limit(u64::MAX);
        let run = |_: Process<()>| async move { panic!("finished: {:?}", search.first().await) };
        let (searcher, _) = p.spawn_monitor(run, |down| down);
        yield_now().await;
        let info = p.node().process_info(&searcher).unwrap();
        assert_eq!(info.waiting_for.as_deref(), Some("blocking"));
        assert!((1000..1100).contains(&info.reductions), "{} reductions", info.reductions);

        // Let a thread of the pool take the search up, since one that hasn't begun is just dropped.
        trapline::blocking(|| ()).await;
        p.node().kill(&searcher).await;
        assert_eq!(p.receive().await.reason, Reason::KILLED);
        until(|| held.strong_count() == 0).await;
    })
    .await;
}

#[tokio::test]
async fn t1_a_search_that_moves_to_the_pool_finds_its_match_and_is_charged() {
    alone(|p| async move {
        let regex = Regex::new(EXPONENTIAL).await.unwrap();
        let before = p.info().reductions;
        let found = regex.search(almost(15) + "aa").first().await.unwrap().unwrap();
        assert_eq!(found.range(), 16..18);
        assert!(p.info().reductions - before > (1 << 15) / 8);
    })
    .await;
}

#[tokio::test]
async fn t1_a_search_says_why_it_gave_up() {
    alone(|_| async move {
        let regex = Regex::new(EXPONENTIAL).await.unwrap();
        let search = regex.search(almost(40));
        // A possessive repeat never backtracks, but runs over the rest of the subject each time.
        let quadratic = Regex::new("a*+[bc]").await.unwrap().search(almost(100_000));
        let unicode = Regex::with_flags(".", &[Flag::Unicode]).await.unwrap();
        for (search, error) in [
            (search.clone(), SearchError::MatchLimit),
            (search.clone().depth_limit(5), SearchError::DepthLimit),
            (search.clone().work_limit(100), SearchError::WorkLimit),
            (search.clone().work_limit(100_000), SearchError::WorkLimit),
            (quadratic.work_limit(1_000_000), SearchError::WorkLimit),
            (search.offset(42), SearchError::BadOffset),
            (unicode.search("é").offset(1), SearchError::BadOffset),
            (unicode.search(vec![255]), SearchError::NotUtf8),
        ] {
            assert_eq!(search.first().await.unwrap_err(), error);
        }
    })
    .await;
}

#[tokio::test]
async fn t1_long_patterns_compile_up_to_the_stated_limit() {
    alone(|_| async move {
        // The longer pattern leaves no room in the compiled form for the counting of steps.
        for len in [8000, 30_000] {
            let long = "a".repeat(len);
            let found = Regex::new(&long).await.unwrap().search(long).first().await.unwrap();
            assert_eq!(found.unwrap().range(), 0..len);
        }
        for (pattern, cause) in [
            ("a".repeat(40_000), "too large"),
            ("(".repeat(100_000), "too deeply nested"),
            (r"(*UTF)(\C)\1".into(), "not allowed"),
        ] {
            let error = Regex::new(pattern).await.unwrap_err();
            assert!(error.message().contains(cause), "{error}");
        }
    })
    .await;
}
